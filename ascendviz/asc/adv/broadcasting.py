"""Repeating a row downwards, or a column to the right.

The rules are from hicann/asc-devkit, ``Broadcast.md``.
"""

import math
from collections.abc import Sequence

from ascendviz.asc import vector
from ascendviz.asc.adv.composing import LibraryCall, batches, library_call
from ascendviz.asc.adv.rows import Rows, Table
from ascendviz.asc.dtypes import int8, uint8, uint16
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.elementwise import MOVABLE
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.findings import BadArgument, NotModelled


def broadcast(
    dst: LocalTensor,
    src: LocalTensor,
    dst_shape: Sequence[int],
    src_shape: Sequence[int],
    axis: int,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """Repeat `src` along `axis`, where its length is 1. It has one or two axes. An extension."""
    with library_call("broadcast", temp_buffer) as call:
        dtype = call.common_type([*MOVABLE, int8, uint8], dst=dst, src=src)
        wanted = tuple(call.number("dst_shape", length) for length in dst_shape)
        given = tuple(call.number("src_shape", length) for length in src_shape)
        _check_shapes(wanted, given, call.number("axis", axis, most=1))
        call.uses(math.prod(wanted), dst=dst)
        call.uses(math.prod(given), src=src)
        call.keep_apart("dst", "src")
        if math.prod(wanted) == 0:
            return
        if given == wanted:
            _repeat_row(call, dst, src, 1, math.prod(wanted))
        elif math.prod(given) == 1:
            _repeat_column(call, dst, src, 1, math.prod(wanted))
        elif axis == 0:
            _repeat_row(call, dst, src, wanted[0], call.row_length("src_shape", wanted[1], dtype))
        else:
            _repeat_column(call, dst, src, *wanted)


def _check_shapes(wanted: tuple[int, ...], given: tuple[int, ...], axis: int) -> None:
    narrowed = tuple(1 if number == axis else length for number, length in enumerate(wanted))
    is_one_value = math.prod(given) == 1
    if len(given) != len(wanted) or len(wanted) not in (1, 2):
        problem = "Both shapes must have one axis, or both two."
    elif given in (wanted, narrowed) or is_one_value:
        return
    else:
        problem = f"Along axis {axis}, the source must have shape {narrowed}."
    raise BadArgument(f"`broadcast` cannot make shape {wanted} from {given}.", problem)


def _repeat_row(
    call: LibraryCall, dst: LocalTensor, src: LocalTensor, height: int, width: int
) -> None:
    if dst.dtype.itemsize == 1:  # the vector unit moves at least two bytes in a lane
        dst, src = dst.reinterpret_cast(uint16), src.reinterpret_cast(uint16)
        width = math.ceil(width / 2)
    done = 1 if dst.offset == src.offset else 0  # in place, the first row is already there
    Table(call, height - done, width).convert(Rows(dst, width).from_row(done), Rows(src, 0))


def _repeat_column(
    call: LibraryCall, dst: LocalTensor, src: LocalTensor, height: int, width: int
) -> None:
    if dst.dtype.itemsize == 1:
        raise NotModelled(f"broadcast of a column of {dst.dtype} is not modelled.")
    per_block = BLOCK_BYTES // dst.dtype.itemsize
    size, (values, blocks) = call.scratch(
        height, per_block, lambda rows: [rows, rows * per_block], dst.dtype
    )
    # The last rows go first, so that a call in place overwrites no value before it is read.
    for first, rows in reversed(batches(height, size)):
        # `brcb` reads 8 values at a time, which could be past the end of the source.
        Table(call, 1, rows).convert(Rows(values, 0), Rows(src[first], 0))
        spread = Table(call, rows, width).spread(blocks, values)
        if width % per_block == 0:
            Table(call, rows, width).convert(Rows(dst, width).from_row(first), spread)
        else:
            for row in range(rows):
                _fill(call, dst, (first + row) * width, width, spread.from_row(row))


def _fill(call: LibraryCall, dst: LocalTensor, start: int, count: int, value: Rows) -> None:
    """An instruction starts at a whole block, so a mask picks the lanes in the first one."""
    skipped = start % value.pitch
    head = min(count, value.pitch - skipped) if skipped else 0
    if head:
        mask, params = [(2**head - 1) << skipped, 0], vector.CopyRepeatParams(1, 1)
        call.run(vector.copy, dst[start - skipped], value.tensor, mask, 1, params)
    Table(call, 1, count - head).convert(Rows(dst[start + head], 0), value)
