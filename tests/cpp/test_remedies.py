"""The calls that a race's remedy names can be pasted into the kernel, and cure the race."""

import re

import numpy as np
import pytest
from lesson_cells import execute

import ascendviz as av
from ascendviz import asc, cpp

PYTHON = """
@asc.jit
def double(x):
    gm, pipe, queue = asc.GlobalTensor(), asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1)
    gm.set_global_buffer(x)
    pipe.init_buffer(queue, 1, 256)
    tile = queue.alloc_tensor(asc.float32)
    asc.data_copy(tile, gm, 64)
    queue.enque(tile)
    tile = queue.deque(asc.float32)
    asc.muls(tile, tile, 2.0, 64)
    %s
    asc.data_copy(gm, tile, 64)
    queue.free_tensor(tile)
"""
CPP = """
using namespace AscendC;
__global__ __vector__ void twice(__gm__ float *x) {
    GlobalTensor<float> gm;
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    gm.SetGlobalBuffer(x);
    pipe.InitBuffer(queue, 1, 256);
    auto tile = queue.AllocTensor<float>();
    DataCopy(tile, gm, 64);
    queue.EnQue(tile);
    tile = queue.DeQue<float>();
    Muls(tile, tile, 2.0f, 64);
    %s;
    DataCopy(gm, tile, 64);
    queue.FreeTensor(tile);
}
"""


def in_python(calls):
    names = {"asc": asc}
    execute(PYTHON % calls, f"<with {calls}>", names)
    return names["double"]


def in_cpp(calls):
    return cpp.from_source(CPP % calls).twice


@pytest.mark.parametrize("kernel_with", [in_python, in_cpp])
def test_beside_a_queue_the_id_is_fetched(kernel_with):
    [race] = av.launch(kernel_with(""), 1, np.ones(64, np.float32), strict=False).findings
    fetch, set_flag, wait = re.fullmatch(
        r".*?: (.*?\)), (.*) and then (.*)\.", race.remedy
    ).groups()
    assert "fetcheventid" in fetch.lower().replace("_", "")
    x = np.ones(64, np.float32)
    assert not av.launch(kernel_with(f"{fetch}; {set_flag}; {wait}"), 1, x).findings
    assert (x == 2).all()
