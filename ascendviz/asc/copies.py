"""Copies between GM and UB: loads run on MTE2, stores on MTE3.

A copy is `block_count` bursts. Its "stride" is the *gap* between the end of one burst and the
start of the next. In UB every burst starts on a 32-byte block.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.cube import copy_nd_to_nz
from ascendviz.asc.cube_loads import decode_bias_move
from ascendviz.asc.cube_params import Nd2NzParams
from ascendviz.asc.decode import Decoder, named_extent
from ascendviz.asc.dtypes import DataType, to_scalar, whole
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.asc.transfers import finish_store, issue_with_gm
from ascendviz.chip import BLOCK_BYTES, LIMITS
from ascendviz.model.checks.leftovers import MARKED
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Flaw, Kind, NotModelled
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.local_memory import POISON
from ascendviz.model.record import MTE2, MTE3, Mode, Transfer, V
from ascendviz.model.timing import cost
from ascendviz.tiling import round_down, round_up

__all__ = [
    "DataCopyExtParams",
    "DataCopyPadExtParams",
    "DataCopyPadParams",
    "DataCopyParams",
    "data_copy",
    "data_copy_pad",
]

Tensor = GlobalTensor | LocalTensor


class DataCopyParams(NamedTuple):
    """Bursts for `data_copy`, where the length and both gaps count 32-byte blocks.

    `data_copy_pad` reads it as it does a `DataCopyExtParams`, but with 16-bit fields.
    """

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0


class DataCopyExtParams(NamedTuple):
    """Bursts for `data_copy_pad`. The length and the gap in GM are bytes; the gap in UB, blocks."""

    block_count: int = 1
    block_len: int = 0
    src_stride: int = 0
    dst_stride: int = 0
    rsv: int = 0


class DataCopyPadParams(NamedTuple):
    """How many elements to put either side of each loaded burst, and (if `is_pad`) their *bits*.

    For example, 0xFC00 is minus infinity in float16.
    """

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: int = 0


class DataCopyPadExtParams(NamedTuple):
    """As `DataCopyPadParams`, but `padding_value` is a number of the type `dtype`."""

    dtype: DataType
    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: float = 0


Bursts = DataCopyParams | DataCopyExtParams
Padding = DataCopyPadParams | DataCopyPadExtParams


def data_copy(
    dst: Tensor,
    src: Tensor,
    count: int | DataCopyParams | Nd2NzParams | None = None,
    *,
    repeat_params: DataCopyParams | None = None,
    intri_params: Nd2NzParams | None = None,
) -> None:
    """Copy `count` elements, or bursts, in whole 32-byte blocks, to or from GM or within UB.

    Given `Nd2NzParams`, it cuts a matrix in GM into fractals in L1.
    """
    size: Any = repeat_params or intri_params or count
    if type(size) is Nd2NzParams:
        copy_nd_to_nz(calling_core(), dst, src, size)
    else:
        _copy(calling_core(), _decode_blocks, dst, src, size, None)


def data_copy_pad(
    dst: Tensor, src: Tensor, data_copy_params: Bursts, pad_params: Padding | None = None
) -> None:
    """Copy bursts of any length between GM and UB. A load needs `pad_params`.

    A load fills each burst's last block. With no padding asked for, the filler is the burst's
    first element, not zero.
    """
    _copy(calling_core(), _decode_bytes, dst, src, data_copy_params, pad_params)


def _copy(
    core: Core, decode: Callable[..., Instruction], dst: Any, src: Any, size: Any, padding: Any
) -> None:
    # A place in GM changes from tile to tile, so the key holds only its type.
    place: GlobalTensor | None = None
    if type(src) is GlobalTensor:
        place, key = src, (decode, dst, src.dtype, size, padding)
    elif type(dst) is GlobalTensor:
        mode = padding, core.registers.atomic, core.registers.atomic_kind
        place, key = dst, (decode, dst.dtype, src, size, mode)
    else:
        key = decode, dst, src, size, padding
    instruction = core.decoded.get(key)
    if instruction is None:
        instruction = core.decoded[key] = decode(core, dst, src, size, padding)
    if place is None:
        core.execute(instruction)
    else:
        issue_with_gm(core, instruction, place, place is dst)


def _common_type(name: str, dst: Tensor, src: Tensor) -> DataType:
    kinds = type(dst).__name__, type(src).__name__
    if not (isinstance(dst, Tensor) and isinstance(src, Tensor) and "LocalTensor" in kinds):
        raise BadArgument(
            f"`{name}` cannot copy to a {kinds[0]} from a {kinds[1]}.",
            "One side must be a LocalTensor, and the other a LocalTensor or GlobalTensor.",
        )
    if dst.dtype is not src.dtype:
        raise BadArgument(
            f"`{name}` does not convert: dst is `{dst.dtype}` and src is `{src.dtype}`.",
            "Copy, then convert with `asc.cast`.",
        )
    return dst.dtype


def _bursts(length: int, gap: int, count: int) -> Footprint:
    return Footprint(0, length, length + gap if count > 1 else 0, count)


def _field(params: Bursts, name: str, most: int) -> int:
    return whole(f"`{name}`", getattr(params, name), 0, most)


def _decode_blocks(core: Core, dst: Tensor, src: Tensor, size: Any, _: None) -> Instruction:
    """`data_copy`, in which everything counts whole blocks."""
    if isinstance(dst, LocalTensor) and dst.buffer.extent.memory == "BT":
        return decode_bias_move(core, dst, src, size)
    decoder = Decoder(core, "data_copy")
    itemsize = _common_type("data_copy", dst, src).itemsize
    if isinstance(size, DataCopyParams):
        count = _field(size, "block_count", LIMITS.bursts)
        length, src_gap, dst_gap = (
            _field(size, name, 2**16 - 1) * BLOCK_BYTES
            for name in ("block_len", "src_stride", "dst_stride")
        )
    else:
        asked = whole("`count`", size) * itemsize
        count, length, src_gap, dst_gap = 1, round_down(asked, BLOCK_BYTES), 0, 0
        if length != asked:
            local = decoder.local("dst", src if isinstance(dst, GlobalTensor) else dst)
            decoder.flaws.append(_truncation(core, local, asked // itemsize, length // itemsize))
    source, target = _bursts(length, src_gap, count), _bursts(length, dst_gap, count)
    if not length * count:
        return decoder.finish(MTE3 if isinstance(dst, GlobalTensor) else MTE2, do_nothing, 0)
    if isinstance(dst, GlobalTensor) and isinstance(src, LocalTensor):
        return _store(decoder, target, src, source)
    if isinstance(dst, LocalTensor) and isinstance(src, LocalTensor):
        return _move(decoder, dst, target, src, source)
    return _load(decoder, decoder.local("dst", dst), target, source, _Padding())


def _truncation(core: Core, local: LocalTensor, asked: int, moved: int) -> Flaw:
    named_extent(core, local)
    message = (
        f"`data_copy` of {asked} elements is {asked * local.dtype.itemsize} bytes. The chip rounds "
        f"that down to whole {BLOCK_BYTES}-byte blocks, so only {moved} elements move."
    )
    about = f"{asked} elements", local.buffer.family
    return Flaw(Kind.TRUNCATED_COPY, message, "Use `asc.data_copy_pad`.", about)


def _decode_bytes(
    core: Core, dst: Tensor, src: Tensor, params: Bursts, padding: Padding | None
) -> Instruction:
    """`data_copy_pad`, in which the length and the gap in GM count bytes."""
    decoder = Decoder(core, "data_copy_pad")
    dtype = _common_type("data_copy_pad", dst, src)
    if not isinstance(params, Bursts):
        raise BadArgument(f"`data_copy_pad` takes DataCopyExtParams, not {params!r}.")
    length_bits, gap_bits = (21, 32) if isinstance(params, DataCopyExtParams) else (16, 16)
    count = _field(params, "block_count", LIMITS.bursts)
    length = _field(params, "block_len", 2**length_bits - 1)
    src_gap = _field(params, "src_stride", 2**gap_bits - 1)
    dst_gap = _field(params, "dst_stride", 2**gap_bits - 1)
    if length % dtype.itemsize:
        raise BadArgument(
            f"`block_len` is {length} bytes, which is not a whole number of `{dtype}` elements.",
            "`block_len` counts bytes, not elements.",
        )

    if isinstance(dst, GlobalTensor) and isinstance(src, LocalTensor):
        if padding is not None:
            raise BadArgument("`data_copy_pad` to GM takes no `pad_params`.")
        if not length * count:
            return decoder.finish(MTE3, do_nothing, 0)
        gap = round_up(length, BLOCK_BYTES) - length + src_gap * BLOCK_BYTES
        return _store(decoder, _bursts(length, dst_gap, count), src, _bursts(length, gap, count))
    if isinstance(src, LocalTensor):
        raise NotModelled("data_copy_pad from UB to UB is not modelled.")

    pad = _checked_padding(padding, dtype)
    if not length * count:
        return decoder.finish(MTE2, do_nothing, 0)
    padded = length + (pad.left_padding + pad.right_padding) * dtype.itemsize
    target = _bursts(round_up(padded, BLOCK_BYTES), dst_gap * BLOCK_BYTES, count)
    return _load(decoder, decoder.local("dst", dst), target, _bursts(length, src_gap, count), pad)


class _Padding(NamedTuple):
    """Either kind of padding, checked, with its value in the tensor's type."""

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: Any = 0


