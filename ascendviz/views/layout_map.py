"""A layout: the matrix, the path that memory takes through it, and the flat buffer."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import ConnectionPatch

from ascendviz._support.words import plural
from ascendviz.layouts import Layout, Pair
from ascendviz.tiling import ceil_div
from ascendviz.views import layout_panels as panels
from ascendviz.views.layout_marks import draw_path, draw_terms, offset_terms, write_offsets
from ascendviz.views.layout_panels import ELEMENT, PADDING, RAMP, Window, is_tiled, whole
from ascendviz.views.picture import ALARM, GREY, INK, Picture

ORDERS = {"z": "along the rows", "n": "down the columns"}
MOST_LINES = 5  # a buffer that needs more lines is drawn from a distance
LINE_ELEMENTS, NEAR_ELEMENTS, NEAR_ELEMENTS_WITH_LONG_NUMBERS = 32, 24, 16
# In inches:
LEFT, RIGHT, TOP = 0.5, 4.95, 1.1  # the corners of the two views of the matrix
LARGEST_VIEW = 3.85, 3.5
SMALLEST_NUMBERED_CELL = 0.2
BUFFER_WIDTH, LINE_HEIGHT, DISTANT_HEIGHT = 8.3, 0.56, 1.45
TERM_WIDTH = 1.75


def layout_map(layout: Layout, pick: Pair | None = None) -> Picture:
    """Draw a layout of any size. `pick` is a (row, column) whose offset is then worked out."""
    page = _Page(layout, pick)
    if page.is_small:
        page.draw_whole_matrix()
    else:
        page.draw_matrix_and_detail()
    is_short = page.lines <= MOST_LINES
    strips = page.draw_whole_buffer() if is_short else page.draw_buffer_and_detail()
    page.draw_key()
    if pick is not None:
        page.frame_pick(pick, strips)
        page.work_out_offset(pick)
    return page.picture


class _Page:
    """Two views of the matrix side by side, the buffer below them, and then a sum for the pick."""

    def __init__(self, layout: Layout, pick: Pair | None) -> None:
        self.layout, self.paint = layout, panels.by_piece(layout)
        self.is_faint = pick is not None  # the path gives way to the pick's arrows
        focus = pick or _usual_focus(layout)
        self.focus_offset = int(layout.offset(*focus))

        width, height = left_size = panels.extent(layout.padded, *LARGEST_VIEW)
        cell = min(width / layout.padded[1], height / layout.padded[0])
        self.is_small = cell >= SMALLEST_NUMBERED_CELL
        self.window = whole(layout) if self.is_small else _window(layout, focus)
        right_size = left_size if self.is_small else _magnified_size(layout, self.window)

        area = math.prod(panels.piece(layout))
        self.per_line = LINE_ELEMENTS // area * area or LINE_ELEMENTS  # whole pieces, if they fit
        self.lines = ceil_div(layout.size, self.per_line)
        self.buffer_top = TOP + max(height, right_size[1]) + 0.45
        buffer_height = self.lines * LINE_HEIGHT if self.lines <= MOST_LINES else DISTANT_HEIGHT
        self.buffer_bottom = self.buffer_top + buffer_height

        below = 0.35 if pick is None else 1.2
        self.picture = Picture(_title(layout), _caption(layout), self.buffer_bottom + below)
        self.left = panels.place(self.picture, LEFT, TOP, *left_size)
        self.right = panels.place(self.picture, RIGHT, TOP, *right_size)
        panels.matrix(self.left, layout, self.paint)
        panels.matrix(self.right, layout, self.paint, self.window)

    def _name_views(self, left: str, right: str) -> None:
        self.picture.write(LEFT, TOP - 0.42, left, weight="bold")
        self.picture.write(RIGHT, TOP - 0.42, right, weight="bold")

    def draw_whole_matrix(self) -> None:
        write_offsets(self.left, self.layout, self.window, ELEMENT)
        draw_path(self.right, self.layout, self.window, ELEMENT, self.is_faint)
        self._name_views("The matrix, with each element's offset", "The path that memory takes")

    def draw_matrix_and_detail(self) -> None:
        """The order of the tiles on the left, and on the right one of them magnified."""
        layout, (rows, columns) = self.layout, self.window
        panels.frame(self.left, columns.start, columns.stop, rows.start, rows.stop, INK)
        remark = draw_path(self.left, layout, whole(layout), layout.tile, self.is_faint)
        if not is_tiled(layout):
            write_offsets(self.right, layout, self.window, ELEMENT)
            self._name_views(
                f"The path that memory takes{remark}", "The framed cells, with their offsets"
            )
            return
        if not self.is_faint:
            has_few_tiles = not remark and math.prod(layout.grid) <= 64
            if has_few_tiles and write_offsets(
                self.left, layout, whole(layout), layout.tile, over_path=True
            ):
                remark = ", and where each starts"
            ends = _ends_of_passes(layout, self.window)
            write_offsets(self.right, layout, ends, ELEMENT, over_path=True)
        inside = draw_path(self.right, layout, self.window, ELEMENT, self.is_faint)
        self._name_views(
            f"{layout.between}: the order of the tiles{remark}",
            f"{layout.inside}: inside the framed tile{inside}",
        )

    def draw_whole_buffer(self) -> list[Axes]:
        """Every element, on a few lines."""
        offsets, strips = range(self.layout.size), []
        cell = min(0.42, BUFFER_WIDTH / min(self.per_line, len(offsets)))
        for line, first in enumerate(offsets[:: self.per_line]):
            span, top = offsets[first : first + self.per_line], self.buffer_top + line * LINE_HEIGHT
            strips.append(panels.place(self.picture, LEFT, top, cell * len(span), 0.32))
            panels.strip(strips[-1], self.layout, self.paint, span)
        self._name_buffer("The flat buffer, with each element's row and column")
        return strips

    def draw_buffer_and_detail(self) -> list[Axes]:
        """The whole buffer from a distance, and the elements near the focus."""
        layout = self.layout
        distant = panels.place(self.picture, LEFT, self.buffer_top + 0.14, BUFFER_WIDTH, 0.38)
        detail = panels.place(self.picture, LEFT, self.buffer_top + 0.8, BUFFER_WIDTH, 0.38)
        count = NEAR_ELEMENTS if max(layout.shape) < 10_000 else NEAR_ELEMENTS_WITH_LONG_NUMBERS
        near = _around(self.focus_offset, count, layout.size)
        panels.strip(distant, layout, self.paint, range(layout.size), "top")
        panels.strip(detail, layout, self.paint, near)
        for x in near.start, near.stop:
            ends = (x, 1), (x, 0), distant.transData, detail.transData
            self.picture.add_artist(ConnectionPatch(*ends, color=GREY, lw=0.7))
        heading = f"The flat buffer, and {count} of its elements with their row and column"
        if layout.size > panels.EXACT and layout.waste:
            heading += " (hatched height: the fraction of padding)"
        self._name_buffer(heading)
        return [distant, detail]

    def _name_buffer(self, heading: str) -> None:
        self.picture.write(LEFT, self.buffer_top - 0.22, heading, weight="bold")

    def draw_key(self) -> None:
        self.picture.key("first in memory", fc=RAMP(0.0))
        self.picture.key("last", fc=RAMP(1.0))
        if self.layout.waste:
            self.picture.key("padding", **PADDING)

    def frame_pick(self, pick: Pair, strips: list[Axes]) -> None:
        (row, column), offset = pick, self.focus_offset
        for axes in self.left, self.right:
            panels.frame(axes, column, column + 1, row, row + 1, ALARM)
        for axes in strips:
            first, end = axes.get_xlim()
            if first <= offset < end:
                panels.frame(axes, offset, offset + 1, 0, 1, ALARM)

    def work_out_offset(self, pick: Pair) -> None:
        """Write the offset of `pick` as a sum, and draw each term as an arrow."""
        write, top = self.picture.write, self.buffer_bottom + 0.05
        terms = offset_terms(self.layout, pick)
        # The first two terms cross the matrix. Any others move inside one tile.
        draw_terms(self.right if self.is_small else self.left, terms[:2])
        draw_terms(self.right, terms[2:])
        write(LEFT, top, _sum_heading(self.layout, pick), weight="bold")
        for number, term in enumerate(terms):
            x = LEFT + TERM_WIDTH * number
            write(x, top + 0.26, f"{plural(term.steps, term.unit)} {term.direction}", color=GREY)
            write(x, top + 0.46, f"{term.steps:,} × {term.stride:,}", size=10.5)
            write(x + 1.4, top + 0.46, "+" if number + 1 < len(terms) else "=", size=10.5)
        x = LEFT + TERM_WIDTH * len(terms)
        write(x, top + 0.26, "its offset", color=GREY)
        write(x, top + 0.46, f"{self.focus_offset:,}", size=10.5, weight="bold", color=ALARM)


def _title(layout: Layout) -> str:
    matrix = f"{layout.name}: a {layout.shape[0]:,} × {layout.shape[1]:,} matrix"
    if is_tiled(layout):
        return f"{matrix} in tiles of {layout.tile[0]} × {layout.tile[1]}"
    return f"{matrix} at a pitch of {math.prod(panels.piece(layout)):,}"


def _caption(layout: Layout) -> str:
    between, inside = ORDERS[layout.between.lower()], ORDERS[layout.inside]
    if is_tiled(layout):
        order = f"{layout.between}: tiles go {between}. {layout.inside}: inside a tile, {inside}."
    else:
        order = f"Memory runs {inside}."
    padding = layout.size - math.prod(layout.shape)
    waste = f"{padding:,} of them padding ({layout.waste:.1%})" if padding else "no padding"
    return f"{order} {layout.size:,} places, {waste}."


def _sum_heading(layout: Layout, pick: Pair) -> str:
    (row, column), (height, width) = pick, layout.tile
    if not is_tiled(layout):
        return f"Element ({row}, {column})"
    return (
        f"Element ({row}, {column}): row {row} = {row // height} × {height} + {row % height}, "
        f"and column {column} = {column // width} × {width} + {column % width}"
    )


def _usual_focus(layout: Layout) -> Pair:
    """The first tile, or in ND the end of the first line, where the pitch shows."""
    if is_tiled(layout):
        return 0, 0
    (height, width), (rows, columns) = panels.piece(layout), layout.shape
    return min(height, rows) - 1, min(width, columns) - 1


def _window(layout: Layout, focus: Pair) -> Window:
    """What to magnify: the tile that holds `focus`, or in ND a few cells around it."""
    (row, column), (height, width) = focus, layout.tile
    if not is_tiled(layout):
        return Window(_around(row, 8, layout.padded[0]), _around(column, 6, layout.padded[1]))
    top, left = row - row % height, column - column % width
    return Window(range(top, top + height), range(left, left + width))


def _around(middle: int, count: int, end: int) -> range:
    """`count` numbers centred on `middle`, moved or cut to lie between 0 and `end`."""
    first = max(0, min(middle - count // 2, end - count))
    return range(first, min(first + count, end))


def _magnified_size(layout: Layout, window: Window) -> tuple[float, float]:
    cell = (0.5, 0.5) if is_tiled(layout) else (0.62, 0.3)  # ND's offsets have more digits
    wanted = np.multiply(cell, (len(window.columns), len(window.rows)))
    width, height = np.minimum(wanted, LARGEST_VIEW)
    return width, height


def _ends_of_passes(layout: Layout, tile: Window) -> Window:
    """The cells to number in a tile. In a large one, the two ends of each pass are enough."""

    def ends(span: range) -> range:
        return span[:: len(span) - 1] if len(span) > 4 else span

    if layout.inside == "z":
        return Window(tile.rows, ends(tile.columns))
    return Window(ends(tile.rows), tile.columns)
