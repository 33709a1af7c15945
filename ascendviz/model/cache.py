"""The scalar unit reaches GM through a private cache of 64-byte lines. Copies do not.

Nothing keeps the cache up to date. A line is fetched at its first use and then trusted, and a
changed line goes back whole, at a clean or when the kernel ends. The chip may also evict a line
early; a kernel cannot count on that, so the model never does.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ascendviz._support.types import Array
from ascendviz.chip import CACHE_LINE_BYTES
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import Region
from ascendviz.model.timing import cost

if TYPE_CHECKING:
    from ascendviz.model.core import Core

AT_EXIT = 2**31 - 1  # later than every event
_LINE = Footprint(0, CACHE_LINE_BYTES)


@dataclass(eq=False)
class Line:
    """One stay of one line in one core's cache."""

    region: Region
    offset: int
    bytes: Array
    fetched: int  # the event that brought it in
    clock: list[int]  # what had finished by then
    dirty: bool = False
    dropped: int = AT_EXIT

    def write_back(self) -> None:
        if self.dirty and self.region.has_values:
            self.region.write(self.offset, _LINE, self.bytes[None])


class DataCache:
    """One core's cache."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.lines: dict[tuple[Region, int], Line] = {}

    @staticmethod
    def _key(region: Region, offset: int) -> tuple[Region, int]:
        return region, offset - (region.address + offset) % CACHE_LINE_BYTES

    def miss_cycles(self, region: Region, offset: int) -> float:
        """What an access will spend on fetching its line."""
        if self._key(region, offset) in self.lines:
            return 0
        return cost.cycles(self.core.chip, self.core.chip.costs.load_latency_ns)

    def access(self, region: Region, offset: int, size: int, writes: bool) -> Array:
        """The cached bytes for the scalar event that has just been recorded."""
        core, key = self.core, self._key(region, offset)
        line = self.lines.get(key)
        if line is None:
            content = region.read(key[1] if region.has_values else region.size, _LINE)[0].copy()
            line = self.lines[key] = Line(*key, content, core.scalar.last, core.scalar.clock)
            core.machine.lines.append(line)
        line.dirty |= writes
        core.machine.line_of[core.scalar.last] = line
        return line.bytes[offset - line.offset :][:size]

    def clean(self, place: tuple[Region, int] | None) -> None:
        """Write back and forget the line that holds `place`, or every line."""
        for key in list(self.lines) if place is None else [self._key(*place)]:
            if line := self.lines.pop(key, None):
                line.write_back()
                line.dropped = self.core.scalar.last

    def is_stale(self) -> bool:
        """Whether GM has moved on from a line that this core only reads."""
        return any(
            (line.bytes != line.region.read(line.offset, _LINE)).any()
            for line in self.lines.values()
            if line.region.has_values and not line.dirty
        )
