"""A slider over pictures, which works in JupyterLab and in an exported page."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from matplotlib.figure import Figure

from ascendviz.views.notebook import Still, is_static, show_page, show_widget
from ascendviz.views.snapshot import Snapshot

# It finds its parts by position, not by id, so any number of copies can share a page.
_SHOW_FRAME = (
    "const box = this.closest('.explore');"
    "box.querySelectorAll('img').forEach((frame, index) => {"
    "frame.style.display = index == this.value ? 'block' : 'none';"
    "if (index == this.value) box.querySelector('output').textContent = frame.dataset.value;"
    "}); this.setAttribute('aria-valuetext', box.querySelector('output').textContent);"
)


class Explorer:
    """What `explore` returns. A notebook shows it."""

    def __init__(
        self, draw: Callable[..., Figure], choices: dict[str, Any], label: str, first: int
    ) -> None:
        self.label, self.names, self._first = label, list(choices), first
        snapshot = Snapshot()
        self._draw = snapshot.of(draw)
        self._values = [snapshot.of(value) for value in choices.values()]
        self._frames: dict[int, Still] = {}
        # Drawn now, so that an error in `draw` fails the cell.
        self.html = self._page() if is_static() else None
        self.widget: Any = None if self.html else self._widget()

    def _figure(self, value: Any) -> Figure:
        return self._draw(value)

    def _frame(self, index: int) -> Still:
        if index not in self._frames:
            figure = self._figure(self._values[index])
            if not isinstance(figure, Figure):
                raise TypeError(f"draw must return a figure, not {type(figure).__name__}.")
            self._frames[index] = Still.of(figure, f"{self.label}: {self.names[index]}")
        return self._frames[index]

    def _widget(self) -> Any:
        import ipywidgets

        self.slider = ipywidgets.SelectionSlider(
            options=self.names,
            index=self._first,
            description=self.label,
            readout=False,
            style={"description_width": "initial", "handle_color": "#1769b5"},
            layout={"width": "24em"},
        )
        self.slider.observe(lambda change: self._show_stop(change.new), "index")
        self.readout = ipywidgets.Label(self.slider.value).add_class("ascendviz-readout")
        first = self._frame(self._first)
        self.image = ipywidgets.Image(value=first.png, layout={"max_width": "100%"})
        rows = [ipywidgets.HBox([self.slider, self.readout]), self.image]
        return ipywidgets.VBox(rows, layout={"align_items": "flex-start"})

    def _show_stop(self, index: int) -> None:
        try:
            self.image.value = self._frame(index).png
            self.readout.value = self.names[index]
        except Exception as error:
            self.readout.value = f"{self.names[index]} failed: {error}"  # or it would go unseen
            raise

    def _page(self) -> str:
        frames = []
        for index, name in enumerate(self.names):
            display = "block" if index == self._first else "none"
            attributes = (
                f'data-value="{html.escape(name)}" style="max-width:100%;display:{display}"'
            )
            frames.append(self._frame(index).img(attributes))
        return (
            f'<div class="explore"><label>{html.escape(self.label)} '
            f'<input type="range" min="0" max="{len(self.names) - 1}" value="{self._first}" '
            f'autocomplete="off" oninput="{_SHOW_FRAME}"></label> '
            f"<output>{html.escape(self.names[self._first])}</output>{''.join(frames)}</div>"
        )

    def _ipython_display_(self) -> None:
        if self.html:
            show_page(self.html, repr(self))
        else:
            show_widget(self.widget, self._frame(self._first), repr(self))

    def __repr__(self) -> str:
        return f"<control: {self.label}, from {self.names[0]} to {self.names[-1]}>"


def explore(
    draw: Callable[[Any], Figure],
    values: Iterable[Any] | Mapping[str, Any],
    label: str = "value",
    start: Any = None,
) -> Explorer:
    """A slider that shows ``draw(value)`` for one of `values` at a time.

    In JupyterLab each picture is drawn when first asked for. With ``ASCENDVIZ_STATIC=1`` in the
    environment all are drawn at once, into HTML that needs no Python.

    `draw`, and the functions and kernels that it calls, see the notebook's variables as they were
    when `explore` was called. To show a change, run the cell again.

    :param values: the slider's stops, or a mapping from their names to them.
    :param start: the stop to show first, or its name.
    """
    named = values.items() if isinstance(values, Mapping) else ((v, v) for v in values)
    choices = {str(name): value for name, value in named}
    if not choices:
        raise ValueError("explore needs at least one value.")
    if start is not None and str(start) not in choices:
        raise ValueError(f"start is {start!r}, which is not one of {', '.join(choices)}.")
    return Explorer(draw, choices, label, 0 if start is None else list(choices).index(str(start)))
