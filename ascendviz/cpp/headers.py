"""The generated part of kernel_operator.h: what `ascendviz.asc` has, in C++.

To read it, run ``python -m ascendviz.cpp.headers``.
"""

import enum
import inspect
import re
import typing
from collections.abc import Iterator
from functools import cache
from typing import Any

from ascendviz import asc
from ascendviz.cpp import derive, table
from ascendviz.cpp.declarations import Declaration, forwarding, parse, parse_parameters
from ascendviz.cpp.names import call_names, field_name, folded, language, methods

EVERYTHING = '#include "kernel_operator.h"\n#include "tiling/platform/platform_ascendc.h"\n'

# The generated code uses the wire's names without their prefix. They are kept out of AscendC,
# which users open with `using namespace`.
_WIRE_NAMES = ("Address", "Global", "Handle", "Local", "Mask", "Scalar", "Type")
_WIRE_CALLS = ("call", "items", "require", "send_record")


@cache
def generated() -> dict[str, str]:
    """The text of each generated header, by its path."""
    things = {name: thing for name, thing in language().items() if name not in table.NOT_GENERATED}
    enums = {name: kind for name, kind in things.items() if derive.is_enum(kind)}
    structs = {name: kind for name, kind in things.items() if derive.is_struct(kind)}
    classes = {
        name: kind
        for name, kind in things.items()
        if inspect.isclass(kind) and name not in {*enums, *structs, *table.WRITTEN_CLASSES}
    }
    calls = {name: thing for name, thing in things.items() if inspect.isfunction(thing)}
    files = {
        "enums": "\n".join(_enum(name, kind) for name, kind in enums.items()),
        "structs": _in_namespace(_struct(name, structs[name]) for name in _used_first(structs))
        + _tiling_names([name for name in structs if name.endswith("Tiling")]),
        "classes": _in_namespace(_class(name, kind) for name, kind in classes.items()),
        "calls": _in_namespace(_definitions(name, call) for name, call in calls.items()),
        **{name: _methods(things[name]) for name in table.WRITTEN_CLASSES},
    }
    headers = {f"generated/{name}.h": _prefixed(text) + "\n" for name, text in files.items()}
    return headers | dict.fromkeys(table.HEADER_ALIASES, EVERYTHING)


def forwarded() -> dict[str, Any]:
    """Every function and ``Class.method`` that has generated C++."""
    found: dict[str, Any] = {}
    for name, thing in language().items():
        if name in table.NOT_GENERATED or derive.is_enum(thing) or derive.is_struct(thing):
            continue
        if inspect.isclass(thing):
            found |= methods(thing)
        elif inspect.isfunction(thing):
            found[name] = thing
    return {name: call for name, call in found.items() if name not in table.NOT_GENERATED}


def _prefixed(text: str) -> str:
    types, calls = "|".join(_WIRE_NAMES), "|".join(_WIRE_CALLS)
    return re.sub(rf'(?<![\w:"])((?:{types})\b|(?:{calls})(?=[(<]))', r"ascendviz::\1", text)


def _in_namespace(parts: Iterator[str]) -> str:
    return "\n".join(["namespace AscendC {", *parts, "}"])


def _tiling_names(names: list[str]) -> str:
    """The library's tilings are the host's too, so they have a name in two more namespaces."""
    usings = "".join(f"using AscendC::{call_names(name)[0]}; " for name in names)
    return f"\nnamespace AscendC::tiling {{ {usings}}}\n{usings}"


def _aliases(name: str) -> list[str]:
    first, *others = call_names(name)
    return [f"using {other} = {first};" for other in others]


def _enum(name: str, kind: type[enum.Enum]) -> str:
    cpp_name = call_names(name)[0]
    members = [
        f"{spelling} = {member.value}"
        for label, member in kind.__members__.items()
        for spelling in table.NAMES.get(f"{name}.{label}", [label])
    ]
    keyword = "enum" if name in table.PLAIN_ENUMS else "enum class"
    lines = [
        f"{keyword} {cpp_name} {{ {', '.join(members)} }};",
        f'constexpr const char *python_name({cpp_name}) {{ return "{name}"; }}',
        *_aliases(name),
    ]
    if name in table.PLAIN_ENUMS | table.GLOBAL_ENUMS:
        return "\n".join([*lines, f"namespace AscendC {{ using ::{cpp_name}; }}"])
    return _in_namespace(iter(lines))


def _fields(kind: Any) -> dict[str, tuple[Any, Any]]:
    """The Python type and the default of each field of a struct."""
    if issubclass(kind, asc.Struct):
        return {
            name: (field.dtype if isinstance(field, asc.Field) else field.struct_cls, field.default)
            for name, field in kind._fields.items()
        }
    hints = typing.get_type_hints(kind)
    return {name: (hints[name], kind._field_defaults.get(name)) for name in kind._fields}


def _used_first(structs: dict[str, Any]) -> list[str]:
    """The structs' names, those that hold other structs last."""
    return sorted(
        structs,
        key=lambda name: any(derive.is_struct(kind) for kind, _ in _fields(structs[name]).values()),
    )


def element_type(dtype: asc.DataType) -> str:
    """The C++ name of an element type."""
    return table.NAMES.get(dtype.name, (f"{dtype.name}_t",))[0]


