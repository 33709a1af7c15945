"""The core map: which core wrote which part of an array."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.model.footprint import spread
from ascendviz.model.run import Run
from ascendviz.tiling import ceil_div
from ascendviz.views.picture import (
    ALARM,
    CHARACTER,
    CORE_COLOURS,
    GREY,
    Picture,
    Style,
    boxes,
    core_colours,
    inches,
    label,
)
from ascendviz.views.writes import Spans, Writes

MOST_BOXES = 3_000  # more are slow to draw, and too small to see
MOST_IN_LANES = 400  # writes: a vector with more is folded
MOST_LABELS = 64
PIXELS_DOWN, PIXELS_ACROSS = 370, 890  # about the size of the largest map
TAIL: Style = {"facecolor": "none", "edgecolor": "#00000088", "hatch": "////", "linewidth": 0}
CLASH: Style = {"facecolor": "none", "edgecolor": ALARM, "hatch": "xxxx", "linewidth": 1}
BLANK: Style = {"facecolor": "white", "edgecolor": GREY, "hatch": "..", "linewidth": 0}
EDGE: Style = {"facecolor": "none", "edgecolor": ALARM}


def core_map(
    run: Run,
    array: object,
    title: str | None = None,
    wrong: Array | None = None,
    caption: str = "",
    tile: int = 0,
) -> Picture:
    """Colour each write to `array` (or the array of that name) by the core that made it.

    A matrix is drawn as it is. A vector gets a row for each core, or is folded if it is long.
    Tails, which are writes shorter than the longest, are hatched, and so are elements that no core
    wrote, or more than one.

    :param wrong: a mask of elements to mark in red, such as those that a replay changed.
    :param tile: the elements in a full write. Give it if every write may be a tail.
    """
    writes = Writes.of(run, array)
    grid = _choose_grid(run, writes)
    drawing = _Drawing(
        writes, grid, title or _title(writes, wrong), caption or _caption(writes, grid)
    )
    drawing.mark_unwritten()
    drawing.colour_writes()
    drawing.mark_tails(max(tile, writes.longest))
    drawing.mark_clashes()
    if wrong is not None and wrong.any():
        drawing.mark_wrong(wrong)
    drawing.mark_edge()
    drawing.number_cores()
    return drawing.picture


class _Boxes(NamedTuple):
    """Spans, cut so that each lies in one row of the picture."""

    span: Array  #: which span each box is a part of
    row: Array
    left: Array
    right: Array

    def only(self, chosen: Array) -> "_Boxes":
        return _Boxes(*(column[chosen] for column in self))


class _Grid(NamedTuple):
    """The rows and columns of the picture."""

    rows: int
    width: int
    has_lanes: bool = False  #: a row is a core, and the whole vector lies along it
    is_folded: bool = False  #: a vector is cut into rows, like a matrix

    def place(self, spans: Spans) -> _Boxes:
        if self.has_lanes:
            return _Boxes(np.arange(len(spans.start)), spans.core, spans.start, spans.end)
        first_row, last_row = spans.start // self.width, (spans.end - 1) // self.width
        span, rows_down = spread(last_row - first_row + 1)
        row = first_row[span] + rows_down
        left = np.clip(spans.start[span] - row * self.width, 0, self.width)
        right = np.clip(spans.end[span] - row * self.width, 0, self.width)
        return _Boxes(span, row, left, right)


def _choose_grid(run: Run, writes: Writes) -> _Grid:
    width = max(writes.shape[-1], 1)
    if len(writes.shape) > 1:
        return _Grid(max(ceil_div(writes.size, width), 1), width)
    most_lanes_are_empty = run.roster.size > 16 and 0 < 4 * writes.writers < run.roster.size
    if writes.count > MOST_IN_LANES or most_lanes_are_empty:
        # About as many writes across as there are rows.
        width = max(writes.longest * math.isqrt(ceil_div(writes.size, writes.longest)), 1)
        return _Grid(max(ceil_div(writes.size, width), 1), width, is_folded=True)
    return _Grid(run.blocks if writes.by_cubes else run.roster.size, width, has_lanes=True)


def _title(writes: Writes, wrong: Array | None) -> str:
    writers = plural(writes.writers, "cube core" if writes.by_cubes else "core")
    faults = {
        "never written": writes.missing,
        "wrong": 0 if wrong is None else int(wrong.sum()),
        "outside it": writes.outside,
        "written by two cores": writes.clashes.covered,
    }
    parts = [f"{plural(count, 'element')} {fault}" for fault, count in faults.items() if count]
    return "; ".join([f"{writes.name} is written by {writers}", *parts])


def _caption(writes: Writes, grid: _Grid) -> str:
    shape = f"Shape {writes.shape}, in {plural(writes.count, 'write')}."
    if grid.is_folded:
        return f"{shape} Cores differ by colour. Folded into rows of {grid.width:,}."
    if grid.has_lanes:
        return f"{shape} Cores differ by colour."
    return f"{shape} Cores differ by colour and number."


class _Drawing:
    """An empty map, and a method for each layer that goes on it."""

    def __init__(self, writes: Writes, grid: _Grid, title: str, caption: str) -> None:
        self.writes, self.grid = writes, grid
        self.written = grid.place(writes.spans)
        self.cores = writes.spans.core[self.written.span]
        self.is_crowded = len(self.cores) > MOST_BOXES

        # The view grows to take in any write outside the array.
        top = self.written.row.min(initial=0)
        bottom = max(grid.rows, self.written.row.max(initial=0) + 1)
        left = self.written.left.min(initial=0)
        right = max(grid.width, self.written.right.max(initial=0))
        self.picture = Picture(title, caption, 1.4 + min(3.4, max(0.7, 0.3 * (bottom - top))))
        self.axes = self.picture.panel(left=0.7, right=0.45, top=0.65 + 0.12 * caption.count("\n"))
        self.axes.set(xlim=(left, right), ylim=(bottom - 0.5, top - 0.5))
        self._label_axes()

    def _label_axes(self) -> None:
        axes = self.axes
        if self.grid.has_lanes:
            axes.set(xlabel="element", ylabel="core")
        else:
            axes.set(xlabel="column", ylabel="row")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 4, 5, 8, 10]))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))

    def _fill(self, these: _Boxes, style: Style) -> None:
        _, row, left, right = (column[:MOST_BOXES] for column in these)
        boxes(self.axes, left, right, row - 0.5, row + 0.5, **style)

    def _fill_whole_array(self, style: Style) -> None:
        boxes(self.axes, 0, self.grid.width, -0.5, self.grid.rows - 0.5, **style)

    def mark_unwritten(self) -> None:
        if not self.writes.missing:
            return
        if self.grid.has_lanes:  # a lane is mostly empty anyway, so mark only what all lanes lack
            start, end = (edges[:MOST_BOXES] for edges in self.writes.gaps())
            boxes(self.axes, start, end, -0.5, self.grid.rows - 0.5, **BLANK)
        else:  # the writes will cover the rest
            self._fill_whole_array(BLANK | {"zorder": 0})
        self.picture.key("never written", **BLANK)

    def colour_writes(self) -> None:
        colours = core_colours(self.cores)
        if self.is_crowded:
            self._colour_pixels(colours)
            self.picture.key("too many writes to outline", color=CORE_COLOURS[0])
            return
        unit = inches(self.axes)
        has_room = unit.down > 0.05 and self.writes.longest * unit.across > 0.04
        outline = {"edgecolor": "white", "linewidth": 0.8 if has_room else 0}
        self._fill(self.written, {"facecolor": colours, **outline})
        self.picture.key("one write", facecolor=CORE_COLOURS[0])

    def _colour_pixels(self, colours: Array) -> None:
        """Colour each pixel by the write under its centre."""
        (left, right), (bottom, top) = self.axes.get_xlim(), self.axes.get_ylim()
        rows = np.rint(top + (np.arange(PIXELS_DOWN) + 0.5) / PIXELS_DOWN * (bottom - top))
        columns = left + (np.arange(PIXELS_ACROSS) + 0.5) / PIXELS_ACROSS * (right - left)
        # With the rows laid end to end, one binary search finds the box for every pixel.
        pitch = right - left + 1
        pixels = rows[:, None] * pitch + columns
        order = np.lexsort((self.written.left, self.written.row))
        ordered = self.written.only(order)
        starts, ends = ordered.row * pitch + ordered.left, ordered.row * pitch + ordered.right
        box = (starts.searchsorted(pixels, "right") - 1).clip(0)
        is_written = (starts[box] <= pixels) & (pixels < np.maximum.accumulate(ends)[box])
        image = (colours[order] * 255).astype(np.uint8)[box]
        image[~is_written] = 0  # transparent
        extent = left, right, bottom, top
        self.axes.imshow(image, extent=extent, aspect="auto", interpolation="none")

    def mark_tails(self, full_size: int) -> None:
        sizes = self.writes.spans.sizes
        is_tail = sizes < full_size
        if not is_tail.any():
            return
        self._fill(self.written.only(is_tail[self.written.span]), TAIL)
        tail_sizes = np.unique(sizes[is_tail])
        size = plural(tail_sizes[0], "element") if len(tail_sizes) == 1 else "shorter"
        self.picture.key(f"tail: {size}, where a full write has {full_size:,}", **TAIL)

    def mark_clashes(self) -> None:
        if len(self.writes.clashes.start):
            self._fill(self.grid.place(self.writes.clashes), CLASH)
            self.picture.key("written by two cores", **CLASH)

    def mark_wrong(self, wrong: Array) -> None:
        changes = np.flatnonzero(np.diff(wrong.ravel(), prepend=False, append=False))
        spans = Spans(changes[::2], changes[1::2], core=np.zeros(len(changes) // 2, int))
        if self.grid.has_lanes:  # each goes in the lane of every core that wrote it
            spans = _parts_written(spans, self.writes.spans)
        _, row, left, right = self.grid.place(spans)
        # A stripe leaves the core's colour in view. A thin row has no room for that.
        top = row + (0.15 if inches(self.axes).down > 0.25 else -0.45)
        boxes(self.axes, left, right, top, row + 0.45, color=ALARM, linewidth=0.6, zorder=2)
        self.picture.key("wrong", (0.22, 0.06), color=ALARM)

    def mark_edge(self) -> None:
        """Frame the array, if anything was written outside it."""
        if self.writes.outside:
            self._fill_whole_array(EDGE | {"linewidth": 3})
            self.picture.key(f"the edge of {self.writes.name}", linewidth=2, **EDGE)

    def number_cores(self) -> None:
        """Write each core's number once on every rectangle of its writes, where it fits."""
        if self.is_crowded or self.grid.has_lanes:
            return
        unit = inches(self.axes)
        roomy = [
            area
            for area in _join_down(_join_across(self.written, self.cores))
            if (area.right - area.left) * unit.across > CHARACTER * (len(str(area.core)) + 0.5)
            and (area.last_row - area.first_row + 1) * unit.down > 0.11
        ]
        if len(roomy) > MOST_LABELS:
            return
        for area in roomy:
            x, y = (area.left + area.right) / 2, (area.first_row + area.last_row) / 2
            plate = {"facecolor": CORE_COLOURS[area.core % len(CORE_COLOURS)], "lw": 0, "pad": 0.4}
            label(self.axes, x, y, str(area.core), weight="bold", size=8, bbox=plate)


