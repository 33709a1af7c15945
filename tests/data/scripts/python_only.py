"""Faulty under pyasc: it is right as Python, but would not compile, or would drop the tail."""

import asc
import numpy as np


@asc.jit
def tiles_in(length: int):
    return -(-length // 8)


@asc.jit
def tile_lengths(z: asc.GlobalAddress, length: int):
    z_gm = asc.GlobalTensor()
    z_gm.set_global_buffer(z)
    for tile in range(tiles_in(length)):
        if tile == 4:
            break
        z_gm.set_value(tile, min(8, length - 8 * tile))


z = np.zeros(4, np.int32)
tile_lengths[1](z, 20)
assert z.tolist() == [8, 8, 4, 0]
