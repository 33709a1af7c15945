"""Run the benchmarks, or those named, and write their tables into docs/speed.md: `make bench`."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

from measure import DOCS, filled

PAGE = DOCS / "speed.md"
PARTS = {
    "add": "tiled_add.report",
    "cpp": "cpp.report",
    "operators": "operators.against_release",
    "production": "operators.production",
    "scaling": "scaling.report",
    "references": "references.report",
    "packing": "packing.report",
    "controls": "drawing.controls",
    "views": "drawing.large_views",
    "stepping": "stepping.report",
    "commands": "commands.report",
}


def measure(part):
    module, function = PARTS[part].split(".")
    return str(getattr(import_module(module), function)())


if __name__ == "__main__":
    os.environ["ASCENDVIZ_QUIET"] = "1"
    # Each part gets a fresh process, so that none inherits another's heap or threads.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for part in sys.argv[1:] or PARTS:
            print(text := pool.submit(measure, part).result(), end="\n\n", flush=True)
            PAGE.write_text(filled(PAGE, part, text), encoding="utf-8")
