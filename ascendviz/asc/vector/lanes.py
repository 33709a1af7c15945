"""An operand of a vector instruction: the values under its lanes, on any core."""

from functools import cached_property

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.vector.walks import Walk, elements, overlaps_partly, overtakes
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.checks.leftovers import MARKED
from ascendviz.model.footprint import Footprint


class Lanes:
    """`memory` has a row for each core, from the tensor's start to the walk's last element."""

    def __init__(self, memory: Array, walk: Walk, offset: int, footprints: list[Footprint]) -> None:
        self.memory, self.walk, self.offset, self.footprints = memory, walk, offset, footprints

    def get(self, row: int) -> Array:
        """A copy of the values under the lanes that are on, repeat by repeat."""
        if self.grid is None:
            return np.take(self.memory[row], elements(self.walk))
        return np.array(self.grid[row], order="C").ravel()

    def put(self, row: int, values: Array) -> None:
        if self.grid is None:
            self.memory[row][elements(self.walk)] = values
        else:
            self.grid[row] = values.reshape(self.grid.shape[1:])

    @cached_property
    def grid(self) -> Array | None:
        """The lanes that are on as a view, if they are evenly spaced. That is much quicker."""
        walk = self.walk
        if walk.total is not None:
            return self.memory if walk.is_one_run else None
        if walk.block_stride == 1 or walk.mask.bit_count() * walk.itemsize <= BLOCK_BYTES:
            return self._strided((walk.mask.bit_count(),), (walk.itemsize,))
        return self.by_block

    @cached_property
    def by_block(self) -> Array | None:
        """The lanes as a view of (core, repeat, block, element), if they fill whole blocks."""
        walk, per_block = self.walk, BLOCK_BYTES // self.walk.itemsize
        blocks, rest = divmod(walk.mask.bit_count(), per_block)
        if rest or walk.total is not None:
            return None
        return self._strided((blocks, per_block), (walk.block_stride * BLOCK_BYTES, walk.itemsize))

    def _strided(self, shape: tuple[int, ...], strides: tuple[int, ...]) -> Array | None:
        walk, memory = self.walk, self.memory
        has_gaps = walk.mask & (walk.mask + 1)  # otherwise the mask is the first few lanes
        if has_gaps or not memory.size:
            return None
        shape = len(memory), walk.repeats, *shape
        strides = memory.strides[0], walk.repeat_bytes, *strides
        view: Array = np.lib.stride_tricks.as_strided(memory, shape, strides)
        return view

    def _marks(self, marks: Array) -> Array:
        size = self.walk.itemsize
        return marks[self.offset :][: self.memory.shape[1] * size].view(f"u{size}")

    def are_marked(self, marks: Array) -> Array:
        """Which lanes hold leftovers: see `checks.leftovers`."""
        marked: Array = self._marks(marks)[elements(self.walk)] != 0
        return marked

    def mark(self, marks: Array, which: Array) -> None:
        all_bits = int.from_bytes(bytes([MARKED]) * self.walk.itemsize)
        own = self._marks(marks)
        own[elements(self.walk)] = which * own.dtype.type(all_bits)

    def coincides(self, other: "Lanes") -> bool:
        return (self.offset, self.walk) == (other.offset, other.walk)

    def meets(self, other: "Lanes") -> bool:
        """Whether the two share a byte."""
        return any(mine.overlaps(theirs) for mine in self.footprints for theirs in other.footprints)

    @property
    def meets_itself(self) -> bool:
        """Whether two lanes are the same element, as with a stride of 0."""
        walk = self.walk
        if walk.total is not None:
            return not walk.is_one_run and len(np.unique(elements(walk))) < walk.total
        if len(self.footprints) == 1 and self.footprints[0].pitch >= self.footprints[0].length:
            size = self.footprints[0].length * self.footprints[0].rows
            return size < walk.repeats * walk.mask.bit_count() * walk.itemsize
        return len(np.unique(elements(walk))) < len(elements(walk))

    def overtakes(self, src: "Lanes") -> bool:
        """Whether one repeat writes here what a later one reads from `src`."""
        if (self.walk.is_one_run and self.coincides(src)) or not self.meets(src):
            return False
        return overtakes(self.walk, src.walk, self.offset - src.offset)

    def overlaps_partly(self, src: "Lanes") -> bool:
        """Whether, within one repeat, the two share some elements without being the same."""
        if self.coincides(src) or not self.meets(src):
            return False
        return overlaps_partly(self.walk, src.walk, self.offset - src.offset)
