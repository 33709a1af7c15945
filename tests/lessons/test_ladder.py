"""On each rung, in each language, the solution passes, and empty, slow and racy answers do not."""

import re
from functools import cache

import pytest
from lesson_cells import execute, exercises, setup, tagged

from ascendviz import asc, cpp
from ascendviz.views import Picture
from ascendviz.workbook import check
from ascendviz.workbook.exercises.ladder import CHIP, RUNGS
from ascendviz.workbook.exercises.ladder_solutions import answer_in, listing

LESSON = "17_kernel_ladder"
every_rung = pytest.mark.parametrize("name", RUNGS)
every_language = pytest.mark.parametrize("suffix", [".py", ".cpp"])

# A pattern and its replacement, for both languages, that take one needed wait out of a solution.
NO_WAIT_FOR_THE_RESULT = r"(?i) *(outputs\.enque|result = outputs\.deque).*\n", ""
RACES = dict.fromkeys(RUNGS, NO_WAIT_FOR_THE_RESULT) | {
    "total": (r"(?i) *(inputs\.enque|held = inputs\.deque).*\n", ""),
    "matrix_product": (r".*PIPE_M\b.*\n", ""),
    "gated_product": ("PIPE_FIX", "PIPE_M"),
    "attention": ("PIPE_MTE3", "PIPE_V"),
}
# From a solution's tiling to one that is right but slow.
SLOW_TILINGS = {
    "add": lambda blocks, share, tile: (blocks, share, 512),
    "total": lambda blocks, tile: (blocks, 1024),
    "softmax": lambda blocks, height, pitch: (blocks, 8, pitch),
    "log_sum_exp": lambda blocks, height, width: (blocks, 16, width),
    "transpose": lambda blocks, side: (blocks, 32),
    "top_k": lambda blocks, width: (min(blocks, 3), width),
    "matrix_product": lambda blocks, tile_m, tile_n: (blocks, 128, 128),
    "gated_product": lambda blocks, slots: (1, slots),
    "attention": lambda blocks, step: (1, step),
}


def changed(source, pattern, replacement):
    source, count = re.subn(pattern, replacement, source)
    assert count
    return source


def source_of(name, suffix, kind):
    source = listing(name, suffix)
    if kind == "racy":
        return changed(source, *RACES[name])
    if kind == "empty" and suffix == ".py":
        return changed(source, rf"(?s)(def {name}\(.*?:\n).*", r"\1    pass\n")
    if kind == "empty":
        return re.search(r"(?s)__global__.*?\{", source)[0] + "}\n"
    return source


@cache
def compiled(kind):
    """One module with a kernel for every rung. Namespaces keep their helpers apart."""
    parts = (f"namespace {name}_rung {{\n{source_of(name, '.cpp', kind)}}}\n" for name in RUNGS)
    return cpp.from_source("".join(parts))


def answer(name, suffix=".py", kind="solution"):
    kernel, tiling = answer_in(source_of(name, ".py", kind), name)
    return kernel if suffix == ".py" else compiled(kind)[name], tiling


def failure(name, kernel, tiling):
    verdict = check(name, (kernel, tiling))
    assert not verdict.passed
    return " ".join(verdict.message.split())


@every_rung
@every_language
def test_the_solution_passes(name, suffix):
    verdict = check(name, answer(name, suffix))
    assert verdict.passed, verdict


@every_rung
@every_language
def test_an_empty_kernel_fails(name, suffix):
    assert re.search(r"z\[0.*\] is .* and should be", failure(name, *answer(name, suffix, "empty")))


@every_rung
@every_language
def test_a_right_but_slow_answer_fails(name, suffix):
    kernel, tiling = answer(name, suffix)
    message = failure(name, kernel, lambda *sizes: SLOW_TILINGS[name](*tiling(*sizes)))
    assert message.startswith("z is right, with no findings.")


@every_rung
@every_language
def test_a_race_fails(name, suffix):
    verdict = check(name, answer(name, suffix, "racy"))
    assert not verdict.passed
    assert "race" in verdict.run.findings[0].kind


