"""How the cube core and the vector cores pass results: places in GM, and three flags."""

from typing import NamedTuple

from ascendviz import asc
from ascendviz.ops.floyd_attention.plan import Plan
from ascendviz.ops.kernel_helpers import tensor_at

SCORES_READY, WEIGHTS_READY, PARTIAL_READY = range(3)  # cross-core flags


class Arrays(NamedTuple):
    """The kernel's arrays in GM."""

    query: asc.GlobalTensor
    key_1: asc.GlobalTensor
    value_1: asc.GlobalTensor
    key_2: asc.GlobalTensor
    value_2: asc.GlobalTensor
    atten_mask: asc.GlobalTensor | None
    softmax_max: asc.GlobalTensor  # between chunks, these two hold the running max and sum
    softmax_sum: asc.GlobalTensor
    attention_out: asc.GlobalTensor
    workspace: asc.GlobalAddress


class Slot:
    """The parts of a vector core's workspace that one task uses. Each has a row for each pair."""

    def __init__(self, gm: Arrays, plan: Plan, core: int, turn: int) -> None:
        addresses, start = {}, core * plan.workspace_per_core
        for name, (copies, size) in plan.workspace.items():
            copy = turn % copies  # one task after another uses the copies in turn
            addresses[name] = gm.workspace + (start + copy * size)
            start += copies * size

        self.scores = tensor_at(addresses["scores"], asc.float32)
        # The weights reuse the scores' place. They have 16 bits instead of 32, so they overwrite
        # only scores that are already loaded.
        self.weights = tensor_at(addresses["scores"], gm.query.dtype)
        self.partial = tensor_at(addresses["partial"], asc.float32)
        if plan.has_chunks:
            self.factor = tensor_at(addresses["factor"], asc.float32)  # exp(old max - new max)
            self.running = tensor_at(addresses["running"], asc.float32)  # earlier chunks' output
