"""The picture of an instruction's lanes shows what the instruction did."""

import numpy as np
import pytest
from matplotlib.colors import to_rgba

from ascendviz import asc
from ascendviz.views.lanes import HEADING_ROWS, OFF, SHARED, lanes


@asc.jit
def fill(seen, *form):
    tile = asc.LocalTensor(asc.int32, tile_size=1024)
    asc.duplicate(tile, 0, 1024)
    asc.duplicate(tile, 1, *form)
    seen.extend(tile.get_value(i) for i in range(256))


@pytest.mark.parametrize(
    ("form", "off", "shared"),
    [((100,), 28, 0), ((20, 2, 2, 1), 88, 0), (([0b1011, 0], 3, 1, 0), 61, 3), ((0,), 0, 0)],
)
def test_the_coloured_cells_are_the_elements_that_changed(form, off, shared):
    seen = []
    picture = lanes(fill[1](seen, *form), "duplicate", 1, rows=4)
    cells = picture.axes[0].collections[0].get_facecolors()
    is_off, is_shared, is_white = (
        (cells == to_rgba(c)).all(axis=1) for c in (OFF, SHARED, "white")
    )
    np.testing.assert_array_equal(~is_off & ~is_white, seen)
    assert (is_off.sum(), is_shared.sum()) == (off, shared)


def test_a_short_operand_can_be_given_more_rows():
    run = fill[1]([], 1, 1, 1, 8)
    assert lanes(run, "duplicate", 1).axes[0].get_ylim()[0] == HEADING_ROWS + 1
    assert lanes(run, "duplicate", 1, least_rows=4).axes[0].get_ylim()[0] == HEADING_ROWS + 4


def test_repeats_of_two_digits_are_numbered_in_narrow_cells():
    picture = lanes(fill[1]([], 1, 12, 1, 1), "duplicate", 1, blocks=16)
    assert {str(n) for n in range(12)} <= {text.get_text() for text in picture.axes[0].texts}


def test_a_long_operand_is_cut_and_says_so():
    picture = lanes(fill[1]([], 1), "duplicate")
    assert any("first 8 of 16 rows" in text.get_text() for text in picture.axes[0].texts)


def test_an_instruction_that_did_not_run_is_refused():
    with pytest.raises(ValueError, match=r"ran add 0 times.*are: duplicate"):
        lanes(fill[1]([], 1), "add")
