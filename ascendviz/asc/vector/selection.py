"""Vector instructions that pick and place elements, in place of branches and indexing."""

from enum import IntEnum
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.decode import Decoder, do_nothing
from ascendviz.asc.dtypes import FLOATS, NUMBERS
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.calls import (
    MOST_16_BITS,
    BinaryRepeatParams,
    BrcbRepeatParams,
    UnaryRepeatParams,
    VectorDecoder,
    vector_call,
)
from ascendviz.asc.vector.elementwise import MASKED, MOVABLE
from ascendviz.asc.vector.walks import Walk, cover, elements, lanes_on
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.core import Core
from ascendviz.model.findings import Fault
from ascendviz.model.footprint import Footprint
from ascendviz.model.pipe import Instruction, Pipe
from ascendviz.model.record import S, V
from ascendviz.tiling import ceil_div

RESERVED_BYTES = 8192  # at the top of UB: scratch for select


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


def _compare(call: VectorDecoder) -> Instruction:
    roles = ["src0", "src1"] if "src1" in call.args else ["src0"]
    mode = call.member("cmp_mode", CMPMODE)
    call.common_type((dtypes.uint8, dtypes.int8)[: len(roles)], "dst")
    types = (*FLOATS, dtypes.int32) if mode is CMPMODE.EQ else FLOATS
    call.set_lanes(call.common_type(types, *roles).itemsize)
    call.mask = (1 << call.lanes) - 1  # this chip ignores the mask
    if call.count and call.count % call.lanes:
        call.repeats -= 1
        message = f"{call.name} works in whole repeats of {call.lanes}, but count is {call.count}."
        call.faults.append(("bad_argument", message, "Round count up, and fill the extra lanes."))
        call.count = call.repeats * call.lanes
    strides = call.strides(BinaryRepeatParams if roles[1:] else UnaryRepeatParams)[1:]
    sources = [call.source(r, call.walk(r, *pair)) for r, pair in zip(roles, strides, strict=True)]
    width = call.lanes // 8
    dst = call.target(Walk(1, width, 2**width - 1, call.repeats, 1, width), *sources)

    def work(scalar: Any) -> None:
        left, right, *_ = *(src.get() for src in sources), scalar
        dst.put(np.packbits(_TESTS[mode](left, right), bitorder="little"))

    return call.done(work, "compare", mode=mode.name)


