"""The bars of a timeline: work, waits, flags and findings."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from ascendviz._support.types import Array
from ascendviz.files.trace import BLAMED, ENDLESS, Trace
from ascendviz.model.record import NONE, Role
from ascendviz.views import picture as style
from ascendviz.views.picture import ALARM, GREY, INK, PALE, Picture, boxes, inches, label, lighter

MOST_ARROWS, MOST_LABELS, MOST_ARRIVALS = 90, 48, 8  # more would hide the bars
LIGHT_PIPES = ("MTE3", "MTE1")  # white text cannot be read on their colours
COLUMNS, PIXELS_IN_ROW = 850, 5  # of a shaded timeline
# In rows, from the middle of a lane:
BAR_EDGE, MARK_EDGE = 0.36, 0.42
# In inches:
SHORTEST_BAR, SHORTEST_WAIT, SHORTEST_OUTLINED = 0.012, 0.02, 0.05


class Bars:
    """A trace, placed on axes. Each public method draws one layer."""

    def __init__(self, trace: Trace, picture: Picture, axes: Axes, lane_rows: Array) -> None:
        self.trace, self.picture, self.axes = trace, picture, axes
        self.left, self.right = axes.get_xlim()
        self.inches_per_us = inches(axes).across
        # For each lane:
        self.lane_rows = lane_rows
        self.pipes = np.array([pipe for _, pipe in trace.lanes])
        self.colours = [style.PIPE_COLOURS.get(pipe, GREY) for pipe in self.pipes]
        # For each bar:
        self.lane, self.roles = trace.bars["lane"], trace.roles
        self.row = lane_rows[self.lane]
        self.start = trace.bars["start"]
        self.end = np.where(trace.bars["marks"] & ENDLESS, self.right, trace.bars["end"])
        self.ready = np.maximum(self.end, trace.bars["ready"])
        self.in_view = (self.ready >= self.left) & (self.start <= self.right)

    def visible(self, *roles: Role) -> Array:
        """The numbers of the bars in view that have one of these roles."""
        return np.flatnonzero(self.in_view & np.isin(self.roles, roles))

    def draw_work(self, is_detailed: bool) -> None:
        work = self.visible(Role.WORK)
        slots = np.array([kind.slot for kind in self.trace.kinds], int)
        is_pale = slots[self.trace.bars["kind"][work]] % 2 == 1  # every second buffer of a queue
        shades = np.array([[lighter(colour, 0), lighter(colour, 0.5)] for colour in self.colours])
        colours = shades[self.lane[work], is_pale.astype(int)]
        self._draw_latencies(work, colours, is_pale)
        self._draw_bars(work, colours, is_detailed)
        if not is_detailed:
            self._key_pipes()
            return
        self.picture.key(
            "at work (faint: other buffer)" if is_pale.any() else "at work", color=GREY
        )
        if self.trace.is_estimate:  # a measured instruction spans its latency, and they overlap
            self.picture.key("latency", (0.22, 0.03), color=GREY)
            is_light = is_pale | np.isin(self.pipes[self.lane[work]], LIGHT_PIPES)
            self._write_on(work, np.where(is_light, INK, "white"))

    def _draw_latencies(self, work: Array, colours: Array, is_pale: Array) -> None:
        # Two buffers' latencies can overlap, so each has a side of the lane.
        middle = self.row[work] + np.where(is_pale, 0.14, -0.14)
        top, bottom = middle - 0.07, middle + 0.07
        boxes(self.axes, self.end[work], self.ready[work], top, bottom, color=colours, lw=0)

    def _draw_bars(self, work: Array, colours: Array, is_detailed: bool) -> None:
        start, row = self.start[work], self.row[work]
        end = np.maximum(self.end[work], start + SHORTEST_BAR / self.inches_per_us)
        is_outlined = is_detailed & ((end - start) * self.inches_per_us > SHORTEST_OUTLINED)
        outline = {"edgecolor": "white", "linewidth": np.where(is_outlined, 0.6, 0)}
        edge = BAR_EDGE if is_detailed else 0.5
        boxes(self.axes, start, end, row - edge, row + edge, facecolor=colours, zorder=2, **outline)

    def _key_pipes(self) -> None:
        working_lanes = np.unique(self.lane[self.visible(Role.WORK)])
        for pipe in dict.fromkeys(self.pipes[working_lanes]):
            self.picture.key(pipe, color=style.PIPE_COLOURS.get(pipe, GREY))

    def _write_on(self, bars: Array, colours: Array) -> None:
        """Label those of `bars` that have room."""
        labels = np.array([kind.label for kind in self.trace.kinds], str)
        texts = labels[self.trace.bars["kind"][bars]]
        start = np.maximum(self.start[bars], self.left)
        end = np.minimum(self.end[bars], self.right)
        room = (end - start) * self.inches_per_us / style.CHARACTER
        fitting = np.flatnonzero(np.char.str_len(texts) * 0.85 + 0.3 < room)  # in a smaller font
        if len(fitting) > MOST_LABELS:
            return
        for i in fitting:
            middle = (start[i] + end[i]) / 2
            label(self.axes, middle, self.row[bars[i]], texts[i], color=colours[i], size=7.5)

    def _long_enough(self, waits: Array) -> Array:
        length = (self.end[waits] - self.start[waits]) * self.inches_per_us
        return np.extract(length > SHORTEST_WAIT, waits)

    def draw_waits(self, is_detailed: bool) -> None:
        waits = self._long_enough(self.visible(Role.WAIT, Role.BARRIER))
        top, bottom = self.row[waits] - BAR_EDGE, self.row[waits] + BAR_EDGE
        paint = {"facecolor": PALE, "linewidth": 0, "zorder": 0}
        boxes(self.axes, self.start[waits], self.end[waits], top, bottom, **paint)
        if len(waits):
            self.picture.key("waiting", color=PALE)
        if is_detailed:  # arrows explain the other pipes' waits
            on_scalar = waits[self.pipes[self.lane[waits]] == "S"]
            self._write_on(on_scalar, np.full(len(on_scalar), GREY))

    def draw_flags(self) -> None:
        """An arrow from a set to its wait, where the wait really delayed its pipe."""
        sets, waits = self._flag_pairs()
        if not 0 < len(waits) <= MOST_ARROWS:
            return
        time, points_down = self.end[waits], self.row[waits] > self.row[sets]
        tips = self.row[waits] + np.where(points_down, -MARK_EDGE, MARK_EDGE)
        self.axes.vlines(time, self.row[sets], tips, color=INK, linewidth=0.7, zorder=4)
        for marker, these in ("v", points_down), ("^", ~points_down):
            self.axes.plot(time[these], tips[these], marker, ms=3, c=INK, zorder=4)
        self.picture.key("flag", (0.22, 0.01), color=INK)

    def _flag_pairs(self) -> tuple[Array, Array]:
        waits, match = self._long_enough(self.visible(Role.WAIT)), self.trace.bars["match"]
        waits = waits[(match[waits] != NONE) & (self.end[waits] <= self.right)]
        sets = match[waits]
        is_kept = self.in_view[sets] & (self.roles[sets] == Role.SET)
        if is_kept.sum() > MOST_ARROWS:  # those between cores matter most
            cores = np.array([core for core, _ in self.trace.lanes])
            is_kept &= cores[self.lane[waits]] != cores[self.lane[sets]]
        return sets[is_kept], waits[is_kept]

    def shade_work(self) -> None:
        """For bars that are too many to tell apart: a lane is darker where its pipe is busier."""
        work = self.visible(Role.WORK)
        shares, lanes = self._busy_shares(work), np.unique(self.lane[work]).tolist()
        height = round((self.lane_rows[lanes].max() + 1) * PIXELS_IN_ROW)
        image = np.zeros((height, COLUMNS, 4))
        for lane in lanes:
            top = round(self.lane_rows[lane] * PIXELS_IN_ROW)
            strip = image[top : top + PIXELS_IN_ROW - 1]  # the last pixel is a gap
            strip[..., :3] = to_rgb(self.colours[lane])
            strip[..., 3] = shares[lane]
        limits = {"xlim": self.axes.get_xlim(), "ylim": self.axes.get_ylim()}
        extent = self.left, self.right, height / PIXELS_IN_ROW - 0.4, -0.4
        pixels = (image * 255).round().astype(np.uint8)
        self.axes.imshow(pixels, extent=extent, aspect="auto", interpolation="none")
        self.axes.set(**limits)  # which imshow has changed
        self._key_pipes()
        note = f"{len(work):,} instructions: more colour is busier"
        bottom = self.picture.get_figheight()
        self.picture.write(style.WIDTH - 0.2, bottom - 0.2, note, ha="right", color=GREY)

    def _busy_shares(self, work: Array) -> Array:
        """For each lane and column, the share of the column's time in which the pipe works."""
        # A bar's busy time up to an edge is the time since its start, less that since its end.
        busy = self._time_since(work, self.start) - self._time_since(work, self.end)
        shares: Array = np.diff(busy).clip(0, 1)
        return shares

    def _time_since(self, work: Array, times: Array) -> Array:
        """For each lane and each edge of a column, the sum of (edge - time) over earlier times."""
        at = np.clip((times[work] - self.left) * (COLUMNS / (self.right - self.left)), 0, COLUMNS)
        shape = len(self.pipes), COLUMNS + 1
        next_edge = np.ravel_multi_index((self.lane[work], np.ceil(at).astype(int)), shape)
        counts = np.bincount(next_edge, minlength=shape[0] * shape[1]).reshape(shape)
        sums = np.bincount(next_edge, at, counts.size).reshape(shape)
        since: Array = counts.cumsum(axis=1) * np.arange(COLUMNS + 1) - sums.cumsum(axis=1)
        return since

    def mark_arrivals(self) -> None:
        arrivals = self.trace.arrivals
        if arrivals:
            # Many are drawn as short ticks along the top.
            bottom = self.axes.get_ylim()[0] if len(arrivals) <= MOST_ARRIVALS else -0.4
            self.axes.vlines(arrivals, -0.6, bottom, color=ALARM, linewidth=1, zorder=1)
            self.picture.key("a write arrives from another device", (0.01, 0.13), color=ALARM)

    def mark_findings(self) -> None:
        blamed = np.flatnonzero(self.in_view & (self.trace.bars["marks"] & BLAMED > 0))
        if len(blamed):
            row, margin = self.row[blamed], SHORTEST_BAR / self.inches_per_us
            left, right = self.start[blamed] - margin, self.end[blamed] + margin
            paint = {"facecolor": "none", "edgecolor": ALARM, "linewidth": 1.4}
            boxes(self.axes, left, right, row - MARK_EDGE, row + MARK_EDGE, zorder=5, **paint)
            self.picture.key("in a finding", **paint)
