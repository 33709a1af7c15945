"""The exercises of 13_your_own_kernel."""

import numpy as np

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.compare import compare
from ascendviz.model.run import Run
from ascendviz.scripts import lint
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_clean, noise

CASES = (1, 1, 1024), (7, 3, 4096), (2, 4, 1088), (9, 4, 2048)  # rows, cores, width
EPSILON = 1e-6
FLOAT32_ULPS = 42  # the lesson's count of roundings, at the greatest width
MOST_MISROUNDED = 0.02  # a share of the elements: rounding down would change half of them


def _rows(count: int, width: int) -> Array:
    """Most rows have squares too large for float16. Two have squares too small to hide epsilon."""
    x: Array = 64 * noise(count, width) - 999
    x[2:3] = 0
    x[3:4] /= 2**19
    return x


def _try(answer: Kernel, dtype: str, ulps: int, rows: int, cores: int, width: int) -> Run:
    case = f"with {plural(rows, 'row')} of {width:,} on {plural(cores, 'core')}"
    x, gain = _rows(rows, width).astype(dtype), noise(width, seed=1)
    exact, z = x.astype(np.float64), np.empty_like(x)
    want = exact / np.sqrt(np.mean(exact**2, axis=1, keepdims=True) + EPSILON) * gain
    run = launch(answer, cores, x, gain, z, rows, width, outputs=[z], strict=False)
    expect_clean(case, run)
    if not (comparison := compare(z, want, run, "z", ulps=ulps)):
        raise Wrong(f"{case}, {comparison.message}")
    if dtype == "float16" and np.mean(z != want.astype(dtype)) > MOST_MISROUNDED:
        raise Wrong(f"{case}, too many elements are wrong by one ulp. Round once, to the nearest.")
    if remarks := lint(answer, x, gain, z, rows, width):
        raise Wrong(f"z is right on the model, but not for pyasc:\n\n{remarks[0]}")
    return run


@exercise
def norm_in_float16(answer: Kernel) -> str:
    for case in CASES:
        _try(answer, "float16", 1, *case)
    return "right to one ulp, with no findings, and x and z take half the bytes."


@exercise
def shares_for_pyasc(answer: Kernel) -> str:
    for case in CASES:
        access, start, _ = _try(answer, "float32", FLOAT32_ULPS, *case).writes("z")
        cores = access["core"][start.argsort()].tolist()
        if cores != sorted(cores):
            raise Wrong(f"the rows go to cores {cores}. Keep each core's rows together.")
    return "right for uneven shares and idle cores, and the lint has no remarks."
