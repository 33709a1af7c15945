"""Putting into words why a core cannot go on, and which flags do not add up."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.checks.loops import Poll
from ascendviz.model.cross_core import Counter
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import Region
from ascendviz.model.pipe import Flag, Pipe
from ascendviz.model.record import NONE, PIPES, Op, Role, S

if TYPE_CHECKING:
    from ascendviz.model.core import Core
    from ascendviz.model.machine import Machine

MOST_NAMED = 6


def report_hangs(machine: Machine, stuck: dict[Core, object], faulted: bool) -> None:
    """Explain a run in which no core can move. `stuck` gives what each core awaits."""
    cores = sorted(stuck, key=lambda core: core.index)
    # A core that waits for a stuck or stopped core is its victim, not a second bug.
    waiting = {c: a for c in cores if isinstance(a := stuck[c], Counter) and c.is_clear()}
    victims = machine.roster.names(core.index for core in waiting)
    aside = f" That also holds up {victims}." if waiting else ""
    polling = {core: poll for core in cores if isinstance(poll := stuck[core], Poll)}
    for core in cores:
        if core in polling:
            _report_poll(core, [p for c, p in polling.items() if c.site == core.site], aside)
        elif core not in waiting:
            _report_flags(core, stuck[core], aside)
    events = {core: _log_cross_core_wait(core, counter) for core, counter in waiting.items()}
    if waiting and len(waiting) == len(stuck) and not faulted:
        _report_cross_core(machine, waiting, events)
    found = [finding for finding in machine.findings.all if finding.kind == "hang"]
    if found:  # so that a timeline shows the victims waiting too
        found[-1].examples += [(event,) for event in events.values()]


def _log_endless_wait(pipe: Pipe, op: int, site: int, issued: float) -> int:
    """A wait that never ends is recorded with no length, so that a timeline can mark it."""
    start = max(pipe.free, issued)
    return pipe.log(op, site, NONE, NONE, issued, start, start)


def _log_cross_core_wait(core: Core, counter: Counter) -> int:
    op = Op("cross_core_wait_flag", Role.WAIT, (("flag", counter.flag),))
    op = Op("sync_all", Role.WAIT) if isinstance(counter.flag, str) else op
    return _log_endless_wait(core.scalar, core.record.op_number(op), core.site, core.scalar.free)


def _report_poll(core: Core, alike: list[Poll], aside: str) -> None:
    def describe() -> tuple[str, str]:
        places = [place for poll in alike for place in poll.places]
        if not places:
            return "This loop repeats with nothing changing.", "Check the loop's condition."
        if core.cache.is_stale():
            return (
                f"This loop polls {_name_place(*places[0])} in the scalar unit's cache, which "
                f"still holds the old value although GM has changed.",
                "Call asc.data_cache_clean_and_invalid before each read, or poll with a copy.",
            )
        zeros = list(dict.fromkeys(name for place in places for name in _zeros(*place)))
        if zeros:
            more = " and more" if zeros[MOST_NAMED:] else ""
            state = f"Still 0: {', '.join(zeros[:MOST_NAMED])}{more}."
        else:
            state = f"It holds {_values(*places[0])[: 2 * MOST_NAMED].tolist()}."
        return (
            f"{core.name.capitalize()} polls {_name_place(*places[0])}, and nothing is left "
            f"that could change it. {state}{aside}",
            "Check that every flag is sent, and that the loop reads the right ones.",
        )

    op = core.record.op_number(Op("poll", Role.WAIT))
    event = _log_endless_wait(core.scalar, op, core.site, core.scalar.free)
    core.findings.add("hang", [core.site], [core.index], describe, (event,))


def _name_place(region: Region, footprint: Footprint) -> str:
    return region.elements_in(footprint.runs())


def _values(region: Region, footprint: Footprint) -> Array:
    dtype = region.array.dtype
    size = footprint.end - footprint.offset
    raw = region.read(footprint.offset, Footprint(0, size - size % dtype.itemsize))
    return raw.reshape(-1).view(dtype)


def _zeros(region: Region, footprint: Footprint) -> list[str]:
    size = region.array.dtype.itemsize
    starts = footprint.offset + size * np.flatnonzero(_values(region, footprint) == 0)
    return [region.elements(start, start + size) for start in starts[: MOST_NAMED + 1].tolist()]


def _report_flags(core: Core, awaited: object, aside: str) -> None:
    """Follow "waits for a set that is stuck behind" to a missing set, or round a cycle."""
    waits: dict[int, tuple[Flag, int, float]] = {  # each pipe's flag, site and time of issue
        pipe.index: pipe.parked[0][1:4] for pipe in core.pipes if pipe.parked
    }
    if isinstance(awaited, Flag):
        waits[S] = awaited, core.site, core.scalar.free

    def queued_set(flag: Flag) -> int | None:
        source = flag.source
        sets = (site for act, what, site, *_ in source.parked if what is flag and act == source.set)
        return next(sets, None)

    chain = [min(waits, key=lambda pipe: waits[pipe][2])]  # from the wait that was issued first
    while queued_set(waits[chain[-1]][0]) is not None:
        blocker = waits[chain[-1]][0].source.index
        if blocker in chain:
            chain = chain[chain.index(blocker) :]
            break
        chain.append(blocker)
    else:
        chain = chain[-1:]

    sites, steps = [], []
    for pipe in chain:
        flag, site, _ = waits[pipe]
        set_site = queued_set(flag)
        sites += [site] if set_site is None else [site, set_site]
        step = f"{PIPES[pipe]} waits at {core.record.sites[site]} for {flag.name}, "
        source = PIPES[flag.source.index]
        if set_site is None:
            steps.append(step + f"but no set is left for it on {source}.")
        else:
            where = core.record.sites[set_site]
            steps.append(step + f"whose set at {where} is queued behind {source}'s own wait.")
    first = waits[min(chain, key=lambda pipe: waits[pipe][2])][0]
    if len(chain) > 1:
        steps.append("These waits form a cycle.")
        remedy = (
            f"If {first.name} means 'this buffer is free', prime it: set it once before the loop, "
            f"for each buffer. Otherwise issue one of those sets before its pipe's wait."
        )
    elif unused := [f for f in core.flags.values() if f.event == first.event and f.balance > 0]:
        remedy = f"Check the ids: {unused[0].name} is set, and not waited for. If they are right, "
        remedy += f"add a set of {first.name}, before the loop if it means 'this buffer is free'."
    else:
        remedy = (
            f"Every wait needs a set of its own. Add set_flag({first.event}); if "
            f"the wait means 'this buffer is free', set it once before the loop."
        )
    behind = [PIPES[pipe] for pipe in waits if pipe not in chain]
    steps += [f"Also stuck: {', '.join(behind)}."] if behind else []
    message = " ".join(steps) + aside
    events = tuple(
        _log_endless_wait(core.pipes[pipe], flag.wait_op, site, issued)
        for pipe, (flag, site, issued) in waits.items()
    )
    core.findings.add("hang", sites, [core.index], (message, remedy), events)


def _report_cross_core(
    machine: Machine, waiting: dict[Core, Counter], events: dict[Core, int]
) -> None:
    roster, record = machine.roster, machine.record
    groups: dict[tuple[int, int | str], list[Core]] = {}
    for core, counter in waiting.items():
        groups.setdefault((core.site, counter.flag), []).append(core)
    steps, has_deserters = [], False
    for (site, flag), cores in groups.items():
        is_barrier = isinstance(flag, str)
        absent = machine.cross_core.absent(cores[0].index, flag)
        lacking = f"it lacks {roster.names(absent)}" if absent else "no set is left for it"
        has_deserters |= not set(absent) <= {core.index for core in waiting}
        steps.append(
            f"{'sync_all' if is_barrier else f'Cross-core flag {flag}'} at {record.sites[site]} "
            f"holds {roster.names(core.index for core in cores)}: {lacking}."
        )
    remedy = "Give every wait its sets. A core with no work must still set, and call sync_all."
    if len(groups) > 1 and not has_deserters:
        steps.append("None of them can go on to set what the others wait for.")
        if not any(isinstance(flag, str) for _, flag in groups):
            remedy = "If one of these flags means 'this place is free', set it once before the "
            remedy += "loop, for each place. Otherwise give every wait its sets."
    if roster.blocks > (room := roster.at_once(machine.chip)):
        steps.append(f"The chip runs {room} of the {roster.blocks} blocks at a time.")
        remedy = f"Launch at most {room} blocks: the others cannot start until these end."
    sites, cores_stuck = [site for site, _ in groups], [core.index for core in waiting]
    firsts = tuple(events[cores[0]] for cores in groups.values())
    machine.findings.add("hang", sites, cores_stuck, (" ".join(steps), remedy), firsts)


def report_double_set(core: Core, flag: Flag) -> None:
    core.findings.add(
        "double_set",
        [flag.last_set_site, core.site],
        [core.index],
        lambda: (
            f"{flag.name} is set twice with no wait between. On the chip that is undefined.",
            "Wait before setting it again, or use another id. fetch_event_id does not reserve "
            "its id, so a queue may take the same one; alloc_event_id does reserve it.",
        ),
        (core.record.count,),
    )


def report_leftovers(core: Core) -> None:
    """Warn of state that outlives the kernel."""
    for flag in core.flags.values():
        for _, _, event in flag.raised:
            _report_left_set(core, flag, int(core.record.event(event)["site"]), (event,))
    for flag, site in _skipped_drains(core):
        _report_left_set(core, flag, site, ())
    if core.atomic is not None:
        message = "Atomic adds are still on when the kernel ends, so the next kernel's stores add."
        words = (message, "Call asc.set_atomic_none() after the last atomic store.")
        core.findings.add("unpaired_flag", [core.atomic_site], [core.index], words)


def _report_left_set(core: Core, flag: Flag, site: int, events: tuple[int, ...]) -> None:
    message = (
        f"{flag.name} is still set when the kernel ends. It stays set on the chip, and "
        f"would let a wait in the next kernel through too early."
    )
    remedy = f"Add wait_flag({flag.event}) before the end: after the loop, if a loop sets it."
    if flag.left_in:
        remedy = f"A tensor is left in {flag.left_in}. Call deque once for each enque."
    words = message, remedy
    core.findings.add("unpaired_flag", [site], [core.index], words, events, about=[flag.event])


def _skipped_drains(core: Core) -> list[tuple[Flag, int]]:
    """A wait that is knocked out takes its set away too, since the pair is what orders the work.
    But if no work follows, the wait was there only to lower the flag, and the flag stays set."""
    if not core.skipped_waits:
        return []
    events = core.record.events()
    is_work = np.array([op.role == Role.WORK for op in core.record.ops])
    work = events[(events["core"] == core.index) & is_work[events["op"]]]
    last = [work["issued"][work["pipe"] == pipe].max(initial=0) for pipe in range(len(PIPES))]
    last[S] = max(last)  # a wait on S holds up every pipe
    ordering = {site for flag, site, time in core.skipped_waits if time < last[flag.target.index]}
    return [(flag, site) for flag, site, _ in core.skipped_waits if site not in ordering]
