"""A trace is what a timeline draws: lanes, and bars on them. It comes from a run or from a file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.explain import critical_path
from ascendviz.model.footprint import union_length
from ascendviz.model.record import CUBE_PIPES, MTE3, NONE, PIPES, VECTOR_PIPES, Op, Role, Site
from ascendviz.model.run import Run

CRITICAL, BLAMED, ENDLESS = 1, 2, 4  # the bits of a bar's `marks`
# Times are in microseconds. `ready` adds a copy's latency to `end`; `match` is a wait's set.
BAR = np.dtype(
    [(name, "<i4") for name in ("lane", "kind", "match", "marks")]
    + [(name, "<f8") for name in ("start", "end", "ready")]
)


class Kind(NamedTuple):
    """What many bars have in common."""

    name: str
    role: Role
    label: str  #: short enough to write on a bar
    source: str = ""
    detail: str = ""
    size_bytes: int = 0
    slot: int = 0  #: which of its queue's buffers it uses


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """The instructions of some cores, along time."""

    title: str
    lanes: list[tuple[str, str]]  #: (core, pipe)
    kinds: list[Kind]
    bars: Array
    is_estimate: bool = True
    arrivals: tuple[float, ...] = ()  #: when another device's writes land

    @property
    def cores(self) -> list[str]:
        """The cores' names."""
        return list(dict.fromkeys(core for core, _ in self.lanes))

    @property
    def roles(self) -> Array:
        """The `Role` of each bar."""
        roles: Array = np.array([kind.role for kind in self.kinds], int)[self.bars["kind"]]
        return roles

    @property
    def span_us(self) -> tuple[float, float]:
        """From the first bar's start (0 in a modelled run) to the last one's end."""
        first = 0 if self.is_estimate or not len(self.bars) else self.bars["start"].min()
        return float(first), float(self.bars["ready"].max(initial=first))

    def busy_shares(self) -> dict[tuple[str, str], float]:
        """For each lane, the share of `span_us` in which it has work in flight."""
        work, (first, last) = self.bars[self.roles == Role.WORK], self.span_us
        shares = {}
        for number, lane in enumerate(self.lanes):
            own = work[work["lane"] == number]
            shares[lane] = union_length(own["start"], own["ready"]) / (last - first or 1)
        return shares

    def only(self, cores: Iterable[int]) -> "Trace":
        """The part on some cores, by their places in `cores`."""
        names = [self.cores[core] for core in cores]
        kept = [n for name in names for n, lane in enumerate(self.lanes) if lane[0] == name]
        lane = np.full(len(self.lanes), NONE)
        lane[kept] = range(len(kept))
        bars = _some(self.bars, lane[self.bars["lane"]] != NONE)
        bars["lane"] = lane[bars["lane"]]
        return replace(self, lanes=[self.lanes[n] for n in kept], bars=bars)

    def first(self, count: int) -> "Trace":
        """The `count` bars that start earliest."""
        chosen = np.zeros(len(self.bars), bool)
        chosen[np.argpartition(self.bars["start"], count - 1)[:count]] = True
        return replace(self, bars=_some(self.bars, chosen))

    def __repr__(self) -> str:
        return (
            f"<trace of {self.title}: {len(self.bars):,} instructions in {len(self.lanes)} lanes>"
        )


def _some(rows: Array, chosen: Array) -> Array:
    """Some rows of a table, with `match` renumbered to suit."""
    number = np.append(np.where(chosen, np.cumsum(chosen) - 1, NONE), NONE)
    kept: Array = rows[chosen]
    kept["match"] = number[kept["match"]]
    return kept


def trace_of(run: Run, cores: Iterable[int] | None = None, with_path: bool = True) -> Trace:
    """The trace of a run, or of some of its cores."""
    shown = range(run.roster.size) if cores is None else list(cores)
    chosen = np.isin(run.events["core"], shown)
    events = _some(run.events, chosen)
    marks = np.zeros(len(run.events) + 1, np.int32)  # a fault can name an event that never ran
    if with_path:
        marks[critical_path(run)] = CRITICAL
    for finding in run.findings:
        for event in {min(e, len(run.events)) for example in finding.examples for e in example}:
            is_endless = finding.kind == "hang" and run.roles[event] == Role.WAIT
            marks[event] |= BLAMED | ENDLESS * is_endless

    lanes: list[tuple[str, str]] = []
    lane_of = np.zeros((run.roster.size, len(PIPES)), int)
    storing = set(events["core"][events["pipe"] == MTE3].tolist())
    for core in shown:
        pipes = VECTOR_PIPES if core in run.roster.vectors else CUBE_PIPES[: 5 + (core in storing)]
        lane_of[core, list(pipes)] = len(lanes) + np.arange(len(pipes))
        lanes += [(run.roster.name(core), PIPES[pipe]) for pipe in pipes]
    pairs, kind = np.unique(
        events["op"].astype(np.int64) << 32 | events["site"], return_inverse=True
    )
    kinds = [_kind(run.ops[pair >> 32], run.sites[pair & 0xFFFFFFFF]) for pair in pairs.tolist()]
    bars = np.empty(len(events), BAR)
    bars["lane"], bars["kind"] = lane_of[events["core"], events["pipe"]], kind
    bars["match"], bars["marks"] = events["match"], marks[:-1][chosen]
    for name, cycles in (
        ("start", events["start"]),
        ("end", events["end"]),
        ("ready", run.ready[chosen]),
    ):
        bars[name] = cycles / run.chip.clock_mhz
    arrivals = tuple(landing.time_us for landing in run.launch.landings)
    return Trace(run.name, lanes, kinds, bars, True, arrivals)


def _kind(op: Op, site: Site) -> Kind:
    touches, params = op.reads + op.writes, dict(op.params)
    label = touches[0].buffer.name if op.transfer and touches else op.name
    detail = ", ".join(
        t.buffer.elements(t.footprint.offset, t.footprint.end, t.itemsize) for t in touches[:3]
    )
    if op.role != Role.WORK:
        detail = (
            f"cross-core flag {params['flag']}" if "flag" in params else params.get("event", "")
        )
        reasons = {"poll": "keeps polling", "pipe_barrier": "waits for all pipes"}
        label = f"waits for {detail}" if detail else reasons.get(op.name, f"waits at {op.name}")
    slot = next((touch.buffer.slot for touch in touches if touch.buffer.slots > 1), 0)
    return Kind(op.name, op.role, label, f"{site}  {site.text}", detail, op.size_bytes, slot)


def stacked(traces: Mapping[str, Trace]) -> Trace:
    """Several traces on one time axis. Each lane's core takes its trace's name."""
    lanes: list[tuple[str, str]] = []
    kinds: list[Kind] = []
    parts = [np.empty(0, BAR)]
    for name, trace in traces.items():
        bars, is_one = trace.bars.copy(), len(trace.cores) == 1
        bars["lane"] += len(lanes)
        bars["kind"] += len(kinds)
        bars["match"] += sum(map(len, parts)) * (bars["match"] != NONE)
        lanes += [(name if is_one else f"{name}\n{core}", pipe) for core, pipe in trace.lanes]
        kinds += trace.kinds
        parts.append(bars)
    is_estimate = any(trace.is_estimate for trace in traces.values())
    arrivals = tuple(time for trace in traces.values() for time in trace.arrivals)
    return Trace(" and ".join(traces), lanes, kinds, np.concatenate(parts), is_estimate, arrivals)
