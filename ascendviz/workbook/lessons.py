"""Finding lessons, copying them for a learner, and executing them."""

import ast
import hashlib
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

CELL_SECONDS, MOST_AT_ONCE = 600, 4
ORIGIN = "ascendviz_origin"  # in a copy's metadata: which version of the lesson it came from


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
            stores = (n for n in ast.walk(tree) if isinstance(n, ast.Name))
            names += [name.id for name in stores if isinstance(name.ctx, ast.Store)]
    return list(dict.fromkeys(names))


def copy_lessons(directory: Path) -> tuple[list[str], list[str]]:
    """Put the lessons in `directory`, ready to run, and replace nothing.

    Returns the files copied, and those kept that were copied from another version of their lesson.
    """
    directory.mkdir(parents=True, exist_ok=True)
    copied, outdated = [], []
    for path in shipped().values():
        notebook = read(path)
        sources = "\0".join(cell.source for cell in notebook.cells)
        notebook.metadata[ORIGIN] = origin = hashlib.sha256(sources.encode()).hexdigest()[:16]
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = [], None
        try:
            write(notebook, directory / path.name, mode="x")  # "x" cannot replace a file
            copied.append(path.name)
        except FileExistsError:
            with suppress(LessonError):  # JupyterLab will say what is wrong with it
                if read(directory / path.name).metadata.get(ORIGIN, origin) != origin:
                    outdated.append(path.name)
    return copied, outdated


@contextmanager
def own_kernel(static: bool, quiet: bool = True) -> Iterator[None]:
    """Offer Jupyter a kernel that is this very Python, whatever else the user has installed."""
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
            del os.environ["JUPYTER_PATH"]
            os.environ.update({"JUPYTER_PATH": before} if before else {})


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
    try:
        execute(*job, progress=progress)
    except LessonError as error:
        return str(error)
    return None
