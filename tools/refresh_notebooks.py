"""Execute lessons in place, keeping only their text outputs, for nbval to compare against.

Usage: python tools/refresh_notebooks.py [LESSON ...]
"""

import sys
import tempfile
from pathlib import Path

import nbformat

from ascendviz.workbook import lessons

KEPT_TYPES = ("text/plain", "text/markdown")
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def refresh(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        lessons.execute(path, Path(scratch, path.name), static=False)
        store(lessons.read(Path(scratch, path.name)), path)


def store(notebook, path: Path) -> None:
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        kept = {key: cell.metadata.get(key) for key in ("jupyter", "tags")}
        cell.metadata = nbformat.from_dict({key: value for key, value in kept.items() if value})
        for output in cell.get("outputs", []):
            if "data" in output:
                output.data = {
                    kind: output.data[kind] for kind in KEPT_TYPES if kind in output.data
                }
                output.metadata = {}
        if "outputs" in cell:  # the still picture of a widget has no text, and is now empty
            cell.outputs = [output for output in cell.outputs if output.get("data") != {}]
    lessons.write(notebook, path)


if __name__ == "__main__":
    for name in sys.argv[1:] or lessons.shipped():
        refresh(lessons.find(name))
