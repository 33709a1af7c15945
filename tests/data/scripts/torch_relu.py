"""Correct: torch tensors, written in place."""

import asc
import asc.lib.runtime as rt
import torch


@asc.jit
def relu(x: asc.GlobalAddress, z: asc.GlobalAddress, length: asc.ConstExpr[int]):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + asc.get_block_idx() * length)
    z_gm.set_global_buffer(z + asc.get_block_idx() * length)
    tile = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, length)
    asc.data_copy(tile, x_gm, length)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.relu(tile, tile, length)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, tile, length)


x = torch.linspace(-1, 1, 1024, dtype=torch.float16).reshape(4, 256)
z = torch.empty_like(x)
relu[4, rt.current_stream()](x, z, 256)
assert torch.equal(z, torch.relu(x))
