"""A pipe is one of a core's units, with a queue of its own. Flags order work between pipes.

An instruction runs as soon as it is issued, unless its pipe is stuck at a wait whose set has not
run yet. Then it is *parked* until the set comes.

Each pipe keeps two things apart. Its clock (see `clock`) says what is certain, and decides what
is a race. Its times are estimates, and play no part in that.

The methods of `Pipe` share some words:

- An *event* is one row of the record, named by its number. Its *cause* is the event that delayed
  it, and a wait's *match* is the set that it waited for.
- `site` is the number, in the record, of the kernel's line that made the call.
- `issued` is the time, in cycles, at which the scalar unit put the call in the pipe's queue.
- `operand` is what changes from one issue of an instruction to the next: a scalar, or a GM place.
- `row` is this core's index in the tables that all cores of its kind share (see `local_memory`).
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ascendviz.model.buffers import Buffer
from ascendviz.model.checks.on_chip import OnChipCheck
from ascendviz.model.clock import Clock, advanced, merge
from ascendviz.model.instruction import Instruction
from ascendviz.model.interface import Machine
from ascendviz.model.record import NONE, PIPES, Mode, Op, Role, V, pack_access, pack_event

Action = Callable[[Any, int, float, Any], None]  # takes the other fields of a `Parked`
_READ = Mode.READ.value  # kept here, because it is slow to look up an Enum's member


class Parked(NamedTuple):
    """Something that was issued to a pipe, and cannot run yet."""

    action: Action  # a method of the pipe
    subject: Any  # its instruction, flag or clock
    site: int
    issued: float
    operand: Any


@cache
def _flag_ops(event: str, number: int | None) -> tuple[Op, Op]:
    params = (("event", event), ("id", number))
    return Op("set_flag", Role.SET, params), Op("wait_flag", Role.WAIT, params)


class Flag:
    """A signal from one pipe to another. The n-th wait pairs with the n-th set."""

    def __init__(self, source: Pipe, target: Pipe, number: int | None) -> None:
        self.source, self.target, self.number = source, target, number
        self.event = f"{PIPES[source.index]}_{PIPES[target.index]}"
        self.raised: deque[tuple[Clock, float, int]] = deque()  # clock, time and event of each set
        self.balance = 0  # sets minus waits, in program order
        self.last_set_site = 0
        self.reserved = False  # by a queue, or by alloc_event_id
        self.left_in = ""  # the name of a queue that set it in `enque`, and never got its `deque`
        self.ignored = 0  # how many future sets belong to removed waits: see `Pipe.skip_wait`
        self.set_op, self.wait_op = map(source.record.ops.number, _flag_ops(self.event, number))

    @property
    def name(self) -> str:
        return self.event if self.number is None else f"{self.event} id {self.number}"


class CrossCoreSet(NamedTuple):
    """A set that other cores wait for."""

    op: int
    arrive: Callable[[Clock, float, int], None]  # takes the set's clock, time and event


class Pipe:
    """One unit of a core."""

    scalar: Pipe  # the core's scalar unit, which issues to this pipe

    def __init__(
        self,
        machine: Machine,
        core: int,
        index: int,
        row: int,
        checks: OnChipCheck,
        clock: Clock,
        start: float,
    ) -> None:
        self.machine, self.record, self.reordering = machine, machine.record, machine.reordering
        self.core, self.index, self.row, self.checks = core, index, row, checks
        self.clock = clock
        self.free = start  # when the next instruction can start
        self.last = NONE  # the event that holds the pipe until then
        self.done = start  # when everything so far has finished
        self.last_done = NONE  # the event that finishes then
        self.parked: deque[Parked] = deque()

    def log(
        self, op: int, site: int, cause: int, match: int, issued: float, start: float, end: float
    ) -> int:
        """Record an event on this pipe, and return its number.

        `run`, `set` and `wait` have their own copy of this code, for speed: they make nearly all
        of a kernel's events.
        """
        record = self.record
        record.event_bytes += pack_event(
            self.core, self.index, op, site, cause, match, issued, start, end
        )
        event = record.count
        record.count = event + 1
        return event

    def run(self, instruction: Instruction, site: int, issued: float, operand: Any) -> None:
        """Time an instruction, check it against what came before, and do its work."""
        start, cause = self.free, self.last
        if issued > start:
            start, cause = issued, self.scalar.last
        if instruction.gm_span and start >= self.machine.next_arrival:
            self.machine.give_way(self.core, start)  # another device's write to GM comes first
        self.free = end = start + instruction.busy
        record = self.record
        record.event_bytes += pack_event(
            self.core, self.index, instruction.number, site, cause, NONE, issued, start, end
        )
        self.last = event = record.count
        record.count = event + 1

        clock = self.checks.check(instruction, self.clock, event, site)
        if clock is not self.clock:  # the check found a clash, and ordered this after it
            self.clock = clock
            if self.index == V and self.done > start:  # it waits at a barrier that auto-sync added
                self.free = end = self.done + instruction.busy
                record.hold_back(event, self.last_done, self.done, end)
        end += instruction.latency
        if end > self.done:
            self.done, self.last_done = end, event
        if instruction.find_reads:
            self._check_found_reads(instruction.find_reads(self.row), event, site)
        if instruction.gm_span:
            self._log_access(instruction, event, operand)
        elif operand is not None:
            record.scalars.add(event, operand)

        if self.reordering:  # a replay may delay the work, to try a race in the other order
            step = event, self.core, self.index, self.clock
            self.reordering.offer(*step, instruction.work, self.row, operand)
        else:
            instruction.work(self.row, operand)
        if instruction.orders_itself:
            self.clock = advanced(self.clock, self.index, event)

    def _check_found_reads(self, reads: Instruction, event: int, site: int) -> None:
        """Check the reads whose addresses depend on the data, such as those of `gather`."""
        for flaw in reads.flaws:
            words = flaw.message, flaw.remedy
            self.machine.findings.add(flaw.kind, [site], [self.core], words, (event,))
        self.clock = self.checks.check(reads, self.clock, event, site)

    def _log_access(self, instruction: Instruction, event: int, place: Any) -> None:
        """Record an access to GM. It is checked at the end, when all cores' accesses are known."""
        mode, length, pitch, rows = instruction.gm_shape
        self.record.access_bytes += pack_access(
            event,
            self.core,
            place.region.number,
            self.index,
            mode,
            place.bypasses_l2[mode != _READ],  # a pair: for reads, and for writes
            place.offset,
            length,
            pitch,
            rows,
            *self.clock,
        )

    def set(self, flag: Flag, site: int, issued: float, _: None) -> None:
        """Raise a flag once this pipe's earlier work is done. Later work does not wait for it."""
        time, cause = self.done, self.last_done
        if issued > time:
            time, cause = issued, self.scalar.last
        record = self.record
        record.event_bytes += pack_event(
            self.core, self.index, flag.set_op, site, cause, NONE, issued, time, time
        )
        clock = self.clock.copy()
        clock[self.index] = event = record.count
        record.count = event + 1
        if flag.ignored:
            flag.ignored -= 1
            return
        flag.raised.append((clock, time, event))
        if flag.target.parked:
            flag.target.resume()

    def set_cross_core(self, flag: CrossCoreSet, site: int, issued: float, _: None) -> None:
        """Like `set`, for a flag that other cores wait for."""
        time = max(self.done, issued)
        cause = self.scalar.last if issued > self.done else self.last_done
        event = self.log(flag.op, site, cause, NONE, issued, time, time)
        flag.arrive(advanced(self.clock, self.index, event), time, event)

    def wait(self, flag: Flag, site: int, issued: float, renew: Buffer | None) -> None:
        """Hold this pipe until a flag is raised.

        :param renew: a buffer that a queue gives out again. After this wait, its old contents
            count as unwritten.
        """
        if not flag.raised:
            self.parked.append(Parked(self.wait, flag, site, issued, renew))
            return
        clock, time, match = flag.raised.popleft()
        start, cause = self.free, self.last
        if issued > start:
            start, cause = issued, self.scalar.last
        end = start
        if time > start:
            end, cause = time, match
        self.free = end
        record = self.record
        record.event_bytes += pack_event(
            self.core, self.index, flag.wait_op, site, cause, match, issued, start, end
        )
        self.last = event = record.count
        record.count = event + 1
        if end > self.done:
            self.done, self.last_done = end, event
        self.clock = merge(self.clock, clock)
        if renew is not None:
            renew.renewed[self.row] = event

    def skip_wait(self, flag: Flag, site: int, issued: float, renew: Buffer | None) -> None:
        """Stands for a wait that this launch removes (*knocks out*), to show what it protects.

        It still takes one set, so that later waits pair with the right sets. But it does not hold
        the pipe, and does not change its clock.
        """
        if flag.raised:
            flag.raised.popleft()
        else:
            flag.ignored += 1

    def barrier(self, op: int, site: int, issued: float, _: None) -> None:
        """Let this pipe's earlier work finish before its later work starts."""
        start, cause = self.free if self.free > issued else issued, self.last_done
        if start > self.done:
            self.done, cause = start, self.scalar.last
        self.free = self.done
        self.last = self.last_done = self.log(op, site, cause, NONE, issued, start, self.done)
        self.clock = advanced(self.clock, self.index, self.last)

    def learn(self, clock: Clock, *_: object) -> None:
        """Merge the scalar unit's clock into this pipe's, after the scalar unit has waited.

        It holds only for what is issued from now on, so it queues behind any parked instructions.
        """
        if self.parked:
            self.parked.append(Parked(self.learn, clock, 0, 0.0, None))
        else:
            self.clock = merge(self.clock, clock)

    def resume(self) -> None:
        """Run parked instructions, up to the next wait that must still wait."""
        queue, self.parked = self.parked, deque()
        while queue and not self.parked:
            action, subject, site, issued, operand = queue.popleft()
            action(subject, site, issued, operand)
        queue.extendleft(reversed(self.parked))  # a wait that parked itself again stays first
        self.parked = queue

    def backlog(self) -> int:
        """How many instructions are queued behind the wait at which it is stuck."""
        return sum(parked.action != self.learn for parked in self.parked) - 1
