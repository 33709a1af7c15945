from copies import load, smaller, store

from ascendviz import asc
from ascendviz.tiling import ceil_div


def total_tiling(length, chip):
    tile = 8192
    return min(chip.vector_cores, ceil_div(length, tile)), tile


@asc.jit
def total(x, z, length, tile):
    pipe, space = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, tile * 4)
    pipe.init_buffer(outputs, 1, 32)
    pipe.init_buffer(space, 2 * tile * 4)
    sums = space.get(asc.float32)
    asc.duplicate(sums, 0.0, tile)
    for start in range(asc.get_block_idx() * tile, length, asc.get_block_num() * tile):
        count = smaller(tile, length - start)
        held = inputs.alloc_tensor(asc.float32)
        load(held, x + start, 1, count, count, tile)
        inputs.enque(held)

        held = inputs.deque(asc.float32)
        asc.add(sums, sums, held, count)
        inputs.free_tensor(held)

    result = outputs.alloc_tensor(asc.float32)
    asc.reduce_sum(result, sums, sums[tile:], tile)
    outputs.enque(result)
    result = outputs.deque(asc.float32)
    asc.set_atomic_add(asc.float32)
    store(z, result, 1, 1, 1, 8)
    asc.set_atomic_none()
    outputs.free_tensor(result)
