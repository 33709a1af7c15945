"""Matmul called from vector cores, with the cube core as their server."""

import numpy as np
import pytest
from cube_kernels import AT, GM, ND, operands, tensors

import ascendviz as av
from ascendviz import asc
from ascendviz.asc.adv import Matmul, MatmulImpl, MatmulType, TCubeTiling, register_matmul
from ascendviz.model.findings import NotModelled

MIXED = asc.KernelType.MIX_AIC_1_2
M, N, K = SHAPE = 64, 80, 72


def tiling_for(m=M, n=N, k=K, **fields):
    """Each of a block's two vector cores takes half of the rows."""
    usual = {"single_core_m": m // 2, "base_m": 16, "base_n": 32, "base_k": 32}
    return TCubeTiling(m=m, n=n, k_a=k, k_b=k, **usual | fields)


def started(a, b, c, tiling, c_at=GM, bias=None, config=None):
    """A registered Matmul that has this core's operands, and this core's part of C."""
    a_gm, b_gm, c_gm = tensors(a, b, c)
    types = [MatmulType(at, ND, x.dtype) for at, x in ((GM, a), (GM, b), (c_at, c))]
    product = Matmul(*types, bias and MatmulType(GM, ND, bias.dtype), config)
    register_matmul(asc.TPipe(), c, product, tiling)
    first_row = asc.get_block_idx() * tiling.single_core_m
    product.set_tensor_a(a_gm[first_row * tiling.k_a :])
    product.set_tensor_b(b_gm)
    if bias:
        product.set_bias(*tensors(bias))
    return product, c_gm[first_row * tiling.n :]


def run_on(kernel, *more, dtype=np.float16, result=np.float32, strict=True, **options):
    a, b, want = operands(SHAPE, dtype)
    c = np.empty(want.shape, result)
    return av.launch(kernel, 1, a, b, c, *more, outputs=[c], strict=strict, **options), c, want


def tile_places(tiling):
    """The first row and column, and the width, of each tile, going down C first."""
    return [
        (row, column, min(tiling.base_n, tiling.n - column))
        for column in range(0, tiling.n, tiling.base_n)
        for row in range(0, tiling.single_core_m, tiling.base_m)
    ]


@asc.jit
def whole(a, b, c, tiling, bias=None):
    product, c_gm = started(a, b, c, tiling, bias=bias)
    product.iterate_all(c_gm)
    product.end()


def test_a_kernel_with_no_type_becomes_mixed_and_its_cube_core_does_the_work():
    run, c, want = run_on(whole, tiling_for())
    np.testing.assert_array_equal(c, want)
    assert not run.findings
    assert (len(run.roster.cubes), len(run.roster.vectors)) == (1, 2)
    names = np.array([op.name for op in run.ops])[run.events["op"]]
    on_cube = run.events["core"] == run.roster.cubes[0]
    assert {"mmad", "matmul_reply", "matmul_wait_request"} <= set(names[on_cube])
    assert set(names[~on_cube]) == {"matmul_request", "matmul_wait_reply", "pipe_barrier"}
    waits, replies = (run.events[names == name] for name in ("matmul_wait_reply", "matmul_reply"))
    assert sorted(waits["end"]) == sorted(replies["end"])
    lines = {run.sites[site].text for site in run.events["site"][names == "mmad"]}
    assert lines == {"product.iterate_all(c_gm)"}


@pytest.mark.parametrize(
    ("dtype", "bias_type", "result"),
    [
        (np.float16, np.float16, np.float32),
        (np.float16, np.float32, np.float16),
        (np.float32, np.float32, np.float32),
        (np.int8, np.int32, np.int32),
    ],
)
def test_a_bias_is_added_to_every_row(dtype, bias_type, result):
    bias = np.random.default_rng(1).integers(-9, 9, N).astype(bias_type)
    run, c, want = run_on(whole, tiling_for(is_bias=1), bias, dtype=dtype, result=result)
    assert not run.findings
    np.testing.assert_array_equal(c, want + bias)


@asc.jit
def through_ub(a, b, c, tiling, workspace, sync=True, frees=True):
    product, c_gm = started(a, b, c, tiling, AT.VECIN)
    tile = asc.LocalTensor(asc.float32, AT.VECIN, 0, tiling.base_m * tiling.base_n)
    product.set_workspace(workspace + asc.get_block_idx() * 4096)
    with product.iterate(sync=sync) as count:
        row, column, width = tile_places(tiling)[count]
        product.get_tensor_c(tile, en_sequential_write=True, sync=sync)
        asc.muls(tile, tile, 2.0, tiling.base_m * width)
        asc.set_flag(asc.HardEvent.V_MTE3)
        asc.wait_flag(asc.HardEvent.V_MTE3)
        bursts = asc.DataCopyParams(tiling.base_m, width // 8, 0, (tiling.n - width) // 8)
        asc.data_copy(c_gm[row * tiling.n + column :], tile, bursts)
        if frees:
            asc.set_flag(asc.HardEvent.MTE3_MTE2)
            asc.wait_flag(asc.HardEvent.MTE3_MTE2)
    product.end()


@pytest.mark.parametrize("sync", [True, False])
def test_iterate_brings_each_tile_to_ub(sync):
    run, c, want = run_on(through_ub, tiling_for(), np.zeros(8192, np.float32), sync)
    assert not run.findings
    np.testing.assert_array_equal(c, 2 * want)
    np.testing.assert_array_equal(run.relaunch().array("c"), 2 * want)


def test_only_a_request_orders_the_last_store_before_the_next_tile():
    workspace = np.zeros(8192, np.float32)
    assert not run_on(through_ub, tiling_for(), workspace, True, False)[0].findings
    run, *_ = run_on(through_ub, tiling_for(), workspace, False, False, strict=False)
    assert [finding.kind for finding in run.findings] == ["race"]
    assert run.findings[0].sites[1].text.startswith("product.get_tensor_c")


def test_timing_only():
    full, *_ = run_on(through_ub, tiling_for(), np.zeros(8192, np.float32))
    timed, *_ = run_on(through_ub, tiling_for(), np.zeros(8192, np.float32), values=False)
    assert (timed.findings, timed.cores_us) == ([], full.cores_us)


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("by_tile", [False, True])
def test_sequential_writes_follow_the_tilings_order(order, by_tile):
    @asc.jit
    def kernel(a, b, c, tiling):
        product, c_gm = started(a, b, c, tiling)
        if by_tile:
            with product.iterate() as count:
                product.get_tensor_c(c_gm[count * 256 :], en_sequential_write=True)
        else:
            product.iterate_all(c_gm, en_sequential_write=True)

    _, c, want = run_on(kernel, tiling_for(base_n=16, iterate_order=order))
    tiles = want.reshape(2, 2, 16, 5, 16)  # core, tile row, row, tile column, column
    in_order = tiles.transpose((0, 1, 3, 2, 4) if order else (0, 3, 1, 2, 4))
    np.testing.assert_array_equal(c.ravel(), in_order.ravel())


def test_get_tensor_c_puts_each_tile_in_its_place():
    @asc.jit
    def kernel(a, b, c, tiling):
        product, c_gm = started(a, b, c, tiling)
        with product.iterate():
            product.get_tensor_c(c_gm)

    run, c, want = run_on(kernel, tiling_for())
    assert not run.findings
    np.testing.assert_array_equal(c, want)


def test_partial_sums_of_an_operand_in_ub():
    @asc.jit
    def kernel(a, b, c):
        a_gm, b_gm, c_gm = tensors(a, b, c)
        halves, floats = MatmulType(GM, ND, asc.half), MatmulType(GM, ND, asc.float32)
        product = Matmul(halves._replace(position=AT.VECOUT), halves, floats)
        register_matmul(asc.TPipe(), c, product, tiling_for(base_m=32, base_n=80))
        rows = asc.LocalTensor(asc.half, AT.VECOUT, 0, 32 * K)
        asc.data_copy(rows, a_gm[asc.get_block_idx() * 32 * K :], 32 * K)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        product.set_tensor_a(rows)
        for turn in range(3):
            product.set_tensor_b(b_gm)
            with product.iterate(en_partial_sum=turn > 0):
                pass
        product.get_tensor_c(c_gm[asc.get_block_idx() * 32 * N :])

    run, c, want = run_on(kernel)
    assert not run.findings
    np.testing.assert_array_equal(c, 3 * want)


@pytest.mark.parametrize(("waits", "kinds"), [(True, []), (False, ["race"])])
def test_an_asynchronous_product_must_be_waited_for(waits, kinds):
    @asc.jit
    def kernel(a, b, c, tiling):
        product, c_gm = started(a, b, c, tiling)
        product.iterate_all(c_gm, sync=False, wait_iterate_all=waits)
        if waits:
            product.wait_iterate_all()
        asc.data_copy(asc.LocalTensor(asc.float32, AT.VECIN, 0, 64), c_gm, 64)

    run, *_ = run_on(kernel, tiling_for(), strict=False)
    assert [finding.kind for finding in run.errors] == kinds


@pytest.mark.parametrize("by_column", [False, True])
def test_an_int8_product_is_scaled_to_float16(by_column):
    factors = np.linspace(-2, 2, N, dtype=np.float16) if by_column else np.float16([0.375])
    words = factors.astype(np.float32).view(np.uint32).astype(np.uint64)

    @asc.jit
    def kernel(a, b, c, scales):
        product, c_gm = started(a, b, c, tiling_for())
        if by_column:
            product.set_quant_vector(*tensors(scales))
        else:
            product.set_quant_scalar(int(words[0]))
        product.iterate_all(c_gm)

    run, c, want = run_on(kernel, words, dtype=np.int8, result=np.float16)
    assert not run.findings
    np.testing.assert_array_equal(c, (want * factors).astype(np.float16))


@pytest.mark.parametrize("cube_only", [False, True])
@pytest.mark.parametrize("layout", ["NORMAL", "BSNGD", "SBNGD"])
def test_a_batch_with_a_broadcast_operand_and_biases(layout, cube_only):
    m, n, k, rng = 20, 24, 40, np.random.default_rng(2)
    a, b, bias = (rng.integers(-4, 5, shape) for shape in [(4, m, k), (2, n, k), (4, 1, n)])
    want = a @ b.repeat(2, axis=0).swapaxes(1, 2) + bias
    axes = {"a_layout_info_n": 4, "a_layout_info_d": k, "b_layout_info_n": 2, "b_layout_info_d": k}
    axes |= {f"{matrix}_layout_info_{axis}": 1 for matrix in "ab" for axis in "bg"}

    @asc.jit(matmul_cube_only=cube_only)
    def kernel(a, b, c, bias):
        a_gm, b_gm, c_gm, bias_gm = tensors(a, b, c, bias)
        halves = MatmulType(GM, ND, asc.half, True, asc.LayoutMode[layout])
        product = Matmul(halves, halves, MatmulType(GM, ND, c.dtype, False, asc.LayoutMode.NORMAL))
        register_matmul(asc.TPipe(), c, product, TCubeTiling(m=m, n=n, k_a=k, is_bias=1, **axes))
        product.set_tensor_a(a_gm)
        product.set_tensor_b(b_gm, True)
        product.set_bias(bias_gm)
        if cube_only:
            product.set_batch_num(4, 2)
            product.iterate_batch(c_gm, False, 0, False)
        elif asc.get_block_idx() == 0:
            product.iterate_batch(c_gm, 4, 2, False)

    stored = [x if layout == "NORMAL" else x.swapaxes(0, 1) for x in (a, b)]
    stored, c = [np.ascontiguousarray(x, np.float16) for x in stored], np.zeros(want.shape, "f4")
    assert not kernel[1](*stored, c, bias.astype(np.float32)).findings
    np.testing.assert_array_equal(c, want)


@pytest.mark.parametrize(("atomic", "kinds"), [(0, ["race"]), (1, [])])
def test_two_vector_cores_must_not_overwrite_one_result(atomic, kinds):
    @asc.jit
    def kernel(a, b, c):
        product, _ = started(a, b, c, tiling_for())
        product.iterate_all(*tensors(c), atomic)

    run, *_ = run_on(kernel, strict=False)
    assert [error.kind for error in run.errors] == kinds


def on_the_cube(a, b, c, kind, registers):
    a_gm, b_gm, c_gm = tensors(a, b, c)
    product, pipe = kind(*(MatmulType(GM, ND, x.dtype) for x in (a, b, c))), asc.TPipe()
    product.init(tiling_for(single_core_m=M))
    if registers == "everywhere" or (registers == "on the cube" and asc.ascend_is_aic()):
        register_matmul(pipe, c, product)
    if asc.ascend_is_aic():
        product.set_tensor_a(a_gm)
        product.set_tensor_b(b_gm)
        product.iterate_all(c_gm)


@pytest.mark.parametrize(
    ("registers", "kind", "says"),
    [
        ("on the cube", "hang", "It waits for ever for vector cores 0-1"),
        ("everywhere", "bad_argument", "no product is computed"),
        ("nowhere", "bad_argument", "does nothing on the cube core"),
    ],
)
def test_the_cube_core_of_a_mixed_kernel_cannot_call_matmul(registers, kind, says):
    run, c, _ = run_on(asc.jit(on_the_cube, kernel_type=MIXED), Matmul, registers, strict=False)
    [error] = run.findings
    assert (error.kind, says in error.message) == (kind, True)
    assert "MatmulImpl" in error.remedy
    assert np.isnan(c).all()


@pytest.mark.parametrize(
    ("kind", "registers", "cube_only"), [(MatmulImpl, "", False), (Matmul, "on the cube", True)]
)
def test_a_cube_core_can_drive_its_own_product(kind, registers, cube_only):
    kernel = asc.jit(on_the_cube, kernel_type=MIXED, matmul_cube_only=cube_only)
    run, c, want = run_on(kernel, kind, registers)
    assert not run.findings
    np.testing.assert_array_equal(c, want)


def test_a_vector_core_that_waits_for_the_server_is_told_where_that_is():
    @asc.jit
    def kernel(a, b, c):
        started(a, b, c, tiling_for())
        asc.cross_core_wait_flag(5, 2, asc.PipeID.PIPE_S)

    [hang] = run_on(kernel, strict=False)[0].findings
    assert "never runs the lines after that call" in hang.message


def test_a_cube_core_notes_that_iterate_all_does_not_write_in_sequence():
    @asc.jit(matmul_cube_only=True)
    def kernel(a, b, c):
        product, c_gm = started(a, b, c, tiling_for(single_core_m=M))
        product.iterate_all(c_gm, en_sequential_write=True)

    run, c, want = run_on(kernel)
    assert [note.kind for note in run.notes] == ["no_effect"]
    np.testing.assert_array_equal(c, want)


def without_jit(product, c):
    with product.iterate():
        product.get_tensor_c(c)


def into_a_small_tensor(product, _):
    product._next_tile(False, True)
    product.get_tensor_c(asc.LocalTensor(asc.float32, AT.VECIN, 0, 64), en_sequential_write=True)


def on_matmuls_flag(*_):
    asc.cross_core_set_flag(1, 1, asc.PipeID.PIPE_MTE3)
    asc.cross_core_wait_flag(1, 1, asc.PipeID.PIPE_S)


@pytest.mark.parametrize(
    ("call", "config", "says"),
    [
        (lambda p, c: p.get_tensor_c(c), {}, "finds no tile"),
        (lambda p, c: p.wait_iterate_all(), {}, "none was asked for"),
        (lambda p, c: list(p.iterate(sync=False)), {}, "needs a place in GM"),
        (lambda p, c: list(p.iterate(en_partial_sum=True)), {}, "still in L0C"),
        (lambda p, c: (p.set_bias(c), p.iterate_all(c)), {}, "is_bias is 0"),
        (lambda p, c: (p.set_quant_scalar(1), p.iterate_all(c)), {}, "without a scale"),
        (lambda p, c: p.iterate_batch(c, 2, 3, False), {}, "must divide"),
        (lambda p, c: p.iterate_batch(c, 2, 2, False), {}, "needs a layout"),
        (lambda p, c: p.set_tail(8), {"enable_set_tail": False}, "enable_set_tail=False"),
        (lambda p, c: p.iterate_all(c), {"iterate_mode": 1}, "by its iterate_mode"),
        (lambda p, c: p.iterate_all(c), {"basic_m": 32}, "fixes it at 32"),
        (lambda p, c: register_matmul(None, None, p), {}, "is called again"),
        (without_jit, {}, "has @asc.jit"),
        (into_a_small_tensor, {}, "up to element 512"),
        (on_matmuls_flag, {}, "replies also travel"),
    ],
)
def test_a_misuse_is_one_error(call, config, says):
    @asc.jit
    def kernel(a, b, c):
        call(*started(a, b, c, tiling_for(), AT.VECIN, config=asc.adv.MatmulConfig(**config)))

    [error] = run_on(kernel, strict=False)[0].errors
    assert says in error.message.replace("`", "")


@pytest.mark.parametrize("option", ["enable_mix_dual_master", "is_partial_output"])
def test_an_option_that_changes_the_result_is_refused(option):
    @asc.jit
    def kernel(a, b, c):
        started(a, b, c, tiling_for(), config=asc.adv.MatmulConfig(**{option: True}))

    with pytest.raises(NotModelled, match=option):
        run_on(kernel)
