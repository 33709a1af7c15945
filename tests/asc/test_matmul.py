"""Matmul, against exact products in NumPy."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
from cube_kernels import GM, ND, matmul, on_a_cube, operands, tensors

import ascendviz as av
from ascendviz import asc


@pytest.mark.parametrize("flips", list(product([False, True], repeat=2)))
def test_matmul_on_random_shapes(flips):
    rng = np.random.default_rng(sum(flips))
    shapes = [(1, 1, 1), (1, 40, 300), (130, 260, 70), *rng.integers(1, 150, (10, 3)).tolist()]
    for seed, shape in enumerate(shapes):
        dtype = [np.float16, ml_dtypes.bfloat16][seed % 2]
        base = (0, 0, 0) if seed < 3 else (16 * rng.integers(1, 5, 3)).tolist()
        a, b, want = operands(shape, dtype, flips, seed)
        c = np.empty(want.shape, [np.float32, dtype][seed % 3 == 0])
        run = av.launch(matmul, 1, a, b, c, shape, flips, base, outputs=[c])
        assert not run.findings
        np.testing.assert_array_equal(c, want.astype(np.float32).astype(c.dtype), str(shape))


@pytest.mark.parametrize("flips", list(product([False, True], repeat=2)))
@pytest.mark.parametrize(("dtype", "result"), [(np.int8, np.int32), (np.float32, np.float32)])
def test_matmul_of_8_and_32_bits(dtype, result, flips):
    rng = np.random.default_rng(sum(flips))
    shapes = [(1, 1, 1), (130, 260, 600), *rng.integers(1, 150, (12, 3)).tolist()]
    for seed, shape in enumerate(shapes):
        base = (0, 0, 0) if seed < 2 else (16 * rng.integers(1, 5, 3)).tolist()
        a, b, want = operands(shape, dtype, flips, seed)
        c = np.empty(want.shape, result)
        assert not av.launch(matmul, 1, a, b, c, shape, flips, base, outputs=[c]).findings
        np.testing.assert_array_equal(c, want, str((shape, base)))


def as_fractals(matrix):
    depth = 32 // matrix.itemsize
    padded = np.pad(matrix, [(0, -len(matrix) % 16), (0, -matrix.shape[1] % depth)])
    return np.ascontiguousarray(padded.reshape(len(padded), -1, depth).swapaxes(0, 1))


@pytest.mark.parametrize("flips", list(product([False, True], repeat=2)))
@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_operands_in_the_format_nz(dtype, flips):
    for shape in (96, 160, 288), (70, 45, 171):
        a, b, want = operands(shape, dtype, flips)
        c = np.empty(want.shape, np.int32 if dtype is np.int8 else np.float32)
        given = as_fractals(a), as_fractals(b), c, shape, flips, (32, 64, 32)
        assert not av.launch(matmul, 1, *given, form=asc.CubeFormat.NZ, outputs=[c]).findings
        np.testing.assert_array_equal(c, want)


@pytest.mark.parametrize(("atomic", "combine"), [(2, np.maximum), (3, np.minimum)])
def test_atomic_max_and_min(atomic, combine):
    a, b, want = operands((20, 33, 50))
    c = np.ones(want.shape, np.float32)
    assert not matmul[1](a, b, c, (20, 33, 50), atomic=atomic).findings
    np.testing.assert_array_equal(c, combine(1, want))


def test_atomic_matmuls_of_several_cores_add_up():
    a, b, want = operands((20, 33, 50))
    c = np.ones(want.shape, np.float32)
    assert not matmul[3](a, b, c, (20, 33, 50), atomic=1).findings
    np.testing.assert_array_equal(c, 1 + 3 * want)
    racy = av.launch(matmul, 2, a, b, c, (20, 33, 50), strict=False)
    assert "FIX of cube core 1 writes c[0:20, 0:33]" in racy.findings[0].message
    assert racy.findings[0].sites[0].text.startswith("product.iterate_all")


def test_a_pitch_too_long_for_one_copy():
    shape = (2, 3, 66_000)
    a, b, want = operands(shape, flips=(False, True))
    c = np.empty(want.shape, np.float32)
    arguments = a, b, c, shape, (False, True), (16, 16, 1024)
    assert "intrinsics_check" in av.launch(matmul, 1, *arguments, strict=False).errors[0].remedy
    matmul[1](*arguments, config=asc.adv.get_mdl_config(intrinsics_limit=True))
    np.testing.assert_array_equal(c, want)


def test_matmul_overlaps_its_stages_and_nears_the_peak():
    m, n, k = shape = (256, 512, 2048)
    a, b, c = (av.Placeholder(s, np.float16) for s in [(m, k), (n, k), (m, n)])
    run = av.launch(matmul, 1, a, b, c, shape, (False, True), values=False)
    peak_us = m * n * k / 4096 / run.chip.clock_mhz
    assert peak_us < run.cores_us < 1.5 * peak_us
    assert run.overlap_us("MTE2", "M") > 0.8 * run.active_us("M")


@pytest.mark.parametrize(
    ("base", "transposed", "says"),
    [
        ((24, 16, 16), False, "multiples of 16"),
        ((256, 16, 128), False, "131,072 bytes of L0A"),
        ((16, 256, 128), False, "131,072 bytes of L0B"),
        ((256, 256, 16), False, "262,144 bytes of L0C"),
        ((16, 16, 16), True, "needs is_trans=True"),
        (None, False, "whole matrices' sizes"),
    ],
)
def test_matmul_refuses_what_it_cannot_do(base, transposed, says):
    def call(x):
        product = asc.adv.Matmul(*[asc.adv.MatmulType(GM, ND, asc.half)] * 3)
        asc.adv.register_matmul(asc.TPipe(), x, product)
        if base:
            sizes = dict(zip(("base_m", "base_n", "base_k"), base, strict=True))
            product.init(asc.adv.TCubeTiling(m=16, n=16, k_a=16, k_b=16, **sizes))
        product.set_single_shape(16, 16, 16)
        product.set_tensor_a(*tensors(x), transposed)
        product.set_tensor_b(*tensors(x))
        product.iterate_all(*tensors(x))

    assert says in on_a_cube(call, np.zeros(256, np.float16), strict=False).errors[0].message


def test_matmul_takes_its_pitches_from_the_whole_shapes_and_its_sizes_from_the_tail():
    (a, b, _), c = operands((20, 40, 50)), np.zeros((20, 48), np.float32)

    def corner(a, b, c):
        product = asc.adv.Matmul(*(asc.adv.MatmulType(GM, ND, x.dtype) for x in (a, b, c)))
        asc.adv.register_matmul(asc.TPipe(), c, product)
        product.set_org_shape(20, 40, 50, 50, 48)
        product.set_single_shape(20, 17, 50)
        product.set_tail(3, -1, 9)
        product.set_tensor_a(*tensors(a))
        product.set_tensor_b(*tensors(b))
        product.iterate_all(*tensors(c))

    assert not on_a_cube(corner, a, b, c).findings
    np.testing.assert_array_equal(c, np.pad(a[:3, :9] @ b[:9, :17], [(0, 17), (0, 31)]))
