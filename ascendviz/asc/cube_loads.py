"""Filling L1, L0 and the bias table in other ways than with `data_copy` and `load_data`."""

from typing import Any

import numpy as np

from ascendviz.asc import dtypes
from ascendviz.asc.cube import BIAS_BYTES, require_width
from ascendviz.asc.cube_params import InitConstValueParams, LoadData2dTransposeParams, checked
from ascendviz.asc.decode import Decoder, decoded
from ascendviz.asc.dtypes import to_scalar, whole
from ascendviz.asc.tensors import LocalTensor
from ascendviz.chip import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, LIMITS
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Flaw, Kind
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.record import MTE1, MTE2
from ascendviz.model.timing import cost
from ascendviz.tiling import round_down

__all__ = ["init_const_value", "load_data_with_transpose"]

# What a bias in L1 may be, and what it becomes in the bias table (DataCopy_L1ToBiasTable.md).
IN_BIAS_TABLE = {
    dtypes.float16: dtypes.float32,
    dtypes.float32: dtypes.float32,
    dtypes.int32: dtypes.int32,
}


def load_data_with_transpose(
    dst: LocalTensor, src: LocalTensor, params: LoadData2dTransposeParams
) -> None:
    """Move squares from L1 to L0A or L0B, on MTE1, and transpose each (LoadDataWithTranspose.md).

    A square is one 16-bit fractal, or two neighbours: 32 x 32 of 8 bits, or 16 x 16 of 32 bits.
    """
    core = calling_core()
    core.execute(decoded(core, decode_transposing_load, dst, src, params))


def decode_transposing_load(
    core: Core, dst: LocalTensor, src: LocalTensor, given: object
) -> Instruction:
    decoder = Decoder(core, "load_data_with_transpose")
    params = checked(given, LoadData2dTransposeParams)
    decoder.require_memory("dst", dst, "L0A", "L0B")
    decoder.require_memory("src", src, "L1")
    dtype = decoder.require_types([src.dtype], dst=dst, src=src)
    require_width("`load_data_with_transpose`", dtype, 1, 2, 4)
    count, size = params.repeat_times, dtype.itemsize
    if not count:
        return decoder.finish(MTE1, do_nothing, 0)

    depth, fractals = BLOCK_BYTES // size, 1 if size == 2 else 2
    square = fractals * FRACTAL_BYTES
    source = Footprint(params.start_index * square, square, params.src_stride * square, count)
    old = decoder.read(src, source, data_bytes=BLOCK_BYTES).view(f"u{size}")
    old = old.reshape(-1, count, fractals, FRACTAL_ROWS, depth)
    step, apart = 1 + params.dst_gap, 1 + params.dst_frac_gap
    places = [
        Footprint(part * apart * FRACTAL_BYTES, FRACTAL_BYTES, step * FRACTAL_BYTES, count)
        for part in range(fractals)
    ]
    if fractals == 2 and apart % step == 0 and apart // step < count:
        message = "These LoadData2dTransposeParams put two fractals in the same place."
        remedy = "Set `dst_gap=1`, or give `dst_frac_gap` room for all the first fractals."
        decoder.flaws.append(Flaw(Kind.BAD_ARGUMENT, message, remedy))
    targets = [decoder.write(dst, place, FRACTAL_BYTES).view(f"u{size}") for place in places]
    joined_along = 1 if size == 1 else 2  # 8-bit fractals lie one above the other

    def work(row: int, _: None) -> None:
        squares = np.concatenate(old[row].swapaxes(0, 1), axis=joined_along)
        parts = np.split(squares.swapaxes(1, 2), fractals, axis=joined_along)
        for target, part in zip(targets, parts, strict=True):
            target[row] = part.reshape(count, -1)

    busy = cost.to_l0(core.chip, count * square, dst.buffer.extent.memory)
    return decoder.finish(MTE1, work if core.values else do_nothing, busy, **params._asdict())


def init_const_value(dst: LocalTensor, init_const_value_params: InitConstValueParams) -> None:
    """Fill blocks of L1 with a number, on MTE2; or fractals of L0A or L0B, on MTE1 (Fill.md)."""
    core = calling_core()
    core.execute(decoded(core, _decode_fill, dst, init_const_value_params))


def _decode_fill(core: Core, dst: LocalTensor, given: object) -> Instruction:
    decoder, params = Decoder(core, "init_const_value"), checked(given, InitConstValueParams)
    decoder.require_memory("dst", dst, "L1", "L0A", "L0B")
    require_width("`init_const_value`", dst.dtype, 2, 4)
    memory = dst.buffer.extent.memory
    pipe, block = (MTE2, BLOCK_BYTES) if memory == "L1" else (MTE1, FRACTAL_BYTES)
    length, value = params.block_num * block, to_scalar(params.init_value, dst.dtype)
    if not length * params.repeat_times:
        return decoder.finish(pipe, do_nothing, 0)
    runs = Footprint(0, length, length + params.dst_gap * block, params.repeat_times)
    new = decoder.write(dst, runs, block).view(dst.dtype.dtype)

    def work(row: int, _: None) -> None:
        new[row] = value

    busy = cost.to_l0(core.chip, length * runs.rows, memory)  # no rate is published for L1
    return decoder.finish(pipe, work if core.values else do_nothing, busy)


def decode_bias_move(core: Core, dst: LocalTensor, src: Any, size: Any) -> Instruction:
    """`data_copy` from L1 to the bias table, on MTE1. It can widen float16 to float32."""
    decoder = Decoder(core, "data_copy")
    decoder.require_memory("src", src, "L1")
    dtype = decoder.require_types(list(IN_BIAS_TABLE), "", src=src)
    decoder.require_types([IN_BIAS_TABLE[dtype]], "", dst=dst)
    if isinstance(size, tuple):  # DataCopyParams, whose length and gap in dst count 64 bytes
        count = whole("`block_count`", size[0], 0, LIMITS.bursts)
        length, src_gap, dst_gap = (whole("A length or gap", n, 0, 2**16 - 1) for n in size[1:])
        length *= BIAS_BYTES
        if count > 1 and not src_gap * dst_gap:
            message = "With a gap of 0, bursts to the bias table all use the first one's place."
            raise BadArgument(message, "Copy one longer burst.")
    else:
        count, src_gap, dst_gap = 1, 0, 0
        length = round_down(whole("`count`", size) * dtype.itemsize, BLOCK_BYTES)
    if not count * length:
        return decoder.finish(MTE1, do_nothing, 0)
    widened = length * dst.dtype.itemsize // dtype.itemsize
    source = Footprint(0, length, length + src_gap * BLOCK_BYTES, count)
    old = decoder.read(src, source, data_bytes=BLOCK_BYTES).view(dtype.dtype)
    target = Footprint(0, widened, widened + dst_gap * BIAS_BYTES, count)
    new = decoder.write(dst, target, BIAS_BYTES).view(dst.dtype.dtype)

    def work(row: int, _: None) -> None:
        new[row] = old[row]

    busy = cost.to_l0(core.chip, count * length, "L0B")  # no rate is published for this move
    return decoder.finish(MTE1, work if core.values else do_nothing, busy)
