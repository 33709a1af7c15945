"""``ascendviz check``, on the scripts in `tests/data/scripts` and on small ones written here."""

import html
import re
import subprocess
import sys
from pathlib import Path

import pytest
from check_command import SCRIPTS, check, line_of


@pytest.mark.parametrize(
    ("script", "launches", "heading"),
    [
        ("queued_add.py", "1 launch", "add on 8 cores of the 910B1"),
        ("struct_axpy.py", "1 launch", "update on 40 cores of the 910B4"),
        ("row_sums.py", "2 launches", "row_sums on 1 core of the 910B1"),
        ("running_total.py", "1 launch", "running_total on 1 core of the 910B1"),
        ("multiply_pairs.py", "1 launch", "pairs on 1 core of the 910B1"),
        ("served_matmul.py", "1 launch", "tile_by_tile on 2 cube cores and 4 vector cores.*"),
    ],
)
def test_a_correct_script(script, launches, heading, tmp_path):
    code, output = check(SCRIPTS / script, cwd=tmp_path)
    assert code == 0, output
    assert re.search(rf"Launch 1: {heading}: .* µs \(estimated\), no findings\nIt is bound", output)
    assert output.endswith(f"{script} passed: {launches}, no problems.\n\n")
    assert "Not checked: " in output


@pytest.mark.parametrize(
    ("script", "words", "line"),
    [
        ("missing_flag.py", "error: race", "asc.muls"),
        ("hidden_overrun.py", "error: out_of_bounds", "asc.data_copy(z_gm"),
        ("wrong_event.py", "error: hang", "asc.wait_flag"),
        ("unmodelled_call.py", "error: asc.rp_sort16 is not modelled", "asc.rp_sort16"),
    ],
)
def test_a_faulty_script(script, words, line):
    code, output = check(script)
    assert code == 1
    assert words in output
    assert line_of(script, line) in output
    assert "File " not in output


