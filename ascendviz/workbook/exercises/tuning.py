"""The exercises of 16_tuning. A prediction is compared with a run on the model."""

from collections.abc import Callable
from functools import partial
from numbers import Real

import numpy as np

from ascendviz import asc, views
from ascendviz._support.words import plural
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.chip import load_chip
from ascendviz.compare import compare
from ascendviz.model.explain import explain
from ascendviz.model.global_memory import Placeholder
from ascendviz.model.run import Run
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_clean, noise
from ascendviz.workbook.exercises.ladder_solutions import answer_in, listing

ADDITION_ERROR, CHAIN_ERROR, OVER_THE_BOUND = 0.15, 0.10, 0.15
ADDITION_TILE = 8192
CHANNELS, ULPS = 64, 4


def _expect_near(case: str, predicted: object, run: Run, allowed_error: float) -> float:
    """Returns the prediction's relative error."""
    if not isinstance(predicted, Real):
        raise Wrong(f"{case}, your function returns {predicted!r}, not a number of microseconds.")
    error = abs(float(predicted) / run.duration_us - 1)
    if not error <= allowed_error:  # so that NaN fails
        raise Wrong(
            f"{case}, you predict {float(predicted):,.1f} µs, and the model estimates "
            f"{run.duration_us:,.1f} µs.\n{explain(run).bound}",
            run,
            partial(views.timeline, run),
        )
    return error


@exercise
def predict_an_addition(answer: Callable[..., object]) -> str:
    add, _ = answer_in(listing("add", ".py"), "add")
    errors = []
    for tiles, cores, name in (
        (40, 1, "910B1"),
        (20, 4, "910B4"),
        (8, 48, "910B1"),
        (6, 40, "910B4"),
    ):
        share, chip = tiles * ADDITION_TILE, load_chip(name)
        length = share * cores
        case = f"with {length:,} elements on {plural(cores, 'core')} of the {name}"
        arrays = [Placeholder((length,), np.float32) for _ in range(3)]
        run = launch(add, cores, *arrays, length, share, ADDITION_TILE, chip=chip, values=False)
        predicted = answer(length, cores, chip, run.launch_us)
        errors.append(_expect_near(case, predicted, run, ADDITION_ERROR))
    return f"within {max(errors):.0%} of the model, whether one core's loads or HBM is the limit."


@asc.jit
def chain(x: asc.GlobalAddress, length: int, tile: int, steps: int) -> None:
    """Only the loads and the arithmetic, since the exercise is about V."""
    x_gm, pipe, tiles = asc.GlobalTensor(), asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1)
    x_gm.set_global_buffer(x)
    pipe.init_buffer(tiles, 2, 4 * tile)
    for start in range(0, length, tile):
        held = tiles.alloc_tensor(asc.float32)
        asc.data_copy(held, x_gm[start:], tile)
        tiles.enque(held)
        held = tiles.deque(asc.float32)
        for _ in range(steps):
            asc.exp(held, held, tile)
        tiles.free_tensor(held)


@exercise
def predict_a_chain(answer: Callable[..., object]) -> str:
    errors = []
    for tiles, tile, steps, name in (
        (8, 8192, 20, "910B1"),
        (20, 1024, 25, "910B4"),
        (9, 64, 60, "910B1"),
    ):
        length, chip = tiles * tile, load_chip(name)
        case = f"with {plural(tiles, 'tile')} of {tile:,} and {steps} steps, on the {name}"
        x = Placeholder((length,), np.float32)
        run = launch(chain, 1, x, length, tile, steps, chip=chip, values=False)
        predicted = answer(length, tile, steps, chip, run.launch_us)
        errors.append(_expect_near(case, predicted, run, CHAIN_ERROR))
    return f"within {max(errors):.0%} of the model, from long tiles down to a single repeat."


@exercise
def reach_the_bound(answer: Kernel) -> str:
    for rows in 128, 384, 8192:
        case = f"with {rows:,} rows"
        x, variance = noise(rows, CHANNELS), noise(CHANNELS, seed=1)
        want, z = x / np.sqrt(variance.astype(np.float64)), np.empty_like(x)
        run = launch(answer, 1, x, variance, z, rows, outputs=[z], strict=False)
        expect_clean(case, run)
        if not (comparison := compare(z, want, run, ulps=ULPS)):
            draw = partial(views.mismatch_map, comparison)
            raise Wrong(f"{case}, {comparison.message}", run, draw)
    least_us = run.launch_us + x.nbytes / run.chip.costs.load_bytes_per_cycle / run.chip.clock_mhz
    time = f"{run.duration_us:.1f} µs (estimated), and the least time is {least_us:.1f} µs"
    if run.duration_us > (1 + OVER_THE_BOUND) * least_us:
        raise Wrong(f"z is right, but it takes {time}.", run, partial(views.timeline, run, 0))
    return f"right, with no findings. It takes {time}."
