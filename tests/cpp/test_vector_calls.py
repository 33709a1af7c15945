"""The vector calls whose C++ form is written by hand, against NumPy."""

import numpy as np
import pytest
from cpp_sources import module

X = np.random.default_rng(0).random(512, np.float32)
BLOCK_MAXIMA = [X[:100][start : start + 8].max() for start in range(0, 100, 8)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("masks", [*BLOCK_MAXIMA, *[0] * 51, 2 * X[0], 0, 2 * X[2], 0]),
        ("summed", [X[0] + X[1]] * 2),
        ("odd_elements", [*X[1:70:2], -1, 0]),
        ("transposed", X.reshape(16, 32).T.ravel()),
        ("sorted", [*np.sort(X[:96])[::-1], 0]),
        ("filled", [0] * 500 + [3] * 12),
    ],
)
def test_a_kernel_gives_what_numpy_gives(name, expected):
    data = X.copy()
    assert not module("vector_calls")[name][1](data).findings
    np.testing.assert_array_equal(data[: len(expected)], expected)
