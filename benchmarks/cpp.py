"""C++ kernels: how long one takes to compile and to load, and its speed beside its Python twin.

Times are CPU times, of this process and of the compiler's.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import tiled_add
from measure import table

from ascendviz import asc, cpp

SOURCE = """
using namespace AscendC;
constexpr int TILE = 2048;

__global__ __aicore__ void add(__gm__ float *x, __gm__ float *y, __gm__ float *z, int tiles) {
    GlobalTensor<float> xGm, yGm, zGm;
    xGm.SetGlobalBuffer(x);
    yGm.SetGlobalBuffer(y);
    zGm.SetGlobalBuffer(z);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> xQueue, yQueue;
    TQue<TPosition::VECOUT, 1> zQueue;
    pipe.InitBuffer(xQueue, 2, TILE * 4);
    pipe.InitBuffer(yQueue, 2, TILE * 4);
    pipe.InitBuffer(zQueue, 2, TILE * 4);

    for (int64_t tile = GetBlockIdx(), cores = GetBlockNum(); tile < tiles; tile += cores) {
        auto xTile = xQueue.AllocTensor<float>(), yTile = yQueue.AllocTensor<float>();
        DataCopy(xTile, xGm[tile * TILE], TILE);
        DataCopy(yTile, yGm[tile * TILE], TILE);
        xQueue.EnQue(xTile);
        yQueue.EnQue(yTile);

        xTile = xQueue.DeQue<float>();
        yTile = yQueue.DeQue<float>();
        auto zTile = zQueue.AllocTensor<float>();
        Add(zTile, xTile, yTile, TILE);
        zQueue.EnQue(zTile);
        xQueue.FreeTensor(xTile);
        yQueue.FreeTensor(yTile);

        zTile = zQueue.DeQue<float>();
        DataCopy(zGm[tile * TILE], zTile, TILE);
        zQueue.FreeTensor(zTile);
    }
}

__global__ __aicore__ void total(__gm__ int32_t *x, __gm__ int32_t *z, int count) {
    GlobalTensor<int32_t> xGm;
    xGm.SetGlobalBuffer(x);
    int32_t sum = 0;
    for (int i = 0; i < count; i++) sum += xGm.GetValue(i);
    z[0] = sum;
}

__global__ __aicore__ void raw_total(__gm__ int32_t *x, __gm__ int32_t *z, int count) {
    int32_t sum = 0;
    for (int i = 0; i < count; i++) sum += x[i];
    z[0] = sum;
}
"""
LOAD = """
import os, sys, time
from ascendviz import cpp
spent = lambda: time.process_time() + sum(os.times()[2:4])
before = spent()
cpp.from_source(sys.argv[1])
print(spent() - before)
"""


@asc.jit
def total(x, z, count):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    z_gm.set_global_buffer(z)
    result = 0
    for i in range(count):
        result += x_gm.get_value(i)
    z_gm.set_value(0, result)


def loading():
    """Each load is in a new process."""
    steps = {
        "The first kernel after installing": SOURCE,
        "Another kernel": f"{SOURCE}// changed",
        "From the cache": SOURCE,
    }
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"ASCENDVIZ_CACHE": cache}
        rows = []
        for step, text in steps.items():
            said = subprocess.check_output([sys.executable, "-c", LOAD, text], env=environment)
            rows.append([step, f"{float(said):.3f}"])
    return table(["Loading", "Seconds"], rows)


def speed_ratio(in_cpp, in_python, blocks, *arguments):
    best = {}
    for kernel in [in_cpp, in_python] * 5:
        start = time.process_time()
        kernel[blocks](*arguments)
        best[kernel] = min(time.process_time() - start, best.get(kernel, np.inf))
    return [f"{1000 * best[in_cpp]:,.1f}", f"{best[in_python] / best[in_cpp]:.2f}"]


def running():
    module, rows = cpp.from_source(SOURCE), []
    for tiles, cores in (16, 8), (480, 48), (4000, 8):
        x, y, z = np.ones((3, tiles * tiled_add.TILE), np.float32)
        ratio = speed_ratio(module.add, tiled_add.add, cores, x, y, z, tiles)
        rows.append([f"Add, {tiles:,} tiles on {cores} cores", *ratio])
    x, z = np.ones(20_000, np.int32), np.zeros(1, np.int32)
    for name, kernel in {"GetValue": module.total, "a pointer": module.raw_total}.items():
        rows.append(
            [f"20,000 scalar reads, by {name}", *speed_ratio(kernel, total, 1, x, z, len(x))]
        )
    return table(["Kernel", "C++, ms", "Speed, as a part of its Python twin's"], rows)


def report():
    return f"{loading()}\n\n{running()}"


if __name__ == "__main__":
    print(report())
