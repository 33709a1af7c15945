"""A `Run` is what a launch leaves: which core did what, on which pipe, to which bytes, when, and
from which line. Every check and every picture reads it."""

import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.blas import one_blas_thread
from ascendviz._support.tracebacks import Report
from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.model.checks.gm import GmCheck
from ascendviz.model.findings import Finding
from ascendviz.model.footprint import Footprint, rows_of, union_length
from ascendviz.model.frames import raise_at
from ascendviz.model.launch import Launch
from ascendviz.model.machine import Machine
from ascendviz.model.record import NONE, PIPES, Extent, Mode, Op, Role, Site, sync_id
from ascendviz.model.timing import cost, sharing, traffic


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


class Run:
    """The record of one launch. Every time in it is an estimate."""

    def __init__(self, launch: Launch) -> None:
        machine = Machine(launch)
        with one_blas_thread() if launch.roster.cubes else nullcontext():
            machine.run()
        record = machine.record
        self.launch, self.chip, self.blocks = launch, launch.chip, launch.roster.blocks
        #: Which of the record's cores are vector cores, and which cube cores.
        self.roster = launch.roster
        #: False if a core hung or was stopped.
        self.finished = machine.finished
        self.name = launch.site.function
        #: One row for each instruction, with times in cycles. `event` spells one out.
        self.events: Array = record.events()
        #: One row for each access to GM.
        self.accesses: Array = record.accesses()
        self.ops, self.sites, self._scalars = record.ops, record.sites, record.scalars
        #: For each core, the buffers that it claimed on chip.
        self.buffers: list[list[Extent]] = machine.buffers
        self._share_memory(machine)
        GmCheck(machine, self.accesses).run()
        found = sorted(machine.findings.all, key=lambda finding: finding.severity != "error")
        #: Errors, then warnings. A correct kernel has none.
        self.findings: list[Finding] = [f for f in found if f.severity != "note"]
        #: What auto-sync quietly repaired.
        self.notes: list[Finding] = [f for f in found if f.severity == "note"]
        if self.finished and (unknown := set(launch.drop) - machine.dropped):
            known = "".join(f"\n  {point.id}" for point in self.sync_points)
            raise ValueError(f"There is no {min(unknown)!r} to drop. There are:{known}")

    def _share_memory(self, machine: Machine) -> None:
        order = np.argsort(self.events["start"][self.accesses["event"]], kind="stable")
        accesses, mhz = self.accesses[order], self.chip.clock_mhz
        hbm, l2 = traffic.levels(self.chip, accesses, self.launch.memory.regions)
        service = traffic.service_cycles(self.chip, accesses, hbm, l2)
        #: The estimated bytes to or from HBM, and those that reads found in L2.
        self.hbm_bytes, self.l2_bytes = round(hbm.sum()), round(l2.sum())
        #: The estimated least time in which the shared memory can serve all cores.
        self.memory_floor_us = float(service.sum() / mhz)
        #: Whether copies had to queue for the shared memory.
        self.is_crowded = sharing.is_crowded(self.events, accesses["event"], service)
        ends = np.array(machine.ends)
        if self.is_crowded:
            needs = np.bincount(accesses["event"], service, len(self.events))
            sharing.retime(machine.record, self.events, needs, machine.firsts)
            np.maximum.at(ends, self.events["core"], self.ready)
        #: When each core finished, counted from the start of the first.
        self.core_ends_us: Array = ends / mhz

    @property
    def errors(self) -> list[Finding]:
        """The findings of severity ``error``."""
        return [finding for finding in self.findings if finding.severity == "error"]

    def check(self) -> "Run":
        """Raise `KernelError` if there is an error, and show any warnings."""
        if self.errors:
            raise_at(self.errors[0].sites[-1], KernelError(self))
        for finding in self.findings:
            site = finding.sites[-1]
            warnings.warn_explicit(str(finding), KernelWarning, site.file, site.line)
        return self

    def relaunch(self, **changes: Any) -> "Run":
        """Run again, never raising, on copies of the arrays as they were at the launch.

        `changes` may set ``chip``, ``auto_sync`` or ``drop``. Read the results with `array`.
        """
        return Run(self.launch.afresh(**changes))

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
    def launch_us(self) -> float:
        """The estimated time before the first instruction."""
        return cost.launch_us(self.chip, min(self.blocks, self.roster.at_once(self.chip)))

    @property
    def cores_us(self) -> float:
        """The estimated time of the slowest core."""
        return float(self.core_ends_us.max())

    @property
    def duration_us(self) -> float:
        """The estimated time of the whole launch."""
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
        """For how long at least one of `pipes` has work in flight on `core`."""
        if not set(pipes) <= set(PIPES):
            raise ValueError(f"The pipes are {', '.join(PIPES)}; got {pipes}.")
        chosen = np.isin(self.events["pipe"], [PIPES.index(pipe) for pipe in pipes])
        chosen &= (self.events["core"] == core) & (self.roles == Role.WORK)
        return union_length(self.events["start"][chosen], self.ready[chosen]) / self.chip.clock_mhz

    def overlap_us(self, first: str, second: str, core: int = 0) -> float:
        """For how long two pipes of `core` both have work in flight."""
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
        kinds = {
            "cube core": roster.cubes,
            "vector core" if roster.cubes else "core": roster.vectors,
        }
        who = " and ".join(plural(len(cores), kind) for kind, cores in kinds.items() if cores)
        who = who if self.blocks <= roster.at_once(self.chip) else plural(self.blocks, "block")
        time = f"{self.duration_us:,.1f} µs (estimated)" if self.finished else "does not finish"
        if self.finished and any(error.kind == "hang" for error in self.errors):
            time = "may not finish"
        heading = (
            f"{self.name} on {who} of the {self.chip.name}: "
            f"{plural(len(self.events), 'instruction')}, "
            f"{time}, "
            f"{plural(len(self.findings), 'finding') if self.findings else 'no findings'}"
        )
        return "\n\n".join([heading, *map(str, self.findings)])


class KernelError(Report):
    """A launch had a finding of severity ``error``. `run` is the run, as far as it went."""

    def __init__(self, run: Run) -> None:
        super().__init__("\n" + "\n\n".join(map(str, run.findings)))
        self.run = run


class KernelWarning(UserWarning):
    """A launch had a finding of severity ``warning``."""
