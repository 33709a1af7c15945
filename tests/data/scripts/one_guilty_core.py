"""Wrong: in the second launch, one core of 40 stores its tile without waiting for it."""

import asc
import numpy as np


@asc.jit
def copy_tiles(x: asc.GlobalAddress, z: asc.GlobalAddress, guilty: int):
    core = asc.get_block_idx()
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + core * 256)
    z_gm.set_global_buffer(z + core * 256)
    tile = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 256)
    asc.data_copy(tile, x_gm, 256)
    if core != guilty:
        asc.set_flag(asc.HardEvent.MTE2_MTE3, 0)
        asc.wait_flag(asc.HardEvent.MTE2_MTE3, 0)
    asc.data_copy(z_gm, tile, 256)


x = np.ones(40 * 256, np.float32)
for guilty in (-1, 37):
    copy_tiles[40](x, np.zeros_like(x), guilty)
    print("Launched with guilty =", guilty)
