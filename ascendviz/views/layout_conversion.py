"""A conversion from one layout to another, burst by burst."""

from typing import TypeVar

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon

from ascendviz._support.words import plural
from ascendviz.layouts import Array, Layout
from ascendviz.views import layout_panels as panels
from ascendviz.views.picture import ALARM, Picture

T = TypeVar("T")
WAITING = to_rgba("#f3f3f3")
MOST_RIBBONS = 24
# In inches:
HEIGHT = 3.35
STRIP_LEFT, STRIP_WIDTH, STRIP_HEIGHT = 2.55, 6.25, 0.34
SOURCE_TOP, TARGET_TOP = 1.1, 2.4


def layout_conversion(source: Layout, target: Layout, burst: int = 0) -> Picture:
    """Draw one burst, counted from 0, and those before it.

    A burst is a stretch of a row (of a column, if the source runs down columns) that is unbroken
    in both buffers. They are taken line by line.
    """
    conversion = _Conversion(source, target, burst)
    picture = Picture(_title(conversion), _caption(conversion), HEIGHT)
    _draw_matrix(picture, conversion)
    _draw_buffers(picture, conversion)
    _draw_ribbons(picture, conversion)
    picture.key("this burst", fc="none", ec=ALARM, lw=1.8)
    picture.key("not yet written", fc=WAITING)
    if source.waste or target.waste:
        picture.key("padding", **panels.PADDING)
    return picture


class _Conversion:
    """A conversion, stopped at one burst. A *line* is a row or a column, as the source has it."""

    def __init__(self, source: Layout, target: Layout, burst: int) -> None:
        if source.shape != target.shape:
            raise ValueError(f"The source holds {source.shape} and the target {target.shape}.")
        self.source, self.target, self.burst = source, target, burst
        self.colour = panels.by_piece(target)
        self.by_rows = source.inside == "z"
        lines, self.length = self.swapped(*source.shape)

        along = np.arange(self.length)
        source_steps = np.diff(self.offset(source, 0, along))
        target_steps = np.diff(self.offset(target, 0, along))
        is_break = (source_steps != 1) | (target_steps != 1)
        #: Where each burst of a line starts, and then the line's end. All lines are cut alike.
        self.cuts: list[int] = np.flatnonzero(np.r_[True, is_break, True]).tolist()
        self.per_line = len(self.cuts) - 1
        self.total = lines * self.per_line
        if burst not in range(self.total):
            raise ValueError(
                f"There is no burst {burst}: this conversion has {self.total:,}, from 0."
            )
        self.line, self.part = divmod(burst, self.per_line)
        self.start, self.end = self.cuts[self.part], self.cuts[self.part + 1]

    def swapped(self, first: T, second: T) -> tuple[T, T]:
        """Turn (line, place along it) into (row, column), or back."""
        return (first, second) if self.by_rows else (second, first)

    def offset(self, layout: Layout, line: int, along: int | Array) -> Array:
        return layout.offset(*self.swapped(np.asarray(line), np.asarray(along)))

    def first_offset(self, layout: Layout) -> int:
        """Where the burst starts in a buffer."""
        return int(self.offset(layout, self.line, self.start))

    def paint_written(self, rows: Array, columns: Array) -> Array:
        line, along = self.swapped(rows, columns)
        is_reached = line * self.length + along < self.line * self.length + self.end
        is_written = is_reached & (along < self.length)
        return np.where(is_written[..., None], self.colour(rows, columns), WAITING)

    def paint_all(self, rows: Array, columns: Array) -> Array:
        # The source may have more padding than the target has colours for.
        height, width = self.target.shape
        return self.colour(rows.clip(max=height - 1), columns.clip(max=width - 1))


def _title(conversion: _Conversion) -> str:
    source, target = conversion.source, conversion.target
    return (
        f"{source.name} to {target.name}: burst {conversion.burst:,} moves "
        f"{plural(conversion.end - conversion.start, 'element')} from offset "
        f"{conversion.first_offset(source):,} to offset {conversion.first_offset(target):,}"
    )


def _caption(conversion: _Conversion) -> str:
    line = "row" if conversion.by_rows else "column"
    blended = ", blended where fine" if conversion.target.size > panels.EXACT else ""
    return (
        f"There are {conversion.total:,} bursts, {conversion.per_line:,} to a {line}. "
        f"The colours are the target's{blended}."
    )


def _draw_matrix(picture: Picture, conversion: _Conversion) -> None:
    picture.write(0.45, 0.68, "The matrix", weight="bold")
    axes = panels.place(picture, 0.45, 1.1, *panels.extent(conversion.target.padded, 1.8, 1.7))
    panels.matrix(axes, conversion.target, conversion.paint_written)
    line, burst = (conversion.line, conversion.line + 1), (conversion.start, conversion.end)
    rows, columns = conversion.swapped(line, burst)
    panels.frame(axes, *columns, *rows, ALARM)


def _draw_buffers(picture: Picture, conversion: _Conversion) -> None:
    source, target = conversion.source, conversion.target
    heading = f"From {source.name} (above) to {target.name} (below)"
    picture.write(STRIP_LEFT, 0.68, heading, weight="bold")
    for layout, paint, top, ruler_side in (
        (source, conversion.paint_all, SOURCE_TOP, "top"),
        (target, conversion.paint_written, TARGET_TOP, "bottom"),
    ):
        axes = panels.place(picture, STRIP_LEFT, top, STRIP_WIDTH, STRIP_HEIGHT)
        panels.strip(axes, layout, paint, range(layout.size), ruler_side)
        first = conversion.first_offset(layout)
        panels.frame(axes, first, first + conversion.end - conversion.start, 0, 1, ALARM)


def _draw_ribbons(picture: Picture, conversion: _Conversion) -> None:
    """Join the two places of each burst of this line, up to the present one."""
    curve = (1 - np.cos(np.linspace(0, np.pi, 24)))[:, None] / 2  # an S, from 0 to 1
    y = HEIGHT - np.linspace(SOURCE_TOP + STRIP_HEIGHT, TARGET_TOP, len(curve))
    for part in panels.spread(range(conversion.part + 1), MOST_RIBBONS):
        start, end = conversion.cuts[part], conversion.cuts[part + 1]
        above, below = (  # its two ends, as shares of each strip's width
            (conversion.offset(layout, conversion.line, start) + np.array([0, end - start]))
            / layout.size
            for layout in (conversion.source, conversion.target)
        )
        left, right = (STRIP_LEFT + STRIP_WIDTH * (above + (below - above) * curve)).T
        outline = np.column_stack([np.r_[left, right[::-1]], np.r_[y, y[::-1]]])
        row, column = conversion.swapped(np.array(conversion.line), np.array(start))
        fill = tuple(conversion.colour(row, column))
        edge = ALARM if part == conversion.part else fill
        picture.add_artist(Polygon(outline, fc=fill, ec=edge, transform=picture.dpi_scale_trans))
