"""The chart of a sweep: a line for one parameter, and a heat map for more."""

import itertools
import math
import textwrap
from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.model.sweep import Point, short_name, spelled
from ascendviz.views.picture import (
    ALARM,
    CAPTION_WIDTH,
    CHARACTER,
    FONT,
    GREY,
    INK,
    PIPE_COLOURS,
    WIDTH,
    Picture,
    Style,
    boxes,
    inches,
    label,
    lighter,
)

BLUE = PIPE_COLOURS["MTE2"]
BEST: Style = {"facecolor": "none", "edgecolor": INK, "linewidth": 2.2}
TIE: Style = {"facecolor": "none", "edgecolor": INK, "linewidth": 1.2, "linestyle": "--"}
FAILED: Style = {"facecolor": lighter(ALARM, 0.92), "edgecolor": "white"}
TEXT_LINE, CELL_HEIGHT, MOST_HEIGHT = 0.16, 0.36, 9.0  # inches
STEEP = 0.15  # a rise from one point to the next, as a part of the chart's height
SLOWEST_SHADE = 4  # a point that is this many times slower than the best is darkest


def problems(points: list[Point]) -> list[str]:
    """One sentence for each kind of problem, with the reason of its first point."""
    by_problem = defaultdict(list)
    for point in points:
        if point.problem:
            by_problem[point.problem].append(point)
    return [
        f"{problem.capitalize()} ({plural(len(same), 'point')}). "
        f"At {spelled(same[0].parameters)}: {textwrap.shorten(same[0].reason, 220)}"
        for problem, same in by_problem.items()
    ]


def tuning_chart(
    title: str, grid: dict[str, list[Any]], points: list[Point], winners: list[Point], margin: float
) -> Picture:
    """`winners` are the best point, and then those that tie with it."""
    varied = {name: values for name, values in grid.items() if len(values) > 1}
    *down, across = varied or list(grid)[:1]
    columns = [short_name(value) for value in grid[across]]
    names_down = ([short_name(value) for value in grid[name]] for name in down)
    rows = [", ".join(names) for names in itertools.product(*names_down)]

    notes = [line for text in problems(points) for line in textwrap.wrap(text, CAPTION_WIDTH)]
    bottom = 0.6 + TEXT_LINE * len(notes)
    body = min(CELL_HEIGHT * len(rows), MOST_HEIGHT) if down else 2.3
    how_to_read = (
        "Each cell is an estimated time in µs, and darker is slower. The best has a solid frame; "
        f"dashed ones tie with it, within {margin:.0%}."
        if down
        else "Estimated times, with the start-up. Points in the grey band tie with the best: they "
        f"are within {margin:.0%}, the model's median error."
    )
    picture = Picture(title, how_to_read, 0.65 + max(body, 0.9) + bottom)
    picture.write(0.1, picture.get_figheight() - bottom + 0.55, "\n".join(notes), color=ALARM)
    axes = picture.panel(left=max(0.8, 0.5 + CHARACTER * max(map(len, rows))), bottom=bottom)
    room = (WIDTH - 1.5) / (CHARACTER * (max(map(len, columns)) + 2))
    every = math.ceil(len(columns) / room)
    axes.set_xticks(range(0, len(columns), every), columns[::every], parse_math=False)
    axes.set(xlim=(-0.5, len(columns) - 0.5), xlabel=across)
    if down:
        every = math.ceil(len(rows) * TEXT_LINE / body)
        axes.set_yticks(range(0, len(rows), every), rows[::every], parse_math=False)
        axes.set(ylim=(len(rows) - 0.5, -0.5), ylabel=", ".join(down))
        _draw_heat_map(axes, points, winners, len(columns))
    else:
        _draw_line(axes, points, winners, margin)
    return picture


def _draw_line(axes: Axes, points: list[Point], winners: list[Point], margin: float) -> None:
    times = np.array([math.nan if point.problem else point.duration_us for point in points])
    top = 1.15 * np.nanmax(times) if winners else 1
    axes.set(ylim=(0, top), ylabel="µs")
    axes.plot(times, "o-", color=BLUE, markersize=4)
    if winners:
        least = winners[0].duration_us
        axes.axhspan(least, least * (1 + margin), color=GREY, alpha=0.25, linewidth=0)
    has_room = inches(axes).across > 6 * CHARACTER
    for x, point in enumerate(points):
        is_best = bool(winners) and point is winners[0]
        if point.problem:
            boxes(axes, x - 0.5, x + 0.5, top, 0, **FAILED)
            if inches(axes).across > TEXT_LINE:
                label(axes, x, top / 2, point.problem, color=ALARM, rotation=90)
        elif is_best or has_room:
            weight = "bold" if is_best else "normal"
            side = _side_clear_of_line(times / top, x)
            label(axes, x, times[x] + 0.06 * top, _time(point), weight=weight, ha=side)
        if is_best:
            axes.plot(x, times[x], "o", color=INK, markersize=7)


def _side_clear_of_line(heights: Array, x: int) -> str:
    """How to align the label above point `x`, so that a steep line does not cross it."""
    if x > 0 and heights[x - 1] - heights[x] > STEEP:
        return "left"
    if x + 1 < len(heights) and heights[x + 1] - heights[x] > STEEP:
        return "right"
    return "center"


def _draw_heat_map(axes: Axes, points: list[Point], winners: list[Point], columns: int) -> None:
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    y, x = np.divmod(np.arange(len(points)), columns)
    shades = [_shade(point, winners[0]) if not point.problem else 0 for point in points]
    fills = [
        FAILED["facecolor"] if point.problem else lighter(BLUE, 0.93 * (1 - shade))
        for point, shade in zip(points, shades, strict=True)
    ]
    boxes(axes, x - 0.5, x + 0.5, y - 0.5, y + 0.5, facecolor=fills, edgecolor="white")
    cell = inches(axes)
    letters = int(cell.across / CHARACTER)
    for n, point in enumerate(points):
        if any(point is winner for winner in winners):
            style = BEST if point is winners[0] else TIE
            boxes(axes, x[n] - 0.47, x[n] + 0.47, y[n] - 0.42, y[n] + 0.42, **style)
        if letters < 5 or cell.down < TEXT_LINE:
            continue
        if point.problem:
            words = textwrap.fill(point.problem, letters + 1)
            label(axes, x[n], y[n], words, color=ALARM, size=FONT - 1.5)
        else:
            label(axes, x[n], y[n], _time(point), color="white" if shades[n] > 0.65 else INK)


def _shade(point: Point, best: Point) -> float:
    """From 0 for the best, to 1."""
    return min(1, max(0, math.log(point.duration_us / best.duration_us, SLOWEST_SHADE)))


def _time(point: Point) -> str:
    return f"{point.duration_us:,.{2 if point.duration_us < 100 else 0}f}"
