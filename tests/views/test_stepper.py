"""The stepper's values against plain NumPy, and what it says of queues, findings and windows."""

import numpy as np
import pytest
from kernels import F32, doubling, gm, order, run_body
from stepped_kernels import CASES, agrees, at_every_step, queued

import ascendviz as av
from ascendviz import asc
from ascendviz.model import watch
from ascendviz.ops import online_max_sum


@pytest.mark.parametrize("case", CASES)
def test_every_memory_at_every_step_is_what_numpy_says(case):
    run, core, expected = case()
    stepper = av.views.stepper(run, core)
    for number, memories in at_every_step(stepper, expected):
        for (name, slot), wanted in memories.items():
            got = stepper.values(name, number, slot)
            assert agrees(got.astype(float).filled(np.nan), wanted).all(), (number, name)
            assert not got.mask[np.isfinite(wanted)].any()
            assert got.mask[np.isnan(wanted)].all()


def test_a_window_starts_with_what_earlier_instructions_left():
    run, core, _ = queued()
    whole, window = av.views.stepper(run, core), av.views.stepper(run, core, start=17, stop=31)
    place = {step.number: n for n, step in enumerate(whole.steps)}
    own = np.flatnonzero(run.events["core"] == core)
    assert [step.number for step in window.steps if step.event] == own[17:31].tolist()
    for n, step in enumerate(window.steps):
        for name, slot in [(name, slot) for name in ("loaded", "doubled") for slot in (0, 1)]:
            wanted = whole.values(name, place[step.number], slot).astype(float).filled(-99)
            got = window.values(name, n, slot).astype(float).filled(-99)
            assert np.array_equal(got, wanted, equal_nan=True)
    assert "Instructions 17 to 30 of this core's" in repr(window)
    assert "start=31" in repr(window)


def test_each_call_on_a_queue_is_a_step_with_its_new_state():
    steps = av.views.stepper(doubling(48, 1, 16)).steps
    moves = [
        (step.site.text.partition("loaded.")[2].partition("(")[0], extent.slot, state.name)
        for step in steps
        for extent, state in step.states.items()
        if extent.name == "loaded"
    ]
    turn = {"alloc_tensor": "HELD", "enque": "QUEUED", "deque": "HELD", "free_tensor": "FREE"}
    laps = [(call, slot, state) for slot in (0, 1, 0) for call, state in turn.items()]
    assert moves == [("", 0, "FREE"), ("", 1, "FREE"), *laps]
    loop = [step.stack.numbers for step in steps if "muls" in step.site.text]
    assert [numbers[-2] for numbers in loop] == ["start = 0", "start = 16", "start = 32"]


def test_it_opens_on_the_later_side_of_a_race_or_where_a_kernel_hangs():
    def racy(x, z, ub):
        asc.data_copy(ub, x, 64)
        asc.muls(ub, ub, 2.0, 64)

    stepper = av.views.stepper(run_body(racy, auto_sync=False))
    step = stepper.steps[stepper.at]
    assert (step.event.op.name, step.findings[0].kind) == ("muls", "race")
    assert [site.text for site in step.stack.callers] == ["body(gm(x), gm(z), ub)"]
    stepper = av.views.stepper(run_body(lambda x, z, ub: asc.wait_flag(asc.HardEvent.V_S, 0)))
    assert "hang: " in repr(stepper)


def test_a_late_finding_chooses_the_core_and_the_window():
    def late(x, z, ub):
        for _ in range(2500):
            asc.duplicate(ub, 1.0, 8)
        if asc.get_block_idx() == 1:
            asc.muls(ub, ub, 2.0, 128)

    stepper = av.views.stepper(run_body(late, blocks=2))
    assert stepper.title.endswith("core 1")
    assert stepper.steps[stepper.at].findings[0].kind == "out_of_bounds"
    assert len(av.views.stepper(run_body(late), start=0).steps) == 2001  # and one claims `ub`


def test_large_tiles_end_the_window_early():
    stepper = av.views.stepper(doubling(2_000_000, 1, 8192))
    kept = sum(change.content.size for step in stepper.steps for change in step.changes)
    assert watch.MOST_BYTES < kept <= watch.MOST_BYTES + 2 * 4 * 8192  # a load counts both sides
    assert "For the next, give start=" in repr(stepper)


def test_both_kinds_of_core_of_a_mixed_kernel_reach_the_runs_results():
    _, run = online_max_sum.simulate(**online_max_sum.example(m=16, k=32, n=64))
    for core in run.roster.members(0)[:2]:
        stepper = av.views.stepper(run, core)
        stores = [step.event for step in stepper.steps if step.event and step.event.gm]
        name, footprint = stores[-1].gm
        shown = np.ascontiguousarray(stepper.values(name).data).view(np.uint8).ravel()
        final = run.array(name).view(np.uint8).ravel()
        assert np.array_equal(footprint.view(shown), footprint.view(final))
        assert stepper.fragment()


def test_it_leaves_the_callers_arrays_alone_and_prints_nothing_again(capsys):
    @asc.jit
    def in_place(x):
        print("hello")
        tile = asc.LocalTensor(F32, asc.TPosition.VECIN, 0, 8)
        asc.data_copy(tile, gm(x), 8)
        order("MTE2_V")
        asc.adds(tile, tile, increment, 8)
        order("V_MTE3")
        asc.data_copy(gm(x), tile, 8)

    x, increment = np.zeros(8, np.float32), 1.0
    run = in_place[1](x)
    stepper = av.views.stepper(run)
    assert (stepper.values("x", 0)[0], stepper.values("x")[0], x[0]) == (0, 1, 1)
    assert capsys.readouterr().out == "hello\n"
    increment = 2.0
    with pytest.raises(ValueError, match="does something else when it is launched again"):
        av.views.stepper(run)


def test_a_run_with_no_values_gets_them_if_it_has_arrays():
    assert av.views.stepper(doubling(8, 1, values=False)).values("z")[7] == 16
    empty = av.launch(asc.jit(lambda x: None), 1, av.Placeholder(8, np.float32), values=False)
    with pytest.raises(ValueError, match="x is a Placeholder"):
        av.views.stepper(empty)
    assert "issues nothing" in repr(av.views.stepper(asc.jit(lambda: None)[1]()))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"core": 2}, "cores are numbered 0 to 1"),
        ({"core": "0"}, "core is '0'"),
        ({"start": 10**6}, "start is 1000000"),
        ({"start": 5, "stop": 5}, "above 5"),
        ({"at": -1}, "steps are numbered"),
        ({"at": "asc.exp"}, "has 'asc.exp' in its line"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        av.views.stepper(doubling(), **options)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"loaded \(slot 1\), .* x, z"):
        av.views.stepper(doubling()).values("loaded", slot=2)
