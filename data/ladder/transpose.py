from copies import load, smaller, store

from ascendviz import asc
from ascendviz.tiling import ceil_div


def transpose_tiling(rows, columns, chip):
    side = 128  # of a square tile
    return min(chip.vector_cores, ceil_div(rows, side) * ceil_div(columns, side)), side


@asc.jit
def transpose(x, z, rows, columns, side):
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pitch = side + 16  # an odd number of blocks, against bank conflicts
    pipe.init_buffer(inputs, 2, side * pitch * 2)
    pipe.init_buffer(outputs, 2, side * pitch * 2)
    # Each repeat moves one block to the right in the source, and 16 rows down in the result.
    along = asc.TransDataTo5HDParams(False, False, side // 16, pitch, 1)
    across = asc.ceildiv(columns, side)
    for task in range(asc.get_block_idx(), asc.ceildiv(rows, side) * across, asc.get_block_num()):
        top, left = task // across * side, task % across * side
        height, width = smaller(side, rows - top), smaller(side, columns - left)
        tile = inputs.alloc_tensor(asc.float16)
        load(tile, x + top * columns + left, height, width, columns, pitch)
        inputs.enque(tile)

        tile, result = inputs.deque(asc.float16), outputs.alloc_tensor(asc.float16)
        for band in range(0, height, 16):
            sources = [tile[(band + i) * pitch :] for i in range(16)]
            targets = [result[i * pitch + band :] for i in range(16)]
            asc.trans_data_to_5hd(targets, sources, along)
        inputs.free_tensor(tile)
        outputs.enque(result)

        result = outputs.deque(asc.float16)
        store(z + left * rows + top, result, width, height, rows, pitch)
        outputs.free_tensor(result)
