"""The exercises of 08_cube."""

import numpy as np

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.asc.adv import TCubeTiling
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.tiling import ceil_div, round_up
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_clean, expect_equal


def _operands(m: int, n: int, k: int) -> tuple[Array, Array, Array]:
    """A, B and their product. Small whole numbers add up exactly, in any order."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, shape).astype(np.float32) for shape in [(m, k), (k, n)])
    return a.astype(np.float16), b.astype(np.float16), a @ b


@exercise
def linear_layer(answer: Kernel) -> str:
    for m, n, k in (16, 16, 16), (32, 32, 32), (32, 64, 48), (80, 16, 128):
        a, b, want = _operands(m, n, k)
        c, case = np.empty_like(want), f"with m = {m}, n = {n} and k = {k}"
        run = launch(answer, 1, a, b.T.copy(), c, m, n, k, outputs=[c], strict=False)
        expect_clean(case, run)
        expect_equal(case, "c", c, want, "w has n rows and k columns.", run)
        writes = [write for number in run.events["op"] for write in run.ops[number].writes]
        moves = sum(write.buffer.memory == "L0B" for write in writes)
        if moves > 1:
            raise Wrong(f"{case}, c is right, but filling L0B takes {moves} calls. Use one.")
    return "right on four shapes, with one move into L0B."


@exercise
def split_along_k(answer: Kernel) -> str:
    for m, n, k, cores in (16, 32, 256, 1), (16, 32, 512, 4), (5, 70, 1000, 3), (40, 24, 3050, 24):
        a, b, want = _operands(m, n, k)
        share, c = round_up(ceil_div(k, cores), 16), np.zeros_like(want)
        tiling = TCubeTiling(m=m, n=n, k_a=k, k_b=k, single_core_k=share)
        case = f"with k = {k:,} in shares of {share} on {plural(cores, 'core')}"
        run = launch(answer, cores, a, b, c, np.zeros(1, np.uint8), tiling, strict=False)
        expect_clean(case, run)
        expect_equal(case, "c", c, want, "Each part of K must be added exactly once.", run)
        if (busy := len(np.unique(run.accesses["core"]))) < cores:
            raise Wrong(f"{case}, c is right, but the work is done by {plural(busy, 'core')}.")
    return "right on 1 to 24 cores, with a short last share and no findings."
