"""Production operators. Each is told three times, and `verify` shows that the three agree:

``reference`` (the maths, in NumPy), ``plan`` (the host's tiling) and ``kernel`` (on the model).

Read an operator's files in that order. Its ``inputs``, ``tolerance`` and ``host`` can be skipped.
"""

import importlib.util
from types import ModuleType

from ascendviz.ops.kernel_helpers import tensor_at, with_row_value
from ascendviz.ops.rounding_error import sum_error
from ascendviz.ops.verification import (
    DeviceVerification,
    InconclusiveError,
    Verification,
    VerificationError,
)

__all__ = [
    "DeviceVerification",
    "InconclusiveError",
    "Verification",
    "VerificationError",
    "sum_error",
    "tensor_at",
    "with_row_value",
]


def __getattr__(name: str) -> ModuleType:
    if importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"There is no operator {name!r}.")
