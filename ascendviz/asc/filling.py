"""Calls that fill a tensor. pyasc lacks them; C++ kernels use them often.

Each takes the steps that CANN's headers take: ``kernel_operator_common_intf_impl.h``,
``init_global_memory_v220_impl.h`` and ``arithprogression_common_impl.h``.
"""

from ascendviz.asc.copies import DataCopyExtParams, data_copy_pad
from ascendviz.asc.decode import Decoder
from ascendviz.asc.dtypes import NUMBERS, float32, to_scalar, whole
from ascendviz.asc.tensors import GlobalTensor, LocalTensor, store_scalar
from ascendviz.asc.tpipe import get_tpipe_ptr
from ascendviz.asc.vector.elementwise import adds, duplicate
from ascendviz.asc.vector.params import MOST_8_BITS
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.core import Core, calling_core
from ascendviz.model.record import MTE3, S, V
from ascendviz.tiling import round_up

__all__ = ["arith_progression", "init_global_memory", "init_output"]


def init_output(dst: GlobalTensor, size: int, value: float = 0) -> None:
    """Fill `size` elements of GM, from the UB that the `TPipe` has not given out. An extension.

    The stores are still running when it returns. A cube core does nothing.
    """
    _fill(calling_core(), dst, size, value, MOST_8_BITS * BLOCK_BYTES)


def init_global_memory(dst: GlobalTensor, size: int, value: float) -> None:
    """As `init_output`, in longer pieces, and then a barrier on MTE3. An extension."""
    core = calling_core()
    _fill(core, dst, size, value, MOST_8_BITS * REPEAT_BYTES)
    if not core.is_cube:
        core.barrier(MTE3)


def _fill(core: Core, dst: GlobalTensor, size: int, value: float, most_bytes: int) -> None:
    size, itemsize = whole("`size`", size, 0, 2**62), dst.dtype.itemsize
    if core.is_cube:
        return
    with core.as_one_call():
        piece = get_tpipe_ptr()._spare(core, dst.dtype, most_bytes)
        length = (piece.end - piece.offset) // itemsize
        if core.auto_sync and core.registers.results.get("fill"):
            core.order(MTE3, V)  # the last fill may still be reading it
        core.registers.results["fill"] = True
        duplicate(piece, value, length)
        core.order(V, MTE3)
        for start in range(0, size, length):
            params = DataCopyExtParams(1, min(length, size - start) * itemsize)
            data_copy_pad(dst[start:], piece, params)


def arith_progression(dst: LocalTensor, first_value: float, diff_value: float, count: int) -> None:
    """``dst[i] = first_value + i * diff_value``. An extension.

    The scalar unit writes the first block. The vector unit adds on from there in whole blocks, so
    rounding errors add up, and it may write past `count`.
    """
    core = calling_core()
    dtype = Decoder(core, "arith_progression").require_types(NUMBERS, dst=dst)
    count, per_block = whole("`count`", count), BLOCK_BYTES // dtype.itemsize
    first, step = to_scalar(first_value, dtype), to_scalar(diff_value, dtype)
    if core.is_cube:
        return
    if dtype.is_float():
        first, step = to_scalar(first, float32), to_scalar(step, float32)
    if count <= per_block:
        core.order(V, S)
    for i in range(min(count, per_block)):
        store_scalar(core, "arith_progression", dst[i:], to_scalar(first + step * i, dtype))
    core.order(S, V)

    per_repeat, end, done = REPEAT_BYTES // dtype.itemsize, round_up(count, per_block), per_block
    with core.as_one_call():
        while done < end:
            back = per_block if done < per_repeat else per_repeat
            core.barrier(V)
            adds(dst[done:], dst[done - back :], step * back, min(back, end - done))
            done += back
        core.barrier(V)
