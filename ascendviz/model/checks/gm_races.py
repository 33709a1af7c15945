"""Finding unordered accesses in the log of global memory, with one sort.

Cut memory at the ends of every access, and sort what touches each piece by event. Reads that
follow one another form a *run*, as do atomic adds; a write is a run by itself. If every run is
ordered after the one before it, then every two accesses that could clash are ordered.
"""

from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.footprint import rows_of, spread
from ascendviz.model.global_memory import Region
from ascendviz.model.record import EPOCH, Mode, S


class Pieces(NamedTuple):
    """Accesses cut into pieces that coincide or are disjoint, sorted by address, then event."""

    access: Array
    start: Array
    end: Array


class Pairs(NamedTuple):
    """Pairs of accesses, and addresses that they share."""

    earlier: Array
    later: Array
    start: Array
    end: Array


def addressed_rows(accesses: Array, regions: list[Region]) -> tuple[Array, Array, Array]:
    """(access, start, end) for every row, as addresses, cut to the array's bounds."""
    owner, start, end = rows_of(accesses)
    places = np.array([(region.address, region.size) for region in regions], np.int64)
    base, size = places.reshape(-1, 2)[accesses["region"][owner]].T
    start, end = base + np.clip(start, 0, size), base + np.clip(end, 0, size)
    inside = start < end
    return owner[inside], start[inside], end[inside]


def cut(accesses: Array, regions: list[Region]) -> Pieces:
    owner, start, end = addressed_rows(accesses, regions)
    edges = np.sort(np.concatenate([start, end]))
    edges = edges[np.diff(edges, prepend=-1) > 0]
    first = np.searchsorted(edges, start)
    row, step = spread(np.searchsorted(edges, end) - first)
    piece, access = first[row] + step, owner[row]
    order = np.lexsort((accesses["event"][access], piece))
    return Pieces(access[order], edges[piece[order]], edges[piece[order] + 1])


def is_ordered(earlier: Array, later: Array, snapshots: Array) -> Array:
    """Whether each of the `earlier` accesses is sure to finish before the `later` one starts."""
    clock, pipe = later["clock"], earlier["pipe"]
    same_core = earlier["core"] == later["core"]
    known = np.where(
        same_core,
        clock[np.arange(len(later)), pipe],
        snapshots[clock[:, EPOCH], earlier["core"], pipe],
    )
    ordered: Array = (known >= earlier["event"]) | (same_core & (pipe == S) & (later["pipe"] == S))
    return ordered


def unordered_pairs(accesses: Array, pieces: Pieces, snapshots: Array) -> Pairs:
    """Pairs that race. If there is any race, there is at least one pair here."""
    mode = accesses["mode"][pieces.access]
    new_piece = np.diff(pieces.start, prepend=-1) > 0
    run = np.cumsum(new_piece | (np.diff(mode, prepend=-1) != 0) | (mode == Mode.WRITE))
    # Within a run, each pipe's first access can start soonest, and its last finishes latest.
    lane = (accesses["core"].astype(np.int64) * EPOCH + accesses["pipe"])[pieces.access]
    order = np.lexsort((lane, run))
    changes = (np.diff(run[order], prepend=-1) != 0) | (np.diff(lane[order], prepend=-1) != 0)
    firsts, lasts = order[changes], order[np.roll(changes, -1)]

    low, high = (np.searchsorted(run[lasts], run[firsts] - 1, side) for side in ("left", "right"))
    which, step = spread(high - low)
    earlier, later = lasts[low[which] + step], firsts[which]
    same_piece = pieces.start[earlier] == pieces.start[later]
    earlier, later = earlier[same_piece], later[same_piece]
    first, second = pieces.access[earlier], pieces.access[later]
    racy = ~is_ordered(accesses[first], accesses[second], snapshots)
    return Pairs(first[racy], second[racy], pieces.start[later[racy]], pieces.end[later[racy]])


def overwrites(accesses: Array, written: Pieces, read: Pieces, snapshots: Array) -> Pairs:
    """Each read, with the next write that may overtake it, where every read is sure to follow a
    write of its bytes. There are none if some read is not: then the hand-over itself is at fault.
    """
    shared = np.isin(read.start, written.start)
    reader, start, end = (column[shared] for column in read)
    first = np.searchsorted(written.start, start)
    reads, writes = accesses[reader], accesses[written.access]
    # Sorting by piece and then by event finds the first write that a read does not know of.
    keys = np.searchsorted(written.start, written.start) << 32 | writes["event"]
    known = snapshots[reads["clock"][:, EPOCH], writes["core"][first], writes["pipe"][first]]
    after = np.searchsorted(keys, (first << 32) + known, "right").clip(max=len(keys) - 1)
    racy = (written.start[after] == start) & is_ordered(writes[first], reads, snapshots).all()
    racy &= ~is_ordered(reads, writes[after], snapshots) & (reads["core"] != writes["core"][after])
    racy &= ~is_ordered(writes[after], reads, snapshots)
    return Pairs(reader[racy], written.access[after[racy]], start[racy], end[racy])
