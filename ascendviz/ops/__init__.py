"""Production operators. Each is told three times, and `verify` shows that the three agree:

``reference`` (the maths, in NumPy), ``plan`` (the host's tiling) and ``kernel`` (on the model).

Read an operator's files in that order. Its ``inputs``, ``tolerance`` and ``host`` can be skipped.
"""

import importlib.util
from types import ModuleType

from ascendviz.ops.verification import (
    DeviceVerification,
    InconclusiveError,
    Verification,
    VerificationError,
)

__all__ = ["DeviceVerification", "InconclusiveError", "Verification", "VerificationError"]


def __getattr__(name: str) -> ModuleType:
    if importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"There is no operator {name!r}.")
