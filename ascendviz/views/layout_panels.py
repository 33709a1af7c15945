"""The parts of a layout's pictures: a window on the matrix, and a stretch of its flat buffer.

Colour stands for a *piece*, which is a tile, or in ND a whole row, and runs from blue to pink in
the order of memory. Everything is sampled to the screen, so a large matrix costs no more to draw.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle, StepPatch

from ascendviz.layouts import Array, Layout, Pair
from ascendviz.views.picture import (
    CHARACTER,
    FONT,
    GREY,
    INK,
    WIDTH,
    Picture,
    Style,
    boxes,
    inches,
    numerals,
)

Paint = Callable[[Array, Array], Array]  # rows and columns to RGBA
ELEMENT = (1, 1)  # the shape of one element, where that of a tile could stand
#: The colours of the order of memory, as a matplotlib colour map.
RAMP = LinearSegmentedColormap.from_list(
    "memory", ["#8fb8e6", "#a8e2f7", "#7fd0b4", "#cfdc72", "#f4e39b", "#f5a888", "#ffc2d1"]
)
PADDING: Style = {"fc": "#ffffffb0", "ec": "#aaaaaa", "hatch": "////", "lw": 0}
BORDER: Style = {"fc": "none", "ec": INK, "lw": 0.8, "clip_on": False, "zorder": 3}
EXACT = 1200  # the longest buffer that is drawn element by element
SMALLEST_FONT = 5.8  # points
CLOSEST_LINES = 0.055  # inches
SAMPLES_ACROSS, SAMPLES_IN_PIXEL = 600, 32  # for a longer buffer
GOLDEN_RATIO = 0.618034  # its multiples' fractions spread evenly, and never repeat


class Window(NamedTuple):
    """A rectangle of a matrix."""

    rows: range
    columns: range


def whole(layout: Layout) -> Window:
    """The matrix with its padding."""
    return Window(range(layout.padded[0]), range(layout.padded[1]))


def is_tiled(layout: Layout) -> bool:
    """False for ND, whose tiles are single elements."""
    return layout.tile != ELEMENT


def piece(layout: Layout) -> Pair:
    """The shape of what has one colour."""
    lines = {"RowMajor": (1, layout.padded[1]), "ColumnMajor": (layout.padded[0], 1)}
    return lines.get(layout.name, layout.tile)


def by_piece(layout: Layout) -> Paint:
    """Colour an element by the place of its piece in memory."""
    if 0 in layout.shape:
        raise ValueError(f"A matrix of shape {layout.shape} has nothing to draw.")
    area = math.prod(piece(layout))
    last = max(1, layout.size // area - 1)
    return lambda rows, columns: np.asarray(RAMP(layout.offset(rows, columns) // area / last))


def extent(shape: Pair, width: float, height: float) -> tuple[float, float]:
    """The inches across and down for a matrix. Cells are square, unless it would be too thin."""
    rows, columns = shape
    cell = min(0.5, width / columns, height / rows)
    least_width, least_height = min(0.2 * columns, width / 2), min(0.2 * rows, height / 2)
    return max(least_width, cell * columns), max(least_height, cell * rows)


def place(picture: Picture, left: float, top: float, width: float, height: float) -> Axes:
    """Add framed axes with no ticks. The place and size are in inches, from the top left."""
    axes = picture.panel(left, WIDTH - left - width, top, picture.get_figheight() - top - height)
    axes.set_axis_off()  # `ruler` numbers the sides: matplotlib's ticks take longer than the rest
    axes.add_patch(Rectangle((0, 0), 1, 1, transform=axes.transAxes, **BORDER))
    return axes


def ruler(axes: Axes, side: str, marks: Iterable[int], shift: float = 0.5) -> None:
    """Numbers along the top, bottom or left side. A `shift` of 0.5 centres each on its cell."""
    unit, left, (bottom, top) = inches(axes), axes.get_xlim()[0], axes.get_ylim()
    numbers = []
    for mark in marks:
        text = f"{mark:,}"
        if side == "left":
            half_width = (0.04 + 0.45 * CHARACTER * len(text)) / unit.across
            numbers.append((left - half_width, mark + shift, text))
        elif side == "top":
            numbers.append((mark + shift, top - 0.09 / unit.down, text))
        else:
            numbers.append((mark + shift, bottom + 0.1 / unit.down, text))
    numerals(axes, numbers, FONT - 1, GREY)


def fitting(characters: int, width: float, height: float) -> float:
    """The font size at which a text fits a box of so many inches, or 0 if it is too small."""
    size = min(FONT, FONT * 0.86 * width / (characters * CHARACTER), height * 58)
    return size if size >= SMALLEST_FONT else 0


def spread(values: range, most: int) -> Array:
    """At most `most` of `values`, evenly spaced, with the first and the last."""
    return np.linspace(values[0], values[-1], min(most, len(values))).round().astype(np.int64)


def matrix(axes: Axes, layout: Layout, paint: Paint, window: Window | None = None) -> None:
    """Draw a part of a matrix. Cell (r, c) is the unit square whose top left is at x = c, y = r."""
    window = window or whole(layout)
    rows, columns = window
    image = paint(spread(rows, 256)[:, None], spread(columns, 256))
    sides = columns.start, columns.stop, rows.stop, rows.start
    axes.imshow(image, extent=sides, aspect="auto", interpolation="nearest")
    (height, width), (padded_height, padded_width) = layout.shape, layout.padded
    boxes(axes, [width, 0], [padded_width, width], [0, height], padded_height, **PADDING)
    _rule_matrix(axes, window, piece(layout))
    axes.set(xlim=(columns.start, columns.stop), ylim=(rows.stop, rows.start))


def _rule_matrix(axes: Axes, window: Window, piece_shape: Pair) -> None:
    """Draw the lines between cells, and number the rows and the columns."""
    unit, (rows, columns), (height, width) = inches(axes), window, piece_shape
    for every, style in _lines(height, unit.down, closest_pieces=0.15):
        axes.hlines(rows[::every], columns.start, columns.stop, **style)
    room = 0.17 if unit.down > 0.1 else 0.3
    ruler(axes, "left", _ruler_marks(rows, height, unit.down, room))
    for every, style in _lines(width, unit.across, closest_pieces=0.15):
        axes.vlines(columns[::every], rows.stop, rows.start, **style)
    room = 0.1 * len(f"{columns.stop:,}")
    ruler(axes, "top", _ruler_marks(columns, width, unit.across, room))


def _lines(piece_cells: int, cell_inches: float, closest_pieces: float) -> list[tuple[int, Style]]:
    """Which lines have room, as (every how many cells, style): of elements, and of pieces."""
    lines: list[tuple[int, Style]] = []
    if cell_inches >= CLOSEST_LINES:
        lines.append((1, {"color": "white", "lw": 0.5}))
    if cell_inches * piece_cells >= closest_pieces:
        lines.append((piece_cells, {"color": INK, "lw": 0.8}))
    return lines


def _ruler_marks(span: range, piece_cells: int, cell_inches: float, room: float) -> range:
    """Every cell if there is room, and otherwise the starts of some pieces."""
    by_cell = cell_inches >= room or piece_cells >= len(span)
    return span[:: _doubled(1 if by_cell else piece_cells, cell_inches, room)]


def _doubled(step: int, cell_inches: float, room: float) -> int:
    """`step`, doubled until that many cells are `room` inches long."""
    while step * cell_inches < room:
        step *= 2
    return step


def strip(axes: Axes, layout: Layout, paint: Paint, span: range, side: str = "bottom") -> None:
    """Draw a part of the flat buffer, with a ruler on one side. Offset n is from x = n to n + 1."""
    is_exact = len(span) <= EXACT
    rows, columns = layout.position(np.array([span]) if is_exact else _samples(span))
    colours = paint(rows, columns).mean(axis=0, keepdims=True)
    sides = span.start, span.stop, 1, 0
    axes.imshow(colours, extent=sides, aspect="auto", interpolation="nearest")
    if is_exact:
        is_padding = (rows[0] >= layout.shape[0]) | (columns[0] >= layout.shape[1])
        edges, shares = np.append(span, span.stop), is_padding.astype(float)
    else:
        edges, shares = padding_shares(layout)
    _rule_strip(axes, span, math.prod(piece(layout)), side)
    axes.add_artist(StepPatch(1 - shares, edges, baseline=1, **PADDING))
    if is_exact:
        _write_positions(axes, layout, np.array(span)[~is_padding])
    axes.set(xlim=(span.start, span.stop), ylim=(1, 0))


def _samples(span: range) -> Array:
    """Several offsets for each pixel of a long buffer, whose colours are to be blended."""
    # Even steps would keep hitting the same column of every tile.
    inside_pixel = np.arange(SAMPLES_IN_PIXEL)[:, None] * GOLDEN_RATIO % 1
    pixels = np.arange(SAMPLES_ACROSS) + inside_pixel
    offsets: Array = (span.start + pixels * len(span) / SAMPLES_ACROSS).astype(np.int64)
    return offsets


def _rule_strip(axes: Axes, span: range, piece_size: int, side: str) -> None:
    cell_inches = inches(axes).across
    for every, style in _lines(piece_size, cell_inches, closest_pieces=CLOSEST_LINES):
        axes.vlines(_multiples(span, every), 0, 1, **style)
    has_whole_pieces = span.start % piece_size == 0 and piece_size <= len(span)
    room = 0.2 + 0.07 * len(f"{span.stop:,}")
    every = _doubled(piece_size if has_whole_pieces else 4, cell_inches, room)
    ruler(axes, side, _multiples(span, every), 0.5 if len(span) <= EXACT else 0)


def _multiples(span: range, step: int) -> range:
    return span[-span.start % step :: step]


def _write_positions(axes: Axes, layout: Layout, offsets: Array) -> None:
    """Write each element's row and column on it, if there is room."""
    unit, longest = inches(axes), max(layout.shape)
    if longest <= 10:
        between, size = ",", fitting(len("9,9"), unit.across, unit.down)
    else:
        between, size = ",\n", fitting(len(f"{longest},"), unit.across, unit.down / 2)
    if size:
        places = zip(offsets, *layout.position(offsets), strict=True)
        numerals(axes, [(at + 0.5, 0.5, f"{r}{between}{c}") for at, r, c in places], size)


def padding_shares(layout: Layout, most: int = 256) -> tuple[Array, Array]:
    """Cut the buffer into at most `most` parts. Returns their edges and shares of padding."""
    height, width = piece(layout)
    valid_rows = np.clip(layout.shape[0] - np.arange(0, layout.padded[0], height), 0, height)
    valid_columns = np.clip(layout.shape[1] - np.arange(0, layout.padded[1], width), 0, width)
    valid = np.outer(valid_rows, valid_columns).ravel("C" if layout.between == "Z" else "F")
    valid_before = np.append(0, valid.cumsum())  # for each piece, in the order of memory
    pieces = spread(range(len(valid_before)), most + 1)
    edges = pieces * height * width
    return edges, 1 - np.diff(valid_before[pieces]) / np.diff(edges)


def frame(axes: Axes, left: float, right: float, top: float, bottom: float, colour: str) -> None:
    """An outline, grown where needed so that it can be seen."""
    least_size = 0.06 / np.array(inches(axes))
    x, y = np.maximum(0, least_size - (right - left, bottom - top)) / 2
    style = {**BORDER, "ec": colour, "lw": 1.8, "zorder": 6}
    boxes(axes, left - x, right + x, top - y, bottom + y, **style)
