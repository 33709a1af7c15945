"""Which names a Python kernel can reach. pyasc chooses a kernel's type by them."""

import inspect
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from ascendviz.asc.with_loops import codes_within


def can_call(kernel: Any, name: str) -> bool:
    """Whether a function, or one that it names, names the library's function `name`."""
    waiting, seen = [kernel], set()
    while waiting:
        thing = waiting.pop()
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, type):
            waiting += [*vars(thing).values(), *thing.__bases__] if _is_near(thing, kernel) else []
            continue
        is_marked = type(thing).__name__ == "Kernel"  # by asc.jit
        function = inspect.unwrap(thing) if is_marked or type(thing) is FunctionType else None
        if type(function) is not FunctionType:
            continue
        if function.__name__ == name and function.__module__.startswith("ascendviz.asc"):
            return True
        if is_marked or _is_near(function, kernel):
            names = {word for code in codes_within(function.__code__) for word in code.co_names}
            if name in names:
                return True
            waiting += _named(function, names)
    return False


def _is_near(thing: Any, kernel: Any) -> bool:
    """Plain functions and classes are followed only within the kernel's own package."""
    module, package = str(thing.__module__), str(kernel.__module__).partition(".")[0]
    return module.partition(".")[0] == package and not module.startswith("ascendviz.asc")


def _named(function: FunctionType, names: set[str]) -> list[Any]:
    things = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            things.append(cell.cell_contents)
    modules = [vars(thing) for thing in things if isinstance(thing, ModuleType)]
    return things + [module[name] for module in modules for name in names if name in module]
