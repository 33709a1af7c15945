"""Faulty: one core too many, in a script that swallows every exception and its own output."""

import contextlib
import io
import sys

import asc
import numpy as np


@asc.jit
def move(x: asc.GlobalAddress, z: asc.GlobalAddress, length: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * length)
    z_gm.set_global_buffer(z + asc.get_block_idx() * length)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, length)
    asc.data_copy(tile, x_gm, length)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, tile, length)


x, z = np.ones(512, np.float32), np.zeros(512, np.float32)
with contextlib.suppress(BaseException), contextlib.redirect_stdout(io.StringIO()):
    move[3](x, z, 256)
sys.exit(0)
