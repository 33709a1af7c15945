"""The maths of FusedFloydAttention.

There is a query for each *pair* (i, k). It attends to every way from i to k through a *pivot* j.
Such a way has two *legs*: ``ij``, with key_1 and value_1, and ``jk``, with key_2 and value_2.
In shapes, B is the batch, H the heads, and D a vector's length. N counts i, M counts k, and K
counts the pivots j.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ascendviz._support.casts import round_away, round_weights, widen
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.ops.chunks import for_each, slices
from ascendviz.ops.floyd_attention.inputs import Inputs, Sizes

MASKED = float(np.finfo(np.float32).min)  # finite, so that a fully masked row gives no NaN
COPIES = 8  # a pair's max and sum are each stored 8 times, to fill a 32-byte block
PAIRS = 32  # the reference takes this many i, and this many k, at a time


def definition(
    query: Array,
    keys: tuple[Array, Array],
    values: tuple[Array, Array],
    left_out: Array,
    scale: float,
) -> tuple[float, float, Array]:
    """One pair's max, sum and output, in float64.

    `query` is (D,). `keys` and `values` have a (K, D) array for each leg. `left_out` is (K,).
    """
    key = keys[0].astype(float) + keys[1].astype(float)
    value = values[0].astype(float) + values[1].astype(float)
    scores = np.where(left_out, MASKED, scale * (key @ query.astype(float)))
    weights = np.exp(scores - scores.max())
    return scores.max(), weights.sum(), weights @ value / weights.sum()


def attend(inputs: Sequence[Array], left_out: Array, scale: float) -> tuple[Array, Array, Array]:
    """`definition` for many pairs of one head, in float32 and with upstream's roundings.

    `inputs` are `reference`'s five, without the axes B and H. `left_out` is (i, 1, j).
    """
    dtype = inputs[0].dtype
    query, key_ij, value_ij, key_jk, value_jk = map(widen, inputs)
    scores = dot_with_keys(query, key_ij, key_jk)
    scores *= np.float32(scale)
    fill_masked(scores, left_out, MASKED)
    top = scores.max(axis=2, keepdims=True)
    scores -= top
    weights = np.exp(scores, out=scores)
    total = weights.sum(axis=2, keepdims=True)
    weights = round_weights(weights, dtype)  # the cube takes 16 bits
    out = add_up_values(weights, value_ij, value_jk) / total
    return top, total, round_away(out, dtype)


def dot_with_keys(query: Array, key_ij: Array, key_jk: Array) -> Array:
    """``query[i, k] @ (key_ij[i, j] + key_jk[j, k])``, with axes (i, k, j)."""
    scores: Array = query @ key_ij.swapaxes(1, 2)  # one product for each i
    by_k = query.swapaxes(0, 1) @ key_jk.transpose(1, 2, 0)  # one for each k
    scores += by_k.swapaxes(0, 1)
    return scores


def add_up_values(weights: Array, value_ij: Array, value_jk: Array) -> Array:
    """The sum over j of ``weights[i, k, j] * (value_ij[i, j] + value_jk[j, k])``."""
    out: Array = weights @ value_ij  # one product for each i
    by_k = weights.swapaxes(0, 1) @ value_jk.swapaxes(0, 1)  # one for each k
    out += by_k.swapaxes(0, 1)
    return out


def fill_masked(scores: Array, left_out: Array, value: float) -> None:
    """Set ``scores[i, :, j]`` to `value` wherever pivot j is left out for i."""
    i, _, j = np.nonzero(np.broadcast_to(left_out, scores[:, :1].shape))
    scores[i, :, j] = value


class Outputs(NamedTuple):
    """What one call produces. The max and the sum are kept for the backward pass."""

    softmax_max: Array  #: (B, H, N, M, 8), float32
    softmax_sum: Array  #: (B, H, N, M, 8), float32
    attention_out: Array  #: (B, H, N, M, D), in the inputs' type


class Pairs(NamedTuple):
    """Some pairs of one head. As an index, it picks their part of the query or of an output."""

    batch: int
    head: int
    i: slice
    k: slice

    def inputs_from(self, tensors: Sequence[Array]) -> list[Array]:
        """What these pairs need of `reference`'s five inputs."""
        query, key_1, value_1, key_2, value_2 = tensors
        ij, jk = (self.batch, self.head, self.i), (self.batch, self.head, slice(None), self.k)
        return [query[self], key_1[ij], value_1[ij], key_2[jk], value_2[jk]]

    def mask_from(self, atten_mask: Array | None) -> Array:
        return np.array(False) if atten_mask is None else atten_mask[self.batch, 0, self.i]


def all_pairs(sizes: Sizes) -> list[Pairs]:
    """All pairs that have pivots, in groups whose scores fit a CPU's cache."""
    if sizes.pivots == 0:
        return []
    i_slices, k_slices = slices(sizes.n, PAIRS), slices(sizes.m, PAIRS)
    places = product(range(sizes.batch), range(sizes.heads), i_slices, k_slices)
    return [Pairs(*place) for place in places]


@takes_torch_tensors
def reference(
    query: Array,
    key_1: Array,
    value_1: Array,
    key_2: Array,
    value_2: Array,
    atten_mask: Array | None = None,
    scale_value: float = 1.0,
) -> Outputs:
    """Pivotal attention, for some pairs at a time. With no pivots, all three outputs are 0.

    `query` is (B, H, N, M, D); `key_1` and `value_1` are (B, H, N, K, D); `key_2` and `value_2`
    are (B, H, K, M, D). `atten_mask` is (B, 1, N, 1, K), and a pivot is left out where it is not 0.
    """
    tensors = query, key_1, value_1, key_2, value_2
    inputs = Inputs(*tensors, atten_mask, scale_value)
    top, total = np.zeros((2, *query.shape[:4], COPIES), np.float32)
    out = np.zeros(query.shape, query.dtype)

    def work(pairs: Pairs) -> None:
        top[pairs], total[pairs], out[pairs] = attend(
            pairs.inputs_from(tensors), pairs.mask_from(atten_mask), inputs.scale_value
        )

    for_each(work, all_pairs(inputs.sizes))
    return Outputs(top, total, out)
