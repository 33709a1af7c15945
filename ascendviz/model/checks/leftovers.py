"""Following leftovers: on-chip bytes that hold whatever an earlier kernel left there.

Kernels often round a tail up to whole blocks, and calculate on lanes that nothing has written.
That is harmless while the results stay in UB. So an element-wise instruction only passes a *mark*
from its sources to its destination. A finding is made when a marked element reaches any other
instruction: a store to GM, a reduction, or the scalar unit.

There is one mark for each bit, because a comparison packs eight lanes into a byte.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.buffers import Buffer
from ascendviz.model.checks.history import History
from ascendviz.model.findings import Findings, Kind, Words
from ascendviz.model.instruction import Input, Instruction
from ascendviz.model.local_memory import LocalMemory
from ascendviz.model.patches import Patch
from ascendviz.model.record import NONE, Record

MARKED = 0xFF
_REMEDIES = {
    "UB": "Use only the elements that were written, or fill it first with `asc.duplicate`.",
    "L0C": "Give a sum's first `mmad` `cmatrix_init_val=True`, and read only what `mmad` wrote.",
}
_REMEDY_FOR_OPERANDS = "Check the sizes and strides of its load."


class Origin(NamedTuple):
    """The instruction that first met some leftovers, and what to say of it."""

    event: int
    buffer: Buffer
    message: str
    remedy: str


class Leftovers:
    """The marks of one core."""

    def __init__(self, core: int, memory: LocalMemory, record: Record, findings: Findings) -> None:
        self._core, self._memory, self._row = core, memory, memory.row
        self._record, self._findings = record, findings
        self._marks: Array | None = None  # most kernels never need them
        self._last_marked = NONE  # what was known to hold data before this event may not now
        self._filled: dict[Patch, int] = {}  # an event at which each was known to hold data
        self._origins: dict[Buffer, Origin] = {}

    def check(self, instruction: Instruction, event: int, history: History) -> None:
        """Look at an instruction's sources, before its writes enter the history."""
        row, origin = self._row, None
        for source in instruction.inputs:
            patch = source.patch
            filled = self._filled.get(patch, NONE)
            if filled < patch.buffer.renewed[row] or filled <= self._last_marked:
                found = self._find(instruction, source, event, history)
                origin = origin or found
        if instruction.writes_leftovers:
            origin = _padding_origin(instruction, event)
        if origin and instruction.flow:
            instruction.flow(row, self._all_marks())
            self._last_marked = event
            self._origins.update((patch.buffer, origin) for patch in instruction.writes)
            return
        if origin:
            self._report(instruction, event, origin)
        for patch in instruction.writes:
            self._filled[patch] = event
            if self._marks is not None:
                patch.footprint.view(self._marks)[:] = 0

    def _all_marks(self) -> Array:
        if self._marks is None:
            self._marks = np.zeros_like(self._memory.bytes)
        return self._marks

    def _find(
        self, instruction: Instruction, source: Input, event: int, history: History
    ) -> Origin | None:
        """Where the leftovers in one source come from, if it has any."""
        patch, buffer = source.patch, source.patch.buffer
        if patch.spills:  # that fault has its own finding, and so has a truncated copy
            return None
        missing = history.unwritten(patch, source.footprint, buffer.renewed[self._row])
        is_marked = self._marks is not None and source.footprint.view(self._marks).any()
        if missing is None and not is_marked:
            self._filled[patch] = event
            return None
        if self._findings.get(Kind.TRUNCATED_COPY, buffer.family):
            return None
        if missing is not None:
            source.footprint.view(self._all_marks())[missing] = MARKED
            return _unwritten_origin(instruction, source, missing, event)
        # Buffers placed by hand may overlap, so the marks can be another buffer's.
        return self._origins.get(buffer) or next(reversed(self._origins.values()), None)

    def _report(self, instruction: Instruction, event: int, origin: Origin) -> None:
        sites = [self._record.site_of(origin.event), self._record.site_of(event)]
        words = partial(self._describe, instruction, event, origin)
        events = tuple(dict.fromkeys([origin.event, event]))
        about = [origin.buffer.family]
        self._findings.add(Kind.UNINITIALISED, sites, [self._core], words, events, about=about)

    def _describe(self, instruction: Instruction, event: int, origin: Origin) -> Words:
        if origin.event == event:
            return f"{origin.message} It holds leftovers.", origin.remedy
        site = self._record.sites[self._record.site_of(event)]
        reach = f"The leftovers there reach `{instruction.op.name}` at {site}."
        return f"{origin.message} {reach}", origin.remedy


def _unwritten_origin(
    instruction: Instruction, source: Input, missing: Array, event: int
) -> Origin:
    row, column = divmod(int(missing.argmax()), source.footprint.length)
    length = int(np.append(missing[row, column:], False).argmin())
    start = source.footprint.offset + row * source.footprint.pitch + column
    extent = source.patch.buffer.extent
    message = (
        f"`{instruction.op.name}` reads {extent.elements(start, start + length, source.itemsize)}, "
        f"which nothing has written since the buffer was allocated."
    )
    remedy = _REMEDIES.get(extent.memory, _REMEDY_FOR_OPERANDS)
    return Origin(event, source.patch.buffer, message, remedy)


def _padding_origin(instruction: Instruction, event: int) -> Origin:
    buffer = instruction.writes[0].buffer
    message = (
        f"`{instruction.op.name}` pads {buffer.extent.name} with `is_pad=False`, which leaves the "
        f"padding undefined."
    )
    return Origin(event, buffer, message, "Set `is_pad=True`, or do not use the padding.")
