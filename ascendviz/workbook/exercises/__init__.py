"""Exercises. A learner's answer is tried on awkward cases, and told the first thing wrong.

A check never raises, so a lesson runs to its end whether or not its exercises are solved.
"""

import importlib
import pkgutil
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from ascendviz._support.tracebacks import is_users
from ascendviz.model.run import Run
from ascendviz.workbook.exercises.grading import EXERCISES, Wrong

NO_ANSWER = "put your answer in place of NotImplementedError."


@dataclass(frozen=True)
class Verdict:
    """Whether an answer passed, and what to tell the learner."""

    passed: bool
    message: str

    def __repr__(self) -> str:
        return f"{'Passed' if self.passed else 'Not yet'}: {self.message}"


@dataclass(frozen=True, repr=False)
class VerdictWithRun(Verdict):
    """A failure, with the run that shows it. A notebook draws its picture under the message."""

    run: Run
    picture: Callable[[], object]

    def _ipython_display_(self) -> None:
        from IPython.display import display  # slow to load, and a script does not need it

        print(self)
        display(self.picture())  # type: ignore[no-untyped-call]


def check(exercise: str, answer: object) -> Verdict:
    """Try `answer` on the exercise of that name."""
    for module in pkgutil.iter_modules(__path__):  # each lesson's module registers its own
        importlib.import_module(f"{__name__}.{module.name}")
    if exercise not in EXERCISES:
        raise ValueError(f"There is no exercise {exercise!r}. There are {', '.join(EXERCISES)}.")
    try:
        return Verdict(True, EXERCISES[exercise](answer))
    except Wrong as wrong:
        if wrong.run and wrong.draw:
            return VerdictWithRun(False, str(wrong), wrong.run, wrong.draw)
        return Verdict(False, str(wrong))
    except Exception as error:
        return Verdict(False, _describe(error))


def _describe(error: Exception) -> str:
    """An error in an answer, with the learner's own line."""
    if type(error) is NotImplementedError:  # and not `NotModelled`, which is a subclass
        return NO_ANSWER
    where = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        if is_users(frame):
            where = f" on line {line} of {frame.f_code.co_name}"
    return f"{type(error).__name__}{where}: {error}"
