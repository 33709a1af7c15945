"""A *source* is a set of named tensors: an .npz or safetensors file, a folder, or a dictionary."""

import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from ascendviz.files.arrays import TORCH_SUFFIXES, File, archive_keys, is_archive

Source = File | Mapping[str, Any]
FileEntry = dict[str, Any]  # the arguments of `load_array`

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".bin")
# Operating systems, Jupyter and git put these in a folder. They are never a user's data.
SYSTEM_FILES = (".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints", ".git*")
UNNAMED_KEY = "arr_0"  # what numpy.savez calls an array that was given no name


def entries(source: Source) -> dict[str, Any]:
    """What a source has, by name: a `FileEntry`, or a value. No array is read yet."""
    if isinstance(source, Mapping):
        return {name: {"path": item} if _is_path(item) else item for name, item in source.items()}
    path = Path(source).expanduser()
    if path.is_dir():
        return _folder_entries(path)
    if not is_archive(path):
        raise ValueError(f"{path} is one array. Name it, as in {{'x': {str(path)!r}}}.")
    return dict(_file_entries(path))


def _folder_entries(folder: Path) -> dict[str, FileEntry]:
    """Every file is read or refused. One that was skipped could hide a wrong output."""
    found: dict[str, FileEntry] = {}
    for path in sorted(folder.iterdir()):
        if any(fnmatch(path.name, pattern) for pattern in SYSTEM_FILES):
            continue
        if path.is_dir() or path.suffix.lower() not in ARRAY_SUFFIXES + TORCH_SUFFIXES:
            raise ValueError(
                f"{folder} has {path.name}, which is not an .npy, .npz, .safetensors or .bin file. "
                f"Move it out of the folder, or name the files in a dictionary."
            )
        for name, entry in _file_entries(path):
            if name in found:
                first = found[name]["path"].name
                raise ValueError(f"{folder} has {name} twice: in both {first} and {path.name}.")
            found[name] = entry
    return found


def _file_entries(path: Path) -> Iterator[tuple[str, FileEntry]]:
    if not is_archive(path):
        yield path.stem, {"path": path}
        return
    keys = archive_keys(path)
    if not keys:
        raise ValueError(f"{path} holds no array.")
    for key in keys:
        yield path.stem if keys == [UNNAMED_KEY] else key, {"path": path, "key": key}


def _is_path(item: object) -> bool:
    if isinstance(item, str):
        return not item.isidentifier()  # a single word is a setting, such as a layout's name
    return isinstance(item, os.PathLike)
