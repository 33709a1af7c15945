"""The timeline that can be explored. One script, ``viewer.js``, serves JupyterLab and HTML."""

import base64
import html
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ascendviz.files.trace import Trace
from ascendviz.model.explain import critical_path
from ascendviz.model.run import Run
from ascendviz.views.notebook import Still, is_static, show_page, show_widget
from ascendviz.views.picture import PIPE_COLOURS
from ascendviz.views.timeline import Drawable, as_trace, headline, timeline

MOST_EVENTS = 500_000
SCRIPT = Path(__file__).with_name("viewer.js")


class Viewer:
    """What `viewer` returns. A notebook shows it; `save` writes it as a page of its own."""

    def __init__(self, title: str, trace: Trace, path_elsewhere: str = "") -> None:
        self.title, self._trace = title, trace
        self._data = _for_script(trace) | {"title": title, "pathElsewhere": path_elsewhere}

    def fragment(self) -> str:
        """HTML that can go into any page."""
        data = json.dumps(self._data).replace("<", "\\u003c")  # so that no name can end the script
        script = SCRIPT.read_text(encoding="utf-8").replace("export default", "const viewer =")
        return (
            f"<div><script>(() => {{\n{script}\nconst data = {data};\n"
            f"viewer.render({{model: {{get: () => data}}, el: document.currentScript.parentNode}});"
            f"}})()</script></div>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page that needs no network."""
        Path(path).write_text(page(self.title, self.fragment()), encoding="utf-8")

    def _ipython_display_(self) -> None:
        if is_static():
            show_page(self.fragment(), repr(self))
        else:
            still = Still.of(timeline(self._trace, title=self.title))
            show_widget(self._widget(), still, repr(self))

    def _widget(self) -> object:
        import anywidget
        import traitlets

        class Timeline(anywidget.AnyWidget):
            _esm = SCRIPT.read_text(encoding="utf-8")
            trace = traitlets.Dict().tag(sync=True)

        return Timeline(trace=self._data)

    def __repr__(self) -> str:
        return f"<viewer: {self.title}>"


def page(title: str, body: str) -> str:
    """A whole HTML page. `title` is text, and `body` is HTML."""
    return (
        f'<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        f'<meta name="viewport" content="width=device-width">'
        f"<title>{html.escape(title)}</title>{body}"
    )


def viewer(run: Drawable, cores: int | Iterable[int] | None = None) -> Viewer:
    """A timeline to zoom, pan and query, of a run or a loaded trace; or of several, given by name.

    It shows all cores unless `cores` says otherwise, but only the first 500,000 instructions.
    """
    if cores is None and isinstance(run, Run):
        cores = [core for block in range(run.blocks) for core in run.roster.members(block)]
    elif cores is None and isinstance(run, Trace):
        cores = range(len(run.cores))
    trace, title = as_trace(run, cores), headline(run)
    if len(trace.bars) > MOST_EVENTS:
        trace = trace.first(MOST_EVENTS)
        title += f". Shown to {trace.bars['start'].max():,.2f} µs; for more, choose fewer cores"
    return Viewer(title, trace, _path_elsewhere(run, trace) if isinstance(run, Run) else "")


def _path_elsewhere(run: Run, trace: Trace) -> str:
    """The names of the cores that have a part of the critical path, and are not in `trace`."""
    shown = set(trace.cores)
    if len(shown) == run.roster.size:
        return ""
    on_path = np.unique(run.events["core"][critical_path(run)]).tolist()
    return run.roster.names(core for core in on_path if run.roster.name(core) not in shown)


def _for_script(trace: Trace) -> dict[str, Any]:
    """A trace as JSON data. Each column of its bars is packed as base64."""
    order = np.lexsort((trace.bars["start"], trace.bars["lane"]))  # so that a lane can be searched
    bars = trace.bars[order]
    new_number = np.append(np.argsort(order), -1)  # the last entry keeps "no match" as -1
    bars["match"] = new_number[bars["match"]]
    columns = {
        name: base64.b64encode(bars[name].tobytes()).decode() for name in bars.dtype.names or ()
    }
    return {
        "lanes": trace.lanes,
        "kinds": [kind._asdict() for kind in trace.kinds],
        "span": trace.span_us,
        "colours": PIPE_COLOURS,
        "columns": columns,
    }
