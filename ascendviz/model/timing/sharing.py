"""Times with the memory shared.

While a kernel runs, each core is timed as if it had the memory to itself. If together they ask for
more than it gives, the times are worked out again from the record, with every copy also queueing
for one server. No order changes, so no verdict does.
"""

import heapq
from collections.abc import Generator
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.record import NONE, PIPES, Record, Role, S

NEGLIGIBLE = 0.01  # of the run's length: a queue that never grows longer than this is ignored
Lane = Generator[int | tuple[float, int], float, None]


def is_crowded(events: Array, copies: Array, service: Array) -> bool:
    """Whether `copies`, which are in order of time, would be held up."""
    start, end, served = events["start"][copies], events["end"][copies], np.cumsum(service)
    finish = served + np.maximum.accumulate(start - (served - service))
    return bool((finish - end).max(initial=0) > NEGLIGIBLE * end.max(initial=0))


def _anchors(events: Array, roles: Array, firsts: list[int]) -> Array:
    """For each event, the last one that held the scalar unit up before it was issued."""
    holds = (events["pipe"] == S) & (roles != Role.SET)
    order = np.lexsort((holds, events["issued"], events["core"]))
    last = np.maximum.accumulate(np.where(holds[order], np.arange(len(order)), NONE))
    before, core = np.append(NONE, last[:-1]), events["core"][order]
    anchors = np.empty(len(order), int)
    is_own = (before != NONE) & (core[before] == core)
    anchors[order] = np.where(is_own, order[before], np.array(firsts)[core])
    return anchors


def retime(record: Record, events: Array, service: Array, firsts: list[int]) -> None:
    """Rewrite the times and causes of `events`. `service` is each one's need of the server.

    `firsts` is, for each core, the event after which its block started.
    """
    ops, joins = record.ops, record.joins
    steps = [(op.role, op.busy, op.latency, op.name == "poll") for op in ops]
    anchors = _anchors(events, np.array([op.role for op in ops])[events["op"]], firsts)
    old_end = np.append(events["end"], 0)
    # Each table has a spare last entry, which NONE indexes. A memoryview reads faster than NumPy.
    tables: list[Any] = [anchors, events["issued"] - old_end[anchors], service, old_end]
    tables += [events[name] for name in ("op", "match", "issued", "start", "cause")]
    tables += [np.zeros(len(old_end), kind) for kind in (float, float, int, bool)]
    views: list[Any] = [np.ascontiguousarray(table).data for table in tables]
    anchor, delay, need, was, op, match, issued, start, cause, end, done_at, done_by, timed = views
    timed[NONE] = True
    runnable: list[tuple[Lane, Any]] = []
    waiting: dict[int, list[tuple[Lane, Any]]] = {}

    def lane(numbers: Any) -> Lane:
        """One pipe of one core. It yields an event that it needs, or a request to the server."""
        free = done = 0.0
        last = last_done = NONE
        for e in numbers:
            if not timed[anchor[e]]:
                yield anchor[e]
            issued[e] = now = end[anchor[e]] + delay[e]
            role, busy, latency, is_poll = steps[op[e]]
            ready, why = (done, last_done) if role is Role.SET else (free, last)
            if now > ready:
                ready, why = now, anchor[e]
            start[e], finish = ready, ready + busy
            if need[e]:
                finish = max(finish, (yield ready, e))
            elif role >= Role.WAIT:
                if role is Role.BARRIER and done > finish:
                    finish, why = done, last_done
                for other in joins.get(e) or (match[e],):
                    if not timed[other]:
                        yield other
                    if done_at[other] > finish:
                        finish, why = done_at[other], done_by[other]
                if is_poll:
                    finish = max(finish, was[e])
            end[e], cause[e], timed[e] = finish, why, True
            if role is Role.SET:
                done_at[e], done_by[e] = finish, e
            else:
                free, last = finish, e
                if finish + latency > done:
                    done, last_done = finish + latency, e
                done_at[e], done_by[e] = done, last_done
            if e in waiting:
                runnable.extend(waiting.pop(e))

    key = events["core"] * len(PIPES) + events["pipe"]
    order = np.argsort(key, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(key[order])) + 1)
    runnable += [(lane(part.data), None) for part in parts]
    requests: list[tuple[float, int, Lane]] = []
    server = 0.0
    while runnable or requests:
        if not runnable:  # so nothing can still ask for an earlier turn
            time, event, asking = heapq.heappop(requests)
            server = max(server, time) + need[event]
            runnable.append((asking, server))
        current, answer = runnable.pop()
        try:
            wish = current.send(answer)
        except StopIteration:
            continue
        if isinstance(wish, int):
            waiting.setdefault(wish, []).append((current, None))
        else:
            heapq.heappush(requests, (*wish, current))
    for name, table in (("issued", issued), ("start", start), ("end", end), ("cause", cause)):
        events[name] = np.asarray(table)[: len(events)]
