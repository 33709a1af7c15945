"""A core: the scalar unit runs the kernel's Python and issues instructions to the pipes."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from ascendviz.model.cache import DataCache
from ascendviz.model.checks import hangs
from ascendviz.model.checks import on_chip as races
from ascendviz.model.checks.loops import PollWatch
from ascendviz.model.findings import Fault
from ascendviz.model.frames import is_flag_helper, is_internal
from ascendviz.model.local_memory import Buffer, LocalMemory
from ascendviz.model.pipe import (
    Action,
    Announcement,
    Clock,
    Flag,
    Instruction,
    Pipe,
    advanced,
    merge,
)
from ascendviz.model.record import CUBE_PIPES, EPOCH, PIPES, VECTOR_PIPES, Op, Role, S, sync_id

if TYPE_CHECKING:
    from ascendviz.model.machine import Machine

FLAG_IDS = 8
PIPE_ALL = Op("pipe_barrier", Role.BARRIER, (("pipe", "ALL"),))
running: ContextVar[Core] = ContextVar("running")


def calling_core() -> Core:
    """The core that made the current API call, with its `site` set to the calling line."""
    try:
        core = running.get()
    except LookupError:
        raise RuntimeError(
            "This call works only inside a kernel. Launch one with kernel[cores](...)."
        ) from None
    frame = sys._getframe(2)
    try:
        core.site = core.site_at[id(frame.f_code), frame.f_lasti]
    except KeyError:
        core.site = _new_site(core, frame)
    return core


def _new_site(core: Core, frame: FrameType) -> int:
    """A helper such as ``order(event)`` never gets a site: its flags are its caller's."""
    helpers = core.record.flag_helpers
    if id(frame.f_code) in helpers or is_flag_helper(frame):
        helpers[id(frame.f_code)] = frame.f_code
        caller = frame.f_back
        while caller is not None and is_internal(caller):  # the wrapper of a jit function
            caller = caller.f_back
        if caller is not None:
            site = core.site_at.get((id(caller.f_code), caller.f_lasti))
            return _new_site(core, caller) if site is None else site
    return core.record.add_site(frame)


class ScalarPipe(Pipe):
    """The scalar unit. When it waits, nothing more is issued, so the whole core waits."""

    def wait(self, flag: Flag, site: int, issued: float, renew: Buffer | None) -> None:
        self.core.block_until(lambda: bool(flag.raised), flag)
        super().wait(flag, site, issued, renew)
        self.broadcast()
        if self.replay:
            self.replay.settle(self)

    def touch(self, instruction: Instruction, event: int) -> None:
        # Scalar accesses keep their order, but other pipes learn of them only through a flag.
        shared, self.clock = self.clock, advanced(self.clock, S, event)
        super().touch(instruction, event)
        self.clock = shared

    def stall(
        self, op: Op, clock: Clock, until: float, cause: int, joins: Iterable[int] = ()
    ) -> None:
        """Record a wait that ends at `until`, after which `clock` holds on every pipe."""
        core, start = self.core, self.free
        self.free = self.done = max(start, until)
        match, cause = cause, cause if until > start else self.last
        number = self.record.op_number(op)
        self.last = self.last_done = self.log(
            number, core.site, cause, match, start, start, self.free
        )
        self.record.joins[self.last] = tuple(joins)
        self.clock = merge(self.clock, clock)
        self.broadcast()

    def broadcast(self) -> None:
        for pipe in self.core.own_pipes[1:]:
            pipe.learn(self.clock)


class AbsentPipe(Pipe):
    """A pipe of the other kind of core."""

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        kind, test = ("cube", "aiv") if self.core.is_cube else ("vector", "aic")
        raise Fault(
            "bad_argument",
            f"This needs pipe {PIPES[self.index]}, which a {kind} core does not have.",
            f"Check asc.jit's kernel_type, and put the call under `if asc.ascend_is_{test}():`.",
        )

    run = set = wait = barrier = refuse


