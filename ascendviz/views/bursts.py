"""One copy between GM and UB: its bursts, the gaps between them, and the padding in UB."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ascendviz._support.words import plural
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.footprint import Footprint
from ascendviz.model.record import Op, Touch
from ascendviz.model.run import Event, Run
from ascendviz.tiling import round_up
from ascendviz.views.layout_panels import PADDING, fitting, place
from ascendviz.views.picture import (
    CORE_COLOURS,
    INK,
    PALE,
    Picture,
    Style,
    boxes,
    core_colours,
    inches,
    numerals,
)

MOST_BURSTS = len(CORE_COLOURS)
GAP: Style = {"facecolor": PALE}
BLOCK: Style = {"facecolor": "none", "edgecolor": INK, "linewidth": 1.2, "clip_on": False}
# In inches:
LEFT, TOP, FULL_WIDTH = 0.15, 0.5, 8.7
HEADING, ROW, WIDEST_CELL = 0.4, 0.25, 0.32
SMALLEST_MARK = 0.06  # the least width of a burst, and the least distance between lines


def bursts(run: Run, core: int = 0, occurrence: int = 0) -> Picture:
    """Draw one copy between GM and UB: where each burst lies in both, with gaps and padding.

    :param occurrence: which of the core's copies, in the order in which they ran.
    """
    event = _find(run, core, occurrence)
    assert event.gm  # a copy with a side in GM
    name, in_gm = event.gm
    local = _local_side(event.op)
    shown = min(in_gm.rows, MOST_BURSTS)
    gm = _gm_rows(name, in_gm, run.array(name).shape, local.itemsize)
    ub = _ub_rows(event.op, local, gm)

    is_load = bool(event.op.writes)
    verb = "loads" if is_load else "stores"
    title = f"Core {core} {verb} {plural(in_gm.rows, 'burst')} of {in_gm.length:,} bytes"
    caption = f"{event.op.name} at {event.site}. A number is an element's place in {name}."
    if shown < in_gm.rows:
        caption += f" Only the first {shown} bursts are drawn."
    height = HEADING + shown * ROW
    picture = Picture(title, caption, TOP + 2 * height + 0.45)

    for number, rows in enumerate([gm, ub] if is_load else [ub, gm]):
        top = TOP + number * height + HEADING
        picture.write(LEFT, top - 0.22, rows.heading, weight="bold")
        axes = place(picture, LEFT, top, min(rows.width * WIDEST_CELL, FULL_WIDTH), shown * ROW)
        axes.set(xlim=(0, rows.width), ylim=(shown, 0))
        _draw_rows(axes, rows, shown, in_gm.rows)
        _number_elements(axes, rows, gm, shown)
        if rows is ub:
            _frame_blocks(axes, rows.width, BLOCK_BYTES // local.itemsize, shown)

    picture.key("a burst (each has its own colour)", facecolor=CORE_COLOURS[0])
    picture.key("gap: the copy skips it", **GAP)
    picture.key("padding" if is_load else "padding: not stored", **PADDING)
    picture.key(f"a block of {BLOCK_BYTES} bytes", **BLOCK)
    return picture


class _Rows(NamedTuple):
    """A part of one memory, cut into rows so that row n holds burst n. Sizes count elements."""

    heading: str
    first: int  #: the place in the array in GM that column 0 of row 0 stands for
    width: int
    data: range  #: the columns that a burst's elements take
    padded: range  #: those, with the padding


def _local_side(op: Op) -> Touch:
    return (op.writes or op.reads)[0]


def _is_copy_with_ub(op: Op) -> bool:
    is_copy = op.name in ("data_copy", "data_copy_pad") and op.transfer is not None
    return is_copy and _local_side(op).buffer.memory == "UB"


def _find(run: Run, core: int, occurrence: int) -> Event:
    is_copy = np.array([_is_copy_with_ub(op) for op in run.ops], bool)
    copies = np.flatnonzero(is_copy[run.events["op"]] & (run.events["core"] == core))
    if occurrence not in range(len(copies)):
        raise ValueError(
            f"There is no copy number {occurrence} between GM and UB on core {core}. "
            f"That core makes {len(copies):,}, numbered from 0."
        )
    return run.event(int(copies[occurrence]))


def _gm_rows(name: str, footprint: Footprint, shape: tuple[int, ...], itemsize: int) -> _Rows:
    start, length = footprint.offset // itemsize, footprint.length // itemsize
    width = max(footprint.pitch // itemsize, length)
    # If each burst lies in one row of a matrix, the picture's rows are those of the matrix.
    fits_matrix = len(shape) > 1 and shape[-1] == width and start % width + length <= width
    left = start % width if fits_matrix else 0
    gap = footprint.pitch - footprint.length
    gaps = f"gaps of {gap:,} bytes" if gap > 0 else "no gaps"
    data = range(left, left + length)
    return _Rows(f"{name}, in GM: {gaps}", start - left, width, data, data)


def _ub_rows(op: Op, local: Touch, gm: _Rows) -> _Rows:
    footprint, itemsize = local.footprint, local.itemsize
    padded_bytes = round_up(footprint.length, BLOCK_BYTES)
    gap_blocks = max(footprint.pitch - padded_bytes, 0) // BLOCK_BYTES
    left = dict(op.params).get("left_padding", 0)
    data, padded = range(left, left + len(gm.data)), range(padded_bytes // itemsize)
    blocks = plural(padded_bytes // BLOCK_BYTES, "block")
    heading = f"{local.buffer.name}, in UB: {blocks} for each burst"
    if len(padded) > len(data):
        heading += f", with {plural(len(padded) - len(data), 'element')} of padding"
    if gap_blocks:
        heading += f"; gaps of {plural(gap_blocks, 'block')}"
    first = gm.first + gm.data.start - left
    return _Rows(heading, first, max(footprint.pitch, padded_bytes) // itemsize, data, padded)


def _draw_rows(axes: Axes, rows: _Rows, shown: int, count: int) -> None:
    row = np.arange(shown)
    with_gap_after, with_gap_before = row[: count - 1], row[1:]
    boxes(axes, rows.padded.stop, rows.width, with_gap_after, with_gap_after + 1, **GAP)
    boxes(axes, 0, rows.padded.start, with_gap_before, with_gap_before + 1, **GAP)
    boxes(axes, rows.padded.start, rows.padded.stop, 0, shown, **PADDING)
    right = max(rows.data.stop, rows.data.start + SMALLEST_MARK / inches(axes).across)
    boxes(axes, rows.data.start, right, row, row + 1, facecolor=core_colours(row))
    axes.hlines(row[1:], 0, rows.width, color="white", linewidth=0.8)
    if inches(axes).across >= SMALLEST_MARK:
        axes.vlines(range(1, rows.width), 0, shown, color="white", linewidth=0.8)


def _number_elements(axes: Axes, rows: _Rows, gm: _Rows, shown: int) -> None:
    """Write on each element its place in GM, if there is room. In UB, only bursts have one."""
    columns = range(gm.width) if rows is gm else rows.data
    size = fitting(len(str(gm.first + shown * gm.width)), *inches(axes))
    if size:
        cells = [
            (column + 0.5, row + 0.5, str(rows.first + row * gm.width + column))
            for row in range(shown)
            for column in columns
        ]
        numerals(axes, cells, size)


def _frame_blocks(axes: Axes, width: int, block: int, shown: int) -> None:
    if block * inches(axes).across >= SMALLEST_MARK:
        left, row = np.meshgrid(range(0, width, block), range(shown))
        boxes(axes, left, left + block, row, row + 1, zorder=3, **BLOCK)
