"""Reading a user's tensor: from .npy, .npz, safetensors, or a raw dump such as ``y.bin``."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

import ml_dtypes
import numpy as np
import numpy.typing as npt
import safetensors

from ascendviz._support.room import require_room
from ascendviz._support.types import Array

MOST_BYTES = 16 << 30
DTYPES = ("float16", "bfloat16", "float32", "int8", "int16", "int32", "int64")
# Files with these endings hold text or a header. Read as raw dumps, they would give wrong numbers.
OTHER_FORMATS = {".csv", ".gz", ".h5", ".json", ".pkl", ".txt"}
TORCH_SUFFIXES = (".pt", ".pth", ".ckpt")
_TORCH_ENTRY = "/data.pkl"  # torch.save writes a zip file with this in it
_SAFETENSORS_BYTES = {
    **dict.fromkeys(["BOOL", "I8", "U8"], 1),
    **dict.fromkeys(["BF16", "F16", "I16", "U16"], 2),
    **dict.fromkeys(["F32", "I32", "U32"], 4),
    **dict.fromkeys(["F64", "I64", "U64"], 8),
}
_SMALLER = "Use a part of the array, or a computer with more memory."

File = str | os.PathLike[str]
Shape = tuple[int, ...]


def load_array(
    path: File,
    dtype: npt.DTypeLike | None = None,
    shape: int | Sequence[int] | None = None,
    order: Literal["C", "F"] = "C",
    key: str | None = None,
) -> Array:
    """One array from a file, in row-major order. Nothing is unpickled.

    :param dtype: needed for a raw dump. In a NumPy file it is checked, not converted; but
        ``"bfloat16"`` reads 16-bit integers as its bits.
    :param shape: needed for a raw dump. In a NumPy file it is checked. One length may be -1.
    :param order: ``"F"`` if a raw dump is column-major. A NumPy file knows its own.
    :param key: which array of an .npz or safetensors file, if it has several.
    """
    path = Path(path).expanduser()
    dtype = None if dtype is None else np.dtype(dtype)
    shape = None if shape is None else _checked_shape(shape)
    _check_size(path, path.stat().st_size)
    if is_archive(path):
        array = _read_member(path, key)
    elif key is not None:
        raise ValueError(f"{path} is not an .npz or safetensors file, so it has no key {key!r}.")
    elif path.suffix.lower() == ".npy" or _starts_with(path, np.lib.format.MAGIC_PREFIX):
        with path.open("rb") as file:
            array = _read_npy(file, path.stat().st_size, str(path))
    else:
        return _read_raw(path, dtype, shape, order)

    array = in_native_form(array, dtype)
    if dtype is not None and array.dtype != dtype:
        raise ValueError(f"{path} holds {array.dtype}, and {dtype} is wanted.")
    return array if shape is None else _with_shape(array, shape, path)


def in_native_form(array: Array, wanted: np.dtype[Any] | None = None) -> Array:
    """The same numbers, row-major and in this computer's byte order. No type is converted."""
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    # NumPy saves bfloat16 as two nameless bytes. People also save its bits as integers.
    if array.dtype == "V2" or (wanted == "bfloat16" and array.dtype in ("i2", "u2")):
        array = array.view(ml_dtypes.bfloat16)
    return np.asarray(array, order="C")


def is_archive(path: Path) -> bool:
    """Whether a file holds named arrays, by its name or by its content."""
    if path.suffix.lower() == ".npz" or _is_safetensors(path):
        return True
    if path.suffix.lower() in TORCH_SUFFIXES:
        return not _starts_with(path, np.lib.format.MAGIC_PREFIX)
    return _starts_with(path, b"PK\x03\x04") and zipfile.is_zipfile(path)


def archive_keys(path: Path) -> list[str]:
    """The names of the arrays in an .npz or safetensors file. torch's own files are refused."""
    if _is_safetensors(path):
        with _open_safetensors(path) as file:
            return list(file.keys())
    if path.suffix.lower() in TORCH_SUFFIXES and not zipfile.is_zipfile(path):
        raise _is_a_pickle(path)  # in torch's older format
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is not an .npz file, or has been cut short.") from None
    if any(member.filename.endswith(_TORCH_ENTRY) for member in members):
        raise _is_a_pickle(path)
    _check_size(path, sum(member.file_size for member in members))
    for member in members:
        if not member.filename.endswith(".npy"):
            raise ValueError(
                f"{path} is not an .npz file: it holds {member.filename}. Save arrays with "
                f"numpy.savez."
            )
    return [member.filename.removesuffix(".npy") for member in members]


def _is_a_pickle(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not read: torch.save writes a pickle, which could run code. Convert it where "
        f"torch is installed:\n"
        f"    import safetensors.torch, torch\n"
        f"    saved = torch.load({str(path)!r}, map_location='cpu', weights_only=True)\n"
        f"    named = saved if isinstance(saved, dict) else {{{path.stem!r}: saved}}\n"
        f"    named = {{k: torch.as_tensor(v).contiguous().clone() for k, v in named.items()}}\n"
        f"    safetensors.torch.save_file(named, {str(path.with_suffix('.safetensors'))!r})"
    )


def _is_safetensors(path: Path) -> bool:
    """Such a file starts with the length of a header in JSON, and then that header."""
    with path.open("rb") as file:
        length, header = int.from_bytes(file.read(8), "little"), file.read(2)
    has_header = header == b'{"' and length < path.stat().st_size
    return has_header or path.suffix.lower() == ".safetensors"


