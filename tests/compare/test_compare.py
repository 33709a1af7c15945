"""Faults are planted in a right output, and `compare` must name each."""

import ml_dtypes
import numpy as np
import pytest
from kernels import double

import ascendviz as av
from ascendviz._support.floats import distance, last_place

TILE, CORES, LENGTH = 64, 8, 64 * 39 + 12  # five tiles each; core 7's last has 12 elements


def launched(seed=0):
    x = np.random.default_rng(seed).standard_normal(LENGTH, np.float32)
    return 2 * x, av.launch(double, CORES, x, np.empty_like(x), LENGTH, TILE)


def tile(core, turn):
    start = (turn * CORES + core) * TILE
    return slice(start, start + TILE)


def nudged(want, random):
    return (want.view(np.int32) + random.integers(-2, 3, want.shape, np.int32)).view(np.float32)


def plant(fault, want, random):
    got, core, turn = want.copy(), random.integers(CORES), random.integers(2, 4)
    if fault == "tail":
        got[-12:] = 0
    elif fault == "one core":
        for turn in range(5):
            got[tile(core, turn)] += 1
    elif fault == "some cores":
        got[np.arange(LENGTH) // TILE % CORES >= 6] *= 3
    elif fault == "stale tile":
        got[tile(core, turn)] = want[tile(core, turn - random.integers(1, 3))]
    elif fault == "whole tiles":
        got[tile(core, turn)] = random.standard_normal(TILE)
    elif fault == "shifted":
        got = np.roll(want, 8)
    elif fault == "everywhere":
        got *= 1.5
    elif fault == "scattered":
        got[random.choice(LENGTH - 12, 30)] += 5
    return got


FAULTS = ["tail", "one core", "some cores", "stale tile", "whole tiles", "shifted", "everywhere"]


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("fault", [*FAULTS, "scattered"])
def test_a_planted_fault_is_named_even_under_rounding_noise(fault, noisy):
    for seed in range(8):
        (want, run), random = launched(seed), np.random.default_rng(seed + 100)
        got = plant(fault, nudged(want, random) if noisy else want, random)
        comparison = av.compare(got, want, run=run)
        assert not comparison
        assert comparison.pattern == fault, comparison
        assert (comparison.wrong == (got != want)).all()


def test_a_tail_is_told_with_its_core_tile_and_line():
    want, run = launched()
    message = av.compare(plant("tail", want, np.random.default_rng(0)), want, run).message
    (store,) = [site for site in run.sites if "data_copy_pad(z_gm" in site.text]
    assert "All 12 wrong elements are in the tail: core 7's last tile" in message
    assert f"stored at kernels.py:{store.line}" in message
    assert "as if never written" in message


def test_a_stale_tile_says_how_old_it_is():
    want, run = launched()
    got = want.copy()
    got[tile(3, 3)] = want[tile(3, 1)]
    assert "core 3's tile 3" in av.compare(got, want, run).message
    assert "2 tiles earlier" in av.compare(got, want, run).message
    assert av.compare(got, want).pattern == "stale tile"


def test_without_a_run_the_shape_of_the_damage_is_told():
    want = np.random.default_rng(0).standard_normal((40, 100))
    told = {"tail": np.s_[:, 96:], "blocks": np.s_[3:5, 10:50]}
    for pattern, place in told.items():
        got = want.copy()
        got[place] = 7
        assert av.compare(got, want).pattern == pattern
    assert "one block, [3:5, 10:50]. They all hold 7." in av.compare(got, want).account
    got[[9, 20], 10:50] = 7
    assert "4 runs of about 40" in av.compare(got, want).account


def test_elements_that_the_kernel_never_stores():
    x = np.ones(200, np.float32)
    z = np.empty_like(x)
    run = av.launch(double, 2, x, z, 190, outputs=[z])
    assert av.compare(z, 2 * x, run).pattern == "unwritten"


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_another_order_of_addition_is_rounding_only(dtype):
    terms = np.random.default_rng(0).standard_normal((300, 5000), np.float32)
    want = terms.sum(axis=0, dtype=float)
    got = terms[::-1].sum(axis=0).astype(dtype)
    if dtype != np.float32:  # rounded towards zero, not to nearest
        got = (got.view(np.int16) - (abs(got.astype(float)) > abs(want))).view(dtype)
    assert av.compare(got, want).pattern == "rounding"
    assert av.compare(got, want, ulps=1, atol=1e-4)


@pytest.mark.parametrize("shape", [(32, 32), (32, 48), (3, 16, 64)])
def test_other_layouts_are_recognised(shape):
    want = np.random.default_rng(0).standard_normal(shape).astype(np.float16)
    turned = av.compare(want.swapaxes(-1, -2).reshape(shape), want)
    assert (turned.pattern, "transposed" in turned.message) == ("layout", True)
    strips = want.reshape(*shape[:-1], -1, 16).swapaxes(-2, -3).reshape(shape)
    assert "fractals" in av.compare(strips, want).message


def test_a_wrong_shape_or_type_is_no_exception():
    want = np.arange(6.0, dtype=np.float32).reshape(2, 3)
    patterns = [av.compare(got, want).pattern for got in (want.T, want[0], want.astype(int))]
    assert patterns == ["layout", "shape", "dtype"]
    assert av.compare(want.astype(">f4"), np.asfortranarray(want))
    assert av.compare(np.empty(0), np.empty(0))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_special_values(dtype):
    def agree(got, want, **tolerance):
        return bool(av.compare(np.array([got], dtype), np.array([want], dtype), **tolerance))

    largest = float(ml_dtypes.finfo(dtype).max)
    for same in np.nan, np.inf, -np.inf:
        assert agree(same, same)
    assert agree(-np.nan, np.nan)
    for got, want in (np.nan, 1), (1, np.nan), (np.inf, -np.inf), (np.inf, largest), (1, np.inf):
        assert not agree(got, want, ulps=1e30, atol=np.inf)
    assert agree(-0.0, 0.0, ulps=0)
    assert av.compare(-np.zeros(3, dtype), np.zeros(3, dtype)).pattern == "signed zeros"
    assert not agree(1, 2, atol=np.nan)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_last_place_is_the_step_to_the_next_value(dtype):
    values = np.arange(np.array(np.inf, dtype).view(np.int16), dtype=np.int16).view(dtype)
    assert (last_place(values[:-1]) == np.diff(values.astype(float))).all()


def test_large_integers_are_told_apart():
    low, high = np.array([2**62, -(2**63)]), np.array([2**62 + 1, 2**63 - 1])
    assert distance(low, high).tolist() == [1, 2.0**64]
    assert not av.compare(low, high, ulps=0)


def test_a_run_at_other_sizes_is_refused():
    want, run = launched()
    with pytest.raises(ValueError, match=r"have 100 elements: it has z \(2508,\)"):
        av.compare(want[:100], want[:100], run)


@pytest.mark.parametrize("with_run", [False, True])
def test_the_map_changes_nothing(with_run):
    want, run = launched()
    got = plant("tail", want, np.random.default_rng(0))
    got.flags.writeable = want.flags.writeable = False
    picture = av.views.mismatch_map(av.compare(got, want, run if with_run else None))
    assert "12 of 2,508 elements are wrong (tail)" in picture.title
    assert picture._repr_png_()
