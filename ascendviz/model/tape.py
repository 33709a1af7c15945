"""A tape is one core's part of a run, cut into steps, with the values that each step changes.

A step is an instruction, or a call that changes a buffer's state without one. Steps are in the
order of the program, except that an instruction behind a wait comes after that wait's set.
"""

from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.buffers import Buffer, BufferState
from ascendviz.model.findings import Finding
from ascendviz.model.footprint import Footprint
from ascendviz.model.front_end import Stack
from ascendviz.model.local_memory import POISON
from ascendviz.model.record import Extent, Site, Touch
from ascendviz.model.region import Region
from ascendviz.model.run import Event, Run
from ascendviz.model.watch import ON_CHIP, Call, Change, Watch


@dataclass
class Step:
    """One stop of the stepper."""

    site: Site
    number: int | None = None  #: of its row in `Run.events`, if it is an instruction
    event: Event | None = None
    stack: Stack = field(default_factory=Stack)
    reads: tuple[Touch, ...] = ()
    changes: list[Change] = field(default_factory=list)
    states: dict[Extent, BufferState] = field(default_factory=dict)  #: those that are new
    findings: list[Finding] = field(default_factory=list)


class Tape:
    """Instructions `start` to `stop` of one core, or as many as `watch.MOST_BYTES` allows."""

    def __init__(self, run: Run, core: int, start: int, stop: int) -> None:
        self.run, self.core = run, core
        own = np.flatnonzero(run.events["core"] == core)
        first = int(own[start - 1]) + 1 if start else 0
        last = int(own[stop - 1]) if stop < len(own) else len(run.events)
        watch = Watch(run, core, first, last)
        watch.relaunch()
        numbers = own[(own >= first) & (own <= watch.last)].tolist()
        self.window, self.instructions = range(start, start + len(numbers)), len(own)

        self.at_first = watch.at_first
        self.states_at_first = self._own(watch.states_at_first)
        self.steps = self._with_calls([self._step(watch, n) for n in numbers], watch.calls)
        self._place_findings()
        self._dtypes: dict[Extent, np.dtype[Any]] = {}
        for touch in chain(*watch.earlier_writes.values(), *map(touches, self.steps)):
            self._dtypes.setdefault(touch.buffer, touch.dtype)
        claimed = [extent for step in self.steps for extent in step.states]
        self.buffers = list(dict.fromkeys([*self.states_at_first, *claimed, *self._dtypes]))
        self.in_queues = {buffer.extent for buffer in watch.states if buffer.route}

    def _step(self, watch: Watch, number: int) -> Step:
        event = self.run.event(number)
        reads = event.op.reads + watch.found_reads.get(number, ())
        return Step(event.site, number, event, reads=reads, changes=watch.changes[number])

    def _own(self, states: dict[Buffer, BufferState]) -> dict[Extent, BufferState]:
        """In a mixed kernel, a core also claims the buffers of the other kind of core."""
        is_cube = self.core in self.run.roster.cubes
        return {b.extent: s for b, s in states.items() if (b.extent.memory != "UB") == is_cube}

    def _with_calls(self, instructions: list[Step], calls: list[Call]) -> list[Step]:
        """Put each call's new states on its first instruction, or on a step of their own."""
        steps, later = [], deque(instructions)
        for call in calls:
            site, states = self.run.sites[call.site], self._own(call.states)
            while later and _number(later[0]) < call.events.start:
                steps.append(later.popleft())
            # Instructions of other lines ran during this call only because it ended their wait.
            during = islice(later, bisect_left(later, call.events.stop, key=_number))
            own = [step for step in during if step.site == site]
            for step in own:
                step.stack = call.stack
            if own:
                own[0].states |= states
            elif states and (later or self.window.stop == self.instructions):
                steps.append(Step(site, stack=call.stack, states=states))
        return [*steps, *later]

    def _place_findings(self) -> None:
        """A finding goes on its instructions. One that has none, such as a hang, goes last."""
        by_number = {step.number: step for step in self.steps}
        for finding in self.run.findings:
            numbers = events_of(self.run, finding, self.core)
            for number in numbers:
                if number in by_number:
                    by_number[number].findings.append(finding)
            is_over = self.window.stop == self.instructions
            if is_over and not numbers and self.core in finding.cores:
                self.steps.append(Step(finding.sites[-1], findings=[finding]))
        if not self.steps:
            self.steps.append(Step(self.run.launch.site))

    def first_dtype(self, extent: Extent) -> np.dtype[Any]:
        """The type in which a buffer is first used. An unused one is like others of its queue."""
        of_its_name = (dtype for other, dtype in self._dtypes.items() if other.name == extent.name)
        return self._dtypes[extent] if extent in self._dtypes else next(of_its_name, np.dtype("u1"))

    def values(self, step: int, name: str, slot: int = 0) -> Array:
        """A buffer or an array in GM after a step, with its unwritten elements masked."""
        done = self.steps[: range(len(self.steps))[step] + 1]
        extent = next((b for b in self.buffers if (b.name, b.slot) == (name, slot)), None)
        if extent is None:
            region = self._region_called(name)
            space, start, dtype = region.number, 0, region.array.dtype
            content, is_written = np.array(self.at_launch(region)), not region.is_output
        else:
            used = [touch for past in done for touch in touches(past) if touch.buffer == extent]
            dtype = used[-1].dtype if used else self.first_dtype(extent)
            space, start = ON_CHIP, extent.start
            content, is_written = np.full(extent.size, POISON, np.uint8), False

        # A region drops what is written outside it.
        held, marks = Region(0, name, content), Region(0, name, np.full(content.size, is_written))
        for change in self.at_first + [change for past in done for change in past.changes]:
            if change.space == space:
                offset, shape = change.footprint.offset, change.footprint._replace(offset=0)
                held.write(offset - start, shape, change.content)
                marks.write(offset - start, shape, np.ones_like(change.content))
        whole = content.size - content.size % dtype.itemsize
        is_unwritten = ~marks.bytes[:whole].reshape(-1, dtype.itemsize).any(axis=1)
        masked: Array = np.ma.masked_array(content[:whole].view(dtype), is_unwritten)
        return masked if extent else masked.reshape(region.array.shape)

    def _region_called(self, name: str) -> Region:
        regions = {region.name: region for region in self.run.launch.memory.regions}
        if name not in regions:
            buffers = (f"{b.name} (slot {b.slot})" if b.slots > 1 else b.name for b in self.buffers)
            known = ", ".join([*buffers, *regions])
            raise ValueError(f"There is no such {name!r} here. There are: {known}.")
        return regions[name]

    def at_launch(self, region: Region) -> Array:
        """The bytes that an array held when the kernel started."""
        return np.broadcast_to(self.run.launch.memory.bytes_at_the_start(region), region.size)


def _number(instruction: Step) -> int:
    return instruction.number or 0


def touches(step: Step) -> tuple[Touch, ...]:
    """What a step reads on chip, and then what it writes there."""
    return step.reads + writes_of(step)


def writes_of(step: Step) -> tuple[Touch, ...]:
    """What a step writes on chip. Its first `Step.changes` are these, in this order."""
    return step.event.op.writes if step.event else ()


def gm_footprint(step: Step) -> tuple[str, Footprint] | None:
    """The array in GM that a step touches, and which bytes."""
    return step.event.gm if step.event else None


def events_of(run: Run, finding: Finding, core: int) -> list[int]:
    """The instructions of one core that a finding blames, in order."""
    numbers = {n for example in finding.examples for n in example if 0 <= n < len(run.events)}
    rows = ((number, run.events[number]) for number in sorted(numbers))
    return [n for n, row in rows if row["core"] == core and run.sites[row["site"]] in finding.sites]
