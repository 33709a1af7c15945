"""Correct: the sum of each row of 64, in two types, so two launches."""

import asc
import numpy as np


@asc.jit
def bytes_for(elements: int, itemsize: int):
    return elements * itemsize


@asc.jit
def row_sums(x: asc.GlobalAddress, values: asc.GlobalAddress, rows: asc.ConstExpr[int]):
    x_gm, sums_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    sums_gm.set_global_buffer(values)
    pipe, size = asc.TPipe(), x.dtype.sizeof()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 1, bytes_for(rows * 64, size))
    pipe.init_buffer(outputs, 1, bytes_for(rows, size))
    tile = inputs.alloc_tensor(x.dtype)
    asc.data_copy(tile, x_gm, rows * 64)
    inputs.enque(tile)
    tile, sums = inputs.deque(x.dtype), outputs.alloc_tensor(x.dtype)
    asc.repeat_reduce_sum(sums, tile, rows, 64, 0, 1, 1, -(-64 * size // 32))
    outputs.enque(sums)
    inputs.free_tensor(tile)
    sums = outputs.deque(x.dtype)
    asc.data_copy(sums_gm, sums, rows)
    outputs.free_tensor(sums)


for dtype in (np.float16, np.float32):
    x = np.random.default_rng(0).integers(0, 9, (16, 64)).astype(dtype)
    sums = np.zeros(16, dtype)
    assert bytes_for(16, sums.itemsize) == sums.nbytes
    row_sums[1](x, values=sums, rows=16)
    assert np.array_equal(sums, x.sum(axis=1))
