"""Correct: max(x * x + x, 0), and then each pair's sum over the first half."""

import asc
import numpy as np


@asc.jit
def pairs(x: asc.GlobalAddress, z: asc.GlobalAddress, length: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * length)
    z_gm.set_global_buffer(z + asc.get_block_idx() * length)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, length)
    asc.data_copy(tile, x_gm, length)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.fused_mul_add_relu(tile, tile, tile, length)
    asc.pair_reduce_sum(tile, tile, 1, length, 1, 1, 8)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, tile, length)


x, z = np.arange(-32, 32, dtype=np.float32) / 4, np.zeros(64, np.float32)
pairs[1](x, z, 64)
assert np.array_equal(z[:32], np.maximum(x * x + x, 0).reshape(32, 2).sum(axis=1))
