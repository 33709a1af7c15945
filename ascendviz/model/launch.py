"""Everything that a run depends on, kept so that it can be launched again."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from ascendviz._support.room import require_room
from ascendviz._support.types import Array
from ascendviz.chip import Chip, load_chip
from ascendviz.model.arrivals import Arrival, Landing, address_arrival
from ascendviz.model.global_memory import COPY_EARLY_BYTES, GlobalMemory, Placeholder, Pointer
from ascendviz.model.local_memory import POISON
from ascendviz.model.record import Site
from ascendviz.model.roster import Roster

MAX_BLOCKS = 65_535
MAX_INSTRUCTIONS = 2_000_000


@dataclass(frozen=True)
class Launch:
    """A kernel with its arguments and options."""

    call: Callable[[GlobalMemory], None]  # runs the kernel on the current core
    site: Site  # where the kernel is defined
    roster: Roster
    chip: Chip
    memory: GlobalMemory
    landings: list[Landing]
    values: bool = True
    auto_sync: bool = True
    max_instructions: int = MAX_INSTRUCTIONS
    progress: int | None = None
    drop: Collection[str] = ()  # the ids of synchronisations to leave out
    overtaken: dict[int, int] | None = None  # for a replay in another order

    def __post_init__(self) -> None:
        drop = [self.drop] if isinstance(self.drop, str) else self.drop
        object.__setattr__(self, "drop", frozenset(drop))
        object.__setattr__(self, "chip", load_chip(self.chip))

    def afresh(self, **changes: Any) -> "Launch":
        """The same launch, on new arrays that hold its first bytes."""
        memory = GlobalMemory(self.memory.first_arrays())
        for new, old in zip(memory.regions, self.memory.regions, strict=True):
            new.is_output = old.is_output
            memory.keep_first_bytes(new)
        landings = [landing.moved_to(memory) for landing in self.landings]
        return replace(self, memory=memory, landings=landings, **changes)


def check_blocks(blocks: int) -> int:
    if not isinstance(blocks, Integral) or not 1 <= blocks <= MAX_BLOCKS:
        raise ValueError(f"A launch takes 1 to {MAX_BLOCKS:,} blocks, not {blocks!r}.")
    return int(blocks)


def prepare_memory(
    arrays: Mapping[str, Array | Placeholder],
    chip: Chip,
    values: bool,
    outputs: Iterable[Array | Placeholder],
    pointers: Iterable[Pointer],
    arrivals: Iterable[Arrival],
) -> tuple[GlobalMemory, list[Landing]]:
    """Place a launch's arrays. Nothing is changed until all has been checked."""
    pointers = list(pointers)
    named = dict(arrays)
    for pointer in pointers:
        if named.setdefault(pointer.name, pointer.target) is not pointer.target:
            raise ValueError(f"Two arrays of this launch are called {pointer.name}.")
    for name, array in named.items():
        if values and isinstance(array, Placeholder):
            raise ValueError(f"{name} is a Placeholder, with no values. Launch with values=False.")
    memory = GlobalMemory(named)
    if memory.size > chip.hbm_bytes:
        raise ValueError(
            f"The arrays take {memory.size / 2**30:,.1f} GiB, and the {chip.name} has "
            f"{chip.hbm_bytes / 2**30:.0f} GiB."
        )
    landings = sorted((address_arrival(a, memory) for a in arrivals), key=lambda a: a.time_us)
    poisoned = [memory.find(output) for output in outputs]
    fresh = 2 * sum(region.size for region in poisoned) * values  # a copy is kept for relaunching
    require_room("The outputs", fresh, "Use a smaller shape, or time it with values=False.")
    holders = [memory.find(pointer.holder) for pointer in pointers]
    for region in poisoned + holders:
        if not region.is_writable:
            raise ValueError(f"{region.name} is read-only, but the launch must write to it.")
    for pointer, holder in zip(pointers, holders, strict=True):
        if not 0 <= pointer.offset <= len(holder.bytes) - 8:
            raise ValueError(
                f"A pointer at byte {pointer.offset} does not fit in {holder.name}, which has "
                f"{len(holder.bytes)} bytes."
            )

    for region in poisoned:
        region.is_output = True
        if values:
            region.bytes[:] = POISON
    for pointer, holder in zip(pointers, holders, strict=True):
        address = np.array([memory.find(pointer.name).address], "<u8")
        holder.bytes[pointer.offset : pointer.offset + 8] = address.view(np.uint8)
    for region in memory.regions:
        if region.size <= COPY_EARLY_BYTES:
            memory.keep_first_bytes(region)
    return memory, landings
