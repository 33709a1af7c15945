"""What is drawn over a layout's matrix: offsets, the path of memory, and the terms of an offset.

Each mark is about *cells* of one size: single elements, or whole tiles. A *pass* is the part of
the path that runs along one row of cells, or down one column.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch

from ascendviz.layouts import Array, Layout, Pair
from ascendviz.views import layout_panels as panels
from ascendviz.views.layout_panels import ELEMENT, Window, is_tiled
from ascendviz.views.picture import ALARM, INK, TAG, Style, inches, label, numerals

FAINT = "#22222233"
CLOSEST_PASSES = 0.15  # inches: of passes that lie closer, only a few are drawn
FEW_PASSES = 7


def write_offsets(
    axes: Axes, layout: Layout, window: Window, cell: Pair, over_path: bool = False
) -> bool:
    """Write the offset of each cell that is not padding. Returns False if there is no room."""
    unit, (height, width) = inches(axes), cell
    rows, columns = window.rows[::height], window.columns[::width]
    digits = len(str(layout.offset(rows[-1], columns[-1])))
    has_neighbours = columns.step == width  # if not, a number may be wider than its cell
    size = panels.fitting(
        digits, unit.across * width if has_neighbours else 0.21, unit.down * height
    )
    if not size:
        return False
    (left, right), margin = axes.get_xlim(), 0.1 / unit.across
    numbers = []
    for row, column in product(rows, columns):
        if row < layout.shape[0] and column < layout.shape[1]:
            x = np.clip(column + width / 2, left + margin, right - margin)
            numbers.append((x, row + height / 2, str(layout.offset(row, column))))
    if over_path:  # they need a background, which the quicker `numerals` cannot give
        for x, y, text in numbers:
            label(axes, x, y, text, size=size, bbox=TAG)
    else:
        numerals(axes, numbers, size)
    return True


class _Path(NamedTuple):
    """Straight moves from cell to cell, in the order of memory."""

    start: Array  #: (x, y)
    moves: Array  #: (move, from or to, x or y)
    is_jump: Array  #: for each move
    jumps_between_tiles: bool  #: if False, a jump goes to the next pass


def draw_path(axes: Axes, layout: Layout, window: Window, cell: Pair, is_faint: bool) -> str:
    """Join the cells in the order of memory. Returns a remark if some passes are left out."""
    unit, (height, width) = inches(axes), cell
    all_rows, all_columns = window.rows[::height], window.columns[::width]
    rows = _thinned(all_rows, height * unit.down)
    columns = _thinned(all_columns, width * unit.across)
    path = _path_through(layout, rows, columns, cell)

    ink: Style = {"color": FAINT if is_faint else INK, "clip_on": False}
    steps, jumps = list(path.moves[~path.is_jump]), list(path.moves[path.is_jump])
    axes.add_collection(LineCollection(steps, lw=1.3, ls="-", **ink), autolim=False)
    axes.add_collection(LineCollection(jumps, lw=1.0, ls=":", **ink), autolim=False)
    if len(path.moves) and not is_faint:
        axes.plot(*path.start, "o", ms=5, **ink)
        _draw_arrow_heads(axes, path, ink)

    order = layout.inside if cell == ELEMENT else layout.between.lower()
    shown, total = (len(rows), len(all_rows)) if order == "z" else (len(columns), len(all_columns))
    return f" ({shown} of {total:,} passes)" if shown < total else ""


def _thinned(span: range, step_inches: float) -> Array:
    return panels.spread(span, len(span) if step_inches >= CLOSEST_PASSES else FEW_PASSES)


def _path_through(layout: Layout, rows: Array, columns: Array, cell: Pair) -> _Path:
    row, column = (grid.ravel() for grid in np.meshgrid(rows, columns))
    offsets = layout.offset(row, column)
    order = np.argsort(offsets)
    centres = np.column_stack([column + cell[1] / 2, row + cell[0] / 2])[order]
    moves = np.stack([centres[:-1], centres[1:]], axis=1)
    leaves_tile = np.diff(offsets[order] // math.prod(layout.tile)) != 0
    if is_tiled(layout) and cell == ELEMENT and leaves_tile.any():
        return _Path(centres[0], moves, leaves_tile, jumps_between_tiles=True)
    is_slanted = np.asarray(np.diff(centres, axis=0).all(axis=1))
    return _Path(centres[0], moves, is_slanted, jumps_between_tiles=False)


def _draw_arrow_heads(axes: Axes, path: _Path, ink: Style) -> None:
    """One for each part of the path that lies between two jumps."""
    is_step = ~path.is_jump
    first_steps = np.flatnonzero(is_step & np.append(True, path.is_jump[:-1]))
    last_steps = np.flatnonzero(is_step & np.append(path.is_jump[1:], True))
    if path.jumps_between_tiles:
        moves = path.moves[last_steps]
        tips = moves[:, 1]
    else:  # the ends of a pass have numbers on them, so use its middle
        moves = path.moves[(first_steps + last_steps) // 2]
        tips = moves.mean(axis=1)
    goes_right = moves[:, 1, 0] > moves[:, 0, 0]
    axes.plot(*tips[goes_right].T, ">", ms=5, **ink)
    axes.plot(*tips[~goes_right].T, "v", ms=5, **ink)


class Term(NamedTuple):
    """One term of an element's offset: some steps down or right, each worth `stride`."""

    steps: int
    unit: str  #: what one step crosses
    direction: str
    stride: int
    start: Pair  #: (row, column)
    end: Pair


def offset_terms(layout: Layout, pick: Pair) -> list[Term]:
    """The way from (0, 0) to `pick`: to the corner of its tile, and then inside that."""
    (row, column), (height, width) = pick, layout.tile
    tile_down, row_down, tile_right, column_right = layout.strides
    if not is_tiled(layout):
        return [
            Term(row, "row", "down", tile_down, (0, 0), (row, 0)),
            Term(column, "column", "right", tile_right, (row, 0), pick),
        ]
    top, left = row - row % height, column - column % width
    return [
        Term(row // height, "tile", "down", tile_down, (0, 0), (top, 0)),
        Term(column // width, "tile", "right", tile_right, (top, 0), (top, left)),
        Term(row - top, "row", "down", row_down, (top, left), (row, left)),
        Term(column - left, "column", "right", column_right, (row, left), pick),
    ]


def draw_terms(axes: Axes, terms: list[Term]) -> None:
    """An arrow for each term that moves, labelled with what it adds."""
    red: Style = {"color": ALARM, "zorder": 8, "clip_on": False}
    head: Style = {"arrowstyle": "-|>", "mutation_scale": 11, "shrinkA": 0}
    unit = inches(axes)
    for term in terms:
        if not term.steps:
            continue
        (y0, x0), (y1, x1) = np.add([term.start, term.end], 0.5)
        axes.add_patch(FancyArrowPatch((x0, y0), (x1, y1), lw=1.6, **head, **red))
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        if term.direction == "down":
            x, align = x + 0.07 / unit.across, "left"
        else:
            shift, (bottom, top) = 0.18 / unit.down, axes.get_ylim()
            goes_above = y + shift > bottom and y - shift > top  # below, it would leave the frame
            y, align = y - shift if goes_above else y + shift, "center"
        label(
            axes, x, y, f"+{term.steps * term.stride:,}", ha=align, weight="bold", bbox=TAG, **red
        )
