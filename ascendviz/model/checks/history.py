"""Who last touched a core's on-chip bytes, and which of those accesses may still be running.

A *footprint* is some evenly spaced rows of bytes, and a *patch* is one footprint in one buffer.
An access may still be running if its event is later than the clock's entry for its pipe.

`PatchHistory` is quick, and serves nearly every kernel. `ByteHistory` gives the same answers, and
takes over on a core that touches the same bytes through very many different footprints.
"""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.clock import Clock
from ascendviz.model.footprint import Footprint, joined
from ascendviz.model.instruction import Instruction
from ascendviz.model.local_memory import Layout
from ascendviz.model.patches import Patch
from ascendviz.model.record import NONE


class Clash(NamedTuple):
    """An earlier access that shares bytes with a new one, and is not known to have finished."""

    event: int
    pipe: int
    patch: Patch
    wrote: bool
    new_patch: Patch
    new_writes: bool


# A `Clash`'s fields as a plain tuple, which is quicker to make. With auto-sync, most instructions
# have a clash, because the kernel leaves its barriers out.
PlainClash = tuple[int, int, Patch, bool, Patch, bool]


class _Uses:
    """A patch's last write, and the reads since."""

    __slots__ = ("readers", "writer", "writer_pipe")

    def __init__(self) -> None:
        self.writer, self.writer_pipe = NONE, 0
        self.readers: dict[int, int] = {}  # the last event of each pipe


class PatchHistory:
    """The uses of each patch that this core has touched.

    A write either is ordered after every earlier access that it overlaps, or is reported as a
    race. In both cases, the patches that lie wholly inside it can be forgotten. That keeps the
    table short.
    """

    def __init__(self) -> None:
        self.uses: dict[Patch, _Uses] = {}
        self._live: set[Patch] = set()  # the keys of `uses`

    def clashes(
        self, instruction: Instruction, clock: Clock, event: int | None = None
    ) -> list[PlainClash]:
        """The earlier accesses that could race with `instruction`, whose pipe has `clock`.

        :param event: if the instruction now runs, its event. Its own accesses are then remembered.
        """
        found = []
        for patch, writes in instruction.uses:
            for old in patch.overlaps & self._live:
                uses = self.uses[old]
                if uses.writer > clock[uses.writer_pipe]:
                    found.append((uses.writer, uses.writer_pipe, old, True, patch, writes))
                if not writes:
                    continue
                for pipe, read in uses.readers.items():
                    if read > clock[pipe]:
                        found.append((read, pipe, old, False, patch, True))
                if old is not patch and event is not None and patch.covers(old):
                    self._live.remove(old)
                    del self.uses[old]
        if event is None:
            return found
        for patch, writes in instruction.uses:
            if patch not in self._live:
                self._live.add(patch)
                self.uses[patch] = _Uses()
            uses = self.uses[patch]
            if writes:
                uses.writer, uses.writer_pipe, uses.readers = event, instruction.pipe, {}
            else:
                uses.readers[instruction.pipe] = event
        return found

    def written_above(self, limit: int) -> Patch | None:
        """A patch that has been written, and reaches past byte `limit`."""
        written = (patch for patch, uses in self.uses.items() if uses.writer != NONE)
        return next((patch for patch in written if patch.footprint.end > limit), None)

    def unwritten(self, patch: Patch, part: Footprint, since: int) -> Array | None:
        """A mask of the bytes of `part` that were not written at event `since` or later.

        `part` lies within `patch`. The result is None if all its bytes were written.
        """
        written = []
        for old in patch.overlaps & self._live:
            if self.uses[old].writer >= since:
                if old is patch or old.covers(patch):
                    return None
                written.append(old)
        # Often it was written in a few pieces that lie end to end.
        for start, end in joined([(old.start, old.end) for old in written if old.is_solid]):
            if start <= patch.start and patch.end <= end:
                return None
        low = min(each.start for each in [patch, *written])
        high = max(each.end for each in [patch, *written])
        is_missing = np.ones(high - low, bool)
        for old in written:
            old.footprint.view(is_missing, -low)[:] = False
        missing = part.view(is_missing, -low)
        return missing if missing.any() else None


class ByteHistory:
    """For each byte, a stamp of the last write and of the last read of each pipe.

    A *stamp* is an int64, with the event in its high 32 bits and the patch's number in its low 32
    bits. So the largest stamp is the latest access. The methods do what `PatchHistory`'s do.
    """

    def __init__(self, layout: Layout, so_far: PatchHistory) -> None:
        self._patches = layout.patches.by_number
        blank = partial(np.full, layout.own.stop, NONE, np.int64)
        self._stamps: dict[tuple[int, bool], Array] = defaultdict(blank)  # by pipe and "wrote"
        self._latest: dict[tuple[int, bool], int] = defaultdict(int)  # the last event in each
        for patch, uses in so_far.uses.items():
            if uses.writer != NONE:
                self._stamp(patch, uses.writer_pipe, True, uses.writer)
            for pipe, event in uses.readers.items():
                self._stamp(patch, pipe, False, event)

    def _stamp(self, patch: Patch, pipe: int, wrote: bool, event: int) -> None:
        stamps = patch.footprint.view(self._stamps[pipe, wrote])
        np.maximum(stamps, event << 32 | patch.number, out=stamps)
        self._latest[pipe, wrote] = max(event, self._latest[pipe, wrote])

    def clashes(
        self, instruction: Instruction, clock: Clock, event: int | None = None
    ) -> list[PlainClash]:
        found = []
        for (pipe, wrote), stamps in self._stamps.items():
            if self._latest[pipe, wrote] <= clock[pipe]:
                continue
            for patch, writes in instruction.uses:
                if not (wrote or writes):
                    continue
                last, number = divmod(int(patch.footprint.view(stamps).max()), 1 << 32)
                if last > clock[pipe]:
                    found.append((last, pipe, self._patches[number], wrote, patch, writes))
        if event is not None:
            for patch, writes in instruction.uses:
                self._stamp(patch, instruction.pipe, writes, event)
        return found

    def written_above(self, limit: int) -> Patch | None:
        writes = (stamps[limit:].max() for (_, wrote), stamps in self._stamps.items() if wrote)
        latest = int(max(writes, default=NONE))
        return None if latest == NONE else self._patches[latest % (1 << 32)]

    def unwritten(self, patch: Patch, part: Footprint, since: int) -> Array | None:
        missing = np.ones((part.rows, part.length), bool)
        for (_, wrote), stamps in self._stamps.items():
            if wrote:
                missing &= part.view(stamps) < since << 32
        return missing if missing.any() else None


History = PatchHistory | ByteHistory
