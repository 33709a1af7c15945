"""What is the same for all operators: loading a case, and verifying a kernel or a device.

A *case* is a dictionary of an operator's inputs, by the names that its `reference` takes.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz._support.room import require_room
from ascendviz._support.torch_tensors import as_numpy, takes_torch_tensors
from ascendviz._support.types import Array
from ascendviz.chip import Chip, load_chip
from ascendviz.files.arrays import in_native_form, load_array
from ascendviz.files.sources import Source, entries
from ascendviz.model.global_memory import Placeholder
from ascendviz.model.run import Run
from ascendviz.ops.arguments import Tensor, switch
from ascendviz.ops.verification import (
    DeviceVerification,
    Expected,
    InconclusiveError,
    Verification,
    VerificationError,
    compare_outputs,
    inconclusive_outputs,
    is_comparable,
)

Case = dict[str, Any]
Arrays = Mapping[str, Array]


def arrays_by_name(outputs: Any) -> dict[str, Array]:
    """The fields of an operator's `Outputs`, without those that were not asked for."""
    return {name: array for name, array in outputs._asdict().items() if array is not None}


@dataclass(frozen=True, kw_only=True)
class Shell:
    """An operator's parts. Its package offers the three public methods as functions."""

    inputs: type  # a dataclass, which checks a case
    reference: Callable[..., Any]
    simulate: Callable[..., tuple[Any, Run]]
    # From `Outputs` to the arrays that a device writes.
    stored: Callable[[Any], dict[str, Array]] = arrays_by_name
    # From (case, the reference's arrays, the arrays to judge) to the outputs with a tolerance.
    tolerances: Callable[[Case, Arrays, Arrays], dict[str, Expected]] | None = None
    # Whether our own kernel adds in the reference's order, and so gets no tolerance.
    kernel_is_exact: bool = False
    branches_on_values: bool = False  # if so, the kernel cannot run with values=False

    def load(self, inputs: Source) -> Case:
        """A case from your own files: an archive, a folder or a dictionary, by input name."""
        offered = entries(inputs)
        self._check_names(offered)
        values = {
            name: load_array(**item) if isinstance(item, Mapping) else item
            for name, item in offered.items()
        }
        return self._checked_case(**values)

    def verify(self, *inputs: Any, **arguments: Any) -> Verification:
        """Run the kernel on the model, and judge its outputs. It takes `simulate`'s arguments.

        It raises `VerificationError` unless the outputs are right and the run has no findings.
        """
        names = [field.name for field in fields(self.inputs)]
        named = {name: arguments.pop(name) for name in names if name in arguments}
        case = self._checked_case(*inputs, **named)
        if not switch("values", arguments.get("values", True)):
            raise ValueError("verify compares values, so it cannot run with values=False.")
        outputs, run = self.simulate(**case, **arguments | {"strict": False})

        got, want = self.stored(outputs), self.stored(self.reference(**case))
        expected = self._expected(case, want, got, exact=self.kernel_is_exact)
        comparisons = compare_outputs(got, expected, run)
        not_judged = inconclusive_outputs(got, expected, comparisons)
        if run.findings or not all(comparisons):
            raise VerificationError(comparisons, run, not_judged)
        if not_judged:
            raise InconclusiveError(comparisons, run, not_judged)
        how = "bit for bit" if self.kernel_is_exact else "floats within their tolerance"
        return Verification(outputs, run, how)

    def verify_device(
        self, outputs: Source, *, chip: Chip | str = "910B1", **case: Any
    ) -> DeviceVerification:
        """Raise `VerificationError` unless a real device's outputs for `case` are right.

        `outputs` has the same forms as `load`'s argument. It may leave some outputs out, and the
        result names them. The kernel is run on `chip` only to say where a mismatch comes from.
        """
        case, chip = self._checked_case(**case), load_chip(chip)
        offered = {name: item for name, item in entries(outputs).items() if item is not None}
        want = self.stored(self.reference(**case))
        if not offered or set(offered) - set(want):
            raise ValueError(
                f"The device's outputs must be some of {', '.join(want)}; "
                f"got {', '.join(offered) or 'none'}."
            )
        got = {name: _read_output(item, want[name]) for name, item in offered.items()}

        expected = self._expected(case, want, got, exact=False)
        comparisons = compare_outputs(got, expected, None)
        inconclusive = inconclusive_outputs(got, expected, comparisons)
        not_given = {name: "Nothing was given to compare." for name in want if name not in got}
        if not all(comparisons):
            run = self._run_to_locate(case, chip)
            located = compare_outputs(got, expected, run)
            raise VerificationError(located, run, inconclusive | not_given)
        if inconclusive:
            raise InconclusiveError(comparisons, None, inconclusive | not_given)
        return DeviceVerification(comparisons, not_given)

    @takes_torch_tensors
    def _checked_case(self, *inputs: Any, **named: Any) -> Case:
        checked = self.inputs(*inputs, **named)
        return {field.name: getattr(checked, field.name) for field in fields(checked)}

    def _check_names(self, offered: Mapping[str, Any]) -> None:
        needed = [field.name for field in fields(self.inputs) if field.default is MISSING]
        optional = [field.name for field in fields(self.inputs) if field.name not in needed]
        faults = [f"lack {name}" for name in needed if name not in offered]
        # A misspelt name would silently leave an optional input out.
        faults += [f"have an unknown {name}" for name in offered if name not in needed + optional]
        if faults:
            known = ", ".join(needed + [f"{name} (optional)" for name in optional])
            raise ValueError(f"The inputs {' and '.join(faults)}. The operator takes {known}.")

    def _expected(self, case: Case, want: Arrays, got: Arrays, exact: bool) -> dict[str, Expected]:
        expected = {name: Expected(array) for name, array in want.items()}
        if self.tolerances and not exact:
            usable = {name: a for name, a in got.items() if is_comparable(a, want[name])}
            with np.errstate(over="ignore", invalid="ignore"):
                expected |= self.tolerances(case, want, usable)
        return expected

    def _run_to_locate(self, case: Case, chip: Chip) -> Run | None:
        """A run that shows which core stores which element, if one can be had quickly."""
        values = self.branches_on_values
        most = 5_000 if values else 30_000  # instructions on a core. Values make each one slower.
        try:
            _, run = self.simulate(
                **case, chip=chip, values=values, strict=False, max_instructions=most
            )
        except ValueError:  # the reference takes some cases that our kernel refuses
            return None
        return run if run.finished else None


