"""The arithmetic of `cast`: which conversions an Atlas A2 has, and how each mode rounds.

The table follows hicann/asc-devkit, ``type_conversion/Cast.md``.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ascendviz._support.casts import narrow, round_away, widen_float16
from ascendviz._support.types import Array
from ascendviz.asc.dtypes import DataType, float16
from ascendviz.asc.enums import RoundMode
from ascendviz.model.findings import BadArgument

NONE, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = RoundMode
_DIRECTED = (RINT, FLOOR, CEIL, ROUND, TRUNC)
_EXACT, _ANY = (NONE,), (NONE, *_DIRECTED)
MODES: dict[str, dict[str, tuple[RoundMode, ...]]] = {
    "float32": {
        "float16": (*_ANY, ODD),
        **dict.fromkeys(["bfloat16", "float32", "int16", "int32", "int64"], _DIRECTED),
    },
    "float16": {
        "float32": _EXACT,
        "int8": _ANY,
        "uint8": _ANY,
        "int16": _DIRECTED,
        "int32": _DIRECTED,
    },
    "bfloat16": {"float32": _EXACT, "int32": _DIRECTED},
    "int8": {"float16": _EXACT},
    "uint8": {"float16": _EXACT},
    "int16": {"float16": _ANY, "float32": _EXACT},
    "int32": {"float32": _ANY, "int16": _EXACT, "int64": _EXACT},
    "int64": {"float32": _DIRECTED, "int32": _EXACT},
}


def converter(src: DataType, dst: DataType, mode: RoundMode) -> Callable[[Array, Array], object]:
    """A function that converts its first array into its second."""
    targets = MODES.get(src.name, {})
    if dst.name not in targets:
        known = f"From {src} it goes to {', '.join(targets)}." if targets else ""
        raise BadArgument(f"`cast` has no form from `{src}` to `{dst}`. {known}")
    if mode not in targets[dst.name]:
        allowed = ", ".join(allowed.name for allowed in targets[dst.name])
        raise BadArgument(f"`cast` from `{src}` to `{dst}` takes {allowed}, not {mode.name}.")
    if dst.is_int() or src is dst:
        return partial(to_whole, mode)
    if src is float16:
        return widen_float16
    if mode is ROUND and src.is_float():
        return _to_nearest_away
    return _to_nearest if mode in (NONE, RINT) else partial(_to_float, mode)


def _to_nearest(values: Array, out: Array) -> None:
    out[:] = narrow(values, out.dtype) if values.dtype == np.float32 else values


def _to_nearest_away(values: Array, out: Array) -> None:
    out[:] = round_away(values, out.dtype)


def to_whole(mode: RoundMode, values: Array, out: Array) -> None:
    if values.dtype.kind != "i":
        exact = values.astype(np.float64)
        away = np.copysign(np.floor(np.abs(exact) + 0.5), exact)
        rule = {FLOOR: np.floor, CEIL: np.ceil, TRUNC: np.trunc}.get(mode, np.rint)
        values = away if mode is ROUND else rule(exact)
    if out.dtype.kind == "f":
        out[:] = values
        return
    limits = np.iinfo(out.dtype)
    low, high = values <= limits.min, values >= limits.max
    out[:] = np.where(low | high | np.isnan(values), 0, values)
    out[low], out[high] = limits.min, limits.max


def _to_float(mode: RoundMode, values: Array, out: Array) -> None:
    """Find the two neighbours of each value in the narrower type, and pick one."""
    if values.dtype == np.int64:
        # float64 cannot hold these. Fold the bits that it would lose into one that it keeps.
        folded = (values & ~0x7FF) | np.where(values & 0x7FF, 0x800, 0)
        values = np.where((values > 2**53) | (values < -(2**53)), folded, values)
    exact = values.astype(np.float64)
    nearest = exact.astype(out.dtype)
    infinity = np.array(np.inf, out.dtype)
    below = np.where(nearest.astype(float) > exact, np.nextafter(nearest, -infinity), nearest)
    above = np.where(nearest.astype(float) < exact, np.nextafter(nearest, infinity), nearest)
    if mode is ROUND:
        is_tie = exact - below.astype(float) == above.astype(float) - exact
        out[:] = np.where(is_tie, np.where(exact < 0, below, above), nearest)
    elif mode is ODD:
        out[:] = np.where(below.view(np.uint16) & 1, below, above)
    elif mode is TRUNC:
        out[:] = np.where(exact < 0, above, below)
    else:
        out[:] = below if mode is FLOOR else above
