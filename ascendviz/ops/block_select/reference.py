"""The maths of BSASelectBlockMask, which chooses the blocks that sparse attention will compute.

A *block* here is a group of neighbouring tokens. A head has X blocks of queries and Y of keys.
The steps are: *pool* each block (take the mean of its tokens), score each query block against each
key block, take the softmax, and keep the largest entries. `sparsity` is the share that is *kept*.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.casts import round_away, widen
from ascendviz._support.room import require_room
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.ops.block_select.inputs import HEAD, Corner, Inputs, TokenBlocks
from ascendviz.ops.chunks import ELEMENTS, for_each, slices

PARTIAL_SUMS = 16  # the kernel adds this many tokens at a time, each to a sum of its own


def definition(
    query_blocks: Sequence[Array], key_blocks: Sequence[Array], scale: float, sparsity: float
) -> tuple[Array, Array]:
    """One head's mask and probabilities. Each block is (tokens, 128), and may have no tokens."""

    def mean(block: Array) -> Array:
        return np.asarray(block.astype(float).sum(axis=0) / max(len(block), 1), np.float16)

    queries = np.array([mean(block) for block in query_blocks], float)
    keys = np.array([mean(block) for block in key_blocks], float)
    scores = scale * queries @ keys.T
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float16)

    count, drops = quota(sparsity, probabilities.size)
    ranking = np.argsort(probabilities if drops else -probabilities, axis=None, kind="stable")
    mask = np.full(probabilities.shape, drops, np.int8)
    mask.flat[ranking[:count]] = not drops
    return mask, probabilities


def quota(sparsity: float, entries: int) -> tuple[int, bool]:
    """How many entries to pick, and `drops`: True picks the smallest, False the largest."""
    kept = np.float32(sparsity)  # upstream does this arithmetic in float32
    drops = bool(kept > 0.5) and entries > 1
    picked = 1 - kept if drops else kept
    return max(1, int(picked * np.float32(entries) + 0.5)), drops


def pool(tokens: Array) -> Array:
    """The mean of each block of (..., tokens, 128). It adds in the same order as the kernel."""
    *blocks, count, width = tokens.shape
    sums = np.zeros((*blocks, PARTIAL_SUMS, width), np.float32)
    for group in slices(count, PARTIAL_SUMS):
        sums[..., : count - group.start, :] += widen(tokens[..., group, :])
    while half := sums.shape[-2] // 2:  # 16 sums become 8, 4, 2 and 1
        sums = sums[..., :half, :] + sums[..., half:, :]
    return np.asarray(sums[..., 0, :] / max(count, 1), np.float16)


def softmax(queries: Array, keys: Array, scale: float) -> Array:
    """Each pooled query's softmax over the pooled keys, in float32, rounded to float16."""
    scores = widen(queries) @ widen(keys).T * np.float32(scale)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return round_away(weights, np.float16)


def select(probabilities: Array, sparsity: float) -> Array:
    """The mask of one head, with no sort. Among equal values, the lowest index is picked first."""
    count, drops = quota(sparsity, probabilities.size)
    # NumPy partitions float32 much faster than float16.
    values = probabilities.astype(np.result_type(probabilities, np.float32)).ravel()
    rank = values if drops else -values  # so that the smallest ranks are picked
    threshold = np.partition(rank, count - 1)[count - 1]
    is_picked = rank < threshold
    ties = np.flatnonzero(rank == threshold)
    is_picked[ties[: count - np.count_nonzero(is_picked)]] = True
    is_kept: Array = ~is_picked if drops else is_picked
    return is_kept.view(np.int8).reshape(probabilities.shape)


class Outputs(NamedTuple):
    """Both are (batch, heads, X, Y), and 0 outside each batch's own blocks."""

    mask: Array  #: int8: 1 means "compute this pair of blocks"
    probabilities: Array  #: float16: what the mask was chosen by


@takes_torch_tensors
def reference(query: Array, key: Array, **settings: Any) -> Outputs:
    """The mask for each batch and head. `settings` are the other fields of `Inputs`."""
    inputs = Inputs(query, key, **settings)
    shape = inputs.mask_shape
    require_room(
        f"A mask of shape {shape} and its probabilities",
        math.prod(shape) * (1 + 2),  # int8 and float16
        "Use larger blocks, or fewer heads at a time.",
    )
    query, key = np.ascontiguousarray(query), np.ascontiguousarray(key)
    mask, probabilities = np.zeros(shape, np.int8), np.zeros(shape, np.float16)

    def one_head(corner: Corner) -> None:
        queries = np.concatenate([pool(group) for group in groups_of(query, inputs.q, corner)])
        keys = np.concatenate([pool(group) for group in groups_of(key, inputs.kv, corner)])
        for rows in slices(len(queries), 4 * ELEMENTS // len(keys)):
            probabilities[corner][rows] = refuse_nan(softmax(queries[rows], keys, inputs.scale))
        mask[corner] = select(probabilities[corner], inputs.sparsity)

    for_each(one_head, inputs.corners())
    return Outputs(mask, probabilities)


def groups_of(tokens: Array, cut: TokenBlocks, corner: Corner) -> Iterator[Array]:
    """One head's blocks, in order. Neighbours of equal length come as (blocks, tokens, 128)."""
    batch, head, *_ = corner
    rows = tokens.reshape(-1, HEAD)[head * cut.head_step :]
    for count, blocks in groupby(cut.blocks[batch], lambda block: block.size):
        first_rows = np.array([block.start for block in blocks])
        blocks_at_once = 4 * ELEMENTS // (HEAD * max(count, PARTIAL_SUMS))
        for some in slices(len(first_rows), blocks_at_once):
            yield rows[first_rows[some, None] + cut.token_step * np.arange(count)]


def refuse_nan(probabilities: Array) -> Array:
    if np.isnan(probabilities).any():
        raise ValueError(
            "Some scores are not finite, so they cannot be ranked. Every block's mean must fit "
            "float16 (at most 65,504), even in bfloat16, and the scaled scores must fit float32."
        )
    return probabilities
