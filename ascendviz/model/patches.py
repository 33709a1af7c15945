"""The footprints that a kernel touches on chip, and which of them overlap.

Overlaps are worked out once, when a call is decoded, and kept as links between patches. Two
patches that are only read can never race, so they need no link.
"""

from bisect import bisect_left, insort
from operator import attrgetter

from ascendviz.model.buffers import Buffer
from ascendviz.model.footprint import Footprint

MOST_STACKED = 256  # how many patches on one byte a new one may be linked to
_SHORT_BYTES = 256
_start_of = attrgetter("start")


class Patch:
    """One footprint in one buffer.

    A kernel touches the same few footprints again and again, so a history of patches is much
    quicker than a history of bytes.
    """

    __slots__ = ("buffer", "end", "footprint", "is_solid", "number", "overlaps", "start")

    def __init__(self, number: int, buffer: Buffer, footprint: Footprint) -> None:
        self.number, self.buffer, self.footprint = number, buffer, footprint
        self.start, self.end = footprint.offset, footprint.end
        self.is_solid = footprint.rows == 1 or footprint.pitch <= footprint.length  # has no gaps
        self.overlaps: set[Patch] = set()  # those that share a byte with it, itself included

    def covers(self, other: "Patch") -> bool:
        """Whether `other` lies wholly inside it; if it has gaps, inside one of its rows."""
        if other.start < self.start or self.end < other.end:
            return False
        if self.is_solid:
            return True
        _, length, pitch, _ = self.footprint
        return (other.start - self.start) % pitch + other.end - other.start <= length

    @property
    def spills(self) -> bool:
        """Whether it reaches outside its buffer."""
        return self.start < self.buffer.start or self.end > self.buffer.end


class _Index:
    """Some patches, to be found by address.

    There can be thousands of short ones, such as single elements, so those are kept apart: only
    their neighbours need to be looked at.
    """

    def __init__(self) -> None:
        self.members: set[Patch] = set()
        self._short: list[Patch] = []
        self._long: list[Patch] = []
        self._crowded: set[int] = set()  # addresses

    def add(self, patch: Patch) -> None:
        self.members.add(patch)
        is_short = patch.end - patch.start <= _SHORT_BYTES
        insort(self._short if is_short else self._long, patch, key=_start_of)

    def rivals_of(self, patch: Patch) -> list[Patch] | None:
        """Those that share a byte with `patch`, or None if too many share its first."""
        start, end = patch.start, patch.end
        if start in self._crowded:
            return None
        low = bisect_left(self._short, start - _SHORT_BYTES, key=_start_of)
        high = bisect_left(self._short, end, key=_start_of)
        near = self._short[low:high] + self._long[: bisect_left(self._long, end, key=_start_of)]
        # The first test settles most cases: one of the two has the other's first byte.
        found = [
            other
            for other in near
            if start < other.end
            and (
                (other.is_solid if other.start < start else patch.is_solid)
                or patch.footprint.overlaps(other.footprint)
            )
        ]
        if (
            len(found) >= MOST_STACKED
            and len([p for p in found if p.start <= start]) >= MOST_STACKED
        ):
            self._crowded.add(start)
            return None
        return found


class Patches:
    """All the patches of one kind of core."""

    def __init__(self) -> None:
        self.by_number: list[Patch] = []
        self._by_place: dict[tuple[Buffer, Footprint], Patch] = {}
        self._read, self._written = _Index(), _Index()

    def at(self, buffer: Buffer, footprint: Footprint) -> Patch:
        patch = self._by_place.get((buffer, footprint))
        if patch is None:
            patch = Patch(len(self.by_number), buffer, footprint)
            self.by_number.append(patch)
            self._by_place[buffer, footprint] = patch
        return patch

    def link(self, patch: Patch, is_written: bool) -> bool:
        """Link a patch to all that this use of it could race with. False if they are too many.

        Thousands of patches on the same bytes would need millions of links. A core that makes
        such a use keeps its history byte by byte instead.
        """
        own = self._written if is_written else self._read
        if patch in own.members or patch in self._written.members:
            return True
        writers = self._written.rivals_of(patch)
        readers = self._read.rivals_of(patch) if is_written else []
        if writers is None or readers is None:
            return False
        patch.overlaps.update(writers, readers, [patch])
        for other in writers + readers:
            other.overlaps.add(patch)
        own.add(patch)
        return True

    def release(self) -> None:
        for patch in self.by_number:
            patch.overlaps.clear()
