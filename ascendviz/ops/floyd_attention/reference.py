"""The maths of FusedFloydAttention, with upstream's rounding points, and its rules on shapes."""

from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from ascendviz._support.types import Array
from ascendviz.ops.casts import round_away, round_weights, widen
from ascendviz.ops.chunks import for_each, slices

MASKED = float(np.finfo(np.float32).min)  # finite, so that a fully masked row gives no NaN
PAIRS = 32  # the reference takes this many i, and this many k, at a time
COPIES = 8  # a row's max and sum each fill a 32-byte block
DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


class Outputs(NamedTuple):
    """What one call produces. The max and the sum are kept for the backward pass."""

    softmax_max: Array  #: (B, H, N, M, 8), float32
    softmax_sum: Array  #: (B, H, N, M, 8), float32
    attention_out: Array  #: (B, H, N, M, D), in the inputs' type


class Sizes(NamedTuple):
    """Upstream's B, H, N, M, K and D. `n` counts i, `m` counts k, and `pivots` counts j."""

    batch: int
    heads: int
    n: int
    m: int
    pivots: int
    depth: int

    def checked(self) -> "Sizes":
        """These sizes, if they keep upstream's rules. Unlike upstream, we allow K = 0."""
        for name, letter, unit in zip(self._fields, "BHNMKD", (1, 1, 16, 128, 128, 1), strict=True):
            size, least = getattr(self, name), unit * (name != "pivots")
            if not isinstance(size, Integral) or int(size) < least or int(size) % unit:
                rule = f"a multiple of {unit}" if unit > 1 else "a whole number"
                raise ValueError(f"{name} ({letter}) must be {rule}, from {least}, not {size!r}.")
        if self.depth not in (32, 64, 128):
            raise ValueError(f"depth (D) must be 32, 64 or 128, not {self.depth}.")
        return Sizes(*map(int, self))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each input but the mask."""
        b, h, n, m, pivots, d = self
        ik, ij, jk = (b, h, n, m, d), (b, h, n, pivots, d), (b, h, pivots, m, d)
        return {"query": ik, "key_1": ij, "value_1": ij, "key_2": jk, "value_2": jk}


def check_inputs(arrays: tuple[Any, ...], mask: Any, scale: float) -> Sizes:
    """Refuse what the operator cannot take, naming the rule. `arrays` are the five inputs."""
    if not all(hasattr(array, "dtype") for array in arrays + (mask,) * (mask is not None)):
        raise TypeError("The five inputs, and the mask if there is one, must be NumPy arrays.")
    query, key = arrays[:2]
    if len(query.shape) != 5 or len(key.shape) != 5:
        raise ValueError(f"query and key_1 must have 5 axes, not {query.shape} and {key.shape}.")
    if query.dtype not in DTYPES.values():
        raise ValueError(f"The inputs must be float16 or bfloat16, not {query.dtype}.")
    b, h, n, m, d = query.shape
    sizes = Sizes(b, h, n, m, key.shape[3], d).checked()
    rules = [(*rule, [query.dtype.name]) for rule in sizes.shapes().items()]
    rules.append(("atten_mask", (b, 1, n, 1, sizes.pivots), ["bool", "uint8"]))
    for array, (name, shape, types) in zip((*arrays, mask), rules, strict=True):
        if array is not None and (array.shape != shape or array.dtype.name not in types):
            raise ValueError(
                f"With (B, H, N, M, K, D) = {tuple(sizes)}, {name} must be {' or '.join(types)} "
                f"of shape {shape}, not {array.dtype} of shape {array.shape}."
            )
    if not isinstance(scale, Real) or not abs(float(scale)) <= -MASKED:
        raise ValueError(f"scale_value must be a finite float32 number, not {scale!r}.")
    return sizes


def attend(inputs: list[Array], left_out: Array, scale: float) -> tuple[Array, Array, Array]:
    """The max, sum and output of some pairs (i, k) of one head. `left_out` is (i, 1, j)."""
    dtype = inputs[0].dtype
    q_ik, key_ij, value_ij, key_jk, value_jk = map(widen, inputs)
    scores = q_ik @ key_ij.swapaxes(1, 2)  # one product for each i
    scores += (q_ik.swapaxes(0, 1) @ key_jk.transpose(1, 2, 0)).swapaxes(0, 1)  # for each k
    scores *= np.float32(scale)
    i, _, j = np.nonzero(np.broadcast_to(left_out, scores[:, :1].shape))
    scores[i, :, j] = MASKED
    top = scores.max(axis=2, keepdims=True)
    weights = np.exp(np.subtract(scores, top, out=scores), out=scores)
    total = weights.sum(axis=2, keepdims=True)
    weights = round_weights(weights, dtype)  # the cube takes 16 bits
    out = weights @ value_ij + (weights.swapaxes(0, 1) @ value_jk.swapaxes(0, 1)).swapaxes(0, 1)
    return top, total, round_away(out / total, dtype)


def reference(
    query: Array, key_1: Array, value_1: Array, key_2: Array, value_2: Array,
    atten_mask: Array | None = None, scale_value: float = 1.0,
) -> Outputs:  # fmt: skip
    """Pivotal attention, a block of pairs at a time. With no pivots, all three outputs are 0.

    `query` is (B, H, N, M, D); `key_1` and `value_1` are (B, H, N, K, D); `key_2` and `value_2`
    are (B, H, K, M, D). `atten_mask` is (B, 1, N, 1, K), and a pivot is left out where it is not 0.
    """
    sizes = check_inputs((query, key_1, value_1, key_2, value_2), atten_mask, scale_value)
    top, total = np.zeros((2, *query.shape[:4], COPIES), np.float32)
    out = np.zeros(query.shape, query.dtype)

    def work(chunk: tuple[Any, ...]) -> None:
        b, h, i, k = ik = chunk
        ij, jk = (b, h, i), (b, h, slice(None), k)
        inputs = [query[ik], key_1[ij], value_1[ij], key_2[jk], value_2[jk]]
        left_out = np.array(False) if atten_mask is None else atten_mask[b, 0, i]
        top[ik], total[ik], out[ik] = attend(inputs, left_out, scale_value)

    heads, pairs = map(range, sizes[:2]), (slices(size, PAIRS) for size in (sizes.n, sizes.m))
    for_each(work, product(*heads, *pairs) if sizes.pivots else ())
    return Outputs(top, total, out)


def tolerance(case: dict[str, Any], want: Outputs) -> Outputs:
    """How far rounding alone can put each element from `want`, the reference's result.

    It is twice a first-order bound on either side's error, in any order of addition.
    """
    (pivots, depth), single = case["key_1"].shape[3:], 2.0**-24
    tiny, eps = (float(np.spacing(want.attention_out.dtype.type(x))) for x in (0, 1))
    unsigned = {name: abs(x) for name, x in case.items() if x is not None}
    values = {name: unsigned[name] for name in ("value_1", "value_2")}
    # The largest score, and the output, if none of their terms cancelled.
    reach = reference(**unsigned).softmax_max[..., :1].clip(0).astype(float)
    spread = reference(**case | values).attention_out.astype(float)
    score = (depth + 2) * single * reach
    # Relative: a score and the max, the subtractions, then each exp, rescale and addition.
    total = np.expm1(2 * score + 4 * single * reach) + (2 * pivots + 8) * single
    out = (2 * total + eps / 2) * spread + eps / 2 * abs(want.attention_out.astype(float))
    largest = sum(float(v.max(initial=0, where=np.isfinite(v))) for v in values.values())
    out += tiny / 2 * (1 + pivots * largest)  # underflow is absolute
    return Outputs(2 * score.repeat(COPIES, axis=-1), 2 * total * want.softmax_sum, 2 * out)
