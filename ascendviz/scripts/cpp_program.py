"""Checking a C++ program: it is built here, and its ``main()`` runs in a child process.

The child sends each entry of the outcome through a pipe. Then it waits until the entry has been
shown, so that the program's own output and the report stay in order.
"""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, NamedTuple

from ascendviz.chip import Chip, load_chip
from ascendviz.cpp.build import Build, build
from ascendviz.cpp.diagnostics import CompileError
from ascendviz.cpp.library import Library
from ascendviz.cpp.lines import remember_sources
from ascendviz.cpp.program import Host
from ascendviz.cpp.request import Request
from ascendviz.cpp.toolchain import Unavailable
from ascendviz.model.findings import Fault, Kind, NotModelled, cited
from ascendviz.model.record import Site
from ascendviz.model.run import Run
from ascendviz.scripts.outcome import (
    EXCEPTION,
    EXIT_CODE,
    NO_KERNEL,
    NOT_MODELLED,
    Entry,
    Note,
    Outcome,
    Printed,
    Problem,
    launch_entry,
)

COMPILE_ERROR = "compile_error"
NOT_CHECKED = (
    "Not checked: CANN has not compiled this, and its compiler refuses some C++ that ours takes. "
    "The results were checked only if the program checks them."
)
_FINISHED = "finished"  # the child's last message


class _Job(NamedTuple):
    build: Build
    arguments: list[str]
    chip: Chip
    with_timelines: bool


def run_program(
    request: Request,
    arguments: Sequence[str],
    outcome: Outcome,
    chip: Chip | None,
    for_page: bool,
) -> None:
    """Build and run a program, and fill in `outcome`.

    :param for_page: also keep the timelines and the program's output, which only a page shows.
    """
    try:
        built = build(request)
    except (CompileError, Unavailable) as error:
        outcome.add(_problem(error))
        return
    if not built.has_main:
        outcome.add(Problem(NO_KERNEL, _how_to_launch(outcome.name, built)))
        return
    job = _Job(built, [outcome.name, *arguments], chip or load_chip("910B1"), for_page)
    _supervise(job, outcome)
    if outcome.launches:
        outcome.add(Note(NOT_CHECKED))


def _problem(error: Exception) -> Problem:
    if isinstance(error, NotModelled):
        return Problem(NOT_MODELLED, f"error: {error}")
    return Problem(
        COMPILE_ERROR if isinstance(error, CompileError) else EXCEPTION, f"error: {error}"
    )


def _how_to_launch(file: str, built: Build) -> str:
    if not built.kernels:
        return f"error: {file} has no main() and no __global__ kernel, so nothing ran."
    kernel = built.kernels[0]
    name = f'["{kernel.name}<...>"]' if kernel.is_template else f".{kernel.name}"
    return (
        f"error: {file} compiles, but has no main(), so no kernel ran. Name the source that has "
        f"main() too, or launch the kernel from Python, with NumPy arrays:\n"
        f"    import ascendviz as av\n"
        f"    from ascendviz import cpp\n"
        f"    module = cpp.load({file!r})\n"
        f"    print(av.launch(module{name}, {', '.join(['8', *kernel.parameters])}))"
    )


def _supervise(job: _Job, outcome: Outcome) -> None:
    ours, theirs = Pipe()
    with ExitStack() as stack:
        output = None
        if job.with_timelines:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "output"
            output, written = (stack.enter_context(path.open(mode)) for mode in ("ab", "rb"))
        # -P keeps a user's own random.py from shadowing what the child imports.
        command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
        child = subprocess.Popen(command, stdout=output, stderr=output, pass_fds=[theirs.fileno()])
        stack.callback(child.wait)
        stack.callback(child.kill)  # after Ctrl-C
        theirs.close()
        has_finished = False
        try:
            ours.send(job)
            while (entry := ours.recv()) != _FINISHED:
                if output:
                    _pass_on(written, outcome)
                outcome.add(entry)
                ours.send(None)
            has_finished = True
        except (EOFError, ConnectionError):
            pass  # the child has died, and its exit code says how
        code = child.wait()
        if output:
            _pass_on(written, outcome)
    if code < 0:
        name = signal.Signals(-code).name
        outcome.add(Problem(Kind.CRASH, f"error: the program was ended by {name}."))
    elif code or not has_finished:
        outcome.add(Problem(EXIT_CODE, f"error: the program ended abruptly, with code {code}."))


def _pass_on(written: IO[bytes], outcome: Outcome) -> None:
    if content := written.read():
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
        outcome.add(Printed(content.decode(errors="replace")))


class _Child:
    """The process in which the program runs."""

    def __init__(self, parent: Connection) -> None:
        self._parent = parent
        self._job: _Job = parent.recv()
        self._launches = 0
        self._faults: set[tuple[Kind, Site | None]] = set()

    def run(self) -> None:
        remember_sources(self._job.build.files)
        try:
            library = Library(self._job.build)
            self._host = Host(library, self._job.chip, self._add_run, self._add_fault)
            if status := self._host.run_main(self._job.arguments):
                self._add(Problem(EXIT_CODE, f"error: the program exited with {status}."))
        except Fault as fault:
            self._add_fault(fault)
            self._add(Problem(EXIT_CODE, "error: the program could not go on after that."))
        except (CompileError, NotModelled) as error:
            self._add(_problem(error))
        self._parent.send(_FINISHED)

    def _add(self, entry: Entry) -> None:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        self._parent.send(entry)
        self._parent.recv()

    def _add_run(self, run: Run) -> None:
        self._launches += 1
        self._add(launch_entry(run, self._launches, self._job.with_timelines))

    def _add_fault(self, fault: Fault) -> None:
        site = self._host.site
        if (fault.kind, site) in self._faults:
            return
        self._faults.add((fault.kind, site))
        lines = [f"error: {fault.kind} (on the host)", f"  {fault.message}"]
        lines += cited([site] if site else [])
        if fault.remedy:
            lines.append(f"  Remedy: {fault.remedy}")
        self._add(Problem(str(fault.kind), "\n".join(lines)))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent reports Ctrl-C
    os.set_inheritable(int(sys.argv[1]), False)
    _Child(Connection(int(sys.argv[1]))).run()
