"""A core: its scalar unit runs the kernel, and issues instructions to its pipes.

Every call of the kernel language starts with `calling_core`, and ends in a method of `Core`.
`pipe` explains the words *event*, *site*, *operand*, *row*, *parked* and *knock out*.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import repeat
from typing import Any, NoReturn

from ascendviz.chip import LIMITS
from ascendviz.model.buffers import Buffer, BufferState
from ascendviz.model.cache import DataCache
from ascendviz.model.checks.on_chip import OnChipCheck
from ascendviz.model.clock import advanced, first_clock
from ascendviz.model.cross_core import Counter
from ascendviz.model.findings import BadArgument, Fault, Kind
from ascendviz.model.flags import FlagSet
from ascendviz.model.instruction import Instruction
from ascendviz.model.interface import Machine
from ascendviz.model.local_memory import Layout, LocalMemory
from ascendviz.model.pipe import Action, CrossCoreSet, Flag, Parked, Pipe
from ascendviz.model.record import CUBE_PIPES, EPOCH, PIPES, VECTOR_PIPES, Op, Role, S
from ascendviz.model.scalar_unit import ScalarUnit

PIPE_ALL = Op("pipe_barrier", Role.BARRIER, (("pipe", "ALL"),))
_BARRIERS = [Op("pipe_barrier", Role.BARRIER, (("pipe", name),)) for name in PIPES]
QUEUE_ORDER = "Use it between `alloc_tensor` and `enque`, or between `deque` and `free_tensor`."
FULL_MASK = 2**128 - 1  # all lanes are on: a repeat has at most 128
_HELD = BufferState.HELD  # kept here, because it is slow to look up an Enum's member
running: ContextVar[Core] = ContextVar("running")


def calling_core() -> Core:
    """The core that made the current call, with its `site` set to the calling line."""
    try:
        core = running.get()
    except LookupError:
        raise RuntimeError(
            "This call works only inside a kernel. Launch one with kernel[cores](...)."
        ) from None
    current_site = core.current_site  # Python is slow to call an attribute that is no method
    core.site = current_site(core)
    if core.watcher:
        core.watcher(core)
    return core


class KernelReturn(BaseException):
    """Ends the calling core's kernel, as a ``return`` from it would."""


class AbsentPipe(Pipe):
    """A pipe that this kind of core does not have, such as V on a cube core. Any use fails."""

    def refuse(self, *_: object) -> NoReturn:
        is_cube = self.core in self.machine.roster.cubes
        kind, test = ("cube", "aiv") if is_cube else ("vector", "aic")
        raise BadArgument(
            f"This needs pipe {PIPES[self.index]}, which a {kind} core does not have.",
            f"Check the kernel's type, and put the call under `if asc.ascend_is_{test}():`.",
        )

    run = set = set_cross_core = wait = barrier = refuse  # type: ignore[assignment]


@dataclass
class Registers:
    """State that one call of the kernel language leaves for later calls."""

    atomic: Any = None  # the data type of atomic copies to GM, or None while they are plain
    atomic_kind: str = "add"  # or "max" or "min"
    atomic_site: int = 0  # the line that made them atomic
    mask: int = FULL_MASK  # a bit for each lane; in counter mode, a number of elements
    counter_site: int | None = None  # the line that put the mask in counter mode, while it is
    deq_scale: Any = None  # what `set_deq_scale` was given
    results: dict[str, Any] = field(default_factory=dict)  # by call, such as `gather_mask`'s count
    labels: dict[Hashable, Any] = field(default_factory=dict)  # what calls attached to tensors
    sync_inserter: Any = None  # see `asc.insert_sync`
    tpipe: Any = None
    unit_flags: list[Any] = field(default_factory=list)  # see `asc.unit_flags`
    matmul_cube_only: bool = False  # whether the kernel's cube cores drive Matmul themselves
    matmul_site: int | None = None  # the line that registered its Matmul
    has_asked_kind: bool = False  # whether, after that line, the kernel asked for its kind of core
    at_exit: list[Callable[[], None]] = field(default_factory=list)  # for when the kernel returns


@dataclass(frozen=True)
class Settings:
    """The options of a launch that a core looks at as it runs."""

    values: bool  # False skips the arithmetic on tensors
    auto_sync: bool  # whether to add the barriers and flags that the compiler would add
    has_knock_outs: bool  # whether the launch removes any synchronisation
    current_site: Callable[[Core], int]  # finds the kernel's line that is running


