"""Every name in a program's source that the model lacks, so that a port can be sized."""

import ast
import importlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ascendviz import asc
from ascendviz._support.words import plural
from ascendviz.asc import pyasc_names
from ascendviz.scripts.stand_ins import PACKAGES, StandIn


def list_missing_names(files: Iterable[str]) -> str:
    """A paragraph with each missing name and its first line. The stand-ins must be installed."""
    first_use: dict[str, str] = {}
    for path in sorted(map(Path, files)):
        if path.suffix == ".py" and path.is_file():
            for line, name in sorted(_missing_in(ast.parse(path.read_bytes()))):
                first_use.setdefault(name, f"{path.name}:{line}")
    if not first_use:
        return ""
    width = max(map(len, first_use))
    rows = [f"    {name:{width}}  {place}" for name, place in first_use.items()]
    heading = f"In all, the source uses {plural(len(rows), 'name')} that the model lacks:"
    return "\n".join([heading, *rows])


def _missing_in(tree: ast.Module) -> Iterator[tuple[int, str]]:
    imported = dict(_imports(tree))
    if not imported:
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            first, *rest = ast.unparse(node).split(".")
            if first in imported and (name := _first_missing([*imported[first].split("."), *rest])):
                yield node.lineno, name
        elif isinstance(node, ast.FunctionDef) and _is_jit(node):
            # An object's class is not known here, so a method is told by its name alone.
            for inner in ast.walk(node):
                if isinstance(inner, ast.Attribute) and inner.attr in _missing_methods():
                    is_of_module = ast.unparse(inner).partition(".")[0] in imported
                    if not is_of_module:
                        yield inner.lineno, _missing_methods()[inner.attr]


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each name that the file imports from the stand-ins, with its full name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                if package in PACKAGES:
                    yield (alias.asname, alias.name) if alias.asname else (package, package)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] in PACKAGES:
            for alias in node.names:
                yield alias.asname or alias.name, f"{node.module}.{alias.name}"


def _is_jit(function: ast.FunctionDef) -> bool:
    return any("jit" in ast.unparse(decorator) for decorator in function.decorator_list)


def _first_missing(parts: list[str]) -> str | None:
    """The shortest start of a dotted name that the model lacks."""
    value: Any = importlib.import_module(parts[0])
    for length, part in enumerate(parts[1:], start=2):
        name = ".".join(parts[:length])
        if not isinstance(value, StandIn | type):
            break
        value = sys.modules.get(name) or getattr(value, part, _ABSENT)
        if value is _ABSENT or (isinstance(value, StandIn) and name not in sys.modules):
            return name
    return None


_ABSENT = object()


@cache
def _missing_methods() -> dict[str, str]:
    """The methods of pyasc's classes that none of our classes has, with their full names."""
    ours = vars(asc) | vars(asc.adv)
    classes = {name: value for name, value in ours.items() if isinstance(value, type)}
    return {
        method: f"{owner}.{method}"
        # A subclass has the longer name, and the base class is the one to show.
        for owner, method in sorted(pyasc_names.methods(), reverse=True)
        if owner in classes and not any(hasattr(kind, method) for kind in classes.values())
    }
