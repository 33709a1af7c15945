"""Honest devices: each operator in float32, with every long sum added in a chosen order."""

import numpy as np

F32 = np.float32


def first_to_last(terms):
    return terms.cumsum(axis=-1, dtype=F32)[..., -1]


def last_to_first(terms):
    return first_to_last(terms[..., ::-1])


def pairwise(terms):
    return np.ascontiguousarray(terms).sum(axis=-1, dtype=F32)


def in_sixteens(terms):
    """As a cube might: each 16 terms exactly, and then those sums one after another."""
    starts = np.arange(0, terms.shape[-1], 16)
    return first_to_last(np.add.reduceat(terms.astype(float), starts, axis=-1).astype(F32))


def negatives_first(terms):
    """The order with the largest partial sums."""
    return first_to_last(np.sort(terms))


ORDERS = [first_to_last, last_to_first, pairwise, in_sixteens, negatives_first]


def worker_combine(add, tokens, expert_scales):
    scales = np.pad(expert_scales, [(0, 0), (0, 1)], constant_values=1)
    terms = tokens[0].astype(F32) * scales[..., None]
    return {"y": add(terms.swapaxes(1, 2)).astype(tokens.dtype)}


def online_max_sum(add, x, weight, target, start, end, return_logits):
    wide = weight.astype(F32)
    logits = np.array([add(token * wide) for token in x.astype(F32)]).astype(x.dtype)
    top = logits.astype(F32).max(axis=1)
    shifted = logits.astype(F32) - top[:, None]
    return {
        "logits_max": top,
        "sum_exp": add(np.exp(shifted)),
        "predicted": shifted[np.arange(len(x)), target - start],
        "logits": logits,
    }


def floyd_row(add, query, key_1, value_1, key_2, value_2, scale_value, ends):
    """The pairs of i = 0 and the first `ends` of k. Each half of the pivots has its own max."""
    dtype = query.dtype
    query = query[0, 0, 0, :ends, None].astype(F32)

    def legs(first, second):  # (k, j, D) for each
        second = second[0, 0, :, :ends].astype(F32).swapaxes(0, 1)
        return np.broadcast_arrays(first[0, 0, 0].astype(F32), second)

    scores = add(np.concatenate([query * key for key in legs(key_1, key_2)], axis=-1))
    scores *= F32(scale_value)
    top, half = scores.max(axis=1, keepdims=True), scores.shape[1] // 2
    top_so_far = np.repeat(np.hstack([scores[:, :half].max(1, keepdims=True), top]), half, axis=1)
    weights, factor = np.exp(scores - top_so_far), np.exp(top_so_far - top)
    total = add(weights * factor)[:, None]
    weights = weights.astype(dtype).astype(F32) * factor
    terms = np.hstack([weights[..., None] * value for value in legs(value_1, value_2)])
    out = add(terms.swapaxes(1, 2)) / total
    return {"softmax_max": top, "softmax_sum": total, "attention_out": out.astype(dtype)}


def block_select(add, query, key, block_shape, sparsity):
    def means(tokens, size):
        blocks = tokens.astype(F32).reshape(-1, size, 128).swapaxes(1, 2)
        return (add(blocks) * F32(1 / size)).astype(np.float16).astype(F32)

    queries, keys = means(query, block_shape[0]), means(key, block_shape[1])
    scores = add(queries[:, None] * keys) * F32(128**-0.5)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    probabilities = (weights / add(weights)[:, None]).astype(np.float16)
    mask = np.zeros(probabilities.shape, np.int8)
    mask.flat[np.argsort(-probabilities, None, "stable")[: round(sparsity * mask.size)]] = 1
    return {"mask": mask[None, None], "probabilities": probabilities[None, None]}
