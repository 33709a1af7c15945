"""Running a racy kernel in another order that the hardware allows.

Only the moment at which an instruction moves its bytes changes. The side of a race that ran first
is held back until the other has run, and so is everything that is ordered after it.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

from ascendviz._support.types import Array
from ascendviz.model.record import EPOCH, S

if TYPE_CHECKING:
    from ascendviz.model.pipe import Clock, Pipe


class _Held(NamedTuple):
    event: int
    core: int
    pipe: int
    clock: Clock
    work: Callable[[Any], object]
    operand: Any


class Replay:
    """Decides when each instruction's work is done."""

    def __init__(self, overtaken: dict[int, int], snapshots: list[Array]) -> None:
        self._overtaken = overtaken  # each event to hold back, and the event that overtakes it
        self._overtakers = set(overtaken.values())
        self._snapshots = snapshots
        self._held: list[_Held] = []
        self._first_held: dict[tuple[int, int], int] = {}  # by core and pipe
        self._done: set[int] = set()
        self._is_overtaken = False  # whether something held may now be free to go

    def work(self, pipe: Pipe, event: int, work: Callable[[Any], object], operand: Any) -> None:
        self._catch_up()  # only now, since a scalar read takes its value after its work
        if pipe.index == S:
            self.settle(pipe)
        # The kernel may point a GlobalTensor elsewhere while its copy is held back.
        self._try(_Held(event, pipe.core_index, pipe.index, pipe.clock, work, copy(operand)))

    def settle(self, scalar: Pipe) -> None:
        """The scalar unit is about to look at memory. It cannot be held back, so its own earlier
        work, and all that it has waited for, must really have happened."""
        core, clock = scalar.core_index, scalar.clock
        self._release(
            lambda held: (
                (held.core, held.pipe) == (core, S)
                or self._covers(core, clock, held.core, held.pipe, held.event)
            )
        )

    def finish(self) -> None:
        self._catch_up()
        self._release(lambda _: True)

    def _catch_up(self) -> None:
        while self._is_overtaken:
            self._release(lambda _: False)

    def _covers(self, core: int, clock: Clock, other: int, pipe: int, event: int) -> bool:
        known = clock if other == core else self._snapshots[clock[EPOCH]][other]
        return bool(known[pipe] >= event)

    def _try(self, step: _Held, is_due: bool = False) -> None:
        is_late = step.event in self._overtaken and self._overtaken[step.event] not in self._done
        if is_due or not (is_late or self._follows_held(step)):
            step.work(step.operand)
            self._done.add(step.event)
            self._is_overtaken |= step.event in self._overtakers
        else:
            self._held.append(step)
            self._first_held.setdefault((step.core, step.pipe), step.event)

    def _follows_held(self, step: _Held) -> bool:
        firsts = self._first_held.items()
        return any(self._covers(step.core, step.clock, *lane, event) for lane, event in firsts)

    def _release(self, is_due: Callable[[_Held], bool]) -> None:
        held, self._held, self._first_held, self._is_overtaken = self._held, [], {}, False
        for step in held:
            self._try(step, is_due(step))
