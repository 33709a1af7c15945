"""How much the lint knows about a value.

Where the lint has a value, such as a global's, it keeps the value itself. Otherwise it keeps a
`Kind` or an `Instance` in its place.
"""

from dataclasses import dataclass
from enum import Enum, auto
from types import FunctionType
from typing import Any

import numpy as np

from ascendviz.asc.dtypes import DataType
from ascendviz.asc.kernel import Kernel
from ascendviz.asc.structs import Field, Struct, StructField


class Kind(Enum):
    """A value that the lint does not have."""

    CONSTANT = auto()  # pyasc has it while compiling
    INTEGER = auto()  # known only on the chip
    FLOAT = auto()  # known only on the chip
    NUMBER = auto()  # known only on the chip, and the lint cannot tell its type
    UNKNOWN = auto()


@dataclass(frozen=True)
class Instance:
    """An object of which the lint knows only the class."""

    of: type

    def attribute(self, name: str) -> Any:
        member = getattr(self.of, name, None)
        if isinstance(member, Field):
            return kind_of(member.dtype)
        if isinstance(member, StructField):
            return Instance(member.struct_cls)
        # Any other attribute may have been changed on the object itself.
        return member if isinstance(member, FunctionType | Kernel) else Kind.UNKNOWN


def kind_of(dtype: Any) -> Kind:
    """A run-time number of this type."""
    if not isinstance(dtype, DataType):
        return Kind.NUMBER
    return Kind.INTEGER if dtype.is_int() else Kind.FLOAT


def is_run_time(value: Any) -> bool:
    return value is Kind.INTEGER or value is Kind.FLOAT or value is Kind.NUMBER


def is_constant(value: Any) -> bool:
    return value is Kind.CONSTANT or isinstance(value, int | float)


def is_float(value: Any) -> bool:
    return value is Kind.FLOAT or isinstance(value, float)


def are_of_two_types(first: Any, second: Any) -> bool:
    """Whether one is surely an integer and the other a float."""
    return (first is Kind.INTEGER and second is Kind.FLOAT) or (
        first is Kind.FLOAT and second is Kind.INTEGER
    )


def at_run_time(value: Any) -> Any:
    """What a value becomes when it is passed to a compiled function, or returned by one."""
    if isinstance(value, Struct):
        return Instance(type(value))
    if isinstance(value, int | np.integer):
        return Kind.INTEGER
    if isinstance(value, float | np.floating):
        return Kind.FLOAT
    if value is Kind.CONSTANT:
        return Kind.NUMBER
    return value if is_run_time(value) or isinstance(value, Instance) else Kind.UNKNOWN
