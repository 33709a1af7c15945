"""Where an output is wrong."""

import textwrap

import numpy as np
from matplotlib.colors import LogNorm

from ascendviz._support.types import Array
from ascendviz.compare import Comparison
from ascendviz.tiling import ceil_div
from ascendviz.views.core_map import core_map
from ascendviz.views.picture import CAPTION_WIDTH, FONT, PALE, Picture

MOST_ROWS, MOST_COLUMNS = 100, 250  # of cells: a larger array has several elements in each
VECTOR_WIDTH = 256  # a vector is folded into rows of this length


def mismatch_map(comparison: Comparison) -> Picture:
    """Draw the wrong elements of an `av.compare`.

    If it was given a run, they are marked on the core map. If not, their colour shows their error.
    """
    name, wrong = comparison.name, comparison.wrong
    if comparison:
        title = comparison.message.rstrip(".")
    elif wrong.any():
        title = f"{name}: {wrong.sum():,} of {wrong.size:,} elements are wrong"
        title += f" ({comparison.pattern})"
    else:  # the shape or the type is wrong
        raise ValueError(f"There is no map to draw: {comparison.message}")
    caption = textwrap.fill(comparison.account, CAPTION_WIDTH, max_lines=2)
    if not comparison.run:
        return _error_map(wrong, comparison.ulps, title, caption)
    marked = np.zeros(wrong.size, bool)
    marked[comparison.telling] = True
    return core_map(comparison.run, name, title, marked, caption)


def _error_map(wrong: Array, ulps: Array, title: str, caption: str) -> Picture:
    """`ulps` has the error of each element that `wrong` marks."""
    width = max(1, wrong.shape[-1] if wrong.ndim > 1 else min(wrong.size, VECTOR_WIDTH))
    height = max(1, ceil_div(wrong.size, width))
    cell_height, cell_width = ceil_div(height, MOST_ROWS), ceil_div(width, MOST_COLUMNS)
    scale = LogNorm(1, max(10, ulps[np.isfinite(ulps)].max(initial=0)))
    row, column = np.divmod(np.flatnonzero(wrong), width)
    worst = np.zeros((ceil_div(height, cell_height), ceil_div(width, cell_width)))
    np.maximum.at(worst, (row // cell_height, column // cell_width), ulps.clip(1, scale.vmax))

    picture = Picture(title, caption, 1.6 + min(3, 0.3 * height))
    axes = picture.panel(right=1.2, top=0.75, bottom=0.5)
    extent = 0, worst.shape[1] * cell_width, len(worst) * cell_height - 0.5, -0.5
    # A logarithmic scale has no colour for 0, so right elements show the pale background.
    image = axes.imshow(
        worst, "viridis_r", scale, aspect="auto", extent=extent, interpolation="none"
    )
    axes.set(facecolor=PALE, xlabel="column", xlim=(0, width), ylim=(height - 0.5, -0.5))
    axes.set_ylabel("row" if wrong.ndim > 1 else f"row of {width}")
    axes.locator_params(integer=True, min_n_ticks=1)
    bar = picture.colorbar(image, picture.panel(left=7.95, right=0.9, top=0.75, bottom=0.5))
    bar.set_label("worst error (ulps)", size=FONT)
    return picture
