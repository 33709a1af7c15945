"""What BatchMatrixPadding computes: each chosen corner, packed in a layout and padded with 0."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ascendviz import layouts
from ascendviz._support.room import require_room
from ascendviz._support.types import Array
from ascendviz.layouts import Layout, Pair
from ascendviz.ops.chunks import for_each
from ascendviz.tiling import round_up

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


def destination(layout: str, shape: Pair, slot: Pair, tile: Pair) -> Layout:
    """Where a matrix of `shape` goes. A pitch follows the slot; tiles follow the matrix."""
    if layout == "RowMajor":
        return layouts.row_major(shape, round_up(slot[1], tile[1]))
    if layout == "ColumnMajor":
        return layouts.column_major(shape, round_up(slot[0], tile[0]))
    return layouts.named(layout, shape, tile)


def reference(
    slots: Array,
    shapes: npt.ArrayLike,
    layout: str,
    tile: Pair,
    is_padding: npt.ArrayLike | None = None,
) -> Outputs:
    """Pad a batch.

    :param slots: (batch, M, N), float16, indexed by row and column whatever the layout.
    :param shapes: (batch, 2): the rows and columns of each slot that are valid. Either may be 0.
    :param layout: one of `LAYOUTS`, or CANN's or catlass's name for it.
    :param is_padding: (batch,): 0 skips a matrix, whose shape is then ignored. By default, all 1.
    """
    chosen = check_batch(slots, shapes, is_padding)
    slot, tile = check_pair("A slot", slots.shape[1:]), check_pair("tile", tile)
    layout = layouts.canonical(layout)
    padded: list[Array | None] = [None] * len(slots)
    targets = {matrix: destination(layout, shape, slot, tile) for matrix, shape in chosen.items()}
    size = 2 * sum(target.size for target in targets.values())
    require_room("The padded batch", size, "Use a smaller tile, or fewer matrices at a time.")

    def pad(matrix: int) -> None:
        m, n = chosen[matrix]
        padded[matrix] = targets[matrix].pack(slots[matrix, :m, :n])

    for_each(pad, chosen)
    return Outputs(padded)


def check_pair(name: str, pair: Any) -> Pair:
    if np.shape(pair) != (2,) or not all(isinstance(n, Integral) and int(n) > 0 for n in pair):
        raise ValueError(f"{name} must be (rows, columns), each at least 1, not {pair!r}.")
    return int(pair[0]), int(pair[1])


def check_batch(slots: Any, shapes: Any, is_padding: Any) -> dict[int, Pair]:
    """Refuse what the operator cannot take. Returns the shape of each matrix that is chosen."""
    if not hasattr(slots, "dtype"):
        raise TypeError(f"slots must be a NumPy array, not {type(slots).__name__}.")
    if len(slots.shape) != 3 or slots.dtype != np.float16:
        raise ValueError(
            f"slots must be float16 of shape (batch, M, N), not {slots.dtype} of {slots.shape}."
        )
    batch, slot = slots.shape[0], slots.shape[1:]
    shapes = np.asarray(shapes) if np.size(shapes) else np.empty((0, 2), int)
    if shapes.shape != (batch, 2) or shapes.dtype.kind not in "iu":
        raise ValueError(
            f"shapes must be whole numbers of shape {(batch, 2)}, not {shapes.dtype} of "
            f"{shapes.shape}."
        )
    flags = np.ones(batch) if is_padding is None else np.asarray(is_padding)
    if flags.shape != (batch,) or flags.dtype.kind not in "biuf":
        raise ValueError(f"is_padding must be {batch} numbers, not {flags.dtype} of {flags.shape}.")
    chosen = {b: (m, n) for b, (m, n) in enumerate(shapes.tolist()) if flags[b]}
    for matrix, (m, n) in chosen.items():
        if not (0 <= m <= slot[0] and 0 <= n <= slot[1]):
            raise ValueError(f"Matrix {matrix} is {m} x {n}, which does not fit a slot of {slot}.")
    return chosen
