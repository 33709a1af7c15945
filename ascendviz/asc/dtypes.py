"""Element types, and the stand-in for a value that a ``values=False`` run did not compute."""

import operator
from typing import Any, NoReturn

import ml_dtypes
import numpy as np
import numpy.typing as npt

from ascendviz.model.findings import BadArgument

__all__ = [
    "DataType",
    "bfloat16",
    "float16",
    "float32",
    "float_",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class DataType:
    """An element type. NumPy accepts one wherever it takes a dtype."""

    def __init__(self, dtype: npt.DTypeLike) -> None:
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.name = self.dtype.name
        self.itemsize = self.dtype.itemsize
        self._is_float = "float" in self.name

    def sizeof(self) -> int:
        """Bytes per element."""
        return self.itemsize

    def is_float(self) -> bool:
        """Whether it is a floating-point type."""
        return self._is_float

    def is_int(self) -> bool:
        """Whether it is an integer type."""
        return not self.is_float()

    def __repr__(self) -> str:
        return self.name


float16 = half = DataType(np.float16)
bfloat16 = DataType(ml_dtypes.bfloat16)
float32 = float_ = DataType(np.float32)
int8, uint8 = DataType(np.int8), DataType(np.uint8)
int16, uint16 = DataType(np.int16), DataType(np.uint16)
int32 = int_ = DataType(np.int32)
uint32 = DataType(np.uint32)
int64, uint64 = DataType(np.int64), DataType(np.uint64)

FLOATS = (float16, float32)  # those that the vector unit calculates in: bfloat16 is not one
NUMBERS = (*FLOATS, int16, int32)
BY_NUMPY = {
    known.dtype: known for known in (*NUMBERS, bfloat16, int8, uint8, uint16, uint32, int64, uint64)
}


def check_dtype(dtype: object) -> DataType:
    if not isinstance(dtype, DataType):
        raise BadArgument(f"{dtype!r} is not a type such as `asc.float32`.")
    return dtype


class Unknown:
    """A value that was skipped. Arithmetic on it is fine; a decision cannot be made."""

    def _refuse(self) -> NoReturn:
        raise BadArgument(
            "The kernel branches or indexes on a computed value, which values=False skips.",
            "Launch with values=True.",
        )

    __bool__ = __index__ = __int__ = __float__ = _refuse

    def cast(self, _: object) -> "Unknown":
        return self

    ceildiv = cast

    def __repr__(self) -> str:
        return "<not computed>"


UNKNOWN = Unknown()
_OPERATORS = "add sub mul truediv floordiv mod pow and or xor lshift rshift lt le gt ge eq ne"
for _name in [*_OPERATORS.split(), "neg", "abs"]:
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Unknown, _method, lambda *_: UNKNOWN)


def to_scalar(value: Any, dtype: DataType) -> Any:
    """`value` as the chip would hold it in `dtype`."""
    if type(value) is float and dtype._is_float:  # the usual case
        return dtype.dtype.type(value)
    if value is UNKNOWN:
        return value
    if hasattr(value, "as_operand"):  # a run-time scalar
        value = value.as_operand(dtype)
    try:
        return dtype.dtype.type(float(value + 0) if dtype.is_float() else int(value + 0))
    except (TypeError, ValueError, OverflowError):
        raise BadArgument(f"{value!r} is not a number that `{dtype}` can hold.") from None


def whole(name: str, value: Any, low: int = 0, high: int = 2**31 - 1) -> int:
    """An argument that must be a whole number from `low` to `high`."""
    if type(value) is int and low <= value <= high:
        return value
    try:
        number = operator.index(value)
    except TypeError:
        remedy = "Divide with // rather than /." if isinstance(value, float) else ""
        message = f"{name} must be a whole number, not {value!r}."
        raise BadArgument(message, remedy) from None
    if not low <= number <= high:
        raise BadArgument(f"{name} is {number:,}; it must be {low:,} to {high:,}.")
    return number
