"""Flags between cores.

Each setting of a flag (a *set*) belongs to a *group*, which has *setters* and *receivers*. When
every setter has set the flag, a *signal* goes to a counter on each receiver. A wait takes one
signal from its core's counter.

The signal says which work the setters knew to be finished. It does so with a *snapshot*: a clock
for every core. Snapshots are kept and numbered, and such a number is an *epoch* (see `snapshots`).
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import LIMITS
from ascendviz.model.clock import Clock
from ascendviz.model.findings import Findings, Kind
from ascendviz.model.record import EPOCH, NONE, Record
from ascendviz.model.roster import Roster
from ascendviz.model.snapshots import Snapshots

# The three modes of a set: among all cube cores or all vector cores; between a block's vector
# cores; and between a block's cube core and its vector cores, in either direction.
WITHIN_KIND, BETWEEN_VECTORS, BETWEEN_KINDS = range(3)


class Group(NamedTuple):
    """Who must set a flag, and who receives it. `sync_all`'s flags have names, not numbers."""

    flag: int | str
    setters: range | tuple[int, ...]
    receivers: range | tuple[int, ...]


class Set(NamedTuple):
    """One core's set: the pipe that made it, what that pipe knew, and when."""

    core: int
    pipe: int
    clock: Clock
    time: float
    event: int


@dataclass(slots=True)
class Signal:
    """What a receiver gets when every setter of its group has set the flag."""

    snapshot: Array
    time: float  # of the last set
    event: int  # the last set
    sets: tuple[int, ...]  # the events of all the sets
    includes: set[int]  # the setters' epochs: `snapshot` knows all that they do
    epoch: int = NONE  # the number of `snapshot`, once a receiver has added it to `Snapshots`


@dataclass
class Counter:
    """One flag of one core."""

    core: int
    flag: int | str
    signals: deque[Signal] = field(default_factory=deque)
    received: int = 0
    epochs: list[int] = field(default_factory=list)  # the epoch that began at each wait
    waits: list[int] = field(default_factory=list)  # the event of each wait
    ignored: int = 0  # how many future signals belong to removed waits: see `skip`

    def skip(self) -> None:
        """Stands for a wait that this launch removes. It takes one signal, now or later."""
        self.epochs.append(NONE)
        self.waits.append(NONE)
        if self.signals:
            self.signals.popleft()
        else:
            self.ignored += 1


class UnorderedSets(NamedTuple):
    """Two sets of one flag, on different pipes of one core. Either may arrive first."""

    first: Set
    second: Set
    group: Group
    turn: int  # how many sets came before the first


