"""Faults that come only from the scalar unit's cache (see `cache`).

The race check is run again on the accesses as GM sees them. A scalar read then happens when its
line is fetched, and a scalar write when its line goes back.
"""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import CACHE_LINE_BYTES
from ascendviz.model.checks.gm_log import GmLog
from ascendviz.model.checks.gm_races import Pairs, all_of, unordered_pairs
from ascendviz.model.checks.race_words import Access
from ascendviz.model.findings import Kind, Words
from ascendviz.model.pieces import Cells
from ascendviz.model.record import S

_CLEAN = "`asc.data_cache_clean_and_invalid`"


def check_caches(log: GmLog) -> None:
    is_write = log.is_scalar & ~log.is_read
    line_of = log.machine.cache_log.line_of
    lines = [line_of[event] for event in log.accesses["event"][is_write].tolist()]
    whole_lines = log.as_cached()
    whole_lines["event"][is_write] = [line.dropped for line in lines]

    # Can a read miss a write?
    delayed = whole_lines.copy()
    delayed["clock"][is_write] = log.accesses["clock"][is_write]
    _check(log, delayed)

    # Can a line that goes back undo a write to its other bytes? That harms no reader.
    whole_lines["offset"][is_write] = [line.offset for line in lines]
    whole_lines["length"][is_write] = CACHE_LINE_BYTES
    whole_lines["rows"][log.is_read] = 0
    _check(log, whole_lines)


def _check(log: GmLog, accesses: Array) -> None:
    cells = Cells(accesses, log.regions)
    pairs = all_of(unordered_pairs(accesses, pieces, log.snapshots) for pieces in cells.batches())
    log.report(Kind.STALE_CACHE, _without_races(log, pairs), cells, _describe)


def _without_races(log: GmLog, pairs: Pairs) -> Pairs:
    """Leave out the pairs that would clash with no cache at all: they have their own finding."""
    earlier, later = np.minimum(pairs.earlier, pairs.later), np.maximum(pairs.earlier, pairs.later)
    pairs = pairs._replace(earlier=earlier, later=later)

    # The part of the shared cell that the scalar accesses really asked for.
    addresses = np.array([region.address for region in log.regions])
    low, high = pairs.start, pairs.end
    for side in (earlier, later):
        start = addresses[log.accesses["region"][side]] + log.accesses["offset"][side]
        end = start + log.accesses["length"][side]
        low = np.where(log.is_scalar[side], np.maximum(low, start), low)
        high = np.where(log.is_scalar[side], np.minimum(high, end), high)

    # Auto-sync may order a scalar read, but its line can be older still.
    fetched = np.array([log.fetched(access) for access in later.tolist()])
    is_old = fetched < log.accesses["event"][earlier]
    ordered = log.is_ordered(earlier, later)
    ordered |= log.same_core(pairs) & log.is_auto_synced[later] & is_old
    has_scalar = log.is_scalar[earlier] | log.is_scalar[later]
    return pairs.only(has_scalar & (ordered | (low >= high)))


def _describe(elements: str, first: Access, second: Access) -> Words:
    if second.writes:
        scalar, other = (first, second) if first.pipe == S else (second, first)
        return (
            f"The scalar write of {scalar.core} at {scalar.site} goes back to GM as a whole "
            f"{CACHE_LINE_BYTES}-byte cache line. That can undo what {other.core} writes at "
            f"{other.site} in the same line, {elements}.",
            f"Give each writer {CACHE_LINE_BYTES} bytes of its own, or use `asc.data_copy_pad`.",
        )
    reading = f"{second.core.capitalize()} reads {elements} at {second.site}"
    if first.pipe == S:
        return (
            f"{reading}, but the scalar write of {first.core} at {first.site} may not have got "
            f"there: it goes through a cache that nothing keeps in step with GM.",
            f"Call {_CLEAN} after the write, and before a scalar read of a line used earlier.",
        )
    return (
        f"{reading} from a cache line that it fetched before the write at {first.site}, so it "
        f"may get the old value.",
        f"Call {_CLEAN} before the read.",
    )
