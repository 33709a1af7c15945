"""The cube core's instructions. A matrix goes GM -> L1 -> L0A or L0B -> L0C -> GM.

On the way it is cut into *fractals*: 16 rows of 32 bytes, which the cube takes in one step.
``data_copy`` with `Nd2NzParams` cuts them, `load_data` puts them in the order that the cube
wants, `mmad` multiplies, and `fixpipe` makes rows of the result again.
"""

from typing import Any

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.cube_params import (
    FixpipeParamsV220,
    LoadData2DParams,
    MmadParams,
    Nd2NzParams,
    QuantModes,
    checked,
)
from ascendviz.asc.decode import Decoder, decoded
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.asc.transfers import finish_store, issue_with_gm
from ascendviz.chip import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, LIMITS
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Flaw, Kind, NotModelled
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.record import FIX, MTE1, MTE2, M, Mode, Transfer
from ascendviz.model.timing import cost
from ascendviz.tiling import ceil_div

__all__ = ["fixpipe", "load_data", "mmad"]

ACCUMULATOR_OF = {
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float32,
    dtypes.int8: dtypes.int32,
}
CONVERTED_TO = {QuantModes.F322F16: dtypes.float16, QuantModes.F322BF16: dtypes.bfloat16}


def needs_barrier(m: int, n: int) -> bool:
    """Whether an `mmad` is so small that the next one may read its sum before it is written."""
    return (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) < LIMITS.self_ordering_fractals


def _require_width(what: str, dtype: DataType, *itemsizes: int) -> None:
    if dtype.itemsize not in itemsizes:
        widths = " or ".join(str(8 * size) for size in itemsizes)
        raise BadArgument(f"{what} takes types of {widths} bits, not `{dtype}`.")


def copy_nd_to_nz(core: Core, dst: Any, src: Any, params: Nd2NzParams) -> None:
    """`data_copy` from rows in GM to fractals in L1. Each matrix is one instruction."""
    if not isinstance(src, GlobalTensor):
        raise NotModelled("Only the copy with Nd2NzParams from GM to L1 is modelled.")
    issue_with_gm(core, decoded(core, _decode_nd_to_nz, dst, src.dtype, params), src, False)
    for matrix in range(1, int(params.nd_num)):
        target = dst[matrix * params.dst_nz_matrix_stride :]
        instruction = decoded(core, _decode_nd_to_nz, target, src.dtype, params)
        issue_with_gm(core, instruction, src[matrix * params.src_nd_matrix_stride :], False)


def _decode_nd_to_nz(core: Core, dst: LocalTensor, dtype: DataType, given: object) -> Instruction:
    decoder, params = Decoder(core, "data_copy"), checked(given, Nd2NzParams)
    decoder.require_memory("dst", dst, "L1")
    decoder.require_types([dtype], dst=dst)
    _require_width("`data_copy` to fractals", dtype, 1, 2, 4)
    rows, size = params.n_value, dtype.itemsize
    if not params.nd_num * rows * params.d_value:
        return decoder.finish(MTE2, do_nothing, 0)

    source = Footprint(0, params.d_value * size, params.src_d_value * size, rows)
    pieces = ceil_div(source.length, BLOCK_BYTES)
    down, across = params.dst_nz_n_stride * BLOCK_BYTES, params.dst_nz_c0_stride * BLOCK_BYTES
    if down == BLOCK_BYTES:  # the usual case, in which each column of pieces is one run
        decoder.write(dst, Footprint(0, rows * BLOCK_BYTES, across, pieces))
    else:
        for piece in range(pieces):
            decoder.write(dst, Footprint(piece * across, BLOCK_BYTES, down, rows))
    if _pieces_collide(params, pieces, size):
        message = "These Nd2NzParams put two pieces in the same block of L1. Either may stay."
        remedy = f"`dst_nz_c0_stride` is usually `n_value`, {rows}, rounded up to {FRACTAL_ROWS}."
        decoder.flaws.append(Flaw(Kind.BAD_ARGUMENT, message, remedy))
    target = decoder.layout.view(dst.offset, (rows, pieces, BLOCK_BYTES), (down, across, 1))
    filler = pieces * BLOCK_BYTES - source.length

    def work(row: int, place: GlobalTensor) -> None:
        matrix = place.region.read(place.offset, source)
        if filler:
            matrix = np.concatenate([matrix, np.zeros((rows, filler), np.uint8)], axis=1)
        target[row] = matrix.reshape(rows, pieces, BLOCK_BYTES)

    time = cost.load(core.chip, source.length * rows, rows, "L1")
    chosen = work if core.values else do_nothing
    return decoder.finish(MTE2, chosen, *time, Transfer(Mode.READ, source), **params._asdict())


