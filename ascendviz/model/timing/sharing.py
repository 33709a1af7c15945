"""Times with the memory shared.

While a kernel runs, each core is timed as if it had the memory to itself. If together they ask for
more than it gives, the times are worked out again from the record, with every copy also queueing
for one server. The same is done if `hot_lines` has made copies longer. No order changes, so no
verdict does.
"""

import heapq
from collections.abc import Generator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.record import NONE, PIPES, Op, Record, Role, S

NEGLIGIBLE = 0.01  # of the run's length: a queue that never grows longer than this is ignored

# One pipe of one core, as a coroutine. It yields the number of an event whose time it needs, or
# (time, event) to ask the server for a turn. Then it is sent the time at which that turn ends.
Lane = Generator[int | tuple[float, int], float, None]


def is_crowded(events: Array, copies: Array, service: Array) -> bool:
    """Whether `copies`, which are in order of time, would be held up."""
    start, end, served = events["start"][copies], events["end"][copies], np.cumsum(service)
    finish = served + np.maximum.accumulate(start - (served - service))
    return bool((finish - end).max(initial=0) > NEGLIGIBLE * end.max(initial=0))


def is_delayed(events: Array, accesses: Array, delays: Array) -> bool:
    """Whether the `delays` of some core's accesses add up to a time that matters."""
    worst = np.bincount(accesses["core"], delays).max(initial=0)
    return bool(worst > NEGLIGIBLE * events["end"].max(initial=0))


def retime(record: Record, service: Array, started_after: list[int]) -> None:
    """Rewrite the times and causes of the record's events. No copy gets shorter than it is.

    :param service: the cycles for which each event needs the server.
    :param started_after: for each core, the event after which its block started.
    """
    events = record.events()
    lane = events["core"] * len(PIPES) + events["pipe"]
    retimer = _Retimer(record, service, started_after)
    order = np.argsort(lane, kind="stable").astype(np.int32)
    counts = np.bincount(lane)
    del lane
    parts = np.split(order, np.cumsum(counts[counts > 0])[:-1])
    retimer.run([retimer.lane(part.data) for part in parts])


def _anchors(events: Array, ops: Sequence[Op], started_after: list[int]) -> Array:
    """For each event, the last one that held the scalar unit up before it was issued."""
    can_hold = np.array([op.role != Role.SET for op in ops])
    holds = (events["pipe"] == S) & can_hold[events["op"]]
    order = np.lexsort((holds, events["issued"], events["core"])).astype(np.int32)
    places = np.arange(len(order), dtype=np.int32)
    last_hold = np.maximum.accumulate(np.where(holds[order], places, NONE))
    before, core = np.roll(last_hold, 1), events["core"][order]
    before[0] = NONE
    is_own = (before != NONE) & (core[before] == core)
    anchors = np.empty(len(order), np.int32)
    anchors[order] = np.where(is_own, order[before], np.array(started_after, np.int32)[core])
    return anchors


def _needed(record: Record, anchors: Array) -> Array:
    """Whether each event is one whose time another pipe needs. The spare last entry is NONE's."""
    is_needed = np.zeros(record.count + 1, bool)
    is_needed[anchors] = is_needed[record.events()["match"]] = True
    is_needed[np.fromiter(chain.from_iterable(record.joins.values()), np.int32)] = True
    return is_needed


class _Cost(NamedTuple):
    role: Role
    busy: float
    latency: float
    is_poll: bool


