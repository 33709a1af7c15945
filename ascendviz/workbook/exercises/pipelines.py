"""The exercises of 03_pipelines."""

import numpy as np

from ascendviz._support.words import plural
from ascendviz.asc.kernel import Kernel
from ascendviz.model.run import Run
from ascendviz.workbook.exercises.grading import Wrong, exercise, noise, try_kernel

TILE = 4096
LEAST_OVERLAP = 0.5


def overlap(run: Run, first: str, second: str) -> float:
    """The time in which both pipes work, as a share of the less busy pipe's working time."""
    shorter = min(run.active_us(first), run.active_us(second))
    return run.overlap_us(first, second) / shorter if shorter else 0.0


def _expect_overlap(run: Run, first: str, second: str, hint: str) -> str:
    share = overlap(run, first, second)
    if share < LEAST_OVERLAP:
        raise Wrong(
            f"z is right and safe, but {first} and {second} overlap for {share:.0%} of the "
            f"possible time. They must overlap for {LEAST_OVERLAP:.0%} or more. {hint}"
        )
    return f"right, with no findings, and {first} overlaps {second}."


@exercise
def flags_for_barriers(answer: Kernel) -> str:
    for tiles in (1, 2, 3, 0, 12):
        x = noise(max(tiles, 1) * TILE)
        # With no tiles, z must keep the NaN that the launch fills it with.
        want = np.where(np.arange(len(x)) < tiles * TILE, x * x, np.float32("nan"))
        run = try_kernel(f"with {plural(tiles, 'tile')}", answer, 1, [x], want, tiles, TILE)
    return _expect_overlap(run, "MTE2", "MTE3", "Must a load wait for the store before it?")


@exercise
def queue_the_gate(answer: Kernel) -> str:
    for tiles, cores, tile in ((1, 1, 64), (2, 1, 8), (5, 3, 256), (12, 1, TILE)):
        x, y = noise(cores * tiles * tile), noise(cores * tiles * tile, seed=1)
        case = f"with {plural(tiles, 'tile')} of {tile:,} on {plural(cores, 'core')}"
        run = try_kernel(case, answer, cores, [x, y], x * y + x, tiles, tile)
    return _expect_overlap(run, "MTE2", "V", "Does the next load have a free slot?")
