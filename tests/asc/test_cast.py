"""Every conversion in every rounding mode, against exact arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc
from ascendviz.asc.vector.rounding import MODES

CASES = [(old, new, mode) for old in MODES for new in MODES[old] for mode in MODES[old][new]]
COUNT = 512


@asc.jit
def convert(x: asc.GlobalAddress, z: asc.GlobalAddress, mode, count=COUNT, in_place=False):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    z_gm.set_global_buffer(z)
    ub = asc.LocalTensor(asc.uint8, tile_size=16 * COUNT)
    src, dst = ub.reinterpret_cast(x.dtype), ub[8 * COUNT * (not in_place) :]
    dst = dst.reinterpret_cast(z.dtype)
    asc.data_copy(src, x_gm, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.cast(dst, src, mode, count)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(z_gm, dst, count)


def to_whole(x, mode):
    away = math.floor(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1)
    odd = x if x.denominator == 1 else math.floor(x) | 1
    rules = {"FLOOR": math.floor(x), "CEIL": math.ceil(x), "TRUNC": math.trunc(x)}
    return (rules | {"ROUND": away, "ODD": odd}).get(mode, round(x))


def exact(value, old, new, mode):
    if new.is_int():
        limits = np.iinfo(new.dtype)
        whole = value if math.isinf(value) else to_whole(Fraction(value), mode)
        return min(max(whole, limits.min), limits.max)
    if math.isinf(value):
        return value
    x, info = Fraction(value), ml_dtypes.finfo(new.dtype)
    if old is new:  # float32 to float32 rounds to a whole number
        return to_whole(x, mode)
    exponent = abs(x.numerator).bit_length() - x.denominator.bit_length()
    spacing = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    rounded, sign = to_whole(x / spacing, mode) * spacing, 1 if x > 0 else -1
    if abs(rounded) <= float(info.max):
        return rounded
    stays_finite = mode in ("TRUNC", "ODD", "FLOOR" if x > 0 else "CEIL")
    return sign * (float(info.max) if stays_finite else math.inf)


def samples(dtype):
    """Short mantissas give ties, and their neighbours near-ties; then the edges, and any bits."""
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 256, COUNT * dtype.itemsize, np.uint8).view(dtype.dtype)
    digits = rng.choice([3, 9, 12, 25], 120)
    short = (rng.integers(2 ** (digits - 1), 2**digits) | 1) * rng.choice([-1, 1], 120)
    if dtype.is_int():
        limits = np.iinfo(dtype.dtype)
        ties = (short << rng.integers(0, max(1, limits.bits - 26), 120)).astype(dtype.dtype)
        edges = np.array([0, limits.min, limits.max], dtype.dtype)
        return np.concatenate([edges, ties, ties + 1, ties - 1, anything])[:COUNT]
    edges = [0, 0.5, 1.5, 2.5, 127.5, 255.5, 32767.5, 65504, 65519, 65520, 2**-25, 2**31, 2**63]
    edges += [np.inf, float(ml_dtypes.finfo(dtype.dtype).max)]
    with np.errstate(all="ignore"):
        ties = (short * 2.0 ** rng.choice([-1, -1, -12, -26, 4], 120)).astype(dtype.dtype)
        near = [np.nextafter(ties, np.array(end, dtype.dtype)) for end in (-np.inf, np.inf)]
        edges = np.array(edges).astype(dtype.dtype)
        return np.concatenate([edges, -edges, ties, *near, anything[~np.isnan(anything)]])[:COUNT]


@pytest.mark.parametrize(("old", "new", "mode"), CASES, ids=lambda x: getattr(x, "name", x))
def test_a_cast_rounds_exactly(old, new, mode):
    old, new = getattr(asc, old), getattr(asc, new)
    x, z = samples(old), np.zeros(COUNT, new.dtype)
    convert[1](x, z, mode)
    for value, got in zip(x.tolist(), z.tolist(), strict=True):
        assert got == exact(value, old, new, mode.name.removeprefix("CAST_")), value


@pytest.mark.parametrize(("new", "want"), [("float16", np.nan), ("int32", 0)])
def test_nan(new, want):
    for mode in MODES["float32"][new]:
        z = np.ones(COUNT, new)
        convert[1](np.full(COUNT, np.nan, np.float32), z, mode)
        np.testing.assert_array_equal(z, want)


@pytest.mark.parametrize(("old", "new", "count"), [("f4", "f2", 512), ("f2", "f4", 64)])
def test_in_place_a_cast_may_narrow_or_widen_one_repeat(old, new, count):
    x, z = np.arange(count, dtype=old), np.zeros(count, new)
    convert[1](x, z, asc.RoundMode.CAST_NONE, count, in_place=True)
    np.testing.assert_array_equal(z, x)


@pytest.mark.parametrize(
    ("old", "new", "mode", "words"),
    [
        ("float16", "float32", "NONE", "overwrites elements"),
        ("float32", "bfloat16", "NONE", "not CAST_NONE"),
        ("float32", "int32", "NONE", "not CAST_NONE"),
        ("int64", "float32", "NONE", "not CAST_NONE"),
        ("int32", "float32", "ODD", "not CAST_ODD"),
        ("float16", "float32", "RINT", "takes CAST_NONE"),
        ("float16", "bfloat16", "RINT", "no form from float16 to bfloat16"),
    ],
)
def test_what_the_chip_cannot_do_is_refused(old, new, mode, words):
    x, z = np.zeros(COUNT, old), np.zeros(COUNT, new)
    with pytest.raises(av.KernelError, match=words):
        convert[1](x, z, asc.RoundMode[f"CAST_{mode}"], in_place=True)
