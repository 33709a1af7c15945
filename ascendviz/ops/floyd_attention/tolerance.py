"""How far a right answer may be from the reference.

Both the device and the reference round, so most errors below are counted twice.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.floats import last_place
from ascendviz._support.types import Array
from ascendviz.ops.chunks import for_each
from ascendviz.ops.floyd_attention.inputs import Inputs
from ascendviz.ops.floyd_attention.reference import (
    MASKED,
    Outputs,
    Pairs,
    add_up_values,
    all_pairs,
    dot_with_keys,
    fill_masked,
)
from ascendviz.ops.rounding_error import ROUNDING, SOFTMAX_ERROR, sum_error


def tolerance(case: Mapping[str, Any], want: Outputs) -> Outputs:
    """How far rounding alone can put each element from `want`, the reference's result."""
    inputs = Inputs(**case)
    tensors = [case[name] for name in inputs.sizes.shapes()]
    top, total, out = (np.zeros(array.shape, np.float32) for array in want)

    def bound(pairs: Pairs) -> None:
        query, key_ij, value_ij, key_jk, value_jk = map(widen, pairs.inputs_from(tensors))
        left_out = pairs.mask_from(case.get("atten_mask"))
        weights, top[pairs] = _weights(query, key_ij, key_jk, left_out, inputs.scale_value)
        moves = _moves(weights, score_error=top[pairs][..., :1])
        total[pairs] = _sum_error(weights, moves)
        out[pairs] = _output_error(weights, moves, (value_ij, value_jk), want.attention_out[pairs])

    for_each(bound, all_pairs(inputs.sizes))
    return Outputs(top, total, out)


def _row_sums(terms: Array) -> Array:
    sums: Array = terms.sum(axis=2, keepdims=True)
    return sums


def _weights(
    query: Array, key_ij: Array, key_jk: Array, left_out: Array, scale: float
) -> tuple[Array, Array]:
    """The weights, not yet divided by their sum; and the largest error in each pair's scores."""
    dots = dot_with_keys(query, key_ij, key_jk)
    magnitudes = dot_with_keys(abs(query), abs(key_ij), abs(key_jk))
    errors = sum_error(2 * query.shape[-1], dots, magnitudes) + ROUNDING * abs(dots)
    scores = scale * dots
    fill_masked(scores, left_out, MASKED)
    fill_masked(errors, left_out, 0)
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return weights, 2 * abs(scale) * errors.max(axis=2, keepdims=True)


def _moves(weights: Array, score_error: Array) -> Array:
    """How far each weight can move, with its own score and with the max."""
    # A weight that has underflowed to 0 can grow too, if the scores' error is huge.
    moves: Array = (weights + np.finfo(np.float32).tiny) * np.expm1(2 * score_error)
    # The largest weight is always 1. So a pair that attends to one pivot is well-conditioned.
    np.put_along_axis(moves, weights.argmax(axis=2, keepdims=True), 0, axis=2)
    return moves


def _sum_error(weights: Array, moves: Array) -> Array:
    total = _row_sums(weights)
    adding = sum_error(weights.shape[2], total, total) + SOFTMAX_ERROR * total
    # If another pivot becomes the largest, all weights shrink. That doubles the effect of a move.
    error: Array = 2 * _row_sums(moves) + adding
    return error


def _output_error(weights: Array, moves: Array, values: Sequence[Array], out: Array) -> Array:
    smallest, step = last_place(np.array([0, 1], out.dtype)).tolist()  # at 0, and at 1
    total, size = _row_sums(weights), abs(widen(out))
    unsigned = [abs(value) for value in values]

    # The main term. Each weight is rounded to 16 bits, up or down at random, so the errors add up
    # as a root of squares. Three steps are over seven standard deviations.
    squares = (np.square(array, dtype=float) for array in (weights, *values))
    rounding = 3 * step * np.sqrt(add_up_values(*squares))
    # Equal weights do round in the same direction. The largest, 1, is exact.
    rounding += step * (total - 1) * size
    # A weight also moves with the scores, and is lost if 16 bits cannot hold it.
    moving = add_up_values(moves + np.minimum(weights, smallest), *unsigned)
    magnitudes = add_up_values(weights, *unsigned)
    adding = 2 * sum_error(2 * weights.shape[2], total * size, magnitudes)
    adding += SOFTMAX_ERROR * magnitudes
    dividing = _sum_error(weights, moves) * size

    error: Array = (rounding + moving + adding + dividing) / total + last_place(out)
    return error
