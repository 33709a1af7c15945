"""Copies between GM and UB: loads run on MTE2, stores on MTE3.

A copy is `block_count` bursts. Its "stride" is the *gap* between the end of one burst and the
start of the next. In UB every burst starts on a 32-byte block.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascendviz.asc.cube import Nd2NzParams, copy_nd_to_nz
from ascendviz.asc.decode import Decoder, do_nothing
from ascendviz.asc.dtypes import DataType, check_dtype, to_scalar, whole
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.asc.transfers import finish_store, issue_with_gm
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import Fault, NotModelled
from ascendviz.model.footprint import Footprint
from ascendviz.model.local_memory import POISON
from ascendviz.model.pipe import Instruction
from ascendviz.model.record import MTE2, MTE3, Mode, Transfer, V
from ascendviz.model.timing import cost
from ascendviz.tiling import round_down, round_up

__all__ = [
    "DataCopyExtParams", "DataCopyPadExtParams", "DataCopyPadParams", "DataCopyParams",
    "data_copy", "data_copy_pad", "set_atomic_add", "set_atomic_none",
]  # fmt: skip

Tensor = GlobalTensor | LocalTensor
MOST_BURSTS = 4095
ATOMIC_TYPES = ("int8", "int16", "int32", "float16", "bfloat16", "float32")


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
    """How many elements to put either side of each loaded burst, and (if `is_pad`) their value."""

    is_pad: bool = False
    left_padding: int = 0
    right_padding: int = 0
    padding_value: float = 0


class DataCopyPadExtParams(NamedTuple):
    """As `DataCopyPadParams`, with the element type."""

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


def set_atomic_add(dtype: DataType) -> None:
    """Make this core's stores add to GM, as `dtype`, until `set_atomic_none`."""
    core = calling_core()
    if check_dtype(dtype).name not in ATOMIC_TYPES:
        raise Fault("bad_argument", f"Atomic adds take {', '.join(ATOMIC_TYPES)}, not {dtype}.")
    core.atomic, core.atomic_site = dtype, core.site


def set_atomic_none() -> None:
    """Make this core's stores overwrite GM again."""
    calling_core().atomic = None


def _copy(
    core: Core, decode: Callable[..., Instruction], dst: Any, src: Any, size: Any, padding: Any
) -> None:
    place: GlobalTensor | None = None
    if type(src) is GlobalTensor:
        place, key = src, (decode, dst, src.dtype, size, padding)
    elif type(dst) is GlobalTensor:
        place, key = dst, (decode, dst.dtype, src, size, (padding, core.atomic))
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
        raise Fault(
            "bad_argument",
            f"{name} cannot copy to a {kinds[0]} from a {kinds[1]}.",
            "One side must be a LocalTensor, and the other a LocalTensor or GlobalTensor.",
        )
    if dst.dtype is not src.dtype:
        message = f"{name} does not convert: dst is {dst.dtype} and src is {src.dtype}."
        raise Fault("bad_argument", message, "Copy, then convert with asc.cast.")
    return dst.dtype


def _rows(length: int, gap: int, count: int) -> Footprint:
    return Footprint(0, length, length + gap if count > 1 else 0, count)


def _decode_blocks(core: Core, dst: Tensor, src: Tensor, size: Any, _: None) -> Instruction:
    decoder = Decoder(core, "data_copy")
    itemsize = _common_type("data_copy", dst, src).itemsize
    if isinstance(size, DataCopyParams):
        bursts = whole("block_count", size.block_count, 0, MOST_BURSTS)
        length, src_gap, dst_gap = (
            whole(field, getattr(size, field), 0, 65_535) * BLOCK_BYTES
            for field in size._fields[1:]
        )
    else:
        asked = whole("count", size) * itemsize
        bursts, length, src_gap, dst_gap = 1, round_down(asked, BLOCK_BYTES), 0, 0
        if length != asked:
            message = (
                f"data_copy of {size} elements is {asked} bytes. The chip rounds that down to "
                f"whole {BLOCK_BYTES}-byte blocks, so only {length // itemsize} elements move."
            )
            local = decoder.local("dst", src if isinstance(dst, GlobalTensor) else dst)
            local.buffer.named(local)
            about = f"{size} elements", local.buffer.family
            decoder.faults.append(("truncated_copy", message, "Use asc.data_copy_pad.", *about))
    source, target = _rows(length, src_gap, bursts), _rows(length, dst_gap, bursts)
    if not length * bursts:
        return decoder.finish(MTE3 if isinstance(dst, GlobalTensor) else MTE2, do_nothing, 0)
    if isinstance(dst, GlobalTensor) and isinstance(src, LocalTensor):
        return _store(decoder, target, src, source)
    if isinstance(dst, LocalTensor) and isinstance(src, LocalTensor):
        return _move(decoder, dst, target, src, source)
    return _load(decoder, decoder.local("dst", dst), target, source, DataCopyPadParams())


