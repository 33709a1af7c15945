"""Which elements one vector instruction reads and writes, and in which repeat."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from ascendviz._support.words import plural
from ascendviz.asc.vector.calls import Operand
from ascendviz.asc.vector.walks import elements, repeat_numbers
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.run import Run
from ascendviz.views.picture import CORE_COLOURS, GREY, INK, PALE, Picture, boxes, label

SHARED, OFF = "#c9b8e0", "#cfcfcf"
ROW_INCHES, HEADING_ROWS, MOST_ROWS = 0.2, 1.5, 8


def lanes(
    run: Run, name: str, occurrence: int = 0, blocks: int = 8, rows: int | None = None
) -> Picture:
    """The operands of a vector instruction of core 0, with each element coloured by its repeat.

    A `gather`'s table is left out, since the data decides which of it is read.

    :param name: the instruction, such as ``"add"``.
    :param occurrence: which of those with that name, in the order in which they ran.
    :param blocks: how many 32-byte blocks to draw in a row.
    :param rows: how many rows to draw of each operand. By default, those in use, up to 8.
    """
    known = {n: op.name for n, op in enumerate(run.ops) if dict(op.params).get("operands")}
    chosen = np.isin(run.events["op"], [n for n in known if known[n] == name])
    found = np.flatnonzero(chosen & (run.events["core"] == 0))
    if not -len(found) <= occurrence < len(found):
        raise ValueError(
            f"Core 0 ran {name} {plural(len(found), 'time')}: there is no occurrence {occurrence}. "
            f"The run's vector instructions are: {', '.join(sorted(set(known.values())))}."
        )
    if blocks < 1 or (rows is not None and rows < 1):
        raise ValueError(f"blocks and rows must be at least 1; got {blocks} and {rows}.")
    op = run.event(found[occurrence]).op
    operands: tuple[Operand, ...] = dict(op.params)["operands"]
    width = blocks * BLOCK_BYTES
    used = [int(elements(o.walk).max(initial=0)) * o.walk.itemsize // width + 1 for o in operands]
    heights = [rows or min(need, MOST_ROWS) for need in used]
    total = sum(heights) + HEADING_ROWS * len(operands)

    walk = max((o.walk for o in operands), key=lambda walk: walk.lanes)
    shape = (
        f"{plural(walk.repeats, 'repeat')} with {walk.mask.bit_count()} of {walk.lanes} lanes on"
    )
    if walk.total is not None:
        shape = f"a count of {walk.total:,} takes {plural(walk.repeats, 'repeat')}"
    picture = Picture(
        f"{name}: {shape}, {op.busy:,.0f} cycles (estimated)",
        f"UB from each operand's start, {plural(blocks, 'block')} to a row. A cell is an element, "
        f"and a number is the repeat that reaches it.",
        0.85 + total * ROW_INCHES,
    )
    axes = picture.panel(left=0.15, right=0.15, top=0.5, bottom=0.35)
    axes.set(xlim=(0, width), ylim=(total, 0))
    axes.set_axis_off()
    top = 0.0
    for operand, height, need in zip(operands, heights, used, strict=True):
        top += HEADING_ROWS
        heading, detail = _heading(operand)
        detail += f" (the first {height} of {need} rows)" * (need > height)
        label(axes, 0, top - 0.5, heading, ha="left", weight="bold")
        label(axes, width, top - 0.5, detail, ha="right")
        _draw(axes, operand, top, height, width)
        top += height
    picture.key("one repeat (the colours take turns)", facecolor=CORE_COLOURS[0])
    picture.key("several repeats", facecolor=SHARED)
    picture.key("under a lane that is off", facecolor=OFF)
    picture.key("not reached", facecolor="white", edgecolor=GREY, linewidth=0.5)
    return picture


def _heading(operand: Operand) -> tuple[str, str]:
    role, buffer, offset, walk, is_written = operand
    first = (offset - buffer.start) // walk.itemsize
    strides = f"block stride {walk.block_stride}, repeat stride {walk.repeat_bytes // BLOCK_BYTES}"
    if walk.lanes * walk.itemsize <= BLOCK_BYTES:  # results or bits: they have no blocks to space
        strides = f"repeats {walk.repeat_bytes} bytes apart"
    name = f"{'writes' if is_written else 'reads'} {role}: {buffer.name}[{first}:]"
    return name, strides if walk.total is None else ""


def _draw(axes: Axes, operand: Operand, top: float, height: int, width: int) -> None:
    walk, size = operand.walk, operand.walk.itemsize
    cells = np.arange(height * width // size)
    is_under = np.isin(cells, elements(walk._replace(mask=2**walk.lanes - 1, total=None)))
    colours = [OFF if under else "white" for under in is_under]
    reached, shown = defaultdict(set), elements(walk) < len(cells)
    for cell, repeat in zip(elements(walk)[shown], repeat_numbers(walk)[shown], strict=True):
        reached[cell].add(repeat)
    labelled = set()
    for cell, repeats in sorted(reached.items()):
        first, *others = sorted(repeats)
        colours[cell] = SHARED if others else CORE_COLOURS[first % len(CORE_COLOURS)]
        text = ",".join(map(str, [first, *others])) if len(others) < 3 else f"{first}…{others[-1]}"
        place = cell * size // BLOCK_BYTES, text
        if place not in labelled and len(text) * width <= 80 * size * (8 if others else 2):
            labelled.add(place)
            y, x = divmod(cell * size, width)
            label(axes, x + width / 350, top + y + 0.55, text, ha="left", size=7)
    y, x = np.divmod(cells * size, width)
    boxes(axes, x, x + size, top + y, top + y + 1, facecolors=colours, edgecolors=PALE, lw=0.4)
    y, x = np.divmod(np.arange(0, height * width, BLOCK_BYTES), width)
    style = {"facecolors": "none", "edgecolors": INK, "lw": 0.6, "clip_on": False}
    boxes(axes, x, x + BLOCK_BYTES, top + y, top + y + 1, **style)
