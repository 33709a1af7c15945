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

# The bits of a bar's `marks`: on the critical path, part of a finding, a wait that never ends.
CRITICAL, BLAMED, ENDLESS = 1, 2, 4
#: One instruction. Saved traces hold these fields in this order.
BAR = np.dtype(
    [
        ("lane", "<i4"),  # its place in the trace's `lanes`
        ("kind", "<i4"),  # its place in the trace's `kinds`
        ("match", "<i4"),  # for a wait, the bar that it waited for
        ("marks", "<i4"),
        ("start", "<f8"),  # in microseconds, like the next two
        ("end", "<f8"),
        ("ready", "<f8"),  # the end, plus the latency
    ]
)
Lane = tuple[str, str]  # a core and a pipe
MOST_OPERANDS = 3  # that a bar's detail names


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
    lanes: list[Lane]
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

    def busy_shares(self) -> dict[Lane, float]:
        """For each lane, the share of `span_us` in which it has unfinished work."""
        work = self.bars[self.roles == Role.WORK]
        first, last = self.span_us
        shares = {}
        for number, lane in enumerate(self.lanes):
            own = work[work["lane"] == number]
            shares[lane] = union_length(own["start"], own["ready"]) / (last - first or 1)
        return shares

    def only(self, cores: Iterable[int]) -> "Trace":
        """The part on some cores, by their places in `cores`."""
        all_names = self.cores
        names = [all_names[core] for core in cores]
        kept = [n for name in names for n, (core, _) in enumerate(self.lanes) if core == name]
        new_lane = np.full(len(self.lanes), NONE)
        new_lane[kept] = range(len(kept))
        bars = _select(self.bars, new_lane[self.bars["lane"]] != NONE)
        bars["lane"] = new_lane[bars["lane"]]
        return replace(self, lanes=[self.lanes[n] for n in kept], bars=bars)

    def first(self, count: int) -> "Trace":
        """The `count` bars that start earliest."""
        chosen = np.zeros(len(self.bars), bool)
        chosen[np.argpartition(self.bars["start"], count - 1)[:count]] = True
        return replace(self, bars=_select(self.bars, chosen))

    def __repr__(self) -> str:
        return (
            f"<trace of {self.title}: {len(self.bars):,} instructions in {len(self.lanes)} lanes>"
        )


def _select(rows: Array, chosen: Array) -> Array:
    """The chosen rows of a table, with `match` renumbered. A match that is left out is NONE."""
    new_number = np.where(chosen, np.cumsum(chosen) - 1, NONE)
    new_number = np.append(new_number, NONE)  # NONE is -1, so it picks this last entry
    kept: Array = rows[chosen]
    kept["match"] = new_number[kept["match"]]
    return kept


def trace_of(run: Run, cores: Iterable[int] | None = None, with_path: bool = True) -> Trace:
    """The trace of a run, or of some of its cores. `with_path` marks the critical path."""
    shown = range(run.roster.size) if cores is None else list(cores)
    chosen = np.isin(run.events["core"], shown)
    events = _select(run.events, chosen)
    bars = np.empty(len(events), BAR)
    lanes, bars["lane"] = _lanes(run, shown, events)
    kinds, bars["kind"] = _kinds(run, events)
    bars["match"] = events["match"]
    bars["marks"] = _marks(run, with_path)[chosen]
    bars["start"] = events["start"] / run.chip.clock_mhz
    bars["end"] = events["end"] / run.chip.clock_mhz
    bars["ready"] = run.ready[chosen] / run.chip.clock_mhz
    arrivals = tuple(landing.time_us for landing in run.launch.landings)
    return Trace(run.name, lanes, kinds, bars, is_estimate=True, arrivals=arrivals)


