"""The exercises of 10_floyd_attention."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from ascendviz import asc
from ascendviz._support.types import Array
from ascendviz.ops import floyd_attention as op
from ascendviz.ops.kernel_helpers import tensor_of
from ascendviz.workbook.exercises.grading import (
    Wrong,
    exercise,
    expect_answer,
    expect_equal,
    expect_verified,
    noise,
    own_step,
    try_kernel,
)


@exercise
def pivot_scores(answer: Callable[[Array, Array, Array], Array]) -> str:
    random = np.random.default_rng(0)
    for n, m, pivots, depth in (4, 4, 4, 4), (2, 3, 5, 7), (1, 6, 1, 2):
        shapes = (n, m, depth), (n, pivots, depth), (pivots, m, depth)
        query, key_1, key_2 = (random.integers(-9, 10, shape) for shape in shapes)
        keys = key_1[:, None] + key_2.swapaxes(0, 1)
        want = (query[:, :, None] * keys).sum(axis=-1)
        name, hint = f"with N = {n}, M = {m}, K = {pivots}", "The axes are (i, k, j)."
        expect_equal(name, "scores", answer(query, key_1, key_2), want, hint)
    return "exact, whether or not the three sizes are equal."


@exercise
def former_and_tail(answer: Callable[[int, int, int], tuple[int, int]]) -> str:
    for cores, size in product((4, 5, 48), (*range(128, 1000, 7), 1, 16, 17)):
        cut = op.empty_plan(size, 0, "float16", cores).attention
        for core in range(cut.formers + cut.tails):
            case = f"of {size} elements on {cores} cores"
            got, want = answer(size, cores, core), tuple(cut.piece(core))
            expect_answer(case, got)
            if tuple(got) != want:
                raise Wrong(f"{case}, core {core} has (start, count) = {want}; you say {got}.")
    return "right for every core, with and without a short last block."


@exercise
def carry_the_output(answer: type[op.VectorSide]) -> str:
    worker = _without_each_row(own_step(answer, op.VectorSide, "carry_over"))
    for depth, masked in (32, False), (128, 0.3):
        case = op.example("tiny", pivots=384, depth=depth, masked=masked)
        plan = replace(op.plan(op.sizes_of("tiny", pivots=384, depth=depth)), chunk=128)
        name = f"with three chunks and D = {depth}"
        expect_verified(name, op.verify, **case, plan=plan, worker=worker)
    return "within the tolerance over three chunks, for D = 32 and D = 128."


def _without_each_row(worker: type[op.VectorSide]) -> type[op.VectorSide]:
    """`worker`, but its `carry_over` may not call `each_row`, which is the solution."""

    class Watched(worker):  # type: ignore[valid-type, misc]
        is_carrying = False

        def carry_over(self, *arguments: object) -> None:
            self.is_carrying = True
            super().carry_over(*arguments)
            self.is_carrying = False

        def each_row(self, *arguments: object, **keywords: object) -> None:
            if self.is_carrying:
                raise Wrong("your carry_over calls each_row. Give asc.mul the strides yourself.")
            super().each_row(*arguments, **keywords)

    return Watched


@exercise
def gradient_of_key_2(answer: Callable[..., None]) -> str:
    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def gradient(
        g: asc.GlobalAddress,
        query: asc.GlobalAddress,
        z: asc.GlobalAddress,
        n: int,
        m: int,
        pivots: int,
        depth: int,
    ) -> None:
        asc.TPipe()
        in_gm = asc.TPosition.GM, asc.CubeFormat.ND
        matmul = asc.adv.MatmulImpl(
            a=asc.adv.MatmulType(*in_gm, asc.float16, is_trans=True),
            b=asc.adv.MatmulType(*in_gm, asc.float16, is_trans=True),
            c=asc.adv.MatmulType(*in_gm, asc.float32),
        )
        matmul.init(asc.adv.TCubeTiling(base_m=64, base_n=64, base_k=64))
        answer(matmul, tensor_of(g), tensor_of(query), tensor_of(z), n, m, pivots, depth)

    for n, m, pivots, depth in (16, 1, 16, 16), (16, 3, 48, 32), (80, 5, 128, 64):
        g = noise(n, m, pivots).astype(np.float16)
        query = noise(n, m, depth, seed=1).astype(np.float16)
        want = np.ascontiguousarray(np.einsum("ikj,ikd->jkd", g, query, dtype=np.float32))
        case = f"with N = {n}, M = {m}, K = {pivots} and D = {depth}"
        try_kernel(case, gradient, 1, [g, query], want, n, m, pivots, depth)
    return "exact for three shapes, with no findings."
