"""The two reports of a check: in the terminal as it happens, and as one HTML page at the end."""

import html
from collections.abc import Collection
from typing import TextIO

from ascendviz.scripts.outcome import Entry, Launch, Note, Outcome, Printed, Problem, problems_in

MOST_PRINTED = 1_000_000  # characters of the program's own output on a page
_STYLE = """<style>
body {font-family: sans-serif; margin: 1rem 1.5rem}
h1 {font-size: 1.2rem; padding: 0.5rem 0.8rem; color: white; border-radius: 4px}
h1.passed {background: #1b6e3c}
h1.failed {background: #b3261e}
h2 {font-size: 1.1rem; margin: 1.2rem 0 0.5rem}
summary {font-weight: bold; cursor: pointer; margin: 0.6rem 0}
pre {white-space: pre-wrap; overflow-wrap: anywhere; padding: 0.5rem 0.8rem; background: #8882}
pre.problem {border-left: 4px solid #b3261e}
</style>"""


def _problem_text(problem: Problem, allowed: Collection[str]) -> str:
    if problem.kind in allowed:
        return f"{problem.text}\n  Accepted by --allow {problem.kind}."
    return problem.text


class TerminalReport:
    """Prints each entry of an outcome when it is added."""

    def __init__(self, outcome: Outcome, stream: TextIO) -> None:
        self._allowed, self._stream = outcome.allowed, stream
        outcome.listeners.append(self._show)

    def _show(self, entry: Entry) -> None:
        if isinstance(entry, Launch):
            self.say(f"{entry.heading}\n{entry.bound}".strip())
        elif isinstance(entry, Note):
            self.say(entry.text)
        # Nothing is done for Printed: the program has written that to the terminal itself.
        for problem in problems_in(entry):
            self.say(_problem_text(problem, self._allowed))

    def say(self, paragraph: str) -> None:
        encoding = self._stream.encoding or "utf-8"  # some, such as GBK, have no µ
        paragraph = paragraph.encode(encoding, "backslashreplace").decode(encoding)
        print(paragraph, end="\n\n", file=self._stream, flush=True)


def html_report(outcome: Outcome) -> str:
    """A page that needs no network. It has all that the terminal has, with the failures first."""
    from ascendviz.views.viewer import page  # here, since it loads matplotlib

    def fails(entry: Entry) -> bool:
        return any(problem.kind not in outcome.allowed for problem in problems_in(entry))

    failures = [entry for entry in outcome.entries if fails(entry)]
    others = [entry for entry in outcome.entries if not fails(entry)]
    printed = "".join(entry.text for entry in others if isinstance(entry, Printed))

    result = "passed" if outcome.passed else "failed"
    parts = [_STYLE, f'<h1 class="{result}">{html.escape(outcome.verdict)}</h1>']
    parts += [_entry_html(entry, outcome.allowed, is_open=True) for entry in failures]
    parts += [_entry_html(entry, outcome.allowed, is_open=outcome.passed) for entry in others]
    if len(printed) > MOST_PRINTED:
        printed = f"(Only the last {MOST_PRINTED:,} characters.)\n{printed[-MOST_PRINTED:]}"
    if printed:
        parts.append(f"<h2>What {html.escape(outcome.name)} printed</h2>")
        parts.append(f"<pre>{html.escape(printed)}</pre>")
    return page(outcome.verdict, "".join(parts))


def _entry_html(entry: Entry, allowed: Collection[str], is_open: bool) -> str:
    if isinstance(entry, Note):
        return f"<p>{html.escape(entry.text)}</p>"
    problems = "".join(
        f'<pre class="problem">{html.escape(_problem_text(problem, allowed))}</pre>'
        for problem in problems_in(entry)
    )
    if not isinstance(entry, Launch):
        return problems
    return (
        f"<details{' open' if is_open else ''}><summary>{html.escape(entry.heading)}</summary>"
        f"{problems}{entry.timeline}<p>{html.escape(entry.bound)}</p></details>"
    )
