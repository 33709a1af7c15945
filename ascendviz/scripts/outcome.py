"""What checking a program found, and whether that is a pass.

The entries hold only text, so they can come from another process, and from any language.

>>> outcome = Outcome("add.cpp", allowed={"race"})
>>> outcome.add(Launch("add on 8 cores", problems=(Problem("race", "error: race ..."),)))
>>> outcome.verdict
'add.cpp passed: 1 launch, no problems. Allowed: 1 race.'
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from ascendviz._support.words import plural
from ascendviz.model.explain import explain
from ascendviz.model.findings import Kind
from ascendviz.model.run import Run

NO_KERNEL = "no_kernel"
NO_KERNEL_RAN = "error: no kernel ran on the model, so none was checked."
PYASC_REJECTS, PYASC_DIFFERS = "pyasc_rejects", "pyasc_differs"
#: What ``--allow`` takes. The kinds below it mean that the program itself did not run to its end.
_FINDING_KINDS = [kind.value for kind in Kind if kind.severity != "note"]
ALLOWABLE = (*_FINDING_KINDS, PYASC_REJECTS, PYASC_DIFFERS, NO_KERNEL)
NOT_MODELLED, EXCEPTION, EXIT_CODE = "not_modelled", "exception", "exit_code"


@dataclass(frozen=True)
class Problem:
    """Something that fails the check, unless its kind is allowed."""

    kind: str
    text: str


@dataclass(frozen=True)
class Launch:
    """One launch of a kernel."""

    heading: str
    bound: str = ""  #: what limits its speed, if it finished
    problems: tuple[Problem, ...] = ()
    timeline: str = ""  #: as HTML, if a page was asked for


@dataclass(frozen=True)
class Note:
    """A paragraph that does not change the verdict, such as what was not checked."""

    text: str


@dataclass(frozen=True)
class Printed:
    """Some of the program's own output."""

    text: str


Entry = Problem | Launch | Note | Printed


@dataclass
class Outcome:
    """All that one check found, in the order in which it happened."""

    name: str
    allowed: Collection[str] = ()
    entries: list[Entry] = field(default_factory=list)
    #: Each is called with every new entry, so that a report need not wait for the end.
    listeners: list[Callable[[Entry], None]] = field(default_factory=list)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        for listener in self.listeners:
            listener(entry)

    def finish(self) -> None:
        """The program has ended. If it launched nothing, nothing was checked."""
        if self.passed and not self.launches:
            self.add(Problem(NO_KERNEL, NO_KERNEL_RAN))

    @property
    def launches(self) -> list[Launch]:
        return [entry for entry in self.entries if isinstance(entry, Launch)]

    @property
    def problems(self) -> list[Problem]:
        """The launches' problems and the program's own, allowed or not."""
        return [problem for entry in self.entries for problem in problems_in(entry)]

    @property
    def passed(self) -> bool:
        return all(problem.kind in self.allowed for problem in self.problems)

    @property
    def verdict(self) -> str:
        """The last line of a report."""
        kinds = [problem.kind for problem in self.problems]
        failing = [kind for kind in kinds if kind not in self.allowed]
        accepted = [kind for kind in kinds if kind in self.allowed]
        count = len(self.launches)
        launches = "1 launch" if count == 1 else f"{count:,} launches"
        if failing:
            problems = f"{plural(len(failing), 'problem')} ({_tally(failing)})"
            verdict = f"{self.name} failed: {launches}, {problems}."
        else:
            verdict = f"{self.name} passed: {launches}, no problems."
        return f"{verdict} Allowed: {_tally(accepted)}." if accepted else verdict


def problems_in(entry: Entry) -> tuple[Problem, ...]:
    if isinstance(entry, Launch):
        return entry.problems
    return (entry,) if isinstance(entry, Problem) else ()


def _tally(kinds: Iterable[str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds).items())


def launch_entry(run: Run, number: int, with_timeline: bool) -> Launch:
    """The entry for a program's launch. It keeps none of the run's arrays alive."""
    summary = str(run).partition("\n")[0]
    return Launch(
        heading=f"Launch {number}: {summary}",
        bound=explain(run).bound if run.finished else "",
        problems=tuple(Problem(str(finding.kind), str(finding)) for finding in run.findings),
        timeline=_timeline(run) if with_timeline else "",
    )


def _timeline(run: Run) -> str:
    from ascendviz.views import viewer  # here, since a check with no page needs no matplotlib

    # The viewer opens on the first cores that it is given, so the findings' cores go first.
    cores: list[int] = []
    for finding in run.findings:
        events = finding.examples[0] if finding.examples else ()
        cores += [int(run.events["core"][event]) for event in events if event < len(run.events)]
        cores.append(min(finding.cores, default=0))
    cores += [core for block in range(run.blocks) for core in run.roster.members(block)]
    return viewer(run, cores).fragment()
