"""The index arithmetic of cutting work into pieces.

>>> ceil_div(10, 4), round_up(10, 4), round_down(10, 4)
(3, 12, 8)
>>> tiles(10, 4)
[Piece(start=0, size=4), Piece(start=4, size=4), Piece(start=8, size=2)]
"""

import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ascendviz.chip import BLOCK_BYTES


class Piece(NamedTuple):
    """`size` consecutive items, from `start`."""

    start: int
    size: int


def ceil_div(a: int, b: int) -> int:
    """How many pieces of `b` it takes to hold `a`."""
    return (a + b - 1) // b


def round_up(a: int, multiple: int) -> int:
    """The least multiple of `multiple` that is at least `a`."""
    return ceil_div(a, multiple) * multiple


def round_down(a: int, multiple: int) -> int:
    """The greatest multiple of `multiple` that is at most `a`."""
    return a // multiple * multiple


def tiles(total: int, size: int, start: int = 0) -> list[Piece]:
    """Cut `total` items into pieces of `size`. A shorter last piece is the *tail*."""
    if size < 1 or total < 0:
        raise ValueError(f"Cannot cut {total} items into tiles of {size}.")
    return [Piece(start + done, min(size, total - done)) for done in range(0, total, size)]


def shares(total: int, cores: int, unit: int = 1) -> list[Piece]:
    """One piece for each core, as even as whole units allow. The longer pieces come first.

    The last unit may be short, and a core for which none is left gets an empty piece.

    >>> [piece.size for piece in shares(75, 4, unit=8)]
    [24, 24, 16, 11]
    """
    if total < 0 or cores < 1 or unit < 1:
        raise ValueError(f"Cannot share {total} items among {cores} cores in units of {unit}.")
    return list(_shares(operator.index(total), operator.index(cores), operator.index(unit)))


@lru_cache(64)  # every core of a launch asks the same
def _shares(total: int, cores: int, unit: int) -> tuple[Piece, ...]:
    each, extra = divmod(ceil_div(total, unit), cores)
    edges = (min((core * each + min(core, extra)) * unit, total) for core in range(cores + 1))
    return tuple(Piece(start, end - start) for start, end in pairwise(edges))


def largest_tile(capacity_bytes: int, itemsizes: Sequence[int]) -> int:
    """The longest tile whose buffers fit in `capacity_bytes` and are all whole 32-byte blocks.

    `itemsizes` has the bytes per element of each buffer.

    >>> largest_tile(1000, [2, 4])  # a float16 buffer and a float32 one
    160
    """
    if not itemsizes or any(size < 1 or BLOCK_BYTES % size for size in itemsizes):
        raise ValueError(f"Give each buffer's bytes per element, such as [2, 4], not {itemsizes}.")
    unit = BLOCK_BYTES // min(itemsizes)
    if capacity_bytes < (least := unit * sum(itemsizes)):
        raise ValueError(f"The shortest tile takes {least} bytes, and there are {capacity_bytes}.")
    return round_down(capacity_bytes // sum(itemsizes), unit)
