"""Refusing a job that would run this computer out of memory, before it starts."""

ALWAYS_FITS = 256 << 20


def require_room(what: str, size_bytes: int, way_out: str) -> None:
    if size_bytes > ALWAYS_FITS:
        import psutil

        if size_bytes > (free := psutil.virtual_memory().available):
            raise ValueError(
                f"{what} would need {size_bytes / 2**30:,.1f} GiB, and this computer has "
                f"{free / 2**30:,.1f} GiB free. {way_out}"
            )
