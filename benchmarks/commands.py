"""Whole commands, as a user starts them."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measure import DOCS, best_seconds, seconds, table

from ascendviz.workbook import lessons

ASCENDVIZ = Path(sys.executable).with_name("ascendviz")
IMPORTED = "ascendviz", "ascendviz.asc", "numpy"


def command(*words):
    usual = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has its bytecode
    return partial(
        subprocess.run, words, check=True, capture_output=True, cwd=DOCS.parent, env=usual
    )


def report():
    imports = [command(sys.executable, "-c", f"import {name}") for name in IMPORTED]
    ours, language, numpy = best_seconds(imports, turns=15)
    with tempfile.TemporaryDirectory() as output:
        every = seconds(command(ASCENDVIZ, "run", "-o", output))
        each = {p.stem: lessons.read(p).metadata.papermill.duration for p in Path(output).iterdir()}
    slowest = max(each, key=each.get)
    (check,) = best_seconds([command(ASCENDVIZ, "check", "tests/data/scripts/queued_add.py")])
    rows = [
        ["`import ascendviz`", f"{ours:.2f}", f"{ours / numpy:.2f}x `import numpy`"],
        [
            "`from ascendviz import asc`",
            f"{language:.2f}",
            f"{language / numpy:.2f}x `import numpy`",
        ],
        ["`ascendviz run`", f"{every:.0f}", f"the slowest, {slowest}, takes {each[slowest]:.0f} s"],
        ["`ascendviz check` on a small add", f"{check:.2f}", ""],
        ["`make test`", f"{seconds(command('make', 'test')):.0f}", ""],
    ]
    return table(["Command", "Seconds", ""], rows)


if __name__ == "__main__":
    print(report())
