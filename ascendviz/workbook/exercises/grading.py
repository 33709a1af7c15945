"""What the exercises share.

Each exercise has a *grader*: a function that tries an answer on several cases. It raises `Wrong`
at the first fault, or returns a sentence on what was checked. Below, `case` describes one case in
words that can begin a sentence, such as "with 3 tiles".
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NoReturn, TypeVar

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.compare import Comparison, compare
from ascendviz.model.run import Run
from ascendviz.ops import VerificationError

Steps = TypeVar("Steps")
Grader = Callable[[Any], str]  # each takes another kind of answer
EXERCISES: dict[str, Grader] = {}


class Wrong(Exception):
    """The first thing wrong with an answer. `draw` makes a picture of it, from the answer's run."""

    def __init__(
        self, message: str, run: Run | None = None, draw: Callable[[], object] | None = None
    ) -> None:
        super().__init__(message)
        self.run, self.draw = run, draw


def exercise(grader: Grader) -> Grader:
    """Register a grader under its own name."""
    EXERCISES[grader.__name__] = grader
    return grader


def own_step(answer: type[Steps], operator: type[Steps], step: str) -> type[Steps]:
    """`answer`, a subclass of `operator`, but with no way to inherit the method `step`.

    The operator's own method is the solution, so an empty subclass would otherwise pass.
    """
    if not (isinstance(answer, type) and issubclass(answer, operator)) or answer is operator:
        raise Wrong(f"give the check your own subclass of {operator.__name__}.")

    def refuse(*_: object, **__: object) -> NoReturn:
        raise Wrong(f"your class uses the library's {step}. Write that method yourself.")

    # Python looks for a method in `answer` first, then in this class, and last in `operator`.
    without_step = type(operator.__name__, (operator,), {step: refuse})
    return type(answer.__name__, (answer, without_step), {})


def expect_answer(case: str, got: object) -> None:
    """The learner's function must have returned something."""
    if got is None:
        raise Wrong(f"{case}, your function returns nothing.")


def expect_equal(
    case: str,
    name: str,
    got: npt.ArrayLike,
    want: npt.ArrayLike,
    hint: str = "",
    run: Run | None = None,
) -> None:
    """`got` must have the type, the shape and the bits of `want`."""
    expect_answer(case, got)
    got, want = np.asarray(got), np.asarray(want)
    if got.shape == want.shape and got.dtype != want.dtype:  # compare would round the reference
        raise Wrong(f"{case}, {name} is {got.dtype} and should be {want.dtype}. {hint}".strip())
    if not (comparison := compare(got, want, run, name)):
        raise Wrong(f"{case}, {comparison.message} {hint}".strip())


def expect_clean(case: str, run: Run) -> None:
    """The run must have no findings."""
    if run.findings:
        raise Wrong(f"{case}, the checker reports:\n\n{run.findings[0]}")


def expect_verified(case: str, verify: Callable[..., object], **arguments: object) -> None:
    """An operator's `verify` must pass."""
    try:
        verify(**arguments)
    except VerificationError as error:
        if error.run:
            expect_clean(case, error.run)
        comparison = next(iter(error.comparisons.values()))
        if not comparison.wrong.any():  # the shape or the type is wrong
            raise Wrong(f"{case}, {comparison.message}") from None
        # Only the place is told, since the last digits vary from machine to machine.
        place = first_wrong_place(comparison)
        raise Wrong(f"{case}, {place} is further off than rounding can explain.") from None


def first_wrong_place(comparison: Comparison) -> str:
    """The element to point at, such as ``z[2, 5]``."""
    index = np.unravel_index(comparison.telling[0], comparison.wrong.shape)
    return f"{comparison.name}[{', '.join(map(str, index))}]"


def noise(*shape: int, seed: int = 0) -> Array:
    """Random multiples of 1/8. Their sums and products are exact, in any order."""
    return (np.random.default_rng(seed).integers(1, 256, shape) / 8).astype(np.float32)


def try_kernel(
    case: str, kernel: Kernel, cores: int, inputs: list[Array], want: Array, *numbers: float
) -> Run:
    """Launch ``kernel(*inputs, z, *numbers)``, which must leave `want` in z and the rest alone."""
    z, given = np.empty_like(want), [array.copy() for array in inputs]
    run = launch(kernel, cores, *given, z, *numbers, outputs=[z], strict=False)
    if run.findings:  # buffers that overlap show as a race, whose usual remedy would mislead
        _expect_separate_buffers(case, run)
    expect_clean(case, run)
    expect_equal(case, "z", z, want, run=run)
    for after, before in zip(given, inputs, strict=True):
        expect_equal(case, "an input", after, before, "Leave the inputs as they are.")
    return run


def _expect_separate_buffers(case: str, run: Run) -> None:
    for low, high in pairwise(sorted(run.buffers[0], key=lambda buffer: buffer.start)):
        if high.start < low.start + low.size:
            raise Wrong(
                f"{case}, {low.name} takes the {low.size:,} bytes of UB from {low.start:,}, "
                f"and {high.name} starts among them, at byte {high.start:,}."
            )
