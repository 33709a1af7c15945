"""Describe a package's API as plain data. Run as a script, it prints the real pyasc's as JSON.

A description maps a dotted name to ``{"value": text}`` or to ``{"forms": [...]}``. A form is one
way to call it: a list of [name, kind, default], where a required parameter's default is None.
"""

import ast
import enum
import importlib
import inspect
import json
import sys
import textwrap
import typing

REQUIRED = inspect.Parameter.empty


def spell(value):
    """The same text for a value of ours and for its twin in pyasc."""
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name} = {value.value!r}"
    if type(value).__name__ == "DataType":
        return value.name
    if isinstance(value, int | float | str | tuple | list | None):
        return repr(value)
    return f"a {type(value).__name__}"


def form(parameters):
    return [
        [p.name, p.kind.name, None if p.default is REQUIRED else spell(p.default)]
        for p in parameters
        if p.name not in ("self", "cls", "_cls")
    ]


def dispatched(function):
    """pyasc declares some overloads only in a function's body, for its dispatcher."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, IndentationError):  # generated code, such as a dataclass's __init__
        return
    leading = [
        p for p in inspect.signature(function).parameters.values() if "VAR_" not in p.kind.name
    ]
    for node in ast.walk(tree):
        decorators = map(ast.unparse, getattr(node, "decorator_list", []))
        if any(text.startswith("dispatcher.register") for text in decorators):
            stub = eval(f"lambda {_without_annotations(node.args)}: 0", function.__globals__)
            yield form([*leading, *inspect.signature(stub).parameters.values()])


def _without_annotations(arguments):
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(arguments)


def forms(function):
    if hasattr(function, "forms"):  # our vector calls, whose own signature ends in *args
        return [form(signature.parameters.values()) for signature in function.forms]
    declared = [*typing.get_overloads(function), function]
    found = [form(inspect.signature(each).parameters.values()) for each in declared]
    return found + list(dispatched(inspect.unwrap(function)))


def describe(name, value):
    """Yield (dotted name, description) for `value` and for each of its public members."""
    if isinstance(value, enum.EnumMeta):
        yield name, {"value": "an enum"}
        for member, item in value.__members__.items():
            yield f"{name}.{member}", {"value": spell(item)}
    elif inspect.isclass(value):
        yield name, {"value": "a class"}
        yield from describe_class(name, value)
    elif inspect.isroutine(value):
        yield name, {"forms": forms(value)}
    else:
        yield name, {"value": spell(value)}


def describe_class(name, kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("asc")]
    if not own:  # Python's range
        return
    makers = (vars(base).get(maker) for base in own for maker in ("__init__", "__new__"))
    maker = next(filter(None, makers), None)
    yield f"{name}.__init__", {"forms": forms(inspect.unwrap(maker)) if maker else [[]]}
    for base in reversed(own):
        for member, item in vars(base).items():
            if member.startswith("_") and member not in ("__call__", "__getitem__"):
                continue
            if member.startswith("_") or type(item).__name__.endswith(("property", "Field")):
                yield f"{name}.{member}", {"value": "a member"}
            elif inspect.isfunction(item) or isinstance(item, staticmethod | classmethod):
                yield f"{name}.{member}", {"forms": forms(getattr(base, member))}


def describe_module(module, prefix=""):
    public = [name for name in vars(module) if name[0] != "_"]
    api = {}
    for name in getattr(module, "__all__", public):
        if not inspect.ismodule(value := getattr(module, name)):
            api.update(describe(prefix + name, value))
    if not prefix:
        api.update(describe_module(module.adv, "adv."))
    return api


if __name__ == "__main__":
    api = describe_module(importlib.import_module("asc"))
    elsewhere = {}
    for name, path in json.loads(sys.argv[1]).items():
        elsewhere.update(describe(name, getattr(importlib.import_module(path), name)))
    json.dump({"asc": api, "submodules": elsewhere}, sys.stdout)
