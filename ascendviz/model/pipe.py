"""A pipe is one of a core's units, with a queue of its own. Flags order work between pipes.

Each pipe has a *clock*: for every pipe of the core, the last event that is certain to have
finished before this pipe's next instruction starts. A flag carries a clock from its set to its
wait. Two instructions that touch the same bytes race unless the later one's clock covers the
earlier one. Estimated times play no part in that verdict.

An instruction runs as soon as it is issued, unless its pipe is stuck at a wait whose set has not
run yet. Then it is *parked* until the set comes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ascendviz.model.checks import on_chip as races
from ascendviz.model.findings import Flaw
from ascendviz.model.local_memory import Buffer, Patch
from ascendviz.model.record import EPOCH, NONE, PIPES, Op, Record, Role, pack_access, pack_event

if TYPE_CHECKING:
    from ascendviz.model.core import Core

Clock = list[int]  # never changed in place, so it can be shared
Action = Callable[[Any, int, float, Any], None]  # subject, site, time of issue, operand


def merge(a: Clock, b: Clock) -> Clock:
    """What is known once both are."""
    # Written out because this is the model's hottest line: a loop is three times slower.
    a0, a1, a2, a3, a4, a5, a6, a7 = a
    b0, b1, b2, b3, b4, b5, b6, b7 = b
    return [
        a0 if a0 > b0 else b0, a1 if a1 > b1 else b1, a2 if a2 > b2 else b2, a3 if a3 > b3 else b3,
        a4 if a4 > b4 else b4, a5 if a5 > b5 else b5, a6 if a6 > b6 else b6, a7 if a7 > b7 else b7,
    ]  # fmt: skip


def advanced(clock: Clock, pipe: int, event: int) -> Clock:
    """`clock`, knowing also that `pipe` has finished everything up to `event`."""
    clock = clock.copy()
    clock[pipe] = event
    return clock


@dataclass(slots=True, eq=False)
class Instruction:
    """An operation whose arguments have been checked, ready to be issued many times."""

    op: Op
    number: int
    pipe: Pipe
    reads: tuple[Patch, ...]
    writes: tuple[Patch, ...]
    work: Callable[[Any], object]  # takes the operand: a scalar, or a place in GM
    buffers: tuple[Buffer, ...]
    busy: float
    latency: float
    gm_span: int  # from its first byte in GM to its last; 0 if it stays on chip
    faults: list[Flaw]  # reported at every issue
    meant_bytes: int | None = None  # how much of each row that it reads is not mere padding
    orders_itself: bool = False  # whether a barrier on its pipe follows by nature


class Flag:
    """A signal from one pipe to another. The n-th wait pairs with the n-th set."""

    def __init__(self, source: Pipe, target: Pipe, number: int | None) -> None:
        self.source, self.target = source, target
        self.event = f"{PIPES[source.index]}_{PIPES[target.index]}"
        self.name = self.event if number is None else f"{self.event} id {number}"
        self.number = number
        self.raised: deque[tuple[Clock, float, int]] = deque()  # clock, time and event of each set
        self.balance = 0  # sets minus waits, in program order
        self.last_set_site = 0
        self.reserved = False
        self.left_in = ""  # the queue, if any, whose tensor still held it at the end
        self.ignored = 0  # sets still to come for waits that were knocked out
        params = (("event", self.event), ("id", number))
        self.set_op = source.record.op_number(Op("set_flag", Role.SET, params))
        self.wait_op = source.record.op_number(Op("wait_flag", Role.WAIT, params))

    def arrive(self, clock: Clock, time: float, event: int) -> None:
        if self.ignored:
            self.ignored -= 1
            return
        self.raised.append((clock, time, event))
        if self.target.parked:
            self.target.resume()


class Announcement(NamedTuple):
    """A set that other cores wait for."""

    set_op: int
    arrive: Callable[[Clock, float, int], None]


class Pipe:
    """One unit of a core. The scalar unit adds to this in `core`."""

    def __init__(self, core: Core, index: int, start: float) -> None:
        self.core, self.index = core, index
        self.core_index = core.index
        self.record: Record = core.record
        self.replay = core.machine.replay
        self.clock: Clock = [NONE] * EPOCH + [0]
        self.free = start  # when the next instruction can start
        self.last = NONE  # the event that holds the pipe until then
        self.done = start  # when everything so far has finished
        self.last_done = NONE
        self.parked: deque[tuple[Action, Any, int, float, Any]] = deque()

    def log(
        self, op: int, site: int, cause: int, match: int, issued: float, start: float, end: float
    ) -> int:
        """Record an event on this pipe, and return its number."""
        record = self.record
        record.event_bytes += pack_event(
            self.core_index, self.index, op, site, cause, match, issued, start, end
        )
        event = record.count
        record.count = event + 1
        return event

    def run(self, instruction: Instruction, site: int, issued: float, operand: Any) -> None:
        """Time an instruction, check it against what came before, and do its work."""
        start, cause = self.free, self.last
        if issued > start:
            start, cause = issued, self.core.scalar.last
        if instruction.gm_span and start >= self.core.machine.next_arrival:
            self.core.give_way(start)
        self.free = end = start + instruction.busy
        self.last = event = self.log(instruction.number, site, cause, NONE, issued, start, end)
        if end + instruction.latency > self.done:
            self.done, self.last_done = end + instruction.latency, event
        self.touch(instruction, event)
        if instruction.gm_span:
            region, offset = operand.region.number, operand.offset
            self.record.access_bytes += pack_access(event, region, offset, *self.clock)
        elif operand is not None:
            self.record.scalars[event] = operand
        if self.replay:
            self.replay.work(self, event, instruction.work, operand)
        else:
            instruction.work(operand)
        if instruction.orders_itself:
            self.clock = advanced(self.clock, self.index, event)

    def touch(self, instruction: Instruction, event: int) -> None:
        """Check the on-chip bytes of an instruction, and note that it has touched them."""
        clock, index = self.clock, self.index
        clashes = []
        for patch in instruction.reads:
            for other in patch.overlaps:
                if other.writer > clock[other.writer_pipe]:
                    clashes.append((other.writer, other.writer_pipe, other, True, patch, False))
            if patch.filled < patch.buffer.renewed:
                races.check_written(self.core, instruction, patch, event)
        for patch in instruction.writes:
            for other in patch.overlaps:
                if other.writer > clock[other.writer_pipe]:
                    clashes.append((other.writer, other.writer_pipe, other, True, patch, True))
                for pipe, reader in other.readers.items():
                    if reader > clock[pipe]:
                        clashes.append((reader, pipe, other, False, patch, True))
        if clashes:
            races.judge(self, instruction, event, clashes)
        for patch in instruction.reads:
            patch.readers[index] = event
        for patch in instruction.writes:
            patch.writer = patch.filled = event
            patch.writer_pipe = index
            patch.readers.clear()

    def set(self, flag: Flag | Announcement, site: int, issued: float, _: None) -> None:
        """Raise a flag once this pipe's earlier work is done. Later work does not wait for it."""
        time, cause = self.done, self.last_done
        if issued > time:
            time, cause = issued, self.core.scalar.last
        event = self.log(flag.set_op, site, cause, NONE, issued, time, time)
        clock = self.clock.copy()
        clock[self.index] = event
        flag.arrive(clock, time, event)

    def wait(self, flag: Flag, site: int, issued: float, renew: Buffer | None) -> None:
        """Hold this pipe until a flag is raised. A queue passes the buffer that it hands out."""
        if not flag.raised:
            self.parked.append((self.wait, flag, site, issued, renew))
            return
        clock, time, match = flag.raised.popleft()
        start, cause = self.free, self.last
        if issued > start:
            start, cause = issued, self.core.scalar.last
        end = start
        if time > start:
            end, cause = time, match
        self.free = end
        self.last = event = self.log(flag.wait_op, site, cause, match, issued, start, end)
        if end > self.done:
            self.done, self.last_done = end, event
        self.clock = merge(self.clock, clock)
        if renew is not None:
            renew.renewed = event

    def skip_wait(self, flag: Flag, site: int, issued: float, renew: Buffer | None) -> None:
        """A wait that is knocked out still uses up its set, but neither waits nor learns."""
        if flag.raised:
            flag.raised.popleft()
        else:
            flag.ignored += 1

    def barrier(self, op: int, site: int, issued: float, _: None) -> None:
        """Let this pipe's earlier work finish before its later work starts."""
        start = max(self.free, issued)
        cause = self.last_done if self.done >= start else self.core.scalar.last
        self.free = self.done = max(start, self.done)
        self.last = self.last_done = self.log(op, site, cause, NONE, issued, start, self.done)
        self.clock = advanced(self.clock, self.index, self.last)

    def learn(self, clock: Clock, *_: object) -> None:
        """What the scalar unit has waited for comes before all that it issues afterwards."""
        if self.parked:
            self.parked.append((self.learn, clock, 0, 0.0, None))
        else:
            self.clock = merge(self.clock, clock)

    def resume(self) -> None:
        """Run parked instructions, up to the next wait that must still wait."""
        queue, self.parked = self.parked, deque()
        while queue and not self.parked:
            action, subject, site, issued, operand = queue.popleft()
            action(subject, site, issued, operand)
        queue.extendleft(reversed(self.parked))
        self.parked = queue
