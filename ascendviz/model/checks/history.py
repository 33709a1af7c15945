"""Who last touched a core's on-chip bytes, and which of those accesses may still be running.

`PatchHistory` is quick, and serves nearly every kernel. `ByteHistory` gives the same answers, and
takes over on a core that touches the same bytes through very many different footprints.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.clock import Clock
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction
from ascendviz.model.local_memory import Layout, Patch
from ascendviz.model.record import NONE


class Clash(NamedTuple):
    """An earlier access that shares bytes with a new one, and is not known to have finished."""

    event: int
    pipe: int
    patch: Patch
    wrote: bool
    new_patch: Patch
    new_writes: bool


# A tuple of a `Clash`'s fields. Auto-sync meets one at most instructions, and these are cheaper.
PlainClash = tuple[int, int, Patch, bool, Patch, bool]


class PatchHistory:
    """The history that the patches themselves hold, in this core's row."""

    def __init__(self, row: int) -> None:
        self.row = row

    def clashes(self, instruction: Instruction, clock: Clock) -> list[PlainClash]:
        """The accesses that `instruction` could overtake, on a pipe that has `clock`."""
        row = self.row
        found = []
        for patch in instruction.reads:
            for old in patch.overlaps:
                if old.writer[row] > clock[old.writer_pipe[row]]:
                    found.append((old.writer[row], old.writer_pipe[row], old, True, patch, False))
        for patch in instruction.writes:
            for old in patch.overlaps:
                if old.writer[row] > clock[old.writer_pipe[row]]:
                    found.append((old.writer[row], old.writer_pipe[row], old, True, patch, True))
                if readers := old.readers[row]:
                    for pipe, reader in readers.items():
                        if reader > clock[pipe]:
                            found.append((reader, pipe, old, False, patch, True))
        return found

    def add(self, instruction: Instruction, pipe: int, event: int) -> None:
        row = self.row
        for patch in instruction.reads:
            if readers := patch.readers[row]:
                readers[pipe] = event
            else:
                patch.readers[row] = {pipe: event}
        for patch in instruction.writes:
            patch.writer[row] = patch.filled[row] = event
            patch.writer_pipe[row] = pipe
            patch.readers[row] = None

    def unwritten(self, patch: Patch, part: Footprint, since: int) -> Array | None:
        """Which bytes of `part` nothing has written since an event, or None if there are none."""
        written = [old.footprint for old in patch.overlaps if old.writer[self.row] >= since]
        for old in written:
            if old == part or (old.rows == 1 and old.offset <= part.offset and part.end <= old.end):
                return None
        low = min(footprint.offset for footprint in [part, *written])
        high = max(footprint.end for footprint in [part, *written])
        is_missing = np.ones(high - low, bool)
        for old in written:
            old.view(is_missing, -low)[:] = False
        missing = part.view(is_missing, -low)
        return missing if missing.any() else None


class ByteHistory:
    """For each byte, a stamp of the last write and of the last read of each pipe.

    A stamp holds the event in its high half and the patch's number in its low half, so the
    largest stamp is the latest access.
    """

    def __init__(self, layout: Layout, row: int) -> None:
        """Take over what the patches know."""
        self.row, self._patches = row, layout.patches
        blank = partial(np.full, layout.own.stop, NONE, np.int64)
        self._stamps: dict[tuple[int, bool], Array] = defaultdict(blank)  # by pipe and "wrote"
        self._latest: dict[tuple[int, bool], int] = defaultdict(int)
        for patch in layout.patches:
            if patch.writer[row] != NONE:
                self._stamp(patch, patch.writer_pipe[row], True, patch.writer[row])
            for pipe, reader in (patch.readers[row] or {}).items():
                self._stamp(patch, pipe, False, reader)

    def _stamp(self, patch: Patch, pipe: int, wrote: bool, event: int) -> None:
        stamps = patch.footprint.view(self._stamps[pipe, wrote])
        np.maximum(stamps, event << 32 | patch.number, out=stamps)
        self._latest[pipe, wrote] = max(event, self._latest[pipe, wrote])

    def clashes(self, instruction: Instruction, clock: Clock) -> list[PlainClash]:
        found = []
        for (pipe, wrote), stamps in self._stamps.items():
            if self._latest[pipe, wrote] <= clock[pipe]:
                continue
            touched = [(patch, True) for patch in instruction.writes]
            touched += [(patch, False) for patch in instruction.reads if wrote]
            for patch, writes in touched:
                event, number = divmod(int(patch.footprint.view(stamps).max()), 1 << 32)
                if event > clock[pipe]:
                    found.append((event, pipe, self._patches[number], wrote, patch, writes))
        return found

    def add(self, instruction: Instruction, pipe: int, event: int) -> None:
        for patch in instruction.reads:
            self._stamp(patch, pipe, False, event)
        for patch in instruction.writes:
            self._stamp(patch, pipe, True, event)
            patch.filled[self.row] = event

    def unwritten(self, patch: Patch, part: Footprint, since: int) -> Array | None:
        missing = np.ones((part.rows, part.length), bool)
        for (_, wrote), stamps in self._stamps.items():
            if wrote:
                missing &= part.view(stamps) < since << 32
        return missing if missing.any() else None


History = PatchHistory | ByteHistory
