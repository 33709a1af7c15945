"""The exercises of 01_ai_core and 02_tiling."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ascendviz._support.words import plural
from ascendviz.asc.kernel import Kernel
from ascendviz.tiling import ceil_div, round_up, shares
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_answer, noise, try_kernel


@exercise
def mend_the_product(answer: Kernel) -> str:
    for cores, share in ((1, 64), (2, 8), (5, 1000), (48, 16_384)):
        x, y = noise(cores * share), noise(cores * share, seed=1)
        case = f"with {share:,} elements each on {plural(cores, 'core')}"
        try_kernel(case, answer, cores, [x, y], x * y, share)
    return "right on 1 to 48 cores, with no findings."


@exercise
def port_from_triton(answer: Kernel) -> str:
    for rows, width, scale in ((1, 64, 2.0), (3, 40, 0.5), (7, 4096, 1.25)):
        x, bias = noise(rows, width), noise(width, seed=1)
        case = f"with x of shape {x.shape}"
        run = try_kernel(case, answer, rows, [x, bias], x * scale + bias, scale, width)
        if len(run.accesses) > rows * width // 2:  # it goes element by element
            raise Wrong(
                f"{case}, z is right, but needs {len(run.accesses):,} accesses to GM. "
                "Copy whole rows."
            )
    return "right for 1 to 7 rows, with no findings."


@exercise
def even_shares(answer: Callable[[int, int, int, int], tuple[int, int]]) -> str:
    for length, cores, unit in product((80, 75, 8, 3, 0, 1000, 100_003), (4, 1, 7, 48), (8, 16)):
        case = f"with {length:,} elements on {plural(cores, 'core')} in units of {unit}"
        for core, want in enumerate(shares(length, cores, unit)):
            got = answer(core, length, cores, unit)
            expect_answer(case, got)
            start, size = got
            if size != want.size or (size and start != want.start):  # an empty share has no start
                raise Wrong(
                    f"{case}, core {core} takes {want.size:,} from {want.start:,}; "
                    f"you say {size} from {start}."
                )
    return "every element has one owner, and no core has two units more than another."


@exercise
def widen_the_tail(answer: Kernel) -> str:
    cases = (512, 2, 128), (400, 2, 128), (1003, 4, 96), (5, 1, 16), (20, 4, 16), (70_001, 1, 4096)
    for length, cores, tile in cases:
        x, share = noise(length).astype(np.float16), round_up(ceil_div(length, cores), 16)
        case = f"with {length:,} elements in shares of {share:,} and tiles of {tile:,}"
        try_kernel(case, answer, cores, [x], x.astype(np.float32), length, share, tile)
    return "right with tails, partly filled blocks and idle cores, with no findings."
