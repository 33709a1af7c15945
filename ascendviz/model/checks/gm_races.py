"""Finding unordered accesses among the pieces of GM (see `pieces`), without trying every pair.

In one cell, reads that follow one another form a *run*, as do atomic stores of one kind; a write is
a run by itself. If every run is ordered after the one before it, then any two accesses that could
clash are ordered.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.footprint import spread
from ascendviz.model.pieces import Pieces, starts_anew
from ascendviz.model.record import EPOCH, PIPES, Mode, S
from ascendviz.model.snapshots import Snapshots


class Pairs(NamedTuple):
    """Pairs of accesses, each with a cell that the two share."""

    earlier: Array
    later: Array
    start: Array
    end: Array

    def only(self, chosen: Array) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


def all_of(parts: Iterable[Pairs]) -> Pairs:
    nothing = Pairs(*np.empty((len(Pairs._fields), 0), np.int64))
    return Pairs(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def is_ordered(accesses: Array, earlier: Array, later: Array, snapshots: Snapshots) -> Array:
    """Whether each `earlier` access is certain to finish before its `later` one starts."""
    core, pipe, clock = accesses["core"][earlier], accesses["pipe"][earlier], accesses["clock"]
    same_core = core == accesses["core"][later]
    known = np.where(
        same_core, clock[later, pipe], snapshots.known(clock[later, EPOCH], core, pipe)
    )
    both_scalar = same_core & (pipe == S) & (accesses["pipe"][later] == S)
    ordered: Array = (known >= accesses["event"][earlier]) | both_scalar
    return ordered


def unordered_pairs(accesses: Array, pieces: Pieces, snapshots: Snapshots) -> Pairs:
    """Pairs that race. If there is any race among the pieces, there is at least one pair here."""
    mode = accesses["mode"][pieces.access]
    run = np.cumsum(pieces.is_first | starts_anew(mode) | (mode == Mode.WRITE))

    # Within a run, each pipe's first access can start soonest, and its last finishes latest.
    lane = accesses["core"][pieces.access] * len(PIPES) + accesses["pipe"][pieces.access]
    keys = run << 32 | lane
    order = np.argsort(keys, kind="stable")
    is_first = starts_anew(keys[order])
    firsts, lasts = order[is_first], order[np.roll(is_first, -1)]

    # Pair each of a run's firsts with each of the lasts of the run before.
    lanes_in_run = np.bincount(run[firsts])
    run_starts = np.cumsum(lanes_in_run) - lanes_in_run
    previous = run[firsts] - 1
    which, step = spread(lanes_in_run[previous])
    earlier, later = lasts[run_starts[previous][which] + step], firsts[which]
    same_cell = pieces.start[earlier] == pieces.start[later]
    earlier, later = earlier[same_cell], later[same_cell]

    first, second = pieces.access[earlier], pieces.access[later]
    racy = ~is_ordered(accesses, first, second, snapshots)
    return Pairs(first[racy], second[racy], pieces.start[later[racy]], pieces.end[later[racy]])


def early_refills(accesses: Array, written: Pieces, read: Pieces, snapshots: Snapshots) -> Pairs:
    """Each read, with the next write that may overtake it, where every read is certain to follow
    a write of its bytes. There are none if some read is not: then the hand-over is at fault."""
    read = read.only(np.isin(read.start, written.start))
    first = np.searchsorted(written.start, read.start)  # the first write of each read's cell
    first_write = written.access[first]
    if not is_ordered(accesses, first_write, read.access, snapshots).all():
        return all_of([])

    # Sorting by cell and then by event finds the first write that a read does not know of.
    keys = np.searchsorted(written.start, written.start) << 32 | accesses["event"][written.access]
    epoch = accesses["clock"][read.access, EPOCH]
    known = snapshots.known(epoch, accesses["core"][first_write], accesses["pipe"][first_write])
    after = np.searchsorted(keys, (first << 32) + known, "right").clip(max=len(keys) - 1)
    refill = written.access[after]

    racy = written.start[after] == read.start
    racy &= accesses["core"][read.access] != accesses["core"][refill]
    racy &= ~is_ordered(accesses, read.access, refill, snapshots)
    racy &= ~is_ordered(accesses, refill, read.access, snapshots)
    return Pairs(read.access, refill, read.start, read.end).only(racy)
