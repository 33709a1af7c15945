"""The exercises of 07_vector_unit."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.asc.vector.walks import Walk, elements
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.record import Role, S, V
from ascendviz.tiling import round_up
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_clean, expect_equal


@exercise
def element_under_lane(answer: Callable[[int, int, int, int, int], int]) -> str:
    for size, block, step in product((4, 2), (1, 2, 0), (8, 3, 0)):
        lanes, repeats = REPEAT_BYTES // size, 3
        all_on = 2**lanes - 1
        walk = Walk(size, lanes, all_on, repeats, block, step * BLOCK_BYTES)
        for (repeat, lane), want in np.ndenumerate(elements(walk).reshape(repeats, lanes)):
            if (got := answer(repeat, lane, size, block, step)) != want:
                raise Wrong(
                    f"with {size}-byte elements and strides {block} and {step}, lane {lane} of "
                    f"repeat {repeat} is at element {want}; you say {got}."
                )
    return "right for every lane, in both widths, with strides of 0 too."


def _matrix(rows: int, columns: int) -> Array:
    """Negative scores, whose rows are padded to whole blocks with a larger number."""
    x = np.full((rows, round_up(columns, 8)), 99, np.float32)
    x[:, :columns] = np.random.default_rng(columns).uniform(-9, -1, (rows, columns))
    return x


def _launch(case: str, answer: Kernel, x: Array, other: Array, columns: int, most: int) -> None:
    """Launch a kernel that may use `most` instructions on V and S."""
    run = launch(answer, 1, x, other, len(x), columns, x.shape[1], strict=False)
    expect_clean(case, run)
    used = (np.isin(run.events["pipe"], [S, V]) & (run.roles == Role.WORK)).sum()
    if used > most:
        raise Wrong(f"{case}, you use {used} instructions on V and S. Aim for {most}.")


@exercise
def add_to_every_row(answer: Kernel) -> str:
    for rows, columns in ((5, 20), (64, 64), (200, 3), (1, 9)):
        x = _matrix(rows, columns)
        bias, want = np.arange(1, x.shape[1] + 1, dtype=np.float32), x.copy()
        want[:, :columns] += bias[:columns]
        case = f"with {rows} rows of {columns}"
        _launch(case, answer, x, bias, columns, most=1)
        expect_equal(case, "x", x, want, "Each row gets the same bias, and padding stays as it is.")
    return "one instruction, for up to 200 rows, and the padding is untouched."


@exercise
def max_of_wide_rows(answer: Kernel) -> str:
    for rows, columns in ((8, 100), (32, 128), (16, 65)):
        x, z = _matrix(rows, columns), np.zeros(rows, np.float32)
        want = x[:, :columns].max(axis=1)
        case = f"with {rows} rows of {columns}"
        _launch(case, answer, x, z, columns, most=2)
        expect_equal(case, "z", z, want, "The padding holds 99.")
    return "two instructions, for rows of 65 to 128."
