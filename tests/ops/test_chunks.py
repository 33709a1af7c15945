"""What the references share, against NumPy's plain ways."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz._support.casts import round_away, round_weights, widen
from ascendviz.ops.chunks import for_each

both_types = pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])


@both_types
def test_widening_every_value(dtype):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(256, 256).T
    np.testing.assert_array_equal(widen(values), values.astype(np.float32))


@both_types
def test_rounding_weights_at_and_beside_every_tie(dtype):
    steps = widen(np.arange(np.array(1, dtype).view(np.uint16) + 1, dtype=np.uint16).view(dtype))
    ties = ((steps[1:].astype(float) + steps[:-1]) / 2).astype(np.float32)
    beside = (np.nextafter(ties, np.float32(towards)) for towards in (0, 1))
    weights = np.concatenate([steps, ties, *beside, np.float32([np.nan])])
    want = round_away(weights, dtype).astype(np.float32)
    np.testing.assert_array_equal(round_weights(weights, dtype), want)


def test_every_chunk_is_done_and_an_error_reaches_the_caller():
    done = []
    for_each(done.append, range(100))
    assert sorted(done) == list(range(100))
    with pytest.raises(ZeroDivisionError):
        for_each(lambda chunk: 1 // (chunk - 50), range(100))


def test_selection_equals_a_stable_sort():
    op, random = av.ops.block_select, np.random.default_rng(0)
    for _ in range(300):
        values = (random.integers(0, 6, random.integers(1, 9, 2)) / 8).astype(np.float16)
        count, drops = op.quota(sparsity := random.uniform(0.01, 0.99), values.size)
        want = np.full(values.size, drops)
        want[np.argsort(values if drops else -values, None, "stable")[:count]] = not drops
        assert op.select(values, sparsity).ravel().tolist() == want.tolist()


def zeros(*shape):
    return np.broadcast_to(np.float16(0), shape)


TOO_LARGE = {
    "batch_padding": (zeros(1, 4, 4), [[4, 4]], "Zz", (2**29, 32)),
    "online_max_sum": (zeros(2**22, 1), zeros(2**22, 1), np.zeros(2**22, np.int32), 0, 9, True),
    "block_select": (zeros(1, 64, 2**22, 128), zeros(1, 64, 2**22, 128)),
}


@pytest.mark.parametrize("how", ["reference", "simulate"])
@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_shape_that_cannot_fit_is_refused_with_its_size(name, how, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**30))
    with pytest.raises(ValueError, match=r"would need [\d,.]+ GiB, .* 1.0 GiB free\. (Use|Set)"):
        getattr(getattr(av.ops, name), how)(*TOO_LARGE[name])
