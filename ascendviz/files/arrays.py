"""Reading a user's tensors: .npy, .npz, and the raw .bin dumps of Ascend test programs."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

MOST_BYTES = 16 << 30
DTYPES = ("float16", "bfloat16", "float32", "int8", "int16", "int32", "int64")
File = str | os.PathLike[str]
Source = File | Mapping[str, Any]


def load_array(
    path: File,
    dtype: npt.DTypeLike | None = None,
    shape: Any = None,
    order: str = "C",
    key: str | None = None,
) -> Any:
    """One array from a file, in row-major order. Nothing is unpickled.

    :param dtype: needed for a raw dump. In a NumPy file it is checked, not converted; but
        ``"bfloat16"`` reads 16-bit integers as its bits.
    :param shape: needed for a raw dump, where one length may be -1. In a NumPy file it is checked.
    :param order: ``"F"`` if a raw dump is column-major. A NumPy file knows its own.
    :param key: which array of an .npz, if it has several.
    """
    path, dtype = Path(path).expanduser(), None if dtype is None else np.dtype(dtype)
    shape = None if shape is None else tuple(np.atleast_1d(shape).tolist())
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() not in (".npy", ".npz"):
        return _raw(path, dtype, shape, order)
    array = _numpy_file(path, key)
    if array.dtype == "V2" or (dtype == "bfloat16" and array.dtype in ("i2", "u2")):
        array = array.view(ml_dtypes.bfloat16)  # NumPy saves bfloat16 as two nameless bytes
    if dtype is not None and array.dtype != dtype:
        raise ValueError(f"{path} holds {array.dtype}, and {dtype} is wanted.")
    if shape is not None and array.shape != shape:
        if array.ndim > 1 or array.size != math.prod(shape):
            raise ValueError(f"{path} has shape {array.shape}, and {shape} is wanted.")
        array = array.reshape(shape)
    return array


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{path} holds {size / 2**30:,.1f} GiB; the limit is {MOST_BYTES >> 30}.")


def _keys(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            return [name.removesuffix(".npy") for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is not an .npz file, or has been cut short.") from None


def _numpy_file(path: Path, key: str | None) -> Any:
    if is_archive := path.suffix.lower() == ".npz":
        keys = _keys(path)
        if (key := key or (keys[0] if len(keys) == 1 else None)) not in keys:
            wanted = f"no {key}" if key else "no single array, so give a key"
            raise ValueError(f"{path} has {wanted}. It has {', '.join(keys) or 'nothing'}.")
    try:
        if is_archive:
            with np.load(path, allow_pickle=False) as archive:
                array = np.asarray(archive[key])
        else:
            with path.open("rb") as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = f"is damaged, or is not a NumPy file: {error}"
        if "allow_pickle" in str(error):
            cause = "holds pickled objects, which could run code, so it is not read. Save arrays"
        raise ValueError(f"{path}{f' ({key})' * is_archive} {cause.rstrip('.')}.") from None
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def _raw(path: Path, dtype: np.dtype[Any] | None, shape: Any, order: Any) -> Any:
    size = path.stat().st_size
    if dtype is None or shape is None:
        raise ValueError(
            f"{path} is read as a raw dump of {size:,} bytes. Give its dtype and shape."
        )
    if dtype.hasobject or order not in ("C", "F"):
        raise ValueError(f"A dump holds numbers, in order C or F; got {dtype} and {order!r}.")
    count, spare = divmod(size, dtype.itemsize)
    known = abs(math.prod(shape))
    if spare or (count % (known or 1) if -1 in shape else count != known):
        fits = "; ".join(_what_fits(size, dtype, shape))
        advice = f"These would fit: {fits}." if fits else "It may be cut short, or padded."
        raise ValueError(
            f"{path} has {size:,} bytes, but {dtype} of shape {shape} takes "
            f"{known * dtype.itemsize:,}. {advice}"
        )
    array = np.fromfile(path, dtype).reshape(shape, order=order)
    return np.asarray(array, dtype if dtype.isnative else dtype.newbyteorder("="), order="C")


def _what_fits(size: int, dtype: np.dtype[Any], shape: Any) -> Iterator[str]:
    """Each change of the type, or of one length, that would account for `size` bytes."""
    wanted = abs(math.prod(shape))
    yield from (f"{t} at that shape" for t in DTYPES if np.dtype(t).itemsize * wanted == size)
    for axis, length in enumerate(shape if wanted else ()):
        other, spare = divmod(size * abs(length), wanted * dtype.itemsize)
        if not spare:
            yield f"shape {(*shape[:axis], other, *shape[axis + 1 :])}"


def entries(source: Source) -> dict[str, Any]:
    """What a source offers, by name. Each file is a dictionary of `load_array`'s arguments."""
    if isinstance(source, Mapping):
        return {name: {"path": item} if _is_path(item) else item for name, item in source.items()}
    path = Path(source).expanduser()
    if not path.is_dir():
        if path.suffix.lower() != ".npz" and path.exists():
            raise ValueError(f"{path} is one array. Name it, as in {{'x': {str(path)!r}}}.")
        return {key: {"path": path, "key": key} for key in _keys(path)}
    found: dict[str, Any] = {}
    for file in sorted(path.glob("[!.]*")):
        is_array = file.suffix.lower() in (".npy", ".bin")
        if is_array and found.setdefault(file.stem, {"path": file})["path"] != file:
            raise ValueError(f"{path} has both {found[file.stem]['path'].name} and {file.name}.")
    return found


def _is_path(item: object) -> bool:
    is_text = isinstance(item, str) and not item.isidentifier()  # a layout's name, say, is no file
    return is_text or isinstance(item, os.PathLike)
