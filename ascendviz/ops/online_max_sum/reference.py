"""The maths of FusedLinearOnlineMaxSum, how far a right answer may be from it, and the loss."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.room import require_room
from ascendviz._support.types import Array
from ascendviz.ops.casts import widen
from ascendviz.ops.chunks import ELEMENTS, for_each, slices
from ascendviz.ops.online_max_sum.plan import TILE_M, plan_inputs

TOKENS, WORDS = 1024, 1024  # the largest piece of the product that is made at once
_WITHOUT_LOGITS = "Set return_logits=False, or give fewer tokens at a time."
ROUNDING = 2.0**-24  # the most that one float32 operation is off by, relative to its result


class Outputs(NamedTuple):
    """What one shard knows of each token. The first three are float32."""

    logits_max: Array
    sum_exp: Array  #: of exp(logit - logits_max)
    predicted: Array  #: the target's logit - logits_max, or 0 if another shard has the target
    target_mask: Array  #: a bit for each token, lowest first: 1 if another shard has the target
    masked_target: Array  #: the target's column in this shard, or 0
    logits: Array | None  #: (m, n) in the inputs' type, if asked for


def _product(x: Array, weight: Array, dtype: type = np.float64) -> Array:
    """``x @ weight.T``, with no wide copy of the whole weight."""
    x = widen(x).astype(dtype, copy=False)
    z: Array = np.empty((len(x), len(weight)), dtype)
    for words in slices(len(weight), WORDS):
        np.matmul(x, widen(weight[words]).astype(dtype, copy=False).T, out=z[:, words])
    return z


def _rounded(z: Array, like: Array) -> Array:
    return widen(z.astype(np.float32, copy=False).astype(like.dtype))


def _statistics(z: Array, top: Array, column: Array, outside: Array) -> Array:
    shifted = z - top[:, None]
    predicted = np.where(outside, 0, shifted[np.arange(len(z)), column])
    return np.array([top, np.exp(shifted).sum(axis=1, dtype=float), predicted], np.float32)


def _columns(target: Array, start: int, end: int) -> tuple[Array, Array]:
    outside = (target < start) | (target >= end)
    return np.where(outside, 0, target - int(start)), outside


def reference(
    x: Array, weight: Array, target: Array, start: int, end: int, return_logits: bool = False
) -> Outputs:
    """The statistics of ``x @ weight.T``, rounded to 16 bits. It never holds all of that.

    :param x: (m, k), float16 or bfloat16: a row for each token.
    :param weight: (n, k), in the same type: a row for each word of this shard.
    :param target: (m,), int32 or int64: the right word's id in the whole vocabulary.
    :param start: the id of the shard's first word. `end` is one past its last.
    """
    plan = plan_inputs(x, weight, target, start, end)
    column, outside = _columns(target, start, end)
    require_room("The logits", 2 * plan.m * plan.n * return_logits, _WITHOUT_LOGITS)
    results = np.empty((3, plan.m), np.float32)
    logits = np.empty((plan.m, plan.n), x.dtype) if return_logits else None

    def reduce(tokens: slice) -> None:
        product = _product(x[tokens], weight, np.float32)
        for rows in slices(len(product), ELEMENTS // plan.n):
            z = _rounded(product[rows], x)
            targets = column[tokens][rows], outside[tokens][rows]
            results[:, tokens][:, rows] = _statistics(z, z.max(axis=1), *targets)
            if logits is not None:
                logits[tokens][rows] = z

    for_each(reduce, slices(plan.m, min(TOKENS, max(TILE_M, plan.m // 16))))
    padded = np.pad(target, (0, -plan.m % 8))  # the last byte's spare bits are those of target 0
    mask = np.packbits(_columns(padded, start, end)[1], bitorder="little")
    return Outputs(results[0], results[1], results[2], mask, column, logits)


def tolerance(
    x: Array, weight: Array, target: Array, start: int, end: int, return_logits: bool = False
) -> dict[str, Array]:
    """How far each float output may be from the reference, whatever the order of its sums."""
    plan = plan_inputs(x, weight, target, start, end)
    column, outside = _columns(target, start, end)
    require_room("The logits' bounds", 4 * plan.m * plan.n * return_logits, _WITHOUT_LOGITS)
    widths, magnitudes = np.empty((3, plan.m)), abs(weight)
    logits = np.empty((plan.m, plan.n * return_logits), np.float32)

    def bound(rows: slice) -> None:
        z = _product(x[rows], weight)
        slack = plan.k * ROUNDING * _product(abs(x[rows]), magnitudes)
        low, high = _rounded(z - slack, x), _rounded(z + slack, x)
        least = _statistics(low, high.max(axis=1), column[rows], outside[rows])
        most = _statistics(high, low.max(axis=1), column[rows], outside[rows])
        widths[:, rows] = abs(most - least)
        widths[1, rows] += (8 * plan.grid[1] + 128) * ROUNDING * most[1]
        if return_logits:
            logits[rows] = high - low

    for_each(bound, slices(plan.m, TILE_M))
    return dict(zip(Outputs._fields, widths, strict=False), logits=logits)


def cross_entropy(shards: Sequence[Outputs]) -> Array:
    """Each token's loss, in float64, from the outputs of all the shards of a vocabulary."""
    if len(sizes := {len(shard.logits_max) for shard in shards}) != 1:
        raise ValueError(f"Give shards of the same tokens; these have {sorted(sizes)} tokens.")
    fields: list[Any] = list(zip(*shards, strict=True))
    maxes, sums, predicted = np.array(fields[:3], float)
    holds = np.unpackbits(np.array(fields[3]), axis=1, count=min(sizes), bitorder="little") == 0
    if len(lost := np.flatnonzero(holds.sum(axis=0) != 1)):
        count = holds[:, lost[0]].sum()
        raise ValueError(f"The target of token {lost[0]} is in {count} shards, and must be in one.")
    shift = maxes - maxes.max(axis=0)
    total = (sums * np.exp(shift)).sum(axis=0)
    loss: Array = np.log(total) - np.where(holds, predicted + shift, 0).sum(axis=0)
    return loss
