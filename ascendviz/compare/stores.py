"""Guesses from which of a run's stores cover the wrong elements.

Here a *tile* is one store instruction, and a *burst* is one unbroken part of it.
"""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.compare.evidence import ALMOST_ALL, MOST, Guess
from ascendviz.model.record import NONE
from ascendviz.model.run import Run

MOST_LINES = 3  # of the kernel, in one message


class Stores:
    """All stores of a run to one array. Positions and sizes count elements."""

    def __init__(self, run: Run, name: str) -> None:
        self.run, self.itemsize = run, run.launch.memory.find(name).array.dtype.itemsize
        access, start, end = run.writes(name)
        events, first, tile = np.unique(access["event"], return_index=True, return_inverse=True)
        # For each tile, in the order of issue:
        self.core, self.site = run.events["core"][events], run.events["site"][events]
        self.tile_start = start[first]
        self.tile_size = np.bincount(tile, end - start).astype(int)
        # For each burst, by its start. Of bursts with the same start, the last stored comes last.
        by_start = np.argsort(start, kind="stable")
        self.tile, self.start, self.end = tile[by_start], start[by_start], end[by_start]

    def _bursts_at(self, places: Array) -> Array:
        """The burst that covers each place, or NONE."""
        if len(self.start) == 0:
            return np.full(len(places), NONE)
        nearest = (self.start.searchsorted(places, "right") - 1).clip(0)
        # If the nearest burst ends too soon, a longer one that starts before it may still cover.
        furthest_end = np.maximum.accumulate(self.end)
        longest = furthest_end.searchsorted(furthest_end[nearest])
        burst = np.where(places < self.end[nearest], nearest, longest)
        is_covered = (self.start[burst] <= places) & (places < self.end[burst])
        return np.where(is_covered, burst, NONE)

    def _turn(self, tile: int) -> int:
        """How many tiles its core stored before it."""
        return int((self.core[:tile] == self.core[tile]).sum())

    def turns_between(self, place: int, other_place: int) -> int:
        """If two elements pass through one place of a core's buffer: how many tiles apart. Or 0."""
        bursts = self._bursts_at(np.array([place, other_place]))
        if NONE in bursts:
            return 0
        tile, other = self.tile[bursts]
        is_same_offset = place - self.tile_start[tile] == other_place - self.tile_start[other]
        if is_same_offset and self.core[tile] == self.core[other]:
            return abs(self._turn(tile) - self._turn(other))
        return 0

    def guess(self, places: Array, subject: str) -> Guess:
        """Say where `places` are. `subject` is the start of the sentence."""
        bursts = self._bursts_at(places)
        is_stored = bursts != NONE
        if not is_stored.any():
            return Guess("unwritten", f"{subject} where the kernel stores nothing.")
        if never := np.count_nonzero(~is_stored):
            subject = f"The kernel never stores {never:,} of them. The rest are"
        places, bursts = places[is_stored], bursts[is_stored]
        tiles, counts = np.unique(self.tile[bursts], return_counts=True)
        pattern, where = self._in_tails(places, bursts, tiles) or self._by_cores(tiles, counts)
        lines = list(dict.fromkeys(str(self.run.sites[site]) for site in self.site[tiles]))
        return Guess(pattern, f"{subject} {where}, stored at {' and '.join(lines[:MOST_LINES])}.")

    def _in_tails(self, places: Array, bursts: Array, tiles: Array) -> Guess | None:
        """A *tail* is a short tile, or what a burst has beyond its last whole block or repeat."""
        are_all_short = (self.tile_size[tiles] < self.tile_size.max()).all()
        is_one_core = len(np.unique(self.core[tiles])) == 1
        if are_all_short and (is_one_core or len(places) < self.tile_size.sum() / 2):
            return Guess("tail", f"in the tail: {self._name(tiles)}, shorter than the rest")
        lengths, offsets = (self.end - self.start)[bursts], places - self.start[bursts]
        for unit in BLOCK_BYTES, REPEAT_BYTES:
            whole = lengths - lengths % (unit // self.itemsize)
            if whole.all() and (offsets >= whole).all():
                where = f"in the tail of {self._name(tiles)}, past the last whole {unit} bytes"
                return Guess("tail", where)
        return None

    def _by_cores(self, tiles: Array, counts: Array) -> Guess:
        """`counts` has the number of wrong elements in each of `tiles`."""
        cores = np.unique(self.core[tiles])
        is_any_core_right = len(cores) < len(np.unique(self.core))
        if is_any_core_right and len(tiles) == np.isin(self.core, cores).sum():
            where = f"on {self.run.roster.names(cores.tolist())}, and no tile there is spared"
            return Guess("one core" if len(cores) == 1 else "some cores", where)
        if counts.sum() > ALMOST_ALL * self.tile_size.sum():
            return Guess("everywhere", "spread over the whole output")
        if (counts > MOST * self.tile_size[tiles]).all():
            return Guess("whole tiles", f"whole tiles: {self._name(tiles)}")
        if is_any_core_right and len(cores) == 1 and len(tiles) > 1:
            return Guess("one core", f"in {self._name(tiles)}")
        return Guess("scattered", f"in parts of {self._name(tiles)}")

    def _name(self, tiles: Array) -> str:
        who = self.run.roster.names(np.unique(self.core[tiles]).tolist())
        if len(tiles) > 1:
            return f"{len(tiles):,} tiles of {who}"
        turn, total = self._turn(tiles[0]), np.count_nonzero(self.core == self.core[tiles[0]])
        if total == 1:
            return f"{who}'s only tile"
        return f"{who}'s last tile" if turn == total - 1 else f"{who}'s tile {turn}"
