"""`gather_mask` packs the chosen elements side by side.

The rules are from hicann/asc-devkit, ``compare_and_select/GatherMask.md``.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.decode import decoded
from ascendviz.asc.dtypes import UNKNOWN, whole
from ascendviz.asc.scalars import run_time
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.elementwise import MOVABLE
from ascendviz.asc.vector.moves import MoveDecoder, is_known, moving
from ascendviz.asc.vector.params import MOST_8_BITS, MOST_16_BITS
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.checks.leftovers import MARKED
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument
from ascendviz.model.instruction import Instruction
from ascendviz.tiling import ceil_div

__all__ = ["GatherMaskMode", "GatherMaskParams", "gather_mask", "get_gather_mask_remain_count"]

# Each built-in pattern takes one element out of a period: (which, the period).
_PATTERNS = {1: (0, 2), 2: (1, 2), 3: (0, 4), 4: (1, 4), 5: (2, 4), 6: (3, 4), 7: (0, 1)}
_MOST_ELEMENTS = 2**22  # far more than UB holds


class GatherMaskMode(IntEnum):
    """Reserved by the vendor."""

    DEFAULT = 0


class GatherMaskParams(NamedTuple):
    """The repeats of `gather_mask`. Strides count blocks; `src1` is a tensor of pattern bits."""

    src0_block_stride: int = 1
    repeat_times: int = 1
    src0_repeat_stride: int = 0
    src1_repeat_stride: int = 0


class _Call(NamedTuple):
    dst: LocalTensor
    src: LocalTensor
    pattern: Any
    length: int | None  # of a repeat, if it is not 256 bytes
    params: GatherMaskParams


def gather_mask(
    dst: LocalTensor,
    src0: LocalTensor,
    src1_pattern: LocalTensor | int,
    reduce_mode: bool,
    mask: int,
    params: GatherMaskParams,
    gather_mask_mode: GatherMaskMode = GatherMaskMode.DEFAULT,
) -> int:
    """Pack into `dst` the elements whose bit of the pattern is set. Returns how many there are.

    Patterns 1 and 2 take the even and the odd elements, 3 to 6 one of every four, and 7 all.
    A repeat has `mask` elements if `reduce_mode`, and otherwise 256 bytes.
    """
    core = calling_core()
    length = whole("`mask`", mask, 0, _MOST_ELEMENTS) if reduce_mode else None
    call = _Call(dst, src0, src1_pattern, length, params)
    count: Any = decoded(core, _most_packed, call)
    if isinstance(src1_pattern, LocalTensor):  # the data decide how much is written
        words = decoded(core, _pattern_words, call)
        is_seen = is_known(core, words, dst.dtype.itemsize)
        count = int(_bits(core.ub.bytes, words, call).sum()) if is_seen else UNKNOWN
    core.execute(decoded(core, _decode, call, None if count is UNKNOWN else count))
    core.registers.mask, core.registers.counter_site = length or 0, None
    core.registers.results["gather_mask"] = count
    return run_time(count, dtypes.uint64)  # type: ignore[no-any-return]


def get_gather_mask_remain_count() -> int:
    """How many elements the last `gather_mask` packed."""
    count: int = calling_core().registers.results.get("gather_mask", 0)
    return run_time(count, dtypes.uint64)


def _shape(call: _Call) -> tuple[int, int]:
    """The repeats, and the elements of each."""
    repeats = whole("`repeat_times`", call.params.repeat_times, 0, MOST_16_BITS)
    length = REPEAT_BYTES // call.dst.dtype.itemsize if call.length is None else call.length
    if repeats * length > _MOST_ELEMENTS:
        raise BadArgument(f"`gather_mask` is given {repeats:,} repeats of {length:,} elements.")
    return repeats, length


def _most_packed(core: Core, call: _Call) -> int:
    MoveDecoder(core, "gather_mask").require_types(MOVABLE, dst=call.dst, src0=call.src)
    lanes = np.empty(_shape(call), bool)
    return lanes.size if isinstance(call.pattern, LocalTensor) else _fixed_choice(call, lanes).size


def _fixed_choice(call: _Call, by_repeat: Array) -> Array:
    first, period = _PATTERNS[whole("`src1_pattern`", call.pattern, 1, len(_PATTERNS))]
    return by_repeat[:, first::period].ravel()


def _pattern_words(core: Core, call: _Call, decoder: MoveDecoder | None = None) -> Array:
    """The elements of the pattern tensor that each repeat reads."""
    decoder, size = decoder or MoveDecoder(core, "gather_mask"), call.dst.dtype.itemsize
    remedy = "View the pattern with `reinterpret_cast`, as unsigned elements as wide as the data."
    unsigned = dtypes.uint16 if size == 2 else dtypes.uint32
    decoder.require_types([unsigned], remedy, src1_pattern=call.pattern)
    repeats, length = _shape(call)
    step = whole("`src1_repeat_stride`", call.params.src1_repeat_stride, 0, MOST_8_BITS)
    starts = np.arange(repeats)[:, None] * step * BLOCK_BYTES // size
    return decoder.places(call.pattern, starts + np.arange(ceil_div(length, 8 * size)), size)


def _bits(memory: Array, words: Array, call: _Call) -> Array:
    packed = memory.view(f"u{call.dst.dtype.itemsize}")[words].view(np.uint8)
    return np.unpackbits(packed, axis=1, count=_shape(call)[1], bitorder="little").view(bool)


def _source_elements(call: _Call) -> Array:
    """Indexed by repeat and lane."""
    (repeats, length), per_block = _shape(call), BLOCK_BYTES // call.dst.dtype.itemsize
    block_stride = whole("`src0_block_stride`", call.params.src0_block_stride, 0, MOST_8_BITS)
    step = whole("`src0_repeat_stride`", call.params.src0_repeat_stride, 0, MOST_16_BITS)
    block, within = np.divmod(np.arange(length), per_block)
    blocks = np.arange(repeats)[:, None] * step + block * block_stride
    elements: Array = blocks * per_block + within
    return elements


def _decode(core: Core, call: _Call, count: int | None) -> Instruction:
    decoder, size = MoveDecoder(core, "gather_mask"), call.dst.dtype.itemsize
    sources = decoder.places(call.src, _source_elements(call), size)
    room = max(0, call.dst.end - call.dst.offset) // size
    written = min(sources.size, room) if count is None else count  # if unknown, all that it may
    targets = decoder.places(call.dst, np.arange(written), size, writes=True)
    if not isinstance(call.pattern, LocalTensor):
        move = moving(targets, _fixed_choice(call, sources), size)
        return decoder.done(move, "one_input", sources.size * size)
    words, data = _pattern_words(core, call, decoder), decoder.layout.bytes

    def pack(row: int, memory: Array) -> None:
        # A replay in another order may find other bits than were counted.
        chosen = sources[_bits(data[row], words, call)][:written]
        moving(targets[: len(chosen)], chosen, size)(row, memory)

    def flow(row: int, marks: Array) -> None:
        is_guess = _bits(marks, words, call).any()  # then so is every element's place
        if is_guess or count is None:
            marks.reshape(-1, size)[targets] = MARKED if is_guess else 0
        else:
            pack(row, marks)

    return decoder.done(pack, "two_inputs", sources.size * size, flow)
