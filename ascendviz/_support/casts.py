"""Fast casts between the 16-bit floats and float32. NumPy's own go one element at a time."""

import ml_dtypes
import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array

_EVERY_FLOAT16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
_LEAST_NORMAL_FLOAT16 = 2.0**-14
_EXPONENT_BITS = np.uint32(0x7F800000)  # of a float32
_FRACTION_BITS = 23  # how many a float32 has


def widen_float16(values: Array, out: Array | None = None) -> Array:
    """float16 as float32. There are few enough to look each one up."""
    return _EVERY_FLOAT16.take(values.view(np.uint16), out=out, mode="wrap")


def widen(values: Array) -> Array:
    """``values.astype(np.float32)``, which is exact for the 16-bit floats."""
    if values.dtype == np.float16:
        return widen_float16(values)
    if values.dtype == ml_dtypes.bfloat16:  # it is the top half of a float32
        return np.left_shift(values.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    return values.astype(np.float32)


def narrow(values: Array, dtype: npt.DTypeLike) -> Array:
    """``values.astype(dtype)``, for float32 values.

    NumPy takes thirty times as long over a value that it must round to a subnormal float16, as
    many weights of a softmax are. Adding 0.75 and taking it away again does that rounding first.
    """
    if dtype == np.float16 and (is_tiny := np.abs(values) < _LEAST_NORMAL_FLOAT16).any():
        values = np.where(is_tiny, np.copysign(values + 0.75 - 0.75, values), values)
    return values.astype(dtype)


def round_away(values: Array, dtype: npt.DTypeLike) -> Array:
    """float32 to 16 bits as CAST_ROUND does it: to the nearest, and ties away from zero.

    NumPy rounds ties to even. Setting the last bit first moves a tie just away from zero, and
    changes the result for no other value.
    """
    nudged = (values.view(np.uint32) | np.isfinite(values)).view(np.float32)
    return narrow(nudged, dtype)


def round_weights(weights: Array, dtype: npt.DTypeLike) -> Array:
    """``widen(round_away(weights, dtype))`` for weights from 0 to 1, in place.

    Each weight is added to a large power of two, whose last bit is worth the weight's last bit
    in `dtype`. The addition rounds off the other bits. Then the power is subtracted again.
    """
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    bits = weights.view(np.uint32)
    power = (bits & _EXPONENT_BITS).view(np.float32)  # the power of two at or below each weight
    power.clip(np.float32(info.tiny), 1, out=power)  # all subnormals have the same last bit
    power *= np.float32(2 ** (_FRACTION_BITS - info.nmant))
    bits |= 1  # as in round_away
    weights += power
    weights -= power
    return weights
