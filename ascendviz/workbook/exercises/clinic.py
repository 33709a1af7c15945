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


class Case(NamedTuple):
    """How to try ``kernel(x, z, n)``."""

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
    return np.where(np.arange(n) < 0.625 * n, 192, -192).astype(np.float16) * _halves(n)


def _gram(x: Array, n: int) -> Array:
    product: Array = x.astype(np.float32) @ x.astype(np.float32).swapaxes(-1, -2)
    return product


def _sum(x: Array, n: int) -> Array:
    return np.array([x.sum(dtype=np.float64)], np.float32)


CASES = {
    "crop": Case((64, 20, 11, 128), lambda n: _halves(2, 128), lambda x, n: x[:, :n], lambda n: 2),
    "drop_first": Case((8, 1, 5), lambda n: _whole(64 + n), lambda x, n: x[n:]),
    "add_one": Case((32, 128, 8), _whole, lambda x, n: x + 1),
    "add_rows": Case((4096, 65_536, 49_152), lambda n: _whole(2, n), lambda x, n: x[0] + x[1]),
    "row_sum": Case((128, 100, 3), _whole, _sum),
    "row_max": Case((128, 100, 3), lambda n: -_whole(n), lambda x, n: x.max(keepdims=True)),
    "balance": Case((16, 128), _gains_then_losses, _sum),
    "relay": Case((4, 1, 11), _tiles, lambda x, n: x, together=("MTE2", "MTE3")),
    "sum_tiles": Case((2, 3, 1, 12), _tiles, lambda x, n: x.sum(0), together=("MTE2", "V")),
    "negate": Case((3, 1), _tiles, lambda x, n: -x),
    "square": Case((1, 3, 12), _tiles, lambda x, n: x * x, together=("MTE2", "MTE3")),
    "normalise": Case((128, 64), _whole, lambda x, n: x / x.max(), auto_sync=False),
    "smooth": Case(
        (64, 0, 8),
        lambda n: _whole(64),
        lambda x, n: (1 + x * (np.arange(64) < n)) / 2,
        auto_sync=False,
    ),
    "tally": Case((1, 8, 20), partial(_whole, dtype=np.int32), lambda x, n: x + 1, lambda n: n),
    "gram": Case((1, 4, 3, 12), lambda n: _halves(64, 16 * n), _gram, together=("MTE2", "M")),
    "gram_in_pieces": Case((1, 2, 4), lambda n: _halves(64, 64), _gram),
    "stream": Case((2, 6, 1, 20), lambda n: _halves(n, 16, 16), _gram, workspace=(2, 16, 16)),
}


def examine(name: str, kernel: Kernel, n: int, chip: str = "910B1") -> Run:
    """Launch `kernel` on the inputs of the case `name`. The run has the checker's findings."""
    if name not in CASES:
        raise ValueError(f"There is no case {name!r}. There are {', '.join(CASES)}.")
    case = CASES[name]
    x = case.x(n)
    outputs = [np.empty_like(case.z(x, n), order="C")]
    outputs += [np.empty(case.workspace, np.float32)] if case.workspace else []
    return launch(
        kernel, case.cores(n), x, *outputs, n,
        chip=chip, outputs=outputs, auto_sync=case.auto_sync, strict=False,
    )  # fmt: skip


def _symptom(case: Case, run: Run, n: int) -> str | None:
    """What is amiss, in words that leave the diagnosis to the learner."""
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
    if case.together and n == case.sizes[-1] and overlap(run, *case.together) < 0.15:
        return "z is right, but it is slower than it should be."
    return None


def _grade(name: str, answer: Kernel) -> str:
    case, lines = CASES[name], []
    for n in case.sizes:
        symptom = _symptom(case, examine(name, answer, n), n)
        lines.append(f"with n = {n}, {symptom or 'all is well.'}")
        if symptom:
            raise Wrong("\n         ".join(lines))  # under the first line, after "Not yet: "
    return f"right for n = {', '.join(map(str, sorted(case.sizes)))}, with no findings."


EXERCISES.update({name: partial(_grade, name) for name in CASES})
