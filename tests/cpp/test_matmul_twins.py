"""Matmul, its configs and the host's tiling are the same in C++ as in Python."""

import numpy as np
from check_command import check
from cpp_sources import SOURCES, line_of, module
from cube_kernels import AT, GM, ND, operands, tensors

import ascendviz as av
from ascendviz import asc
from ascendviz.asc import adv
from ascendviz.asc.adv import matmul_settings

TILING = {"m": 128, "n": 48, "k_a": 64, "k_b": 64, "single_core_m": 32}
TILING |= {"base_m": 16, "base_n": 48, "base_k": 32, "is_bias": 1}


@asc.jit
def with_relu(a, b, bias, c, tiling):
    a_gm, b_gm, bias_gm, c_gm = tensors(a, b, bias, c)
    halves, floats = adv.MatmulType(GM, ND, asc.half), adv.MatmulType(GM, ND, asc.float32)
    pipe = asc.TPipe()
    in_ub = floats._replace(position=AT.VECIN)
    product = adv.Matmul(halves, halves, in_ub, floats, adv.get_mdl_config())
    adv.register_matmul(pipe, c, product, tiling)
    out, size = asc.TQue(AT.VECOUT, 1), tiling.base_m * tiling.n
    pipe.init_buffer(out, 2, size * 4)
    row = asc.get_block_idx() * tiling.single_core_m
    product.set_tensor_a(a_gm[row * tiling.k_a :])
    product.set_tensor_b(b_gm)
    product.set_bias(bias_gm)
    with product.iterate() as count:
        tile = out.alloc_tensor(asc.float32)
        product.get_tensor_c(tile, en_sequential_write=True)
        asc.relu(tile, tile, size)
        out.enque(tile)
        tile = out.deque(asc.float32)
        asc.data_copy(c_gm[row * tiling.n + count * size :], tile, size)
        out.free_tensor(tile)
    product.end()


def history(run):
    names = [run.ops[op].name for op in run.events["op"]]
    return list(zip(names, run.events[["core", "pipe", "start", "end"]].tolist(), strict=True))


def test_a_mixed_kernel_has_the_same_results_and_times():
    (a, b, want), bias = operands((128, 48, 64)), np.arange(48, dtype=np.float32)
    runs = []
    for kernel, tiling in (
        (with_relu, adv.TCubeTiling(**TILING)),
        (module("matmul").with_relu, TILING),
    ):
        c = np.empty(want.shape, np.float32)
        runs.append(av.launch(kernel, 2, a, b, bias, c, tiling, outputs=[c]))
        np.testing.assert_array_equal(c, np.maximum(want + bias, 0))
        assert not runs[-1].findings
    assert history(runs[0]) == history(runs[1])


def test_two_objects_work_while_the_vector_core_goes_on():
    (a, b, want), (ahead, c) = operands((128, 48, 64)), np.zeros((2, 128, 48), np.float32)
    assert not module("matmul").two_products[2](a, b, ahead, c, TILING).findings
    np.testing.assert_array_equal(c, 2 * want)


def test_registering_on_the_cube_core_alone_hangs():
    [hang] = av.launch(module("matmul").registers_on_the_cube, 1, TILING, strict=False).findings
    assert (hang.kind, hang.sites[0].line) == ("hang", line_of("matmul", "// never returns"))
    assert "REGIST_MATMUL_OBJ makes the cube core a server" in hang.message


def test_a_tiling_that_is_fixed_when_compiling():
    (a, b, want), c = operands((32, 48, 64)), np.zeros((32, 48), np.float32)
    run = module("matmul").fixed_tiling[1](a, b, c)
    np.testing.assert_array_equal(c, want)
    assert {op.flops for op in run.ops if op.name == "mmad"} == {2 * 16 * 16 * 32}


def test_the_presets_are_pythons(monkeypatch):
    received = []
    monkeypatch.setattr(matmul_settings, "checked_config", lambda c: received.append(c) or c)
    module("matmul").presets[1]()
    none = asc.BatchMode.NONE
    assert received == [
        adv.get_normal_config(True, False, True, asc.BatchMode.BATCH_LARGE_THAN_L1, False),
        adv.get_mdl_config(True, False, 2, False, True, False, True),
        adv.get_special_mdl_config(False, True, 1),
        adv.get_ib_share_norm_config(True, False, False, none, True),
        adv.get_special_basic_config(16, 32, 48, 64, 80, 96, 2, 3, True),
        adv.get_mm_config(
            asc.MatmulConfigMode.CONFIG_MDL,
            adv.MatmulShapeParams(32, 48, 64, 16, 16, 32),
            adv.MatmulQuantParams(True, False),
            adv.MatmulBatchParams(True, none, False),
            adv.MatmulFuncParams(True, False, True, True, 2),
        ),
    ]


def test_constants_and_the_unit_flag():
    c = np.zeros(256, np.float32)
    assert not module("matmul").filled[1](c).findings
    assert (c == 2 * 3 * 16).all()


def test_a_program_gets_its_tiling_from_the_hosts_classes():
    code, output = check("matmul_program.cpp", cwd=SOURCES)
    assert code == 0, output
    assert "1 x 3 cores of 80 columns" in output
