"""A `Run` is what a launch leaves: which core did what, on which pipe, to which bytes, when, and
from which line. Every check and every picture reads it."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.tracebacks import Report, raise_at
from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.chip import Chip
from ascendviz.model.findings import Finding, Kind
from ascendviz.model.footprint import Footprint, rows_of, union_length
from ascendviz.model.launch import Launch
from ascendviz.model.record import NONE, PIPES, Extent, Mode, Op, Role, Scalars, Site, sync_id
from ascendviz.model.roster import Roster
from ascendviz.model.timing import cost, traffic


@dataclass(frozen=True)
class Event:
    """One instruction of a run, spelled out. Its times are estimates."""

    core: int
    pipe: str
    op: Op  #: its name, parameters and on-chip footprints
    site: Site
    start_us: float
    end_us: float
    scalar: Any  #: its scalar operand, if it has one
    gm: tuple[str, Footprint] | None  #: the array that it touches, and which bytes
    sync_id: str | None  #: the same in every run of this kernel; None unless it synchronises
    match: int | None  #: for a wait, the event that it waited for
    cause: int | None  #: the event that kept it from happening sooner


class SyncPoint(NamedTuple):
    """A synchronisation in a kernel's source. Give its `id` to ``drop=`` to knock it out."""

    id: str
    role: Role
    site: Site


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The record of one launch. Every time in it is an estimate."""

    launch: Launch
    finished: bool  #: False if a core hung or was stopped
    findings: list[Finding]  #: Errors, then warnings. A correct kernel has none.
    notes: list[Finding]  #: what is harmless but worth knowing, such as auto-sync's repairs
    events: Array  #: One row for each instruction, with times in cycles. `event` spells one out.
    accesses: Array  #: one row for each access to GM
    ops: list[Op]  #: the table that an event's ``op`` indexes
    sites: list[Site]  #: the table that an event's ``site`` indexes
    buffers: list[list[Extent]]  #: for each core, the buffers that it claimed on chip
    core_ends_us: Array  #: when each core ended or got stuck, counted from the start of the first
    hbm_bytes: int  #: the estimated bytes to or from HBM
    l2_bytes: int  #: the estimated bytes that reads found in L2
    memory_floor_us: float  #: the least time in which HBM and L2 can serve all cores
    is_crowded: bool  #: whether copies had to queue for HBM and L2, or for the same lines
    hot_loads: Array  #: the events that were slowed by other cores' reads of the same lines
    _scalars: Scalars
    _simulate: Callable[[Launch], "Run"]

    @property
    def name(self) -> str:
        """The kernel's name."""
        return self.launch.site.function

    @property
    def chip(self) -> Chip:
        """The chip that it ran on."""
        return self.launch.chip

    @property
    def blocks(self) -> int:
        """How many blocks were launched."""
        return self.launch.roster.blocks

    @property
    def roster(self) -> Roster:
        """Which of the record's cores are vector cores, and which cube cores."""
        return self.launch.roster

    @property
    def errors(self) -> list[Finding]:
        """The findings of severity ``error``."""
        return [finding for finding in self.findings if finding.severity == "error"]

    def check(self) -> "Run":
        """Raise `KernelError` if there is an error, and show any warnings."""
        if self.errors:
            site = self.errors[0].sites[-1]
            raise_at(site.file, site.line, site.function, KernelError(self))
        for finding in self.findings:
            site = finding.sites[-1]
            warnings.warn_explicit(str(finding), KernelWarning, site.file, site.line)
        return self

    def relaunch(self, **changes: Any) -> "Run":
        """Run again, never raising, on copies of the arrays as they were at the launch.

        `changes` may set ``chip``, ``auto_sync`` or ``drop``. Read the results with `array`.
        """
        return self._simulate(self.launch.afresh(**changes))

    @cached_property
    def sync_points(self) -> list[SyncPoint]:
        """Each set, wait and barrier in the kernel's source that ran, by line."""
        chosen = self.events[self.roles != Role.WORK]
        points = {}
        for pair in np.unique(chosen["op"].astype(np.int64) << 32 | chosen["site"]).tolist():
            op, site = self.ops[pair >> 32], self.sites[pair & 0xFFFFFFFF]
            if op.can_be_dropped and site != self.launch.site:
                role = Role.BARRIER if op.name == "sync_all" else op.role
                points[sync_id(op, site)] = SyncPoint(sync_id(op, site), role, site)
        return sorted(points.values(), key=lambda point: (point.site, point.id))

    def array(self, name: str) -> Any:
        """The array that the kernel's parameter `name` was given."""
        return self.launch.memory.find(name).array

    @property
    def start_up_us(self) -> dict[str, float]:
        """The parts of `launch_us`: the ``launch`` itself, the ``cold start``, and ``set-up``."""
        at_once = min(self.blocks, self.roster.at_once(self.chip))
        return cost.start_up_us(self.chip, at_once, len(self.accesses) > 0, any(self.buffers))

    @property
    def launch_us(self) -> float:
        """The estimated time before the first instruction: all of `start_up_us`."""
        return sum(self.start_up_us.values())

    @property
    def reached_us(self) -> float:
        """The estimated time at which the last core ended, or got stuck."""
        return float(self.core_ends_us.max())

    @property
    def cores_us(self) -> float:
        """The estimated time of the slowest core. It is infinite if a core hangs or is stopped,
        so that a broken kernel is never the fastest."""
        may_hang = any(finding.kind is Kind.HANG for finding in self.findings)
        return self.reached_us if self.finished and not may_hang else math.inf

    @property
    def duration_us(self) -> float:
        """The estimated time of the whole launch: `launch_us` and then `cores_us`."""
        return self.launch_us + self.cores_us

    @property
    def bytes_read(self) -> int:
        """How many bytes the cores read from GM."""
        return int(traffic.sizes(self.accesses[self.accesses["mode"] == Mode.READ]).sum())

    @property
    def bytes_written(self) -> int:
        """How many bytes the cores wrote to GM."""
        return int(traffic.sizes(self.accesses[self.accesses["mode"] != Mode.READ]).sum())

    @cached_property
    def roles(self) -> Array:
        """The `Role` of each event."""
        roles: Array = np.array([op.role for op in self.ops], np.int8)[self.events["op"]]
        return roles

    @cached_property
    def ready(self) -> Array:
        """The cycle at which each event's result is there: its end, and then its latency."""
        latency = np.array([op.latency for op in self.ops], float)[self.events["op"]]
        ready: Array = self.events["end"] + latency
        return ready

    def active_us(self, *pipes: str, core: int = 0) -> float:
        """For how long at least one of `pipes` has unfinished work on `core`."""
        if not set(pipes) <= set(PIPES):
            raise ValueError(f"The pipes are {', '.join(PIPES)}; got {pipes}.")
        chosen = np.isin(self.events["pipe"], [PIPES.index(pipe) for pipe in pipes])
        chosen &= (self.events["core"] == core) & (self.roles == Role.WORK)
        return union_length(self.events["start"][chosen], self.ready[chosen]) / self.chip.clock_mhz

    def overlap_us(self, first: str, second: str, core: int = 0) -> float:
        """For how long two pipes of `core` both have unfinished work."""
        apart = self.active_us(first, core=core) + self.active_us(second, core=core)
        return max(0.0, round(apart - self.active_us(first, second, core=core), 9))

    def writes(self, array: Any) -> tuple[Array, Array, Array]:
        """(access, first element, end) of each row written to an array, or to its name.

        `access` holds rows of `accesses`. Elements may lie outside the array.
        """
        region = self.launch.memory.find(array)
        chosen = (self.accesses["region"] == region.number) & (self.accesses["mode"] != Mode.READ)
        owner, start, end = rows_of(self.accesses[chosen])
        itemsize = region.array.dtype.itemsize
        return self.accesses[chosen][owner], start // itemsize, -(-end // itemsize)

    def event(self, number: int) -> Event:
        """Everything about one row of `events`."""
        number = range(len(self.events))[number]
        row, mhz = self.events[number], self.chip.clock_mhz
        op, site = self.ops[row["op"]], self.sites[row["site"]]
        gm = None
        if op.transfer:
            access = self.accesses[self.accesses["event"].searchsorted(number)]
            footprint = op.transfer.footprint._replace(offset=int(access["offset"]))
            gm = self.launch.memory.regions[access["region"]].name, footprint
        match, cause = (None if row[n] == NONE else int(row[n]) for n in ("match", "cause"))
        return Event(
            core=int(row["core"]),
            pipe=PIPES[row["pipe"]],
            op=op,
            site=site,
            start_us=float(row["start"] / mhz),
            end_us=float(row["end"] / mhz),
            scalar=self._scalars.get(number),
            gm=gm,
            sync_id=None if op.role == Role.WORK else sync_id(op, site),
            match=match,
            cause=cause,
        )

    def __repr__(self) -> str:
        roster = self.roster
        if self.blocks > roster.at_once(self.chip):
            who = plural(self.blocks, "block")
        elif roster.cubes:
            kinds = {"cube core": roster.cubes, "vector core": roster.vectors}
            who = " and ".join(plural(len(cores), kind) for kind, cores in kinds.items() if cores)
        else:
            who = plural(len(roster.vectors), "core")
        if math.isfinite(self.duration_us):
            time = f"{self.duration_us:,.1f} µs (estimated)"
        else:
            time = "may not finish" if self.finished else "does not finish"
        verdict = plural(len(self.findings), "finding") if self.findings else "no findings"
        length = plural(len(self.events), "instruction")
        heading = f"{self.name} on {who} of the {self.chip.name}: {length}, {time}, {verdict}"
        return "\n\n".join([heading, *map(str, self.findings)])


class KernelError(Report):
    """A launch had a finding of severity ``error``. `run` is the run, as far as it went."""

    def __init__(self, run: Run) -> None:
        super().__init__("\n" + "\n\n".join(map(str, run.findings)))
        self.run = run


class KernelWarning(UserWarning):
    """A launch had a finding of severity ``warning``."""
