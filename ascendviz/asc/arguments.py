"""The arrays that a launch is given, in either language."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ascendviz._support.torch_tensors import as_numpy, is_torch_tensor
from ascendviz._support.types import Array
from ascendviz.asc.dtypes import BY_NUMPY
from ascendviz.model.region import Placeholder


def arrays_among(arguments: Mapping[str, Any]) -> dict[str, Array | Placeholder]:
    """The arguments that go into GM. Each must have a type that the chip has."""
    arrays = {n: a for n, a in arguments.items() if isinstance(a, np.ndarray | Placeholder)}
    for name, array in arrays.items():
        if array.dtype not in BY_NUMPY:
            raise _lacking_type(name, array.dtype)
    return arrays


def _lacking_type(name: str, dtype: object) -> TypeError:
    known = ", ".join(map(str, BY_NUMPY.values()))
    return TypeError(f"{name} is {dtype}, which the chip lacks. It has {known}.")


def from_torch(name: str, value: Any) -> Any:
    """A torch tensor as an array on the same bytes. Anything else stays as it is."""
    if not is_torch_tensor(value):
        return value
    if not value.is_cpu:
        raise ValueError(f"{name} is on {value.device}. The model takes tensors on the CPU.")
    if not value.is_contiguous():
        raise ValueError(
            f"{name} (shape {tuple(value.shape)}, strides {value.stride()}) is not contiguous, and "
            f"a kernel sees only an address. Pass {name}.contiguous()."
        )
    if str(value.dtype) not in [f"torch.{dtype}" for dtype in BY_NUMPY]:
        raise _lacking_type(name, value.dtype)
    return as_numpy(value)
