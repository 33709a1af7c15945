"""A loop that ends is never a hang, and one that does not is stopped soon."""

import collections
import itertools
import math
import random

import numpy as np
import pytest
from test_chip_rules import in_gm, in_ub, launch

from ascendviz import asc
from ascendviz.model import machine

ONES = np.ones(16, np.float32)
remaining = 0


class Slotted:
    __slots__ = ("left",)

    def __init__(self):
        self.left = 50

    def more(self):
        self.left -= 1
        return self.left


def count_down_a_global():
    global remaining
    remaining = (remaining - 1) % 50
    return remaining


def over_a_deque():
    items = collections.deque([0] * 50)
    return lambda: items.pop() == 0 and bool(items)


def over(iterator):
    return lambda: next(iterator, False)


def with_a_closure():
    left = 50

    def more():
        nonlocal left
        left -= 1
        return left

    return more


def deeply_nested():
    state = {"a": [{"b": [{"c": [[1] * 50]}]}]}
    return lambda: state["a"][0]["b"][0]["c"][0].pop() and state["a"][0]["b"][0]["c"][0]


def until_lucky(draw):
    return lambda: draw() > 0.01


@pytest.mark.parametrize(
    "make_condition",
    [
        over_a_deque,
        with_a_closure,
        deeply_nested,
        lambda: Slotted().more,
        lambda: count_down_a_global,
        lambda: over(itertools.repeat(True, 50)),
        lambda: over(iter([True] * 50)),
        lambda: over(True for _ in [0] * 50),
        lambda: ([0] + [1] * 50).pop,
        lambda: until_lucky(random.Random(0).random),
        lambda: until_lucky(np.random.default_rng(0).random),
    ],
)
def test_a_loop_with_hidden_progress_is_no_poll(make_condition):
    def kernel(x):
        more = make_condition()
        while more():
            in_gm(x).get_value(0)

    run = launch(kernel, ONES)
    assert run.findings == []
    assert len(run.events) > 10


def test_a_long_loop_with_hidden_progress_is_not_endless():
    def kernel():
        tile, more = in_ub(), over(itertools.repeat(True, 10_000))
        while more():
            asc.duplicate(tile, 0.0, 8)

    assert launch(kernel).findings == []


@pytest.mark.parametrize("wait", [lambda: None, lambda: asc.sync_all()])
def test_a_loop_that_forgets_to_count_is_stopped_at_once(wait):
    def kernel():
        tile, i = in_ub(), 0
        while i < 4:
            asc.duplicate(tile, 0.0, 8)
            wait()

    run = launch(kernel, blocks=4)
    assert "This loop repeats with nothing changing." in [f.message for f in run.findings]
    assert len(run.events) < 4 * 6000


@pytest.mark.parametrize(("wait", "most"), [(lambda: None, 5100), (lambda: asc.sync_all(), 60_000)])
def test_a_spent_budget_ends_the_whole_launch(wait, most, monkeypatch):
    monkeypatch.setattr(machine, "GRANT", 64)  # the launch's budget is looked at this often

    def kernel():
        tile = in_ub()
        for _ in itertools.count():
            asc.duplicate(tile, 0.0, 8)
            wait()

    run = launch(kernel, blocks=48, max_instructions=5000)
    (hang,) = run.findings
    assert "its budget" in hang.message
    assert 5000 <= len(run.events) < most


@pytest.mark.parametrize(
    "body",
    [
        lambda: in_ub(count=1 << 20),
        lambda: asc.wait_flag(asc.HardEvent.V_S),
        lambda: in_ub(count=-1),
    ],
)
def test_a_broken_run_has_no_time_that_could_win(body):
    run = launch(body)
    assert run.duration_us == run.cores_us == math.inf
    assert run.reached_us < 1


def test_one_long_call_in_a_loop_is_no_hang():
    def kernel():
        scores, rounds = asc.LocalTensor(asc.float32, asc.TPosition.VECIN, 0, 40_000), 0
        while rounds < 4:
            asc.arith_progression(scores, 0, 1, 40_000)  # over 1,200 instructions
            rounds += 1

    assert not launch(kernel).findings