def _select(call: VectorDecoder) -> Instruction:
    mode = call.member("sel_mode", SelMode)
    roles = ["src0", "src1"] if isinstance(call.args["src1"], LocalTensor) else ["src0"]
    if (mode is SelMode.VSEL_TENSOR_SCALAR_MODE) != (roles == ["src0"]):
        message = f"With {mode.name}, src1 of select cannot be {call.args['src1']!r}."
        raise Fault("bad_argument", message, "A scalar goes with VSEL_TENSOR_SCALAR_MODE alone.")
    call.common_type((dtypes.uint8, dtypes.uint16, dtypes.uint32, dtypes.uint64), "sel_mask")
    call.set_lanes(call.common_type(FLOATS, "dst", *roles).itemsize)
    limit = call.core.chip.ub_bytes - RESERVED_BYTES
    for buffer in call.core.ub.buffers.values():
        if buffer.end > limit and mode is not SelMode.VSEL_CMPMASK_SPR:
            message = (
                f"select uses UB from byte {limit:,} as scratch; {buffer.extent.name} is there."
            )
            call.faults.append(("buffer_overflow", message, "Leave the top 8 KiB of UB free."))

    strides = zip(["dst", *roles], call.strides(BinaryRepeatParams), strict=False)
    walks = {role: call.walk(role, *pair) for role, pair in strides}
    sources = [call.source(role, walks[role]) for role in roles]
    step = 0 if mode is SelMode.VSEL_CMPMASK_SPR else call.lanes
    which_bits = Walk(1, call.lanes, call.mask, call.repeats, 1, step, call.count)
    byte_mask = int((1 << np.unique(lanes_on(call.mask) // 8)).sum())
    total = call.count and ceil_div(call.count if step else min(call.count, call.lanes), 8)
    call.args["sel_mask"] = call.args["sel_mask"].reinterpret_cast(dtypes.uint8)
    walk = Walk(1, call.lanes // 8, byte_mask, call.repeats, 1, step // 8, total)
    packed = call.source("sel_mask", walk).memory
    dst = call.target(walks["dst"], *sources)

    def work(scalar: Any) -> None:
        bits = np.unpackbits(packed, bitorder="little")[elements(which_bits)]
        if_set, if_clear, *_ = *(src.get() for src in sources), scalar
        dst.put(np.where(bits, if_set, if_clear))

    return call.done(work, "compare", mode=mode.name)


def _after_barrier(core: Core, instruction: Instruction, _: dict[str, Any], scalar: Any) -> None:
    core.barrier(V)  # the chip's select waits for the bits to reach a register
    core.execute(instruction, scalar)


def _gather(call: VectorDecoder) -> Instruction:
    core, src, size = call.core, call.args["src"], call.common_type(MOVABLE, "dst", "src").itemsize
    call.common_type([dtypes.uint32], "src_offset")
    call.set_lanes(size)
    base = call.number("src_base", 2**32 - 1)
    stride = call.number("dst_rep_stride", MOST_16_BITS) if call.count is None else 8
    offsets = call.source("src_offset", call.walk("src_offset", 1, call.lanes // 8))
    dst = call.target(call.walk("dst", 1, stride), offsets)
    if src.offset < 0 or src.get_size() < 1:
        raise Fault("out_of_bounds", f"src of gather is {src!r}, which is outside its buffer.")
    if not (core.values or call.is_empty):  # the offsets are unknown: offset 0 stands for them
        call.declare(src, [Footprint(base, size)], False, BLOCK_BYTES)
    table = core.ub.bytes[src.offset :][: src.get_size() * size].view(src.dtype.dtype)

    pipe, record = core.pipes[V], core.record

    def work(_: None) -> None:
        places = offsets.get().astype(np.int64) + base
        chosen = np.minimum(places // size, len(table) - 1)
        # A replay may hold the work back until after other events, which is too late to check.
        if pipe.last == record.count - 1 and record.event(pipe.last)["op"] == instruction.number:
            _check_gathered(pipe, src, places, chosen)
        dst.put(table[chosen])

    instruction = call.done(work, "gather")
    instruction.buffers += (src.buffer,)
    return instruction


def _check_gathered(pipe: Pipe, src: LocalTensor, places: Array, chosen: Array) -> None:
    """Which bytes a gather reads is known only as it runs, so they are checked then."""
    core, size, reader = pipe.core, src.dtype.itemsize, Decoder(pipe.core, "gather")
    reader.declare(src, cover(chosen, size), False, BLOCK_BYTES)
    for kind, bad, why in (
        ("misaligned", places[places % size > 0], f"which is no multiple of {size}"),
        ("out_of_bounds", places[places // size > chosen], f"which has {src.end - src.offset:,}"),
    ):
        if len(bad):
            message = f"gather reads byte {bad[0]:,} of src, {why}."
            reader.faults.append((kind, message, "Offsets count bytes, not elements."))
    for kind, message, remedy, *_ in reader.faults:
        site = int(core.record.event(pipe.last)["site"])
        core.findings.add(kind, [site], [core.index], (message, remedy), (pipe.last,))
    pipe.touch(reader.finish(V, do_nothing, 0), pipe.last)


def _brcb(call: VectorDecoder) -> Instruction:
    size = call.common_type(MOVABLE, "dst", "src0").itemsize
    call.set_lanes(size)
    src = call.source("src0", Walk(size, 8, 0xFF, call.repeats, 1, 8 * size))
    dst = call.target(call.walk("dst", *call.strides(BrcbRepeatParams)[0]), src)
    if dst.offset == src.offset and not call.faults:
        message = "brcb cannot work in place, but dst and src0 start at the same byte."
        call.faults.append(("bad_argument", message, "Give dst a place of its own."))
    return call.done(lambda _: dst.put(src.memory.repeat(BLOCK_BYTES // size)), "one_input")


def _count_on(call: VectorDecoder) -> Instruction:
    """The part of `create_vec_index` that extends its first block."""
    size = call.common_type(NUMBERS, "dst").itemsize
    call.set_lanes(size)
    dst, count, per_block = call.args["dst"], call.count or 0, BLOCK_BYTES // size
    call.declare(dst, [Footprint(0, BLOCK_BYTES)] if count else [], False, BLOCK_BYTES)
    out = call.write(dst[per_block:], max(count - per_block, 0), align=1)
    steps = np.arange(per_block, count)
    return call.done(lambda first: np.add(first, steps, out=out, casting="unsafe"), "one_input")


def _first_block(core: Core, instruction: Instruction, args: dict[str, Any], first: Any) -> None:
    if instruction.reads:
        dst = args["dst"]
        for i in range(BLOCK_BYTES // dst.dtype.itemsize):
            dst[i:]._store_scalar(core, "create_vec_index", first + i)
        core.order(S, V)
    core.execute(instruction, first)


_BITS = """Bit i of `dst` (bit ``i % 8`` of byte ``i // 8``) says whether ``src0[i]`` passes.
Only whole repeats are compared: this chip ignores the mask, and `dst`'s strides."""
compare = vector_call("compare", _BITS, "dst src0 src1 cmp_mode", ["count", MASKED], _compare)
compare_scalar = vector_call(
    "compare_scalar", _BITS, "dst src0 src1_scalar cmp_mode", ["count", MASKED], _compare,
    "src1_scalar",
)  # fmt: skip
select = vector_call(
    "select", "``dst[i] = src0[i] if bit i of sel_mask is set, else src1[i]``.",
    "dst sel_mask src0 src1 sel_mode", ["count", MASKED], _select, "src1", _after_barrier,
)  # fmt: skip
gather = vector_call(
    "gather", "``dst[i]`` is the element ``src_base + src_offset[i]`` *bytes* into `src`.",
    "dst src src_offset src_base", ["count", "mask repeat_times dst_rep_stride"], _gather,
)  # fmt: skip
brcb = vector_call(
    "brcb", "Each repeat takes the next 8 elements of `src0`, and fills a block with each.",
    "dst src0", ["repeat_times repeat_params"], _brcb,
)  # fmt: skip
create_vec_index = vector_call(
    "create_vec_index",
    "``dst[i] = first_value + i``. The scalar unit writes the first block, whole. An extension.",
    "dst first_value", ["count"], _count_on, "first_value", _first_block,
)  # fmt: skip
