"""Global memory (GM): the caller's NumPy arrays, given addresses with gaps between them.

A Python kernel reads and writes the arrays themselves. Its addresses are made up, and are the same
in every run. A C++ kernel follows pointers by itself, so it gets real ones: see `mapped`.
"""

import mmap
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.local_memory import POISON
from ascendviz.model.region import Placeholder as Placeholder
from ascendviz.model.region import Region as Region
from ascendviz.model.region import host_address
from ascendviz.tiling import round_down, round_up

FIRST_ADDRESS = 1 << 32  # far from zero, so that a null or truncated pointer hits nothing
ALIGNMENT = 512
REAL_GAP_BYTES = 64 << 20  # on each side of a mapped array. Untouched pages cost nothing.
HUGE_PAGES_FROM_BYTES = 4 << 20
COPY_EARLY_BYTES = 16 << 20  # a larger array is saved for a relaunch only if it is written


@dataclass(frozen=True, eq=False)
class Pointer:
    """An array that a kernel reaches through an address stored in another.

    The launch writes the address of `target`, as 64 bits, at byte `offset` of `holder`.
    """

    name: str
    target: Array | Placeholder
    holder: Array
    offset: int


class StoredPointer(NamedTuple):
    """A `Pointer`, with the numbers of its two regions."""

    holder: int
    offset: int
    target: int