def _lanes(run: Run, cores: Iterable[int], events: Array) -> tuple[list[Lane], Array]:
    """The lanes of some cores, and the lane of each event."""
    lanes: list[Lane] = []
    lane_of = np.zeros((run.roster.size, len(PIPES)), int)
    cores_with_mte3 = set(events["core"][events["pipe"] == MTE3].tolist())
    for core in cores:
        for pipe in VECTOR_PIPES if core in run.roster.vectors else CUBE_PIPES:
            # A cube core stores through FIX, so its MTE3 is mostly empty.
            if pipe != MTE3 or core in run.roster.vectors or core in cores_with_mte3:
                lane_of[core, pipe] = len(lanes)
                lanes.append((run.roster.name(core), PIPES[pipe]))
    return lanes, lane_of[events["core"], events["pipe"]]


def _kinds(run: Run, events: Array) -> tuple[list[Kind], Array]:
    """One kind for each pair of an op and a source line, and the kind of each event."""
    site_count = len(run.sites)
    pairs = events["op"].astype(np.int64) * site_count + events["site"]
    distinct, kind_of_event = np.unique(pairs, return_inverse=True)
    numbers = (divmod(pair, site_count) for pair in distinct.tolist())
    return [_kind(run.ops[op], run.sites[site]) for op, site in numbers], kind_of_event


def _marks(run: Run, with_path: bool) -> Array:
    """The `marks` of each of a run's events."""
    marks = np.zeros(len(run.events), np.int32)
    if with_path:
        marks[critical_path(run)] = CRITICAL
    for finding in run.findings:
        blamed = {event for example in finding.examples for event in example}
        for event in blamed:
            if event < len(run.events):  # a finding can name an instruction that never ran
                is_endless = finding.kind == "hang" and run.roles[event] == Role.WAIT
                marks[event] |= BLAMED | ENDLESS if is_endless else BLAMED
    return marks


def _kind(op: Op, site: Site) -> Kind:
    label, detail = _words_for_work(op) if op.role == Role.WORK else _words_for_sync(op)
    buffers = [touch.buffer for touch in op.reads + op.writes]
    slot = next((buffer.slot for buffer in buffers if buffer.slots > 1), 0)
    return Kind(op.name, op.role, label, f"{site}  {site.text}", detail, op.size_bytes, slot)


def _words_for_work(op: Op) -> tuple[str, str]:
    """The label and the detail. A copy is labelled with its buffer, which tells more."""
    touches = op.reads + op.writes
    label = touches[0].buffer.name if op.transfer and touches else op.name
    operands = (
        touch.buffer.elements(touch.footprint.offset, touch.footprint.end, touch.itemsize)
        for touch in touches[:MOST_OPERANDS]
    )
    return label, ", ".join(operands)


def _words_for_sync(op: Op) -> tuple[str, str]:
    """The label and the detail of a set, a wait or a barrier."""
    params = dict(op.params)
    flag = f"cross-core flag {params['flag']}" if "flag" in params else params.get("event", "")
    if flag:
        return f"waits for {flag}", flag
    labels = {"poll": "keeps polling", "pipe_barrier": "waits for all pipes"}
    return labels.get(op.name, f"waits at {op.name}"), ""


def stacked(traces: Mapping[str, Trace]) -> Trace:
    """Several traces on one time axis. Each lane's core takes its trace's name."""
    lanes: list[Lane] = []
    kinds: list[Kind] = []
    bars = np.empty(0, BAR)
    for name, trace in traces.items():
        added = trace.bars.copy()
        added["lane"] += len(lanes)
        added["kind"] += len(kinds)
        added["match"][added["match"] != NONE] += len(bars)
        has_one_core = len(trace.cores) == 1
        lanes += [(name if has_one_core else f"{name}\n{core}", pipe) for core, pipe in trace.lanes]
        kinds += trace.kinds
        bars = np.concatenate([bars, added])
    is_estimate = any(trace.is_estimate for trace in traces.values())
    arrivals = tuple(time for trace in traces.values() for time in trace.arrivals)
    return Trace(" and ".join(traces), lanes, kinds, bars, is_estimate, arrivals)
