"""The whole chip: it runs each core's kernel on a greenlet, and decides who goes next.

A core runs until it must wait for something outside itself. Then the core that is earliest in
model time goes on. There are no threads, so a run is the same every time.
"""

import heapq
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from greenlet import getcurrent, greenlet

from ascendviz.model.cache import CacheLog
from ascendviz.model.checks import at_exit, hangs, loops
from ascendviz.model.core import Core, KernelReturn, Settings, running
from ascendviz.model.cross_core import CrossCore
from ascendviz.model.findings import Fault, Findings, Kind
from ascendviz.model.launch import Launch
from ascendviz.model.local_memory import Layout
from ascendviz.model.polled_flags import PolledFlags
from ascendviz.model.record import NONE, Extent, Op, Record, sync_id
from ascendviz.model.reordering import Reordering

GRANT = 4096  # instructions, between two looks at a core's budget
LAUNCH_BUDGETS = 10  # all the cores together may issue this many times one core's budget


@dataclass
class CoreLog:
    """What remains of a core when it has ended."""

    started_after: int = NONE  # the last event of the block whose place it took
    last_event: int = NONE
    end: float = 0.0
    buffers: list[Extent] = field(default_factory=list)
    granted: int = 0  # instructions


class _OutOfBudget(Fault):
    """Ends the whole launch, since the other cores are likely to be in the same loop."""


