"""Every name in a program's source that the model lacks, so that a port can be sized."""

import ast
import importlib
import sys
from collections.abc import Container, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ascendviz import asc
from ascendviz._support.words import plural
from ascendviz.asc import pyasc_names
from ascendviz.scripts.stand_ins import PACKAGES, StandIn

_ABSENT = object()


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
    heading = f"The source uses {plural(len(rows), 'name')} that the model lacks:"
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
            yield from _missing_methods_in(node, imported)


def _missing_methods_in(
    function: ast.FunctionDef, imported: Container[str]
) -> Iterator[tuple[int, str]]:
    """Where the source does not show an object's class, a method is told by its name alone."""
    class_of = dict(_declared_classes(function))
    for node in ast.walk(function):
        if isinstance(node, ast.Attribute) and ast.unparse(node).split(".")[0] not in imported:
            owner = class_of.get(ast.unparse(node.value), "")
            if (owner, node.attr) in _missing_methods():
                yield node.lineno, f"{owner}.{node.attr}"
            elif not any(hasattr(kind, node.attr) for kind in _classes().values()):
                owners = (owner for owner, method in _missing_methods() if method == node.attr)
                if owner := next(owners, ""):
                    yield node.lineno, f"{owner}.{node.attr}"


def _declared_classes(function: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    """Each variable with the last name of its annotation, or of the call that makes it."""
    for node in ast.walk(function):
        if isinstance(node, ast.arg) and node.annotation:
            yield node.arg, ast.unparse(node.annotation).rpartition(".")[2]
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            yield ast.unparse(node.targets[0]), ast.unparse(node.value.func).rpartition(".")[2]


def _imports(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each name that the file imports from the stand-ins, with its full name.

    Their modules are imported here, since the program may have stopped before it did that.
    """
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                if package in PACKAGES:
                    importlib.import_module(alias.name)
                    yield (alias.asname, alias.name) if alias.asname else (package, package)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] in PACKAGES:
            importlib.import_module(str(node.module))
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


@cache
def _classes() -> dict[str, type]:
    ours = vars(asc) | vars(asc.adv)
    return {name: value for name, value in ours.items() if isinstance(value, type)}


@cache
def _missing_methods() -> list[tuple[str, str]]:
    """The methods of pyasc that our classes of the same names lack."""
    return [
        (owner, method)
        for owner, method in pyasc_names.methods()
        if owner in _classes() and not hasattr(_classes()[owner], method)
    ]
