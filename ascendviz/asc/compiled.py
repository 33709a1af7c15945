"""Running a kernel with the types that pyasc would give it, as ``ascendviz check`` does.

pyasc compiles the `jit` functions. Their parameters, loop counters and results are run-time
values, so here they become `Scalar`s. Any other function that they call, pyasc runs as Python
while it compiles, when those values are not yet known.

Every operation on a `Scalar` passes through `Compilation`, which reports what pyasc 1.1.1 or
CANN's compiler would refuse or get wrong.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from types import FrameType, FunctionType
from typing import Any

import numpy as np

from ascendviz.asc.dtypes import BY_NUMPY, DataType, float16, float32, int8, int32, int64, whole
from ascendviz.asc.frames import is_internal
from ascendviz.asc.scalars import (
    BIT,
    BITWISE,
    Scalar,
    active_compiler,
    convert,
    fits,
    number,
    report_overflow,
    untyped,
)
from ascendviz.asc.structs import Struct
from ascendviz.model.record import Site

Report = Callable[[str, str, Site], None]  # takes an effect, a message and a line
FLOAT_IS_CUT = (
    "A float that meets a run-time integer is cut to an integer first. "
    "Cast the integer, as in n.cast(asc.float32)."
)
INTEGER_DIVISION = "With a run-time integer, / gives an integer: 7 / 2 is 3. Write //."
_COMPILED = "__compiled_by_pyasc__"  # among the globals of a `jit` function's copy
_TYPE_OF_CONSTANT = {bool: BIT, int: int32, float: float32}


def loop_range(*bounds: Any) -> Iterable[Any]:
    """``range`` in a compiled function: the loop runs on the chip, and counts in int32."""
    if active_compiler.get() is None:
        return range(*bounds)
    numbers = [convert(bound, int32) if type(bound) is Scalar else bound for bound in bounds]
    counter = range(*(whole("A loop's bound", bound, -(2**31)) for bound in numbers))
    return (Scalar(index, int32) for index in counter)


def constexpr_names(function: Callable[..., Any]) -> list[str]:
    """The parameters that pyasc fixes when it compiles."""
    return [name for name, kind in function.__annotations__.items() if "ConstExpr" in str(kind)]


class _Function:
    """A `jit` function, as one launch has compiled it."""

    def __init__(self, original: Any) -> None:
        self.parameters = list(inspect.signature(original).parameters)
        self.constants = constexpr_names(original)
        self.first_types: dict[str, str] = {}
        # A copy with globals of its own, so that only this function sees the other `range`.
        self.run = FunctionType(
            original.__code__,
            {"range": loop_range, **original.__globals__, _COMPILED: True},
            original.__name__,
            original.__defaults__,
            original.__closure__,
        )
        self.run.__kwdefaults__ = original.__kwdefaults__

    def call(self, args: Any, kwargs: Any, typed: Callable[[str, Any], Any]) -> Any:
        """Call it, after `typed` has converted each argument that is not a `ConstExpr`."""

        def passed(name: str, value: Any) -> Any:
            return value if name in self.constants else typed(name, value)

        named = [passed(*pair) for pair in zip(self.parameters, args, strict=False)]
        keywords = {name: passed(name, value) for name, value in kwargs.items()}
        return self.run(*named, *args[len(named) :], **keywords)


class Compilation:
    """One launch's `Compiler`. `report` gets each line that pyasc would refuse or get wrong."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._function = functools.cache(_Function)

    def kernel(self, function: Callable[..., Any]) -> Callable[..., None]:
        """What to launch in place of a kernel's own function."""

        @functools.wraps(function)
        def on_one_core(*args: Any, **kwargs: Any) -> None:
            active_compiler.set(self)  # each core has a context of its own
            self._function(function).call(args, kwargs, _from_host)

        return on_one_core

    def call_helper(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """pyasc compiles a helper once for each kernel, with the types of its first call."""
        if not _is_compiled(sys._getframe(2)):
            return function(*args, **kwargs)  # called by plain Python, it is plain Python too
        helper = self._function(function)

        def typed(name: str, value: Any) -> Any:
            value = _at_run_time(value)
            this = _type_name(value)
            first = helper.first_types.setdefault(name, this)
            if this != first:
                self._rejects(
                    f"A helper keeps the types of its first call, so {name} must be {first}, not "
                    f"{this}. Write one helper for each type, or remove its @asc.jit."
                )
            return value

        result = helper.call(args, kwargs, typed)
        if type(result) in (tuple, list):
            return [_at_run_time(part) for part in result]
        return _at_run_time(result)

    def check_operator(self, symbol: str, dtype: DataType, *operands: Any) -> None:
        if dtype.dtype.kind == "i":
            if symbol == "/":
                self._differs(INTEGER_DIVISION)
            elif any(map(_has_fraction, operands)):
                self._differs(FLOAT_IS_CUT)
        elif _is_unsigned(dtype):
            self._rejects(
                f"It cannot calculate or compare in {dtype}. Cast first, as in n.cast(asc.int64)."
            )
        elif dtype is float16 and symbol in ("+", "-", "*", "/", "//"):
            self._rejects(
                "CANN's compiler has no arithmetic on float16 scalars. "
                "Cast first, as in x.cast(asc.float32)."
            )
        elif dtype.is_float() and symbol == "unary -":
            self._rejects("It cannot negate a run-time float. Write 0 - x.")
        elif dtype.is_float() and symbol == "%":
            self._rejects("It has no % for run-time floats.")
        elif dtype.is_float() and symbol == "//":
            self._differs("With a run-time float, // does not round: 7.0 // 2 is 3.5.")
        elif dtype is BIT and symbol not in (*BITWISE, "==", "!="):
            self._differs(
                "Arithmetic on a comparison gives only 0 or 1: (n > 2) * 5 is 1. "
                "Write 5 if n > 2 else 0."
            )

    def check_conversion(self, value: Any, dtype: DataType) -> None:
        if type(value) is Scalar:
            if not _can_cast(value.dtype, dtype):
                self._rejects(
                    f"It cannot convert {value.dtype} to {dtype} in one step. Cast by way of a "
                    f"signed integer or a float of the same width, such as int32 to float32."
                )
        elif type(value) is int and dtype is not BIT and dtype.is_int() and not fits(value, dtype):
            self._rejects(f"The constant {value:,} does not fit in {dtype}.")

    def check_decision(self) -> None:
        if _is_plain_python(sys._getframe(2)):
            self._differs(
                "This function has no @asc.jit, so it runs while pyasc compiles. A test of a "
                "run-time value is then always true. Make it a global function with @asc.jit."
            )

    def check_use_as_constant(self) -> None:
        frame = sys._getframe(3)
        if _is_compiled(frame) or _is_plain_python(frame):
            self._rejects("This needs the number while compiling, but it is a run-time value.")

    def _rejects(self, message: str) -> None:
        self._remark("rejects", message)

    def _differs(self, message: str) -> None:
        self._remark("differs", message)

    def _remark(self, effect: str, message: str) -> None:
        frame = sys._getframe()
        while is_internal(frame) and frame.f_back is not None:
            frame = frame.f_back
        if not is_internal(frame):
            code = frame.f_code
            self._report(effect, message, Site(code.co_filename, frame.f_lineno, code.co_name))


def _is_compiled(frame: FrameType) -> bool:
    return _COMPILED in frame.f_globals


def _is_plain_python(frame: FrameType) -> bool:
    """Whether this is a function without `jit` that the kernel called, and not the model."""
    caller: FrameType | None = frame
    while caller is not None and not is_internal(caller):
        if _is_compiled(caller):
            return caller is not frame
        caller = caller.f_back
    return False


def _from_host(name: str, value: Any) -> Any:
    """A kernel's argument, with the type that pyasc gives it."""
    if isinstance(value, Struct):
        _give_fields_their_types(value)
    elif isinstance(value, bool):
        return Scalar(int(value), int8)
    elif isinstance(value, float):
        return number(float(value), float32)
    elif type(value) is int:
        if not fits(value, int32):
            report_overflow(
                f"The argument {name} is {value:,}, but pyasc passes a Python int as an int32.",
                f"Pass np.int64({value}).",
            )
        return Scalar(value, int64).cast(int32)
    elif isinstance(value, np.generic) and value.dtype in BY_NUMPY:
        return Scalar(value.item(), BY_NUMPY[value.dtype])
    return value


def _give_fields_their_types(struct: Struct) -> None:
    for name, value in vars(struct).items():
        if isinstance(value, Struct):
            _give_fields_their_types(value)
        else:
            setattr(struct, name, value)  # a field that is set in a kernel becomes a Scalar


def _at_run_time(value: Any) -> Any:
    """A constant that is passed to a helper, or returned by one, becomes a run-time value."""
    dtype = _TYPE_OF_CONSTANT.get(type(value))
    return value if dtype is None else number(value, dtype)


def _type_name(value: Any) -> str:
    if type(value) is Scalar:
        return value.dtype.name
    name = "int32" if isinstance(value, int) else type(value).__name__  # an IntEnum is an int32
    dtype = getattr(value, "dtype", None)
    return name if dtype is None else f"a {name} of {dtype}"


def _has_fraction(operand: Any) -> bool:
    value = untyped(operand)
    return isinstance(value, float) and not value.is_integer()


def _is_unsigned(dtype: DataType) -> bool:
    return dtype.dtype.kind == "u"


def _can_cast(source: DataType, target: DataType) -> bool:
    """Whether pyasc converts a run-time value from one type to another."""
    if source.is_float() != target.is_float():
        is_signed = BIT not in (source, target) and not any(map(_is_unsigned, (source, target)))
        return is_signed and source.itemsize == target.itemsize
    return not (_is_unsigned(source) and _is_unsigned(target))
