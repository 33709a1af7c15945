"""FusedLinearOnlineMaxSum: one vocabulary shard's share of the cross-entropy loss.

>>> verify(**example("tiny")).run.findings
[]
"""

from ascendviz.ops.online_max_sum.buffers import MergeBuffers
from ascendviz.ops.online_max_sum.host import (
    load,
    plan_for,
    simulate,
    verify,
    verify_device,
)
from ascendviz.ops.online_max_sum.inputs import example
from ascendviz.ops.online_max_sum.kernel import MaxSum, halve, online_max_sum
from ascendviz.ops.online_max_sum.plan import Plan, plan, tile_order
from ascendviz.ops.online_max_sum.reference import Outputs, cross_entropy, definition, reference
from ascendviz.ops.online_max_sum.tolerance import statistics_gaps, tolerance

__all__ = [
    "MaxSum",
    "MergeBuffers",
    "Outputs",
    "Plan",
    "cross_entropy",
    "definition",
    "example",
    "halve",
    "load",
    "online_max_sum",
    "plan",
    "plan_for",
    "reference",
    "simulate",
    "statistics_gaps",
    "tile_order",
    "tolerance",
    "verify",
    "verify_device",
]
