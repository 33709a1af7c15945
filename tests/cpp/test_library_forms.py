"""The C++ forms of the library functions reach the right Python, with the right operands."""

import math

import numpy as np
import pytest
from cpp_sources import line_of, module

X = np.random.default_rng(0).integers(1, 16, (8, 32)) / 4
WEIGHTS = np.exp(X - X.max(1, keepdims=True))
SUMS = WEIGHTS.sum(1, keepdims=True)
FORMS = [
    1 / (1 + np.exp(-X)),
    np.tanh(X),
    np.vectorize(math.erf)(X),
    np.log(X),
    X**X,
    X**2,
    2**X,
    X[:, :30].sum(1),
    np.tile(X[0], 8),
    X[0, :8].repeat(32),
    WEIGHTS / SUMS,
    WEIGHTS / SUMS,
    SUMS.repeat(8),
    2 * SUMS.repeat(8),
    X / np.sqrt((X**2).mean(1, keepdims=True) + 0.5) * X[0],
    X * 8 + 1,
    np.rint(X * X[0] + 1),
    np.rint(X * X + X),
    np.floor(X) * X[0],
    np.floor(X) / 2,
]


def launched(form):
    z = np.zeros(256, np.float32)
    assert module("library").library[1](X.astype(np.float32), z, form).findings == []
    return z


@pytest.mark.parametrize("form", range(len(FORMS)))
def test_a_form(form):
    want = FORMS[form].ravel()
    np.testing.assert_allclose(launched(form), np.pad(want, (0, 256 - want.size)), rtol=3e-6)


def test_dump_tensor(capsys):
    launched(len(FORMS))
    lines = capsys.readouterr().out.splitlines()
    assert f"library.cpp:{line_of('library', 'DumpTensor(x')}" in lines[0]
    assert eval("".join(lines[1:3])) == X[0, :4].reshape(2, 2).tolist()
    assert ("desc=8" in lines[3], eval(lines[4])) == (True, [X[0, 1]])
