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
from ascendviz.asc.vector.calls import MOST_16_BITS, Lanes, VectorDecoder, vector_call
from ascendviz.asc.vector.walks import Walk, lanes_on
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.core import Core
from ascendviz.model.local_memory import POISON
from ascendviz.model.pipe import Instruction
from ascendviz.model.record import MTE3, S, V
from ascendviz.tiling import ceil_div, round_up

_HALF_MAX = np.finfo(np.float16).max
_NEUTRAL = {"sum": 0, "max": -np.inf, "min": np.inf}
_STRIDES = "dst_rep_stride src_blk_stride src_rep_stride"


class ReduceOrder(IntEnum):
    """What `whole_reduce_max` and `whole_reduce_min` write for each repeat."""

    ORDER_VALUE_INDEX = 0
    ORDER_INDEX_VALUE = 1
    ORDER_ONLY_VALUE = 2
    ORDER_ONLY_INDEX = 3  #: always 32 bits


def _add(a: Any, b: Any) -> Any:
    with np.errstate(over="ignore"):
        total = a + b
    if total.dtype != np.float16:
        return total
    return np.where(np.isfinite(a) & np.isfinite(b), total.clip(-_HALF_MAX, _HALF_MAX), total)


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


def _by_repeat(src: Lanes, kind: str) -> Array:
    """A row for each repeat. The lanes that are off hold a value that changes nothing."""
    walk = src.walk
    rows = np.full((walk.repeats, walk.lanes), _NEUTRAL[kind], src.memory.dtype)
    if walk.total is None:
        rows[:, lanes_on(walk.mask)] = src.get().reshape(walk.repeats, -1)
    else:
        rows.ravel()[: walk.total] = src.memory
    return rows


def _extremes(rows: Array, kind: str) -> tuple[Array, Array]:
    """The extreme of each row, and where in the row it first is."""
    where = rows.argmax(axis=1) if kind == "max" else rows.argmin(axis=1)
    return rows[np.arange(len(rows)), where], where


def _as_bits(index: Array, dtype: np.dtype[Any]) -> Array:
    return index.astype(f"u{dtype.itemsize}").view(dtype)


def _source(call: VectorDecoder) -> Lanes:
    strides = [call.number(s, MOST_16_BITS) if s in call.args else 1 for s in _STRIDES.split()[1:]]
    return call.source("src", call.walk("src", *strides))


def _results(call: VectorDecoder, src: Lanes, width: int, written: int) -> Lanes:
    """`width` elements for each repeat, of which `written` is a mask. They are the unit of both
    the destination's stride and, up to a block, its alignment."""
    unit, repeats = width * call.itemsize, 0 if call.is_empty else call.repeats
    step = call.number("dst_rep_stride", MOST_16_BITS) * unit
    align = min(unit, BLOCK_BYTES)
    return call.target(Walk(call.itemsize, width, written, repeats, 1, step), src, align=align)


