"""Short names for calls that several kernels make.

A *pitch* is the distance from one row to the next. Here it always counts elements. The calls of
`asc` count bytes or 32-byte blocks instead, and these helpers convert.
"""

from functools import cache

from ascendviz import asc
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES

LANES = REPEAT_BYTES // 4  # float32 elements in one repeat of a vector instruction
PER_BLOCK = BLOCK_BYTES // 4  # float32 elements in one 32-byte block
CUBE_AND_VECTORS = 2  # the mode of a cross-core flag between a cube core and its two vector cores


def tensor_at(address: asc.GlobalAddress | int, dtype: asc.DataType) -> asc.GlobalTensor:
    """A tensor of `dtype` at a pointer of any type, or at a stored address."""
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(asc.pointer_cast(address, dtype))
    return tensor


def tensor_of(argument: asc.GlobalAddress) -> asc.GlobalTensor:
    """One of the kernel's arrays, as a tensor of its own type."""
    return tensor_at(argument, argument.dtype)


def order(event: asc.HardEvent, event_id: int = 0) -> None:
    """For event A_B: what follows on pipe B waits for all work so far on pipe A."""
    asc.set_flag(event, event_id)
    asc.wait_flag(event, event_id)


def load(
    dst: asc.LocalTensor,
    src: asc.GlobalTensor,
    width: int,
    rows: int = 1,
    gm_pitch: int = 0,
    ub_pitch: int = 0,
) -> None:
    """Copy `rows` of `width` elements from GM to UB. Several rows need their pitches."""
    size = src.dtype.itemsize
    gm_gap, ub_gap = _gaps(width, gm_pitch, ub_pitch, size)
    bursts = asc.DataCopyExtParams(rows, width * size, src_stride=gm_gap, dst_stride=ub_gap)
    asc.data_copy_pad(dst, src, bursts, asc.DataCopyPadExtParams(src.dtype))


def store(
    dst: asc.GlobalTensor,
    src: asc.LocalTensor,
    width: int,
    rows: int = 1,
    gm_pitch: int = 0,
    ub_pitch: int = 0,
) -> None:
    """Copy `rows` of `width` elements from UB to GM. Several rows need their pitches."""
    size = dst.dtype.itemsize
    gm_gap, ub_gap = _gaps(width, gm_pitch, ub_pitch, size)
    bursts = asc.DataCopyExtParams(rows, width * size, src_stride=ub_gap, dst_stride=gm_gap)
    asc.data_copy_pad(dst, src, bursts)


def _gaps(width: int, gm_pitch: int, ub_pitch: int, itemsize: int) -> tuple[int, int]:
    """A copy's stride is the gap between two rows: in bytes in GM, and in whole blocks in UB."""
    if not gm_pitch:
        return 0, 0
    return (gm_pitch - width) * itemsize, (ub_pitch - width) * itemsize // BLOCK_BYTES


# The rest are for float32 rows in UB, with one repeat for each row.


def max_of_rows(
    dst: asc.LocalTensor, src: asc.LocalTensor, lanes: int, rows: int, pitch: int, dst_step: int = 1
) -> None:
    """``dst[row * dst_step] = max(src[row, :lanes])``."""
    no_gaps, no_index = 1, asc.ReduceOrder.ORDER_ONLY_VALUE
    asc.whole_reduce_max(dst, src, lanes, rows, dst_step, no_gaps, pitch // PER_BLOCK, no_index)


def sum_of_rows(
    dst: asc.LocalTensor, src: asc.LocalTensor, lanes: int, rows: int, pitch: int, dst_step: int = 1
) -> None:
    """``dst[row * dst_step] = sum(src[row, :lanes])``."""
    no_gaps = 1  # the stride from block to block within a row
    asc.whole_reduce_sum(dst, src, lanes, rows, dst_step, no_gaps, pitch // PER_BLOCK)


def spread(dst: asc.LocalTensor, src: asc.LocalTensor, rows: int) -> None:
    """Fill a block of `dst` with each element of `src`. `brcb` always takes eight at a time."""
    asc.brcb(dst, src, asc.ceildiv(rows, 8), asc.BrcbRepeatParams())


@cache
def with_row_value(pitch: int) -> asc.BinaryRepeatParams:
    """Strides for ``tile[row] = tile[row] - value[row]`` and the like, after `spread`."""
    return asc.BinaryRepeatParams(
        dst_rep_stride=pitch // PER_BLOCK,
        src0_rep_stride=pitch // PER_BLOCK,
        src1_blk_stride=0,  # all lanes of a row read the same block
        src1_rep_stride=1,  # and the next row reads the next block
    )
