"""The lint's verdicts. `tests/pyasc/test_lint.py` holds the same cases against the real pyasc."""

import runpy

import lint_cases
import pytest
from IPython.core.interactiveshell import InteractiveShell
from lint_cases import FIRST_LINE, MODEL, source

from ascendviz.scripts import lint

PLAIN = """
def meet():
    for _ in {1, max(2, 3)}:  # pyasc leaves this to Python
        asc.sync_all(is_aiv_only=False)

class Steps:
    def start(self):
        self.go_on()

    def go_on(self):
        meet()
"""


def load(text, folder):
    (file := folder / "case.py").write_text(text, encoding="utf-8")
    return runpy.run_path(str(file))["LAUNCH"]


def remarks(body, folder):
    kernel, arguments = load(source(body, MODEL), folder)
    return lint(kernel, **arguments)


@pytest.mark.parametrize("body", lint_cases.REJECTED | lint_cases.DIFFERENT)
def test_a_case_gets_one_remark_on_its_own_lines(body, tmp_path):
    [remark] = remarks(body, tmp_path)
    assert remark.effect == ("rejects" if body in lint_cases.REJECTED else "differs")
    assert (lint_cases.REJECTED | lint_cases.DIFFERENT)[body][0] in remark.message
    assert remark.site.text == body.splitlines()[remark.site.line - FIRST_LINE].strip()


@pytest.mark.parametrize("body", lint_cases.ACCEPTED)
def test_a_near_miss_gets_none(body, tmp_path):
    assert remarks(body, tmp_path) == []


@pytest.mark.parametrize("case", lint_cases.whole_files(MODEL), ids=lambda case: case[1])
def test_what_surrounds_a_kernel(case, tmp_path):
    kernel, arguments = load(case[0], tmp_path)
    [remark] = lint(kernel, **arguments)
    assert case[1] in remark.message


@pytest.mark.parametrize("call", ["meet()", "Steps().start()"])
def test_it_follows_plain_functions_and_methods_to_their_calls(call, tmp_path):
    text = source(call, MODEL) + PLAIN
    [remark] = lint(load(text, tmp_path)[0])
    assert remark.site.text == "asc.sync_all(is_aiv_only=False)"


def test_without_arguments_it_goes_by_the_annotations(tmp_path):
    body = "a = -(-c // 8)\nb = -(-n // 8)\nd = t.length / 2\nif c == 5: raise ValueError(c)"
    found = lint(load(source(body, MODEL), tmp_path)[0])
    assert [remark.site.text for remark in found] == ["b = -(-n // 8)", "d = t.length / 2"]


def test_a_kernel_from_a_notebook_cell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell()
    shell.run_cell("from ascendviz import asc\n@asc.jit\ndef tail(n: int):\n    n = min(n, 8)")
    [remark] = lint(shell.user_ns["tail"])
    assert str(remark).endswith("tail:4  n = min(n, 8)")


def test_a_plain_function_is_refused():
    with pytest.raises(TypeError, match="is not a kernel"):
        lint(len)
