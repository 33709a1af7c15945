"""How far a right answer may be from the reference.

Each logit is rounded to 16 bits. Nearly always, every order of adding gives the same 16 bits. But
a sum that is almost halfway between two values may become either: a *low* or a *high* logit.
"""

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.room import require_room
from ascendviz._support.types import Array
from ascendviz.ops.chunks import ELEMENTS, for_each, slices
from ascendviz.ops.online_max_sum.inputs import Inputs
from ascendviz.ops.online_max_sum.reference import WITHOUT_LOGITS, locate, product, token_chunks
from ascendviz.ops.rounding_error import SOFTMAX_ERROR, sum_error, widest_gap


def tolerance(
    x: Array, weight: Array, target: Array, start: int, end: int, return_logits: bool = False
) -> dict[str, Array]:
    """How far each float output may be from the reference, whatever the order of its sums."""
    inputs = Inputs(x, weight, target, start, end, return_logits)
    column, is_elsewhere = locate(target, inputs.start, inputs.end)
    gaps = np.empty((3, inputs.m))
    allowed = {"logits_max": gaps[0], "sum_exp": gaps[1], "predicted": gaps[2]}
    if inputs.return_logits:
        require_room("The logits' tolerance", 4 * inputs.m * inputs.n, WITHOUT_LOGITS)
        allowed["logits"] = np.empty((inputs.m, inputs.n), np.float32)
    unsigned_weight = abs(weight)

    def bound(tokens: slice) -> None:
        sums, magnitudes = product(x[tokens], weight), product(abs(x[tokens]), unsigned_weight)
        for rows in slices(len(sums), ELEMENTS // inputs.n):
            error = sum_error(inputs.k, sums[rows], magnitudes[rows])
            low, z, high = (widen((sums[rows] + e).astype(x.dtype)) for e in (-error, 0, error))
            gaps[:, tokens][:, rows] = statistics_gaps(low, z, high, column[tokens][rows])
            if inputs.return_logits:
                allowed["logits"][tokens][rows] = widest_gap(z, low, high)

    for_each(bound, token_chunks(inputs.m))
    allowed["predicted"][is_elsewhere] = 0
    return allowed


def statistics_gaps(low: Array, z: Array, high: Array, column: Array) -> list[Array]:
    """How far the max, the sum and `predicted` can move, if each logit is from `low` to `high`."""
    least_max, top, most_max = (logits.max(axis=1, keepdims=True) for logits in (low, z, high))
    # A logit minus the max is least if it is low and the max is high. It is never above 0.
    least, shifted, most = low - most_max, z - top, np.minimum(high - least_max, 0)

    least_sum, total, most_sum = (
        np.exp(d).sum(axis=1, dtype=float) for d in (least, shifted, most)
    )
    least_sum += 1 - np.exp(least.max(axis=1))  # one term is always exp(0)
    own_rounding = sum_error(z.shape[1], total, total) + SOFTMAX_ERROR * total

    at_target = np.arange(len(z)), column
    return [
        widest_gap(top, least_max, most_max)[:, 0],
        widest_gap(total, least_sum, most_sum) + own_rounding,
        widest_gap(shifted[at_target], least[at_target], most[at_target]),
    ]
