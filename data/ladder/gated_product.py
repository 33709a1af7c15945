from copies import load, smaller, store
from product import cube_queues, multiply, write_out

from ascendviz import asc
from ascendviz.tiling import ceil_div

READY, FREE = 0, 4  # the first flag id of each kind; each slot has its own
SIDE = 128  # of a square tile


def gated_product_tiling(m, n, k, chip):
    return min(chip.cube_cores, ceil_div(m, SIDE) * ceil_div(n, SIDE)), 2


@asc.jit
def make_tiles(a, b, workspace, m, n, k, slots):
    queues, block, blocks = cube_queues(asc.TPipe()), asc.get_block_idx(), asc.get_block_num()
    across = asc.ceildiv(n, SIDE)
    for task in range(block, asc.ceildiv(m, SIDE) * across, blocks):
        top, left, slot = task // across * SIDE, task % across * SIDE, task // blocks % slots
        height, width = smaller(SIDE, m - top), smaller(SIDE, n - left)
        multiply(queues, a + top * k, b + left, height, width, k, k, n)
        if task // blocks >= slots:  # every slot starts free
            asc.cross_core_wait_flag(FREE + slot, 2, asc.PipeID.PIPE_S)
        write_out(queues, workspace + (4 * block + slot) * SIDE * SIDE, height, width, SIDE)
        asc.cross_core_set_flag(READY + slot, 2, asc.PipeID.PIPE_FIX)


@asc.jit
def gate_tiles(gate, z, workspace, m, n, slots):
    pipe, half = asc.TPipe(), SIDE * SIDE // 2
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, 2 * half * 4)  # half a tile of the product, then of the gate
    pipe.init_buffer(outputs, 2, half * 4)
    block, blocks = asc.get_block_idx() // 2, asc.get_block_num()
    skipped = asc.get_sub_block_idx() * SIDE // 2  # the rows of the other vector core
    across = asc.ceildiv(n, SIDE)
    tasks = asc.ceildiv(m, SIDE) * across
    for task in range(block, tasks, blocks):
        top, left = task // across * SIDE + skipped, task % across * SIDE
        height, width = smaller(SIDE // 2, m - top), smaller(SIDE, n - left)
        slot = task // blocks % slots
        mine = workspace + ((4 * block + slot) * SIDE + skipped) * SIDE
        asc.cross_core_wait_flag(READY + slot, 2, asc.PipeID.PIPE_S)
        if height > 0:
            both = inputs.alloc_tensor(asc.float32)
            load(both, mine, height, width, SIDE, SIDE)
            load(both[half:], gate + top * n + left, height, width, n, SIDE)
            inputs.enque(both)

            both, result = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
            asc.mul(result, both, both[half:], height * SIDE)
            inputs.free_tensor(both)
            outputs.enque(result)

            result = outputs.deque(asc.float32)
            store(z + top * n + left, result, height, width, n, SIDE)
            outputs.free_tensor(result)
        if task + slots * blocks < tasks:  # set only what will be waited for
            asc.cross_core_set_flag(FREE + slot, 2, asc.PipeID.PIPE_MTE2)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def gated_product(a, b, gate, z, workspace, m, n, k, slots):
    if asc.ascend_is_aic():
        make_tiles(a, b, workspace, m, n, k, slots)
    else:
        gate_tiles(gate, z, workspace, m, n, slots)
