"""Who last touched a core's on-chip bytes, and which of those accesses may still be running.

A *footprint* is some evenly spaced rows of bytes, and a *patch* is one footprint in one buffer.
An access may still be running if its event is later than the clock's entry for its pipe.

`PatchHistory` is quick, and serves nearly every kernel. `ByteHistory` gives the same answers, and
takes over on a core that touches the same bytes through very many different footprints.
"""

from collections import defaultdict
from functools import partial
from itertools import chain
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


class PatchHistory:
    """The uses of each patch that this core has touched.

    A write either is ordered after every earlier access that it overlaps, or is reported as a
    race. In both cases, the patches that lie wholly inside it can no longer be in a race. Nor can
    any patch, once every pipe has finished. That keeps the searches short.
    """

    def __init__(self) -> None:
        self.writer: dict[Patch, tuple[int, int]] = {}  # the event and pipe of the last write
        self.readers: dict[Patch, dict[int, int]] = {}  # each pipe's last read since that
        # The patches whose entries in those tables can still be in a race.
        self.written: set[Patch] = set()
        self.read: set[Patch] = set()
        self.settled: set[Patch] = set()  # written, and finished: they matter only for `unwritten`

    def settle(self) -> None:
        """Every pipe now knows that every access so far has finished."""
        self.settled |= self.written
        self.written.clear()
        self.read.clear()

    def clashes(
        self, instruction: Instruction, clock: Clock, event: int | None = None
    ) -> list[PlainClash]:
        """The earlier accesses that could race with `instruction`, whose pipe has `clock`.

        :param event: if the instruction now runs, its event. Its own accesses are then remembered.
        """
        found = []
        for patch, writes in instruction.uses:
            for old in patch.overlaps & self.written:
                write, pipe = self.writer[old]
                if write > clock[pipe]:
                    found.append((write, pipe, old, True, patch, writes))
                if writes and old is not patch and event is not None and patch.covers(old):
                    self.written.remove(old)
            if writes:
                for old in patch.overlaps & self.read:
                    for pipe, read in self.readers[old].items():
                        if read > clock[pipe]:
                            found.append((read, pipe, old, False, patch, True))
                    if event is not None and (old is patch or patch.covers(old)):
                        self.read.remove(old)
        if event is None:
            return found
        for patch, writes in instruction.uses:
            if writes:
                self.written.add(patch)
                self.writer[patch] = event, instruction.pipe
            elif patch in self.read:
                self.readers[patch][instruction.pipe] = event
            else:
                self.read.add(patch)
                self.readers[patch] = {instruction.pipe: event}
        return found

    def written_above(self, limit: int) -> Patch | None:
        """A patch that has been written, and reaches past byte `limit`."""
        above = (patch for patch in chain(self.written, self.settled) if patch.end > limit)
        return max(above, key=self.writer.__getitem__, default=None)

    def unwritten(self, patch: Patch, part: Footprint, since: int) -> Array | None:
        """A mask of the bytes of `part` that were not written at event `since` or later.

        `part` lies within `patch`. The result is None if all its bytes were written.
        """
        written = []
        for old in (patch.overlaps & self.written) | (patch.overlaps & self.settled):
            if self.writer[old][0] >= since:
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
        for patch in so_far.written | so_far.settled:
            event, pipe = so_far.writer[patch]
            self._stamp(patch, pipe, True, event)
        for patch in so_far.read:
            for pipe, event in so_far.readers[patch].items():
                self._stamp(patch, pipe, False, event)

    def settle(self) -> None:
        """Nothing to do: `clashes` already skips a pipe that has finished."""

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
