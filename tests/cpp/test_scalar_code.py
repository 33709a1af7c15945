"""Pointers, statics, arithmetic and loops: what compiled code does between its calls."""

import os
import signal
import threading

import ml_dtypes
import numpy as np
import pytest
from cpp_sources import line_of, module

import ascendviz as av


def launch(name, *arguments, blocks=1, **options):
    return av.launch(module("scalar")[name], blocks, *arguments, strict=False, **options)


def integers(count=16):
    return np.zeros(count, np.int32)


def test_raw_accesses_are_scalar_accesses_at_their_line():
    x, z = np.arange(5, dtype=np.int32), integers(5)
    run = launch("raw_double", x, z, 5)
    assert (z.tolist(), run.findings) == ([0, 2, 4, 6, 8], [])
    assert [run.ops[op].name for op in run.events["op"]] == ["get_value", "set_value"] * 5
    assert {run.sites[site].line for site in run.events["site"]} == {line_of("scalar", "2 * x[i]")}


def test_a_raw_load_sees_a_store_that_is_still_in_the_cache():
    z = np.array([1, 0], np.int32)
    assert not launch("raw_update", z).findings
    assert z.tolist() == [6, 6]


def test_a_struct_is_copied_through_the_scalar_unit():
    x, z = np.array([1, 2, 3, 4], np.int32), integers(4)
    assert len(launch("copy_struct", x, z).events) == 4
    assert z.tolist() == [1, 2, 3, 5]


def test_a_stored_pointer_can_be_followed_also_in_a_relaunch():
    table, row, z = np.zeros(2, np.uint64), np.float32([1, 2, 3]), np.zeros(1, np.float32)
    run = launch("follow", table, z, pointers=[av.Pointer("row", row, table, 8)])
    assert z[0] == run.relaunch().array("z")[0] == 3


def test_a_list_of_tensors():
    short, long, z = np.float32([1, 2]), np.float32([3, 4, 5]), np.zeros(1, np.float32)
    words = np.array([40, 2 << 32 | 1, 2, 1 << 32 | 1, 3, 0, 0], np.uint64)
    pointers = [av.Pointer("short", short, words, 40), av.Pointer("long", long, words, 48)]
    assert not launch("last_of_list", words, z, pointers=pointers).findings
    assert z[0] == 5


def test_a_pointer_into_ub():
    z = np.zeros(1, np.float32)
    assert not launch("raw_ub", z).findings
    assert z[0] == 2.5


def test_a_poll_sleeps_until_its_flag_arrives():
    flag, z = integers(), integers()
    run = launch("poll", flag, z, True, arrivals=[av.Arrival(500.0, flag[:1], 7)])
    assert (z[0], run.findings) == (7, [])
    assert len(run.events) < 100


@pytest.mark.parametrize("cleans", [True, False])
def test_a_poll_that_nothing_ends_is_a_hang(cleans):
    flag = integers()
    arrivals = [] if cleans else [av.Arrival(5.0, flag[:1], 7)]
    run = launch("poll", flag, integers(), cleans, arrivals=arrivals)
    assert not run.finished
    assert run.findings[0].sites[0].line == line_of("scalar", "while (*flag == 0)")
    assert len(run.events) < 100


def test_each_core_and_each_launch_has_its_own_statics():
    for _ in range(2):
        z = integers(64)
        assert not launch("count_visits", z, blocks=4).findings
        assert z[::16].tolist() == [102, 103, 104, 105]


