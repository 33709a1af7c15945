"""Which cores run a kernel that does not say. CANN's compiler decides by the instructions that
the kernel can reach, and so does this."""

import re
from collections.abc import Iterable

from ascendviz.cpp.names import call_names, language

_FUNCTION = re.compile(r"^(\w+):.*?\.cfi_endproc", re.MULTILINE | re.DOTALL)
_CUBE_CALLS = {"Mmad", "Fixpipe", "Matmul", "MatmulImpl"}


def _in_symbol(name: str) -> str:
    """How a name stands in a C++ symbol: after its length."""
    return f"{len(name)}{name}"


def inferred_types(assembly: str, kernels: Iterable[str], is_cube_only: bool) -> dict[str, str]:
    """The type of each kernel that needs a cube core.

    :param is_cube_only: whether ASCENDC_CUBE_ONLY is defined, so that Matmul has no server.
    """
    if not any(f"7AscendC{_in_symbol(name)}" in assembly for name in _CUBE_CALLS):
        return {}
    bodies = {
        found[1].lstrip("_"): found[0]
        for function in assembly.split("-- Begin function")
        if (found := _FUNCTION.search(function))
    }
    vector_calls = {
        spelling
        for name, call in language().items()
        if hasattr(call, "forms")
        for spelling in call_names(name)
    }
    if not is_cube_only:
        vector_calls.add("RegisterMatmul")
    types = {}
    for kernel in kernels:
        own = re.compile(rf"{kernel}$|Z(L|N\w*?)?{_in_symbol(kernel)}")
        reached = " ".join(_reached([symbol for symbol in bodies if own.match(symbol)], bodies))
        has_cube, has_vector = (
            any(f"7AscendC{_in_symbol(name)}" in reached for name in names)
            for names in (_CUBE_CALLS, vector_calls)
        )
        if has_cube:
            types[kernel] = "MIX_AIC_1_2" if has_vector else "MIX_AIC_1_0"
    return types


def _reached(starts: list[str], bodies: dict[str, str]) -> set[str]:
    """The functions that some functions call, directly or not."""
    reached, waiting = set(starts), starts.copy()
    while waiting:
        called = {word.lstrip("_") for word in re.findall(r"\w+", bodies[waiting.pop()])}
        new = (called & bodies.keys()) - reached
        reached |= new
        waiting += new
    return reached
