"""Flags between cores.

A set goes to a *meeting* of some cores. Once each has set, the counters of the meeting's receivers
gain one, and a wait takes one off. What a gain carries is a *snapshot*: a clock for every core.
"""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.record import EPOCH, NONE, Op

if TYPE_CHECKING:
    from ascendviz.model.core import Core
    from ascendviz.model.machine import Machine
    from ascendviz.model.pipe import Clock

COUNTER_LIMIT = 15


class Meeting(NamedTuple):
    """Who must set a flag, and whose counters then gain."""

    flag: int | str
    setters: tuple[int, ...]
    receivers: tuple[int, ...]


class Signal(NamedTuple):
    """A set, or the last of a meeting's sets: what had finished by then, and when."""

    snapshot: Array
    time: float
    event: int
    sets: tuple[int, ...] = ()


@dataclass
class Counter:
    """One flag of one core."""

    flag: int | str
    gains: deque[Signal] = field(default_factory=deque)
    gained: int = 0
    epochs: list[int] = field(default_factory=list)  # the epoch that began at each wait
    ignored: int = 0  # gains still to come for waits that were knocked out


class CrossCore:
    """All the meetings and counters of a launch."""

    def __init__(self, machine: Machine) -> None:
        self.record, self.findings = machine.record, machine.findings
        self.roster = machine.launch.roster
        # snapshots[epoch][core] is what a clock of that epoch knows of that core's clock.
        self.snapshots = [np.full((self.roster.size, EPOCH + 1), NONE, np.int32)]
        self.counters: dict[tuple[int, int | str], Counter] = {}
        self.pending: dict[Meeting, dict[int, deque[Signal]]] = defaultdict(dict)

    def meeting(self, core: int, flag: int | str, mode: int | None) -> Meeting:
        """The meeting that a set in `mode` goes to. None is every core of the launch."""
        roster = self.roster
        cube, *vectors = roster.members(roster.block_of(core))
        if mode == 2:
            sides = (cube,), tuple(vectors)
            return Meeting(flag, *(sides if core == cube else sides[::-1]))
        kind = roster.cubes if core in roster.cubes else roster.vectors
        members = tuple(range(roster.size) if mode is None else vectors if mode == 1 else kind)
        return Meeting(flag, members, members)

    def counter(self, core: int, flag: int | str) -> Counter:
        return self.counters.setdefault((core, flag), Counter(flag))

    def arrive(self, meeting: Meeting, core: int, clock: Clock, time: float, event: int) -> None:
        snapshot = self.snapshots[clock[EPOCH]].copy()
        snapshot[core] = clock
        pending = self.pending[meeting]
        pending.setdefault(core, deque()).append(Signal(snapshot, time, event))
        if len(pending) == len(meeting.setters):
            sets = [queue.popleft() for queue in pending.values()]
            self.pending[meeting] = {setter: queue for setter, queue in pending.items() if queue}
            last = max(sets, key=lambda signal: signal.time)
            known = np.maximum.reduce([signal.snapshot for signal in sets])
            signal = last._replace(snapshot=known, sets=tuple(signal.event for signal in sets))
            for receiver in meeting.receivers:
                self._gain(receiver, self.counter(receiver, meeting.flag), signal)

    def _gain(self, core: int, counter: Counter, signal: Signal) -> None:
        counter.gained += 1
        # The counter stays in range only if an earlier wait is *sure* to have happened.
        needed = counter.gained - COUNTER_LIMIT
        if needed > 0 and not (
            len(counter.epochs) >= needed
            and signal.snapshot[core, EPOCH] >= counter.epochs[needed - 1]
        ):
            words = (
                f"Nothing stops cross-core flag {counter.flag} from being set more than "
                f"{COUNTER_LIMIT} times before {self.roster.name(core)} waits for it. Its counter "
                f"then overflows, and the chip hangs or faults.",
                "Send a flag back when the data has been used, and make the sender wait for it.",
            )
            site = int(self.record.event(signal.event)["site"])
            self.findings.add("hang", [site], [core], words, (signal.event,))
        if counter.ignored:
            counter.ignored -= 1
        else:
            counter.gains.append(signal)

    def wait(self, core: Core, flag: int | str, op: Op) -> None:
        """Stop `core` from issuing until its counter is positive. Its pipes keep running."""
        counter = self.counter(core.index, flag)
        if core.is_dropped(op):
            counter.epochs.append(NONE)
            counter.ignored += not counter.gains
            if counter.gains:
                counter.gains.popleft()
            return
        core.block_until(lambda: bool(counter.gains), counter)
        signal = counter.gains.popleft()
        snapshot = np.maximum(self.snapshots[core.scalar.clock[EPOCH]], signal.snapshot)
        counter.epochs.append(len(self.snapshots))
        clock = [*snapshot[core.index, :EPOCH].tolist(), len(self.snapshots)]
        self.snapshots.append(snapshot)
        core.scalar.stall(op, clock, signal.time, signal.event, signal.sets)

    def absent(self, core: int, flag: int | str) -> list[int]:
        """The cores whose sets a half-full meeting still lacks."""
        for meeting, pending in self.pending.items():
            if pending and meeting.flag == flag and core in meeting.receivers:
                return [setter for setter in meeting.setters if setter not in pending]
        return []

    def report_leftovers(self) -> None:
        left = [(c.flag, signal) for c in self.counters.values() for signal in c.gains]
        for meeting, pending in self.pending.items():
            left += [(meeting.flag, signal) for queue in pending.values() for signal in queue]
        for flag, signal in left:
            words = (
                f"Cross-core flag {flag} is set more often than it is waited for. The surplus "
                f"would let a wait in the next kernel through too early.",
                "Balance the sets and the waits. In mode 2, both vector cores must take part.",
            )
            event = self.record.event(signal.event)
            sites, cores = [int(event["site"])], [int(event["core"])]
            self.findings.add("unpaired_flag", sites, cores, words, (signal.event,))
