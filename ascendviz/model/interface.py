"""What a core can see of the machine around it. `machine.Machine` is the one implementation."""

from collections.abc import Callable
from typing import Any, Protocol

from ascendviz.chip import Chip
from ascendviz.model.cache import CacheLog
from ascendviz.model.cross_core import CrossCore
from ascendviz.model.findings import Findings
from ascendviz.model.global_memory import GlobalMemory
from ascendviz.model.polled_flags import PolledFlags
from ascendviz.model.record import Op, Record
from ascendviz.model.reordering import Reordering
from ascendviz.model.roster import Roster


class Machine(Protocol):
    """Cores are named by their numbers in the record. Times are in cycles."""

    chip: Chip
    roster: Roster
    memory: GlobalMemory
    record: Record
    findings: Findings
    cross_core: CrossCore
    polled_flags: PolledFlags
    cache_log: CacheLog
    shared: dict[object, Any]  # what a library call keeps for all the cores of a launch
    reordering: Reordering | None  # only in a replay
    kernel_type: str | None  # as the kernel declares it, if it does
    has_queues: bool  # whether any core that has ended had a queue
    now: float
    next_arrival: float  # when another device next writes to GM

    def block(self, core: int, is_ready: Callable[[], object], awaited: object) -> None:
        """Run other cores until `is_ready`. If that never comes, `awaited` explains the hang."""

    def give_way(self, core: int, time: float) -> None:
        """Let everything that is due before `time` happen first."""

    def grant_instructions(self, core: int) -> int:
        """How many more instructions the core may issue before it must ask again."""

    def is_dropped(self, op: Op, site: int) -> bool:
        """Whether this launch knocks out a synchronisation."""

    def variable_name(self, core: int, thing: object) -> str | None:
        """What the kernel calls a queue, a buffer or a tensor."""

    def loop_state(self, core: int) -> object | None:
        """A copy of the kernel's variables: see `FrontEnd.loop_state`."""
