"""The scalar unit runs the kernel's own code, and issues instructions to the other pipes."""

from collections.abc import Iterable
from typing import Any

from ascendviz.model.buffers import Buffer
from ascendviz.model.clock import Clock, advanced, merge
from ascendviz.model.instruction import Instruction
from ascendviz.model.pipe import Flag, Pipe
from ascendviz.model.record import Op, S


class ScalarUnit(Pipe):
    """Pipe S. When it waits, nothing more is issued, so the whole core waits."""

    others: list[Pipe]  # the pipes that it issues to

    def run(self, instruction: Instruction, site: int, issued: float, operand: Any) -> None:
        # Its own accesses keep their order, but other pipes learn of them only through a flag.
        # So it knows its earlier work just for the length of this one instruction.
        shared = self.clock
        self.clock = advanced(shared, S, self.record.count)
        super().run(instruction, site, issued, operand)
        self.clock = shared

    def wait(self, flag: Flag, site: int, issued: float, renew: Buffer | None) -> None:
        if not flag.raised:
            self.machine.block(self.core, lambda: bool(flag.raised), flag)
        super().wait(flag, site, issued, renew)
        self._tell_others()
        if self.reordering:
            self.reordering.settle(self.core, self.clock)

    def stall(
        self, op: Op, site: int, clock: Clock, until: float, match: int, joins: Iterable[int] = ()
    ) -> None:
        """Record a wait that `match` ends at `until`, after which `clock` holds on every pipe.

        `joins` are all the events that it waited for, if there are several.
        """
        start = self.free
        self.free = self.done = max(start, until)
        cause = match if until > start else self.last
        event = self.log(self.record.ops.number(op), site, cause, match, start, start, self.free)
        self.last = self.last_done = event
        if joins:
            self.record.joins[event] = tuple(joins)
        self.clock = merge(self.clock, clock)
        self._tell_others()

    def _tell_others(self) -> None:
        for pipe in self.others:
            pipe.learn(self.clock)
