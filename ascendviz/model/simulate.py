"""From a `Launch` to a `Run`: run the cores, check global memory, and share its bandwidth."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from ascendviz._support.blas import one_blas_thread
from ascendviz._support.garbage import rare_collections
from ascendviz._support.progress import progress_bar
from ascendviz._support.types import Array
from ascendviz.model.checks.gm import check_global_memory
from ascendviz.model.launch import Launch
from ascendviz.model.machine import Machine
from ascendviz.model.run import Run
from ascendviz.model.timing import hot_lines, sharing, traffic


@rare_collections()
def simulate(launch: Launch) -> Run:
    """Run a launch. Whatever is wrong with the kernel is in the run's findings."""
    machine = _run_cores(launch)
    check_global_memory(machine, launch.landings, launch.auto_sync)
    memory_use = _share_memory(machine)
    record = machine.record
    events = record.events()

    ends = np.array([log.end for log in machine.logs])
    if memory_use.is_crowded:
        latency = np.array([op.latency for op in record.ops], float)[events["op"]]
        np.maximum.at(ends, events["core"], events["end"] + latency)
    found = sorted(machine.findings.all, key=lambda finding: finding.severity != "error")
    run = Run(
        launch=launch,
        finished=machine.finished,
        findings=[finding for finding in found if finding.severity != "note"],
        notes=[finding for finding in found if finding.severity == "note"],
        events=events,
        accesses=record.accesses(),
        ops=list(record.ops),
        sites=list(record.sites),
        buffers=[log.buffers for log in machine.logs],
        core_ends_us=ends / launch.chip.clock_mhz,
        **memory_use._asdict(),
        _scalars=record.scalars,
        _simulate=simulate,
    )
    if run.finished and (unknown := set(launch.drop) - machine.dropped):
        known = "".join(f"\n  {point.id}" for point in run.sync_points)
        raise ValueError(f"There is no {min(unknown)!r} to drop. There are:{known}")
    return run


def _run_cores(launch: Launch) -> Machine:
    progress = launch.progress  # a switch, or the expected count of instructions
    shown, total = (progress, None) if isinstance(progress, bool | None) else (None, progress)
    with ExitStack() as stack:
        bar = progress_bar(launch.site.function, "instructions", None, total, shown)
        stack.callback(bar.close)
        if launch.roster.cubes:
            stack.enter_context(one_blas_thread())
        if launch.front_end.needs_real_addresses:
            stack.enter_context(launch.memory.mapped())
        stack.enter_context(launch.front_end.running(launch.memory))
        machine = Machine(launch, show_progress=lambda count: bar.update(count - bar.n))
        machine.run()
    launch.memory.take_checksums()
    return machine


class MemoryUse(NamedTuple):
    """The fields of a `Run` that describe the memory that all cores share."""

    hbm_bytes: int
    l2_bytes: int
    memory_floor_us: float
    is_crowded: bool
    hot_loads: Array


def _share_memory(machine: Machine) -> MemoryUse:
    chip, record = machine.chip, machine.record
    events, accesses = record.events(), record.accesses()
    by_time = np.argsort(events["start"][accesses["event"]], kind="stable")
    moved = traffic.levels(chip, accesses, by_time, machine.memory.regions)
    service = traffic.service_cycles(chip, accesses, moved)
    delays = hot_lines.delays(chip, events, accesses, by_time)
    is_queued = sharing.is_crowded(events, accesses["event"][by_time], service[by_time])
    is_delayed = sharing.is_delayed(events, accesses, delays)
    use = MemoryUse(
        hbm_bytes=round(moved.hbm.sum()),
        l2_bytes=round(moved.l2.sum()),
        memory_floor_us=float(service.sum() / chip.clock_mhz),
        is_crowded=is_queued or is_delayed,
        hot_loads=accesses["event"][(delays > 0) & (is_queued or is_delayed)],
    )
    del moved, by_time  # a long run needs the room
    if use.is_crowded and not machine.is_out_of_budget:
        events["end"][accesses["event"]] += delays
        del delays
        by_event = np.bincount(accesses["event"], service, len(events))
        sharing.retime(record, by_event, [log.started_after for log in machine.logs])
    return use
