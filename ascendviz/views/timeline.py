"""The timeline: what each pipe of each core does, and what it waits for."""

import math
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes

from ascendviz._support.types import Array
from ascendviz.files.trace import Trace, stacked, trace_of
from ascendviz.model.record import Role
from ascendviz.model.run import Run
from ascendviz.tiling import ceil_div
from ascendviz.views.picture import CAPTION_WIDTH, FONT, PALE, Picture, Style, inches, label
from ascendviz.views.timeline_bars import Bars

Drawable = Run | Trace | Mapping[str, Run | Trace]
JOB_OF = {
    "S": "scalar",
    "MTE2": "load",
    "V": "compute",
    "MTE3": "store",
    "MTE1": "to L0",
    "M": "multiply",
    "FIX": "store",
}
GAP = 0.6  # between cores, in rows
MOST_DETAILED_LANES = 28  # more are drawn thin, with no labels
MOST_BARS = 4_000  # more are drawn as shading
MOST_THIN_NAMES = 12
SMALLEST_FONT = 6  # points: a core's name that would be smaller upright is written level
LEVEL_MARGIN = 2.1  # inches, which a level name needs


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
    window = window or _whole_window(trace)
    if not window[0] < window[1]:
        raise ValueError(f"A window is (start, end) in microseconds, in that order, not {window}.")
    rows = _lane_rows(trace)
    is_detailed, row_count = len(rows) <= MOST_DETAILED_LANES, rows[-1] + 1
    height = 0.28 * row_count if is_detailed else min(4.5, 0.09 * row_count)
    picture = Picture(title or headline(run), _caption(run, trace), 1.55 + height)
    axes = picture.panel(left=_left_margin(trace), top=0.72)
    axes.set(xlim=window, ylim=(row_count - 0.4, -0.6))
    axes.set_xlabel("estimated time since the cores started (µs)" if trace.is_estimate else "µs")
    axes.tick_params(axis="y", length=0)
    if is_detailed:
        _name_lanes(axes, trace, rows)
    else:
        _name_some_cores(axes, trace, rows)
    _draw_layers(Bars(trace, picture, axes, rows), is_detailed)
    return picture


def _draw_layers(bars: Bars, is_detailed: bool) -> None:
    if len(bars.visible(Role.WORK)) > MOST_BARS:
        bars.shade_work()
    else:
        bars.draw_work(is_detailed)
        bars.draw_waits(is_detailed)
        if is_detailed:
            bars.draw_flags()
    bars.mark_arrivals()
    bars.mark_findings()


def as_trace(what: Drawable, cores: int | Iterable[int] | None, with_path: bool = True) -> Trace:
    """One trace that holds the chosen cores. `with_path` marks the critical path in it."""
    if isinstance(what, Mapping):
        if not what:
            raise ValueError("There is nothing to draw: the mapping is empty.")
        cores = list(cores) if isinstance(cores, Iterable) else cores or 0
        return stacked({name: as_trace(one, cores, with_path) for name, one in what.items()})
    if isinstance(what, Run):
        chosen = _usual_cores(what) if cores is None else cores
        return trace_of(what, _checked(chosen, what.roster.size), with_path)
    size = len(what.cores)
    return what.only(_checked(range(min(size, 3)) if cores is None else cores, size))


def _checked(cores: int | Iterable[int], size: int) -> list[int]:
    """The cores as a list, with each only once."""
    chosen = [int(core) for core in cores] if isinstance(cores, Iterable) else [int(cores)]
    if not chosen or not all(0 <= core < size for core in chosen):
        raise ValueError(f"This run has cores 0 to {size - 1}; got {chosen}.")
    return list(dict.fromkeys(chosen))


def _usual_cores(run: Run) -> list[int]:
    example = run.findings[0].examples[0] if run.findings and run.findings[0].examples else ()
    # A fault can name an instruction that never ran.
    blamed = [run.events["core"][event] for event in example if event < len(run.events)]
    if blamed:
        return sorted(blamed, key=lambda core: (core not in run.roster.cubes, core))
    return run.roster.members(0) if run.roster.cubes else [0, run.roster.size - 1]


def headline(what: Drawable) -> str:
    """The usual title: what is drawn, and when it ends or what is wrong with it."""
    if isinstance(what, Mapping):
        return "; ".join(f"{name}: {_ending(one)}" for name, one in what.items())
    if isinstance(what, Trace):
        kind = " (estimated)" if what.is_estimate else ""
        return f"{what.title}: ends at {_ending(what)}{kind}"
    if what.errors:
        return f"{what.name}: {', '.join(dict.fromkeys(error.kind for error in what.errors))}"
    return f"{what.name}: the cores finish in {_ending(what)} (estimated)"


