"""The cube's other loads, its bias, its scales and its unit flag, each against a plain loop."""

import struct
from itertools import product

import numpy as np
import pytest
from cube_kernels import AT, on_a_cube, operands, tensors

from ascendviz import asc
from ascendviz.asc.dtypes import BY_NUMPY

M, N, K = 20, 32, 16


def settle():
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def at(position, dtype, size, address=0):
    return asc.LocalTensor(dtype, AT[position], address, size)


def in_l1(address, size, place=0):
    tensor = at("A1", address.dtype, size, place)
    asc.data_copy(tensor, *tensors(address), size)
    settle()
    return tensor


def contents(tensor):
    """What a tensor holds, as no real kernel could see it."""
    settle()
    memory = asc.sync.calling_core().ub.bytes
    return memory[tensor.offset : tensor.end].view(tensor.dtype.dtype).copy()


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
@pytest.mark.parametrize("seed", range(4))
def test_load_data_with_transpose(dtype, seed):
    rng, size = np.random.default_rng(seed), np.dtype(dtype).itemsize
    side, depth, fractal = 32 if size == 1 else 16, 32 // size, 512 // size
    start, count, stride = rng.integers(1, 4, 3).tolist()
    gap, frac_gap = [(1, 0), (0, count - 1), (2, 1), (3, 0)][seed]
    x, seen = rng.integers(-100, 100, 12 * side * side).astype(dtype), []

    def kernel(x):
        l0 = at(["A2", "B2"][seed % 2], x.dtype, 16 * fractal)
        params = asc.LoadData2dTransposeParams(start, count, stride, gap, frac_gap)
        asc.load_data_with_transpose(l0, in_l1(x, 12 * side * side), params)
        seen.append(contents(l0))

    def place(row, column):
        """An element of a square: its fractal, and its index in that."""
        return row // 16 + column // depth, row % 16 * depth + column % depth

    assert not on_a_cube(kernel, x).findings
    for repeat, row, column in product(range(count), range(side), range(side)):
        (part, index), (new_part, new_index) = place(row, column), place(column, row)
        source = (start + repeat * stride) * side * side + part * fractal + index
        target = (repeat * (1 + gap) + new_part * (1 + frac_gap)) * fractal + new_index
        assert seen[0][target] == x[source]


def test_transposed_fractals_must_not_collide():
    def kernel(x):
        params = asc.LoadData2dTransposeParams(0, 2, 1, 0, 0)
        asc.load_data_with_transpose(at("A2", x.dtype, 2048), in_l1(x, 2048), params)

    [error] = on_a_cube(kernel, np.zeros(2048, np.int8), strict=False).errors
    assert "same place" in error.message


@pytest.mark.parametrize(("position", "block", "pipe"), [("A1", 32, "MTE2"), ("B2", 512, "MTE1")])
@pytest.mark.parametrize("dtype", [asc.half, asc.int32])
def test_init_const_value(position, block, pipe, dtype):
    repeats, blocks, gap = np.random.default_rng(block).integers(1, 4, 3).tolist()
    per_block, seen = block // dtype.itemsize, []

    def kernel():
        tensor = at(position, dtype, 20 * per_block)
        asc.init_const_value(tensor, asc.InitConstValueParams(1, 20, 0, 1))
        settle()
        asc.init_const_value(tensor, asc.InitConstValueParams(repeats, blocks, gap, 7))
        seen.append(contents(tensor))

    run = on_a_cube(kernel)
    want = np.ones((20, per_block))
    for repeat, number in product(range(repeats), range(blocks)):
        want[repeat * (blocks + gap) + number] = 7
    np.testing.assert_array_equal(seen[0], want.ravel())
    assert not run.findings
    assert run.active_us(pipe, core=0) > 0


def in_l0(a, b):
    """A, which is M x 32 bytes, and the transposed B, ready for `mmad`."""
    loaded = []
    for place, (address, rows, position) in enumerate([(a, M, "A2"), (b, N, "B2")]):
        depth = 32 // address.dtype.itemsize
        l1, l0 = at("A1", a.dtype, 32 * depth, 2048 * place), at(position, a.dtype, 32 * depth)
        asc.data_copy(l1, *tensors(address), asc.Nd2NzParams(1, rows, K, 0, K, 32, 1, 0))
        settle()
        asc.load_data(l0, l1, asc.LoadData2DParams(0, 2, 1))
        loaded.append(l0)
    settle()
    return at("CO1", asc.float32 if a.dtype.is_float() else asc.int32, 32 * N), *loaded


