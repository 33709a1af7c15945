"""What the operator takes, and example inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.global_memory import Placeholder
from ascendviz.ops.arguments import Tensor, check_tensors, float_type, switch, whole_number
from ascendviz.ops.examples import check_example_size, normal_noise, preset

MOST_EXPERTS = 64
INT32 = np.iinfo(np.int32)


@dataclass
class Inputs:
    """The arguments of `reference`. Making one checks them."""

    tokens: Tensor
    expert_scales: Tensor
    layer_id: int = 0
    micro_batch_id: int = 0
    need_schedule: int = False
    flags: Array | None = None

    def __post_init__(self) -> None:
        self._check_tensors()
        last_micro_batch = self.tokens.shape[0] - 1
        self.micro_batch_id = whole_number(
            "micro_batch_id", self.micro_batch_id, 0, last_micro_batch
        )
        # The next layer's id must fit too.
        self.layer_id = whole_number("layer_id", self.layer_id, INT32.min, INT32.max - 1)
        self.need_schedule = switch("need_schedule", self.need_schedule)

    def _check_tensors(self) -> None:
        tokens, scales = self.tokens, self.expert_scales
        check_tensors(tokens=tokens, expert_scales=scales)
        if len(tokens.shape) != 4 or 0 in tokens.shape:
            raise ValueError(
                f"tokens must be (micro-batches, batch, experts + 1, hidden), none of them 0, not "
                f"{tokens.shape}."
            )
        _, batch, rows, hidden = tokens.shape
        checked_sizes(batch, rows - 1, hidden)
        float_type("tokens", tokens.dtype)
        if scales.shape != (batch, rows - 1) or scales.dtype != np.float32:
            raise ValueError(
                f"For tokens of shape {tokens.shape}, expert_scales must be float32 of shape "
                f"{(batch, rows - 1)}, not {scales.dtype} of shape {scales.shape}."
            )
        flags = self.copy_of_flags()
        if flags.shape != tokens.shape[:3] or flags.dtype != np.int32:
            raise ValueError(
                f"flags must be int32 of shape {tokens.shape[:3]}, not {flags.dtype} of shape "
                f"{flags.shape}."
            )

    @property
    def micro_batch(self) -> int:
        """The micro-batch that this call combines: the next one if it is scheduled."""
        if self.need_schedule:
            return (self.micro_batch_id + 1) % self.tokens.shape[0]
        return self.micro_batch_id

    def copy_of_flags(self) -> Array:
        """The ready flags, in an array that a call may change."""
        if self.flags is None:
            return np.ones(self.tokens.shape[:3], np.int32)
        return np.array(self.flags, order="C")


def checked_sizes(batch: int, experts: int, hidden: int) -> tuple[int, int, int]:
    batch, hidden = whole_number("batch", batch, 1), whole_number("hidden", hidden, 1)
    experts = whole_number("experts", experts, 0)
    if experts > MOST_EXPERTS:
        raise ValueError(f"A token has at most {MOST_EXPERTS} experts, not {experts}.")
    return batch, experts, hidden


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production.

    `changes` may set batch, experts, hidden, dtype, micro_batches and need_schedule.
    """
    shape = preset("worker_combine", name, changes)
    batch, experts, hidden = checked_sizes(shape["batch"], shape["experts"], shape["hidden"])
    micro_batches = whole_number("micro_batches", shape["micro_batches"], 1)
    need_schedule = switch("need_schedule", shape["need_schedule"])
    dtype = float_type("dtype", shape["dtype"])
    tokens = Placeholder((micro_batches, batch, experts + 1, hidden), dtype)
    check_example_size(tokens)

    random = np.random.default_rng(seed)
    weights = random.random((batch, experts), np.float32) + np.float32(0.1)
    return {
        "tokens": normal_noise(random, tokens),
        "expert_scales": weights / weights.sum(axis=1, keepdims=True),
        "layer_id": 7,
        "micro_batch_id": micro_batches - 1,  # so the first scheduled call takes micro-batch 0
        "need_schedule": need_schedule,
    }