def _ending(what: Run | Trace) -> str:
    if isinstance(what, Trace):
        return f"{what.span_us[1]:,.2f} µs"
    return f"{what.cores_us:,.2f} µs" if math.isfinite(what.cores_us) else "does not finish"


def _caption(what: Drawable, trace: Trace) -> str:
    names = [name.replace("\n", ", ") for name in trace.cores]
    if isinstance(what, Mapping):
        if len(names) > 2:
            return "All are drawn on one time axis."
        # Quoted, because a name such as "as upstream" is not a noun.
        return "\n".join(_busy_line(trace, core, f"“{name}”") for core, name in enumerate(names))
    if isinstance(what, Run) and what.findings:
        return textwrap.fill(what.findings[0].message, CAPTION_WIDTH, max_lines=2)
    caption = _busy_line(trace, 0, names[0])
    if isinstance(what, Run) and len(names) < what.roster.size:
        caption += f" Showing {len(names)} of {what.roster.size} cores."
    if isinstance(what, Run) and what.is_crowded:
        caption += "\nCopies are longer where they queue for GM's bandwidth."
    return caption


def _busy_line(trace: Trace, core: int, name: str) -> str:
    shares = {pipe: share for (_, pipe), share in trace.only([core]).busy_shares().items()}
    if len(shares) > 1:
        shares.pop("S", None)  # it only issues, and the line is short of room
    listed = [f"{pipe} {share:.0%}" for pipe, share in shares.items()]
    return f"Active time of {name}, latency included: {', '.join(listed[:6])}."


def _whole_window(trace: Trace) -> tuple[float, float]:
    first, last = trace.span_us
    return first, first + 1.02 * max(last - first, 1e-3)


def _lane_rows(trace: Trace) -> Array:
    """The y of each lane."""
    place = {core: number for number, core in enumerate(trace.cores)}
    return np.array([lane + GAP * place[core] for lane, (core, _) in enumerate(trace.lanes)])


def _middle_rows(trace: Trace, rows: Array) -> list[float]:
    """The y of the middle of each core's lanes."""
    lane_cores = np.array([core for core, _ in trace.lanes])
    return [rows[lane_cores == core].mean() for core in trace.cores]


def _upright_font(trace: Trace, core: str) -> float:
    """The size at which a core's name fits beside its lanes, turned to read upwards."""
    lanes = sum(name == core for name, _ in trace.lanes)
    longest_line = max(1, *map(len, core.split("\n")))
    return min(FONT, 31 * lanes / longest_line)  # a lane is as tall as 31 characters of 1 point


def _left_margin(trace: Trace) -> float:
    if min(_upright_font(trace, core) for core in trace.cores) < SMALLEST_FONT:
        return LEVEL_MARGIN
    has_two_lines = any("\n" in core for core in trace.cores)
    return 1.37 if has_two_lines else 1.25


def _name_some_cores(axes: Axes, trace: Trace, rows: Array) -> None:
    step = ceil_div(len(trace.cores), MOST_THIN_NAMES)
    axes.set_yticks(_middle_rows(trace, rows)[::step], trace.cores[::step], parse_math=False)


def _name_lanes(axes: Axes, trace: Trace, rows: Array) -> None:
    """Name each lane and each core, and draw a line between cores."""
    axes.set_yticks([])
    (left, right), across, margin = axes.get_xlim(), inches(axes).across, _left_margin(trace)
    for row, (_, pipe) in zip(rows, trace.lanes, strict=True):
        label(axes, left - 0.06 / across, row, f"{pipe} {JOB_OF.get(pipe, '')}"[:14], ha="right")
    for middle, core in zip(_middle_rows(trace, rows), trace.cores, strict=True):
        if margin == LEVEL_MARGIN:
            text = textwrap.fill(core, 16, max_lines=2, placeholder="…")
            font: Style = {"size": 7.5}
        else:
            text = core
            font = {"size": _upright_font(trace, core), "rotation": 90, "multialignment": "center"}
        label(axes, left - (margin - 0.08) / across, middle, text, weight="bold", ha="left", **font)
    first_rows = rows[1:][np.diff(rows) > 1 + GAP / 2]
    axes.hlines(first_rows - (1 + GAP) / 2, left, right, color=PALE, linewidth=1)
