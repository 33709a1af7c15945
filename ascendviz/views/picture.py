"""What all pictures share: the page, the colours, and drawing many boxes at once."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D
from PIL import Image

Style = dict[str, Any]  # keywords for matplotlib, such as facecolor

WIDTH = 9.0  #: of every picture, in inches
DPI = 110
FONT = 8.5  #: the usual size of text, in points
CHARACTER = FONT * 0.62 / 72  #: the width of a character, in inches
CAPTION_WIDTH = 132  # the characters that fit on a line
INK = "#222222"  #: for text and outlines
GREY = "#777777"  #: for captions and axes
PALE = "#e6e6e6"  #: for what is idle or unused
ALARM = "#c1121f"  #: for what is wrong
# The colours below are from Okabe and Ito's and Paul Tol's palettes, for colour-blind readers.
#: Each pipe's colour, by its name.
PIPE_COLOURS = {
    "S": "#8c6bb1",
    "MTE2": "#0072b2",
    "V": "#009e73",
    "MTE3": "#e69f00",
    "MTE1": "#56b4e9",
    "M": "#aa4499",
    "FIX": "#d55e00",
}
#: Colours for cores, repeats or anything else that is numbered. They are used in turn.
CORE_COLOURS = ["#77aadd", "#eedd88", "#44bb99", "#ffaabb", "#99ddff", "#ee8866", "#bbcc33"]
TAG: Style = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none"}  # behind a label


class Picture(Figure):
    """A matplotlib figure with a title, a caption, and a text that stands in for it.

    A notebook shows it by itself. Use ``savefig`` to keep it.
    """

    def __init__(self, title: str, caption: str = "", height: float = 3.0) -> None:
        super().__init__(figsize=(WIDTH, height), dpi=DPI, facecolor="white")
        self.title, self.caption = title, caption
        self._key_left = 0.1
        self.write(0.1, 0.1, title, size=10.5, weight="bold")
        self.write(0.1, 0.33, caption, color=GREY, linespacing=1.3)

    @property
    def alt(self) -> str:
        """The picture in words."""
        return f"{self.title}. {self.caption}".strip()

    def write(self, left: float, top: float, text: str, **style: Any) -> None:
        """Text at a place given in inches from the top left."""
        style = {"size": FONT, "color": INK, "va": "top", **style}
        self.text(left / WIDTH, 1 - top / self.get_figheight(), text, parse_math=False, **style)

    def panel(
        self, left: float = 0.8, right: float = 0.2, top: float = 0.65, bottom: float = 0.75
    ) -> Axes:
        """Axes, with margins in inches. Fixed margins draw faster than fitted ones."""
        height = self.get_figheight()
        size = 1 - (left + right) / WIDTH, 1 - (top + bottom) / height
        axes = self.add_axes((left / WIDTH, bottom / height, *size), facecolor="white")
        axes.tick_params(labelsize=FONT, colors=GREY, labelcolor=INK, length=3)
        axes.xaxis.label.set(size=FONT, color=INK)
        axes.yaxis.label.set(size=FONT, color=INK)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(GREY)
        return axes

    def key(self, label: str, size: tuple[float, float] = (0.22, 0.13), /, **style: Any) -> None:
        """Add an entry to the key along the bottom. `style` is a matplotlib patch's."""
        corner = self._key_left + 0.22 - size[0], 0.14 - size[1] / 2
        self.add_artist(Rectangle(corner, *size, transform=self.dpi_scale_trans, **style))
        self.write(self._key_left + 0.28, self.get_figheight() - 0.14, label, va="center")
        self._key_left += 0.42 + len(label) * CHARACTER * 0.86

    def _repr_png_(self) -> tuple[bytes, dict[str, str]]:
        return png(self), {"alt": self.alt}

    def __repr__(self) -> str:
        return f"<picture: {self.title}>"


def png(figure: Figure) -> bytes:
    """A figure as PNG, lightly compressed so that a control responds at once."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba()))  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    pixels.convert("RGB").save(file, "png", compress_level=3)
    return file.getvalue()


def boxes(
    axes: Axes,
    left: npt.ArrayLike,
    right: npt.ArrayLike,
    top: npt.ArrayLike,
    bottom: npt.ArrayLike,
    **style: Any,
) -> None:
    """Draw many rectangles. Each side is a number or an array. One collection is quick to draw."""
    x0, x1, y0, y1 = (np.ravel(side) for side in np.broadcast_arrays(left, right, top, bottom))
    if len(x0):
        corners = np.stack([x0, y0, x1, y0, x1, y1, x0, y1], axis=1).reshape(-1, 4, 2)
        axes.add_collection(PolyCollection(list(corners), **style), autolim=False)


def label(axes: Axes, x: float, y: float, text: str, **style: Any) -> None:
    """Text inside the axes, centred unless `style` says otherwise."""
    style = {"size": FONT, "color": INK, "ha": "center", "va": "center", **style}
    axes.text(x, y, text, parse_math=False, **style)


def numerals(
    axes: Axes, cells: Sequence[tuple[float, float, str]], size: float, colour: str = INK
) -> None:
    """Draw many centred numbers, each given as (x, y, text).

    They are drawn as shapes in one collection, since each `label` takes over a millisecond.
    """
    if not cells:
        return
    shapes = PathCollection(
        [outline(text) for _, _, text in cells],
        transform=Affine2D().scale(size / 72) + axes.figure.dpi_scale_trans,
        offsets=[(x, y) for x, y, _ in cells],
        offset_transform=axes.transData,
        facecolor=colour,
        linewidth=0,
        zorder=3,
        clip_on=False,
    )
    axes.add_collection(shapes, autolim=False)


@lru_cache(4096)
def outline(text: str) -> Path:
    """Lines of digits, one unit high and centred on (0, 0)."""
    lines: list[Path] = [TextPath((0, 0), line, size=1) for line in text.split("\n")]
    for n, line in enumerate(lines):
        across = np.asarray(line.vertices)[:, 0].max() + 0.06
        up = 0.6 * (len(lines) - 1) - 1.2 * n - 0.36
        lines[n] = Affine2D().translate(-across / 2, up).transform_path(line)
    return Path.make_compound_path(*lines)


class Unit(NamedTuple):
    """How many inches one step of x takes, and one step of y."""

    across: float
    down: float


def inches(axes: Axes) -> Unit:
    """The scale of some axes, with their present limits."""
    box, dpi = axes.bbox, axes.figure.dpi
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    return Unit(box.width / dpi / abs(right - left), box.height / dpi / abs(high - low))


def core_colours(numbers: npt.NDArray[np.integer]) -> npt.NDArray[np.float64]:
    """A row of RGBA for each core's number."""
    colours: npt.NDArray[np.float64] = to_rgba_array(CORE_COLOURS)[numbers % len(CORE_COLOURS)]
    return colours


def lighter(colour: str, amount: float) -> Sequence[float]:
    """`colour`, with `amount` of white mixed in."""
    return [channel + (1 - channel) * amount for channel in to_rgb(colour)]
