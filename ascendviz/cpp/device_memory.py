"""The GM that a program allocates for itself."""

import bisect
import mmap
from dataclasses import dataclass

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.global_memory import REAL_GAP_BYTES
from ascendviz.model.region import host_address
from ascendviz.tiling import round_up


@dataclass(eq=False)
class Allocation:
    """One block of GM."""

    name: str
    address: int
    array: Array
    is_unwritten: bool


class DeviceMemory:
    """Allocations with wide gaps, so that a pointer which runs past one still names that one."""

    def __init__(self) -> None:
        self.allocations: list[Allocation] = []  # in the order of their addresses

    @property
    def size(self) -> int:
        return sum(allocation.array.nbytes for allocation in self.allocations)

    def allocate(self, name: str, size: int, is_unwritten: bool) -> Allocation:
        """Zeros. As on the device, the size is rounded up to whole 32-byte blocks."""
        size = round_up(size, BLOCK_BYTES)
        pages = mmap.mmap(-1, size + 2 * REAL_GAP_BYTES, access=mmap.ACCESS_COPY)
        mapping = np.frombuffer(pages, np.uint8)
        address = host_address(mapping) + REAL_GAP_BYTES
        allocation = Allocation(name, address, mapping[REAL_GAP_BYTES:][:size], is_unwritten)
        bisect.insort(self.allocations, allocation, key=lambda each: each.address)
        return allocation

    def free(self, allocation: Allocation) -> None:
        self.allocations.remove(allocation)


def nearest(allocations: list[Allocation], address: int) -> Allocation | None:
    """The allocation that holds an address, or has it in one of its gaps."""
    before = bisect.bisect_right(allocations, address + REAL_GAP_BYTES, key=lambda a: a.address)
    if before == 0:
        return None
    found = allocations[before - 1]
    return found if address < found.address + found.array.nbytes + REAL_GAP_BYTES else None
