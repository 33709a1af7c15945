"""Kernels run with pyasc's types. `tests/pyasc/test_lint.py` puts the same cases to pyasc."""

import runpy
import sys

import lint_cases
import numpy as np
import pytest
from lint_cases import PYASC, source

import ascendviz as av
from ascendviz.scripts.outcome import Outcome
from ascendviz.scripts.session import Session


def launched(body, folder, **changes):
    """The problems of a kernel with this body, and the first element of its output."""
    (file := folder / "case.py").write_text(source(body, PYASC), encoding="utf-8")
    outcome = Outcome("case.py")
    with Session(outcome, None).active():
        kernel, arguments = runpy.run_path(str(file))["LAUNCH"]
        kernel[1](**arguments | changes)
    return outcome.problems, arguments["z"][0]


@pytest.mark.parametrize("body", lint_cases.REJECTED_WHEN_RUN | lint_cases.DIFFERENT_WHEN_RUN)
def test_running_a_line_shows_what_pyasc_would_do_with_it(body, tmp_path):
    is_rejected = body in lint_cases.REJECTED_WHEN_RUN
    words, _ = (lint_cases.REJECTED_WHEN_RUN | lint_cases.DIFFERENT_WHEN_RUN)[body]
    first = launched(body, tmp_path)[0][0]
    assert first.kind == ("pyasc_rejects" if is_rejected else "pyasc_differs")
    assert words in first.text


@pytest.mark.parametrize("body", [body for body in lint_cases.ACCEPTED if "while" not in body])
def test_a_near_miss_has_no_problem(body, tmp_path):
    assert launched(body, tmp_path)[0] == []


@pytest.mark.parametrize("expression", lint_cases.VALUES)
def test_a_value_is_pyascs(expression, tmp_path):
    value, _ = lint_cases.VALUES[expression]
    assert launched(f"g.set_value(0, {expression})", tmp_path) == ([], value)


@pytest.mark.parametrize(
    ("body", "n", "words"),
    [
        ("a = n * n", 50_000, "Signed overflow: 50,000 * 50,000"),
        ("for i in range(4): a = i * 1000000000", 7, "Signed overflow: 3 * 1,000,000,000"),
        ("for i in asc.range(4): a = i * 1000000000", 7, "Signed overflow: 3 * 1,000,000,000"),
        ("a = (asc.get_block_idx() + 2) * 2000000000", 7, "Signed overflow"),
        ("a = t.length * 2000000000", 7, "Signed overflow"),
        ("a = half(2000000000) * 3", 7, "Signed overflow"),
        ("g.set_value(0, n)\na = g.get_value(0) * 2", 2**30, "Signed overflow"),
        ("g.set_value(0, n.cast(asc.int64) * n)", 50_000, "2,500,000,000 is converted to int32"),
        ("pass", 2**31, "The argument n is 2,147,483,648"),
        ("a = z + 4 + (0 - n)", 2, "uint32, which cannot hold -2"),
        ("a = z + n * 2", np.int64(2**31), "uint32, which cannot hold 4,294,967,296"),
    ],
)
def test_an_overflow_is_a_finding(body, n, words, tmp_path):
    [problem], _ = launched(body, tmp_path, n=n)
    assert (problem.kind, words in " ".join(problem.text.split())) == ("overflow", True)


def test_an_int64_argument_has_room(tmp_path):
    assert launched("g.set_value(0, n * n // n)", tmp_path, n=np.int64(50_000)) == ([], 50_000)


def test_cann_has_no_arithmetic_on_float16_scalars(tmp_path):
    [problem], _ = launched("a = f.cast(asc.float16) * 2", tmp_path)
    assert "no arithmetic on float16" in problem.text


def test_a_helper_takes_tensors_of_one_type(tmp_path):
    tile = "asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 8)"
    [problem], _ = launched(f"store(g, 1)\nstore({tile}, 1)", tmp_path)
    assert "must be a GlobalTensor of int32, not a LocalTensor of float32" in problem.text


def test_the_lint_and_the_run_do_not_both_report_a_line(tmp_path):
    assert len(launched("g.set_value(0, n / 2)", tmp_path)[0]) == 1


def test_a_poll_on_typed_scalars_is_a_hang(tmp_path):
    [problem], _ = launched("while g.get_value(0) < n:\n    for i in range(2): a = i + n", tmp_path)
    assert (problem.kind, "polls z[0]" in problem.text) == ("hang", True)


def test_a_session_leaves_nothing_behind(tmp_path):
    before = av.launch, av.asc.jit, av.asc.range, list(sys.meta_path)
    launched("pass", tmp_path)
    assert before == (av.launch, av.asc.jit, av.asc.range, sys.meta_path)
    assert "asc" not in sys.modules
