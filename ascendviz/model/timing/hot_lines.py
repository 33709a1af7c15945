"""Cores that read the same lines of GM at the same time take turns at each line.

If 48 cores read one tile together, each of its lines is read 48 times, one after another, and no
copy ends before that is over. With few readers the turns are shorter than the copy, and cost
nothing. Who reads together is judged from the times that each core would have alone.
"""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import LIMITS, Chip
from ascendviz.model.pieces import starts_anew
from ascendviz.model.record import Mode, S
from ascendviz.model.timing import cost, traffic


def delays(chip: Chip, events: Array, accesses: Array, by_time: Array) -> Array:
    """By how many cycles each access is longer than it would be alone.

    `by_time` puts the accesses in the order in which they start.
    """
    is_load = (accesses["mode"] == Mode.READ) & (accesses["pipe"] != S)
    loads = by_time[is_load[by_time]]
    event = accesses["event"][loads]
    start = events["start"][event]
    alone = events["end"][event] - start
    first_line = accesses["offset"][loads] // LIMITS.l2_line_bytes
    place = first_line * (accesses["region"].max(initial=0) + 1) + accesses["region"][loads]

    turns = readers(place, start, alone) * traffic.lines_touched(accesses)[loads]
    delay = np.zeros(len(accesses))
    delay[loads] = np.maximum(0, turns * cost.cycles(chip, chip.costs.line_turn_ns) - alone)
    return delay


def readers(place: Array, start: Array, length: Array) -> Array:
    """For each copy, how many copies of its place start within half its length of it.

    `start` is in rising order. A copy counts itself.

    >>> readers(np.array([7, 7, 8, 7]), np.array([0, 1, 2, 50]), np.full(4, 10)).tolist()
    [2, 2, 1, 1]
    """
    order = np.argsort(place, kind="stable")
    # The places are laid far apart on one axis of time, so that one search serves them all.
    spacing = start.max(initial=0) + length.max(initial=0) + 1
    time = np.cumsum(starts_anew(place[order])) * spacing + start[order]
    reach = length[order] / 2
    counts = np.empty(len(place), int)
    counts[order] = time.searchsorted(time + reach, "right") - time.searchsorted(time - reach)
    return counts
