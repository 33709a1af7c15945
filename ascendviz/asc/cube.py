"""The cube core's instructions. A matrix goes GM -> L1 -> L0A or L0B -> L0C -> GM.

On the way it is cut into *fractals*: 16 rows of 32 bytes, which the cube takes in one step.
``data_copy`` with `Nd2NzParams` cuts them, `load_data` puts them in the order that the cube
wants, `mmad` multiplies, and `fixpipe` makes rows of the result again.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.decode import Decoder, do_nothing
from ascendviz.asc.dtypes import whole
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.asc.transfers import finish_store, issue_with_gm
from ascendviz.chip import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import Fault, NotModelled
from ascendviz.model.footprint import Footprint
from ascendviz.model.pipe import Instruction
from ascendviz.model.record import FIX, MTE1, MTE2, M, Mode, Transfer
from ascendviz.model.timing import cost
from ascendviz.tiling import ceil_div

__all__ = [
    "FixpipeParamsV220", "LoadData2DParams", "MmadParams", "Nd2NzParams", "QuantModes", "fixpipe",
    "load_data", "mmad",
]  # fmt: skip

ACCUMULATOR_OF = {
    dtypes.float16: dtypes.float32,
    dtypes.bfloat16: dtypes.float32,
    dtypes.float32: dtypes.float32,
    dtypes.int8: dtypes.int32,
}
_NEVER_ZERO = ("src_d_value", "dst_nz_c0_stride", "dst_nz_n_stride", "dst_stride")


class Nd2NzParams(NamedTuple):
    """How ``data_copy`` cuts `nd_num` matrices of `n_value` x `d_value` into L1.

    A row is cut every 32 bytes, and its last piece is filled with zeros. Piece j of row i goes to
    block ``j * dst_nz_c0_stride + i * dst_nz_n_stride``. The other strides count elements:
    `src_d_value` is from one row to the next in GM.
    """

    nd_num: int
    n_value: int
    d_value: int
    src_nd_matrix_stride: int
    src_d_value: int
    dst_nz_c0_stride: int
    dst_nz_n_stride: int
    dst_nz_matrix_stride: int


class LoadData2DParams(NamedTuple):
    """Fractal ``start_index + r * src_stride`` goes to ``r * (1 + dst_gap)``, for each repeat r."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    sid: int = 0
    dst_gap: int = 0
    if_transpose: bool = False
    addr_mode: int = 0


class MmadParams(NamedTuple):
    """An m x k by k x n product. It starts from zero if `cmatrix_init_val`, and else adds on.

    For the real pyasc 1.1.1, give the last three too, by keyword: otherwise it drops all six.
    """

    m: int = 0
    n: int = 0
    k: int = 0
    unit_flag: int = 0
    cmatrix_source: bool = False
    cmatrix_init_val: bool = True


class QuantModes(IntEnum):
    """What `fixpipe` converts float32 to, if anything."""

    NoQuant = 0
    F322F16 = 1
    F322BF16 = 2


class FixpipeParamsV220(NamedTuple):
    """`src_stride` is the product's m, rounded up to 16; `dst_stride` is the pitch in GM."""

    n_size: int
    m_size: int
    src_stride: int
    dst_stride: int
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: int = 0
    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0
    relu_en: bool = False
    unit_flag: int = 0
    is_channel_split: bool = False


def _fields(params: Any, kind: Any, unmodelled: tuple[str, ...] = (), **most: int) -> list[int]:
    """Some fields of `params`, each checked against its limit."""
    if not isinstance(params, kind):
        raise Fault("bad_argument", f"This call takes {kind.__name__}, not {params!r}.")
    for name in unmodelled:
        if getattr(params, name) != kind._field_defaults[name]:
            raise NotModelled(f"{kind.__name__}.{name} is not modelled.")
    return [whole(n, getattr(params, n), int(n in _NEVER_ZERO), high) for n, high in most.items()]


