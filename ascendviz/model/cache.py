"""The scalar unit reaches GM through a private cache of 64-byte lines. Copies do not.

Nothing keeps the cache up to date. A line is fetched at its first use and then trusted, and a
changed line goes back whole, at a clean or when the kernel ends. The chip may also evict a line
early; a kernel cannot count on that, so the model never does.
"""

from dataclasses import dataclass, field

from ascendviz._support.types import Array
from ascendviz.chip import CACHE_LINE_BYTES
from ascendviz.model.clock import Clock
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import Region

AT_EXIT = 2**31 - 1  # later than every event
_WHOLE_LINE = Footprint(0, CACHE_LINE_BYTES)


@dataclass(eq=False, slots=True)
class Line:
    """A core's copy of 64 bytes of GM, from when it is fetched until it is cleaned."""

    region: Region
    offset: int
    bytes: Array
    fetched: int  # the event that brought it in
    clock: Clock  # what had finished by then
    dirty: bool = False
    dropped: int = AT_EXIT  # the event that cleaned it

    def write_back(self) -> None:
        if self.dirty and self.region.has_values:
            self.region.write(self.offset, _WHOLE_LINE, self.bytes[None])


@dataclass
class CacheLog:
    """What all the caches did, for the checks at the end of the launch."""

    lines: list[Line] = field(default_factory=list)
    line_of: dict[int, Line] = field(default_factory=dict)  # for each scalar access, by its event

    def write_back_the_rest(self) -> None:
        """At the end of a kernel, every changed line goes back."""
        for line in self.lines:
            if line.dropped == AT_EXIT:
                line.write_back()


def _line_at(region: Region, offset: int) -> tuple[Region, int]:
    return region, offset - (region.address + offset) % CACHE_LINE_BYTES


class DataCache:
    """One core's cache."""

    def __init__(self, log: CacheLog) -> None:
        self._log = log
        self._lines: dict[tuple[Region, int], Line] = {}

    def holds(self, region: Region, offset: int) -> bool:
        return _line_at(region, offset) in self._lines

    def access(self, region: Region, offset: int, writes: bool, event: int, clock: Clock) -> Array:
        """The cached bytes from `offset` to the end of their line, for a scalar event."""
        key = _line_at(region, offset)
        line = self._lines.get(key)
        if line is None:
            start = key[1] if region.has_values else region.size  # past the end is poison
            content = region.read(start, _WHOLE_LINE)[0].copy()
            line = self._lines[key] = Line(*key, content, event, clock)
            self._log.lines.append(line)
        line.dirty |= writes
        self._log.line_of[event] = line
        return line.bytes[offset - line.offset :]

    def clean(self, place: tuple[Region, int] | None, event: int) -> None:
        """Write back and forget the line that holds `place`, or every line."""
        for key in list(self._lines) if place is None else [_line_at(*place)]:
            if line := self._lines.pop(key, None):
                line.write_back()
                line.dropped = event

    def is_stale(self) -> bool:
        """Whether GM has changed under a line that this core only reads."""
        return any(
            (line.bytes != line.region.read(line.offset, _WHOLE_LINE)).any()
            for line in self._lines.values()
            if line.region.has_values and not line.dirty
        )
