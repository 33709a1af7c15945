"""What each instruction costs when its core has the memory to itself.

An instruction holds its pipe for `busy` cycles, and its result is ready `latency` later.
Copies issued back to back therefore pay the latency once, which is why tile size matters. Vector
instructions with barriers between them pay it every time.
"""

from ascendviz.chip import REPEAT_BYTES, Chip
from ascendviz.tiling import ceil_div

REDUCTIONS = ("sum", "extreme", "block_reduce")  # the families that combine lanes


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


def vector(
    chip: Chip, family: str, count: int, itemsize: int, conflict: float = 1
) -> tuple[float, float]:
    """(busy, latency) of a vector instruction, if UB takes `conflict` cycles for each repeat."""
    costs = chip.costs
    per_repeat = max(conflict, costs.vector_repeat_cycles[family][0 if itemsize >= 4 else 1])
    busy = costs.vector_start_cycles + ceil_div(count * itemsize, REPEAT_BYTES) * per_repeat
    is_reduction = family in REDUCTIONS
    return busy, costs.reduction_latency_cycles if is_reduction else costs.vector_latency_cycles


def start_up_us(chip: Chip, blocks: int, touches_gm: bool, has_buffers: bool) -> dict[str, float]:
    """The fixed costs of `blocks` blocks that start together. An empty kernel pays only the first.

    The *launch* hands the blocks to the cores. In the *cold start* they fetch their code, their
    arguments and the first addresses of GM. In the *set-up*, scalar code lays out the buffers.
    """
    costs = chip.costs
    cold_start_us = costs.cold_start_us + costs.cold_start_us_per_core * blocks
    return {
        "launch": costs.launch_us + costs.launch_us_per_core * blocks,
        "cold start": cold_start_us if touches_gm else 0.0,
        "set-up": costs.set_up_us if has_buffers else 0.0,
    }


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
