"""`reciprocal` and `rsqrt` are estimates from a table, good to about 1 part in 500.

Huawei does not publish the tables. These are those of Arm's FRECPE and FRSQRTE, which give every
example on hicann/asc-devkit's pages for the two calls. Each entry is the result for the middle of
a small interval, rounded to 9 bits.
"""

import numpy as np

from ascendviz._support.types import Array

_STEPS = 512  # intervals between 0 and 1
_RESULT_STEPS = 256  # a result is 1 to 2, in steps of 1/256


def _rounded(values: Array) -> Array:
    rounded: Array = np.floor(values * _RESULT_STEPS + 0.5) / _RESULT_STEPS
    return rounded


def _middle(fraction: Array, steps: Array | int) -> Array:
    middle: Array = (np.floor(fraction * steps) + 0.5) / steps
    return middle


def reciprocal(x: Array, out: Array) -> None:
    """Write an estimate of 1 / x.

    >>> out = np.empty(2, np.float32)
    >>> reciprocal(np.float32([1, -3]), out); out.tolist()
    [0.998046875, -0.3330078125]
    """
    exact = x.astype(np.float64)
    fraction, exponent = np.frexp(np.abs(exact))  # the fraction is 0.5 to 1
    estimate = np.copysign(np.ldexp(_rounded(1 / _middle(fraction, _STEPS)), -exponent), exact)
    out[:] = np.where(np.isfinite(exact) & (exact != 0), estimate, 1 / exact)


def rsqrt(x: Array, out: Array) -> None:
    """Write an estimate of 1 / sqrt(x)."""
    exact = x.astype(np.float64)
    fraction, exponent = np.frexp(exact)
    is_odd = exponent % 2 == 1  # only an even exponent can be halved
    fraction, exponent = np.where(is_odd, fraction / 2, fraction), exponent + is_odd
    middle = _middle(fraction, np.where(is_odd, _STEPS, _STEPS // 2))
    estimate = np.ldexp(_rounded(middle**-0.5), -exponent // 2)
    out[:] = np.where(np.isfinite(exact) & (exact > 0), estimate, 1 / np.sqrt(exact))
