from by_rows import exp_of_difference, row_max, row_sum
from copies import load, smaller, store

from ascendviz import asc
from ascendviz.tiling import ceil_div, round_down, round_up


def softmax_tiling(rows, columns, chip):
    pitch = round_up(columns, 8)
    height = min(128, round_down(8192 // pitch, 8))  # the rows in a tile
    return min(chip.vector_cores, ceil_div(rows, height)), height, pitch


@asc.jit
def softmax(x, z, rows, columns, height, pitch):
    pipe, space = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, height * pitch * 4)
    pipe.init_buffer(outputs, 2, height * pitch * 4)
    pipe.init_buffer(space, height * 80 * 4)
    spread = space.get(asc.float32)
    scratch = spread[8 * height :]
    asc.duplicate(spread, 0.0, height * 80)  # brcb reads whole eights
    with_spread = asc.BinaryRepeatParams(1, 1, 0, pitch // 8, pitch // 8, 1)
    for top in range(asc.get_block_idx() * height, rows, asc.get_block_num() * height):
        count = smaller(height, rows - top)
        tile = inputs.alloc_tensor(asc.float32)
        load(tile, x + top * columns, count, columns, columns, pitch)
        inputs.enque(tile)

        tile, result = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        row_max(spread, tile, scratch, count, columns, pitch)
        exp_of_difference(tile, spread, count, columns, pitch)
        row_sum(spread, tile, scratch, count, columns, pitch)
        for left in range(0, columns, 64):
            lanes = smaller(64, columns - left)
            asc.div(result[left:], tile[left:], spread, lanes, count, with_spread)
        inputs.free_tensor(tile)
        outputs.enque(result)

        result = outputs.deque(asc.float32)
        store(z + top * columns, result, count, columns, columns, pitch)
        outputs.free_tensor(result)
