"""The host's side of a call: launching the kernel, and checking its outputs."""

from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.model.arrivals import Arrival
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.run import Run
from ascendviz.ops.arguments import Tensor
from ascendviz.ops.shell import Arrays, Case, Shell, contiguous, new_output
from ascendviz.ops.verification import Expected
from ascendviz.ops.worker_combine import context as layout
from ascendviz.ops.worker_combine.inputs import Inputs
from ascendviz.ops.worker_combine.kernel import Combine, worker_combine
from ascendviz.ops.worker_combine.plan import Plan, plan
from ascendviz.ops.worker_combine.reference import Outputs, reference
from ascendviz.ops.worker_combine.tolerance import tolerance


@takes_torch_tensors
def plan_for(case: Case, chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    _, batch, rows, hidden = case["tokens"].shape
    return plan(batch, rows - 1, hidden, case["tokens"].dtype, case.get("need_schedule", 0), chip)


@takes_torch_tensors
def simulate(
    tokens: Tensor,
    expert_scales: Tensor,
    layer_id: int = 0,
    micro_batch_id: int = 0,
    need_schedule: int = False,
    flags: Array | None = None,
    *,
    arrival_us: npt.ArrayLike | None = None,
    plan: Plan | None = None,
    worker: type[Combine] = Combine,
    chip: Chip | str = "910B1",
    **options: Any,
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    :param arrival_us: (batch, experts + 1): when each row of the micro-batch, and its flag,
        arrives from the experts' device. 0 is "already there" and infinity is "never".
    :param plan: a tiling to use in place of the host's. It is trusted, as on the chip.
    :param worker: a subclass of `Combine` to run in its place.
    :param options: for `launch`, such as ``strict=False`` or ``values=False``.
    """
    inputs = Inputs(tokens, expert_scales, layer_id, micro_batch_id, need_schedule, flags)
    plan = plan or plan_for(vars(inputs), chip)
    if bool(plan.need_schedule) != bool(inputs.need_schedule):
        raise ValueError(
            f"need_schedule is {inputs.need_schedule}, but the plan's is {plan.need_schedule}."
        )
    tokens, flags = contiguous(tokens), inputs.copy_of_flags()
    arrivals: list[Arrival] = []
    if arrival_us is not None:
        tokens, arrivals = _hold_back(tokens, flags, inputs.micro_batch, arrival_us)

    _, batch, _, hidden = tokens.shape
    context = layout.make_context(tokens, flags, inputs.micro_batch_id)
    y = new_output((batch, hidden), tokens.dtype, options)
    next_layer_id = np.empty(1, np.int32)
    run = launch(
        worker_combine,
        plan.cores,
        context=context,
        expert_scales=contiguous(expert_scales),
        layer_id=np.array([inputs.layer_id], np.int32),
        y=y,
        next_layer_id=next_layer_id,
        plan=plan,
        worker=worker,
        chip=chip,
        outputs=[y, next_layer_id],
        pointers=[
            Pointer("tokens", tokens, context, layout.TOKENS_ADDRESS),
            Pointer("flags", flags, context, layout.FLAGS_ADDRESS),
        ],
        arrivals=arrivals,
        **options,
    )
    stored_id = layout.field(context, "micro_batch_id")
    return Outputs(y, next_layer_id.item(), stored_id.item(), flags), run


def _hold_back(
    tokens: Tensor, flags: Array, micro_batch: int, arrival_us: npt.ArrayLike
) -> tuple[Array, list[Arrival]]:
    """The tokens without the rows that are still on their way, and those rows as arrivals."""
    times = np.asarray(arrival_us, float)
    if times.shape != flags.shape[1:]:
        raise ValueError(f"arrival_us must have shape {flags.shape[1:]}, not {times.shape}.")
    if not (times >= 0).all():
        raise ValueError(f"Arrival times must be at least 0, not {times[~(times >= 0)][0]}.")
    if isinstance(tokens, Placeholder):
        raise ValueError("Rows can arrive only in real tokens, not in a Placeholder.")
    is_late = times > 0
    at_start = tokens.copy()
    at_start[micro_batch, is_late] = np.nan
    flags[micro_batch, is_late] = 0
    arrivals = []
    for token, k in np.argwhere(is_late & np.isfinite(times)):
        flag, row = flags[micro_batch, token, k : k + 1], (micro_batch, token, k)
        arrivals.append(
            Arrival(float(times[token, k]), flag, data=at_start[row], payload=tokens[row])
        )
    return at_start, arrivals


def _stored(outputs: Outputs) -> dict[str, Array]:
    return outputs._asdict() | {
        "next_layer_id": np.array([outputs.next_layer_id], np.int32),
        "micro_batch_id": np.array([outputs.micro_batch_id], np.int32),
    }


def _tolerances(case: Case, want: Arrays, got: Arrays) -> dict[str, Expected]:
    rows = case["tokens"][Inputs(**case).micro_batch]
    return {"y": Expected(want["y"], tolerance(rows, case["expert_scales"], want["y"]))}


_shell = Shell(
    inputs=Inputs,
    reference=reference,
    simulate=simulate,
    stored=_stored,
    tolerances=_tolerances,
    kernel_is_exact=True,
    branches_on_values=True,  # it polls the ready flags
)
load, verify, verify_device = _shell.load, _shell.verify, _shell.verify_device
