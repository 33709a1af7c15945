"""What each instruction costs when its core has the memory to itself.

An instruction holds its pipe for `busy` cycles, and its result is ready `latency` later.
Copies issued back to back therefore pay the latency once, which is why tile size matters.
"""

from ascendviz.chip import REPEAT_BYTES, Chip
from ascendviz.tiling import ceil_div


def cycles(chip: Chip, nanoseconds: float) -> float:
    return nanoseconds * chip.clock_mhz / 1000


def load(chip: Chip, size_bytes: int, bursts: int, memory: str = "UB") -> tuple[float, float]:
    """(busy, latency) of a copy from GM."""
    costs = chip.costs
    rate = costs.load_bytes_per_cycle if memory == "UB" else costs.l1_load_bytes_per_cycle
    per_burst = costs.load_cycles_per_burst if memory == "UB" else costs.l1_cycles_per_burst
    moving = max(bursts * per_burst, size_bytes / rate)
    return max(costs.copy_least_cycles, moving), cycles(chip, costs.load_latency_ns)


def store(chip: Chip, size_bytes: int) -> tuple[float, float]:
    """(busy, latency) of a copy to GM."""
    costs = chip.costs
    moving = size_bytes / costs.store_bytes_per_cycle
    return max(costs.copy_least_cycles, moving), cycles(chip, costs.store_latency_ns)


def vector(chip: Chip, family: str, count: int, itemsize: int, conflict: float = 1) -> float:
    """Busy cycles of a vector instruction on `count` elements, if UB takes `conflict` a repeat."""
    per_repeat = max(conflict, chip.costs.vector_repeat_cycles[family][0 if itemsize >= 4 else 1])
    return chip.costs.vector_start_cycles + ceil_div(count * itemsize, REPEAT_BYTES) * per_repeat


def launch_us(chip: Chip, blocks: int) -> float:
    """The time before the first instruction."""
    return chip.costs.launch_us + chip.costs.launch_us_per_core * blocks


def to_l0(chip: Chip, size_bytes: int, memory: str) -> float:
    """Busy cycles of a move from L1."""
    costs = chip.costs
    rate = costs.l0a_bytes_per_cycle if memory == "L0A" else costs.l0b_bytes_per_cycle
    return costs.l0_start_cycles + size_bytes / rate


def mmad(chip: Chip, products: int, itemsize: int) -> float:
    rate = chip.costs.mmad_products_per_cycle[f"{8 * itemsize}-bit"]
    return chip.costs.mmad_start_cycles + products / rate


def fixpipe(chip: Chip, size_bytes: int) -> float:
    return chip.costs.fixpipe_start_cycles + size_bytes / chip.costs.fixpipe_bytes_per_cycle
