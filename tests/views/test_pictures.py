"""What the pictures claim, read back from their pixels and labels."""

import io

import numpy as np
import pytest
from kernels import doubling, order, run_body
from matplotlib.colors import to_rgb
from PIL import Image

import ascendviz as av
from ascendviz import asc
from ascendviz.ops import worker_combine as op
from ascendviz.views.picture import ALARM, CORE_COLOURS, PIPE_COLOURS, png


def colour_at(picture, x, y):
    image = Image.open(io.BytesIO(png(picture)))
    across, up = picture.axes[0].transData.transform((x, y))
    return pytest.approx(np.array(image.getpixel((across, image.height - up))) / 255, abs=0.02)


def texts(picture):
    return [text.get_text() for text in [*picture.texts, *picture.axes[0].texts]]


def test_the_core_map_colours_each_part_by_its_writer():
    _, run = op.simulate(**op.example("awkward", batch=2))
    picture = av.views.core_map(run, "y")
    for row, column, core in [(0, 900, 0), (0, 13_000, 1), (1, 900, 3), (1, 22_000, 4)]:
        assert to_rgb(CORE_COLOURS[core]) == colour_at(picture, column, row)
    assert "tail: 2,449 elements, where a full write has 11,776" in texts(picture)


def test_the_core_map_counts_gaps_clashes_and_writes_outside():
    def body(x, z, ub):
        asc.duplicate(ub, 1, 16)
        order("V_MTE3")
        asc.data_copy(z[[0, 8, 56][asc.get_block_idx()] :], ub, 16)

    title = av.views.core_map(run_body(body, 3), "z").title
    for count in ("32 elements never written", "8 elements outside", "8 elements written by two"):
        assert count in title


def test_a_long_vector_is_folded_and_sampled():
    picture = av.views.core_map(doubling(8 * 3600, 2, 8), "z")
    assert "Folded into rows of 480" in picture.caption
    assert [to_rgb(CORE_COLOURS[n]) for n in (0, 1)] == [colour_at(picture, x, 7) for x in (20, 28)]


def test_the_timeline_draws_an_instruction_at_its_time_in_its_lane():
    run = doubling(4096, 1, 4096)
    picture = av.views.timeline(run)
    events = [run.event(number) for number in range(len(run.events))]
    for event in (event for event in events if event.op.busy):
        lane = ["S", "MTE2", "V", "MTE3"].index(event.pipe)
        middle = (event.start_us + event.end_us) / 2
        assert to_rgb(PIPE_COLOURS[event.pipe]) == colour_at(picture, middle, lane + 0.28)
    assert "estimated" in picture.title


def test_a_crowded_timeline_shades_by_busy_share():
    run = doubling(2048 * 1500, 1, 2048)
    image = av.views.timeline(run).axes[0].images[0].get_array()
    busy = sum(run.ops[op].busy for op in run.events["op"][run.events["pipe"] == 1]) / 1850
    assert image[11, :, 3].mean() / 255 * 1.02 == pytest.approx(busy / run.cores_us, rel=0.01)


def test_the_timeline_marks_a_finding():
    racy = run_body(lambda x, z, ub: (asc.data_copy(ub, x, 64), asc.adds(ub, ub, 1, 64)))
    marks = av.views.timeline(racy).axes[0].collections[-1]
    assert (len(marks.get_paths()), tuple(marks.get_edgecolor()[0][:3])) == (2, to_rgb(ALARM))


def test_the_memory_map_shows_buffers_against_capacity():
    picture = av.views.memory_map(doubling(100, 1, 2048, chip="toy"))
    assert "100% of UB: 32 KiB of 32 KiB" in picture.title
    assert to_rgb(PIPE_COLOURS["MTE2"]) == colour_at(picture, 0.2, 0) != to_rgb("white")
    assert to_rgb(PIPE_COLOURS["MTE2"]) != colour_at(picture, 4, 0)
    assert (
        "150% of UB" in av.views.memory_map(doubling(9, 1, 2048, 3, chip="toy", strict=False)).title
    )


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda run: av.views.timeline(run, 2), r"cores 0 to 1; got \[2\]"),
        (lambda run: av.views.timeline(run, window=(3, 1)), r"not \(3, 1\)"),
        (lambda run: av.views.memory_map(run, 5), "got 5"),
        (lambda run: av.views.core_map(run, "y"), r"'y' is not one of .* \(x, z\)"),
    ],
)
def test_bad_requests_are_named(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(doubling())


def test_a_lone_write_is_a_tail_of_the_tile_that_is_given():
    run = doubling(5, 1)
    assert not any(text.startswith("tail") for text in texts(av.views.core_map(run, "z")))
    picture = av.views.core_map(run, "z", tile=8)
    assert "tail: 5 elements, where a full write has 8" in texts(picture)


def test_a_run_that_hangs_has_no_time_in_a_shared_title():
    stuck = run_body(lambda x, z, ub: asc.wait_flag(asc.HardEvent.MTE2_V, 0))
    assert av.views.timeline({"a": doubling(), "b": stuck}).title.endswith("µs; b: does not finish")
