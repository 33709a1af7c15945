"""BatchMatrixPadding: copy the valid corner of each matrix of a batch into whole tiles.

>>> verify(**example("tiny", layout="Zn")).run.findings
[]
"""

from ascendviz.ops.batch_padding.host import (
    load,
    plan_for,
    simulate,
    verify,
    verify_device,
)
from ascendviz.ops.batch_padding.inputs import example
from ascendviz.ops.batch_padding.kernel import Padder, batch_padding
from ascendviz.ops.batch_padding.plan import Plan, Task, plan
from ascendviz.ops.batch_padding.reference import (
    LAYOUTS,
    Outputs,
    definition,
    destination,
    reference,
)

__all__ = [
    "LAYOUTS",
    "Outputs",
    "Padder",
    "Plan",
    "Task",
    "batch_padding",
    "definition",
    "destination",
    "example",
    "load",
    "plan",
    "plan_for",
    "reference",
    "simulate",
    "verify",
    "verify_device",
]
