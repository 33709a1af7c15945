"""Reading a cause from the wrong elements of an output: what they hold, and who stored them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ascendviz import layouts
from ascendviz._support.floats import differs, distance, in_pieces, is_float, last_place
from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.model.record import NONE
from ascendviz.model.run import Run

# Up to this many last places, of the element or of a typical one, an error counts as rounding.
ROUNDING_ULPS = {2: 2, 4: 128, 8: 128}
LEAST_EVIDENCE, SAMPLE = 4, 4096
Guess = tuple[str, str]  # a pattern, and the sentence that tells it


def diagnose(
    got: Array, want: Array, wrong: Array, errors: Array, run: Run | None, name: str
) -> tuple[str, str, Array]:
    """The pattern, its account, and the flat indices of the elements that show it."""
    values = _Values(got, want)
    places = np.flatnonzero(wrong)
    ours, right = values.got[places], values.want[places]
    if not errors.any():
        return "signed zeros", "They differ only in the sign of a zero.", places
    large = places[~values.is_near(ours, right)]
    if not len(large):
        account = (
            f"It looks like rounding only: in ulps, the median error is {np.median(errors):,.3g}"
        )
        return "rounding", f"{account}, and the largest {errors.max():,.3g}.", places

    if len(large) > 0.95 * len(places):  # the rest are near only by chance
        large = places
    subject = f"All {len(large):,} wrong elements are" if len(large) > 1 else "It is"
    if rest := len(places) - len(large):
        subject = f"Rounding explains {rest:,}. The other {len(large):,} are"
    stores = _Stores(run, name, large) if run else None
    where = stores.guess(subject) if stores else _guess_by_index(large, got.shape, subject)
    found = values.rearranged(large) or values.displaced(large, stores)
    pattern, account = found or where
    if pattern != "layout":
        account = " ".join(filter(None, [where[1], found and found[1], values.filler(large)]))
    return pattern, account, large


class _Values:
    """Guesses from what the wrong elements hold."""

    def __init__(self, got: Array, want: Array) -> None:
        self.reference, self.got, self.want = want, got.ravel(), want.ravel()

    @cached_property
    def typical(self) -> float:
        """The last place of a middling element. A sum that cancels is off by that much."""
        return float(np.median(last_place(self.want[:: len(self.want) // SAMPLE + 1])))

    def is_near(self, got: Array, want: Array) -> Array:
        ulps = ROUNDING_ULPS.get(want.itemsize, 0) * is_float(want.dtype)

        def judge(got: Array, want: Array) -> Any:
            return distance(got, want) <= ulps * np.maximum(last_place(want), self.typical)

        near: Array = in_pieces(judge, *np.broadcast_arrays(got, want))
        return near

    def rearranged(self, places: Array) -> Guess | None:
        if len(places) < max(2, len(self.want) / 4):
            return None
        for how, other in self._arrangements():
            if other.size == self.got.size and all(
                self.is_near(self.got[part], other.flat[part]).all()
                for part in (slice(SAMPLE), slice(None))  # most fail at once
            ):
                return "layout", f"The values are right, but laid out {how}."
        return None

    def _arrangements(self) -> Iterator[tuple[str, Array]]:
        want = self.reference
        for a, b in reversed(list(combinations(range(want.ndim), 2))):
            yield f"transposed, with axes {a} and {b} swapped", want.swapaxes(a, b)
        if want.ndim > 2:
            yield "transposed, with all axes reversed", want.T
        for name in ("Nz", "Zz", "Zn", "Nn") if want.ndim > 1 else ():
            with suppress(ValueError):  # the cube has no fractal for this type
                layout = layouts.fractal(name, want.shape[-2:], want.dtype)
                matrices = want.reshape(-1, *want.shape[-2:])
                yield f"in {name} fractals", np.stack([*map(layout.pack, matrices)])

    def displaced(self, places: Array, stores: "_Stores | None") -> Guess | None:
        """Whether most hold the right values of other elements, all at one distance."""
        sample = places[:: len(places) // SAMPLE + 1]
        if len(places) < LEAST_EVIDENCE or len(np.unique(self.got[sample].astype(float))) < 3:
            return None
        for step in self._steps(places[len(places) // 2 :][:16]):
            sources = (sample - step).clip(0, len(self.want) - 1)
            holds = self.is_near(self.got[sample], self.want[sources])
            if holds.mean() > 0.5:
                return _tell_displacement(places, int(sample[holds][0]), step, stores)
        return None

    def _steps(self, probes: Array) -> list[int]:
        """The shortest distances at which the reference has what `probes` hold."""
        steps = probes[0] - np.flatnonzero(self.is_near(self.got[probes[0]], self.want))
        for probe in probes[1:]:
            kept = steps[(probe - steps >= 0) & (probe - steps < len(self.want))]
            kept = kept[self.is_near(self.got[probe], self.want[probe - kept])]
            steps = kept if len(kept) else steps
        return sorted(steps.tolist(), key=abs)[:8]

    def filler(self, places: Array) -> str:
        held = self.got[places]
        if len(held) == 1 or differs(held, held[:1].repeat(len(held))).any():
            return ""
        is_blank = np.isnan(held[0]) or held[0] == 0
        return f"They all hold {float(held[0]):g}" + ", as if never written" * bool(is_blank) + "."


def _tell_displacement(places: Array, example: int, step: int, stores: "_Stores | None") -> Guess:
    way = "earlier" if step > 0 else "later"
    cause = "its wait is missing" if step > 0 else "its buffer is refilled too soon"
    if stores:
        own, source = stores.owner(np.array([example, example - step]))
        if NONE not in (own, source) and stores.is_twin(own, source, example, example - step):
            turns = plural(abs(stores.turn(own) - stores.turn(source)), "tile")
            return (
                "stale tile",
                f"A stale tile: it holds the results of {turns} {way}, as if {cause}.",
            )
    elif abs(step) >= LEAST_EVIDENCE and np.isin(places - step, places).mean() < 0.5:
        held = f"they hold the results of {abs(step):,} elements {way}"
        return "stale tile", f"A stale tile, or a wrong offset: {held}."
    return "shifted", f"They hold what belongs {plural(abs(step), 'element')} {way}: check offsets."


def _guess_by_index(places: Array, shape: tuple[int, ...], subject: str) -> Guess:
    size = int(np.prod(shape))
    if len(places) == 1:
        return "scattered", ""
    if len(places) > 0.9 * size:
        return "everywhere", ""
    if size - places[0] <= min(1.3 * len(places), size / 2):
        return "tail", f"{subject} in the tail: the last {size - places[0]:,} elements."
    box = [range(axis.min(), axis.max() + 1) for axis in np.unravel_index(places, shape)]
    if len(places) >= 0.75 * np.prod([*map(len, box)]):
        where = ", ".join(f"{span.start}:{span.stop}" for span in box)
        is_tail = len(places) > size / shape[-1] * len(box[-1]) / 2 and box[-1].stop == shape[-1]
        return "tail" if is_tail else "blocks", f"{subject} in one block, [{where}]."
    starts = places[np.diff(places, prepend=-9) > 2]
    if len(places) >= 2 * LEAST_EVIDENCE * len(starts) and len(starts) > 1:
        runs = f"{len(starts):,} runs of about {len(places) // len(starts):,}"
        return "blocks", f"{subject} in {runs}, typically {np.median(np.diff(starts)):,.0f} apart."
    return "scattered", f"{subject} scattered."


class _Stores:
    """Guesses from which store of the run covers each wrong element. A *tile* is one store."""

    def __init__(self, run: Run, name: str, places: Array) -> None:
        access, start, end = run.writes(name)
        events, first, tile = np.unique(access["event"], return_index=True, return_inverse=True)
        self.run, self.places = run, places
        self.itemsize = run.launch.memory.find(name).array.dtype.itemsize
        self.core, self.site = run.events["core"][events], run.events["site"][events]
        self.first, self.size = start[first], np.bincount(tile, end - start).astype(int)
        order = np.argsort(start, kind="stable")  # of equal rows, the last stored comes last
        self._tile, self._start, self._end = tile[order], start[order], end[order]

    def _row(self, places: Array) -> Array:
        if not len(self._start):
            return np.full(len(places), NONE)
        reach = np.maximum.accumulate(self._end)
        row = (self._start.searchsorted(places, "right") - 1).clip(0)
        row = np.where(places < self._end[row], row, reach.searchsorted(reach[row]))
        return np.where((self._start[row] <= places) & (places < self._end[row]), row, NONE)

    def owner(self, places: Array) -> Array:
        tiles: Array = np.append(self._tile, NONE)[self._row(places)]
        return tiles

    def turn(self, tile: int) -> int:
        """How many tiles its core stored before it."""
        return int((self.core[:tile] == self.core[tile]).sum())

    def is_twin(self, tile: int, other: int, place: int, other_place: int) -> bool:
        """Whether two elements pass through the same place in a core's buffer."""
        is_alike = place - self.first[tile] == other_place - self.first[other]
        return bool(is_alike and tile != other and self.core[tile] == self.core[other])

    def guess(self, subject: str) -> Guess:
        rows, count = self._row(self.places), len(self.places)
        if (rows == NONE).all():
            return "unwritten", f"{subject} where the kernel stores nothing."
        places, rows = self.places[rows != NONE], rows[rows != NONE]
        tiles, hits = np.unique(self._tile[rows], return_counts=True)
        cores = np.unique(self.core[tiles])
        lines = dict.fromkeys(str(self.run.sites[site]) for site in self.site[tiles])
        stored = f", stored at {' and '.join(list(lines)[:3])}."
        if missed := count - len(places):
            subject = f"The kernel never stores {missed:,} of them. The rest are"
        who, which = self.run.roster.names(cores.tolist()), self._tell(tiles)

        # A tail is a short tile, or what a row has beyond its last whole block or repeat.
        is_short = self.size[tiles] < self.size.max()
        length, offset = (self._end - self._start)[rows], places - self._start[rows]
        if is_short.all() and (len(cores) == 1 or hits.sum() < self.size.sum() / 2):
            return "tail", f"{subject} in the tail: {which}, shorter than the rest{stored}"
        for unit in BLOCK_BYTES, REPEAT_BYTES:
            whole = length - length % (unit // self.itemsize)
            if (offset >= whole).all() and whole.all():
                past = f"past the last whole {unit} bytes"
                return "tail", f"{subject} in the tail of {which}, {past}{stored}"
        if len(cores) < len(np.unique(self.core)) and len(tiles) == np.isin(self.core, cores).sum():
            pattern = "one core" if len(cores) == 1 else "some cores"
            return pattern, f"{subject} on {who}, and no tile there is spared{stored}"
        if len(places) > 0.9 * self.size.sum():
            return "everywhere", f"{subject} spread over the whole output{stored}"
        if (hits > 0.75 * self.size[tiles]).all():
            return "whole tiles", f"{subject} whole tiles: {which}{stored}"
        if len(cores) == 1 < len(np.unique(self.core)) and len(tiles) > 1:
            return "one core", f"{subject} in {which}{stored}"
        return "scattered", f"{subject} in parts of {which}{stored}"

    def _tell(self, tiles: Array) -> str:
        who = self.run.roster.names(np.unique(self.core[tiles]).tolist())
        if len(tiles) > 1:
            return f"{len(tiles):,} tiles of {who}"
        turn, total = self.turn(tiles[0]), (self.core == self.core[tiles[0]]).sum()
        place = "only tile" if total == 1 else "last tile" if turn + 1 == total else f"tile {turn}"
        return f"{who}'s {place}"
