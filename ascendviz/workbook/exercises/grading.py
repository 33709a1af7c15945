"""An exercise is a grader: a function that tries an answer, and praises it or raises `Wrong`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.kernel import Kernel, launch
from ascendviz.compare import compare
from ascendviz.model.run import Run
from ascendviz.ops import VerificationError

Grader = Callable[[Any], str]
EXERCISES: dict[str, Grader] = {}


class Wrong(Exception):
    """The first thing wrong with an answer."""


def exercise(grader: Grader) -> Grader:
    """Register a grader under its own name."""
    EXERCISES[grader.__name__] = grader
    return grader


def expect_equal(
    case: str, name: str, got: Any, want: Any, hint: str = "", run: Run | None = None
) -> None:
    if got is None:
        raise Wrong(f"{case}, your function returns nothing.")
    ours, right = np.asarray(got), np.asarray(want)
    if ours.shape == right.shape and ours.dtype != right.dtype:  # compare would round the reference
        raise Wrong(f"{case}, {name} is {ours.dtype} and should be {right.dtype}. {hint}".strip())
    if not (comparison := compare(ours, right, run, name)):
        raise Wrong(f"{case}, {comparison.message} {hint}".strip())


def expect_clean(case: str, run: Run) -> None:
    if run.findings:
        raise Wrong(f"{case}, the checker reports:\n\n{run.findings[0]}")


def expect_verified(case: str, verify: Callable[..., object], **arguments: Any) -> None:
    try:
        verify(**arguments)
    except VerificationError as error:
        if error.run:
            expect_clean(case, error.run)
        # Only the place is told, since the last digits vary from machine to machine.
        place = str(error).partition(" is ")[0]
        raise Wrong(f"{case}, {place} is further off than rounding can explain.") from None


def noise(*shape: int, seed: int = 0) -> Array:
    """Multiples of 1/8, so that no order of adding and multiplying changes a bit."""
    return (np.random.default_rng(seed).integers(1, 256, shape) / 8).astype(np.float32)


def try_kernel(
    case: str, kernel: Kernel, cores: int, inputs: list[Array], want: Array, *numbers: Any
) -> Run:
    """Launch ``kernel(*inputs, z, *numbers)``, which must leave `want` in z and the rest alone."""
    z, given = np.empty_like(want), [array.copy() for array in inputs]
    run = launch(kernel, cores, *given, z, *numbers, outputs=[z], strict=False)
    if run.findings:  # buffers that overlap show as a race, whose usual remedy would mislead
        for low, high in pairwise(sorted(run.buffers[0], key=lambda buffer: buffer.start)):
            if high.start < low.start + low.size:
                raise Wrong(
                    f"{case}, {low.name} takes the {low.size:,} bytes of UB from {low.start:,}, "
                    f"and {high.name} starts among them, at byte {high.start:,}."
                )
    expect_clean(case, run)
    expect_equal(case, "z", z, want, run=run)
    for after, before in zip(given, inputs, strict=True):
        expect_equal(case, "an input", after, before, "Leave the inputs as they are.")
    return run
