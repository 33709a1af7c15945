"""Putting the model in pyasc's place, and noting what each launch finds."""

import enum
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

from ascendviz import asc
from ascendviz._support.tracebacks import PACKAGE
from ascendviz.asc import kernel as kernels
from ascendviz.asc.compiled import Compilation, loop_range
from ascendviz.chip import Chip
from ascendviz.model.findings import NotModelled
from ascendviz.model.front_end import FrontEnd
from ascendviz.model.record import Site
from ascendviz.model.run import Run
from ascendviz.scripts.missing_names import list_missing_names
from ascendviz.scripts.npu_device import npu_on_cpu
from ascendviz.scripts.outcome import (
    EXCEPTION,
    NOT_MODELLED,
    PYASC_DIFFERS,
    PYASC_REJECTS,
    Note,
    Outcome,
    Problem,
    launch_entry,
)
from ascendviz.scripts.portability import lint
from ascendviz.scripts.remarks import Remark
from ascendviz.scripts.stand_ins import Device, stand_ins

_NOT_THE_SCRIPTS = (PACKAGE, "<frozen ", enum.__file__)


class _CompiledKernel(kernels.Kernel):
    """pyasc gives every kernel a type. With no Matmul and no declared type, it is AIV_ONLY."""

    def bind(self, /, *args: Any, **kwargs: Any) -> FrontEnd:
        front_end = super().bind(*args, **kwargs)
        front_end.kernel_type = front_end.kernel_type or "AIV_ONLY"
        return front_end


class Session:
    """While it is `active`, ``import asc`` reaches the model and each launch goes into `outcome`.

    Problems are noted as they happen, so that a script which catches exceptions cannot hide them.
    """

    def __init__(self, outcome: Outcome, chip: Chip | None, with_timelines: bool = False) -> None:
        self.with_timelines = with_timelines
        self.device = Device(chip, self._refuse)
        self.begin(outcome)

    def begin(self, outcome: Outcome) -> None:
        """From now on, fill in `outcome`. A problem that was noted before can be noted again."""
        self.outcome = outcome
        self._files: set[str] = set()  # the program's own, as far as they are known
        self._launches = 0
        self._remarks: set[Remark] = set()
        self._errors: list[BaseException] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        """Install the stand-ins, and remove them at the end."""
        launch = partial(self._launch, kernels.launch)
        with ExitStack() as undo:
            for module, name, replacement in (
                (asc, "jit", partial(self._jit, asc.jit)),
                (asc, "range", loop_range),
                (sys.modules["ascendviz"], "launch", launch),
                (kernels, "launch", launch),
            ):
                undo.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, replacement)
            undo.enter_context(stand_ins(self.device))
            undo.enter_context(npu_on_cpu())
            yield

    def _jit(self, jit: Callable[..., Any], fn: Any = None, **options: Any) -> Any:
        if fn is None:
            return partial(self._jit, jit, **options)
        if inspect.isfunction(fn):
            self._files.add(inspect.getfile(fn))
        try:
            return jit(fn, **options)
        except NotModelled as error:
            self._refuse(error)

    def _launch(
        self, launch: Callable[..., Run], kernel: Any, blocks: int, /, *args: Any, **keywords: Any
    ) -> Run:
        try:
            run = self._lint_and_run(launch, kernel, blocks, args, keywords)
        except Exception as error:
            self.report(error)
            raise
        self._launches += 1
        self.outcome.add(launch_entry(run, self._launches, self.with_timelines))
        return run

    def _lint_and_run(
        self, launch: Callable[..., Run], kernel: Any, blocks: int, args: Any, keywords: Any
    ) -> Run:
        # A launch's keywords are the kernel's own arguments, jit's options, and av.launch's.
        signature = inspect.signature(kernel.function)
        own = {name: keywords.pop(name) for name in signature.parameters if name in keywords}
        options = {name: keywords.pop(name) for name in kernels.OPTIONS if name in keywords}
        bound = signature.bind_partial(*args, **own)
        for remark in lint(kernel, *bound.args, **bound.kwargs):
            self._note_remark(remark)

        function = Compilation(self._note_while_running).kernel(kernel.function)
        compiled = _CompiledKernel(function, **(kernel.options | options))
        keywords["chip"] = self.device.chosen or keywords.get("chip", self.device.chip)
        keywords["strict"] = False  # so that the later launches are checked too
        return launch(compiled, blocks, *bound.args, **bound.kwargs, **keywords)

    def _note_remark(self, remark: Remark) -> None:
        if remark not in self._remarks:
            self._remarks.add(remark)
            kind = PYASC_REJECTS if remark.effect == "rejects" else PYASC_DIFFERS
            self.outcome.add(Problem(kind, str(remark)))

    def _note_while_running(self, effect: str, message: str, site: Site) -> None:
        # The lint may have said the same of this line already, in other words.
        if not any((seen.effect, seen.site) == (effect, site) for seen in self._remarks):
            self._note_remark(Remark(effect, message, site))

    def _refuse(self, error: NotModelled) -> NoReturn:
        self.report(error)
        raise error

    def note_missing_names(self) -> None:
        """A program stops at the first name that the model lacks. List the others too."""
        has_stopped = any(problem.kind == NOT_MODELLED for problem in self.outcome.problems)
        if has_stopped and (listing := list_missing_names(self._files)):
            self.outcome.add(Note(listing))

    def report(self, error: BaseException) -> None:
        """Note an exception once, with only the script's own frames."""
        if any(error is seen for seen in self._errors):
            return
        self._errors.append(error)
        frames = _script_frames(error)
        if lacking := _not_modelled(error):
            self._files.update(frame.filename for frame in frames)
            lines = [f"error: {lacking}"]
            for frame in frames[-1:]:
                site = Site(frame.filename, frame.lineno or 0, frame.name)
                lines.append(f"    {site}  {site.text}")
            self.outcome.add(Problem(NOT_MODELLED, "\n".join(lines)))
        else:
            lines = traceback.format_list(frames) + traceback.format_exception_only(error)
            text = "error: an exception was raised.\n" + "".join(lines).rstrip()
            self.outcome.add(Problem(EXCEPTION, text))


def _script_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The calls from the script's first line to where `error` was raised, without ours."""
    stack = [*traceback.extract_stack(), *traceback.extract_tb(error.__traceback__)]
    # The command's frames end at run_script. A kernel has a stack of its own, which lacks them.
    start = next((n for n, frame in enumerate(stack) if frame.name == "run_script"), 0)
    return [frame for frame in stack[start:] if not frame.filename.startswith(_NOT_THE_SCRIPTS)]


def _not_modelled(error: BaseException) -> str | None:
    """The message, if `error` says that the model lacks something, such as an enum's member."""
    if isinstance(error, NotModelled):
        return str(error)
    if isinstance(error, AttributeError) and not isinstance(error.obj, ModuleType):
        owner = error.obj if isinstance(error.obj, type) else type(error.obj)
        if owner.__module__.startswith("ascendviz."):
            return f"{owner.__name__}.{error.name} is not modelled."
    return None
