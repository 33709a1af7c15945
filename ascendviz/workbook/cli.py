"""The ``ascendviz`` command."""

import ast
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from ascendviz.chip import Chip, load_chip
from ascendviz.cpp.options import BUILD_OPTIONS, SUFFIXES, macros
from ascendviz.cpp.request import Request, request_for
from ascendviz.scripts.check import run_script
from ascendviz.scripts.cpp_program import run_program
from ascendviz.scripts.outcome import ALLOWABLE, Note, Outcome
from ascendviz.scripts.reports import TerminalReport, html_report
from ascendviz.workbook import lessons
from ascendviz.workbook.lab_settings import lab_environment
from ascendviz.workbook.overwriting import write_page

FOLDER = click.Path(file_okay=False, path_type=Path)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (lessons.LessonError, OSError) as error:
        raise click.ClickException(str(error)) from None


@click.group()
@click.version_option(package_name="ascendviz")
def main() -> None:
    """A workbook on how Ascend C kernels work."""


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="[DIR] [JUPYTER_OPTIONS]...")
def lab(arguments: tuple[str, ...]) -> None:
    """Copy the lessons to DIR (ascendviz-lessons) and open them in JupyterLab.

    A file that is already there is never replaced. Options such as --no-browser and --port=8890
    go to JupyterLab.
    """
    directory, options = _folder_and_options(arguments)
    with _plain_errors():
        copied, outdated = lessons.copy_lessons(directory)
    kept = len(lessons.shipped()) - len(copied)
    click.echo(f"Lessons are in {directory}: {len(copied)} copied, {kept} of yours kept.")
    if outdated:
        click.echo(f"These have newer versions; rename yours to get one: {', '.join(outdated)}")
    sys.exit(_serve(directory, options))


def _folder_and_options(arguments: tuple[str, ...]) -> tuple[Path, list[str]]:
    """DIR is the one word that is neither an option nor an option's value."""
    folders: list[str] = []
    options: list[str] = []
    previous = ""
    for word in arguments:
        is_folder = not word.startswith("-") and not _needs_a_value(previous)
        (folders if is_folder else options).append(word)
        previous = word
    if len(folders) > 1:
        raise click.UsageError(f"Give one folder, not {' and '.join(folders)}.")
    return Path(folders[0] if folders else "ascendviz-lessons"), options


def _needs_a_value(word: str) -> bool:
    """Whether `word` is an option like --port, and not one like --no-browser or --port=8890."""
    if not word.startswith("-") or "=" in word:
        return False
    from jupyterlab.labapp import LabApp  # here, since it takes a second to load

    return word.lstrip("-") not in LabApp.flags


def _serve(directory: Path, options: list[str]) -> int:
    # -P keeps a learner's own random.py from shadowing what the server imports.
    command = [sys.executable, "-P", "-m", "jupyterlab", *options]
    first_lesson = next(iter(lessons.shipped().values())).name
    for owner, name, value in (
        ("ServerApp", "ip", "127.0.0.1"),
        ("LabApp", "default_url", f"/lab/tree/{first_lesson}"),
    ):
        # Jupyter refuses a setting that is given twice, so ours gives way to the user's.
        if not any(re.match(rf"--(\w+\.)?{name}(=|$)", option) for option in options):
            command.append(f"--{owner}.{name}={value}")
    with lessons.own_kernel(static=False, quiet=False):
        server = subprocess.Popen(command, cwd=directory, env=lab_environment())
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is JupyterLab's, which asks first
        signal.signal(signal.SIGTERM, lambda *_: server.terminate())
        return server.wait()


def _literal(text: str) -> Any:
    """A parameter's value: a Python literal if it is one, and text otherwise."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


@main.command()
@click.argument("names", nargs=-1, metavar="[LESSON]...")
@click.option(
    "-p",
    "--parameter",
    "given",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter, in each lesson that has it.",
)
@click.option(
    "-o",
    "--output",
    type=FOLDER,
    default="ascendviz-runs",
    show_default=True,
    help="Where to put the executed notebooks.",
)
def run(names: tuple[str, ...], given: tuple[tuple[str, str], ...], output: Path) -> None:
    """Execute lessons, all of them by default, and fail if one of them fails.

    A LESSON is a name such as 04_worker_combine, or the path of a notebook.
    """
    values = {name: _literal(text) for name, text in given}
    with _plain_errors():
        paths = list(dict.fromkeys(map(lessons.find, names or lessons.shipped())))
        accepted = {path: lessons.parameters(path) for path in paths}
        _check_parameters(values, accepted)
        _check_outputs(paths, output)
        output.mkdir(parents=True, exist_ok=True)
        jobs = []
        for path in paths:
            own = {name: value for name, value in values.items() if name in accepted[path]}
            jobs.append(lessons.Job(path, output / path.name, own))
        all_passed = _run_and_report(jobs)
    sys.exit(0 if all_passed else 1)


def _run_and_report(jobs: list[lessons.Job]) -> bool:
    for job in jobs:
        lessons.keep_if_edited(job.output)
    all_passed = True
    for job, failure in lessons.execute_all(jobs):
        if job.output.exists():  # not if the notebook could not even start
            lessons.mark_as_run(job.output)
        if failure:
            all_passed = False
            tqdm.write(f"{job.path.stem} FAILED: {job.output}\n{failure}", sys.stderr)
        else:
            tqdm.write(f"{job.path.stem} passed: {job.output}")
    return all_passed


def _check_parameters(values: dict[str, Any], accepted: dict[Path, list[str]]) -> None:
    if unknown := [name for name in values if not any(name in own for own in accepted.values())]:
        real = (f"  {path.stem}: {', '.join(own) or 'none'}" for path, own in accepted.items())
        heading = f"There is no parameter {', '.join(unknown)}. The parameters are:"
        raise click.UsageError("\n".join([heading, *real]))


def _check_outputs(paths: list[Path], output: Path) -> None:
    """A run may take the place of an earlier run, but never of a notebook of the user's own."""
    for path in paths:
        target = output / path.name
        if sum(other.name == path.name for other in paths) > 1:
            raise click.UsageError(f"Two notebooks would both be saved as {target}.")
        if target.exists() and (
            target.samefile(path) or "papermill" not in lessons.read(target).metadata
        ):
            raise click.UsageError(f"That would overwrite {target}. Choose another folder with -o.")