class CrossCore:
    """All the groups and counters of a launch."""

    def __init__(self, roster: Roster, record: Record, findings: Findings) -> None:
        self._roster, self._record, self._findings = roster, record, findings
        self.snapshots = Snapshots(roster.size)
        self.counters: dict[tuple[int, int | str], Counter] = {}
        self.pending: dict[Group, dict[int, deque[Set]]] = defaultdict(dict)  # by setter
        self.last_sets: dict[tuple[Group, int], tuple[Set, int]] = {}  # each with its turn
        self.unordered: list[UnorderedSets] = []

    def group(self, core: int, flag: int | str, mode: int | None) -> Group:
        """The group of a core's set in `mode`. None is every core of the launch."""
        roster = self._roster
        if mode is None:
            return Group(flag, range(roster.size), range(roster.size))
        if mode == WITHIN_KIND:
            kind = roster.cubes if core in roster.cubes else roster.vectors
            return Group(flag, kind, kind)
        cube, *others = roster.members(roster.block_of(core))
        vectors = tuple(others)
        if mode == BETWEEN_VECTORS:
            return Group(flag, vectors, vectors)
        return Group(flag, (cube,), vectors) if core == cube else Group(flag, vectors, (cube,))

    def counter(self, core: int, flag: int | str) -> Counter:
        if (core, flag) not in self.counters:
            self.counters[core, flag] = Counter(core, flag)
        return self.counters[core, flag]

    def arrive(
        self, group: Group, core: int, pipe: int, clock: Clock, time: float, event: int
    ) -> None:
        """A core's set has run. If it is the last that the group lacked, send a signal."""
        new = Set(core, pipe, clock, time, event)
        self._note_order(group, new)
        pending = self.pending[group]
        pending.setdefault(core, deque()).append(new)
        if len(pending) == len(group.setters):
            signal = self._combine([queue.popleft() for queue in pending.values()])
            self.pending[group] = {setter: queue for setter, queue in pending.items() if queue}
            for receiver in group.receivers:
                self._send(signal, self.counter(receiver, group.flag))

    def post(
        self, counter: Counter, core: int, pipe: int, clock: Clock, time: float, event: int
    ) -> None:
        """Like `arrive`, for a library call's own counter. It has no group, and no limit."""
        counter.signals.append(self._combine([Set(core, pipe, clock, time, event)]))

    def _note_order(self, group: Group, new: Set) -> None:
        """Note if this set could arrive before the core's last one. `checks.at_exit` judges it."""
        old, turn = self.last_sets.get((group, new.core), (None, -1))
        self.last_sets[group, new.core] = new, turn + 1
        if old and new.clock[old.pipe] < old.event:
            self.unordered.append(UnorderedSets(old, new, group, turn))

    def _combine(self, sets: list[Set]) -> Signal:
        """One signal, with all that any setter knew about other cores and about its own."""
        epochs = {one.clock[EPOCH] for one in sets}
        snapshot = np.maximum.reduce([self.snapshots[epoch] for epoch in epochs])
        setters = [one.core for one in sets]
        snapshot[setters] = np.maximum(snapshot[setters], [one.clock for one in sets])
        last = max(sets, key=lambda one: one.time)
        return Signal(snapshot, last.time, last.event, tuple(one.event for one in sets), epochs)

    def _send(self, signal: Signal, counter: Counter) -> None:
        """Give a signal to one receiver, and report it if the counter could overflow."""
        counter.received += 1
        # The counter stays in range only if `needed` waits are *certain* to have happened. They
        # are if the setters know that the receiver has reached the epoch of the last of them.
        needed = counter.received - LIMITS.cross_core_count
        if needed > 0 and not (
            len(counter.epochs) >= needed
            and signal.snapshot[counter.core, EPOCH] >= counter.epochs[needed - 1]
        ):
            self._report_overflow(signal, counter)
        if counter.ignored:
            counter.ignored -= 1
        else:
            counter.signals.append(signal)

    def _report_overflow(self, signal: Signal, counter: Counter) -> None:
        words = (
            f"Nothing stops cross-core flag {counter.flag} from being set more than "
            f"{LIMITS.cross_core_count} times before {self._roster.name(counter.core)} waits for "
            f"it. Its counter then overflows, and the chip hangs or faults.",
            "Send a flag back when the data has been used, and make the sender wait for it.",
        )
        site = self._record.site_of(signal.event)
        self._findings.add(Kind.HANG, [site], [counter.core], words, (signal.event,))

    def take(self, counter: Counter, epoch: int) -> tuple[Signal, Clock]:
        """The wait of a core in `epoch` takes a signal. Returns it, and the core's new clock."""
        signal = counter.signals.popleft()
        # If this core knew nothing that the signal lacks, its new snapshot is the signal's. That
        # is so for every core at a barrier, so they can all share the first one's epoch.
        snapshot, is_same_as_signal = signal.snapshot, True
        if epoch not in signal.includes:
            snapshot = np.maximum(self.snapshots[epoch], signal.snapshot)
            is_same_as_signal = bool((snapshot == signal.snapshot).all())
        if is_same_as_signal and signal.epoch > epoch:
            epoch = signal.epoch
        else:
            epoch = self.snapshots.add(snapshot, since=epoch)
            signal.epoch = epoch if is_same_as_signal else signal.epoch
        counter.epochs.append(epoch)
        counter.waits.append(self._record.count)
        return signal, [*snapshot[counter.core, :EPOCH].tolist(), epoch]

    def absent(self, core: int, flag: int | str) -> list[int]:
        """The setters that `core` still waits for. The list is empty if none has set the flag."""
        for group, pending in self.pending.items():
            if pending and group.flag == flag and core in group.receivers:
                return [setter for setter in group.setters if setter not in pending]
        return []
