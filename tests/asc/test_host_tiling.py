"""The host's tiling classes: each tiling keeps the vendor's rules, and gives the right product."""

import numpy as np
import pytest
from cube_kernels import GM, ND, operands, tensors

import ascendviz as av
from ascendviz import asc
from ascendviz.asc.adv import host_tiling as host

TYPES = {"DT_FLOAT16": np.float16, "DT_FLOAT": np.float32, "DT_INT8": np.int8}


def planner_for(shape, cores, kind="DT_FLOAT16", c_at="GM"):
    planner = host.MultiCoreMatmulTiling()
    planner.set_a_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType[kind])
    planner.set_b_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType[kind])
    planner.set_c_type(host.TPosition[c_at], host.CubeFormat.ND, host.DataType.DT_FLOAT)
    planner.set_org_shape(*shape)
    planner.set_dim(cores)
    return planner


def tiling_of(planner):
    tiling = asc.adv.TCubeTiling()
    assert planner.get_tiling(tiling) == 0
    return tiling


@pytest.mark.parametrize("kind", TYPES)
def test_a_tiling_keeps_the_rules_of_the_vendors_page(kind):
    rng, chip, size = np.random.default_rng(0), av.load_chip(), np.dtype(TYPES[kind]).itemsize
    for _ in range(40):
        shape, cores = (2 ** rng.uniform(0, 14, 3)).astype(int).tolist(), int(rng.integers(1, 49))
        planner = planner_for(shape, cores, kind)
        planner.enable_bias(True)
        t = tiling_of(planner)
        assert planner.get_core_num()[0] == t.used_core_num <= cores
        assert t.used_core_num == -(t.m // -t.single_core_m) * -(t.n // -t.single_core_n)
        assert (t.single_core_k, t.base_m % 16, t.base_n % 16, t.base_k % 16) == (t.k_a, 0, 0, 0)
        assert 0 < t.base_m * t.base_k * size * t.db_l0a <= chip.l0a_bytes
        assert 0 < t.base_n * t.base_k * size * t.db_l0b <= chip.l0b_bytes
        assert t.base_m * t.base_n * 4 * t.db_l0c <= chip.l0c_bytes
        assert t.base_n * 4 <= chip.bt_bytes
        assert t.depth_a1 / (t.step_m * t.step_k_a) in (1, 2)
        in_l1 = (t.base_m * t.depth_a1 + t.base_n * t.depth_b1) * t.base_k * size
        assert in_l1 + t.base_n * 4 <= chip.l1_bytes


@asc.jit
def split(a, b, c, t):
    a_gm, b_gm, c_gm = tensors(a, b, c)
    product = asc.adv.Matmul(*(asc.adv.MatmulType(GM, ND, x.dtype) for x in (a, b, c)))
    asc.adv.register_matmul(asc.TPipe(), c, product, t)
    if asc.get_block_idx() < t.used_core_num:
        across, down = divmod(asc.get_block_idx(), asc.ceildiv(t.m, t.single_core_m))
        row, column = down * t.single_core_m, across * t.single_core_n
        product.set_tail(min(t.single_core_m, t.m - row), min(t.single_core_n, t.n - column))
        product.set_tensor_a(a_gm[row * t.k_a :])
        product.set_tensor_b(b_gm[column:])
        product.iterate_all(c_gm[row * t.n + column :])


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("shape", "cores"), [((1, 700, 33), 5), ((333, 290, 500), 6)])
def test_a_tiling_gives_the_right_product(kind, shape, cores):
    a, b, want = operands(shape, TYPES[kind])
    c = np.empty(want.shape, np.int32 if kind == "DT_INT8" else np.float32)
    tiling = tiling_of(planner_for(shape, cores, kind))
    assert not av.launch(split, 3, a, b, c, tiling, outputs=[c]).findings
    np.testing.assert_array_equal(c, want)


def test_the_hosts_wishes_are_met():
    planner = planner_for((1024, 640, 256), 2, c_at="VECIN")
    free = tiling_of(planner)
    assert 2 * free.base_m * free.base_n * 4 <= av.load_chip().ub_bytes
    assert (free.single_core_m % free.base_m, free.single_core_n % free.base_n) == (0, 0)
    planner.set_fix_split(256, 128, -1)
    planner.set_traverse(host.MatrixTraverse.FIRSTN)
    t = tiling_of(planner)
    assert (t.single_core_m, t.base_m, planner.get_base_n(), t.iterate_order) == (512, 256, 128, 1)
    planner.set_fix_split()
    planner.set_single_shape(1024, -1, -1)
    planner.set_buffer_space(l0_c_size=4096)
    t = tiling_of(planner)
    assert (planner.get_single_shape(), t.base_m * t.base_n) == ((1024, 320, 256), 1024)
    planner.set_batch_info_for_normal(2, 4, 1024, 640, 256)
    assert (tiling_of(planner).used_core_num, tiling_of(planner).batch_num) == (1, 4)


@pytest.mark.parametrize(
    ("call", "arguments", "says"),
    [
        ("set_fix_split", (256, 256, -1), "No base tile fits"),
        ("set_fix_split", (24, -1, -1), "multiple of 16"),
        ("set_single_shape", (64, 64, -1), "cannot cover 512 x 512"),
        ("set_shape", (0, 4, 4), "at least 1"),
    ],
)
def test_an_impossible_wish_fails_with_its_reason(call, arguments, says):
    planner = planner_for((512, 512, 64), 4)
    getattr(planner, call)(*arguments)
    with pytest.warns(UserWarning, match=says):
        assert planner.get_tiling(asc.adv.TCubeTiling()) == -1
