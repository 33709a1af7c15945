"""The five operators' `simulate`: against the first release, and at production size.

Each side has a process of its own, and times are CPU time. Memory is read as on Linux.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

THIS_CHECKOUT = Path(__file__).resolve().parent.parent
FIRST_RELEASE = "4c04676"  # the commit of 0.1.0
TURNS = 20  # with fewer, a shared machine can move a ratio by a tenth
# Changes to the preset "awkward". They are of a lesson's size, and none is a preset.
SHAPES = {
    "worker_combine": {"batch": 90, "experts": 6, "hidden": 5000, "need_schedule": True},
    "batch_padding": {"slot": [700, 900], "shapes": 30, "tile": [64, 96], "layout": "Nz"},
    "online_max_sum": {"m": 900, "k": 200, "n": 3000, "return_logits": False},
    "floyd_attention": {"heads": 2, "n": 32, "m": 256, "pivots": 256, "depth": 64},
    "block_select": {"heads": 3, "q_lengths": [2000, 900], "kv_lengths": [5000, 7000]},
}
ADD_TILES = 4000
BRANCH_ON_VALUES = "worker_combine", "block_select"


# These run in a child process, on whichever ascendviz it finds.


def launcher(name, size):
    """A function that makes one launch, and returns its run."""
    import numpy as np
    import tiled_add

    import ascendviz as av

    if name == "tiled add":
        arrays = np.ones((3, ADD_TILES * tiled_add.TILE), np.float32)
        return partial(tiled_add.add[tiled_add.CORES], *arrays, ADD_TILES)
    op = getattr(av.ops, name)
    if size == "production":
        values = name in BRANCH_ON_VALUES
        case = op.example("production")
    else:
        case, values = op.example("awkward", **SHAPES[name]), True
    return lambda: op.simulate(**case, values=values)[1]  # it raises on an error


def peak_bytes():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def serve(name, size):
    """Time one launch for each line of input."""
    launch = launcher(name, size)
    for _ in sys.stdin:
        before, start = peak_bytes(), time.process_time()
        run = launch()
        result = {
            "seconds": time.process_time() - start,
            "instructions": len(run.events),
            "findings": len(run.findings),
            "peak": peak_bytes(),
            "growth": peak_bytes() - before,
        }
        del run
        print(json.dumps(result), flush=True)


# These run in the parent.


def child(checkout, name, size):
    environment = os.environ | {"PYTHONPATH": str(checkout), "ASCENDVIZ_QUIET": "1"}
    command = [sys.executable, __file__, name, size]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)


def one_launch(process):
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def table(header, rows):
    from measure import table  # not at the top, where it would add to a child's memory

    return table(header, rows)


def best_of_turns(name, other_checkout):
    """Our quickest launch and the other checkout's, made in turns."""
    with child(THIS_CHECKOUT, name, "small") as ours, child(other_checkout, name, "small") as other:
        turns = [(one_launch(ours), one_launch(other)) for _ in range(TURNS)]
    return [min(side, key=lambda result: result["seconds"]) for side in zip(*turns, strict=True)]


def against_release():
    rows, ratios = [], {}
    with tempfile.TemporaryDirectory() as release:
        files = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=THIS_CHECKOUT)
        subprocess.run(["tar", "-x", "-C", release], input=files, check=True)
        for name in [*SHAPES, "tiled add"]:
            ours, theirs = best_of_turns(name, release)
            ratios[name] = theirs["seconds"] / ours["seconds"]
            rate = round(ours["instructions"] / ours["seconds"], -3)
            rows.append([name, ours["instructions"], f"{rate:,.0f}", f"{ratios[name]:.2f}x"])
    mean = geometric_mean(ratios[name] for name in SHAPES)
    rows.insert(len(SHAPES), ["The five's geometric mean", "", "", f"{mean:.2f}x"])
    return table(["Kernel", "Instructions", "Each second", "As fast as 0.1.0 by"], rows)


def production():
    rows = []
    for name in SHAPES:
        with child(THIS_CHECKOUT, name, "production") as process:
            result = one_launch(process)
        has_values, count = name in BRANCH_ON_VALUES, result["instructions"]
        # In a short run, or one with values, the arrays outweigh the record.
        each = "" if has_values or count < 10**6 else f"{result['growth'] / count:.0f}"
        cost = f"{result['seconds']:.1f}", f"{result['peak'] / 1e9:.2f}", each
        rows.append([name, "with" if has_values else "without", count, result["findings"], *cost])
    costs = ["Seconds", "Peak GB, with inputs", "Bytes an instruction"]
    return table(["Operator", "Values", "Instructions", "Findings", *costs], rows)


if __name__ == "__main__":
    serve(*sys.argv[1:])
