"""The timeline: what each pipe of each core does, and what it waits for."""

import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from ascendviz._support.types import Array
from ascendviz.model.record import NONE, Role
from ascendviz.model.run import Run
from ascendviz.model.trace import BLAMED, ENDLESS, Trace, stacked, trace_of
from ascendviz.views import picture as style
from ascendviz.views.picture import ALARM, GREY, INK, PALE, Picture, boxes, inches, label, lighter

Drawable = Run | Trace | Mapping[str, Run | Trace]
JOB_OF = {"S": "scalar", "MTE2": "load", "V": "compute", "MTE3": "store"}
JOB_OF |= {"MTE1": "to L0", "M": "multiply", "FIX": "store"}
GAP = 0.6  # between cores, in lanes
MOST_DETAILED_LANES = 28
MOST_BARS, MOST_ARROWS, MOST_LABELS = 4_000, 90, 48
COLUMNS = 850
LEAST_FONT, LEVEL_MARGIN = 6, 2.1  # a name too small to stand upright is written level


def timeline(
    run: Drawable,
    cores: int | Iterable[int] | None = None,
    window: tuple[float, float] | None = None,
    title: str | None = None,
) -> Picture:
    """Draw a lane for each pipe of a run or a loaded trace; or of several, given by name.

    :param cores: which to show. By default: those of the first finding; or the first block, if
        it has a cube core; or the first and the last. Many are drawn thin.
    :param window: the times to show, in microseconds.
    """
    trace = as_trace(run, cores, with_path=False)
    first, last = trace.span_us
    window = window or (first, first + 1.02 * max(last - first, 1e-3))
    if not window[0] < window[1]:
        raise ValueError(f"A window is (start, end) in microseconds, in that order, not {window}.")
    names = [core for core, _ in trace.lanes]
    rows = np.arange(len(names)) + GAP * np.array([*map(trace.cores.index, names)])
    detailed, count = len(rows) <= MOST_DETAILED_LANES, rows[-1] + 1
    height = 1.55 + (0.28 * count if detailed else min(4.5, 0.09 * count))
    picture = Picture(title or headline(run), _caption(run, trace), height)
    margin = 1.25 + 0.12 * any("\n" in name for name in names)
    if min(_upright_size(trace, core) for core in trace.cores) < LEAST_FONT:
        margin = LEVEL_MARGIN
    axes = picture.panel(left=margin, top=0.72)
    axes.set(xlim=window, ylim=(count - 0.4, -0.6))
    axes.set_xlabel("estimated time since the cores started (µs)" if trace.is_estimate else "µs")
    axes.tick_params(axis="y", length=0)
    _name_lanes(trace, axes, rows, detailed, margin)

    drawing = _Drawing(trace, picture, axes, rows)
    if len(drawing.visible(Role.WORK)) > MOST_BARS:
        drawing.busy_shares()
    else:
        drawing.work(detailed)
        drawing.stalls(detailed)
        if detailed:
            drawing.arrows()
    drawing.marks()
    return picture


def as_trace(what: Drawable, cores: int | Iterable[int] | None, with_path: bool = True) -> Trace:
    if isinstance(what, Mapping):
        if not what:
            raise ValueError("There is nothing to draw: the mapping is empty.")
        cores = list(cores) if isinstance(cores, Iterable) else cores or 0
        return stacked({name: as_trace(one, cores, with_path) for name, one in what.items()})
    size = what.roster.size if isinstance(what, Run) else len(what.cores)
    if cores is None:
        cores = _usual_cores(what) if isinstance(what, Run) else range(min(size, 3))
    chosen = [int(core) for core in cores] if isinstance(cores, Iterable) else [int(cores)]
    if not chosen or not all(0 <= core < size for core in chosen):
        raise ValueError(f"This run has cores 0 to {size - 1}; got {chosen}.")
    chosen = list(dict.fromkeys(chosen))
    return trace_of(what, chosen, with_path) if isinstance(what, Run) else what.only(chosen)


