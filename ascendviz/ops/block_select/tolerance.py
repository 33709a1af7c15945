"""How far a right answer may be from the reference.

A block's mean that is almost halfway between two float16 values may become either, by the order of
adding. That moves its scores, and so its probabilities, and so perhaps the mask.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.floats import last_place
from ascendviz._support.types import Array
from ascendviz.ops.block_select.inputs import HEAD, Corner, Inputs
from ascendviz.ops.block_select.reference import groups_of
from ascendviz.ops.chunks import ELEMENTS, for_each, slices
from ascendviz.ops.rounding_error import ROUNDING, SOFTMAX_ERROR, sum_error, widest_gap


def probability_tolerance(probabilities: Array, query: Array, key: Array, **settings: Any) -> Array:
    """How far each of the reference's `probabilities` can move."""
    inputs = Inputs(query, key, **settings)
    query, key = np.ascontiguousarray(query), np.ascontiguousarray(key)
    allowed = np.zeros(probabilities.shape, np.float32)

    def one_head(corner: Corner) -> None:
        queries, query_errors = _means(groups_of(query, inputs.q, corner))
        keys, key_errors = _means(groups_of(key, inputs.kv, corner))
        for rows in slices(len(queries), ELEMENTS // len(keys)):
            dots, errors = _dots(queries[rows], query_errors[rows], keys, key_errors)
            low, high = _softmax_range(inputs.scale * dots, abs(inputs.scale) * errors)
            allowed[corner][rows] = widest_gap(widen(probabilities[corner][rows]), low, high)

    for_each(one_head, inputs.corners())
    return allowed


def _means(groups: Iterable[Array]) -> tuple[Array, Array]:
    """The middle of the float16 values that each block's mean may have, and half their range."""
    lows, highs = [], []
    for group in groups:
        tokens, count = widen(group), max(group.shape[1], 1)
        total, magnitude = tokens.sum(axis=1, dtype=float), abs(tokens).sum(axis=1)
        error = sum_error(count, total, magnitude) + 2 * ROUNDING * abs(total)  # and the division
        lows.append(((total - error) / count).astype(np.float16))
        highs.append(((total + error) / count).astype(np.float16))
    low, high = np.concatenate(lows, dtype=float), np.concatenate(highs, dtype=float)
    return (low + high) / 2, (high - low) / 2


def _dots(
    queries: Array, query_errors: Array, keys: Array, key_errors: Array
) -> tuple[Array, Array]:
    """``queries @ keys.T``, and its error: from the means, and from its own adding."""
    dots, magnitudes = queries @ keys.T, abs(queries) @ abs(keys).T
    from_means = query_errors @ (abs(keys) + key_errors).T + abs(queries) @ key_errors.T
    return dots, from_means + sum_error(HEAD, dots, magnitudes) + ROUNDING * abs(dots)


def _softmax_range(scores: Array, errors: Array) -> tuple[Array, Array]:
    """The least and the most that each probability can be, rounded to float16."""
    top = (scores + errors).max(axis=1, keepdims=True)
    down, up = np.exp(scores - errors - top), np.exp(scores + errors - top)
    # A probability is least if its own score is down and all others are up. The subtraction can
    # lose others that are tiny, so the most that it can lose is added back.
    low = down / (down + (up.sum(axis=1, keepdims=True) - up) + np.finfo(float).eps)
    high = np.nan_to_num(up / (up + (down.sum(axis=1, keepdims=True) - down)), nan=1)
    own_rounding = sum_error(scores.shape[1], 1.0, 1.0) + SOFTMAX_ERROR
    low, high = low * (1 - own_rounding), high * (1 + own_rounding)
    return widen(low.astype(np.float16)), widen(high.astype(np.float16))


def open_entries(mask: Array, probabilities: Array, allowed: Array) -> Array:
    """The entries of one head's mask that may go either way, since they are near the threshold."""
    is_kept = mask == 1
    if is_kept.all() or not is_kept.any():
        return np.zeros(mask.shape, bool)
    allowed = np.maximum(allowed, last_place(probabilities))
    low, high = widen(probabilities) - allowed, widen(probabilities) + allowed
    could_be_dropped, could_be_kept = low <= high[~is_kept].max(), high >= low[is_kept].min()
    is_open: Array = np.where(is_kept, could_be_dropped, could_be_kept)
    return is_open
