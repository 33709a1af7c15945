"""Flags between cores.

A set belongs to a *group*: the cores that must set, and the cores that receive. Once each of the
first has set, a *signal* goes to a counter on each of the second, and a wait takes one off. The
signal carries all that the setters knew, as a snapshot (see `snapshots`).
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

WITHIN_KIND, BETWEEN_VECTORS, BETWEEN_KINDS = range(3)  # the three modes of a set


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
    """A set from each core of a group."""

    snapshot: Array
    time: float  # of the last set
    event: int  # the last set
    sets: tuple[int, ...]
    epoch: int = NONE  # that of `snapshot`, once a receiver has kept it


@dataclass
class Counter:
    """One flag of one core."""

    core: int
    flag: int | str
    signals: deque[Signal] = field(default_factory=deque)
    received: int = 0
    epochs: list[int] = field(default_factory=list)  # the epoch that began at each wait
    waits: list[int] = field(default_factory=list)  # the event of each wait
    ignored: int = 0  # signals still to come for waits that were knocked out

    def skip(self) -> None:
        """A wait that is knocked out still uses up its signal."""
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
        """A set has run that goes straight to one counter, which cannot overflow."""
        counter.signals.append(self._combine([Set(core, pipe, clock, time, event)]))

    def _note_order(self, group: Group, new: Set) -> None:
        old, turn = self.last_sets.get((group, new.core), (None, -1))
        self.last_sets[group, new.core] = new, turn + 1
        if old and new.clock[old.pipe] < old.event:
            self.unordered.append(UnorderedSets(old, new, group, turn))

    def _combine(self, sets: list[Set]) -> Signal:
        epochs = {one.clock[EPOCH] for one in sets}
        snapshot = np.maximum.reduce([self.snapshots[epoch] for epoch in epochs])
        setters = [one.core for one in sets]
        snapshot[setters] = np.maximum(snapshot[setters], [one.clock for one in sets])
        last = max(sets, key=lambda one: one.time)
        return Signal(snapshot, last.time, last.event, tuple(one.event for one in sets))

    def _send(self, signal: Signal, counter: Counter) -> None:
        counter.received += 1
        # The counter stays in range only if enough waits are *certain* to have happened.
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
        snapshot = np.maximum(self.snapshots[epoch], signal.snapshot)
        # After a barrier every core knows the same, so one kept snapshot serves them all.
        knows_no_more = bool((snapshot == signal.snapshot).all())
        if knows_no_more and signal.epoch > epoch:
            epoch = signal.epoch
        else:
            epoch = self.snapshots.add(snapshot, since=epoch)
            signal.epoch = epoch if knows_no_more else signal.epoch
        counter.epochs.append(epoch)
        counter.waits.append(self._record.count)
        return signal, [*snapshot[counter.core, :EPOCH].tolist(), epoch]

    def absent(self, core: int, flag: int | str) -> list[int]:
        """The cores whose sets are still missing, in a group where some have set."""
        for group, pending in self.pending.items():
            if pending and group.flag == flag and core in group.receivers:
                return [setter for setter in group.setters if setter not in pending]
        return []
