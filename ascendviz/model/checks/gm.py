"""The checks on global memory. They read the whole log, once the cores have stopped, so no
verdict depends on the order in which Python happened to run the cores."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import CACHE_LINE_BYTES
from ascendviz.model.arrivals import Delivery, Landing
from ascendviz.model.checks import on_chip as races
from ascendviz.model.checks.gm_races import (
    Pairs,
    Pieces,
    addressed_rows,
    cut,
    is_ordered,
    overwrites,
    unordered_pairs,
)
from ascendviz.model.findings import MOST_EXAMPLES
from ascendviz.model.footprint import joined, spread
from ascendviz.model.machine import Machine
from ascendviz.model.record import Mode, S

Describe = Callable[[str, races.Side, races.Side], tuple[str, str]]


class GmCheck:
    """Adds the findings of one finished launch."""

    def __init__(self, machine: Machine, accesses: Array) -> None:
        self.machine, self.regions = machine, machine.memory.regions
        self.snapshots = np.stack(machine.cross_core.snapshots)
        # Only an allocation that changes, or that starts unwritten, can be at fault.
        written = np.unique(accesses["region"][accesses["mode"] != Mode.READ])
        suspects = [self.regions[number] for number in written]
        suspects += [region for region in self.regions if region.is_output]
        suspects += [d.region for landing in machine.launch.landings for d in landing.deliveries]
        allocations = {region.allocation for region in suspects}
        numbers = [region.number for region in self.regions if region.allocation in allocations]
        self.accesses = accesses[np.isin(accesses["region"], numbers)]
        self.sites = machine.record.events()["site"][self.accesses["event"]]

    def run(self) -> None:
        if not len(self.accesses):
            return
        pieces = cut(self.accesses, self.regions)
        pairs = unordered_pairs(self.accesses, pieces, self.snapshots)
        self._check_races(pieces, pairs)
        self._check_unwritten(pieces, pairs)
        if (self.accesses["pipe"] == S).any():
            self._check_caches()
        if self.machine.launch.landings:
            self._check_arrivals()

    def _check_races(self, pieces: Pieces, pairs: Pairs) -> None:
        one, two = self.accesses[pairs.earlier], self.accesses[pairs.later]
        # Auto-sync sees a core's own scalar reads of GM, but not its scalar writes.
        repaired = (one["core"] == two["core"]) & (_is_scalar_read(one) | _is_scalar_read(two))
        repaired &= self._has_auto_sync(one)
        for key, group in self._by_bug(_only(pairs, ~repaired)):
            refills = self._overwrites(pieces, group)
            if refills is not None and len(refills.start):
                self._report_bug("race", key, refills, races.describe_overwrite)
            else:
                self._report_bug("race", key, group, races.describe)
        self._report("auto_sync", _only(pairs, repaired), lambda _, a, b: races.repair(a, b))

    def _overwrites(self, pieces: Pieces, bug: Pairs) -> Pairs | None:
        """A race between one core's read and another's write, seen as a missing "free" flag."""
        reads = self.accesses["mode"] == Mode.READ
        writer, reader = sorted([bug.earlier[0], bug.later[0]], key=reads.__getitem__)
        if not reads[reader] or self.accesses["core"][reader] == self.accesses["core"][writer]:
            return None
        alike = ((self.sites == self.sites[i]) & (reads == reads[i]) for i in (writer, reader))
        written, read = (Pieces(*(c[chosen[pieces.access]] for c in pieces)) for chosen in alike)
        return overwrites(self.accesses, written, read, self.snapshots)

    def _has_auto_sync(self, accesses: Array) -> Array:
        launch = self.machine.launch
        on_vector_core: Array = accesses["core"] < len(launch.roster.vectors)
        return on_vector_core & launch.auto_sync

    def _check_unwritten(self, pieces: Pieces, racy: Pairs) -> None:
        is_output = np.array([region.is_output for region in self.regions])
        may_read = is_output[self.accesses["region"]] & (self.accesses["mode"] != Mode.WRITE)
        bad = (np.diff(pieces.start, prepend=-1) > 0) & may_read[pieces.access]
        bad &= ~np.isin(pieces.start, racy.start)  # a race is told as that, whichever ran first
        pairs = _only(Pairs(pieces.access, *pieces), bad)
        self._report("uninitialised", pairs, _describe_unwritten)

    def _check_caches(self) -> None:
        """Check again as GM sees scalar accesses: a read happens when its line is fetched, and a
        write when its line goes back. Then check the writes alone, as whole lines."""
        stretched = self._as_cached()
        scalar_write = (stretched["pipe"] == S) & (stretched["mode"] == Mode.WRITE)
        whole_lines = stretched.copy()
        for index in np.flatnonzero(scalar_write):
            line = self.machine.line_of[self.accesses["event"][index]]
            stretched["event"][index] = whole_lines["event"][index] = line.dropped
            whole_lines["offset"][index] = line.offset
        stretched["clock"][scalar_write] = self.accesses["clock"][scalar_write]
        whole_lines["length"][scalar_write] = CACHE_LINE_BYTES
        whole_lines["rows"][whole_lines["mode"] == Mode.READ] = 0  # a write-back harms no reader

        pairs = unordered_pairs(stretched, cut(stretched, self.regions), self.snapshots)
        self._report("stale_cache", self._without_races(pairs), _describe_stale)
        pairs = unordered_pairs(whole_lines, cut(whole_lines, self.regions), self.snapshots)
        self._report("stale_cache", self._without_races(pairs), _describe_stale)

    def _as_cached(self) -> Array:
        """The accesses, with each scalar one starting when its line was fetched."""
        cached = self.accesses.copy()
        scalar = np.flatnonzero(cached["pipe"] == S)
        if len(scalar):
            line_of = self.machine.line_of
            cached["clock"][scalar] = [line_of[e].clock for e in cached["event"][scalar].tolist()]
        return cached

    def _without_races(self, pairs: Pairs) -> Pairs:
        """Leave out the pairs that would clash with no cache at all."""
        swap = pairs.earlier > pairs.later
        pairs = pairs._replace(
            earlier=np.where(swap, pairs.later, pairs.earlier),
            later=np.where(swap, pairs.earlier, pairs.later),
        )
        one, two = self.accesses[pairs.earlier], self.accesses[pairs.later]
        low, high = pairs.start, pairs.end
        for side in (one, two):
            start = np.array([region.address for region in self.regions])[side["region"]]
            start += side["offset"]
            low = np.where(side["pipe"] == S, np.maximum(low, start), low)
            high = np.where(side["pipe"] == S, np.minimum(high, start + side["length"]), high)
        ordered = is_ordered(one, two, self.snapshots)
        same_core = one["core"] == two["core"]
        # Auto-sync may order a scalar read, but its line can be older still.
        is_old = np.array([self._fetched(event) for event in two["event"].tolist()]) < one["event"]
        ordered |= same_core & self._has_auto_sync(two) & _is_scalar_read(two) & is_old
        has_scalar = (one["pipe"] == S) | (two["pipe"] == S)
        return _only(pairs, has_scalar & (ordered | (low >= high)))

    def _fetched(self, event: int) -> int:
        """When an access took its bytes from GM."""
        line = self.machine.line_of.get(event)
        return line.fetched if line else event

    def _check_arrivals(self) -> None:
        """Whatever touches another device's data must come after a read that saw its flag."""
        cached = self._as_cached()
        touching = _RowIndex(self.accesses, self)
        for landing in self.machine.launch.landings:
            *data, flag = landing.deliveries
            on_flag = touching.accesses_of(flag)
            reads = self.accesses["mode"][on_flag] == Mode.READ
            seers = [i for i in on_flag[reads].tolist() if self._sees(i, landing)]
            seers = list({(cached["core"][i], cached["pipe"][i]): i for i in seers[::-1]}.values())
            users = np.concatenate([on_flag[~reads], *map(touching.accesses_of, data)])
            user, seer = spread(np.full(len(users), len(seers)))
            one, two = self.accesses[seers][seer], cached[users[user]]
            # The scalar unit has its value before it issues anything more.
            branched = (one["pipe"] == S) & (one["core"] == two["core"])
            after = np.where(
                branched, one["event"] < two["event"], is_ordered(one, two, self.snapshots)
            )
            for index in np.delete(users, user[after]).tolist():
                self._report_early(index, landing)

    def _sees(self, index: int, landing: Landing) -> bool:
        return self._fetched(int(self.accesses["event"][index])) >= landing.landed_at

    def _report_early(self, index: int, landing: Landing) -> None:
        side, first, flag = self._side(index), landing.deliveries[0], landing.deliveries[-1]
        self.machine.findings.add(
            "race",
            [self.sites[index]],
            [int(self.accesses["core"][index])],
            lambda: (
                f"Another device writes {first}, and {side.core} "
                f"{'writes' if side.writes else 'reads'} it at {side.site} without having seen "
                f"{flag} arrive.",
                "Poll the flag first.",
            ),
            (int(self.accesses["event"][index]),),
        )

    def _side(self, index: int) -> races.Side:
        access, site = self.accesses[index], self.machine.record.sites[self.sites[index]]
        core = self.machine.launch.roster.name(int(access["core"]))
        return races.Side(core, int(access["pipe"]), site, access["mode"] != 0)

    def _report(self, kind: str, pairs: Pairs, describe: Describe) -> None:
        for key, group in self._by_bug(pairs):
            self._report_bug(kind, key, group, describe)

    def _report_bug(self, kind: str, key: Hashable, bug: Pairs, describe: Describe) -> None:
        distinct = np.unique(np.stack([bug.later, bug.earlier], axis=1), axis=0)[:, ::-1]
        first = _only(bug, (bug.earlier == distinct[0, 0]) & (bug.later == distinct[0, 1]))
        region = self.regions[self.accesses["region"][distinct[0, 1]]]
        runs = (np.stack([first.start, first.end], axis=1) - region.address).tolist()
        words = partial(describe, region.elements_in(joined(runs)), *map(self._side, distinct[0]))
        cores = np.unique(self.accesses["core"][distinct]).tolist()
        for number, pair in enumerate(distinct[:MOST_EXAMPLES]):
            events, sites = self.accesses["event"][pair].tolist(), self.sites[pair].tolist()
            count = 0 if number else len(distinct)
            self.machine.findings.add(kind, sites, cores, words, tuple(events), key, count)

    def _by_bug(self, pairs: Pairs) -> Iterator[tuple[Hashable, Pairs]]:
        one, two = self.sites[pairs.earlier], self.sites[pairs.later]
        cores = self.accesses["core"]
        apart = cores[pairs.earlier] != cores[pairs.later]
        # Which of two cores ran first is an accident, so it must not split a finding in two.
        swap = apart & (one > two)
        keys = np.stack([np.where(swap, two, one), np.where(swap, one, two), apart], axis=1)
        for key in np.unique(keys, axis=0):
            yield ("GM", *key.tolist()), _only(pairs, (keys == key).all(axis=1))


