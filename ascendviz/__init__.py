"""A workbook that teaches how Ascend C kernels work, by running them on a model of the chip."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from ascendviz import asc, layouts, tiling
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip, load_chip
from ascendviz.compare import Comparison, compare
from ascendviz.files.arrays import load_array
from ascendviz.files.trace import Trace
from ascendviz.files.trace_files import load_trace, save_trace
from ascendviz.model.arrivals import Arrival
from ascendviz.model.explain import explain
from ascendviz.model.findings import Finding, NotModelled
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.record import PIPES
from ascendviz.model.replay import replay
from ascendviz.model.run import KernelError, KernelWarning, Run

if TYPE_CHECKING:
    from ascendviz import cpp, ops, views, workbook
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


def __getattr__(name: str) -> Any:
    # These load on first use: a script that only checks a kernel should not wait for matplotlib.
    if name in ("cpp", "ops", "views", "workbook"):
        return importlib.import_module(f"ascendviz.{name}")
    if name in ("tune", "Tuning"):
        return getattr(importlib.import_module("ascendviz.views.tuning"), name)
    raise AttributeError(f"module 'ascendviz' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """Give a notebook the ``%%ascendc`` magic. Importing ascendviz there does this too."""

    def ascendc(line: str, cell: str) -> None:
        """Compile a cell of Ascend C++ and define its kernels. It takes -D, -I and --preinclude."""
        importlib.import_module("ascendviz.cpp.magic").run_cell(shell, line, cell)

    shell.register_magic_function(ascendc, "cell")


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
