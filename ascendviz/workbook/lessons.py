"""Finding lessons, copying them for a learner, and executing them."""

import ast
import json
import multiprocessing
import os
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ascendviz._support.progress import QUIET, progress_bar
from ascendviz.resources import folder
from ascendviz.workbook.overwriting import fingerprint, set_aside

CELL_SECONDS = 600
MOST_AT_ONCE = 4  # notebooks that run side by side
ORIGIN = "ascendviz_origin"  # in a copy's metadata: which version of the lesson it came from
MANUAL = "manual"  # the folder, beside a learner's copies, of the pages that lessons link to
AS_RUN = "ascendviz_run"  # in an executed notebook's metadata: the fingerprint of its cells


class LessonError(Exception):
    """A lesson cannot be found, read or run. The message is for the user."""


class Job(NamedTuple):
    """A notebook to execute, where to save it, and its parameters."""

    path: Path
    output: Path
    values: Mapping[str, Any] | None = None


def shipped() -> dict[str, Path]:
    """The workbook's lessons, in order, by name."""
    return {path.stem: path for path in sorted(folder("notebooks").glob("*.ipynb"))}


def find(lesson: str) -> Path:
    """A lesson by its name, or any notebook by its path."""
    if lesson in shipped():
        return shipped()[lesson]
    if Path(lesson).is_file():
        return Path(lesson)
    raise LessonError(
        f"{lesson} is neither a file nor a lesson. The lessons: {', '.join(shipped())}."
    )


def read(path: Path) -> Any:
    """A notebook, as nbformat's tree."""
    import nbformat  # as for papermill below: these are slow to load, and `check` needs neither

    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        "".join(cell.source for cell in notebook.cells)  # nbformat lets a damaged cell through
    except Exception as error:  # it raises many kinds, bare assertions among them
        raise LessonError(f"{path} is not a readable notebook: {error}") from None
    return notebook


def write(notebook: Any, path: Path, mode: str = "w") -> None:
    """Save a notebook. With mode ``"x"``, a file that is already there is an error."""
    import nbformat

    with path.open(mode, encoding="utf-8") as file:
        nbformat.write(notebook, file)  # type: ignore[no-untyped-call]


def parameters(path: Path) -> list[str]:
    """The names that a notebook's parameters cell sets."""
    from IPython.core.inputtransformer2 import TransformerManager

    names = []
    for cell in read(path).cells:
        if cell.cell_type == "code" and "parameters" in cell.metadata.get("tags", []):
            try:
                tree = ast.parse(TransformerManager().transform_cell(cell.source))  # type: ignore[no-untyped-call]
            except SyntaxError as error:
                raise LessonError(f"The parameters cell of {path} is not Python: {error}") from None
            for node in ast.walk(tree):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    names.append(node.id)
    return list(dict.fromkeys(names))


class Copies(NamedTuple):
    """What `copy_lessons` did, by file name."""

    copied: list[str]
    outdated: list[str]  #: kept, but copied from another version of their lesson


def copy_lessons(directory: Path) -> Copies:
    """Put the lessons in `directory`, ready to run, with the manual, and replace nothing."""
    (directory / MANUAL).mkdir(parents=True, exist_ok=True)
    for page in folder("docs").glob("*.md"):
        with suppress(FileExistsError), (directory / MANUAL / page.name).open("xb") as file:
            file.write(page.read_bytes())
    copies = Copies([], [])
    for path in shipped().values():
        notebook, target = fresh_copy(path), directory / path.name
        try:
            write(notebook, target, mode="x")
            copies.copied.append(path.name)
        except FileExistsError:
            newest = notebook.metadata[ORIGIN]
            with suppress(LessonError):  # JupyterLab will say what is wrong with it
                if read(target).metadata.get(ORIGIN, newest) != newest:
                    copies.outdated.append(path.name)
    return copies


def fresh_copy(path: Path) -> Any:
    """A lesson with no outputs, marked with its version."""
    notebook = read(path)
    sources = "\0".join(cell.source for cell in notebook.cells)
    notebook.metadata[ORIGIN] = fingerprint(sources.encode())
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    link_to_manual(notebook, MANUAL)
    return notebook


