"""A workbook that teaches how Ascend C kernels work, by running them on a model of the chip."""

import importlib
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
    from ascendviz import ops, views, workbook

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
    "asc",
    "compare",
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
    "views",
    "workbook",
]


def __getattr__(name: str) -> Any:
    # These load on first use: a script that only checks a kernel should not wait for matplotlib.
    if name in ("ops", "views", "workbook"):
        return importlib.import_module(f"ascendviz.{name}")
    raise AttributeError(f"module 'ascendviz' has no attribute {name!r}")
