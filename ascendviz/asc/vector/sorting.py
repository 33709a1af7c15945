"""Sorting, from the highest score to the lowest. Equal scores keep their order.

A sorted list is made of 8-byte *pairs*: a score in the first bytes, and a uint32 index in the last
four. The rules are from hicann/asc-devkit, ``sort_and_merge_ISASI/``.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc import dtypes
from ascendviz.asc.copies import data_copy
from ascendviz.asc.decode import decoded
from ascendviz.asc.dtypes import FLOATS, UNKNOWN, DataType, whole
from ascendviz.asc.scalars import run_time
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.moves import Move, MoveDecoder, is_known, moving
from ascendviz.asc.vector.params import MOST_8_BITS
from ascendviz.model.checks.leftovers import MARKED
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, NotModelled
from ascendviz.model.instruction import Instruction
from ascendviz.model.record import V

__all__ = [
    "MrgSort4Info",
    "MrgSortSrcList",
    "get_mrg_sort_result",
    "mrg_sort",
    "sort",
    "sort32",
]

PAIR_BYTES, GROUP = 8, 32  # `sort32` sorts one group in each repeat
_WAYS, _LONGEST_LIST = 4, 4095
_LISTS_OF_BITS = {0b11: 2, 0b111: 3, 0b1111: 4}


class MrgSortSrcList(NamedTuple):
    """The sorted lists that `mrg_sort` merges."""

    dtype: DataType
    src1: LocalTensor
    src2: LocalTensor
    src3: LocalTensor | None = None
    src4: LocalTensor | None = None


class MrgSort4Info(NamedTuple):
    """The four lists' lengths in pairs, and which take part: `valid_bit` is 3, 7 or 15."""

    element_lengths: Sequence[int]
    if_exhausted_suspension: bool = False  #: stop as soon as one list has run out
    valid_bit: int = 15
    repeat_times: int = 1


def sort32(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_time: int) -> None:
    """Sort each 32 scores of `src0`, and write them as pairs with their indices from `src1`."""
    core = calling_core()
    core.execute(decoded(core, _decode_sort32, dst, src0, src1, repeat_time))


def _decode_sort32(
    core: Core, dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeats: int
) -> Instruction:
    call, has_values = MoveDecoder(core, "sort32"), core.values
    dtype = call.require_types(FLOATS, dst=dst, src0=src0)
    call.require_types([dtypes.uint32], src1=src1)
    count, size = whole("`repeat_time`", repeats, 0, MOST_8_BITS) * GROUP, dtype.itemsize
    groups, data = np.arange(count).reshape(-1, GROUP), call.layout.bytes
    scores, indices = call.places(src0, groups, size), call.places(src1, groups, 4)
    targets = call.places(dst, groups, PAIR_BYTES, writes=True)

    def move(row: int, memory: Array) -> None:
        order = np.argsort(-data[row].view(dtype.dtype)[scores], axis=1, kind="stable")
        low, high = memory.view(f"u{size}")[scores], memory.view(np.uint32)[indices]
        pairs = high.astype(np.uint64) << 32 | low
        memory.view(np.uint64)[targets] = np.take_along_axis(pairs, order, axis=1)

    def flow(row: int, marks: Array) -> None:
        is_guess = marks.view(f"u{size}")[scores].any(axis=1)
        _pass_marks(move if has_values else None, targets, is_guess, row, marks)

    return call.done(move, "extreme", count * PAIR_BYTES, flow)


class _Merge(NamedTuple):
    dst: LocalTensor
    lists: tuple[LocalTensor, ...]
    lengths: tuple[int, ...]
    repeats: int


def mrg_sort(dst: LocalTensor, sort_list: MrgSortSrcList, params: MrgSort4Info, *more: Any) -> None:
    """Merge two to four sorted lists. Each further repeat moves on by their total length."""
    core = calling_core()
    if more:
        raise NotModelled("mrg_sort with sorted_num is not modelled. Pass a MrgSort4Info.")
    merge = _checked(dst, sort_list, params)
    taken: Any = merge.lengths
    if params.if_exhausted_suspension:  # the data decide how much is written
        taken = _taken_until_one_ends(core, merge)
    count = None if taken is UNKNOWN else sum(taken)
    core.execute(decoded(core, _decode_merge, merge, count))
    counts = [UNKNOWN] * _WAYS if taken is UNKNOWN else [*taken, 0, 0][:_WAYS]
    core.registers.results["mrg_sort"] = counts


def get_mrg_sort_result() -> tuple[int, ...]:
    """How many pairs the last `mrg_sort` took from each of its four lists."""
    counts = calling_core().registers.results.get("mrg_sort", [0] * _WAYS)
    return tuple(run_time(count, dtypes.uint16) for count in counts)


def _checked(dst: LocalTensor, sort_list: MrgSortSrcList, params: MrgSort4Info) -> _Merge:
    ways = _LISTS_OF_BITS.get(whole("`valid_bit`", params.valid_bit), 0)
    lists: Any = sort_list[1 : 1 + ways]
    if not ways or None in lists or len(params.element_lengths) < ways:
        raise BadArgument(
            f"`valid_bit` of `mrg_sort` is {params.valid_bit}.",
            "Make it 3, 7 or 15, and give two, three or four lists with their lengths.",
        )
    lengths = [whole("A list's length", n, 0, _LONGEST_LIST) for n in params.element_lengths[:ways]]
    repeats = whole("`repeat_times`", params.repeat_times, 0, MOST_8_BITS)
    if repeats > 1 and (lengths != lengths[:1] * _WAYS or params.if_exhausted_suspension):
        raise BadArgument(
            f"`mrg_sort` is given {repeats} repeats, but only a merge of four lists of one "
            f"length, with no suspension, can repeat.",
            "Make one call for each merge.",
        )
    return _Merge(dst, lists, tuple(lengths), repeats)


