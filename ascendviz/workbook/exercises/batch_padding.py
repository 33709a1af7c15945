"""The exercises of 06_batch_padding."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ascendviz.asc.kernel import Kernel, launch
from ascendviz.chip import load_chip
from ascendviz.ops import batch_padding as op
from ascendviz.workbook.exercises.grading import (
    Wrong,
    exercise,
    expect_clean,
    expect_equal,
    own_step,
)

CHUNK = 49_152  # elements: two chunks fill UB
LEAST_OVERLAP = 0.5  # of the time in which loads are running


@exercise
def count_padding_tasks(answer: Callable[[int, int, int, int], int]) -> str:
    for buffer, tile_width in (256, 32), (64, 16), (64, 48):
        chip = load_chip(ub_bytes=2 * 2 * buffer)  # two buffers, of 2-byte elements
        plan = op.plan((40, 600), "Zz", (4, tile_width), chip)
        for rows, width in product((12, 1, 37, 0), [*range(1, 600, 7), buffer, 0]):
            want = len(plan.copies(0, plan.target(rows, width)))
            case = f"with {rows} rows of {width}, a buffer of {buffer} and tiles {tile_width} wide"
            try:
                got = answer(rows, width, buffer, tile_width)
            except ZeroDivisionError:
                raise Wrong(f"{case}, you divide by zero, as upstream does.") from None
            if got != want:
                raise Wrong(f"{case}, the plan makes {want}; you say {got}.")
    return "right for short rows, long rows and empty matrices."


@exercise
def place_ping_pong_flags(answer: Kernel) -> str:
    random = np.random.default_rng(0)
    for count in (1, 0, 2, 3, 8):
        x = random.standard_normal(count * CHUNK).astype(np.float16)
        y = np.empty_like(x)
        run = launch(answer, 1, x.copy(), y, count, CHUNK, outputs=[y], strict=False)
        expect_clean(f"with count = {count}", run)
        expect_equal(f"with count = {count}", "y", y, x, run=run)
    share = run.overlap_us("MTE2", "MTE3") / run.active_us("MTE2")
    outcome = f"a store runs during {share:.0%} of the loading time (estimated)."
    if round(share, 2) < LEAST_OVERLAP:
        raise Wrong(f"y is right, but {outcome} Aim for {LEAST_OVERLAP:.0%}.")
    return f"no findings, and {outcome}"


@exercise
def prefetch_with_flags(answer: Kernel) -> str:
    """`place_ping_pong_flags`, with each load before the store of the chunk before it."""
    passed = place_ping_pong_flags(answer)
    count = 4
    x, y = np.ones((2, count * CHUNK), np.float16)
    run = launch(answer, 1, x, y, count, CHUNK, strict=False)
    events = [run.event(number) for number in range(len(run.events))]
    if [event.pipe for event in events if event.gm][:2] != ["MTE2", "MTE2"]:
        raise Wrong("y is right, but the second load must be issued before the first store.")
    calls = [event.sync_id for event in events if event.sync_id]
    if any(call.startswith("pipe_barrier") for call in calls):
        raise Wrong("y is right, but a barrier also stops work on the other slot. Use only flags.")
    frees = sum(call.startswith("set_flag MTE3_MTE2") for call in calls)
    if frees > count - 2:
        raise Wrong(
            f"y is right, but with count = {count} you set FREE {frees} times. Only {count - 2} "
            f"loads use a slot that was used before."
        )
    return passed


@exercise
def load_a_task(answer: type[op.Padder]) -> str:
    worker = own_step(answer, op.Padder, "load")
    chip = load_chip("toy", ub_bytes=1024)  # so a row of over 256 elements is long
    for shape in (1, 16), (3, 32), (30, 21), (2, 600):
        case = op.example(slot=(30, 601), shapes=[(4, 48), shape], layout="Zz", tile=(4, 16))
        name = f"with matrices of 4 × 48 and {shape[0]} × {shape[1]} in frames of 30 × 601"
        got, run = op.simulate(**case, worker=worker, chip=chip, strict=False)
        expect_clean(name, run)
        for matrix, want in enumerate(op.reference(**case).padded):
            expect_equal(name, f"padded{matrix}", np.asarray(got.padded[matrix]), np.asarray(want))
    return "right for aligned rows, unaligned rows and long rows, with no findings."
