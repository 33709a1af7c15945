"""A flag's store and the loads that poll it are unordered on purpose (see `polled_flags`)."""

import numpy as np

from ascendviz.model.checks.gm_log import GmLog
from ascendviz.model.checks.gm_races import Pairs, all_of, unordered_pairs
from ascendviz.model.pieces import Pieces
from ascendviz.model.record import NONE


class Polls:
    """Finds the races of a launch whose cores have seen flags in GM."""

    def __init__(self, log: GmLog) -> None:
        self._log, flags = log, log.machine.polled_flags
        polling_events = flags.polling_events()
        self._is_poll = np.isin(log.accesses["event"], polling_events)

        # A core's wait for a flag starts after its last access that is no poll.
        accesses = log.machine.record.accesses()
        others = accesses[~np.isin(accesses["event"], polling_events)]
        cores = {sighting.core for sighting in flags.sightings}
        events_of = {core: others["event"][others["core"] == core] for core in cores}
        self._waits_after: dict[tuple[int, int], int] = {}  # by the core and the flag's store
        for core, load, store in flags.sightings:
            before = events_of[core].searchsorted(load)
            self._waits_after[core, store] = events_of[core][before - 1] if before else NONE

    def races(self, pieces: Pieces) -> Pairs:
        accesses, snapshots = self._log.accesses, self._log.snapshots
        pairs = unordered_pairs(accesses, pieces, snapshots)
        with_a_poll = pairs.only(self._is_poll[pairs.earlier] | self._is_poll[pairs.later])
        # Only neighbours are paired, so a poll between two accesses could hide their race.
        others = unordered_pairs(accesses, pieces.only(~self._is_poll[pieces.access]), snapshots)
        pairs = all_of([with_a_poll, others])
        is_meant = [
            self._awaits(one, other) or self._awaits(other, one)
            for one, other in zip(pairs.earlier.tolist(), pairs.later.tolist(), strict=True)
        ]
        return pairs.only(~np.array(is_meant, bool))

    def _awaits(self, access: int, store: int) -> bool:
        """Whether `access` is part of its core's wait for `store`, or comes after that wait."""
        cores, events = self._log.accesses["core"], self._log.accesses["event"]
        start = self._waits_after.get((cores[access], events[store]))
        return start is not None and bool(events[access] > start)
