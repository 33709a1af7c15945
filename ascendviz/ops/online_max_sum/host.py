"""The host's side of a call: example inputs, launching the kernel, and checking its outputs."""

import math
from functools import partial
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip, load_chip
from ascendviz.compare import Comparison
from ascendviz.files.arrays import Source
from ascendviz.model.global_memory import Placeholder
from ascendviz.model.run import Run
from ascendviz.ops.cases import allocator, load_case, preset
from ascendviz.ops.online_max_sum.kernel import MaxSum, online_max_sum
from ascendviz.ops.online_max_sum.plan import TILE_M, TILE_N, Plan, check_range, plan, plan_inputs
from ascendviz.ops.online_max_sum.reference import Outputs, reference, tolerance
from ascendviz.ops.verification import (
    Expected,
    Verification,
    check_device,
    check_outputs,
    for_verifying,
)
from ascendviz.tiling import ceil_div

MOST_EXAMPLE_ELEMENTS = 1 << 29
MANY_TILES = 1000  # enough for a run to need a progress bar


def example(
    name: str = "awkward", seed: int = 0, values: bool = True, **changes: Any
) -> dict[str, Any]:
    """Random inputs for a preset (tiny, awkward or production), or placeholders if not `values`.

    `changes` may set m, k, n, dtype, target_dtype, return_logits, and `shard`: which of the
    vocabulary's equal shards this is. The targets are drawn from it and from its neighbours.
    """
    shape = preset("online_max_sum", name, changes)
    m, k, n, shard = shape["m"], shape["k"], shape["n"], check_range("shard", shape["shard"], 0)
    plan(m, k, n, target_dtype=shape["target_dtype"])
    case: dict[str, Any] = {
        "x": Placeholder((m, k), shape["dtype"]), "weight": Placeholder((n, k), shape["dtype"]),
        "target": Placeholder(m, shape["target_dtype"]), "start": shard * n, "end": (shard + 1) * n,
        "return_logits": shape["return_logits"],
    }  # fmt: skip
    plan_for(case)
    if values:
        elements = (m + n) * max(k, 1)
        check_range("(m + n) * k", elements, 0, MOST_EXAMPLE_ELEMENTS, " Use values=False.")
        random, spread = np.random.default_rng(seed), 4 / max(k, 1) ** 0.5  # logits of about ±4
        case["x"] = random.standard_normal((m, k), np.float32).astype(shape["dtype"])
        case["weight"] = (spread * random.standard_normal((n, k), np.float32)).astype(
            shape["dtype"]
        )
        ids = random.integers(max(shard - 1, 0) * n, (shard + 2) * n, m)
        case["target"] = ids.astype(shape["target_dtype"])
    return case


def load(inputs: Source) -> dict[str, Any]:
    """A case from your own files: an .npz, a folder, or a dictionary, by `reference`'s names."""
    case = load_case(inputs, reference)
    plan_for(case)
    return case


def plan_for(case: dict[str, Any], chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    return plan_inputs(**case, chip=chip)


def simulate(
    x: Array | Placeholder, weight: Array | Placeholder, target: Array | Placeholder,
    start: int, end: int, return_logits: bool = False, *,
    plan: Plan | None = None, worker: type[MaxSum] = MaxSum, chip: Chip | str = "910B1",
    **options: Any,
) -> tuple[Outputs, Run]:  # fmt: skip
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    :param plan: a tiling to use in place of the host's. It is trusted, as on the chip.
    :param worker: a subclass of `MaxSum` to run in its place.
    :param options: for `launch`, such as ``strict=False`` or ``values=False``.
    """
    hosts = plan_inputs(x, weight, target, start, end, return_logits, chip)
    plan, m, n = plan or hosts, hosts.m, hosts.n
    if plan.vector_cores != 2 * plan.blocks:
        cores = f"{plan.vector_cores} for {plan.blocks}"
        raise ValueError(f"The kernel needs two vector cores for each cube core, not {cores}.")
    inputs = [
        a if isinstance(a, Placeholder) else np.ascontiguousarray(a) for a in (x, weight, target)
    ]
    new = allocator(options)
    outputs = [new(m, np.float32) for _ in range(3)]
    outputs += [new(ceil_div(m, 8), np.uint8), new(m, target.dtype)]
    logits = new((m, n) if return_logits else (plan.blocks * 2 * TILE_M, TILE_N), x.dtype)
    written = [*outputs, logits, *(new((plan.blocks, m), np.float32) for _ in range(2))]
    if math.prod(plan.grid) > MANY_TILES and plan.grid[0] > 16 and "progress" not in options:
        options["progress"] = plan.grid[0] * _instructions_for_a_row(
            x, weight, target, return_logits
        )
    arguments = *inputs, *written, plan, worker
    run = launch(online_max_sum, plan.blocks, *arguments, chip=chip, outputs=written, **options)
    return Outputs._make([*outputs, logits if return_logits else None]), run


def _instructions_for_a_row(x: Any, weight: Any, target: Any, return_logits: bool) -> int:
    """How many instructions one row of tiles takes, found by running it."""
    row = Placeholder((TILE_M, x.shape[1]), x.dtype), weight, Placeholder(TILE_M, target.dtype)
    chip = load_chip(cube_cores=1, vector_cores=2)
    return len(simulate(*row, 0, 1, return_logits, chip=chip, values=False)[1].events)


def verify(
    x: Array, weight: Array, target: Array, start: int, end: int, return_logits: bool = False,
    **options: Any,
) -> Verification:  # fmt: skip
    """Raise `VerificationError` unless the kernel has no findings and agrees with the reference:
    integers exactly, and floats within `tolerance`. `options` are `simulate`'s."""
    inputs = x, weight, target, start, end, return_logits
    got, run = simulate(*inputs, **for_verifying(options))
    check_outputs(got._asdict(), _expected(*inputs), run)
    return Verification(got, run, "floats within their tolerance")


def verify_device(outputs: Source, *, chip: Chip | str = "910B1", **case: Any) -> list[Comparison]:
    """Raise `VerificationError` unless a real device's outputs for `case` are right.

    The tolerance is `verify`'s. `outputs` is as `load`'s argument, and may leave some out.
    """
    expected = _expected(**case)
    return check_device(outputs, expected, partial(simulate, **case, chip=chip, values=False))


def _expected(*inputs: Any, **case: Any) -> dict[str, Expected]:
    want, allowed = reference(*inputs, **case)._asdict(), tolerance(*inputs, **case)
    return {name: Expected(a, allowed.get(name)) for name, a in want.items() if a is not None}
