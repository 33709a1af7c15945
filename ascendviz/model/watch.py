"""Launch a run again, and note what each instruction of one core does to the memories.

A `Run` holds no values. They are found only when asked for, so an ordinary launch pays nothing.
"""

import io
import sys
from collections import defaultdict
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.buffers import Buffer, BufferState
from ascendviz.model.core import Core
from ascendviz.model.footprint import Footprint
from ascendviz.model.front_end import Stack
from ascendviz.model.instruction import Instruction
from ascendviz.model.interface import Machine
from ascendviz.model.record import EVENT, S, Touch
from ascendviz.model.region import Placeholder
from ascendviz.model.run import Run

ON_CHIP = -1  # in place of the number of an array in GM
MOST_BYTES = 2 << 20  # of values, for one window
_BYTE = np.dtype(np.uint8)


class Change(NamedTuple):
    """Some bytes as they were after an instruction."""

    space: int  # an array's number, or `ON_CHIP`
    footprint: Footprint
    content: Array  # its rows of bytes
    dtype: np.dtype[Any]


class Call(NamedTuple):
    """A call of the kernel language."""

    site: int
    stack: Stack
    events: range  # those of all cores that ran meanwhile
    states: dict[Buffer, BufferState]  # of the buffers that it claimed, or moved through a queue


class _Enough(BaseException):
    """Ends the launch, since all that was asked for has been seen."""


