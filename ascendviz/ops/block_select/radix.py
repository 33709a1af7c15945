"""The kernel's last phase: all vector cores find the k-th largest probability without sorting.

Each probability becomes a 16-bit *key*, so that the entries to pick have the largest keys. (These
are not attention's keys.) The k-th largest key is the *threshold*, and keys equal to it are *ties*.

Each round divides the range that holds the threshold into quarters, at three *cuts*, and counts the
keys at or above each cut. The counts show which quarter holds it, which gives two more of its bits.

Its counterpart is upstream's ``bsa_radix_topk_service.h``.
"""

from bisect import bisect_left
from typing import NamedTuple

from ascendviz import asc
from ascendviz.ops.block_select.plan import COUNTERS, ROUNDS, Plan
from ascendviz.ops.block_select.reference import quota
from ascendviz.ops.block_select.steps import begin, fold, load_for_v, store_from_v, wait_for_v
from ascendviz.ops.kernel_helpers import LANES
from ascendviz.tiling import Piece, ceil_div, round_up, shares, tiles

SHORTEST_TILE = 128  # as upstream


class SelectionBuffers(NamedTuple):
    bits: asc.LocalTensor  # a tile of probabilities, read as integers
    keys: asc.LocalTensor  # as float32, since V compares only floats
    ones: asc.LocalTensor
    marks: asc.LocalTensor  # 1 for each key that passed a test, and 0 for the others
    passed: asc.LocalTensor  # the same, as bits
    total: asc.LocalTensor  # the sum of `marks`
    table: asc.LocalTensor  # a row of counts for each core


