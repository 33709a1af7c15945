"""What a kernel's signature can hold besides arrays and numbers."""

import copy
from typing import Any, ClassVar, Generic, TypeVar

from ascendviz.asc.dtypes import DataType
from ascendviz.asc.pyasc_names import missing_attribute
from ascendviz.asc.scalars import Scalar, run_time
from ascendviz.model.findings import NotModelled

__all__ = ["ConstExpr", "Field", "Struct", "StructField"]

T = TypeVar("T")
_REQUIRED = object()


class ConstExpr(Generic[T]):
    """Marks a parameter that pyasc fixes when it compiles. Here it is an ordinary value."""

    def __new__(cls, value: T) -> Any:
        return value


class Field:
    """A member of a `Struct`."""

    def __init__(self, dtype: DataType, default: Any = _REQUIRED, name: str | None = None) -> None:
        self.dtype, self.default = dtype, default

    def _hold(self, value: Any) -> Any:
        if type(value) is Scalar:
            value = value.as_operand(self.dtype)
        return run_time(self.dtype.dtype.type(value).item(), self.dtype)


class StructField:
    """A member of a `Struct` that is itself one."""

    def __init__(
        self, struct_cls: "type[Struct]", default: Any = None, name: str | None = None
    ) -> None:
        self.struct_cls, self.default = struct_cls, struct_cls() if default is None else default

    def _hold(self, value: Any) -> Any:
        return copy.deepcopy(value)


class Struct:
    """A record of numbers, such as a tiling, that the host passes to a kernel.

    >>> from ascendviz import asc
    >>> class Tiling(asc.Struct):
    ...     tile = asc.Field(asc.int32, default=128)
    >>> Tiling(), Tiling(tile=64).tile
    (Tiling(tile=128), 64)
    """

    _fields: ClassVar[dict[str, Field | StructField]] = {}

    def __init_subclass__(cls, pack: int = 8) -> None:
        own = {n: f for n, f in vars(cls).items() if isinstance(f, Field | StructField)}
        cls._fields = cls._fields | own

    def __init__(self, **fields: Any) -> None:
        for name, value in ({n: f.default for n, f in self._fields.items()} | fields).items():
            if value is _REQUIRED:
                raise TypeError(f"{type(self).__name__} needs a value for {name}.")
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            if type(self).__module__.startswith("ascendviz.asc"):
                error = missing_attribute(type(self).__name__, name)
                if isinstance(error, NotModelled):
                    raise error
            known = ", ".join(self._fields)
            raise TypeError(f"{type(self).__name__} has no field {name}. It has {known}.")
        vars(self)[name] = self._fields[name]._hold(value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{n}={v}' for n, v in vars(self).items())})"
