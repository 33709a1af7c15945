"""The maths of AttentionWorkerCombine, with the kernel's own order of rounding.

In a mixture of experts, each token goes to some *experts* (small networks on other devices), and
to one *shared expert* that sees every token. Each sends back a row of `hidden` elements, and this
operator adds a token's rows up. A *micro-batch* is one of several batches that take turns.
"""

from typing import NamedTuple

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.ops.chunks import ELEMENTS, for_each, slices
from ascendviz.ops.worker_combine.inputs import Inputs


def weighted_sum(rows: Array, scales: Array) -> Array:
    """Each expert's row times its scale, plus the shared expert's row. For one token, or many."""
    experts = scales.shape[-1]
    total = np.zeros(rows[..., 0, :].shape, np.float32)
    for k in range(experts):
        # As in the kernel, the product is rounded to float32, and then the sum is.
        total += widen(rows[..., k, :]) * scales[..., k, None]
    total += widen(rows[..., experts, :])
    return total.astype(rows.dtype)


class Outputs(NamedTuple):
    """What one call produces, and what it leaves behind for the next."""

    y: Array  #: (batch, hidden), in the tokens' type
    next_layer_id: int
    micro_batch_id: int
    flags: Array  #: (micro-batches, batch, experts + 1)


@takes_torch_tensors
def reference(
    tokens: Array,
    expert_scales: Array,
    layer_id: int = 0,
    micro_batch_id: int = 0,
    need_schedule: int = False,
    flags: Array | None = None,
) -> Outputs:
    """Combine one micro-batch: `weighted_sum`, for some tokens at a time.

    :param tokens: (micro-batches, batch, experts + 1, hidden), float16 or bfloat16. Each token's
        last row is the shared expert's.
    :param expert_scales: (batch, experts), float32.
    :param need_schedule: if not 0, take the next micro-batch, and clear its flags.
    :param flags: int32, one for each row of `tokens`: 1 if it has arrived. By default all have.
    """
    inputs = Inputs(tokens, expert_scales, layer_id, micro_batch_id, need_schedule, flags)
    rows = tokens[inputs.micro_batch]
    batch, _, hidden = rows.shape
    y = np.empty((batch, hidden), tokens.dtype)

    def combine(some: slice) -> None:
        y[some] = weighted_sum(rows[some], expert_scales[some])

    for_each(combine, slices(batch, ELEMENTS // hidden))
    flags = inputs.copy_of_flags()
    if inputs.need_schedule:
        flags[inputs.micro_batch] = 0
    return Outputs(y, inputs.layer_id + 1, inputs.micro_batch, flags)
