"""The commands, as a user calls them. `site` and `lab` are run for real in browser/ and wheel."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from ascendviz.workbook import cli, lessons, site


def ascendviz(*arguments):
    return CliRunner().invoke(cli.main, [str(argument) for argument in arguments])


def notebook(path, parameters, body):
    cells = [nbformat.v4.new_code_cell(source) for source in (parameters, body)]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    return path


def test_the_production_shape_verifies_through_the_command(tmp_path):
    result = ascendviz("run", "04_worker_combine", "-p", "preset", "production", "-o", tmp_path)
    assert result.exit_code == 0, result.output
    executed = (tmp_path / "04_worker_combine.ipynb").read_text(encoding="utf-8")
    assert "BS = 54, K = 8, H = 7,168, bfloat16" in executed
    assert "bit for bit: y" in executed


def test_a_failed_verification_fails_the_command_but_not_the_other_notebooks(tmp_path):
    verify = """
from ascendviz.ops import worker_combine as op
class Wrong(op.Combine):
    def add_row(self, row, scale, size): super().add_row(row, factor, size)
op.verify(**op.example("tiny"), worker=Wrong)"""
    failing = notebook(tmp_path / "failing.ipynb", "factor = 1", verify)
    check = "import sys; assert (sys.executable, label, on) == (python, '$HOME {x}', False)"
    fine = notebook(
        tmp_path / "a {b}.ipynb", f"label, on = '', 1\npython = {cli.sys.executable!r}", check
    )
    given = "-p", "factor", "2.5", "-p", "label", "$HOME {x}", "-p", "on", "false"
    result = ascendviz("run", failing, fine, *given, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert "VerificationError: y[0, 0] is" in result.output
    assert "a {b} passed" in result.output
    assert (tmp_path / "out" / "a {b}.ipynb").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "04_worker_combine", "-p", "prest", "tiny"], "04_worker_combine: preset, chip,"),
        (["run", "04"], "The lessons: 00_start_here"),
        (["run", "mine.ipynb", "-o", "."], "would overwrite mine.ipynb"),
        (["run", "00_start_here", "-o", "."], "would overwrite 00_start_here.ipynb"),
        (["run", "broken.ipynb"], "broken.ipynb is not a readable notebook"),
        (["lab", "a", "--no-browser", "b"], "Give one folder, not a and b"),
        (["site", "."], "holds other files"),
    ],
)
def test_mistakes_are_named_and_lose_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine", "00_start_here"):
        notebook(tmp_path / f"{name}.ipynb", "", "")
    (tmp_path / "broken.ipynb").write_text('{"cells": [')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = ascendviz(*arguments)
    assert (result.exit_code != 0, message in result.output) == (True, True), result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_notebook_saved_on_windows_has_the_same_parameters(tmp_path):
    text = lessons.find("00_start_here").read_text(encoding="utf-8")
    (tmp_path / "saved.ipynb").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert lessons.parameters(tmp_path / "saved.ipynb") == ["length", "cores", "chip"]


def test_copying_the_lessons_never_replaces_a_file(tmp_path):
    (tmp_path / "00_start_here.ipynb").write_text("my work")
    copied, _ = lessons.copy_lessons(tmp_path)
    assert (tmp_path / "00_start_here.ipynb").read_text() == "my work"
    assert len(copied) == len(lessons.shipped()) - 1
    assert not any(
        cell.get("outputs") for cell in json.loads((tmp_path / copied[0]).read_bytes())["cells"]
    )


def test_every_link_in_a_lesson_leads_to_a_file_in_a_clone_and_in_a_copy(tmp_path):
    lessons.copy_lessons(tmp_path)
    to_the_manual = 0
    for path in [*lessons.shipped().values(), *tmp_path.glob("*.ipynb")]:
        prose = [cell.source for cell in lessons.read(path).cells if cell.cell_type == "markdown"]
        for target in re.findall(r"\]\(([\w./]+\.(?:md|ipynb))", "\n".join(prose)):
            assert (path.parent / target).is_file(), f"{path.name} links to {target}"
            to_the_manual += target.endswith(".md")
    assert to_the_manual


def test_after_an_upgrade_lab_keeps_edits_and_says_which_lessons_are_newer(tmp_path, monkeypatch):
    shipped = {name: notebook(tmp_path / f"{name}.ipynb", "", "old") for name in ("a", "b")}
    monkeypatch.setattr(lessons, "shipped", lambda: shipped)
    monkeypatch.setattr(cli, "_serve", lambda *_: 0)
    mine = tmp_path / "mine"
    assert "2 copied" in ascendviz("lab", mine).output
    for path in mine.glob("*.ipynb"):
        path.write_text(path.read_text().replace("old", "my answer"))
    before = {path: path.read_bytes() for path in mine.glob("*.ipynb")}
    assert "newer" not in ascendviz("lab", mine).output
    shipped |= {name: notebook(tmp_path / f"{name}.ipynb", "", "new") for name in ("b", "c")}
    output = ascendviz("lab", mine).output
    assert "1 copied, 2 of yours kept" in output
    assert output.endswith("have newer versions; rename yours to get one: b.ipynb\n")
    assert {path: path.read_bytes() for path in before} == before


def test_a_run_replaces_an_earlier_one_unless_someone_wrote_in_it(tmp_path):
    mine, runs = notebook(tmp_path / "a.ipynb", "", "1 / 0"), tmp_path / "runs"
    ascendviz("run", mine, "-o", runs)
    executed = lessons.read(runs / "a.ipynb")
    (runs / "a.ipynb").write_text(json.dumps(executed))  # saved again, but not changed
    ascendviz("run", mine, "-o", runs)
    assert [path.name for path in runs.iterdir()] == ["a.ipynb"]

    executed.cells.append(nbformat.v4.new_markdown_cell("my notes"))
    lessons.write(executed, runs / "a.ipynb")
    assert "is now a.kept-1.ipynb" in ascendviz("run", mine, "-o", runs).output
    assert "my notes" in (runs / "a.kept-1.ipynb").read_text()
    assert "my notes" not in (runs / "a.ipynb").read_text()


def test_a_second_site_keeps_a_page_that_someone_changed(tmp_path, monkeypatch):
    def sphinx(arguments):
        Path(arguments[-1]).mkdir()
        for name in ("index.html", "api.html"):
            Path(arguments[-1], name).write_text(f"{name} of {arguments[-1]}")

    monkeypatch.setattr(site, "build_main", sphinx)
    monkeypatch.setattr(lessons, "execute_all", lambda jobs: [])
    ascendviz("site", tmp_path)
    (tmp_path / "api.html").write_text("my notes")
    assert ascendviz("site", tmp_path).exit_code == 0
    pages = sorted(path.name for path in tmp_path.glob("*.html"))
    assert pages == ["api.html", "api.kept-1.html", "index.html"]
    assert (tmp_path / "api.kept-1.html").read_text() == "my notes"


@pytest.mark.parametrize(
    ("arguments", "folder", "options"),
    [
        ("--no-browser mine", "mine", "--no-browser"),
        ("--port 8890 mine --debug", "mine", "--port 8890 --debug"),
        ("--port=8890 mine", "mine", "--port=8890"),
        ("mine --LabApp.news_url None", "mine", "--LabApp.news_url None"),
        ("--port 8890", "ascendviz-lessons", "--port 8890"),
    ],
)
def test_labs_folder_may_stand_anywhere(arguments, folder, options, tmp_path, monkeypatch):
    served = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lessons, "shipped", dict)
    monkeypatch.setattr(cli, "_serve", lambda *given: served.extend(given))
    ascendviz("lab", *arguments.split())
    assert served == [Path(folder), options.split()]
