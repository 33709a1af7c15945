"""Checks on flags and settings, which can be made only when a kernel has returned."""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.core import Core
from ascendviz.model.cross_core import UnorderedSets
from ascendviz.model.findings import Kind
from ascendviz.model.interface import Machine
from ascendviz.model.pipe import Flag
from ascendviz.model.record import NONE, PIPES, Record, Role, S

# The two forms of sync_all, and the cross-core flags that each is built from (SyncAll.md).
SYNC_ALL_OF_ONE_KIND, SYNC_ALL_OF_BOTH_KINDS = "sync_all", "sync_all of both kinds"
_FLAGS_INSIDE = {SYNC_ALL_OF_ONE_KIND: (14,), SYNC_ALL_OF_BOTH_KINDS: (11, 12, 13)}


def check_core(core: Core) -> None:
    """Warn of state that would outlive the kernel."""
    for flag in core.all_flags():
        for _, _, event in flag.raised:
            _report_left_set(core, flag, core.record.site_of(event), (event,))
    for flag, site in _skipped_final_waits(core):
        _report_left_set(core, flag, site, ())
    if core.registers.atomic is not None:
        words = (
            f"Atomic {core.registers.atomic_kind} is still on when the kernel ends, so the next "
            f"kernel's stores are atomic too.",
            "Call `asc.set_atomic_none()` after the last atomic store.",
        )
        core.findings.add(Kind.UNPAIRED_FLAG, [core.registers.atomic_site], [core.index], words)
    if core.registers.counter_site is not None:
        words = (
            "The mask is still in counter mode when the kernel ends. The next kernel's masks "
            "would be taken as numbers of elements.",
            "Call `asc.set_mask_norm()` and `asc.reset_mask()` after the last such instruction.",
        )
        core.findings.add(Kind.UNPAIRED_FLAG, [core.registers.counter_site], [core.index], words)


def _report_left_set(core: Core, flag: Flag, site: int, events: tuple[int, ...]) -> None:
    message = (
        f"{flag.name} is still set when the kernel ends. It stays set on the chip, and "
        f"would let a wait in the next kernel through too early."
    )
    remedy = (
        f"Add `asc.wait_flag(asc.HardEvent.{flag.event}, {flag.number or 0})` before the end: "
        f"after the loop, if a loop sets it."
    )
    if flag.left_in:
        remedy = f"A tensor is left in {flag.left_in}. Call `deque` once for each `enque`."
    words = message, remedy
    core.findings.add(Kind.UNPAIRED_FLAG, [site], [core.index], words, events, about=[flag.event])


def _work_of(record: Record, core: int) -> Array:
    """The events of a core that are not synchronisations."""
    events = record.events()
    is_work = np.array([op.role == Role.WORK for op in record.ops], bool)
    work: Array = events[(events["core"] == core) & is_work[events["op"]]]
    return work


def _skipped_final_waits(core: Core) -> list[tuple[Flag, int]]:
    """A wait that is knocked out takes its set away too, since the pair is what orders the work.
    But if no work follows, the wait was there only to lower the flag, and the flag stays set."""
    if not core.skipped_waits:
        return []
    work = _work_of(core.record, core.index)
    last = [work["issued"][work["pipe"] == pipe].max(initial=0) for pipe in range(len(PIPES))]
    last[S] = max(last)  # a wait on S holds up every pipe
    ordering = {site for flag, site, time in core.skipped_waits if time < last[flag.target.index]}
    return [(flag, site) for flag, site, _ in core.skipped_waits if site not in ordering]


def check_cross_core(machine: Machine) -> None:
    """Check the cross-core flags, once every core has ended."""
    _check_balance(machine)
    _check_ids_of_sync_all(machine)
    _check_order_of_sets(machine)


def _check_balance(machine: Machine) -> None:
    cross_core = machine.cross_core
    left = [(c.flag, signal.event) for c in cross_core.counters.values() for signal in c.signals]
    for group, pending in cross_core.pending.items():
        left += [(group.flag, one.event) for sets in pending.values() for one in sets]
    events = machine.record.events()
    for flag, event in left:
        words = (
            f"Cross-core flag {flag} is set more often than it is waited for. The surplus "
            f"would let a wait in the next kernel through too early.",
            "Balance the sets and the waits. In mode 2, both vector cores must take part.",
        )
        site, core = int(events["site"][event]), int(events["core"][event])
        machine.findings.add(Kind.UNPAIRED_FLAG, [site], [core], words, (event,))


def _check_ids_of_sync_all(machine: Machine) -> None:
    last_set = {group.flag: one for (group, _), (one, _) in machine.cross_core.last_sets.items()}
    for barrier, numbers in _FLAGS_INSIDE.items():
        for number in numbers:
            if barrier in last_set and number in last_set:
                sets = last_set[barrier], last_set[number]
                sites = [machine.record.site_of(one.event) for one in sets]
                words = (
                    f"This `sync_all` is built from cross-core flag {number}, which the kernel "
                    f"also sets itself. A wait of one can take a set of the other.",
                    "Use cross-core flags 0 to 10: 11 to 14 belong to `sync_all`.",
                )
                events = (sets[1].event,)
                machine.findings.add(Kind.BAD_ARGUMENT, sites, [sets[1].core], words, events)


def _check_order_of_sets(machine: Machine) -> None:
    """A wait can take either of two unordered sets. That matters if work follows it at once."""
    issue_times: dict[int, Array] = {}  # of each core's work
    for pair in machine.cross_core.unordered:
        for receiver in pair.group.receivers:
            if receiver not in issue_times:
                issue_times[receiver] = np.sort(_work_of(machine.record, receiver)["issued"])
            waits = machine.cross_core.counter(receiver, pair.group.flag).waits[
                pair.turn : pair.turn + 2
            ]
            if len(waits) == 2 and NONE not in waits:
                times = [machine.record.site_and_issue(wait)[1] for wait in waits]
                before_first, before_second = issue_times[receiver].searchsorted(times, "right")
                if before_second > before_first:
                    _report_unordered(machine, pair)


def _report_unordered(machine: Machine, pair: UnorderedSets) -> None:
    first, second = pair.first, pair.second
    sites = [machine.record.site_of(one.event) for one in (first, second)]
    words = (
        f"Cross-core flag {pair.group.flag} is set on {PIPES[first.pipe]} and then on "
        f"{PIPES[second.pipe]}. The second set may arrive first, and let the first wait through "
        f"before {PIPES[first.pipe]} has finished.",
        "Give each pipe a flag id of its own.",
    )
    machine.findings.add(Kind.RACE, sites, [first.core], words, (first.event, second.event))
