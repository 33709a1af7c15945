"""`tune` tries a grid of parameters, and says which are best."""

import itertools
import math
import textwrap
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ascendviz._support.tracebacks import hides_own_frames
from ascendviz._support.words import plural
from ascendviz.model.run import Run
from ascendviz.model.sweep import Launcher, Parameters, Point, spelled, sweep
from ascendviz.resources import read_data
from ascendviz.views.picture import Picture
from ascendviz.views.snapshot import Snapshot
from ascendviz.views.tuning_chart import problems, tuning_chart

MOST_POINTS = 1000
TIES_NAMED = 6
TIE_MARGIN: float = read_data("chips.json")["median_error"]


class Tuning:
    """What `tune` returns. A notebook shows it as a chart, and `print` as text."""

    def __init__(self, launch_one: Launcher, grid: dict[str, list[Any]], points: list[Point]):
        self._launch_one = launch_one
        self.grid = grid  #: each parameter's values
        self.points = points  #: Every point. The last parameter changes fastest.
        self.margin = TIE_MARGIN  #: the model's median error: closer times are a tie
        sound = [point for point in points if not point.problem]
        #: The points that can win, the fastest first.
        self.ranked = sorted(sound, key=lambda point: round(point.duration_us, 6))

    @property
    def best(self) -> Point:
        """The fastest point. If no point can win, this raises `ValueError` with the reasons."""
        if not self.ranked:
            raise ValueError(repr(self))
        return self.ranked[0]

    @property
    def parameters(self) -> Parameters:
        """Those of the fastest point."""
        return self.best.parameters

    @property
    def duration_us(self) -> float:
        """The estimated time of the fastest point."""
        return self.best.duration_us

    @property
    def ties(self) -> list[Point]:
        """The other points that are within `margin` of the fastest. A device may prefer any."""
        others = self.ranked[1:]
        return [p for p in others if p.duration_us <= self.duration_us * (1 + self.margin)]

    @cached_property
    def run(self) -> Run:
        """The run of the fastest point. It is launched again when first asked for."""
        return self._launch_one(**self.parameters)

    def picture(self) -> Picture:
        """The chart: a line for one parameter, and a heat map for more."""
        winners = [*self.ranked[:1], *self.ties]
        return tuning_chart(self._headline(), self.grid, self.points, winners, self.margin)

    def _headline(self) -> str:
        count = plural(len(self.points), "point")
        if not self.ranked:
            return f"None of {count} can win"
        return f"Best of {count}: {spelled(self.parameters)}, {self.duration_us:,.2f} µs"

    def _repr_png_(self) -> tuple[bytes, dict[str, str]]:
        return self.picture()._repr_png_()

    def __repr__(self) -> str:
        lines = [self._headline() + (" (estimated)." if self.ranked else ".")]
        if ties := self.ties:
            named = [spelled(point.parameters) for point in ties[:TIES_NAMED]]
            if len(ties) > TIES_NAMED:
                named.append(f"and {len(ties) - TIES_NAMED} more")
            lines.append(f"A tie, within the model's {self.margin:.0%}: {'; '.join(named)}.")
        lines += problems(self.points)
        return "\n".join(textwrap.fill(line, 96, subsequent_indent="    ") for line in lines)


@hides_own_frames
def tune(launch_one: Launcher, /, **grid: Iterable[Any]) -> Tuning:
    """Try every combination of some parameters, and find the one with the least `Run.duration_us`.

    ``tune(launch_one, tile=[1024, 2048], cores=[8, 48])`` calls ``launch_one(tile=, cores=)`` four
    times. That function launches a kernel, and returns the `Run`.

    A point cannot win if its run has a finding, or if the function raises `ValueError` or fails an
    ``assert``. So an ``assert`` on the results keeps wrong answers out.

    On Linux the points run side by side in other processes. So do not rely on anything that the
    function changes, such as an output array. A grid has at most 1,000 points.
    """
    if not callable(launch_one):
        raise TypeError(f"tune takes a function that returns a Run, not {launch_one!r}.")
    if not grid:
        raise ValueError("Give the values to try, as in tune(launch_one, tile=[1024, 2048]).")
    values = {name: _listed(name, given) for name, given in grid.items()}
    if (count := math.prod(map(len, values.values()))) > MOST_POINTS:
        raise ValueError(
            f"The grid has over {MOST_POINTS:,} points (at least {count:,}). Try fewer values "
            f"first, and then more near the best."
        )
    choices = [dict(zip(values, row, strict=True)) for row in itertools.product(*values.values())]
    points = sweep(launch_one, choices)
    # A copy, so that `run` is that of the sweep even if later cells change the function's globals.
    return Tuning(Snapshot().of(launch_one), values, points)


def _listed(name: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list of values to try, such as {name}=[{given!r}].")
    values = list(itertools.islice(given, MOST_POINTS + 1))
    if not values:
        raise ValueError(f"{name} has no values to try.")
    return values
