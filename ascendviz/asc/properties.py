"""Constants of Ascend C, which a pyasc kernel reads with ``asc.property``."""

from collections.abc import Callable
from dataclasses import dataclass

from ascendviz.asc.dtypes import DataType, int16, int32
from ascendviz.asc.scalars import run_time
from ascendviz.chip import BLOCK_BYTES, Chip
from ascendviz.model.core import calling_core

__all__ = ["DEFAULT_C0_SIZE", "ONE_BLK_SIZE", "TOTAL_L0C_SIZE", "TOTAL_L1_SIZE", "property"]


@dataclass(frozen=True)
class Property:
    """A number that depends on the chip."""

    value_on: Callable[[Chip], int]
    dtype: DataType = int32


DEFAULT_C0_SIZE = Property(lambda _: BLOCK_BYTES)
ONE_BLK_SIZE = Property(lambda _: BLOCK_BYTES, int16)
TOTAL_L1_SIZE = Property(lambda chip: chip.l1_bytes)
TOTAL_L0C_SIZE = Property(lambda chip: chip.l0c_bytes)


def property(prop: Property) -> int:
    """The value of a constant such as ``asc.TOTAL_L1_SIZE``. All four count bytes."""
    return run_time(prop.value_on(calling_core().chip), prop.dtype)
