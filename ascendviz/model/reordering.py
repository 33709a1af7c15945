"""Running a racy kernel in another order that the hardware allows.

Only the moment at which an instruction moves its bytes changes. The side of a race that ran first
is held back until the other has run, and so is everything that is ordered after it.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, NamedTuple

from ascendviz.model.clock import Clock
from ascendviz.model.instruction import Work
from ascendviz.model.record import EPOCH, S
from ascendviz.model.snapshots import Snapshots


class _Step(NamedTuple):
    """An instruction whose work is still to be done."""

    event: int
    core: int
    pipe: int
    clock: Clock
    work: Callable[[], object]


class Reordering:
    """Decides when each instruction's work is done."""

    def __init__(self, overtaken: dict[int, int], snapshots: Snapshots) -> None:
        self._overtaken = overtaken  # each event to hold back, and the event that overtakes it
        self._overtakers = set(overtaken.values())
        self._snapshots = snapshots
        self._held: list[_Step] = []
        self._first_held: dict[tuple[int, int], int] = {}  # by core and pipe
        self._done: set[int] = set()
        self._may_release = False  # whether something that is held may now be free to go

    def offer(
        self, event: int, core: int, pipe: int, clock: Clock, work: Work, row: int, operand: Any
    ) -> None:
        """Do an instruction's work now, or hold it back."""
        self._catch_up()  # not earlier, because a scalar read takes its value after its work
        if pipe == S:
            self.settle(core, clock)
        # The kernel may point a GlobalTensor elsewhere while its copy is held back.
        self._try(_Step(event, core, pipe, clock, partial(work, row, copy(operand))))

    def settle(self, core: int, clock: Clock) -> None:
        """A scalar unit is about to look at memory. It cannot be held back, so its own earlier
        work, and all that it has waited for, must really have happened."""

        def is_due(step: _Step) -> bool:
            is_own = (step.core, step.pipe) == (core, S)
            return is_own or self._covers(core, clock, step.core, step.pipe, step.event)

        self._release(is_due)

    def finish(self) -> None:
        self._catch_up()
        self._release(lambda _: True)

    def _catch_up(self) -> None:
        while self._may_release:
            self._release(lambda _: False)

    def _covers(self, core: int, clock: Clock, other: int, pipe: int, event: int) -> bool:
        """Whether a clock of `core` knows that an event of core `other` has finished."""
        known = clock[pipe] if other == core else self._snapshots.known(clock[EPOCH], other, pipe)
        return bool(known >= event)

    def _try(self, step: _Step, is_due: bool = False) -> None:
        is_late = step.event in self._overtaken and self._overtaken[step.event] not in self._done
        if is_due or not (is_late or self._follows_held(step)):
            step.work()
            self._done.add(step.event)
            self._may_release |= step.event in self._overtakers
        else:
            self._held.append(step)
            self._first_held.setdefault((step.core, step.pipe), step.event)

    def _follows_held(self, step: _Step) -> bool:
        return any(
            self._covers(step.core, step.clock, core, pipe, event)
            for (core, pipe), event in self._first_held.items()
        )

    def _release(self, is_due: Callable[[_Step], bool]) -> None:
        held, self._held = self._held, []
        self._first_held, self._may_release = {}, False
        for step in held:
            self._try(step, is_due(step))
