"""The footprints that a kernel touches on chip, and which of them overlap.

Overlaps are worked out once, when a call is decoded, and kept as links between patches. Two
patches that are only read can never race, so they need no link.
"""

from collections import defaultdict

from ascendviz.model.buffers import Buffer
from ascendviz.model.footprint import Footprint

MOST_STACKED = 256  # how many patches on one byte a new one may be linked to
_BUCKET_BYTES = 1024


class Patch:
    """One footprint in one buffer.

    A kernel touches the same few footprints again and again, so a history of patches is much
    quicker than a history of bytes.
    """

    __slots__ = ("buffer", "covered", "footprint", "number", "overlaps")

    def __init__(self, number: int, buffer: Buffer, footprint: Footprint) -> None:
        self.number, self.buffer, self.footprint = number, buffer, footprint
        self.overlaps: set[Patch] = set()  # those that share a byte with it, itself included
        self.covered: set[Patch] = set()  # the others that lie wholly inside it

    @property
    def spills(self) -> bool:
        """Whether it reaches outside its buffer."""
        return self.footprint.offset < self.buffer.start or self.footprint.end > self.buffer.end


class _Index:
    """Some patches, in buckets by address."""

    def __init__(self) -> None:
        self.members: set[Patch] = set()
        self._buckets: dict[int, list[Patch]] = defaultdict(list)
        self._crowded: set[int] = set()  # addresses

    def _buckets_of(self, footprint: Footprint) -> list[list[Patch]]:
        first, last = footprint.offset // _BUCKET_BYTES, (footprint.end - 1) // _BUCKET_BYTES
        return [self._buckets[number] for number in range(first, last + 1)]

    def add(self, patch: Patch) -> None:
        self.members.add(patch)
        for bucket in self._buckets_of(patch.footprint):
            bucket.append(patch)

    def near(self, footprint: Footprint) -> set[Patch]:
        """All that may overlap a footprint."""
        return set().union(*self._buckets_of(footprint))

    def is_crowded(self, address: int) -> bool:
        near = self._buckets[address // _BUCKET_BYTES]
        if len(near) >= MOST_STACKED and address not in self._crowded:
            byte = Footprint(address, 1)
            if sum(byte.overlaps(other.footprint) for other in near) >= MOST_STACKED:
                self._crowded.add(address)
        return address in self._crowded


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
        rivals = [self._written, self._read] if is_written else [self._written]
        if any(index.is_crowded(patch.footprint.offset) for index in rivals):
            return False
        for other in set().union(*(index.near(patch.footprint) for index in rivals)):
            if other is not patch and patch.footprint.overlaps(other.footprint):
                _join(patch, other)
        patch.overlaps.add(patch)
        own.add(patch)
        return True

    def release(self) -> None:
        for patch in self.by_number:
            patch.overlaps.clear()
            patch.covered.clear()


def _join(one: Patch, two: Patch) -> None:
    for patch, other in (one, two), (two, one):
        patch.overlaps.add(other)
        if patch.footprint.covers(other.footprint):
            patch.covered.add(other)
