"""BSASelectBlockMask: choose the blocks that block-sparse attention will compute.

>>> verify(**example("tiny")).run.findings
[]
"""

from ascendviz.ops.block_select.host import load, plan_for, simulate, verify, verify_device
from ascendviz.ops.block_select.inputs import Inputs, example
from ascendviz.ops.block_select.kernel import Scorer, block_select
from ascendviz.ops.block_select.plan import Plan, plan
from ascendviz.ops.block_select.radix import Selector
from ascendviz.ops.block_select.reference import (
    Outputs,
    definition,
    pool,
    quota,
    reference,
    select,
    softmax,
)
from ascendviz.ops.block_select.steps import begin

__all__ = [
    "Inputs",
    "Outputs",
    "Plan",
    "Scorer",
    "Selector",
    "begin",
    "block_select",
    "definition",
    "example",
    "load",
    "plan",
    "plan_for",
    "pool",
    "quota",
    "reference",
    "select",
    "simulate",
    "softmax",
    "verify",
    "verify_device",
]
