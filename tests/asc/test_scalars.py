"""`asc.number` in a plain launch. `tests/scripts` has the scalars of a pyasc script."""

import math
import operator
import random

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc


def outcome(expression, **options):
    """The value of `expression` inside a kernel, and the findings."""
    values = []

    def kernel(x):
        x_gm = asc.GlobalTensor()
        x_gm.set_global_buffer(x)
        values.append(expression(x, x_gm))

    run = av.launch(asc.jit(kernel), 1, np.full(8, 0.5, np.float32), strict=False, **options)
    return values[0], run.findings


def i32(value):
    return asc.number(value, asc.int32)


@pytest.mark.parametrize(
    ("expression", "value", "dtype"),
    [
        (lambda *_: asc.number(2**24, asc.float32) + 1, 2**24, asc.float32),
        (lambda *_: asc.number(2048, asc.float16) + 1, 2048, asc.float16),
        (lambda *_: asc.number(7, asc.float32) // 2, 3.5, asc.float32),
        (lambda *_: asc.number(1, asc.float32) / 0, math.inf, asc.float32),
        (lambda *_: (i32(2) - 5) // 2, -1, asc.int32),
        (lambda *_: -7 % i32(4), -3, asc.int32),
        (lambda *_: i32(7) / 2, 3, asc.int32),
        (lambda *_: i32(7) * 1.9, 7, asc.int32),
        (lambda *_: i32(1) << 31, -(2**31), asc.int32),
        (lambda *_: i32(-1) & 0xFFFF0000, -65536, asc.int32),
        (lambda *_: asc.number(0, asc.uint32) - 1, 2**32 - 1, asc.uint32),
        (lambda *_: i32(300).cast(asc.int8), 44, asc.int8),
        (lambda *_: i32(2**30).cast(asc.int64) * 8, 2**33, asc.int64),
        (lambda *_: asc.number(-2.7, asc.float32).cast(asc.int32), -2, asc.int32),
        (lambda *_: asc.ceildiv(i32(100), 64), 2, asc.int32),
        (lambda *_: i32(100).ceildiv(64), 2, asc.int32),
        (lambda _, x_gm: x_gm.get_value(i32(1)) * i32(3), 1.5, asc.float32),
        (lambda *_: 2**40 + i32(1), 2**40 + 1, asc.int64),
    ],
)
def test_a_number_keeps_its_type(expression, value, dtype):
    result, findings = outcome(expression)
    assert (result.value, result.dtype, findings) == (value, dtype, [])


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (lambda *_: i32(2**16) * 2**15, "Signed overflow: 65,536 * 32,768 is 2,147,483,648"),
        (lambda *_: -i32(-(2**31)), "Signed overflow"),
        (lambda *_: i32(-(2**31)) // -1, "Signed overflow"),
        (lambda *_: asc.ceildiv(i32(2**31 - 1), 8), "Signed overflow"),
        (lambda *_: i32(1) << 32, "further than the 32 bits"),
        (lambda *_: i32(1) * asc.number(2**32, asc.int64), "4,294,967,296 is converted to int32"),
        (lambda *_: asc.number(math.nan, asc.float32).cast(asc.int32), "nan is converted"),
        (lambda *_: asc.number(128, asc.int8), "int8 holds -128 to 127"),
        (lambda x, _: x + 4 + i32(-4), "takes the offset as a uint32"),
    ],
)
def test_an_overflow_is_an_error_on_its_line(expression, words):
    finding = outcome(expression)[1][0]
    assert (finding.kind, finding.severity, words in finding.message) == ("overflow", "error", True)
    assert finding.sites[0].line == expression.__code__.co_firstlineno


@pytest.mark.parametrize("name", ["int8", "int16", "int32", "int64", "uint8", "uint32"])
def test_integers_wrap_as_numpys_do_and_only_signed_ones_overflow(name):
    rng, info = random.Random(0), np.iinfo(name)
    for _ in range(40):
        a, b = (rng.randint(info.min, info.max) >> rng.randrange(info.bits) for _ in range(2))
        apply = rng.choice([operator.add, operator.sub, operator.mul, operator.xor])
        result, findings = outcome(lambda *_: apply(asc.number(a, getattr(asc, name)), b))  # noqa: B023
        (wrapped,) = apply(np.array([a], name), np.array([b], name)).tolist()
        assert result.value == wrapped
        assert bool(findings) == (info.min < 0 and wrapped != apply(a, b))


def test_a_sum_of_floats_is_rounded_at_every_step():
    terms = np.random.default_rng(0).uniform(0, 1, 1000).astype(np.float32)
    total, _ = outcome(lambda *_: sum(terms.tolist(), asc.number(0, asc.float32)))
    assert total.value == terms.cumsum()[-1] != np.float32(math.fsum(terms))


def test_a_value_that_was_skipped_stays_unknown():
    def expression(_, x_gm):
        return (asc.number(0, asc.float32) + x_gm.get_value(0)).cast(asc.float16)

    def kernel(x):
        x_gm = asc.GlobalTensor()
        x_gm.set_global_buffer(x)
        x_gm.set_value(0, expression(x, x_gm))

    assert not av.launch(asc.jit(kernel), 1, av.Placeholder(8, np.float32), values=False).findings


def test_python_and_numpy_take_it_as_a_number():
    n = i32(4)
    assert (list(range(n)), f"{n:03}", min(n, 9), np.sqrt(n)) == ([0, 1, 2, 3], "004", 4, 2)
    with pytest.raises(OverflowError, match="Signed overflow"):
        n * 2**30
