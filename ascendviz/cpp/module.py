"""Loading C++ kernels, and binding them to Python's arguments."""

import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.arguments import from_torch
from ascendviz.asc.kernel import Launchable
from ascendviz.cpp import lines, structs
from ascendviz.cpp.build import build
from ascendviz.cpp.front_end import CompiledFrontEnd, kernel_type_of
from ascendviz.cpp.library import Library
from ascendviz.cpp.names import folded
from ascendviz.cpp.request import PathLike, Request, request_for
from ascendviz.cpp.source import KernelSource, template_name
from ascendviz.model.front_end import FrontEnd
from ascendviz.model.record import Site
from ascendviz.model.region import Placeholder, Region, host_address


def load(
    *files: PathLike,
    defines: Mapping[str, object] | None = None,
    include: Iterable[PathLike] = (),
    preinclude: Iterable[PathLike] = (),
) -> "Module":
    """Compile Ascend C++ files, and return their kernels.

    :param defines: macros, as the compiler's ``-D`` gives them. None defines one with no value.
    :param include: folders in which ``#include`` looks.
    :param preinclude: headers to read before each file, such as the one with the tiling's struct.
    """
    if not files:
        raise TypeError("load needs a source file. For C++ in a string, use from_source.")
    return Module(request_for(files, defines, include, preinclude))


def from_source(
    text: str,
    name: str = "kernel.cpp",
    *,
    defines: Mapping[str, object] | None = None,
    include: Iterable[PathLike] = (),
    preinclude: Iterable[PathLike] = (),
) -> "Module":
    """As `load`, for C++ in a string. ``kernel_operator.h`` is included already.

    :param name: what the compiler's messages call the text.
    """
    request = request_for([], defines, include, preinclude)
    request = replace(
        request,
        files=(lines.remember_text(name, text),),
        text=text,
        include=(*request.include, os.getcwd()),
        preinclude=("kernel_operator.h", *request.preinclude),
    )
    return Module(request)


