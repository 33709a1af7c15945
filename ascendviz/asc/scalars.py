"""Run-time scalars: numbers that have a type, and calculate as they do under pyasc.

>>> from ascendviz import asc
>>> asc.number(2**24, asc.float32) + 1, asc.number(-7, asc.int32) // 2
(16777216.0, -3)

`number` always gives a `Scalar`. A kernel's other numbers are Python's own, which is fast, unless
the launch has a `Compiler`. Then every value that pyasc knows only on the chip is a `Scalar` too.
"""

import math
import operator
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from numbers import Number
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from ascendviz.asc.dtypes import UNKNOWN, DataType, check_dtype, float32, int32, int64
from ascendviz.asc.frames import is_internal, site_of
from ascendviz.model.core import running
from ascendviz.model.findings import Kind
from ascendviz.tiling import ceil_div

__all__ = ["ceildiv", "number"]

T = TypeVar("T")
BIT = DataType(np.bool_)  # the type of a comparison's result
WIDEN = "Cast the first operand to a wider type, as in n.cast(asc.int64) * size."


def _divide(a: int, b: int) -> int:
    """Division as in C, which rounds towards zero."""
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def _remainder(a: int, b: int) -> int:
    return a - b * _divide(a, b)


Operator = Callable[[Any, Any], Any]
COMPARISONS: dict[str, Operator] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
BITWISE: dict[str, Operator] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
SHIFTS: dict[str, Operator] = {"<<": operator.lshift, ">>": operator.rshift}
_ON_PYTHON_NUMBERS: dict[str, Operator] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    **COMPARISONS,
    **BITWISE,
    **SHIFTS,
}
# pyasc has one division for each kind of number, and both / and // stand for it.
_ON_INTEGERS = _ON_PYTHON_NUMBERS | {"/": _divide, "//": _divide, "%": _remainder}
_ON_FLOATS: dict[str, Operator] = _ON_PYTHON_NUMBERS | {"//": operator.truediv, "%": np.fmod}


