"""Whether the elements of two arrays of one shape and type differ, and by how much."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from ascendviz._support.types import Array

PIECE = 1 << 16  # elements


def in_pieces(function: Callable[..., Array], *arrays: Array) -> Array:
    """An element-wise function of flat arrays, without float64 copies of the whole of them."""
    starts = range(0, max(1, len(arrays[0])), PIECE)
    pieces = ([array[start : start + PIECE] for array in arrays] for start in starts)
    return np.concatenate([function(*piece) for piece in pieces])


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == ml_dtypes.bfloat16


def differs(got: Array, want: Array) -> Array:
    """Where the bits differ. NaNs are all equal, and -0.0 is not 0.0."""
    bits = f"u{got.itemsize}"
    wrong = np.asarray(got.view(bits) != want.view(bits))
    with np.errstate(invalid="ignore"):
        wrong[wrong] = ~(np.isnan(got[wrong]) & np.isnan(want[wrong]))
    return wrong


@np.errstate(invalid="ignore", over="ignore")
def distance(got: Array, want: Array) -> Array:
    """``abs(got - want)``. Two NaNs, or equal infinities, are 0 apart; else infinitely far."""
    if not is_float(got.dtype):  # subtract first: float64 cannot tell large neighbours apart
        high, low = np.maximum(got, want).astype(np.uint64), np.minimum(got, want).astype(np.uint64)
        return np.asarray(high - low, float)
    got, want = got.astype(float), want.astype(float)
    is_same = (got == want) | (np.isnan(got) & np.isnan(want))
    return np.where(is_same, 0, np.where(np.isnan(got - want), np.inf, abs(got - want)))


@np.errstate(invalid="ignore")
def last_place(values: Array) -> Array:
    """What the last bit of each value is worth: one *ulp*.

    >>> last_place(np.array([1, 3, 2048], np.float16)).tolist() == [2**-10, 2**-9, 2]
    True
    """
    if not is_float(values.dtype):
        return np.ones(values.shape)
    info = ml_dtypes.finfo(values.dtype)  # type: ignore[no-untyped-call]
    size = np.nan_to_num(abs(values.astype(float))).clip(float(info.tiny), float(info.max))
    _, exponent = np.frexp(size)  # size is from 2 ** (exponent - 1) up to 2 ** exponent
    worth: Array = np.ldexp(1.0, exponent - 1 - info.nmant)
    return worth


@np.errstate(over="ignore")
def error_in_ulps(got: Array, want: Array) -> Array:
    errors: Array = distance(got, want) / last_place(want)
    return errors.astype(np.float32)
