"""16-bit floats to and from float32. NumPy's own casts work one element at a time, and are slow."""

from typing import Any

import ml_dtypes
import numpy as np

from ascendviz._support.types import Array

_EVERY_FLOAT16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
_EXPONENT = np.uint32(0x7F800000)


def widen(values: Array) -> Array:
    """``values.astype(np.float32)``. A bfloat16 is the top half of a float32."""
    if values.dtype == np.float16:
        return _EVERY_FLOAT16.take(values.view(np.uint16), mode="wrap")
    if values.dtype == ml_dtypes.bfloat16:
        return np.left_shift(values.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    return values.astype(np.float32)


def round_away(values: Array, dtype: Any) -> Array:
    """float32 to 16 bits as CAST_ROUND does it. Setting the last bit breaks ties away from 0."""
    nudged: Array = (values.view(np.uint32) | np.isfinite(values)).view(np.float32).astype(dtype)
    return nudged


def round_weights(weights: Array, dtype: Any) -> Array:
    """``widen(round_away(weights, dtype))`` for weights from 0 to 1, in place.

    Adding a large enough power of two pushes the unwanted bits off the end.
    """
    info, bits = ml_dtypes.finfo(dtype), weights.view(np.uint32)  # type: ignore[no-untyped-call]
    large = (bits & _EXPONENT).view(np.float32)
    large.clip(np.float32(info.tiny), 1, out=large)
    large *= np.float32(2 ** (23 - info.nmant))
    bits |= 1
    weights += large
    weights -= large
    return weights