@contextmanager
def _open_safetensors(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a safetensors file: {error}.") from None


def _read_safetensor(path: Path, key: str) -> Array:
    with _open_safetensors(path) as file:
        part = file.get_slice(key)
        kind = part.get_dtype()  # such as BF16 or F8_E4M3
        if kind not in _SAFETENSORS_BYTES:
            raise ValueError(f"{path} ({key}) holds {kind}, which is not read. Convert it first.")
        size_bytes = math.prod(part.get_shape()) * _SAFETENSORS_BYTES[kind]
        require_room(f"{path} ({key})", size_bytes, _SMALLER)
        array: Array = file.get_tensor(key)
    return array


def _starts_with(path: Path, prefix: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(prefix)) == prefix


def _checked_shape(shape: int | Sequence[int]) -> Shape:
    lengths = tuple(np.atleast_1d(shape).tolist())
    if not all(type(n) is int and n >= -1 for n in lengths) or lengths.count(-1) > 1:
        raise ValueError(f"shape must be whole numbers, of which one may be -1, not {shape!r}.")
    return lengths


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MOST_BYTES:
        raise ValueError(
            f"{path} holds {size_bytes / 2**30:,.1f} GiB; the limit is {MOST_BYTES >> 30} GiB."
        )


def _can_have_shape(count: int, shape: Shape) -> bool:
    known = abs(math.prod(shape))
    return known > 0 and count % known == 0 if -1 in shape else count == known


def _with_shape(array: Array, shape: Shape, path: Path) -> Array:
    """A flat array takes the shape. An array with several axes must already have it."""
    if _can_have_shape(array.size, shape):
        reshaped = array.reshape(shape)
        if array.ndim <= 1 or reshaped.shape == array.shape:
            return reshaped
    raise ValueError(f"{path} has shape {array.shape}, and {shape} is wanted.")


def _read_member(path: Path, key: str | None) -> Array:
    keys = archive_keys(path)
    if key is None and len(keys) == 1:
        key = keys[0]
    if key not in keys:
        lacking = "no single array, so give a key" if key is None else f"no {key}"
        raise ValueError(f"{path} has {lacking}. It has {', '.join(keys) or 'nothing'}.")
    if _is_safetensors(path):
        return _read_safetensor(path, key)
    try:
        with zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as file:
            return _read_npy(file, archive.getinfo(f"{key}.npy").file_size, f"{path} ({key})")
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} ({key}) is damaged: {error}.") from None


def _read_npy(file: IO[bytes], size_bytes: int, name: str) -> Array:
    require_room(name, size_bytes, _SMALLER)
    try:
        array: Array = np.lib.format.read_array(file, allow_pickle=False)
    except MemoryError as error:
        # NumPy's error has the shape that the header asked for.
        if math.prod(getattr(error, "shape", ())) > size_bytes:
            raise ValueError(f"{name} is cut short or damaged: it is too small.") from None
        raise _too_large(name, size_bytes) from None
    except (ValueError, EOFError) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{name} holds pickled objects, which could run code, so it is not read. "
                f"Save plain arrays."
            ) from None
        cause = str(error).rstrip(".")
        raise ValueError(f"{name} is damaged, or is not a NumPy file: {cause}.") from None
    if file.read(1):
        raise ValueError(f"{name} has more bytes after its array. Save one array in each file.")
    return array


def _too_large(name: str, size_bytes: int) -> ValueError:
    size = f"{size_bytes / 2**20:,.0f} MiB"
    return ValueError(f"{name} holds {size}, and there is not enough memory for it. {_SMALLER}")


def _read_raw(
    path: Path, dtype: np.dtype[Any] | None, shape: Shape | None, order: Literal["C", "F"]
) -> Array:
    size_bytes = path.stat().st_size
    if path.suffix.lower() in OTHER_FORMATS:
        raise ValueError(
            f"{path} is not read: a {path.suffix} file is not a raw dump. Save the array with "
            f"numpy.save."
        )
    if dtype is None or shape is None:
        raise ValueError(
            f"{path} is read as a raw dump of {size_bytes:,} bytes. Give its dtype and shape."
        )
    if dtype.hasobject or order not in ("C", "F"):
        raise ValueError(f"A dump holds numbers, in order C or F; got {dtype} and {order!r}.")
    count, spare_bytes = divmod(size_bytes, dtype.itemsize)
    if spare_bytes or not _can_have_shape(count, shape):
        fitting = "; ".join(_what_fits(size_bytes, dtype, shape))
        advice = f"These would fit: {fitting}." if fitting else "It may be cut short, or padded."
        raise ValueError(
            f"{path} has {size_bytes:,} bytes, but {dtype} of shape {shape} takes "
            f"{abs(math.prod(shape)) * dtype.itemsize:,}. {advice}"
        )
    require_room(str(path), size_bytes, _SMALLER)
    try:
        return in_native_form(np.fromfile(path, dtype).reshape(shape, order=order))
    except MemoryError:
        raise _too_large(str(path), size_bytes) from None


def _what_fits(size_bytes: int, dtype: np.dtype[Any], shape: Shape) -> Iterator[str]:
    """Each change of the type, or of one length, that would explain the file's size."""
    count = abs(math.prod(shape))
    if count == 0:
        return
    for other_type in DTYPES:
        if np.dtype(other_type).itemsize * count == size_bytes:
            yield f"{other_type} at that shape"
    for axis, length in enumerate(shape):
        other_length, rest = divmod(size_bytes * abs(length), count * dtype.itemsize)
        if not rest:
            yield f"shape {(*shape[:axis], other_length, *shape[axis + 1 :])}"
