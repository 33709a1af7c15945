"""Running an unchanged pyasc script on the model, and reporting each of its launches."""

import enum
import html
import importlib
import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import ascendviz as av
from ascendviz import asc
from ascendviz._support.words import plural
from ascendviz.asc import kernel as kernels
from ascendviz.chip import Chip
from ascendviz.model.findings import NotModelled
from ascendviz.model.record import Site
from ascendviz.model.run import Run
from ascendviz.scripts import Remark, lint
from ascendviz.scripts.stand_ins import Device, Importer

_OURS = (os.path.join(av.__path__[0], ""), "<frozen ")
_STYLE = "<style>body {font-family: sans-serif} h2 {font-size: 1.1rem}</style>"


class Check:
    """One script's run. All is reported as it happens, so the script cannot hide it."""

    def __init__(self, chip: Chip | None, keeps_timelines: bool) -> None:
        self.device, self.keeps_timelines = Device(chip, self.refuse), keeps_timelines
        self.launches = self.errors = self.warnings = 0
        self.remarks: set[Remark] = set()
        self.failures: list[BaseException] = []
        self.timelines: list[str] = []
        self._output = sys.stdout  # the script may redirect its own

    def run(self, script: Path, arguments: Sequence[str]) -> bool:
        """Run `script` as Python would, which takes over this process. True if all was well."""
        if self.keeps_timelines:  # first, since the script's folder may shadow what it imports
            importlib.import_module("ascendviz.views.viewer")
        sys.argv = [str(script), *arguments]
        sys.path.insert(0, str(script.resolve().parent))
        asc.jit = partial(self.jit, asc.jit)
        sys.meta_path.insert(0, Importer(self.device))
        av.launch = kernels.launch = partial(self.launch, kernels.launch)
        code = None
        try:
            runpy.run_path(os.path.abspath(script), run_name="__main__")
        except SystemExit as stop:
            code = stop.code
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self.report(error)
        if code:
            self.say(f"error: the script exited with {code!r}.")
        errors = self.errors + len(self.failures) + bool(code)
        if not self.launches:
            self.say("No kernel ran on the model, so none was checked.")
        self.say(
            f"{script.name}: {self.launches:,} launch{'es' * (self.launches != 1)}, "
            f"{plural(errors, 'error')}, {plural(self.warnings, 'warning')}, "
            f"{plural(len(self.remarks), 'remark')} on pyasc."
        )
        return not errors

    def jit(self, jit: Callable[..., Any], fn: Any = None, **options: Any) -> Any:
        if fn is None:
            return partial(self.jit, jit, **options)
        try:
            return jit(fn, **options)
        except NotModelled as error:
            self.refuse(error)

    def launch(
        self, launch: Callable[..., Run], kernel: Any, blocks: int, /, *args: Any, **kwargs: Any
    ) -> Run:
        try:
            signature = inspect.signature(kernel.function)
            own = {name: kwargs.pop(name) for name in signature.parameters if name in kwargs}
            bound = signature.bind_partial(*args, **own)
            # pyasc takes jit's options at a launch too.
            options = {name: kwargs.pop(name) for name in kernels.OPTIONS if name in kwargs}
            kernel = kernels.Kernel(kernel.function, **(kernel.options | options))
            self.point_out(lint(kernel, *bound.args, **bound.kwargs))
            kwargs["chip"] = self.device.chosen or kwargs.get("chip", self.device.chip)
            run = launch(kernel, blocks, *bound.args, **bound.kwargs, **kwargs | {"strict": False})
        except Exception as error:
            self.report(error)
            raise
        self.launches += 1
        self.errors += len(run.errors)
        self.warnings += len(run.findings) - len(run.errors)
        heading, *findings = str(run).split("\n\n")
        bound_by = f"\n{av.explain(run).bound}" if run.finished else ""
        self.say("\n\n".join([f"Launch {self.launches}: {heading}{bound_by}", *findings]))
        if self.keeps_timelines:
            self.timelines.append(f"<h2>Launch {self.launches}: {html.escape(heading)}</h2>")
            self.timelines.append(av.views.viewer(run).fragment())
        return run

    def point_out(self, remarks: list[Remark]) -> None:
        for remark in remarks:
            if remark not in self.remarks:
                self.remarks.add(remark)
                self.say(str(remark))

    def refuse(self, error: NotModelled) -> NoReturn:
        self.report(error)
        raise error

    def report(self, error: BaseException) -> None:
        """Show an exception once, with only the script's own frames."""
        if any(error is seen for seen in self.failures):
            return
        self.failures.append(error)
        stack = [*traceback.extract_stack(), *traceback.extract_tb(error.__traceback__)]
        # A kernel's stack is its own, and does not start in `run`.
        starts = (n for n, f in enumerate(stack) if (f.filename, f.name) == (__file__, "run"))
        frames = [f for f in stack[next(starts, 0) :] if not f.filename.startswith(_OURS)]
        if lacking := _not_modelled(error):
            sites = (Site(frame.filename, frame.lineno or 0, frame.name) for frame in frames)
            own = [site for site in sites if site.file != enum.__file__]
            self.say("\n".join([f"error: {lacking}", *(f"    {s}  {s.text}" for s in own[-1:])]))
        else:
            lines = traceback.format_list(frames) + traceback.format_exception_only(error)
            self.say("error: an exception was raised.\n" + "".join(lines).rstrip())

    def say(self, paragraph: str) -> None:
        encoding = self._output.encoding  # some, such as GBK, have no µ
        paragraph = paragraph.encode(encoding, "backslashreplace").decode(encoding)
        print(paragraph, end="\n\n", file=self._output, flush=True)

    def page(self, title: str) -> str:
        """The timelines of all launches, as one page that needs no network."""
        from ascendviz.views.viewer import page

        return page(title, _STYLE + ("".join(self.timelines) or "<p>No kernel ran.</p>"))


def _not_modelled(error: BaseException) -> str | None:
    """The message, if `error` says that the model lacks something, such as an enum's member."""
    if isinstance(error, NotModelled):
        return str(error)
    if isinstance(error, AttributeError) and not isinstance(error.obj, ModuleType):
        owner = error.obj if isinstance(error.obj, type) else type(error.obj)
        if owner.__module__.startswith("ascendviz."):
            return f"{owner.__name__}.{error.name} is not modelled."
    return None
