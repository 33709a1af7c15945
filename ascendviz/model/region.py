"""One array in global memory (GM): its bytes, and the names of its elements."""

import math
import operator
from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.model.footprint import Footprint, Runs, name_runs
from ascendviz.model.local_memory import POISON
from ascendviz.tiling import ceil_div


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


class Region:
    """One array in GM."""

    def __init__(self, number: int, name: str, array: Array | Placeholder) -> None:
        self.number, self.name, self.array = number, name, array
        self.size = array.nbytes
        self.address = 0
        self.bytes = np.empty(0, np.uint8) if isinstance(array, Placeholder) else bytes_of(array)
        self.has_values = not isinstance(array, Placeholder)
        self.is_writable = self.bytes.flags.writeable
        self.is_output = False  # if so, it starts unwritten
        self.is_saved = False  # whether a relaunch has its first bytes
        self.allocation = number  # the lowest region in the allocation that holds it

    def read(self, offset: int, shape: Footprint) -> Array:
        """The bytes of `shape` at `offset`. Those outside the array read as poison."""
        if (view := self._view(offset, shape)) is not None:
            return view
        where, inside = self._clip(offset, shape)
        rows = np.full(where.shape, POISON, np.uint8)
        rows[inside] = self.bytes[where[inside]]
        return rows

    def write(self, offset: int, shape: Footprint, rows: Array) -> None:
        """Store `rows` at `offset`. Bytes outside the array are dropped."""
        if (view := self._view(offset, shape)) is not None:
            view[...] = rows
        else:
            where, inside = self._clip(offset, shape)
            self.bytes[where[inside]] = rows[inside]

    def _view(self, offset: int, shape: Footprint) -> Array | None:
        """The bytes of `shape` at `offset`, if all are inside the array."""
        start, length, pitch, rows = shape
        start += offset
        end = start + (rows - 1) * pitch + length
        if offset < 0 or end > self.size:
            return None
        # One row is the usual case, and a slice is several times quicker to make.
        return self.bytes[None, start:end] if rows == 1 else shape.view(self.bytes, offset)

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
        flat = np.concatenate(
            [np.arange(start // size, ceil_div(end, size)) for start, end in runs]
        )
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
