"""C++ types as NumPy types, so that Python can fill in a kernel's tiling.

The compiler lists the layout of each struct that the code uses:

>>> layouts = read_layouts('''
...          0 | struct Tiling
...          0 |   unsigned int total
...          8 |   long[2] shape
...            | [sizeof=24, dsize=24, align=8,
... ''')
>>> pack("Tiling", {"total": 7, "shape": [3, 4]}, layouts).view(np.uint32).tolist()
[7, 0, 3, 0, 4, 0]
"""

import numbers
import re
from collections.abc import Mapping
from typing import Any, TypedDict

import ml_dtypes
import numpy as np

from ascendviz._support.types import Array
from ascendviz.cpp.names import folded, language

NUMBER_TYPES: dict[str, Any] = {
    "bool": np.bool_,
    "_Bool": np.bool_,
    "char": np.int8,
    "signed char": np.int8,
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "unsigned int": np.uint32,
    "long": np.int64,
    "unsigned long": np.uint64,
    "long long": np.int64,
    "unsigned long long": np.uint64,
    "__fp16": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    "float": np.float32,
    "double": np.float64,
}
_RECORD = re.compile(r"^ +0 \| (\S.*)\n((?: +[\d:-]+ \|  .*\n)*) +\| \[sizeof=(\d+)", re.MULTILINE)
_MEMBER = re.compile(r"^ +([\d:-]+) \|   (\S.*) (\S*)$", re.MULTILINE)


class Layout(TypedDict):
    """A struct: its size, and the offset, type and name of each member."""

    size: int
    members: list[tuple[str, str, str]]


def plain_type(text: str) -> str:
    """A type's name, without the words that make no difference to its bytes."""
    return " ".join(re.sub(r"\b(const|volatile|struct|class|__restrict)\b|&", " ", text).split())


def read_layouts(listing: str) -> dict[str, Layout]:
    """The structs in the output of clang's ``-fdump-record-layouts``, but for the library's."""
    return {
        plain_type(name): Layout(size=int(size), members=_MEMBER.findall(members))
        for name, members, size in _RECORD.findall(listing)
        if members and not re.match(r"(\w+ )?(std::|ascendviz::|[_(])", name)
    }


def members_of(struct: str, layouts: Mapping[str, Layout]) -> dict[str, tuple[str, str]]:
    """The offset and type of each member of `struct`, with those of its base classes."""
    members = {}
    for offset, kind, name in layouts[struct]["members"]:
        if name == "(base)":
            for inner, (start, inner_kind) in members_of(plain_type(kind), layouts).items():
                members[inner] = str(int(offset) + int(start)), inner_kind
        elif name != "(empty)":
            members[name] = offset, plain_type(kind)
    return members


def pack(kind: str, value: Any, layouts: Mapping[str, Layout], name: str = "") -> Array:
    """The bytes of `value` as the C++ type `kind`. `name` is what messages call it."""
    name = name or kind
    if array := re.fullmatch(r"([^\[]*)\[(\d+)\](.*)", kind):
        return _pack_array(array[1].strip() + array[3], int(array[2]), value, layouts, name)
    if kind in NUMBER_TYPES:
        return _pack_number(np.dtype(NUMBER_TYPES[kind]), value, name)
    if kind in layouts:
        return _pack_struct(kind, value, layouts, name)
    raise TypeError(f"{name} is a {kind}, which cannot be made from a Python value. Pass bytes.")


def _pack_number(dtype: np.dtype[Any], value: Any, name: str) -> Array:
    is_whole = dtype.kind in "iub"
    is_number = isinstance(value, numbers.Real | np.bool_ | ml_dtypes.bfloat16)
    if not is_number or (is_whole and not isinstance(value, numbers.Integral | np.bool_)):
        wanted = "a whole number" if is_whole else "a number"
        raise TypeError(f"{name} must be {wanted}, not {_described(value)}.")
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
        raise ValueError(f"{name} is {int(value):,}, which does not fit its type, {dtype}.")
    return np.array([value], dtype).view(np.uint8)


def _described(value: Any) -> str:
    return f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)


def _pack_array(
    kind: str, length: int, value: Any, layouts: Mapping[str, Layout], name: str
) -> Array:
    """An array. A shorter list leaves the rest 0, as braces do in C++."""
    if not isinstance(value, list | tuple | np.ndarray) or not 1 <= len(value) <= length:
        raise TypeError(f"{name} must be a list of 1 to {length} values, not {_described(value)}.")
    items = [pack(kind, item, layouts, f"{name}[{n}]") for n, item in enumerate(value)]
    return np.concatenate([*items, np.zeros((length - len(items)) * items[0].size, np.uint8)])


def _pack_struct(struct: str, value: Any, layouts: Mapping[str, Layout], name: str) -> Array:
    size, members = layouts[struct]["size"], members_of(struct, layouts)
    if isinstance(value, bytes | bytearray):
        if len(value) != size:
            raise ValueError(f"{name} has {len(value)} bytes, but a {struct} has {size}.")
        return np.frombuffer(bytes(value), np.uint8)
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} is a {struct}. Pass a dict or bytes, not {_described(value)}.")

    given = {folded(key): item for key, item in value.items()}
    unknown = [key for key in value if folded(key) not in map(folded, members)]
    missing = [member for member in members if folded(member) not in given]
    if struct.removeprefix("AscendC::") in language():  # in the library's structs, 0 is a default
        missing = []
    if unknown or missing:
        faults = [f"has no {', '.join(unknown)}"] if unknown else []
        faults += [f"needs {', '.join(missing)}"] if missing else []
        raise TypeError(f"{name} does not fit: the struct {struct} {', and '.join(faults)}.")

    packed = np.zeros(size, np.uint8)
    starts = sorted(int(offset.partition(":")[0]) for offset, _ in members.values())
    for member, (offset, kind) in members.items():
        if not offset.isdigit():
            raise TypeError(f"{name}.{member} is a bit-field. Pass the whole struct as bytes.")
        if kind.startswith("enum "):  # its size is not listed, so it gets the room that it has
            room = next((start for start in starts if start > int(offset)), size) - int(offset)
            kind = "int" if room >= 4 else "unsigned char"
        if folded(member) in given:
            part = pack(kind, given[folded(member)], layouts, f"{name}.{member}")
            packed[int(offset) :][: part.size] = part
    return packed
