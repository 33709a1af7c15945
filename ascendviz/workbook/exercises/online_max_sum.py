"""The exercises of 09_online_max_sum."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.chip import load_chip
from ascendviz.compare import compare
from ascendviz.ops import online_max_sum as op
from ascendviz.workbook.exercises.grading import (
    Wrong,
    exercise,
    expect_answer,
    expect_verified,
    first_wrong_place,
    own_step,
)


def _expect_close(case: str, name: str, got: npt.ArrayLike, want: Array) -> None:
    expect_answer(case, got)
    got, want = np.asarray(got, float), want.astype(float)
    comparison = compare(got, want, name=name, atol=1e-5 * (1 + abs(want)))
    if got.shape != want.shape:
        raise Wrong(f"{case}, {comparison.symptom}")
    if not comparison:
        first = comparison.telling[0]
        # Six digits, because the later ones vary from machine to machine.
        values = f"is {got.flat[first]:.6g} and should be {want.flat[first]:.6g}"
        raise Wrong(f"{case}, {first_wrong_place(comparison)} {values}.")


@exercise
@np.errstate(all="ignore")
def fold_a_tile(answer: Callable[[Array, Array, Array], tuple[Array, Array]]) -> str:
    for scale in (1, 1000):
        z = scale * np.random.default_rng(0).standard_normal((6, 13))
        top, total = np.full(6, -np.inf), np.zeros(6)
        for end in (4, 8, 12, 16):
            seen, case = z[:, :end], f"after tile {end // 4} of logits near ±{scale}"
            folded = answer(top, total, z[:, end - 4 : end].copy())
            expect_answer(case, folded)
            top, total = folded
            _expect_close(case, "top", top, seen.max(axis=1))
            _expect_close(case, "total", total, np.exp(seen.T - seen.max(axis=1)).sum(axis=0))
    return "right after every tile, even with logits in the thousands."


@exercise
def unpack_the_mask(answer: Callable[[Array, int], Array]) -> str:
    for m in (8, 5, 1, 67):
        case = op.example("tiny", m=m)
        outside = (case["target"] < case["start"]) | (case["target"] >= case["end"])
        got = answer(op.reference(**case).target_mask, m)
        _expect_close(f"with {m} tokens", "the result", got, ~outside)
    return "right for whole bytes and for a last byte that is not full."


@exercise
def rescale_on_the_chip(answer: type[op.MaxSum]) -> str:
    worker = own_step(answer, op.MaxSum, "rescale")
    chip = load_chip(cube_cores=1, vector_cores=2)  # one AI Core gets every tile of a token
    for m in (131, 1):
        case = op.example(m=m, k=16, n=900) | {"worker": worker, "chip": chip, "auto_sync": False}
        expect_verified(f"with {m} tokens and four tiles for each", op.verify, **case)
    return "within the tolerance, and no findings."


@exercise
def merge_on_the_chip(answer: type[op.MaxSum]) -> str:
    worker = own_step(answer, op.MaxSum, "join_blocks")
    # The second has more than 64 tokens for each vector core. With the third's one word, many
    # maxes are negative, and each AI Core has tokens of which it sees no tile.
    for m, n, ai_cores in (5, 900, 3), (270, 300, 2), (130, 1, 2):
        chip = load_chip(cube_cores=ai_cores, vector_cores=2 * ai_cores)
        case = op.example(m=m, k=16, n=n) | {"worker": worker, "chip": chip}
        expect_verified(f"with m = {m} and n = {n} on {ai_cores} AI Cores", op.verify, **case)
    return "within the tolerance on two and three AI Cores, and no findings."
