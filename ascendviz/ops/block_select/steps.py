"""Small steps that all of the kernel's phases use."""

from ascendviz import asc
from ascendviz.ops.block_select.plan import Plan
from ascendviz.ops.kernel_helpers import load, order, store

INPUT_IDS = 0, 1  # the flag ids of the pooling's two input buffers
OTHER_ID = 2  # for every other flag


def begin(phase: str, plan: Plan, buffer: asc.TBuf) -> dict[str, asc.LocalTensor]:
    """Wait until the last phase is done with the buffer, and lay this one's tensors over it."""
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    return {
        name: buffer.get_with_offset(place.size // dtype.itemsize, place.start, dtype)
        for name, (place, dtype) in plan.overlay(phase).items()
    }


def wait_for_v() -> None:
    """Make the next load wait for V, which may still be using the tensor that it overwrites."""
    order(asc.HardEvent.V_MTE2, OTHER_ID)


def load_for_v(dst: asc.LocalTensor, src: asc.GlobalTensor, width: int, **rows: int) -> None:
    """`load`, and make V wait for it."""
    load(dst.reinterpret_cast(src.dtype), src, width, **rows)
    order(asc.HardEvent.MTE2_V, OTHER_ID)


def store_from_v(dst: asc.GlobalTensor, src: asc.LocalTensor, width: int, **rows: int) -> None:
    """`store` what V has made. V then waits, so that it may use `src` again."""
    order(asc.HardEvent.V_MTE3, OTHER_ID)
    store(dst, src.reinterpret_cast(dst.dtype), width, **rows)
    order(asc.HardEvent.MTE3_V, OTHER_ID)


def fold(table: asc.LocalTensor, rows: int, width: int) -> None:
    """Add all rows into the first: the second half onto the first half, again and again."""
    while rows > 1:
        half = rows // 2
        rows -= half  # with an odd number, the middle row stays for the next time
        asc.add(table, table, table[rows * width :], half * width)
