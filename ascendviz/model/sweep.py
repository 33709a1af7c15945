"""Launch a kernel at every point of a grid of parameters, on all of this computer's CPUs."""

import math
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendviz._support.blas import one_blas_thread
from ascendviz._support.progress import QUIET, progress_bar
from ascendviz.model.findings import Kind, NotModelled
from ascendviz.model.run import KernelError, KernelWarning, Run

MOST_WORKERS = 8  # each holds a whole run in memory
Parameters = dict[str, Any]
Launcher = Callable[..., Run]


@dataclass(frozen=True)
class Point:
    """One choice of parameters, and how its launch went."""

    parameters: Parameters
    duration_us: float  #: The estimated time. It is infinite if the point cannot win.
    problem: str = ""  #: why it cannot win, in a word or three, such as "does not fit" or "race"
    reason: str = ""  #: the whole message


class _Outcome(NamedTuple):
    """All that a worker sends back. The parameters stay, since they may not pickle."""

    duration_us: float
    problem: str = ""
    reason: str = ""


def sweep(launch_one: Launcher, choices: list[Parameters]) -> list[Point]:
    """Call ``launch_one(**parameters)`` for each of `choices`."""
    outcomes = progress_bar("tune", "points", _outcomes(launch_one, choices), len(choices))
    return [Point(choice, *outcome) for choice, outcome in zip(choices, outcomes, strict=True)]


def _outcomes(launch_one: Launcher, choices: list[Parameters]) -> Iterator[_Outcome]:
    # A forked worker already has the notebook's functions, arrays and compiled kernels, which
    # could not all be sent to a new process. But only on Linux is it safe to fork.
    cpus = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    workers = min(cpus, len(choices), MOST_WORKERS)
    if workers == 1:
        yield from (_try(launch_one, choice) for choice in choices)
        return
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, fork, _start_worker, (launch_one, choices)) as pool:
        try:
            with warnings.catch_warnings():  # Python 3.12 warns of Jupyter's threads
                warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
                outcomes = pool.map(_try_in_worker, range(len(choices)))
            for choice, outcome in zip(choices, outcomes, strict=True):
                # An error is raised again here, where it has its own traceback.
                yield outcome or _try(launch_one, choice)
        finally:
            pool.shutdown(cancel_futures=True)


_job: tuple[Launcher, list[Parameters]]  # set in each worker


def _start_worker(launch_one: Launcher, choices: list[Parameters]) -> None:
    global _job
    _job = launch_one, choices
    os.environ[QUIET] = "1"  # the sweep has one bar for all


def _try_in_worker(number: int) -> _Outcome | None:
    launch_one, choices = _job
    try:
        with one_blas_thread():
            return _try(launch_one, choices[number])
    except Exception:
        return None


def _try(launch_one: Launcher, parameters: Parameters) -> _Outcome:
    try:
        with warnings.catch_warnings(action="ignore", category=KernelWarning):
            run = launch_one(**parameters)
    except KernelError as error:
        run = error.run
    except AssertionError as error:
        return _Outcome(math.inf, "fails its test", str(error) or "An assert failed.")
    except NotModelled as error:
        return _Outcome(math.inf, "not modelled", str(error))
    except ValueError as error:
        return _Outcome(math.inf, "refused", str(error))
    except Exception as error:
        error.add_note(f"Raised at {spelled(parameters)}.")
        raise
    if not isinstance(run, Run):
        raise TypeError(f"The function must return its launch's Run, not {type(run).__name__}.")
    return _judge(run)


def _judge(run: Run) -> _Outcome:
    if not run.findings:
        return _Outcome(run.duration_us)
    finding = run.findings[0]
    words = {Kind.BUFFER_OVERFLOW: "does not fit", Kind.HANG: "does not finish"}
    problem = words.get(finding.kind, finding.kind.replace("_", " "))
    return _Outcome(math.inf, problem, finding.message)


def spelled(parameters: Parameters) -> str:
    """Parameters as they are written in a call.

    >>> spelled({"tile": 512, "cores": 8})
    'tile=512, cores=8'
    """
    return ", ".join(f"{name}={short_name(value)}" for name, value in parameters.items())


def short_name(value: object) -> str:
    """A parameter's value in few letters. A kernel, a type or a chip goes by its name."""
    return str(getattr(value, "__name__", None) or getattr(value, "name", value))
