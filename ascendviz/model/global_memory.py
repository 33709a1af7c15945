"""Global memory (GM): the caller's NumPy arrays, given addresses in one address space.

Nothing is copied in or out: a kernel reads and writes the arrays themselves.
"""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.model.footprint import Footprint, Runs, name_runs
from ascendviz.model.local_memory import POISON
from ascendviz.tiling import round_up

FIRST_ADDRESS = 1 << 32  # far from zero, so that a null or truncated pointer hits nothing
ALIGNMENT = 512
COPY_EARLY_BYTES = 16 << 20  # a larger array is saved for a relaunch only if it is written


class Placeholder:
    """A shape and a dtype, standing in for an array in a launch with ``values=False``."""

    def __init__(self, shape: int | tuple[int, ...], dtype: npt.DTypeLike) -> None:
        self.shape = tuple(map(operator.index, np.atleast_1d(shape)))
        self.dtype = np.dtype(dtype)
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        if any(length < 0 for length in self.shape):
            raise ValueError(f"A shape cannot be negative: {self.shape}.")

    def __repr__(self) -> str:
        return f"Placeholder({self.shape}, {self.dtype})"


@dataclass(frozen=True, eq=False)
class Pointer:
    """An array that a kernel reaches through an address stored in another.

    The launch writes the address of `target`, as 64 bits, at byte `offset` of `holder`.
    """

    name: str
    target: Array | Placeholder
    holder: Array
    offset: int


class Region:
    """One array in GM."""

    def __init__(self, number: int, name: str, array: Array | Placeholder) -> None:
        self.number, self.name, self.array = number, name, array
        self.size = array.nbytes
        self.address = 0
        self.bytes = np.empty(0, np.uint8) if isinstance(array, Placeholder) else bytes_of(array)
        self.has_values = not isinstance(array, Placeholder)
        self.is_writable = self.bytes.flags.writeable
        self.bypasses_l2 = [False, False]  # when read, and when written
        self.is_output = False  # if so, it starts unwritten
        self.allocation = number  # the lowest region in the allocation that holds it
        self.first_bytes: Array | None = None

    def read(self, offset: int, shape: Footprint) -> Array:
        """The bytes of `shape` at `offset`. Those outside the array read as poison."""
        if offset >= 0 and offset + shape.end <= self.size:
            return shape.view(self.bytes, offset)
        where, inside = self._clip(offset, shape)
        rows = np.full(where.shape, POISON, np.uint8)
        rows[inside] = self.bytes[where[inside]]
        return rows

    def write(self, offset: int, shape: Footprint, rows: Array) -> None:
        """Store `rows` at `offset`. Bytes outside the array are dropped."""
        if offset >= 0 and offset + shape.end <= self.size:
            shape.view(self.bytes, offset)[:] = rows
        else:
            where, inside = self._clip(offset, shape)
            self.bytes[where[inside]] = rows[inside]

    def _clip(self, offset: int, shape: Footprint) -> tuple[Array, Array]:
        where = offset + np.arange(shape.rows)[:, None] * shape.pitch + np.arange(shape.length)
        return where, (where >= 0) & (where < self.size)

    def elements(self, start: int, end: int) -> str:
        """Bytes `start` to `end`, as the array's owner would index them.

        >>> y = Region(0, "y", np.zeros((4, 8), np.float16))
        >>> y.elements(18, 20), y.elements(16, 48), y.elements(64, 80), y.elements(8, 24)
        ('y[1, 1]', 'y[1:3, 0:8]', 'y[4, 0:8]', 'y[0, 4] to y[1, 3]')
        """
        return self.elements_in([(start, end)])

    def elements_in(self, runs: Runs) -> str:
        """Likewise for several runs of bytes: as one slice, if they make a rectangle.

        >>> Region(0, "y", np.zeros((4, 8), np.float16)).elements_in([(16, 26), (32, 42)])
        'y[1:3, 0:5]'
        """
        size = self.array.dtype.itemsize
        flat = np.concatenate([np.arange(start // size, -(-end // size)) for start, end in runs])
        index = np.array(self._index(flat if len(flat) else np.array([runs[0][0] // size])))
        low, high = index.min(axis=1).tolist(), (index.max(axis=1) + 1).tolist()

        def at(parts: Iterable[object]) -> str:
            return f"{self.name}[{', '.join(map(str, parts))}]"

        if math.prod(map(operator.sub, high, low)) == index.shape[1]:
            return at(a if b == a + 1 else f"{a}:{b}" for a, b in zip(low, high, strict=True))
        if len(runs) > 1:
            return name_runs(runs, self.elements)
        return f"{at(index[:, 0])} to {at(index[:, -1])}"

    def _index(self, flat: Array) -> list[Array]:
        # Not np.unravel_index: an index past the end must carry on along the first axis.
        index = []
        for length in reversed(self.array.shape[1:]):
            flat, position = divmod(flat, length or 1)
            index.append(position)
        return [flat, *reversed(index)]


def bytes_of(array: Array) -> Array:
    """The bytes of a contiguous array, shared with it."""
    return np.asarray(array).reshape(-1).view(np.uint8)


def host_address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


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
        self.size = 0
        for group in self._overlapping_groups():
            base = host_address(group[0].bytes)
            for region in group:
                region.address = FIRST_ADDRESS + self.size + host_address(region.bytes) - base
                region.allocation = group[0].number
            end = max(region.address + region.size for region in group) - FIRST_ADDRESS
            self.size = round_up(end, ALIGNMENT) + ALIGNMENT  # a gap before the next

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

    def sharing(self, region: Region) -> list[Region]:
        """The regions in one allocation with `region`, itself included."""
        return [other for other in self.regions if other.allocation == region.allocation]

    def keep_first_bytes(self, region: Region) -> None:
        """Save what an allocation holds, before anything changes it."""
        if region.first_bytes is None:
            for member in self.sharing(region):
                member.first_bytes = member.bytes.copy()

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
        """The region that an address points into."""
        return next((r for r in self.regions if r.address <= address <= r.address + r.size), None)

    def first_arrays(self) -> dict[str, Array | Placeholder]:
        """New arrays that hold what these held at the launch, and overlap as these do."""
        arrays = {region.name: region.array for region in self.regions}
        for first in self.regions:
            if first.allocation == first.number and not isinstance(first.array, Placeholder):
                end = max(region.address + region.size for region in self.sharing(first))
                allocation = np.empty(end - first.address, np.uint8)
                for region in self.sharing(first):
                    part = allocation[region.address - first.address :][: region.size]
                    part[:] = region.bytes if region.first_bytes is None else region.first_bytes
                    arrays[region.name] = part.view(region.array.dtype).reshape(region.array.shape)
        return arrays
