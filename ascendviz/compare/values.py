"""Guesses from what the wrong elements hold. A *place* is an index into the flattened array."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from ascendviz import layouts
from ascendviz._support.floats import differs, distance, in_pieces, is_float, last_place
from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.compare.evidence import LEAST_EVIDENCE, Guess
from ascendviz.compare.stores import Stores

# By the bytes of a float: an error of up to this many ulps counts as rounding.
ROUNDING_ULPS = {2: 2, 4: 128, 8: 128}
SAMPLE = 4096  # elements that stand for a large array
PROBES = 16  # wrong elements that are looked for in the reference
MOST_STEPS = 8  # distances that are tried


def _sample(array: Array) -> Array:
    return array[:: len(array) // SAMPLE + 1]


class Values:
    """An output and its reference."""

    def __init__(self, got: Array, want: Array) -> None:
        self.unflattened_want, self.got, self.want = want, got.ravel(), want.ravel()

    @cached_property
    def _typical_ulp(self) -> float:
        """A sum that cancels is small, but its error is still that of a typical element."""
        return float(np.median(last_place(_sample(self.want))))

    def is_near(self, got: Array, want: Array) -> Array:
        """Where two arrays differ by no more than rounding."""
        ulps = ROUNDING_ULPS.get(want.itemsize, 0) if is_float(want.dtype) else 0

        def judge(got: Array, want: Array) -> Array:
            ulp = np.maximum(last_place(want), self._typical_ulp)
            is_near: Array = distance(got, want) <= ulps * ulp
            return is_near

        return in_pieces(judge, *np.broadcast_arrays(got, want))

    def other_layout(self, places: Array) -> Guess | None:
        """Whether the output is the reference in another order."""
        if len(places) < max(2, len(self.want) / 4):  # another layout moves most elements
            return None
        for how, other in self._layouts():
            if (
                other.size == self.got.size
                and self.is_near(self.got[:SAMPLE], other.flat[:SAMPLE]).all()  # a quick test first
                and self.is_near(self.got, other.ravel()).all()
            ):
                return Guess("layout", f"The values are right, but laid out {how}.")
        return None

    def _layouts(self) -> Iterator[tuple[str, Array]]:
        want = self.unflattened_want
        if want.ndim < 2:
            return
        for a, b in reversed(list(combinations(range(want.ndim), 2))):  # the last two axes first
            yield f"transposed, with axes {a} and {b} swapped", want.swapaxes(a, b)
        if want.ndim > 2:
            yield "transposed, with all axes reversed", want.T
        matrices = want.reshape(-1, *want.shape[-2:])
        for name in ("Nz", "Zz", "Zn", "Nn"):
            try:
                layout = layouts.fractal(name, want.shape[-2:], want.dtype)
            except ValueError:  # the cube has no fractal for this type
                continue
            yield f"in {name} fractals", np.stack([layout.pack(matrix) for matrix in matrices])

    def displaced(self, places: Array, stores: Stores | None) -> Guess | None:
        """Whether most of `places` hold the right values of other places, all one *step* away."""
        sample = _sample(places)
        is_varied = len(np.unique(self.got[sample].astype(float))) > 2  # or any step might fit
        if len(places) < LEAST_EVIDENCE or not is_varied:
            return None
        middle = len(places) // 2
        for step in self._likely_steps(places[middle : middle + PROBES]):
            sources = (sample - step).clip(0, len(self.want) - 1)
            fits = self.is_near(self.got[sample], self.want[sources])
            if fits.mean() > 0.5:
                return _name_displacement(places, int(sample[fits][0]), step, stores)
        return None

    def _likely_steps(self, probes: Array) -> list[int]:
        """The shortest steps back at which the reference has what `probes` hold."""
        steps = probes[0] - np.flatnonzero(self.is_near(self.got[probes[0]], self.want))
        for probe in probes[1:]:
            fitting = steps[(probe - steps >= 0) & (probe - steps < len(self.want))]
            fitting = fitting[self.is_near(self.got[probe], self.want[probe - fitting])]
            if len(fitting):  # otherwise this probe is wrong for another reason
                steps = fitting
        return sorted(steps.tolist(), key=abs)[:MOST_STEPS]

    def filler(self, places: Array) -> str:
        """A sentence, if all of `places` hold one value."""
        held = self.got[places]
        if len(held) == 1 or differs(held, held[:1].repeat(len(held))).any():
            return ""
        if np.isnan(held[0]) or held[0] == 0:
            return f"They all hold {float(held[0]):g}, as if never written."
        return f"They all hold {float(held[0]):g}."


def _name_displacement(places: Array, example: int, step: int, stores: Stores | None) -> Guess:
    """A *stale* tile holds another tile's results. Anything else is *shifted*."""
    way = "earlier" if step > 0 else "later"
    if stores:
        if turns := stores.turns_between(example, example - step):
            cause = "its wait is missing" if step > 0 else "its buffer is refilled too soon"
            held = f"the results of {plural(turns, 'tile')} {way}"
            return Guess("stale tile", f"A stale tile: it holds {held}, as if {cause}.")
    elif abs(step) >= LEAST_EVIDENCE and np.isin(places - step, places).mean() < 0.5:
        # The places that the values came from are themselves right.
        held = f"the results of {abs(step):,} elements {way}"
        return Guess("stale tile", f"A stale tile, or a wrong offset: they hold {held}.")
    distance_away = plural(abs(step), "element")
    return Guess("shifted", f"They hold what belongs {distance_away} {way}: check offsets.")
