"""The lessons of release 0.1.0, of which learners hold copies, run on today's library.

Their cells are unchanged, but for `UPGRADES`. After each exercise comes one more cell, with the
lesson's own solution, which must still pass.
"""

import re
import tarfile
from pathlib import Path
from typing import NamedTuple

import nbformat
import pytest

from ascendviz.workbook import lessons

ROOT = Path(__file__).parents[2]
with tarfile.open(ROOT / "tests" / "data" / "release_0_1_0" / "notebooks.tar.xz") as archive:
    RELEASED = {
        Path(member.name).stem: archive.extractfile(member).read().decode()
        for member in archive
        if member.isfile()
    }


class Upgrade(NamedTuple):
    """An edit that a correction to the model asks of a learner."""

    lesson: str
    old: str
    new: str
    changelog: str  # words of its upgrade step


UPGRADES = [
    Upgrade(
        "12_bug_clinic",
        "asc.adv.Matmul(",
        "asc.adv.MatmulImpl(",
        "change `asc.adv.Matmul(` to `asc.adv.MatmulImpl(`",
    ),
    Upgrade(
        "12_bug_clinic",
        "asc.adv.register_matmul(asc.TPipe(), workspace, product, tiling)",
        "asc.TPipe()\n    product.init(tiling)",
        "calls `register_matmul` with two: `asc.TPipe()` and `product.init(tiling)`",
    ),
]


def upgraded(lesson):
    notebook = nbformat.reads(RELEASED[lesson], as_version=4)
    for upgrade in UPGRADES:
        if upgrade.lesson == lesson:
            [cell] = [cell for cell in notebook.cells if upgrade.old in cell.source]
            cell.source = cell.source.replace(upgrade.old, upgrade.new)
    return notebook


def with_solutions(cells):
    for number, cell in enumerate(cells):
        yield cell
        if "exercise" in cell.metadata.get("tags", []):
            folded = next(later.source for later in cells[number:] if later.cell_type == "markdown")
            blocks = re.findall(r"```python\n(.*?)```", folded.rpartition("</details>")[0], re.S)
            check = cell.source[cell.source.rindex("\ncheck(") :].strip()
            lines = [blocks[-1], f"_verdict = {check}", "assert _verdict.passed, _verdict"]
            yield nbformat.v4.new_code_cell("\n".join(lines))


@pytest.mark.lessons
@pytest.mark.parametrize("lesson", RELEASED)
def test_a_released_lesson_passes(lesson, tmp_path):
    notebook = upgraded(lesson)
    notebook.cells = list(with_solutions(notebook.cells))
    lessons.write(notebook, tmp_path / "copy.ipynb")
    lessons.execute(tmp_path / "copy.ipynb", tmp_path / "run.ipynb", static=False, progress=False)


def test_all_fourteen_are_there_and_each_edit_is_in_the_changelog():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split())
    assert len(RELEASED) == 14
    assert [upgrade for upgrade in UPGRADES if upgrade.changelog not in changelog] == []
