"""Element-wise instructions of the vector unit.

They differ only in their arithmetic and a few traits, so each is one `Row` of a table.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.decode import CONVERT
from ascendviz.asc.dtypes import FLOATS, NUMBERS, UNKNOWN, DataType, whole
from ascendviz.asc.vector import estimates
from ascendviz.asc.vector.calls import MASKED, vector_call
from ascendviz.asc.vector.decoder import VectorDecoder
from ascendviz.asc.vector.lane_by_lane import Compute, pass_marks, work_for
from ascendviz.asc.vector.params import (
    DENSE,
    MOST_8_BITS,
    MOST_16_BITS,
    BinaryRepeatParams,
    CopyRepeatParams,
    UnaryRepeatParams,
)
from ascendviz.model.core import Core
from ascendviz.model.instruction import Instruction, do_nothing

Strides = dict[str, tuple[int, int]]  # each operand's block stride and repeat stride
UNARY, BINARY, SCALAR = "dst src", "dst src0 src1", "dst src scalar"
_BITS = (dtypes.int16, dtypes.uint16)
_SHIFTABLE = (*_BITS, dtypes.int32, dtypes.uint32)
_CLIPPABLE = (*FLOATS, dtypes.int16)
MOVABLE = (*FLOATS, dtypes.bfloat16, *_SHIFTABLE)
_REINTERPRET = (
    "A cast would change the bits. View each operand as 16-bit elements with "
    "`reinterpret_cast(asc.uint16)`, and scale the count to match."
)


@dataclass(frozen=True)
class Row:
    """One element-wise instruction."""

    name: str
    operands: str
    meaning: str
    compute: Compute
    types: Sequence[DataType] = FLOATS
    family: str = ""  # of its cost; by default, that of its number of inputs
    reads_dst: bool = False  # if so, dst is the first input of `compute`
    keeps_total: bool = False  # whether dst and src1 may hold a running total across repeats
    widens: bool = False  # whether it can also add float16 products to float32
    is_shift: bool = False  # whether its scalar is a number of bits
    wrong_type_remedy: str = CONVERT


def _function(row: Row) -> Callable[..., None]:
    doc = f"``dst = {row.meaning}``, for {', '.join(map(str, row.types))}."
    # In pyasc, only some of the forms with a count take is_set_mask.
    counted = "count" if row.operands == UNARY or row.widens else "count is_set_mask"
    scalar = "scalar" if row.operands == SCALAR else ""
    issue = _issue_shift if row.is_shift else None
    decode = partial(_decode_row, row)
    return vector_call(row.name, doc, row.operands, [counted, MASKED], decode, scalar, issue)


def _decode_row(row: Row, call: VectorDecoder) -> Instruction:
    roles = row.operands.removesuffix(" scalar").split()
    is_widening = row.widens and call.dtypes(*roles) == [dtypes.float32, dtypes.float16]
    alike = ["dst"] if is_widening else roles
    dtype = call.common_type(row.types, *alike, remedy=row.wrong_type_remedy)
    call.set_lanes(dtype.itemsize)
    pairs = call.strides(BinaryRepeatParams if row.operands == BINARY else UnaryRepeatParams)
    strides = dict(zip(roles, pairs, strict=True))

    # The one exception to the rule on overlap: a repeat stride of 0 keeps a running total.
    has_total = row.keeps_total and 0 in (strides["dst"][1], strides["src1"][1])
    has_total &= dtype is not dtypes.int16
    inputs = roles if row.reads_dst else roles[1:]
    family = row.family or ("two_inputs" if len(inputs) > 1 else "one_input")
    return elementwise(call, row.compute, strides, inputs, family, has_total)


def elementwise(
    call: VectorDecoder,
    compute: Compute,
    strides: Strides,
    inputs: list[str],
    family: str = "one_input",
    has_total: bool = False,
    **params: Any,
) -> Instruction:
    sources = [call.source(role, call.walk(role, *strides[role])) for role in inputs]
    dst = call.target(call.walk("dst", *strides["dst"]), *(sources[:1] if has_total else sources))
    call.check_whole_overlap(dst, *sources)
    work = work_for(compute, dst, sources) if call.core.values else do_nothing
    return call.done(work, family, partial(pass_marks, dst, sources), **params)


def _issue_shift(core: Core, instruction: Instruction, args: dict[str, Any], bits: Any) -> None:
    if bits is not UNKNOWN:
        whole(f"`scalar` of `{instruction.op.name}`", args["scalar"], 0, 8 * bits.itemsize)
    core.execute(instruction, bits)


def _multiply_add(a: Array, b: Any, c: Array, out: Array) -> None:
    out[:] = a.astype(np.float64) * b + c  # the product is not rounded: an assumption


def _add_product(total: Array, a: Array, b: Any, out: Array) -> None:
    _multiply_add(a, b, total, out)


def _relu(x: Array, out: Array) -> None:
    np.maximum(x, 0, out=out)


def _leaky_relu(x: Array, slope: Any, out: Array) -> None:
    out[:] = np.where(x < 0, x * slope, x)


def _then_relu(first: Compute) -> Compute:
    def compute(*inputs: Array, out: Array) -> None:
        first(*inputs, out=out)
        _relu(out, out)

    return compute


_accumulating = partial(Row, keeps_total=True)
_on_bits = partial(Row, types=_BITS, wrong_type_remedy=_REINTERPRET)
_shift = partial(Row, types=_SHIFTABLE, is_shift=True)
_slow = partial(Row, family="transcendental")
_in_dst = partial(Row, reads_dst=True)

add = _function(_accumulating("add", BINARY, "src0 + src1", np.add, NUMBERS))
sub = _function(_accumulating("sub", BINARY, "src0 - src1", np.subtract, NUMBERS))
mul = _function(_accumulating("mul", BINARY, "src0 * src1", np.multiply, NUMBERS))
div = _function(Row("div", BINARY, "src0 / src1", np.divide, family="divide"))
max = _function(_accumulating("max", BINARY, "max(src0, src1)", np.maximum, NUMBERS))
min = _function(_accumulating("min", BINARY, "min(src0, src1)", np.minimum, NUMBERS))
add_relu = _function(
    _accumulating("add_relu", BINARY, "max(src0 + src1, 0)", _then_relu(np.add), _CLIPPABLE)
)
sub_relu = _function(
    _accumulating("sub_relu", BINARY, "max(src0 - src1, 0)", _then_relu(np.subtract), _CLIPPABLE)
)

bitwise_and = _function(_on_bits("bitwise_and", BINARY, "src0 & src1", np.bitwise_and))
bitwise_or = _function(_on_bits("bitwise_or", BINARY, "src0 | src1", np.bitwise_or))
bitwise_not = _function(_on_bits("bitwise_not", UNARY, "~src", np.invert))
shift_left = _function(_shift("shift_left", SCALAR, "src << scalar", np.left_shift))
shift_right = _function(_shift("shift_right", SCALAR, "src >> scalar", np.right_shift))

adds = _function(Row("adds", SCALAR, "src + scalar", np.add, NUMBERS))
muls = _function(Row("muls", SCALAR, "src * scalar", np.multiply, NUMBERS))
maxs = _function(Row("maxs", SCALAR, "max(src, scalar)", np.maximum, NUMBERS))
mins = _function(Row("mins", SCALAR, "min(src, scalar)", np.minimum, NUMBERS))
leaky_relu = _function(Row("leaky_relu", SCALAR, "src * scalar if src < 0 else src", _leaky_relu))

abs = _function(Row("abs", UNARY, "abs(src)", np.abs))
relu = _function(Row("relu", UNARY, "max(src, 0)", _relu, (*FLOATS, dtypes.int32)))
exp = _function(_slow("exp", UNARY, "e ** src", np.exp))
ln = _function(_slow("ln", UNARY, "log(src)", np.log))
sqrt = _function(_slow("sqrt", UNARY, "src ** 0.5", np.sqrt))
rsqrt = _function(_slow("rsqrt", UNARY, "src ** -0.5, to 9 bits", estimates.rsqrt))
reciprocal = _function(_slow("reciprocal", UNARY, "1 / src, to 9 bits", estimates.reciprocal))

axpy = _function(_in_dst("axpy", SCALAR, "src * scalar + dst", _add_product, widens=True))
mul_add_dst = _function(_in_dst("mul_add_dst", BINARY, "src0 * src1 + dst", _add_product))
fused_mul_add = _function(_in_dst("fused_mul_add", BINARY, "dst * src0 + src1", _multiply_add))
fused_mul_add_relu = _function(
    _in_dst("fused_mul_add_relu", BINARY, "max(dst * src0 + src1, 0)", _then_relu(_multiply_add))
)


def _fill(value: Any, out: Array) -> None:
    out.fill(value)


def _assign(values: Array, out: Array) -> None:
    out[:] = values


def _decode_duplicate(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(MOVABLE, "dst").itemsize)
    strides = DENSE
    if call.has_strides:
        block_stride = call.number("dst_block_stride", MOST_16_BITS)
        strides = block_stride, call.number("dst_repeat_stride", MOST_8_BITS)
    return elementwise(call, _fill, {"dst": strides}, [], calculates=False)


def _decode_copy(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(MOVABLE, "dst", "src").itemsize)
    dst, src = call.strides(CopyRepeatParams)
    return elementwise(call, _assign, {"dst": dst, "src": src}, ["src"], calculates=False)


duplicate = vector_call(
    "duplicate",
    "Fill `dst` with `scalar`.",
    "dst scalar",
    ["count", "mask repeat_times dst_block_stride dst_repeat_stride is_set_mask"],
    _decode_duplicate,
    scalar="scalar",
)
copy = vector_call(
    "copy",
    "``dst = src``, within UB.",
    UNARY,
    ["mask repeat_time repeat_params is_set_mask"],
    _decode_copy,
)
