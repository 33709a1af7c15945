"""What the graders share."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc
from ascendviz.ops import online_max_sum
from ascendviz.workbook import check, peek


class Delegating(online_max_sum.MaxSum):
    def rescale(self, *arguments):
        super().rescale(*arguments)


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (Delegating, "uses the library's rescale"),
        (online_max_sum.MaxSum, "your own subclass of MaxSum"),
        (None, "your own subclass of MaxSum"),
    ],
)
def test_the_librarys_step_is_no_answer(answer, says):
    verdict = check("rescale_on_the_chip", answer)
    assert not verdict.passed
    assert says in verdict.message


def test_an_error_in_an_answer_names_the_learners_line():
    def fold(top, total, tile):
        return np.reshape(tile, 5)

    assert check("fold_a_tile", fold).message.startswith(
        f"ValueError on line {fold.__code__.co_firstlineno + 1} of fold:"
    )


def test_peek_copies_the_buffers_of_each_position():
    seen = []

    @asc.jit
    def kernel():
        for number, position in enumerate(["VECIN", "VECOUT", "VECIN"]):
            tile = asc.LocalTensor(asc.int32, asc.TPosition[position], 32 * number, 8)
            asc.duplicate(tile, number, 8)
        seen.append(peek())
        asc.duplicate(tile, 9, 8)

    av.launch(kernel, 1)
    held = {position: raw.view(np.int32).tolist() for position, raw in seen[0].items()}
    assert held == {"VECIN": [0] * 8 + [2] * 8, "VECOUT": [1] * 8}
