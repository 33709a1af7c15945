"""On-chip memory: UB on a vector core; L1, L0A, L0B and L0C on a cube core.

The cores of one kind run the same code, so they claim the same buffers and make the same calls.
They therefore share one `Layout`, in which each call is decoded only once. Each core has a *row*
of the layout: its own bytes, and its own entry in every list that describes a buffer or a patch.
"""

from collections import defaultdict
from collections.abc import Hashable
from enum import Enum
from itertools import accumulate, chain
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.findings import BadArgument, Fault, Kind
from ascendviz.model.footprint import Footprint
from ascendviz.model.record import NONE, Extent

POISON = 0xFF  # NaN in every float type, -1 in every signed integer type
UNNAMED = "LocalTensor"
MOST_STACKED = 256  # how many linked patches may cover one byte: see `Layout.patch`
_BUCKET_BYTES = 1024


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


class Patch:
    """One footprint in one buffer, with its last write and the reads since, on each core.

    A kernel touches the same few footprints again and again, so this is much quicker than
    keeping a history for each byte.
    """

    __slots__ = (
        "buffer",
        "filled",
        "footprint",
        "number",
        "overlaps",
        "readers",
        "writer",
        "writer_pipe",
    )

    def __init__(self, number: int, buffer: Buffer, footprint: Footprint, rows: int) -> None:
        self.number, self.buffer, self.footprint = number, buffer, footprint
        self.overlaps: list[Patch] = []  # those that share a byte with it, itself included
        self.writer = [NONE] * rows
        self.writer_pipe = [0] * rows
        self.readers: list[dict[int, int] | None] = [None] * rows  # the last read of each pipe
        self.filled = [NONE] * rows  # an event at which all its bytes were known to hold data

    @property
    def spills(self) -> bool:
        """Whether it reaches outside its buffer."""
        return self.footprint.offset < self.buffer.start or self.footprint.end > self.buffer.end


def bases(capacities: dict[str, int]) -> dict[str, int]:
    """Where each memory starts in a core's row. UB is first, so its addresses are the chip's."""
    return dict(zip(capacities, accumulate(capacities.values(), initial=0), strict=False))


