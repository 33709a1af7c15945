"""From floats to int8, and from the int32 of an int8 product back to floats.

The rules are from hicann/asc-devkit: ``AscendQuant.md`` and ``AscendDequant.md``.
"""

from enum import IntEnum
from typing import NamedTuple

from ascendviz.asc import vector
from ascendviz.asc.adv.composing import LibraryCall, batches, library_call, size_of
from ascendviz.asc.adv.rows import Rows, Table
from ascendviz.asc.dtypes import FLOATS, bfloat16, float16, float32, int8, int32, uint64
from ascendviz.asc.enums import RoundMode
from ascendviz.asc.tensors import LocalTensor
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.findings import BadArgument
from ascendviz.tiling import round_up

_EVEN_LANES = 0x5555_5555_5555_5555


class QuantConfig(NamedTuple):
    """Counts that are known while compiling. Each that is not 0 replaces a tensor's size."""

    calc_count: int = 0
    offset_count: int = 0
    scale_count: int = 0
    work_local_size: int = 0


def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor | float,
    offset: LocalTensor | float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
) -> None:
    """``dst = round(src * scale + offset)`` in int8. It calculates in float16, as Huawei's does.

    In C++, `scale` and `offset` may be tensors, with one element for each column.
    """
    with library_call("quant", temp_buffer) as call:
        config, factors = config or QuantConfig(), {"scale": scale, "offset": offset}
        tensors = {role: each for role, each in factors.items() if isinstance(each, LocalTensor)}
        call.common_type([int8], dst=dst)
        call.common_type(FLOATS, src=src, **tensors)
        count = call.number("count", size_of(src) if count is None else count)
        if config.calc_count and config.work_local_size:
            count = call.number("calc_count", config.calc_count)
        call.uses(count, dst=dst, src=src)
        call.keep_apart("dst", "src")

        # With no tensor of factors, the source is seen as one row, cut into batches.
        width = _channels(call, count, config, tensors) if tensors else 0
        call.uses(width, **tensors)
        size, (scratch, *converted) = call.scratch(
            count, width or BLOCK_BYTES, lambda size: [size, width, width], float16
        )
        rows = {
            role: Table(call, 1, width).as_type_of(Rows(room, 0), Rows(tensor, 0))
            for (role, tensor), room in zip(tensors.items(), converted, strict=False)
        }
        multiply = vector.mul if "scale" in rows else vector.muls
        add = vector.add if "offset" in rows else vector.adds
        for start, length in batches(count, size):
            table = Table(call, length // width, width) if width else Table(call, 1, length)
            work = Rows(scratch, width)
            x = table.as_type_of(work, Rows(src[start], width))
            table.apply(multiply, work, x, rows.get("scale", scale))
            table.apply(add, work, work, rows.get("offset", offset))
            table.convert(Rows(dst[start], width), work)


def _channels(
    call: LibraryCall, count: int, config: QuantConfig, tensors: dict[str, LocalTensor]
) -> int:
    given = {"scale": config.scale_count, "offset": config.offset_count}
    widths = [given[role] or size_of(tensor) for role, tensor in tensors.items()]
    width = call.row_length("scale_count", widths[0], int8)
    if widths[-1] != width or count % width:
        raise BadArgument(
            f"`quant` has {width:,} scales and {widths[-1]:,} offsets for {count:,} elements.",
            "There must be as many offsets as scales, and a whole number of rows of that length.",
        )
    return width


class DequantParams(NamedTuple):
    """`m` rows of `n` elements, of which the first `cal_count` are converted."""

    m: int = 0
    n: int = 0
    cal_count: int = 0


class DeQuantMode(IntEnum):
    """Whether one long row is cut into rows of `cal_count`, where that leaves no rest."""

    DEQUANT_WITH_SINGLE_ROW = 0
    DEQUANT_WITH_MULTI_ROW = 1


def dequant(
    dst: LocalTensor,
    src: LocalTensor,
    deq_scale: LocalTensor | float,
    params: DequantParams,
    temp_buffer: LocalTensor | None = None,
    mode: DeQuantMode = DeQuantMode.DEQUANT_WITH_SINGLE_ROW,
) -> None:
    """``dst = src * deq_scale`` in float32, from int32. A row of `dst` fills whole blocks.

    `deq_scale` is a number, or has one element for each column. For a float16 `dst` those are
    uint64, with a float32 in the low half. An extension.
    """
    with library_call("dequant", temp_buffer) as call:
        is_tensor = isinstance(deq_scale, LocalTensor)
        results = [float16, bfloat16, float32] if is_tensor else [bfloat16, float32]
        dtype = call.common_type(results, dst=dst)
        call.common_type([int32], src=src)
        height, pitch = call.number("m", params.m), call.row_length("n", params.n, int32)
        width = call.number("cal_count", params.cal_count, least=1, most=pitch)
        per_block = BLOCK_BYTES // dtype.itemsize
        can_be_cut = height == 1 and width % per_block == 0 and pitch % width == 0
        if can_be_cut and mode == DeQuantMode.DEQUANT_WITH_SINGLE_ROW:
            height, pitch = pitch // width, width
        dst_pitch = round_up(pitch, per_block)
        call.uses((height - 1) * pitch + width, src=src)
        call.uses((height - 1) * dst_pitch + width, dst=dst)
        call.keep_apart("dst", "src")
        converted = 0
        if isinstance(deq_scale, LocalTensor):
            scales = [uint64] if dtype is float16 else [bfloat16, float32]
            converted = 0 if call.common_type(scales, deq_scale=deq_scale) is float32 else width
            call.uses(width, deq_scale=deq_scale)

        # A float32 result is calculated in place, with no scratch space.
        per_row = 0 if dtype is float32 else pitch
        size, (scratch, room) = call.scratch(height, 1, lambda rows: [rows * per_row, converted])
        factor = _in_float32(call, room, deq_scale, width)
        for first, rows in batches(height, size):
            table, result = Table(call, rows, width), Rows(dst, dst_pitch).from_row(first)
            work = Rows(scratch, pitch) if per_row else result
            table.apply(vector.cast, work, Rows(src, pitch).from_row(first), RoundMode.CAST_RINT)
            table.apply(vector.mul if is_tensor else vector.muls, work, work, factor)
            if per_row:
                table.convert(result, work)


def _in_float32(
    call: LibraryCall, room: LocalTensor, scales: LocalTensor | float, width: int
) -> Rows | float:
    if not isinstance(scales, LocalTensor):
        return scales
    if scales.dtype is not uint64:
        return Table(call, 1, width).as_type_of(Rows(room, 0), Rows(scales, 0))
    # With the odd lanes off, the sum of each pair of 32-bit words is its low word.
    for start, count in batches(width, REPEAT_BYTES // uint64.itemsize):
        words, mask = scales[start].reinterpret_cast(float32), _EVEN_LANES % 4**count
        call.run(vector.pair_reduce_sum, room[start], words, 1, [mask, 0], 1, 1, 8)
    return Rows(room, 0)
