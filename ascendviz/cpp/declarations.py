"""A C++ declaration, and the body that forwards it to Python.

>>> row = parse("template <pipe_t pipe> void PipeBarrier()")
>>> print(row.definition("pipe_barrier", ["pipe"]))
template <pipe_t pipe> inline void PipeBarrier() { call("pipe_barrier", pipe); }
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ascendviz.cpp.names import folded

_DECLARATION = re.compile(
    r"(?:template <(?P<template>.*?)> (?=\w))?(?P<result>[\w<>:]+ \*?)(?P<name>\w+)"
    r"\((?P<parameters>.*)\)(?P<const> const)?"
)
_PARAMETER = re.compile(
    r"(?P<type>.*?)(?:(?<=[ &*])(?P<name>\w+))?(?:\[(?P<length>\w+)\])?(?: ?= (?P<default>.*))?"
)


def split_at_commas(text: str) -> list[str]:
    """The items of a C++ list. Commas within brackets of any kind do not count.

    >>> split_at_commas("TQue<VECIN, 2> &queue, int n = max(1, 2)")
    ['TQue<VECIN, 2> &queue', 'int n = max(1, 2)']
    """
    items, depth = [""], 0
    for piece in re.findall(r"->|.", text, re.DOTALL):
        depth += (piece in "(<[{") - (piece in ")>]}")
        if piece == "," and depth == 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items if item.strip()]


@dataclass(frozen=True)
class Parameter:
    """A parameter of a function or of a template."""

    type: str
    name: str = ""
    default: str = ""
    length: str = ""  # of an array

    def __str__(self) -> str:
        text = self.type + self.name if self.type[-1] in "&*" else f"{self.type} {self.name}"
        text = text.strip() + (f"[{self.length}]" if self.length else "")
        return f"{text} = {self.default}" if self.default else text

    @property
    def is_type(self) -> bool:
        return self.type == "class"

    @property
    def receives_result(self) -> bool:
        return self.type.endswith("&") and not self.type.startswith("const")

    @property
    def key(self) -> str:
        """What it has in common with its Python parameter."""
        return "dtype" if self.is_type and self.name == "T" else folded(self.name)

    @property
    def argument(self) -> str:
        """The expression that sends it."""
        if self.is_type:
            return f"Type<{self.name}>()"
        return f"items({self.name}, {self.length})" if self.length else self.name


def parse_parameters(text: str) -> tuple[Parameter, ...]:
    """Parameters, from their C++ text."""
    parameters = []
    for item in split_at_commas(text):
        parts = _PARAMETER.fullmatch(item)
        assert parts  # the pattern matches any text
        fields = parts.groupdict(default="")
        parameters.append(Parameter(**fields | {"type": fields["type"].strip()}))
    return tuple(parameters)


def forwarding(
    function: str, given: Sequence[Parameter], python_parameters: Sequence[str], this: str = ""
) -> tuple[list[str], str]:
    """The checks to make first, and the arguments of ``call``."""
    by_key = {parameter.key: parameter for parameter in given if parameter.name}
    sent = [name for name in python_parameters if folded(name) in by_key]
    keywords = [name for n, name in enumerate(sent) if name != python_parameters[n]]
    arguments = [by_key.pop(folded(name)).argument for name in sent]

    checks = []
    lengths = {parameter.length for parameter in given}
    for lacking in by_key.values():
        if lacking.is_type or lacking.receives_result or lacking.name in lengths:
            continue
        if not lacking.default:
            raise ValueError(f"Python's {function} has no parameter for C++'s {lacking.name}.")
        what = f"{lacking.name} other than {lacking.default}"
        checks.append(f'require({lacking.name} == {lacking.default}, "{what}");')
    head = f'"{" ".join([function, *keywords])}"'
    return checks, ", ".join([head, *filter(None, [this]), *arguments])


@dataclass(frozen=True)
class Declaration:
    """One overload of a function or a method."""

    template: tuple[Parameter, ...]
    result: str
    name: str
    parameters: tuple[Parameter, ...]
    is_method: bool = False

    def __str__(self) -> str:
        return f"{self.result} {self.name}({', '.join(map(str, self.parameters))})"

    def definition(
        self, function: str, python_parameters: Sequence[str], returns_nothing: bool = False
    ) -> str:
        """The C++ that forwards this to Python's `function`."""
        given = [*self.template, *self.parameters]
        this = "*this" if self.is_method else ""
        statements, arguments = forwarding(function, given, python_parameters, this)
        receiver = next((p for p in self.parameters if p.receives_result), None)
        if receiver:
            statements.append(f"{receiver.name} = call<{receiver.type[:-1]}>({arguments});")
        elif self.result == "void":
            statements.append(f"call({arguments});")
        elif returns_nothing:  # C++ reports success where Python would raise
            statements.append(f"call({arguments}); return true;")
        else:
            statements.append(f"return call<{self.result}>({arguments});")
        template = f"template <{', '.join(map(str, self.template))}> " if self.template else ""
        const = " const" if self.is_method else ""
        return f"{template}inline {self}{const} {{ {' '.join(statements)} }}"


def parse(text: str) -> Declaration:
    """A declaration, from a row of the table."""
    parts = _DECLARATION.fullmatch(text)
    if parts is None:
        raise ValueError(f"This is not a declaration that can be forwarded: {text}")
    return Declaration(
        parse_parameters(parts["template"] or ""),
        parts["result"].strip(),
        parts["name"],
        parse_parameters(parts["parameters"]),
        is_method=bool(parts["const"]),
    )