def _read_output(item: Any, want: Array) -> Array:
    """One of a device's outputs, from a file or from memory. Its type is never converted."""
    if isinstance(item, str):  # an output is never a setting, so even one word is a path
        item = {"path": item}
    if isinstance(item, Mapping):
        return load_array(**{"dtype": want.dtype, "shape": want.shape, **item})
    array = in_native_form(np.asarray(as_numpy(item)), want.dtype)
    if not hasattr(item, "dtype"):  # Python's numbers have no type, and fit any that holds them
        with np.errstate(over="ignore", invalid="ignore"):
            converted = array.astype(want.dtype)
        if np.array_equal(converted.astype(array.dtype), array, equal_nan=True):
            array = converted
    is_flat = array.ndim <= 1 and array.size == want.size
    return array.reshape(want.shape) if is_flat else array


def new_output(
    shape: int | tuple[int, ...], dtype: npt.DTypeLike, options: Mapping[str, Any]
) -> Any:
    """An output for a launch with these `options`: an array, or a `Placeholder` if no values."""
    wanted = Placeholder(shape, dtype)
    if not switch("values", options.get("values", True)):
        return wanted
    advice = "Use a smaller shape, or values=False."
    require_room(f"An output of shape {wanted.shape}", wanted.nbytes, advice)
    return np.empty(shape, dtype)


def contiguous(tensor: Tensor) -> Tensor:
    """A kernel sees only an address, so its inputs must be row-major. They are copied if not."""
    return tensor if isinstance(tensor, Placeholder) else np.ascontiguousarray(tensor)
