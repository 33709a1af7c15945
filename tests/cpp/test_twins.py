"""A kernel in C++ and its twin in Python are one kernel to the model."""

import numpy as np
import pytest
from cpp_sources import module
from lesson_cells import execute, exercises, setup

import ascendviz as av
from ascendviz import asc
from ascendviz.asc import HardEvent, PipeID, TPosition
from ascendviz.workbook.exercises.clinic import CASES, examine


def in_gm(address, size=None):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address, size)
    return tensor


def hand_over(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit
def queued_add(x, y, z, length, tile):
    pipe, dtype = asc.TPipe(), x.dtype
    in_x, in_y = asc.TQue(TPosition.VECIN, 1), asc.TQue(TPosition.VECIN, 1)
    out_z = asc.TQue(TPosition.VECOUT, 1)
    x_gm, y_gm, z_gm = (in_gm(a + asc.get_block_idx() * length, length) for a in (x, y, z))
    for queue in in_x, in_y, out_z:
        pipe.init_buffer(queue, 2, tile * dtype.sizeof())
    for start in range(0, length, tile):
        a, b = in_x.alloc_tensor(dtype), in_y.alloc_tensor(dtype)
        asc.data_copy(a, x_gm[start:], tile)
        asc.data_copy(b, y_gm[start:], tile)
        in_x.enque(a)
        in_y.enque(b)
        a, b, total = in_x.deque(dtype), in_y.deque(dtype), out_z.alloc_tensor(dtype)
        asc.add(total, a, b, tile)
        out_z.enque(total)
        in_x.free_tensor(a)
        in_y.free_tensor(b)
        total = out_z.deque(dtype)
        asc.data_copy(z_gm[start:], total, tile)
        out_z.free_tensor(total)


@asc.jit
def scale(x, z, tiles, factor):
    for slot in range(2):
        asc.set_flag(HardEvent.MTE3_MTE2, slot)
    for i in range(tiles):
        held = asc.LocalTensor(asc.float16, TPosition.VECCALC, i % 2 * 1024, 512)
        asc.wait_flag(HardEvent.MTE3_MTE2, i % 2)
        asc.data_copy(held, in_gm(x)[i * 512 :], 512)
        hand_over(HardEvent.MTE2_V)
        asc.muls(held, held, factor, 512)
        hand_over(HardEvent.V_MTE3)
        asc.data_copy(in_gm(z)[i * 512 :], held, asc.DataCopyParams(2, 16, 0, 0))
        asc.set_flag(HardEvent.MTE3_MTE2, i % 2)
    for slot in range(2):
        asc.wait_flag(HardEvent.MTE3_MTE2, slot)


@asc.jit
def masked(x, z, largest):
    pipe, space = asc.TPipe(), asc.TBuf(TPosition.VECCALC)
    pipe.init_buffer(space, 4096)
    values = space.get(asc.float32, 256)
    chosen = space.get_with_offset(32, 1024, asc.uint8)
    peaks = space.get_with_offset(8, 1056, asc.float32)
    narrow = space.get(asc.float32)[512:].reinterpret_cast(asc.float16)
    asc.data_copy(values, in_gm(x), 256)
    hand_over(HardEvent.MTE2_V)
    asc.adds(values, values, 1, [0x5555555555555555, 0], 4, asc.UnaryRepeatParams())
    asc.mul(values, values, values, 10, 2, asc.BinaryRepeatParams(1, 1, 1, 16, 16, 16))
    asc.compare_scalar(chosen, values, 0.5, asc.CMPMODE.GT, 256)
    asc.select(values, chosen, values, -1.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 256)
    asc.whole_reduce_max(peaks, values, 64, 4, 1, 1, 8, asc.ReduceOrder.ORDER_ONLY_VALUE)
    asc.cast(narrow, values, asc.RoundMode.CAST_RINT, 256)
    hand_over(HardEvent.V_S)
    in_gm(largest).set_value(0, peaks.get_value(3))
    hand_over(HardEvent.V_MTE3)
    asc.data_copy_pad(in_gm(z), narrow, asc.DataCopyExtParams(1, 2 * 250))


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def clipped_gram(x, product, z):
    core = asc.get_block_idx()
    if asc.ascend_is_aic():
        places = TPosition.A1, TPosition.A2, TPosition.B2
        held, left, right = (asc.LocalTensor(asc.float16, place, 0, 256) for place in places)
        total = asc.LocalTensor(asc.float32, TPosition.CO1, 0, 256)
        asc.data_copy(held, in_gm(x)[256 * core :], asc.Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0))
        hand_over(HardEvent.MTE2_MTE1)
        for operand in left, right:
            asc.load_data(operand, held, asc.LoadData2DParams(0, 1, 1))
        hand_over(HardEvent.MTE1_M)
        asc.mmad(total, left, right, asc.MmadParams(16, 16, 16))
        hand_over(HardEvent.M_FIX)
        asc.fixpipe(in_gm(product)[256 * core :], total, asc.FixpipeParamsV220(16, 16, 16, 16))
        asc.cross_core_set_flag(3, 2, PipeID.PIPE_FIX)
    else:
        held = asc.LocalTensor(asc.float32, TPosition.VECCALC, 0, 128)
        asc.cross_core_wait_flag(3, 2, PipeID.PIPE_S)
        asc.data_copy(held, in_gm(product)[128 * core :], 128)
        hand_over(HardEvent.MTE2_V)
        asc.relu(held, held, 128)
        hand_over(HardEvent.V_MTE3)
        asc.data_copy(in_gm(z)[128 * core :], held, 128)


