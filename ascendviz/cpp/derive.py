"""The rules that turn a Python signature into C++ overloads.

- A parameter's type comes from its annotation or, if it has none, from its name. A union gives one
  overload for each choice.
- ``T`` is the parameter `dtype` if there is one. Otherwise it is the element type of the tensor
  before the scalar operand, or of the first tensor.
- `is_set_mask` and similar options become template parameters.
- Any parameter whose default is None can be left out. Among those, tensors come first.
  If it is keyword-only, it is pyasc's second name for another, and C++ does not have it.

Whole numbers are ``int64_t``, though the chip's fields are narrower. So a value that would wrap
round there reaches Python whole, and is reported.
"""

import enum
import inspect
import itertools
import re
import types
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from ascendviz import asc
from ascendviz.cpp import table
from ascendviz.cpp.declarations import Declaration, Parameter
from ascendviz.cpp.names import call_names, folded, language, lower_camel

LOCAL, GLOBAL, SCALAR = "const Local &", "const Global &", "Scalar<T>"
ANYTHING = "const auto &"
COUNT = "const int32_t &"  # as CANN has it, since kernels pass calls such as Exp by address
_TEMPLATE_FLAGS = ("is_set_mask", "is_reuse_source", "is_basic_block")
_PLAIN_TYPES: dict[Any, str] = {
    int: "int64_t",
    bool: "bool",
    float: SCALAR,
    str: "const char *",
    asc.LocalTensor: LOCAL,
    asc.GlobalTensor: GLOBAL,
    asc.GlobalAddress: "Address",
}
_TYPES_BY_NAME = {
    r"dst|src[01]?|offset": LOCAL,
    r"(\w+_)?scalar(_value)?|(first|diff)_value": SCALAR,
    r"mask": "Mask",
    r"count": COUNT,
    r"(\w+_)?(count|repeat|times?|stride|base|num|len)": "int64_t",
}


def is_struct(kind: Any) -> bool:
    """Whether `kind` is a class of parameters, which C++ has as a struct."""
    return inspect.isclass(kind) and hasattr(kind, "_fields")


def is_enum(kind: Any) -> bool:
    return inspect.isclass(kind) and issubclass(kind, enum.Enum)


def literal(value: Any) -> str:
    """A default value, in C++."""
    if isinstance(value, enum.Enum):
        return f"{call_names(type(value).__name__)[0]}::{value.name}"
    return "{}" if is_struct(type(value)) else repr(value).lower()


def choices(annotation: Any) -> list[Any]:
    """The members of a union, without None."""
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    members = typing.get_args(annotation) if is_union else [annotation]
    return [member for member in members if member not in (None, types.NoneType)]


def _annotated_type(kind: Any) -> str:
    if is_enum(kind):
        return call_names(kind.__name__)[0]
    if is_struct(kind):
        element = "<T>" if "dtype" in kind._fields else ""
        return f"const {call_names(kind.__name__)[0]}{element} &"
    return _PLAIN_TYPES.get(kind, ANYTHING)


def _named_type(function: str, parameter: inspect.Parameter, siblings: list[str]) -> str:
    """The type of a parameter that has no annotation."""
    name, known = parameter.name, {folded(name): kind for name, kind in language().items()}
    if parameter.default not in (parameter.empty, None):
        return _annotated_type(type(parameter.default))
    if is_enum(known.get(folded(name))):
        return _annotated_type(known[folded(name)])
    if name.endswith("params"):
        general = "BinaryRepeatParams" if "src1" in siblings else "UnaryRepeatParams"
        guesses = map(folded, [function + name, function + "params", name, general])
        return _annotated_type(next(known[guess] for guess in guesses if guess in known))
    matches = (kind for pattern, kind in _TYPES_BY_NAME.items() if re.fullmatch(pattern, name))
    return next(matches, ANYTHING)


def _types(function: str, parameter: inspect.Parameter, siblings: list[str]) -> list[str]:
    if f"{function}.{parameter.name}" in table.TENSOR_OR_SCALAR:
        return [LOCAL, SCALAR]
    if parameter.annotation in (parameter.empty, Any):
        return [_named_type(function, parameter, siblings)]
    if parameter.name == "mask":
        return ["Mask"]
    kinds = choices(parameter.annotation)
    if float in kinds:  # a scalar takes whole numbers too
        kinds = [kind for kind in kinds if kind is not int]
    return list(dict.fromkeys(map(_annotated_type, kinds)))


def _result(annotation: Any) -> str:
    if annotation in (None, inspect.Signature.empty):
        return "void"
    kinds = choices(annotation)
    results = {int: "int64_t", bool: "bool", float: "float", asc.LocalTensor: "LocalTensor<T>"}
    return results.get(kinds[0], "void") if len(kinds) == 1 else "void"


