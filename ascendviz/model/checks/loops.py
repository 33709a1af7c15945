"""Noticing that a core is going round in circles.

A kernel can branch on data only through a scalar read. If a `while` loop comes back to such a
read with every variable and every byte of UB as they were before, it will go round for ever,
unless someone changes the GM that it reads. So the core sleeps until that happens, which saves
replaying thousands of polls. If it never happens, that is a hang.
"""

from __future__ import annotations

import dis
from dataclasses import dataclass
from functools import lru_cache
from numbers import Number
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from ascendviz.model.footprint import Footprint
from ascendviz.model.frames import kernel_frames
from ascendviz.model.global_memory import Region
from ascendviz.model.record import NONE, Op, Role

if TYPE_CHECKING:
    from ascendviz.model.core import Core


@dataclass
class Poll:
    """The GM that a loop reads, and what it held."""

    places: list[tuple[Region, Footprint]]

    def __post_init__(self) -> None:
        self._before = self._contents()

    def _contents(self) -> list[bytes]:
        return [region.read(0, footprint).tobytes() for region, footprint in self.places]

    def has_changed(self) -> bool:
        return self._contents() != self._before


@dataclass
class _Lap:
    """A core's state at one visit to a scalar read."""

    variables: object
    ub: bytes
    access_bytes: int  # how long the log of GM accesses was
    poll: Poll | None = None


class PollWatch:
    """Watches one core's scalar reads."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.visits: dict[tuple[int, int], int] = {}
        self.laps: dict[tuple[int, int], _Lap] = {}

    def after_read(self, address: int, value: object) -> None:
        core = self.core
        key = core.site, address
        visits = self.visits[key] = self.visits.get(key, 0) + 1
        # Comparing with the state at visit 2, 4, 8, ... finds a circle of any length.
        is_checkpoint = visits > 1 and visits.bit_count() == 1
        lap = self.laps.get(key)
        if lap is None and not is_checkpoint:
            return
        frames = kernel_frames()
        if not any(map(_is_in_while_loop, frames)):
            return
        variables = core.stores, repr(value), [_frozen(dict(f.f_locals), 4) for f in frames]
        if lap and lap.variables == variables and lap.ub == core.ub.bytes.tobytes():
            self._came_round(lap)
        elif is_checkpoint:
            self.laps[key] = _Lap(variables, core.ub.bytes.tobytes(), len(core.record.access_bytes))
            core.give_way(core.scalar.free)

    def _came_round(self, lap: _Lap) -> None:
        core = self.core
        if lap.poll is None or lap.poll.has_changed():
            # GM may have changed just after the loop read it, so go round once more.
            accesses = core.record.accesses(lap.access_bytes)
            mine = accesses[accesses["core"] == core.index]
            places = np.unique(mine[["region", *Footprint._fields]]).tolist()
            regions = core.machine.memory.regions
            real = [(regions[n], Footprint(*at)) for n, *at in places if regions[n].has_values]
            lap.poll = Poll(real)
            return
        core.block_until(lap.poll.has_changed, lap.poll)
        core.scalar.stall(Op("poll", Role.WAIT), core.scalar.clock, core.machine.now, NONE)
        self.visits.clear()
        self.laps.clear()


def _frozen(value: Any, depth: int) -> object:
    """A copy of a variable that can be compared later."""
    if isinstance(value, Number | str):
        return repr(value)  # so that NaN equals NaN
    if depth == 0 or callable(value):
        return None
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        return [_frozen(item, depth - 1) for item in value]
    if hasattr(value, "__dict__"):
        return _frozen(vars(value), depth)
    return getattr(value, "offset", None)  # a tensor is its place


def _is_in_while_loop(frame: FrameType) -> bool:
    # A `for` loop keeps its progress where we cannot see it, but it also ends by itself.
    return any(start <= frame.f_lasti <= end for start, end in _while_loops(frame.f_code))


@lru_cache(maxsize=256)
def _while_loops(code: CodeType) -> list[tuple[int, int]]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    return [
        (step.argval, step.offset)
        for step in steps
        if "BACKWARD" in step.opname
        and next(s for s in steps if s.offset >= step.argval).opname != "FOR_ITER"
    ]
