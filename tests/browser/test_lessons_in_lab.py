"""The lessons in a real JupyterLab, used as a learner uses them."""

import base64
import hashlib
from collections import Counter

import pytest
from controls import Playground, Slider, move_stepper, move_viewer
from playwright.sync_api import expect

from ascendviz.workbook import lessons

pytestmark = pytest.mark.browser
PLAYGROUND = "<control: a playground for "
WITH_A_PLAYGROUND = "02", "04", "05", "06", "07", "09", "10", "11"


def outputs_showing(cells, kind):
    """Each control, viewer or stepper: the number of its cell, and its text."""
    return [
        (number, text)
        for number, cell in enumerate(cells)
        for output in cell.get("outputs", [])
        if (text := "".join(output.get("data", {}).get("text/plain", ""))).startswith(f"<{kind}:")
    ]


def cells_showing(cells, kind):
    return [number for number, _ in outputs_showing(cells, kind)]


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
def test_after_the_last_cell_every_control_works(lesson, page, site, lab):
    wanted = frames_drawn_in_order(page, site, lesson)
    cells = lab.run(lesson)
    assert wanted
    controls = outputs_showing(cells, "control")
    if lesson.startswith(WITH_A_PLAYGROUND):
        assert any(text.startswith(PLAYGROUND) for _, text in controls)
    for (number, text), frames in zip(controls, wanted, strict=True):
        print(f"cell {number}: {text}")  # pytest shows it on a failure
        if text.startswith(PLAYGROUND):
            names = text.removeprefix(PLAYGROUND).removesuffix(">").split(", ")
            Playground(lab, lab.output_of(number), frames, names).use()
        else:
            Slider(lab, lab.output_of(number), frames).use()

    for kind, move in ("viewer", move_viewer), ("stepper", move_stepper):
        numbers = cells_showing(cells, kind)
        assert len(numbers) == page.locator(f".ascendviz-{kind}").count()
        for number, count in Counter(numbers).items():
            for place in range(count):
                move(lab.output_of(number).locator(f".ascendviz-{kind}").nth(place))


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