def _checked_padding(padding: Padding | None, dtype: DataType) -> _Padding:
    if not isinstance(padding, Padding):
        message = "`data_copy_pad` from GM needs `pad_params`."
        raise BadArgument(message, f"Pass `asc.DataCopyPadExtParams(asc.{dtype})`.")
    if dtype.itemsize == 8 and padding.padding_value:
        raise BadArgument(f"For `{dtype}`, `padding_value` must be 0.")
    if isinstance(padding, DataCopyPadParams):
        value = _from_bits(padding.padding_value, dtype)
    elif padding.dtype is dtype:
        value = to_scalar(padding.padding_value, dtype)
    else:
        raise BadArgument(f"`pad_params` is for `{padding.dtype!r}`, but src is `{dtype}`.")
    most = BLOCK_BYTES // dtype.itemsize
    left = whole("`left_padding`", padding.left_padding, 0, most)
    right = whole("`right_padding`", padding.right_padding, 0, most)
    return _Padding(bool(padding.is_pad), left, right, value)


def _from_bits(bits: Any, dtype: DataType) -> Any:
    """The element that has the low bits of an integer."""
    if isinstance(bits, float | np.floating) and bits != 0:
        raise BadArgument(
            f"`padding_value` of DataCopyPadParams is the bits of an element, so it cannot be the "
            f"number {bits}.",
            f"Use `asc.DataCopyPadExtParams(asc.{dtype})`, whose `padding_value` is a number.",
        )
    low_bits = whole("`padding_value`", bits or 0, -(2**63), 2**64 - 1) % 2 ** (8 * dtype.itemsize)
    return np.array(low_bits, f"u{dtype.itemsize}").view(dtype.dtype)[()]


