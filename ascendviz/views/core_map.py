"""The core map: which core wrote which part of an array."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.model.footprint import spread, union_length
from ascendviz.model.run import Run
from ascendviz.tiling import ceil_div
from ascendviz.views.picture import (
    ALARM,
    CHARACTER,
    CORE_COLOURS,
    GREY,
    Picture,
    boxes,
    inches,
    label,
)

MOST_BOXES, MOST_IN_LANES, MOST_LABELS = 3_000, 400, 64
TAIL = {"facecolor": "none", "edgecolor": "#00000088", "hatch": "////", "linewidth": 0}
CLASH = {"facecolor": "none", "edgecolor": ALARM, "hatch": "xxxx", "linewidth": 1}
BLANK = {"facecolor": "white", "edgecolor": GREY, "hatch": "..", "linewidth": 0}


class _Boxes(NamedTuple):
    """Writes, cut so that each lies in one row of the picture."""

    write: Array
    row: Array
    left: Array
    right: Array


def core_map(
    run: Run, array: Any, title: str | None = None, wrong: Array | None = None, caption: str = ""
) -> Picture:
    """Colour each write to `array` (or the array of that name) by the core that made it.

    A matrix is drawn as it is. A vector gets a row for each core, or is folded if it is long.
    Tails, which are writes shorter than the longest, are hatched, and so are elements that no core
    wrote, or more than one.

    :param wrong: a mask of elements to mark in red, such as those that a replay changed.
    """
    region = run.launch.memory.find(array)
    access, start, end = run.writes(array)
    core, shape = access["core"], region.array.shape or (1,)
    if by_cubes := bool(len(core) and core.min() in run.roster.cubes):
        core = core - run.roster.cubes.start
    size, width, longest = math.prod(shape), max(shape[-1], 1), (end - start).max(initial=0)
    is_sparse = run.roster.size > 16 and 0 < 4 * len(np.unique(core)) < run.roster.size
    is_folded = len(shape) == 1 and (len(start) > MOST_IN_LANES or is_sparse)
    is_vector = len(shape) == 1 and not is_folded
    if is_folded:
        width = int(longest) * math.isqrt(ceil_div(size, int(longest)))
    rows = (
        (run.blocks if by_cubes else run.roster.size)
        if is_vector
        else max(ceil_div(size, width), 1)
    )

    def place(first: Array, last: Array, cores: Array) -> _Boxes:
        if is_vector:
            return _Boxes(np.arange(len(first)), cores, first, last)
        write, step = spread((last - 1) // width - first // width + 1)
        row = first[write] // width + step
        left, right = (np.clip(edge[write] - row * width, 0, width) for edge in (first, last))
        return _Boxes(write, row, left, right)

    written = place(start, end, core)
    is_tail = end - start < longest
    clashes = _clashes(start, end, core)
    missing = size - int(union_length(start.clip(0, size), end.clip(0, size)))
    outside = int(union_length(start, end)) - (size - missing)
    top, bottom = written.row.min(initial=0), max(rows, written.row.max(initial=0) + 1)

    headline = (
        f"{region.name} is written by {plural(len(np.unique(core)), 'cube ' * by_cubes + 'core')}"
    )
    faults = {
        "never written": missing,
        "wrong": 0 if wrong is None else int(wrong.sum()),
        "outside it": outside,
        "written by two cores": int(union_length(*clashes[:2])),
    }
    headline += "".join(f"; {plural(n, 'element')} {what}" for what, n in faults.items() if n)
    usual = f"Shape {shape}, in {plural(len(start), 'write')}. Cores differ by colour"
    usual += (
        f". Folded into rows of {width:,}." if is_folded else "." if is_vector else " and number."
    )
    picture = Picture(
        title or headline, caption or usual, 1.4 + min(3.4, max(0.7, 0.3 * (bottom - top)))
    )
    axes = picture.panel(left=0.7, right=0.45, top=0.65 + 0.12 * caption.count("\n"))
    limits = written.left.min(initial=0), max(width, written.right.max(initial=0))
    axes.set(xlim=limits, ylim=(bottom - 0.5, top - 0.5))
    axes.set(xlabel="element" if is_vector else "column", ylabel="core" if is_vector else "row")
    axes.xaxis.set(major_locator=MaxNLocator(8, integer=True, steps=[1, 2, 4, 5, 8, 10]))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))

    def draw(these: _Boxes, chosen: Any = slice(None), **style: Any) -> None:
        row = these.row[chosen][:MOST_BOXES]
        left, right = these.left[chosen][:MOST_BOXES], these.right[chosen][:MOST_BOXES]
        boxes(axes, left, right, row - 0.5, row + 0.5, **style)

    if missing:
        gap_start, gap_end = _gaps(start, end, size)
        if is_vector:
            boxes(axes, gap_start[:MOST_BOXES], gap_end[:MOST_BOXES], -0.5, rows - 0.5, **BLANK)
        else:
            boxes(axes, 0, width, -0.5, rows - 0.5, zorder=0, **BLANK)
        picture.key("never written", **BLANK)
    colours = to_rgba_array(CORE_COLOURS)[core[written.write] % len(CORE_COLOURS)]
    if len(written.row) > MOST_BOXES:
        _draw_sampled(axes, written, colours)
        picture.key("too many writes to outline", color=CORE_COLOURS[0])
    else:
        is_roomy = inches(axes)[1] > 0.05 and longest * inches(axes)[0] > 0.04
        draw(written, facecolor=colours, edgecolor="white", linewidth=0.8 * is_roomy)
        picture.key("one write", facecolor=CORE_COLOURS[0])
    if is_tail.any():
        draw(written, is_tail[written.write], **TAIL)
        sizes = np.unique((end - start)[is_tail])
        shorter = plural(sizes[0], "element") if len(sizes) == 1 else "shorter"
        picture.key(f"tail: {shorter}, where a full write has {longest:,}", **TAIL)
    if len(clashes[0]):
        draw(place(*clashes), **CLASH)
        picture.key("written by two cores", **CLASH)
    if wrong is not None and wrong.any():
        first, last = (
            np.flatnonzero(np.diff(wrong.ravel(), prepend=False, append=False)).reshape(-1, 2).T
        )
        marks = place(first, last, first)
        if is_vector:  # each goes in the lane of every core that wrote it
            mark, write = np.nonzero(
                (first[:MOST_BOXES, None] < end) & (start < last[:MOST_BOXES, None])
            )
            marks = place(
                np.maximum(first[mark], start[write]),
                np.minimum(last[mark], end[write]),
                core[write],
            )
        row = marks.row
        above = 0.15 if inches(axes)[1] > 0.25 else -0.45  # a thin row is marked whole
        boxes(
            axes,
            marks.left,
            marks.right,
            row + above,
            row + 0.45,
            color=ALARM,
            linewidth=0.6,
            zorder=2,
        )
        picture.key("wrong", (0.22, 0.06), color=ALARM)
    if outside:
        boxes(axes, 0, width, -0.5, rows - 0.5, facecolor="none", edgecolor=ALARM, linewidth=3)
        picture.key(f"the edge of {region.name}", facecolor="none", edgecolor=ALARM, linewidth=2)
    if len(written.row) <= MOST_BOXES and not is_vector:
        _number_blocks(axes, written, core[written.write])
    return picture


def _gaps(start: Array, end: Array, size: int) -> tuple[Array, Array]:
    order = np.argsort(start)
    reach = np.maximum.accumulate(np.append(0, end[order]))
    following = np.append(start[order], size).clip(max=size)
    return reach[reach < following], following[reach < following]


def _clashes(start: Array, end: Array, core: Array) -> tuple[Array, Array, Array]:
    """Where a write begins inside the furthest-reaching earlier one, of another core."""
    order = np.argsort(start, kind="stable")
    start, end, core = start[order], end[order], core[order]
    reach = np.maximum.accumulate(end)
    leader = np.maximum.accumulate(np.where(end == reach, np.arange(len(end)), 0))[:-1]
    clash = (start[1:] < end[leader]) & (core[1:] != core[leader])
    first, last = start[1:][clash], np.minimum(end[1:], end[leader])[clash]
    return np.tile(first, 2), np.tile(last, 2), np.append(core[1:][clash], core[leader][clash])


def _draw_sampled(axes: Axes, written: _Boxes, colours: Array) -> None:
    """Colour each pixel by the write under its centre."""
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    span = right - left + 1
    rows = np.rint(top + (np.arange(370) + 0.5) / 370 * (bottom - top))
    columns = left + (np.arange(890) + 0.5) / 890 * (right - left)
    order = np.lexsort((written.left, written.row))
    starts, ends = ((written.row * span + edge)[order] for edge in (written.left, written.right))
    pixels = rows[:, None] * span + columns
    under = (starts.searchsorted(pixels, "right") - 1).clip(0)
    is_hit = (starts[under] <= pixels) & (pixels < np.maximum.accumulate(ends)[under])
    image = (colours[order] * 255).astype(np.uint8)[under] * is_hit[..., None]
    axes.imshow(image, extent=(left, right, bottom, top), aspect="auto", interpolation="none")


def _number_blocks(axes: Axes, written: _Boxes, cores: Array) -> None:
    """Write each core's number once on every solid block of its writes, where it fits."""
    blocks: dict[tuple[int, int, int], list[list[int]]] = {}
    strips: list[list[int]] = []
    for core, row, left, right in sorted(zip(cores.tolist(), *map(list, written[1:]), strict=True)):
        if strips and strips[-1][:2] == [core, row] and strips[-1][3] >= left:
            strips[-1][3] = max(right, strips[-1][3])
        else:
            strips.append([core, row, left, right])
    for core, row, left, right in strips:
        spans = blocks.setdefault((core, left, right), [])
        if spans and spans[-1][1] == row - 1:
            spans[-1][1] = row
        else:
            spans.append([row, row])
    across, down = inches(axes)
    labels = [
        ((left + right) / 2, (first + last) / 2, core)
        for (core, left, right), spans in blocks.items()
        for first, last in spans
        if (right - left) * across > CHARACTER * (len(str(core)) + 0.5)
        and (last - first + 1) * down > 0.11
    ]
    for x, y, core in labels if len(labels) <= MOST_LABELS else []:
        plate = {"facecolor": CORE_COLOURS[core % len(CORE_COLOURS)], "lw": 0, "pad": 0.4}
        label(axes, x, y, str(core), weight="bold", size=8, bbox=plate)
