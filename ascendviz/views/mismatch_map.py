"""Where an output is wrong."""

import textwrap

import numpy as np
from matplotlib.colors import LogNorm

from ascendviz.compare import Comparison
from ascendviz.tiling import ceil_div
from ascendviz.views.core_map import core_map
from ascendviz.views.picture import FONT, PALE, Picture

MOST_ROWS, MOST_COLUMNS = 100, 250


def mismatch_map(comparison: Comparison) -> Picture:
    """Draw the wrong elements of an `av.compare`: over the core map if it was given a run, and
    otherwise coloured by their error."""
    name, wrong = comparison.name, comparison.wrong
    if not (comparison or wrong.any()):
        raise ValueError(f"There is no map to draw: {comparison.message}")
    title = f"{name}: {wrong.sum():,} of {wrong.size:,} elements are wrong ({comparison.pattern})"
    title = comparison.message.rstrip(".") if comparison else title
    caption = textwrap.fill(comparison.account, 132, max_lines=2)
    if comparison.run:
        marked = np.zeros(wrong.size, bool)
        marked[comparison.telling] = True
        return core_map(comparison.run, name, title, marked, caption)

    width = max(1, wrong.shape[-1] if wrong.ndim > 1 else min(wrong.size, 256))
    height = max(1, ceil_div(wrong.size, width))
    down, across = ceil_div(height, MOST_ROWS), ceil_div(width, MOST_COLUMNS)
    row, column = np.divmod(np.flatnonzero(wrong), width)
    finite = comparison.ulps[np.isfinite(comparison.ulps)]
    norm = LogNorm(1, max(10, finite.max(initial=0)))
    worst = np.zeros((ceil_div(height, down), ceil_div(width, across)))
    np.maximum.at(worst, (row // down, column // across), comparison.ulps.clip(1, norm.vmax))
    picture = Picture(title, caption, 1.6 + min(3, 0.3 * height))
    axes = picture.panel(right=1.2, top=0.75, bottom=0.5)
    extent = 0, worst.shape[1] * across, len(worst) * down - 0.5, -0.5
    image = axes.imshow(
        worst, "viridis_r", norm, aspect="auto", extent=extent, interpolation="none"
    )
    axes.set(facecolor=PALE, xlabel="column", xlim=(0, width), ylim=(height - 0.5, -0.5))
    axes.set_ylabel("row" if wrong.ndim > 1 else f"row of {width}")
    axes.locator_params(integer=True, min_n_ticks=1)
    bar = picture.colorbar(image, picture.panel(left=7.95, right=0.9, top=0.75, bottom=0.5))
    bar.set_label("worst error (ulps)", size=FONT)
    return picture
