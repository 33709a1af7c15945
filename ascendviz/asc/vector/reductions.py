"""Reductions: of each block, of each repeat, or of everything.

Sums are taken in the chip's order, since the order decides the rounding. The formats of the results
follow hicann/asc-devkit, ``reduction_compute/``.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial, reduce
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.dtypes import FLOATS, UNKNOWN
from ascendviz.asc.scalars import run_time
from ascendviz.asc.tensors import store_scalar
from ascendviz.asc.vector.calls import vector_call
from ascendviz.asc.vector.decoder import VectorDecoder
from ascendviz.asc.vector.lanes import Lanes
from ascendviz.asc.vector.params import MOST_16_BITS
from ascendviz.asc.vector.walks import Walk, lanes_on
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument
from ascendviz.model.instruction import Instruction
from ascendviz.model.local_memory import POISON
from ascendviz.model.record import MTE3, S, V
from ascendviz.tiling import ceil_div, round_up

_BLOCKS = REPEAT_BYTES // BLOCK_BYTES  # in one repeat
_HALF_MAX = np.finfo(np.float16).max
_NEUTRAL = {"sum": 0, "max": -np.inf, "min": np.inf}
_STRIDES = "dst_rep_stride src_blk_stride src_rep_stride"


class ReduceOrder(IntEnum):
    """What `whole_reduce_max` and `whole_reduce_min` write for each repeat."""

    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3  #: always 32 bits


_FIELDS: dict[ReduceOrder, tuple[str, ...]] = {
    ReduceOrder.ORDER_VALUE_INDEX: ("value", "index"),
    ReduceOrder.ORDER_INDEX_VALUE: ("index", "value"),
    ReduceOrder.ORDER_ONLY_VALUE: ("value",),
    ReduceOrder.ORDER_ONLY_INDEX: ("index",),
}


def _add(a: Any, b: Any) -> Any:
    """One addition of a reduction. In float16 it saturates."""
    if a.dtype != np.float16:
        return a + b
    with np.errstate(over="ignore"):
        total = a + b
    return np.where(np.isfinite(a) & np.isfinite(b), total.clip(-_HALF_MAX, _HALF_MAX), total)


def _sum_in_order(values: Array) -> Any:
    if values.dtype != np.float16:
        return values.cumsum()[-1]  # unlike np.sum, this adds one value at a time
    return reduce(_add, values)[()]


def tree_sum(values: Array) -> Any:
    """Add along the last axis as the chip does: neighbours in pairs, then pairs of pairs.

    In float16, every partial sum saturates:

    >>> float(tree_sum(np.array([60000, 60000, -30000, -30000], np.float16)))
    5504.0
    """
    while values.shape[-1] > 1:
        if values.shape[-1] % 2:
            values = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
        values = _add(values[..., 0::2], values[..., 1::2])
    return values[..., 0]


def _by_repeat(src: Lanes, row: int, kind: str) -> Array:
    """A core's values, with a line for each repeat. A lane that is off changes no result."""
    walk, values = src.walk, src.get(row)
    if values.size == walk.repeats * walk.lanes:
        return values.reshape(walk.repeats, walk.lanes)
    table = np.full((walk.repeats, walk.lanes), _NEUTRAL[kind], values.dtype)
    if walk.total is None:
        table[:, lanes_on(walk.mask)] = values.reshape(walk.repeats, -1)
    else:
        table.ravel()[: walk.total] = values
    return table


def _extremes(rows: Array, kind: str) -> tuple[Array, Array]:
    """The extreme of each row, and where in the row it first is."""
    where = rows.argmax(axis=1) if kind == "max" else rows.argmin(axis=1)
    return rows[np.arange(len(rows)), where], where


def _as_bits(index: Array, dtype: np.dtype[Any]) -> Array:
    return index.astype(f"u{dtype.itemsize}").view(dtype)


def _source(call: VectorDecoder) -> Lanes:
    names = "src_blk_stride", "src_rep_stride"
    strides = [call.number(name, MOST_16_BITS) if name in call.args else 1 for name in names]
    return call.source("src", call.walk("src", *strides))