def link_to_manual(notebook: Any, place: str) -> None:
    """Point a lesson's links to the manual at the folder `place`, as seen from the lesson."""
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = cell.source.replace("](../docs/", f"]({place}/")


def keep_if_edited(output: Path) -> None:
    """Before a run replaces an earlier one, move that aside if someone has written in it."""
    if output.exists():
        notebook = read(output)
        if notebook.metadata.get(AS_RUN) != _cells_fingerprint(notebook):
            set_aside(output)


def mark_as_run(output: Path) -> None:
    """Record what an executed notebook's cells hold, for `keep_if_edited`."""
    notebook = read(output)
    notebook.metadata[AS_RUN] = _cells_fingerprint(notebook)
    write(notebook, output)


def _cells_fingerprint(notebook: Any) -> str:
    # Not of the file's bytes: JupyterLab changes those when it only opens and saves a notebook.
    cells = [(c.cell_type, c.source, c.metadata.get("tags", [])) for c in notebook.cells]
    return fingerprint(json.dumps(cells).encode())


@contextmanager
def own_kernel(static: bool, quiet: bool = True) -> Iterator[None]:
    """Offer Jupyter a kernel that is this very Python, whatever else the user has installed.

    :param static: controls draw all their stops at once, as plain HTML.
    :param quiet: show no progress bars.
    """
    from ipykernel.kernelspec import write_kernel_spec

    from ascendviz.views.notebook import STATIC

    before = os.environ.get("JUPYTER_PATH")
    with tempfile.TemporaryDirectory() as place:
        settings = {STATIC: str(int(static)), QUIET: str(int(quiet))}
        write_kernel_spec(Path(place, "kernels", "python3"), {"env": settings})
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, [place, before]))
        try:
            yield
        finally:
            if before is None:
                del os.environ["JUPYTER_PATH"]
            else:
                os.environ["JUPYTER_PATH"] = before


def execute(
    path: Path,
    output: Path,
    values: Mapping[str, Any] | None = None,
    static: bool = True,
    progress: bool = True,
) -> None:
    """Run a notebook through papermill. `output` gets it, as far as it ran."""
    import papermill
    from nbclient.exceptions import CellTimeoutError, DeadKernelError
    from traitlets.config import Config

    notebook = read(path)
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    with own_kernel(static):
        try:
            papermill.execute_notebook(
                notebook,
                # papermill reads a path as a format string, and {} in it as a parameter.
                str(output).replace("{", "{{").replace("}", "}}"),
                dict(values or {}),
                progress_bar=progress and {"desc": path.stem},
                request_save_on_cell_execute=False,
                execution_timeout=CELL_SECONDS,
                config=Config({"KernelManager": {"transport_encryption": "auto"}}),
                extra_arguments=["--log-level=CRITICAL"],  # it logs its own shutdown as an error
            )
        except papermill.PapermillExecutionError as error:
            message = f"cell {error.exec_count} raised {error.ename}: {error.evalue}"
            raise LessonError(message) from None
        except (CellTimeoutError, DeadKernelError) as error:
            raise LessonError(str(error)) from None


def execute_all(jobs: list[Job]) -> Iterator[tuple[Job, str | None]]:
    """Run notebooks side by side. Yields each job, in order, with why it failed, if it did."""
    if len(jobs) == 1:
        yield jobs[0], _attempt(jobs[0], progress=True)
        return
    workers = min(MOST_AT_ONCE, len(jobs), os.cpu_count() or 1)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        try:
            futures = [pool.submit(_attempt, job) for job in jobs]
            for job, future in zip(jobs, progress_bar("lessons", "lessons", futures), strict=True):
                yield job, future.result()
        except BaseException:
            # A worker would take an interrupt for one dead kernel, and go on to its next notebook.
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()  # its kernel then ends by itself
            raise


def _attempt(job: Job, progress: bool = False) -> str | None:
    """Run one notebook. Returns why it failed, or None."""
    try:
        execute(*job, progress=progress)
    except LessonError as error:
        return str(error)
    return None
