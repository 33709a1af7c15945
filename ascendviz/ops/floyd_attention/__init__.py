"""FusedFloydAttention: each pair of nodes (i, k) attends to every way through a third node j.

>>> print(plan(Sizes(1, 32, 256, 256, 256, 32)))
2,048 items of 32 x 32 pairs, pivots in 1 chunk, 48 vector cores at work
"""

from ascendviz.ops.floyd_attention.cube_side import CubeSide
from ascendviz.ops.floyd_attention.empty import EmptyPlan, empty_plan, fill_zeros, is_empty
from ascendviz.ops.floyd_attention.host import (
    load,
    plan_for,
    simulate,
    verify,
    verify_device,
)
from ascendviz.ops.floyd_attention.inputs import Sizes, example, sizes_of
from ascendviz.ops.floyd_attention.kernel import floyd_attention
from ascendviz.ops.floyd_attention.plan import Plan, plan
from ascendviz.ops.floyd_attention.reference import Outputs, attend, definition, reference
from ascendviz.ops.floyd_attention.tolerance import tolerance
from ascendviz.ops.floyd_attention.vector_side import VectorSide

__all__ = [
    "CubeSide",
    "EmptyPlan",
    "Outputs",
    "Plan",
    "Sizes",
    "VectorSide",
    "attend",
    "definition",
    "empty_plan",
    "example",
    "fill_zeros",
    "floyd_attention",
    "is_empty",
    "load",
    "plan",
    "plan_for",
    "reference",
    "simulate",
    "sizes_of",
    "tolerance",
    "verify",
    "verify_device",
]
