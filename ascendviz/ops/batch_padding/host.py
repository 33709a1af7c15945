"""The host's side of a call: launching the kernel, and checking its outputs."""

from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.layouts import Pair
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.run import Run
from ascendviz.ops.arguments import Tensor
from ascendviz.ops.batch_padding.inputs import Inputs
from ascendviz.ops.batch_padding.kernel import Padder, batch_padding
from ascendviz.ops.batch_padding.plan import BLOCK, Plan, plan
from ascendviz.ops.batch_padding.reference import Outputs, reference
from ascendviz.ops.shell import Case, Shell, new_output


@takes_torch_tensors
def plan_for(case: Case, chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    return plan(case["slots"].shape[1:], case["layout"], case["tile"], chip)


@takes_torch_tensors
def simulate(
    slots: Tensor,
    shapes: npt.ArrayLike,
    layout: str,
    tile: Pair,
    is_padding: npt.ArrayLike | None = None,
    *,
    worker: type[Padder] = Padder,
    chip: Chip | str = "910B1",
    **options: Any,
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    In the run, matrix 3 is read from the array ``slot3`` and written to ``padded3``.

    :param worker: a subclass of `Padder` to run in its place.
    :param options: for `launch`, such as ``strict=False`` or ``values=False``.
    """
    inputs = Inputs(slots, shapes, layout, tile, is_padding)
    plan, batch = plan_for(vars(inputs), chip), slots.shape[0]
    if plan.direction and plan.tile[1] % BLOCK:
        raise ValueError(
            f"In {inputs.layout}, a tile of {inputs.tile} is stored in runs of {plan.tile[1]} "
            f"elements, and a copy can only start on a 32-byte block of UB. Give the tile a "
            f"multiple of {BLOCK} {'rows' if plan.is_column_major else 'columns'}."
        )

    # The kernel finds each matrix in four tables. The launch fills in the two of addresses.
    sizes, is_chosen = np.zeros((batch, 2), np.uint32), np.zeros(batch, np.uint8)
    sources, results = np.zeros(batch, np.uint64), np.zeros(batch, np.uint64)
    padded, pointers = {}, []
    for matrix, shape in inputs.chosen.items():
        sizes[matrix], is_chosen[matrix] = shape, 1
        padded[matrix] = new_output(plan.target(*shape).size, np.float16, options)
        offset = matrix * sources.itemsize
        pointers += [
            Pointer(f"slot{matrix}", _as_stored(slots, matrix, plan), sources, offset),
            Pointer(f"padded{matrix}", padded[matrix], results, offset),
        ]
    run = launch(
        batch_padding,
        plan.cores,
        batch=batch,
        shapes=sizes,
        is_padding=is_chosen,
        sources=sources,
        results=results,
        plan=plan,
        worker=worker,
        chip=chip,
        outputs=list(padded.values()),
        pointers=pointers,
        **options,
    )
    return Outputs([padded.get(matrix) for matrix in range(batch)]), run


def _as_stored(slots: Tensor, matrix: int, plan: Plan) -> Tensor:
    """One slot as it lies in GM: by rows, or by columns."""
    if isinstance(slots, Placeholder):
        return Placeholder(plan.slot, slots.dtype)
    return np.ascontiguousarray(slots[matrix].T if plan.is_column_major else slots[matrix])


def _stored(outputs: Outputs) -> dict[str, Array]:
    numbered = enumerate(outputs.padded)
    return {f"padded{matrix}": array for matrix, array in numbered if array is not None}


_shell = Shell(
    inputs=Inputs, reference=reference, simulate=simulate, stored=_stored, kernel_is_exact=True
)
load, verify, verify_device = _shell.load, _shell.verify, _shell.verify_device
