"""Copying a Python kernel's variables, so that `checks.loops` can tell if a loop moves on."""

import dis
from enum import Enum
from functools import lru_cache
from numbers import Number
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ascendviz.asc.frames import INTERNAL, kernel_frames
from ascendviz.asc.queues import TQueBind
from ascendviz.asc.tensors import GlobalAddress, GlobalTensor, LocalTensor
from ascendviz.asc.tpipe import TBuf, TPipe
from ascendviz.model.region import Placeholder

MOST_OBJECTS = 20_000
MOST_ARRAY_BYTES = 1 << 20


def loop_state() -> object | None:
    """A copy of the kernel's variables, if it is in a `while` loop and all can be copied."""
    frames = kernel_frames()
    # A `for` loop keeps its progress where it cannot be seen, but it also ends by itself.
    if not any(map(_is_in_while_loop, frames)):
        return None
    copier = _Copier()
    try:
        return [(frame.f_lasti, copier.copy(_variables(frame))) for frame in frames]
    except (_CannotCopy, RecursionError):
        return None


def _variables(frame: FrameType) -> dict[str, Any]:
    return _globals_of(frame.f_code, frame.f_globals) | dict(frame.f_locals)


def _globals_of(code: CodeType, scope: dict[str, Any]) -> dict[str, Any]:
    return {name: scope[name] for name in code.co_names if name in scope}


class _CannotCopy(Exception):
    """Some state is hidden, as in a generator, or there is too much of it."""


class _Copier:
    """Turns objects into nested lists that are equal only if the objects' states were."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, object]] = {}  # it keeps each alive, so ids stay unique

    def copy(self, value: Any) -> object:
        if value is None or isinstance(value, Number | str | bytes | Enum | np.generic):
            return repr(value)  # so that NaN equals NaN
        if isinstance(value, ModuleType | type | np.dtype):
            return id(value)
        if id(value) in self._seen:
            return "seen", self._seen[id(value)][0]
        if len(self._seen) == MOST_OBJECTS:
            raise _CannotCopy
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, np.ndarray):
            if value.nbytes > MOST_ARRAY_BYTES:
                raise _CannotCopy
            return value.tobytes()
        return [self.copy(part) for part in _parts(value)]


def _parts(value: Any) -> list[Any]:
    """What an object's state consists of."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, BuiltinMethodType):  # such as `items.pop`, which holds its list
        return [value.__self__, value.__name__]
    if isinstance(value, FunctionType):
        if value.__code__.co_filename.startswith(INTERNAL):
            return [id(value)]
        cells = [cell.cell_contents for cell in value.__closure__ or () if _is_filled(cell)]
        return [id(value.__code__), cells, _globals_of(value.__code__, value.__globals__)]
    if isinstance(value, GlobalAddress | GlobalTensor | LocalTensor):
        return [getattr(value, "offset", None)]
    if isinstance(value, TQueBind):
        return [len(value._queued), value.has_idle_buffer()]
    if isinstance(value, TPipe | TBuf | Placeholder):
        return []
    try:
        return _pickled_parts(value)
    except TypeError:
        raise _CannotCopy from None


def _pickled_parts(value: Any) -> list[Any]:
    """What pickle would save. That shows the state of a deque or an iterator too."""
    reduced = value.__reduce_ex__(2)
    if isinstance(reduced, str):
        return [reduced]
    _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    return [arguments, state, list(items or ()), list(pairs or ())]


def _is_filled(cell: Any) -> bool:
    try:
        _ = cell.cell_contents
    except ValueError:
        return False
    return True


def _is_in_while_loop(frame: FrameType) -> bool:
    return any(start <= frame.f_lasti <= end for start, end in _while_loops(frame.f_code))


@lru_cache(maxsize=256)
def _while_loops(code: CodeType) -> list[tuple[int, int]]:
    """The first and last offset of each loop that jumps back to anything but a FOR_ITER."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    return [
        (step.argval, step.offset)
        for step in steps
        if "BACKWARD" in step.opname
        and next(s for s in steps if s.offset >= step.argval).opname != "FOR_ITER"
    ]