def _decode_bytes(
    core: Core, dst: Tensor, src: Tensor, params: Bursts, padding: Padding | None
) -> Instruction:
    decoder = Decoder(core, "data_copy_pad")
    dtype = _common_type("data_copy_pad", dst, src)
    if not isinstance(params, Bursts):
        raise Fault("bad_argument", f"data_copy_pad takes DataCopyExtParams, not {params!r}.")
    is_wide = isinstance(params, DataCopyExtParams)
    bursts = whole("block_count", params.block_count, 0, MOST_BURSTS)
    length = whole("block_len", params.block_len, 0, 2**21 - 1 if is_wide else 65_535)
    src_gap, dst_gap = (
        whole(field, getattr(params, field), 0, 2**32 - 1 if is_wide else 65_535)
        for field in ("src_stride", "dst_stride")
    )
    if length % dtype.itemsize:
        message = f"block_len is {length} bytes, which is not a whole number of {dtype} elements."
        raise Fault("bad_argument", message, "block_len counts bytes, not elements.")
    if isinstance(dst, GlobalTensor) and isinstance(src, LocalTensor):
        if padding is not None:
            raise Fault("bad_argument", "data_copy_pad to GM takes no pad_params.")
        if not length * bursts:
            return decoder.finish(MTE3, do_nothing, 0)
        gap = round_up(length, BLOCK_BYTES) - length + src_gap * BLOCK_BYTES
        return _store(decoder, _rows(length, dst_gap, bursts), src, _rows(length, gap, bursts))
    if isinstance(src, LocalTensor):
        raise NotModelled("data_copy_pad from UB to UB is not modelled.")
    padding = _checked_padding(padding, dtype)
    if not length * bursts:
        return decoder.finish(MTE2, do_nothing, 0)
    padded = length + (padding.left_padding + padding.right_padding) * dtype.itemsize
    target = _rows(round_up(padded, BLOCK_BYTES), dst_gap * BLOCK_BYTES, bursts)
    return _load(
        decoder, decoder.local("dst", dst), target, _rows(length, src_gap, bursts), padding
    )


def _checked_padding(padding: Padding | None, dtype: DataType) -> DataCopyPadParams:
    if not isinstance(padding, Padding):
        message = "data_copy_pad from GM needs pad_params."
        raise Fault("bad_argument", message, "Pass asc.DataCopyPadExtParams(dtype).")
    if isinstance(padding, DataCopyPadExtParams) and padding.dtype is not dtype:
        raise Fault("bad_argument", f"pad_params is for {padding.dtype!r}, but src is {dtype}.")
    if dtype.itemsize == 8 and padding.padding_value:
        raise Fault("bad_argument", f"For {dtype}, padding_value must be 0.")
    most = BLOCK_BYTES // dtype.itemsize
    left = whole("left_padding", padding.left_padding, 0, most)
    right = whole("right_padding", padding.right_padding, 0, most)
    return DataCopyPadParams(padding.is_pad, left, right, to_scalar(padding.padding_value, dtype))


def _load(
    decoder: Decoder, dst: LocalTensor, target: Footprint, source: Footprint, pad: DataCopyPadParams
) -> Instruction:
    core, dtype = decoder.core, dst.dtype.dtype
    rows = decoder.write(dst, target)
    left = pad.left_padding * dtype.itemsize
    data, after = rows[:, left : left + source.length], rows[:, left + source.length :]
    is_padded = bool(pad.left_padding or pad.right_padding)
    skipped = target.view(core.ub.skipped, dst.offset)
    has_filler = target.length != source.length

    def load(place: GlobalTensor) -> None:
        if is_padded and pad.is_pad:
            rows.view(dtype)[:] = pad.padding_value
        elif is_padded:
            rows[:] = POISON  # the chip leaves arbitrary data there
        data[:] = place.region.read(place.offset, source)
        if has_filler and not is_padded:
            after.view(dtype)[:] = data.view(dtype)[:, :1]

    def load_if_real(place: GlobalTensor) -> None:
        skipped.fill(not place.region.has_values)
        if place.region.has_values:
            load(place)

    busy, latency = cost.load(
        core.chip, source.length * source.rows, source.rows, dst.buffer.extent.memory
    )
    work = load if core.values else load_if_real
    params = pad._asdict() if is_padded else {}
    transfer = Transfer(Mode.READ, source)
    return decoder.finish(MTE2, work, busy, latency, transfer, dtype=dtype.name, **params)


def _store(decoder: Decoder, target: Footprint, src: LocalTensor, source: Footprint) -> Instruction:
    rows, time = (
        decoder.read(src, source),
        cost.store(decoder.core.chip, target.length * target.rows),
    )
    return finish_store(decoder, MTE3, lambda: rows, target, src.dtype, time)


def _move(
    decoder: Decoder, dst: LocalTensor, target: Footprint, src: LocalTensor, source: Footprint
) -> Instruction:
    core = decoder.core
    old, new = decoder.read(src, source), decoder.write(dst, target)
    work = (lambda _: np.copyto(new, old)) if core.values else decoder.skip_values()
    return decoder.finish(V, work, cost.vector(core.chip, "one_input", new.size, 1))
