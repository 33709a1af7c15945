"""The exercises of 10_floyd_attention."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from ascendviz._support.types import Array
from ascendviz.ops import floyd_attention as op
from ascendviz.workbook.exercises.grading import (
    Wrong,
    exercise,
    expect_answer,
    expect_equal,
    expect_verified,
    own_step,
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
    worker = own_step(answer, op.VectorSide, "carry_over")
    for depth, masked in (32, False), (128, 0.3):
        case = op.example("tiny", pivots=384, depth=depth, masked=masked)
        plan = replace(op.plan(op.sizes_of("tiny", pivots=384, depth=depth)), chunk=128)
        name = f"with three chunks and D = {depth}"
        expect_verified(name, op.verify, **case, plan=plan, worker=worker)
    return "within the bound on rounding over three chunks, for D = 32 and D = 128."
