"""A build, loaded into this process."""

import ctypes
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from ascendviz.cpp.build import Build
from ascendviz.cpp.diagnostics import CompileError
from ascendviz.cpp.lines import LineTable
from ascendviz.cpp.source import entry_symbol
from ascendviz.cpp.structs import plain_type

_guards: Counter[ctypes.PyDLL] = Counter()  # how many runs of each library are catching crashes


class Link(ctypes.Structure):
    """What Python and one running thread of C++ share. It mirrors runtime/runtime.h."""

    _fields_ = (
        ("callback", ctypes.py_object),
        ("is_core", ctypes.c_int64),
        ("stack_low", ctypes.c_void_p),
        ("stack_high", ctypes.c_void_p),
    )

    def stack(self) -> bytes:
        """All local variables of the thread. At -O0 none is kept in a register."""
        return ctypes.string_at(self.stack_low, self.stack_high - self.stack_low)


class _Entry(ctypes.Structure):
    _fields_ = (("body", ctypes.c_void_p), ("parameter_types", ctypes.POINTER(ctypes.c_char_p)))


@cache
def _open(path: str) -> ctypes.PyDLL:
    """PyDLL keeps the GIL, and raises the exception that a callback has left."""
    try:
        shared = ctypes.PyDLL(path)
    except OSError as error:
        lacking = re.search(r"(?:undefined symbol: |in flat namespace '_)(\w+)", str(error))
        if lacking is None:
            raise
        raise CompileError(
            f"{_plain_name(lacking[1])} is declared, but not defined. If it is in another source "
            f"file, give that file too."
        ) from None
    shared.ascendviz_run.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.POINTER(Link)
    shared.ascendviz_line_table.restype = ctypes.py_object
    return shared


def _plain_name(symbol: str) -> str:
    """A function's name in the source. In a C++ symbol, each part of it follows its length.

    >>> _plain_name("_ZN5utils8ReadFileEPKc")
    'utils::ReadFile'
    """
    parts, rest = [], re.sub(r"^_Z(NK?)?", "", symbol)
    while length := re.match(r"\d+", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:] if symbol.startswith("_ZN") else ""
    return "::".join(parts) or symbol


class Library:
    """The compiled code of some sources."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self._shared = _open(build.library)
        self.lines = LineTable(self._shared.ascendviz_line_table(), build.files)

    def address_of(self, function: str) -> int:
        return ctypes.cast(self._shared[function], ctypes.c_void_p).value or 0

    def entry(self, kernel: str) -> tuple[int, list[str]]:
        """The body that starts a kernel, and the types of its parameters."""
        function = self._shared[entry_symbol(kernel)]
        function.restype = _Entry
        entry = function()
        types: list[str] = []
        while text := entry.parameter_types[len(types)]:
            types.append(plain_type(text.decode().partition("[T = ")[2].removesuffix("]")))
        return entry.body, types

    def run(self, body: int, argument: int, link: Link) -> None:
        """Run ``body(argument)``. Each call that it makes arrives at ``link.callback``."""
        self._shared.ascendviz_run(body, argument, link)

    @contextmanager
    def catching_crashes(self) -> Iterator[None]:
        """Meanwhile a crash in this library reaches the callback, and the process lives on."""
        _guards[self._shared] += 1
        if _guards[self._shared] == 1:
            self._shared.ascendviz_catch_signals()
        try:
            yield
        finally:
            _guards[self._shared] -= 1
            if _guards[self._shared] == 0:
                self._shared.ascendviz_release_signals()
