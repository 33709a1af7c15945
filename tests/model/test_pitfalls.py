"""Each kernel of the bug clinic is caught in the way its lesson says, and its cure is silent."""

import linecache
import re

import numpy as np
import pytest
from lesson_cells import exercises, setup

import ascendviz as av
from ascendviz.workbook import check
from ascendviz.workbook.exercises.clinic import CASES, examine

LESSON = "12_bug_clinic"
SOURCES = {one.name: (one.starter, one.solution) for one in exercises() if one.lesson == LESSON}

# For each case: an n that shows the bug, the finding's kind, and words that it must contain.
FOUND = {
    "crop": (20, "truncated_copy", "data_copy_pad"),
    "drop_first": (1, "misaligned", "row[1:65]"),
    "add_one": (128, "out_of_bounds", "bytes, not elements"),
    "add_rows": (65_536, "buffer_overflow", "196,608"),
    "row_sum": (100, "uninitialised", "row[104:128]"),
    "relay": (4, "hang", "MTE3_MTE2"),
    "sum_tiles": (12, "race", "V_MTE2"),
    "negate": (3, "unpaired_flag", "MTE3_MTE2"),
    "normalise": (128, "race", "V_S"),
    "smooth": (0, "race", "PIPE_V"),
    "tally": (20, "stale_cache", "64-byte"),
    "gram": (12, "race", "M_MTE1"),
    "stream": (6, "race", "cross-core flag"),
}
LEGAL_BUT_WRONG = {"row_max": 100, "balance": 128, "gram_in_pieces": 2}


def kernel(name, source):
    names, file = dict(setup(LESSON)), f"<{name} {hash(source)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    exec(compile(source, file, "exec"), names)
    return names[name]


def starter(name):
    return kernel(name, SOURCES[name][0])


def is_right(name, run, n):
    return np.array_equal(run.array("z"), CASES[name].z(CASES[name].x(n), n))


def kinds(findings):
    return [finding.kind for finding in findings]


def test_every_case_of_the_lesson_is_accounted_for():
    assert set(SOURCES) == set(CASES) == {*FOUND, *LEGAL_BUT_WRONG, "square"}


@pytest.mark.parametrize("name", FOUND)
def test_the_checker_names_the_bug(name):
    n, kind, words = FOUND[name]
    findings = examine(name, starter(name), n).findings
    assert set(kinds(findings)) == {kind}
    assert words in " ".join(str(findings[0]).split())
    assert name in [site.function for site in findings[0].sites]


@pytest.mark.parametrize("name", FOUND)
def test_one_bug_gives_one_finding(name):
    assert len(examine(name, starter(name), FOUND[name][0]).findings) == 1


@pytest.mark.parametrize("name", ["normalise", "smooth"])
def test_auto_sync_turns_the_race_into_a_note(name):
    n, _, words = FOUND[name]
    run = examine(name, starter(name), n).relaunch(auto_sync=True)
    assert not run.findings
    assert [words in note.message for note in run.notes] == [True]
    assert is_right(name, run, n)


@pytest.mark.parametrize("name", ["sum_tiles", "gram", "stream"])
def test_auto_sync_does_not_hide_a_missing_free_flag(name):
    run = examine(name, starter(name), FOUND[name][0]).relaunch(auto_sync=True)
    assert (kinds(run.findings), run.notes) == (["race"], [])


@pytest.mark.parametrize("name", ["sum_tiles", "smooth", "gram", "normalise"])
def test_a_race_that_gives_right_numbers_does_damage_in_a_replay(name):
    n = FOUND[name][0]
    run = examine(name, starter(name), n)
    assert is_right(name, run, n)
    assert not is_right(name, av.replay(run).replayed, n)


@pytest.mark.parametrize(("name", "n"), LEGAL_BUT_WRONG.items())
def test_a_legal_bug_shows_only_in_its_values(name, n):
    run = examine(name, starter(name), n)
    assert not run.findings
    assert np.isfinite(run.array("z")).all()
    assert not is_right(name, run, n)


def test_barriers_everywhere_show_only_as_a_lack_of_overlap():
    slow, cured = (examine("square", kernel("square", text), 12) for text in SOURCES["square"])
    assert not slow.findings
    assert is_right("square", slow, 12)
    for pair in ("MTE2", "V"), ("V", "MTE3"), ("MTE2", "MTE3"):
        assert slow.overlap_us(*pair) == 0
    assert cured.cores_us < 0.8 * slow.cores_us


def test_a_ready_flag_alone_also_overflows_its_counter_from_the_sixteenth_set():
    found = [sorted(kinds(examine("stream", starter("stream"), n).findings)) for n in (15, 16)]
    assert found == [["race"], ["hang", "race"]]


def test_the_cube_needs_its_free_flag_for_l1_too():
    source = re.sub(r"asc\.\w+_flag\(HardEvent.MTE1_MTE2.*", "pass", SOURCES["gram"][1])
    [finding] = examine("gram", kernel("gram", source), 4).findings
    assert finding.kind == "race"
    assert "MTE1_MTE2" in finding.remedy


def test_a_tail_rounded_up_overwrites_the_neighbour():
    source = SOURCES["crop"][0].replace("row, n)", "row, 16)")
    run = examine("crop", kernel("crop", source), 11)
    assert sorted(kinds(run.findings)) == ["out_of_bounds", "race"]  # core 1's spill, and core 0's


@pytest.mark.parametrize("name", CASES)
def test_the_cure_is_silent_and_right(name):
    cure = kernel(name, SOURCES[name][1])
    for n in CASES[name].sizes:
        run = examine(name, cure, n)
        assert (run.findings, run.notes) == ([], [])
        assert is_right(name, run, n)


@pytest.mark.parametrize("name", FOUND)
def test_a_check_keeps_the_diagnosis_to_itself(name):
    _, kind, words = FOUND[name]
    message = check(name, starter(name)).message
    assert kind not in message
    assert words not in message
