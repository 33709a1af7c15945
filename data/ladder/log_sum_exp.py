from copies import load, smaller, store
from online import take_in

from ascendviz import asc
from ascendviz.tiling import ceil_div


def log_sum_exp_tiling(rows, columns, chip):
    height, width = 64, 256  # of a tile
    return min(chip.vector_cores, ceil_div(rows, height)), height, width


@asc.jit
def log_sum_exp(x, z, rows, columns, height, width):
    pipe, space = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, height * width * 4)
    pipe.init_buffer(outputs, 1, height * 32)
    pipe.init_buffer(space, height * 104 * 4)
    peak = space.get(asc.float32)
    sums, factor, scratch = peak[8 * height :], peak[16 * height :], peak[24 * height :]
    for top in range(asc.get_block_idx() * height, rows, asc.get_block_num() * height):
        count = smaller(height, rows - top)
        asc.duplicate(peak, -3e38, 8 * height)
        asc.duplicate(sums, 0.0, 96 * height)  # and the scratch, since brcb reads whole eights
        for left in range(0, columns, width):
            across = smaller(width, columns - left)
            tile = inputs.alloc_tensor(asc.float32)
            load(tile, x + top * columns + left, count, across, columns, width)
            inputs.enque(tile)

            tile = inputs.deque(asc.float32)
            take_in(peak, sums, factor, tile, scratch, count, across, width)
            inputs.free_tensor(tile)

        result = outputs.alloc_tensor(asc.float32)
        asc.ln(sums, sums, 8 * count)
        asc.add(result, peak, sums, 8 * count)
        outputs.enque(result)
        result = outputs.deque(asc.float32)
        store(z + top, result, count, 1, 1, 8)  # the first element of each block
        outputs.free_tensor(result)