class Layout:
    """The on-chip memory of all the vector cores, or of all the cube cores."""

    def __init__(self, capacities: dict[str, int], is_cube: bool, rows: int) -> None:
        # In a mixed kernel both kinds of core may run the same set-up, so each can claim a
        # buffer in any memory. But it has bytes only for its own.
        self.capacities, self.bases, self.rows = capacities, bases(capacities), rows
        ub_bytes = capacities["UB"]
        self.own = slice(ub_bytes, sum(capacities.values())) if is_cube else slice(0, ub_bytes)
        self.bytes = np.empty((rows, self.own.stop), np.uint8)
        self.skipped = np.zeros(self.bytes.shape, bool)  # where values=False left values out
        self.sums: list[Any] = [None] * rows  # the register in which V leaves a sum for S
        self.free_rows = list(reversed(range(rows)))
        self.decoded: dict[Hashable, Any] = {}  # what each call came to, by its arguments
        self.patches: list[Patch] = []
        self._buffers: dict[Extent, Buffer] = {}
        self._patch_at: dict[tuple[Buffer, Footprint], Patch] = {}
        self._buckets: dict[int, list[Patch]] = defaultdict(list)  # linked patches, by address

    def buffers(self, extents: list[Extent]) -> list[Buffer]:
        """The buffers at `extents`, which lie back to back, counted from their memory's start."""
        first, memory = extents[0], extents[0].memory
        if memory not in self.capacities:
            raise BadArgument(
                f"{first.position} is in {memory}, which only a cube core has.",
                "Give the kernel a type with cube cores, such as `asc.KernelType.MIX_AIC_1_2`.",
            )
        base = self.bases[memory]
        placed = [extent._replace(start=base + extent.start) for extent in extents]
        for extent in placed:
            if extent not in self._buffers:
                self._buffers[extent] = Buffer(extent, self.rows)
        return [self._buffers[extent] for extent in placed]

    def view(
        self, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], of: Array | None = None
    ) -> Array:
        """The same bytes of every core, in `bytes` or `skipped`. The first axis is the row."""
        table = self.bytes if of is None else of
        return np.ndarray(
            (self.rows, *shape), table.dtype, table, offset, (self.own.stop, *strides)
        )

    def patch(self, buffer: Buffer, footprint: Footprint) -> Patch:
        """The patch for `footprint`, linked to every other that shares a byte with it.

        Thousands of patches on the same bytes would need millions of links. So past a limit, a
        new patch gets none, and a core that uses it keeps its history byte by byte.
        """
        patch = self._patch_at.get((buffer, footprint))
        if patch is None:
            patch = Patch(len(self.patches), buffer, footprint, self.rows)
            self.patches.append(patch)
            self._patch_at[buffer, footprint] = patch
            if not self._is_crowded(footprint.offset):
                self._link(patch)
        return patch

    def _is_crowded(self, address: int) -> bool:
        near, byte = self._buckets[address // _BUCKET_BYTES], Footprint(address, 1)
        if len(near) < MOST_STACKED:
            return False
        return sum(byte.overlaps(other.footprint) for other in near) >= MOST_STACKED

    def _link(self, patch: Patch) -> None:
        footprint = patch.footprint
        numbers = range(footprint.offset // _BUCKET_BYTES, (footprint.end - 1) // _BUCKET_BYTES + 1)
        buckets = [self._buckets[number] for number in numbers]
        patch.overlaps.append(patch)
        for other in dict.fromkeys(chain.from_iterable(buckets)):
            if footprint.overlaps(other.footprint):
                other.overlaps.append(patch)
                patch.overlaps.append(other)
        for bucket in buckets:
            bucket.append(patch)

    def release(self) -> None:
        """Break the cycles between its objects, so that its arrays are freed at once."""
        for patch in self.patches:
            patch.overlaps.clear()
        for buffer in self._buffers.values():
            buffer.tensors.clear()
        self.decoded.clear()


class LocalMemory:
    """One core's row of a layout."""

    def __init__(self, layout: Layout, first_event: int) -> None:
        self.layout, self.row = layout, layout.free_rows.pop()
        self.bytes, self.skipped = layout.bytes[self.row], layout.skipped[self.row]
        self.bytes[layout.own] = POISON  # so that using fresh memory shows in the results
        self.buffers: dict[int, Buffer] = {}  # those that this core has claimed, by identity
        self.ub_top = 0  # where the highest buffer in UB ends
        self._first_event = first_event

    def claim(self, buffers: list[Buffer]) -> None:
        """Take buffers into use. What an earlier block left in this row does not count."""
        for buffer in buffers:
            if id(buffer) not in self.buffers:
                self.buffers[id(buffer)] = buffer
                buffer.renewed[self.row] = self._first_event
                buffer.state[self.row] = BufferState.HELD
                if buffer.start < self.layout.capacities["UB"]:
                    self.ub_top = max(self.ub_top, buffer.end)
        self._check_room(buffers)  # only now, so that a picture of the run shows them too

    def _check_room(self, buffers: list[Buffer]) -> None:
        first = buffers[0].extent
        base, capacity = self.layout.bases[first.memory], self.layout.capacities[first.memory]
        if (excess := buffers[-1].end - base - capacity) > 0:
            raise Fault(
                Kind.BUFFER_OVERFLOW,
                f"{first.name} needs {len(buffers)} x {first.size:,} bytes from byte "
                f"{first.start - base:,} of {first.memory}, which holds {capacity:,}: "
                f"{excess:,} too many.",
                "Use smaller tiles or fewer buffers.",
            )

    def release(self, had_values: bool) -> None:
        """Give the row to the next block."""
        if not had_values:
            self.skipped[self.layout.own] = False
        self.layout.free_rows.append(self.row)
