"""The memory map: where a core's buffers lie, and how much of each is used."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ascendviz.model.local_memory import UNNAMED, bases
from ascendviz.model.record import Extent
from ascendviz.model.run import Run
from ascendviz.views import picture as style
from ascendviz.views.picture import ALARM, CHARACTER, Picture, boxes, inches, label, lighter

KIB = 1024
ROW_INCHES, AXIS_INCHES = 0.32, 0.35
MOST_ROWS = 20  # more rows share the height of this many
# A buffer takes the colour of the pipe that it is there for.
PIPE_OF = {
    "VECIN": "MTE2",
    "VECCALC": "V",
    "VECOUT": "MTE3",
    "A1": "MTE2",
    "B1": "MTE2",
    "A2": "MTE1",
    "B2": "MTE1",
    "CO1": "M",
}


@dataclass
class _Memory:
    """One of a core's memories, and the buffers in it."""

    name: str
    base: int  #: the address of its first byte, since the model puts all memories end to end
    capacity: int
    rows: dict[str, list[Extent]] = field(default_factory=dict)  #: a queue's buffers share a row

    @property
    def claimed(self) -> int:
        """The bytes up to the end of the last buffer."""
        ends = (buffer.start + buffer.size for row in self.rows.values() for buffer in row)
        return max(ends, default=self.base) - self.base

    @property
    def height_inches(self) -> float:
        return ROW_INCHES * min(MOST_ROWS, max(len(self.rows), 1)) + 0.1


def memory_map(run: Run, core: int = 0, title: str | None = None) -> Picture:
    """Draw one core's buffers, a row for each queue, against the capacity of their memory.

    A cube core, such as ``run.roster.cubes[0]``, gets a panel for each of its four memories.
    """
    if core not in range(run.roster.size):
        raise ValueError(f"This run has cores 0 to {run.roster.size - 1}; got {core}.")
    memories, used = _memories(run, core), _used(run, core)
    picture = Picture(
        title or _title(run, memories),
        f"The buffers of {run.roster.name(core)}, at their addresses. Each box is one buffer.",
        1.05 + sum(memory.height_inches for memory in memories) + AXIS_INCHES * len(memories),
    )
    longest_name = max((len(name) for memory in memories for name in memory.rows), default=2)
    left, top = 0.25 + CHARACTER * min(30, longest_name), 0.65
    for memory in memories:
        height = memory.height_inches
        axes = picture.panel(left, 0.5, top, picture.get_figheight() - top - height)
        picture.write(style.WIDTH - 0.44, top + height / 2, memory.name, va="center", weight="bold")
        _draw_memory(axes, memory, used)
        top += height + AXIS_INCHES
    axes.set_xlabel("address (KiB)")
    picture.key("used by an instruction", color=style.GREY)
    picture.key("claimed, never used", color=style.PALE)
    picture.key("end of the memory", (0.01, 0.16), color=ALARM)
    return picture


def _memories(run: Run, core: int) -> list[_Memory]:
    capacities, base = run.chip.memories, bases(run.chip.memories)
    names = [name for name in capacities if name != "UB"] if core in run.roster.cubes else ["UB"]
    memories = {name: _Memory(name, base[name], capacities[name]) for name in names}
    for buffer in run.buffers[core]:
        if buffer.memory in memories:
            name = buffer.position if buffer.name == UNNAMED else buffer.name
            memories[buffer.memory].rows.setdefault(name, []).append(buffer)
    return [memory for memory in memories.values() if memory.name != "BT" or memory.rows]


def _title(run: Run, memories: list[_Memory]) -> str:
    shares = [f"{memory.claimed / memory.capacity:.0%} of {memory.name}" for memory in memories]
    title = f"{run.name} claims {', '.join(shares)}"
    if len(memories) == 1:
        title += f": {_size(memories[0].claimed)} of {_size(memories[0].capacity)}"
    return title


def _draw_memory(axes: Axes, memory: _Memory, used: dict[Extent, int]) -> None:
    axes.set_xlim(0, max(memory.claimed, memory.capacity) / KIB)
    axes.set_ylim(max(len(memory.rows), 1) - 0.4, -0.6)
    # These steps put the ticks on powers of two, such as 32 and 64.
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 1.6, 2, 3.2, 4, 6.4, 8, 10]))
    axes.set_yticks(range(len(memory.rows)), list(memory.rows), parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.axvline(memory.capacity / KIB, color=ALARM, linewidth=1.5, clip_on=False)
    for row, buffers in enumerate(memory.rows.values()):
        _draw_row(axes, memory, row, buffers, used)


def _draw_row(
    axes: Axes, memory: _Memory, row: int, buffers: list[Extent], used: dict[Extent, int]
) -> None:
    first = buffers[0]
    colour = style.PIPE_COLOURS[PIPE_OF.get(first.position, "V")]
    places = [(b.start, b.start + b.size, used.get(b, b.start)) for b in buffers]
    start, end, used_end = (np.array(places).T - memory.base) / KIB
    top, bottom = row - 0.36, row + 0.36
    boxes(axes, start, end, top, bottom, color=lighter(colour, 0.75), linewidth=0)
    boxes(axes, start, used_end, top, bottom, color=colour, linewidth=0)
    boxes(axes, start, end, top, bottom, facecolor="none", edgecolor=style.INK, linewidth=0.6)

    text = f"{_size(first.size)}, {first.position}"
    if len(buffers) > 1:
        text = f"{len(buffers)} × {text}"
    # The text goes after the buffers, or before them, or on them. It must not cross the red line.
    gap, needed = np.array([0.06, 0.1 + len(text) * CHARACTER]) / inches(axes).across
    capacity = memory.capacity / KIB
    limit = capacity if end.max() <= capacity else axes.get_xlim()[1]
    if end.max() + needed < limit:
        label(axes, end.max() + gap, row, text, ha="left")
    elif start.min() > needed:
        label(axes, start.min() - gap, row, text, ha="right")
    else:
        label(axes, (start[0] + end[0]) / 2, row, text, bbox={"color": "white", "pad": 1})


def _used(run: Run, core: int) -> dict[Extent, int]:
    """The furthest byte that any instruction touches in each buffer."""
    reach: dict[Extent, int] = {}
    for number in np.flatnonzero(np.bincount(run.events["op"][run.events["core"] == core])):
        for touch in run.ops[number].reads + run.ops[number].writes:
            reach[touch.buffer] = max(reach.get(touch.buffer, 0), touch.footprint.end)
    return reach


def _size(size_bytes: int) -> str:
    return f"{size_bytes} B" if size_bytes < KIB else f"{size_bytes / KIB:.4g} KiB"
