"""Checks on an operator's arguments. Each returns the value in its plain form, or says the rule.

A number may also come as an array of one element, as it does in upstream's test files.

>>> whole_number("layer_id", np.array([7]), least=0)
7
"""

import math
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.model.global_memory import Placeholder

Tensor = Array | Placeholder  # a Placeholder has a shape and a type, but no values

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        return value.item()
    return value


def switch(name: str, value: object) -> int:
    """On or off. As in C, any whole number but 0 is on. Text is refused: "False" would be on."""
    value = _plain(value)
    if not isinstance(value, int):
        raise ValueError(f"{name} must be True or False, or a whole number, not {value!r}.")
    return value


def whole_number(
    name: str, value: object, least: int, most: float = math.inf, why: str = ""
) -> int:
    """A whole number from `least` to `most`. `why` is added to the error."""
    value = _plain(value)
    if type(value) is not int or not least <= value <= most:
        limits = f"at least {least:,}" if most == math.inf else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number, {limits}, not {value!r}. {why}".strip())
    return value


def whole_numbers(name: str, values: npt.ArrayLike | None, count: int | None = None) -> list[int]:
    """A flat list of whole numbers, none negative. It has `count` of them, if that is given."""
    array = np.asarray(values)
    has_length = array.size > 0 and array.shape == (count or array.size,)
    if not has_length or array.dtype.kind not in "iu" or array.min() < 0:
        raise ValueError(
            f"{name} must be a list of {count or 'one or more'} whole numbers, none negative, "
            f"not {np.array2string(array, threshold=8)}."
        )
    return list(array.tolist())


def real_number(name: str, value: object) -> float:
    """A number that float32 can hold."""
    value = _plain(value)
    if isinstance(value, int | float) and type(value) is not bool and abs(value) <= LARGEST_FLOAT32:
        return float(value)
    raise ValueError(f"{name} must be a finite float32 number, not {value!r}.")


def word(name: str, value: object) -> str:
    """A setting that is given by its name, such as a layout."""
    value = _plain(value)
    if not isinstance(value, str):
        raise ValueError(f"{name} must be a name, given as text, not {value!r}.")
    return value


def check_tensors(**tensors: object) -> None:
    for name, value in tensors.items():
        if not isinstance(value, np.ndarray | Placeholder):
            raise TypeError(f"{name} must be a NumPy array, not {type(value).__name__}.")


def float_type(name: str, dtype: npt.DTypeLike) -> np.dtype[Any]:
    """One of the two 16-bit types that the operators take."""
    for known in (np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)):
        if dtype == (known.name if isinstance(dtype, str) else known):
            return known
    raise ValueError(f"{name} must be float16 or bfloat16, not {dtype}.")