def needs_barrier(m: int, n: int) -> bool:
    """Whether an `mmad` is so small that the next one may read its sum before it is written."""
    return (m // FRACTAL_ROWS) * (n // FRACTAL_ROWS) < 10


def _require_memory(decoder: Decoder, role: str, tensor: LocalTensor, *memories: str) -> None:
    extent = decoder.local(role, tensor).buffer.named(tensor)
    if extent.memory not in memories:
        wanted = " or ".join(memories)
        message = (
            f"{role} of {decoder.name} must be in {wanted}; {extent.name} is in {extent.memory}."
        )
        raise Fault("bad_argument", message)


def _require_width(what: str, dtype: dtypes.DataType, *itemsizes: int) -> None:
    if dtype.itemsize not in itemsizes:
        widths = " or ".join(str(8 * size) for size in itemsizes)
        raise Fault("bad_argument", f"{what} takes types of {widths} bits, not {dtype}.")


def _run(core: Core, decode: Callable[..., Instruction], *arguments: Any) -> None:
    instruction = core.decoded.get((decode, arguments))
    if instruction is None:
        instruction = core.decoded[decode, arguments] = decode(core, *arguments)
    core.execute(instruction)


def copy_nd_to_nz(core: Core, dst: Any, src: Any, params: Nd2NzParams) -> None:
    if not isinstance(src, GlobalTensor):
        raise NotModelled("Only the copy with Nd2NzParams from GM to L1 is modelled.")
    for matrix in range(whole("nd_num", params.nd_num, 0, 4095)):
        target = dst[matrix * params.dst_nz_matrix_stride :] if matrix else dst
        key = _decode_nd_to_nz, target, src.dtype, params
        if key not in core.decoded:
            core.decoded[key] = _decode_nd_to_nz(core, *key[1:])
        place = src[matrix * params.src_nd_matrix_stride :] if matrix else src
        issue_with_gm(core, core.decoded[key], place, writes=False)


def _decode_nd_to_nz(
    core: Core, dst: LocalTensor, dtype: dtypes.DataType, params: Nd2NzParams
) -> Instruction:
    decoder = Decoder(core, "data_copy")
    _require_memory(decoder, "dst", dst, "L1")
    decoder.require_types([dtype], dst=dst)
    _require_width("data_copy to fractals", dtype, 1, 2, 4)
    rows, columns = _fields(params, Nd2NzParams, n_value=16_384, d_value=65_535)
    if not rows * columns:
        return decoder.finish(MTE2, do_nothing, 0)
    pitch, piece_stride, row_stride, *_ = _fields(
        params, Nd2NzParams, src_d_value=65_535, dst_nz_c0_stride=16_384, dst_nz_n_stride=16_384,
        src_nd_matrix_stride=65_535, dst_nz_matrix_stride=65_535,
    )  # fmt: skip
    source = Footprint(0, columns * dtype.itemsize, pitch * dtype.itemsize, rows)
    pieces, across = ceil_div(source.length, BLOCK_BYTES), piece_stride * BLOCK_BYTES
    if row_stride == 1:
        decoder.write(dst, Footprint(0, rows * BLOCK_BYTES, across, pieces))
    for piece in range(pieces if row_stride != 1 else 0):
        decoder.write(dst, Footprint(piece * across, BLOCK_BYTES, row_stride * BLOCK_BYTES, rows))
    strides = row_stride * BLOCK_BYTES, across, 1
    target = np.ndarray((rows, pieces, BLOCK_BYTES), np.uint8, core.ub.bytes, dst.offset, strides)

    def work(place: GlobalTensor) -> None:
        padded = np.zeros((rows, pieces * BLOCK_BYTES), np.uint8)
        padded[:, : source.length] = place.region.read(place.offset, source)
        target[:] = padded.reshape(target.shape)

    busy, latency = cost.load(core.chip, source.length * rows, rows, "L1")
    transfer = Transfer(Mode.READ, source)
    chosen = work if core.values else do_nothing
    return decoder.finish(MTE2, chosen, busy, latency, transfer, **params._asdict())


def load_data(dst: LocalTensor, src: LocalTensor, params: LoadData2DParams) -> None:
    """Move fractals from L1 to L0A or L0B, on MTE1. 16-bit fractals can be transposed."""
    _run(calling_core(), _decode_load_data, dst, src, params)


def _decode_load_data(
    core: Core, dst: LocalTensor, src: LocalTensor, params: LoadData2DParams
) -> Instruction:
    if isinstance(src, GlobalTensor):
        raise NotModelled("load_data from GM is not modelled. Copy to L1 first.")
    decoder = Decoder(core, "load_data")
    _require_memory(decoder, "dst", dst, "L0A", "L0B")
    _require_memory(decoder, "src", src, "L1")
    first, count, stride, gap = _fields(
        params, LoadData2DParams, ("addr_mode",),
        start_index=65_535, repeat_times=255, src_stride=65_535, dst_gap=65_535,
    )  # fmt: skip
    _require_width("load_data", decoder.require_types([src.dtype], dst=dst, src=src), 1, 2, 4)
    if params.if_transpose:
        _require_width("load_data with if_transpose", src.dtype, 2)
    if not count:
        return decoder.finish(MTE1, do_nothing, 0)
    source = Footprint(first * FRACTAL_BYTES, FRACTAL_BYTES, stride * FRACTAL_BYTES, count)
    old = decoder.read(src, source)
    target = Footprint(0, FRACTAL_BYTES, (1 + gap) * FRACTAL_BYTES, count)
    new = decoder.write(dst, target, FRACTAL_BYTES)
    if params.if_transpose:
        old, new = (side.view(np.uint16).reshape(count, 16, 16) for side in (old, new))
        old = old.swapaxes(1, 2)
    work = (lambda _: np.copyto(new, old)) if core.values else do_nothing
    busy = cost.to_l0(core.chip, count * FRACTAL_BYTES, dst.buffer.extent.memory)
    instruction = decoder.finish(MTE1, work, busy, **params._asdict())
    instruction.meant_bytes = BLOCK_BYTES  # a tail's last fractals have unwritten rows
    return instruction


def mmad(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, params: MmadParams) -> None:
    """``dst (+)= fm @ filter``, on pipe M, from L0A (order zZ) and L0B (nZ) into L0C (zN).

    With m = 1 the chip reads `fm` as a plain vector instead.
    """
    _run(calling_core(), _decode_mmad, dst, fm, filter, params)


def _decode_mmad(
    core: Core, dst: LocalTensor, a: LocalTensor, b: LocalTensor, params: MmadParams
) -> Instruction:
    decoder = Decoder(core, "mmad")
    for role, tensor, memory in (("dst", dst, "L0C"), ("fm", a, "L0A"), ("filter", b, "L0B")):
        _require_memory(decoder, role, tensor, memory)
    dtype = decoder.require_types(list(ACCUMULATOR_OF), fm=a, filter=b)
    decoder.require_types([ACCUMULATOR_OF[dtype]], dst=dst)
    m, n, k = _fields(params, MmadParams, ("unit_flag", "cmatrix_source"), m=4095, n=4095, k=4095)
    if not m * n * k:
        return decoder.finish(M, do_nothing, 0)
    side, depth = FRACTAL_ROWS, BLOCK_BYTES // dtype.itemsize
    down, across, along = ceil_div(m, side), ceil_div(n, side), ceil_div(k, depth)
    height = 1 if m == 1 else side
    # Each view is (fractal row, row, fractal column, column), so that a reshape makes a matrix.
    left = decoder.read(a, down * height * along * depth, FRACTAL_BYTES)
    left = left.reshape(down, along, height, depth).transpose(0, 2, 1, 3)
    right = decoder.read(b, along * depth * across * side, FRACTAL_BYTES)
    right = right.reshape(along, across, side, depth).transpose(0, 3, 1, 2)
    size = down * across * side * side
    if not params.cmatrix_init_val:
        decoder.read(dst, size, 2 * FRACTAL_BYTES)
    total = decoder.write(dst, size, 2 * FRACTAL_BYTES).reshape(across, down * side, side)
    total = total.swapaxes(0, 1)[: down * height]
    exact = np.float32 if dtype.is_float() else np.float64  # float64 holds any int8 dot product

    def work(_: None) -> None:
        rows: Array = left.astype(exact, order="C").reshape(down * height, -1)[:, :k]
        columns: Array = right.astype(exact, order="C").reshape(along * depth, -1)[:k]
        product = (rows @ columns).astype(total.dtype, copy=False).reshape(total.shape)
        total[:] = product if params.cmatrix_init_val else total + product

    busy = cost.mmad(core.chip, down * side * across * side * along * depth, dtype.itemsize)
    chosen = work if core.values else do_nothing
    instruction = decoder.finish(M, chosen, busy, m=m, n=n, k=k, init=params.cmatrix_init_val)
    instruction.orders_itself = not needs_barrier(m, n)
    return instruction


def fixpipe(dst: GlobalTensor, src: LocalTensor, params: FixpipeParamsV220) -> None:
    """Write a result from L0C to GM in rows, on pipe FIX, rounding it (ties to even) if asked."""
    core = calling_core()
    if not isinstance(dst, GlobalTensor):
        raise NotModelled("Only fixpipe to GM is modelled.")
    key = _decode_fixpipe, dst.dtype, src, params, core.atomic
    if key not in core.decoded:
        core.decoded[key] = _decode_fixpipe(core, *key[1:4])
    issue_with_gm(core, core.decoded[key], dst, writes=True)


def _decode_fixpipe(
    core: Core, dtype: dtypes.DataType, src: LocalTensor, params: FixpipeParamsV220
) -> Instruction:
    decoder = Decoder(core, "fixpipe")
    _require_memory(decoder, "src", src, "L0C")
    n, m, height, mode = _fields(
        params, FixpipeParamsV220, ("nd_num", "unit_flag", "is_channel_split"),
        n_size=4095, m_size=8192, src_stride=65_535, quant_pre=len(QuantModes) - 1,
    )  # fmt: skip
    decoder.require_types([dtypes.float32, dtypes.int32][: 1 if mode else 2], src=src)
    if dtype is not (made := [src.dtype, dtypes.float16, dtypes.bfloat16][mode]):
        message = f"fixpipe with {QuantModes(mode).name} writes {made}, but dst is {dtype}."
        raise Fault("bad_argument", message, "Set quant_pre to match dst.")
    if not m * n:
        return decoder.finish(FIX, do_nothing, 0)
    (pitch,) = _fields(params, FixpipeParamsV220, dst_stride=2**32 - 1)
    if m > 1 and pitch < n:
        raise Fault("bad_argument", f"dst_stride is {pitch}, so rows of {n} elements overlap.")
    row = FRACTAL_ROWS * src.dtype.itemsize
    source = Footprint(0, m * row, height * row, ceil_div(n, FRACTAL_ROWS))
    fractals = decoder.read(src, source, row).view(src.dtype.dtype).reshape(-1, m, FRACTAL_ROWS)

    def rows() -> Array:
        values = fractals.swapaxes(0, 1).reshape(m, -1)[:, :n]
        values = np.maximum(values, 0) if params.relu_en else values
        return np.ascontiguousarray(values, dtype.dtype).view(np.uint8)

    target = Footprint(0, n * dtype.itemsize, pitch * dtype.itemsize, m)
    busy = cost.fixpipe(core.chip, m * n * src.dtype.itemsize)
    return finish_store(decoder, FIX, rows, target, dtype, (busy, cost.store(core.chip, 0)[1]))
