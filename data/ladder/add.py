from copies import load, smaller, store

from ascendviz import asc
from ascendviz.tiling import ceil_div, round_up


def add_tiling(length, chip):
    share = round_up(ceil_div(length, chip.vector_cores), 8)
    return ceil_div(length, share), share, 4096


@asc.jit
def add(x, y, z, length, share, tile):
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, 2 * tile * 4)  # a tile of x, then a tile of y
    pipe.init_buffer(outputs, 2, tile * 4)
    first = asc.get_block_idx() * share
    end = smaller(first + share, length)
    for start in range(first, end, tile):
        count = smaller(tile, end - start)
        both = inputs.alloc_tensor(asc.float32)
        load(both, x + start, 1, count, count, tile)
        load(both[tile:], y + start, 1, count, count, tile)
        inputs.enque(both)

        both, result = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        asc.add(result, both, both[tile:], count)
        inputs.free_tensor(both)
        outputs.enque(result)

        result = outputs.deque(asc.float32)
        store(z + start, result, 1, count, count, tile)
        outputs.free_tensor(result)
