"""Small kernels and helpers that several test files use."""

import numpy as np

import ascendviz as av
from ascendviz import asc

F32, VECIN, VECOUT = asc.float32, asc.TPosition.VECIN, asc.TPosition.VECOUT


def gm(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


def order(event, number=0):
    asc.set_flag(asc.HardEvent[event], number)
    asc.wait_flag(asc.HardEvent[event], number)


def run_body(body, blocks=1, size=64, **options):
    """Run ``body(x, z, ub)``, on two tensors in GM and one in UB, and never raise."""

    @asc.jit
    def kernel(x, z):
        ub = asc.LocalTensor(F32, VECIN, 0, 64)
        body(gm(x), gm(z), ub)

    x, z = np.arange(size, dtype=np.float32), np.zeros(size, np.float32)
    return av.launch(kernel, blocks, x, z, strict=False, outputs=[z], **options)


@asc.jit
def double(x, z, length, tile=64, buffers=2):
    x_gm, z_gm, pipe = gm(x), gm(z), asc.TPipe()
    loaded, doubled = asc.TQue(VECIN, 1), asc.TQue(VECOUT, 1)
    pipe.init_buffer(loaded, buffers, tile * 4)
    pipe.init_buffer(doubled, buffers, tile * 4)
    for start in range(asc.get_block_idx() * tile, length, asc.get_block_num() * tile):
        count = min(tile, length - start)
        size = asc.DataCopyExtParams(1, count * 4)
        x_ub = loaded.alloc_tensor(F32)
        asc.data_copy_pad(x_ub, x_gm[start:], size, asc.DataCopyPadExtParams(F32))
        loaded.enque(x_ub)
        x_ub = loaded.deque(F32)
        z_ub = doubled.alloc_tensor(F32)
        asc.muls(z_ub, x_ub, 2, count)
        doubled.enque(z_ub)
        loaded.free_tensor(x_ub)
        z_ub = doubled.deque(F32)
        asc.data_copy_pad(z_gm[start:], z_ub, size)
        doubled.free_tensor(z_ub)


def doubling(length=1000, blocks=2, tile=64, buffers=2, **options):
    x = np.arange(1, length + 1, dtype=np.float32)
    return av.launch(double, blocks, x, np.zeros_like(x), length, tile, buffers, **options)


def in_ub(body, *arrays, loaded=None, stored=None, **options):
    """Run ``body(*tensors)`` on copies of `arrays` in UB, and store the first one back.

    :param loaded: for some arrays, by their place, how many elements to load. The rest of such a
        tensor is unwritten.
    :param stored: how many elements of the first array to store.
    """
    sizes = [array.size for array in arrays]

    @asc.jit
    def kernel(a, b, c, d):
        tensors = []
        for place, (pointer, size) in enumerate(zip([a, b, c, d], sizes, strict=False)):
            tensors.append(asc.LocalTensor(pointer.dtype, VECIN, place * 40_960, size))
            asc.data_copy(tensors[-1], gm(pointer), (loaded or {}).get(place, size))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        body(*tensors)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        length = (sizes[0] if stored is None else stored) * a.dtype.itemsize
        asc.data_copy_pad(gm(a), tensors[0], asc.DataCopyExtParams(1, length))

    return av.launch(kernel, 1, *arrays, *[None] * (4 - len(arrays)), strict=False, **options)


def faults(run):
    return [finding.kind for finding in run.findings]