class Module:
    """The kernels of some C++: ``module.add``, or ``module["scale<half>"]`` for a template."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._library = Library(build(request))
        self._sources = {kernel.name: kernel for kernel in self._library.build.kernels}
        self._kernels: dict[str, Kernel] = {}

    @property
    def names(self) -> list[str]:
        """The names of its ``__global__`` functions."""
        return list(self._sources)

    def __getitem__(self, name: str) -> "Kernel":
        if name not in self._kernels:
            source = self._sources.get(template_name(name))
            if source is None:
                known = ", ".join(self.names) or "none: mark one with __global__"
                raise KeyError(f"There is no kernel {name}. The kernels are {known}.")
            if "<" not in name:
                self._kernels[name] = Kernel(self, source.name, source, self._library)
            elif not source.is_template:
                raise KeyError(f"{source.name} is not a template.")
            else:
                library = Library(build(replace(self._request, instances=(name,))))
                self._kernels[name] = Kernel(self, name, source, library)
        return self._kernels[name]

    def __getattr__(self, name: str) -> "Kernel":
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.names]

    def __repr__(self) -> str:
        return f"<C++ module with {', '.join(self.names) or 'no kernel'}>"


class Kernel(Launchable):
    """A C++ kernel. ``kernel[blocks](...)`` launches it, as `launch` does.

    It takes an array for a pointer or a ``GM_ADDR`` (None for null), a number for a number, and a
    dict or bytes for a struct. A dict or bytes for a ``GM_ADDR`` is the tiling.
    """

    def __init__(self, module: Module, name: str, source: KernelSource, library: Library) -> None:
        self.name = name
        self._module, self._source, self._library = module, source, library

    def instance(self, arguments: str) -> "Kernel":
        """An instance of a template, such as ``scale.instance("half, 2")``."""
        return self._module[f"{self._source.name}<{arguments}>"]

    def bind(self, /, *args: Any, tiling_key: int | None = None, **kwargs: Any) -> FrontEnd:
        source, name = self._source, self.name
        if source.is_template and "<" not in name:
            raise TypeError(
                f'{name} is a template. Choose its arguments, as in {name}.instance("half") or '
                f'module["{name}<half>"].'
            )
        if tiling_key is not None and not (
            isinstance(tiling_key, numbers.Integral) and tiling_key >= 0
        ):
            raise TypeError(f"tiling_key must be a whole number from 0, not {tiling_key!r}.")
        body, types = self._library.entry(name)
        values = _by_name(name, source.parameters, args, kwargs)
        arguments: dict[str, Any] = {}
        arrays: dict[str, Array | Placeholder] = {}
        for (parameter, value), kind in zip(values.items(), types, strict=True):
            if not kind.endswith("*"):
                arguments[parameter] = structs.pack(
                    kind, value, self._library.build.layouts, parameter
                )
            elif value is None:
                arguments[parameter] = np.zeros(1, np.uint64)
            else:
                arrays[parameter] = self._array(parameter, kind[:-1].strip(), value)
                arguments[parameter] = None
        site = Site(source.file, source.line, source.name)
        kernel_type = kernel_type_of(source, tiling_key)
        front_end = _BoundKernel(self._library, site, arrays, kernel_type, tiling_key)
        front_end.body, front_end.arguments = body, arguments
        return front_end

    def _array(self, parameter: str, pointee: str, value: Any) -> Array | Placeholder:
        """What a pointer points at."""
        layouts = self._library.build.layouts
        if isinstance(value, bytes | bytearray):
            return np.frombuffer(bytes(value), np.uint8).copy()
        if isinstance(value, Mapping):
            struct = pointee if pointee in layouts else self._tiling_struct(parameter, value)
            return structs.pack(struct, value, layouts, parameter)
        if not isinstance(value := from_torch(parameter, value), np.ndarray | Placeholder):
            raise TypeError(f"{parameter} is a pointer, so it takes an array, not {value!r}.")
        wanted = structs.NUMBER_TYPES.get(pointee)
        if wanted is not None and pointee != "unsigned char" and value.dtype != wanted:
            raise TypeError(
                f"{parameter} points to {np.dtype(wanted)}, but the array is {value.dtype}. "
                f"Convert it with astype."
            )
        return value

    def _tiling_struct(self, parameter: str, fields: Mapping[str, Any]) -> str:
        """The struct that the kernel reads from a GM_ADDR: the one that has these fields."""
        layouts, given = self._library.build.layouts, set(map(folded, fields))
        read = {name.rpartition(":")[2].strip() for name in self._source.tilings}
        candidates = [name for name in layouts if name.rpartition(":")[2] in read] or list(layouts)

        def mismatches(struct: str) -> int:
            return len(given ^ set(map(folded, structs.members_of(struct, layouts))))

        fewest = min(map(mismatches, candidates), default=0)
        best = [struct for struct in candidates if mismatches(struct) == fewest]
        is_related = best and given & set(map(folded, structs.members_of(best[0], layouts)))
        if not is_related and len(candidates) != 1:
            raise TypeError(
                f"{parameter} has {', '.join(fields)}, which fit no struct of the kernel."
            )
        if any(layouts[struct] != layouts[best[0]] for struct in best):
            raise TypeError(f"{parameter} could be {' or '.join(best)}. Pass its bytes instead.")
        return best[0]

    def __repr__(self) -> str:
        return f"<C++ kernel {self.name}({', '.join(self._source.parameters)})>"


def _by_name(
    kernel: str, parameters: list[str], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The arguments of a launch, in the order of the kernel's parameters."""
    given = dict(zip(parameters, args, strict=False))
    faults = [f"it has no parameter {name}" for name in kwargs if name not in parameters]
    faults += [f"{name} is given twice" for name in kwargs if name in given]
    if len(args) > len(parameters):
        faults.append(f"it is given {len(args)} arguments")
    given |= kwargs
    faults += [f"{name} is missing" for name in parameters if name not in given]
    if faults:
        raise TypeError(f"Cannot launch {kernel}({', '.join(parameters)}): {', '.join(faults)}.")
    return {name: given[name] for name in parameters}


class _BoundKernel(CompiledFrontEnd):
    """A kernel that Python launches. C++ sees its arrays at the model's own addresses."""

    needs_real_addresses = True
    body: int
    arguments: dict[str, Array | None]  # the bytes of each; None for the address of its array

    def start(self) -> tuple[int, int]:
        self._bytes = [
            np.array([self.memory.find(name).address], np.uint64) if content is None else content
            for name, content in self.arguments.items()
        ]
        self._pointers = np.array([host_address(content) for content in self._bytes], np.uint64)
        return self.body, host_address(self._pointers)

    def locate(self, address: int) -> tuple[Region, int] | None:
        region = self.memory.at(address)
        return None if region is None else (region, address - region.address)

    def workspace(self) -> int:
        names = [name for name in self.arrays if "workspace" in name.lower()]
        return self.memory.find(names[0]).address if names else 0
