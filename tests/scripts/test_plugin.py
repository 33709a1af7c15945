"""``pytest --ascendviz``, run on a small suite in a process of its own."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

CONFTEST = """
from asc.runtime import config

def pytest_addoption(parser):
    parser.addoption("--backend", default=config.Backend.NPU)
"""
KERNELS = """
import asc
import numpy as np

@asc.jit
def fill(z: asc.GlobalAddress, count: int):
    z_gm = asc.GlobalTensor()
    z_gm.set_global_buffer(z)
    for index in range(count):
        z_gm.set_value(index, 7)

def filled(count):
    z = np.zeros(4, np.int32)
    fill[1](z, count)
    return z.tolist()

@asc.jit
def halve(n: int):
    half = n / 2

@asc.jit
def meet():
    asc.sync_all()

@asc.jit
def lacking():
    asc.load_image_to_local()
    asc.set_aipp_functions()
"""
TESTS = """
import pytest
from kernels import *

@pytest.fixture
def overrun_before():
    filled(5)

@pytest.fixture
def overrun_after():
    yield
    filled(5)

def test_overrun(): filled(5)
def test_right(): assert filled(4) == [7] * 4
def test_wrong_values(): assert filled(3) == [7] * 4
def test_both(): assert filled(5) == "nonsense"
def test_setup(overrun_before): pass
def test_teardown(overrun_after): pass
def test_differs(): halve[1](3)
def test_differs_again(): halve[1](3)
def test_barrier(): meet[2]()

def test_skipped_too_late():
    filled(5)
    pytest.skip("no NPU")

def test_hidden():
    with pytest.raises(Exception):
        lacking[1]()

def test_expected_exception():
    with pytest.raises(TypeError):
        fill[1]()

@pytest.mark.xfail(strict=True)
def test_expected_finding(): filled(5)
"""


def run_pytest(folder, *options, tests=TESTS, conftest=CONFTEST):
    for name, text in {"conftest": conftest, "kernels": KERNELS, "test_it": tests}.items():
        (folder / f"{name}.py").write_text(text)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "pytest_ascendviz", "-q", *options],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},  # the others are slow to import
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each test: what became of it, and the message."""
    folder = tmp_path_factory.mktemp("suite")
    code, output = run_pytest(folder, "--ascendviz", "--junitxml=out.xml")
    assert code == 1, output
    found = {}
    for case in ElementTree.parse(folder / "out.xml").iter("testcase"):
        ends = [(end.tag, end.text or "") for end in case]
        found[case.get("name")] = ends[0] if ends else ("passed", "")
    return found


@pytest.mark.parametrize(
    ("name", "result", "words"),
    [
        ("overrun", "failure", "kernels.py:10  z_gm.set_value(index, 7)"),
        ("right", "passed", ""),
        ("wrong_values", "failure", "assert [7, 7, 7, 0] =="),
        ("both", "failure", "The test then raised AssertionError"),
        ("setup", "error", "out_of_bounds"),
        ("teardown", "error", "out_of_bounds"),
        ("differs", "failure", "7 / 2 is 3"),
        ("differs_again", "failure", "7 / 2 is 3"),
        ("barrier", "failure", "AIV_ONLY"),
        ("skipped_too_late", "failure", "out_of_bounds"),
        ("hidden", "failure", "asc.set_aipp_functions   kernels.py:28"),
        ("expected_exception", "passed", ""),
        ("expected_finding", "skipped", ""),
    ],
)
def test_a_problem_fails_the_test_that_caused_it(results, name, result, words):
    assert results[f"test_{name}"][0] == result
    assert words in results[f"test_{name}"][1]


def test_an_allowed_kind_is_counted_across_workers(tmp_path):
    options = "--ascendviz-allow=out_of_bounds", "-p", "xdist", "-n1", "-k", "overrun or right"
    code, output = run_pytest(tmp_path, "--ascendviz", *options)
    assert code == 0, output
    assert "Launches on the model: 2.\nProblems of the kind out_of_bounds: 1 (allowed)." in output


def test_a_launch_while_a_file_is_imported(tmp_path):
    tests = "import kernels\nkernels.filled(5)\ndef test_nothing(): pass"
    code, output = run_pytest(tmp_path, "--ascendviz", "--ascendviz-chip=910B4", tests=tests)
    assert (code, "out_of_bounds" in output, "of the 910B4" in output) == (2, True, True), output


def test_a_suite_that_launches_nothing_does_not_pass(tmp_path):
    code, output = run_pytest(tmp_path, "--ascendviz", tests="def test_nothing(): pass")
    assert (code, "no kernel ran" in output) == (1, True), output


def test_a_wrong_option_is_named(tmp_path):
    code, output = run_pytest(tmp_path, "--ascendviz", "--ascendviz-allow=races")
    assert (code, "not 'races'" in output) == (4, True), output


def test_without_the_flag_nothing_is_imported(tmp_path):
    tests = "import sys\ndef test_it(): assert not {'ascendviz', 'numpy'} & set(sys.modules)"
    code, output = run_pytest(tmp_path, tests=tests, conftest="")
    assert (code, "ascendviz" in output) == (0, False), output


def test_installing_the_package_installs_the_plugin(pytestconfig):
    assert pytestconfig.getoption("--ascendviz") is False
