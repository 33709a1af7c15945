"""A buffer of on-chip memory, as all the cores of one kind share it (see `local_memory`)."""

from collections.abc import Hashable
from enum import Enum
from typing import Any

from ascendviz.model.record import Extent


class BufferState(Enum):
    """What a queue is doing with a buffer. The value says when a use of it was wrong."""

    HELD = "while the kernel holds it"  # the only state in which it may be used
    FREE = "after `free_tensor`"
    QUEUED = "between its `enque` and its `deque`"


class Buffer:
    """A piece of on-chip memory that a kernel has claimed."""

    __slots__ = ("end", "extent", "renewed", "route", "start", "state", "tensors")

    def __init__(self, extent: Extent, rows: int) -> None:
        self.extent = extent
        self.start, self.end = extent.start, extent.start + extent.size
        self.route: tuple[int, ...] = ()  # in a queue: the pipe that fills it, and its user
        self.tensors: dict[Hashable, Any] = {}  # its views, by type and place
        self.renewed = [0] * rows  # what was written before this event no longer counts
        self.state = [BufferState.HELD] * rows

    @property
    def family(self) -> tuple[str, str, int]:
        """What it has in common with the other buffers of its queue."""
        return self.extent.name, self.extent.position, self.extent.size
