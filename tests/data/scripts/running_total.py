"""Correct: a scalar loop, written as pyasc needs a changing variable to be."""

import asc
import numpy as np

VERBOSE = False


@asc.jit
def running_total(x: asc.GlobalAddress, z: asc.GlobalAddress, length: int, most: int):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    z_gm.set_global_buffer(z)
    total = asc.number(0, asc.int32)
    for index in asc.range(length):
        total += x_gm.get_value(index)
        z_gm.set_value(index, total if total < most else most)
        if VERBOSE:
            print(total)


x, z = np.arange(20, dtype=np.int32), np.zeros(20, np.int32)
running_total[1](x, z, 20, 100)
assert np.array_equal(z, np.minimum(x.cumsum(), 100))