class Core:
    """A vector core or a cube core, for the length of one block."""

    def __init__(self, machine: Machine, index: int, start: float) -> None:
        self.machine, self.index = machine, index
        self.chip, self.record, self.findings = machine.chip, machine.record, machine.findings
        launch = machine.launch
        self.is_cube, self.name = index in launch.roster.cubes, launch.roster.name(index)
        self.auto_sync = launch.auto_sync and not self.is_cube
        self.values, self.drop = launch.values, launch.drop
        self._is_dropped: dict[tuple[Op, int], bool] = {}  # by site; spelling out an id is slow
        self.site_at = self.record.site_at
        self.site = machine.kernel_site
        self.scalar = ScalarPipe(self, S, start)
        own = CUBE_PIPES if self.is_cube else VECTOR_PIPES
        others = ((Pipe if p in own else AbsentPipe)(self, p, start) for p in range(1, len(PIPES)))
        self.pipes = [self.scalar, *others]
        self.own_pipes = [self.pipes[pipe] for pipe in own]
        # In a mixed kernel both kinds of core may run the same set-up, so each can claim anything.
        self.ub = LocalMemory(
            self.chip.memories if launch.roster.cubes else {"UB": self.chip.ub_bytes}
        )
        self.cache = DataCache(self)
        self.polls = PollWatch(self)
        self.decoded: dict[Hashable, Instruction] = {}  # by an API call's arguments
        self.flags: dict[tuple[int, int, int | None], Flag] = {}
        self.skipped_waits: list[tuple[Flag, int, float]] = []  # each with its site and time
        self.issue_cycles = self.chip.costs.issue_cycles
        self.budget, self.until_check = launch.max_instructions, 0
        self.stores = 0  # how often it has written to GM
        self.atomic: Any = None  # the type in which copies to GM add, if they do
        self.atomic_site = 0
        self.accumulator: Any = None  # where the vector unit leaves a sum for the scalar unit
        self.tpipe: Any = None

    def issue(self, pipe: Pipe, action: Action, subject: Any, operand: Any = None) -> None:
        """Queue something on a pipe, and move on without waiting for it."""
        scalar = self.scalar
        scalar.free = issued = scalar.free + self.issue_cycles
        self.until_check -= 1
        if self.until_check < 0:
            self._check_budget()
        if pipe.parked:
            pipe.parked.append((action, subject, self.site, issued, operand))
        else:
            action(subject, self.site, issued, operand)

    def _check_budget(self) -> None:
        self.machine.show_progress()
        if self.budget > 0:
            allowance = min(self.budget, 4096)
            self.budget, self.until_check = self.budget - allowance, allowance - 1
            return
        raise Fault(
            "hang",
            f"The core has issued {self.machine.launch.max_instructions:,} instructions, its "
            f"budget, and has not finished.",
            "Check that every loop ends. If the kernel is that long, raise max_instructions.",
        )

    def execute(self, instruction: Instruction, operand: Any = None) -> None:
        """Issue a copy or a calculation."""
        for buffer in instruction.buffers:
            if buffer.off_limits:
                message = f"{instruction.op.name} uses a tensor of {buffer.extent.name} "
                self.report("queue_misuse", message + buffer.off_limits, QUEUE_ORDER, buffer.family)
        for fault in instruction.faults:
            self.report(*fault)
        pipe = instruction.pipe
        self.issue(pipe, pipe.run, instruction, operand)

    @contextmanager
    def as_one_call(self) -> Iterator[None]:
        """Put everything that a call made of other calls issues down to its caller's line."""
        site, site_at = self.site, self.site_at
        self.site_at = defaultdict(lambda: site)
        try:
            yield
        finally:
            self.site_at = site_at

    def report(self, kind: str, message: str, remedy: str, *about: Hashable) -> None:
        """Note a fault in the instruction that is about to be issued."""
        events = (self.record.count,)
        self.findings.add(kind, [self.site], [self.index], (message, remedy), events, about=about)

    def flag(self, source: int, target: int, number: int | None) -> Flag:
        """A flag of this core. Number None is private to the calls that are built from others."""
        key = source, target, number
        if key not in self.flags:
            self.flags[key] = Flag(self.pipes[source], self.pipes[target], number)
        return self.flags[key]

    def is_dropped(self, op: Op) -> bool:
        """Whether this launch knocks out the synchronisation that is about to be issued."""
        if not (self.drop and op.can_be_dropped):
            return False
        key = op, self.site
        if key not in self._is_dropped:
            name = sync_id(op, self.record.sites[self.site])
            self.machine.dropped.update({name} & set(self.drop))
            self._is_dropped[key] = name in self.drop
        return self._is_dropped[key]

    def set_flag(self, flag: Flag) -> None:
        if self.drop and self.is_dropped(self.record.ops[flag.set_op]):
            return
        flag.balance += 1
        if flag.balance > 1:
            hangs.report_double_set(self, flag)
        flag.last_set_site = self.site
        self.issue(flag.source, flag.source.set, flag)

    def wait_flag(self, flag: Flag, renew: Buffer | None = None) -> None:
        flag.balance -= 1
        if self.drop and self.is_dropped(self.record.ops[flag.wait_op]):
            self.skipped_waits.append((flag, self.site, self.scalar.free))
            self.issue(flag.target, flag.target.skip_wait, flag)
        else:
            self.issue(flag.target, flag.target.wait, flag, renew)

    def order(self, source: int, target: int) -> None:
        """Make one pipe's later work wait for another's earlier work."""
        flag = self.flag(source, target, None)
        self.set_flag(flag)
        self.wait_flag(flag)

    def barrier(self, pipe: int) -> None:
        """Order one pipe against itself."""
        op = Op("pipe_barrier", Role.BARRIER, (("pipe", PIPES[pipe]),))
        if not self.is_dropped(op):
            self.issue(self.pipes[pipe], self.pipes[pipe].barrier, self.record.op_number(op))

    def drain(self, op: Op = PIPE_ALL) -> None:
        """Let everything that this core has issued finish: a barrier on all pipes."""
        if not self.is_dropped(op):
            self.issue(self.scalar, self._drain, op)

    def _drain(self, op: Op, *_: object) -> None:
        self.block_until(self.is_clear, None)
        slowest = max(self.own_pipes, key=lambda pipe: pipe.done)
        clock = [self.record.count] * EPOCH + [self.scalar.clock[EPOCH]]
        self.scalar.stall(
            op, clock, slowest.done, slowest.last_done, [pipe.last for pipe in self.own_pipes[1:]]
        )

    def announce(self, pipe: int, flag: int | str, mode: int | None, op: Op) -> None:
        """Set a cross-core flag once a pipe's earlier work is done."""
        cross_core = self.machine.cross_core
        if not self.is_dropped(op):
            arrive = partial(
                cross_core.arrive, cross_core.meeting(self.index, flag, mode), self.index
            )
            announcement = Announcement(self.record.op_number(op), arrive)
            self.issue(self.pipes[pipe], self.pipes[pipe].set, announcement)

    def is_clear(self) -> bool:
        return not any(pipe.parked for pipe in self.pipes)

    def await_scalar_operands(self, instruction: Instruction) -> None:
        """Auto-sync: before a scalar access to UB, wait for the pipes that still use its bytes."""
        for patch in instruction.reads + instruction.writes:
            for other in patch.overlaps:
                users = [(other.writer_pipe, other.writer)]
                users += other.readers.items() if instruction.writes else []
                for index, event in users:
                    if index != S and event > self.scalar.clock[index]:
                        self._await_pipe(self.pipes[index], event)

    def _await_pipe(self, pipe: Pipe, event: int) -> None:
        sites = int(self.record.event(event)["site"]), self.site
        first, second = (
            races.Side(self.name, index, self.record.sites[site], False)
            for index, site in zip((pipe.index, S), sites, strict=True)
        )
        races.note_repair(self, first, second, sites)
        op = Op("auto_sync", Role.WAIT, (("event", f"{PIPES[pipe.index]}_S"),))
        clock = advanced(pipe.clock, pipe.index, self.record.count)
        self.scalar.stall(op, clock, pipe.done, pipe.last_done, [pipe.last])

    def block_until(self, is_ready: Callable[[], bool], awaited: object) -> None:
        """Stop issuing until `is_ready`. If that never comes, `awaited` explains the hang."""
        if not is_ready():
            self.machine.block(self, is_ready, awaited)

    def give_way(self, time: float) -> None:
        """Let everything that is due before `time` happen first."""
        self.machine.give_way(self, time)

    def finish(self) -> None:
        """The kernel has returned: wait for the pipes, and check what is left over."""
        self.site = self.machine.kernel_site
        if self.tpipe is not None:
            self.tpipe._destroy(self)
        self.block_until(self.is_clear, None)
        hangs.report_leftovers(self)

    @property
    def end(self) -> float:
        """When all that has run so far is done."""
        return max(self.scalar.free, *(pipe.done for pipe in self.pipes))

    def release(self) -> None:
        """Let go of everything. A core is full of cycles, which would keep large arrays alive."""
        vars(self).clear()


QUEUE_ORDER = "Use it between alloc_tensor and enque, or between deque and free_tensor."
