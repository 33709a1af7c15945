"""An operand of a vector instruction: the elements that its lanes read or write, on any core.

`walks` explains *lane*, *repeat* and *mask*. A *walk* says which element each lane reaches.
"""

from functools import cached_property

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.vector.walks import Walk, elements, overlaps_partly, overtakes
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.checks.leftovers import MARKED
from ascendviz.model.footprint import Footprint


class Lanes:
    """One operand.

    `memory` has a row for each core, from the tensor's start to the walk's last element. `offset`
    is the tensor's first byte in a core's memory, and `footprints` are the bytes that it touches.
    """

    def __init__(self, memory: Array, walk: Walk, offset: int, footprints: list[Footprint]) -> None:
        self.memory, self.walk, self.offset, self.footprints = memory, walk, offset, footprints

    def get(self, row: int) -> Array:
        """A flat copy of one core's values in the lanes that are on, repeat by repeat."""
        if self.grid is None:
            return np.take(self.memory[row], elements(self.walk))
        flat: Array = self.grid[row].flatten()
        return flat

    def put(self, row: int, values: Array) -> None:
        """Write one core's values, given in the order that `get` returns."""
        if self.grid is None:
            self.memory[row][elements(self.walk)] = values
        else:
            self.grid[row] = values.reshape(self.grid.shape[1:])

    @cached_property
    def grid(self) -> Array | None:
        """A view of the lanes that are on, or None if they are not evenly spaced.

        A view is much quicker to use than an array of indices.
        """
        walk = self.walk
        if walk.total is not None:  # the call gave a count of elements
            return self.memory if walk.is_one_run else None
        # A repeat's lanes lie side by side if its blocks do, or if it uses only one block.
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
        """A view of (core, repeat, *shape), or None unless the mask is the first few lanes."""
        walk, memory = self.walk, self.memory
        has_gaps = walk.mask & (walk.mask + 1)  # 0 only for a mask like 0b0111
        if has_gaps or not memory.size:
            return None
        shape = len(memory), walk.repeats, *shape
        strides = memory.strides[0], walk.repeat_bytes, *strides
        view: Array = np.lib.stride_tricks.as_strided(memory, shape, strides)
        return view

    def _marks(self, marks: Array) -> Array:
        """This tensor's part of a core's marks, as one unsigned integer for each element."""
        size = self.walk.itemsize
        return marks[self.offset :][: self.memory.shape[1] * size].view(f"u{size}")

    def are_marked(self, marks: Array) -> Array:
        """Which lanes are marked as holding no data of this kernel: see `checks.leftovers`."""
        marked: Array = self._marks(marks)[elements(self.walk)] != 0
        return marked

    def mark(self, marks: Array, which: Array) -> None:
        """Mark the lanes where `which` is true, and clear the marks of the other lanes."""
        all_bits = int.from_bytes(bytes([MARKED]) * self.walk.itemsize)
        own = self._marks(marks)
        own[elements(self.walk)] = which * own.dtype.type(all_bits)

    def coincides(self, other: "Lanes") -> bool:
        """Whether the two start at the same byte and have the same walk."""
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
            # Its rows do not overlap. So lanes share elements if they need more bytes than it has.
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
