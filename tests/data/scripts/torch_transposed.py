"""Faulty: a transposed tensor, whose bytes are not in the order that it shows."""

import asc
import torch


@asc.jit
def move(x: asc.GlobalAddress, z: asc.GlobalAddress, length: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * length)
    z_gm.set_global_buffer(z + asc.get_block_idx() * length)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, length)
    asc.data_copy(tile, x_gm, length)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, tile, length)


x = torch.ones(16, 32).T
move[2](x, torch.empty(32, 16), 256)
