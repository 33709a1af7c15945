"""`fixpipe` writes a product from L0C to GM, and can convert it on the way.

The rules are those of Fixpipe_L0CToGM.md and accompanying_quantization.md.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import unit_flags
from ascendviz.asc.cube_params import FixpipeParamsV220, QuantModes, checked
from ascendviz.asc.decode import Decoder, decoded
from ascendviz.asc.dtypes import DataType, bfloat16, float16, float32, int8, int32, uint8, uint64
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.asc.transfers import finish_store, issue_with_gm
from ascendviz.chip import FRACTAL_ROWS
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, NotModelled
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.record import FIX
from ascendviz.model.timing import cost
from ascendviz.tiling import ceil_div

__all__ = ["fixpipe"]

SRC_ND_STRIDE_BYTES = 1024


class Conversion(NamedTuple):
    """What a `QuantModes` takes and gives. It has no scale, one, or one for each column."""

    source: DataType
    targets: tuple[DataType, ...]
    is_scaled: bool = False
    is_by_column: bool = False


CONVERSIONS = {
    QuantModes.F322F16: Conversion(float32, (float16,)),
    QuantModes.F322BF16: Conversion(float32, (bfloat16,)),
    QuantModes.DEQF16: Conversion(int32, (float16,), True),
    QuantModes.VDEQF16: Conversion(int32, (float16,), True, True),
    QuantModes.QF322B8_PRE: Conversion(float32, (int8, uint8), True),
    QuantModes.VQF322B8_PRE: Conversion(float32, (int8, uint8), True, True),
    QuantModes.REQ8: Conversion(int32, (int8, uint8), True),
    QuantModes.VREQ8: Conversion(int32, (int8, uint8), True, True),
}


def fixpipe(
    dst: GlobalTensor,
    src: LocalTensor,
    cbuf_workspace: LocalTensor | FixpipeParamsV220 | None = None,
    params: FixpipeParamsV220 | None = None,
) -> None:
    """Write a result from L0C to GM in rows, on pipe FIX, rounding it (ties to even) if asked.

    `cbuf_workspace` may be left out. It holds a 64-bit scale for each column, in L1.
    """
    scales: Any = cbuf_workspace
    if params is None:
        scales, params = None, scales
    issue_fixpipe(calling_core(), dst, src, params, scales)


def issue_fixpipe(
    core: Core,
    dst: GlobalTensor,
    src: LocalTensor,
    params: FixpipeParamsV220,
    scales: LocalTensor | None = None,
) -> None:
    """Each of its matrices is one instruction."""
    if not isinstance(dst, GlobalTensor):
        raise NotModelled("Only fixpipe to GM is modelled.")
    atomic = core.registers.atomic, core.registers.atomic_kind
    instruction = decoded(core, _decode_fixpipe, dst.dtype, src, params, scales, atomic)
    if params.unit_flag:
        issue = partial(issue_with_gm, core, instruction, dst, True)
        unit_flags.read(core, instruction, params.unit_flag, issue)
    else:
        issue_with_gm(core, instruction, dst, writes=True)
    if params.nd_num > 1:
        step, one = SRC_ND_STRIDE_BYTES // src.dtype.itemsize, params._replace(nd_num=1)
        for matrix in range(1, int(params.nd_num)):
            source = src[matrix * params.src_nd_stride * step :]
            issue_fixpipe(core, dst[matrix * params.dst_nd_stride :], source, one, scales)


def _decode_fixpipe(
    core: Core,
    dtype: DataType,
    src: LocalTensor,
    given: object,
    scales: LocalTensor | None,
    _atomic: object,
) -> Instruction:
    decoder = Decoder(core, "fixpipe")
    decoder.require_memory("src", src, "L0C")
    params = checked(given, FixpipeParamsV220)
    m, n, pitch = params.m_size, params.n_size, params.dst_stride
    conversion = _checked_conversion(decoder, QuantModes(params.quant_pre), src, dtype, scales)
    if not m * n * params.nd_num:
        return decoder.finish(FIX, do_nothing, 0)
    if m > 1 and pitch < n:
        raise BadArgument(f"`dst_stride` is {pitch}, so rows of {n} elements overlap.")

    row_bytes, across = FRACTAL_ROWS * src.dtype.itemsize, ceil_div(n, FRACTAL_ROWS)
    source = Footprint(0, m * row_bytes, params.src_stride * row_bytes, across)
    fractals = decoder.read(src, source, align=row_bytes).view(src.dtype.dtype)
    fractals = fractals.reshape(-1, across, m, FRACTAL_ROWS).swapaxes(1, 2)
    by_column = None if scales is None else decoder.read(scales, n)
    for_all = np.array([params.deq_scalar % 2**64], np.uint64)

    def bytes_of(row: int) -> Array:
        values = fractals[row].reshape(m, -1)[:, :n]
        values = np.maximum(values, 0) if params.relu_en else values
        if conversion.is_scaled:
            values = _scaled(values, for_all if by_column is None else by_column[row], dtype)
        return np.ascontiguousarray(values, dtype.dtype).view(np.uint8)

    target = Footprint(0, n * dtype.itemsize, pitch * dtype.itemsize, m)
    busy, latency = cost.fixpipe(core.chip, m * n * src.dtype.itemsize), cost.store(core.chip, 0)[1]
    return finish_store(decoder, FIX, bytes_of, target, dtype, (busy, latency))


def _checked_conversion(
    decoder: Decoder,
    mode: QuantModes,
    src: LocalTensor,
    dtype: DataType,
    scales: LocalTensor | None,
) -> Conversion:
    conversion = CONVERSIONS.get(mode, Conversion(src.dtype, (src.dtype,)))
    decoder.require_types([conversion.source] if mode else [float32, int32], src=src)
    if dtype not in conversion.targets:
        made = " or ".join(f"`{each}`" for each in conversion.targets)
        message = f"`fixpipe` with {mode.name} writes {made}, but dst is `{dtype}`."
        raise BadArgument(message, "Set `quant_pre` to match dst.")
    if conversion.is_by_column != (scales is not None):
        needs = "needs" if conversion.is_by_column else "takes no"
        raise BadArgument(f"`fixpipe` with {mode.name} {needs} `cbuf_workspace`.")
    if scales is not None:
        decoder.require_memory("cbuf_workspace", scales, "L1")
        decoder.require_types([uint64], "", cbuf_workspace=scales)
    return conversion


def _bits(words: Array, first: int, count: int) -> Array:
    field: Array = (words >> np.uint64(first)) & np.uint64(2**count - 1)
    return field.astype(np.int64)


def _scaled(values: Array, words: Array, dtype: DataType) -> Array:
    """Apply 64-bit scales. Each holds a factor, a shift, an offset and a sign flag."""
    # The factor is a float32, of whose 23 fraction bits the chip uses 10.
    factor = (_bits(words, 13, 19) << 13).astype(np.uint32).view(np.float32)
    if values.dtype == np.int32:
        shifted = np.clip(values >> (_bits(words, 32, 4) + 1), -(2**15), 2**15 - 1)
        values = np.where(_bits(words, 36, 1), shifted, values)
    product: Array = values.astype(np.float32) * factor
    if dtype.is_float():
        return product
    offset = _bits(words, 37, 8) - 256 * _bits(words, 45, 1)  # nine bits, with a sign
    total = np.clip(np.rint(product), -256, 255) + offset
    is_signed = _bits(words, 46, 1)
    result: Array = np.where(is_signed, np.clip(total, -128, 127), np.clip(total, 0, 255))
    return result.astype(np.int16)