def _usual_cores(run: Run) -> list[int]:
    examples = run.findings[0].examples[:1] if run.findings else []
    blamed = [run.events["core"][e] for pair in examples for e in pair if e < len(run.events)]
    usual = run.roster.members(0) if run.roster.cubes else [0, run.roster.size - 1]
    return sorted(blamed, key=lambda core: (core not in run.roster.cubes, core)) or usual


def headline(what: Drawable) -> str:
    if isinstance(what, Mapping):
        ends = (one.cores_us if isinstance(one, Run) else one.span_us[1] for one in what.values())
        return "; ".join(f"{name}: {end:,.2f} µs" for name, end in zip(what, ends, strict=True))
    if isinstance(what, Trace):
        return (
            f"{what.title}: ends at {what.span_us[1]:,.2f} µs" + " (estimated)" * what.is_estimate
        )
    if what.errors:
        return f"{what.name}: {', '.join(dict.fromkeys(error.kind for error in what.errors))}"
    return f"{what.name}: the cores finish in {what.cores_us:,.2f} µs (estimated)"


def _caption(what: Drawable, trace: Trace) -> str:
    if isinstance(what, Run) and what.findings:
        return textwrap.fill(what.findings[0].message, 132, max_lines=2)
    lines, is_many = [], isinstance(what, Mapping)
    if is_many and len(trace.cores) > 2:
        return "All are drawn on one time axis."
    for core in range(len(trace.cores) if is_many else 1):
        shares = trace.only([core]).busy_shares().items()
        listed = [
            f"{pipe} {share:.0%}" for (_, pipe), share in shares if pipe != "S" or len(shares) == 1
        ]
        name = trace.cores[core].replace("\n", ", ")
        name = f"“{name}”" if is_many else name  # a name such as "as upstream" is no noun
        lines.append(f"Share of the time with work in flight, for {name}: {', '.join(listed[:6])}.")
    if isinstance(what, Run):
        shown, size = len(trace.cores), what.roster.size
        lines[0] += f" Showing {shown} of {size} cores." * (shown < size)
        lines += ["Copies are longer where they queue for the shared memory."] * what.is_crowded
    return "\n".join(lines)


def _upright_size(trace: Trace, core: str) -> float:
    lanes = sum(name == core for name, _ in trace.lanes)
    return min(style.FONT, 31 * lanes / max(1, *map(len, core.split("\n"))))