class _Retimer:
    """Goes through every pipe's events, and changes their times in place.

    Its tables are memoryviews with an entry for each event, since those are read much faster
    than NumPy's arrays, one number at a time.
    """

    def __init__(self, record: Record, service: Array, started_after: list[int]) -> None:
        events = record.events()
        anchors = _anchors(events, record.ops, started_after)
        # Until an event is timed, `issued` holds its distance from its anchor, which stays.
        events["issued"] -= np.where(anchors == NONE, 0, events["end"][anchors])
        self.column: dict[str, Any] = {name: events[name].data for name in events.dtype.names or ()}
        self.anchor: Any = anchors.data
        self.service: Any = service.data
        self.joins = record.joins
        is_held_back = np.zeros(len(events), bool)
        is_held_back[np.frombuffer(record.held_back, np.int32)] = True
        self.is_held_back: Any = is_held_back.data
        self.costs = [_Cost(op.role, op.busy, op.latency, op.name == "poll") for op in record.ops]
        # For each event that another needs: whether it is timed; and when, and by which event,
        # all its pipe's work up to it is done. NONE reads the spare last entry.
        self.is_needed: Any = _needed(record, anchors).data
        self.is_timed = bytearray(len(events)) + b"\1"
        self.done_at: Any = np.zeros(len(events) + 1).data
        self.done_by: Any = np.full(len(events) + 1, NONE, np.int32).data
        self.runnable: list[tuple[Lane, Any]] = []  # each with what to send it
        self.waiting: dict[int, list[tuple[Lane, Any]]] = {}  # by the event that they need

    def run(self, lanes: list[Lane]) -> None:
        """Advance each lane as far as it can go, then serve the earliest request, and so on."""
        self.runnable += [(lane, None) for lane in lanes]
        requests: list[tuple[float, int, Lane]] = []
        server_free = 0.0
        while self.runnable or requests:
            if not self.runnable:  # so nothing can still ask for an earlier turn
                time, event, lane = heapq.heappop(requests)
                server_free = max(server_free, time) + self.service[event]
                self.runnable.append((lane, server_free))
            lane, answer = self.runnable.pop()
            try:
                wish = lane.send(answer)
            except StopIteration:
                continue
            if isinstance(wish, int):
                self.waiting.setdefault(wish, []).append((lane, None))
            else:
                heapq.heappush(requests, (*wish, lane))

    def lane(self, numbers: Any) -> Lane:
        """Time the events of one pipe, by the same rules as `pipe.Pipe`."""
        issued, start, end = self.column["issued"], self.column["start"], self.column["end"]
        op, match, cause = self.column["op"], self.column["match"], self.column["cause"]
        is_timed, done_at, done_by = self.is_timed, self.done_at, self.done_by
        is_held_back, anchors, service = self.is_held_back, self.anchor, self.service
        costs, joins, is_needed, waiting = self.costs, self.joins, self.is_needed, self.waiting
        free = done = anchor_end = 0.0
        last = last_done = anchor = NONE
        for event in numbers:
            if anchors[event] != anchor:
                anchor = anchors[event]
                if not is_timed[anchor]:
                    yield anchor
                anchor_end = 0.0 if anchor == NONE else end[anchor]
            issued[event] = now = issued[event] + anchor_end

            role, busy, latency, is_poll = costs[op[event]]
            if role is _SET:  # it follows the pipe's earlier work, and later work does not wait
                ready, cause[event] = (now, anchor) if now > done else (done, last_done)
                start[event] = end[event] = done_at[event] = ready
                done_by[event], is_timed[event] = event, True
                if event in waiting:
                    self.runnable += waiting.pop(event)
                continue

            ready, why = (done, last_done) if is_held_back[event] else (free, last)
            if now > ready:
                ready, why = now, anchor
            free, last = ready + busy, event
            if role is not _WORK:
                if role is _BARRIER and done > free:
                    free, why = done, last_done
                for other in joins[event] if event in joins else (match[event],):
                    if not is_timed[other]:
                        yield other
                    if done_at[other] > free:
                        free, why = done_at[other], done_by[other]
                if is_poll:  # another device's data does not come any sooner or later
                    free = max(free, end[event])
            elif service[event]:
                free = max(ready + end[event] - start[event], (yield ready, event))
            start[event], end[event], cause[event] = ready, free, why
            if free + latency > done:
                done, last_done = free + latency, event

            if is_needed[event]:
                done_at[event], done_by[event], is_timed[event] = done, last_done, True
                if event in waiting:
                    self.runnable += waiting.pop(event)


_WORK, _SET, _BARRIER = Role.WORK, Role.SET, Role.BARRIER  # an Enum's attributes are slow to read
