"""Vector instructions that pick and place elements, in place of branches and indexing."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.decode import Decoder
from ascendviz.asc.dtypes import FLOATS, NUMBERS
from ascendviz.asc.tensors import LocalTensor, store_scalar
from ascendviz.asc.vector.calls import MASKED, vector_call
from ascendviz.asc.vector.decoder import OWN_PLACE, VectorDecoder
from ascendviz.asc.vector.elementwise import MOVABLE
from ascendviz.asc.vector.lanes import Lanes
from ascendviz.asc.vector.params import (
    MOST_16_BITS,
    BinaryRepeatParams,
    BrcbRepeatParams,
    GatherRepeatParams,
    UnaryRepeatParams,
)
from ascendviz.asc.vector.walks import Walk, cover, elements, lanes_on
from ascendviz.chip import BLOCK_BYTES, LIMITS
from ascendviz.model.core import Core, running
from ascendviz.model.findings import BadArgument, Fault, Flaw, Kind
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, do_nothing
from ascendviz.model.record import S, V
from ascendviz.tiling import ceil_div


class CMPMODE(IntEnum):
    """A comparison."""

    LT = 0
    GT = 1
    EQ = 2
    LE = 3
    GE = 4
    NE = 5


class SelMode(IntEnum):
    """What `select` chooses between, and by which bits."""

    VSEL_CMPMASK_SPR = 0  #: two tensors; every repeat uses the first repeat's bits
    VSEL_TENSOR_SCALAR_MODE = 1  #: a tensor and a scalar; each repeat uses the next bits
    VSEL_TENSOR_TENSOR_MODE = 2  #: two tensors; each repeat uses the next bits


_TESTS = (np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal)
_pack = partial(np.packbits, bitorder="little")
_unpack = partial(np.unpackbits, bitorder="little")


def _two_sides(sources: list[Lanes], row: int, scalar: Any) -> tuple[Array, Any]:
    """The values of two tensors, or of one tensor and the scalar."""
    return sources[0].get(row), sources[1].get(row) if len(sources) > 1 else scalar


def _decode_compare(call: VectorDecoder) -> Instruction:
    has_two = "src1" in call.args
    roles = ["src0", "src1"] if has_two else ["src0"]
    mode = call.member("cmp_mode", CMPMODE)
    call.common_type((dtypes.uint8, dtypes.int8) if has_two else (dtypes.uint8,), "dst")
    types = (*FLOATS, dtypes.int32) if mode is CMPMODE.EQ else FLOATS
    call.set_lanes(call.common_type(types, *roles).itemsize, heeds_mask=False)
    if call.count and call.count % call.lanes:
        call.flaw(
            f"`{call.name}` works in whole repeats of {call.lanes}, but count is {call.count}.",
            "Round count up, and fill the extra lanes.",
        )
        call.repeats -= 1
        call.count = call.repeats * call.lanes
    _, *strides = call.strides(BinaryRepeatParams if has_two else UnaryRepeatParams)
    sources = [call.source(r, call.walk(r, *pair)) for r, pair in zip(roles, strides, strict=True)]
    width = call.lanes // 8  # the bytes of one repeat's bits
    dst = call.target(Walk(1, width, 2**width - 1, call.repeats, 1, width), *sources)

    def work(row: int, scalar: Any) -> None:
        dst.put(row, _pack(_TESTS[mode](*_two_sides(sources, row, scalar))))

    def flow(_: int, marks: Array) -> None:
        bits = _pack(np.logical_or.reduce([src.are_marked(marks) for src in sources]))
        marks[dst.offset : dst.offset + len(bits)] = bits

    return call.done(work, "compare", flow, mode=mode.name)


def _decode_select(call: VectorDecoder) -> Instruction:
    mode, has_values = call.member("sel_mode", SelMode), call.core.values
    roles = ["src0", "src1"] if isinstance(call.args["src1"], LocalTensor) else ["src0"]
    if (mode is SelMode.VSEL_TENSOR_SCALAR_MODE) != (roles == ["src0"]):
        raise BadArgument(
            f"With {mode.name}, `src1` of `select` cannot be {call.args['src1']!r}.",
            "A scalar goes with VSEL_TENSOR_SCALAR_MODE alone.",
        )
    call.common_type((dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64), "sel_mask")
    call.set_lanes(call.common_type(FLOATS, "dst", *roles).itemsize)
    strides = dict(zip(["dst", *roles], call.strides(BinaryRepeatParams), strict=False))
    sources = [call.source(role, call.walk(role, *strides[role])) for role in roles]
    packed, which_bits = _selecting_bits(call, moves_on=mode is not SelMode.VSEL_CMPMASK_SPR)
    dst = call.target(call.walk("dst", *strides["dst"]), *sources)
    call.check_whole_overlap(dst, *sources)

    def bits_of(some_bytes: Array) -> Array:
        bits = _unpack(some_bytes).view(bool)
        is_in_order = which_bits.total is not None and which_bits.repeat_bytes
        return bits[: which_bits.total] if is_in_order else bits[elements(which_bits)]

    def work(row: int, scalar: Any) -> None:
        dst.put(row, np.where(bits_of(packed.memory[row]), *_two_sides(sources, row, scalar)))

    def flow(row: int, marks: Array) -> None:
        if_set = sources[0].are_marked(marks)
        if_clear = sources[1].are_marked(marks) if len(sources) > 1 else False
        # Without values it is unknown which side is taken, so only what is certain is marked.
        taken = if_set & if_clear
        if has_values:
            taken = np.where(bits_of(packed.memory[row]), if_set, if_clear)
        dst.mark(marks, taken | bits_of(marks[packed.offset :][: packed.memory.shape[1]]))

    return call.done(work, "compare", flow, calculates=False, mode=mode.name)


def _selecting_bits(call: VectorDecoder, moves_on: bool) -> tuple[Lanes, Walk]:
    """The bytes of `sel_mask` that are read, and the walk of the lanes through their bits."""
    step = call.lanes if moves_on else 0
    bytes_in_use = int((1 << np.unique(lanes_on(call.mask) // 8)).sum())
    total = call.count and ceil_div(call.count if moves_on else min(call.count, call.lanes), 8)
    call.args["sel_mask"] = call.args["sel_mask"].reinterpret_cast(dtypes.uint8)
    walk = Walk(1, call.lanes // 8, bytes_in_use, call.repeats, 1, step // 8, total)
    which_bits = Walk(1, call.lanes, call.mask, call.repeats, 1, step, call.count)
    return call.source("sel_mask", walk), which_bits


def _issue_select(core: Core, instruction: Instruction, args: dict[str, Any], scalar: Any) -> None:
    core.barrier(V)  # the chip's select waits for the bits to reach a register
    limit = core.chip.ub_bytes - LIMITS.select_scratch_bytes
    uses_scratch = core.ub.ub_top > limit and args["sel_mode"] is not SelMode.VSEL_CMPMASK_SPR
    # Real kernels often claim all of UB, and never use its top.
    if uses_scratch and (patch := core.checks.written_above(limit, instruction)):
        name = patch.buffer.extent.name
        message = f"`select` uses UB from byte {limit:,} as scratch; {name} has data there."
        remedy = f"Leave the top {LIMITS.select_scratch_bytes // 1024} KiB of UB free."
        core.report(Kind.BUFFER_OVERFLOW, message, remedy, patch.buffer.family)
    core.execute(instruction, scalar)


def _decode_gather(call: VectorDecoder) -> Instruction:
    src, size = call.args["src"], call.common_type(MOVABLE, "dst", "src").itemsize
    call.common_type([dtypes.uint32], "src_offset")
    call.set_lanes(size)
    base = call.number("src_base", 2**32 - 1)
    stride = call.number("dst_rep_stride", MOST_16_BITS) if call.has_strides else 8
    offsets = call.source("src_offset", call.walk("src_offset", 1, call.lanes // 8))
    dst = call.target(call.walk("dst", 1, stride), offsets)
    return _gathering(call, src, dst, lambda row: offsets.get(row).astype(np.int64) + base, base)


def _decode_gatherb(call: VectorDecoder) -> Instruction:
    size = call.common_type(MOVABLE, "dst", "src0").itemsize
    call.common_type([dtypes.uint32], "offset")
    call.set_lanes(size)
    offsets = call.source("offset", Walk(4, 8, 0xFF, call.repeats, 1, BLOCK_BYTES))
    (strides,) = call.strides(GatherRepeatParams)
    dst, within = call.target(call.walk("dst", *strides), offsets), np.arange(0, BLOCK_BYTES, size)

    def places(row: int) -> Array:
        return (offsets.get(row)[:, None] + within).ravel()

    return _gathering(call, call.args["src0"], dst, places, 0)


def _gathering(
    call: VectorDecoder, src: LocalTensor, dst: Lanes, places: Callable[[int], Array], base: int
) -> Instruction:
    """An instruction that fills `dst` from the bytes `places(row)` of `src`."""
    size = src.dtype.itemsize
    length = (src.end - src.offset) // size
    if src.offset < 0 or length < 1:
        raise Fault(Kind.OUT_OF_BOUNDS, f"src of `{call.name}` is {src!r}, outside its buffer.")
    table = call.elements(src, src.offset + length * size)
    if not (call.core.values or call.is_empty):
        # The offsets are unknown, so any element may be read, and none is certain to be.
        anywhere = Footprint(base, max(size, length * size - base))
        call.declare(src, [anywhere], False, BLOCK_BYTES, data_bytes=0)

    def work(row: int, _: None) -> None:
        dst.put(row, table[row].take(places(row) // size, mode="clip"))

    instruction = call.done(work, "gather", calculates=False)
    if call.core.values and not call.is_empty:
        name = call.name
        instruction.find_reads = lambda row: _gathered(name, src, length, places(row))
    if src.buffer.route and src.buffer.route[0] != V:
        instruction.queue_buffers += (src.buffer,)
    return instruction


def _gathered(name: str, src: LocalTensor, length: int, places: Array) -> Instruction:
    """The reads of one `gather`, which are known only when it runs."""
    size, reader = src.dtype.itemsize, Decoder(running.get(), name)
    reader.declare(src, cover(np.minimum(places // size, length - 1), size), False, BLOCK_BYTES)
    for kind, bad, why in (
        (Kind.MISALIGNED, places[places % size > 0], f"which is no multiple of {size}"),
        (Kind.OUT_OF_BOUNDS, places[places >= length * size], f"which has {length * size:,}"),
    ):
        if len(bad):
            message = f"`{name}` reads byte {bad[0]:,} of src, {why}."
            reader.flaws.append(Flaw(kind, message, "Offsets count bytes, not elements."))
    return reader.finish(V, do_nothing, 0)


def _decode_brcb(call: VectorDecoder) -> Instruction:
    size = call.common_type(MOVABLE, "dst", "src0").itemsize
    call.set_lanes(size)
    src = call.source("src0", Walk(size, 8, 0xFF, call.repeats, 1, 8 * size))
    (strides,) = call.strides(BrcbRepeatParams)
    dst = call.target(call.walk("dst", *strides), src)
    if dst.offset == src.offset and not call.flaws:
        call.flaw(
            "`brcb` cannot work in place, but dst and src0 start at the same byte.", OWN_PLACE
        )
    per_block = BLOCK_BYTES // size

    def work(row: int, _: None) -> None:
        dst.put(row, src.memory[row].repeat(per_block))

    def flow(_: int, marks: Array) -> None:
        dst.mark(marks, src.are_marked(marks).repeat(per_block))

    return call.done(work, "one_input", flow, calculates=False)


def _decode_counting_on(call: VectorDecoder) -> Instruction:
    """The part of `create_vec_index` that extends its first block."""
    size = call.common_type(NUMBERS, "dst").itemsize
    call.set_lanes(size)
    dst, count, per_block = call.args["dst"], call.count or 0, BLOCK_BYTES // size
    call.declare(dst, [Footprint(0, BLOCK_BYTES)] if count else [], False, BLOCK_BYTES)
    out = call.write(dst[per_block:], max(count - per_block, 0), align=1)
    steps = np.arange(per_block, count)

    def work(row: int, first: Any) -> None:
        np.add(first, steps, out=out[row], casting="unsafe")

    return call.done(work, "one_input", calculates=False)


def _issue_index(core: Core, instruction: Instruction, args: dict[str, Any], first: Any) -> None:
    """The scalar unit writes the first block, and the vector unit counts on from there."""
    if instruction.reads:
        dst = args["dst"]
        for i in range(BLOCK_BYTES // dst.dtype.itemsize):
            store_scalar(core, "create_vec_index", dst[i:], first + i)
        core.order(S, V)
    core.execute(instruction, first)


_ONE_BIT_EACH = """\
Bit i of `dst` (bit ``i % 8`` of byte ``i // 8``) says whether ``src0[i]`` passes.
Only whole repeats are compared: this chip ignores the mask, and `dst`'s strides."""

compare = vector_call(
    "compare", _ONE_BIT_EACH, "dst src0 src1 cmp_mode", ["count", MASKED], _decode_compare
)
compare_scalar = vector_call(
    "compare_scalar",
    _ONE_BIT_EACH,
    "dst src0 src1_scalar cmp_mode",
    ["count", MASKED],
    _decode_compare,
    scalar="src1_scalar",
)
select = vector_call(
    "select",
    "``dst[i] = src0[i] if bit i of sel_mask is set, else src1[i]``.",
    "dst sel_mask src0 src1 sel_mode",
    ["count", MASKED],
    _decode_select,
    scalar="src1",
    issue=_issue_select,
)
gather = vector_call(
    "gather",
    "``dst[i]`` is the element ``src_base + src_offset[i]`` *bytes* into `src`.",
    "dst src src_offset src_base",
    ["count", "mask repeat_times dst_rep_stride"],
    _decode_gather,
)
gatherb = vector_call(
    "gatherb",
    "Each repeat takes the next 8 offsets, and copies the block that many bytes into `src0`.",
    "dst src0 offset",
    ["repeat_times repeat_params"],
    _decode_gatherb,
)
brcb = vector_call(
    "brcb",
    "Each repeat takes the next 8 elements of `src0`, and fills a block with each.",
    "dst src0",
    ["repeat_times repeat_params"],
    _decode_brcb,
)
create_vec_index = vector_call(
    "create_vec_index",
    "``dst[i] = first_value + i``. The scalar unit writes the first block, whole. An extension.",
    "dst first_value",
    ["count"],
    _decode_counting_on,
    scalar="first_value",
    issue=_issue_index,
)
