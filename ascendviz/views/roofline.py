"""The roofline: is a run held back by arithmetic, or by the bytes that feed it?"""

from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.axes import Axes

from ascendviz.chip import REPEAT_BYTES, Chip
from ascendviz.model.explain import flops
from ascendviz.model.run import Run
from ascendviz.views.picture import GREY, INK, PIPE_COLOURS, TAG, Picture, label


class _Point(NamedTuple):
    intensity: float  #: operations for each byte to or from GM
    tflops: float


def roofline(runs: Run | Mapping[str, Run]) -> Picture:
    """Draw a run, or several by name, under the most that their chip can do in float16."""
    named = {runs.name: runs} if isinstance(runs, Run) else runs
    chips = {run.chip for run in named.values()}
    if len(chips) != 1:
        raise ValueError(f"A roofline needs runs on one chip; these are on {len(chips)}.")
    (chip,) = chips
    points = {name: _point(name, run) for name, run in named.items()}
    best = max(points, key=lambda name: points[name].tflops)
    picture = Picture(
        f"{best} reaches {points[best].tflops:,.3g} TFLOPS on the {chip.name}",
        "A run lies below its unit's flat roof, and below the slope of the memory that feeds it.\n"
        "Operations and bytes are counted from the run. Its time, launch included, is estimated.",
        height=4.2,
    )
    axes = picture.panel(top=0.8, bottom=0.5)
    intensities, rates = zip(*points.values(), strict=True)
    _set_scales(axes, intensities, rates)
    _draw_slopes(axes, chip)
    _draw_roofs(axes, chip)
    axes.plot(intensities, rates, "o", color=INK)
    for name, point in points.items():
        label(axes, point.intensity * 1.12, point.tflops, name, ha="left", va="top", bbox=TAG)
    return picture


def _point(name: str, run: Run) -> _Point:
    work, moved = flops(run), run.bytes_read + run.bytes_written
    if not (work and moved and run.finished):
        raise ValueError(f"{name} must finish, do arithmetic and touch GM to have a place.")
    return _Point(work / moved, work / run.duration_us / 1e6)


def _cube_tflops(chip: Chip) -> float:
    operations = 2 * chip.costs.mmad_products_per_cycle["16-bit"]  # each multiplies and adds
    return operations * chip.cube_cores * chip.clock_mhz / 1e6


def _vector_tflops(chip: Chip) -> float:
    lanes = REPEAT_BYTES / 2  # in float16
    cycles = chip.costs.vector_repeat_cycles["one_input"][1]
    return lanes / cycles * chip.vector_cores * chip.clock_mhz / 1e6


def _set_scales(axes: Axes, intensities: tuple[float, ...], rates: tuple[float, ...]) -> None:
    """The same for all runs, so that pictures can be compared, unless a run lies outside."""
    axes.set(xscale="log", xlim=(min(0.1, min(intensities) / 2), max(3000, max(intensities) * 8)))
    axes.set(yscale="log", ylim=(min(0.1, min(rates) / 2), 1000))
    axes.set(xlabel="intensity: operations for each byte to or from GM", ylabel="TFLOPS")
    axes.minorticks_off()
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:,g}")


def _draw_slopes(axes: Axes, chip: Chip) -> None:
    left, peak, colour = axes.get_xlim()[0], _cube_tflops(chip), PIPE_COLOURS["MTE2"]
    hbm, l2 = chip.costs.hbm_tb_per_s, chip.costs.l2_tb_per_s
    for rate, dashes in (hbm, "-"), (l2, "--"):
        axes.plot([left, peak / rate], [left * rate, peak], dashes, color=colour)
    # The names keep clear of the slopes, and of the element-wise kernels near 0.5.
    label(axes, 2.2, 1.6 * hbm, f"HBM: {hbm:g} TB/s", ha="left", color=colour)
    label(axes, 0.32, 0.44 * l2, f"L2: {l2:g} TB/s", ha="right", color=colour)


def _draw_roofs(axes: Axes, chip: Chip) -> None:
    right, cube = axes.get_xlim()[1], _cube_tflops(chip)
    for name, peak, pipe in ("cube", cube, "M"), ("vector", _vector_tflops(chip), "V"):
        axes.hlines(peak, peak / chip.costs.l2_tb_per_s, right, color=PIPE_COLOURS[pipe], lw=2)
        label(axes, right, peak * 1.3, f"{name}: {peak:,.0f} TFLOPS", ha="right")
    ridge = cube / chip.costs.hbm_tb_per_s
    label(axes, ridge, cube * 1.3, f"ridge: {ridge:,.0f}", color=GREY)
