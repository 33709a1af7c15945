"""The map of the course."""

import re

import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from ascendviz.workbook import course_map, lessons


def test_it_has_every_lesson_once_with_cpp_before_the_operators():
    names = re.findall(r"\]\((\w+)\.ipynb\)", course_map())
    assert sorted(names) == list(lessons.shipped())
    assert names[3:6] == ["03_pipelines", "14_ascend_c", "04_worker_combine"]
    assert names.index("15_operator_project") + 1 == names.index("10_floyd_attention")
    assert course_map().count("[**") == 5


def test_a_new_lesson_appears_if_it_opens_with_a_question(tmp_path, monkeypatch):
    path = tmp_path / "18_more.ipynb"
    monkeypatch.setattr(lessons, "shipped", lambda: {path.stem: path})
    lessons.write(new_notebook(cells=[new_markdown_cell("# More\n\n**What\nelse?** Text")]), path)
    assert course_map().endswith("| 18 | [More](18_more.ipynb) | What else? |")
    lessons.write(new_notebook(cells=[new_markdown_cell("# More\n\nText")]), path)
    with pytest.raises(ValueError, match="18_more must open with"):
        course_map()
