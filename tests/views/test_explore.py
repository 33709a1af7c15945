"""Sliders: what they draw, and when."""

import re

import pytest
from kernels import doubling

import ascendviz as av
from ascendviz.views.picture import Picture, png


def test_a_live_control_draws_only_what_is_asked_for(monkeypatch):
    monkeypatch.delenv("ASCENDVIZ_STATIC", raising=False)
    drawn = []
    control = av.views.explore(lambda n: drawn.append(n) or Picture(f"{n}"), [1, 2, 3], start=2)
    before, control.slider.index = control.image.value, 2
    assert (drawn, control.image.value != before) == ([2, 3], True)


def test_a_static_control_holds_every_frame_and_keeps_text_as_text(monkeypatch):
    monkeypatch.setenv("ASCENDVIZ_STATIC", "1")
    names = ['"><script>', "$x$"]
    page = av.views.explore(Picture, names, "<b>").html
    assert len(set(re.findall('base64,([^"]+)', page))) == 2
    assert "<script>" not in page
    assert "<b>" not in page


def test_the_knock_out_control_has_a_stop_for_each_hand_over(monkeypatch):
    monkeypatch.setenv("ASCENDVIZ_STATIC", "1")
    page = av.views.knock_out(doubling(512, 1)).html
    assert len(re.findall(r'alt="Without [^"]*: race', page)) == 4


FIRST_CELL = """
from functools import partial

import numpy as np
from kernels import gm, order

import ascendviz as av
from ascendviz import asc

size = 8

def words(n):
    return [f"{n} of {size}" for _ in "a"][0] if n < 9 else words(n - 9)

@asc.jit
def load(tile, x):
    asc.data_copy(tile, gm(x), size)

@asc.jit
def kernel(x):
    tile = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 4096)
    load(tile, x)
    order("MTE2_V")
    asc.adds(tile, tile, 1.0, 8)

def launched(kernel):
    return av.launch(kernel, 1, np.ones(4096, np.float32))

def with_closure(function):
    return lambda n: av.views.Picture(function(n))

class Drawer:
    def draw(self, n):
        return av.views.Picture(words(n))
"""


def last_frame(control):
    control.slider.index = len(control.names) - 1
    return bytes(control.image.value)


@pytest.mark.parametrize(
    "control",
    [
        "av.views.explore(lambda n: av.views.Picture(words(n)), [1, 12])",
        "av.views.explore(with_closure(words), [1, 2])",
        "av.views.explore(partial(Drawer.draw, None), [1, 2])",
        "av.views.explore(Drawer().draw, [1, 2])",
        "av.views.explore(lambda _: av.views.timeline(launched(kernel)), [1, 2])",
        "av.views.explore(lambda k: av.views.timeline(launched(k)), {'a': kernel, 'b': kernel})",
        "av.views.knock_out(launched(kernel))",
        "av.views.playground(Drawer().draw, [{'n': 1}, {'n': 2}], {'n': range(3)})",
    ],
)
def test_a_later_cell_does_not_change_a_control(control, monkeypatch):
    monkeypatch.delenv("ASCENDVIZ_STATIC", raising=False)
    notebook = {"__name__": "__main__"}
    exec(FIRST_CELL, notebook)
    in_order, moved_later = last_frame(eval(control, notebook)), eval(control, notebook)
    notebook["size"] = 4096
    assert last_frame(eval(control, notebook)) != in_order  # running its cell again does
    notebook["words"] = notebook["load"] = None
    assert last_frame(moved_later) == in_order


def test_a_control_finds_a_name_that_it_looks_up_itself(monkeypatch):
    monkeypatch.delenv("ASCENDVIZ_STATIC", raising=False)
    notebook = {"__name__": "__main__", "Picture": Picture, "a": "one", "b": "two"}
    draw = eval("lambda name: Picture(globals()[name])", notebook)
    assert last_frame(av.views.explore(draw, "ab")) == png(Picture("two"))
