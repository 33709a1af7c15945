"""What BatchMatrixPadding computes: matrices of different sizes, in a layout and padded with 0.

Each matrix arrives in a *slot*, and all slots have one size. The matrix is its slot's top left
*corner*. `ascendviz.layouts` explains the layouts, such as Zz and Nz.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ascendviz import layouts
from ascendviz._support.room import require_room
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.layouts import Layout, Pair
from ascendviz.ops.batch_padding.inputs import Inputs
from ascendviz.ops.chunks import for_each
from ascendviz.tiling import round_up


def definition(corner: Array, target: Layout) -> Array:
    """One matrix's output: each element goes to its offset in the layout, and the rest is 0."""
    padded = np.zeros(target.size, corner.dtype)
    for row, column in np.ndindex(corner.shape):
        padded[target.offset(row, column)] = corner[row, column]
    return padded


def destination(layout: str, shape: Pair, slot: Pair, tile: Pair) -> Layout:
    """Where a matrix of `shape` goes.

    In RowMajor, the distance from row to row is the slot's width, rounded up to a multiple of the
    tile's. ColumnMajor does the same for columns. The others have as many tiles as `shape` needs.
    """
    if layout == "RowMajor":
        return layouts.row_major(shape, round_up(slot[1], tile[1]))
    if layout == "ColumnMajor":
        return layouts.column_major(shape, round_up(slot[0], tile[0]))
    return layouts.named(layout, shape, tile)


#: For each layout, upstream's two arguments: whether the slots are column-major, and paddingDir.
LAYOUTS = {
    "RowMajor": (False, 0),
    "Zz": (False, 1),
    "Nz": (False, 2),
    "ColumnMajor": (True, 0),
    "Nn": (True, 1),
    "Zn": (True, 2),
}


class Outputs(NamedTuple):
    """What one call produces."""

    padded: list[Array | None]  #: a flat array for each matrix, or None if it was skipped


@takes_torch_tensors
def reference(
    slots: Array,
    shapes: npt.ArrayLike,
    layout: str,
    tile: Pair,
    is_padding: npt.ArrayLike | None = None,
) -> Outputs:
    """Pad a batch. It gives what `definition` gives, but copies whole tiles at a time.

    :param slots: (batch, M, N), float16, indexed by row and column whatever the layout.
    :param shapes: (batch, 2): the rows and columns of each slot that are valid. Either may be 0.
    :param layout: one of `LAYOUTS`, or CANN's or catlass's name for it.
    :param is_padding: (batch,): 0 skips a matrix, whose shape is then ignored. By default, all 1.
    """
    inputs = Inputs(slots, shapes, layout, tile, is_padding)
    layout = layouts.canonical(inputs.layout)
    targets = {
        matrix: destination(layout, shape, inputs.slot, inputs.tile)
        for matrix, shape in inputs.chosen.items()
    }
    size_bytes = slots.itemsize * sum(target.size for target in targets.values())
    require_room("The padded batch", size_bytes, "Use a smaller tile, or fewer matrices at a time.")
    padded: list[Array | None] = [None] * len(slots)

    def pad(matrix: int) -> None:
        m, n = inputs.chosen[matrix]
        padded[matrix] = targets[matrix].pack(slots[matrix, :m, :n])

    for_each(pad, targets)
    return Outputs(padded)
