"""The cube core's instructions. A matrix goes GM -> L1 -> L0A or L0B -> L0C -> GM.

On the way it is cut into *fractals*: 16 rows of 32 bytes, which the cube takes in one step.
``data_copy`` with `Nd2NzParams` cuts them, `load_data` puts them in the order that the cube
wants, `mmad` multiplies, and `fixpipe` makes rows of the result again. `cube_loads` has the
other ways to fill L1, L0 and the bias table.
"""

from typing import Any

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.types import Array
from ascendviz.asc import dtypes, unit_flags
from ascendviz.asc.cube_params import (
    LoadData2DParams,
    MmadParams,
    Nd2NzParams,
    checked,
)
from ascendviz.asc.decode import Decoder, decoded
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.tensors import GlobalTensor, LocalTensor, tensor_in
from ascendviz.asc.transfers import issue_with_gm
from ascendviz.chip import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, LIMITS
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Flaw, Kind, NotModelled
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.record import MTE1, MTE2, M, Mode, Transfer
from ascendviz.model.timing import cost
from ascendviz.tiling import ceil_div, round_up

__all__ = ["load_data", "mmad"]

BIAS_BYTES = 64  # the unit in which the bias table is addressed
ACCUMULATOR_OF = {
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float32,
    dtypes.int8: dtypes.int32,
}


def needs_barrier(m: int, n: int) -> bool:
    """Whether an `mmad` is so small that the next one may read its sum before it is written."""
    return (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) < LIMITS.self_ordering_fractals


def require_width(what: str, dtype: DataType, *itemsizes: int) -> None:
    if dtype.itemsize not in itemsizes:
        widths = " or ".join(str(8 * size) for size in itemsizes)
        raise BadArgument(f"{what} takes types of {widths} bits, not `{dtype}`.")


def copy_nd_to_nz(core: Core, dst: Any, src: Any, params: Nd2NzParams) -> None:
    """`data_copy` from rows in GM to fractals in L1. Each matrix is one instruction."""
    if not isinstance(src, GlobalTensor):
        raise NotModelled("Only the copy with Nd2NzParams from GM to L1 is modelled.")
    issue_with_gm(core, decoded(core, decode_nd_to_nz, dst, src.dtype, params), src, False)
    for matrix in range(1, int(params.nd_num)):
        target = dst[matrix * params.dst_nz_matrix_stride :]
        instruction = decoded(core, decode_nd_to_nz, target, src.dtype, params)
        issue_with_gm(core, instruction, src[matrix * params.src_nd_matrix_stride :], False)


def decode_nd_to_nz(core: Core, dst: LocalTensor, dtype: DataType, given: object) -> Instruction:
    decoder, params = Decoder(core, "data_copy"), checked(given, Nd2NzParams)
    decoder.require_memory("dst", dst, "L1")
    decoder.require_types([dtype], dst=dst)
    require_width("`data_copy` to fractals", dtype, 1, 2, 4)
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
    require_width("`load_data`", decoder.require_types([src.dtype], dst=dst, src=src), 1, 2, 4)
    if params.if_transpose:
        require_width("`load_data` with `if_transpose`", src.dtype, 2)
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


def mmad(
    dst: LocalTensor,
    fm: LocalTensor,
    filter: LocalTensor,
    bias: LocalTensor | MmadParams | None = None,
    params: MmadParams | None = None,
) -> None:
    """``dst (+)= fm @ filter``, on pipe M, from L0A (order zZ) and L0B (nZ) into L0C (zN).

    `bias` may be left out. It is one row in the bias table, from which the sum starts if
    `cmatrix_init_val` is False. With m = 1 the chip reads `fm` as a plain vector.
    """
    core = calling_core()
    given: Any = params
    if given is None:
        bias, given = None, bias
    instruction = decoded(core, decode_mmad, dst, fm, filter, given, bias)
    if given.unit_flag:
        unit_flags.write(core, instruction, given.unit_flag)
    else:
        core.execute(instruction)


def decode_mmad(
    core: Core,
    dst: LocalTensor,
    a: LocalTensor,
    b: LocalTensor,
    given: object,
    bias: LocalTensor | None = None,
    k_direction_align: bool = False,
) -> Instruction:
    """With `k_direction_align`, A's rows are padded to 16 elements, as a transpose leaves them."""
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
    along_a = ceil_div(round_up(k, side), depth) if k_direction_align else along
    left = decoder.read(a, down * height * along_a * depth, FRACTAL_BYTES)
    left = left.reshape(-1, down, along_a, height, depth).transpose(0, 1, 3, 2, 4)
    right = decoder.read(b, along * depth * across * side, FRACTAL_BYTES)
    right = right.reshape(-1, along, across, side, depth).transpose(0, 1, 4, 2, 3)
    size = down * across * side * side
    bias_row = _read_bias(decoder, bias, dst.dtype, params)
    if not starts_from_zero and bias_row is None:
        decoder.read(dst, size, 2 * FRACTAL_BYTES)
    total = decoder.write(dst, size, 2 * FRACTAL_BYTES).reshape(-1, across, down * side, side)
    total = total.swapaxes(1, 2)[:, : down * height]
    exact = widen if dtype.is_float() else np.float64  # float64 holds any int8 dot product

    def work(row: int, _: None) -> None:
        rows: Array = exact(left[row]).reshape(down * height, -1)[:, :k]
        columns: Array = exact(right[row]).reshape(along * depth, -1)[:k]
        product = (rows @ columns).astype(total.dtype, copy=False).reshape(total.shape[1:])
        if bias_row is not None:
            total[row] = product + bias_row[row].reshape(across, side)
        else:
            total[row] = product if starts_from_zero else total[row] + product

    busy = cost.mmad(core.chip, down * side * across * side * along * depth, dtype.itemsize)
    chosen = work if core.values else do_nothing
    sizes = {"m": m, "n": n, "k": k, "init": starts_from_zero}
    instruction = decoder.finish(M, chosen, busy, 0, None, 2 * m * n * k, **sizes)
    instruction.orders_itself = not needs_barrier(m, n)
    return instruction


def _read_bias(
    decoder: Decoder, bias: LocalTensor | None, dtype: DataType, params: MmadParams
) -> Array | None:
    """The row from which the sum starts, if it starts from one (Mmad.md)."""
    if params.cmatrix_init_val:
        if bias is not None:
            message = "`mmad` starts from zero and leaves out its bias: `cmatrix_init_val` is set."
            decoder.flaws.append(Flaw(Kind.NO_EFFECT, message, "Set `cmatrix_init_val=False`."))
        return None
    if bias is None:
        if not params.cmatrix_source:
            return None
        bias = _start_of_bias_table(decoder.core, dtype)
    decoder.require_memory("bias", bias, "BT")
    decoder.require_types([dtype], bias=bias)
    size = round_up(params.n, FRACTAL_ROWS) * dtype.itemsize
    row = decoder.read(bias, Footprint(0, size), BIAS_BYTES, params.n * dtype.itemsize)
    return row.view(dtype.dtype)


def _start_of_bias_table(core: Core, dtype: DataType) -> LocalTensor:
    for buffer in core.ub.buffers.values():
        if buffer.start == core.ub.layout.bases["BT"]:
            return tensor_in(buffer, dtype, buffer.start, buffer.end)
    message = "`cmatrix_source` starts the sum from the bias table, and no tensor is at its start."
    raise BadArgument(message, "Copy the bias to position C2 first.")
