"""Seeing numbers and tiles from inside a kernel. The text goes to ``sys.stdout`` at once.

On the model these calls take no time and order no pipes, so adding one hides no race. The rules
are from hicann/pyasc's pages for the two calls, and the heading is that of CANN's ``DumpTensor``.
"""

import math
import re
import sys
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder
from ascendviz.asc.dtypes import UNKNOWN, whole
from ascendviz.asc.scalars import untyped
from ascendviz.asc.shapes import ShapeInfo
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Fault, Kind

__all__ = ["dump_tensor", "printf"]

_CONVERSION = re.compile(r"%(?P<style>[-+ #0]*\d*(?:\.\d+)?)(?P<length>[hlz]*)(?P<kind>.?)")
_NOT_COMPUTED = "The values are not computed, since this launch has values=False."


def printf(desc: str, *params: Any) -> None:
    """Print as C does, with ``%d``, ``%u``, ``%x``, ``%p``, ``%f`` and ``%s``."""
    calling_core()
    wanted = sum(found[0] != "%%" for found in _CONVERSION.finditer(desc))
    if wanted != len(params):
        raise BadArgument(f"The format of `printf` takes {wanted} values, and has {len(params)}.")
    values = map(untyped, params)

    def filled(found: re.Match[str]) -> str:
        return "%" if found[0] == "%%" else _formatted(found, next(values))

    sys.stdout.write(_CONVERSION.sub(filled, desc))


def _formatted(conversion: re.Match[str], value: Any) -> str:
    style, length, kind = conversion.groups()
    if value is UNKNOWN:
        return repr(value)
    if kind in ("u", "x", "X", "p", "d", "i"):
        value = whole(f"The value for {conversion[0]} of `printf`", value, -(2**63), 2**64 - 1)
        if value < 0 and kind not in "di":
            value %= 2**64 if "l" in length else 2**32
    elif kind not in ("f", "e", "g", "s"):
        raise BadArgument(f"`printf` has no {conversion[0]}.", "Use %d, %u, %x, %p, %f or %s.")
    return str((f"%#{style}x" if kind == "p" else f"%{style}{kind}") % value)


def dump_tensor(
    tensor: LocalTensor | GlobalTensor,
    desc: int,
    dump_size: int,
    shape_info: ShapeInfo | None = None,
) -> None:
    """Print the first `dump_size` elements, as all earlier instructions leave them.

    `desc` is any number by which to know the dump. An element that nothing has written shows as
    nan, or as all ones.
    """
    core, count = calling_core(), whole("`dump_size`", dump_size)
    number = whole("`desc`", desc, 0, 2**32 - 1)
    core.wait_until_clear()
    if isinstance(tensor, GlobalTensor):
        position, address, values = "GM", tensor.offset, _in_gm(tensor, count)
    else:
        values = _on_chip(core, tensor, count)
        position = tensor.buffer.extent.memory
        address = tensor.offset - core.ub.layout.bases[position]
    print(
        f"DumpTensor: desc={number}, addr={address}, data_type={tensor.dtype}, "
        f"position={position}, dump_size={count} ({core.name}, {core.record.sites[core.site]})"
    )
    shape = tuple(map(untyped, shape_info.lengths)) if shape_info else ()
    print(_NOT_COMPUTED if values is None else _table(values, shape))


def _in_gm(tensor: GlobalTensor, count: int) -> Array | None:
    region, end = tensor.region, tensor.offset + count * tensor.dtype.itemsize
    if tensor.offset < 0 or end > region.size:
        raise Fault(
            Kind.OUT_OF_BOUNDS,
            f"`dump_tensor` reads {region.elements(tensor.offset, end)}, but {region.name} has "
            f"shape {region.array.shape}.",
        )
    if not region.has_values:
        return None
    values: Array = region.bytes[tensor.offset : end].view(tensor.dtype.dtype)
    return values


def _on_chip(core: Core, tensor: LocalTensor, count: int) -> Array | None:
    decoder = Decoder(core, "dump_tensor")
    decoder.require_memory("tensor", tensor, "UB", "L1", "L0C")
    values: Array = decoder.read(tensor, count)[core.row]
    for flaw in decoder.flaws:
        raise Fault(flaw.kind, flaw.message, flaw.remedy)
    is_skipped = not core.values and core.ub.skipped[tensor.offset :][: values.nbytes].any()
    return None if is_skipped else values


def _table(values: Array, shape: tuple[int, ...]) -> str:
    """The values in the shape, if they fill it. Any more follow in one row."""
    if values.dtype.kind not in "iu":
        values = values.astype(np.float32) if values.dtype != np.float16 else values
    size = math.prod(shape) if shape else 0
    if size > values.size:
        return f"They do not fill the shape {shape}.\n{_table(values, ())}"
    parts = [values[:size].reshape(shape)] if size else []
    parts += [values[size:]] if size < values.size or not size else []
    options: dict[str, Any] = {"separator": ", ", "threshold": sys.maxsize, "max_line_width": 100}
    return "\n".join(np.array2string(part, suppress_small=True, **options) for part in parts)
