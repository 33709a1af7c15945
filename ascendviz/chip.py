"""A chip is a table of facts: how many cores, how much memory, how fast.

>>> chip = load_chip("910B4")
>>> chip.vector_cores, chip.ub_bytes // 1024
(40, 192)

The figures and their sources are in ``data/chips.json``.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from typing import Any

from ascendviz.resources import read_data

BLOCK_BYTES = 32  # the unit in which on-chip memory is addressed
REPEAT_BYTES = 256  # what the vector unit handles in one step
FRACTAL_ROWS, FRACTAL_BYTES = 16, 512  # what the cube takes of a matrix in one step
CACHE_LINE_BYTES = 64  # of the scalar unit's data cache


@dataclass(frozen=True)
class Limits:
    """What every Atlas A2 allows."""

    blocks: int  #: in one launch
    buffers: int  #: in one TPipe
    bursts: int  #: in one copy
    flag_ids: int  #: for each pair of pipes
    cross_core_flag_ids: int
    cross_core_count: int  #: how many sets of one cross-core flag can be waiting
    vector_queue_depths: Mapping[str, int]  #: how many instructions can wait on each pipe
    cube_queue_depths: Mapping[str, int]
    select_scratch_bytes: int  #: at the top of UB, which `select` overwrites
    self_ordering_fractals: int  #: an `mmad` with this many results needs no barrier after it
    l2_line_bytes: int
    bank_groups: int  #: of UB
    bank_bytes: int


LIMITS = Limits(**read_data("chips.json")["limits"])


@dataclass(frozen=True)
class Costs:
    """The constants of the cost model."""

    hbm_tb_per_s: float
    l2_tb_per_s: float
    launch_us: float
    launch_us_per_core: float
    cold_start_us: float
    cold_start_us_per_core: float
    set_up_us: float
    line_turn_ns: float
    issue_cycles: float
    scalar_access_cycles: float
    copy_least_cycles: float
    load_cycles_per_burst: float
    load_bytes_per_cycle: float
    load_latency_ns: float
    store_bytes_per_cycle: float
    store_latency_ns: float
    l1_load_bytes_per_cycle: float
    l1_cycles_per_burst: float
    l0_start_cycles: float
    l0a_bytes_per_cycle: float
    l0b_bytes_per_cycle: float
    mmad_start_cycles: float
    mmad_products_per_cycle: Mapping[str, float] = field(hash=False)
    fixpipe_start_cycles: float
    fixpipe_bytes_per_cycle: float
    vector_start_cycles: float
    vector_latency_cycles: float
    reduction_latency_cycles: float
    vector_repeat_cycles: Mapping[str, list[float]] = field(hash=False)


@dataclass(frozen=True)
class Chip:
    """One Ascend chip, real or invented."""

    name: str
    cube_cores: int
    vector_cores: int
    clock_mhz: float
    ub_bytes: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    l2_bytes: int
    hbm_bytes: int
    costs: Costs = field(repr=False)
    bt_bytes: int = field(kw_only=True)  #: the bias table

    def __post_init__(self) -> None:
        for name in ("cube_cores", "vector_cores", "ub_bytes"):
            value = getattr(self, name)
            if not isinstance(value, Integral) or value < 1:
                raise ValueError(f"{name} must be a whole number, at least 1, not {value!r}.")
        if self.ub_bytes % BLOCK_BYTES:
            raise ValueError(f"ub_bytes must be a multiple of {BLOCK_BYTES}, not {self.ub_bytes}.")
        if not self.clock_mhz > 0:
            raise ValueError(f"clock_mhz must be positive, not {self.clock_mhz}.")

    @property
    def memories(self) -> dict[str, int]:
        """The size in bytes of each on-chip memory. A vector core has UB; a cube core, the rest."""
        names = ("UB", "L1", "L0A", "L0B", "L0C", "BT")
        return {name: getattr(self, f"{name.lower()}_bytes") for name in names}


def load_chip(name: str | Chip = "910B1", **changes: Any) -> Chip:
    """The chip called `name` (910B1 to 910B4, or toy), with any fields changed.

    >>> load_chip("toy", vector_cores=8).vector_cores
    8
    """
    chip = name if isinstance(name, Chip) else _chips().get(str(name).removeprefix("Ascend"))
    if chip is None:
        raise ValueError(f"There is no chip {name!r}. Choose from {', '.join(_chips())}.")
    return replace(chip, **changes) if changes else chip


@cache
def _chips() -> dict[str, Chip]:
    data = read_data("chips.json")
    chips = {}
    for name, own in data["chips"].items():
        costs = data["common"]["costs"] | own.get("costs", {})
        chips[name] = Chip(name=name, **(data["common"] | own | {"costs": Costs(**costs)}))
    return chips
