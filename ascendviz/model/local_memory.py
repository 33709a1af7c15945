"""On-chip memory: UB on a vector core; L1, L0A, L0B and L0C on a cube core.

The cores of one kind run the same code, so they claim the same buffers and make the same calls.
They therefore share one `Layout`, in which each call is decoded only once. Each core has a *row*
of the layout: its own bytes, and its own entry in every list that describes a buffer.
"""

from collections.abc import Hashable
from itertools import accumulate
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.buffers import Buffer, BufferState
from ascendviz.model.findings import BadArgument, Fault, Kind
from ascendviz.model.patches import Patches
from ascendviz.model.record import Extent

POISON = 0xFF  # NaN in every float type, -1 in every signed integer type
UNNAMED = "LocalTensor"


def bases(capacities: dict[str, int]) -> dict[str, int]:
    """Where each memory starts in a core's row. UB is first, so its addresses are the chip's."""
    return dict(zip(capacities, accumulate(capacities.values(), initial=0), strict=False))


class Layout:
    """The on-chip memory of all the vector cores, or of all the cube cores."""

    def __init__(self, capacities: dict[str, int], is_cube: bool, rows: int, values: bool) -> None:
        # In a mixed kernel both kinds of core may run the same set-up, so each can claim a
        # buffer in any memory. But it has bytes only for its own.
        self.capacities, self.bases, self.rows = capacities, bases(capacities), rows
        ub_bytes = capacities["UB"]
        self.own = slice(ub_bytes, sum(capacities.values())) if is_cube else slice(0, ub_bytes)
        self.bytes = np.empty((rows, self.own.stop), np.uint8)
        # Where values=False has left values out. With values it is not used, and has no size.
        self.skipped = np.zeros((rows, 0 if values else self.own.stop), bool)
        self.sums: list[Any] = [None] * rows  # the register in which V leaves a sum for S
        self.free_rows = list(reversed(range(rows)))
        self.decoded: dict[Hashable, Any] = {}  # what each call came to, by its arguments
        self.patches = Patches()
        self._buffers: dict[Extent, Buffer] = {}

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

    def release(self) -> None:
        """Break the cycles between its objects, so that its arrays are freed at once."""
        self.patches.release()
        for buffer in self._buffers.values():
            buffer.tensors.clear()
        self.decoded.clear()


class LocalMemory:
    """One core's row of a layout."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.row = layout, layout.free_rows.pop()
        self.bytes, self.skipped = layout.bytes[self.row], layout.skipped[self.row]
        self.bytes[layout.own] = POISON  # so that using fresh memory shows in the results
        self.skipped[layout.own] = False
        self.buffers: dict[int, Buffer] = {}  # those that this core has claimed, by identity
        self.ub_top = 0  # where the highest buffer in UB ends

    @property
    def has_queues(self) -> bool:
        """Whether any of its buffers belongs to a queue."""
        return any(buffer.route for buffer in self.buffers.values())

    def claim(self, buffers: list[Buffer]) -> None:
        """Take buffers into use. What an earlier block left in this row does not count."""
        for buffer in buffers:
            if id(buffer) not in self.buffers:
                self.buffers[id(buffer)] = buffer
                buffer.renewed[self.row] = 0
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

    def release(self) -> None:
        """Give the row to the next block."""
        self.layout.free_rows.append(self.row)
