"""The kernel's source, with what each line cost."""

import html
import os
from pathlib import Path

from ascendviz.model.explain import critical_path
from ascendviz.model.lines import LineCost, cost_by_line, costliest
from ascendviz.model.record import PIPES
from ascendviz.model.run import Run
from ascendviz.views.listing import Line, listing
from ascendviz.views.notebook import asset, show_html
from ascendviz.views.picture import GREY, PIPE_COLOURS
from ascendviz.views.viewer import page

HOW_TO_READ = (
    "Critical path: the line's share of that time. The other columns are sums over all cores: "
    "the instructions issued, the µs for which they held a pipe busy or waiting, and the bytes "
    "that they moved or wrote."
)
HEADINGS = "Critical path", "Count", "Busy µs", "Waiting µs", "Bytes"


class LineCosts:
    """What `line_costs` returns. A notebook shows it as a table, and `print` as text.

    The `LineCost.path_us` of all `lines`, `issuing_us` and `Run.launch_us` add up to
    `Run.duration_us`.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        #: Each line that issued an instruction, in the order in which they first ran.
        self.lines = cost_by_line(run, critical_path(run))
        #: Those on the critical path, the one with most of it first.
        self.costliest = costliest(self.lines)
        #: The part of the critical path in which the scalar unit only issues instructions.
        self.issuing_us = max(0.0, run.reached_us - sum(cost.path_us for cost in self.lines))
        self._total_us = run.launch_us + run.reached_us
        self._sections = listing(run, [cost.site for cost in self.lines])
        self._at = {(cost.site.file, cost.site.line): cost for cost in self.lines}

    @property
    def title(self) -> str:
        """The kernel and its time."""
        verb = "takes" if self.run.finished else "does not finish. It stops after"
        return f"{self.run.name} {verb} {self._total_us:,.2f} µs (estimated)"

    def _outside_the_lines(self) -> dict[str, float]:
        return {"the start-up": self.run.launch_us, "issuing instructions": self.issuing_us}

    def _share(self, time_us: float) -> str:
        return f"{time_us / self._total_us:.1%}" if time_us else ""

    def _figures(self, cost: LineCost) -> list[str]:
        """One text for each of `HEADINGS`."""
        return [
            self._share(cost.path_us),
            f"{cost.count:,}",
            " ".join(f"{pipe} {time:,.2f}" for pipe, time in cost.busy_us.items()),
            f"{cost.waiting_us:,.2f}" if cost.waiting_us else "",
            f"{cost.size_bytes:,}" if cost.size_bytes else "",
        ]

    def fragment(self) -> str:
        """HTML that can go into any page."""
        headings = "".join(f"<th>{heading}</th>" for heading in HEADINGS)
        rows = [f'<tr>{headings}<th></th><th class="av-code">Source</th></tr>']
        rows += [
            f'<tr class="av-outside">{self._bar(time_us, GREY)}<td colspan="5"></td>'
            f'<td class="av-code">{name}</td></tr>'
            for name, time_us in self._outside_the_lines().items()
        ]
        for section in self._sections:
            title = f'<td colspan="6"></td><td class="av-code">{html.escape(section.title)}</td>'
            rows.append(f'<tr class="av-function">{title}</tr>')
            rows += [self._row(section.file, line) for line in section.lines]
        return (
            f'<div class="ascendviz-lines tex2jax_ignore"><style>{asset("listing.css")}</style>'
            f"<p><b>{html.escape(self.title)}</b><br><small>{HOW_TO_READ}</small></p>"
            f'<div class="av-scroll" tabindex="0"><table>{"".join(rows)}</table></div></div>'
        )

    def _row(self, file: str, line: Line) -> str:
        code = "".join(
            f'<span class="av-{style}">{html.escape(text)}</span>' if style else html.escape(text)
            for style, text in line.pieces
        )
        source = f'<td class="av-number">{line.number}</td><td class="av-code">{code}</td>'
        cost = self._at.get((file, line.number))
        if cost is None:
            return f'<tr><td colspan="5"></td>{source}</tr>'
        busiest = max(PIPES, key=lambda pipe: cost.busy_us.get(pipe, 0))
        cells = "".join(f"<td>{figure}</td>" for figure in self._figures(cost)[1:])
        mark = ' class="av-costliest"' if cost in self.costliest[:1] else ""
        return f"<tr{mark}>{self._bar(cost.path_us, PIPE_COLOURS[busiest])}{cells}{source}</tr>"

    def _bar(self, time_us: float, colour: str) -> str:
        times = [*self._outside_the_lines().values(), *(c.path_us for c in self.costliest[:1])]
        width = f"{time_us / max(times):.0%}"
        fill = f"linear-gradient(to right, {colour}88 {width}, transparent {width})"
        return f'<td style="background-image:{fill}">{self._share(time_us)}</td>'

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page that needs no network."""
        Path(path).write_text(page(self.title, self.fragment()), encoding="utf-8")

    def _ipython_display_(self) -> None:
        show_html(self.fragment(), repr(self))

    def __repr__(self) -> str:
        blank = [""] * (len(HEADINGS) - 1)
        rows = [(["Path", *HEADINGS[1:]], "")]
        for section in self._sections:
            rows.append((["", *blank], section.title))
            for line in section.lines:
                if cost := self._at.get((section.file, line.number)):
                    rows.append((self._figures(cost), f"{line.number:4}  {line.text.strip()}"))
        for name, time_us in self._outside_the_lines().items():
            rows.append(([self._share(time_us), *blank], name))
        widths = [max(len(figures[n]) for figures, _ in rows) for n in range(len(HEADINGS))]
        lines = ["  ".join([*map(str.rjust, figures, widths), code]) for figures, code in rows]
        return "\n".join([f"{self.title}.", *map(str.rstrip, lines)])


def line_costs(run: Run) -> LineCosts:
    """The source, with each line's count, busy time, waiting, bytes and share of the critical path.

    Only a line that is on the critical path can make the kernel faster.
    """
    if not isinstance(run, Run):
        raise TypeError(f"line_costs takes the Run of one launch, not {type(run).__name__}.")
    return LineCosts(run)
