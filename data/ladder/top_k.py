from copies import load, store

from ascendviz import asc
from ascendviz.tiling import round_up


def top_k_tiling(rows, columns, k, chip):
    return min(chip.vector_cores, rows), round_up(columns, 32)


@asc.jit
def top_k(x, z, rows, columns, k, width):
    pipe, space = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, width * 4)
    pipe.init_buffer(outputs, 2, 64 * 4)
    pipe.init_buffer(space, 6 * width * 4)
    scores = space.get(asc.float32)
    places = scores[width:].reinterpret_cast(asc.int32)
    pairs, scratch = scores[2 * width :], scores[4 * width :]
    asc.duplicate(scores, -3e38, width)  # what stays past the end of a row sorts last
    asc.create_vec_index(places, 0, width)
    odd_words = asc.GatherMaskParams(1, (k + 31) // 32, 8, 0)  # a repeat is 32 pairs
    for row in range(asc.get_block_idx(), rows, asc.get_block_num()):
        held = inputs.alloc_tensor(asc.float32)
        load(held, x + row * columns, 1, columns, columns, width)
        inputs.enque(held)

        held, result = inputs.deque(asc.float32), outputs.alloc_tensor(asc.int32)
        asc.adds(scores, held, 0.0, columns)
        inputs.free_tensor(held)
        asc.sort(pairs, scores, places.reinterpret_cast(asc.uint32), scratch, width // 32, True)
        asc.gather_mask(result, pairs.reinterpret_cast(asc.int32), 2, False, 0, odd_words)
        outputs.enque(result)

        result = outputs.deque(asc.int32)
        store(z + row * k, result, 1, k, k, 64)
        outputs.free_tensor(result)