class Selector:
    """One vector core's part in choosing one head's mask."""

    def __init__(
        self,
        plan: Plan,
        buffer: asc.TBuf,
        probabilities: asc.GlobalTensor,
        mask: asc.GlobalTensor,
        counters: asc.GlobalTensor,
    ) -> None:
        self.plan, self.ub = plan, SelectionBuffers(**begin("selection", plan, buffer))
        self.probabilities, self.mask, self.counters = probabilities, mask, counters
        self.core, self.cores = asc.get_block_idx(), 2 * plan.cores
        self.tile_in_ub: Piece | None = None  # whose keys are in `keys`

    def run(self, rows: int, columns: int) -> None:
        """Zero what lies outside the corner of `rows` x `columns`, and choose within it."""
        inside, outside = self.spans(rows, columns)
        self.write_zeros(self.my_tiles(outside))
        if rows and columns:
            k, self.drops = quota(self.plan.sparsity, rows * columns)
            mine = self.my_tiles(inside)
            if mine:
                asc.duplicate(self.ub.ones, 1.0, max(tile.size for tile in mine))
            threshold, allowed = self.search(mine, k)
            self.write_mask(mine, threshold, allowed)

    def spans(self, rows: int, columns: int) -> tuple[list[Piece], list[Piece]]:
        """The unbroken spans of the flat mask that lie inside the corner, and outside it."""
        x, y = self.plan.q.width, self.plan.kv.width
        below = Piece(rows * y, (x - rows) * y)
        if columns == y:
            return [Piece(0, rows * y)], [below]
        inside = [Piece(row * y, columns) for row in range(rows)]
        beside = [Piece(row * y + columns, y - columns) for row in range(rows)]
        return inside, [*beside, below]

    def my_tiles(self, spans: list[Piece]) -> list[Piece]:
        """This core's tiles. A small mask gets short tiles, so that more cores have work."""
        even_share = ceil_div(sum(span.size for span in spans), self.cores)
        longest = min(self.plan.tile, max(SHORTEST_TILE, even_share))
        all_tiles = [tile for span in spans for tile in tiles(span.size, longest, span.start)]
        first, count = shares(len(all_tiles), self.cores)[self.core]
        return all_tiles[first : first + count]

    def write_zeros(self, mine: list[Piece]) -> None:
        if mine:
            asc.duplicate(self.ub.marks, 0.0, max(tile.size for tile in mine))
        for tile in mine:
            store_from_v(self.mask[tile.start :], self.ub.marks, tile.size)
            store_from_v(self.probabilities[tile.start :], self.ub.marks, tile.size)

    def search(self, mine: list[Piece], k: int) -> tuple[int, int]:
        """The threshold, and how many keys equal to it this core may pick."""
        threshold = 0  # its bits that are not yet known are 0
        above = 0  # how many keys, on all cores, are known to be above it
        for turn in range(ROUNDS):
            quarter = 4 ** (ROUNDS - 1 - turn)  # of the range that holds the threshold
            cuts = [threshold + digit * quarter for digit in (1, 2, 3)]
            counts = self.count_in_tiles(mine, asc.CMPMODE.GE, cuts)
            totals = self.add_up(turn, counts, self.cores)
            digit = sum(total >= k for total in totals)  # how many cuts at least k keys reach
            threshold += digit * quarter
            if k in totals:  # exactly k keys are at or above it, so all ties may be picked
                return threshold, k
            if digit < len(cuts):
                above = totals[digit]

        # There are too many ties. The cores before this one pick theirs first.
        ties = self.count_in_tiles(mine, asc.CMPMODE.EQ, [threshold])
        (earlier_ties,) = self.add_up(ROUNDS, ties, self.core)
        return threshold, k - above - earlier_ties

    def add_up(self, turn: int, counts: list[int], cores: int) -> list[int]:
        """Store this core's counts in GM, wait for all cores, and add the first `cores` rows."""
        table, shared = self.ub.table, self.counters[turn * self.cores * COUNTERS :]
        asc.duplicate(table, 0, COUNTERS)
        if any(counts):
            for i, count in enumerate(counts):
                table.set_value(i, count)
        store_from_v(shared[self.core * COUNTERS :], table, COUNTERS)
        asc.sync_all()
        if cores == 0:
            return [0] * len(counts)
        load_for_v(table, shared, cores * COUNTERS)
        fold(table, cores, COUNTERS)
        return [table.get_value(i) for i in range(len(counts))]

    def count_in_tiles(self, mine: list[Piece], test: asc.CMPMODE, cuts: list[int]) -> list[int]:
        """For each cut, how many of this core's keys pass the test against it."""
        counts = [0] * len(cuts)
        for tile in mine:
            self.load_keys(tile)
            for i, cut in enumerate(cuts):
                counts[i] += self.count(test, cut, tile.size)
        return counts

    def load_keys(self, tile: Piece) -> None:
        """Put a tile's keys in `keys`. A core that has only one tile loads it only once."""
        if tile == self.tile_in_ub:
            return
        ub, self.tile_in_ub = self.ub, tile
        wait_for_v()
        load_for_v(ub.bits, self.probabilities[tile.start :], tile.size)
        if tile.size % LANES:  # a comparison reads whole repeats
            asc.duplicate(ub.keys, 0.0, round_up(tile.size, LANES))
        # The bits of floats that are not negative are in the same order as their values.
        asc.cast(ub.keys, ub.bits, asc.RoundMode.CAST_NONE, tile.size)
        if self.drops:  # key = 0x7FFF - bits, so that the smallest are picked
            asc.muls(ub.keys, ub.keys, -1.0, tile.size)
            asc.adds(ub.keys, ub.keys, 0x7FFF, tile.size)
        else:  # key = 0x8000 + bits
            asc.adds(ub.keys, ub.keys, 0x8000, tile.size)

    def mark(self, test: asc.CMPMODE, cut: int, size: int) -> None:
        """Put 1 in `marks` for each key that passes the test, and 0 for the others."""
        ub, or_scalar = self.ub, asc.SelMode.VSEL_TENSOR_SCALAR_MODE
        asc.compare_scalar(ub.passed, ub.keys, float(cut), test, round_up(size, LANES))
        asc.select(ub.marks, ub.passed, ub.ones, 0.0, or_scalar, size)

    def count(self, test: asc.CMPMODE, cut: int, size: int) -> int:
        """How many of the first `size` keys pass."""
        self.mark(test, cut, size)
        asc.reduce_sum(self.ub.total, self.ub.marks, self.ub.marks, size)
        return int(self.ub.total.get_value(0))

    def write_mask(self, mine: list[Piece], threshold: int, allowed: int) -> None:
        """Pick the keys above the threshold, and the first `allowed` of those equal to it."""
        ub = self.ub
        for tile in mine:
            self.load_keys(tile)
            if allowed > 0:
                ties = self.count(asc.CMPMODE.EQ, threshold, tile.size)
                end = tile.size if ties <= allowed else self.end_of_ties(threshold, allowed, tile)
                asc.adds(ub.keys, ub.keys, 1.0, end)  # lifts those ties above the threshold
                allowed -= ties
            self.mark(asc.CMPMODE.LE if self.drops else asc.CMPMODE.GT, threshold, tile.size)

            # No cast goes from float32 to int8, so the marks pass through float16.
            narrow = ub.keys.reinterpret_cast(asc.float16)
            result = ub.marks.reinterpret_cast(asc.int8)
            asc.cast(narrow, ub.marks, asc.RoundMode.CAST_NONE, tile.size)
            asc.cast(result, narrow, asc.RoundMode.CAST_NONE, tile.size)
            store_from_v(self.mask[tile.start :], result, tile.size)
            self.tile_in_ub = None  # its keys have been overwritten

    def end_of_ties(self, threshold: int, allowed: int, tile: Piece) -> int:
        """The smallest n for which a tile's first n keys hold `allowed` ties, by binary search."""
        lengths = range(1, tile.size)

        def ties_within(length: int) -> int:
            return self.count(asc.CMPMODE.EQ, threshold, length)

        return lengths[bisect_left(lengths, allowed, key=ties_within)]
