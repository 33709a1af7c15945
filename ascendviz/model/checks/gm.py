"""The checks on global memory: races, and reads of outputs that nothing has written.

They read the whole record, once the cores have stopped. So no verdict depends on the order in
which Python happened to run the cores, except on a flag that is polled: see `polled_flags`.
"""

from functools import partial

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.arrivals import Landing
from ascendviz.model.checks import race_words
from ascendviz.model.checks.gm_arrivals import check_arrivals
from ascendviz.model.checks.gm_caches import check_caches
from ascendviz.model.checks.gm_log import GmLog
from ascendviz.model.checks.gm_polls import Polls
from ascendviz.model.checks.gm_races import Pairs, all_of, early_refills, unordered_pairs
from ascendviz.model.checks.race_words import HIGHEST_ID_BY_HAND, Access
from ascendviz.model.findings import Kind, Words
from ascendviz.model.interface import Machine
from ascendviz.model.pieces import Cells, Pieces
from ascendviz.model.record import Mode


def check_global_memory(machine: Machine, landings: list[Landing], auto_sync: bool) -> None:
    """Add the findings of a launch that has ended."""
    log = GmLog(machine, landings, auto_sync)
    if not len(log.accesses):
        return
    is_output = np.array([region.is_output for region in log.regions])[log.accesses["region"]]
    reads_output = is_output & (log.accesses["mode"] != Mode.WRITE)  # an atomic add reads too

    cells = Cells(log.accesses, log.regions)
    find_races = partial(unordered_pairs, log.accesses, snapshots=log.snapshots)
    polls = Polls(log) if machine.polled_flags.sightings else None
    races, unwritten = [], []
    for pieces in cells.batches():
        races.append(polls.races(pieces) if polls else find_races(pieces))
        unwritten.append(_read_first(pieces, reads_output, races[-1]))
    _report_races(log, cells, all_of(races))
    log.report(Kind.UNINITIALISED, all_of(unwritten), cells, _describe_unwritten)
    if log.is_scalar.any():
        check_caches(log)
    if landings:
        check_arrivals(log, landings)


def _read_first(pieces: Pieces, reads_output: Array, races: Pairs) -> Pairs:
    """The reads that come first in their cell, each paired with itself."""
    first = pieces.only(pieces.is_first & reads_output[pieces.access])
    first = first.only(~np.isin(first.start, races.start))  # in a race, the order is an accident
    return Pairs(first.access, *first)


def _report_races(log: GmLog, cells: Cells, pairs: Pairs) -> None:
    is_repaired = log.is_auto_synced[pairs.earlier] | log.is_auto_synced[pairs.later]
    is_repaired &= log.same_core(pairs)
    flag_id = None if log.machine.has_queues else HIGHEST_ID_BY_HAND
    describe = partial(race_words.describe, flag_id=flag_id)
    for key, bug in log.bugs(pairs.only(~is_repaired)):
        refills = _as_early_refills(log, cells, bug)
        if len(refills.start):
            log.report_bug(Kind.RACE, key, refills, cells, race_words.describe_overwrite)
        else:
            log.report_bug(Kind.RACE, key, bug, cells, describe)
    log.report(Kind.AUTO_SYNC, pairs.only(is_repaired), cells, _describe_repair)


def _as_early_refills(log: GmLog, cells: Cells, bug: Pairs) -> Pairs:
    """A race of one core's read with another's write, seen as a missing "place is free" flag."""
    writer, reader = sorted([bug.earlier[0], bug.later[0]], key=lambda access: log.is_read[access])
    if not log.is_read[reader] or log.same_core(bug)[0]:
        return all_of([])
    written = cells.pieces((log.sites == log.sites[writer]) & ~log.is_read)
    read = cells.pieces((log.sites == log.sites[reader]) & log.is_read)
    return early_refills(log.accesses, written, read, log.snapshots)


def _describe_repair(_: str, first: Access, second: Access) -> Words:
    return race_words.describe_repair(first, second)


def _describe_unwritten(elements: str, access: Access, _: Access) -> Words:
    verb = "adds to" if access.writes else "reads"
    return (
        f"{access.core.capitalize()} {verb} {elements}, which nothing has written. An output "
        f"starts with whatever was in memory, not with zeros.",
        "Write it first, or have the host fill it.",
    )
