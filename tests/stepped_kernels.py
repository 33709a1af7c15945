"""Kernels for the stepper's tests, each with what plain NumPy says that every line should leave.

An `expected` function yields, for each copy or calculation in turn, all the memories after it. A
memory is a float64 array by name and slot, in which NaN stands for "unwritten".
"""

import numpy as np
from kernels import F32, double, gm, order

import ascendviz as av
from ascendviz import asc

UB = asc.TPosition.VECCALC


def unwritten(*shape):
    return np.full(shape, np.nan)


def queued(core=1, length=150, tile=16):
    """Two cores double a vector through queues. The last tile is short."""
    x = np.random.default_rng(0).normal(size=length).astype(np.float32)
    z = np.zeros_like(x)

    def expected():
        now = {(name, slot): unwritten(tile) for name in ("loaded", "doubled") for slot in (0, 1)}
        now |= {("x", 0): x, ("z", 0): unwritten(length)}
        for turn, start in enumerate(range(core * tile, length, 2 * tile)):
            part = x[start : start + tile]
            count, slot = len(part), turn % 2
            now["loaded", slot][:count] = part
            now["loaded", slot][count : -(-count // 8) * 8] = np.inf  # padding: see `agrees`
            yield now
            now["doubled", slot][:count] = 2 * part
            yield now
            now["z", 0][start : start + count] = 2 * part
            yield now

    return av.launch(double, 2, x, z, length, tile, outputs=[z]), core, expected()


def masked():
    """A mask of bits, strides, a cast, and single values on chip and in GM."""

    @asc.jit
    def kernel(x, z):
        tile = asc.LocalTensor(F32, UB, 0, 128)
        narrow = asc.LocalTensor(asc.float16, UB, 512, 32)
        asc.data_copy(tile, gm(x), asc.DataCopyParams(2, 2, 1, 6))
        order("MTE2_V")
        asc.duplicate(tile, -7.0, [0xAA, 0], 2, 1, 8)
        asc.cast(narrow, tile, asc.RoundMode.CAST_NONE, 12)
        tile.set_value(100, 0.5)
        gm(z).set_value(3, 9.0)

    x, z = np.arange(64, dtype=np.float32) / 3, np.zeros(8, np.float32)

    def expected():
        tile, narrow, out = unwritten(128), unwritten(32), unwritten(8)
        now = {("x", 0): x, ("tile", 0): tile, ("narrow", 0): narrow, ("z", 0): out}
        tile[:16], tile[64:80] = x[:16], x[24:40]
        yield now
        tile[1:8:2] = tile[65:72:2] = -7
        yield now
        narrow[:12] = tile[:12].astype(np.float16)
        yield now
        tile[100] = 0.5
        yield now
        out[3] = 9
        yield now

    return av.launch(kernel, 1, x, z, outputs=[z]), 0, expected()


def parked():
    """The multiplication is issued first, but waits for a load that is issued after it."""

    @asc.jit
    def kernel(x):
        tile = asc.LocalTensor(asc.int32, UB, 0, 8)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.muls(tile, tile, -3, 8)
        asc.data_copy(tile, gm(x), 8)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)

    x = np.arange(8, dtype=np.int32)
    return av.launch(kernel, 1, x), 0, iter([{("tile", 0): x}, {("tile", 0): -3 * x}])


def cube():
    """A 32 by 32 product, through all four memories of a cube core."""

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def kernel(a, b, c):
        a1 = asc.LocalTensor(asc.float16, asc.TPosition.A1, 0, 1024)
        b1 = asc.LocalTensor(asc.float16, asc.TPosition.B1, 2048, 1024)
        a2 = asc.LocalTensor(asc.float16, asc.TPosition.A2, 0, 1024)
        b2 = asc.LocalTensor(asc.float16, asc.TPosition.B2, 0, 1024)
        total = asc.LocalTensor(F32, asc.TPosition.CO1, 0, 1024)
        asc.data_copy(a1, gm(a), asc.Nd2NzParams(1, 32, 32, 0, 32, 32, 1, 0))
        asc.data_copy(b1, gm(b), asc.Nd2NzParams(1, 32, 32, 0, 32, 32, 1, 0))
        order("MTE2_MTE1")
        for row in range(2):
            for l0, l1 in (a2, a1), (b2, b1):
                how = {"start_index": row, "repeat_times": 2, "src_stride": 2}
                asc.load_data(
                    l0[row * 512 :], l1, asc.LoadData2DParams(**how, if_transpose=l0 is b2)
                )
        order("MTE1_M")
        sizes = asc.MmadParams(32, 32, 32, unit_flag=0, cmatrix_source=False, cmatrix_init_val=True)
        asc.mmad(total, a2, b2, sizes)
        order("M_FIX")
        out = asc.FixpipeParamsV220(n_size=32, m_size=32, src_stride=32, dst_stride=32)
        asc.fixpipe(gm(c), total, out)

    a, b = np.random.default_rng(1).integers(-9, 9, (2, 32, 32)).astype(np.float16)
    c = np.zeros((32, 32), np.float32)

    def in_order(matrix, axes):
        return matrix.reshape(2, 16, 2, 16).transpose(axes).ravel()

    def expected():
        nz, zz, zn = (2, 0, 1, 3), (0, 2, 1, 3), (0, 2, 3, 1)
        now = {(name, 0): unwritten(1024) for name in ("a1", "b1", "a2", "b2", "total")}
        now |= {("a", 0): a, ("b", 0): b, ("c", 0): unwritten(32, 32)}
        for name, matrix in ("a1", a), ("b1", b):
            now[name, 0] = in_order(matrix, nz)
            yield now
        for end in 512, 1024:
            for name, content in ("a2", in_order(a, zz)), ("b2", in_order(b, zn)):
                now[name, 0][:end] = content[:end]
                yield now
        product = a.astype(float) @ b.astype(float)
        now["total", 0] = in_order(product, nz)
        yield now
        now["c", 0] = product
        yield now

    return av.launch(kernel, 1, a, b, c, outputs=[c]), 0, expected()


CASES = [queued, masked, parked, cube]


def at_every_step(stepper, expected):
    """Each step's number, with the memories after it. Only a copy or calculation changes them."""
    now = None
    for number, step in enumerate(stepper.steps):
        if step.event and not step.event.sync_id:
            now = next(expected)
        if now:
            yield number, now
    assert next(expected, None) is None


def agrees(got, wanted, rtol=0.0):
    """Infinity in `wanted` stands for padding, which may hold anything."""
    return np.isclose(got, wanted, rtol, 0, equal_nan=True) | np.isinf(wanted)