@pytest.mark.parametrize(
    ("name", "old", "new", "says"),
    [
        ("add", "puts, 2,", "puts, 1,", "par is"),
        ("add", "smaller(tile, end - start)", "tile", "out_of_bounds"),
        ("add", "store(z + start", "store(x + start", "should be"),
        ("add", "4096", "8", "tiles are far too small"),
        (
            "add",
            "length, share, tile):",
            "length):",
            "3 arrays, then length, and then the 2 values",
        ),
        ("total", "held, count)", "held, (count + 7) // 8 * 8)", "length = 75"),
        ("total", "asc.set_atomic_add(asc.float32)", "pass", "race"),
        (
            "softmax",
            "  row_max(spread, tile, scratch, count, columns, pitch)",
            "  pass",
            "should be",
        ),
        ("softmax", "asc.max(scratch", "asc.min(scratch", "columns = 75"),
        ("log_sum_exp", "asc.mul(sums, sums, factor, count)", "pass", "columns = 50,001"),
        ("log_sum_exp", "-3e38", "0.0", "should be"),
        ("transpose", "z + left * rows + top", "z + top * rows + left", "rows = 300"),
        ("top_k", "-3e38", "0.0", "columns = 75"),
        ("matrix_product", "start == 0", "True", "k = 320"),
        ("matrix_product", "smaller(SLICE, k - start)", "SLICE", "out_of_bounds"),
        ("gated_product", "if task + slots", "if height > 0 and task + slots", "hang"),
        ("gated_product", "asc.mul(result", "asc.add(result", "should be"),
        (
            "attention",
            "asc.mul(mixed, mixed, factor, HEAD, rows, with_spread)",
            "pass",
            "keys = 512",
        ),
        ("attention", "-3e38", "0.0", "should be"),
    ],
)
def test_a_plausible_mistake_fails(name, old, new, says):
    source = changed(listing(name, ".py"), re.escape(old), new)
    assert says in failure(name, *answer_in(source, name))


def test_reading_a_long_row_twice_fails():
    load = r"( +)(load\(tile, x .*\n)"
    twice = r"\1\2\1asc.pipe_barrier(asc.PipeID.PIPE_MTE2)\n\1\2"
    source = changed(listing("log_sum_exp", ".py"), load, twice)
    assert "Read x only once" in failure("log_sum_exp", *answer_in(source, "log_sum_exp"))


def test_spoiling_an_input_fails():
    both = r"\1\2\1store(x + start\3"
    source = changed(listing("add", ".py"), r"( +)(store\(z \+ start(.*\n))", both)
    assert "Leave the inputs as they are" in failure("add", *answer_in(source, "add"))


@pytest.mark.parametrize("plan", [None, (), (0, 8, 8), (2.0, 8, 8), (10**6, 8, 8)])
def test_a_tiling_without_blocks_is_explained(plan):
    assert "must return the blockDim" in failure("add", answer("add")[0], lambda *_: plan)


def test_an_answer_that_is_not_a_pair_is_explained():
    kernel, tiling = answer("add")
    for wrong in kernel, (tiling, kernel), (kernel.function, tiling):
        assert "give the check a pair" in check("add", wrong).message


def test_a_failure_draws_the_learners_own_run():
    kernel, _ = answer("add")
    slow = kernel, lambda length, chip: (1, length, 4096)
    for wrong in answer("add", kind="empty"), answer("add", kind="racy"), slow:
        verdict = check("add", wrong)
        assert (verdict.run.name, verdict.run.chip) == ("add", CHIP)
        assert isinstance(verdict.picture(), Picture)
    assert check("add", slow).run.blocks == 1


def test_no_other_exercise_has_the_name_of_a_rung():
    assert not set(RUNGS) & {exercise.name for exercise in exercises()}


def test_the_lesson_has_a_starter_that_fails_for_each_rung():
    names = []
    for cell in tagged(LESSON, "rung"):
        variables = setup(LESSON) | {"check": lambda name, pair: names.append((name, pair))}
        execute(cell.source, f"<starter {cell.id}>", variables)
    assert [name for name, _ in names] == list(RUNGS)
    for name, (kernel, tiling) in names:
        assert isinstance(kernel, asc.Kernel)
        assert "in place of NotImplementedError" in failure(name, kernel, tiling)
        assert "should be" in failure(name, kernel, lambda *_: 1)  # so its signature is right