class Watch:
    """What one core did from event `first` to event `last`."""

    def __init__(self, run: Run, core: int, first: int, last: int) -> None:
        self.run, self.index, self.first, self.last = run, core, first, last
        self.at_first: list[Change] = []  # what the core's memory held before them
        self.earlier_writes: dict[int, tuple[Touch, ...]] = {}  # by the number of their op
        self.states_at_first: dict[Buffer, BufferState] = {}
        self.changes: dict[int, list[Change]] = defaultdict(list)  # by event
        self.found_reads: dict[int, tuple[Touch, ...]] = {}  # those that depend on the data
        self.calls: list[Call] = []
        self.states: dict[Buffer, BufferState] = {}  # the latest of each
        self._has_begun = False
        self._size_bytes = 0
        self._call = 0, Stack(), 0  # the running call's site, stack and first event
        self._scalar_access: int | None = None  # an event whose cache line is still to be noted

    def relaunch(self) -> None:
        """Run as far as is needed. `last` is lowered if the values pass `MOST_BYTES`."""
        for region in self.run.launch.memory.regions:
            if isinstance(region.array, Placeholder):
                raise ValueError(
                    f"{region.name} is a Placeholder, so this run has no values to show. Launch "
                    f"a small case with real arrays."
                )
        # The kernel has printed its messages once already.
        with suppress(_Enough), redirect_stdout(io.StringIO()):
            self.run.relaunch(values=True, make_core=self._make_core)
        self._check_same_instructions()

    def _make_core(self, machine: Machine, index: int, *rest: Any) -> Core:
        self._record = machine.record
        if index != self.index:
            return Core(machine, index, *rest)
        core = self._core = _WatchedCore(machine, index, *rest)
        core.report_to(self)
        return core

    def _check_same_instructions(self) -> None:
        record, run = self._record, self.run
        own = np.flatnonzero(run.events["core"][: self.last + 1] == self.index)
        count = own.max(initial=-1) + 1
        fields = ["core", "op", "site"]
        events = np.frombuffer(bytes(record.event_bytes[: count * EVENT.itemsize]), EVENT)
        is_same = np.array_equal(events[fields], run.events[:count][fields]) and all(
            (new.name, new.writes) == (old.name, old.writes)
            for new, old in zip(record.ops, run.ops, strict=False)
        )
        # Scalars are compared as text, since a NaN is not equal to itself.
        if not is_same or any(
            str(record.scalars.get(event)) != str(run.event(event).scalar)
            for event in self.changes
            if run.launch.values
        ):
            raise ValueError(
                f"{run.name} does something else when it is launched again, so this run's values "
                f"cannot be found. Has a variable or a function that it uses changed? Launch it "
                f"again, and step through the new run."
            )

    def between_calls(self, next_site: int) -> None:
        """Note what the last call did that no instruction shows."""
        core, count = self._core, self._record.count
        self._note_cache_line()
        site, stack, first_event = self._call
        if self._has_begun and ((states := self._new_states()) or count > first_event):
            self.calls.append(Call(site, stack, range(first_event, count), states))
        if count >= self.first:
            self._begin(core)
            self._call = next_site, self.run.launch.front_end.stack(next_site), count

    def stop_if_full(self) -> None:
        if self._record.count > self.last:
            raise _Enough

    def _new_states(self) -> dict[Buffer, BufferState]:
        core = self._core
        states = {
            buffer: buffer.state[core.row]
            for buffer in core.ub.buffers.values()
            if self.states.get(buffer) is not buffer.state[core.row]
            and (buffer not in self.states or core.registers.tpipe)  # else its queue has gone
        }
        self.states |= states
        return states

    def _begin(self, core: Core) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        self.states_at_first = self._new_states()
        is_written = np.zeros(len(core.ub.bytes), bool)
        for touches in self.earlier_writes.values():
            for touch in touches:
                touch.footprint.view(is_written)[:] = True
        edges = np.flatnonzero(np.diff(is_written, prepend=False, append=False)).tolist()
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            content = core.ub.bytes[None, start:end].copy()
            self.at_first.append(Change(ON_CHIP, Footprint(start, end - start), content, _BYTE))

    def do_work(self, instruction: Instruction, row: int, operand: Any) -> None:
        """Do an instruction's work, and note the bytes that it has changed."""
        core, event, op = self._core, self._record.count - 1, instruction.op
        if event < self.first:
            self.earlier_writes[instruction.number] = op.writes
            instruction.work(row, operand)
            return
        if event > self.last:
            self.between_calls(core.site)
            raise _Enough
        self._begin(core)
        if instruction.find_reads:
            self.found_reads[event] = instruction.find_reads(row).op.reads
        instruction.work(row, operand)

        for touch in op.writes:
            content = touch.footprint.view(core.ub.bytes).copy()
            self.changes[event].append(Change(ON_CHIP, touch.footprint, content, touch.dtype))
        if op.transfer and instruction.pipe == S:
            self._scalar_access = event  # its value reaches the cache only after this
        elif op.transfer:
            region, shape = operand.region, op.transfer.footprint
            content = region.read(operand.offset, shape).copy()
            footprint = shape._replace(offset=operand.offset)
            change = Change(region.number, footprint, content, region.array.dtype)
            self.changes[event].append(change)
        self._size_bytes += sum(change.content.size for change in self.changes[event])
        if self._size_bytes > MOST_BYTES:
            self.last = event

    def _note_cache_line(self) -> None:
        """The scalar unit sees GM through its cache, and so does the picture."""
        event, self._scalar_access = self._scalar_access, None
        if event is None or not (line := self._core.machine.cache_log.line_of.get(event)):
            return
        access = self.run.accesses[self.run.accesses["event"].searchsorted(event)]
        footprint = Footprint(int(access["offset"]), int(access["length"]))
        start = footprint.offset - line.offset
        content = line.bytes[None, start : start + footprint.length].copy()
        change = Change(line.region.number, footprint, content, line.region.array.dtype)
        self.changes[event].append(change)


class _WatchedCore(Core):
    """A core that tells a `Watch` of each call and each piece of work."""

    def report_to(self, watch: Watch) -> None:
        self._watch, self._find_site = watch, self.current_site
        self._watched: dict[Instruction, Instruction] = {}
        self.current_site = self._start_call

    def _start_call(self, core: Core) -> int:
        site = self._find_site(core)
        self._watch.between_calls(site)
        self._watch.stop_if_full()
        return site

    def execute(self, instruction: Instruction, operand: Any = None) -> None:
        self._watch.between_calls(self.site)  # a library call uses its queues between instructions
        if instruction not in self._watched:
            work = partial(self._watch.do_work, instruction)
            self._watched[instruction] = replace(instruction, work=work)
        super().execute(self._watched[instruction], operand)

    def release(self) -> None:
        watch = self._watch
        watch.between_calls(self.site)
        super().release()
        if watch.run.finished and sys.exception() is None:  # else the machine is tidying up
            raise _Enough
