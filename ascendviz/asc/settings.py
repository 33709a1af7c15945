"""Settings of a core. Each holds for later instructions, and even for the next kernel.

The *mask register* says which lanes of a vector instruction are on. A call with a mask writes it
first, unless `is_set_mask` is False; a call with a count leaves all lanes on. In *counter mode* it
holds a number of elements instead, and the number of repeats follows from that.

The rules are from hicann/asc-devkit: ``SIMD_compute/mask.md``, ``Cast.md`` and ``CastDequant.md``.
"""

from enum import IntEnum
from typing import Any, NamedTuple

from ascendviz.asc.dtypes import UNKNOWN, DataType, check_dtype, float16, float32, to_scalar, whole
from ascendviz.chip import REPEAT_BYTES
from ascendviz.model.core import FULL_MASK, calling_core
from ascendviz.model.findings import BadArgument, NotModelled

__all__ = [
    "MaskMode",
    "init_soc_state",
    "reset_mask",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_type",
    "set_deq_scale",
    "set_mask_count",
    "set_mask_norm",
    "set_vector_mask",
]

ATOMIC_TYPES = ("int8", "int16", "int32", "float16", "bfloat16", "float32")
WORD_BITS = 64


class MaskMode(IntEnum):
    """What a mask means: the lanes of each repeat, or the elements of the whole instruction."""

    NORMAL = 0
    COUNTER = 1


def set_mask_count() -> None:
    """Put the mask in counter mode, until `set_mask_norm` or a call with a count."""
    core = calling_core()
    core.registers.counter_site = core.site


def set_mask_norm() -> None:
    """Put the mask in normal mode. Its value stays."""
    calling_core().registers.counter_site = None


def reset_mask() -> None:
    """Turn all lanes on. The mode stays."""
    calling_core().registers.mask = FULL_MASK


def set_vector_mask(*args: int, dtype: DataType, mode: MaskMode) -> None:
    """Set the mask for calls with ``is_set_mask=False``: a length, or a high and a low word.

    `mode` says only how to read a length. It does not change the mode: `set_mask_count` does.
    """
    core, lanes = calling_core(), REPEAT_BYTES // max(check_dtype(dtype).itemsize, 2)
    if len(args) == 2:
        core.registers.mask = mask_of_words(low=args[1], high=args[0])
    elif len(args) != 1:
        raise BadArgument(f"`set_vector_mask` takes a length or two words, not {len(args)} values.")
    elif MaskMode(mode) is MaskMode.COUNTER:
        core.registers.mask = whole("The length of `set_vector_mask`", args[0])
    else:
        core.registers.mask = (1 << whole("The length of `set_vector_mask`", args[0], 0, lanes)) - 1


def mask_of_words(low: int, high: int = 0) -> int:
    """The 128 bits of a mask."""
    low, high = (whole("A word of `mask`", word, 0, 2**WORD_BITS - 1) for word in (low, high))
    return high << WORD_BITS | low


class DeqScale(NamedTuple):
    """What `set_deq_scale` was given. With a scale alone, `is_signed` is None."""

    scale: float
    offset: int = 0
    is_signed: bool | None = None


def set_deq_scale(scale: float, offset: int | None = None, sign_mode: bool | None = None) -> None:
    """Set the factor of a cast from int32 to float16; or all three for `cast_deq` from int16."""
    registers = calling_core().registers
    if hasattr(scale, "buffer"):
        raise NotModelled("set_deq_scale with a tensor of scales is not modelled.")
    if offset is None and sign_mode is None:
        registers.deq_scale = DeqScale(_hashable(to_scalar(scale, float16)))
    else:
        offset = whole("`offset`", offset, -256, 255)  # it has 9 bits
        registers.deq_scale = DeqScale(
            _hashable(to_scalar(scale, float32)), offset, bool(sign_mode)
        )


def _hashable(scale: Any) -> float:
    return 1.0 if scale is UNKNOWN else float(scale)  # unknown only when no value is calculated


def set_atomic_add(dtype: DataType) -> None:
    """Make this core's stores add to GM, as `dtype`, until `set_atomic_none`."""
    _set_atomic("add", dtype)


def set_atomic_max(dtype: DataType) -> None:
    """Make this core's stores keep the larger of the old and the new element."""
    _set_atomic("max", dtype)


def set_atomic_min(dtype: DataType) -> None:
    """Make this core's stores keep the smaller of the old and the new element."""
    _set_atomic("min", dtype)


def set_atomic_type(dtype: DataType) -> None:
    """Change the type of the atomic stores that are on."""
    _set_atomic(None, dtype)


def _set_atomic(kind: str | None, dtype: DataType) -> None:
    core = calling_core()
    registers = core.registers
    if check_dtype(dtype).name not in ATOMIC_TYPES:
        raise BadArgument(f"Atomic stores take {', '.join(ATOMIC_TYPES)}, not `{dtype}`.")
    if kind is not None:
        registers.atomic, registers.atomic_kind, registers.atomic_site = dtype, kind, core.site
    elif registers.atomic is not None:
        registers.atomic = dtype


def set_atomic_none() -> None:
    """Make this core's stores overwrite GM again."""
    registers = calling_core().registers
    registers.atomic, registers.atomic_kind = None, "add"


def init_soc_state() -> None:
    """Turn atomic stores off, and put the mask in normal mode with all lanes on."""
    set_atomic_none()
    set_mask_norm()
    reset_mask()
