"""`bilinear_interpolation`, in the steps of CANN's header for it on this chip."""

from collections.abc import Sequence

from ascendviz.asc.decode import Decoder
from ascendviz.asc.dtypes import float16, whole
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.elementwise import add, adds, mul
from ascendviz.asc.vector.params import (
    MOST_8_BITS,
    BinaryRepeatParams,
    BrcbRepeatParams,
    GatherRepeatParams,
    UnaryRepeatParams,
)
from ascendviz.asc.vector.selection import brcb, gatherb
from ascendviz.model.core import calling_core
from ascendviz.model.record import V

__all__ = ["bilinear_interpolation"]

_LANES, _PER_BLOCK = 128, 16  # of float16


def bilinear_interpolation(
    dst: LocalTensor,
    src0: LocalTensor,
    src0_offset: LocalTensor,
    src1: LocalTensor,
    mask: int | Sequence[int],
    h_repeat: int,
    repeat_mode: bool,
    dst_blk_stride: int,
    v_r_offset: int,
    v_repeat: int,
    shared_tmp_buffer: LocalTensor,
) -> None:
    """`v_repeat` weighted sums, each of `h_repeat` rows of 8 blocks that `src0_offset` picks.

    `src1` has a weight for each row or, if `repeat_mode`, for each block. The scratch holds all the
    rows, and then a block for every element of `src1`.
    """
    core = calling_core()
    Decoder(core, "bilinear_interpolation").require_types([float16], dst=dst, src0=src0, src1=src1)
    terms, sums = whole("`h_repeat`", h_repeat, 1, MOST_8_BITS), whole("`v_repeat`", v_repeat, 1)
    rows = shared_tmp_buffer.reinterpret_cast(float16)
    weights = rows[terms * sums * _LANES :]
    by_row = BinaryRepeatParams(src0_blk_stride=0, src0_rep_stride=1)
    weighting = BinaryRepeatParams() if repeat_mode else by_row
    totalling = BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
    placing = UnaryRepeatParams(dst_blk_stride, 1, v_r_offset // _PER_BLOCK, 8 * terms)
    with core.as_one_call():
        gatherb(rows, src0, src0_offset, terms * sums, GatherRepeatParams())
        brcb(weights, src1, (src1.end - src1.offset) // _PER_BLOCK, BrcbRepeatParams())
        core.barrier(V)
        mul(rows, weights, rows, _LANES, terms * sums, weighting)
        core.barrier(V)
        for total in (rows[number * terms * _LANES :] for number in range(sums)):
            add(total, total[_LANES:], total, mask, terms - 1, totalling)
        core.barrier(V)
        adds(dst, rows, 0, mask, sums, placing)
