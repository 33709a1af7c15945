"""The host's side of a call: launching the kernel, and checking its outputs."""

import math
from typing import Any

import numpy as np

from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip, load_chip
from ascendviz.model.global_memory import Placeholder
from ascendviz.model.run import Run
from ascendviz.ops.arguments import Tensor
from ascendviz.ops.floyd_attention.empty import EmptyPlan, empty_plan, fill_zeros, is_empty
from ascendviz.ops.floyd_attention.inputs import Inputs, Sizes
from ascendviz.ops.floyd_attention.kernel import floyd_attention
from ascendviz.ops.floyd_attention.plan import Plan, plan
from ascendviz.ops.floyd_attention.reference import COPIES, Outputs, reference
from ascendviz.ops.floyd_attention.tolerance import tolerance
from ascendviz.ops.floyd_attention.vector_side import VectorSide
from ascendviz.ops.shell import Arrays, Case, Shell, contiguous, new_output
from ascendviz.ops.verification import Expected


@takes_torch_tensors
def plan_for(case: Case, chip: Chip | str = "910B1") -> Plan | EmptyPlan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    query, key_1 = case["query"], case["key_1"]
    batch, heads, n, m, depth = query.shape
    out_size, softmax_size = math.prod(query.shape), batch * heads * n * m * COPIES
    if is_empty(out_size, math.prod(key_1.shape), out_size, softmax_size):
        return empty_plan(out_size, softmax_size, query.dtype, load_chip(chip).vector_cores)
    return plan(Sizes(batch, heads, n, m, key_1.shape[3], depth), chip)


@takes_torch_tensors
def simulate(
    query: Tensor,
    key_1: Tensor,
    value_1: Tensor,
    key_2: Tensor,
    value_2: Tensor,
    atten_mask: Tensor | None = None,
    scale_value: float = 1.0,
    *,
    plan: Plan | EmptyPlan | None = None,
    worker: type[VectorSide] = VectorSide,
    chip: Chip | str = "910B1",
    **options: Any,
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    :param plan: a tiling to use in place of the host's. It is trusted, as on the chip.
    :param worker: a subclass of `VectorSide` to run in its place.
    :param options: for `launch`. With ``values=False`` an input may be a `Placeholder`.
    """
    inputs = Inputs(query, key_1, value_1, key_2, value_2, atten_mask, scale_value)
    plan = plan or plan_for(vars(inputs), chip)
    softmax_shape = (*query.shape[:4], COPIES)
    outputs = Outputs(
        softmax_max=new_output(softmax_shape, np.float32, options),
        softmax_sum=new_output(softmax_shape, np.float32, options),
        attention_out=new_output(query.shape, query.dtype, options),
    )
    if isinstance(plan, EmptyPlan):
        run = launch(fill_zeros, plan.blocks, *outputs, plan, chip=chip, outputs=outputs, **options)
        return outputs, run

    workspace = new_output((len(plan.items), plan.workspace_per_core), np.float32, options)
    run = launch(
        floyd_attention,
        plan.blocks,
        *map(contiguous, (query, key_1, value_1, key_2, value_2)),
        None if atten_mask is None else _as_bytes(atten_mask),
        *outputs,
        workspace=workspace,
        plan=plan,
        scale=inputs.scale_value,
        worker=worker,
        chip=chip,
        outputs=[*outputs, workspace],
        **options,
    )
    return outputs, run


def _as_bytes(mask: Tensor) -> Tensor:
    """The chip has no bool."""
    if isinstance(mask, Placeholder):
        return Placeholder(mask.shape, np.uint8)
    return contiguous(mask.view(np.uint8))


def _tolerances(case: Case, want: Arrays, got: Arrays) -> dict[str, Expected]:
    allowed = tolerance(case, Outputs(**want))
    return {name: Expected(want[name], atol) for name, atol in allowed._asdict().items()}


_shell = Shell(inputs=Inputs, reference=reference, simulate=simulate, tolerances=_tolerances)
load, verify, verify_device = _shell.load, _shell.verify, _shell.verify_device