def _pieces_collide(params: Nd2NzParams, pieces: int, itemsize: int) -> bool:
    if params.nd_num == 1 and params.dst_nz_c0_stride >= params.n_value * params.dst_nz_n_stride:
        return False
    matrix, row, piece = np.ogrid[: params.nd_num, : params.n_value, :pieces]
    blocks = row * params.dst_nz_n_stride + piece * params.dst_nz_c0_stride
    blocks = blocks + matrix * params.dst_nz_matrix_stride * itemsize // BLOCK_BYTES
    return bool(len(np.unique(blocks)) < blocks.size)


def load_data(dst: LocalTensor, src: LocalTensor, params: LoadData2DParams) -> None:
    """Move fractals from L1 to L0A or L0B, on MTE1. 16-bit fractals can be transposed."""
    core = calling_core()
    core.execute(decoded(core, decode_load_data, dst, src, params))


def decode_load_data(core: Core, dst: LocalTensor, src: LocalTensor, given: object) -> Instruction:
    if isinstance(src, GlobalTensor):
        raise NotModelled("load_data from GM is not modelled. Copy to L1 first.")
    decoder, params = Decoder(core, "load_data"), checked(given, LoadData2DParams)
    decoder.require_memory("dst", dst, "L0A", "L0B")
    decoder.require_memory("src", src, "L1")
    _require_width("`load_data`", decoder.require_types([src.dtype], dst=dst, src=src), 1, 2, 4)
    if params.if_transpose:
        _require_width("`load_data` with `if_transpose`", src.dtype, 2)
    count = params.repeat_times
    if not count:
        return decoder.finish(MTE1, do_nothing, 0)

    first, stride = params.start_index * FRACTAL_BYTES, params.src_stride * FRACTAL_BYTES
    # The last fractals of a tail have unwritten rows, so only their first row must hold data.
    old = decoder.read(src, Footprint(first, FRACTAL_BYTES, stride, count), data_bytes=BLOCK_BYTES)
    target = Footprint(0, FRACTAL_BYTES, (1 + params.dst_gap) * FRACTAL_BYTES, count)
    new = decoder.write(dst, target, align=FRACTAL_BYTES)
    if params.if_transpose:
        squares = -1, count, FRACTAL_ROWS, FRACTAL_ROWS
        old = old.view(np.uint16).reshape(squares).swapaxes(2, 3)
        new = new.view(np.uint16).reshape(squares)

    def work(row: int, _: None) -> None:
        new[row] = old[row]

    busy = cost.to_l0(core.chip, count * FRACTAL_BYTES, dst.buffer.extent.memory)
    return decoder.finish(MTE1, work if core.values else do_nothing, busy, **params._asdict())


def mmad(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, params: MmadParams) -> None:
    """``dst (+)= fm @ filter``, on pipe M, from L0A (order zZ) and L0B (nZ) into L0C (zN).

    With m = 1 the chip reads `fm` as a plain vector instead.
    """
    core = calling_core()
    core.execute(decoded(core, decode_mmad, dst, fm, filter, params))


