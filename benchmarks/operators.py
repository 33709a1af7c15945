"""The five operators' `simulate`: against another checkout, and at production size.

    python benchmarks/operators.py --against ../other-checkout
    python benchmarks/operators.py --production [OPERATOR ...]

Each measurement has a process of its own, and is of CPU time. Peak memory is read as on Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

THIS_CHECKOUT = Path(__file__).resolve().parent.parent
# Changes to the preset "awkward". They are of a lesson's size, and none is a preset.
SHAPES = {
    "worker_combine": {"batch": 90, "experts": 6, "hidden": 5000, "need_schedule": True},
    "batch_padding": {"slot": [700, 900], "shapes": 30, "tile": [64, 96], "layout": "Nz"},
    "online_max_sum": {"m": 900, "k": 200, "n": 3000, "return_logits": False},
    "floyd_attention": {"heads": 2, "n": 32, "m": 256, "pivots": 256, "depth": 64},
    "block_select": {"heads": 3, "q_lengths": [2000, 900], "kv_lengths": [5000, 7000]},
}
BRANCH_ON_VALUES = "worker_combine", "block_select"


def measure(name, preset):
    """Runs in the child process, on whichever ascendviz it finds."""
    import ascendviz as av

    op = getattr(av.ops, name)
    if preset == "production":
        case, values, turns = op.example(preset), name in BRANCH_ON_VALUES, 1
    else:
        case, values, turns = op.example(preset, **SHAPES[name]), True, 3
    seconds = []
    for _ in range(turns):
        start = time.process_time()
        _, run = op.simulate(**case, values=values)  # it raises on an error
        seconds.append(time.process_time() - start)
    return {
        "seconds": min(seconds),
        "instructions": len(run.events),
        "findings": len(run.findings),
        "values": values,
        "peak_bytes": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }


def in_subprocess(checkout, name, preset):
    environment = os.environ | {"PYTHONPATH": str(checkout), "ASCENDVIZ_QUIET": "1"}
    command = [sys.executable, __file__, "--measure", name, preset]
    return json.loads(subprocess.check_output(command, env=environment))


def table(header, rows):
    from ascendviz.workbook import table  # not at the top, where it would add to a child's memory

    return table(header, rows)


def against(other_checkout):
    rows, ratios = [], []
    for name in SHAPES:
        ours, theirs = (in_subprocess(c, name, "awkward") for c in (THIS_CHECKOUT, other_checkout))
        ratios.append(theirs["seconds"] / ours["seconds"])
        seconds = f"{ours['seconds']:.2f}", f"{theirs['seconds']:.2f}"
        rows.append([name, ours["instructions"], *seconds, f"{ratios[-1]:.2f}x"])
    rows.append(["Geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}x"])
    return table(["Operator", "Instructions", "Seconds", "The other's", "As fast by"], rows)


def production(names=SHAPES):
    rows = []
    for name in names:
        result = in_subprocess(THIS_CHECKOUT, name, "production")
        values = "with" if result["values"] else "without"
        cost = f"{result['seconds']:.1f}", f"{result['peak_bytes'] / 1e9:.2f}"
        rows.append([name, values, result["instructions"], result["findings"], *cost])
    header = ["Operator", "Values", "Instructions", "Findings", "Seconds", "Peak GB, with inputs"]
    return table(header, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--against", type=Path, metavar="CHECKOUT")
    task.add_argument("--production", nargs="*", choices=list(SHAPES), metavar="OPERATOR")
    task.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(*arguments.measure)))
    elif arguments.against:
        # Otherwise the child would import the installed ascendviz, and we would time ourselves.
        if not (arguments.against / "ascendviz" / "__init__.py").exists():
            parser.error(f"{arguments.against} is not a checkout of ascendviz.")
        print(against(arguments.against.resolve()))
    else:
        print(production(arguments.production or SHAPES))


if __name__ == "__main__":
    main()
