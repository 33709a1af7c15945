"""The exercises of 15_operator_project."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ascendviz import cpp
from ascendviz.asc.kernel import launch
from ascendviz.chip import BLOCK_BYTES, Chip, load_chip
from ascendviz.model.run import Run
from ascendviz.resources import folder
from ascendviz.tiling import ceil_div
from ascendviz.workbook.exercises.grading import (
    Wrong,
    exercise,
    expect_answer,
    expect_clean,
    expect_equal,
)

Shape = tuple[int, ...]
TilingFunction = Callable[[int, np.dtype[Any], int, int], tuple[int, int, dict[str, int]]]

# Two shapes, and the shape of their sum, or None if they never fit. A size of -1 is not known.
SUMS: list[tuple[Shape, Shape, Shape | None]] = [
    ((4, 3), (4, 3), (4, 3)),
    ((4, 1), (1, 3), (4, 3)),
    ((2, 4, 3), (3,), (2, 4, 3)),
    ((), (1, 5), (1, 5)),
    ((4, 3), (4,), None),
    ((0, 3), (1, 3), (0, 3)),
    ((0,), (2,), None),
    ((-1, 3), (5, 3), (5, 3)),
    ((-1, 3), (1, 3), (-1, 3)),
    ((-1, -1), (-1,), (-1, -1)),
    ((-1, 2), (-1, 3), None),
]
FILLS = [
    (768, "float32", "910B1"),
    (768, "float16", "910B1"),
    (1, "float32", "910B1"),
    (150, "float16", "toy"),
    (100, "float16", "910B4"),
    (200_003, "float32", "toy"),
]


@exercise
def infer_the_shape(answer: Callable[[Shape, Shape], Shape]) -> str:
    for first, second, want in SUMS:
        for shapes in ((first, second), (second, first)):
            case = f"for {shapes[0]} and {shapes[1]}"
            try:
                got = answer(*shapes)
            except ValueError as error:
                if want is None:
                    continue
                raise Wrong(f"{case}, you refuse shapes that can fit: {error}") from None
            expect_answer(case, got)
            if tuple(got) != want:
                right = "They can never fit." if want is None else f"It should be {want}."
                raise Wrong(f"{case}, you give {tuple(got)}. {right}")
    return "right for missing axes, empty tensors and unknown sizes."


@exercise
def host_for_fill_ones(answer: TilingFunction) -> str:
    for length, dtype, chip_name in FILLS:
        chip, y = load_chip(chip_name), np.empty(length, dtype)
        case = f"for {length:,} elements of {dtype} on {chip.vector_cores} cores"
        plan = answer(length, y.dtype, chip.vector_cores, chip.ub_bytes)
        expect_answer(case, plan)
        if not (isinstance(plan, tuple) and len(plan) == 3 and isinstance(plan[2], dict)):
            raise Wrong(f"{case}, you return {plan!r}. Return the key, blockDim and a dict.")
        key, block_dim, data = plan
        kernel = cpp.load(folder("data") / "projects" / "fill_ones.cpp").fill_ones
        options: dict[str, Any] = {"chip": chip, "outputs": [y], "strict": False}
        run = launch(kernel, block_dim, y, None, data, tiling_key=key, **options)
        expect_clean(case, run)
        expect_equal(case, "y", y, np.ones_like(y), run=run)
        _expect_even_shares(case, run, chip)
        if 2 * data["tile"] * y.itemsize < chip.ub_bytes:
            raise Wrong(f"{case}, y is right, but the tile takes less than half of UB.")
    return "right for both types, with even shares and no idle core."


def _expect_even_shares(case: str, run: Run, chip: Chip) -> None:
    y = run.array("y")
    per_block = BLOCK_BYTES // y.itemsize
    wanted = min(chip.vector_cores, ceil_div(len(y), per_block))
    if run.blocks != wanted:
        raise Wrong(f"{case}, y is right, but blockDim is {run.blocks}. It should be {wanted}.")
    accesses, starts, ends = run.writes("y")
    cores = accesses["core"]
    shares = np.bincount(cores, ends - starts, run.blocks).astype(int)
    if (shares[:-1] % per_block).any():
        raise Wrong(f"{case}, y is right, but a core starts inside a DataBlock.")
    fewest, most = (ceil_div(int(share), per_block) for share in (shares.min(), shares.max()))
    if most - fewest > 1 or not fewest:
        raise Wrong(f"{case}, y is right, but the cores have from {fewest} to {most} DataBlocks.")
