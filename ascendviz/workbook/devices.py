"""Showing a device's wrong outputs in a lesson."""

from collections.abc import Iterator
from contextlib import contextmanager

MOST_MAPS = 4


@contextmanager
def mismatches_drawn() -> Iterator[None]:
    """If a verification fails inside, draw where, and then let it fail the notebook."""
    # These are slow to load, and every command imports this file.
    from IPython.display import display

    from ascendviz import views
    from ascendviz.ops import VerificationError

    try:
        yield
    except VerificationError as error:
        for comparison in list(error.comparisons.values())[:MOST_MAPS]:
            print(f"{comparison.name} is wrong. The pattern: {comparison.pattern}.")
            if comparison.wrong.any():  # a wrong shape or type has no map
                display(views.mismatch_map(comparison))  # type: ignore[no-untyped-call]
        raise
