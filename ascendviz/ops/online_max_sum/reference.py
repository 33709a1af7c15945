"""The maths of FusedLinearOnlineMaxSum, and the loss that its outputs are for.

A *logit* is a token's score for one word, and the token's *target* is the right word. The
vocabulary is divided between devices, and one device's range of words is its *shard*.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.room import require_room
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.ops.chunks import ELEMENTS, for_each, slices
from ascendviz.ops.online_max_sum.inputs import Inputs


def definition(
    x: Array, weight: Array, target: Array, start: int, end: int
) -> tuple[Array, Array, Array]:
    """Each token's logits_max, sum_exp and predicted. It holds all the logits, in float64."""
    logits = x.astype(float) @ weight.astype(float).T
    logits = logits.astype(x.dtype).astype(float)  # they reach the vector cores in 16 bits
    logits_max = logits.max(axis=1)
    sum_exp = np.exp(logits - logits_max[:, None]).sum(axis=1)
    predicted = np.zeros(len(x))
    for token, word in enumerate(target):
        if start <= word < end:
            predicted[token] = logits[token, word - start] - logits_max[token]
    return logits_max, sum_exp, predicted


class Outputs(NamedTuple):
    """What one shard knows of each token. The first three are float32."""

    logits_max: Array
    sum_exp: Array  #: of exp(logit - logits_max)
    predicted: Array  #: the target's logit - logits_max, or 0 if another shard has the target
    target_mask: Array  #: a bit for each token, lowest first: 1 if another shard has the target
    masked_target: Array  #: the target's column in this shard, or 0
    logits: Array | None  #: (m, n) in the inputs' type, if asked for


WITHOUT_LOGITS = "Set return_logits=False, or give fewer tokens at a time."
WORDS_AT_ONCE = 1024


@takes_torch_tensors
def reference(
    x: Array, weight: Array, target: Array, start: int, end: int, return_logits: bool = False
) -> Outputs:
    """All the outputs. It follows `definition`, in float32 and for some tokens at a time.

    :param x: (m, k), float16 or bfloat16: a row for each token.
    :param weight: (n, k), in the same type: a row for each word of this shard.
    :param target: (m,), int32 or int64: the right word's id in the whole vocabulary.
    :param start: the id of the shard's first word. `end` is one past its last.
    """
    inputs = Inputs(x, weight, target, start, end, return_logits)
    m, n = inputs.m, inputs.n
    column, is_elsewhere = locate(target, inputs.start, inputs.end)
    logits_max, sum_exp, predicted = np.empty((3, m), np.float32)
    logits = None
    if inputs.return_logits:
        require_room("The logits", m * n * x.itemsize, WITHOUT_LOGITS)
        logits = np.empty((m, n), x.dtype)

    def reduce(tokens: slice) -> None:
        unrounded = product(x[tokens], weight)
        for rows in slices(len(unrounded), ELEMENTS // n):
            z = widen(unrounded[rows].astype(x.dtype))
            top = z.max(axis=1)
            logits_max[tokens][rows] = top
            sum_exp[tokens][rows] = np.exp(z - top[:, None]).sum(axis=1, dtype=float)
            predicted[tokens][rows] = z[np.arange(len(z)), column[tokens][rows]] - top
            if logits is not None:
                logits[tokens][rows] = z

    for_each(reduce, token_chunks(m))
    predicted[is_elsewhere] = 0
    # The mask has whole bytes. Its extra bits are set as if there were more tokens, with target 0.
    _, bits = locate(np.pad(target, (0, -m % 8)), inputs.start, inputs.end)
    target_mask = np.packbits(bits, bitorder="little")
    return Outputs(logits_max, sum_exp, predicted, target_mask, column, logits)


def locate(target: Array, start: int, end: int) -> tuple[Array, Array]:
    """Each target's column in this shard, or 0; and whether another shard has it."""
    is_elsewhere = (target < start) | (target >= end)
    return np.where(is_elsewhere, 0, target - start), is_elsewhere


def token_chunks(m: int) -> list[slice]:
    """Chunks of 128 to 1,024 tokens: enough for a quick product, but with few logits in memory."""
    return slices(m, min(1024, max(128, m // 16)))


def product(x: Array, weight: Array) -> Array:
    """``x @ weight.T`` in float32, with no float32 copy of the whole weight."""
    wide_x, z = widen(x), np.empty((len(x), len(weight)), np.float32)
    for words in slices(len(weight), WORDS_AT_ONCE):
        np.matmul(wide_x, widen(weight[words]).T, out=z[:, words])
    return z


def cross_entropy(shards: Sequence[Outputs]) -> Array:
    """Each token's loss, in float64, from the outputs of all the shards of a vocabulary."""
    has_target = _has_target(shards)  # this and the next three are (shards, tokens)
    maxes = np.array([shard.logits_max for shard in shards], float)
    sums = np.array([shard.sum_exp for shard in shards], float)
    predicted = np.array([shard.predicted for shard in shards], float)

    shift = maxes - maxes.max(axis=0)
    total = (sums * np.exp(shift)).sum(axis=0)
    loss: Array = np.log(total) - np.where(has_target, predicted + shift, 0).sum(axis=0)
    return loss


def _has_target(shards: Sequence[Outputs]) -> Array:
    """(shards, tokens): whether a shard has a token's target. Exactly one must have it."""
    sizes = sorted({len(shard.logits_max) for shard in shards})
    if len(sizes) != 1:
        raise ValueError(f"Give shards of the same tokens; these have {sizes} tokens.")
    masks = np.array([shard.target_mask for shard in shards])
    has_target: Array = np.unpackbits(masks, axis=1, count=sizes[0], bitorder="little") == 0
    counts = has_target.sum(axis=0)
    if (counts != 1).any():
        token = np.argmax(counts != 1)
        raise ValueError(
            f"The target of token {token} is in {counts[token]} shards, and must be in one."
        )
    return has_target
