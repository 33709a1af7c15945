"""The maths of BSASelectBlockMask: pool, score, softmax, select."""

import math
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.room import require_room
from ascendviz._support.types import Array
from ascendviz.ops.block_select.call import HEAD, Call, Side
from ascendviz.ops.casts import round_away, widen
from ascendviz.ops.chunks import ELEMENTS, for_each, slices

PARTIAL_SUMS = 16


class Outputs(NamedTuple):
    """Both are (batch, heads, X, Y), and 0 outside each batch's own blocks."""

    mask: Array  #: int8: 1 means "compute this pair of blocks"
    probabilities: Array  #: float16: what the mask was chosen by


def pool(tokens: Array) -> Array:
    """The mean of a block's tokens, or of each of some blocks', added in the kernel's order."""
    *blocks, count, width = tokens.shape
    sums = np.zeros((*blocks, PARTIAL_SUMS, width), np.float32)
    for group in slices(count, PARTIAL_SUMS):
        sums[..., : count - group.start, :] += widen(tokens[..., group, :])
    while half := sums.shape[-2] // 2:
        sums = sums[..., :half, :] + sums[..., half:, :]
    return np.asarray(sums[..., 0, :] / max(count, 1), np.float16)


def softmax(queries: Array, keys: Array, scale: float) -> Array:
    """Each pooled query's softmax over the pooled keys, in float32, rounded to float16."""
    scores = widen(queries) @ widen(keys).T * np.float32(scale)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    weights /= weights.sum(axis=1, keepdims=True)
    return round_away(weights, np.float16)


def quota(sparsity: float, entries: int) -> tuple[int, bool]:
    """How many entries to pick, and whether they are the smallest, picked to be dropped."""
    share = np.float32(sparsity)
    drops = bool(share > 0.5) and entries > 1
    return max(1, int((1 - share if drops else share) * np.float32(entries) + 0.5)), drops


def select(probabilities: Array, sparsity: float) -> Array:
    """The mask of one head. Among equal values, the lowest index is picked first."""
    count, drops = quota(sparsity, probabilities.size)
    rank = probabilities.astype(np.result_type(probabilities, np.float32), order="C").ravel()
    rank *= 1 if drops else -1  # so that the smallest ranks are picked
    threshold = np.partition(rank, count - 1)[count - 1]
    picked = rank < threshold
    picked[np.flatnonzero(rank == threshold)[: count - np.count_nonzero(picked)]] = True
    mask: Array = (picked != drops).view(np.int8).reshape(probabilities.shape)
    return mask


def _means(array: Array, side: Side, batch: int, head: int) -> Array:
    """The means of one head's blocks. Neighbours of one length are pooled together."""
    rows, means = array.reshape(-1, HEAD)[head * side.head_step :], []
    for count, blocks in groupby(side.blocks[batch], lambda block: block.size):
        firsts = np.array([block.start for block in blocks])
        for some in slices(len(firsts), 4 * ELEMENTS // HEAD // max(count, PARTIAL_SUMS)):
            means.append(pool(rows[firsts[some, None] + side.token_step * np.arange(count)]))
    return np.concatenate(means)


def reference(query: Array, key: Array, **settings: Any) -> Outputs:
    """The mask for each batch and head. `settings` are the other fields of `Call`."""
    call = Call(query, key, **settings)
    size, way_out = 3 * math.prod(call.mask_shape), "Use larger blocks, or fewer heads at a time."
    require_room(f"A mask of shape {call.mask_shape} and its probabilities", size, way_out)
    query, key = np.ascontiguousarray(query), np.ascontiguousarray(key)
    out = Outputs(np.zeros(call.mask_shape, np.int8), np.zeros(call.mask_shape, np.float16))

    def work(chunk: tuple[int, int, Any]) -> None:
        batch, head, corner = chunk
        queries, keys = _means(query, call.q, batch, head), _means(key, call.kv, batch, head)
        for rows in slices(len(queries), 4 * ELEMENTS // len(keys)):
            out.probabilities[corner][rows] = refuse_nan(softmax(queries[rows], keys, call.scale))
        out.mask[corner] = select(out.probabilities[corner], call.sparsity)

    for_each(work, call.corners())
    return out


def refuse_nan(probabilities: Array) -> Array:
    if np.isnan(probabilities).any():
        raise ValueError(
            "Some scores are not finite, so they cannot be ranked. Every block's mean must fit "
            "float16 (at most 65,504), even in bfloat16, and the scaled scores must fit float32."
        )
    return probabilities
