"""Why a run takes as long as it does."""

import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.lines import LineCost, cost_by_line, costliest
from ascendviz.model.record import CUBE_PIPES, NONE, PIPES, VECTOR_PIPES, Op, Role, Site, V
from ascendviz.model.run import Event, Run

STALLS_SHOWN = 4
LINES_SHOWN = 3
LEAST_CYCLES = 1e-3  # anything shorter is a rounding error
# What the critical path can consist of, and what it means when that is the largest part.
BOUNDS = {
    "launch": "the launch: starting these cores takes longer than their work",
    "cold start": "the cold start: filling the cores' caches takes longer than their work",
    "set-up": "scalar set-up: laying out the buffers takes longer than the work",
    "GM bandwidth": "GM's bandwidth, which all cores share: move fewer bytes, and align rows",
    "same lines": "cores that read the same lines at once: let each start at a different place",
    "vector latency": "vector instructions that wait for each other: give each more elements",
    "latency": "the latency of copies: use larger tiles or more buffers",
    "polling": "waiting for another device or core to write GM",
    "S": "the scalar unit, which issues instructions and reads single values",
    "V": "vector arithmetic",
    "M": "the cube's multiplications",
    "MTE1": "moving fractals from L1 to L0",
    "MTE2": "the rate at which one core loads",
    "MTE3": "the rate at which one core stores",
    "FIX": "writing results out of L0C",
}


class Stall(NamedTuple):
    """All the time that one line of the kernel held one pipe up."""

    pipe: str
    site: Site
    awaited: str
    times: int
    total_us: float


@dataclass(frozen=True, repr=False)
class Explanation:
    """A run's time, taken apart. Times are estimates; bytes and operations are counted."""

    run: Run
    core: int  #: the one with most of the largest part of the path; `busy` and `stalls` are its
    busy: dict[str, float]  #: the share of the cores' time in which each of its pipes works
    stalls: list[Stall]  #: the longest first
    path_us: dict[str, float]  #: what the critical path consists of, the largest first
    lines: list[LineCost]  #: the lines on the critical path, the costliest first
    bytes_moved: dict[str, int]
    flops: int

    @property
    def bound(self) -> str:
        """One sentence on what limits the kernel."""
        part, time = next(iter(self.path_us.items()))
        return f"It is bound by {BOUNDS[part]} ({time / self.run.duration_us:.0%} of the time)."

    def __repr__(self) -> str:
        run = self.run
        lists = {
            "Critical path": [f"{part} {time:,.2f} µs" for part, time in self.path_us.items()],
            "Costliest lines": [
                f"{cost.site} ({cost.path_us / run.duration_us:.0%})"
                for cost in self.lines[:LINES_SHOWN]
            ],
            f"Busy, on {run.roster.name(self.core)}": [
                f"{pipe} {share:.0%}" for pipe, share in self.busy.items()
            ],
            "Bytes": [f"{level} {size:,}" for level, size in self.bytes_moved.items()],
            "Roofline": self._rates(),
        }
        lines = [f"{run.name} takes {run.duration_us:,.2f} µs (estimated). {self.bound}"]
        lines += [f"{heading}: {', '.join(items)}" for heading, items in lists.items() if items]
        lines += [
            f"Stall: {stall.pipe} waits {stall.total_us:,.2f} µs in all at {stall.site}, "
            f"for {stall.awaited}"
            for stall in self.stalls[:STALLS_SHOWN]
        ]
        return "\n".join(textwrap.fill(line, 96, subsequent_indent="    ") for line in lines)

    def _rates(self) -> list[str]:
        moved, duration_us = self.run.bytes_read + self.run.bytes_written, self.run.duration_us
        bandwidth = f"{moved / duration_us / 1e6:,.3g} TB/s"
        if not self.flops:
            return [bandwidth]
        return [
            f"{self.flops / (moved or 1):,.3g} operations for each byte of GM",
            f"{self.flops / duration_us / 1e6:,.3g} TFLOPS",
            bandwidth,
        ]


def explain(run: Run) -> Explanation:
    """Take a run's time apart: busy pipes, stalls, the critical path, and bytes at each level."""
    if not run.finished:
        raise ValueError(f"{run.name} does not finish, so it has no time to explain.")
    path = critical_path(run)
    cycles = _path_cycles(run, path)
    core = _limiting_core(run, cycles)
    return Explanation(
        run=run,
        core=core,
        busy=_busy_shares(run, core),
        stalls=_stalls(run, core),
        path_us=_path_us(run, cycles),
        lines=costliest(cost_by_line(run, path)),
        bytes_moved=_bytes_moved(run),
        flops=flops(run),
    )


def critical_path(run: Run) -> Array:
    """The chain of events, from the first to the last, in which each held up the next."""
    path, causes = [], np.ascontiguousarray(run.events["cause"]).data
    event = int(run.ready.argmax()) if len(run.events) else NONE
    while event != NONE:
        path.append(event)
        event = causes[event]
    return np.array(path[::-1], int)


