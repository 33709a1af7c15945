"""Building the site: the docs, with every lesson executed, as HTML that needs no network."""

import shutil
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from ascendviz.resources import folder
from ascendviz.workbook import lessons
from ascendviz.workbook.exercises import NO_ANSWER
from ascendviz.workbook.overwriting import fingerprint, set_aside

MARKER, GALLERY = ".ascendviz-site", "gallery.ipynb"
# Of MathJax's 24 MB, the pages load only these.
MATHJAX_NEEDED = ("tex-chtml.js", "output/chtml/fonts/woff-v2/*")
NEEDS_JUPYTERLAB = """

```{{note}}
The sliders and viewers work on this page. To run a cell or check an exercise, you need JupyterLab:
[start `ascendviz lab`](../using.md), or {{download}}`download this lesson <../downloads/{name}>`.
```
"""


def build(directory: Path) -> Path:
    """Build the site in `directory`, and return its front page. A failure changes nothing."""
    if directory.exists() and any(directory.iterdir()) and not (directory / MARKER).exists():
        raise lessons.LessonError(
            f"{directory} holds other files, which the site could overwrite. "
            f"Name a new or empty folder."
        )
    with tempfile.TemporaryDirectory() as scratch:
        source, html = Path(scratch, "source"), Path(scratch, "html")
        shutil.copytree(folder("docs"), source)
        (source / "lessons").mkdir()
        (source / "downloads").mkdir()
        for path in lessons.shipped().values():
            lessons.write(lessons.fresh_copy(path), source / "downloads" / path.name)
        jobs = [lessons.Job(p, source / "lessons" / p.name) for p in lessons.shipped().values()]
        jobs.append(lessons.Job(folder("docs") / GALLERY, source / GALLERY))
        for job, failure in lessons.execute_all(jobs):
            if failure:
                raise lessons.LessonError(f"{job.path.stem} failed: {failure}")
            _prepare_page(job.output)
        options = ["--quiet", "--fail-on-warning", "--doctree-dir", str(Path(scratch, "trees"))]
        if build_main([*options, str(source), str(html)]):
            raise lessons.LessonError("Sphinx could not build the site; its messages are above.")
        _trim_mathjax(html / "_static" / "mathjax")
        _keep_edited_files(html, directory)
        shutil.copytree(html, directory, dirs_exist_ok=True)
    return directory / "index.html"


def _keep_edited_files(built: Path, directory: Path) -> None:
    """Move aside each file of an earlier build that was changed since, and would be replaced."""
    marker = directory / MARKER  # it lists the fingerprints of the files that were built
    earlier = set(marker.read_text().split()) if marker.exists() else set()
    fingerprints = set()
    for file in filter(Path.is_file, sorted(built.rglob("*"))):
        new, target = fingerprint(file.read_bytes()), directory / file.relative_to(built)
        fingerprints.add(new)
        if target.is_file() and fingerprint(target.read_bytes()) not in {new, *earlier}:
            set_aside(target)
    (built / MARKER).write_text("\n".join(sorted(fingerprints)))


def _prepare_page(page: Path) -> None:
    notebook = lessons.read(page)
    lessons.link_to_manual(notebook, "..")
    if (number := page.name[:2]).isdigit():  # the lessons refer to one another by number
        notebook.cells[0].source = notebook.cells[0].source.replace("# ", f"# {number} · ", 1)
        notebook.cells[0].source += NEEDS_JUPYTERLAB.format(name=page.name)
    for cell in notebook.cells:
        if any(NO_ANSWER in str(output) for output in cell.get("outputs", [])):
            cell.outputs = []  # a reader of the page cannot answer
        for output in cell.get("outputs", []):
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata.mystnb = {"image": {"alt": alt}}
        if cell.metadata.get("jupyter", {}).get("source_hidden"):
            # Code that only words a paragraph or a table would be in a reader's way.
            is_prose = any("text/markdown" in out.get("data", {}) for out in cell.outputs)
            cell.metadata.tags = ["remove-input" if is_prose else "hide-input"]
    lessons.write(notebook, page)


def _trim_mathjax(mathjax: Path) -> None:
    needed = {path for pattern in MATHJAX_NEEDED for path in mathjax.glob(pattern)}
    for path in list(mathjax.rglob("*")):
        if path.is_file() and path not in needed:
            path.unlink()
