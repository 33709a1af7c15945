"""Writes from another device: some data, then a flag that says the data is there."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.global_memory import GlobalMemory
from ascendviz.model.region import Region, bytes_of


@dataclass(frozen=True, eq=False)
class Arrival:
    """At `time_us` after the cores start, `payload` lands in `data` and `flag` becomes `value`.

    `flag` and `data` are views of the launch's arrays, such as ``flags[3:4]`` and ``rows[3]``.
    A kernel may touch `data` only after it has seen the flag.
    """

    time_us: float
    flag: Array
    value: int = 1
    data: Array | None = None
    payload: Array | None = None


@dataclass(frozen=True)
class Delivery:
    """Bytes on their way to a place in GM."""

    region: Region
    offset: int
    content: Array

    @property
    def address(self) -> int:
        return self.region.address + self.offset

    def __str__(self) -> str:
        return self.region.elements(self.offset, self.offset + len(self.content))


@dataclass
class Landing:
    """An arrival, tied to addresses. The flag is the last of its `deliveries`."""

    time_us: float
    deliveries: list[Delivery]
    landed_at: float = math.inf  # reads from this event on can see it

    def land(self, memory: GlobalMemory, event: int) -> None:
        self.landed_at = event
        for delivery in self.deliveries:
            memory.keep_first_bytes(delivery.region)
            delivery.region.bytes[delivery.offset :][: len(delivery.content)] = delivery.content

    def moved_to(self, memory: GlobalMemory) -> "Landing":
        """The same arrival, for a relaunch."""
        moved = [replace(d, region=memory.regions[d.region.number]) for d in self.deliveries]
        return Landing(self.time_us, moved)


def address_arrival(arrival: Arrival, memory: GlobalMemory) -> Landing:
    """Find where in `memory` an arrival lands."""
    if not 0 <= arrival.time_us < math.inf:
        raise ValueError(f"An arrival's time must be finite and at least 0: {arrival.time_us}.")
    if (arrival.data is None) != (arrival.payload is None):
        raise ValueError("An arrival needs both data (where) and payload (what), or neither.")
    deliveries = []
    for view, values in ((arrival.data, arrival.payload), (arrival.flag, arrival.value)):
        if view is not None:
            region, offset = memory.locate(view)
            content = np.empty_like(view)
            content[...] = values
            deliveries.append(Delivery(region, offset, bytes_of(content)))
    return Landing(arrival.time_us, deliveries)
