"""Showing a widget so that a saved notebook still has something to show.

A widget lives in the notebook's Python, and is not saved. So a still picture follows it, and the
page's style shows whichever of the two is of use.
"""

import base64
import html
import os
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ascendviz.views.picture import png

STATIC = "ASCENDVIZ_STATIC"  # set it to 1 where no Python will be running behind the page
LIVE = "ascendviz-live"  # the CSS class of a widget that has a still picture after it
HOW_TO_WAKE = (
    "This is a saved picture. To use its controls, choose Run All Cells from the Run menu."
)
# JupyterLab marks a widget as disconnected when its Python is restarted.
_WORKING = f".{LIVE}:not(.jupyter-widgets-disconnected)"
_STYLE = (
    f".jp-OutputArea-child:has({_WORKING}) + :has(.ascendviz-still),"
    f".jp-OutputArea-child:not(:has({_WORKING})):has(+ * .ascendviz-still)"
    "{display: none}"
)


class Still(NamedTuple):
    """A picture that has been drawn."""

    png: bytes
    alt: str

    @classmethod
    def of(cls, figure: Figure, alt: str = "") -> "Still":
        """`alt` is for a figure that has no words of its own."""
        return cls(png(figure), getattr(figure, "alt", alt))

    def img(self, attributes: str) -> str:
        """An HTML element that holds the picture."""
        data = base64.b64encode(self.png).decode()
        return (
            f'<img alt="{html.escape(self.alt)}" {attributes} src="data:image/png;base64,{data}">'
        )


def is_static() -> bool:
    """Whether the notebook is being run to make a page."""
    return os.environ.get(STATIC) == "1"


def show_page(fragment: str, text: str) -> None:
    """Display HTML that needs no Python. `text` stands for it where there is no browser."""
    _display({"text/html": fragment, "text/plain": text})


def show_html(fragment: str, text: str) -> None:
    """Like `show_page`, but nbval compares only `text`, which is all that a lesson stores."""
    shown = _display({"text/plain": text}, display_id=True)
    shown.update({"text/html": fragment, "text/plain": text}, raw=True)


def asset(name: str) -> str:
    """A script or a style sheet of this package."""
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def show_widget(widget: Any, still: Still, text: str) -> None:
    """Display a widget, and the picture that takes its place once Python has gone."""
    widget.add_class(LIVE)
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    _display({"application/vnd.jupyter.widget-view+json": view, "text/plain": text})
    picture = still.img('style="max-width:100%"')
    fragment = (
        f'<div class="ascendviz-still"><style>{_STYLE}</style>'
        f"<p><em>{HOW_TO_WAKE}</em></p>{picture}</div>"
    )
    # It is sent as an update because nbval compares all other HTML, and pixels vary by machine.
    _display({}, display_id=True).update({"text/html": fragment}, raw=True)


def _display(data: dict[str, Any], **options: Any) -> Any:
    from IPython.display import display  # slow to load, and a script does not need it

    return display(data, raw=True, **options)  # type: ignore[no-untyped-call]
