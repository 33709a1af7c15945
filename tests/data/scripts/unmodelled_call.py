"""Faulty here: pyasc has this call, and the model does not. The script catches the exception."""

import asc
import numpy as np


@asc.jit
def turn(x: asc.GlobalAddress, z: asc.GlobalAddress, length: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * length)
    z_gm.set_global_buffer(z + asc.get_block_idx() * length)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, length)
    asc.data_copy(tile, x_gm, length)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.rp_sort16(tile, tile, 1)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, tile, length)


x, z = np.ones(256, np.float16), np.zeros(256, np.float16)
try:
    turn[1](x, z, 256)
except Exception:
    print("Never mind.")
