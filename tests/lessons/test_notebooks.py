"""What holds for every lesson's file. A new notebook is taken in by itself."""

import dis
from types import CodeType

import pytest
from IPython.core.inputtransformer2 import TransformerManager
from lesson_cells import NOTEBOOKS, tagged


@pytest.mark.parametrize("lesson", NOTEBOOKS)
def test_a_lesson_has_parameters_a_control_and_exercises(lesson):
    assert len(tagged(lesson, "parameters")) == 1
    outputs = [output for cell in NOTEBOOKS[lesson].cells for output in cell.get("outputs", [])]
    assert any(o.get("data", {}).get("text/plain", "").startswith("<control") for o in outputs)
    assert len(tagged(lesson, "exercise")) >= (0 if lesson.startswith("00") else 2)


@pytest.mark.parametrize("lesson", NOTEBOOKS)
def test_a_lesson_keeps_the_text_outputs_that_nbval_compares(lesson):
    for cell in NOTEBOOKS[lesson].cells:
        if cell.cell_type == "code":
            assert cell.execution_count, "nbval skips a cell with no count: run make refresh"
            for output in cell.outputs:
                assert output.get("name") != "stderr"
                assert "../docs/" not in str(output), "only a Markdown cell's links are rewritten"
                assert set(output.get("data", {})) <= {"text/plain", "text/markdown"}


def globals_read_by(code):
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from globals_read_by(constant)


def names_replaced_later(sources):
    """The names that one cell takes from an earlier cell, or a function uses, and a later sets."""
    needed, replaced = set(), set()
    for source in sources:
        python = TransformerManager().transform_cell(source)  # a cell of C++ becomes one call
        code, assigned, read = compile(python, "cell", "exec"), set(), set()
        for instruction in dis.get_instructions(code):
            if instruction.opname == "STORE_NAME":
                assigned.add(instruction.argval)
            elif instruction.opname == "LOAD_NAME" and instruction.argval not in assigned:
                read.add(instruction.argval)
        replaced |= assigned & (needed | read)
        needed |= read | set(globals_read_by(code))
    return replaced


def test_replaced_names_are_seen():
    sources = ["a = b = c = d = 1", "print(a); f = lambda: b; d = 2; d", "a = b = d = 3; c += 1"]
    assert names_replaced_later(sources) == {"a", "b", "c"}


@pytest.mark.parametrize("lesson", NOTEBOOKS)
def test_no_cell_replaces_a_name_that_an_earlier_cell_needs(lesson):
    sources = [cell.source for cell in NOTEBOOKS[lesson].cells if cell.cell_type == "code"]
    assert not names_replaced_later(sources)
