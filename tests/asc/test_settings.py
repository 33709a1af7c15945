"""The mask register, the scale of conversions and atomic stores, against plain loops."""

import numpy as np
import pytest
from kernels import F32, faults, gm, in_ub, run_body

import ascendviz as av
from ascendviz import asc

NORMAL, COUNTER = asc.MaskMode
DENSE = asc.UnaryRepeatParams()
SEEDS = range(6)


def counting(count):
    asc.set_mask_count()
    asc.set_vector_mask(count, dtype=F32, mode=COUNTER)


def place(i, block_stride, repeat_stride):
    """Where element i of a float32 instruction is."""
    return (i // 64 * repeat_stride + i % 64 // 8 * block_stride) * 8 + i % 8


@pytest.mark.parametrize("seed", SEEDS)
def test_counter_mode_takes_strides_and_ignores_repeats(seed):
    rng = np.random.default_rng(seed)
    count, dst_block, src_block, src_repeat = map(int, rng.integers([1, 1, 0, 0], [400, 3, 3, 20]))
    x, z = rng.random((2, 2048), np.float32)
    expected = z.copy()
    for i in range(count):
        expected[place(i, dst_block, 16)] = x[place(i, src_block, src_repeat)] * 2

    def body(z, x):
        counting(count)
        params = asc.UnaryRepeatParams(dst_block, src_block, 16, src_repeat)
        asc.muls(z, x, 2, 0, 1, params, is_set_mask=False)
        asc.set_mask_norm()

    run = in_ub(body, z, x)
    assert not faults(run)
    np.testing.assert_array_equal(z, expected)
    (op,) = [op for op in run.ops if op.name == "muls"]
    written = {b for touch in op.writes for run in touch.footprint.runs() for b in range(*run)}
    assert written == {4 * place(i, dst_block, 16) + b for i in range(count) for b in range(4)}


@pytest.mark.parametrize("count", [1, 64, 77, 200])
@pytest.mark.parametrize(
    ("name", "group", "reduce"),
    [("block_reduce_max", 8, max), ("pair_reduce_sum", 2, sum), ("whole_reduce_min", 64, min)],
)
def test_reductions_in_counter_mode(name, group, reduce, count):
    x = np.random.default_rng(count).integers(-99, -1, 256).astype("f4")
    z, order = np.zeros(128, "f4"), [asc.ReduceOrder.ORDER_ONLY_VALUE] if group == 64 else []

    def body(z, x):
        counting(count)
        getattr(asc, name)(z, x, 0, 0, 1, 1, 8, *order, is_set_mask=False)
        asc.set_mask_norm()

    assert not faults(in_ub(body, z, x))
    expected = [reduce(x[:count][start : start + group]) for start in range(0, count, group)]
    assert z.tolist() == expected + [0] * (128 - len(expected))


@pytest.mark.parametrize(
    ("before", "lanes"),
    [
        (lambda t: None, range(64)),
        (lambda t: asc.set_vector_mask(5, dtype=F32, mode=NORMAL), range(5)),
        (lambda t: asc.set_vector_mask(0, 0b1010, dtype=F32, mode=NORMAL), [1, 3]),
        (lambda t: asc.abs(t, t, 9, 1, DENSE), range(9)),
        (lambda t: [asc.abs(t, t, 9, 1, DENSE), asc.abs(t, t, 8)], range(64)),
        (lambda t: [asc.abs(t, t, 9, 1, DENSE), asc.reset_mask()], range(64)),
        (lambda t: [counting(70), asc.abs(t, t, 8)], range(64)),
        (lambda t: [counting(0b110), asc.set_mask_norm()], [1, 2]),
    ],
)
def test_a_call_finds_the_mask_that_earlier_calls_left(before, lanes):
    def body(z):
        for _ in range(2):  # the second time, every call is already decoded
            asc.reset_mask()
            before(z)
            asc.adds(z, z, 1, 0, 2, DENSE, is_set_mask=False)

    z = np.zeros(128, "f4")
    assert not faults(in_ub(body, z))
    assert z.tolist() == [2 * (i % 64 in lanes) for i in range(128)]


def test_one_line_follows_the_register_and_the_mode():
    def body(z):
        asc.adds(z, z, 1, [3, 0], 1, DENSE)
        asc.set_mask_count()
        asc.adds(z, z, 1, [3, 0], 1, DENSE)
        for count in (1, 100):
            asc.set_vector_mask(count, dtype=F32, mode=COUNTER)
            asc.adds(z, z, 10, 1, False)
        asc.init_soc_state()

    z = np.zeros(128, "f4")
    assert not faults(in_ub(body, z))
    assert z.tolist() == [22, 12, 11, *[10] * 97, *[0] * 28]


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (lambda x, z, t: asc.set_mask_count(), "unpaired_flag", "still in counter mode"),
        (lambda x, z, t: asc.set_atomic_max(F32), "unpaired_flag", "Atomic max is still on"),
        (
            lambda x, z, t: [asc.set_mask_count(), asc.abs(t, t, 0, 1, DENSE, False)],
            "bad_argument",
            "in counter mode",
        ),
        (lambda x, z, t: asc.set_vector_mask(65, dtype=F32, mode=NORMAL), "bad_argument", "to 64"),
        (
            lambda x, z, t: asc.cast_deq(
                t.reinterpret_cast(asc.half), t.reinterpret_cast(asc.int32), 8
            ),
            "bad_argument",
            "none is set",
        ),
    ],
)
def test_a_wrong_setting_is_reported(body, kind, words):
    (finding,) = run_body(body).findings
    assert finding.kind == kind
    assert words in finding.message


