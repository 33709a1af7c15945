"""A workbook that teaches how Ascend C kernels work, by running them on a model of the chip."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from ascendviz import layouts, tiling
from ascendviz.chip import Chip, load_chip
from ascendviz.compare import Comparison, compare
from ascendviz.model.arrivals import Arrival
from ascendviz.model.findings import Finding, NotModelled
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.record import PIPES
from ascendviz.model.run import KernelError, KernelWarning, Run

if TYPE_CHECKING:
    from ascendviz import asc, cpp, ops, views, workbook
    from ascendviz.asc.kernel import launch
    from ascendviz.files.arrays import load_array
    from ascendviz.files.trace import Trace
    from ascendviz.files.trace_files import load_trace, save_trace
    from ascendviz.model.explain import explain
    from ascendviz.model.replay import replay
    from ascendviz.views.tuning import Tuning, tune

__all__ = [
    "PIPES",
    "Arrival",
    "Chip",
    "Comparison",
    "Finding",
    "KernelError",
    "KernelWarning",
    "NotModelled",
    "Placeholder",
    "Pointer",
    "Run",
    "Trace",
    "Tuning",
    "asc",
    "compare",
    "cpp",
    "explain",
    "launch",
    "layouts",
    "load_array",
    "load_chip",
    "load_trace",
    "ops",
    "replay",
    "save_trace",
    "tiling",
    "tune",
    "views",
    "workbook",
]

# These load on first use. A script that checks a kernel should not wait for matplotlib, and one
# that compares two arrays should not wait for the simulator.
_LATER_PACKAGES = "asc", "cpp", "ops", "views", "workbook"
_MODULE_OF = {
    "Trace": "files.trace",
    "Tuning": "views.tuning",
    "explain": "model.explain",
    "launch": "asc.kernel",
    "load_array": "files.arrays",
    "load_trace": "files.trace_files",
    "replay": "model.replay",
    "save_trace": "files.trace_files",
    "tune": "views.tuning",
}


def __getattr__(name: str) -> Any:
    if name in _LATER_PACKAGES:
        return importlib.import_module(f"ascendviz.{name}")
    if name in _MODULE_OF:
        module = importlib.import_module(f"ascendviz.{_MODULE_OF[name]}")
        return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module 'ascendviz' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})  # so that Tab completes the names that are not loaded yet


def load_ipython_extension(shell: Any) -> None:
    """Give a notebook the ``%%ascendc`` magic. Importing ascendviz there does this too."""

    def ascendc(line: str, cell: str) -> None:
        """Compile a cell of Ascend C++ and define its kernels. It takes -D, -I and --preinclude."""
        importlib.import_module("ascendviz.cpp.magic").run_cell(shell, line, cell)

    shell.register_magic_function(ascendc, "cell")


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
