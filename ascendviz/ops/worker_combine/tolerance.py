"""How far a device's `y` may be from the reference's, if it adds the rows in another order."""

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.types import Array
from ascendviz.ops.chunks import ELEMENTS, for_each, slices
from ascendviz.ops.rounding_error import ROUNDING, sum_error, widest_gap


def tolerance(rows: Array, scales: Array, y: Array) -> Array:
    """The error to allow in each element of `y`, the reference's result for these rows.

    It is 0 except where the sum is so near to halfway between two 16-bit values that float32's
    rounding decides between them, or where the terms almost cancel.
    """
    _, count, hidden = rows.shape
    all_scales = np.pad(scales, [(0, 0), (0, 1)], constant_values=1)  # the shared expert's is 1
    allowed = np.empty(y.shape, np.float32)

    def bound(some: slice) -> None:
        terms = widen(rows[some]).astype(float) * all_scales[some, :, None]
        total, magnitude = terms.sum(axis=1), abs(terms).sum(axis=1)
        error = sum_error(count, total, magnitude) + ROUNDING * magnitude  # the products round too
        low, high = (widen(end.astype(y.dtype)) for end in (total - error, total + error))
        allowed[some] = widest_gap(widen(y[some]), low, high)

    for_each(bound, slices(len(rows), ELEMENTS // (count * hidden)))
    return allowed
