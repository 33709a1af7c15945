"""``ascendviz check`` on a C++ program."""

import pytest
from check_command import check
from cpp_sources import SOURCES, line_of

BUILD = ["program.cpp", "program_lengths.cpp", "-DDTYPE_X=float"]


def run(*arguments, options=()):
    return check(*options, *BUILD, "--", *arguments, cwd=SOURCES)


def test_a_correct_program_passes_and_its_output_stays_in_order():
    code, output = run(options=["--chip", "910B4"])
    parts = ["Ascend910B4 has 40 cores", "Launch 1: scale", "z[7] is 21", "Launch 3: mark"]
    parts += ["marks are 1 and 2", "program.cpp passed: 3 launches, no problems."]
    places = [output.index(part) for part in parts]
    assert (code, places) == (0, sorted(places))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("race", ["error: race", "AscendC::Muls(held", "SetFlag<HardEvent::MTE2_V>"]),
        ("short", ["writes z[3008:3072]", f"program.cpp:{line_of('program', 'copies back')}"]),
        ("no_input", ["uninitialised"]),
        ("host_pointer", ["host's own memory is not GM"]),
        ("plain_call", ["only a kernel can make", "<<<"]),
        ("wrong_key", ["The tiling key is 8, and the kernel has code only for 7"]),
        ("segfault", ["crash (on the host)", f"program.cpp:{line_of('program', '// crashes')}"]),
        ("exit", ["exited with 3"]),
        ("vanish", ["ended abruptly"]),
        ("fail", ["exited with 1"]),
    ],
)
def test_a_mistake_fails(mistake, words):
    code, output = run(mistake)
    assert code == 1
    assert [word for word in words if word not in output] == [], output


def test_the_page_has_the_findings_and_the_programs_output(tmp_path):
    code, output = run("race", options=["--html", tmp_path / "page.html", "--allow", "race"])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert code == 0
    assert "z[7] is 21" in output
    assert "error: race" in page
    assert "z[7] is 21" in page


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["twins.cpp"], 1, "av.launch(module.queued_add, 8, x, y, z, tiling)"),
        (["program.cpp"], 1, "-DDTYPE_X=half"),
        (["-D", "DTYPE_X=float", "program.cpp"], 1, "CoreLength is declared, but not defined"),
        ([*BUILD, "race"], 2, "the program's arguments after --"),
        ([*BUILD, "--chip", "910B4"], 2, "options before program.cpp"),
        (["program_lengths.h"], 2, "give a source"),
    ],
)
def test_a_program_that_cannot_run_is_told_why(arguments, code, words):
    result = check(*arguments, cwd=SOURCES)
    assert result[0] == code
    assert words in " ".join(result[1].split())
