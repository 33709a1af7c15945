"""`ascendviz.asc` is a subset of the real pyasc. Run this with ``make test-pyasc``.

Every name in ``asc.__all__`` and ``asc.adv`` is found by introspection, with its constructor,
public methods, overloads and enum members. Each must match pyasc, or be in ``asc.EXTENSIONS``,
which may name a member too: ``"GlobalTensor.foo"``, ``"DataType.__init__"``, ``"adv.foo"``.

A signature matches if its positional parameters are the first ones of one of pyasc's overloads,
with the same names, order and defaults, and each of its keyword-only ones is in some overload.
Catch-alls (``*more, **kw``) are ignored. Where pyasc has several overloads, a default of None may
stand for "required by this one". Each form of a vector call is compared on its own.
"""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import describe_api
import pytest
from real_pyasc import SUBMODULES, run_script

from ascendviz import asc
from ascendviz.asc.vector.calls import vector_call

pytestmark = pytest.mark.pyasc

OURS = describe_api.describe_module(asc)


@cache
def real():
    done = run_script(describe_api.__file__, json.dumps(SUBMODULES))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def is_extension(name):
    """What pyasc keeps in a submodule is listed as an extension, but is compared all the same."""
    listed = set(asc.EXTENSIONS) - set(SUBMODULES)
    return any(name == other or name.startswith(f"{other}.") for other in listed)


def of_kind(form, *kinds):
    return [(name, default) for name, kind, default in form if kind in kinds]


def named(form):
    return [(name, default) for name, kind, default in form if not kind.startswith("VAR_")]


def fits(ours, overloads):
    is_shared = len({str(named(form)) for form in overloads}) > 1

    def same(mine, theirs):
        return mine == theirs or (is_shared and mine == (theirs[0], "None") and theirs[1] is None)

    positional = of_kind(ours, "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
    keywords = of_kind(ours, "KEYWORD_ONLY")
    has_catch_all = len(named(ours)) < len(ours)

    def begins(form):
        theirs = of_kind(form, "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
        lacking = {n for n, default in named(form) if default is None} - dict(named(ours)).keys()
        is_prefix = len(theirs) >= len(positional) and all(map(same, positional, theirs))
        return is_prefix and (has_catch_all or not lacking)

    anywhere = [parameter for form in overloads for parameter in named(form)]
    return any(map(begins, overloads)) and all(
        any(same(keyword, theirs) for theirs in anywhere) for keyword in keywords
    )


def show(form):
    stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
    parts = (stars.get(k, "") + n + (f"={d.partition(' = ')[0]}" if d else "") for n, k, d in form)
    return f"({', '.join(parts)})"


def mismatch(ours, theirs):
    if theirs is None:
        return "pyasc has no such name"
    if "forms" not in ours or "forms" not in theirs:
        return None if ours == theirs else f"ours is {ours}; pyasc's is {theirs}"
    for form in ours["forms"]:
        if not fits(form, theirs["forms"]):
            options = dict.fromkeys(map(show, theirs["forms"]))
            return f"ours is {show(form)}; pyasc has {' or '.join(options)}"
    return None


@pytest.mark.parametrize("name", [name for name in OURS if not is_extension(name)])
def test_a_name_matches_pyasc(name):
    known = real()["asc"] | (real()["submodules"] if name.split(".")[0] in asc.EXTENSIONS else {})
    if problem := mismatch(OURS[name], known.get(name)):
        pytest.fail(f"asc.{name}: {problem}", pytrace=False)


def test_no_extension_is_listed_needlessly():
    for name in set(asc.EXTENSIONS) & set(OURS):
        assert mismatch(OURS[name], real()["asc"].get(name)), f"{name} matches pyasc"


@pytest.mark.parametrize(
    ("name", "function", "matches"),
    [
        ("set_flag", lambda event, event_id=0: 0, True),
        ("set_flag", lambda event, id=0: 0, False),
        ("set_flag", lambda event, event_id=1: 0, False),
        ("set_flag", lambda event, event_id=None: 0, False),
        ("set_flag", lambda event, event_id: 0, False),
        ("set_flag", lambda event, event_id=0, *, quietly=False: 0, False),
        ("pipe_barrier", lambda pipe=None: 0, False),
        ("add", lambda dst, src0, src1, count=None, *more, **kw: 0, True),
        ("add", lambda src0, src1, dst, count=None, *more, **kw: 0, False),
        ("add", lambda dst, src0: 0, False),
        ("TQue.enque", lambda tensor: 0, True),
        ("TQue.en_que", lambda tensor: 0, False),
    ],
)
def test_the_comparison_tells_right_from_wrong(name, function, matches):
    ours = {"forms": describe_api.forms(function)}
    assert (mismatch(ours, real()["asc"].get(name)) is None) == matches


@pytest.mark.parametrize(("repeats", "matches"), [("repeat_times", True), ("repeats", False)])
def test_every_form_of_a_vector_call_is_compared(repeats, matches):
    forms = ["count", f"mask {repeats} repeat_params"]
    ours = {"forms": describe_api.forms(vector_call("add", "", "dst src0 src1", forms, None))}
    assert (mismatch(ours, real()["asc"]["add"]) is None) == matches


def test_the_list_of_pyascs_names_is_up_to_date(tmp_path):
    root = Path(__file__).parents[2]
    tool = [os.environ["PYASC_PYTHON"], root / "tools" / "list_pyasc_names.py", tmp_path / "names"]
    subprocess.run(tool, check=True, cwd=tmp_path)
    assert (tmp_path / "names").read_text() == (root / "data" / "pyasc_names.json").read_text()
