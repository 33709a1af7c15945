"""The real front end agrees with the lint, and with the scripts in `tests/data/scripts`."""

import re
from pathlib import Path

import lint_cases
import pytest
from check_command import SCRIPTS
from lint_cases import ACCEPTED, PYASC, VALUES, source
from real_pyasc import run_script

pytestmark = pytest.mark.pyasc

HERE = Path(__file__).parent
REJECTED = lint_cases.REJECTED | lint_cases.REJECTED_WHEN_RUN
DIFFERENT = lint_cases.DIFFERENT | lint_cases.DIFFERENT_WHEN_RUN
DIFFERENT |= {f"g.set_value(0, {expression})": case for expression, case in VALUES.items()}
REFUSALS = {source(body, PYASC): words for body, (_, words) in REJECTED.items()}
REFUSALS |= {text: words for text, _, words in lint_cases.whole_files(PYASC)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    texts = [*REFUSALS, *(source(body, PYASC) for body in [*DIFFERENT, *ACCEPTED])]
    files = {text: folder / f"case_{number}.py" for number, text in enumerate(texts)}
    for text, file in files.items():
        file.write_text(text, encoding="utf-8")
    done = run_script(HERE / "translate_each.py", *files.values())
    assert done.returncode == 0, done.stderr
    return files


def translated(body, files):
    refusal = files[source(body, PYASC)].with_suffix(".refused")
    assert not refusal.exists(), refusal.read_text()
    return refusal.with_suffix(".cpp").read_text()


@pytest.mark.parametrize("text", REFUSALS, ids=REFUSALS.get)
def test_pyasc_rejects_what_the_lint_says_it_does(text, files):
    assert REFUSALS[text] in files[text].with_suffix(".refused").read_text().splitlines()[-1]


@pytest.mark.parametrize("body", DIFFERENT)
def test_the_difference_shows_in_the_ascend_c(body, files):
    assert re.search(DIFFERENT[body][1], translated(body, files), re.S)


@pytest.mark.parametrize("body", ACCEPTED)
def test_pyasc_accepts_the_near_misses(body, files):
    assert "void kernel(" in translated(body, files)


@pytest.mark.parametrize(
    "script",
    [
        file.name
        for file in sorted(SCRIPTS.glob("*.py"))
        if "import numpy" in file.read_text() and file.name != "python_only.py"
    ],
)
def test_pyasc_translates_a_script_even_if_it_would_fail_on_the_chip(script):
    done = run_script(HERE / "translate_script.py", SCRIPTS / script)
    assert "__global__ __aicore__ void" in done.stdout, done.stderr


def test_pyasc_refuses_the_script_that_is_only_python():
    done = run_script(HERE / "translate_script.py", SCRIPTS / "python_only.py")
    assert "Break syntax is not supported" in done.stderr
