"""What ``pytest --ascendviz`` does. Its options are in the module `pytest_ascendviz`.

Each step of pytest gets an `Outcome` of its own: the import of a file, and a test's setup, call
and teardown. So a problem fails the step that caused it, and no other.
"""

from collections import Counter
from collections.abc import Collection, Generator
from contextlib import ExitStack

import pytest

from ascendviz.chip import Chip, load_chip
from ascendviz.scripts.check import NOT_CHECKED
from ascendviz.scripts.outcome import (
    ALLOWABLE,
    EXCEPTION,
    NO_KERNEL,
    NO_KERNEL_RAN,
    Launch,
    Note,
    Outcome,
    problems_in,
)
from ascendviz.scripts.session import Session

Report = pytest.TestReport | pytest.CollectReport


def install(config: pytest.Config, chip_name: str | None, allowed: Collection[str]) -> None:
    """Put the model in pyasc's place until pytest ends."""
    for kind in allowed:
        if kind not in ALLOWABLE:
            kinds = ", ".join(ALLOWABLE)
            raise pytest.UsageError(f"--ascendviz-allow takes one of {kinds}, not {kind!r}.")
    try:
        chip = None if chip_name is None else load_chip(chip_name)
    except ValueError as error:
        raise pytest.UsageError(f"--ascendviz-chip: {error}") from None
    plugin, undo = Plugin(chip, allowed), ExitStack()
    config.add_cleanup(undo.close)
    undo.enter_context(plugin.session.active())
    config.pluginmanager.register(plugin, "ascendviz-session")


class Plugin:
    """pytest's hooks."""

    def __init__(self, chip: Chip | None, allowed: Collection[str]) -> None:
        self.allowed = allowed
        self.session = Session(Outcome("", allowed), chip)
        self.launches = 0
        self.kinds: Counter[str] = Counter()
        self.nothing_ran = False

    def _failure(self) -> str:
        """What is wrong with the present step, or nothing."""
        self.session.note_missing_names()
        # pytest judges exceptions itself, since a test may expect one.
        harmless = {*self.allowed, EXCEPTION}
        problems: list[str] = []
        details: list[str] = []
        for entry in self.session.outcome.entries:
            failing = [each.text for each in problems_in(entry) if each.kind not in harmless]
            problems += failing
            if isinstance(entry, Launch) and failing:
                details.append(entry.heading)
            elif isinstance(entry, Note):
                details.append(entry.text)
        return "\n\n".join(problems + details) if problems else ""

    def _end_step(self, report: Report) -> None:
        """The counts go on the report, which pytest-xdist carries to the main process."""
        outcome = self.session.outcome
        kinds = [problem.kind for problem in outcome.problems if problem.kind != EXCEPTION]
        vars(report)["ascendviz"] = (len(outcome.launches), kinds)
        self.session.begin(Outcome("", self.allowed))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        try:
            yield
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            if failure := self._failure():  # which is the likely cause of the error
                said = f"The test then raised {type(error).__name__}: {error}"
                is_new = str(error) not in failure
                message = f"{failure}\n\n{said}" if is_new else failure
                raise pytest.fail.Exception(message, pytrace=False) from None
            raise
        if failure := self._failure():
            pytest.fail(failure, pytrace=False)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Report, Report]:
        report = yield
        self._end_step(report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Report, Report]:
        report = yield
        if failure := self._failure():
            report.outcome, report.longrepr = "failed", failure
        self._end_step(report)
        return report

    def pytest_runtest_logreport(self, report: Report) -> None:
        launches, kinds = getattr(report, "ascendviz", (0, []))
        self.launches += launches
        self.kinds.update(kinds)

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """A run in which no kernel was launched has checked nothing, so it does not pass."""
        options = session.config.option
        only_lists = options.collectonly or options.setuponly or not session.testscollected
        is_worker = hasattr(session.config, "workerinput")  # which sees only some of the tests
        if self.launches or only_lists or is_worker or NO_KERNEL in self.allowed:
            return
        if session.exitstatus == pytest.ExitCode.OK:
            self.nothing_ran = True
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("ascendviz")
        if self.nothing_ran:
            terminalreporter.line(NO_KERNEL_RAN, red=True)
            return
        terminalreporter.line(f"Launches on the model: {self.launches:,}.")
        for kind, count in self.kinds.most_common():
            accepted = " (allowed)" if kind in self.allowed else ""
            terminalreporter.line(f"Problems of the kind {kind}: {count:,}{accepted}.")
        if self.launches:
            terminalreporter.line(NOT_CHECKED)
