"""Holding a kernel's outputs, or a real device's, against the reference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendviz.compare import Comparison, compare
from ascendviz.files.arrays import Source, entries, load_array
from ascendviz.model.run import Run

MOST_TO_LOCATE = 30_000  # instructions on a core: with more, an error would be slow to come


class Expected(NamedTuple):
    """One output of the reference, and how far off a right answer may be.

    `atol` is None for bit for bit, a number, an array, or a function of the answer.
    """

    want: Any
    atol: Any = None


class VerificationError(AssertionError):
    """Outputs disagree with the reference, or `run` has findings.

    `comparisons` has an `av.Comparison` for each wrong output, by name.
    """

    def __init__(self, comparisons: list[Comparison], run: Run | None) -> None:
        self.comparisons, self.run = {one.name: one for one in comparisons if not one}, run
        super().__init__(
            "\n".join(map(repr, [*(run.findings if run else []), *self.comparisons.values()]))
        )


@dataclass(frozen=True, repr=False)
class Verification:
    """A kernel's outputs and run, which have been found right."""

    outputs: Any
    run: Run
    how: str = "bit for bit"

    def __repr__(self) -> str:
        names = ", ".join(n for n, output in self.outputs._asdict().items() if output is not None)
        return f"Verified against the reference, {self.how}: {names}.\n{self.run}"


def for_verifying(options: Mapping[str, Any]) -> dict[str, Any]:
    """`launch`'s options, for a run that is to be judged."""
    if not options.get("values", True):
        raise ValueError("verify compares values, so it cannot run with values=False.")
    return {**options, "strict": False}


def check_outputs(got: Mapping[str, Any], expected: Mapping[str, Expected], run: Run) -> None:
    """Raise `VerificationError` unless the outputs are as expected and the run has no findings."""
    comparisons = _compare_all(got, expected, run)
    if run.findings or not all(comparisons):
        raise VerificationError(comparisons, run)


def _compare_all(
    got: Mapping[str, Any], expected: Mapping[str, Expected], run: Run | None
) -> list[Comparison]:
    arrays = [region.name for region in run.launch.memory.regions] if run else []
    comparisons = []
    for name, (want, atol) in expected.items():
        if got[name].shape != want.shape:  # then neither the run nor a tolerance applies
            comparisons.append(compare(got[name], want, name=name))
        else:
            atol, own = atol(got[name]) if callable(atol) else atol, run if name in arrays else None
            comparisons.append(compare(got[name], want, own, name, atol=atol))
    return comparisons


def check_device(
    source: Source,
    expected: Mapping[str, Expected],
    simulate: Callable[..., tuple[Any, Run]],
    most_instructions: int = MOST_TO_LOCATE,
) -> list[Comparison]:
    """Compare the outputs that `source` has. The kernel is run only to place a wrong one."""
    got = entries(source)
    if not got or set(got) - set(expected):
        raise ValueError(
            f"The device's outputs must be some of {', '.join(expected)}; "
            f"got {', '.join(got) or 'none'}."
        )
    expected = {name: expected[name] for name in got}
    for name, (want, _) in expected.items():
        like = {"dtype": want.dtype, "shape": want.shape}
        if isinstance(got[name], Mapping):
            got[name] = load_array(**{**like, **got[name]})
        elif not isinstance(got[name], np.ndarray):
            got[name] = np.asarray(got[name], want.dtype)
        if np.ndim(got[name]) < np.ndim(want) and np.size(got[name]) == np.size(want):
            got[name] = got[name].reshape(np.shape(want))  # a flat array, or a plain number
    if not all(comparisons := _compare_all(got, expected, None)):
        _, run = simulate(strict=False, max_instructions=most_instructions)
        located = run if run.finished else None
        raise VerificationError(_compare_all(got, expected, located), located)
    return comparisons
