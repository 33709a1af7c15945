"""A message's pieces of code, in C++.

>>> spell("data_copy_pad"), spell("block_len"), spell("float16")
('DataCopyPad', 'blockLen', 'half')
>>> spell("asc.set_flag(asc.HardEvent.MTE2_V, 0)")
'SetFlag<HardEvent::MTE2_V>(0)'
"""

import ast
import re
from functools import cache

from ascendviz import asc
from ascendviz.cpp import derive, headers, table
from ascendviz.cpp.declarations import Declaration
from ascendviz.cpp.names import call_names, folded, language, lower_camel, methods


@cache
def spell(code: str) -> str:
    """A name or a call of pyasc, as C++ spells it. Other text stays as it is."""
    if code in table.PHRASES:
        return table.PHRASES[code]
    if assignment := re.fullmatch(r"(\w+)=(.+)", code):
        return f"{spell(assignment[1])} = {spell(assignment[2])}"
    if definition := re.fullmatch(r"(\w+) = (asc\..+)", code):
        return f"auto {spell(definition[1])} = {spell(definition[2])}"
    try:
        return _expression(ast.parse(code, mode="eval").body)
    except SyntaxError:
        return code


@cache
def _python_names() -> dict[str, str]:
    """The full name of each function, type and method, by its last part."""
    classes = [kind for kind in language().values() if isinstance(kind, type)]
    names = [name for kind in classes for name in methods(kind)] + list(language())
    return {name.rpartition(".")[2]: name for name in names}


def _name(name: str) -> str:
    thing = language().get(name)
    if isinstance(thing, asc.DataType):
        return headers.element_type(thing)
    if name in _python_names():
        return call_names(_python_names()[name])[0]
    return lower_camel(name) if name.islower() else name


def _expression(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(ast.Name("asc") | ast.Attribute(attr="adv"), name):
            return _name(name)
        case ast.Attribute(ast.Attribute(attr="KernelType"), member):
            return f"KERNEL_TYPE_{member}"
        case ast.Attribute(ast.Name(owner) | ast.Attribute(attr=owner), member) if derive.is_enum(
            language().get(owner)
        ):
            return member if owner in table.PLAIN_ENUMS else f"{_name(owner)}::{member}"
        case ast.Attribute(ast.Call(ast.Attribute(attr="get_tpipe_ptr")) as pointer, member):
            return f"{_expression(pointer)}->{_name(member)}"
        case ast.Attribute(owner, member):
            return f"{_expression(owner)}.{_name(member)}"
        case ast.Constant(bool(value)):
            return str(value).lower()
        case ast.Call():
            return _call(node)
    return ast.unparse(node)


def _call(node: ast.Call) -> str:
    callee = _expression(node.func)
    python_name = _python_names().get(ast.unparse(node.func).rpartition(".")[2], "")
    values = [_expression(argument) for argument in node.args]
    keywords = {folded(keyword.arg or ""): _expression(keyword.value) for keyword in node.keywords}
    templates = []
    if python_name in headers.forwarded():
        forms = headers.declarations(python_name, headers.forwarded()[python_name])
        declaration, form = next(iter(forms.items()))
        keys = [folded(name) for name in form.parameters if name != "self"]
        given = dict(zip(keys, values, strict=False)) | keywords
        templates = _take_template_arguments(declaration, given)
        values, keywords = list(given.values()), {}
    elif node.args and isinstance(_named_by(node.args[0]), asc.DataType):
        templates, values = values[:1], values[1:]
    brackets = f"<{', '.join(templates)}>" if templates else ""
    return f"{callee}{brackets}({', '.join([*values, *keywords.values()])})"


def _named_by(node: ast.expr) -> object:
    return language().get(ast.unparse(node).removeprefix("asc."))


def _take_template_arguments(declaration: Declaration, given: dict[str, str]) -> list[str]:
    keys = [parameter.key for parameter in declaration.template]
    return [given.pop(key) for key in keys if key in given]
