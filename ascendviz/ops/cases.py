"""A case is a dictionary of an operator's inputs: from a preset, or from a user's files."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ascendviz._support.room import require_room
from ascendviz.files.arrays import Source, entries, load_array
from ascendviz.model.global_memory import Placeholder
from ascendviz.resources import read_data


def preset(operator: str, name: str, changes: dict[str, Any]) -> dict[str, Any]:
    """A preset from ``data/presets/``. Changes that are not None replace its values."""
    presets = read_data(f"presets/{operator}.json")["presets"]
    if name not in presets:
        raise ValueError(f"There is no preset {name!r}. Choose from {', '.join(presets)}.")
    settings: dict[str, Any] = presets[name]
    if unknown := sorted(set(changes) - set(settings)):
        raise TypeError(f"A preset has no {', '.join(unknown)}. It has {', '.join(settings)}.")
    return settings | {key: value for key, value in changes.items() if value is not None}


def allocator(options: Mapping[str, Any]) -> Callable[[Any, Any], Any]:
    """What makes an output from a shape and a dtype, for a launch with these options."""

    def allocate(shape: Any, dtype: Any) -> Any:
        wanted, way_out = Placeholder(shape, dtype), "Use a smaller shape, or values=False."
        require_room(f"An output of shape {wanted.shape}", wanted.nbytes, way_out)
        return np.empty(shape, dtype)

    return allocate if options.get("values", True) else Placeholder


def load_case(source: Source, function: Callable[..., Any]) -> dict[str, Any]:
    """All the arguments of `function`: those that `source` has, and the defaults of the rest."""
    offered, parameters = entries(source), inspect.signature(function).parameters
    case = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    faults = [f"lack {name}" for name in parameters if name not in case | offered]
    # A misspelt name would silently leave an optional input out.
    faults += [f"have an unknown {name}" for name in offered if name not in parameters]
    if faults:
        known = ", ".join(name + " (optional)" * (name in case) for name in parameters)
        raise ValueError(f"The inputs {' and '.join(faults)}. The operator takes {known}.")
    for name, item in offered.items():
        value = load_array(**item) if isinstance(item, Mapping) else item
        case[name] = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    return case
