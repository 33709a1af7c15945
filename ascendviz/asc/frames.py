"""Looking at a running Python kernel: its lines, and its names for things."""

import ast
import builtins
import inspect
import os
import sys
import textwrap
from functools import lru_cache
from types import CodeType, FrameType

from ascendviz.model.record import Site

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
INTERNAL = tuple(os.path.join(_PACKAGE, name, "") for name in ("model", "asc"))
_FLAG_CALLS = {"set_flag", "wait_flag", "get_tpipe_ptr", "HardEvent"}
_FLAG_CALLS |= {"fetch_event_id", "alloc_event_id", "release_event_id"}


def is_internal(frame: FrameType) -> bool:
    """Whether a frame runs the simulator's own code."""
    return frame.f_code.co_filename.startswith(INTERNAL)


def site_of(frame: FrameType) -> Site:
    return Site(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def kernel_frames() -> list[FrameType]:
    """The kernel's own frames, the outermost first. A core's stack starts at its kernel."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if not is_internal(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def is_flag_helper(frame: FrameType) -> bool:
    """Whether a function takes arguments, and calls nothing but flags and Python's built-ins."""
    names = _called_names(frame.f_code)
    if names is None or not frame.f_code.co_argcount:
        return False
    # A call may have been imported under another name.
    real_names = (getattr(frame.f_globals.get(name), "__name__", name) for name in names)
    return all(name in _FLAG_CALLS or _is_built_in(name) for name in real_names)


def _is_built_in(name: str) -> bool:
    return hasattr(builtins, name) and name not in ("abs", "max", "min")  # also vector calls


@lru_cache(maxsize=1024)
def _called_names(code: CodeType) -> list[str] | None:
    """The last name of everything that a function calls, or None if its source is unknown."""
    if _FLAG_CALLS.isdisjoint(code.co_names) and len(code.co_names) > len(_FLAG_CALLS):
        return None  # it is no helper, and reading the source is slow
    try:
        function = ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]
    except (OSError, SyntaxError):
        return None
    statements = function.body if isinstance(function, ast.FunctionDef) else [function]
    nodes = (node for statement in statements for node in ast.walk(statement))
    callees = (node.func for node in nodes if isinstance(node, ast.Call))
    return [getattr(callee, "attr", None) or getattr(callee, "id", "") for callee in callees]


def variable_name(thing: object) -> str | None:
    """What the kernel calls `thing`: a variable, an attribute of one, or an item of one."""
    scopes = [frame.f_locals for frame in kernel_frames()]
    for scope in scopes:
        for name, value in scope.items():
            if value is thing:
                return str(name)
    for scope in scopes:
        for name, value in scope.items():
            for attribute, item in getattr(value, "__dict__", {}).items():
                if item is thing:
                    return str(attribute)
            for index, item in enumerate(value if isinstance(value, list | tuple) else ()):
                if item is thing:
                    return f"{name}[{index}]"
    return None