def _block(kind: str, call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(FLOATS, "dst", "src").itemsize)
    blocks = np.unique(lanes_on(call.mask) * call.itemsize // BLOCK_BYTES)
    src = _source(call)
    dst = _results(call, src, 8, int((1 << blocks).sum()))

    def work(_: None) -> None:
        rows = _by_repeat(src, kind).reshape(src.walk.repeats, 8, -1)[:, blocks]
        dst.put((tree_sum(rows) if kind == "sum" else getattr(rows, kind)(axis=-1)).ravel())

    return call.done(work, "block_reduce")


def _pairs(call: VectorDecoder) -> Instruction:
    call.set_lanes(call.common_type(FLOATS, "dst", "src").itemsize)
    pairs, src = np.unique(lanes_on(call.mask) // 2), _source(call)
    written = sum(1 << pair for pair in pairs.tolist())
    dst = _results(call, src, call.lanes // 2, written)

    def work(_: None) -> None:
        rows = _by_repeat(src, "sum").reshape(src.walk.repeats, -1, 2)[:, pairs]
        dst.put(tree_sum(rows).ravel())

    return call.done(work, "block_reduce")


def _whole(kind: str, call: VectorDecoder) -> Instruction:
    dtype = call.common_type(FLOATS, "dst", "src").dtype
    call.set_lanes(dtype.itemsize)
    src, lanes = _source(call), lanes_on(call.mask)
    if kind == "sum":
        sums = _results(call, src, 1, 1)
        return call.done(lambda _: sums.put(tree_sum(_by_repeat(src, kind))), "sum")
    order = call.member("order", ReduceOrder)
    width = (2, 2, 1, 4 // dtype.itemsize)[order]
    dst = _results(call, src, width, 2**width - 1)

    def work(_: None) -> None:
        value, where = _extremes(src.get().reshape(src.walk.repeats, -1), kind)
        index = _as_bits(lanes[where], dtype)
        fields = ((value, index), (index, value), (value,), (index, np.zeros_like(index)))[order]
        dst.put(np.stack(fields[:width], axis=1).ravel())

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
    core, dtype = call.core, call.common_type(FLOATS, "dst", "src", "shared_tmp_buffer").dtype
    call.set_lanes(dtype.itemsize, most_repeats=2**31 - 1)
    call.repeats *= not call.is_empty
    spoiled = call.write(call.args["shared_tmp_buffer"], _scratch_size(call, kind))
    src = _source(call)
    if kind == "sum" and call.count is not None:

        def accumulate(_: None) -> None:
            core.accumulator = reduce(_add, tree_sum(_by_repeat(src, kind)))[()]

        return call.done(accumulate, "sum")
    width = 0 if call.is_empty else 1 + call.args.get("cal_index", False)
    walk = Walk(dtype.itemsize, 2, 0b11, 1, 1, 0, width)
    out = call.target(walk, align=dtype.itemsize * (1 if kind == "sum" else 2)).memory
    lanes = lanes_on(call.mask)

    def work(_: None) -> None:
        if kind == "sum":
            result = tree_sum(tree_sum(_by_repeat(src, kind))[None])
        else:
            value, where = _extremes(src.get()[None], kind)
            index = where // len(lanes) * src.walk.lanes + lanes[where % len(lanes)]
            result = np.concatenate([value, _as_bits(index, dtype)])
        spoiled.view(np.uint8)[:] = POISON
        out[:] = result[:width]

    return call.done(work, "sum" if kind == "sum" else "extreme")


def _store_sum(core: Core, instruction: Instruction, args: dict[str, Any], _: None) -> None:
    """With a count, the vector unit adds, and the scalar unit waits for it and stores the sum."""
    core.execute(instruction)
    if instruction.reads and not instruction.writes:
        core.order(V, S)
        args["dst"]._store_scalar(core, "reduce_sum", core.accumulator if core.values else UNKNOWN)
        core.order(S, V)
        core.order(S, MTE3)


def _calls(kind: str) -> tuple[Callable[..., None], ...]:
    is_sum = kind == "sum"
    block = f"""The {kind} of each 32-byte block: 8 results for each repeat, which are the unit of
`dst_rep_stride`. A block with no lane on leaves its result alone."""
    whole = f"The {kind} of each repeat. `dst_rep_stride` counts results."
    everything = f"``dst[0] = {kind}(src)``. " + (
        """With a count, the repeats' sums are added in order, and `shared_tmp_buffer` goes unused.
With a mask they are added as a tree, and it needs an element for each."""
        if is_sum
        else """With `cal_index`, ``dst[1]`` holds the first such lane's index, as integer bits.
`shared_tmp_buffer` needs two elements for each repeat, and a little more for an index."""
    )
    index, last = ("", "is_set_mask") if is_sum else ("cal_index", "order")
    return (
        vector_call(
            f"block_reduce_{kind}", block, "dst src", [f"repeat mask {_STRIDES}"],
            partial(_block, kind),
        ),
        vector_call(
            f"whole_reduce_{kind}", whole, "dst src", [f"mask repeat_time {_STRIDES} {last}"],
            partial(_whole, kind), order=ReduceOrder.ORDER_VALUE_INDEX,
        ),
        vector_call(
            f"reduce_{kind}", everything, "dst src shared_tmp_buffer",
            [f"count {index}", f"mask repeat_time src_rep_stride {index}"],
            partial(_everything, kind), issue=_store_sum if is_sum else None,
        ),
    )  # fmt: skip


block_reduce_sum, whole_reduce_sum, reduce_sum = _calls("sum")
block_reduce_max, whole_reduce_max, reduce_max = _calls("max")
block_reduce_min, whole_reduce_min, reduce_min = _calls("min")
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
    partial(_whole, "sum"),
)
