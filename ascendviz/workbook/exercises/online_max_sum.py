"""The exercises of 09_online_max_sum."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import load_chip
from ascendviz.compare import compare
from ascendviz.ops import online_max_sum as op
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_verified


def _expect_close(case: str, name: str, got: Any, want: Array) -> None:
    got, want = np.asarray(got, float), want.astype(float)
    if not (comparison := compare(got, want, name=name, atol=1e-5 * (1 + abs(want)))):
        short = re.sub(r"(\.\d{4})\d+", r"\1", comparison.symptom)  # the rest varies by machine
        raise Wrong(f"{case}, {short}")


@exercise
@np.errstate(all="ignore")
def fold_a_tile(answer: Callable[[Array, Array, Array], tuple[Array, Array]]) -> str:
    for scale in (1, 1000):
        z = scale * np.random.default_rng(0).standard_normal((6, 13))
        top, total = np.full(6, -np.inf), np.zeros(6)
        for end in (4, 8, 12, 16):
            top, total = answer(top, total, z[:, end - 4 : end].copy())
            seen, case = z[:, :end], f"after tile {end // 4} of logits near ±{scale}"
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
    return "right for whole bytes and for a ragged last one."


@exercise
def rescale_on_the_chip(answer: type[op.MaxSum]) -> str:
    chip = load_chip(cube_cores=1, vector_cores=2)
    for m in (131, 1):
        case = op.example(m=m, k=16, n=900) | {"worker": answer, "chip": chip, "auto_sync": False}
        expect_verified(f"with {m} tokens and four tiles to a row", op.verify, **case)
    return "within the tolerance, and no findings."
