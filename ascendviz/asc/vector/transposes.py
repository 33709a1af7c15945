"""Transposes within UB. The rules are from hicann/asc-devkit, ``data_layout_conversion/``."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.decode import decoded
from ascendviz.asc.dtypes import NUMBERS, whole
from ascendviz.asc.tensors import LocalTensor, tensor_at
from ascendviz.asc.vector.moves import MoveDecoder, moving
from ascendviz.asc.vector.params import MOST_8_BITS, MOST_16_BITS
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.checks.leftovers import MARKED
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument
from ascendviz.model.instruction import Instruction

__all__ = [
    "TransDataTo5HDParams",
    "TransposeParamsExt",
    "TransposeType",
    "trans_data_to_5hd",
    "transpose",
]

_SIDE = 16  # of the square that the chip transposes at once
_MOST_12_BITS = 4095
_16_BIT = (dtypes.float16, dtypes.int16, dtypes.uint16)
_TYPES = (*NUMBERS, dtypes.int8, dtypes.uint8, dtypes.uint16, dtypes.uint32)


class TransposeType(IntEnum):
    """What `transpose` exchanges."""

    TRANSPOSE_ND2ND_B16 = 10  #: the rows and columns of 16 x 16 elements
    TRANSPOSE_NCHW2NHWC = 11
    TRANSPOSE_NHWC2NCHW = 12


class TransposeParamsExt(NamedTuple):
    """The shape that `transpose` works on. One H x W plane must fill whole blocks."""

    n_size: int = 0
    c_size: int = 0
    h_size: int = 0
    w_size: int = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


class TransDataTo5HDParams(NamedTuple):
    """The halves of blocks that 8-bit elements use, and the repeats. Strides count blocks."""

    dst_high_half: bool = False
    src_high_half: bool = False
    repeat_times: int = 1
    dst_rep_stride: int = 0
    src_rep_stride: int = 0


def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor | None = None,
    params: TransposeParamsExt | None = None,
) -> None:
    """Transpose 16 x 16 elements of 16 bits; or, with `params`, go between NCHW and NHWC."""
    core = calling_core()
    params = params or TransposeParamsExt()
    core.execute(decoded(core, _decode_transpose, dst, src, shared_tmp_buffer, params))


def _decode_transpose(
    core: Core, dst: LocalTensor, src: LocalTensor, scratch: Any, params: TransposeParamsExt
) -> Instruction:
    call, kind = MoveDecoder(core, "transpose"), TransposeType(params.transpose_type)
    is_square = kind is TransposeType.TRANSPOSE_ND2ND_B16
    size = call.require_types(_16_BIT if is_square else _TYPES, dst=dst, src=src).itemsize
    shape = (1, _SIDE, _SIDE) if is_square else _source_shape(params, size)
    count = shape[0] * shape[1] * shape[2]
    if count * size > core.chip.ub_bytes:
        raise BadArgument(f"`transpose` is given {count:,} elements, which is more than UB holds.")
    order = np.arange(count)
    sources = call.places(src, order.reshape(shape).swapaxes(1, 2).ravel(), size)
    move = moving(call.places(dst, order, size, writes=True), sources, size)
    if is_square or not count:
        return call.done(move, "one_input", count * size)

    call.forbid_overlap()
    is_to_nhwc = kind is TransposeType.TRANSPOSE_NCHW2NHWC
    squares = params.c_size + 2 if is_to_nhwc else 2 * params.c_size + 1
    scratch = call.local("shared_tmp_buffer", scratch).reinterpret_cast(dtypes.uint8)
    scratch_bytes = squares * (2 * _SIDE if size == 1 else _SIDE) * BLOCK_BYTES
    spoiled = call.places(scratch, np.arange(scratch_bytes), 1, writes=True)

    def move_and_spoil(row: int, memory: Array) -> None:
        move(row, memory)
        memory[spoiled] = MARKED  # which is also poison

    return call.done(move_and_spoil, "one_input", 2 * count * size)  # by way of the scratch


def _source_shape(params: TransposeParamsExt, size: int) -> tuple[int, int, int]:
    batch = whole("`n_size`", params.n_size, 0, MOST_16_BITS)
    channels = whole("`c_size`", params.c_size, 0, _MOST_12_BITS)
    plane = whole("`h_size` x `w_size`", params.h_size * params.w_size, 0, _MOST_12_BITS)
    if plane * size % BLOCK_BYTES:
        raise BadArgument(
            f"A plane of `transpose` is {plane * size} bytes, which is not whole blocks.",
            f"Pad H x W to a multiple of {BLOCK_BYTES // size} elements.",
        )
    is_nchw = params.transpose_type == TransposeType.TRANSPOSE_NCHW2NHWC
    return (batch, channels, plane) if is_nchw else (batch, plane, channels)


Blocks = Sequence[LocalTensor] | Sequence[int] | LocalTensor


def trans_data_to_5hd(dst_list: Blocks, src_list: Blocks, params: TransDataTo5HDParams) -> None:
    """Transpose 16 blocks that lie anywhere: the first elements of all of them come first.

    A list holds 16 tensors or addresses from `get_phy_addr`, or is a uint64 tensor of addresses.
    With one repeat, the chip adds the strides to the addresses *before* it starts.
    """
    core = calling_core()
    with core.as_one_call():
        targets, sources = _tensors(core, dst_list), _tensors(core, src_list)
    core.execute(decoded(core, _decode_blocks, targets, sources, params))


def _tensors(core: Core, blocks: Any) -> tuple[LocalTensor, ...]:
    if isinstance(blocks, LocalTensor):
        blocks = [blocks.get_value(place) for place in range(_SIDE)]
    if len(blocks) != _SIDE:
        raise BadArgument(f"A list of `trans_data_to_5hd` has {_SIDE} entries, not {len(blocks)}.")
    return tuple(each if type(each) is LocalTensor else tensor_at(core, each) for each in blocks)


def _decode_blocks(
    core: Core,
    targets: tuple[LocalTensor, ...],
    sources: tuple[LocalTensor, ...],
    params: TransDataTo5HDParams,
) -> Instruction:
    call = MoveDecoder(core, "trans_data_to_5hd")
    for dst, src in zip(targets, sources, strict=True):
        call.require_types([targets[0].dtype], dst_list=dst, src_list=src)
    size = call.require_types(_TYPES, dst_list=targets[0]).itemsize
    repeats = whole("`repeat_times`", params.repeat_times, 0, MOST_8_BITS)
    per_block = BLOCK_BYTES // size

    def places(tensors: Sequence[LocalTensor], side: str) -> Array:
        """Indexed by repeat, entry of the list, and element."""
        stride = whole(
            f"`{side}_rep_stride`", getattr(params, f"{side}_rep_stride"), 0, MOST_16_BITS
        )
        starts = (np.arange(repeats) + (repeats == 1)) * stride * per_block
        first = _SIDE if size == 1 and getattr(params, f"{side}_high_half") else 0
        chosen = starts[:, None] + first + np.arange(min(per_block, _SIDE))
        return np.stack([call.places(t, chosen, size, side == "dst") for t in tensors], axis=1)

    read, written = places(sources, "src"), places(targets, "dst")
    move = moving(written.ravel(), read.swapaxes(1, 2).ravel(), size)
    return call.done(move, "one_input", repeats * _SIDE * BLOCK_BYTES)
