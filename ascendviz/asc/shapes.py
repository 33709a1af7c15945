"""Small arrays of scalars, and the shape with which a tensor can be labelled."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from ascendviz.asc.dtypes import DataType, check_dtype
from ascendviz.asc.scalars import number

__all__ = ["DataFormat", "ShapeInfo", "array", "get_shape_size"]


class DataFormat(IntEnum):
    """The layout that a `ShapeInfo` names."""

    ND = 0
    NZ = 1
    NCHW = 2
    NC1HWC0 = 3
    NHWC = 4


def array(
    dtype: DataType, length_or_values: int | Sequence[float], fill_value: float | None = None
) -> list[Any]:
    """Scalars of one type, which a kernel can index at run time."""
    if isinstance(length_or_values, int):
        length_or_values = [fill_value or 0] * length_or_values
    return [number(value, check_dtype(dtype)) for value in length_or_values]


class ShapeInfo:
    """A tensor's shape, and its shape before padding. No instruction reads it."""

    _fields = ("shape", "original_shape")  # what C++ sends

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        original_shape: Sequence[int] | None = None,
        data_format: DataFormat | None = None,
    ) -> None:
        self.lengths = tuple(shape or ())
        self.original_lengths = tuple(original_shape or self.lengths)
        self.data_format = data_format or DataFormat.ND

    def shape(self, dim: int) -> int:
        """The length of one axis."""
        return self.lengths[dim]

    def original_shape(self, dim: int) -> int:
        """The length of one axis before padding."""
        return self.original_lengths[dim]


def get_shape_size(shape_info: ShapeInfo) -> int:
    """The product of its lengths."""
    return math.prod(shape_info.lengths)