class GlobalMemory:
    """The arrays of one launch. Those that overlap on the host share one allocation here."""

    def __init__(self, arrays: Mapping[str, Array | Placeholder]) -> None:
        for name, array in arrays.items():
            if isinstance(array, np.ndarray) and not array.flags.c_contiguous:
                raise ValueError(
                    f"{name} (shape {array.shape}, strides {array.strides}) is not contiguous "
                    f"in row-major order, and a kernel sees only an address. "
                    f"Pass np.ascontiguousarray({name})."
                )
        self.regions = [Region(n, name, array) for n, (name, array) in enumerate(arrays.items())]
        self._allocations = self._overlapping_groups()
        self.size = 0
        for group in self._allocations:
            base = host_address(group[0].bytes)
            for region in group:
                region.address = FIRST_ADDRESS + self.size + host_address(region.bytes) - base
                region.allocation = group[0].number
            self.size += round_up(_span(group), ALIGNMENT) + ALIGNMENT  # a gap before the next
        self._pointers: list[StoredPointer] = []
        self._gap_bytes = 0
        self._scratch: dict[str, Region] = {}
        # For a relaunch, each array has a copy of its first bytes, or else a checksum of them.
        self._first_bytes: dict[Region, Array] = {}
        self._checksums: dict[Region, Array] = {}

    def _overlapping_groups(self) -> list[list[Region]]:
        groups: list[list[Region]] = []
        reach = 0
        real = [region for region in self.regions if len(region.bytes)]
        for region in sorted(real, key=lambda region: host_address(region.bytes)):
            start = host_address(region.bytes)
            if start >= reach:
                groups.append([])
            groups[-1].append(region)
            reach = max(reach, start + region.size)
        groups += [[region] for region in self.regions if not len(region.bytes)]
        return sorted(groups, key=lambda group: min(region.number for region in group))

    def scratch(self, name: str, size: int) -> Region:
        """Bytes for a library call's own use, made when they are first asked for."""
        if name not in self._scratch:
            region = Region(len(self.regions), name, np.full(size, POISON, np.uint8))
            region.address, region.is_saved = FIRST_ADDRESS + self.size, True
            self.size += round_up(size, ALIGNMENT) + ALIGNMENT
            self._first_bytes[region] = np.array(POISON, np.uint8)
            self._scratch[name] = region
            self.regions.append(region)
        return self._scratch[name]

    @property
    def given(self) -> list[Region]:
        """The regions that the launch was given: all but the scratch ones."""
        return self.regions[: len(self.regions) - len(self._scratch)]

    def sharing(self, region: Region) -> list[Region]:
        """The regions in one allocation with `region`, itself included."""
        return [other for other in self.regions if other.allocation == region.allocation]

    def find(self, array: Any) -> Region:
        """The region of an array of this launch, or of its name."""
        for region in self.regions:
            if region.array is array or (isinstance(array, str) and region.name == array):
                return region
        if isinstance(array, np.ndarray):
            region, offset = self.locate(array)
            if offset == 0 and array.nbytes == region.size:
                return region
        raise self._stranger(array)

    def locate(self, view: Array) -> tuple[Region, int]:
        """The region that holds a contiguous view, and the view's byte offset in it."""
        if isinstance(view, np.ndarray) and view.flags.c_contiguous:
            for region in self.regions:
                offset = host_address(view) - host_address(region.bytes)
                if 0 <= offset <= len(region.bytes) - view.nbytes:
                    return region, offset
        raise self._stranger(view)

    def _stranger(self, array: Any) -> ValueError:
        what = f"An array of shape {array.shape}" if np.ndim(array) else repr(array)
        names = ", ".join(region.name for region in self.regions)
        return ValueError(f"{what} is not one of this launch's arrays ({names}).")

    def at(self, address: int) -> Region | None:
        """The region that an address points into, or else the one that it has just missed."""
        for region in self.regions:
            if 0 <= address - region.address < region.size:
                return region

        def distance(region: Region) -> int:
            return max(region.address - address, address - (region.address + region.size - 1))

        nearest = min(self.regions, key=distance, default=None)
        if nearest is None or distance(nearest) > self._gap_bytes:
            is_just_past = nearest and address == nearest.address + nearest.size
            return nearest if is_just_past else None
        return nearest

    def start(
        self, outputs: list[Region], pointers: list[StoredPointer], fill_outputs: bool
    ) -> None:
        """Get ready for the kernel, and remember how the arrays were."""
        for region in outputs:
            region.is_output = True
            if fill_outputs:
                region.bytes[:] = POISON
                self._first_bytes[region] = np.array(POISON, np.uint8)  # that says it all
        self._pointers = pointers
        self._store_pointers()
        for region in self.regions:
            if region.size <= COPY_EARLY_BYTES:
                self.keep_first_bytes(region)

    def take_checksums(self) -> None:
        """Before the caller has its arrays back, note what those that were not saved hold."""
        for region in self.regions:
            if region not in self._first_bytes and region not in self._checksums:
                self._checksums[region] = _checksum(region.bytes)

    def _store_pointers(self) -> None:
        for holder, offset, target in self._pointers:
            address = np.array([self.regions[target].address], "<u8").view(np.uint8)
            self.regions[holder].bytes[offset : offset + len(address)] = address

    def keep_first_bytes(self, region: Region) -> None:
        """Save what an allocation holds, before anything changes it."""
        if not region.is_saved:
            for member in self.sharing(region):
                member.is_saved = True
                if member not in self._first_bytes:
                    self._first_bytes[member] = member.bytes.copy()

    def as_at_the_start(self) -> "GlobalMemory":
        """New arrays that hold what these held at the launch, and overlap as these do."""
        arrays = {region.name: region.array for region in self.given}
        for group in self._allocations:
            if not isinstance(group[0].array, Placeholder):
                allocation = np.empty(_span(group), np.uint8)
                for region in group:
                    part = allocation[region.address - group[0].address :][: region.size]
                    part[:] = self.bytes_at_the_start(region)
                    arrays[region.name] = part.view(region.array.dtype).reshape(region.array.shape)
        memory = GlobalMemory(arrays)
        outputs = [memory.regions[region.number] for region in self.regions if region.is_output]
        memory.start(outputs, self._pointers, fill_outputs=False)
        return memory

    def bytes_at_the_start(self, region: Region) -> Array:
        """What an array held at the launch. For an output, one byte stands for all."""
        if region in self._first_bytes:
            return self._first_bytes[region]
        if not np.array_equal(_checksum(region.bytes), self._checksums[region]):
            raise ValueError(
                f"{region.name} has changed since the launch. An input over "
                f"{COPY_EARLY_BYTES >> 20} MiB is not copied, so this run cannot be repeated. "
                f"Launch the kernel again."
            )
        return region.bytes

    @contextmanager
    def mapped(self) -> Iterator[None]:
        """Move the arrays to real addresses, far apart, and copy them back afterwards.

        Arrays on the host can touch. Then a pointer that runs past one would seem to belong to
        the next, and could damage memory that is not the kernel's.
        """
        self.take_checksums()  # now, since the model may not see every write
        at_home = [(region, region.address, region.bytes) for region in self.regions]
        for group in self._allocations:
            _move_to_new_mapping(group)
        self._gap_bytes = REAL_GAP_BYTES
        self._store_pointers()
        try:
            yield
        finally:
            for region, address, home in at_home:
                if region.is_writable and region.is_saved:  # it is saved before any write
                    home[:] = region.bytes
                region.address, region.bytes = address, home
            self._gap_bytes = 0
            self._store_pointers()


def _span(group: list[Region]) -> int:
    """The size of the allocation that holds some regions. The first of them is the lowest."""
    return max(region.address + region.size for region in group) - group[0].address


def _move_to_new_mapping(group: list[Region]) -> None:
    private = mmap.ACCESS_COPY  # so that its pages are not reserved until they are written
    pages = mmap.mmap(-1, _span(group) + 2 * REAL_GAP_BYTES, access=private)
    if _span(group) >= HUGE_PAGES_FROM_BYTES and sys.platform == "linux":
        with suppress(OSError):  # Linux can be built without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)  # the copy is several times quicker in them
    mapping, first_address = np.frombuffer(pages, np.uint8), group[0].address
    for region in group:
        start = REAL_GAP_BYTES + region.address - first_address
        moved = mapping[start : start + len(region.bytes)]  # this keeps the mapping alive
        moved[:] = region.bytes
        region.address, region.bytes = host_address(mapping) + start, moved


def _checksum(content: Array) -> Array:
    """A sum for each page, which is several times quicker than a hash."""
    whole_pages = round_down(len(content), mmap.PAGESIZE)
    words = content[:whole_pages].view(np.uint64).reshape(-1, mmap.PAGESIZE // 8)
    return np.concatenate([words.sum(axis=1), content[whole_pages:]])