def _field_type(kind: Any, is_template: bool) -> str:
    if isinstance(kind, asc.DataType):
        return element_type(kind)
    kind = derive.choices(kind)[0]
    if derive.is_enum(kind) or derive.is_struct(kind):
        return call_names(kind.__name__)[0]
    if kind is asc.LocalTensor:
        return "LocalTensor<T>"
    if kind is float:
        return "T" if is_template else "double"
    return "bool" if kind is bool else "int64_t"


def _struct(name: str, kind: Any) -> str:
    cpp_name, fields = call_names(name)[0], _fields(kind)
    is_template = any(hint in (asc.DataType, asc.LocalTensor) for hint, _ in fields.values())
    sent = ["Type<T>()" if field == "dtype" else field_name(name, field) for field in fields]
    fields.pop("dtype", None)

    declared, initial = {}, {}
    for field, (hint, default) in fields.items():
        declared[field] = f"{_field_type(hint, is_template)} {field_name(name, field)}"
        if derive.is_enum(first := derive.choices(hint)[0]) and default is not None:
            default = first(default)  # pyasc gives some defaults as plain numbers
        has_default = isinstance(default, int | float | enum.Enum)
        initial[field] = derive.literal(default) if has_default else "{}"

    def constructor(given: list[str], required: int) -> str:
        parameters = [declared[field] for field in given[:required]]
        parameters += [f"{declared[field]} = {initial[field]}" for field in given[required:]]
        names = [field_name(name, field) for field in fields if field in given]
        members = ", ".join(f"{member}({member})" for member in names)
        explicit = "explicit " if required == 1 else ""
        return f"{explicit}constexpr {cpp_name}({', '.join(parameters)}) : {members} {{}}"

    if name in table.CONSTRUCTORS:
        rows = [row.split() for row in table.CONSTRUCTORS[name]]
        constructors = [constructor(row, len(row)) for row in rows]
    else:
        without_default = sum(default is None for _, default in fields.values())
        constructors = [constructor(list(fields), max(without_default, min(2, len(fields))))]
    members = [
        *(f"{declared[field]} = {initial[field]};" for field in fields),
        f"constexpr {cpp_name}() = default;",
        *constructors,
        f'void send() const {{ send_record("{name}", {", ".join(sent)}); }}',
    ]
    if issubclass(kind, asc.Struct):  # a tiling, which the host fills in through methods
        members += [f"ASCENDVIZ_ACCESSORS({field_name(name, field)})" for field in fields]
        members.append(f"ASCENDVIZ_SAVING({cpp_name})")
    template = "template <class T> " if is_template else ""
    return "\n".join(
        [f"{template}struct {cpp_name} {{", *_indented(members), "};", *_aliases(name)]
    )


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _class(name: str, kind: type) -> str:
    """A class whose objects are handles. Its template parameters go to Python's constructor."""
    cpp_name, template = call_names(name)[0], table.CLASS_TEMPLATES.get(name, "")
    python_parameters = _parameter_names(inspect.signature(kind))
    checks, arguments = forwarding(name, parse_parameters(template), python_parameters)
    constructor = f"{cpp_name}() : Handle{{call<int64_t>({arguments})}} {{ {' '.join(checks)} }}"
    head = f"template <{template}> " if template else ""
    body = _indented([constructor, *_methods(kind).splitlines()])
    return "\n".join([f"{head}struct {cpp_name} : Handle {{", *body, "};"])


def _methods(kind: type) -> str:
    wanted = {name: call for name, call in methods(kind).items() if name not in table.NOT_GENERATED}
    return "\n".join(_definitions(name, call) for name, call in wanted.items())


def declarations(python_name: str, function: Any) -> dict[Declaration, inspect.Signature]:
    """The overloads of a function or a ``Class.method``, each with the form that it calls."""
    signatures = derive.forms(function)
    if python_name not in table.DECLARATIONS:
        # Of two overloads that C++ cannot tell apart, the first stays.
        distinct: dict[object, tuple[Declaration, inspect.Signature]] = {}
        for signature in signatures:
            for found in derive.overloads(python_name, signature, hasattr(function, "forms")):
                types = [parameter.type for parameter in found.parameters]
                counted = sum(parameter.is_type for parameter in found.template)
                distinct.setdefault((found.name, counted, *types), (found, signature))
        return dict(distinct.values())

    def best_form(row: Declaration) -> inspect.Signature:
        keys = {parameter.key for parameter in (*row.template, *row.parameters)}
        return max(signatures, key=lambda form: len(keys & {*map(folded, form.parameters)}))

    rows = [parse(row) for row in table.DECLARATIONS[python_name] if not row.endswith("}")]
    return {row: best_form(row) for row in rows}


def _parameter_names(form: inspect.Signature) -> list[str]:
    """As in Python's own syntax, a "*" stands before those that are given only by keyword."""
    named = [p.name for p in form.parameters.values() if p.kind is p.KEYWORD_ONLY]
    return [*(name for name in form.parameters if name not in named), "*", *named]


def _definitions(python_name: str, function: Any) -> str:
    _, dot, method = python_name.partition(".")
    called = dot + method if dot else python_name
    lines = [
        declaration.definition(
            called, _parameter_names(form)[len(dot) :], form.return_annotation is None
        )
        for declaration, form in declarations(python_name, function).items()
    ]
    written = [row for row in table.DECLARATIONS.get(python_name, ()) if row.endswith("}")]
    return "\n".join(lines + written)


if __name__ == "__main__":
    for path, text in generated().items():
        print(f"// {path}\n{text}")
