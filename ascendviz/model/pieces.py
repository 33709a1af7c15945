"""Cutting accesses to GM into pieces, so that two pieces have the same bytes or share none.

An access's *footprint* is its rows of bytes. Both ends of every row are *edges*, and the bytes
between two neighbouring edges are a *stretch*. All the stretches that exactly the same footprints
cover form one *cell*. A tile's many rows are usually one cell, so they are checked only once.
A *piece* is one access's part in one cell.

For example, let A touch bytes 0:8 and 16:24, and B touch 4:8 and 20:24. There are two cells with
pieces: 0:4 and 16:20, which has a piece of A; and 4:8 and 20:24, which has one of A and one of B.
A cell is named by its first stretch.

`accesses` is always a table of `record.ACCESS`, and a `Region` is one array in GM.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.footprint import Footprint, Runs, joined, rows_of, spread
from ascendviz.model.region import Region

BATCH_PIECES = 1 << 18  # bounds the memory that is in use at one time


class Pieces(NamedTuple):
    """Pieces, sorted by cell and then by event. `start` and `end` are the cell's first stretch."""

    access: Array  # an index into `accesses`
    start: Array
    end: Array

    @property
    def is_first(self) -> Array:
        """Whether each piece is the first in its cell."""
        return starts_anew(self.start)

    def only(self, chosen: Array) -> "Pieces":
        return Pieces(self.access[chosen], self.start[chosen], self.end[chosen])


def starts_anew(values: Array) -> Array:
    """Whether each value is the first, or differs from the one before.

    >>> starts_anew(np.array([3, 3, 5])).tolist()
    [True, False, True]
    """
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return is_new


def number_footprints(accesses: Array) -> tuple[Array, Array]:
    """Sort the accesses into groups of equal footprints. Within a group they keep their order.

    Returns their indices in that order, and for each whether it is the first of its group.
    """
    columns = [accesses[name] for name in ("region", *Footprint._fields)]
    order = np.lexsort(columns)
    is_first = np.logical_or.reduce([starts_anew(column[order]) for column in columns])
    return order, is_first


def addresses_and_sizes(regions: list[Region], numbers: Array) -> tuple[Array, Array]:
    """For each of some regions' numbers, where that region starts and how many bytes it has."""
    addresses = np.array([region.address for region in regions], np.int64)
    sizes = np.array([region.size for region in regions], np.int64)
    return addresses[numbers], sizes[numbers]


def addressed_rows(accesses: Array, regions: list[Region]) -> tuple[Array, Array, Array]:
    """(access, start, end) for every row, as addresses, cut to the array's bounds."""
    owner, start, end = rows_of(accesses)
    base, size = addresses_and_sizes(regions, accesses["region"][owner])
    start, end = base + np.clip(start, 0, size), base + np.clip(end, 0, size)
    inside = start < end
    return owner[inside], start[inside], end[inside]


class Cells:
    """The cells that some accesses make."""

    def __init__(self, accesses: Array, regions: list[Region]) -> None:
        self._by_event = np.argsort(accesses["event"], kind="stable")
        self._rank = np.empty_like(self._by_event)  # each access's position in that order
        self._rank[self._by_event] = np.arange(len(accesses))

        # Many accesses have the same footprint. Each such group is cut only once.
        self._grouped, is_first = number_footprints(accesses)
        self._group_starts = np.flatnonzero(is_first)
        self._group_sizes = np.diff(self._group_starts, append=len(accesses))

        # For every row: its group's number, and its two edges. Stretch i starts at edge i.
        footprint, start, end = addressed_rows(accesses.take(self._grouped[is_first]), regions)
        edges = np.sort(np.concatenate([start, end]))
        self._edges = edges[starts_anew(edges)]
        first_edge, last_edge = self._edges.searchsorted(start), self._edges.searchsorted(end)
        self._cell_of = self._merge_stretches(footprint, first_edge, last_edge)

        # List every (cell, footprint that covers it), sorted by cell. A footprint covers a cell
        # if one of its rows has the cell's first stretch.
        firsts = np.flatnonzero(self._cell_of == np.arange(len(self._cell_of)))
        low = firsts.searchsorted(first_edge)
        row, step = spread(firsts.searchsorted(last_edge) - low)
        cell = firsts[low[row] + step]
        order = np.argsort(cell, kind="stable")
        self._covered, self._coverer = cell[order], footprint[row[order]]

    def _merge_stretches(self, footprint: Array, first_edge: Array, last_edge: Array) -> Array:
        """For each stretch between two edges, the first stretch that the same footprints cover.

        Each footprint gets a random 64-bit tag, and each stretch the sum of its footprints' tags.
        Equal sums mean equal sets of footprints: two different sets have the same sum with a
        chance of about one in 10**19.
        """
        tags = np.random.default_rng(0).integers(1, 2**64, len(self._group_starts), np.uint64)
        change = np.zeros(len(self._edges), np.uint64)
        np.add.at(change, first_edge, tags[footprint])
        np.subtract.at(change, last_edge, tags[footprint])
        sums = change.cumsum()[:-1]
        order = np.argsort(sums)  # `np.unique` would use a stable sort, which is much slower
        is_new = starts_anew(sums[order])
        firsts = np.minimum.reduceat(order, np.flatnonzero(is_new))
        cell_of = np.empty_like(order)
        cell_of[order] = firsts[is_new.cumsum() - 1]
        return cell_of

    def batches(self) -> Iterator[Pieces]:
        """All the pieces, some whole cells at a time."""
        counts = self._group_sizes[self._coverer]  # pieces for each (cell, footprint)
        cell_starts = np.flatnonzero(starts_anew(self._covered))
        pieces_before = (np.cumsum(counts) - counts)[cell_starts]  # for each cell
        batch = pieces_before // BATCH_PIECES
        bounds = [*cell_starts[starts_anew(batch)].tolist(), len(counts)]
        for low, high in pairwise(bounds):
            # Each (cell, footprint) gives a piece for every access that has the footprint.
            which, step = spread(counts[low:high])
            access = self._grouped[self._group_starts[self._coverer[low:high]][which] + step]
            # One sort orders by cell (the high 32 bits) and then by event (the low 32 bits).
            keys = np.sort(self._covered[low:high][which] << 32 | self._rank[access])
            cell = keys >> 32
            yield Pieces(
                self._by_event[keys & 0xFFFFFFFF], self._edges[cell], self._edges[cell + 1]
            )

    def pieces(self, chosen: Array) -> Pieces:
        """The pieces of the accesses that a mask chooses."""
        parts = [batch.only(chosen[batch.access]) for batch in self.batches()]
        return Pieces(*map(np.concatenate, zip(*parts, strict=True)))

    def sizes(self, starts: Array) -> Array:
        """How many bytes the cells at `starts` have, in all their stretches."""
        sizes = np.bincount(self._cell_of, np.diff(self._edges), len(self._cell_of))
        chosen: Array = sizes[self._edges.searchsorted(starts)]
        return chosen

    def runs(self, starts: Array) -> Runs:
        """All the bytes of the cells at `starts`, as unbroken ranges of addresses."""
        stretches = np.flatnonzero(np.isin(self._cell_of, self._edges.searchsorted(starts)))
        ends = self._edges[stretches + 1]
        return joined(zip(self._edges[stretches].tolist(), ends.tolist(), strict=True))