def decode_mmad(
    core: Core, dst: LocalTensor, a: LocalTensor, b: LocalTensor, given: object
) -> Instruction:
    decoder = Decoder(core, "mmad")
    for role, tensor, memory in (("dst", dst, "L0C"), ("fm", a, "L0A"), ("filter", b, "L0B")):
        decoder.require_memory(role, tensor, memory)
    dtype = decoder.require_types(list(ACCUMULATOR_OF), fm=a, filter=b)
    decoder.require_types([ACCUMULATOR_OF[dtype]], dst=dst)
    params = checked(given, MmadParams)
    m, n, k, starts_from_zero = params.m, params.n, params.k, bool(params.cmatrix_init_val)
    if not m * n * k:
        return decoder.finish(M, do_nothing, 0)

    # A fractal is `side` x `depth`. There are `down` along m, `across` along n, `along` along k.
    side, depth = FRACTAL_ROWS, BLOCK_BYTES // dtype.itemsize
    down, across, along = ceil_div(m, side), ceil_div(n, side), ceil_div(k, depth)
    height = 1 if m == 1 else side
    # Each core's view is (fractal row, row, fractal column, column), so a reshape makes a matrix.
    left = decoder.read(a, down * height * along * depth, FRACTAL_BYTES)
    left = left.reshape(-1, down, along, height, depth).transpose(0, 1, 3, 2, 4)
    right = decoder.read(b, along * depth * across * side, FRACTAL_BYTES)
    right = right.reshape(-1, along, across, side, depth).transpose(0, 1, 4, 2, 3)
    size = down * across * side * side
    if not starts_from_zero:
        decoder.read(dst, size, 2 * FRACTAL_BYTES)
    total = decoder.write(dst, size, 2 * FRACTAL_BYTES).reshape(-1, across, down * side, side)
    total = total.swapaxes(1, 2)[:, : down * height]
    exact = widen if dtype.is_float() else np.float64  # float64 holds any int8 dot product

    def work(row: int, _: None) -> None:
        rows: Array = exact(left[row]).reshape(down * height, -1)[:, :k]
        columns: Array = exact(right[row]).reshape(along * depth, -1)[:k]
        product = (rows @ columns).astype(total.dtype, copy=False).reshape(total.shape[1:])
        total[row] = product if starts_from_zero else total[row] + product

    busy = cost.mmad(core.chip, down * side * across * side * along * depth, dtype.itemsize)
    chosen = work if core.values else do_nothing
    sizes = {"m": m, "n": n, "k": k, "init": starts_from_zero}
    instruction = decoder.finish(M, chosen, busy, 0, None, 2 * m * n * k, **sizes)
    instruction.orders_itself = not needs_barrier(m, n)
    return instruction


def fixpipe(dst: GlobalTensor, src: LocalTensor, params: FixpipeParamsV220) -> None:
    """Write a result from L0C to GM in rows, on pipe FIX, rounding it (ties to even) if asked."""
    issue_fixpipe(calling_core(), dst, src, params)


def issue_fixpipe(
    core: Core, dst: GlobalTensor, src: LocalTensor, params: FixpipeParamsV220
) -> None:
    if not isinstance(dst, GlobalTensor):
        raise NotModelled("Only fixpipe to GM is modelled.")
    atomic = core.registers.atomic, core.registers.atomic_kind
    instruction = decoded(core, _decode_fixpipe, dst.dtype, src, params, atomic)
    issue_with_gm(core, instruction, dst, writes=True)


def _decode_fixpipe(
    core: Core, dtype: DataType, src: LocalTensor, given: object, _atomic: object
) -> Instruction:
    decoder = Decoder(core, "fixpipe")
    decoder.require_memory("src", src, "L0C")
    params = checked(given, FixpipeParamsV220)
    m, n, pitch, mode = (
        params.m_size,
        params.n_size,
        params.dst_stride,
        QuantModes(params.quant_pre),
    )
    converts = mode is not QuantModes.NoQuant
    decoder.require_types([dtypes.float32] if converts else [dtypes.float32, dtypes.int32], src=src)
    if dtype is not (made := CONVERTED_TO.get(mode, src.dtype)):
        message = f"`fixpipe` with {mode.name} writes `{made}`, but dst is `{dtype}`."
        raise BadArgument(message, "Set `quant_pre` to match dst.")
    if not m * n:
        return decoder.finish(FIX, do_nothing, 0)
    if m > 1 and pitch < n:
        raise BadArgument(f"`dst_stride` is {pitch}, so rows of {n} elements overlap.")

    row_bytes, across = FRACTAL_ROWS * src.dtype.itemsize, ceil_div(n, FRACTAL_ROWS)
    source = Footprint(0, m * row_bytes, params.src_stride * row_bytes, across)
    fractals = decoder.read(src, source, align=row_bytes).view(src.dtype.dtype)
    fractals = fractals.reshape(-1, across, m, FRACTAL_ROWS).swapaxes(1, 2)

    def bytes_of(row: int) -> Array:
        values = fractals[row].reshape(m, -1)[:, :n]
        values = np.maximum(values, 0) if params.relu_en else values
        return np.ascontiguousarray(values, dtype.dtype).view(np.uint8)

    target = Footprint(0, n * dtype.itemsize, pitch * dtype.itemsize, m)
    busy, latency = cost.fixpipe(core.chip, m * n * src.dtype.itemsize), cost.store(core.chip, 0)[1]
    return finish_store(decoder, FIX, bytes_of, target, dtype, (busy, latency))
