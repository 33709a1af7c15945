"""Noticing that a core does the same thing for ever.

A kernel can branch on data only through a scalar read. That gives two cases.

- It comes back to a scalar read with every variable and every byte of UB as before. It is
  *polling*, and will go on until someone changes the GM that it reads. So the core sleeps until
  that happens, which saves running thousands of polls. If it never happens, that is a hang.
- It comes back to any call with every variable as before, and has made no scalar read. Then
  nothing can ever end its loop.
"""

from dataclasses import dataclass

import numpy as np

from ascendviz.model.core import Core
from ascendviz.model.cross_core import Counter
from ascendviz.model.findings import Fault, Kind
from ascendviz.model.footprint import Footprint
from ascendviz.model.record import NONE, Op, Role
from ascendviz.model.region import Region

POLL = Op("poll", Role.WAIT)
FLAG_IN_GM = Op("flag_in_gm", Role.WAIT)
NOTHING_CHANGES = "This loop repeats with nothing changing.", "Check the loop's condition."
MOST_READS_REMEMBERED = 1 << 14  # a longer circle is left to the budget of instructions
MOST_COMPARISONS = 64


class Poll:
    """The GM that a loop reads, and what it held."""

    def __init__(self, places: list[tuple[Region, Footprint]]) -> None:
        self.places = places
        self._before = self._contents()

    def _contents(self) -> list[bytes]:
        return [region.read(0, footprint).tobytes() for region, footprint in self.places]

    def has_changed(self) -> bool:
        return self._contents() != self._before


@dataclass(slots=True)
class _Lap:
    """How often a core has made one scalar read, and its state at one of those visits."""

    visits: int = 0
    state: object = None
    ub: bytes = b""
    events: int = 0  # how long the record was
    accesses: int = 0  # the same, for accesses to GM
    poll: Poll | None = None


def after_scalar_read(core: Core, address: int, value: object) -> None:
    """Put the core to sleep if it is polling."""
    core.scalar_reads += 1
    if core.site in core.machine.polled_flags.sites and isinstance(value, int | float) and value:
        _look_for_flag(core, address)
    lap = core.laps.get((core.site, address))
    if lap is None:
        if len(core.laps) == MOST_READS_REMEMBERED:
            core.laps.clear()
        lap = core.laps[core.site, address] = _Lap()
    lap.visits += 1
    # Comparing with the state at visit 2, 4, 8, ... finds a circle of any length.
    is_checkpoint = lap.visits > 1 and lap.visits.bit_count() == 1
    if lap.state is None and not is_checkpoint:
        return
    variables = core.machine.loop_state(core.index)
    state = None if variables is None else (core.stores, repr(value), variables)
    if state is not None and state == lap.state and lap.ub == core.ub.bytes.tobytes():
        _came_round(core, lap)
    elif is_checkpoint:
        lap.state, lap.poll = state, None
        if state is not None:
            lap.ub = core.ub.bytes.tobytes()
            lap.events, lap.accesses = core.record.count, len(core.record.accesses())
        # It may be waiting for another core. But a plain poll must first show itself, by visit 4.
        if lap.visits >= (MOST_COMPARISONS if state is None else 4):
            core.machine.give_way(core.index, core.scalar.free)


def _came_round(core: Core, lap: _Lap) -> None:
    if lap.poll is None or lap.poll.has_changed():
        # GM may have changed just after the loop read it, so go round once more.
        lap.poll = Poll(_places_read(core, lap.accesses))
        return
    core.machine.polled_flags.note_loop(core.index, lap.events, lap.accesses)
    core.machine.block(core.index, lap.poll.has_changed, lap.poll)
    core.scalar.stall(POLL, core.site, core.scalar.clock, core.machine.now, NONE)
    core.laps.clear()


def _look_for_flag(core: Core, address: int) -> None:
    """If a polling loop has just read another core's flag, take it as a signal from that core."""
    flags = core.machine.polled_flags
    store = flags.see(core.index, address)
    if store and store.core != core.index:
        clock, time = flags.known_and_done(store)
        counter = Counter(core.index, FLAG_IN_GM.name)
        core.machine.cross_core.post(counter, store.core, store.pipe, clock, time, store.event)
        core.receive(counter, FLAG_IN_GM)


def _places_read(core: Core, since: int) -> list[tuple[Region, Footprint]]:
    accesses = core.record.accesses()[since:]
    mine = accesses[accesses["core"] == core.index]
    places = np.unique(mine[["region", *Footprint._fields]]).tolist()
    regions = core.memory.regions
    return [(regions[n], Footprint(*at)) for n, *at in places if regions[n].has_values]


def watch_for_repeats(core: Core) -> None:
    """Compare the core's next call with some later calls from the same line."""
    core.watcher = _RepeatWatcher()


class _RepeatWatcher:
    """Stops a core whose loop nothing can end."""

    def __init__(self) -> None:
        self._site = self._scalar_reads = NONE
        self._state: object = None
        self._comparisons = 0

    def __call__(self, core: Core) -> None:
        if core.is_in_one_call:  # its own loop moves on, though the kernel's variables do not
            return
        if self._state is None:
            self._site, self._scalar_reads = core.site, core.scalar_reads
            self._state = core.machine.loop_state(core.index)
        elif core.site == self._site and core.scalar_reads == self._scalar_reads:
            if core.machine.loop_state(core.index) == self._state:
                raise Fault(Kind.HANG, *NOTHING_CHANGES, NOTHING_CHANGES)
            self._comparisons += 1
        can_tell = self._state is not None and core.scalar_reads == self._scalar_reads
        if not can_tell or self._comparisons == MOST_COMPARISONS:
            core.watcher = None
