"""Everything that a run depends on, kept so that it can be launched again."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from ascendviz._support.room import require_room
from ascendviz._support.types import Array
from ascendviz.chip import LIMITS, Chip, load_chip
from ascendviz.model.arrivals import Arrival, Landing, address_arrival
from ascendviz.model.core import Core
from ascendviz.model.front_end import FrontEnd
from ascendviz.model.global_memory import GlobalMemory, Placeholder, Pointer, StoredPointer
from ascendviz.model.record import Site
from ascendviz.model.roster import CORES_PER_BLOCK, Roster

MAX_INSTRUCTIONS = 2_000_000
POINTER_BYTES = 8


@dataclass(frozen=True)
class Launch:
    """A kernel with its arguments and options."""

    front_end: FrontEnd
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
    make_core: Callable[..., Core] = Core  # a relaunch that watches a core has its own kind

    def __post_init__(self) -> None:
        drop = [self.drop] if isinstance(self.drop, str) else self.drop
        object.__setattr__(self, "drop", frozenset(drop))
        object.__setattr__(self, "chip", load_chip(self.chip))
        if not self.roster.at_once(self.chip):
            raise ValueError(
                f"A block of this kernel needs {self.roster.vectors_per_block} vector cores, and "
                f"the chip has {self.chip.vector_cores}."
            )

    @property
    def site(self) -> Site:
        """Where the kernel is defined."""
        return self.front_end.site

    def afresh(self, **changes: Any) -> "Launch":
        """The same launch, on new arrays that hold what its arrays held at the start."""
        memory = self.memory.as_at_the_start()
        landings = [landing.moved_to(memory) for landing in self.landings]
        return replace(self, memory=memory, landings=landings, **changes)


def roster_for(front_end: FrontEnd, blocks: int) -> Roster:
    """The cores that run a kernel. One that declares no type runs on vector cores."""
    if not isinstance(blocks, Integral) or not 1 <= blocks <= LIMITS.blocks:
        raise ValueError(f"A launch takes 1 to {LIMITS.blocks:,} blocks, not {blocks!r}.")
    return Roster(int(blocks), *CORES_PER_BLOCK[front_end.kernel_type or "AIV_ONLY"])


def prepare_memory(
    arrays: dict[str, Array | Placeholder],
    chip: Chip,
    values: bool,
    outputs: Iterable[Array | Placeholder],
    pointers: Iterable[Pointer],
    arrivals: Iterable[Arrival],
) -> tuple[GlobalMemory, list[Landing]]:
    """Place a launch's arrays. Nothing is changed until all has been checked."""
    pointers = list(pointers)
    memory = GlobalMemory(_all_arrays(arrays, pointers, values))
    if memory.size > chip.hbm_bytes:
        raise ValueError(
            f"The arrays take {memory.size / 2**30:,.1f} GiB, and the {chip.name} has "
            f"{chip.hbm_bytes / 2**30:.0f} GiB."
        )
    landings = [address_arrival(arrival, memory) for arrival in arrivals]
    poisoned = [memory.find(output) for output in outputs]
    if values:
        size = 2 * sum(region.size for region in poisoned)  # a relaunch needs as much again
        require_room("The outputs", size, "Use a smaller shape, or time it with values=False.")
    stored = [_stored(pointer, memory) for pointer in pointers]
    for region in poisoned + [memory.regions[pointer.holder] for pointer in stored]:
        if not region.is_writable:
            raise ValueError(f"{region.name} is read-only, but the launch must write to it.")

    memory.start(poisoned, stored, fill_outputs=values)
    return memory, sorted(landings, key=lambda landing: landing.time_us)


def _all_arrays(
    arguments: dict[str, Array | Placeholder], pointers: list[Pointer], values: bool
) -> dict[str, Array | Placeholder]:
    arrays = dict(arguments)
    for pointer in pointers:
        if arrays.setdefault(pointer.name, pointer.target) is not pointer.target:
            raise ValueError(f"Two arrays of this launch are called {pointer.name}.")
    for name, array in arrays.items():
        if values and isinstance(array, Placeholder):
            raise ValueError(f"{name} is a Placeholder, with no values. Launch with values=False.")
    return arrays


def _stored(pointer: Pointer, memory: GlobalMemory) -> StoredPointer:
    holder = memory.find(pointer.holder)
    if not 0 <= pointer.offset <= len(holder.bytes) - POINTER_BYTES:
        raise ValueError(
            f"A pointer at byte {pointer.offset} does not fit in {holder.name}, which has "
            f"{len(holder.bytes)} bytes."
        )
    return StoredPointer(holder.number, pointer.offset, memory.find(pointer.name).number)