def _chip(_: click.Context, __: click.Parameter, name: str | None) -> Chip | None:
    try:
        return None if name is None else load_chip(name)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _page(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    # In `check --html a.py b.py` the page's name was forgotten.
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{path.name} does not end in .html.")
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"There is no folder {path.parent}.")
    return path


@main.command(context_settings={"allow_interspersed_args": False}, params=list(BUILD_OPTIONS))
@click.option(
    "--chip",
    callback=_chip,
    help="910B1 to 910B4. By default, the script's own set_platform decides.",
)
@click.option(
    "--allow",
    "allowed",
    type=click.Choice(ALLOWABLE),
    multiple=True,
    metavar="KIND",
    help=f"Report this kind of problem, but do not fail. One of: {', '.join(ALLOWABLE)}.",
)
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, writable=True, resolve_path=True, path_type=Path),
    callback=_page,
    help="Write the report, with each launch's timeline, to this .html file too.",
)
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def check(
    chip: Chip | None,
    allowed: tuple[str, ...],
    page: Path | None,
    script: Path,
    arguments: tuple[str, ...],
    **for_compiler: tuple[str, ...],
) -> None:
    """Run an unchanged pyasc script or Ascend C++ program on the model, and report on each launch.

    ARGUMENTS go to a script, so give options before its name. For C++ they are further sources,
    -D and -I, and then -- and the program's own arguments.

    The exit code is 1 after any finding, a line that pyasc rejects or computes differently, a call
    that is not modelled, a compile error, an exception or a failing exit, and when no kernel ran.
    """
    outcome = Outcome(script.name, allowed)
    terminal = TerminalReport(outcome, sys.stdout)
    if script.suffix.lower() in SUFFIXES:
        request, arguments = _cpp_request(script, arguments, for_compiler)
        run_program(request, arguments, outcome, chip, for_page=page is not None)
    elif any(for_compiler.values()) or script.suffix.lower() in (".h", ".hpp"):
        raise click.UsageError(f"For C++, give a source that ends in {', '.join(SUFFIXES)}.")
    else:
        arguments = _arguments_for_script(script, arguments, outcome)
        run_script(script, arguments, outcome, chip, for_page=page is not None)
    outcome.finish()
    if page:
        with _plain_errors():
            write_page(page, html_report(outcome))
        terminal.say(f"This report is also in {page}.")
    terminal.say(outcome.verdict)
    sys.exit(0 if outcome.passed else 1)


def _cpp_request(
    first: Path, arguments: tuple[str, ...], options: dict[str, tuple[str, ...]]
) -> tuple[Request, tuple[str, ...]]:
    """What to build, and the program's own arguments. As a compiler does, it takes -D and -I after
    a source too."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    sources = click.Argument(["sources"], nargs=-1, type=click.Path(exists=True, dir_okay=False))
    parser = click.Command("check", params=[*BUILD_OPTIONS, sources], add_help_option=False)
    order = f"Put check's own options before {first.name}, and the program's arguments after --."
    try:
        later = parser.make_context("check", list(arguments[:end])).params
    except click.UsageError as error:
        raise click.UsageError(f"{error.format_message()} {order}") from None
    for source in later["sources"]:
        if not source.lower().endswith(SUFFIXES):
            raise click.UsageError(f"{source} is not a C++ source. {order}")
    defines, include, preinclude = (
        options[o.name] + later[o.name] for o in BUILD_OPTIONS if o.name
    )
    request = request_for([first, *later["sources"]], macros(defines), include, preinclude)
    return request, arguments[end + 1 :]


def _arguments_for_script(
    script: Path, arguments: tuple[str, ...], outcome: Outcome
) -> tuple[str, ...]:
    """Refuse an option of ours that comes too late, unless the script has one of that name."""
    ours = {name for option in check.params for name in option.opts if name.startswith("--")}
    late = sorted(ours & {argument.partition("=")[0] for argument in arguments})
    if late and arguments[0] == "--":
        return arguments[1:]
    for option in late:
        if not re.search(f"['\"]{option}['\"]".encode(), script.read_bytes()):
            raise click.UsageError(
                f"{option} comes after {script.name}, so it would go to the script. Put it before "
                f"the script's name. If it is the script's own, put -- just after that name."
            )
        outcome.add(Note(f"{option} comes after {script.name}, so it goes to the script."))
    return arguments


@main.command()
@click.argument("directory", type=FOLDER, metavar="DIR")
def site(directory: Path) -> None:
    """Build the docs, with every lesson executed, as HTML in DIR."""
    from ascendviz.workbook.site import build

    with _plain_errors():
        click.echo(f"Open {build(directory).resolve().as_uri()}")