class Core:
    """A vector core or a cube core. It exists while it runs one block of the launch."""

    def __init__(
        self, machine: Machine, index: int, layout: Layout, settings: Settings, start: float
    ) -> None:
        self.machine, self.index = machine, index
        self.chip, self.memory = machine.chip, machine.memory
        self.record, self.findings = machine.record, machine.findings
        self.is_cube = index in machine.roster.cubes
        self.values, self._has_knock_outs = settings.values, settings.has_knock_outs
        self.auto_sync = settings.auto_sync and not self.is_cube

        self.site = 0  # the number of the kernel's line that is running
        self.current_site = settings.current_site
        self.watcher: Callable[[Core], None] | None = None  # sees each call: see `checks.loops`
        # With these three, `checks.loops` finds a loop that can never end.
        self.scalar_reads = 0  # how many so far
        self.stores = 0  # to GM
        self.laps: dict[Hashable, Any] = {}  # what it remembers of each scalar read

        self.ub = LocalMemory(layout)  # on a cube core, this is L1 and L0
        self.row, self.decoded = self.ub.row, layout.decoded
        self.cache = DataCache(machine.cache_log)
        self.registers = Registers()
        self.checks = OnChipCheck(
            machine,
            index,
            self.ub,
            self.auto_sync,
            clock_of=lambda pipe: self.pipes[pipe].clock,
            spare_flag_id=lambda *pipes: self.flags(*pipes).spare_id(self.ub.has_queues),
        )
        self._make_pipes(start)
        self._flag_sets: dict[tuple[int, int], FlagSet] = {}
        self.skipped_waits: list[tuple[Flag, int, float]] = []  # each with its site and time
        self._has_set_twice = False
        self._issue_cycles = self.chip.costs.issue_cycles
        # A quick countdown of the instructions that it may issue before it asks the machine for
        # more. `next(self._allowance, None)` takes one, and gives None when none is left.
        self._allowance = repeat(True, 0)

    def _make_pipes(self, start: float) -> None:
        rest = self.row, self.checks, first_clock(), start
        own = CUBE_PIPES if self.is_cube else VECTOR_PIPES
        self.scalar = ScalarUnit(self.machine, self.index, S, *rest)
        self.pipes: list[Pipe] = [self.scalar]
        for index in range(1, len(PIPES)):
            kind = Pipe if index in own else AbsentPipe
            self.pipes.append(kind(self.machine, self.index, index, *rest))
        for pipe in self.pipes:
            pipe.scalar = self.scalar
        self.scalar.others = [self.pipes[index] for index in own if index != S]

    @property
    def name(self) -> str:
        return self.machine.roster.name(self.index)

    # Issuing

    def issue(self, pipe: Pipe, action: Action, subject: Any, operand: Any = None) -> None:
        """Queue something on a pipe, and move on without waiting for it."""
        scalar = self.scalar
        scalar.free = issued = scalar.free + self._issue_cycles
        if not next(self._allowance, None):
            self._allowance = repeat(True, self.machine.grant_instructions(self.index) - 1)
        if pipe.parked:
            self._park(pipe, Parked(action, subject, self.site, issued, operand))
        else:
            action(subject, self.site, issued, operand)

    def _park(self, pipe: Pipe, parked: Parked) -> None:
        """Queue something behind the wait at which a pipe is stuck."""
        depth = self.queue_depth(pipe)
        if len(pipe.parked) > depth and pipe.backlog() >= depth:  # the first test is the quick one
            # The pipe's queue is full, so the scalar unit stops. But only this core's later
            # instructions could free the pipe, so this is a hang.
            self.machine.block(self.index, lambda: False, pipe)
        if parked.action == pipe.run:  # the kernel may point its GlobalTensor elsewhere meanwhile
            parked = parked._replace(operand=copy(parked.operand))
        pipe.parked.append(parked)

    def queue_depth(self, pipe: Pipe) -> int:
        depths = LIMITS.cube_queue_depths if self.is_cube else LIMITS.vector_queue_depths
        return depths[PIPES[pipe.index]]

    def execute(self, instruction: Instruction, operand: Any = None) -> None:
        """Issue a copy or a calculation."""
        for buffer in instruction.queue_buffers:
            if buffer.state[self.row] is not _HELD:
                use = f"`{instruction.op.name}` uses a tensor of {buffer.extent.name}"
                message = f"{use} {buffer.state[self.row].value}."
                self.report(Kind.QUEUE_MISUSE, message, QUEUE_ORDER, buffer.family)
        if instruction.flaws:
            self._report_flaws(instruction)
        pipe, scalar = self.pipes[instruction.pipe], self.scalar
        if pipe.parked or not next(self._allowance, None):
            self.issue(pipe, pipe.run, instruction, operand)
        else:  # the same as `issue`, written out for speed
            scalar.free += self._issue_cycles
            pipe.run(instruction, self.site, scalar.free, operand)

    def _report_flaws(self, instruction: Instruction) -> None:
        for flaw in instruction.flaws:
            self.report(flaw.kind, flaw.message, flaw.remedy, *flaw.about)

    def report(self, kind: Kind, message: str, remedy: str, *about: Hashable) -> None:
        """Note a fault in the instruction that is about to be issued."""
        events = (self.record.count,)
        self.findings.add(kind, [self.site], [self.index], (message, remedy), events, about=about)

    @contextmanager
    def as_one_call(self) -> Iterator[None]:
        """For a call that is built from other calls: they all count as the caller's line."""
        before, self.current_site = self.current_site, _same_site
        try:
            yield
        finally:
            self.current_site = before

    @property
    def is_in_one_call(self) -> bool:
        """Whether a call comes from another call, and not from the kernel."""
        return self.current_site is _same_site

    # Flags and barriers inside the core

    def flags(self, source: int, target: int) -> FlagSet:
        """The flags that one pipe sets and another waits for."""
        flags = self._flag_sets.get((source, target))
        if flags is None:
            flags = FlagSet(self.pipes[source], self.pipes[target])
            self._flag_sets[source, target] = flags
        return flags

    def all_flags(self) -> list[Flag]:
        return [flag for flags in self._flag_sets.values() for flag in flags]

    def is_dropped(self, op: Op) -> bool:
        """Whether this launch knocks out the synchronisation that is about to be issued."""
        return self._has_knock_outs and self.machine.is_dropped(op, self.site)

    def set_flag(self, flag: Flag) -> None:
        if self._has_knock_outs and self.is_dropped(self.record.ops[flag.set_op]):
            return
        flag.balance += 1
        if flag.balance > 1:
            self._report_double_set(flag)
        flag.last_set_site = self.site
        source, scalar = flag.source, self.scalar
        if source.parked or not next(self._allowance, None):
            self.issue(source, source.set, flag)
        else:  # as in `execute`
            scalar.free += self._issue_cycles
            source.set(flag, self.site, scalar.free, None)

    def _report_double_set(self, flag: Flag) -> None:
        words = (
            f"{flag.name} is set twice with no wait between. On the chip that is undefined.",
            "Wait before setting it again, or use another id. `fetch_event_id` does not reserve "
            "its id, so a queue may take the same one; `alloc_event_id` does reserve it.",
        )
        sites, events = [flag.last_set_site, self.site], (self.record.count,)
        self.findings.add(Kind.DOUBLE_SET, sites, [self.index], words, events, about=[flag.name])
        self._has_set_twice = True

    def wait_flag(self, flag: Flag, renew: Buffer | None = None) -> None:
        flag.balance -= 1
        target, scalar = flag.target, self.scalar
        if self._has_knock_outs and self.is_dropped(self.record.ops[flag.wait_op]):
            self.skipped_waits.append((flag, self.site, scalar.free))
            self.issue(target, target.skip_wait, flag)
        elif target.parked or not next(self._allowance, None):
            self.issue(target, target.wait, flag, renew)
        else:  # as in `execute`
            scalar.free += self._issue_cycles
            target.wait(flag, self.site, scalar.free, renew)

    def order(self, source: int, target: int) -> None:
        """Make one pipe's later work wait for another's earlier work."""
        flag = self.flags(source, target).private
        self.set_flag(flag)
        self.wait_flag(flag)

    def barrier(self, pipe: int) -> None:
        """Order one pipe against itself."""
        op = _BARRIERS[pipe]
        if not (self._has_knock_outs and self.is_dropped(op)):
            self.issue(self.pipes[pipe], self.pipes[pipe].barrier, self.record.ops.number(op))

    def drain(self, op: Op = PIPE_ALL) -> None:
        """Let everything that this core has issued finish: a barrier on all pipes."""
        if not self.is_dropped(op):
            self.issue(self.scalar, self._drain, op)

    def _drain(self, op: Op, *_: object) -> None:
        self.wait_until_clear()
        if self._has_set_twice:
            self._refuse_held_sets()
        others = self.scalar.others  # the core's other pipes
        slowest = max([self.scalar, *others], key=lambda pipe: pipe.done)
        # Every pipe has finished all events so far. Nothing new is known about other cores.
        clock = [self.record.count] * EPOCH + [self.scalar.clock[EPOCH]]
        joins = [pipe.last for pipe in others]
        self.scalar.stall(op, self.site, clock, slowest.done, slowest.last_done, joins)
        self.checks.settle()

    def _refuse_held_sets(self) -> None:
        """Report a hang if a flag is set twice: the second set cannot finish before a wait."""
        for flag in self.all_flags():
            if flag.balance > 1:
                raise Fault(
                    Kind.HANG,
                    f"{flag.name} has been set twice with no wait, last at "
                    f"{self.record.sites[flag.last_set_site]}. The second set cannot finish, so "
                    f"this wait for all pipes never ends.",
                    "Wait for the flag before setting it again.",
                )

    def is_clear(self) -> bool:
        """Whether no pipe is stuck at a wait."""
        return not any(pipe.parked for pipe in self.scalar.others)

    def wait_until_clear(self) -> None:
        if not self.is_clear():
            self.machine.block(self.index, self.is_clear, None)

    def await_scalar_operands(self, instruction: Instruction) -> None:
        """Auto-sync: before a scalar access to UB, wait for the pipes that still use its bytes."""
        scalar = self.scalar
        clashes = self.checks.history_for(instruction).clashes(instruction, scalar.clock)
        # The latest comes first, since its pipe may already have waited for the others.
        for event, index in sorted([clash[:2] for clash in clashes], reverse=True):
            if index != S and event > scalar.clock[index]:
                pipe = self.pipes[index]
                self.checks.note_repair(event, index, self.site, S)
                op, clock = _auto_sync_op(index), advanced(pipe.clock, index, self.record.count)
                scalar.stall(op, self.site, clock, pipe.done, pipe.last_done, [pipe.last])

    # Flags between cores

    def cross_core_set(self, pipe: int, flag: int | str, mode: int | None, op: Op) -> None:
        """Set a cross-core flag once a pipe's earlier work is done."""
        cross_core = self.machine.cross_core
        if not self.is_dropped(op):
            group = cross_core.group(self.index, flag, mode)
            self._issue_set(pipe, partial(cross_core.arrive, group), op)

    def _issue_set(self, pipe: int, arrive: Callable[..., None], op: Op) -> None:
        subject = CrossCoreSet(self.record.ops.number(op), partial(arrive, self.index, pipe))
        self.issue(self.pipes[pipe], self.pipes[pipe].set_cross_core, subject)

    def cross_core_wait(self, flag: int | str, op: Op) -> None:
        """Issue nothing more until the flag has been set. The other pipes keep running."""
        counter = self.machine.cross_core.counter(self.index, flag)
        if self.is_dropped(op):
            counter.skip()
        else:
            self.receive(counter, op)

    def send(self, pipe: int, counter: Counter, op: Op) -> None:
        """Signal one other core, on a library call's own counter, after a pipe's earlier work."""
        self._issue_set(pipe, partial(self.machine.cross_core.post, counter), op)

    def receive(self, counter: Counter, op: Op) -> None:
        """Issue nothing more until a counter has a signal, and take it (see `cross_core`)."""
        cross_core = self.machine.cross_core
        if not counter.signals:
            self.machine.block(self.index, counter.signals.__len__, counter)
        signal, clock = cross_core.take(counter, self.scalar.clock[EPOCH])
        self.scalar.stall(op, self.site, clock, signal.time, signal.event, signal.sets)

    @property
    def end(self) -> float:
        """When all that has run so far is done."""
        return max(self.scalar.free, *(pipe.done for pipe in self.pipes))

    def release(self) -> None:
        """Free the core's memory. Its parts refer to each other, which would keep arrays alive."""
        self.ub.release()
        for part in (*self.pipes, self.checks, self):
            vars(part).clear()


def _same_site(core: Core) -> int:
    return core.site


@cache
def _auto_sync_op(pipe: int) -> Op:
    return Op("auto_sync", Role.WAIT, (("event", f"{PIPES[pipe]}_S"),))
