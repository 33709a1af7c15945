"""The site's pictures in the dark theme, judged from screenshots."""

import colorsys
import io

import numpy as np
import pytest
from PIL import Image

from ascendviz.views.notebook import Still
from ascendviz.views.picture import ALARM, CORE_COLOURS, INK, PALE, PIPE_COLOURS, Picture

pytestmark = pytest.mark.browser


def pixels_of(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB")) / 255


def as_shown(page, colours, caption=""):
    """The colours that the reader sees, when a picture on this page has stripes of `colours`."""
    picture = Picture("Stripes", caption, height=1)
    axes = picture.panel(0, 0, 0, 0)
    axes.bar(range(len(colours)), 1, width=1, align="edge", color=colours)
    axes.set(xlim=(0, len(colours)), ylim=(0, 1))
    image = Still.of(picture).img('id="stripes"')
    page.locator("article").evaluate("(article, image) => article.innerHTML = image", image)
    row = pixels_of(page.locator("#stripes"))[-10]
    return [row[int((n + 0.5) / len(colours) * len(row))] for n in range(len(colours))]


@pytest.fixture
def dark_page(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto((site / "index.html").as_uri())
    return page


@pytest.mark.parametrize("system", ["light", "dark"])
def test_pictures_follow_the_theme_and_its_button(system, page, site):
    page.emulate_media(color_scheme=system)
    page.goto((site / "lessons/03_pipelines.html").as_uri())
    seen = set()
    for _ in "auto", "dark", "light":
        is_dark = np.median(pixels_of(page.locator("h1"))) < 0.5
        for picture in ".cell_output > img", ".explore img:visible":
            assert (np.median(pixels_of(page.locator(picture).first)) < 0.5) == is_dark
        seen.add(is_dark)
        page.locator(".theme-toggle:visible").click()
    assert seen == {False, True}


def test_every_colour_keeps_its_hue(dark_page):
    colours = [ALARM, *PIPE_COLOURS.values(), *CORE_COLOURS]
    for colour, shown in zip(colours, as_shown(dark_page, colours), strict=True):
        wanted, _, _ = colorsys.rgb_to_hsv(*bytes.fromhex(colour[1:]))
        hue, saturation, _ = colorsys.rgb_to_hsv(*shown)
        assert abs((hue - wanted + 0.5) % 1 - 0.5) < 12 / 360, colour
        assert saturation > (0.7 if colour == ALARM else 0.3), colour  # red must not turn pink


def test_ink_and_waits_show_on_the_dark_paper(dark_page):
    paper, wait, ink = map(np.mean, as_shown(dark_page, ["white", PALE, INK]))
    assert paper < 0.1 < wait - paper
    assert ink > 0.8


def test_dark_stays_dark_where_the_caption_says_so(dark_page):
    paper, ink = map(np.mean, as_shown(dark_page, ["white", INK], "Darker is slower."))
    assert ink < 0.2 < paper < 0.9
