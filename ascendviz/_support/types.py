"""Short names for types that the whole library uses."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