def _load(
    decoder: Decoder, dst: LocalTensor, target: Footprint, source: Footprint, pad: _Padding
) -> Instruction:
    core, dtype = decoder.core, dst.dtype.dtype
    bursts = decoder.write(dst, target)
    placed = target.moved(dst.offset)
    left = pad.left_padding * dtype.itemsize
    loaded = slice(left, left + source.length)
    data, rest = bursts[..., loaded], bursts[..., loaded.stop :].view(dtype)
    is_padded = bool(pad.left_padding or pad.right_padding)
    repeats_first = bool(rest.size) and not is_padded
    skipped = decoder.layout.skipped

    def load(row: int, place: GlobalTensor) -> None:
        if is_padded and pad.is_pad:
            bursts[row].view(dtype)[:] = pad.padding_value
        elif is_padded:
            bursts[row] = POISON  # the chip leaves arbitrary data there
        data[row] = place.region.read(place.offset, source)
        if repeats_first:
            rest[row] = data[row].view(dtype)[:, :1]

    def load_if_real(row: int, place: GlobalTensor) -> None:
        placed.view(skipped[row])[:] = not place.region.has_values
        if place.region.has_values:
            load(row, place)

    def mark_padding(_: int, marks: Array) -> None:
        placed.view(marks)[:] = MARKED
        placed.view(marks)[:, loaded] = 0

    time = cost.load(core.chip, source.length * source.rows, source.rows, dst.buffer.extent.memory)
    work = load if core.values else load_if_real
    params = pad._asdict() if is_padded else {}
    transfer = Transfer(Mode.READ, source)
    instruction = decoder.finish(MTE2, work, *time, transfer, dtype=dst.dtype.name, **params)
    if is_padded and not pad.is_pad:
        instruction.writes_leftovers, instruction.flow = True, mark_padding
    return instruction


def _store(decoder: Decoder, target: Footprint, src: LocalTensor, source: Footprint) -> Instruction:
    bursts = decoder.read(src, source)
    time = cost.store(decoder.core.chip, target.length * target.rows)
    return finish_store(decoder, MTE3, bursts.__getitem__, target, src.dtype, time)


def _move(
    decoder: Decoder, dst: LocalTensor, target: Footprint, src: LocalTensor, source: Footprint
) -> Instruction:
    """A copy within UB, which the vector unit makes."""
    old, new = decoder.read(src, source), decoder.write(dst, target)
    source, target = source.moved(src.offset), target.moved(dst.offset)
    if source != target and source.overlaps(target):
        message = "The source and the destination of `data_copy` overlap, but not wholly."
        decoder.flaws.append(Flaw(Kind.BAD_ARGUMENT, message, "Give dst a place of its own."))

    def move(row: int, _: None) -> None:
        new[row] = old[row]

    def move_marks(_: int, marks: Array) -> None:
        target.view(marks)[:] = source.view(marks)

    work = move if decoder.core.values else decoder.skip_values()
    time = cost.vector(decoder.core.chip, "one_input", target.length * target.rows, 1)
    instruction = decoder.finish(V, work, *time)
    instruction.flow = move_marks
    return instruction