def _name_lanes(trace: Trace, axes: Axes, rows: Array, detailed: bool, margin: float) -> None:
    names = np.array([core for core, _ in trace.lanes])
    middles = [rows[names == core].mean() for core in trace.cores]
    if not detailed:
        step = -(-len(middles) // 12)
        axes.set_yticks(middles[::step], trace.cores[::step], parse_math=False)
        return
    axes.set_yticks([])
    left, across = axes.get_xlim()[0], inches(axes)[0]
    for row, (_, pipe) in zip(rows, trace.lanes, strict=True):
        label(axes, left - 0.06 / across, row, f"{pipe} {JOB_OF.get(pipe, '')}"[:14], ha="right")
    for middle, core in zip(middles, trace.cores, strict=True):
        text = {"rotation": 90, "size": _upright_size(trace, core), "ma": "center"}
        if margin == LEVEL_MARGIN:
            core, text = textwrap.fill(core, 16, max_lines=2, placeholder="…"), {"size": 7.5}
        label(axes, left - (margin - 0.08) / across, middle, core, weight="bold", ha="left", **text)
    axes.hlines(rows[1:][names[1:] != names[:-1]] - 0.8, *axes.get_xlim(), color=PALE, linewidth=1)


class _Drawing:
    """The bars of a trace, placed on axes."""

    def __init__(self, trace: Trace, picture: Picture, axes: Axes, rows: Array) -> None:
        self.trace, self.picture, self.axes = trace, picture, axes
        self.bars, self.roles, self.row = trace.bars, trace.roles, rows[trace.bars["lane"]]
        self.pipes = np.array([pipe for _, pipe in trace.lanes])
        self.colours = [style.PIPE_COLOURS.get(pipe, GREY) for pipe in self.pipes]
        self.left, self.right = axes.get_xlim()
        self.start = self.bars["start"]
        self.end = np.where(self.bars["marks"] & ENDLESS, self.right, self.bars["end"])
        self.ready = np.maximum(self.end, self.bars["ready"])
        self.in_view = (self.ready >= self.left) & (self.start <= self.right)

    def visible(self, *roles: Role) -> Array:
        return np.flatnonzero(self.in_view & np.isin(self.roles, roles))

    def work(self, detailed: bool) -> None:
        chosen = self.visible(Role.WORK)
        start, end, row = self.start[chosen], self.end[chosen], self.row[chosen]
        lanes = self.bars["lane"][chosen]
        palette = np.array([[lighter(colour, a) for a in (0, 0.5)] for colour in self.colours])
        odd = np.array([kind.slot % 2 for kind in self.trace.kinds], int)[self.bars["kind"][chosen]]
        colours, half = palette[lanes, odd], 0.36 if detailed else 0.5
        # Two slots' latencies can overlap, so each has a side of the lane.
        line = row + np.where(odd, 0.14, -0.14)
        boxes(self.axes, end, self.ready[chosen], line - 0.07, line + 0.07, color=colours, lw=0)
        across = inches(self.axes)[0]
        end = np.maximum(end, start + 0.012 / across)  # nothing is too short to see
        edges = np.where((end - start) * across > 0.05, 0.6, 0) * detailed
        paint = {"facecolor": colours, "edgecolor": "white", "linewidth": edges, "zorder": 2}
        boxes(self.axes, start, end, row - half, row + half, **paint)
        if not detailed:
            self._key_pipes()
            return
        self.picture.key("at work" + " (pale: other buffer)" * bool(odd.any()), color=GREY)
        if self.trace.is_estimate:  # a measured instruction spans its latency, and they overlap
            self.picture.key("latency", (0.22, 0.03), color=GREY)
            is_pale = (odd == 1) | np.isin(self.pipes[lanes], ["MTE3", "MTE1"])
            self._write_on(chosen, np.where(is_pale, INK, "white"))

    def _key_pipes(self) -> None:
        for pipe in dict.fromkeys(
            self.pipes[np.unique(self.bars["lane"][self.visible(Role.WORK)])]
        ):
            self.picture.key(pipe, color=style.PIPE_COLOURS.get(pipe, GREY))

    def _write_on(self, chosen: Array, colours: Array) -> None:
        """Label the bars that have room."""
        texts = np.array([kind.label for kind in self.trace.kinds], str)[self.bars["kind"][chosen]]
        start = np.maximum(self.start[chosen], self.left)
        end = np.minimum(self.end[chosen], self.right)
        room = (end - start) * inches(self.axes)[0] / style.CHARACTER
        fits = np.flatnonzero(np.char.str_len(texts) * 0.85 + 0.3 < room)
        for i in fits if len(fits) <= MOST_LABELS else []:
            middle = (start[i] + end[i]) / 2
            label(self.axes, middle, self.row[chosen[i]], texts[i], color=colours[i], size=7.5)

    def _noticeable(self, chosen: Array) -> Array:
        return np.extract((self.end - self.start)[chosen] * inches(self.axes)[0] > 0.02, chosen)

    def stalls(self, detailed: bool) -> None:
        chosen = self._noticeable(self.visible(Role.WAIT, Role.BARRIER))
        row = self.row[chosen]
        paint = {"facecolor": PALE, "linewidth": 0, "zorder": 0}
        boxes(self.axes, self.start[chosen], self.end[chosen], row - 0.36, row + 0.36, **paint)
        if len(chosen):
            self.picture.key("waiting", color=PALE)
        if detailed:
            scalar = chosen[self.pipes[self.bars["lane"][chosen]] == "S"]
            self._write_on(scalar, np.full(len(scalar), GREY))

    def arrows(self) -> None:
        """From a set to its wait, where the wait really held its pipe up."""
        waits = self._noticeable(self.visible(Role.WAIT))
        waits = waits[(self.bars["match"][waits] != NONE) & (self.end[waits] <= self.right)]
        sets = self.bars["match"][waits]
        drawn = self.in_view[sets] & (self.roles[sets] == Role.SET)
        if drawn.sum() > MOST_ARROWS:  # those between cores matter most
            cores = np.array([core for core, _ in self.trace.lanes])[self.bars["lane"]]
            drawn &= cores[waits] != cores[sets]
        waits, sets = waits[drawn], sets[drawn]
        if not 0 < len(waits) <= MOST_ARROWS:
            return
        down = self.row[waits] > self.row[sets]
        tips = self.row[waits] + np.where(down, -0.42, 0.42)
        self.axes.vlines(self.end[waits], self.row[sets], tips, color=INK, linewidth=0.7, zorder=4)
        for marker, these in (("v", down), ("^", ~down)):
            self.axes.plot(self.end[waits[these]], tips[these], marker, ms=3, c=INK, zorder=4)
        self.picture.key("flag", (0.22, 0.01), color=INK)

    def busy_shares(self) -> None:
        """Too many bars to tell apart: shade each column of a lane by how busy the pipe is."""
        chosen, lanes = self.visible(Role.WORK), len(self.pipes)
        scale = COLUMNS / (self.right - self.left)
        # Busy time up to each column's edge is a sum of ramps, one up and one down for each bar.
        steps, offsets = np.zeros((2, lanes, COLUMNS + 1))
        for times, sign in ((self.start, 1), (self.end, -1)):
            at = np.clip((times[chosen] - self.left) * scale, 0, COLUMNS)
            cell = self.bars["lane"][chosen] * (COLUMNS + 1) + np.ceil(at).astype(int)
            steps += sign * np.bincount(cell, minlength=steps.size).reshape(steps.shape)
            offsets += sign * np.bincount(cell, at, steps.size).reshape(steps.shape)
        busy = steps.cumsum(axis=1) * np.arange(COLUMNS + 1) - offsets.cumsum(axis=1)
        rows = np.full(lanes, np.nan)
        rows[self.bars["lane"][chosen]] = self.row[chosen]
        image = np.zeros((round((np.nanmax(rows) + 1) * 5), COLUMNS, 4))  # five pixels to a row
        for lane in np.flatnonzero(~np.isnan(rows)):
            strip = image[round(rows[lane] * 5) :][:4]
            strip[..., :3], strip[..., 3] = (
                to_rgb(self.colours[lane]),
                np.diff(busy[lane]).clip(0, 1),
            )
        limits = {"xlim": self.axes.get_xlim(), "ylim": self.axes.get_ylim()}
        extent = self.left, self.right, len(image) / 5 - 0.4, -0.4
        self.axes.imshow(
            (image * 255).round().astype(np.uint8),
            extent=extent,
            aspect="auto",
            interpolation="none",
        )
        self.axes.set(**limits)
        self._key_pipes()
        note, top = f"{len(chosen):,} instructions: darker is busier", self.picture.get_figheight()
        self.picture.write(style.WIDTH - 0.2, top - 0.2, note, ha="right", color=GREY)

    def marks(self) -> None:
        """Arrivals, and the instructions of each finding."""
        axes = self.axes
        if arrivals := self.trace.arrivals:
            bottom = axes.get_ylim()[0] if len(arrivals) <= 8 else -0.4  # many are only ticks
            axes.vlines(arrivals, -0.6, bottom, color=ALARM, linewidth=1, zorder=1)
            self.picture.key("a write arrives from another device", (0.01, 0.13), color=ALARM)
        blamed = np.flatnonzero(self.in_view & (self.bars["marks"] & BLAMED > 0))
        if len(blamed):
            row, pad = self.row[blamed], 0.012 / inches(axes)[0]
            paint = {"facecolor": "none", "edgecolor": ALARM, "linewidth": 1.4}
            left, right = self.start[blamed] - pad, self.end[blamed] + pad
            boxes(axes, left, right, row - 0.42, row + 0.42, zorder=5, **paint)
            self.picture.key("in a finding", **paint)