def test_a_cast_from_int32_to_float16_takes_the_latest_scale():
    x, z = np.random.default_rng(0).integers(-(10**5), 10**5, 128, "i4"), np.zeros(128, "f2")

    def body(z, x):
        asc.set_deq_scale(7.0)
        asc.cast(z, x, asc.RoundMode.CAST_NONE, 64)
        asc.set_deq_scale(0.1)
        asc.cast(z, x, asc.RoundMode.CAST_NONE, 64)
        asc.cast_deq(z[64:], x[64:], 64)

    assert not faults(in_ub(body, z, x))
    assert z.tolist() == [np.float16(n * float(np.float16(0.1))) for n in x.tolist()]


@pytest.mark.parametrize(("dtype", "half_block", "count"), [("i1", True, 300), ("u1", False, 20)])
def test_cast_deq_fills_half_of_each_block(dtype, half_block, count):
    x, z = np.random.default_rng(count).integers(-900, 900, 304, "i2"), np.ones(640, dtype)
    expected, limits = z.copy(), np.iinfo(dtype)
    for i in range(count):
        value = min(max(round(int(x[i]) * 0.25 + 3), limits.min), limits.max)
        expected[i // 16 * 32 + 16 * half_block + i % 16] = value

    def body(z, x):
        asc.set_deq_scale(0.25, 3, dtype == "i1")
        asc.cast_deq(z, x, count, is_vec_deq=False, half_block=half_block)

    assert not faults(in_ub(body, z, x))
    np.testing.assert_array_equal(z, expected)


@pytest.mark.parametrize(("name", "sign"), [("add_relu_cast", 1), ("sub_relu_cast", -1)])
@pytest.mark.parametrize(("old", "new"), [("f4", "f2"), ("f2", "i1"), ("i2", "i1")])
def test_relu_and_cast(name, sign, old, new):
    x, y = np.random.default_rng(1).uniform(-120, 120, (2, 160)).astype(old)
    z = np.zeros(160, new)
    assert not faults(in_ub(lambda z, x, y: getattr(asc, name)(z, x, y, 160), z, x, y))
    exact = [max(a + sign * b, 0) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    assert z.tolist() == [np.float16(v) if new == "f2" else min(round(v), 127) for v in exact]


@pytest.mark.parametrize(("name", "combine"), [("max", max), ("min", min), ("add", sum)])
def test_atomic_stores_of_several_cores(name, combine):
    @asc.jit
    def kernel(x, z):
        tile = asc.LocalTensor(asc.int32, asc.TPosition.VECIN, 0, 16)
        asc.data_copy(tile, gm(x)[16 * asc.get_block_idx() :], 16)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.set_atomic_add(asc.int32)
        asc.data_copy(gm(z)[16:], tile, 16)  # the same call under another setting
        getattr(asc, f"set_atomic_{name}")(F32)
        asc.set_atomic_type(asc.int32)
        asc.data_copy(gm(z), tile, 16)
        asc.set_atomic_none()

    x, z = np.random.default_rng(2).integers(-99, 99, (3, 16), "i4"), np.zeros((2, 16), "i4")
    assert not av.launch(kernel, 3, x, z).findings
    assert z[0].tolist() == [combine([0, *column]) for column in x.T.tolist()]
    assert z[1].tolist() == x.sum(axis=0).tolist()
