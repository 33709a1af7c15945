"""What each operator's `example` is made from: a *preset*, which is a named shape, and noise."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.global_memory import Placeholder
from ascendviz.ops.chunks import ELEMENTS, slices
from ascendviz.resources import read_data

MOST_BYTES = 2 << 30


def preset(operator: str, name: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A preset from ``data/presets/``. Changes that are not None replace its values."""
    presets = read_data(f"presets/{operator}.json")["presets"]
    if name not in presets:
        raise ValueError(f"There is no preset {name!r}. Choose from {', '.join(presets)}.")
    settings: dict[str, Any] = presets[name]
    if unknown := sorted(set(changes) - set(settings)):
        raise TypeError(f"A preset has no {', '.join(unknown)}. It has {', '.join(settings)}.")
    return settings | {key: value for key, value in changes.items() if value is not None}


def check_example_size(*inputs: Placeholder) -> None:
    """Refuse inputs that would be too large, before they are made."""
    size_bytes = sum(tensor.nbytes for tensor in inputs)
    if size_bytes > MOST_BYTES:
        raise ValueError(
            f"Inputs of shape {' and '.join(str(tensor.shape) for tensor in inputs)} would take "
            f"{size_bytes / 2**30:,.1f} GiB, and an example has at most {MOST_BYTES >> 30} GiB. "
            f"To time a larger shape, give simulate an av.Placeholder and values=False."
        )


def normal_noise(random: np.random.Generator, like: Placeholder, deviation: float = 1) -> Array:
    """Normally distributed values. They are made in chunks, so no float32 copy is held."""
    array = np.empty(like.shape, like.dtype)
    flat = array.reshape(-1)
    for chunk in slices(flat.size, ELEMENTS):
        flat[chunk] = deviation * random.standard_normal(flat[chunk].size, np.float32)
    return array
