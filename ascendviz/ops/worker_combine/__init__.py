"""AttentionWorkerCombine: the weighted sum that ends a mixture-of-experts layer.

>>> verify(**example("tiny")).run.findings
[]
"""

from ascendviz.ops.worker_combine.host import (
    load,
    plan_for,
    simulate,
    verify,
    verify_device,
)
from ascendviz.ops.worker_combine.inputs import example
from ascendviz.ops.worker_combine.kernel import Combine, publish, worker_combine
from ascendviz.ops.worker_combine.plan import Plan, Split, plan, search, tile_limits
from ascendviz.ops.worker_combine.reference import Outputs, reference, weighted_sum

__all__ = [
    "Combine",
    "Outputs",
    "Plan",
    "Split",
    "example",
    "load",
    "plan",
    "plan_for",
    "publish",
    "reference",
    "search",
    "simulate",
    "tile_limits",
    "verify",
    "verify_device",
    "weighted_sum",
    "worker_combine",
]
