"""Which elements one vector instruction reads and writes, and in which repeat."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.asc.vector.decoder import Operand
from ascendviz.asc.vector.walks import elements, repeat_numbers
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.record import Op
from ascendviz.model.run import Run
from ascendviz.views.picture import CORE_COLOURS, GREY, INK, PALE, Picture, boxes, label

SHARED, OFF = "#c9b8e0", "#cfcfcf"
ROW_INCHES, HEADING_ROWS, MOST_ROWS = 0.2, 1.5, 8
CHARACTERS_ACROSS = 80  # in a row, with space between the numbers
BLOCK_FRAME = {"facecolors": "none", "edgecolors": INK, "lw": 0.6, "clip_on": False}


def lanes(
    run: Run,
    name: str,
    occurrence: int = 0,
    blocks: int = 8,
    rows: int | None = None,
    least_rows: int = 1,
) -> Picture:
    """The operands of a vector instruction of core 0, with each element coloured by its repeat.

    A `gather`'s table is left out, since the data decides which of it is read.

    :param name: the instruction, such as ``"add"``.
    :param occurrence: which of those with that name, in the order in which they ran.
    :param blocks: how many 32-byte blocks to draw in a row.
    :param rows: how many rows to draw of each operand. By default, those in use, up to 8.
    :param least_rows: the fewest rows of that default, so that a control's grids stay in place.
    """
    if blocks < 1 or (rows is not None and rows < 1):
        raise ValueError(f"blocks and rows must be at least 1; got {blocks} and {rows}.")
    op = _find(run, name, occurrence)
    width = blocks * BLOCK_BYTES
    grids = [_grid(operand, width, rows, least_rows) for operand in _operands(op)]
    height = sum(HEADING_ROWS + grid.rows for grid in grids)
    picture = Picture(
        _title(op),
        f"UB from each operand's start, {plural(blocks, 'block')} to a row. A cell is an element, "
        f"and a number is the repeat that reaches it.",
        0.85 + height * ROW_INCHES,
    )
    axes = picture.panel(left=0.15, right=0.15, top=0.5, bottom=0.35)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    top = HEADING_ROWS
    for grid in grids:
        _write_heading(axes, grid, top)
        _draw_grid(axes, grid, top)
        top += grid.rows + HEADING_ROWS
    picture.key("one repeat (colours are reused)", facecolor=CORE_COLOURS[0])
    picture.key("several repeats", facecolor=SHARED)
    picture.key("its lane is off", facecolor=OFF)
    picture.key("not reached", facecolor="white", edgecolor=GREY, linewidth=0.5)
    return picture


class _Grid(NamedTuple):
    """The part of UB that is drawn for one operand."""

    operand: Operand
    width: int  #: in bytes
    rows: int
    rows_in_use: int

    @property
    def cells(self) -> Array:
        """The number of each element that is drawn."""
        return np.arange(self.rows * self.width // self.operand.walk.itemsize)


def _operands(op: Op) -> tuple[Operand, ...]:
    """Empty unless `op` is a vector instruction."""
    operands: tuple[Operand, ...] = dict(op.params).get("operands", ())
    return operands


def _find(run: Run, name: str, occurrence: int) -> Op:
    names = {number: op.name for number, op in enumerate(run.ops) if _operands(op)}
    has_name = np.isin(run.events["op"], [number for number in names if names[number] == name])
    found = np.flatnonzero(has_name & (run.events["core"] == 0))
    if not -len(found) <= occurrence < len(found):
        raise ValueError(
            f"Core 0 ran {name} {plural(len(found), 'time')}: there is no occurrence {occurrence}. "
            f"The run's vector instructions are: {', '.join(sorted(set(names.values())))}."
        )
    return run.event(found[occurrence]).op


def _grid(operand: Operand, width: int, rows: int | None, least_rows: int) -> _Grid:
    last_byte = int(elements(operand.walk).max(initial=0)) * operand.walk.itemsize
    in_use = last_byte // width + 1
    return _Grid(operand, width, rows or max(least_rows, min(in_use, MOST_ROWS)), in_use)


def _title(op: Op) -> str:
    # The widest operand has the mask. A reduction's results have fewer lanes.
    walk = max((operand.walk for operand in _operands(op)), key=lambda walk: walk.lanes)
    repeats = plural(walk.repeats, "repeat")
    if walk.total is None:
        shape = f"{repeats} with {walk.mask.bit_count()} of {walk.lanes} lanes on"
    else:
        shape = f"a count of {walk.total:,} takes {repeats}"
    return f"{op.name}: {shape}, {op.busy:,.0f} cycles (estimated)"


def _write_heading(axes: Axes, grid: _Grid, top: float) -> None:
    role, buffer, offset, walk, is_written = grid.operand
    first = (offset - buffer.start) // walk.itemsize
    name = f"{'writes' if is_written else 'reads'} {role}: {buffer.name}[{first}:]"
    if walk.is_one_run:  # the count form has no strides
        detail = ""
    elif walk.lanes * walk.itemsize <= BLOCK_BYTES:  # a repeat's results or bits fit in one block
        detail = f"repeats {walk.repeat_bytes} bytes apart"
    else:
        repeat_stride = walk.repeat_bytes // BLOCK_BYTES
        detail = f"block stride {walk.block_stride}, repeat stride {repeat_stride}"
    if grid.rows_in_use > grid.rows:
        detail += f" (the first {grid.rows} of {grid.rows_in_use} rows)"
    label(axes, 0, top - 0.5, name, ha="left", weight="bold")
    label(axes, grid.width, top - 0.5, detail, ha="right")


def _draw_grid(axes: Axes, grid: _Grid, top: float) -> None:
    size, repeats = grid.operand.walk.itemsize, _repeats_by_cell(grid)
    _number_cells(axes, grid, top, repeats)
    y, x = np.divmod(grid.cells * size, grid.width)
    colours = _colours(grid, repeats)
    boxes(axes, x, x + size, top + y, top + y + 1, facecolors=colours, edgecolors=PALE, lw=0.4)
    y, x = np.divmod(np.arange(0, grid.rows * grid.width, BLOCK_BYTES), grid.width)
    boxes(axes, x, x + BLOCK_BYTES, top + y, top + y + 1, **BLOCK_FRAME)


def _repeats_by_cell(grid: _Grid) -> dict[int, list[int]]:
    """For each cell that the instruction reaches, in order, the repeats that reach it."""
    cells, repeats = elements(grid.operand.walk), repeat_numbers(grid.operand.walk)
    is_drawn = cells < len(grid.cells)
    by_cell = defaultdict(set)
    for cell, repeat in zip(cells[is_drawn], repeats[is_drawn], strict=True):
        by_cell[cell].add(repeat)
    return {cell: sorted(by_cell[cell]) for cell in sorted(by_cell)}


def _colours(grid: _Grid, repeats_by_cell: dict[int, list[int]]) -> list[str]:
    walk = grid.operand.walk
    all_lanes_on = walk._replace(mask=2**walk.lanes - 1, total=None)
    is_under_lane = np.isin(grid.cells, elements(all_lanes_on))
    colours = [OFF if is_under else "white" for is_under in is_under_lane]
    for cell, repeats in repeats_by_cell.items():
        colours[cell] = SHARED if len(repeats) > 1 else CORE_COLOURS[repeats[0] % len(CORE_COLOURS)]
    return colours


def _number_cells(
    axes: Axes, grid: _Grid, top: float, repeats_by_cell: dict[int, list[int]]
) -> None:
    """Write a repeat's number on its first cell in each block, if there is room."""
    size = grid.operand.walk.itemsize
    first_bytes: dict[tuple[int, str], int] = {}  # for each block and text
    for cell, repeats in repeats_by_cell.items():
        text = ",".join(map(str, repeats)) if len(repeats) <= 3 else f"{repeats[0]}…{repeats[-1]}"
        first_bytes.setdefault((cell * size // BLOCK_BYTES, text), cell * size)

    following = grid.rows * grid.width  # where the next number starts
    for (block, text), start in reversed(first_bytes.items()):
        room = min(following, (block + 1) * BLOCK_BYTES) - start
        if len(text) * grid.width <= CHARACTERS_ACROSS * room:
            y, x = divmod(start, grid.width)
            label(axes, x + grid.width / 350, top + y + 0.55, text, ha="left", size=7)
        following = start
