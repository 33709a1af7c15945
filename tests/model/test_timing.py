"""The cost model against published timings, the shared memory, and `explain`."""

import accuracy
import numpy as np
import pytest
from kernels import double, doubling

import ascendviz as av
from ascendviz.model.explain import critical_path
from ascendviz.model.record import NONE
from ascendviz.model.timing import sharing


def test_the_published_timings_are_met_and_the_page_is_current():
    results = [accuracy.predict(point) for point in accuracy.POINTS]
    count, median, near, _, wrongly_ordered = accuracy.summary(results)
    assert (median <= 0.1, near >= 0.8 * count, wrongly_ordered) == (True, True, [])
    assert accuracy.page_with(results) == accuracy.PAGE.read_text("utf-8"), "Run make accuracy."


def streaming(cores, length=1 << 23, tile=8192, buffers=2):
    x, z = (av.Placeholder(length, np.float32) for _ in "xz")
    return av.launch(double, cores, x, z, length, tile, buffers, values=False)


def test_more_cores_stop_helping_at_the_bandwidth_of_hbm():
    runs = {cores: streaming(cores) for cores in (1, 2, 24, 48)}
    assert runs[2].cores_us == pytest.approx(runs[1].cores_us / 2, rel=0.02)
    for cores in 24, 48:
        assert runs[cores].cores_us == pytest.approx(4 * (1 << 23) / 1.5e6, rel=0.08)


@pytest.mark.parametrize("name", ["worker_combine", "batch_padding", "online_max_sum"])
def test_retiming_with_no_queue_gives_the_first_times_again(name, monkeypatch):
    op, retime, times = getattr(av.ops, name), sharing.retime, []
    monkeypatch.setattr(sharing, "retime", lambda r, need, f: retime(r, 0 * need, f))
    for is_crowded in False, True:
        monkeypatch.setattr(sharing, "is_crowded", lambda *_, answer=is_crowded: answer)
        times.append(op.simulate(**op.example(), values=False)[1].events["end"])
    np.testing.assert_allclose(*times)


def test_no_wait_ends_before_its_set_when_the_memory_is_crowded():
    run = streaming(60, 1 << 21)
    waits = run.events[run.events["match"] != NONE]
    assert run.is_crowded
    assert (waits["end"] >= run.events["end"][waits["match"]]).all()
    assert run.cores_us >= run.memory_floor_us


@pytest.mark.parametrize(
    ("launch", "bound"),
    [
        (lambda: streaming(48), "shared memory"),
        (lambda: streaming(1, 1 << 20), "MTE2"),
        (lambda: streaming(1, 1 << 16, 64, 1), "latency"),
        (lambda: doubling(blocks=16), "launch"),
    ],
)
def test_explain_names_the_bound_and_accounts_for_all_the_time(launch, bound):
    why = av.explain(run := launch())
    assert next(iter(why.path_us)) == bound
    assert sum(why.path_us.values()) == pytest.approx(run.duration_us)
    assert (np.diff(run.events["end"][critical_path(run)]) >= 0).all()
    assert why.bytes_moved["GM to UB"] == why.bytes_moved["UB to GM"] == 4 * why.flops


def test_a_stall_names_what_it_waited_for():
    why = av.explain(run := streaming(1, 1 << 20))
    (load,) = [site for site in run.sites if "data_copy_pad(x_ub" in site.text]
    assert ("V", f"MTE2 at {load}") in [(stall.pipe, stall.awaited) for stall in why.stalls]
    assert why.busy["MTE2"] == pytest.approx(4 * (1 << 20) / 65 / 1850 / run.cores_us)


def test_a_run_that_hangs_has_no_time_to_explain():
    run = doubling()
    (point, *_) = [point for point in run.sync_points if point.id.startswith("set")]
    with pytest.raises(ValueError, match="does not finish"):
        av.explain(run.relaunch(drop=point.id))
