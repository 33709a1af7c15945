"""Only its solution passes an exercise. A new notebook is taken in by itself.

An exercise is a cell tagged ``exercise`` that ends in ``check("name", answer)``. The last Python
block of the next Markdown cell is its solution, which may use what cells tagged ``setup`` define.
A C++ exercise has its starter in the cell above, and a whole ``%%ascendc`` cell as its solution.
``wrong_answers/<lesson>.toml`` turns each solution into plausible wrong answers.
"""

import ast
import re
import tomllib
from pathlib import Path

import pytest
from lesson_cells import CPP, NOTEBOOKS, execute, exercises, setup, tagged

from ascendviz.workbook import check


def grade(exercise, source):
    names = dict(setup(exercise.lesson))
    execute(exercise.starter, "<starter>", names)
    execute(source, "<answer>", names)
    return check(exercise.name, names[exercise.answer])


EXERCISES = list(exercises())
every_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda one: one.name)


@every_exercise
def test_the_solution_passes(exercise):
    verdict = grade(exercise, exercise.solution)
    assert verdict.passed, verdict


@every_exercise
def test_the_starter_fails(exercise):
    assert not grade(exercise, exercise.starter).passed


def emptied(exercise):
    if exercise.starter.startswith(CPP):
        head = re.search(rf"__global__[^(]* {exercise.answer}\([^)]*\)", exercise.starter)
        return f"{CPP}\n{head[0]} {{}}"
    tree = ast.parse(exercise.starter)
    (answer,) = [node for node in tree.body if getattr(node, "name", None) == exercise.answer]
    answer.body = [ast.Pass()]
    return ast.unparse(tree)


@every_exercise
def test_an_empty_answer_fails_with_a_reason(exercise):
    verdict = grade(exercise, emptied(exercise))
    assert not verdict.passed
    assert not re.match(r"\w+Error", verdict.message)  # which would be the grader's own


@every_exercise
def test_plausible_wrong_answers_fail(exercise):
    file = Path(__file__).with_name("wrong_answers") / f"{exercise.lesson}.toml"
    wrong_answers = tomllib.loads(file.read_text(encoding="utf-8"))[exercise.name]
    assert wrong_answers
    for wrong in wrong_answers:
        assert wrong["old"] in exercise.solution
        verdict = grade(exercise, exercise.solution.replace(wrong["old"], wrong["new"]))
        assert not verdict.passed
        assert wrong["says"] in " ".join(verdict.message.split())


@pytest.mark.parametrize("lesson", NOTEBOOKS)
def test_every_exercise_has_a_hint_before_its_solution(lesson):
    cells = NOTEBOOKS[lesson].cells
    for cell in tagged(lesson, "exercise"):
        following = cells[cells.index(cell) :]
        text = next(other.source for other in following if other.cell_type == "markdown")
        assert "<summary>Hint</summary>" in text.partition("<summary>Solution")[0], cell.source
