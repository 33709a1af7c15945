"""Taking torch's tensors for NumPy's arrays, without importing torch."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import ml_dtypes

P = ParamSpec("P")
T = TypeVar("T")


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # whoever has a tensor has imported it
    return torch is not None and isinstance(value, torch.Tensor)


def as_numpy(value: Any) -> Any:
    """A torch tensor as an array, on the same bytes if it is on the CPU. All else is unchanged."""
    if not is_torch_tensor(value):
        return value
    torch = sys.modules["torch"]
    if value.dtype is torch.bfloat16:  # by way of its bits, since NumPy itself has no such type
        return value.detach().view(torch.int16).numpy(force=True).view(ml_dtypes.bfloat16)
    return value.numpy(force=True)


def takes_torch_tensors(function: Callable[P, T]) -> Callable[P, T]:
    """Let a function of arrays take tensors too: as arguments, or in a dictionary that is one."""

    def converted(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: as_numpy(item) for name, item in value.items()}
        return as_numpy(value)

    @functools.wraps(function)
    def with_arrays(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*map(converted, args), **converted(kwargs))

    return with_arrays
