"""Running an unchanged pyasc script on the model."""

import importlib
import os
import runpy
import sys
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from ascendviz.chip import Chip
from ascendviz.scripts.outcome import EXIT_CODE, Note, Outcome, Printed, Problem
from ascendviz.scripts.session import Session

NOT_CHECKED = (
    "Not checked: neither pyasc nor CANN has compiled this. The rules on scalars' types, and on "
    "functions without @asc.jit, were applied only to the lines that ran."
)


def run_script(
    script: Path, arguments: Sequence[str], outcome: Outcome, chip: Chip | None, for_page: bool
) -> None:
    """Run `script` as Python would, which takes over this process, and fill in `outcome`.

    :param chip: None lets the script choose.
    :param for_page: also keep the timelines and the script's output, which only a page shows.
    """
    if for_page:  # first, since the script's folder may shadow a module that the views import
        importlib.import_module("ascendviz.views.viewer")
        sys.stdout = _CopyingStream(sys.stdout, outcome)
        sys.stderr = _CopyingStream(sys.stderr, outcome)
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    session = Session(outcome, chip, with_timelines=for_page)
    threading.excepthook = partial(_report_from_thread, session)
    _make_every_exit_an_exception()
    with session.active():
        try:
            runpy.run_path(os.path.abspath(script), run_name="__main__")
        except SystemExit as stop:
            if stop.code not in (None, 0):
                outcome.add(Problem(EXIT_CODE, f"error: the script exited with {stop.code!r}."))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            session.report(error)
        session.note_missing_names()
    sys.stdout.flush()  # the script may have put a stream of its own there
    if outcome.launches:
        outcome.add(Note(NOT_CHECKED))


def _report_from_thread(session: Session, raised: threading.ExceptHookArgs) -> None:
    if raised.exc_value is not None and not isinstance(raised.exc_value, SystemExit):
        session.report(raised.exc_value)


def _make_every_exit_an_exception() -> None:
    """``os._exit(0)`` would end the check with a pass. The script's child processes keep it."""
    if hasattr(os, "fork"):  # Windows has none
        os.register_at_fork(after_in_child=partial(setattr, os, "_exit", os._exit))
    os._exit = sys.exit  # type: ignore[assignment]


class _CopyingStream:
    """Passes text on to a stream, and adds it to an outcome too."""

    def __init__(self, stream: TextIO, outcome: Outcome) -> None:
        self._stream, self._outcome = stream, outcome

    def write(self, text: str) -> int:
        count = self._stream.write(text)
        if not text.startswith("\r"):  # a progress bar, which is gone at the end
            self._outcome.add(Printed(text))
        return count

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