class Compiler(Protocol):
    """Stands for pyasc's compiler during one launch. It reports what pyasc would not accept."""

    def call_helper(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any: ...
    def check_operator(self, symbol: str, dtype: DataType, *operands: Any) -> None: ...
    def check_conversion(self, value: Any, dtype: DataType) -> None: ...
    def check_decision(self) -> None: ...
    def check_use_as_constant(self) -> None: ...


active_compiler: ContextVar[Compiler | None] = ContextVar("active_compiler", default=None)


def _method(symbol: str, is_reflected: bool = False) -> Callable[["Scalar", Any], Any]:
    """The method for one binary operator."""

    def method(self: "Scalar", other: Any) -> Any:
        other = other.item() if isinstance(other, np.generic) else other
        if not isinstance(other, Scalar | int | float):
            return NotImplemented
        left, right = (other, self) if is_reflected else (self, other)
        if is_internal(sys._getframe(1)):  # the model's own arithmetic is not the chip's
            return _ON_PYTHON_NUMBERS[symbol](untyped(left), untyped(right))
        return calculate(symbol, left, right)

    return method


class Scalar:
    """A number in a register of the scalar unit.

    It is not a subclass of `int`, because Python would then work out ``0.5 * n`` without it.
    """

    __slots__ = ("dtype", "value")

    def __init__(self, value: Any, dtype: DataType) -> None:
        self.value, self.dtype = value, dtype

    def cast(self, dtype: DataType) -> "Scalar":
        """The number as another type. An integer that does not fit keeps its low bits."""
        return Scalar(convert(self, check_dtype(dtype), may_wrap=True), dtype)

    def ceildiv(self, other: Any) -> Any:
        """The number divided by `other`, rounded up."""
        return ceildiv(self, other)

    def as_operand(self, dtype: DataType) -> Any:
        """The Python number that an instruction on elements of `dtype` receives."""
        return convert(self, dtype)

    __add__, __radd__ = _method("+"), _method("+", True)
    __sub__, __rsub__ = _method("-"), _method("-", True)
    __mul__, __rmul__ = _method("*"), _method("*", True)
    __truediv__, __rtruediv__ = _method("/"), _method("/", True)
    __floordiv__, __rfloordiv__ = _method("//"), _method("//", True)
    __mod__, __rmod__ = _method("%"), _method("%", True)
    __pow__, __rpow__ = _method("**"), _method("**", True)
    __lshift__, __rlshift__ = _method("<<"), _method("<<", True)
    __rshift__, __rrshift__ = _method(">>"), _method(">>", True)
    __and__, __rand__ = _method("&"), _method("&", True)
    __or__, __ror__ = _method("|"), _method("|", True)
    __xor__, __rxor__ = _method("^"), _method("^", True)
    __lt__, __le__ = _method("<"), _method("<=")
    __gt__, __ge__ = _method(">"), _method(">=")
    __eq__, __ne__ = _method("=="), _method("!=")

    def __neg__(self) -> Any:
        if compiler := active_compiler.get():
            compiler.check_operator("unary -", self.dtype)
        if self.dtype.is_float():
            return Scalar(-self.value, self.dtype)
        return calculate("-", Scalar(0, self.dtype), self)

    def __pos__(self) -> "Scalar":
        return self

    def __abs__(self) -> Any:
        return -self if self.value < 0 else self

    def __invert__(self) -> "Scalar":
        return Scalar(_wrap(~int(self.value), self.dtype), self.dtype)

    def __bool__(self) -> bool:
        if compiler := active_compiler.get():
            compiler.check_decision()
        return bool(self.value)

    def _as_constant(self) -> Any:
        if compiler := active_compiler.get():
            compiler.check_use_as_constant()
        return self.value

    def __index__(self) -> int:
        return operator.index(self._as_constant())

    def __int__(self) -> int:
        return int(self._as_constant())

    def __float__(self) -> float:
        return float(self._as_constant())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._as_constant(), digits)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._as_constant(), dtype or self.dtype.dtype)

    def __hash__(self) -> int:
        return hash(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __repr__(self) -> str:
        return repr(self.value)


Number.register(Scalar)


def number(value: Any, dtype: DataType) -> Any:
    """`value` as a run-time number. pyasc needs that of a variable that a loop or an if changes.

    Results keep the type: floats are rounded to it, integer division rounds towards zero, and a
    signed integer that leaves its range is an ``overflow``. ``.cast(dtype)`` changes the type.
    """
    if value is UNKNOWN:
        return value
    return Scalar(convert(value, check_dtype(dtype), may_wrap=type(value) is Scalar), dtype)


def ceildiv(x: Any, y: Any) -> Any:
    """`x` divided by `y`, rounded up."""
    if Scalar not in (type(x), type(y)) or x is UNKNOWN or y is UNKNOWN:
        return ceil_div(x, y)
    return calculate("//", calculate("-", calculate("+", x, y), 1), y)


def run_time(value: T, dtype: DataType) -> T:
    """A value that only the chip knows, as the kernel receives it."""
    if active_compiler.get() is None or value is UNKNOWN:
        return value
    return cast(T, Scalar(value, dtype))


def untyped(value: Any) -> Any:
    """The Python number in a `Scalar`. Anything else stays as it is."""
    return value.value if type(value) is Scalar else value


def pointer_offset(offset: Any) -> Any:
    """The offset in ``pointer + offset``. pyasc gives it 32 bits, and a run-time one no sign."""
    if type(offset) is not Scalar:
        if compiler := active_compiler.get():
            compiler.check_conversion(offset, int32)
        return offset
    if not 0 <= offset.value < 2**32:
        report_overflow(
            f"pointer + offset takes the offset as a uint32, which cannot hold {offset.value:,}.",
            "Slice the tensor instead, as in x_gm[offset:], which takes 64 bits.",
        )
    return offset.value


def calculate(symbol: str, left: Any, right: Any) -> Any:
    """Apply an operator, in the type of its first run-time operand."""
    dtype, compiler = _common_type(left, right), active_compiler.get()
    if compiler:
        compiler.check_operator(symbol, dtype, left, right)
    may_wrap = symbol in BITWISE  # a mask is bits, whatever its sign
    a, b = convert(left, dtype, may_wrap), convert(right, dtype, may_wrap)
    if symbol in COMPARISONS:
        is_true = COMPARISONS[symbol](a, b)
        return Scalar(is_true, BIT) if compiler else is_true
    if dtype.is_float():
        numpy_type = dtype.dtype.type
        return Scalar(float(_ON_FLOATS[symbol](numpy_type(a), numpy_type(b))), dtype)
    return Scalar(_integer_result(symbol, a, b, dtype), dtype)


def _common_type(left: Any, right: Any) -> DataType:
    if type(left) is Scalar:
        return left.dtype
    dtype: DataType = right.dtype
    if active_compiler.get() is None and dtype.is_int():
        # Without a compiler `left` need not be a constant. It may come from get_value, and then
        # pyasc would calculate in its type.
        if isinstance(left, float):
            return float32
        if not fits(left, dtype):
            return int64
    return dtype


def _integer_result(symbol: str, a: int, b: int, dtype: DataType) -> int:
    bits = 8 * dtype.itemsize
    if symbol in SHIFTS and not 0 <= b < bits:
        report_overflow(
            f"{a:,} {symbol} {b:,} shifts further than the {bits} bits of {dtype}.", WIDEN
        )
        return 0
    exact = int(_ON_INTEGERS[symbol](a, b))
    if fits(exact, dtype):
        return exact
    wrapped = _wrap(exact, dtype)
    sets_the_sign_bit = symbol == "<<" and 0 < exact < 2**bits  # C++ allows 1 << 31
    if limits(dtype)[0] < 0 and not sets_the_sign_bit:
        report_overflow(
            f"Signed overflow: {a:,} {symbol} {b:,} is {exact:,}, but {_range_of(dtype)}. "
            f"The model goes on with {wrapped:,}.",
            WIDEN,
        )
    return wrapped


def convert(given: Any, dtype: DataType, may_wrap: bool = False) -> Any:
    """The Python number that `given` becomes in `dtype`. Losing its high bits is an overflow."""
    if type(given) is Scalar and given.dtype is dtype:
        return given.value
    if compiler := active_compiler.get():
        compiler.check_conversion(given, dtype)
    value = untyped(given)
    if dtype is BIT:
        return bool(value)
    if dtype.is_float():
        return float(dtype.dtype.type(float(value)))
    whole = int(value) if math.isfinite(value) else None
    if whole is not None and fits(whole, dtype):
        return whole
    if not may_wrap or isinstance(value, float):
        report_overflow(
            f"{value:,} is converted to {dtype} here, but {_range_of(dtype)}.",
            "Use a wider type. An operator takes the type of its first run-time operand.",
        )
    return _wrap(whole or 0, dtype)


@cache
def limits(dtype: DataType) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    if dtype is BIT:
        return 0, 1
    info = np.iinfo(dtype.dtype)
    return int(info.min), int(info.max)


def fits(value: int, dtype: DataType) -> bool:
    low, high = limits(dtype)
    return low <= value <= high


def _wrap(value: int, dtype: DataType) -> int:
    """The low bits of `value`."""
    if dtype is BIT:
        return bool(value)
    low, high = limits(dtype)
    return (value - low) % (high - low + 1) + low


def _range_of(dtype: DataType) -> str:
    low, high = limits(dtype)
    return f"{dtype} holds {low:,} to {high:,}"


def report_overflow(message: str, remedy: str) -> None:
    """Report an overflow on the kernel's current line. The core goes on."""
    core = running.get(None)
    if core is None:
        raise OverflowError(message)
    frame = sys._getframe()
    while is_internal(frame) and frame.f_back is not None:
        frame = frame.f_back
    if not is_internal(frame):  # otherwise it is an argument, and the kernel has not begun
        core.site = core.record.sites.number(site_of(frame))
    core.report(Kind.OVERFLOW, message, remedy)