def test_the_installed_command_on_a_terminal_that_has_only_ascii(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [Path(sys.executable).with_name("ascendviz"), "check", SCRIPTS / "missing_flag.py"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr, "1 problem (1 race)" in done.stdout) == (1, "", True)


def test_a_scripts_own_test_fails_it():
    code, output = check("wrong_answer.py")
    assert code == 1
    assert "no findings" in output
    assert re.search(r'wrong_answer.py", line \d+.*\n.*\n(.*\^\n)?AssertionError: z is not', output)


def test_remarks_on_pyasc_fail_the_check():
    code, output = check("python_only.py")
    assert code == 1
    for text in ("-(-length", "break", "min("):
        assert line_of("python_only.py", text) in output
    assert "(1 pyasc_differs, 2 pyasc_rejects" in output


@pytest.mark.parametrize(
    ("options", "script", "code", "words"),
    [
        ("--allow race", "missing_flag.py", 0, "passed: 1 launch, no problems. Allowed: 1 race."),
        ("--allow hang", "missing_flag.py", 1, "failed: 1 launch, 1 problem (1 race)."),
        ("--allow pyasc_rejects", "python_only.py", 1, "Allowed: 2 pyasc_rejects."),
        ("--allow no_kernel", "tilings.py", 0, "Accepted by --allow no_kernel."),
        ("--allow no_kernel --allow race", "wrong_answer.py", 1, "(1 exception)"),
        ("--allow exception", "wrong_answer.py", 2, "is not one of 'race'"),
    ],
)
def test_allow_accepts_one_kind_and_no_other(options, script, code, words):
    got, output = check(*options.split(), script)
    assert (got, words in output) == (code, True), output


def test_options_after_the_name_are_the_scripts():
    code, output = check("queued_add.py", "--cores", "3", "-r", "NPU", "-v", "Ascend910B3")
    assert (code, "3 cores of the 910B3" in output, "sums are right" in output) == (0, True, True)
    code, output = check("queued_add.py", "--help")
    assert (code, "--cores" in output, "no kernel ran" in output) == (1, True, True)


@pytest.mark.parametrize(
    ("text", "arguments", "code", "words"),
    [
        ("", "--chip 910B4", 2, "Put it before the script's name"),
        ("", "-x --allow=race", 2, "--allow comes after a.py"),
        ("'--chip'", "--chip 910B4", 0, "so it goes to the script"),
        ("", "-- --chip 910B4", 0, "a.py', '--chip', '910B4']"),
        ("", "-- -x", 0, "a.py', '--', '-x']"),
    ],
)
def test_an_option_of_ours_after_the_name(text, arguments, code, words, tmp_path):
    (tmp_path / "a.py").write_text(f"import sys\nprint(sys.argv)\n{text}")
    got, output = check("--allow", "no_kernel", "a.py", *arguments.split(), cwd=tmp_path)
    assert (got, words in output) == (code, True), output


def test_the_chip_option_overrides_the_script():
    assert "on 48 cores of the 910B2" in check("--chip", "910B2", "struct_axpy.py")[1]
    code, output = check("queued_add.py", "-v", "Ascend910_9391")
    assert code == 1
    assert "Ascend910_9391 is not modelled. Choose a chip with --chip." in output
    assert check("--chip", "910B1", "queued_add.py", "-v", "Ascend910_9391")[0] == 0


@pytest.mark.parametrize(("script", "launches"), [("row_sums.py", 2), ("wrong_event.py", 1)])
def test_one_page_has_every_timeline(script, launches, tmp_path):
    check("--html", "out.html", SCRIPTS / script, cwd=tmp_path)
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert page.count("<summary>Launch") == page.count("viewer.render(") == launches
    assert not re.search(r"(src|href)=", page)


@pytest.mark.parametrize(
    "script",
    ["missing_flag.py", "python_only.py", "queued_add.py", "wrong_answer.py", "tilings.py"],
)
def test_the_page_has_every_line_that_the_terminal_has(script, tmp_path):
    _, output = check("--html", "out.html", SCRIPTS / script, cwd=tmp_path)
    page = html.unescape((tmp_path / "out.html").read_text(encoding="utf-8"))
    missing = [line for line in output.splitlines() if line not in page]
    assert missing == [f"This report is also in {tmp_path / 'out.html'}."]


def test_what_a_script_says_stays_text_on_the_page(tmp_path):
    (tmp_path / "<i>.py").write_text("print('<b>out')\nraise ValueError('<b>error')")
    check("--html", "a.html", "<i>.py", cwd=tmp_path)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert ("<b>" in page, "<i>" in page, "&lt;b&gt;out" in page) == (False, False, True)


def test_a_script_may_choose_its_own_output_encoding(tmp_path):
    text = "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, 'utf-8')\nprint('尾')"
    (tmp_path / "a.py").write_text(text, encoding="utf-8")
    code, output = check("--allow", "no_kernel", "--html", "a.html", "a.py", cwd=tmp_path)
    assert (code, output[0]) == (0, "尾")


def test_the_page_opens_on_the_guilty_launch_and_core(tmp_path):
    check("--html", "a.html", SCRIPTS / "one_guilty_core.py", cwd=tmp_path)
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    launches = re.findall(r"<details( open)?><summary>Launch (\d)", page)
    assert launches == [(" open", "2"), ("", "1")]
    assert re.findall(r'"lanes": \[\["([^"]+)"', page) == ["core 37", "core 0"]


def test_a_page_replaces_an_earlier_one_unless_someone_wrote_in_it(tmp_path):
    page = tmp_path / "a.html"
    page.write_text("my own page")
    for _ in range(2):
        check("--html", page, "tilings.py")
    page.write_bytes(page.read_bytes().replace(b"<h1", b"my notes<h1"))
    assert "is now a.kept-2.html" in check("--html", page, "tilings.py")[1]
    assert len(list(tmp_path.iterdir())) == 3
    assert (tmp_path / "a.kept-1.html").read_text() == "my own page"
    assert b"my notes" in (tmp_path / "a.kept-2.html").read_bytes()


def test_a_run_too_long_for_the_viewer_shows_its_beginning(tmp_path):
    # A smaller limit stands in for a run of half a million instructions.
    limit = "import sys\nsys.modules['ascendviz.views.viewer'].MOST_EVENTS = 7\n"
    (tmp_path / "a.py").write_text(limit + (SCRIPTS / "wrong_answer.py").read_text())
    assert "ValueError" not in check("--html", "a.html", "a.py", cwd=tmp_path)[1]
    assert "Shown to 0." in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--html", "a.py"], "does not end in .html"),
        (["--html", "nowhere/a.html"], "There is no folder"),
        (["--chip", "910Z"], "Choose from 910B1"),
    ],
)
def test_a_bad_option_stops_it_before_the_script_runs(options, words, tmp_path):
    (tmp_path / "a.py").write_text("open('ran', 'w')")
    code, output = check(*options, "a.py", cwd=tmp_path)
    assert (code, words in output, (tmp_path / "ran").exists()) == (2, True, False)