def test_scalar_conversions_round_as_numpy_does():
    rng = np.random.default_rng(0)
    edges = [0, -0.0, np.inf, 65504, 65519.9, 65520, 2**-24, 2**-25, 3 * 2**-25, 2**-14, 1e9]
    ties = (2 * rng.integers(1024, 2048, 40) + 1) * 2.0 ** rng.integers(-20, 4, 40)
    spread = rng.standard_normal(200) * 2.0 ** rng.integers(-27, 17, 200)
    doubles = np.concatenate([edges, ties, spread, [np.nan]])
    halves = rng.integers(0, 2**16, len(doubles), np.uint16).view(np.float16)
    wide, narrow, brain = (np.zeros(len(doubles), t) for t in (np.float32, np.float16, np.uint16))
    launch("convert", halves, doubles, wide, narrow, brain, len(doubles)).check()
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(wide, halves.astype(np.float32))
        np.testing.assert_array_equal(narrow, doubles.astype(np.float16))
        rounded = doubles.astype(np.float32).astype(ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_array_equal(brain.view(ml_dtypes.bfloat16).astype(np.float32), rounded)


@pytest.mark.parametrize(
    ("how", "n", "kind", "line", "words"),
    [
        (0, 0, "crash", "divides by zero", "100 is divided by zero"),
        (1, 40_000, "overflow", "overflows", "40,000 * 70,000 does not fit in int,"),
        (2, 0, "crash", "reads null", "SIGSEGV"),
        (3, 0, "crash", "writes null", "a null pointer"),
        (4, -1, "out_of_bounds", "indexes past", "Index -1"),
        (5, 0, "hang", "never ends", "without issuing an instruction"),
        (6, 0, "crash", "return n < 0", "recursion"),
        (7, 5, "crash", "asserts", 'n > 5 && "too few"'),
        (8, 16, "out_of_bounds", "writes past z", "SetValue writes z[16]"),
        (9, 100, "crash", "writes Python's stack", "neither in GM nor one of its own"),
        (10, 0, "bad_argument", "has no memory", "AllocTensor"),
        (11, 0, "bad_argument", "has no address", "SetGlobalBuffer"),
        (12, 0, "crash", "traps", "trap"),
        (13, 0, "hang", "only asks", "loop"),
    ],
)
def test_a_fault_is_a_finding_at_its_line_and_the_process_lives(how, n, kind, line, words):
    run = launch("go_wrong", integers(), how, n, blocks=1 if how in (1, 8) else 3)
    [finding] = run.findings
    assert (finding.kind, finding.sites[0].line) == (kind, line_of("scalar", line))
    assert words in f"{finding.message} {finding.remedy}"
    assert not launch("go_wrong", integers(), 0, 1).findings


def test_ctrl_c_stops_a_loop_that_makes_no_call():
    module("scalar")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        launch("go_wrong", integers(), 5, 0)
    timer.join()
    assert not launch("go_wrong", integers(), 0, 1).findings


def test_a_skipped_value_is_refused():
    x, z = av.Placeholder(4, np.int32), av.Placeholder(4, np.int32)
    [finding] = launch("raw_double", x, z, 4, values=False).findings
    assert "values=False" in finding.message


def test_printf_goes_through_python(capsys):
    launch("greet", 2.5, blocks=2)
    assert capsys.readouterr().out == "core 0 has 2.5\ncore 1 has 2.5\n"


def test_an_element_can_be_printed_and_auto_copies_it(capsys):
    x = np.array([30, 7, 0, 0], np.int32)
    run = launch("elements", x)
    assert (x.tolist(), run.findings) == ([5, 8, 31, 6], [])
    assert capsys.readouterr().out == "x has 30\n5 and 8\n"


def test_a_finding_speaks_cpp():
    [race] = launch("unordered", np.zeros(64, np.float32)).findings
    load, use = race.sites
    assert load.line == line_of("scalar", "in the wrapper")
    assert [caller.line for caller in load.callers] == [line_of("scalar", "calls the wrapper")]
    assert (use.line, use.function, use.callers) == (
        line_of("scalar", "too early"),
        "unordered",
        (),
    )
    assert "rowBuffer" in race.message
    assert "SetFlag<HardEvent::MTE2_V>(" in race.remedy
    assert f"called from scalar.cpp:{load.callers[0].line}  Load(row, xGm);" in str(race)
