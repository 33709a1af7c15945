"""Flags that a kernel makes by hand: one core stores a word in GM, and another polls it.

Such a flag orders two cores, as a cross-core flag does. The model accepts one only if:

- some core has slept in the loop that copies it in (see `checks.loops`);
- the scalar unit has read it in that loop, and it was not zero;
- a plain copy of at most one block stored it;
- the core has seen no flag at that address before. A second one could overwrite the first unseen.

The reader then knows what the writer knew to be finished when its copy started.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.clock import Clock
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import GlobalMemory
from ascendviz.model.record import Mode, Op, Record, S

_COLUMNS = ["event", "core", "pipe", "mode", "region", *Footprint._fields]


class Copy(NamedTuple):
    """A row of the record's accesses to GM."""

    row: int
    event: int
    core: int
    pipe: int
    mode: int
    region: int
    footprint: Footprint


class Sighting(NamedTuple):
    """A core has seen a flag."""

    core: int
    load: int  # the event that copied it in
    store: int  # the event that stored it


class PolledFlags:
    """The polling loops of a launch, and the flags that they have seen."""

    def __init__(self, record: Record, memory: GlobalMemory) -> None:
        self._record, self._memory = record, memory
        self.sites: set[int] = set()  # the lines of the loops
        self.sightings: list[Sighting] = []
        self._polls: set[tuple[int, int, Footprint]] = set()  # the site and place of their loads
        self._seen: set[tuple[int, int]] = set()  # a core and a flag's address
        self._rows_read = 0
        self._last_copy: dict[int, Copy] = {}  # by core
        self._small_stores: dict[int, Copy] = {}  # the last one that starts at each address

    def note_loop(self, core: int, first_event: int, first_access: int) -> None:
        """What a core has done since these rows of the record is a polling loop."""
        events = self._record.events()[first_event:]
        self.sites.update(events["site"][events["core"] == core].tolist())
        for copy in self._copies(first_access):
            if copy.core == core and copy.mode == Mode.READ:
                self._polls.add(self._site_and_place(copy))

    def see(self, core: int, address: int) -> Copy | None:
        """A loop has read a word that is not zero at this address of UB. Returns its store, if
        the word is a new flag."""
        self._read_new_rows()
        load = self._last_copy.get(core)
        if load is None or self._site_and_place(load) not in self._polls:
            return None
        source = self._source_of(load, address)
        if source is None:
            return None
        for start in range(source, source - BLOCK_BYTES, -1):
            store = self._small_stores.get(start)
            if store and source < start + store.footprint.length and store.event < load.event:
                if (core, start) in self._seen:
                    return None
                self._seen.add((core, start))
                self.sightings.append(Sighting(core, load.event, store.event))
                return store
        return None

    def known_and_done(self, store: Copy) -> tuple[Clock, float]:
        """What was certain to have finished when a store started, and when the store ended."""
        clock: Clock = self._record.accesses()["clock"][store.row].tolist()
        event = self._record.events()[store.event]
        return clock, float(event["end"]) + self._record.ops[event["op"]].latency

    def polling_events(self) -> Array:
        """The event of every load that a polling loop has made."""
        polls = (copy for copy in self._copies(0) if self._site_and_place(copy) in self._polls)
        return np.array([copy.event for copy in polls], int)

    def _copies(self, first_row: int) -> Iterator[Copy]:
        rows = self._record.accesses()[first_row:][_COLUMNS].tolist()
        for row, (event, core, pipe, mode, region, *shape) in enumerate(rows, first_row):
            if pipe != S:
                yield Copy(row, event, core, pipe, mode, region, Footprint(*shape))

    def _site_and_place(self, copy: Copy) -> tuple[int, int, Footprint]:
        return self._record.site_of(copy.event), copy.region, copy.footprint

    def _read_new_rows(self) -> None:
        for copy in self._copies(self._rows_read):
            self._last_copy[copy.core] = copy
            offset, length, _, rows = copy.footprint
            if copy.mode == Mode.WRITE and rows == 1 and length <= BLOCK_BYTES:
                self._small_stores[self._memory.regions[copy.region].address + offset] = copy
        self._rows_read = len(self._record.accesses())

    def _source_of(self, load: Copy, address: int) -> int | None:
        """The address in GM from which `load` filled a byte of UB, if it did."""
        op: Op = self._record.ops[self._record.events()["op"][load.event]]
        in_ub, in_gm = op.writes[0].footprint, load.footprint
        if in_ub.rows != in_gm.rows or not in_ub.offset <= address < in_ub.end:
            return None
        row, column = divmod(address - in_ub.offset, in_ub.pitch if in_ub.rows > 1 else in_ub.end)
        column -= int(dict(op.params).get("left_padding", 0)) * op.writes[0].itemsize
        if not 0 <= column < in_gm.length:
            return None
        return self._memory.regions[load.region].address + in_gm.offset + row * in_gm.pitch + column