KERNEL = "import asc\n@asc.jit\ndef k(n: int):\n    {}\ntry: k[1](0)\nexcept Exception: pass"
FORKS = "\nimport os\nif not os.fork(): os._exit(7)\nassert os.wait()[1] >> 8 == 7"
CAUGHT = "import asc\ntry: {}\nexcept Exception: pass"


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (
            "import asc.lib.host\nfrom asc import TBufPool\ndef f(p: TBufPool): 0",
            1,
            "no kernel ran",
        ),
        ("import asc, sys\nassert 'torch' not in sys.modules", 1, "(1 no_kernel)"),
        ("from asc import *\nassert adv.Matmul and max.forms", 1, "(1 no_kernel)"),
        ("import sys\nsys.exit(3)", 1, "exited with 3"),
        (KERNEL.format("asc.wait_flag(asc.HardEvent.V_S)") + "\nimport os\nos._exit(0)", 1, "hang"),
        (KERNEL.format("pass") + FORKS, 0, "passed: 1 launch"),
        ("import threading\nt = threading.Thread(target=len)\nt.start()\nt.join()", 1, "TypeError"),
        ("def f(:", 1, "SyntaxError"),
        ("import asc\nasc.Struct", 1, "Import Struct from asc.language.core.struct"),
        ("import asc\nasc.TPosition.CO2", 1, "TPosition.CO2 is not modelled.\n    a.py:2"),
        (CAUGHT.format("asc.lib.profiling.profile()"), 1, "profile is not modelled"),
        (CAUGHT.format("asc.jit(core_type=1)(len)"), 1, "is not modelled.\n    a.py:2"),
        (KERNEL.format("asc.adv.digamma()"), 1, "asc.adv.digamma is not modelled"),
        (KERNEL.format("asc.HardEvent.V_V"), 1, "V_V is not modelled.\n    a.py:4"),
        (KERNEL.format("asc.TPipe().init_buf_pool()"), 1, "pool is not modelled.\n    a.py:4"),
        (KERNEL.format("n // n"), 1, "ZeroDivisionError"),
        (KERNEL.format("asc.set_flag(asc.HardEvent.V_S)"), 1, "(1 unpaired_flag)"),
        (KERNEL.format("pass").replace("import asc", "from ascendviz import asc"), 0, "1 launch,"),
    ],
)
def test_a_small_script(text, code, words, tmp_path):
    (tmp_path / "a.py").write_text(text)
    got, output = check("a.py", cwd=tmp_path)
    assert (got, words in output) == (code, True), output
    assert output.count("error: ") + output.count("warning: ") == code


@pytest.mark.parametrize(
    ("first", "encoding", "newline"), [("", "utf-8-sig", "\r\n"), ("# coding: gbk", "gbk", "\n")]
)
def test_a_script_is_read_as_python_reads_it(first, encoding, newline, tmp_path):
    text = first + "\n" + KERNEL.format("min(n, 1)  # 尾块")
    (tmp_path / "a.py").write_text(text, encoding, newline=newline)
    assert "a.py:5  min(n, 1)  # 尾块" in check("a.py", cwd=tmp_path)[1]


def test_every_missing_name_is_listed_at_once(tmp_path):
    body = "a.set_aipp_functions(x.set_user_tag(1), pipe.init(), pipe.destroy())"
    helpers = f"import asc as a\n@a.jit\ndef helper(x, pipe: a.TPipe):\n    {body}"
    (tmp_path / "helpers.py").write_text(helpers)
    lines = [
        "import asc, helpers",
        "from asc.language.basic import load_image_to_local as load, add",
        "asc.AippParams(add, asc.TPosition.VECIN, asc.float16.sizeof())",
        "load(asc.AippInputFormat.RGB888_U8, asc.AippParams)",
        "from asc.language.core.struct import Field",
        "Field",
    ]
    (tmp_path / "a.py").write_text("\n".join(lines))
    code, output = check("a.py", cwd=tmp_path)
    listing = output.partition("6 names that the model lacks:\n")[2].partition("\n\n")[0]
    assert code == 1
    assert [row.split() for row in listing.splitlines()] == [
        ["asc.AippParams", "a.py:3"],
        ["asc.AippInputFormat", "a.py:4"],
        ["asc.language.basic.load_image_to_local", "a.py:4"],
        ["LocalTensor.set_user_tag", "helpers.py:4"],
        ["TPipe.init", "helpers.py:4"],
        ["asc.set_aipp_functions", "helpers.py:4"],
    ], output