def _sources(core: Core, merge: _Merge, call: MoveDecoder | None = None) -> list[Array]:
    """The pairs of each list, with a row for each repeat."""
    call = call or MoveDecoder(core, "mrg_sort")
    starts, places = np.arange(merge.repeats)[:, None] * sum(merge.lengths), []
    for tensor, length in zip(merge.lists, merge.lengths, strict=True):
        call.require_types(FLOATS, dst=merge.dst, sort_list=tensor)
        places.append(call.places(tensor, starts + np.arange(length), PAIR_BYTES, align=PAIR_BYTES))
    return places


def _scores(memory: Array, pairs: Array, dtype: Any) -> Array:
    scores: Array = memory.view(dtype)[pairs * (PAIR_BYTES // np.dtype(dtype).itemsize)]
    return scores


def _merged_order(memory: Array, sources: list[Array], dtype: DataType) -> Array:
    """A pair cannot pass the one before it, even in a list that is not sorted."""
    ranks = [np.fmin.accumulate(_scores(memory, s, dtype.dtype), axis=1) for s in sources]
    return np.argsort(-np.hstack(ranks), axis=1, kind="stable")


def _taken_until_one_ends(core: Core, merge: _Merge) -> Any:
    sources = decoded(core, _sources, merge)
    if not is_known(core, np.hstack(sources), PAIR_BYTES):
        return UNKNOWN
    order = _merged_order(core.ub.bytes, sources, merge.dst.dtype).ravel()
    is_last = np.isin(order, np.cumsum(merge.lengths) - 1)
    taken = order[: is_last.argmax() + 1] if order.size else order
    owners = np.arange(len(sources)).repeat(merge.lengths)
    return np.bincount(owners[taken], minlength=len(sources)).tolist()


def _decode_merge(core: Core, merge: _Merge, count: int | None) -> Instruction:
    call, has_values, dtype = MoveDecoder(core, "mrg_sort"), core.values, merge.dst.dtype
    sources, data = _sources(core, merge, call), call.layout.bytes
    pairs = np.hstack(sources)
    written = np.arange(pairs.size).reshape(pairs.shape)[:, :count]
    targets = call.places(merge.dst, written, PAIR_BYTES, writes=True)
    call.forbid_overlap()

    def move(row: int, memory: Array) -> None:
        order = _merged_order(data[row], sources, dtype)[:, :count]
        moving(targets, np.take_along_axis(pairs, order, axis=1), PAIR_BYTES)(row, memory)

    def flow(row: int, marks: Array) -> None:
        is_guess = _scores(marks, pairs, f"u{dtype.itemsize}").any(axis=1)
        _pass_marks(move if has_values else None, targets, is_guess, row, marks)

    return call.done(move, "extreme", targets.size * PAIR_BYTES, flow)


def _pass_marks(move: Move | None, targets: Array, is_guess: Any, row: int, marks: Array) -> None:
    """A leftover index goes with its pair. A leftover score spoils its whole repeat."""
    pairs = marks.reshape(-1, PAIR_BYTES)
    if move is None:  # without values the order is unknown, so only what is certain is marked
        pairs[targets] = 0
    else:
        move(row, marks)
    pairs[targets[is_guess]] = MARKED


def sort(
    dst: LocalTensor,
    concat: LocalTensor,
    index: LocalTensor,
    tmp: LocalTensor,
    repeat_time: int,
    is_full_sort: bool = False,
) -> None:
    """`sort32`; and then, if `is_full_sort`, merges into one list. `tmp` is as long as `dst`."""
    core = calling_core()
    with core.as_one_call():
        sort32(dst, core.registers.labels.get(("concat", concat), concat), index, repeat_time)
        count, length = whole("`repeat_time`", repeat_time) * GROUP, GROUP
        while is_full_sort and length < count:
            core.barrier(V)
            data_copy(tmp, dst, count * PAIR_BYTES // dst.dtype.itemsize)
            core.barrier(V)
            _merge_in_fours(dst, tmp, count, length)
            length *= _WAYS


def _merge_in_fours(dst: LocalTensor, src: LocalTensor, count: int, length: int) -> None:
    """`src` and `dst` both hold `count` pairs, in sorted lists of `length`."""
    width = PAIR_BYTES // dst.dtype.itemsize
    repeats, rest = divmod(count, _WAYS * length)
    tail = [min(length, rest - start) for start in range(0, rest, length)]
    for first, lengths, times in ((0, [length] * _WAYS, repeats), (count - rest, tail, 1)):
        if times and len(lengths) > 1:
            lists = [src[(first + way * length) * width :] for way in range(len(lengths))]
            params = MrgSort4Info(lengths, False, 2 ** len(lengths) - 1, times)
            mrg_sort(dst[first * width :], MrgSortSrcList(dst.dtype, *lists), params)
