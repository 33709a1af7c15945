"""The host's side of a call: example inputs, launching the kernel, and checking its outputs."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from ascendviz._support.floats import distance, last_place
from ascendviz._support.types import Array
from ascendviz.asc.kernel import launch
from ascendviz.chip import Chip
from ascendviz.compare import Comparison
from ascendviz.files.arrays import Source
from ascendviz.model.global_memory import Placeholder
from ascendviz.model.run import Run
from ascendviz.ops.block_select.call import HEAD, Call, counts
from ascendviz.ops.block_select.kernel import block_select
from ascendviz.ops.block_select.plan import ROUNDS, SLOT, Plan, plan
from ascendviz.ops.block_select.reference import Outputs, reference, refuse_nan, select
from ascendviz.ops.cases import allocator, load_case, preset
from ascendviz.ops.verification import (
    Expected,
    Verification,
    check_device,
    check_outputs,
    for_verifying,
)
from ascendviz.tiling import ceil_div, tiles

MOST_EXAMPLE_BYTES = 2 << 30


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production. Each 64 rows share a topic.

    `changes` may set layout, heads, q_lengths, kv_lengths, block_shape, sparsity, dtype, and
    short_blocks, which gives the blocks random lengths.
    """
    case, random = preset("block_select", name, changes), np.random.default_rng(seed)
    heads, dtype, short_blocks = map(case.pop, ["heads", "dtype", "short_blocks"])
    for array, side in (("query", "q"), ("key", "kv")):
        lengths = counts(f"{side}_lengths", case[f"{side}_lengths"])
        shape = (
            (sum(lengths), heads)
            if case["layout"] == "TND"
            else (len(lengths), heads, max(lengths))
        )
        case[array] = Placeholder((*shape, HEAD), dtype)
    if (size := case["query"].nbytes + case["key"].nbytes) > MOST_EXAMPLE_BYTES:
        raise ValueError(f"These inputs would take {size / 2**30:,.1f} GiB; the most is 2.")
    call = Call(**case)
    for array, side, block in zip(["query", "key"], ["q", "kv"], case["block_shape"], strict=True):
        case[array] = np.empty(case[array].shape, dtype)
        rows = case[array].reshape(-1, HEAD)
        for start, count in tiles(len(rows), 4096):
            topics = random.standard_normal((ceil_div(count, 64), HEAD), np.float32).repeat(64, 0)
            rows[start:][:count] = topics[:count] + random.random((count, HEAD), np.float32) - 0.5
        if short_blocks:
            blocks = [*map(len, getattr(call, side).blocks)]
            entries = sum(blocks) if call.layout == "TND" else len(blocks) * max(blocks)
            case[f"{side}_block_lengths"] = random.integers(0, block + 2, entries)
    return case


def load(inputs: Source) -> dict[str, Any]:
    """A case from your own files: an .npz, a folder, or a dictionary, by `Call`'s names."""
    case = load_case(inputs, Call)
    Call(**case)
    return case


def plan_for(case: dict[str, Any], chip: Chip | str = "910B1") -> Plan:
    """The plan for a dictionary of inputs, such as `example` gives."""
    return plan(**case, chip=chip)


def simulate(
    query: Array, key: Array, *, chip: Chip | str = "910B1", **options: Any
) -> tuple[Outputs, Run]:
    """Run the kernel on the model. `options` are `reference`'s settings and `launch`'s options."""
    if not options.get("values", True):
        raise ValueError(
            "The selection branches on its counts, so it cannot run with values=False."
        )
    tiling = plan(query, key, chip, **_take_settings(options))
    *_, x, y = shape = tiling.mask_shape
    new = allocator(options)
    out = Outputs(new(shape, np.int8), new(shape, np.float16))
    written: list[Array] = [
        *out,
        *(np.empty((blocks, HEAD), np.float16) for blocks in (x, y)),
        np.empty((tiling.cores * 2 * tiling.rows, y), np.float32),
        np.empty((ROUNDS + 1, 2 * tiling.cores, SLOT), np.int32),
    ]
    arrays = *map(np.ascontiguousarray, (query, key)), *written
    run = launch(block_select, tiling.cores, *arrays, tiling, chip=chip, outputs=written, **options)
    if not run.findings:
        refuse_nan(out.probabilities)
    return out, run


def _take_settings(options: dict[str, Any]) -> dict[str, Any]:
    return {field.name: options.pop(field.name) for field in fields(Call) if field.name in options}


def verify(query: Array, key: Array, **options: Any) -> Verification:
    """Raise `VerificationError` unless the run has no findings, each probability is within one
    float16 step of the reference's, and the mask is exactly a stable sort's of those probabilities.
    """
    call = Call(query, key, **(settings := _take_settings(options)))
    want = reference(query, key, **settings)
    got, run = simulate(query, key, **settings, **for_verifying(options))
    for _, _, corner in call.corners():
        want.mask[corner] = select(got.probabilities[corner], call.sparsity)
    expected = {"mask": Expected(want.mask), "probabilities": _to_a_step(want.probabilities, call)}
    check_outputs(got._asdict(), expected, run)
    return Verification(got, run, "within one float16 step, and selected exactly")


def _to_a_step(want: Array, call: Call) -> Expected:
    """A probability may be the next float16 either way. Outside the corners it must be 0."""
    is_inside = np.zeros(want.shape, bool)
    for _, _, corner in call.corners():
        is_inside[corner] = True
    return Expected(want, lambda got: is_inside * last_place(np.minimum(got, want)))


def verify_device(outputs: Source, *, chip: Chip | str = "910B1", **case: Any) -> list[Comparison]:
    """Raise `VerificationError` unless a real device's outputs for `case` are right.

    A probability may be one float16 step off, so an entry within two steps of the threshold may
    go either way. `outputs` is as `load`'s argument, and usually has only the mask.
    """
    (mask, probabilities), call = reference(**case), Call(**case)
    is_open = np.zeros(mask.shape, bool)
    for _, _, corner in call.corners():
        values, is_kept = probabilities[corner], mask[corner] == 1
        if is_kept.any() and not is_kept.all():
            rival = np.where(is_kept, values[~is_kept].max(), values[is_kept].min())
            is_open[corner] = distance(values, rival) <= last_place(values) + last_place(rival)

    def leeway(got: Array) -> Any:
        """None in a head that keeps the wrong number of entries."""
        kept, quota = (np.sum(m, axis=(-2, -1), keepdims=True) for m in (got, mask))
        return is_open & (kept == quota) & np.isin(got, (0, 1))

    expected = {"mask": Expected(mask, leeway), "probabilities": _to_a_step(probabilities, call)}
    # This kernel needs its values, so each instruction takes longer.
    return check_device(outputs, expected, partial(simulate, **case, chip=chip), 5_000)
