from copies import load, smaller, store
from online import take_in
from product import cube_queues, multiply, write_out

from ascendviz import asc
from ascendviz.tiling import ceil_div

SCORED, WEIGHTED, MIXED = 0, 1, 2  # the flags: S is in GM, P is in GM, and P @ V is in GM
HEAD, BAND, PART = 64, 128, 64  # a head's size; the queries of an AI Core, and of a vector core
ROOM = 65_536  # the elements of each workspace that belong to one AI Core


def attention_tiling(queries, keys, chip):
    return min(chip.cube_cores, ceil_div(queries, BAND)), 256


@asc.jit
def cube_side(q, kt, v, floats, halves, queries, keys, step):
    queues = cube_queues(asc.TPipe())
    for top in range(asc.get_block_idx() * BAND, queries, asc.get_block_num() * BAND):
        rows = smaller(BAND, queries - top)
        for left in range(0, keys, step):
            width = smaller(step, keys - left)
            multiply(queues, q + top * HEAD, kt + left, rows, width, HEAD, HEAD, keys)
            write_out(queues, floats, rows, width, step)
            asc.cross_core_set_flag(SCORED, 2, asc.PipeID.PIPE_FIX)

            asc.cross_core_wait_flag(WEIGHTED, 2, asc.PipeID.PIPE_S)
            multiply(queues, halves, v + left * HEAD, rows, HEAD, width, step, HEAD)
            write_out(queues, floats + BAND * step, rows, HEAD, HEAD)
            asc.cross_core_set_flag(MIXED, 2, asc.PipeID.PIPE_FIX)


@asc.jit
def vector_side(z, floats, halves, queries, keys, step):
    pipe, space = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 1, PART * step * 4)
    pipe.init_buffer(outputs, 1, PART * step * 2)
    pipe.init_buffer(space, PART * 168 * 4)
    peak = space.get(asc.float32)
    sums, factor, mixed = peak[8 * PART :], peak[16 * PART :], peak[24 * PART :]
    scratch, with_spread = peak[88 * PART :], asc.BinaryRepeatParams(1, 1, 0, 8, 8, 1)
    skipped = asc.get_sub_block_idx() * PART  # the rows of the other vector core
    for band in range(asc.get_block_idx() // 2 * BAND, queries, asc.get_block_num() * BAND):
        rows = smaller(PART, queries - band - skipped)
        asc.duplicate(peak, -3e38, 8 * PART)
        asc.duplicate(sums, 0.0, 160 * PART)  # and all that follows it
        for left in range(0, keys, step):
            width = smaller(step, keys - left)
            asc.cross_core_wait_flag(SCORED, 2, asc.PipeID.PIPE_S)
            if rows > 0:
                tile = inputs.alloc_tensor(asc.float32)
                load(tile, floats + skipped * step, rows, width, step, step)
                inputs.enque(tile)
                tile, weights = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float16)
                take_in(peak, sums, factor, tile, scratch, rows, width, step)
                asc.cast(weights, tile, asc.RoundMode.CAST_RINT, rows * step)
                inputs.free_tensor(tile)
                outputs.enque(weights)
                weights = outputs.deque(asc.float16)
                store(halves + skipped * step, weights, rows, width, step, step)
                outputs.free_tensor(weights)
            asc.cross_core_set_flag(WEIGHTED, 2, asc.PipeID.PIPE_MTE3)

            asc.cross_core_wait_flag(MIXED, 2, asc.PipeID.PIPE_S)
            if rows > 0:
                tile = inputs.alloc_tensor(asc.float32)
                load(tile, floats + BAND * step + skipped * HEAD, rows, HEAD, HEAD, HEAD)
                inputs.enque(tile)
                asc.mul(mixed, mixed, factor, HEAD, rows, with_spread)
                tile = inputs.deque(asc.float32)
                asc.add(mixed, mixed, tile, rows * HEAD)
                inputs.free_tensor(tile)
        if rows > 0:
            result = outputs.alloc_tensor(asc.float32)
            asc.div(result, mixed, sums, HEAD, rows, with_spread)
            outputs.enque(result)
            result = outputs.deque(asc.float32)
            store(z + (band + skipped) * HEAD, result, rows, HEAD, HEAD, HEAD)
            outputs.free_tensor(result)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def attention(q, kt, v, z, floats, halves, queries, keys, step):
    if asc.ascend_is_aic():
        mine = asc.get_block_idx() * ROOM
        cube_side(q, kt, v, floats + mine, halves + mine, queries, keys, step)
    else:
        mine = asc.get_block_idx() // 2 * ROOM
        vector_side(z, floats + mine, halves + mine, queries, keys, step)
