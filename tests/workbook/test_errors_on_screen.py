"""What a notebook shows when a kernel is broken."""

import re

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from ascendviz.workbook import lessons

KERNEL = """
import ascendviz as av
from ascendviz import asc

@asc.jit
def broken():
    {}

broken[1]()
"""
CELLS = {
    "finding": KERNEL.format("asc.wait_flag(asc.HardEvent.MTE2_V, 0)"),
    "slip": KERNEL.format("print(undefined)"),
    "verification": """
from ascendviz.ops import worker_combine as op

class Lazy(op.Combine):
    def store(self, *_):
        pass

op.verify(**op.example("tiny"), worker=Lazy)
""",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    cells = [
        new_code_cell(source, id=name, metadata={"tags": ["raises-exception"]})
        for name, source in CELLS.items()
    ]
    folder = tmp_path_factory.mktemp("errors")
    lessons.write(new_notebook(cells=cells), folder / "in.ipynb")
    with pytest.raises(lessons.LessonError):
        lessons.execute(folder / "in.ipynb", folder / "out.ipynb", progress=False)
    return {
        cell.id: re.sub(r"\x1b\[[\d;]*m", "", "\n".join(cell.outputs[-1].traceback))
        for cell in lessons.read(folder / "out.ipynb").cells
        if cell.id in CELLS
    }


def test_a_finding_comes_first(shown):
    assert re.match(r"KernelError:\s+error: hang", shown["finding"])
    assert "broken:6" in shown["finding"]
    assert shown["verification"].startswith("VerificationError: ")


def test_a_slip_in_a_kernel_shows_none_of_our_frames(shown):
    assert "print(undefined)" in shown["slip"]
    assert not re.search(r"File .*\.py", shown["slip"])
