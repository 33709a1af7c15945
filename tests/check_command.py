"""Running ``ascendviz check`` in a process of its own, since it takes its process over."""

import multiprocessing
import os
import tempfile
from pathlib import Path

SCRIPTS = Path(__file__).parent / "data" / "scripts"

# Forking from a server that has imported the command saves seconds for each test.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["ascendviz.workbook.cli"])


def _command(arguments, cwd, log):
    from ascendviz.workbook.cli import main

    os.chdir(cwd)
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    main(["check", *map(str, arguments)])


def check(*arguments, cwd=SCRIPTS):
    """The exit code, and all that was printed, which never has a traceback through our code."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as log:
        process = PROCESSES.Process(target=_command, args=(arguments, cwd, log.name))
        process.start()
        process.join()
        output = log.read()
    assert "ascendviz/" not in output.replace(str(SCRIPTS), ""), output
    return process.exitcode, output


def line_of(script, text):
    """How a report cites the line of `script` that has `text`."""
    lines = (SCRIPTS / script).read_text(encoding="utf-8").splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if text in line]
    return f"{script}:{number}  {lines[number - 1].strip()}"
