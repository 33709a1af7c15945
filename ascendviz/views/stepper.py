"""Watch a kernel work, an instruction at a time. The page needs no Python behind it."""

import html
import os
import textwrap
from numbers import Integral
from pathlib import Path

import numpy as np

from ascendviz._support.types import Array
from ascendviz._support.words import plural
from ascendviz.model.record import Role
from ascendviz.model.run import Run
from ascendviz.model.tape import Step, Tape, events_of, gm_footprint, touches
from ascendviz.views.notebook import asset, is_static, show_html, show_page
from ascendviz.views.step_data import packed
from ascendviz.views.step_words import Words, buffer_name, words_for
from ascendviz.views.viewer import page

MOST_INSTRUCTIONS = 2000
BEFORE_A_FINDING = 100  # instructions, if the finding is not in the first window
VALUES_IN_TEXT = 8
SCRIPTS = "elements", "memory", "pixels", "cards", "panels", "main"
HOW_TO_WAKE = "This is one step. For the others, run this cell, or trust the notebook."


class Stepper:
    """What `stepper` returns. A notebook shows it; `save` writes it as a page of its own."""

    def __init__(self, tape: Tape, at: int | str | None) -> None:
        self._tape = tape
        #: Each step. Its ``site`` is its line, and its ``event`` an `Event` or None.
        self.steps = tape.steps
        self.title = f"{tape.run.name}, on {tape.run.roster.name(tape.core)}"
        self.at = _opening_step(self.steps, at)  #: the step that it opens on
        self._words: list[Words] = []
        claimed = set(tape.states_at_first)
        for step in self.steps:
            self._words.append(words_for(tape.run, step, claimed))
            claimed.update(step.states)

    def values(self, name: str, step: int = -1, slot: int = 0) -> Array:
        """What a buffer or an array in GM holds after a step. Unwritten elements are masked.

        :param slot: which of a queue's buffers.
        """
        return self._tape.values(step, name, slot)

    def _window_note(self) -> str:
        window, count = self._tape.window, self._tape.instructions
        if len(window) == count:
            return ""
        note = f"Instructions {window.start:,} to {window.stop - 1:,} of this core's {count:,}."
        return f"{note} For the next, give start={window.stop}." if window.stop < count else note

    def fragment(self) -> str:
        """HTML that can go into any page. Where scripts cannot run, it shows one step as text."""
        heading = {"title": self.title, "note": self._window_note(), "at": self.at}
        style = asset("listing.css") + asset("stepper_page/style.css")
        data = packed(self._tape, self._words, heading | {"style": style})
        script = "".join(asset(f"stepper_page/{name}.js") for name in SCRIPTS)
        return (
            f'<div class="ascendviz-stepper"><p><em>{HOW_TO_WAKE}</em></p>'
            f"<pre>{html.escape(repr(self))}</pre><script>(() => {{\n{script}\n"
            f'start(document.currentScript.parentNode, "{data}");}})()</script></div>'
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a page that needs no network."""
        Path(path).write_text(page(self.title, self.fragment()), encoding="utf-8")

    def _ipython_display_(self) -> None:
        show = show_page if is_static() else show_html
        show(self.fragment(), repr(self))

    def __repr__(self) -> str:
        step, words = self.steps[self.at], self._words[self.at]
        phrases = {"reads": words.reads, "writes": words.writes}
        operands = [f"It {verb} {' and '.join(own)}." for verb, own in phrases.items() if own]
        lines = [
            f"<stepper: {self.title}, at step {self.at} of 0 to {len(self.steps) - 1}>",
            f"{step.site}  {step.site.text}",
            textwrap.fill(" ".join([words.sentence, *operands]), 96),
            *self._first_values(step),
            *(textwrap.fill(f"{f.kind}: {f.message}", 96) for f in step.findings),
            self._window_note(),
        ]
        return "\n".join(line for line in lines if line)

    def _first_values(self, step: Step) -> list[str]:
        """For each operand, its values from the first element that the step touches."""
        operands = {
            (buffer_name(t.buffer), t.buffer.name, t.buffer.slot): t.footprint.offset
            - t.buffer.start
            for t in reversed(touches(step))
        }
        if place := gm_footprint(step):
            operands[place[0], place[0], 0] = place[1].offset
        lines = []
        for (label, name, slot), offset in reversed(operands.items()):
            values = self.values(name, self.at, slot).ravel()
            first = max(0, offset // values.itemsize)
            shown = values[first : first + VALUES_IN_TEXT].tolist()
            texts = ("-" if value is None else f"{float(value):.4g}" for value in shown)
            lines.append(f"  {label}, from element {first}: {' '.join(texts)}")
        return lines


def stepper(
    run: Run,
    core: int | None = None,
    at: int | str | None = None,
    start: int | None = None,
    stop: int | None = None,
) -> Stepper:
    """Step through one core's instructions, with the source, the values, the queues and the flags.

    The kernel is launched again, on copies of its arrays, to find the values.

    :param core: by default the core of the first finding, or else the first core.
    :param at: the step to open on: its number, or some text of its line, such as ``"asc.add"``.
        By default it is the first finding, or else the first copy or calculation.
    :param start: the first of the core's instructions to show.
    :param stop: where to end. A stepper holds at most 2,000 instructions and 2 MiB of values,
        and says so if it ends sooner.
    """
    if not isinstance(run, Run):
        raise TypeError(f"stepper takes the Run of one launch, not {type(run).__name__}.")
    if core is None:
        guilty = (min(finding.cores) for finding in run.findings if finding.cores)
        core = next(guilty, run.roster.members(0)[0])
    core = _within("core", core, range(run.roster.size), "cores")
    own = np.flatnonzero(run.events["core"] == core)
    if start is not None:
        start = _within("start", start, range(len(own) or 1), "instructions on this core")
    if stop is not None and not (isinstance(stop, Integral) and stop > (start or 0)):
        raise ValueError(f"stop must be a whole number above {start or 0}, not {stop!r}.")

    def tape_from(first: int) -> Tape:
        return Tape(run, core, first, min(first + MOST_INSTRUCTIONS, stop or len(own), len(own)))

    tape = tape_from(start or 0)
    blamed = _first_blamed(run, core, own)
    if start is None and stop is None and blamed is not None:
        for lead in BEFORE_A_FINDING, 1:  # large tiles can fill a window with few instructions
            if blamed >= tape.window.stop:
                tape = tape_from(max(0, blamed - lead))
    return Stepper(tape, at)


def _within(name: str, number: int, allowed: range, things: str) -> int:
    if not isinstance(number, Integral) or number not in allowed:
        raise ValueError(
            f"{name} is {number!r}, but this run's {things} are numbered 0 to {allowed[-1]:,}."
        )
    return int(number)


def _first_blamed(run: Run, core: int, own: Array) -> int | None:
    """Which of the core's instructions, whose events are `own`, first shows a finding."""
    for finding in run.findings:
        if core in finding.cores and len(own):
            # A race shows at the later of its two instructions, and a hang at the end.
            first_time = {n for example in finding.examples[:1] for n in example}
            numbers = events_of(run, finding, core)
            number = max(first_time.intersection(numbers), default=min(numbers, default=own[-1]))
            return int(own.searchsorted(number))
    return None


def _opening_step(steps: list[Step], at: int | str | None) -> int:
    if isinstance(at, str):
        for number, step in enumerate(steps):
            if at in step.site.text:
                return number
        raise ValueError(f"None of the {plural(len(steps), 'step')} has {at!r} in its line.")
    if at is not None:
        return _within("at", at, range(len(steps)), "steps")
    with_findings = [number for number, step in enumerate(steps) if step.findings]
    if with_findings:
        examples = steps[with_findings[0]].findings[0].examples[:1]
        later = [n for n in with_findings if any(steps[n].number in pair for pair in examples)]
        return (later or with_findings[:1])[-1]
    is_work = (step.event is not None and step.event.op.role == Role.WORK for step in steps)
    return next((number for number, works in enumerate(is_work) if works), 0)
