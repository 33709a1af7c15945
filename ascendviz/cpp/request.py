"""What to build: sources, macros and headers."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ascendviz.cpp.toolchain import Target

PathLike = str | os.PathLike[str]
_FRAMEWORK_TYPES = {"float": "DT_FLOAT", "half": "DT_FLOAT16", "bfloat16_t": "DT_BF16"}


@dataclass(frozen=True)
class Request:
    """What to build."""

    files: tuple[str, ...]
    defines: tuple[str, ...] = ()  #: each NAME or NAME=VALUE
    include: tuple[str, ...] = ()  #: folders
    preinclude: tuple[str, ...] = ()  #: headers that come before each file
    text: str | None = None  #: if given, the content of the one file, which is not on the disk
    instances: tuple[str, ...] = ()  #: of template kernels, such as ``scale<half>``
    target: Target | None = None  #: by default, this machine


def _paths(given: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def request_for(
    files: Iterable[PathLike],
    defines: Mapping[str, object] | None,
    include: Iterable[PathLike],
    preinclude: Iterable[PathLike],
) -> Request:
    """What to build, with every path checked and made absolute."""

    def existing(paths: Iterable[PathLike], is_folder: bool = False) -> tuple[str, ...]:
        found = [Path(path).expanduser() for path in _paths(paths)]
        for path in found:
            if not (path.is_dir() if is_folder else path.is_file()):
                raise FileNotFoundError(f"There is no {'folder' if is_folder else 'file'} {path}.")
        return tuple(os.path.abspath(path) for path in found)

    macros = {name: _macro_value(value) for name, value in (defines or {}).items()}
    for name, value in list(macros.items()):
        if name.startswith("DTYPE_"):  # CANN's build gives each type as a number too
            number = _FRAMEWORK_TYPES.get(value, f"DT_{value.removesuffix('_t').upper()}")
            macros.setdefault(f"ORIG_{name}", number)
    options = tuple(f"{name}={value}" for name, value in macros.items())
    return Request(existing(files), options, existing(include, True), existing(preinclude))


def _macro_value(value: object) -> str:
    return "1" if value is None else str(int(value) if isinstance(value, bool) else value)
