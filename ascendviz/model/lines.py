"""A run's costs, added up for each line of the kernel's source."""

from dataclasses import dataclass

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.record import PIPES, Role, Site
from ascendviz.model.run import Run
from ascendviz.model.timing import traffic


@dataclass(frozen=True)
class LineCost:
    """What one line cost, on all cores together. Times are estimates; the rest is counted."""

    site: Site
    count: int  #: the instructions that it issued
    busy_us: dict[str, float]  #: for how long its work held each pipe
    size_bytes: int  #: what its instructions moved or wrote
    gm_bytes: int  #: what they read from GM or wrote to it
    waiting_us: float  #: for how long its waits and barriers held a pipe up
    path_us: float  #: its part of the critical path, with the latency of its results


def cost_by_line(run: Run, path: Array) -> list[LineCost]:
    """The cost of each line that issued an instruction, in the order in which they first ran.

    `path` is the run's critical path.
    """
    events, mhz = run.events, run.chip.clock_mhz
    # A line of a C++ wrapper has one site for each of its callers.
    sites = [site._replace(callers=()) for site in run.sites]
    number_of = {site: number for number, site in enumerate(sites)}
    line = np.array([number_of[site] for site in sites], int)[events["site"]]

    def total(chosen: Array, amounts: Array) -> Array:
        return np.bincount(line[chosen], amounts, len(sites))

    is_work = run.roles == Role.WORK
    length_us = (events["end"] - events["start"]) / mhz
    busy_us = {}
    for number, pipe in enumerate(PIPES):
        on_pipe = is_work & (events["pipe"] == number)
        busy_us[pipe] = total(on_pipe, length_us[on_pipe])
    counts = np.bincount(line, minlength=len(sites))
    sizes = total(is_work, np.array([op.size_bytes for op in run.ops])[events["op"][is_work]])
    gm_sizes = total(run.accesses["event"], traffic.sizes(run.accesses))
    waiting_us = total(~is_work, length_us[~is_work])
    path, cycles = _time_on_path(run, path)
    path_us = total(path, cycles / mhz)

    return [
        LineCost(
            site=sites[n],
            count=int(counts[n]),
            busy_us={pipe: float(times[n]) for pipe, times in busy_us.items() if times[n]},
            size_bytes=int(sizes[n]),
            gm_bytes=int(gm_sizes[n]),
            waiting_us=float(waiting_us[n]),
            path_us=float(path_us[n]),
        )
        for n in np.flatnonzero(counts)
    ]


def costliest(costs: list[LineCost]) -> list[LineCost]:
    """The lines that are on the critical path, the one with most of it first."""
    on_path = [cost for cost in costs if cost.path_us > 0]
    # Rounded, so that lines of equal cost keep their order on every machine.
    return sorted(on_path, key=lambda cost: (-round(cost.path_us, 6), cost.site[1:]))


def _time_on_path(run: Run, path: Array) -> tuple[Array, Array]:
    """The events of the path that take time of their own, and how many cycles each takes."""
    is_poll = np.array([op.name == "poll" for op in run.ops], bool)[run.events["op"][path]]
    path = path[(run.roles[path] == Role.WORK) | is_poll]  # a wait's time is that of its cause
    start = run.events["start"][path]
    next_start = np.append(start[1:], np.inf)
    return path, np.minimum(next_start, run.ready[path]) - start
