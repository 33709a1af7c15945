"""The maths of AttentionWorkerCombine, with the kernel's own order of rounding."""

from numbers import Integral
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.ops.casts import widen
from ascendviz.ops.chunks import ELEMENTS, for_each, slices

MOST_EXPERTS = 64


class Outputs(NamedTuple):
    """What one call produces, and what it leaves behind for the next."""

    y: Array  #: (batch, hidden), in the tokens' type
    next_layer_id: int
    micro_batch_id: int
    flags: Array  #: (micro-batches, batch, experts + 1)


def weighted_sum(rows: Array, scales: Array) -> Array:
    """A token's experts' rows times their scales, plus the shared expert's row. Or many tokens'."""
    experts, total = scales.shape[-1], np.zeros(rows[..., 0, :].shape, np.float32)
    for k in range(experts):
        # Rounded to float32 twice: there is no fused multiply-add.
        total += widen(rows[..., k, :]) * scales[..., k, None]
    total += widen(rows[..., experts, :])
    result: Array = total.astype(rows.dtype)
    return result


def reference(
    tokens: Array,
    expert_scales: Array,
    layer_id: int = 0,
    micro_batch_id: int = 0,
    need_schedule: int = False,
    flags: Array | None = None,
) -> Outputs:
    """Combine one micro-batch.

    :param tokens: (micro-batches, batch, experts + 1, hidden), float16 or bfloat16. Each token's
        last row is the shared expert's.
    :param expert_scales: (batch, experts), float32.
    :param need_schedule: if not 0, take the next micro-batch, and clear its flags.
    :param flags: int32, one for each row of `tokens`: 1 if it has arrived. By default all have.
    """
    flags = check_inputs(tokens, expert_scales, layer_id, micro_batch_id, flags)
    current = micro_batch_in_use(len(tokens), micro_batch_id, need_schedule)
    batch, _, hidden = tokens.shape[1:]
    y = np.empty((batch, hidden), tokens.dtype)

    def combine(some: slice) -> None:
        y[some] = weighted_sum(tokens[current, some], expert_scales[some])

    for_each(combine, slices(batch, ELEMENTS // hidden))
    if need_schedule:
        flags[current] = 0
    return Outputs(y, int(layer_id) + 1, current, flags)


def micro_batch_in_use(micro_batches: int, micro_batch_id: int, need_schedule: int) -> int:
    return int(micro_batch_id + bool(need_schedule)) % micro_batches


def check_sizes(batch: int, experts: int, hidden: int) -> None:
    for name, value, least in (("batch", batch, 1), ("experts", experts, 0), ("hidden", hidden, 1)):
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}.")
    if experts > MOST_EXPERTS:
        raise ValueError(f"A token has at most {MOST_EXPERTS} experts, not {experts}.")


def token_dtype(dtype: npt.DTypeLike) -> np.dtype[Any]:
    for known in map(np.dtype, (np.float16, ml_dtypes.bfloat16)):
        if (known.name if isinstance(dtype, str) else known) == dtype:
            return known
    raise ValueError(f"Tokens must be float16 or bfloat16, not {dtype}.")


def check_inputs(
    tokens: Any, scales: Any, layer_id: int, micro_batch_id: int, flags: Array | None
) -> Array:
    """Refuse what the operator cannot take. Returns flags that the caller may change."""
    for name, array in (("tokens", tokens), ("expert_scales", scales)):
        if not hasattr(array, "dtype"):
            raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}.")
    if len(tokens.shape) != 4 or 0 in tokens.shape:
        raise ValueError(
            f"tokens must be (micro-batches, batch, experts + 1, hidden), none of them 0, not "
            f"{tokens.shape}."
        )
    micro_batches, batch, rows, hidden = tokens.shape
    check_sizes(batch, rows - 1, hidden)
    token_dtype(tokens.dtype)
    if scales.shape != (batch, rows - 1) or scales.dtype != np.float32:
        raise ValueError(
            f"For tokens of shape {tokens.shape}, expert_scales must be float32 of shape "
            f"{(batch, rows - 1)}, not {scales.dtype} of shape {scales.shape}."
        )
    for name, value, low, high in (
        ("micro_batch_id", micro_batch_id, 0, micro_batches - 1),
        ("layer_id", layer_id, -(2**31), 2**31 - 2),
    ):
        if not isinstance(value, Integral) or not low <= int(value) <= high:
            raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    if flags is None:
        return np.ones(tokens.shape[:3], np.int32)
    flags = np.array(flags, order="C")
    if flags.shape != tokens.shape[:3] or flags.dtype != np.int32:
        raise ValueError(
            f"flags must be int32 of shape {tokens.shape[:3]}, not {flags.dtype} of shape "
            f"{flags.shape}."
        )
    return flags
