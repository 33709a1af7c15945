"""Explaining a run in which no core can move."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.checks.loops import NOTHING_CHANGES, POLL, Poll
from ascendviz.model.core import Core
from ascendviz.model.cross_core import Counter
from ascendviz.model.findings import Kind, Words
from ascendviz.model.footprint import Footprint
from ascendviz.model.interface import Machine
from ascendviz.model.pipe import Flag, Pipe
from ascendviz.model.record import NONE, PIPES, Op, Role, S
from ascendviz.model.region import Region

MOST_NAMED = 6


class Serving(NamedTuple):
    """What a cube core awaits while it serves requests. Mostly its clients are at fault."""

    explain: Callable[[], Words | None]  # the finding, if the fault is its own
    reminder: str  # for a finding about cores that may be waiting for this one


def report(machine: Machine, stuck: dict[Core, object], has_faulted: bool) -> None:
    """Say why. `stuck` gives what each core awaits, and `has_faulted` whether one was stopped."""
    servers = {core: awaited for core, awaited in stuck.items() if isinstance(awaited, Serving)}
    cores = sorted(stuck.keys() - servers.keys(), key=lambda core: core.index)
    # A core that only waits for a stuck or stopped core is not a second bug.
    held_up = {c: a for c in cores if isinstance(a := stuck[c], Counter) and c.is_clear()}
    polling = {c: a for c in cores if isinstance(a := stuck[c], Poll)}
    aside = ""
    if held_up:
        aside = f" That also holds up {machine.roster.names(core.index for core in held_up)}."
    for core in cores:
        if core in polling:
            alike = [poll for other, poll in polling.items() if other.site == core.site]
            _report_poll(core, alike, aside)
        elif core not in held_up:
            _report_flags(core, stuck[core], aside)

    events = {core: _log_cross_core_wait(core, counter) for core, counter in held_up.items()}
    if len(held_up) == len(cores) and not has_faulted and not _report_servers(servers) and held_up:
        reminders = {server.reminder for server in servers.values()}
        _report_cross_core(machine, held_up, events, *reminders)
    found = [finding for finding in machine.findings.all if finding.kind is Kind.HANG]
    if found:  # so that a timeline shows those cores waiting too
        found[-1].examples += [(event,) for event in events.values()]


def _report_servers(servers: dict[Core, Serving]) -> bool:
    """Returns whether any is at fault."""
    faults = {core: words for core, server in servers.items() if (words := server.explain())}
    for core, words in faults.items():
        core.findings.add(Kind.HANG, [core.site], [core.index], words)
    return bool(faults)


def _log_endless_wait(pipe: Pipe, op: int, site: int, issued: float) -> int:
    """A wait that never ends is recorded with no length, so that a timeline can mark it."""
    start = max(pipe.free, issued)
    return pipe.log(op, site, NONE, NONE, issued, start, start)


# A poll that nobody will answer


def _report_poll(core: Core, alike: list[Poll], aside: str) -> None:
    op = core.record.ops.number(POLL)
    event = _log_endless_wait(core.scalar, op, core.site, core.scalar.free)
    places = [place for poll in alike for place in poll.places]
    core.findings.add(
        Kind.HANG, [core.site], [core.index], lambda: _describe_poll(core, places, aside), (event,)
    )


def _describe_poll(core: Core, places: list[tuple[Region, Footprint]], aside: str) -> Words:
    if not places:
        return NOTHING_CHANGES
    region, footprint = places[0]
    elements = region.elements_in(footprint.runs())
    if core.cache.is_stale():
        return (
            f"This loop polls {elements} in the scalar unit's cache, which still holds the old "
            f"value although GM has changed.",
            "Call `asc.data_cache_clean_and_invalid` before each read, or poll with a copy.",
        )
    zeros = list(dict.fromkeys(name for place in places for name in _zeros(*place)))
    if zeros:
        more = " and more" if len(zeros) > MOST_NAMED else ""
        state = f"Still 0: {', '.join(zeros[:MOST_NAMED])}{more}."
    else:
        state = f"It holds {_values(region, footprint)[: 2 * MOST_NAMED].tolist()}."
    return (
        f"{core.name.capitalize()} polls {elements}, and nothing is left that could change it. "
        f"{state}{aside}",
        "Check that every flag is sent, and that the loop reads the right ones.",
    )


def _values(region: Region, footprint: Footprint) -> Array:
    dtype = region.array.dtype
    size = footprint.end - footprint.offset
    raw = region.read(footprint.offset, Footprint(0, size - size % dtype.itemsize))
    return raw.reshape(-1).view(dtype)


def _zeros(region: Region, footprint: Footprint) -> list[str]:
    size = region.array.dtype.itemsize
    starts = footprint.offset + size * np.flatnonzero(_values(region, footprint) == 0)
    return [region.elements(start, start + size) for start in starts[: MOST_NAMED + 1].tolist()]


# A wait inside a core


class _Wait(NamedTuple):
    """The wait at which a pipe is stuck."""

    flag: Flag
    site: int
    issued: float

    def site_of_queued_set(self) -> int | None:
        """Where its set was issued, if that is parked behind another wait."""
        source = self.flag.source
        sets = (p.site for p in source.parked if p.subject is self.flag and p.action == source.set)
        return next(sets, None)


def _report_flags(core: Core, awaited: object, aside: str) -> None:
    waits = {}
    for pipe in core.pipes:
        if pipe.parked:
            first = pipe.parked[0]
            waits[pipe.index] = _Wait(first.subject, first.site, first.issued)
    if isinstance(awaited, Flag):
        waits[S] = _Wait(awaited, core.site, core.scalar.free)
    chain = _root_cause(waits)

    sites, sentences = [], []
    for index in chain:
        wait = waits[index]
        set_site = wait.site_of_queued_set()
        sites += [wait.site] if set_site is None else [wait.site, set_site]
        sentences.append(_describe_wait(core, index, wait, set_site))
    if len(chain) > 1:
        sentences.append("These waits form a cycle.")
    if behind := [PIPES[index] for index in waits if index not in chain]:
        sentences.append(f"Also stuck: {', '.join(behind)}.")
    if isinstance(awaited, Pipe):
        sentences.append(
            f"{PIPES[awaited.index]} can queue only {core.queue_depth(awaited)} instructions, so "
            f"the core stops at {core.record.sites[core.site]}, and issues no later set."
        )

    earliest = min((waits[index] for index in chain), key=lambda wait: wait.issued)
    words = " ".join(sentences) + aside, _remedy_for_wait(core, earliest.flag, len(chain) > 1)
    events = tuple(
        _log_endless_wait(core.pipes[index], wait.flag.wait_op, wait.site, wait.issued)
        for index, wait in waits.items()
    )
    core.findings.add(Kind.HANG, sites, [core.index], words, events)


def _root_cause(waits: dict[int, _Wait]) -> list[int]:
    """The one pipe whose wait has no set, or the pipes whose waits form a cycle.

    From the wait that was issued first, go to the pipe on which its set is stuck, and so on.
    """
    chain = [min(waits, key=lambda pipe: waits[pipe].issued)]
    while waits[chain[-1]].site_of_queued_set() is not None:
        blocker = waits[chain[-1]].flag.source.index
        if blocker in chain:
            return chain[chain.index(blocker) :]
        chain.append(blocker)
    return chain[-1:]


def _describe_wait(core: Core, pipe: int, wait: _Wait, set_site: int | None) -> str:
    sites, source = core.record.sites, PIPES[wait.flag.source.index]
    start = f"{PIPES[pipe]} waits at {sites[wait.site]} for {wait.flag.name}"
    if set_site is None:
        return f"{start}, but no set is left for it on {source}."
    return f"{start}, whose set at {sites[set_site]} is queued behind {source}'s own wait."


def _remedy_for_wait(core: Core, flag: Flag, is_cycle: bool) -> str:
    if is_cycle:
        return (
            f"If {flag.name} means 'this buffer is free', prime it: set it once before the loop, "
            f"for each buffer. Otherwise issue one of those sets before its pipe's wait."
        )
    if unused := [f for f in core.all_flags() if f.event == flag.event and f.balance > 0]:
        return (
            f"Check the ids: {unused[0].name} is set, and not waited for. If they are right, add "
            f"a set of {flag.name}, before the loop if it means 'this buffer is free'."
        )
    return (
        f"Every wait needs a set of its own. Add "
        f"`asc.set_flag(asc.HardEvent.{flag.event}, {flag.number or 0})` before it; if the wait "
        f"means 'this buffer is free', set it once before the loop."
    )


# Waits between cores


def _log_cross_core_wait(core: Core, counter: Counter) -> int:
    if isinstance(counter.flag, str):
        op = Op(counter.flag.split()[0], Role.WAIT)
    else:
        op = Op("cross_core_wait_flag", Role.WAIT, (("flag", counter.flag),))
    return _log_endless_wait(core.scalar, core.record.ops.number(op), core.site, core.scalar.free)


def _report_cross_core(
    machine: Machine, waiting: dict[Core, Counter], events: dict[Core, int], *reminders: str
) -> None:
    roster, stuck = machine.roster, [core.index for core in waiting]
    groups: dict[tuple[int, int | str], list[Core]] = {}  # by site and flag
    for core, counter in waiting.items():
        groups.setdefault((core.site, counter.flag), []).append(core)

    sentences, is_cycle = [], len(groups) > 1
    for (site, flag), cores in groups.items():
        absent = machine.cross_core.absent(cores[0].index, flag)
        is_cycle &= set(absent) <= set(stuck)  # otherwise a core ended without its set
        what = f"`{flag.split()[0]}`" if isinstance(flag, str) else f"Cross-core flag {flag}"
        why = f"it lacks {roster.names(absent)}" if absent else "no set is left for it"
        who = roster.names(core.index for core in cores)
        sentences.append(f"{what} at {machine.record.sites[site]} holds {who}: {why}.")

    sentences += reminders
    remedy = "Give every wait its sets. A core with no work must still set, and call `sync_all`."
    if is_cycle:
        sentences.append("None of them can go on to set what the others wait for.")
        if not any(isinstance(flag, str) for _, flag in groups):
            remedy = (
                "If one of these flags means 'this place is free', set it once before the loop, "
                "for each place. Otherwise give every wait its sets."
            )
    if roster.blocks > (room := roster.at_once(machine.chip)):
        sentences.append(f"The chip runs {room} of the {roster.blocks} blocks at a time.")
        remedy = f"Launch at most {room} blocks: the others cannot start until these end."
    sites = [site for site, _ in groups]
    firsts = tuple(events[cores[0]] for cores in groups.values())
    machine.findings.add(Kind.HANG, sites, stuck, (" ".join(sentences), remedy), firsts)
