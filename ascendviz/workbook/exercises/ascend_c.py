"""The exercises of 14_ascend_c."""

import numpy as np

from ascendviz._support.words import plural
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.model.region import Placeholder
from ascendviz.model.run import Run
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_clean, noise, try_kernel
from ascendviz.workbook.exercises.pipelines import LEAST_OVERLAP, TILE, overlap

LARGE_TABLE = (1_100_000, 8192)  # over 2 ** 33 elements


@exercise
def three_stages(answer: Kernel) -> str:
    for length, tile, cores in ((64, 64, 1), (1001, 64, 3), (3, 8, 2), (12 * TILE, TILE, 1)):
        x = noise(length)
        case = f"with {length:,} elements in tiles of {tile:,} on {plural(cores, 'core')}"
        run = try_kernel(case, answer, cores, [x], x * x + 1, length, tile)
    if overlap(run, "MTE2", "MTE3") < LEAST_OVERLAP:
        raise Wrong(
            "z is right and safe, but loads and stores do not overlap. Use only the queues."
        )
    return "right for whole tiles and for tails, with no findings, and the stages overlap."


@exercise
def mend_the_bias(answer: Kernel) -> str:
    for rows, width in ((1, 8), (2, 64), (7, 1024)):
        x, bias = noise(rows, width), noise(width, seed=1)
        case = f"with {plural(rows, 'row')} of {width:,}"
        run = launch(answer, 1, x, bias, np.empty_like(x), rows, width, strict=False)
        if run.findings and run.findings[0].kind == "double_set":  # its remedy is the solution
            raise Wrong(f"{case}, {run.findings[0].message}")
        try_kernel(case, answer, 1, [x, bias], x + bias, rows, width)
    return "right, and no flag is set twice."


@exercise
def mend_the_look_up(answer: Kernel) -> str:
    small = noise(50, 48).astype(np.float16)
    for row in (0, 49):
        try_kernel(f"with row {row} of a small table", answer, 1, [small], small[row], row, 48)

    # This table is too large to hold, so the check looks at the address that is read.
    rows, width = LARGE_TABLE
    table, z = Placeholder(LARGE_TABLE, np.float16), Placeholder((width,), np.float16)
    for row in (1000, 300_000, 600_000, rows - 1):
        case = f"with row {row:,} of a table of {rows:,} × {width:,}"
        run = launch(answer, 1, table, z, row, width, values=False, strict=False)
        expect_clean(case, run)
        if (start := _first_element_read(case, run)) != row * width:
            raise Wrong(
                f"{case}, the load starts at element {start:,}. The row starts at {row * width:,}."
            )
    return "it finds the row in a small table, and in a very large one."


def _first_element_read(case: str, run: Run) -> int:
    for event in map(run.event, range(len(run.events))):
        if event.gm and event.pipe == "MTE2":
            _, (first_byte, *_) = event.gm
            return first_byte // np.dtype(np.float16).itemsize
    raise Wrong(f"{case}, nothing is loaded.")
