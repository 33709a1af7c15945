"""What each access to GM asks of the memory that all cores share: HBM, behind the L2 cache."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import BLOCK_BYTES, LIMITS, Chip
from ascendviz.model.pieces import BATCH_PIECES, Cells, addresses_and_sizes, number_footprints
from ascendviz.model.record import NONE, Mode, S
from ascendviz.model.region import Region


class Traffic(NamedTuple):
    """For each access: its bytes to or from HBM, and those that it reads from L2."""

    hbm: Array
    l2: Array


def sizes(accesses: Array) -> Array:
    size: Array = accesses["length"] * accesses["rows"]
    return size


def levels(chip: Chip, accesses: Array, by_time: Array, regions: list[Region]) -> Traffic:
    """Where the bytes come from. `by_time` puts the accesses in the order in which they start.

    A read comes from HBM unless its bytes were touched before, and L2 has not been filled since.
    Writes stay in L2, unless the launch overflows it.
    """
    size, is_read = sizes(accesses), accesses["mode"] == Mode.READ
    is_cached = ~accesses["bypasses_l2"]
    cached = by_time[is_cached[by_time]]
    missed = size.astype(float)
    missed[cached] = _brought_in(chip, accesses, cached, regions)

    is_kept = is_cached & ~is_read
    overflow = max(0, missed[is_cached].sum() - chip.l2_bytes)
    share_written_back = min(1, overflow / (missed[is_kept].sum() or 1))
    hbm = np.where(is_kept, missed * share_written_back, missed)
    return Traffic(hbm, np.where(is_read, size - missed, 0))


def _brought_in(chip: Chip, accesses: Array, chosen: Array, regions: list[Region]) -> Array:
    """How many bytes each of the `chosen` accesses, which are in order of time, brings into L2."""
    missed = np.zeros(len(chosen))
    previous = np.full(len(chosen), NONE)  # the last access with the same footprint
    for batch in _by_allocation(accesses, chosen, regions):
        some = accesses.take(chosen[batch])  # for records, much quicker than indexing
        some["event"] = batch  # so that pieces are sorted by time
        order, is_first = number_footprints(some)
        repeats = np.flatnonzero(~is_first)
        previous[batch[order[repeats]]] = batch[order[repeats - 1]]
        firsts = some.take(order[is_first])
        is_alone = _is_alone(firsts, regions)
        missed[firsts["event"][is_alone]] = sizes(firsts)[is_alone]
        firsts = firsts.compress(~is_alone)
        if not len(firsts):
            continue
        cells = Cells(firsts, regions)
        for pieces in cells.batches():
            new = pieces.only(pieces.is_first)
            np.add.at(missed, firsts["event"][new.access], cells.sizes(new.start))
    if missed.sum() > chip.l2_bytes and (previous != NONE).any():
        _add_evictions(chip, missed, previous, sizes(accesses)[chosen])
    return missed


def _is_alone(accesses: Array, regions: list[Region]) -> Array:
    """Whether each access lies in its array, and has no byte in common with any other.

    This quick test looks only at first and last bytes. It settles most of a streaming kernel.
    """
    rows, length, pitch, offset = (accesses[name] for name in ("rows", "length", "pitch", "offset"))
    reach = offset + (rows - 1) * pitch + length
    base, size = addresses_and_sizes(regions, accesses["region"])
    is_alone: Array = (offset >= 0) & (reach <= size)
    is_alone &= (rows == 1) | (pitch >= length)

    start, end = base + offset, base + reach
    order = np.argsort(start)
    has_gap = start[order[1:]] >= np.maximum.accumulate(end[order[:-1]])
    is_alone[order[1:]] &= has_gap
    is_alone[order[:-1]] &= has_gap
    return is_alone


def _by_allocation(accesses: Array, chosen: Array, regions: list[Region]) -> Iterator[Array]:
    """Places in `chosen`: all at once for a short run, or else one allocation's at a time."""
    if accesses["rows"].sum() < BATCH_PIECES:
        yield np.arange(len(chosen))
        return
    allocation = np.array([region.allocation for region in regions])[accesses["region"][chosen]]
    for number in np.unique(allocation):
        yield np.flatnonzero(allocation == number)


def _add_evictions(chip: Chip, missed: Array, previous: Array, size: Array) -> None:
    """A footprint is fetched again if more than L2 holds has come in since its last use."""
    total = np.zeros(len(missed) + 1).data  # what had come in before each access
    missed_bytes = missed.data
    for index, (before, whole) in enumerate(zip(previous.data, size.data, strict=True)):
        if before != NONE and total[index] - total[before] > chip.l2_bytes:
            missed_bytes[index] = whole
        total[index + 1] = total[index] + missed_bytes[index]


def lines_touched(accesses: Array) -> Array:
    """How many lines of L2 each access's rows touch. A line counts once for each row in it."""
    line = LIMITS.l2_line_bytes
    # The rows start at every `step` bytes of a line in turn, so some straddle one line more.
    step = np.gcd(_pitches(accesses), line)
    reach = accesses["offset"] % step + (accesses["length"] - 1) % line
    lines: Array = accesses["rows"] * (-(-accesses["length"] // line) + reach // step * step / line)
    return lines


def _pitches(accesses: Array) -> Array:
    return np.where(accesses["rows"] > 1, accesses["pitch"], 0)


def service_cycles(chip: Chip, accesses: Array, traffic: Traffic) -> Array:
    """For how long each access has GM's bandwidth to itself."""
    line, costs = LIMITS.l2_line_bytes, chip.costs
    rows, length, lines = accesses["rows"], accesses["length"], lines_touched(accesses)
    microseconds = (traffic.hbm / costs.hbm_tb_per_s + traffic.l2 / costs.l2_tb_per_s) / 1e6

    # An aligned row pays for its bytes, and more if it straddles one more line than it needs.
    # A row that starts or ends inside a 32-byte block pays for every line that it touches.
    is_unaligned = (accesses["offset"] | length | _pitches(accesses)) % BLOCK_BYTES != 0
    microseconds *= lines / np.where(is_unaligned, rows * length / line, rows * -(-length // line))
    # To store such a row, the memory first fetches the lines at its two ends.
    stores = np.flatnonzero(is_unaligned & (accesses["mode"] != Mode.READ))
    fetched_bytes = np.minimum(lines[stores], 2 * rows[stores]) * line
    microseconds[stores] += fetched_bytes / costs.hbm_tb_per_s / 1e6

    cycles: Array = microseconds * chip.clock_mhz
    cycles[accesses["pipe"] == S] = 0  # a scalar access is too small to wait its turn
    return cycles
