"""Keeping the library's own frames out of the errors that a learner sees."""

import ast
import functools
import linecache
import os
import sysconfig
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import NoReturn, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_INSTALLED = tuple(os.path.join(sysconfig.get_path(kind), "") for kind in ("stdlib", "purelib"))


def is_users(frame: FrameType) -> bool:
    """Whether a frame runs the user's own code, and not ours, NumPy's or Python's."""
    return not frame.f_code.co_filename.startswith((PACKAGE, *_INSTALLED))


class Report(Exception):
    """An error whose message says everything. A notebook shows it with no traceback."""

    def _render_traceback_(self) -> list[str]:  # IPython's hook
        return [f"{type(self).__name__}: {self}"]


def hides_own_frames(function: Callable[P, R]) -> Callable[P, R]:
    """If `function` calls the user's code and that raises, start the traceback at that code."""

    @functools.wraps(function)
    def hiding(*args: P.args, **kwargs: P.kwargs) -> R:
        __tracebackhide__ = True  # IPython and pytest skip such a frame
        try:
            return function(*args, **kwargs)
        except Exception as error:
            # An error of our own has no frame of the user's, and keeps its whole traceback.
            error.__traceback__ = _from_users_frame(error.__traceback__) or error.__traceback__
            raise

    return hiding


def _from_users_frame(entry: TracebackType | None) -> TracebackType | None:
    while entry and not is_users(entry.tb_frame):
        entry = entry.tb_next
    return entry


def raise_at(file: str, line: int, function: str, error: BaseException) -> NoReturn:
    """Raise `error` so that its traceback ends on a line of the kernel, which has returned."""
    source = linecache.getline(file, line).rstrip()
    tree = ast.parse("raise error")
    for node in (tree.body[0], *ast.iter_child_nodes(tree.body[0])):
        vars(node).update(
            lineno=line,
            end_lineno=line,
            col_offset=len(source) - len(source.lstrip()),
            end_col_offset=len(source.encode()),
        )
    exec(compile(tree, file, "exec").replace(co_name=function), {"error": error})
    raise error
