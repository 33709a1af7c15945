"""The host's side of a call: example inputs, launching the kernel, and checking its outputs."""

import math
from functools import partial
from typing import Any

import numpy as np

from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip, load_chip
from ascendviz.compare import Comparison
from ascendviz.files.arrays import Source
from ascendviz.model.global_memory import Placeholder
from ascendviz.model.run import Run
from ascendviz.ops.cases import allocator, load_case, preset
from ascendviz.ops.floyd_attention.empty import EmptyPlan, empty_plan, fill_zeros, is_empty
from ascendviz.ops.floyd_attention.kernel import VectorSide, floyd_attention
from ascendviz.ops.floyd_attention.plan import Plan, plan
from ascendviz.ops.floyd_attention.reference import (
    COPIES,
    DTYPES,
    Outputs,
    Sizes,
    check_inputs,
    reference,
    tolerance,
)
from ascendviz.ops.verification import (
    Expected,
    Verification,
    check_device,
    check_outputs,
    for_verifying,
)

MOST_EXAMPLE_BYTES = 2 << 30
_INPUTS = "query", "key_1", "value_1", "key_2", "value_2", "atten_mask", "scale_value"


def sizes_of(name: str, **changes: Any) -> Sizes:
    """The sizes of a preset, without making its inputs."""
    return Sizes(
        *map(preset("floyd_attention", name, changes).__getitem__, Sizes._fields)
    ).checked()


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production.

    `changes` may set the fields of `Sizes`, dtype, and masked: the share of pivots left out, or
    False for no mask. A mask leaves the last i no pivot at all, as it would a padding node.
    """
    settings, sizes = preset("floyd_attention", name, changes), sizes_of(name, **changes)
    dtype, masked = DTYPES.get(np.dtype(settings["dtype"]).name), settings["masked"]
    if dtype is None or not 0 <= masked <= 1:
        raise ValueError(f"dtype must be float16 or bfloat16, and masked 0 to 1; got {settings}.")
    if (size := 2 * sum(map(math.prod, sizes.shapes().values()))) > MOST_EXAMPLE_BYTES:
        raise ValueError(
            f"Inputs for {sizes} take {size / 2**30:,.1f} GiB; an example has up to 2."
        )
    random, case = np.random.default_rng(seed), dict[str, Any]()
    for key, shape in sizes.shapes().items():
        case[key] = random.standard_normal(shape, np.float32).astype(dtype)
    if masked is not False:
        case["atten_mask"] = random.random((sizes.batch, 1, sizes.n, 1, sizes.pivots)) < masked
        case["atten_mask"][:, :, -1] = True
    return case | {"scale_value": sizes.depth**-0.5}


def load(inputs: Source) -> dict[str, Any]:
    """A case from your own files: an .npz, a folder, or a dictionary, by `reference`'s names."""
    case = load_case(inputs, reference)
    check_inputs(tuple(case[name] for name in _INPUTS[:5]), case["atten_mask"], case["scale_value"])
    return case


def plan_for(case: dict[str, Any], chip: Chip | str = "910B1") -> Plan | EmptyPlan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    query, key = case["query"], case["key_1"]
    (b, h, n, m, d), size = query.shape, math.prod(query.shape)
    if is_empty(size, math.prod(key.shape), size, stats := b * h * n * m * COPIES):
        return empty_plan(size, stats, query.dtype, load_chip(chip).vector_cores)
    return plan(Sizes(b, h, n, m, key.shape[3], d), chip)


def simulate(
    query: Any, key_1: Any, value_1: Any, key_2: Any, value_2: Any,
    atten_mask: Any = None, scale_value: float = 1.0, *,
    plan: Plan | EmptyPlan | None = None, worker: type[VectorSide] = VectorSide,
    chip: Chip | str = "910B1", **options: Any,
) -> tuple[Outputs, Run]:  # fmt: skip
    """Run the kernel on the model. The inputs are `reference`'s, and none is changed.

    :param plan: a tiling to use in place of the host's. It is trusted, as on the chip.
    :param worker: a subclass of `VectorSide` to run in its place.
    :param options: for `launch`. With ``values=False`` an input may be a `Placeholder`.
    """
    check_inputs((query, key_1, value_1, key_2, value_2), atten_mask, scale_value)
    plan = plan or plan_for({"query": query, "key_1": key_1}, chip)
    make = allocator(options)
    stats = (make((*query.shape[:4], COPIES), np.float32) for _ in range(2))
    got = Outputs._make([*stats, make(query.shape, query.dtype)])
    if isinstance(plan, EmptyPlan):
        return got, launch(fill_zeros, plan.blocks, *got, plan, chip=chip, outputs=got, **options)
    if isinstance(atten_mask, Placeholder):
        atten_mask = Placeholder(atten_mask.shape, np.uint8)
    elif atten_mask is not None:
        atten_mask = atten_mask.view(np.uint8)
    inputs = query, key_1, value_1, key_2, value_2, atten_mask
    arrays = [np.ascontiguousarray(x) if isinstance(x, np.ndarray) else x for x in inputs]
    workspace = make((len(plan.items), sum(map(math.prod, plan.workspace.values()))), np.float32)
    arguments = *arrays, *got, workspace, plan, float(scale_value), worker
    options |= {"chip": chip, "outputs": [*got, workspace]}
    return got, launch(floyd_attention, plan.blocks, *arguments, **options)


def verify(**arguments: Any) -> Verification:
    """Raise `VerificationError` unless the kernel is within `tolerance` and has no findings.

    It takes `simulate`'s arguments, by name.
    """
    got, run = simulate(**for_verifying(arguments))
    case = {name: arguments[name] for name in _INPUTS if name in arguments}
    check_outputs(got._asdict(), _expected(case), run)
    return Verification(got, run, "within a bound on rounding")


def verify_device(outputs: Source, *, chip: Chip | str = "910B1", **case: Any) -> list[Comparison]:
    """Raise `VerificationError` unless a real device's outputs for `case` are right.

    The tolerance is `verify`'s. `outputs` is as `load`'s argument, and may leave some out.
    """
    expected = _expected(case)
    return check_device(outputs, expected, partial(simulate, **case, chip=chip, values=False))


@np.errstate(over="ignore", invalid="ignore")
def _expected(case: dict[str, Any]) -> dict[str, Expected]:
    want = reference(**case)
    return dict(zip(want._fields, map(Expected, want, tolerance(case, want)), strict=True))
