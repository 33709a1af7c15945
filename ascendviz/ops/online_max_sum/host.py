"""The host's side of a call: launching the kernel, and checking its outputs."""

from typing import Any

import numpy as np

from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.model.run import Run
from ascendviz.ops.arguments import Tensor
from ascendviz.ops.online_max_sum.inputs import Inputs
from ascendviz.ops.online_max_sum.kernel import MaxSum, online_max_sum
from ascendviz.ops.online_max_sum.plan import SLOTS, TILE_M, TILE_N, Plan, plan
from ascendviz.ops.online_max_sum.reference import Outputs, reference
from ascendviz.ops.online_max_sum.tolerance import tolerance
from ascendviz.ops.shell import Arrays, Case, Shell, contiguous, new_output
from ascendviz.ops.verification import Expected
from ascendviz.tiling import ceil_div


@takes_torch_tensors
def plan_for(case: Case, chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    return _plan(Inputs(**case), chip)


def _plan(inputs: Inputs, chip: Chip | str) -> Plan:
    sizes, ids = (inputs.m, inputs.k, inputs.n), (inputs.start, inputs.end)
    return plan(*sizes, *ids, inputs.return_logits, inputs.target.dtype, chip)


@takes_torch_tensors
def simulate(
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    start: int,
    end: int,
    return_logits: bool = False,
    *,
    plan: Plan | None = None,
    worker: type[MaxSum] = MaxSum,
    chip: Chip | str = "910B1",
    **options: Any,
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    :param plan: a tiling to use in place of the host's. It is trusted, as on the chip.
    :param worker: a subclass of `MaxSum` to run in its place.
    :param options: for `launch`, such as ``strict=False`` or ``values=False``.
    """
    inputs = Inputs(x, weight, target, start, end, return_logits)
    plan = plan or _plan(inputs, chip)
    if plan.vector_cores != 2 * plan.blocks:
        raise ValueError(
            f"The kernel needs two vector cores for each cube core, not {plan.vector_cores} for "
            f"{plan.blocks}."
        )
    m, n = inputs.m, inputs.n
    logits_shape = (m, n) if inputs.return_logits else (plan.blocks * SLOTS * TILE_M, TILE_N)
    written = {
        "logits_max": new_output(m, np.float32, options),
        "sum_exp": new_output(m, np.float32, options),
        "predicted": new_output(m, np.float32, options),
        "target_mask": new_output(ceil_div(m, 8), np.uint8, options),
        "masked_target": new_output(m, target.dtype, options),
        "logits": new_output(logits_shape, x.dtype, options),
        "running_max": new_output((plan.blocks, m), np.float32, options),
        "running_sum": new_output((plan.blocks, m), np.float32, options),
    }
    run = launch(
        online_max_sum,
        plan.blocks,
        x=contiguous(x),
        weight=contiguous(weight),
        target=contiguous(target),
        **written,
        plan=plan,
        worker=worker,
        chip=chip,
        outputs=list(written.values()),
        **options,
    )
    outputs = Outputs(*(written[name] for name in Outputs._fields))
    return outputs if inputs.return_logits else outputs._replace(logits=None), run


def _tolerances(case: Case, want: Arrays, got: Arrays) -> dict[str, Expected]:
    expected = {name: Expected(want[name], atol) for name, atol in tolerance(**case).items()}
    # `predicted` is a logarithm, and is often 0. An error in it is large only beside 1 or more.
    return expected | {"predicted": expected["predicted"]._replace(least_size=1)}


_shell = Shell(inputs=Inputs, reference=reference, simulate=simulate, tolerances=_tolerances)
load, verify, verify_device = _shell.load, _shell.verify, _shell.verify_device