@pytest.mark.parametrize("form", ["tensor", "cmatrix_source", "from zero"])
@pytest.mark.parametrize(
    ("dtype", "bias_type"),
    [(np.float16, np.float16), (np.float16, np.float32), (np.int8, np.int32)],
)
def test_mmad_starts_from_a_bias(dtype, bias_type, form):
    a, b, _ = operands((M, N, K), dtype, (False, True))
    bias = np.random.default_rng(3).integers(-50, 50, N).astype(bias_type)
    c = np.zeros((M, N), np.int32 if dtype is np.int8 else np.float32)

    def kernel(a, b, bias, c):
        total, left, right = in_l0(a, b)
        table, burst = (
            at("C2", total.dtype, N),
            asc.DataCopyParams(1, N * bias.dtype.itemsize // 64),
        )
        asc.data_copy(table, in_l1(bias, N, 8192), burst)
        settle()
        params = asc.MmadParams(M, N, K, 0, form == "cmatrix_source", form == "from zero")
        asc.mmad(total, left, right, *([] if form == "cmatrix_source" else [table]), params)
        settle()
        asc.fixpipe(*tensors(c), total, asc.FixpipeParamsV220(N, M, 32, N))

    run = on_a_cube(kernel, a, b, bias, c)
    assert not run.findings
    assert [note.kind for note in run.notes] == (["no_effect"] if form == "from zero" else [])
    for i, j in product(range(M), range(N)):
        start = 0 if form == "from zero" else bias[j]
        assert c[i, j] == start + sum(int(a[i, k]) * int(b[j, k]) for k in range(K))


def scaled(value, word, result):
    """One element, by the table in accompanying_quantization.md."""
    (factor,) = struct.unpack("f", struct.pack("I", word & 0xFFFFE000))
    if isinstance(value, int) and word >> 36 & 1:
        value >>= (word >> 32 & 15) + 1
    if result is np.float16:
        return np.float16(value * factor)
    offset = (word >> 37 & 255) - (word >> 37 & 256)
    low, high = (-128, 127) if word >> 46 & 1 else (0, 255)
    return min(max(min(max(round(value * factor), -256), 255) + offset, low), high)


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize(
    ("mode", "dtype", "result"),
    [
        ("DEQF16", np.int8, np.float16),
        ("REQ8", np.int8, np.int8),
        ("REQ8", np.int8, np.uint8),
        ("QF322B8_PRE", np.float16, np.int8),
    ],
)
def test_fixpipe_scales(mode, dtype, result, by_column):
    a, b, want = operands((M, N, K), dtype, (False, True))
    rng, c = np.random.default_rng(4), np.zeros((M, N), result)
    words = rng.uniform(-9, 9, N).astype(np.float32).view(np.uint32).astype(np.uint64)
    for first, most in (32, 3), (36, 2), (37, 512):  # the shift, its switch, and the offset
        words |= rng.integers(0, most, N, np.uint64) << np.uint64(first)
    words |= np.uint64((result is np.int8) << 46)

    def kernel(a, b, scales, c):
        total, left, right = in_l0(a, b)
        asc.mmad(total, left, right, asc.MmadParams(M, N, K))
        in_columns = [in_l1(scales, N, 8192)] if by_column else []
        settle()
        chosen = asc.QuantModes[f"V{mode}" if by_column else mode]
        params = asc.FixpipeParamsV220(N, M, 32, N, chosen, int(words[0]))
        asc.fixpipe(*tensors(c), total, *in_columns, params)

    assert not on_a_cube(kernel, a, b, words, c).findings
    kind = float if BY_NUMPY[a.dtype].is_float() else int
    for i, j in product(range(M), range(N)):
        assert c[i, j] == scaled(kind(want[i, j]), int(words[j if by_column else 0]), result)


def test_fixpipe_writes_several_matrices():
    (a, b, want), c = operands((M, N, K), flips=(False, True)), np.zeros((2, M + 1, 16), "f4")

    def kernel(a, b, c):
        total, left, right = in_l0(a, b)
        asc.mmad(total, left, right, asc.MmadParams(M, N, K))
        settle()
        several = {"nd_num": 2, "src_nd_stride": 2, "dst_nd_stride": (M + 1) * 16}
        asc.fixpipe(*tensors(c), total, asc.FixpipeParamsV220(16, M, 32, 16, **several))

    assert not on_a_cube(kernel, a, b, c).findings
    np.testing.assert_array_equal(np.hstack(c), np.pad(want, [(0, 1), (0, 0)]))


@pytest.mark.parametrize(
    ("last_mmad", "store", "kinds"),
    [(3, 3, []), (0, 0, ["race"]), (3, 0, ["hang", "race"]), (2, 3, ["hang"]), (3, 2, ["hang"])],
)
def test_the_unit_flag_hands_over_l0c(last_mmad, store, kinds):
    (a, b, want), c = operands((M, N, K), flips=(False, True)), np.zeros((2, M, N), np.float32)

    def kernel(a, b, c):
        total, left, right = in_l0(a, b)
        for turn in range(2):
            for is_first in True, False:
                flag = min(last_mmad, 2) if is_first else last_mmad
                asc.mmad(total, left, right, asc.MmadParams(M, N, K, flag, False, is_first))
                asc.pipe_barrier(asc.PipeID.PIPE_M)
            for half in range(2):
                params = asc.FixpipeParamsV220(16, M, 32, N, unit_flag=store)
                asc.fixpipe(*tensors(c + (turn * M * N + 16 * half)), total[512 * half :], params)

    run = on_a_cube(kernel, a, b, c, strict=False)
    assert sorted({finding.kind for finding in run.findings}) == kinds
    assert kinds or (c == 2 * want).all()
