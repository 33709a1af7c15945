"""Every vector call against a plain loop over its lanes: values, bytes touched, and findings."""

import math
import operator
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc

SIZE = 48 * 1024
F16, F32, I16, I32, U16, U32 = (
    asc.float16, asc.float32, asc.int16, asc.int32, asc.uint16, asc.uint32,
)  # fmt: skip
FLOATS, NUMBERS, BITS = [F16, F32], [F16, F32, I16, I32], [I16, U16]
MOVABLE = [*NUMBERS, U16, U32, asc.bfloat16]
SEEDS = range(8)


@asc.jit
def on_image(image: asc.GlobalAddress, body):
    gm, ub = asc.GlobalTensor(), asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 0, SIZE)
    gm.set_global_buffer(image)
    asc.data_copy(ub, gm, SIZE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    body(lambda byte, dtype: ub[byte:].reinterpret_cast(dtype))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(gm, ub, SIZE)


class Twin:
    """UB as plain bytes, with a random instruction. It notes every byte that it touches."""

    def __init__(self, seed, name, dtype, widest=None):
        self.rng = rng = np.random.default_rng([seed, *name.encode()])
        self.name, self.dtype = name, dtype[seed % len(dtype)]
        numbers = rng.integers(1, 400, SIZE // self.dtype.itemsize)
        if self.dtype.name[0] != "u" and name not in ("ln", "sqrt", "rsqrt"):
            numbers *= rng.choice([-1, 1], len(numbers))
        numbers = numbers / 47 if self.dtype.is_float() else numbers
        self.bytes = numbers.astype(self.dtype.dtype).view(np.uint8)
        self.width = 256 // (widest or self.dtype.itemsize)
        self.repeats, self.has_count = int(rng.integers(1, 5)), seed % 4 == 3 - seed // 4
        if self.has_count or rng.random() < 0.4:
            self.mask = int(rng.integers(1, self.width + 1))
            self.on = list(range(self.mask))
        else:
            self.on = np.flatnonzero(rng.random(self.width) < rng.choice([0.1, 0.6])).tolist() or [
                5
            ]
            self.mask = [sum(1 << i % 64 for i in self.on if i // 64 == word) for word in (0, 1)]
        self.count = (self.repeats - 1) * self.width + len(self.on)
        self.read, self.written, self.pending, self.overtaken = set(), set(), [], False

    def lanes(self):
        """(repeat, its lanes). A repeat's writes land after its reads."""
        for repeat in range(self.repeats):
            is_full = self.has_count and repeat < self.repeats - 1
            yield repeat, range(self.width) if is_full else self.on
            for byte, data in self.pending:
                self.bytes[byte : byte + len(data)] = data
                self.written.update(range(byte, byte + len(data)))
            self.pending = []

    def operand(self, start, dtype=None, least=0):
        """(block stride, repeat stride, the byte of each repeat and lane)."""
        size = (dtype or self.dtype).itemsize
        block, step = int(self.rng.integers(least, 4)), int(self.rng.choice([0, 1, 3, 8, 9, 24]))
        if self.has_count:
            block, step = 1, self.width * size // 32
        each = 32 // size
        return (
            block,
            step,
            lambda r, i: start + 32 * (r * step + i // each * block) + i % each * size,
        )

    def get(self, byte, dtype=None):
        dtype = dtype or self.dtype
        self.read.update(span := range(byte, byte + dtype.itemsize))
        self.overtaken |= not self.written.isdisjoint(span)
        return self.bytes[byte : byte + dtype.itemsize].view(dtype.dtype)[0]

    def put(self, byte, value, dtype=None):
        with np.errstate(all="ignore"):
            data = np.array([value]).astype((dtype or self.dtype).dtype)
        self.pending.append((byte, data.view(np.uint8)))

    def form(self, *strides):
        return (self.count,) if self.has_count else (self.mask, self.repeats, *strides)

    def hold(self, body, loop, spoiled=(), ulps=0):
        """Run `body` on the model and `loop` here, and compare."""
        image = self.bytes.copy()
        run = av.launch(on_image, 1, image, body, strict=False)
        with np.errstate(all="ignore"):
            for repeat, lanes in self.lanes():
                loop(repeat, lanes)
        assert [f.kind for f in run.findings] == ["bad_argument"] * self.overtaken, run
        image[list(spoiled)] = self.bytes[list(spoiled)]
        if ulps:
            got, want = (data.view(self.dtype.dtype) for data in (image, self.bytes))
            np.testing.assert_allclose(got, want, rtol=ulps * np.finfo(got.dtype).eps)
        else:
            np.testing.assert_array_equal(image, self.bytes)
        ops = [op for op in run.ops if op.name == self.name]
        assert touched(t for op in ops for t in op.reads) == self.read
        assert touched(t for op in ops for t in op.writes) == self.written | set(spoiled)
        blank = av.Placeholder((SIZE,), np.uint8)
        skipped = av.launch(on_image, 1, blank, body, strict=False, values=False)
        assert (skipped.duration_us, len(skipped.findings)) == (run.duration_us, self.overtaken)


def touched(touches):
    return {
        f.offset + row * f.pitch + byte
        for f in (touch.footprint for touch in touches)
        for row in range(f.rows)
        for byte in range(f.length)
    }


def reciprocal_estimate(x):
    """In integers: the nearest 9-bit result for the middle of the interval that holds x."""
    fraction, exponent = math.frexp(abs(x))
    middle = 2 * int(fraction * 512) + 1  # in 1024ths
    return math.copysign((2**19 // middle + 1) // 2 / 256 * 2.0**-exponent, x)


def rsqrt_estimate(x):
    fraction, exponent = math.frexp(x)
    middle = 2 * (2 * int(fraction * 256) + 1)  # in 1024ths
    if exponent % 2:
        middle, exponent = middle // 2, exponent + 1
    return (math.isqrt(2**28 // middle) + 1) // 2 / 256 * 2.0 ** (-exponent // 2)


A, B, C, D = 0, 8192, 16384, 24576  # where operands start
# Python's own arithmetic, on exact or float64 values: dst, then the sources and the scalar.
BINARY = {
    "add": (lambda d, a, b: a + b, NUMBERS),
    "sub": (lambda d, a, b: a - b, NUMBERS),
    "mul": (lambda d, a, b: a * b, NUMBERS),
    "div": (lambda d, a, b: a / b, FLOATS),
    "max": (lambda d, a, b: max(a, b), NUMBERS),
    "min": (lambda d, a, b: min(a, b), NUMBERS),
    "bitwise_and": (lambda d, a, b: a & b, BITS),
    "bitwise_or": (lambda d, a, b: a | b, BITS),
    "add_relu": (lambda d, a, b: max(0, a + b), [*FLOATS, I16]),
    "sub_relu": (lambda d, a, b: max(0, a - b), [*FLOATS, I16]),
    "fused_mul_add": (lambda d, a, b: d() * a + b, FLOATS),
    "fused_mul_add_relu": (lambda d, a, b: max(0, d() * a + b), FLOATS),
    "mul_add_dst": (lambda d, a, b: a * b + d(), FLOATS),
}
WITH_SCALAR = {
    "adds": (lambda d, a, x: a + x, NUMBERS),
    "muls": (lambda d, a, x: a * x, NUMBERS),
    "maxs": (lambda d, a, x: max(a, x), NUMBERS),
    "mins": (lambda d, a, x: min(a, x), NUMBERS),
    "shift_left": (lambda d, a, x: a << x, [*BITS, I32, U32]),
    "shift_right": (lambda d, a, x: a >> x, [*BITS, I32, U32]),
    "leaky_relu": (lambda d, a, x: a * x if a < 0 else a, FLOATS),
    "axpy": (lambda d, a, x: a * x + d(), FLOATS),
}
UNARY = {
    "abs": (lambda d, a: abs(a), FLOATS),
    "relu": (lambda d, a: max(0, a), [*FLOATS, I32]),
    "bitwise_not": (lambda d, a: ~a, BITS),
    "exp": (lambda d, a: math.exp(a), FLOATS),
    "ln": (lambda d, a: math.log(a), FLOATS),
    "sqrt": (lambda d, a: math.sqrt(a), FLOATS),
    "rsqrt": (lambda d, a: rsqrt_estimate(a), FLOATS),
    "reciprocal": (lambda d, a: reciprocal_estimate(a), FLOATS),
    "copy": (lambda d, a: a, MOVABLE),
}
ROWS = BINARY | WITH_SCALAR | UNARY


@pytest.mark.parametrize("name", ROWS)
def test_an_elementwise_call(name):
    arithmetic, types = ROWS[name]
    for seed in SEEDS:
        twin = Twin(seed, name, types)
        twin.has_count &= name != "copy"
        check_elementwise(twin, arithmetic, [B, C] if name in BINARY else [B])


@pytest.mark.parametrize("seed", range(60))
def test_overlapping_operands_are_reported_if_overtaken_or_shared_in_part(seed):
    twin = Twin(seed, "bitwise_or", BITS)
    starts = (32 * twin.rng.choice([0, 0, 1, 8, 16, 40], 3)).tolist()
    check_elementwise(twin, BINARY["bitwise_or"][0], starts[1:], starts[0])


def check_elementwise(twin, arithmetic, starts, dst_start=A):
    name = twin.name
    operands = [twin.operand(dst_start, least=1), *map(twin.operand, starts)]
    blocks, steps, (dst, *sources) = zip(*operands, strict=True)
    kind = asc.BinaryRepeatParams if name in BINARY else asc.UnaryRepeatParams
    params = (asc.CopyRepeatParams if name == "copy" else kind)(*blocks, *steps)
    scalar = [3] * (name in WITH_SCALAR)

    def body(at):
        tensors = [at(start, twin.dtype) for start in [dst_start, *starts]]
        getattr(asc, name)(*tensors, *scalar, *twin.form(params))

    def loop(r, lanes):
        written = [dst(r, i) for i in lanes]
        for read in ([src(r, i) for i in lanes] for src in sources):
            twin.overtaken |= read != written and not set(read).isdisjoint(written)
        for i in lanes:
            values = [twin.get(src(r, i)).item() for src in sources]
            old = lambda: twin.get(dst(r, i)).item()  # noqa: B023, E731
            twin.put(dst(r, i), arithmetic(old, *values, *scalar))

    twin.hold(body, loop, ulps=4 if name in ("exp", "ln") else 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_duplicate(seed):
    twin = Twin(seed, "duplicate", MOVABLE)
    block, step, dst = twin.operand(A, least=1)
    twin.hold(
        lambda at: asc.duplicate(at(A, twin.dtype), 7, *twin.form(block, step)),
        lambda r, lanes: [twin.put(dst(r, i), 7) for i in lanes],
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("old", "new"), [(F16, F32), (F32, F16), (I32, asc.int64), (asc.int8, F16)], ids=str
)
def test_the_wider_type_sets_the_lanes_of_a_cast(old, new, seed):
    twin = Twin(seed, "cast", [old], max(old.itemsize, new.itemsize))
    blocks, steps, (dst, src) = zip(twin.operand(A, new, 1), twin.operand(B), strict=True)
    form = twin.form(asc.UnaryRepeatParams(*blocks, *steps))
    twin.hold(
        lambda at: asc.cast(at(A, new), at(B, old), asc.RoundMode.CAST_NONE, *form),
        lambda r, lanes: [twin.put(dst(r, i), twin.get(src(r, i)), new) for i in lanes],
    )


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("name", ["compare", "compare_scalar"])
def test_a_comparison_packs_a_bit_for_every_lane_whatever_the_mask(name, seed):
    mode = asc.CMPMODE(seed // 4)
    twin = Twin(seed, name, [*FLOATS, I32] if mode.name == "EQ" else FLOATS)
    twin.count, test = twin.repeats * twin.width, getattr(operator, mode.name.lower())
    operands = list(map(twin.operand, [A, B, C] if name == "compare" else [A, B]))
    blocks, steps, (_, left, *right) = zip(*operands, strict=True)
    params = (asc.BinaryRepeatParams if right else asc.UnaryRepeatParams)(*blocks, *steps)
    scalar = twin.bytes[B:].view(twin.dtype.dtype)[0].item()  # so that there is a tie

    def body(at):
        second = at(C, twin.dtype) if right else scalar
        getattr(asc, name)(at(A, asc.uint8), at(B, twin.dtype), second, mode, *twin.form(params))

    def loop(r, _):
        for first in range(0, twin.width, 8):
            byte = 0
            for i in range(first, first + 8):
                other = twin.get(right[0](r, i)) if right else scalar
                byte |= int(test(twin.get(left(r, i)), other)) << i % 8
            twin.put(A + (r * twin.width + first) // 8, byte, asc.uint8)

    twin.hold(body, loop)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("mode", asc.SelMode)
def test_select(mode, seed):
    twin = Twin(seed, "select", FLOATS)
    operands = twin.operand(A, least=1), twin.operand(B), twin.operand(C)
    blocks, steps, (dst, if_set, if_clear) = zip(*operands, strict=True)
    has_scalar = mode is asc.SelMode.VSEL_TENSOR_SCALAR_MODE

    def body(at):
        src1 = 2.5 if has_scalar else at(C, twin.dtype)
        form = twin.form(asc.BinaryRepeatParams(*blocks, *steps))
        asc.select(at(A, twin.dtype), at(D, U16), at(B, twin.dtype), src1, mode, *form)

    def loop(r, lanes):
        for i in lanes:
            bit = i if mode is asc.SelMode.VSEL_CMPMASK_SPR else r * twin.width + i
            a, b = twin.get(if_set(r, i)), 2.5 if has_scalar else twin.get(if_clear(r, i))
            twin.put(dst(r, i), a if twin.get(D + bit // 8, asc.uint8) >> bit % 8 & 1 else b)

    twin.hold(body, loop)


@pytest.mark.parametrize("seed", SEEDS)
def test_gather(seed):
    twin = Twin(seed, "gather", MOVABLE)
    size, step = twin.dtype.itemsize, 8 if twin.has_count else 11
    twin.bytes[C:D].view(np.uint32)[:] = twin.rng.integers(0, 1000, 2048) * size

    def loop(r, lanes):
        for i in lanes:
            offset = int(twin.get(C + (r * twin.width + i) * 4, U32))
            twin.put(A + 32 * r * step + i * size, twin.get(B + 12 + offset))

    twin.hold(
        lambda at: asc.gather(at(A, twin.dtype), at(B, twin.dtype), at(C, U32), 12, *twin.form(11)),
        loop,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_brcb(seed):
    twin = Twin(seed, "brcb", MOVABLE)
    twin.has_count, size = False, twin.dtype.itemsize
    block, step, dst = twin.operand(A, least=1)
    params = asc.BrcbRepeatParams(block, step)

    def loop(r, _):
        for i in range(twin.width):
            twin.put(dst(r, i), twin.get(B + (8 * r + i * size // 32) * size))

    twin.hold(lambda at: asc.brcb(at(A, twin.dtype), at(B, twin.dtype), twin.repeats, params), loop)


def tree(values):
    """Halves, recursively. Each sum is exact, and then rounded."""
    if len(values) == 1:
        return values[0]
    half = 2 ** math.ceil(math.log2(len(values))) // 2
    a, b = tree(values[:half]), tree(values[half:])
    return type(a)(float(Fraction(float(a)) + Fraction(float(b))))


def fold(kind, twin, src, r, lanes, span):
    """(value, lane) over the lanes of `span` that are on."""
    values = {i: twin.get(src(r, i)) for i in span if i in lanes}
    if kind == "sum":
        return tree([values.get(i, twin.dtype.dtype.type(0)) for i in span]), None
    lane = {"max": max, "min": min}[kind](values, key=values.get)
    return values[lane], lane


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["sum", "max", "min"])
def test_block_reduce(kind, seed):
    twin = Twin(seed, f"block_reduce_{kind}", FLOATS)
    twin.has_count, size, gap = False, twin.dtype.itemsize, seed % 3
    (block, step, src), start, each = twin.operand(B), A + 8 * size, twin.width // 8

    def body(at):
        tensors = at(start, twin.dtype), at(B, twin.dtype)
        getattr(asc, twin.name)(*tensors, twin.repeats, twin.mask, gap, block, step)

    def loop(r, lanes):
        for b in {i // each for i in lanes}:
            value, _ = fold(kind, twin, src, r, lanes, range(b * each, (b + 1) * each))
            twin.put(start + (r * gap * 8 + b) * size, value)

    twin.hold(body, loop)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ["pair_reduce_sum", "repeat_reduce_sum"])
def test_the_sums_of_pairs_and_of_repeats(name, seed):
    twin = Twin(seed, name, FLOATS)
    twin.has_count, size, gap = False, twin.dtype.itemsize, seed % 3
    (block, step, src), each = twin.operand(B), 2 if name == "pair_reduce_sum" else twin.width
    strides = (gap, block, step) if each == 2 else (5, block, gap, step)

    def body(at):
        tensors = at(A + 32, twin.dtype), at(B, twin.dtype)
        getattr(asc, name)(*tensors, twin.repeats, twin.mask, *strides)

    def loop(r, lanes):
        for group in {i // each for i in lanes}:
            value, _ = fold("sum", twin, src, r, lanes, range(group * each, (group + 1) * each))
            twin.put(A + 32 + (r * gap * twin.width // each + group) * size, value)

    twin.hold(body, loop)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("kind", ["sum", "max", "min"])
def test_whole_reduce(kind, seed):
    twin = Twin(seed, f"whole_reduce_{kind}", FLOATS)
    twin.has_count, size, gap = False, twin.dtype.itemsize, seed % 3
    (block, step, src), order = twin.operand(B), asc.ReduceOrder(seed // 4)
    fields = ["VALUE"] if kind == "sum" else order.name.replace("ONLY_", "").split("_")[1:]
    index_type = U32 if size == 4 or fields == ["INDEX"] else U16
    unit = sum(size if field == "VALUE" else index_type.itemsize for field in fields)

    def body(at):
        tensors, last = (at(A + unit, twin.dtype), at(B, twin.dtype)), [order] * (kind != "sum")
        getattr(asc, twin.name)(*tensors, twin.mask, twin.repeats, gap, block, step, *last)

    def loop(r, lanes):
        value, lane = fold(kind, twin, src, r, lanes, range(twin.width))
        for n, field in enumerate(fields):
            result = (value, twin.dtype) if field == "VALUE" else (lane, index_type)
            twin.put(A + unit + r * gap * unit + n * size, *result)

    twin.hold(body, loop)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("kind", ["sum", "max", "min"])
def test_reduce(kind, seed):
    twin = Twin(seed % 8, f"reduce_{kind}", FLOATS)
    twin.repeats += seed // 8 * 5
    twin.count += seed // 8 * 5 * twin.width
    size, step, results = twin.dtype.itemsize, 8 if twin.has_count else 11, []
    with_index = [seed % 3 > 0] * (kind != "sum")
    scratch = twin.repeats * (not twin.has_count)
    if kind != "sum" and twin.repeats > 1:
        scratch = 2 * twin.repeats
        scratch += (-scratch % (32 // size) + 2) * any(with_index)
    elif kind != "sum":
        scratch = 0

    def body(at):
        tensors = (at(start, twin.dtype) for start in (A + 8, B, C))
        getattr(asc, twin.name)(*tensors, *twin.form(step), *with_index)

    def loop(r, lanes):
        src = lambda r, i: B + 32 * r * step + i * size  # noqa: E731
        results.append(fold(kind, twin, src, r, lanes, range(twin.width)))
        values = [value for value, _ in results]
        if r < twin.repeats - 1:
            return
        if kind == "sum":
            twin.put(A + 8, reduce(operator.add, values) if twin.has_count else tree(values))
            return
        best = values.index({"max": max, "min": min}[kind](values))
        twin.put(A + 8, values[best])
        if any(with_index):
            twin.put(A + 8 + size, best * twin.width + results[best][1], U32 if size == 4 else U16)

    twin.hold(body, loop, spoiled=range(C, C + scratch * size))


def after(body, values, dtype):
    """UB, which starts with `values`, after `body(all of it)`."""
    image = np.zeros(SIZE // dtype.itemsize, dtype.dtype)
    image[: len(values)] = values
    assert not on_image[1](image.view(np.uint8), lambda at: body(at(0, dtype))).findings
    return image


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
@pytest.mark.parametrize("count", [0, 3, 16, 17, 300])
def test_create_vec_index_writes_at_least_a_block(dtype, count):
    got = after(lambda x: asc.create_vec_index(x, -5, count), [], dtype)
    written = count and max(count, 32 // dtype.itemsize)
    assert got[:400].tolist() == [*range(-5, written - 5), *[0] * (400 - written)]


def test_a_float16_sum_saturates_as_in_the_vendors_example():
    row = [60000, 60000, -30000, 100]
    for body in (
        lambda x: asc.reduce_sum(x[512:], x, x[1024:], 4),
        lambda x: asc.reduce_sum(x[512:], x, x[1024:], 4, 1, 8),
        lambda x: asc.whole_reduce_sum(x[512:], x, 4, 1, 1, 1, 8),
        lambda x: asc.block_reduce_sum(x[512:], x, 1, 4, 1, 1, 8),
    ):
        assert after(body, row, F16)[512] == 35584  # its 35604, with each sum rounded


def test_a_count_adds_repeats_in_order_and_a_mask_as_a_tree():
    values = np.zeros(256)
    values[::64] = 2**24, 0, 1, 1
    assert after(lambda x: asc.reduce_sum(x, x, x[512:], 256), values, F32)[0] == 2**24
    assert after(lambda x: asc.reduce_sum(x, x, x[512:], 64, 4, 8), values, F32)[0] == 2**24 + 2


def test_a_lane_that_is_off_is_never_the_extreme():
    got = after(lambda x: asc.whole_reduce_max(x, x, [0b1100, 0], 1, 1, 1, 8), [-np.inf] * 8, F32)
    assert (got[0], got.view(np.uint32)[1]) == (-np.inf, 2)


def test_a_running_total_may_be_kept_in_dst_and_src1():
    rows = np.arange(5 * 64).reshape(5, 64)
    params = asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0)
    got = after(lambda x: asc.add(x, x[64:], x, 64, 4, params), rows.ravel(), F32)
    np.testing.assert_array_equal(got[:64], rows.sum(axis=0))


def test_axpy_adds_float16_products_to_float32():
    def body(x):
        asc.duplicate(halves := x[512:].reinterpret_cast(F16), 3, 100)
        asc.axpy(x, halves, 0.5, 100)

    assert after(body, [2**20] * 101, F32)[99:101].tolist() == [2**20 + 1.5, 2**20]


def test_keywords_and_changing_scalars_reach_a_decoded_call():
    def body(x):
        for n in (1, 2):
            asc.adds(dst=x, src=x, scalar=n, count=1)
            asc.adds(
                x, x, 10 * n, mask=[n, 0], repeat_times=1, repeat_params=asc.UnaryRepeatParams()
            )

    assert after(body, [], I32)[:3].tolist() == [13, 20, 0]
