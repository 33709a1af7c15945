"""Correct: z = x + y through queues, with helpers and a command line of its own."""

import argparse

import asc
import asc.lib.runtime as rt
import asc.runtime.config as config
import numpy as np

SLOTS = 2


@asc.jit
def fetch(queue: asc.TQue, source: asc.GlobalTensor, start: int, tile: asc.ConstExpr[int]):
    local = queue.alloc_tensor(source.dtype)
    asc.data_copy(local, source[start:], count=tile)
    queue.enque(local)


@asc.jit(always_compile=True)
def add(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    z: asc.GlobalAddress,
    share: int,
    tile: asc.ConstExpr[int],
):
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    first = asc.get_block_idx() * share
    x_gm.set_global_buffer(x + first, share)
    y_gm.set_global_buffer(y + first, share)
    z_gm.set_global_buffer(z + first, share)
    pipe = asc.TPipe()
    xs, ys = asc.TQue(asc.TPosition.VECIN, SLOTS), asc.TQue(asc.TPosition.VECIN, SLOTS)
    zs = asc.TQue(asc.TPosition.VECOUT, SLOTS)
    pipe.init_buffer(xs, SLOTS, tile * x.dtype.sizeof())
    pipe.init_buffer(ys, SLOTS, tile * y.dtype.sizeof())
    pipe.init_buffer(zs, SLOTS, tile * z.dtype.sizeof())
    for start in range(0, share, tile):
        fetch(xs, x_gm, start, tile)
        fetch(ys, y_gm, start, tile)
        left, right, total = xs.deque(x.dtype), ys.deque(y.dtype), zs.alloc_tensor(z.dtype)
        asc.add(total, left, right, count=tile)
        zs.enque(total)
        xs.free_tensor(left)
        ys.free_tensor(right)
        done = zs.deque(z.dtype)
        asc.data_copy(z_gm[start:], done, count=tile)
        zs.free_tensor(done)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("-r", type=config.Backend, default="Model")
    parser.add_argument("-v", type=config.Platform)
    parser.add_argument("--cores", type=int, default=8)
    parser.add_argument("--tile", type=int, default=256)
    given = parser.parse_args()
    config.set_platform(given.r, given.v)
    x, y = np.random.default_rng(0).random((2, given.cores * 4 * given.tile), np.float32)
    z = np.zeros_like(x)
    add[given.cores, rt.current_stream()](x, y, z, 4 * given.tile, given.tile)
    rt.synchronize()
    assert np.array_equal(z, x + y)
    print("The sums are right.")
