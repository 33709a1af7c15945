"""Why a run takes as long as it does."""

import textwrap
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.record import CUBE_PIPES, NONE, PIPES, VECTOR_PIPES, M, Op, Role, S, Site, V
from ascendviz.model.run import Run

MOVES = {"brcb", "cast", "copy", "create_vec_index", "duplicate", "gather", "select"}
# What the critical path can consist of, and what it means when that is the largest part.
BOUNDS = {
    "launch": "the launch: there is too little work to pay for starting these cores",
    "shared memory": "the memory that all cores share: only moving fewer bytes will help",
    "latency": "the latency of copies: use larger tiles or more buffers",
    "polling": "waiting for another device",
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
    core: int  #: the one that finishes last; `busy` and `stalls` are about it
    busy: dict[str, float]  #: each pipe's share of that core's time
    stalls: list[Stall]  #: the longest first
    path_us: dict[str, float]  #: what the critical path consists of, the largest first
    bytes_moved: dict[str, int]
    flops: int

    @property
    def bound(self) -> str:
        """One sentence on what limits the kernel."""
        part, time = next(iter(self.path_us.items()))
        return f"It is bound by {BOUNDS[part]} ({time / self.run.duration_us:.0%} of the time)."

    def __repr__(self) -> str:
        run, moved = self.run, self.run.bytes_read + self.run.bytes_written
        parts = {
            "Critical path": [f"{part} {time:,.2f} µs" for part, time in self.path_us.items()],
            f"Busy, on {run.roster.name(self.core)}": [
                f"{p} {s:.0%}" for p, s in self.busy.items()
            ],
            "Bytes": [f"{level} {size:,}" for level, size in self.bytes_moved.items()],
            "Roofline": [
                f"{self.flops / (moved or 1):,.3g} operations for each byte of GM",
                f"{self.flops / run.duration_us / 1e6:,.3g} TFLOPS",
                f"{moved / run.duration_us / 1e6:,.3g} TB/s",
            ][0 if self.flops else 2 :],
        }
        lines = [f"{run.name} takes {run.duration_us:,.2f} µs (estimated). {self.bound}"]
        lines += [f"{heading}: {', '.join(items)}" for heading, items in parts.items() if items]
        lines += [
            f"Stall: {s.pipe} waits {s.total_us:,.2f} µs in all at {s.site}, for {s.awaited}"
            for s in self.stalls[:4]
        ]
        return "\n".join(textwrap.fill(line, 96, subsequent_indent="    ") for line in lines)


def explain(run: Run) -> Explanation:
    """Take a run's time apart: busy pipes, stalls, the critical path, and bytes at each level."""
    if not run.finished:
        raise ValueError(f"{run.name} does not finish, so it has no time to explain.")
    core, mhz = int(run.core_ends_us.argmax()), run.chip.clock_mhz
    mine = np.flatnonzero(run.events["core"] == core)
    events, roles = run.events[mine], run.roles[mine]
    length = (events["end"] - events["start"]) / mhz
    working = np.bincount(events["pipe"], length * (roles == Role.WORK), len(PIPES))
    pipes = CUBE_PIPES if core in run.roster.cubes else VECTOR_PIPES
    busy = {PIPES[pipe]: float(working[pipe] / (run.cores_us or 1)) for pipe in pipes}
    stalls = _stalls(run, mine[(roles >= Role.WAIT) & (length > 0)])
    return Explanation(run, core, busy, stalls, _path_parts(run), _bytes_moved(run), flops(run))


def critical_path(run: Run) -> Array:
    """The chain of events, from the first to the last, in which each held up the next."""
    path, causes = [], np.ascontiguousarray(run.events["cause"]).data
    event = int(run.ready.argmax()) if len(run.events) else NONE
    while event != NONE:
        path.append(event)
        event = causes[event]
    return np.array(path[::-1], int)


def _path_parts(run: Run) -> dict[str, float]:
    path = critical_path(run)
    is_poll = np.array([op.name == "poll" for op in run.ops], bool)[run.events["op"][path]]
    takes_time = (run.roles[path] == Role.WORK) | is_poll
    path, is_poll = path[takes_time], is_poll[takes_time]
    events, mhz = run.events[path], run.chip.clock_mhz
    length = events["end"] - events["start"]
    alone = np.array([op.busy for op in run.ops], float)[events["op"]]
    # A copy that shared memory stretches is all down to that: a faster pipe would gain nothing.
    is_held = (length > alone + 1e-3) & ~is_poll
    gap = np.append(events["start"][1:], run.cores_us * mhz) - events["end"]
    cycles = dict(
        zip(PIPES, np.bincount(events["pipe"], alone * ~is_held, len(PIPES)), strict=True)
    )
    cycles |= {"shared memory": length[is_held].sum(), "polling": length[is_poll].sum()}
    cycles["latency"] = np.minimum(gap, run.ready[path] - events["end"]).sum()
    cycles[PIPES[S]] += run.cores_us * mhz - sum(cycles.values())  # the rest went on issuing
    parts = {part: float(time / mhz) for part, time in cycles.items() if time > 1e-3}
    return dict(Counter(parts | {"launch": run.launch_us}).most_common())


def _stalls(run: Run, waits: Array) -> list[Stall]:
    events = run.events[waits]
    keys = np.stack([events["pipe"], events["site"]], axis=1)
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(which, events["end"] - events["start"]) / run.chip.clock_mhz
    stalls = []
    for wait, times, total in zip(waits[first], np.bincount(which), totals, strict=True):
        event, awaited = run.event(wait), "another device"
        if event.cause is not None and event.op.name != "poll":
            source = run.event(event.cause)
            if source.op.role == Role.SET and source.cause is not None:
                source = run.event(source.cause)  # the work that the flag stands for
            whose = f" of {run.roster.name(source.core)}" * (source.core != event.core)
            awaited = f"{source.pipe}{whose} at {source.site}"
        if event.site != run.launch.site:  # not the wait for all pipes at the kernel's end
            stalls.append(Stall(event.pipe, event.site, awaited, int(times), float(total)))
    return sorted(stalls, key=lambda stall: -stall.total_us)


def _bytes_moved(run: Run) -> dict[str, int]:
    moved = Counter({"HBM": run.hbm_bytes, "L2 hits": run.l2_bytes})
    for op, times in zip(
        run.ops, np.bincount(run.events["op"], minlength=len(run.ops)), strict=True
    ):
        if op.name == "load_data" or (op.transfer and op.reads + op.writes):
            ends = (side[0].buffer.memory if side else "GM" for side in (op.reads, op.writes))
            moved[" to ".join(ends)] += int(times) * op.size_bytes
    return dict(+moved)


def flops(run: Run) -> int:
    """Two for each multiply-add of the cube, and one for each element of vector arithmetic."""
    done = np.bincount(run.events["op"][np.isin(run.events["pipe"], (M, V))])
    return sum(int(done[number]) * _flops(run.ops[number]) for number in np.flatnonzero(done))


def _flops(op: Op) -> int:
    size = dict.fromkeys(("m", "n", "k", "count", "mask", "repeats"), 0) | dict(op.params)
    elements = size["count"] + size["mask"].bit_count() * size["repeats"]
    return 0 if op.name in MOVES else 2 * size["m"] * size["n"] * size["k"] + elements