def _path_cycles(run: Run, path: Array) -> dict[str, Array]:
    """For each part of the critical path, the cycles that it takes on each core."""
    is_poll = np.array([op.name == "poll" for op in run.ops], bool)[run.events["op"][path]]
    takes_time = (run.roles[path] == Role.WORK) | is_poll  # a wait's time is that of its cause
    path, is_poll = path[takes_time], is_poll[takes_time]
    events = run.events[path]
    length = events["end"] - events["start"]
    length_alone = np.array([op.busy for op in run.ops], float)[events["op"]]
    # A copy that queues for GM counts wholly as that: a faster pipe would gain nothing.
    is_queued = (length > length_alone + LEAST_CYCLES) & ~is_poll
    next_start = np.append(events["start"][1:], run.cores_us * run.chip.clock_mhz)

    by_event = {
        name: np.where((events["pipe"] == pipe) & ~is_queued, length_alone, 0)
        for pipe, name in enumerate(PIPES)
    }
    is_hot = np.isin(path, run.hot_loads)
    by_event["GM bandwidth"] = np.where(is_queued & ~is_hot, length, 0)
    by_event["same lines"] = np.where(is_queued & is_hot, length, 0)
    by_event["polling"] = np.where(is_poll, length, 0)
    latency = np.minimum(next_start, run.ready[path]) - events["end"]
    by_event["latency"] = np.where(events["pipe"] == V, 0, latency)
    by_event["vector latency"] = np.where(events["pipe"] == V, latency, 0)
    # The rest of the time, up to the next event, goes on issuing instructions.
    by_event["S"] += next_start - events["start"] - sum(by_event.values())
    return {
        part: np.bincount(events["core"], cycles, run.roster.size)
        for part, cycles in by_event.items()
    }


def _path_us(run: Run, cycles: dict[str, Array]) -> dict[str, float]:
    mhz = run.chip.clock_mhz
    totals = {part: float(by_core.sum()) for part, by_core in cycles.items()}
    totals["S"] += run.cores_us * mhz - sum(totals.values())  # before the path's first event
    parts = {part: total / mhz for part, total in totals.items() if total > LEAST_CYCLES}
    parts |= {part: time for part, time in run.start_up_us.items() if time}
    return dict(sorted(parts.items(), key=lambda item: -item[1]))


def _limiting_core(run: Run, cycles: dict[str, Array]) -> int:
    """The core to work on. The last to finish may only have been waiting for it."""
    largest_part = max(cycles.values(), key=lambda by_core: float(by_core.sum()))
    return int(largest_part.argmax() if largest_part.any() else run.core_ends_us.argmax())


def _busy_shares(run: Run, core: int) -> dict[str, float]:
    work = run.events[(run.events["core"] == core) & (run.roles == Role.WORK)]
    cycles = np.bincount(work["pipe"], work["end"] - work["start"], len(PIPES))
    shares = cycles / run.chip.clock_mhz / (run.cores_us or 1)
    pipes = CUBE_PIPES if core in run.roster.cubes else VECTOR_PIPES
    return {PIPES[pipe]: float(shares[pipe]) for pipe in pipes}


def _stalls(run: Run, core: int) -> list[Stall]:
    is_wait = np.isin(run.roles, (Role.WAIT, Role.BARRIER))
    took_time = run.events["end"] > run.events["start"]
    waits = np.flatnonzero((run.events["core"] == core) & is_wait & took_time)
    events = run.events[waits]
    # The waits of one pipe at one line are one stall, and its first wait describes it.
    pipe_and_site = np.stack([events["pipe"], events["site"]], axis=1)
    _, first, group = np.unique(pipe_and_site, axis=0, return_index=True, return_inverse=True)
    totals_us = np.bincount(group, events["end"] - events["start"]) / run.chip.clock_mhz
    stalls = []
    for number, times, total_us in zip(waits[first], np.bincount(group), totals_us, strict=True):
        wait = run.event(number)
        if wait.site != run.launch.site:  # not the wait for all pipes at the kernel's end
            awaited = _awaited(run, wait)
            stalls.append(Stall(wait.pipe, wait.site, awaited, int(times), float(total_us)))
    return sorted(stalls, key=lambda stall: -stall.total_us)


def _awaited(run: Run, wait: Event) -> str:
    """What a wait was for, in words."""
    if wait.cause is None or wait.op.name == "poll":
        return "a write to GM"
    source = run.event(wait.cause)
    if source.op.role == Role.SET and source.cause is not None:
        source = run.event(source.cause)  # the work that the flag stands for
    if source.core == wait.core:
        return f"{source.pipe} at {source.site}"
    return f"{source.pipe} of {run.roster.name(source.core)} at {source.site}"


def _bytes_moved(run: Run) -> dict[str, int]:
    moved = Counter({"HBM": run.hbm_bytes, "L2 hits": run.l2_bytes})
    for op, times in _times_run(run, run.events["op"]):
        is_copy_with_gm = op.transfer and (op.reads or op.writes)
        if is_copy_with_gm or op.name == "load_data":
            source = op.reads[0].buffer.memory if op.reads else "GM"
            target = op.writes[0].buffer.memory if op.writes else "GM"
            moved[f"{source} to {target}"] += times * op.size_bytes
    return {route: size for route, size in moved.items() if size}


def flops(run: Run) -> int:
    """Two for each multiply-add of the cube, and one for each element of vector arithmetic."""
    return sum(times * op.flops for op, times in _times_run(run, run.events["op"]))


def _times_run(run: Run, op_numbers: Array) -> list[tuple[Op, int]]:
    """Each operation that is among `op_numbers`, and how often."""
    counts = np.bincount(op_numbers)
    return [(run.ops[number], int(counts[number])) for number in np.flatnonzero(counts)]
