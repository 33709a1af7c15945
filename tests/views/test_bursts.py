"""The picture of a copy, read back from its pixels and compared with what the copy really moved."""

import io

import numpy as np
import pytest
from kernels import F32, VECIN, gm, order
from matplotlib.colors import to_rgb
from PIL import Image

import ascendviz as av
from ascendviz import asc
from ascendviz.views.picture import CORE_COLOURS, PALE, png


@asc.jit
def load_and_store(x, z, start, rows, length, gap, ub_gap=0, left=0):
    """Loads bursts, and then stores all of the buffer so that a test can see it."""
    held = asc.LocalTensor(F32, VECIN, 0, 4096)
    asc.duplicate(held, -1, 4096)
    order("V_MTE2")
    size = asc.DataCopyExtParams(rows, 4 * length, 4 * gap, ub_gap)
    asc.data_copy_pad(held, gm(x)[start:], size, asc.DataCopyPadExtParams(F32, True, left, 0, -2))
    order("MTE2_MTE3")
    asc.data_copy(gm(z), held, 4096)


def copied(*numbers, shape=(20, 27), **more):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    return av.launch(load_and_store, 1, x, np.zeros(4096, np.float32), *numbers, **more)


def kinds_of_cells(picture, panel):
    """For each cell: the number of its burst, "gap", or None."""
    axes, image = picture.axes[panel], Image.open(io.BytesIO(png(picture)))
    meanings = {to_rgb(colour): n for n, colour in enumerate(CORE_COLOURS)} | {to_rgb(PALE): "gap"}

    def kind(row, column):
        across, up = axes.transData.transform((column + 0.5, row + 0.16))  # above its number
        colour = np.array(image.getpixel((across, image.height - up))) / 255
        return meanings.get(tuple(colour))

    rows, columns = int(axes.get_ylim()[0]), int(axes.get_xlim()[1])
    return [kind(row, column) for row in range(rows) for column in range(columns)]


def test_gm_shows_the_bursts_in_the_matrix_and_the_gaps_between_them():
    picture = av.views.bursts(copied(10, 3, 10, 17))
    gap = ["gap"] * 17
    wanted = [None] * 10 + [0] * 10 + gap + [1] * 10 + gap + [2] * 10 + [None] * 7
    assert kinds_of_cells(picture, 0) == wanted
    assert picture.title == "Core 0 loads 3 bursts of 40 bytes"
    assert "x, in GM: gaps of 68 bytes" in [text.get_text() for text in picture.texts]


@pytest.mark.parametrize(("length", "ub_gap", "left"), [(10, 0, 0), (8, 1, 0), (7, 2, 3)])
def test_ub_shows_each_burst_where_the_copy_put_it(length, ub_gap, left):
    run = copied(0, 3, length, 27 - length, ub_gap=ub_gap, left=left)
    cells = kinds_of_cells(av.views.bursts(run), 1)
    held = run.array("z")
    for burst in range(3):
        places = [place for place, kind in enumerate(cells) if kind == burst]
        assert held[places].tolist() == run.array("x")[burst, :length].tolist()
    last_written = np.flatnonzero(held != -1).max()
    is_gap = [kind == "gap" for kind in cells[:last_written]]
    if ub_gap:
        assert is_gap == (held[:last_written] == -1).tolist()


def test_a_store_starts_from_ub_and_a_long_copy_is_cut_short():
    run = copied(5, 300, 3, 9000, shape=(3_000_000,))
    assert "Only the first 7 bursts" in av.views.bursts(run).caption
    store = av.views.bursts(run, occurrence=1)
    assert store.title == "Core 0 stores 1 burst of 16,384 bytes"
    assert store.texts[2].get_text().startswith("held, in UB")


@pytest.mark.parametrize(("core", "occurrence", "count"), [(0, 2, 2), (0, -1, 2), (1, 0, 0)])
def test_a_copy_that_was_not_made_is_refused(core, occurrence, count):
    with pytest.raises(ValueError, match=f"core {core}. That core makes {count},"):
        av.views.bursts(copied(0, 1, 8, 0), core, occurrence)
