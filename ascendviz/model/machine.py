"""The whole chip: it runs each core's kernel on a greenlet, and decides who goes next.

A core runs until it must wait for something outside itself. Then the core that is earliest in
model time goes on. There are no threads, so a run is the same every time.
"""

from __future__ import annotations

import heapq
import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from greenlet import getcurrent, greenlet

from ascendviz._support.progress import progress_bar
from ascendviz.model.cache import AT_EXIT, Line
from ascendviz.model.checks import hangs
from ascendviz.model.core import Core, running
from ascendviz.model.cross_core import CrossCore
from ascendviz.model.findings import Fault, Findings
from ascendviz.model.record import NONE, Extent, Record
from ascendviz.model.reordering import Replay

if TYPE_CHECKING:
    from ascendviz.model.launch import Launch


class Machine:
    """One launch in progress."""

    def __init__(self, launch: Launch) -> None:
        self.launch, self.chip, self.memory = launch, launch.chip, launch.memory
        self.record = Record()
        self.findings = Findings(self.record.sites, launch.roster)
        self.kernel_site = self.record.site_number(launch.site)
        self.now = 0.0
        self.ends: list[float] = [0.0] * launch.roster.size
        self.buffers: list[list[Extent]] = [[] for _ in range(launch.roster.size)]
        self.firsts = [NONE] * launch.roster.size  # the event after which each core started
        self.lasts = self.firsts.copy()
        self.lines: list[Line] = []
        self.line_of: dict[int, Line] = {}  # by scalar event
        self.roster, self.cross_core = launch.roster, CrossCore(self)
        self.replay = (
            Replay(launch.overtaken, self.cross_core.snapshots) if launch.overtaken else None
        )
        self.dropped: set[str] = set()  # the knock-outs that were reached
        self.finished = False
        self._landings = deque(launch.landings)
        self.next_arrival = self._arrival_cycle()
        self._threads: dict[Core, greenlet] = {}
        self._ready: list[tuple[float, int, Core]] = []
        self._blocked: dict[Core, tuple[Callable[[], bool], object]] = {}
        self._started = 0
        self._faulted = False
        self._scheduler = getcurrent()

    def run(self) -> None:
        """Run until every core has ended or none can move."""
        progress = self.launch.progress
        shown, total = (progress, None) if isinstance(progress, bool | None) else (None, progress)
        self._bar = progress_bar(self.launch.site.function, "instructions", None, total, shown)
        try:
            for _ in range(min(self.roster.blocks, self.roster.at_once(self.chip))):
                self._start_block(0.0)
            while self._step():
                self._wake()
            stuck = {core: awaited for core, (_, awaited) in self._blocked.items()}
            self.finished = not stuck and not self._faulted
            if self.finished:
                self.cross_core.report_leftovers()
            hangs.report_hangs(self, stuck, self._faulted)
            if self.replay:
                self.replay.finish()
        finally:
            self._bar.close()
            for core, thread in list(self._threads.items()):
                thread.throw()  # unwinds a stuck kernel, also after an interrupt
                self._retire(core)
        while self.next_arrival <= max(self.ends):
            self._land()
        for line in self.lines:
            if line.dropped == AT_EXIT:
                line.write_back()

    def _step(self) -> bool:
        """Let the earliest thing happen. False if nothing can."""
        if self._ready and self._ready[0][0] < self.next_arrival:
            self.now, _, core = heapq.heappop(self._ready)
            self._threads[core].switch()
            if self._threads[core].dead:
                self.now, block = core.end, self.roster.members(self.roster.block_of(core.index))
                self._retire(core)
                is_over = not any(other.index in block for other in self._threads)
                if is_over and self._started < self.roster.blocks:
                    last = max(block, key=self.ends.__getitem__)
                    self._start_block(self.ends[last], self.lasts[last])
        elif self._landings and self._threads:
            self._land()
        else:
            return False
        return True

    def _start_block(self, time: float, after: int = NONE) -> None:
        for index in self.roster.members(self._started):
            core, self.firsts[index] = Core(self, index, time), after
            self._threads[core] = greenlet(partial(self._run_kernel, core))
            heapq.heappush(self._ready, (time, index, core))
        self._started += 1

    def _run_kernel(self, core: Core) -> None:
        running.set(core)
        try:
            with np.errstate(all="ignore"):  # the chip overflows in silence
                self.launch.call(self.memory)
                core.finish()
        except Fault as fault:
            self._faulted = True
            words = (fault.message, fault.remedy)
            self.findings.add(fault.kind, [core.site], [core.index], words, about=fault.about)
        except Exception as error:
            error.add_note(f"Raised on {core.name}.")
            raise

    def _retire(self, core: Core) -> None:
        del self._threads[core]
        self.ends[core.index] = core.end
        self.lasts[core.index] = max(core.pipes, key=lambda pipe: pipe.done).last_done
        self.buffers[core.index] = [buffer.extent for buffer in core.ub.buffers.values()]
        core.release()

    def _arrival_cycle(self) -> float:
        return self._landings[0].time_us * self.chip.clock_mhz if self._landings else math.inf

    def _land(self) -> None:
        self.now = self.next_arrival
        self._landings.popleft().land(self.memory, self.record.count)
        self.next_arrival = self._arrival_cycle()

    def _wake(self) -> None:
        for core, (is_ready, _) in list(self._blocked.items()):
            if is_ready():
                del self._blocked[core]
                heapq.heappush(self._ready, (max(self.now, core.scalar.free), core.index, core))

    def show_progress(self) -> None:
        self._bar.update(self.record.count - self._bar.n)

    def block(self, core: Core, is_ready: Callable[[], bool], awaited: object) -> None:
        self._blocked[core] = is_ready, awaited
        self._scheduler.switch()

    def give_way(self, core: Core, time: float) -> None:
        heapq.heappush(self._ready, (time, core.index, core))
        self._scheduler.switch()
