"""The exercises of 12_bug_clinic. A check tells only the symptom; `examine` tells the cause."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.compare import compare
from ascendviz.model.replay import replay
from ascendviz.model.run import Run
from ascendviz.workbook.exercises.grading import EXERCISES, Wrong
from ascendviz.workbook.exercises.pipelines import overlap

TILE = 2048
LEAST_OVERLAP = 0.15  # any real overlap: pipes that work one at a time have none


class Case(NamedTuple):
    """How to launch and judge ``kernel(x, z, n)``."""

    sizes: tuple[int, ...]  #: the values of n, the harmless ones first
    x: Callable[[int], Array]
    z: Callable[[Array, int], Array]  #: the right answer, from x and n
    cores: Callable[[int], int] = lambda n: 1
    auto_sync: bool = True
    together: tuple[str, str] | None = None  #: pipes that must overlap, at the last size
    workspace: tuple[int, ...] | None = None  #: the shape of a float32 array that follows z


def _whole(*shape: int, dtype: type = np.float32) -> Array:
    """Small whole numbers, so that sums and products are exact in any order."""
    return np.random.default_rng(0).integers(1, 17, shape).astype(dtype)


def _halves(*shape: int) -> Array:
    return _whole(*shape, dtype=np.float16)


def _tiles(n: int) -> Array:
    return _whole(n, TILE)


def _gains_then_losses(n: int) -> Array:
    """With 128 entries, the gains alone are too large for float16, and the total is not."""
    return np.where(np.arange(n) < 0.625 * n, 192, -192).astype(np.float16) * _halves(n)


def _gram(x: Array, n: int) -> Array:
    """``x @ x.T``, of one matrix or of each in a stack."""
    product: Array = x.astype(np.float32) @ x.astype(np.float32).swapaxes(-1, -2)
    return product


def _sum(x: Array, n: int) -> Array:
    return np.array([x.sum(dtype=np.float64)], np.float32)


CASES = {
    "crop": Case(
        sizes=(64, 20, 11, 128),
        x=lambda n: _halves(2, 128),
        z=lambda x, n: x[:, :n],
        cores=lambda n: 2,
    ),
    "drop_first": Case(sizes=(8, 1, 5), x=lambda n: _whole(64 + n), z=lambda x, n: x[n:]),
    "add_one": Case(sizes=(32, 128, 8), x=_whole, z=lambda x, n: x + 1),
    "add_rows": Case(
        sizes=(4096, 65_536, 49_152), x=lambda n: _whole(2, n), z=lambda x, n: x[0] + x[1]
    ),
    "row_sum": Case(sizes=(128, 100, 3), x=_whole, z=_sum),
    "row_max": Case(
        sizes=(128, 100, 3), x=lambda n: -_whole(n), z=lambda x, n: x.max(keepdims=True)
    ),
    "balance": Case(sizes=(16, 128), x=_gains_then_losses, z=_sum),
    "relay": Case(sizes=(4, 1, 11), x=_tiles, z=lambda x, n: x, together=("MTE2", "MTE3")),
    "sum_tiles": Case(
        sizes=(2, 3, 1, 12), x=_tiles, z=lambda x, n: x.sum(0), together=("MTE2", "V")
    ),
    "negate": Case(sizes=(3, 1), x=_tiles, z=lambda x, n: -x),
    "square": Case(sizes=(1, 3, 12), x=_tiles, z=lambda x, n: x * x, together=("MTE2", "MTE3")),
    "normalise": Case(sizes=(128, 64), x=_whole, z=lambda x, n: x / x.max(), auto_sync=False),
    "smooth": Case(
        sizes=(64, 0, 8),
        x=lambda n: _whole(64),
        z=lambda x, n: (1 + np.where(np.arange(64) < n, x, 0)) / 2,
        auto_sync=False,
    ),
    "tally": Case(
        sizes=(1, 8, 20), x=partial(_whole, dtype=np.int32), z=lambda x, n: x + 1, cores=lambda n: n
    ),
    "gram": Case(
        sizes=(1, 4, 3, 12), x=lambda n: _halves(64, 16 * n), z=_gram, together=("MTE2", "M")
    ),
    "gram_in_pieces": Case(sizes=(1, 2, 4), x=lambda n: _halves(64, 64), z=_gram),
    "stream": Case(
        sizes=(2, 6, 1, 20), x=lambda n: _halves(n, 16, 16), z=_gram, workspace=(2, 16, 16)
    ),
}


def examine(name: str, kernel: Kernel, n: int, chip: str = "910B1") -> Run:
    """Launch `kernel` on the inputs of the case `name`. The run has the checker's findings."""
    if name not in CASES:
        raise ValueError(f"There is no case {name!r}. There are {', '.join(CASES)}.")
    case = CASES[name]
    x = case.x(n)
    outputs = [np.empty_like(case.z(x, n), order="C")]
    if case.workspace:
        outputs.append(np.empty(case.workspace, np.float32))
    return launch(
        kernel,
        case.cores(n),
        x,
        *outputs,
        n,
        chip=chip,
        outputs=outputs,
        auto_sync=case.auto_sync,
        strict=False,
    )


def _symptom(case: Case, run: Run, n: int) -> str | None:
    """What is wrong, in words that leave the cause for the learner to find."""
    kinds, x = {finding.kind for finding in run.findings}, case.x(n)
    if "hang" in kinds:
        return "it can hang." if run.finished else "it never finishes."
    if "misaligned" in kinds or not run.finished:
        return "it fails with an error."
    for name, want in (("z", case.z(x, n)), ("x", x)):
        if not (comparison := compare(run.array(name), want, name=name)):
            return comparison.symptom
    if "race" in kinds:
        replayed = replay(run).replayed.array("z")
        if not (comparison := compare(replayed, case.z(x, n), name="z")):
            return f"z is right this time. With other timing, {comparison.symptom}"
    if kinds:
        return "z is right, but the checker has a finding."
    if case.together and n == case.sizes[-1] and overlap(run, *case.together) < LEAST_OVERLAP:
        return "z is right, but it is slower than it should be."
    return None


def _grade(name: str, answer: Kernel) -> str:
    case, lines = CASES[name], []
    for n in case.sizes:
        symptom = _symptom(case, examine(name, answer, n), n)
        lines.append(f"with n = {n}, {symptom or 'it passes.'}")
        if symptom:
            raise Wrong("\n         ".join(lines))  # under the first line, after "Not yet: "
    return f"right for n = {', '.join(map(str, sorted(case.sizes)))}, with no findings."


EXERCISES.update({name: partial(_grade, name) for name in CASES})
