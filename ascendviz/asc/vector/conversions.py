"""Vector instructions whose result has another type than their source.

The types follow hicann/asc-devkit: ``Cast.md``, ``CastDequant.md`` and ``AddReluCast.md``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.dtypes import DataType, float16, float32, int8, int16, int32, uint8
from ascendviz.asc.enums import RoundMode
from ascendviz.asc.settings import DeqScale
from ascendviz.asc.vector.calls import MASKED, vector_call
from ascendviz.asc.vector.decoder import VectorDecoder
from ascendviz.asc.vector.elementwise import BINARY, UNARY, elementwise
from ascendviz.asc.vector.lane_by_lane import Compute, pass_marks, work_for
from ascendviz.asc.vector.params import BinaryRepeatParams, UnaryRepeatParams
from ascendviz.asc.vector.rounding import converter, to_whole
from ascendviz.asc.vector.walks import lanes_on
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.findings import BadArgument, NotModelled
from ascendviz.model.instruction import Instruction

__all__ = ["add_relu_cast", "cast", "cast_deq", "sub_relu_cast"]

_NARROWER = {float32: float16, float16: int8, int16: int8}
_HALF_BLOCK = BLOCK_BYTES // 2


def _converting(call: VectorDecoder, convert: Compute, **params: str) -> Instruction:
    call.set_lanes(max(dtype.itemsize for dtype in call.dtypes("src", "dst")))
    dst, src = call.strides(UnaryRepeatParams)
    strides = {"dst": dst, "src": src}
    return elementwise(
        call, convert, strides, ["src"], "one_input", False, calculates=False, **params
    )


def _decode_cast(call: VectorDecoder) -> Instruction:
    (old, new), mode = call.dtypes("src", "dst"), call.member("round_mode", RoundMode)
    is_scaled = (old, new) == (int32, float16)  # then the mode has no effect
    convert = _scaler(call, new) if is_scaled else converter(old, new, mode)
    return _converting(call, convert, mode=mode.name)


def _scaler(call: VectorDecoder, new: DataType) -> Compute:
    """A conversion by what `set_deq_scale` was given."""
    call.reads_settings = True
    setting: DeqScale | None = call.core.registers.deq_scale
    is_signed = None if new is float16 else new is int8
    if setting is None or setting.is_signed != is_signed:
        arguments = "1.0" if is_signed is None else f"1.0, 0, {is_signed}"
        raise BadArgument(
            f"`{call.name}` to `{new}` multiplies by a scale, and none is set for that type.",
            f"Call `asc.set_deq_scale({arguments})` first, with your scale in place of 1.0.",
        )

    def convert(values: Array, out: Array) -> None:
        _round_into(values * setting.scale + setting.offset, out)

    return convert


def _round_into(exact: Array, out: Array) -> None:
    if out.dtype.kind == "f":
        out[:] = exact
    else:
        to_whole(RoundMode.CAST_RINT, exact, out)


def _decode_cast_deq(call: VectorDecoder) -> Instruction:
    old = call.common_type((int16, int32), "src")
    new = call.common_type((int8, uint8) if old is int16 else (float16,), "dst")
    if old is int32:
        return _converting(call, _scaler(call, new))
    if call.args["is_vec_deq"]:
        raise NotModelled("cast_deq with a tensor of scales (is_vec_deq) is not modelled.")
    convert = _scaler(call, new)
    call.set_lanes(old.itemsize)
    dst_strides, src_strides = call.strides(UnaryRepeatParams)
    src = call.source("src", call.walk("src", *src_strides))
    # Each block of the source fills half a block of dst.
    block, within = np.divmod(lanes_on(call.mask), _HALF_BLOCK)
    places = block * BLOCK_BYTES + within + (_HALF_BLOCK if call.args["half_block"] else 0)
    mask = sum(1 << place for place in places.tolist())
    walk = call.walk("src", *dst_strides)._replace(itemsize=1, lanes=2 * call.lanes, mask=mask)
    dst = call.target(walk, src)
    flow = partial(pass_marks, dst, [src])
    return call.done(work_for(convert, dst, [src]), "one_input", flow, calculates=False)


def _decode_relu_cast(operation: np.ufunc, call: VectorDecoder) -> Instruction:
    old = call.common_type(list(_NARROWER), "src0", "src1")
    call.common_type([_NARROWER[old]], "dst")
    call.set_lanes(old.itemsize)
    strides = dict(zip(BINARY.split(), call.strides(BinaryRepeatParams), strict=True))

    def compute(first: Array, second: Array, out: Array) -> None:
        _round_into(operation(first, second, dtype=np.float64).clip(min=0), out)

    return elementwise(call, compute, strides, ["src0", "src1"], "two_inputs")


def _relu_cast(name: str, sign: str, operation: np.ufunc) -> Callable[..., None]:
    doc = f"``dst = max(src0 {sign} src1, 0)``: float32 to float16, or float16 or int16 to int8."
    return vector_call(name, doc, BINARY, ["count", MASKED], partial(_decode_relu_cast, operation))


add_relu_cast = _relu_cast("add_relu_cast", "+", np.add)
sub_relu_cast = _relu_cast("sub_relu_cast", "-", np.subtract)
cast = vector_call(
    "cast",
    """Convert to `dst`'s type. Floats overflow to infinity; integers saturate. From int32 to
float16, it multiplies by the scale of `set_deq_scale`.""",
    "dst src round_mode",
    ["count", MASKED],
    _decode_cast,
)
cast_deq = vector_call(
    "cast_deq",
    """``dst = src * scale + offset``, as set by `set_deq_scale`: int32 to float16, or int16 to 8
bits. Those fill the second half of each block if `half_block`, and otherwise the first.""",
    UNARY,
    ["count is_vec_deq half_block", f"{MASKED} is_vec_deq half_block"],
    _decode_cast_deq,
    is_vec_deq=True,
    half_block=True,
)
