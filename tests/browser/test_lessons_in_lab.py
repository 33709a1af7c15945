"""The lessons in a real JupyterLab, used as a learner uses them."""

import base64
import hashlib

import pytest
from playwright.sync_api import expect

from ascendviz.workbook import lessons

pytestmark = pytest.mark.browser
HASH_OF_IMAGE = """async image => {
    const bytes = await (await fetch(image.src)).arrayBuffer();
    return [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))];
}"""


def cells_showing(cells, kind):
    """The numbers of the cells that have a control, or a viewer."""
    return [
        number
        for number, cell in enumerate(cells)
        for output in cell.get("outputs", [])
        if "".join(output.get("data", {}).get("text/plain", "")).startswith(f"<{kind}:")
    ]


def frames_drawn_in_order(page, site, lesson):
    """For each control, the name and the hash of every frame. The site draws all in their cell."""
    page.goto((site / "lessons" / f"{lesson}.html").as_uri())
    controls = []
    for control in page.locator(".explore").all():
        frames = control.locator("img").evaluate_all(
            "all => all.map(i => [i.dataset.value, i.src])"
        )
        pngs = {name: base64.b64decode(source.partition(",")[2]) for name, source in frames}
        controls.append({name: hashlib.sha256(png).digest() for name, png in pngs.items()})
    return controls


@pytest.mark.parametrize("lesson", lessons.shipped())
def test_after_the_last_cell_every_stop_shows_the_right_frame(lesson, page, site, lab):
    wanted = frames_drawn_in_order(page, site, lesson)
    cells = lab.run(lesson)
    assert wanted
    for number, frames in zip(cells_showing(cells, "control"), wanted, strict=True):
        output = lab.output_of(number)
        handle, image = output.locator(".noUi-handle"), output.locator(".widget-image")
        for stop, (name, frame) in enumerate(frames.items()):
            handle.press("ArrowRight" if stop else "Home")
            expect(output.locator(".ascendviz-readout")).to_have_text(name, timeout=60_000)
            assert bytes(image.evaluate(HASH_OF_IMAGE)) == frame, f"cell {number}, at {name}"
        expect(image).to_be_visible()
        expect(output.locator(".ascendviz-still")).to_be_hidden()


def expect_saved_pictures(lab, numbers):
    for number in numbers:
        output = lab.output_of(number)
        expect(output.get_by_text("Run All Cells")).to_be_visible(timeout=30_000)
        expect(output.locator("img:visible")).to_have_js_property("naturalWidth", 990)
        expect(output.get_by_text("model not found")).to_be_hidden()


def test_a_saved_lesson_shows_its_pictures_after_a_restart(lab):
    lessons.write(lessons.read(lab.folder / "03_pipelines.ipynb"), lab.folder / "saved.ipynb")
    cells = lab.run("saved")
    controls, viewers = cells_showing(cells, "control"), cells_showing(cells, "viewer")
    assert controls
    assert viewers
    lab.on_notebook("context.save()")
    lab.on_notebook("sessionContext.restartKernel()")
    expect_saved_pictures(lab, controls)  # a viewer that is on the screen needs no kernel

    lab.close_all()
    lab.open("saved")
    expect_saved_pictures(lab, controls + viewers)
    expect(lab.page.locator(".jp-CodeCell .cm-lineNumbers:visible").first).to_be_visible()

    lab.run("saved")
    output = lab.output_of(controls[0])
    expect(output.locator(".noUi-handle")).to_be_visible(timeout=30_000)
    expect(output.get_by_text("Run All Cells")).to_be_hidden()

    # A copy from someone else is not trusted, so JupyterLab removes its styles and widgets.
    lab.close_all()
    received = lessons.read(lab.folder / "saved.ipynb")
    received.cells[0].source += " Changed."
    lessons.write(received, lab.folder / "received.ipynb")
    lab.open("received")
    expect_saved_pictures(lab, controls + viewers)
