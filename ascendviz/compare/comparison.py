"""Comparing an output with its reference, and saying where it is wrong in the kernel's terms.

>>> compare(np.array([1.0, 2.5, 3.0]), np.array([1.0, 2.0, 3.0]), name="y").message
'y[1] is 2.5 and should be 2.0; 1 of 3 elements differ.'
"""

import math
import textwrap
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from ascendviz._support.floats import (
    differs,
    distance,
    error_in_ulps,
    in_pieces,
    is_float,
    last_place,
)
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.compare.patterns import diagnose
from ascendviz.model.record import Mode
from ascendviz.model.run import Run


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` found. It is true if the arrays agree."""

    name: str
    #: ``equal``, ``shape``, ``dtype``, ``signed zeros``, ``rounding``, ``layout``, ``unwritten``,
    #: ``stale tile``, ``shifted``, ``tail``, ``one core``, ``some cores``, ``whole tiles``,
    #: ``blocks``, ``everywhere`` or ``scattered``.
    pattern: str
    symptom: str  #: the first wrong element, and how many there are
    account: str  #: where they are and what they hold
    wrong: Array  #: a mask of the elements that are out of tolerance
    ulps: Array  #: the error of each of those, in units of the reference's last place
    telling: Array  #: the flat indices of those that make the pattern, without the rounding
    run: Run | None = None

    @property
    def message(self) -> str:
        """The symptom and the account."""
        return f"{self.symptom} {self.account}".strip()

    def __bool__(self) -> bool:
        return self.pattern == "equal"

    def __repr__(self) -> str:
        return textwrap.fill(self.message, 96)


@np.errstate(over="ignore", invalid="ignore")
@takes_torch_tensors
def compare(
    got: npt.ArrayLike,
    want: npt.ArrayLike,
    run: Run | None = None,
    name: str | None = None,
    *,
    ulps: float | None = None,
    atol: npt.ArrayLike | None = None,
) -> Comparison:
    """Say whether `got` is `want`, and if not, what pattern the wrong elements make.

    With no tolerance they must agree bit for bit, but any NaN equals any other. A reference in a
    wider float type is first rounded to `got`'s. `views.mismatch_map` draws the result.

    :param run: the kernel on the model, at the same sizes, to say which core, tile and line stores
        each element. It may have ``values=False``.
    :param name: which of the run's arrays this is, if more than one would fit.
    :param ulps: the error to allow, in units of the reference's last place.
    :param atol: an error to allow besides: a number, or one for each element.
    """
    name = _name_in(run, name, got) if run else name or "got"
    got, want = _real_numbers(got), _real_numbers(want)
    if is_float(got.dtype) and is_float(want.dtype) and want.itemsize > got.itemsize:
        want = want.astype(got.dtype)
    if got.shape != want.shape:
        return _wrong_shape(got, want, name)
    if got.dtype != want.dtype:
        return wrong_type(got, want, name)

    wrong = differs(got, want)
    errors = in_pieces(error_in_ulps, got[wrong], want[wrong])
    largest_error = errors.max(initial=0)
    if ulps is not None or atol is not None:
        is_outside = _is_outside(got, want, wrong, ulps or 0, 0 if atol is None else atol)
        wrong[wrong.copy()] = is_outside
        errors = errors[is_outside]
    if not wrong.any():
        return _without_places(name, "equal", _agreement(name, largest_error), got, run)

    pattern, account, telling = diagnose(got, want, wrong, errors, run, name)
    symptom = _symptom(got, want, name, first=telling[0], count=len(errors))
    return Comparison(name, pattern, symptom, account, wrong, errors, telling, run)


def wrong_type(got: Array, want: Array, name: str) -> Comparison:
    """The comparison of two arrays whose types differ."""
    return _without_places(name, "dtype", f"{name} is {got.dtype} and should be {want.dtype}.", got)


def _wrong_shape(got: Array, want: Array, name: str) -> Comparison:
    symptom = f"{name} has shape {got.shape} and should have {want.shape}."
    if np.array_equal(got.T, want, equal_nan=True):
        return _without_places(name, "layout", f"{symptom} It is the reference, transposed.", got)
    return _without_places(name, "shape", symptom, got)


def _without_places(
    name: str, pattern: str, symptom: str, got: Array, run: Run | None = None
) -> Comparison:
    """A result that points at no element."""
    wrong = np.zeros(got.shape, bool)
    return Comparison(name, pattern, symptom, "", wrong, np.empty(0), np.empty(0, int), run)


def _is_outside(got: Array, want: Array, where: Array, ulps: float, atol: npt.ArrayLike) -> Array:
    """For each element that `where` marks, whether it is out of tolerance."""

    def judge(got: Array, want: Array, atol: Array) -> Array:
        gap = distance(got, want)
        is_allowed = gap <= ulps * last_place(want) + atol  # false if the tolerance is NaN
        is_outside: Array = (gap > 0) & (np.isinf(gap) | ~is_allowed)
        return is_outside

    return in_pieces(judge, got[where], want[where], np.broadcast_to(atol, got.shape)[where])


def _agreement(name: str, largest_ulps: float) -> str:
    if largest_ulps == 0:
        return f"{name} agrees exactly."
    return f"{name} agrees to within {largest_ulps:,.3g} {'ulp' if largest_ulps == 1 else 'ulps'}."


def _symptom(got: Array, want: Array, name: str, first: int, count: int) -> str:
    index = np.unravel_index(first, got.shape)
    element = f"{name}[{', '.join(map(str, index))}]" if index else name
    symptom = f"{element} is {_shown(got[index])} and should be {_shown(want[index])}"
    if got.size > 1:
        symptom += f"; {count:,} of {got.size:,} elements differ"
    return f"{symptom}."


def _shown(value: np.generic) -> str:
    # As a Python float, a float32 would show nine digits that mean nothing.
    return str(value if value.dtype == np.float32 else value.item())


def _real_numbers(values: npt.ArrayLike) -> Array:
    array = np.asarray(values)
    if not (is_float(array.dtype) or array.dtype.kind in "biu"):
        raise TypeError(f"Only real numbers can be compared, not {array.dtype}.")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _name_in(run: Run, name: str | None, got: npt.ArrayLike) -> str:
    """Which of the run's arrays `got` is, or stands for."""
    regions, size = run.launch.memory.regions, np.size(got)
    if name:
        regions = [run.launch.memory.find(name)]
    elif same := [region for region in regions if region.array is got]:
        regions = same
    else:
        written = np.unique(run.accesses["region"][run.accesses["mode"] != Mode.READ])
        regions = [region for region in regions if region.number in written or region.is_output]
    fitting = [region.name for region in regions if math.prod(region.array.shape) == size]
    if len(fitting) != 1:
        known = ", ".join(f"{region.name} {region.array.shape}" for region in regions)
        advice = "Say which with name=" if fitting else "Launch it with the device's sizes"
        raise ValueError(
            f"{len(fitting)} of the run's outputs have {size:,} elements: it has "
            f"{known or 'none'}. {advice}."
        )
    return fitting[0]
