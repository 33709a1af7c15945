"""Judging outputs against the reference. An output is right, wrong, or cannot be judged.

Rounding alone can move some results a long way: then the inputs are *ill-conditioned*. A tolerance
that is fair to such inputs would also let a mistake pass, so it gives no verdict.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.casts import widen
from ascendviz._support.floats import is_float
from ascendviz._support.tracebacks import Report
from ascendviz._support.types import Array
from ascendviz.compare.comparison import Comparison, compare, wrong_type
from ascendviz.model.run import Run

# An error is *large* if it is over this share of its row's size. A pass rules out such errors.
LARGE = 0.04
# Except in a few rows, since one logit that rounds the other way can cause one: this share of the
# rows, or two. They must still be within their tolerance.
FEW = 0.01


class Expected(NamedTuple):
    """One output of the reference, and how far from it a right answer may be."""

    want: Array
    atol: Array | None = None  #: for each element. None means bit for bit.
    least_size: float = 0  #: to say whether an error is large, take no value as smaller than this


class VerificationError(Report, AssertionError):
    """Outputs disagree with the reference, or `run` has findings.

    `comparisons` has an `av.Comparison` for each wrong output, by name. `not_judged` has the
    reason for each output that got no verdict.
    """

    def __init__(
        self,
        comparisons: Iterable[Comparison],
        run: Run | None,
        not_judged: Mapping[str, str] | None = None,
    ) -> None:
        self.comparisons = {one.name: one for one in comparisons if not one}
        self.run, self.not_judged = run, dict(not_judged or {})
        faults = [*(run.findings if run else []), *self.comparisons.values()]
        super().__init__("\n".join([*map(repr, faults), *_tell_not_judged(self.not_judged)]))


class InconclusiveError(VerificationError):
    """Nothing was found wrong, but the inputs are too ill-conditioned to judge some output."""


@dataclass(frozen=True, repr=False)
class Verification:
    """A kernel's outputs and run, which have been found right."""

    outputs: Any  #: the operator's `Outputs`
    run: Run
    how: str = "bit for bit"

    def __repr__(self) -> str:
        names = [name for name, output in self.outputs._asdict().items() if output is not None]
        return f"Verified against the reference, {self.how}: {', '.join(names)}.\n{self.run}"


class DeviceVerification(list[Comparison]):
    """An `av.Comparison` for each of a device's outputs, which have been found right.

    `not_judged` has the outputs that were not given. The last comparison names them too.
    """

    def __init__(self, comparisons: Sequence[Comparison], not_judged: Mapping[str, str]) -> None:
        *others, last = comparisons
        account = " ".join([last.account, *_tell_not_judged(not_judged)])
        super().__init__([*others, replace(last, account=account.strip())])
        self.not_judged = dict(not_judged)


def _tell_not_judged(reasons: Mapping[str, str]) -> list[str]:
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names_by_reason.setdefault(reason, []).append(name)
    return [f"Not judged: {', '.join(names)}. {why}" for why, names in names_by_reason.items()]


def is_comparable(got: Array, want: Array) -> bool:
    return got.shape == want.shape and got.dtype == want.dtype


def compare_outputs(
    got: Mapping[str, Array], expected: Mapping[str, Expected], run: Run | None
) -> list[Comparison]:
    """Compare each output in `got`. With `run`, a mismatch names the cores and lines."""
    in_run = [region.name for region in run.launch.memory.regions] if run else []
    comparisons = []
    for name, array in got.items():
        want, atol, _ = expected[name]
        if is_comparable(array, want):
            comparison = compare(array, want, run if name in in_run else None, name, atol=atol)
        elif array.shape == want.shape:
            comparison = wrong_type(array, want, name)  # `compare` would narrow `want` to fit
        else:
            comparison = compare(array, want, name=name)
        comparisons.append(comparison)
    return comparisons


def inconclusive_outputs(
    got: Mapping[str, Array], expected: Mapping[str, Expected], comparisons: Iterable[Comparison]
) -> dict[str, str]:
    """The reason for each output that is within its tolerance, but has not been shown right."""
    doubts = {one.name: _doubt(got[one.name], expected[one.name]) for one in comparisons if one}
    return {
        name: f"The inputs are too ill-conditioned: {doubt}. Try other inputs."
        for name, doubt in doubts.items()
        if doubt
    }


def _doubt(got: Array, expected: Expected) -> str | None:
    """Why being within the tolerance does not show that `got` is right, if it does not."""
    if expected.atol is None or got.size == 0:
        return None
    if is_float(got.dtype):
        return _doubt_of_floats(got, expected.want, expected.atol, expected.least_size)
    differing = np.count_nonzero(got != expected.want)
    if _is_few(differing, got.size):
        return None
    return f"{differing:,} of its {got.size:,} elements differ, by rounding or by a mistake"


@np.errstate(invalid="ignore")
def _doubt_of_floats(got: Array, want: Array, atol: Array, least_size: float) -> str | None:
    # A row's size is that of its largest element, since the others may be near 0 by chance.
    # In a flat output, each element is a row.
    shape, noun = ((-1, got.shape[-1]), "rows") if got.ndim > 1 else ((-1, 1), "elements")
    got, want, atol = got.reshape(shape), want.reshape(shape), atol.reshape(shape)
    largest = np.arange(len(want)), abs(widen(want)).argmax(axis=1)
    size = np.maximum(abs(widen(want[largest])), least_size)

    is_evidence = (want[largest] != 0) & np.isfinite(size)  # 0 is still 0 when it is 5% too large
    loose = np.count_nonzero(is_evidence & ~(atol[largest] <= LARGE * size))
    if loose > np.count_nonzero(is_evidence) / 2:
        return f"rounding could move {loose:,} of its {len(want):,} {noun} by over {LARGE:.0%}"

    error = np.nan_to_num(abs(widen(got) - widen(want)), copy=False).max(axis=1)
    large = np.count_nonzero(error > LARGE * size)
    is_any_lost = np.any((error > 0) & (error >= size))  # such as 0 in place of a value
    if _is_few(large, len(want)) and not is_any_lost:
        return None
    return (
        f"{large:,} of its {len(want):,} {noun} are off by over {LARGE:.0%}, by rounding or by "
        f"a mistake"
    )


def _is_few(count: int | np.integer, total: int) -> bool:
    return bool(count <= max(2, FEW * total))
