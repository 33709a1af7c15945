"""Guessing a cause from the wrong elements of an output.

There are two kinds of evidence: what the elements hold (``values.py``), and where they are. Given
a run, "where" is in terms of the kernel's stores (``stores.py``). Without one, it is by index.
"""

import math

import numpy as np

from ascendviz._support.types import Array
from ascendviz.compare.evidence import ALMOST_ALL, LEAST_EVIDENCE, MOST, Guess
from ascendviz.compare.stores import Stores
from ascendviz.compare.values import Values
from ascendviz.model.run import Run


def diagnose(
    got: Array, want: Array, wrong: Array, errors: Array, run: Run | None, name: str
) -> tuple[str, str, Array]:
    """The pattern, its account, and the flat indices of the elements that show it."""
    values, places = Values(got, want), np.flatnonzero(wrong)
    if not errors.any():
        return "signed zeros", "They differ only in the sign of a zero.", places

    # Errors of the size of rounding would hide the pattern of the others.
    large = places[~values.is_near(values.got[places], values.want[places])]
    if len(large) == 0:
        account = (
            f"It looks like rounding only: in ulps, the median error is {np.median(errors):,.3g}, "
            f"and the largest {errors.max():,.3g}."
        )
        return "rounding", account, places
    if len(large) > 0.95 * len(places):  # then the rest are near only by chance
        large = places

    if layout := values.other_layout(large):
        return layout.pattern, layout.account, large
    subject = _subject(len(large), rounding=len(places) - len(large))
    stores = Stores(run, name) if run else None
    where = stores.guess(large, subject) if stores else _guess_by_index(large, got.shape, subject)
    displaced = values.displaced(large, stores)
    sentences = [where.account, displaced.account if displaced else "", values.filler(large)]
    return (displaced or where).pattern, " ".join(filter(None, sentences)), large


def _subject(count: int, rounding: int) -> str:
    """The start of the sentence that says where the elements are."""
    if rounding:
        return f"Rounding explains {rounding:,}. The other {count:,} are"
    return f"All {count:,} wrong elements are" if count > 1 else "It is"


def _guess_by_index(places: Array, shape: tuple[int, ...], subject: str) -> Guess:
    size, count = math.prod(shape), len(places)
    if count == 1:
        return Guess("scattered", "")
    if count > ALMOST_ALL * size:
        return Guess("everywhere", "")

    to_the_end = size - places[0]
    if count >= MOST * to_the_end and to_the_end <= size / 2:
        return Guess("tail", f"{subject} in the tail: the last {to_the_end:,} elements.")

    box = [range(axis.min(), axis.max() + 1) for axis in np.unravel_index(places, shape)]
    if count >= MOST * math.prod(map(len, box)):
        rows, columns = size / shape[-1], box[-1]
        ends_most_rows = columns.stop == shape[-1] and count > rows * len(columns) / 2
        where = ", ".join(f"{span.start}:{span.stop}" for span in box)
        return Guess("tail" if ends_most_rows else "blocks", f"{subject} in one block, [{where}].")

    # One element that is right by chance does not end a run of wrong ones.
    starts = np.append(places[0], places[1:][np.diff(places) > 2])
    length = count // len(starts)
    if len(starts) > 1 and length >= 2 * LEAST_EVIDENCE:
        apart = np.median(np.diff(starts))
        return Guess(
            "blocks",
            f"{subject} in {len(starts):,} runs of about {length:,}, typically {apart:,.0f} apart.",
        )
    return Guess("scattered", f"{subject} scattered.")
