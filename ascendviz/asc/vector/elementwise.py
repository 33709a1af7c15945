"""Element-wise instructions of the vector unit. They differ only in their arithmetic, so each is
a row of one table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.dtypes import FLOATS, NUMBERS, UNKNOWN, DataType, whole
from ascendviz.asc.enums import RoundMode
from ascendviz.asc.vector.calls import (
    MOST_8_BITS,
    MOST_16_BITS,
    BinaryRepeatParams,
    CopyRepeatParams,
    UnaryRepeatParams,
    VectorDecoder,
    is_overtaken,
    vector_call,
)
from ascendviz.asc.vector.rounding import converter
from ascendviz.model.core import Core
from ascendviz.model.pipe import Instruction

Compute = Callable[..., object]  # as a NumPy ufunc: the inputs, then out=
UNARY, BINARY, SCALAR = "dst src", "dst src0 src1", "dst src scalar"
MASKED = "mask repeat_times repeat_params is_set_mask"
_READS_DST = ("axpy", "fused_mul_add", "fused_mul_add_relu", "mul_add_dst")
_ACCUMULATES = ("add", "sub", "mul", "max", "min", "add_relu", "sub_relu")


def _elementwise(
    call: VectorDecoder,
    compute: Compute,
    strides: dict[str, tuple[int, int]],
    family: str,
    **params: Any,
) -> Instruction:
    """``dst = compute(sources)``, lane by lane."""
    walks = {role: call.walk(role, *pair) for role, pair in strides.items()}
    roles = list(walks)[call.name not in _READS_DST :]
    sources = [call.source(role, walks[role]) for role in roles]
    # The one exception to the overlap rule: a running total, kept in dst and src1.
    is_total = call.name in _ACCUMULATES and 0 in (strides["dst"][1], strides["src1"][1])
    is_total &= call.args["dst"].dtype is not dtypes.int16
    dst = call.target(walks["dst"], *(sources[:1] if is_total else sources))

    if call.count and all(src[1:] == dst[1:] or not src.meets(dst) for src in sources):
        inputs, out = [src.memory for src in sources], dst.memory
        if "scalar" in call.args:
            return call.done(lambda scalar: compute(*inputs, scalar, out=out), family, **params)
        return call.done(lambda _: compute(*inputs, out=out), family, **params)

    parts, step = [slice(None)], call.mask.bit_count()
    if any(is_overtaken(src, dst) for src in sources):  # then the order of the repeats shows
        parts = [slice(i * step, (i + 1) * step) for i in range(call.repeats)]

    def work(scalar: Any) -> None:
        for part in parts:
            out, inputs = dst.get(part), [src.get(part) for src in sources]
            compute(*inputs, *([] if scalar is None else [scalar]), out=out)
            dst.put(out, part)

    return call.done(work, family, **params)


def _row(
    operands: str, meaning: str, name: str, compute: Compute, types: Sequence[DataType], family: str
) -> Callable[..., None]:
    roles = operands.removesuffix(" scalar").split()

    def decode(call: VectorDecoder) -> Instruction:
        # axpy can also add float16 products to float32.
        is_mixed = name == "axpy" and call.dtypes(*roles) == [dtypes.float32, dtypes.float16]
        call.set_lanes(call.common_type(types, *roles[: 1 if is_mixed else None]).itemsize)
        strides = call.strides(BinaryRepeatParams if operands == BINARY else UnaryRepeatParams)
        return _elementwise(call, compute, dict(zip(roles, strides, strict=True)), family)

    doc = f"``dst = {meaning}``, for {', '.join(map(str, types))}."
    forms = ["count" if operands == UNARY or name == "axpy" else "count is_set_mask", MASKED]
    scalar, issue = "scalar" * (operands == SCALAR), _shift if "shift" in name else None
    return vector_call(name, doc, operands, forms, decode, scalar, issue)


def _shift(core: Core, instruction: Instruction, args: dict[str, Any], bits: Any) -> None:
    if bits is not UNKNOWN:
        whole(f"scalar of {instruction.op.name}", args["scalar"], 0, 8 * bits.itemsize)
    core.execute(instruction, bits)


def _fused(a: Array, b: Any, c: Array, out: Array) -> None:
    out[:] = a.astype(np.float64) * b + c  # the product is not rounded: an assumption


def _relu(x: Array, out: Array) -> None:
    np.maximum(x, 0, out=out)


def _fused_relu(a: Array, b: Array, c: Array, out: Array) -> None:
    _fused(a, b, c, out)
    _relu(out, out)


def _rsqrt(x: Array, out: Array) -> None:
    out[:] = 1 / np.sqrt(x, dtype=np.float64)


def _leaky_relu(x: Array, slope: Any, out: Array) -> None:
    out[:] = np.where(x < 0, x * slope, x)


def _then_relu(first: np.ufunc) -> Callable[..., None]:
    return lambda a, b, out: _relu(first(a, b), out)


_BITS = (dtypes.int16, dtypes.uint16)
_SHIFTABLE = (*_BITS, dtypes.int32, dtypes.uint32)
_CLIPPABLE = (*FLOATS, dtypes.int16)

add = _row(BINARY, "src0 + src1", "add", np.add, NUMBERS, "two_inputs")
sub = _row(BINARY, "src0 - src1", "sub", np.subtract, NUMBERS, "two_inputs")
mul = _row(BINARY, "src0 * src1", "mul", np.multiply, NUMBERS, "two_inputs")
div = _row(BINARY, "src0 / src1", "div", np.divide, FLOATS, "divide")
max = _row(BINARY, "max(src0, src1)", "max", np.maximum, NUMBERS, "two_inputs")
min = _row(BINARY, "min(src0, src1)", "min", np.minimum, NUMBERS, "two_inputs")
bitwise_and = _row(BINARY, "src0 & src1", "bitwise_and", np.bitwise_and, _BITS, "two_inputs")
bitwise_or = _row(BINARY, "src0 | src1", "bitwise_or", np.bitwise_or, _BITS, "two_inputs")
add_relu = _row(
    BINARY, "max(src0 + src1, 0)", "add_relu", _then_relu(np.add), _CLIPPABLE, "two_inputs"
)
sub_relu = _row(
    BINARY, "max(src0 - src1, 0)", "sub_relu", _then_relu(np.subtract), _CLIPPABLE, "two_inputs"
)

adds = _row(SCALAR, "src + scalar", "adds", np.add, NUMBERS, "one_input")
muls = _row(SCALAR, "src * scalar", "muls", np.multiply, NUMBERS, "one_input")
maxs = _row(SCALAR, "max(src, scalar)", "maxs", np.maximum, NUMBERS, "one_input")
mins = _row(SCALAR, "min(src, scalar)", "mins", np.minimum, NUMBERS, "one_input")
shift_left = _row(SCALAR, "src << scalar", "shift_left", np.left_shift, _SHIFTABLE, "one_input")
shift_right = _row(SCALAR, "src >> scalar", "shift_right", np.right_shift, _SHIFTABLE, "one_input")
leaky_relu = _row(
    SCALAR, "src * scalar if src < 0 else src", "leaky_relu", _leaky_relu, FLOATS, "one_input"
)

abs = _row(UNARY, "abs(src)", "abs", np.abs, FLOATS, "one_input")
relu = _row(UNARY, "max(src, 0)", "relu", _relu, (*FLOATS, dtypes.int32), "one_input")
bitwise_not = _row(UNARY, "~src", "bitwise_not", np.invert, _BITS, "one_input")
exp = _row(UNARY, "e ** src", "exp", np.exp, FLOATS, "transcendental")
ln = _row(UNARY, "log(src)", "ln", np.log, FLOATS, "transcendental")
sqrt = _row(UNARY, "src ** 0.5", "sqrt", np.sqrt, FLOATS, "transcendental")
rsqrt = _row(UNARY, "src ** -0.5", "rsqrt", _rsqrt, FLOATS, "transcendental")
reciprocal = _row(UNARY, "1 / src", "reciprocal", np.reciprocal, FLOATS, "transcendental")

axpy = _row(
    SCALAR, "src * scalar + dst", "axpy", lambda d, a, x, out: _fused(a, x, d, out), FLOATS,
    "two_inputs",
)  # fmt: skip
fused_mul_add = _row(BINARY, "dst * src0 + src1", "fused_mul_add", _fused, FLOATS, "two_inputs")
fused_mul_add_relu = _row(
    BINARY, "max(dst * src0 + src1, 0)", "fused_mul_add_relu", _fused_relu, FLOATS, "two_inputs"
)
mul_add_dst = _row(
    BINARY, "src0 * src1 + dst", "mul_add_dst", lambda d, a, b, out: _fused(a, b, d, out), FLOATS,
    "two_inputs",
)  # fmt: skip

MOVABLE = (*FLOATS, dtypes.bfloat16, *_SHIFTABLE)


def _duplicate(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(MOVABLE, "dst").itemsize)
    strides = 1, 8
    if call.count is None:
        block_stride = call.number("dst_block_stride", MOST_16_BITS)
        strides = block_stride, call.number("dst_repeat_stride", MOST_8_BITS)
    return _elementwise(call, lambda value, out: out.fill(value), {"dst": strides}, "one_input")


def _copy(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(MOVABLE, "dst", "src").itemsize)
    dst, src = call.strides(CopyRepeatParams)
    return _elementwise(
        call, lambda x, out: np.copyto(out, x), {"dst": dst, "src": src}, "one_input"
    )


def _cast(call: VectorDecoder) -> Instruction:
    (old, new), mode = call.dtypes("src", "dst"), call.member("round_mode", RoundMode)
    convert = converter(old, new, mode)
    call.set_lanes(old.itemsize if old.itemsize > new.itemsize else new.itemsize)
    dst, src = call.strides(UnaryRepeatParams)
    return _elementwise(call, convert, {"dst": dst, "src": src}, "one_input", mode=mode.name)


duplicate = vector_call(
    "duplicate",
    "Fill `dst` with `scalar`.",
    "dst scalar",
    ["count", "mask repeat_times dst_block_stride dst_repeat_stride is_set_mask"],
    _duplicate,
    "scalar",
)
copy = vector_call(
    "copy",
    "``dst = src``, within UB.",
    UNARY,
    ["mask repeat_time repeat_params is_set_mask"],
    _copy,
)
cast = vector_call(
    "cast",
    "Convert to `dst`'s type. Floats overflow to infinity; integers saturate.",
    "dst src round_mode",
    ["count", MASKED],
    _cast,
)
