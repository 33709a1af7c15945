"""The exported pages work with no network, and their controls move pictures."""

import tempfile

import pytest
from controls import move_stepper, move_viewer
from playwright.sync_api import expect

from ascendviz.resources import folder
from ascendviz.workbook import lessons

pytestmark = pytest.mark.browser


PAGES = [f"lessons/{name}" for name in lessons.shipped()]
PAGES += sorted(path.stem for kind in ("md", "ipynb") for path in folder("docs").glob(f"*.{kind}"))


@pytest.mark.parametrize("name", PAGES)
def test_every_page_and_control_works_offline(name, page, site):
    page.goto((path := site / f"{name}.html").as_uri())
    controls = page.locator(".explore").all()
    assert controls or not name.startswith("lessons")
    for control in controls:
        slider, shown = control.locator("input"), control.locator("img:visible")
        slider.press("Home")
        before = shown.get_attribute("src"), control.locator("output").inner_text()
        slider.press("End")
        assert shown.get_attribute("src") != before[0]
        assert control.locator("output").inner_text() != before[1]
    for viewer in page.locator(".ascendviz-viewer").all():
        move_viewer(viewer)
    for stepper in page.locator(".ascendviz-stepper").all():
        move_stepper(stepper)
    alts = page.eval_on_selector_all("article img", "images => images.map(image => image.alt)")
    assert all(" " in alt for alt in alts)  # words, and not a file's name
    expect(page.locator(".math mjx-container")).to_have_count(page.locator(".math").count())
    assert not page.locator("mjx-merror, .traceback, .stderr").count()
    assert not page.problems

    text = path.read_text(encoding="utf-8")
    for stray in "widget-view", str(folder("docs").parent), tempfile.gettempdir() + "/":
        assert stray not in text
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_lesson_can_be_downloaded_and_its_code_copied(page, site):
    page.goto((site / "lessons/02_tiling.html").as_uri())
    link = page.get_by_role("link", name="download this lesson").get_attribute("href")
    assert lessons.read(site / "lessons" / link) == lessons.fresh_copy(lessons.find("02_tiling"))
    assert page.locator(".cell_input .copybtn").count()
    assert "put your answer" not in page.content()


def test_on_a_phone_a_slider_stays_when_its_picture_is_scrolled(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((site / "lessons/03_pipelines.html").as_uri())
    control = page.locator(".explore").first
    place = {"inline": "end", "block": "center", "behavior": "instant"}
    control.locator("img:visible").evaluate("(image, place) => image.scrollIntoView(place)", place)
    expect(control.locator("input")).to_be_in_viewport(ratio=1)
    assert control.locator("img:visible").bounding_box()["x"] < -200


def test_on_a_phone_a_line_shows_with_its_costs(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((site / "lessons/16_tuning.html").as_uri())
    cells = page.locator(".av-costliest").first.locator("td").all()
    boxes = [cell.bounding_box() for cell in cells]
    assert len(boxes) == 7
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= 390 for box in boxes)
