"""The exercises of 05_layouts."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ascendviz import layouts
from ascendviz._support.types import Array
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_clean, expect_equal

CASES = [  # (shape, tile)
    ((4, 4), (2, 2)),
    ((4, 6), (2, 2)),
    ((6, 8), (3, 2)),
    ((5, 7), (2, 4)),
    ((20, 50), (32, 16)),
]


@exercise
def offset_in_zn(answer: Callable[..., int]) -> str:
    for shape, tile in CASES:
        layout = layouts.named("Zn", shape, tile)
        for r, c in product(*map(range, shape)):
            got, want = answer(r, c, shape, tile), layout.offset(r, c)
            if got != want:
                raise Wrong(
                    f"with shape {shape} and tile {tile}, element ({r}, {c}) is at {want}; you say "
                    f'{got}. Look at av.views.layout_map(layouts.named("Zn", {shape}, {tile}), '
                    f"pick=({r}, {c}))."
                )
    return "right for every element, also for ragged matrices and tiles that are not square."


@exercise
def pack_as_nz(answer: Callable[..., Array]) -> str:
    for shape, tile in CASES:
        matrix = np.arange(1, 1 + shape[0] * shape[1]).reshape(shape)
        want = layouts.named("Nz", shape, tile).pack(matrix)
        hint = "The slowest axis is the tile's column, then come its row, and the rows inside it."
        case = f"with shape {shape} and tile {tile}"
        expect_equal(case, "the buffer", answer(matrix, tile), want, hint)
    return "right, also for ragged matrices and tiles that are not square."


@exercise
def kernel_to_zz(answer: Kernel) -> str:
    for rows, columns in (16, 16), (16, 48), (32, 32), (48, 80):
        x = np.random.default_rng(rows).standard_normal((rows, columns)).astype(np.float16)
        z, case = np.empty(x.size, x.dtype), f"on a {rows} × {columns} matrix"
        want = layouts.fractal("Zz", (rows, columns), x.dtype).pack(x)
        run = launch(answer, rows // 16, x, z, rows, columns, outputs=[z], strict=False)
        expect_clean(case, run)
        expect_equal(
            case, "z", z, want, "Check where each row starts, and the gap, in blocks.", run
        )
    return "Zz, with no findings, on one, two and three cores."
