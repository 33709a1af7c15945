"""Imports go one way, and form no cycle. Those in functions or behind TYPE_CHECKING count too."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import ascendviz

# From the top down. A part may import only from itself and from the levels below its own.
LEVELS = [
    {"__main__"},
    {"workbook"},
    {"scripts"},
    {"views", "ops", "cpp", "tuning"},
    {"asc", "compare"},
    {"files"},
    {"model"},
    {"layouts"},
    {"tiling"},
    {"chip"},
    {"resources"},
    {"_support"},
]
LEVEL_OF = {part: level for level, parts in enumerate(LEVELS) for part in parts}


def import_graph(root):
    """For each module under `root`, the package's modules that it imports."""
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in root.rglob("*.py")
    }
    graph = {}
    for module, path in paths.items():
        graph[module] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names} & paths.keys()
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                for alias in node.names:
                    inner = f"{node.module}.{alias.name}"
                    graph[module] |= {inner if inner in paths else node.module} & paths.keys()
    return graph


def upward_imports(graph):
    def part(module):
        return [*module.split("."), None][1]

    return [
        (module, imported)
        for module, imports in graph.items()
        for imported in imports
        if part(module) not in (None, part(imported))
        and LEVEL_OF.get(part(imported), -1) <= LEVEL_OF[part(module)]
    ]


def check_cycles(graph):
    graphlib.TopologicalSorter(graph).prepare()


def test_the_package_has_no_cycle():
    check_cycles(import_graph(Path(ascendviz.__file__).parent))


def test_the_package_has_no_upward_import():
    assert upward_imports(import_graph(Path(ascendviz.__file__).parent)) == []


def test_both_checks_can_fail(tmp_path):
    root = tmp_path / "package"
    root.mkdir()
    (root / "asc.py").write_text("from package import model")
    (root / "model.py").write_text("if TYPE_CHECKING:\n    from package.asc import Kernel")
    graph = import_graph(root)
    assert upward_imports(graph) == [("package.model", "package.asc")]
    with pytest.raises(graphlib.CycleError):
        check_cycles(graph)


def test_every_public_name_loads_but_none_before_it_is_used():
    script = """
import sys
import ascendviz as av

assert not {"ascendviz.asc", "ascendviz.cpp", "matplotlib", "zipfile"} & set(sys.modules)
assert av.asc.CubeFormat and "ascendviz.asc.adv" not in sys.modules
assert av.asc.adv.Matmul and set(av.__all__) <= set(dir(av))
assert all(getattr(av, name) for name in av.__all__) and callable(av.compare)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
