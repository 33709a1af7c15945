"""The accesses to GM that the checks look at, and turning pairs of them into findings."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.arrivals import Landing
from ascendviz.model.checks.gm_races import Pairs, is_ordered
from ascendviz.model.checks.race_words import Access
from ascendviz.model.findings import MOST_EXAMPLES, Kind, Words
from ascendviz.model.interface import Machine
from ascendviz.model.pieces import Cells
from ascendviz.model.record import Mode, S

Describe = Callable[[str, Access, Access], Words]  # takes the elements' name and the two sides


class GmLog:
    """The accesses to arrays that change or that start unwritten. No other can be at fault."""

    def __init__(self, machine: Machine, landings: list[Landing], auto_sync: bool) -> None:
        self.machine, self.regions = machine, machine.memory.regions
        self.snapshots = machine.cross_core.snapshots
        accesses = machine.record.accesses()
        written = np.unique(accesses["region"][accesses["mode"] != Mode.READ])
        suspects = [self.regions[number] for number in written]
        suspects += [region for region in self.regions if region.is_output]
        suspects += [delivery.region for landing in landings for delivery in landing.deliveries]
        allocations = {region.allocation for region in suspects}
        is_suspect = np.array([region.allocation in allocations for region in self.regions], bool)

        self.accesses = accesses = accesses.compress(is_suspect[accesses["region"]])
        self.sites = machine.record.events()["site"][accesses["event"]]
        self.is_scalar = accesses["pipe"] == S
        self.is_read = accesses["mode"] == Mode.READ
        # Auto-sync sees a vector core's own scalar reads of GM, but not its scalar writes.
        is_on_vector_core = accesses["core"] < len(machine.roster.vectors)
        self.is_auto_synced = self.is_scalar & self.is_read & is_on_vector_core & auto_sync

    def is_ordered(self, earlier: Array, later: Array) -> Array:
        return is_ordered(self.accesses, earlier, later, self.snapshots)

    def same_core(self, pairs: Pairs) -> Array:
        same: Array = self.accesses["core"][pairs.earlier] == self.accesses["core"][pairs.later]
        return same

    def fetched(self, access: int) -> int:
        """The event at which an access took its bytes from GM. A cache may have done so earlier."""
        event = int(self.accesses["event"][access])
        line = self.machine.cache_log.line_of.get(event)
        return line.fetched if line else event

    def as_cached(self) -> Array:
        """The accesses, with each scalar one starting when its line was fetched."""
        cached: Array = self.accesses.copy()
        line_of = self.machine.cache_log.line_of
        if self.is_scalar.any():
            events = cached["event"][self.is_scalar].tolist()
            cached["clock"][self.is_scalar] = [line_of[event].clock for event in events]
        return cached

    def side(self, access: int) -> Access:
        core = self.machine.roster.name(int(self.accesses["core"][access]))
        site = self.machine.record.sites[self.sites[access]]
        return Access(core, int(self.accesses["pipe"][access]), site, not self.is_read[access])

    def bugs(self, pairs: Pairs) -> Iterator[tuple[Hashable, Pairs]]:
        """Group pairs by their two lines. Each group comes with the key of its finding."""
        if not len(pairs.start):
            return
        one, two = self.sites[pairs.earlier], self.sites[pairs.later]
        apart = ~self.same_core(pairs)
        # Which of two cores ran first is an accident, so it must not split a finding in two.
        swap = apart & (one > two)
        one, two = np.where(swap, two, one), np.where(swap, one, two)
        keys = one.astype(np.int64) << 32 | two << 1 | apart
        for key in np.unique(keys).tolist():
            yield ("GM", key), pairs.only(keys == key)

    def report(self, kind: Kind, pairs: Pairs, cells: Cells, describe: Describe) -> None:
        for key, bug in self.bugs(pairs):
            self.report_bug(kind, key, bug, cells, describe)

    def report_bug(
        self, kind: Kind, key: Hashable, bug: Pairs, cells: Cells, describe: Describe
    ) -> None:
        """One finding. Its message is about the first pair."""
        later, earlier = np.divmod(np.unique(bug.later << 32 | bug.earlier), 1 << 32)
        first = bug.only((bug.earlier == earlier[0]) & (bug.later == later[0]))
        region = self.regions[self.accesses["region"][later[0]]]
        runs = [(a - region.address, b - region.address) for a, b in cells.runs(first.start)]
        words = partial(
            describe, region.elements_in(runs), self.side(earlier[0]), self.side(later[0])
        )
        pairs = np.stack([earlier, later], axis=1)
        cores = np.unique(self.accesses["core"][pairs]).tolist()
        for number, pair in enumerate(pairs[:MOST_EXAMPLES]):
            events, sites = self.accesses["event"][pair].tolist(), self.sites[pair].tolist()
            count = 0 if number else len(pairs)
            self.machine.findings.add(kind, sites, cores, words, tuple(events), key, count)
