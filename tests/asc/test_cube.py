"""What the cube's instructions compute, against NumPy, plain loops and `layouts`' definitions."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
from cube_kernels import local, on_a_cube, operands, tensors
from kernels import order

from ascendviz import asc, layouts
from ascendviz.model.core import calling_core


def peek(tensor):
    return calling_core().ub.bytes[tensor.offset : tensor.end].view(tensor.dtype.dtype).copy()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.int8])
@pytest.mark.parametrize("shape", [(30, 40, 70), (16, 16, 32), (2, 33, 5)])
def test_one_tile_by_hand_holds_real_fractals(dtype, shape):
    m, n, k = shape
    a, b, want = operands(shape, dtype, (False, True))
    c, seen = np.empty((m, n), np.int32 if dtype is np.int8 else np.float32), {}
    in_l1, in_l0b = layouts.fractal("L1", (m, k), dtype), layouts.fractal("L0B", (k, n), dtype)
    (down, along), across = in_l1.grid, in_l0b.grid[1]

    def by_hand(a, b, c):
        a_gm, b_gm, c_gm = tensors(a, b, c)
        a1, a2 = (local(at, a.dtype, in_l1.size) for at in ("A1", "A2"))
        b1, b2 = (local(at, a.dtype, in_l0b.size) for at in ("B1", "B2"))
        total = local("CO1", c.dtype, down * across * 256)
        asc.data_copy(a1, a_gm, asc.Nd2NzParams(1, m, k, 0, k, 16 * down, 1, 0))
        asc.data_copy(b1, b_gm, asc.Nd2NzParams(1, n, k, 0, k, 16 * across, 1, 0))
        order("MTE2_MTE1")
        for row in range(down):
            asc.load_data(
                a2[row * in_l1.size // down :], a1, asc.LoadData2DParams(row, along, down)
            )
        asc.load_data(b2, b1, asc.LoadData2DParams(0, along * across, 1))
        order("MTE1_M")
        asc.mmad(total, a2, b2, asc.MmadParams(m, n, k))
        order("M_FIX")
        asc.fixpipe(c_gm, total, asc.FixpipeParamsV220(n, m, 16 * down, n))
        seen.update(L1=peek(a1), L0A=peek(a2), L0B=peek(b2), L0C=peek(total))

    assert not on_a_cube(by_hand, a, b, c).findings
    np.testing.assert_array_equal(c, want)
    for memory, matrix in {"L1": a, "L0A": a, "L0B": b.T, "L0C": c}.items():
        layout = layouts.fractal(memory, matrix.shape, matrix.dtype)
        assert layout.unpack(seen[memory]).tobytes() == matrix.tobytes(), memory


@pytest.mark.parametrize("seed", range(10))
def test_nd_to_nz_against_a_loop_over_elements(seed):
    rng = np.random.default_rng(seed)
    count, rows, columns, row_stride, spare = rng.integers(1, (4, 9, 40, 3, 9)).tolist()
    x = rng.integers(1, 999, (count, rows + 1, columns + spare)).astype(np.int16)
    piece_stride, seen = rows * row_stride + spare, []
    step = 16 * 3 * piece_stride
    params = count, rows, columns, x[0].size, columns + spare, piece_stride, row_stride, step

    def copy(x):
        asc.data_copy(l1 := local("A1", asc.int16), *tensors(x), asc.Nd2NzParams(*params))
        seen.append(peek(l1))

    assert not on_a_cube(copy, x).findings
    want = np.full(4096, -1)
    for matrix, i, j in np.ndindex(count, rows, -(-columns // 16) * 16):
        at = matrix * step + 16 * (j // 16 * piece_stride + i * row_stride) + j % 16
        want[at] = x[matrix, i, j] if j < columns else 0
    np.testing.assert_array_equal(seen[0], want)


@pytest.mark.parametrize(("stride", "gap", "transpose"), list(product([0, 2], [0, 1], [0, 1])))
def test_load_data_against_a_loop_over_fractals(stride, gap, transpose):
    x, seen = np.arange(4096, dtype=np.int16).reshape(16, 16, 16), []

    def move(x):
        l1, l0 = local("B1", asc.int16), local("B2", asc.int16)
        asc.data_copy(l1, *tensors(x), 4096)
        order("MTE2_MTE1")
        asc.load_data(l0, l1, asc.LoadData2DParams(3, 5, stride, 0, gap, bool(transpose)))
        seen.append(peek(l0))

    assert not on_a_cube(move, x).findings
    want = np.full_like(x, -1)
    for repeat in range(5):
        want[repeat * (1 + gap)] = x[3 + repeat * stride].T if transpose else x[3 + repeat * stride]
    np.testing.assert_array_equal(seen[0], want.ravel())


@pytest.mark.parametrize("relu", [False, True])
def test_one_row_is_read_as_a_vector_and_fixpipe_rounds_ties_to_even(relu):
    a, b, c = np.zeros(32, np.float16), np.zeros((32, 16), np.float16), np.ones(6, np.float16)
    a[[0, 31]], b[0, :4], b[31, :4] = 1, [2048, 2048, -2048, 60_000], [1, 3, -1, 60_000]

    def one_row(a, b, c):
        a_gm, b_gm, c_gm = tensors(a, b, c)
        a1, b1, a2, b2 = map(local, ("A1", "B1", "A2", "B2"))
        asc.data_copy(a1, a_gm, 32)
        asc.data_copy(b1, b_gm, 512)
        order("MTE2_MTE1")
        asc.load_data(a2, a1, asc.LoadData2DParams())
        asc.load_data(b2, b1, asc.LoadData2DParams(0, 2, 1, if_transpose=True))
        order("MTE1_M")
        asc.mmad(total := local("CO1", asc.float32), a2, b2, asc.MmadParams(1, 16, 32))
        order("M_FIX")
        params = asc.FixpipeParamsV220(5, 1, 16, 5, asc.QuantModes.F322F16, relu_en=relu)
        asc.fixpipe(c_gm, total, params)

    assert not on_a_cube(one_row, a, b, c).findings
    assert c.tolist() == [2048, 2052, 0 if relu else -2048, np.inf, 0, 1]