class Machine:
    """One launch in progress. Its cores see it as an `interface.Machine`."""

    def __init__(self, launch: Launch, show_progress: Callable[[int], None]) -> None:
        self.launch, self._front_end = launch, launch.front_end
        self.chip, self.roster, self.memory = launch.chip, launch.roster, launch.memory
        self.kernel_type = self._front_end.kernel_type
        self.record = Record(self._front_end.sites)
        self.findings = Findings(self.record.sites, self.roster, self._front_end.spell)
        self.cross_core = CrossCore(self.roster, self.record, self.findings)
        self.polled_flags = PolledFlags(self.record, self.memory)
        self.cache_log = CacheLog()
        self.shared: dict[object, Any] = {}
        self.reordering = None
        if launch.overtaken:
            self.reordering = Reordering(launch.overtaken, self.cross_core.snapshots)
        self.logs = [CoreLog() for _ in range(self.roster.size)]
        self.dropped: set[str] = set()  # the knock-outs that were reached
        self.finished = self.has_queues = False
        self.now = 0.0

        self._show_progress = show_progress
        self._kernel_site = self._front_end.site_number(launch.site)
        self._settings = Settings(
            launch.values, launch.auto_sync, bool(launch.drop), self._front_end.current_site
        )
        self._layouts = {is_cube: self._layout(is_cube) for is_cube in (False, True)}
        self._is_dropped: dict[tuple[Op, int], bool] = {}
        self._landings = deque(launch.landings)
        self.next_arrival = self._arrival_cycle()

        self._cores: dict[int, Core] = {}
        self._threads: dict[int, greenlet] = {}
        self._scheduler = getcurrent()
        self._ready: list[tuple[float, int]] = []  # a heap of (time, core)
        self._blocked: dict[int, tuple[Callable[[], object], object]] = {}
        self._started_blocks = 0
        self._has_faulted = self.is_out_of_budget = False

    def _layout(self, is_cube: bool) -> Layout:
        roster = self.roster
        # In a replay a core's work can be held back past its end, so no row is used twice.
        blocks = roster.blocks if self.reordering else min(roster.blocks, roster.at_once(self.chip))
        per_block = roster.cubes_per_block if is_cube else roster.vectors_per_block
        capacities = self.chip.memories if roster.cubes else {"UB": self.chip.ub_bytes}
        return Layout(capacities, is_cube, blocks * per_block, self.launch.values)

    def run(self) -> None:
        """Run until every core has ended or none can move."""
        try:
            for _ in range(min(self.roster.blocks, self.roster.at_once(self.chip))):
                self._start_block(0.0, NONE)
            while not self.is_out_of_budget and self._step():
                self._wake()
            self._check_the_end()
            if self.reordering:
                self.reordering.finish()
        finally:
            for index, thread in list(self._threads.items()):
                thread.throw()  # unwinds a stuck kernel, also after an interrupt
                self._retire(index)
            for layout in self._layouts.values():
                layout.release()
            self._layouts.clear()
            self.shared.clear()
        end = max(log.end for log in self.logs)
        while self.next_arrival <= end:
            self._land()
        self.cache_log.write_back_the_rest()

    def _check_the_end(self) -> None:
        self.finished = not self._blocked and not self._has_faulted
        if self.finished:
            at_exit.check_cross_core(self)
        elif not self.is_out_of_budget:
            stuck = {self._cores[index]: awaited for index, (_, awaited) in self._blocked.items()}
            hangs.report(self, stuck, self._has_faulted)

    def _step(self) -> bool:
        """Let the earliest thing happen. False if nothing can."""
        if self._ready and self._ready[0][0] < self.next_arrival:
            self.now, index = heapq.heappop(self._ready)
            self._threads[index].switch()
            if self._threads[index].dead:
                self._retire(index)
                self._replace_block(index)
        elif self._landings and self._threads:
            self._land()
        else:
            return False
        return True

    def _wake(self) -> None:
        for index in [index for index, (is_ready, _) in self._blocked.items() if is_ready()]:
            del self._blocked[index]
            time = max(self.now, self._cores[index].scalar.free)
            heapq.heappush(self._ready, (time, index))

    def _start_block(self, time: float, after: int) -> None:
        for index in self.roster.members(self._started_blocks):
            layout = self._layouts[index in self.roster.cubes]
            core = self.launch.make_core(self, index, layout, self._settings, time)
            self._cores[index] = core
            core.site = self._kernel_site
            self.logs[index].started_after = after
            self._threads[index] = greenlet(partial(self._run_kernel, core))
            heapq.heappush(self._ready, (time, index))
        self._started_blocks += 1

    def _replace_block(self, ended_core: int) -> None:
        """Start the next block, if that core was the last of its own."""
        self.now = self.logs[ended_core].end
        members = self.roster.members(self.roster.block_of(ended_core))
        is_over = not any(member in self._threads for member in members)
        if is_over and self._started_blocks < self.roster.blocks:
            last = max((self.logs[member] for member in members), key=lambda log: log.end)
            self._start_block(last.end, last.last_event)

    def _run_kernel(self, core: Core) -> None:
        running.set(core)
        try:
            with np.errstate(all="ignore"):  # the chip overflows in silence
                with suppress(KernelReturn):
                    self._front_end.run_kernel(core)
                core.site = self._kernel_site
                with core.as_one_call():
                    while core.registers.at_exit:
                        core.registers.at_exit.pop()()
                core.wait_until_clear()
                at_exit.check_core(core)
        except Fault as fault:
            self._has_faulted = True
            self.is_out_of_budget = isinstance(fault, _OutOfBudget)
            words = fault.message, fault.remedy
            self.findings.add(fault.kind, [core.site], [core.index], words, about=fault.about)
        except Exception as error:
            error.add_note(f"Raised on {core.name}.")
            raise

    def _retire(self, index: int) -> None:
        del self._threads[index]
        core, log = self._cores.pop(index), self.logs[index]
        log.end = core.end
        log.last_event = max(core.pipes, key=lambda pipe: pipe.done).last_done
        log.buffers = [buffer.extent for buffer in core.ub.buffers.values()]
        self.has_queues |= core.ub.has_queues
        core.release()

    def _arrival_cycle(self) -> float:
        return self._landings[0].time_us * self.chip.clock_mhz if self._landings else math.inf

    def _land(self) -> None:
        self.now = self.next_arrival
        self._landings.popleft().land(self.memory, self.record.count)
        self.next_arrival = self._arrival_cycle()

    # What cores may ask. `interface.Machine` describes each.

    def block(self, core: int, is_ready: Callable[[], object], awaited: object) -> None:
        self._blocked[core] = is_ready, awaited
        self._scheduler.switch()

    def give_way(self, core: int, time: float) -> None:
        heapq.heappush(self._ready, (time, core))
        self._scheduler.switch()

    def grant_instructions(self, core: int) -> int:
        self._show_progress(self.record.count)
        log, budget = self.logs[core], self.launch.max_instructions
        if log.granted >= budget:
            raise _out_of_budget(f"The core has issued {budget:,} instructions, its budget,")
        if self.record.count >= LAUNCH_BUDGETS * budget:
            raise _out_of_budget(
                f"The launch has issued {self.record.count:,} instructions, its budget of "
                f"{LAUNCH_BUDGETS} times that of one core,"
            )
        if (log.granted // GRANT).bit_count() == 1:  # after 1, 2, 4, 8, ... grants
            loops.watch_for_repeats(self._cores[core])
        grant = min(GRANT, budget - log.granted)
        log.granted += grant
        return grant

    def is_dropped(self, op: Op, site: int) -> bool:
        if (op, site) not in self._is_dropped:  # spelling out an id is slow
            name = sync_id(op, self.record.sites[site])
            self._is_dropped[op, site] = op.can_be_dropped and name in self.launch.drop
            if self._is_dropped[op, site]:
                self.dropped.add(name)
        return self._is_dropped[op, site]

    def variable_name(self, core: int, thing: object) -> str | None:
        return self._front_end.variable_name(self._cores[core], thing)

    def loop_state(self, core: int) -> object | None:
        return self._front_end.loop_state(self._cores[core])


def _out_of_budget(what_happened: str) -> Fault:
    return _OutOfBudget(
        Kind.HANG,
        f"{what_happened} and has not finished.",
        "Check that every loop ends. If the kernel is that long, raise max_instructions.",
    )
