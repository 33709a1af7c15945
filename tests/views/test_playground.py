"""Playgrounds: what typing draws, and what a bad value is told."""

import re

import numpy as np
import pytest
from kernels import gm

import ascendviz as av
from ascendviz import asc
from ascendviz.views.picture import Picture, png

EXAMPLES = [
    {"length": 75, "shape": (2, 3), "dtype": "float16"},
    {"length": 64, "shape": (4, 5), "dtype": "float32"},
]
ALLOWED = {"length": range(1, 100_001), "shape": range(1, 256), "dtype": ["float16", "float32"]}


@pytest.fixture(autouse=True)
def live(monkeypatch):
    monkeypatch.delenv("ASCENDVIZ_STATIC", raising=False)


def draw(length, shape, dtype):
    if length == 13:
        raise ValueError("<b>13</b> does not fit.")
    return Picture(f"{length} {shape} {dtype} {100 // (length - 7)}")


def typed(**texts):
    control = av.views.playground(draw, EXAMPLES, ALLOWED)
    for name, text in texts.items():
        control.boxes[name].value = text
    return control


@pytest.mark.parametrize(
    "text", ["75003", " 75,003 ", "75_003", "0x124FB", "\uff17\uff15003", "075003"]
)
def test_a_number_is_read_as_people_type_it(text):
    assert typed(length=text).image.value == png(draw(75_003, (2, 3), "float16"))


@pytest.mark.parametrize(
    "text", ["10, 255", "(10,255)", "[10 255]", "10x255", "10 × 255", "10\uff0c255", "0xA, 0xFF"]
)
def test_a_shape_is_read_as_people_type_it(text):
    control = typed(shape=text, dtype="float32")
    assert control.image.value == png(draw(75, (10, 255), "float32"))
    assert (control.message.value, control.readout.value) == ("", "your own values")


@pytest.mark.parametrize(
    ("name", "text", "sentence"),
    [
        ("length", "", "length is empty, but it must be a whole number, such as 75."),
        ("length", "1,5", "length is &quot;1,5&quot;, but it must be a whole number"),
        ("length", "2.5", "must be a whole number"),
        ("length", "<i>", "&lt;i&gt;"),
        ("length", "0", "length is 0, but here it must be from 1 to 100,000."),
        ("length", "100001", "length is 100,001, but"),
        ("length", "13", "&lt;b&gt;13&lt;/b&gt; does not fit."),
        ("length", "7", "could not be drawn. ZeroDivisionError"),
        ("shape", "4", "it must be 2 whole numbers, such as 2, 3."),
        ("shape", "4, 5, six", "it must be 2 whole numbers"),
        ("shape", "4, 256", "shape has a 256, but here each number must be from 1 to 255."),
    ],
)
def test_a_bad_value_gets_a_sentence_until_it_is_corrected(name, text, sentence):
    control = typed(**{name: text})
    assert sentence in control.message.value
    control.boxes[name].value = {"length": "9", "shape": "9, 9"}[name]
    assert control.message.value == ""
    assert control.image.value != png(draw(**EXAMPLES[0]))


def test_a_kernel_that_fails_shows_its_finding():
    @asc.jit
    def load(x, count):
        asc.data_copy(asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 64), gm(x), count)

    def timeline(count):
        return av.views.timeline(av.launch(load, 1, np.ones(8, np.float32), count))

    control = av.views.playground(timeline, [{"count": 8}], {"count": range(8, 65, 8)})
    control.boxes["count"].value = "16"
    assert "out_of_bounds" in control.message.value
    control.boxes["count"].value = "12"
    assert "from 8 to 64, in steps of 8." in control.message.value


def test_an_example_fills_the_boxes_and_is_drawn_once():
    drawn = []

    def noting(**values):
        drawn.append(values)
        return draw(**values)

    control = av.views.playground(noting, EXAMPLES, ALLOWED)
    control.boxes["length"].value = "no"
    control.slider.index = 1
    assert [box.value for box in control.boxes.values()] == ["64", "4, 5", "float32"]
    assert (drawn, control.message.value) == (EXAMPLES, "")


def test_a_page_shows_the_examples_and_says_where_to_type(monkeypatch):
    monkeypatch.setenv("ASCENDVIZ_STATIC", "1")
    page = av.views.playground(draw, EXAMPLES, ALLOWED).html
    assert len(set(re.findall('base64,([^"]+)', page))) == 2
    assert "In JupyterLab you can also type your own length, shape and dtype." in page


@pytest.mark.parametrize(
    ("examples", "options", "sentence"),
    [
        ([], {}, "at least one example"),
        (EXAMPLES, {"start": 2}, "the examples are 0 to 1"),
        ([{"length": 1}], {}, "gives length, but `allowed` names length, shape, dtype"),
        ([{**EXAMPLES[0], "dtype": "int8"}], {}, "int8, which is not one of float16, float32"),
    ],
)
def test_examples_that_cannot_be_typed_are_refused(examples, options, sentence):
    with pytest.raises(ValueError, match=sentence):
        av.views.playground(draw, examples, ALLOWED, **options)
