"""What each access to GM asks of the memory that all cores share: HBM, behind the L2 cache."""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import Chip
from ascendviz.model.checks.gm_races import cut
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import Region
from ascendviz.model.record import Mode, S

L2_LINE_BYTES = 512


def sizes(accesses: Array) -> Array:
    size: Array = accesses["length"] * accesses["rows"]
    return size


def levels(chip: Chip, accesses: Array, regions: list[Region]) -> tuple[Array, Array]:
    """The bytes that each access moves to or from HBM, and from L2. They are in order of time.

    A read comes from HBM unless its bytes were touched before, and L2 has not been filled since.
    Writes stay in L2, unless the launch overflows it.
    """
    size, is_read = sizes(accesses), accesses["mode"] == Mode.READ
    bypass = np.array([region.bypasses_l2 for region in regions], bool).reshape(-1, 2)
    cached = ~bypass[accesses["region"], (~is_read).astype(int)]
    missed = size.astype(float)
    missed[cached] = _missed(chip, accesses[cached], regions)
    written = missed[cached & ~is_read].sum()
    written_back = min(1, max(0, missed[cached].sum() - chip.l2_bytes) / (written or 1))
    hbm = np.where(cached & ~is_read, missed * written_back, missed)
    return hbm, np.where(is_read, size - missed, 0)


def _missed(chip: Chip, accesses: Array, regions: list[Region]) -> Array:
    """How many bytes each access brings into L2."""
    columns = [accesses[name] for name in ("region", *Footprint._fields)]
    order = np.lexsort(columns)  # stable, so the accesses of one footprint stay in order of time
    is_first = np.any([np.diff(column[order], prepend=-1) != 0 for column in columns], axis=0)
    firsts = accesses[order[is_first]]
    firsts["event"] = order[is_first]
    pieces = cut(firsts, regions)
    is_new = np.diff(pieces.start, prepend=-1) > 0
    owner, length = firsts["event"][pieces.access[is_new]], (pieces.end - pieces.start)[is_new]
    missed: Array = np.bincount(owner, length, len(accesses))
    if missed.sum() > chip.l2_bytes and not is_first.all():
        previous = np.full(len(accesses), -1)
        previous[order[~is_first]] = order[np.flatnonzero(~is_first) - 1]
        brought_in = [0.0]
        for index, (before, size) in enumerate(
            zip(previous.tolist(), sizes(accesses).tolist(), strict=True)
        ):
            if before >= 0 and brought_in[-1] - brought_in[before] > chip.l2_bytes:
                missed[index] = size
            brought_in.append(brought_in[-1] + missed[index])
    return missed


def service_cycles(chip: Chip, accesses: Array, hbm: Array, l2: Array) -> Array:
    """For how long each access has the shared memory to itself."""
    # A row that straddles one more line than its length needs costs that line too.
    step = np.gcd(np.where(accesses["rows"] > 1, accesses["pitch"], 0), L2_LINE_BYTES)
    reach = accesses["offset"] % step + (accesses["length"] - 1) % L2_LINE_BYTES
    straddling = reach // step * step / L2_LINE_BYTES  # the share of the rows that do
    lines = -(-accesses["length"] // L2_LINE_BYTES)
    microseconds = (hbm / chip.costs.hbm_tb_per_s + l2 / chip.costs.l2_tb_per_s) / 1e6
    is_copy = accesses["pipe"] != S  # a scalar access is too small to wait its turn
    cycles: Array = microseconds * (1 + straddling / lines) * chip.clock_mhz * is_copy
    return cycles
