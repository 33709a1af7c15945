"""The interactive timeline, in a real JupyterLab and in an exported page."""

import io
import json
import re

import nbformat
import numpy as np
import pytest
from kernels import double, doubling, run_body
from PIL import Image
from playwright.sync_api import expect

import ascendviz as av
from ascendviz.workbook import lessons

pytestmark = pytest.mark.browser
LOAD_LANE = 22 + 2.5 * 19  # the middle of the first core's second lane, in pixels


def window(canvas):
    low, high = map(float, canvas.get_attribute("data-window").split())
    return low, high - low


def zoom_hover_and_follow(page):
    viewer = page.locator(".ascendviz-viewer").first
    canvas, status = viewer.locator("canvas"), viewer.get_by_role("status")
    canvas.scroll_into_view_if_needed()
    expect(canvas).to_have_attribute("data-window", re.compile("."))
    whole, width = window(canvas)[1], canvas.bounding_box()["width"]

    for x in range(130, int(width), 6):
        canvas.hover(position={"x": x, "y": LOAD_LANE})
        if "data_copy" in status.inner_text():
            break
    assert all(part in status.inner_text() for part in ("MTE2: data_copy", " bytes", ".py:"))

    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(canvas).not_to_have_attribute("data-window", f"0 {whole}")
    assert window(canvas)[1] == pytest.approx(0.7 * whole)

    canvas.click(position={"x": x, "y": LOAD_LANE})
    for _ in range(40):  # along the lane, to a set that V waits for
        canvas.press("ArrowRight")
        if "set_flag, MTE2_V" in status.inner_text():
            break
    canvas.press("f")
    expect(status).to_contain_text("V: wait_flag, MTE2_V")

    canvas.press("+")
    start = window(canvas)[0]
    canvas.press("Shift+ArrowRight")
    assert window(canvas)[0] > start
    height = canvas.bounding_box()["height"]
    canvas.press("Enter")
    assert canvas.bounding_box()["height"] < height
    canvas.press("0")
    assert window(canvas) == (0, whole)
    plain = canvas.screenshot()
    viewer.get_by_text("Critical path", exact=True).click()
    assert canvas.screenshot() != plain

    viewer.get_by_text("Zoom in", exact=True).click()
    page.keyboard.press("0")
    page.keyboard.press("0")  # twice is JupyterLab's way to restart the kernel
    assert window(canvas) == (0, whole)
    expect(page.locator(".jp-Dialog")).to_have_count(0)


def test_in_jupyterlab(lab):
    source = (
        "import ascendviz as av\n"
        "op = av.ops.worker_combine\n"
        "av.views.viewer(op.simulate(**op.example())[1], cores=[0, 1])"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    lessons.write(notebook, lab.folder / "viewer.ipynb")
    lab.run("viewer")
    zoom_hover_and_follow(lab.page)


def test_in_the_exported_lesson(page, site):
    page.goto((site / "lessons" / "04_worker_combine.html").as_uri())
    zoom_hover_and_follow(page)
    assert not page.problems


def show(page, what, tmp_path):
    av.views.viewer(what).save(tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())


def six_tiles():
    op = av.ops.online_max_sum
    case = op.example(m=128, k=64, n=6 * 256, return_logits=False, values=False)
    return op.simulate(**case, chip=av.load_chip(cube_cores=1, vector_cores=2), values=False)[1]


def test_hovering_over_a_set_that_was_followed_shows_the_set(page, tmp_path):
    show(page, six_tiles(), tmp_path)
    canvas, status = page.locator("canvas"), page.get_by_role("status")
    width = canvas.bounding_box()["width"]
    for x in range(int(width) // 2, int(width), 6):
        canvas.click(position={"x": x, "y": LOAD_LANE - 19})
        if "cross_core_wait_flag" in status.inner_text():
            break
    canvas.press("f")
    expect(status).to_contain_text("cross_core_set_flag")
    followed = status.inner_text()
    time, (low, length) = float(re.search(r"from ([\d.]+) µs", followed)[1]), window(canvas)
    x = 120 + (time - low) / length * (width - 128)
    in_lane, lane = [], followed.partition(":")[0]
    for y in range(30, int(canvas.bounding_box()["height"]), 9):
        canvas.hover(position={"x": x, "y": y})
        in_lane += [text for text in [status.inner_text()] if text.startswith(f"{lane}:")]
    assert set(in_lane) == {followed}


def test_the_critical_path_says_where_it_leaves_the_cores_shown(page, tmp_path):
    run = six_tiles()
    av.views.viewer(run, run.roster.cubes).save(tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.get_by_text("Critical path", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("also runs on vector core")


def test_it_opens_on_the_core_of_a_finding(page, tmp_path):
    def body(x, z, ub):
        av.asc.data_copy(ub, x, 64)
        if av.asc.get_block_idx() == 37:
            av.asc.adds(ub, ub, 1, 64)

    show(page, run_body(body, 40), tmp_path)
    scroller = page.locator("canvas").locator("..")
    expect(scroller).not_to_have_js_property("scrollTop", 0)
    pixels = np.asarray(Image.open(io.BytesIO(scroller.screenshot())).convert("RGB"), int)
    assert (abs(pixels - (0xE5, 0x38, 0x3B)).sum(axis=2) < 30).any()  # a finding's red outline


def test_on_200_000_events(page, tmp_path):
    length = 64 * 20_000
    x, z = (av.Placeholder(length, np.float32) for _ in "xz")
    run = av.launch(double, 4, x, z, length, values=False)
    assert len(run.events) > 200_000
    show(page, run, tmp_path)
    zoom_hover_and_follow(page)
    assert not page.problems


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_labels_and_waits_show_in_either_theme(scheme, page, tmp_path):
    page.emulate_media(color_scheme=scheme)
    show(page, doubling(), tmp_path)
    picture = Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("L")
    labels = np.asarray(picture)[:, :100]
    assert (np.median(labels) < 128) == (scheme == "dark")
    assert np.ptp(labels) > 150
    waiting = np.asarray(picture)[int(LOAD_LANE) + 2 * 19, 120:]  # the store lane mostly waits
    assert abs(np.median(waiting) - np.median(labels)) > 30


def test_names_in_a_trace_stay_text(page, tmp_path):
    name = "</script><img src=x><!--<script>"
    event = {"ph": "X", "name": name, "pid": name, "tid": name, "ts": 0, "dur": 1}
    (tmp_path / "t.json").write_text(json.dumps({"profilingType": "op", "traceEvents": [event]}))
    show(page, {name: av.load_trace(tmp_path / "t.json")}, tmp_path)
    page.locator("canvas").press("ArrowDown")
    expect(page.get_by_role("status")).to_contain_text(name)
    assert (page.locator("img").count(), page.problems) == (0, [])