class _RowIndex:
    """Finds the accesses that touch a delivery's bytes."""

    def __init__(self, accesses: Array, check: GmCheck) -> None:
        owner, start, end = addressed_rows(accesses, check.regions)
        order = np.argsort(start, kind="stable")
        self.owner, self.start, self.end = owner[order], start[order], end[order]
        self.reach = np.maximum.accumulate(self.end)

    def accesses_of(self, delivery: Delivery) -> Array:
        low = self.reach.searchsorted(delivery.address, "right")
        high = self.start.searchsorted(delivery.address + len(delivery.content))
        return np.unique(self.owner[low:high][self.end[low:high] > delivery.address])


def _only(pairs: Pairs, chosen: Array) -> Pairs:
    return Pairs(*(column[chosen] for column in pairs))


def _is_scalar_read(accesses: Array) -> Array:
    chosen: Array = (accesses["pipe"] == S) & (accesses["mode"] == Mode.READ)
    return chosen


def _describe_unwritten(elements: str, side: races.Side, _: races.Side) -> tuple[str, str]:
    verb = "adds to" if side.writes else "reads"
    return (
        f"{side.core.capitalize()} {verb} {elements}, which nothing has written. An output starts "
        f"with whatever was in memory, not with zeros.",
        "Write it first, or have the host fill it.",
    )


def _describe_stale(elements: str, first: races.Side, second: races.Side) -> tuple[str, str]:
    clean = "asc.data_cache_clean_and_invalid"
    reading = f"{second.core.capitalize()} reads {elements} at {second.site}"
    if second.writes:
        scalar, other = (first, second) if first.pipe == S else (second, first)
        return (
            f"The scalar write of {scalar.core} at {scalar.site} goes back to GM as a whole "
            f"{CACHE_LINE_BYTES}-byte cache line. That can undo what {other.core} writes at "
            f"{other.site} in the same line, {elements}.",
            f"Give each writer {CACHE_LINE_BYTES} bytes of its own, or use asc.data_copy_pad.",
        )
    if first.pipe == S:
        return (
            f"{reading}, but the scalar write of {first.core} at {first.site} may not have got "
            f"there: it goes through a cache that nothing keeps in step with GM.",
            f"Call {clean} after the write, and before a scalar read of a line used earlier.",
        )
    return (
        f"{reading} from a cache line that it fetched before the write at {first.site}, so it "
        f"may get the old value.",
        f"Call {clean} before the read.",
    )
