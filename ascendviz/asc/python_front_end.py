"""The front end for kernels that are written in Python."""

import copy
import inspect
import sys
import traceback
from collections.abc import Callable
from numbers import Real
from types import CodeType, FrameType, ModuleType
from typing import Any, NoReturn

from ascendviz.asc import frames, pyasc_names
from ascendviz.asc.arguments import arrays_among, from_torch
from ascendviz.asc.dtypes import BY_NUMPY
from ascendviz.asc.insert_sync import SyncInserter
from ascendviz.asc.loop_state import loop_state
from ascendviz.asc.structs import Struct
from ascendviz.asc.tensors import GlobalAddress, GlobalTensor
from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument, Fault, NotModelled
from ascendviz.model.front_end import FrontEnd, Stack
from ascendviz.model.record import Site

_CALLERS = -1  # in place of a site: the call counts as made by the line that called this function


class PythonFrontEnd(FrontEnd):
    """A Python function with its arguments. Its lines and names are read from its frames."""

    insert_sync: bool | None = None  # None leaves it off until a `LocalTensorAuto` is made
    matmul_cube_only = False

    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        kernel_type: str | None,
        auto_sync: bool,
    ) -> None:
        try:
            bound = inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"Cannot launch {function.__name__}: {error}.") from None
        bound.arguments.update({n: from_torch(n, a) for n, a in bound.arguments.items()})
        code = inspect.unwrap(function).__code__
        site = Site(code.co_filename, code.co_firstlineno, code.co_name)
        super().__init__(site, arrays_among(bound.arguments), kernel_type, auto_sync)
        self.function, self._bound = function, bound
        # Working out a frame's line is slow, so it is done once for each place in the code.
        self._site_at: dict[int, int] = {}  # by a call's address: its code's, plus its offset
        self._codes: list[CodeType] = []  # kept alive, so that no id is used twice

    def run_kernel(self, core: Core) -> None:
        """Call the function. Each core gets pointers, and its own copy of any `Struct`."""
        if self.insert_sync is not None:
            SyncInserter(core, self.insert_sync)
        core.registers.matmul_cube_only = self.matmul_cube_only
        arguments = dict(self._bound.arguments)
        for name, value in arguments.items():
            if name in self.arrays:
                region = core.memory.find(name)
                arguments[name] = GlobalAddress(region, 0, BY_NUMPY[region.array.dtype])
            elif isinstance(value, Struct):
                arguments[name] = copy.deepcopy(value)
        own = inspect.BoundArguments(self._bound.signature, arguments)
        try:
            self.function(*own.args, **own.kwargs)
        except Fault as fault:
            self._blame_kernel_line(core, fault)
            raise
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            self._blame_kernel_line(core, error)
            _raise_explained(error)

    def _blame_kernel_line(self, core: Core, error: BaseException) -> None:
        for frame, line in _frames_of(error):
            if not frames.is_internal(frame):
                core.site = self.site_number(frames.site_of(frame)._replace(line=line))

    def current_site(self, core: Core) -> int:
        frame = sys._getframe(3)  # below it: the call, `calling_core`, and this
        while True:
            try:
                site = self._site_at[id(frame.f_code) + frame.f_lasti]
            except KeyError:
                site = self._new_site(frame)
            if site != _CALLERS:
                return site
            if frame.f_back is None:  # no line of the kernel is running, as when it has returned
                return core.site
            frame = frame.f_back

    def _new_site(self, frame: FrameType) -> int:
        """A helper such as ``order(event)`` has no sites: its flags are its caller's."""
        self._codes.append(frame.f_code)
        is_helper = frames.is_internal(frame) or frames.is_flag_helper(frame)
        is_helper &= frame not in frames.kernel_frames()[:1]  # the kernel itself has no caller
        site = _CALLERS if is_helper else self.site_number(frames.site_of(frame))
        self._site_at[id(frame.f_code) + frame.f_lasti] = site
        return site

    def stack(self, site: int) -> Stack:
        outer = frames.kernel_frames()
        while outer and frames.site_of(outer[-1]) != self.sites[site]:  # inside a flag helper
            outer.pop()
        if not outer:
            return Stack()
        variables = outer.pop().f_locals.items()
        numbers = (f"{name} = {value}" for name, value in variables if isinstance(value, Real))
        return Stack(tuple(map(frames.site_of, reversed(outer))), tuple(numbers))

    def variable_name(self, core: Core, thing: object) -> str | None:
        return frames.variable_name(thing)

    def loop_state(self, core: Core) -> object | None:
        return loop_state()

    def spell(self, code: str) -> str:
        return code


def _frames_of(error: BaseException) -> list[tuple[FrameType, int]]:
    """The frames and lines of a traceback, without those of Python's own library."""
    return [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") not in sys.stdlib_module_names
    ]


def _raise_explained(error: Exception) -> NoReturn:
    """A wrong call of the API becomes a finding. The kernel's own exceptions stay as they are."""
    explained = _explanation(error)
    if explained is None:
        raise error
    raise explained.with_traceback(error.__traceback__) from None


def _explanation(error: Exception) -> Fault | NotModelled | None:
    owner, name = getattr(error, "obj", None), getattr(error, "name", None)
    if isinstance(owner, GlobalTensor) and name in GlobalTensor.__slots__:
        return BadArgument("This GlobalTensor has no address.", "Call `set_global_buffer`.")
    if isinstance(owner, ModuleType) and name and owner.__name__.startswith("ascendviz.asc"):
        return pyasc_names.missing_attribute(owner.__name__.removeprefix("ascendviz."), name)
    if isinstance(error, NotModelled):
        return None
    if isinstance(error, TypeError) and (keyword := pyasc_names.wrong_keyword(error)):
        return keyword

    *_, (innermost, _) = _frames_of(error)
    callee = str(error).partition("(")[0].partition(".")[0]
    if frames.is_internal(innermost) or (isinstance(error, TypeError) and _is_ours(callee)):
        return BadArgument(f"An argument of this call is wrong: {str(error).rstrip('.')}.")
    if isinstance(error, AttributeError) and name:
        kind = owner if isinstance(owner, type) else type(owner)
        if kind.__module__.startswith("ascendviz.asc"):
            return pyasc_names.missing_attribute(kind.__name__, name)
    return None


def _is_ours(name: str) -> bool:
    return any(name in sys.modules[f"ascendviz.{module}"].__all__ for module in ("asc", "asc.adv"))
