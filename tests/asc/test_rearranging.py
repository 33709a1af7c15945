"""Instructions that move elements about, against plain loops: values, leftovers and findings."""

import itertools

import numpy as np
import pytest
from kernels import faults, in_ub

from ascendviz import asc

SEEDS = range(6)
TO_NHWC, TO_NCHW = asc.TransposeType.TRANSPOSE_NCHW2NHWC, asc.TransposeType.TRANSPOSE_NHWC2NCHW


def checked(body, *arrays, **options):
    """The first array after a clean run. Without values, the run must take the same time."""
    without = in_ub(body, *[array.copy() for array in arrays], values=False, **options)
    run = in_ub(body, *arrays, **options)
    assert not faults(run) + faults(without), run.findings
    assert without.core_ends_us == run.core_ends_us
    return arrays[0]


def numbers(seed, size, dtype):
    return np.random.default_rng(seed).integers(1, 120, size).astype(dtype)


@pytest.mark.parametrize("seed", range(16))
def test_gather_mask(seed):
    rng, size = np.random.default_rng(seed), 2 + seed % 2 * 2
    pattern, per_block, counts = seed // 2, 32 // size, []
    params = asc.GatherMaskParams(*map(int, rng.integers([1, 1, 0, 0], [3, 5, 12, 3])))
    reduce_mode, mask = bool(seed % 3), int(rng.integers(1, 200))
    x, words = numbers(seed, 2048, f"f{size}"), rng.integers(0, 256, 512, "u1")
    built_in = {1: "10", 2: "01", 3: "1000", 4: "0100", 5: "0010", 6: "0001", 7: "1"}
    expected = []
    for repeat in range(params.repeat_times):
        for i in range(mask if reduce_mode else 256 // size):
            bit = words[repeat * params.src1_repeat_stride * 32 + i // 8] >> i % 8 & 1
            if int(built_in[pattern][i % len(built_in[pattern])]) if pattern else bit:
                block = repeat * params.src0_repeat_stride + i // per_block * params[0]
                expected.append(x[block * per_block + i % per_block])

    def body(z, x, words):
        counts.append(asc.gather_mask(z, x, pattern or words, reduce_mode, mask, params))
        counts.append(asc.get_gather_mask_remain_count())

    z = checked(body, np.zeros(1024, x.dtype), x, words.view(f"u{size}"))
    assert z.tolist() == expected + [0] * (1024 - len(expected))
    assert counts == [len(expected)] * 4


def test_gather_mask_by_a_computed_pattern():
    counts = []

    def positive(z, x, bits):
        asc.compare_scalar(bits.reinterpret_cast(asc.uint8), x, 0, asc.CMPMODE.GT, 64)
        counts.append(asc.gather_mask(z, x, bits, True, 64, asc.GatherMaskParams()))

    x, z = numbers(0, 64, "f4") - 60, np.zeros(64, "f4")
    for values in (False, True):
        assert not faults(in_ub(positive, z, x, np.zeros(8, "u4"), values=values))
    assert repr(counts[0]) == "<not computed>"
    assert z[: counts[1]].tolist() == [value for value in x if value > 0]


def test_transpose_of_a_square_in_place():
    x = numbers(0, 256, "f2")
    expected = [x[column * 16 + row] for row in range(16) for column in range(16)]
    assert checked(lambda z: asc.transpose(z, z), x).tolist() == expected


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4"])
@pytest.mark.parametrize("kind", [TO_NHWC, TO_NCHW])
def test_transpose_between_layouts(kind, dtype):
    x, expected = numbers(1, 2 * 3 * 32, dtype), np.zeros(2 * 3 * 32, dtype)
    for n, c, point in itertools.product(range(2), range(3), range(32)):
        nchw, nhwc = (n * 3 + c) * 32 + point, (n * 32 + point) * 3 + c
        expected[nhwc if kind is TO_NHWC else nchw] = x[nchw if kind is TO_NHWC else nhwc]
    params = asc.TransposeParamsExt(2, 3, 4, 8, kind)
    z = checked(lambda *t: asc.transpose(*t, params), np.zeros_like(x), x, np.zeros(8192, "u1"))
    np.testing.assert_array_equal(z, expected)


@pytest.mark.parametrize("seed", range(9))
def test_trans_data_to_5hd(seed):
    rng, dtype = np.random.default_rng(seed), np.dtype(["i1", "f2", "f4"][seed % 3])
    width, repeats = 32 // dtype.itemsize, int(rng.integers(1, 4))
    params = asc.TransDataTo5HDParams(bool(seed & 1), bool(seed & 2), repeats, 16, 1)
    dst_starts, src_starts = (rng.permutation(16) * width).tolist(), range(0, 64 * width, 4 * width)
    x, expected = numbers(seed, 80 * width, dtype), np.zeros(80 * width, dtype)
    dst_half, src_half = (16 * half * (width == 32) for half in params[:2])
    for repeat in range(repeats) if repeats > 1 else [1]:
        for column, row in itertools.product(range(min(width, 16)), range(16)):
            entry, within = divmod(column * 16 + row, min(width, 16))
            value = x[src_starts[row] + repeat * width + src_half + column]
            expected[dst_starts[entry] + repeat * 16 * width + dst_half + within] = value

    def body(z, x, table):
        lists = [z[start:] for start in dst_starts], [x[start:] for start in src_starts]
        if seed >= 3:
            lists = [[tensor.get_phy_addr() for tensor in side] for side in lists]
        if seed >= 6:
            for place, address in enumerate(lists[0] + lists[1]):
                table.set_value(place, address)
            lists = table, table[16:]
        asc.trans_data_to_5hd(*lists, params)

    z = checked(body, np.zeros_like(x), x, np.zeros(32, "u8"))
    np.testing.assert_array_equal(z, expected)


def as_pairs(array):
    scores = array.reshape(-1, 8 // array.itemsize)[:, 0]
    return list(zip(scores.tolist(), array.view("u4")[1::2].tolist(), strict=True))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(
    ("groups", "is_full"), [(3, False), *((n, True) for n in (1, 5, 7, 19, 64))]
)
def test_sort(groups, is_full, dtype):
    x, indices = numbers(groups, 32 * groups, dtype), np.arange(32 * groups, dtype="u4")[::-1]
    pairs, length = list(zip(x.tolist(), indices.tolist(), strict=True)), len(x) if is_full else 32
    runs = [pairs[start : start + length] for start in range(0, len(x), length)]
    z = np.zeros(len(x) * 8 // x.itemsize, dtype)

    def body(z, x, indices, tmp):
        asc.adv.concat(tmp, x, tmp, 2 * groups)
        asc.sort(z, tmp, indices, tmp, groups, is_full)

    checked(body, z, x, indices.copy(), z.copy(), auto_sync=False)
    assert as_pairs(z) == [pair for run in runs for pair in sorted(run, key=lambda p: -p[0])]
    scores = checked(lambda s, i, z: asc.adv.extract(s, i, z, groups), x * 0, indices * 0, z)
    found = checked(lambda i, s, z: asc.adv.extract(s, i, z, groups), indices * 0, x * 0, z)
    assert list(zip(scores.tolist(), found.tolist(), strict=True)) == as_pairs(z)


@pytest.mark.parametrize("seed", range(12))
def test_mrg_sort(seed):
    rng, ways, suspends = np.random.default_rng(seed), 2 + seed % 3, bool(seed % 2)
    lengths, x = rng.integers(1, 30, 4).tolist(), np.zeros((4, 33, 2), "f4")
    scores = rng.integers(0, 20, (4, 33))
    x[..., 0] = scores if seed > 8 else -np.sort(-scores)  # the last few lists are not sorted
    x.view("u4")[..., 1] = np.arange(4 * 33).reshape(4, 33)
    lists, taken, expected = (
        [as_pairs(x[w, : lengths[w]].ravel()) for w in range(ways)],
        [0] * 4,
        [],
    )
    while all(lists) if suspends else any(lists):
        way = max((w for w in range(ways) if lists[w]), key=lambda w: lists[w][0][0])
        expected.append(lists[way].pop(0))
        taken[way] += 1

    def body(z, x):
        sources = asc.MrgSortSrcList(asc.float32, *(x[66 * way :] for way in range(ways)))
        asc.mrg_sort(z, sources, asc.MrgSort4Info(lengths, suspends, 2**ways - 1))
        assert list(asc.get_mrg_sort_result()) == taken

    z = checked(body, np.zeros(256, "f4"), x.ravel())
    assert as_pairs(z) == expected + [(0, 0)] * (128 - len(expected))


@pytest.mark.parametrize("by_block", [False, True])
def test_bilinear_interpolation(by_block):
    x, weights = numbers(0, 1024, "f2") / 8, numbers(1, 48, "f2") // 30
    offsets, expected = np.random.default_rng(2).integers(0, 64, 48, "u4") * 32, np.zeros(256, "f2")
    for total, term, lane in itertools.product(range(2), range(3), range(128)):
        block = (total * 3 + term) * 8 + lane // 16
        weight = weights[block if by_block else block // 8]
        expected[total * 128 + lane] += x[offsets[block] // 2 + lane % 16] * weight

    def body(z, x, offsets, weights):
        tmp = asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 20_480, 4096)
        asc.bilinear_interpolation(z, x, offsets, weights, 128, 3, by_block, 1, 128, 2, tmp)

    np.testing.assert_array_equal(checked(body, np.zeros(256, "f2"), x, offsets, weights), expected)


def evens(z, x, _):
    asc.gather_mask(z, x, 1, False, 0, asc.GatherMaskParams())


def every_one(z, x, bits):
    asc.gather_mask(z, x, bits, False, 0, asc.GatherMaskParams())


def sort_two(z, x, indices):
    asc.sort32(z, x, indices, 2)


def merge_two(z, x, _):
    lists = asc.MrgSortSrcList(asc.float32, x, x[32:])
    asc.mrg_sort(z, lists, asc.MrgSort4Info([16, 16], False, 3))


def columns(z, x, _):
    lists = ([tensor[8 * row :] for row in range(16)] for tensor in (z, x))
    asc.trans_data_to_5hd(*lists, asc.TransDataTo5HDParams())


@pytest.mark.parametrize(
    ("body", "loaded", "clean"),
    [
        (evens, {1: 40}, 20),
        (every_one, {1: 40}, 40),
        (every_one, {2: 0}, 0),
        (sort_two, {1: 56}, 64),  # the second group has leftover scores
        (sort_two, {2: 8}, 17),  # the ninth pair has a leftover index
        (merge_two, {1: 56}, 0),
        (columns, {1: 40}, 5),
    ],
)
def test_leftovers_matter_only_where_they_land(body, loaded, clean):
    for stored, expected in [(clean, []), (clean + 1, ["uninitialised"])]:
        arrays = np.zeros(128, "f4"), -np.arange(128, dtype="f4"), np.full(64, 2**32 - 1, "u4")
        assert faults(in_ub(body, *arrays, loaded=loaded, stored=stored)) == expected


def merge(z, x, lengths, *options):
    asc.mrg_sort(
        z, asc.MrgSortSrcList(asc.float32, x, x, x, x), asc.MrgSort4Info(lengths, *options)
    )


def to_nhwc(z, x, tmp, plane):
    asc.transpose(z, x, tmp, asc.TransposeParamsExt(1, 2, 1, plane, TO_NHWC))


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (lambda z, x, t: merge(z, z, [2] * 4), "bad_argument", "cannot work in place"),
        (lambda z, x, t: merge(z, x, [2] * 4, False, 5), "bad_argument", "valid_bit"),
        (lambda z, x, t: merge(z, x, [2, 2, 2, 1], False, 15, 2), "bad_argument", "can repeat"),
        (lambda z, x, t: merge(z, x, [17] * 4), "out_of_bounds", "mrg_sort writes"),
        (lambda z, x, t: asc.transpose(z, x), "bad_argument", "no float32 form"),
        (lambda z, x, t: to_nhwc(z, x, t, 7), "bad_argument", "not whole blocks"),
        (lambda z, x, t: to_nhwc(z, x, t[32:], 8), "out_of_bounds", "transpose writes"),
        (lambda z, x, t: every_one(z, x, t), "bad_argument", "no uint8 form"),
        (lambda z, x, t: evens(z[104:], x, t), "out_of_bounds", "gather_mask writes"),
        (lambda z, x, t: columns(z[1:], x, t), "misaligned", "trans_data_to_5hd writes"),
    ],
)
def test_a_wrong_call_is_reported(body, kind, words):
    finding = in_ub(body, *np.zeros((2, 128), "f4"), np.zeros(2048, "u1")).findings[0]
    assert finding.kind == kind
    assert words in finding.message