def random(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_same_run(in_cpp, in_python, *outputs):
    assert not in_cpp.findings
    assert len(in_cpp.events) > 10
    for field in ("core", "pipe", "start", "end"):
        np.testing.assert_array_equal(in_cpp.events[field], in_python.events[field])
    names = [[run.ops[op].name for op in run.events["op"]] for run in (in_cpp, in_python)]
    assert names[0] == names[1]
    for name in outputs:
        assert in_cpp.array(name).tobytes() == in_python.array(name).tobytes()


@pytest.mark.parametrize(("key", "dtype"), [(1, np.float32), (2, np.float16)])
def test_queues(key, dtype):
    x, y = random(3, 1280, dtype=dtype), random(3840, dtype=dtype)
    tiling = {"core_length": 1280, "tile_length": 256}
    in_cpp = module("twins").queued_add[3](x, y, np.zeros_like(y), tiling, tiling_key=key)
    assert_same_run(in_cpp, queued_add[3](x, y, np.zeros_like(y), 1280, 256), "z")
    np.testing.assert_array_equal(in_cpp.array("z"), x.ravel() + y)


def test_flags_set_by_hand():
    x = random(5, 512, dtype=np.float16)
    runs = [kernel[1](x, np.zeros_like(x), 5, 1.5) for kernel in (module("twins").scale, scale)]
    assert_same_run(*runs, "z")
    np.testing.assert_array_equal(runs[0].array("z"), x * np.float16(1.5))


def test_masks():
    runs = [
        kernel[1](random(256), np.zeros(250, np.float16), np.zeros(1, np.float32))
        for kernel in (module("twins").masked, masked)
    ]
    assert_same_run(*runs, "z", "largest")
    assert runs[0].array("largest")[0] == (random(256)[192:] + (np.arange(64) % 2 == 0)).max()


def test_cube_instructions_in_a_mixed_launch():
    x = random(2, 16, 16, dtype=np.float16)
    runs = [
        kernel[2](x, np.zeros(x.shape, np.float32), np.zeros(x.shape, np.float32))
        for kernel in (module("twins").clipped_gram, clipped_gram)
    ]
    assert_same_run(*runs, "z")
    wide = x.astype(np.float64)
    np.testing.assert_allclose(runs[0].array("z"), np.maximum(wide @ wide.mT, 0), atol=1e-5)


def test_times_without_values():
    x, tiling = av.Placeholder(4096, np.float32), {"coreLength": 2048, "tileLength": 256}
    y, z = av.Placeholder(4096, np.float32), av.Placeholder(4096, np.float32)
    in_cpp = module("twins").queued_add[2](x, y, z, tiling, tiling_key=1, values=False)
    assert_same_run(in_cpp, queued_add[2](x, y, z, 2048, 256, values=False))


@pytest.mark.parametrize(
    ("name", "n", "words"),
    [("sum_tiles", 3, "writes ping["), ("normalise", 64, "reads peak["), ("gram", 4, " left[")],
)
def test_a_tensor_placed_by_hand_has_its_variables_name(name, n, words):
    assert words in examine(name, module("clinic")[name], n).errors[0].message


def test_an_exercise_checks_a_cpp_kernel():
    assert "with n = 20" in str(av.workbook.check("crop", module("clinic").crop))


CLINIC = {each.name: each for each in exercises() if each.name in CASES}


def test_the_clinic_has_all_its_bugs_in_cpp():
    assert set(module("clinic").names) == set(CLINIC) == set(CASES)


@pytest.mark.parametrize("name", CLINIC)
def test_a_clinic_bug_has_the_same_findings_and_results(name):
    exercise = CLINIC[name]
    names = dict(setup(exercise.lesson))
    execute(exercise.starter, f"<{name}>", names)
    for n in CASES[name].sizes:
        in_cpp = examine(name, module("clinic")[name], n)
        in_python = examine(name, names[exercise.answer], n)
        assert [f.kind for f in in_cpp.findings] == [f.kind for f in in_python.findings]
        assert in_cpp.array("z").tobytes() == in_python.array("z").tobytes()
        assert "asc." not in str(in_cpp)
