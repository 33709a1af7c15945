"""How far a float32 sum can be from the exact sum, whatever the order of adding.

A device adds in an order that we do not know. Every tolerance of every operator starts here.

>>> print(f"{sum_error(4096, total=16.0, magnitude=164.0):.4f}")
0.0011
"""

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array

ROUNDING = 2.0**-24  # the most that one float32 operation is off by, relative to its result
# What a softmax's own steps add to a term's error: the subtraction, the chip's exp, and rescales.
# The vendor publishes no figure for exp, so this is an assumption.
SOFTMAX_ERROR = 128 * ROUNDING


def sum_error(count: npt.ArrayLike, total: npt.ArrayLike, magnitude: npt.ArrayLike) -> Array:
    """The error to allow in `total`, a sum of `count` terms whose sizes add up to `magnitude`.

    In the worst case, every addition rounds in the same direction, and the error is
    ``count * ROUNDING * magnitude``. For thousands of terms that is wide enough to hide real
    mistakes, and it does not happen. So this allows for the two things that do happen:

    - Roundings go up and down at random, and add up as the square root of their number. The
      worst order is all negative terms first. The factor 1.5 is six standard deviations of it.
    - Terms that are alike, as in a tensor filled with one value, do round in the same direction.
      That matters only for the share of the terms that do not cancel.
    """
    count, total, magnitude = np.asarray(count, np.float32), np.abs(total), np.asarray(magnitude)
    at_random = 1.5 * np.sqrt(count) * ROUNDING * magnitude
    not_cancelled = total / np.maximum(magnitude, np.finfo(np.float32).tiny)  # never 0 / 0
    in_one_direction = count * not_cancelled * (ROUNDING / 2) * total
    error: Array = at_random + in_one_direction
    return error


def widest_gap(value: Array, low: Array, high: Array) -> Array:
    """The tolerance around `value` that reaches both ends of a range."""
    gap: Array = np.maximum(high - value, value - low)
    return gap