def _results(
    call: VectorDecoder, src: Lanes, width: int, written: int, group: int | None = None
) -> Lanes:
    """`width` elements for each repeat, of which `written` is a mask. They are the unit of both
    the destination's stride and, up to a block, its alignment.

    :param group: the lanes that make one result, if a repeat makes several.
    """
    unit, repeats = width * call.itemsize, 0 if call.is_empty else call.repeats
    step = call.number("dst_rep_stride", MOST_16_BITS) * unit
    align = min(unit, BLOCK_BYTES)
    total = ceil_div(call.count, group) if group and call.count else None
    walk = Walk(call.itemsize, width, written, repeats, 1, step, total)
    return call.target(walk, src, align=align)


def _block(kind: str, call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(FLOATS, "dst", "src").itemsize)
    blocks = np.unique(lanes_on(call.mask) * call.itemsize // BLOCK_BYTES)
    src = _source(call)
    dst = _results(call, src, _BLOCKS, int((1 << blocks).sum()), call.lanes // _BLOCKS)

    def work(row: int, _: None) -> None:
        rows = _by_repeat(src, row, kind).reshape(src.walk.repeats, _BLOCKS, -1)[:, blocks]
        results = tree_sum(rows) if kind == "sum" else getattr(rows, kind)(axis=-1)
        dst.put(row, results.ravel()[: dst.walk.total])

    return call.done(work, "block_reduce")


def _pairs(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(FLOATS, "dst", "src").itemsize)
    pairs, src = np.unique(lanes_on(call.mask) // 2), _source(call)
    written = sum(1 << pair for pair in pairs.tolist())
    dst = _results(call, src, call.lanes // 2, written, group=2)

    def work(row: int, _: None) -> None:
        rows = _by_repeat(src, row, "sum").reshape(src.walk.repeats, -1, 2)[:, pairs]
        dst.put(row, tree_sum(rows).ravel()[: dst.walk.total])

    return call.done(work, "block_reduce")


def _whole_sum(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(FLOATS, "dst", "src").itemsize)
    src = _source(call)
    dst = _results(call, src, 1, 1)
    return call.done(lambda row, _: dst.put(row, tree_sum(_by_repeat(src, row, "sum"))), "sum")


def _whole_extreme(kind: str, call: VectorDecoder) -> Instruction:
    dtype = call.common_type(FLOATS, "dst", "src").dtype
    call.set_lanes(dtype.itemsize)
    src, lanes, order = _source(call), lanes_on(call.mask), call.member("order", ReduceOrder)
    fields = _FIELDS[order]
    if order is ReduceOrder.ORDER_ONLY_INDEX and dtype.itemsize == 2:
        fields = ("index", "zero")  # the index is 32 bits wide
    dst = _results(call, src, len(fields), 2 ** len(fields) - 1)

    def work(row: int, _: None) -> None:
        rows = _by_repeat(src, row, kind) if src.walk.total else src.get(row)
        value, where = _extremes(rows.reshape(src.walk.repeats, -1), kind)
        columns = {"value": value, "index": _as_bits(lanes[where], dtype), "zero": 0}
        results = np.empty((len(value), len(fields)), dtype)
        for place, field in enumerate(fields):
            results[:, place] = columns[field]
        dst.put(row, results.ravel())

    return call.done(work, "extreme", order=order.name)


def _scratch_size(call: VectorDecoder, kind: str) -> int:
    """Room for the first round's results, or for every round's if an index must be traced back."""
    if kind == "sum":
        return call.repeats if call.count is None else 0
    size = results = 2 * call.repeats if call.repeats > 1 else 0
    while call.args["cal_index"] and results > 2:
        results = 2 * ceil_div(results, call.lanes)
        size = round_up(size, BLOCK_BYTES // call.itemsize) + results
    return size


def _everything(kind: str, call: VectorDecoder) -> Instruction:
    dtype = call.common_type(FLOATS, "dst", "src", "shared_tmp_buffer").dtype
    call.set_lanes(dtype.itemsize, most_repeats=2**31 - 1)
    call.repeats = 0 if call.is_empty else call.repeats
    spoiled = call.write(call.args["shared_tmp_buffer"], _scratch_size(call, kind))
    src = _source(call)
    if kind == "sum" and call.count is not None:
        sums = call.layout.sums

        def accumulate(row: int, _: None) -> None:
            sums[row] = _sum_in_order(tree_sum(_by_repeat(src, row, kind)))

        return call.done(accumulate, "sum")
    width = 0 if call.is_empty else 1 + call.args.get("cal_index", False)
    walk = Walk(dtype.itemsize, 2, 0b11, 1, 1, 0, width)
    out = call.target(walk, align=dtype.itemsize * (1 if kind == "sum" else 2)).memory
    lanes = lanes_on(call.mask)

    def work(row: int, _: None) -> None:
        if kind == "sum":
            result = tree_sum(tree_sum(_by_repeat(src, row, kind))[None])
        else:
            value, where = _extremes(src.get(row)[None], kind)
            index = where // len(lanes) * src.walk.lanes + lanes[where % len(lanes)]
            result = np.concatenate([value, _as_bits(index, dtype)])
        spoiled[row].view(np.uint8)[:] = POISON
        out[row] = result[:width]

    return call.done(work, "sum" if kind == "sum" else "extreme")


def _store_sum(core: Core, instruction: Instruction, args: dict[str, Any], _: None) -> None:
    """With a count, the vector unit adds, and the scalar unit waits for it and stores the sum."""
    core.execute(instruction)
    if instruction.reads and not instruction.writes:
        core.order(V, S)
        total = core.ub.layout.sums[core.row] if core.values else UNKNOWN
        core.registers.results["reduce_sum"] = total, args["dst"].dtype
        store_scalar(core, "reduce_sum", args["dst"], total)
        core.order(S, V)
        core.order(S, MTE3)


def get_acc_val() -> Any:
    """The sum of the last `reduce_sum` with a count, from its register. An extension."""
    results = calling_core().registers.results
    if "reduce_sum" not in results:
        raise BadArgument("`get_acc_val` finds no sum.", "Call `reduce_sum` with a count first.")
    total, dtype = results["reduce_sum"]
    return run_time(total if total is UNKNOWN else total.item(), dtype)


def _block_call(kind: str) -> Callable[..., None]:
    doc = f"""The {kind} of each 32-byte block: 8 results for each repeat, which are the unit of
`dst_rep_stride`. A block with no lane on leaves its result alone."""
    forms = [f"repeat mask {_STRIDES}"]
    return vector_call(f"block_reduce_{kind}", doc, "dst src", forms, partial(_block, kind))


def _whole_extreme_call(kind: str) -> Callable[..., None]:
    return vector_call(
        f"whole_reduce_{kind}",
        f"The {kind} of each repeat. `dst_rep_stride` counts results.",
        "dst src",
        [f"mask repeat_time {_STRIDES} order is_set_mask"],
        partial(_whole_extreme, kind),
        order=ReduceOrder.ORDER_VALUE_INDEX,
    )


def _extreme_call(kind: str) -> Callable[..., None]:
    doc = f"""``dst[0] = {kind}(src)``. With `cal_index`, ``dst[1]`` holds the first such lane's
index, as integer bits. `shared_tmp_buffer` needs two elements for each repeat, and a little more
for an index."""
    forms = ["count cal_index", "mask repeat_time src_rep_stride cal_index"]
    operands = "dst src shared_tmp_buffer"
    return vector_call(f"reduce_{kind}", doc, operands, forms, partial(_everything, kind))


block_reduce_sum, block_reduce_max, block_reduce_min = map(_block_call, ("sum", "max", "min"))
whole_reduce_max, whole_reduce_min = map(_whole_extreme_call, ("max", "min"))
reduce_max, reduce_min = map(_extreme_call, ("max", "min"))
whole_reduce_sum = vector_call(
    "whole_reduce_sum",
    "The sum of each repeat. `dst_rep_stride` counts results.",
    "dst src",
    [f"mask repeat_time {_STRIDES} is_set_mask"],
    _whole_sum,
)
reduce_sum = vector_call(
    "reduce_sum",
    """``dst[0] = sum(src)``. With a count, the repeats' sums are added in order, and
`shared_tmp_buffer` goes unused. With a mask they are added as a tree, and it needs an element for
each.""",
    "dst src shared_tmp_buffer",
    ["count", "mask repeat_time src_rep_stride"],
    partial(_everything, "sum"),
    issue=_store_sum,
)
pair_reduce_sum = vector_call(
    "pair_reduce_sum",
    """The sum of each even lane and the next. `dst_rep_stride` counts half repeats. A pair with no
lane on leaves its result alone.""",
    "dst src",
    [f"repeat_time mask {_STRIDES} is_set_mask"],
    _pairs,
)
repeat_reduce_sum = vector_call(
    "repeat_reduce_sum",
    "`whole_reduce_sum`, with its arguments in another order. `dst_blk_stride` has no effect.",
    "dst src",
    ["repeat_time mask dst_blk_stride src_blk_stride dst_rep_stride src_rep_stride is_set_mask"],
    _whole_sum,
)
