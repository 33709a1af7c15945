"""Copies of a notebook's functions that go on seeing its variables as they are now.

A control calls its function long after its cell has run. By then a later cell may have given
the function's global variables other values, and the control would draw something else.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, TypeVar, cast

from ascendviz.asc.kernel import Kernel
from ascendviz.asc.python_front_end import PythonFrontEnd

T = TypeVar("T")


class _Globals(dict[str, Any]):
    """The variables that were saved. Any other is looked up in the notebook."""

    def __init__(self, notebook: dict[str, Any]) -> None:
        super().__init__(__name__=notebook["__name__"])
        self._notebook = notebook

    def __missing__(self, name: str) -> Any:
        return self._notebook[name]


class Snapshot:
    """Makes the copies. Functions that call one another share one set of saved variables.

    Only the names are saved, not the data: an array that is changed in place is seen changed.

    >>> notebook = {"__name__": "__main__"}
    >>> exec("size = 8; area = lambda: size * size", notebook)
    >>> area = Snapshot().of(notebook["area"])
    >>> notebook["size"] = 100
    >>> area()
    64
    """

    def __init__(self) -> None:
        self._copies: dict[FunctionType, FunctionType] = {}
        self._globals: dict[int, _Globals] = {}  # by the id of the notebook's own

    def of(self, thing: T) -> T:
        """A copy of `thing` if it runs code of the notebook, and otherwise `thing` itself."""
        return cast(T, self._copy(thing))

    def _copy(self, thing: object) -> object:
        if isinstance(thing, Kernel) and _is_in_notebook(thing.function):
            options: dict[str, Any] = thing.options
            return Kernel(self.of(thing.function), **options)
        if isinstance(thing, PythonFrontEnd):
            front_end = copy(thing)
            front_end.function = self.of(thing.function)
            return front_end
        if isinstance(thing, partial):
            return partial(self.of(thing.func), *map(self.of, thing.args), **thing.keywords)
        if isinstance(thing, MethodType):
            return MethodType(self.of(thing.__func__), thing.__self__)
        if isinstance(thing, FunctionType) and _is_in_notebook(thing):
            return self._copies.get(thing) or self._copy_function(thing)
        return thing

    def _copy_function(self, function: FunctionType) -> FunctionType:
        notebook = function.__globals__
        saved = self._globals.setdefault(id(notebook), _Globals(notebook))
        cells = tuple(CellType() for _ in function.__closure__ or ())
        twin = FunctionType(function.__code__, saved, None, function.__defaults__, cells)
        twin.__kwdefaults__ = function.__kwdefaults__
        twin.__annotations__ = function.__annotations__
        vars(twin).update(vars(function))

        self._copies[function] = twin  # before its variables, since it may call itself
        for name in _names_in(function.__code__):
            if name in notebook:
                saved[name] = self.of(notebook[name])
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                cell.cell_contents = self.of(original.cell_contents)
        return twin


def _is_in_notebook(function: object) -> bool:
    return isinstance(function, FunctionType) and function.__globals__.get("__name__") == "__main__"


def _names_in(code: CodeType) -> Iterator[str]:
    """Every name that some code uses, with those in its lambdas and comprehensions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
