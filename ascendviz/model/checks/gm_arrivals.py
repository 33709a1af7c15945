"""Whatever touches another device's data must come after a read that saw its flag."""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.arrivals import Delivery, Landing
from ascendviz.model.checks.gm_log import GmLog
from ascendviz.model.checks.gm_races import is_ordered
from ascendviz.model.findings import Kind
from ascendviz.model.footprint import spread
from ascendviz.model.pieces import addressed_rows


def check_arrivals(log: GmLog, landings: list[Landing]) -> None:
    cached, index = log.as_cached(), _AddressIndex(log)
    for landing in landings:
        *data, flag = landing.deliveries
        on_flag = index.accesses_of(flag)
        sightings = _first_sightings(log, on_flag[log.is_read[on_flag]], landing)
        uses = np.concatenate([on_flag[~log.is_read[on_flag]], *map(index.accesses_of, data)])

        use, sighting = spread(np.full(len(uses), len(sightings)))
        earlier, later = sightings[sighting], uses[use]
        # The scalar unit has its value before it issues anything more.
        has_branched = log.is_scalar[earlier] & (cached["core"][earlier] == cached["core"][later])
        is_after = np.where(
            has_branched,
            cached["event"][earlier] < cached["event"][later],
            is_ordered(cached, earlier, later, log.snapshots),
        )
        for access in np.delete(uses, use[is_after]).tolist():
            _report_early(log, access, landing)


def _first_sightings(log: GmLog, reads: Array, landing: Landing) -> Array:
    """For each pipe of each core, its first read that found the flag arrived."""
    first: dict[tuple[int, int], int] = {}
    for read in reads.tolist():
        if log.fetched(read) >= landing.landed_at:
            first.setdefault((log.accesses["core"][read], log.accesses["pipe"][read]), read)
    return np.array(list(first.values()), int)


def _report_early(log: GmLog, access: int, landing: Landing) -> None:
    def words() -> tuple[str, str]:
        side, first, flag = log.side(access), landing.deliveries[0], landing.deliveries[-1]
        verb = "writes" if side.writes else "reads"
        return (
            f"Another device writes {first}, and {side.core} {verb} it at {side.site} without "
            f"having seen {flag} arrive.",
            "Poll the flag first.",
        )

    core, event = (int(log.accesses[name][access]) for name in ("core", "event"))
    log.machine.findings.add(Kind.RACE, [log.sites[access]], [core], words, (event,))


class _AddressIndex:
    """Finds the accesses that touch a delivery's bytes."""

    def __init__(self, log: GmLog) -> None:
        owner, start, end = addressed_rows(log.accesses, log.regions)
        order = np.argsort(start, kind="stable")
        self._owner, self._start, self._end = owner[order], start[order], end[order]
        self._reach = np.maximum.accumulate(self._end)

    def accesses_of(self, delivery: Delivery) -> Array:
        low = self._reach.searchsorted(delivery.address, "right")
        high = self._start.searchsorted(delivery.address + len(delivery.content))
        return np.unique(self._owner[low:high][self._end[low:high] > delivery.address])
