"""The lessons' cells, for the tests that read them."""

import ast
import linecache
import re
from functools import cache
from types import SimpleNamespace
from typing import NamedTuple

from ascendviz.cpp.magic import run_cell
from ascendviz.workbook import lessons

CPP = "%%ascendc"  # how a cell of C++ starts
NOTEBOOKS = {name: lessons.read(path) for name, path in lessons.shipped().items()}


def tagged(lesson, *tags):
    cells = NOTEBOOKS[lesson].cells
    return [cell for cell in cells if set(tags) & set(cell.metadata.get("tags", []))]


class Exercise(NamedTuple):
    lesson: str
    name: str
    answer: str  # the name of the learner's function, kernel or class
    starter: str
    solution: str


def exercises():
    for lesson, notebook in NOTEBOOKS.items():
        for cell in tagged(lesson, "exercise"):
            if "rung" in cell.metadata.tags:  # its solutions are files: see test_ladder.py
                continue
            name, answer = ast.parse(cell.source).body[-1].value.args
            place = notebook.cells.index(cell)
            above, following = notebook.cells[place - 1].source, notebook.cells[place:]
            text = next(other.source for other in following if other.cell_type == "markdown")
            folded = text.rpartition("</details>")[0]
            solution = re.findall(r"```(?:python|cpp)\n(.*?)```", folded, re.S)[-1]
            starter = above if solution.startswith(CPP) else definitions(cell.source)
            yield Exercise(lesson, name.value, answer.id, starter, solution)


def definitions(source):
    """A cell without the calls at its end, which check the answer and show it."""
    last = [node for node in ast.parse(source).body if not isinstance(node, ast.Expr)][-1]
    return "".join(source.splitlines(keepends=True)[: last.end_lineno])


def execute(source, file, names):
    """As in a notebook, the source can be read back: findings and the lint need it."""
    if source.startswith(CPP):
        options, _, code = source.removeprefix(CPP).partition("\n")
        run_cell(SimpleNamespace(push=names.update), options, code)
        return
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    exec(compile(source, file, "exec"), names)


@cache
def setup(lesson):
    names = {}
    for cell in tagged(lesson, "parameters", "setup"):
        execute(cell.source, f"<setup {lesson} {cell.id}>", names)
    return names
