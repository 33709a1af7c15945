"""The names of the language, in Python and in C++."""

import inspect
from functools import cache
from typing import Any

from ascendviz import asc
from ascendviz.cpp import table


@cache
def language() -> dict[str, Any]:
    """Every public name of `asc` and `asc.adv`, with what it names."""
    return {name: getattr(module, name) for module in (asc, asc.adv) for name in module.__all__}


def methods(kind: type) -> dict[str, Any]:
    """The public methods of a class, each as ``Class.method`` of the class that defines it."""
    return {
        f"{function.__qualname__.partition('.')[0]}.{name}": function
        for name, function in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_")
    }


def upper_camel(name: str) -> str:
    """
    >>> upper_camel("set_l2_cache_hint")
    'SetL2CacheHint'
    """
    return "".join(part[:1].upper() + part[1:] for part in name.split("_"))


def lower_camel(name: str) -> str:
    """
    >>> lower_camel("dst_nz_c0_stride")
    'dstNzC0Stride'
    """
    return name[:1] + upper_camel(name)[1:]


def folded(name: str) -> str:
    """A name without its case and underscores, which is the same in both languages."""
    return name.replace("_", "").lower()


def call_names(python_name: str) -> tuple[str, ...]:
    """The C++ names of a function, a type, or a ``Class.method``."""
    return table.NAMES.get(python_name) or (upper_camel(python_name.rpartition(".")[2]),)


def field_name(owner: str, field: str) -> str:
    """The C++ name of a struct's field."""
    return table.NAMES.get(f"{owner}.{field}", (lower_camel(field),))[0]
