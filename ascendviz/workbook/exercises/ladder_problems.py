"""The problems of 17_kernel_ladder: for some sizes, the inputs and the right result.

Where it can, a problem uses numbers whose sums are exact in any order, and allows no error.
"""

from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.workbook.exercises.grading import noise

HEAD_SIZE = 64
FLOAT32_ERROR = 2.0**-15  # relative: enough for 512 additions in any order
FLOAT16_ERROR = 2.0**-10  # relative: twice that of rounding a weight to float16


class Problem(NamedTuple):
    inputs: list[Array]
    want: Array
    allowed_error: Array | float | None = None


def _whole_numbers(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float32)


def _scores(rows: int, columns: int) -> Array:
    """Rows whose exponentials overflow or vanish, unless each row's own maximum is subtracted."""
    x: Array = noise(rows, columns) / 4 + 300 * (np.arange(rows, dtype=np.float32)[:, None] % 3 - 1)
    # The maximum lies far above the rest: last in some rows, and first in others.
    x[3::8, -1] += 100
    x[4::8, 0] += 100
    return x


def _softmax(x: Array) -> Array:
    powers = np.exp(x.astype(np.float64) - x.max(axis=1, keepdims=True))
    shares: Array = powers / powers.sum(axis=1, keepdims=True)
    return shares


def add(length: int) -> Problem:
    x, y = noise(length), noise(length, seed=1)
    return Problem([x, y], x + y)


def total(length: int) -> Problem:
    x = np.abs(_whole_numbers(length)) + 1
    return Problem([x], x.sum(keepdims=True))


def softmax(rows: int, columns: int) -> Problem:
    x = _scores(rows, columns)
    want = _softmax(x).astype(np.float32)
    return Problem([x], want, FLOAT32_ERROR * want + np.finfo(np.float32).tiny)


def log_sum_exp(rows: int, columns: int) -> Problem:
    x = _scores(rows, columns)
    peak = x.max(axis=1).astype(np.float64)
    want = (peak + np.log(np.exp(x - peak[:, None]).sum(axis=1))).astype(np.float32)
    return Problem([x], want, FLOAT32_ERROR + 2 * np.spacing(np.abs(want)))


def transpose(rows: int, columns: int) -> Problem:
    x = noise(rows, columns).astype(np.float16)
    return Problem([x], x.T.copy())


def top_k(rows: int, columns: int, k: int) -> Problem:
    """No two scores of a row are equal, and all are below the zero that padding might hold."""
    ranks = np.random.default_rng(0).random((rows, columns)).argsort(axis=1)
    return Problem([(-1 - ranks).astype(np.float32)], ranks.argsort(axis=1)[:, :k].astype(np.int32))


def matrix_product(m: int, n: int, k: int) -> Problem:
    a, b = _whole_numbers(m, k), _whole_numbers(k, n, seed=1)
    return Problem([a.astype(np.float16), b.astype(np.float16)], a @ b, 0.0)  # -0 equals 0


def gated_product(m: int, n: int, k: int) -> Problem:
    product, gate = matrix_product(m, n, k), noise(m, n)
    return Problem([*product.inputs, gate], product.want * gate, 0.0)


def attention(queries: int, keys: int) -> Problem:
    q, kt = _whole_numbers(queries, HEAD_SIZE) / 4, _whole_numbers(HEAD_SIZE, keys, seed=1) / 4
    q[:, 0], kt[0] = 20 * (np.arange(queries) % 3 - 1), 10  # moves whole rows of scores by 200
    v = _whole_numbers(keys, HEAD_SIZE, seed=2)
    weights = _softmax(q @ kt)
    underflow = keys * np.abs(v).max() * float(np.finfo(np.float16).smallest_subnormal)
    allowed_error = FLOAT16_ERROR * (weights @ np.abs(v)) + underflow
    inputs = [matrix.astype(np.float16) for matrix in (q, kt, v)]
    return Problem(inputs, (weights @ v).astype(np.float32), allowed_error)
