"""The host's side of a call: example inputs, launching the kernel, and checking its outputs."""

from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.compare import Comparison
from ascendviz.files.arrays import Source
from ascendviz.layouts import Pair
from ascendviz.model.global_memory import Placeholder, Pointer
from ascendviz.model.run import Run
from ascendviz.ops.batch_padding.kernel import Padder, batch_padding
from ascendviz.ops.batch_padding.plan import BLOCK, Plan, plan
from ascendviz.ops.batch_padding.reference import Outputs, check_batch, check_pair, reference
from ascendviz.ops.cases import allocator, load_case, preset
from ascendviz.ops.verification import (
    Expected,
    Verification,
    check_device,
    check_outputs,
    for_verifying,
)

MOST_EXAMPLE_BYTES = 2 << 30
JUNK = 10_000  # what an example's slots hold outside their valid corners


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production.

    `changes` may set slot, tile, layout, shapes (a list, or how many to draw at random) and
    is_padding. With new shapes, no matrix is skipped unless is_padding says so.
    """
    case, random = preset("batch_padding", name, changes), np.random.default_rng(seed)
    slot, shapes = check_pair("A slot", case.pop("slot")), case["shapes"]
    batch = len(shapes) if np.ndim(shapes) else shapes
    wanted = Placeholder((batch, *slot), np.float16)
    if wanted.nbytes > MOST_EXAMPLE_BYTES:
        raise ValueError(
            f"Slots of shape {wanted.shape} are more than an example's {MOST_EXAMPLE_BYTES >> 30} "
            f"GiB. To time them, give simulate an av.Placeholder and values=False."
        )
    if not np.ndim(shapes):
        case["shapes"] = random.integers(1, slot, (batch, 2), endpoint=True).tolist()
    if changes.get("shapes") is not None:
        case["is_padding"] = changes.get("is_padding")
    slots = np.full(wanted.shape, JUNK, np.float16)
    for matrix, (m, n) in check_batch(slots, case["shapes"], case["is_padding"]).items():
        slots[matrix, :m, :n] = random.standard_normal((m, n), np.float32)
    return case | {"slots": slots, "tile": check_pair("tile", case["tile"])}


def load(inputs: Source) -> dict[str, Any]:
    """A case from your own files: an .npz, a folder, or a dictionary, by `reference`'s names."""
    case = load_case(inputs, reference)
    check_batch(case["slots"], case["shapes"], case["is_padding"])
    case["tile"] = check_pair("tile", case["tile"])
    return case


def plan_for(case: dict[str, Any], chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    return plan(case["slots"].shape[1:], case["layout"], case["tile"], chip)


def simulate(
    slots: Array | Placeholder,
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
    chosen, batch = check_batch(slots, shapes, is_padding), slots.shape[0]
    plan = plan_for({"slots": slots, "layout": layout, "tile": tile}, chip)
    if plan.direction and plan.tile[1] % BLOCK:
        raise ValueError(
            f"In {layout}, a tile of {tuple(tile)} is stored in runs of {plan.tile[1]} elements, "
            f"and a copy can only start on a 32-byte block of UB. Give the tile a multiple of "
            f"{BLOCK} {'rows' if plan.is_column_major else 'columns'}."
        )
    sizes, flags = np.zeros((batch, 2), np.uint32), np.zeros(batch, np.uint8)
    sources, results = np.zeros(batch, np.uint64), np.zeros(batch, np.uint64)
    allocate = allocator(options)
    padded, pointers = [None] * batch, []
    for b, shape in chosen.items():
        sizes[b], flags[b] = shape, 1
        padded[b] = output = allocate(plan.target(*shape).size, np.float16)
        slot: Array | Placeholder = Placeholder(plan.slot, np.float16)
        if not isinstance(slots, Placeholder):
            slot = np.ascontiguousarray(slots[b].T if plan.is_column_major else slots[b])
        pointers += [
            Pointer(f"slot{b}", slot, sources, 8 * b),
            Pointer(f"padded{b}", output, results, 8 * b),
        ]
    run = launch(
        batch_padding,
        plan.cores,
        *(batch, sizes, flags, sources, results, plan, worker),
        chip=chip,
        outputs=[pointer.target for pointer in pointers[1::2]],
        pointers=pointers,
        **options,
    )
    return Outputs(list(padded)), run


def verify(
    slots: Array,
    shapes: npt.ArrayLike,
    layout: str,
    tile: Pair,
    is_padding: npt.ArrayLike | None = None,
    **options: Any,
) -> Verification:
    """Raise `VerificationError` unless the kernel equals the reference and has no findings.

    `options` are `simulate`'s.
    """
    inputs = slots, shapes, layout, tile, is_padding
    got, run = simulate(*inputs, **for_verifying(options))
    named = {f"padded{b}": array for b, array in enumerate(got.padded)}
    check_outputs(named, _expected(reference(*inputs)), run)
    return Verification(got, run)


def verify_device(outputs: Source, *, chip: Chip | str = "910B1", **case: Any) -> list[Comparison]:
    """Raise `VerificationError` unless a real device's outputs for `case` are right.

    They must agree bit for bit, padding included. `outputs` is as `load`'s argument, with the
    names ``padded0``, ``padded1`` and so on, and may leave some out.
    """
    expected = _expected(reference(**case))
    return check_device(outputs, expected, partial(simulate, **case, chip=chip, values=False))


def _expected(want: Outputs) -> dict[str, Expected]:
    return {f"padded{b}": Expected(a) for b, a in enumerate(want.padded) if a is not None}
