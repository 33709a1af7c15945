"""The host's side of a call: launching the kernel, and checking its outputs."""

from dataclasses import fields
from typing import Any

import numpy as np

from ascendviz._support.floats import last_place
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.model.run import Run
from ascendviz.ops.arguments import switch
from ascendviz.ops.block_select.inputs import HEAD, Inputs
from ascendviz.ops.block_select.kernel import block_select
from ascendviz.ops.block_select.plan import COUNTERS, ROUNDS, Plan, plan
from ascendviz.ops.block_select.reference import Outputs, reference, refuse_nan, select
from ascendviz.ops.block_select.tolerance import open_entries, probability_tolerance
from ascendviz.ops.shell import Arrays, Case, Shell, contiguous, new_output
from ascendviz.ops.verification import Expected


@takes_torch_tensors
def plan_for(case: Case, chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    return plan(**case, chip=chip)


@takes_torch_tensors
def simulate(
    query: Array, key: Array, *, chip: Chip | str = "910B1", **options: Any
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. `options` are `reference`'s settings and `launch`'s options."""
    if not switch("values", options.get("values", True)):
        raise ValueError(
            "The selection branches on its counts, so it cannot run with values=False."
        )
    names = [field.name for field in fields(Inputs)]
    settings = {name: options.pop(name) for name in names if name in options}
    tiling = plan(query, key, chip, **settings)
    x, y, vector_cores = tiling.q.width, tiling.kv.width, 2 * tiling.cores
    written = {
        "mask": new_output(tiling.mask_shape, np.int8, options),
        "probabilities": new_output(tiling.mask_shape, np.float16, options),
        "q_means": np.empty((x, HEAD), np.float16),
        "k_means": np.empty((y, HEAD), np.float16),
        "scores": np.empty((vector_cores * tiling.rows, y), np.float32),
        # One more round counts the ties.
        "counters": np.empty((ROUNDS + 1, vector_cores, COUNTERS), np.int32),
    }
    run = launch(
        block_select,
        tiling.cores,
        query=contiguous(query),
        key=contiguous(key),
        **written,
        plan=tiling,
        chip=chip,
        outputs=list(written.values()),
        **options,
    )
    if not run.findings:
        refuse_nan(written["probabilities"])
    return Outputs(written["mask"], written["probabilities"]), run


def _tolerances(case: Case, want: Arrays, got: Arrays) -> dict[str, Expected]:
    inputs, probabilities = Inputs(**case), want["probabilities"]
    allowed = probability_tolerance(probabilities, **case)
    if "probabilities" not in got:
        return {"mask": _mask_alone(inputs, want, got.get("mask", want["mask"]), allowed)}

    # With the probabilities that it was chosen by, a mask has only one right value.
    mask = np.zeros_like(want["mask"])
    for corner in inputs.corners():
        theirs = got["probabilities"][corner]
        is_ranked = not np.isnan(theirs).any()
        mask[corner] = select(theirs, inputs.sparsity) if is_ranked else want["mask"][corner]
        # The next float16 either way is always allowed, but not outside the corners.
        one_step = last_place(np.minimum(theirs, probabilities[corner]))
        allowed[corner] = np.maximum(allowed[corner], one_step)
    return {"mask": Expected(mask), "probabilities": Expected(probabilities, allowed)}


def _mask_alone(inputs: Inputs, want: Arrays, got: Array, allowed: Array) -> Expected:
    """Entries near the threshold may go either way, in a head that keeps the right number."""
    mask, probabilities = want["mask"], want["probabilities"]
    is_open = np.zeros(mask.shape, bool)
    for corner in inputs.corners():
        if got[corner].sum() == mask[corner].sum():
            is_open[corner] = open_entries(mask[corner], probabilities[corner], allowed[corner])
    return Expected(mask, atol=is_open & np.isin(got, (0, 1)))


_shell = Shell(
    inputs=Inputs,
    reference=reference,
    simulate=simulate,
    tolerances=_tolerances,
    branches_on_values=True,
)
load, verify, verify_device = _shell.load, _shell.verify, _shell.verify_device
