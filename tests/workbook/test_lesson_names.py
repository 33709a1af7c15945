"""A lesson uses only names that are in the API reference, since learners keep their copies.

The reference is what Sphinx makes of ``docs/api.md``. The lessons are read, not run: their code
cells, and the Python blocks of their text, where the solutions are.
"""

import ast
import inspect
import io
import pkgutil
import re
import shutil
from collections import namedtuple
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

import ascendviz
from ascendviz.resources import folder
from ascendviz.workbook import lessons

# An attribute that these have says nothing about whose object it is.
OTHERS = (np.ndarray, np.dtype, np.random.Generator, np.finfo(float), Axes, Figure, Path)
OTHERS += (str, list, dict, set, int, float, range, type, Exception, namedtuple("Record", ""))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The dotted name of every module, function, class and member in the reference."""
    source = tmp_path_factory.mktemp("docs")
    shutil.copy(folder("docs") / "api.md", source / "index.md")
    with docutils_namespace():
        quiet = {"status": None, "warning": io.StringIO()}
        app = Sphinx(source, folder("docs"), source / "out", source / "trees", "dummy", **quiet)
        app.build()
    names = set()
    for name, entry in app.env.domains["py"].objects.items():
        if not entry.aliased:  # an alias is where a class is defined, which the page does not show
            names |= {name, *(fields_of(name) if entry.objtype == "class" else ())}
    return names


def fields_of(name):
    """The page shows a record's fields in its signature."""
    record = pkgutil.resolve_name(name)
    fields = getattr(record, "__dataclass_fields__", None) or getattr(record, "_fields", ())
    return [f"{name}.{field}" for field in fields]


@cache
def library_members():
    """The names of the methods and attributes of all the library's classes."""
    names = set()
    for file in Path(ascendviz.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            names |= members_of(node) if isinstance(node, ast.ClassDef) else set()
    return names - {name for other in OTHERS for name in dir(other)}


def members_of(definition):
    names = set()
    for statement in definition.body:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        else:
            names |= {node.id for node in stored(statement, ast.Name)}
    return names | {node.attr for node in stored(definition, ast.Attribute)}


def stored(tree, kind):
    return [n for n in ast.walk(tree) if isinstance(n, kind) and isinstance(n.ctx, ast.Store)]


def code_of(notebook):
    for cell in notebook.cells:
        if cell.cell_type == "code":
            yield TransformerManager().transform_cell(cell.source)
        else:
            yield from re.findall(r"```python\n(.*?)```", cell.source, re.S)


def imported_names(nodes):
    """Each imported variable, with the dotted name that it stands for."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((a.asname or a.name, f"{node.module}.{a.name}") for a in node.names)


def dotted(node, variables):
    """The full name of ``av.views.timeline``, or None if it does not start at an import."""
    if isinstance(node, ast.Attribute):
        owner = dotted(node.value, variables)
        return owner and f"{owner}.{node.attr}"
    return variables.get(node.id) if isinstance(node, ast.Name) else None


def overridden(definition, variables):
    """The dotted names of the methods that a lesson's class replaces in its bases."""
    methods = [node.name for node in definition.body if isinstance(node, ast.FunctionDef)]
    for base in filter(None, (dotted(node, variables) for node in definition.bases)):
        yield from (
            f"{base}.{name}" for name in methods if hasattr(pkgutil.resolve_name(base), name)
        )


def names_outside(reference, sources):
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    imports = list(imported_names(nodes))
    variables = dict(imports) | {"ascendviz": "ascendviz"}
    for node in nodes:  # such as: op = av.ops.worker_combine
        if isinstance(node, ast.Assign) and dotted(node.value, variables) in reference:
            variables[ast.unparse(node.targets[0])] = dotted(node.value, variables)

    paths = {path for _, path in imports}
    members = set()  # of objects whose class the source does not show
    for node in nodes:
        if isinstance(node, ast.Attribute):
            path = dotted(node, variables)
            (paths if path else members).add(path or node.attr)
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    paths.update(*(overridden(definition, variables) for definition in classes))
    own = [members_of(definition) for definition in classes]
    members -= {name.rpartition(".")[2] for name in reference}.union(*own)
    ours = (path for path in paths if path.partition(".")[0] == "ascendviz")
    unknown = {path for path in ours if not is_covered(path, reference)}
    return unknown | {f".{member}" for member in members & library_members()}


def is_covered(path, reference):
    """Whether `path` is in the reference, or is part of a value that is, like a dict's `items`."""
    if path in reference:
        return True
    owner, _, name = path.rpartition(".")
    value = pkgutil.resolve_name(owner)
    is_ours = inspect.ismodule(value) or name in library_members()
    return not is_ours and is_covered(owner, reference)


@pytest.mark.parametrize("lesson", lessons.shipped())
def test_a_lesson_uses_only_the_reference(lesson, reference):
    outside = names_outside(reference, code_of(lessons.read(lessons.find(lesson))))
    assert not outside, f"docs/api.md lacks {', '.join(sorted(outside))}"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from ascendviz.model.run import Run", "ascendviz.model.run.Run"),
        ("import ascendviz.model.core", "ascendviz.model.core"),
        ("import ascendviz as av\nav.asc.scalars", "ascendviz.asc.scalars"),
        ("from ascendviz import asc\nkit = asc.adv\nkit._Turns", "ascendviz.asc.adv._Turns"),
        (
            "from ascendviz import asc\nclass Mine(asc.Field):\n    def _hold(self): ...",
            "ascendviz.asc.Field._hold",
        ),
        ("run.launch.memory.keep_first_bytes(x)", ".keep_first_bytes"),
    ],
)
def test_a_name_outside_is_found(source, name, reference):
    assert name in names_outside(reference, [source])


def test_a_solution_is_read_too(reference):
    notebook = lessons.read(lessons.find("01_ai_core"))
    solution = next(cell for cell in notebook.cells if "</details>" in cell.source)
    solution.source = solution.source.replace("```python\n", "```python\nav.model\n")
    assert "ascendviz.model" in names_outside(reference, code_of(notebook))
