"""What the layout pictures say is read back from them and held against `pack`."""

import re
from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import same_color

from ascendviz.layouts import NAMES, fractal, named, row_major
from ascendviz.views import layout_conversion, layout_map
from ascendviz.views.layout_panels import padding_shares
from ascendviz.views.picture import INK, outline


def contents(layout):
    """The (row, column) in each place of the buffer, and (-1, -1) in the padding."""
    rows, columns = (layout.pack(index, fill=-1).tolist() for index in np.indices(layout.shape))
    return list(zip(rows, columns, strict=True))


def written(axes):
    """The number in each cell, by (row, column), recognised from its outline."""
    texts = [f"{r},{c}" for r, c in np.ndindex(8, 8)] + [*map(str, range(64))]
    known = {outline(text).vertices.tobytes(): text for text in texts}
    return {
        (int(y), int(x)): known[path.vertices.tobytes()]
        for numbers in axes.collections
        if isinstance(numbers, PathCollection) and same_color(numbers.get_facecolor(), INK)
        for (x, y), path in zip(numbers.get_offsets(), numbers.get_paths(), strict=True)
    }


@pytest.mark.parametrize("name", NAMES)
def test_the_three_panels_agree_with_the_packed_buffer(name):
    layout = named(name, (5, 7), (2, 4))
    matrix, path, *strips = layout_map(layout).axes
    stored = {place: n for n, place in enumerate(contents(layout)) if place != (-1, -1)}
    assert written(matrix) == {place: str(n) for place, n in stored.items()}
    in_strips = {n: text for axes in strips for (_, n), text in written(axes).items()}
    assert in_strips == {n: f"{r},{c}" for (r, c), n in stored.items()}

    colours = np.concatenate([axes.images[0].get_array()[0] for axes in strips])
    for place, n in stored.items():
        np.testing.assert_array_equal(matrix.images[0].get_array()[place], colours[n])

    lines = [c for c in path.collections if isinstance(c, LineCollection) and not c.get_clip_on()]
    moves = [move.astype(int) for line in lines for move in line.get_segments()]
    steps = sorted(tuple(layout.offset(move[:, 1], move[:, 0])) for move in moves)
    assert steps == [(n, n + 1) for n in range(layout.size - 1)]


@pytest.mark.parametrize("name", NAMES)
def test_the_worked_terms_add_up_to_where_the_element_is(name):
    layout = named(name, (20, 28), (4, 8))
    texts = [text.get_text().replace(",", "") for text in layout_map(layout, (17, 19)).texts]
    terms = [term for text in texts if (term := re.fullmatch(r"(\d+) × (\d+)", text))]
    want = contents(layout).index((17, 19))
    assert sum(int(term[1]) * int(term[2]) for term in terms) == int(texts[-1]) == want


@pytest.mark.parametrize("name", NAMES)
def test_aggregated_padding_is_exact(name):
    layout = named(name, (101, 70), (8, 4))
    padding = layout.pack(np.zeros(layout.shape), fill=1)
    edges, shares = padding_shares(layout, most=17)
    np.testing.assert_allclose(shares, [part.mean() for part in np.split(padding, edges[1:-1])])


@pytest.mark.parametrize(
    ("source", "target", "count"),
    [("RowMajor", "Nz", 6), ("ColumnMajor", "Zn", 10), ("RowMajor", "Nn", 15), ("Zz", "ND", 6)],
)
def test_the_bursts_in_the_titles_carry_out_the_conversion(source, target, count):
    source, target = (named(name, (3, 5), (2, 3)) for name in (source, target))
    matrix = np.arange(1, 16).reshape(3, 5)
    before, after = source.pack(matrix), np.zeros(target.size, int)
    for burst in range(count):
        title = layout_conversion(source, target, burst).title
        _, length, read, write = map(int, re.findall(r"\d+", title))
        after[write : write + length] += before[read : read + length]
    np.testing.assert_array_equal(after, target.pack(matrix))
    with pytest.raises(ValueError, match=f"has {count},"):
        layout_conversion(source, target, count)


SHAPES = [(1, 1), (4, 4), (17, 33), (3, 700), (700, 3), (250, 130), (4096, 4096)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["RowMajor", "Nz", "Zn"])
def test_text_stays_on_the_page_and_apart(name, shape):
    tile = (2, 2) if shape == (4, 4) else (16, 16)
    layout = named(name, shape, tile)
    for picture in layout_map(layout), layout_conversion(row_major(shape), layout):
        renderer = FigureCanvasAgg(picture).get_renderer()
        texts = [*picture.texts, *(text for axes in picture.axes for text in axes.texts)]
        boxes = [(text.get_window_extent(renderer), text.get_text()) for text in texts]
        for box, text in boxes:
            assert picture.bbox.contains(*box.min) & picture.bbox.contains(*box.max), text
        for (one, first), (other, second) in combinations(boxes, 2):
            assert not one.overlaps(other), (first, second)


def test_bad_input_is_explained():
    layout = fractal("Nz", (4, 4), "float16")
    with pytest.raises(ValueError, match="nothing to draw"):
        layout_map(row_major((0, 4)))
    with pytest.raises(IndexError, match="no row 16"):
        layout_map(layout, pick=(16, 0))
    with pytest.raises(ValueError, match=r"\(4, 5\) and the target \(4, 4\)"):
        layout_conversion(row_major((4, 5)), layout)


@pytest.mark.parametrize("name", ["RowMajor", "Nn"])
def test_the_last_element_of_a_huge_matrix_is_labelled_inside_the_frames(name):
    picture = layout_map(fractal(name, (16_384, 16_384), "float16"), pick=(16_383, 16_383))
    for axes in picture.axes[:2]:
        bottom, top = axes.get_ylim()
        assert all(top < text.get_position()[1] < bottom for text in axes.texts)
    numbers = [group for group in picture.axes[-1].collections if isinstance(group, PathCollection)]
    assert outline("16383,\n16383") in [shape for group in numbers for shape in group.get_paths()]
