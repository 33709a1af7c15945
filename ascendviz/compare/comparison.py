"""Holding an output against its reference, and saying where it is wrong in the kernel's terms.

>>> compare(np.array([1.0, 2.5, 3.0]), np.array([1.0, 2.0, 3.0]), name="y").message
'y[1] is 2.5 and should be 2.0; 1 of 3 elements differ.'
"""

import textwrap
from dataclasses import dataclass
from typing import Any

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
    got, want = _native(got), _native(want)
    if is_float(got.dtype) and is_float(want.dtype) and want.itemsize > got.itemsize:
        want = want.astype(got.dtype)
    nothing = "", np.zeros(got.shape, bool), np.empty(0), np.empty(0, int)
    if got.shape != want.shape:
        message = f"{name} has shape {got.shape} and should have {want.shape}."
        is_turned = got.T.shape == want.shape and np.array_equal(got.T, want, equal_nan=True)
        message += " It is the reference, transposed." * is_turned
        return Comparison(name, "layout" if is_turned else "shape", message, *nothing)
    if got.dtype != want.dtype:
        message = f"{name} is {got.dtype} and should be {want.dtype}."
        return Comparison(name, "dtype", message, *nothing)

    wrong = differs(got, want)
    ours, right = got[wrong], want[wrong]
    errors = in_pieces(error_in_ulps, ours, right)
    largest = errors.max(initial=0)
    if ulps is not None or atol is not None:

        def is_outside(ours: Array, right: Array, allowed: Array) -> Any:
            gap = distance(ours, right)
            return (gap > 0) & (np.isinf(gap) | ~(gap <= (ulps or 0) * last_place(right) + allowed))

        allowed = np.broadcast_to(0 if atol is None else atol, got.shape)[wrong]
        wrong[wrong.copy()] = is_out = in_pieces(is_outside, ours, right, allowed)
        errors = errors[is_out]
    if not wrong.any():
        how = f"to within {largest:,.3g} ulp{'s' * int(largest != 1)}" if largest else "exactly"
        return Comparison(name, "equal", f"{name} agrees {how}.", *nothing, run)

    pattern, account, telling = diagnose(got, want, wrong, errors, run, name)
    index = np.unravel_index(telling[0], got.shape)
    where = f"{name}[{', '.join(map(str, index))}]" if index else name
    message = f"{where} is {_shown(got[index])} and should be {_shown(want[index])}"
    if got.size > 1:
        message += f"; {wrong.sum():,} of {got.size:,} elements differ"
    return Comparison(name, pattern, f"{message}.", account, wrong, errors, telling, run)


def _native(values: npt.ArrayLike) -> Array:
    array = np.asarray(values)
    if not (is_float(array.dtype) or array.dtype.kind in "biu"):
        raise TypeError(f"Only real numbers can be compared, not {array.dtype}.")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _shown(value: Any) -> Any:
    return str(value) if value.dtype == np.float32 else value.item()


def _name_in(run: Run, name: str | None, got: Any) -> str:
    written = np.unique(run.accesses["region"][run.accesses["mode"] != Mode.READ])
    regions, size = run.launch.memory.regions, np.size(got)
    if name:
        regions = [run.launch.memory.find(name)]
    elif own := [region for region in regions if region.array is got]:
        regions = own
    else:
        regions = [region for region in regions if region.number in written or region.is_output]
    fitting = [region.name for region in regions if np.prod(region.array.shape) == size]
    if len(fitting) != 1:
        known = ", ".join(f"{region.name} {region.array.shape}" for region in regions)
        advice = "Say which with name=" if fitting else "Launch it with the device's sizes"
        raise ValueError(
            f"{len(fitting)} of the run's outputs have {size:,} elements: it has "
            f"{known or 'none'}. {advice}."
        )
    return fitting[0]
