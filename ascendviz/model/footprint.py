"""A footprint is the exact set of bytes that an instruction touches.

Two tiles of one matrix interleave in memory, so comparing their first and last bytes would
see a clash where there is none:

>>> left, right = Footprint(0, 32, 64, 4), Footprint(32, 32, 64, 4)
>>> left.shared_with(right)
[]
>>> left.shared_with(Footprint(80, 64))
[(80, 96), (128, 144)]
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array

Runs = list[tuple[int, int]]  # the start and end of each run of bytes


class Footprint(NamedTuple):
    """`rows` runs of `length` bytes, `pitch` apart, the first at `offset`."""

    offset: int
    length: int
    pitch: int = 0
    rows: int = 1

    @property
    def end(self) -> int:
        """One past the last byte."""
        offset, length, pitch, rows = self
        return offset + (rows - 1) * pitch + length

    def moved(self, distance: int) -> "Footprint":
        """The same rows, `distance` bytes further on."""
        offset, length, pitch, rows = self
        return Footprint(offset + distance, length, pitch, rows)

    def overlaps(self, other: "Footprint") -> bool:
        """Whether the two share a byte."""
        if self.offset == other.offset:
            return True
        first, second = (self, other) if self.offset < other.offset else (other, self)
        offset, length, pitch, rows = first
        end = offset + (rows - 1) * pitch + length
        # With one pitch for both, every row of the second lies as its first row does.
        for row in range(1 if second.pitch in (0, pitch) else second.rows):
            start = second.offset + row * second.pitch
            if start >= end:
                break
            if rows == 1 or pitch <= length:  # the first has no gaps
                return True
            into_row = (start - offset) % pitch
            if into_row < length or into_row + second.length > pitch:
                return True
        return False

    def runs(self, base: int = 0) -> Runs:
        """Its bytes, counted from `base`."""
        starts = (base + self.offset + row * self.pitch for row in range(self.rows))
        return joined((start, start + self.length) for start in starts)

    def shared_with(self, other: "Footprint") -> Runs:
        """The bytes that both touch."""
        mine, theirs = np.zeros((2, max(self.end, other.end) + 1), bool)
        self.view(mine)[:] = other.view(theirs)[:] = True
        edges = np.flatnonzero(np.diff(mine & theirs, prepend=False)).tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def view(self, memory: Array, base: int = 0) -> Array:
        """These bytes of `memory`, counted from `base`, as a (rows, length) array.

        `memory` may also hold something wider for each byte, such as who wrote it.
        """
        size = memory.itemsize
        shape, strides = (self.rows, self.length), (self.pitch * size, size)
        return np.ndarray(shape, memory.dtype, memory, (base + self.offset) * size, strides)


def joined(runs: Iterable[tuple[int, int]]) -> Runs:
    """The same bytes in order, with runs that touch made one.

    >>> joined([(8, 12), (0, 4), (4, 6)])
    [(0, 6), (8, 12)]
    """
    made: Runs = []
    for start, end in sorted(runs):
        if made and start <= made[-1][1]:
            made[-1] = made[-1][0], max(end, made[-1][1])
        else:
            made.append((start, end))
    return made


def name_runs(runs: Runs, name: Callable[[int, int], str]) -> str:
    """Words for some runs, given the words for one."""
    first, last = name(*runs[0]), name(*runs[-1])
    if len(runs) > 2:
        return f"{len(runs):,} pieces from {first} to {last}"
    return first if len(runs) == 1 else f"{first} and {last}"


def spread(counts: Array) -> tuple[Array, Array]:
    """Item i repeated counts[i] times, and each repeat's number: a nested loop, as arrays.

    >>> spread(np.array([2, 0, 3]))
    (array([0, 0, 2, 2, 2]), array([0, 1, 0, 1, 2]))
    """
    item = np.repeat(np.arange(len(counts)), counts)
    return item, np.arange(len(item)) - (np.cumsum(counts) - counts)[item]


def rows_of(accesses: Array) -> tuple[Array, Array, Array]:
    """Every row of a table of footprints: (which footprint, start, end)."""
    length, rows = accesses["length"], accesses["rows"]
    is_unbroken = (accesses["pitch"] == length) & (rows > 1)  # such rows count as one
    length, rows = np.where(is_unbroken, length * rows, length), np.where(is_unbroken, 1, rows)
    owner, row = spread(rows)
    start = accesses["offset"][owner] + row * accesses["pitch"][owner]
    return owner, start, start + length[owner]


def union_length(start: Array, end: Array) -> float:
    """The total length that some intervals cover.

    >>> union_length(np.array([0, 2, 10]), np.array([4, 6, 11]))
    7.0
    """
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    return float((reach - np.maximum(start, np.concatenate([start[:1], reach[:-1]]))).sum())