def _parts_written(spans: Spans, writes: Spans) -> Spans:
    """The part of each span that lies in each write, with that write's core."""
    start, end = spans.start[:MOST_BOXES], spans.end[:MOST_BOXES]
    span, write = np.nonzero((start[:, None] < writes.end) & (writes.start < end[:, None]))
    return Spans(
        start=np.maximum(start[span], writes.start[write]),
        end=np.minimum(end[span], writes.end[write]),
        core=writes.core[write],
    )


class _Area(NamedTuple):
    """A rectangle that one core wrote."""

    core: int
    left: int
    right: int
    first_row: int
    last_row: int


def _join_across(written: _Boxes, cores: Array) -> list[_Area]:
    """Join the boxes of one core that touch in a row."""
    areas: list[_Area] = []
    table = np.column_stack([cores, written.row, written.left, written.right])
    for core, row, left, right in sorted(table.tolist()):
        last = areas[-1] if areas else None
        if last and (last.core, last.first_row) == (core, row) and last.right >= left:
            areas[-1] = last._replace(right=max(right, last.right))
        else:
            areas.append(_Area(core, left, right, row, row))
    return areas


def _join_down(strips: list[_Area]) -> list[_Area]:
    """Join the strips of one core that have the same columns, in neighbouring rows."""
    areas: list[_Area] = []
    for strip in sorted(strips):
        last = areas[-1] if areas else None
        if last and last[:3] == strip[:3] and last.last_row + 1 == strip.first_row:
            areas[-1] = last._replace(last_row=strip.last_row)
        else:
            areas.append(strip)
    return areas
