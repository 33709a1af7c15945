"""The library functions, against float64. Every kernel runs with auto-sync off."""

import math

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc
from ascendviz.asc import adv
from ascendviz.asc.dtypes import BY_NUMPY
from ascendviz.tiling import round_up

BOTH = pytest.mark.parametrize("dtype", [np.float16, np.float32])
# No buffer, one that forces several batches, and one too small to be used.
TEMPS = pytest.mark.parametrize("temp_bytes", [0, 4096, 32])
SHAPES = pytest.mark.parametrize(("rows", "valid"), [(1, 1), (13, 50), (300, 16), (3, 4200)])
RTOL = {np.float16: 1e-3, np.float32: 2e-6}


def launch(body, temp_bytes=0, **arrays):
    """Load the arrays, call ``body(temp=, **tensors)``, and store them again."""
    padded = {n: np.resize(a, round_up(a.nbytes, 32) // a.itemsize) for n, a in arrays.items()}
    ends = np.cumsum([0, *(array.nbytes for array in padded.values())]).tolist()
    memory = np.concatenate([array.view(np.uint8) for array in padded.values()])

    @asc.jit(auto_sync=False)
    def kernel(gm):
        in_gm, pipe, buffers = asc.GlobalTensor(), asc.TPipe(), {}
        in_gm.set_global_buffer(gm)
        for name, size in [*zip(arrays, np.diff(ends), strict=True), ("temp", temp_bytes or 32)]:
            buffers[name] = asc.TBuf(asc.TPosition.VECCALC)
            pipe.init_buffer(buffers[name], size)
        raw = [(buffers[n].get(asc.uint8), in_gm[ends[i] :]) for i, n in enumerate(arrays)]
        for local, stored in raw:
            asc.data_copy(local, stored, local.get_size())
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        tensors = {n: buffers[n].get(BY_NUMPY[a.dtype], a.size) for n, a in arrays.items()}
        body(temp=buffers["temp"].get(asc.uint8) if temp_bytes else None, **tensors)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        for local, stored in raw:
            asc.data_copy(stored, local, local.get_size())

    run = av.launch(kernel, 1, memory, strict=False)
    after = {
        name: memory[start:][: array.nbytes].view(array.dtype).reshape(array.shape)
        for start, (name, array) in zip(ends, arrays.items(), strict=False)
    }
    return after, run


def results(body, temp_bytes=0, **arrays):
    """The arrays whose names start with z, as the call left them. It must not change the others."""
    after, run = launch(body, temp_bytes, **arrays)
    assert run.findings == []
    for name, array in arrays.items():
        assert name[0] == "z" or after[name].tobytes() == array.tobytes()
    return [array.astype(float) for name, array in after.items() if name[0] == "z"]


def normal(shape, dtype, scale=3.0, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype(dtype)


def padded_rows(rows, valid, dtype, seed=0):
    """The padding is large, so that a result shows it if it is used."""
    x = np.full((rows, round_up(valid, 32 // np.dtype(dtype).itemsize)), 100, dtype)
    x[:, :valid] = normal((rows, valid), dtype, seed=seed)
    return x


def assert_close(got, want, dtype, atol=1e-7, looser=1):
    np.testing.assert_allclose(got, want, rtol=RTOL[dtype] * looser, atol=atol)


FORMULAS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "log": np.log,
}


@BOTH
@TEMPS
@pytest.mark.parametrize("name", FORMULAS)
def test_a_function_of_one_tensor(name, temp_bytes, dtype):
    x = normal(1500, dtype)
    x[:8] = 0, 1e-4, -1e-4, 200, -200, np.inf, -np.inf, np.nan

    def body(z, x, temp):
        getattr(adv, name)(z, x, 1499, temp)

    [z] = results(body, temp_bytes, z=np.full_like(x, 7), x=x)
    with np.errstate(all="ignore"):
        assert_close(z, [*FORMULAS[name](x[:-1].astype(float)), 7], dtype)


@BOTH
@pytest.mark.parametrize("name", FORMULAS)
def test_in_place_on_the_whole_tensor(name, dtype):
    x = abs(normal(70, dtype))
    [z] = results(lambda z, temp: getattr(adv, name)(z, z), z=x)
    assert_close(z, FORMULAS[name](x.astype(float)), dtype)


@BOTH
@pytest.mark.parametrize("form", ["z x y", "z -2 y", "z x 3", "z x 0.5", "z z y", "z x z"])
def test_power(form, dtype):
    bases, exponents = [-3, -1, -0.5, -1e-3, 0, 0.25, 1, 7], [-3, -2, -0.5, 0, 0.25, 1, 1.5, 2, 5]
    x, y = (grid.ravel().astype(dtype) for grid in np.meshgrid(bases, exponents))

    def operands(**named):
        return [named[word] if word in named else float(word) for word in form.split()]

    start = y if form.endswith("z") else x
    [z] = results(lambda temp, **t: adv.power(*operands(**t), None, temp), 512, z=start, x=x, y=y)
    _, base, exponent = operands(z=start.astype(float), x=x.astype(float), y=y.astype(float))
    with np.errstate(all="ignore"):
        assert_close(z, np.power(base, exponent).astype(dtype), dtype, looser=2)


@BOTH
@TEMPS
@SHAPES
def test_sum(rows, valid, temp_bytes, dtype):
    x = abs(padded_rows(rows, valid, dtype))

    def body(z, x, temp):
        adv.sum(z, x, adv.SumParams(rows, x.get_size() // rows, valid), temp)

    [z] = results(body, temp_bytes, z=np.zeros(rows, dtype), x=x)
    assert_close(z, x[:, :valid].astype(float).sum(1), dtype, looser=2)


def label(tensor, rows, valid):
    tensor.set_shape_info(asc.ShapeInfo((rows, tensor.get_size() // rows), (rows, valid)))


def blocks(rows, dtype):
    return np.zeros((rows, 32 // np.dtype(dtype).itemsize), dtype)


TYPE_PAIRS = pytest.mark.parametrize(
    ("dtype", "wide"), [(np.float16, np.float16), (np.float16, np.float32), (np.float32,) * 2]
)


@TYPE_PAIRS
@TEMPS
@SHAPES
def test_softmax(rows, valid, temp_bytes, dtype, wide):
    x = padded_rows(rows, valid, dtype)

    def body(z, z_sum, z_max, temp):
        label(z, rows, valid)
        adv.softmax(z, z_sum, z_max, z, adv.SoftmaxTiling(), temp)

    empty = blocks(rows, wide)
    z, sums, maxes = results(body, temp_bytes, z=x, z_sum=empty, z_max=empty)
    exact = x[:, :valid].astype(float)
    weights = np.exp(exact - exact.max(1, keepdims=True))
    assert_close(z[:, :valid], weights / weights.sum(1, keepdims=True), dtype)
    assert_close(sums, empty + weights.sum(1, keepdims=True), wide)
    assert (maxes == exact.max(1, keepdims=True)).all()


@TYPE_PAIRS
@pytest.mark.parametrize(("rows", "valid"), [(1, 1), (45, 100)])
def test_two_steps_of_flash_softmax_make_one_softmax(rows, valid, dtype, wide):
    x, y = (padded_rows(rows, valid, dtype, seed) for seed in (1, 2))

    def body(z0, z1, z_sum, z_max, z_factor, x, y, temp):
        for dst, src, is_update in (z0, x, False), (z1, y, True):
            label(src, rows, valid)
            operands = dst, z_sum, z_max, src, z_factor, z_sum, z_max
            adv.softmax_flash_v2(*operands, adv.SoftmaxTiling(), temp, is_update)

    statistics = {"z_sum": blocks(rows, wide), "z_max": blocks(rows, wide)}
    first, second, sums, maxes, factor = results(
        body, 4096, z0=x, z1=y, **statistics, z_factor=blocks(rows, dtype), x=x, y=y
    )
    exact = np.hstack([x[:, :valid], y[:, :valid]]).astype(float)
    weights = np.exp(exact - exact.max(1, keepdims=True))
    got = np.hstack([first[:, :valid] * factor[:, :1], second[:, :valid]])
    assert_close(got, weights, dtype, looser=2)
    assert_close(sums, blocks(rows, wide) + weights.sum(1, keepdims=True), wide, looser=2)
    assert (maxes == exact.max(1, keepdims=True)).all()


@BOTH
@TEMPS
@SHAPES
def test_rmsnorm(rows, valid, temp_bytes, dtype):
    x = padded_rows(rows, valid, dtype)
    gamma = normal(x.shape[1], dtype, seed=1)
    tiling = adv.RmsNormTiling(b_length=1, s_length=rows, h_length=x.shape[1])
    tiling.original_h_length, tiling.reciprocal_of_h_length = valid, 1 / valid

    def body(z, x, gamma, temp):
        adv.rmsnorm(z, x, gamma, 0.5, tiling, temp)

    [z] = results(body, temp_bytes, z=np.zeros_like(x), x=x, gamma=gamma)
    exact = x[:, :valid].astype(float)
    want = exact / np.sqrt((exact**2).mean(1, keepdims=True) + 0.5) * gamma[:valid]
    assert_close(z[:, :valid], want, dtype)


@BOTH
@pytest.mark.parametrize("tensors", [0, 1, 2])
def test_quant_rounds_to_even_and_saturates(tensors, dtype):
    # Multiples of 1/4 are exact in float16, so only the last rounding shows.
    x = (np.round(normal((7, 160), float, scale=80)) / 2).astype(dtype)
    scale, offset = (np.arange(160) % 5 / 2).astype(dtype), (np.arange(160) % 3).astype(dtype)

    def factors(scale, offset):
        return scale if tensors else 1.5, offset if tensors == 2 else -3

    def body(z, x, scale, offset, temp):
        adv.quant(z, x, *factors(scale, offset), None, temp)

    [z] = results(body, 1280, z=np.zeros(x.shape, np.int8), x=x, scale=scale, offset=offset)
    times, plus = factors(scale, offset)
    assert (z == np.rint(x.astype(float) * times + plus).clip(-128, 127)).all()


@pytest.mark.parametrize(
    ("result", "scales"),
    [
        (np.float16, np.uint64),
        *((r, s) for r in (np.float32, "bfloat16") for s in (np.float32, "bfloat16", None)),
    ],
)
@pytest.mark.parametrize(("m", "n", "count"), [(21, 72, 67), (1, 96, 32)])
def test_dequant(m, n, count, result, scales):
    x, factors = normal((m, n), np.int32, scale=3000), np.arange(1, count + 1) / 64
    given = factors.astype(np.float32).view(np.uint32) + np.uint64(0xFFFFFFFF << 32)
    given = given if scales is np.uint64 else factors.astype(scales or np.float32)
    start = np.zeros((m, round_up(n, 32 // np.dtype(result).itemsize)), result)

    def body(z, x, scale, temp):
        adv.dequant(z, x, scale if scales else 0.75, adv.DequantParams(m, n, count), temp)

    [z] = results(body, 2048, z=start, x=x, scale=given)
    if m == 1:  # one long row is cut into short ones
        z, x = z.reshape(-1, count), x.reshape(-1, count)
    want = x[:, :count] * (factors if scales else 0.75)
    np.testing.assert_allclose(z[:, :count], want, rtol=float(ml_dtypes.finfo(result).eps))
    assert not z[:, count:].any()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(
    ("given", "wanted", "axis"),
    [
        ((1,), (77,), 0),
        ((5, 3), (5, 3), 1),
        ((1, 144), (9, 144), 0),
        ((1, 4112), (2, 4112), 0),
        ((37, 1), (37, 144), 1),
        ((37, 1), (37, 3), 1),
        ((5, 1), (5, 135), 1),
    ],
)
def test_broadcast(given, wanted, axis, in_place, dtype):
    x, start = normal(given, dtype), np.full(math.prod(wanted) + 20, 7, dtype)
    start[: x.size] = x.ravel() if in_place else 7

    def body(z, x, temp):
        adv.broadcast(z, z if in_place else x, wanted, given, axis, temp)

    [z] = results(body, 600, z=start, x=x)
    assert z.tolist() == [*np.broadcast_to(x, wanted).ravel(), *[7] * 20]


def test_broadcast_of_a_row_of_bytes():
    x = normal((1, 64), np.int8, scale=30)

    def body(z, x, temp):
        adv.broadcast(z, x, (3, 64), (1, 64), 0)

    assert (results(body, z=np.zeros((3, 64), np.int8), x=x)[0] == x).all()


def softmax_of(z, sums, x, shape):
    x.set_shape_info(asc.ShapeInfo(shape))
    adv.softmax(z, sums, sums, x, adv.SoftmaxTiling())


def with_ub_full(z, x):
    rest = av.load_chip().ub_bytes - 2 * 256 - 32
    asc.get_tpipe_ptr().init_buffer(asc.TBuf(asc.TPosition.VECCALC), rest)
    adv.tanh(z, x)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda z, x: adv.tanh(z, x, 65), "out_of_bounds", "tanh needs 65 elements of dst"),
        (lambda z, x: adv.tanh(z, x, 10**9), "out_of_bounds", "needs 1,000,000,000 elements"),
        (lambda z, x: adv.tanh(x[8:], x, 32), "bad_argument", "dst of tanh overlaps src"),
        (lambda z, x: adv.tanh(z, x, 64, x[8:]), "bad_argument", "temp_buffer of tanh overlaps"),
        (lambda z, x: adv.erf(z.reinterpret_cast(asc.int32), x), "bad_argument", "of one type"),
        (with_ub_full, "buffer_overflow", "UB is full"),
        (lambda z, x: softmax_of(z, z[56:], x, None), "bad_argument", "has no shape"),
        (lambda z, x: softmax_of(z, z[56:], x, (2, 12)), "bad_argument", "Pad each row to 16"),
        (
            lambda z, x: softmax_of(z, z[56:], x, (2, 16)),
            "out_of_bounds",
            "16 elements of sum",
        ),
        (lambda z, x: adv.sum(z, x, adv.SumParams(2, 8, 9)), "bad_argument", "must be 1 to 8"),
        (lambda z, x: adv.rmsnorm(z, x, x, 0, adv.RmsNormTiling()), "bad_argument", "b_length"),
        (lambda z, x: adv.broadcast(z, x, (4, 8), (4, 1), 0), "bad_argument", "shape (1, 8)"),
        (lambda z, x: adv.broadcast(z, x, (4, 3), (1, 3), 0), "bad_argument", "whole 32-byte"),
    ],
)
def test_a_wrong_call_is_a_finding(call, kind, words):
    ones = np.ones(64, np.float32)
    _, run = launch(lambda z, x, temp: call(z, x), z=ones, x=ones)
    finding = run.findings[0]
    assert (finding.kind, words in " ".join(str(finding).split())) == (kind, True), finding
    assert "test_library.py" in str(finding)


def test_a_temporary_buffer_ends_where_an_operand_starts():
    x = normal(1024, np.float32)

    def body(z, temp):
        adv.sigmoid(z[64:], z[64:], 960, z.reinterpret_cast(asc.uint8))

    assert_close(results(body, z=x)[0][64:], FORMULAS["sigmoid"](x[64:].astype(float)), np.float32)


def test_a_call_works_in_counter_mode():
    def body(z, x, temp):
        asc.set_mask_count()
        adv.sum(z, x, adv.SumParams(8, 8, 8))

    [z] = results(body, z=np.zeros(8, np.float32), x=np.ones(64, np.float32))
    assert z.tolist() == [8] * 8


@BOTH
@pytest.mark.parametrize("count", [40, 41])
def test_unwritten_elements_are_followed_through_a_call(count, dtype):
    def body(z, x, temp):
        tile = temp.reinterpret_cast(x.dtype)
        asc.adds(tile, x, 0.0, 40)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        adv.erf(tile, tile, 64)
        adv.sum(z, tile, adv.SumParams(1, 64, count))

    _, run = launch(body, 256, z=np.zeros(16, dtype), x=np.ones(64, dtype))
    assert [finding.kind for finding in run.findings] == ([] if count == 40 else ["uninitialised"])