def forms(function: Any) -> list[inspect.Signature]:
    """The signatures of a call. A vector instruction has one with a count, and one with a mask."""
    return list(
        getattr(function, "cpp_forms", None) or [inspect.signature(function, eval_str=True)]
    )


def _parameter_lists(function: str, given: list[inspect.Parameter]) -> Iterator[list[Parameter]]:
    """Each list of parameters that a call can be given."""
    siblings = [parameter.name for parameter in given]
    options = {
        p.name: [Parameter(kind, lower_camel(p.name)) for kind in _types(function, p, siblings)]
        for p in given
    }
    required = [p.name for p in given if p.default is p.empty]
    optional = [p.name for p in given if p.default is None]
    defaulted = [name for name in siblings if name not in required + optional]

    def is_tensor(name: str) -> bool:
        return {parameter.type for parameter in options[name]} <= {LOCAL, GLOBAL}

    for count in range(len(optional) + 1):
        for chosen in itertools.combinations(optional, count):
            for shown in range(len(defaulted) + 1):
                extra = [name for name in siblings if name in (*chosen, *defaulted[:shown])]
                # A scratch tensor follows the other tensors, wherever Python has it.
                scratch = [name for name in chosen if is_tensor(name)]
                leading = list(itertools.takewhile(is_tensor, required))
                rest = [name for name in required + extra if name not in leading + scratch]
                names = leading + scratch + rest
                yield from map(list, itertools.product(*(options[name] for name in names)))


def _with_element_type(function: str, parameters: list[Parameter]) -> list[Parameter] | None:
    """The parameters, with one tensor saying what ``T`` is. None if there is no tensor."""
    tensors = [n for n, parameter in enumerate(parameters) if parameter.type in (LOCAL, GLOBAL)]
    if not tensors:
        return None
    scalar = next((n for n, parameter in enumerate(parameters) if parameter.type == SCALAR), 0)
    named = [n for n in tensors if parameters[n].name == table.TYPED_BY.get(function)]
    chosen = max((n for n in tensors if n < scalar), default=(named or tensors)[0])
    tensor = parameters[chosen]
    typed = Parameter(tensor.type.replace(" &", "Tensor<T> &"), tensor.name)
    return [*parameters[:chosen], typed, *parameters[chosen + 1 :]]


def _retyped(parameters: Sequence[Parameter], old: str, new: str) -> tuple[Parameter, ...]:
    return tuple(Parameter(new, p.name) if p.type == old else p for p in parameters)


def overloads(
    python_name: str, signature: inspect.Signature, is_vector_call: bool
) -> Iterator[Declaration]:
    """The declarations for one form of a function, or of a ``Class.method``."""
    is_method = "." in python_name
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    given = [p for p in signature.parameters.values() if p.kind not in variadic][is_method:]
    given = [p for p in given if p.kind is not p.KEYWORD_ONLY or p.default is not None]
    flags = tuple(
        Parameter("bool", lower_camel(p.name), literal(p.default))
        for p in given
        if p.name in _TEMPLATE_FLAGS
    )
    has_dtype = any(parameter.name == "dtype" for parameter in given)
    given = [p for p in given if p.name not in (*_TEMPLATE_FLAGS, "dtype")]
    result, element = _result(signature.return_annotation), Parameter("class", "T")
    is_tensor_method = python_name.partition(".")[0] in ("LocalTensor", "GlobalTensor")

    for parameters in _parameter_lists(python_name, given):
        typed = parameters if has_dtype else _with_element_type(python_name, parameters)
        if is_tensor_method:  # the class has its own T
            variants = [(flags, tuple(parameters))]
        elif typed is None:
            variants = [(flags, _retyped(parameters, SCALAR, "double"))]
        else:
            # Every vector instruction takes isSetMask, though Python's form may not.
            needs_one = is_vector_call and not flags
            spare = (Parameter("bool", "isSetMask", "true"),) if needs_one else ()
            variants = [((element, *flags, *spare), tuple(typed))]
            kinds = [parameter.type for parameter in parameters]
            if kinds.count(LOCAL) > 1 and set(kinds) - {SCALAR} == {LOCAL, COUNT}:
                exact = _retyped(parameters, LOCAL, "const LocalTensor<T> &")
                variants.append((variants[0][0], _retyped(exact, SCALAR, f"const {SCALAR} &")))
            if python_name in table.TWO_TYPES:
                both = Parameter("class"), Parameter("class"), *flags, *spare
                variants.append((both, _retyped(parameters, SCALAR, ANYTHING)))
        for name, (template, final) in itertools.product(call_names(python_name), variants):
            yield Declaration(template, result, name, final, is_method)
