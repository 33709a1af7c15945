"""The exercises of 04_worker_combine."""

from collections.abc import Callable
from itertools import product

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.chip import load_chip
from ascendviz.ops import worker_combine as op
from ascendviz.workbook.exercises.grading import (
    Wrong,
    exercise,
    expect_clean,
    expect_equal,
    own_step,
)

LEAST_OVERLAP = 0.6  # of the time in which loads are running


@exercise
def combine_one_token(answer: Callable[[Array, Array], Array]) -> str:
    for experts, dtype in product((1, 8, 0, 64), ("float16", "bfloat16")):
        case = op.example("tiny", batch=1, experts=experts, hidden=20_011, dtype=dtype)
        rows, scales = case["tokens"][0, 0], case["expert_scales"][0]
        expect_equal(
            f"with K = {experts} in {dtype}",
            "the result",
            answer(rows.copy(), scales.copy()),
            op.weighted_sum(rows, scales),
            "Add in float32, the experts in order and the shared row last, and round once.",
        )
    return "bit for bit, from 0 to 64 experts, in both types."


@exercise
def busy_cores(answer: Callable[[int, int], int]) -> str:
    for cores, batch in product((48, 40, 4, 1), range(1, 200)):
        want = op.plan(batch, 1, 1, chip=load_chip(vector_cores=cores)).cores
        if (got := answer(batch, cores)) != want:
            raise Wrong(f"{batch} tokens on {cores} cores keep {want} busy; you say {got}.")
    return "right for every batch up to 199, on four chips."


@exercise
def overlap_the_loads(answer: type[op.Combine]) -> str:
    worker = own_step(answer, op.Combine, "add_row")
    cases = [
        op.example("awkward", hidden=26_001),
        op.example("awkward", experts=0, hidden=70),
        op.example("awkward", batch=2, experts=8, hidden=20_480, need_schedule=True),  # is timed
    ]
    for case in cases:
        name = f"with tokens of shape {case['tokens'].shape}"
        got, run = op.simulate(**case, worker=worker, auto_sync=False, strict=False)
        expect_clean(name, run)
        expect_equal(name, "y", got.y, op.reference(**case).y, run=run)
    share = run.overlap_us("MTE2", "V") / run.active_us("MTE2")
    if round(share, 2) < LEAST_OVERLAP:
        raise Wrong(
            f"y is right, but V works during only {share:.0%} of the loading time. Aim for "
            f"{LEAST_OVERLAP:.0%}. The cores take {run.cores_us:.1f} µs (estimated)."
        )
    return (
        f"no findings, and V works during {share:.0%} of the loading time. The cores take "
        f"{run.cores_us:.1f} µs (estimated)."
    )


@exercise
def clear_the_ready_flags(answer: type[op.Combine]) -> str:
    worker = own_step(answer, op.Combine, "clear_flags")
    # In the last case, a core has more ready flags than one chunk holds.
    for batch, experts, cores in ((1, 7, 1), (5, 2, 3), (9, 64, 2)):
        case = op.example("tiny", batch=batch, experts=experts)
        name = f"with BS = {batch} and K = {experts} on {plural(cores, 'core')}"
        chip = load_chip(vector_cores=cores)
        got, run = op.simulate(**case, worker=worker, chip=chip, strict=False)
        expect_clean(name, run)
        want = op.reference(**case)
        hint = "Clear all of the chunk, and nothing else."
        expect_equal(name, "flags", got.flags, want.flags, hint)
        expect_equal(name, "y", got.y, want.y, run=run)
    return "it clears this micro-batch's ready flags and no others, with no findings."
