"""The cost model against published timings, GM's bandwidth, and `explain`."""

import accuracy
import numpy as np
import published_kernels
import pytest
from kernels import double, doubling

import ascendviz as av
from ascendviz import asc
from ascendviz.model.explain import critical_path
from ascendviz.model.record import ACCESS, NONE
from ascendviz.model.timing import hot_lines, sharing, traffic
from ascendviz.ops.kernel_helpers import tensor_at
from ascendviz.resources import read_data


def test_the_published_timings_are_met_and_the_page_is_current():
    results = [accuracy.predict(point) for point in accuracy.POINTS]
    counted = [result for result in results if result.counts]
    for group in counted, [result for result in counted if not result.is_recorded]:
        median, near = accuracy.score(group)
        assert median <= 0.08
        assert near >= 0.9 * len(group)
    for result in counted:
        if result.point["kind"] in ("empty", "reduce_chain") or "all_same" in result.point["id"]:
            assert abs(result.error) <= 0.25, result.point["id"]
    assert accuracy.wrongly_ordered(accuracy.variant_pairs(results)) == []
    assert accuracy.page_with(results) == accuracy.PAGE.read_text("utf-8"), "Run make accuracy."
    stated = read_data("chips.json")["median_error"]
    assert stated == round(accuracy.score(counted)[0], 2)


def streaming(cores, length=1 << 23, tile=8192, buffers=2):
    x, z = (av.Placeholder(length, np.float32) for _ in "xz")
    return av.launch(double, cores, x, z, length, tile, buffers, values=False)


@asc.jit
def chain(length, is_dependent, has_barriers):
    """Instructions of one repeat, which all write the same elements, or each its own."""
    tensor = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 64 * length)
    for step in range(length):
        asc.duplicate(tensor[0 if is_dependent else 64 * step :], 1.0, 64)
        if has_barriers:
            asc.pipe_barrier(asc.PipeID.PIPE_V)


@asc.jit
def copy_rows(x, apart, row_bytes, is_store):
    """Sixteen copies of 128 rows, with a pitch of 512 bytes. Cores start `apart` copies apart."""
    x_gm, local = tensor_at(x, asc.int8), asc.LocalTensor(asc.int8, asc.TPosition.VECIN, 0, 1 << 16)
    asc.duplicate(local.reinterpret_cast(asc.int32), 0, 1 << 14)
    for turn in range(16):
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        place = x_gm[(asc.get_block_idx() * apart + turn) << 16 :]
        if is_store:
            asc.data_copy_pad(
                place, local, asc.DataCopyExtParams(128, row_bytes, 0, 512 - row_bytes)
            )
        else:
            bursts = asc.DataCopyExtParams(128, row_bytes, 512 - row_bytes, 0)
            asc.data_copy_pad(local, place, bursts, asc.DataCopyPadExtParams(asc.int8))


def reading(cores, apart, row_bytes=128, is_store=False):
    x = av.Placeholder(48 * 16 << 16, np.int8)
    return av.launch(copy_rows, cores, x, apart, row_bytes, is_store, values=False)


def test_an_empty_kernel_pays_only_for_the_launch():
    empty, busy = av.launch(published_kernels.empty, 16), doubling(blocks=16)
    assert empty.duration_us == empty.start_up_us["launch"] == busy.start_up_us["launch"]
    assert all(busy.start_up_us.values())
    assert busy.duration_us == pytest.approx(sum(busy.start_up_us.values()) + busy.cores_us)


@pytest.mark.parametrize(
    ("is_dependent", "has_barriers", "latencies"),
    [(False, False, 1), (False, True, 100), (True, False, 100), (True, True, 100)],
)
@pytest.mark.parametrize("is_retimed", [False, True])
def test_a_chain_pays_the_latency_at_each_barrier_whoever_adds_it(
    is_dependent, has_barriers, latencies, is_retimed, monkeypatch
):
    monkeypatch.setattr(sharing, "is_crowded", lambda *_: is_retimed)
    run = av.launch(chain, 1, 100, is_dependent, has_barriers)
    costs = run.chip.costs
    busy = 100 * (costs.vector_start_cycles + 1)
    cycles = costs.issue_cycles + busy + latencies * costs.vector_latency_cycles
    assert run.cores_us * run.chip.clock_mhz == pytest.approx(cycles)
    assert len(critical_path(run)) >= 100


def test_only_many_cores_on_the_same_lines_at_the_same_time_are_slowed():
    alone, few, many, staggered = reading(1, 0), reading(4, 0), reading(48, 0), reading(48, 1)
    assert len(few.hot_loads) == len(staggered.hot_loads) == 0
    assert few.cores_us == alone.cores_us
    assert many.cores_us > 1.5 * staggered.cores_us
    loads = many.events[many.hot_loads]
    assert len(loads) == 48 * 16
    turns_us = 48 * 128 * many.chip.costs.line_turn_ns / 1000
    np.testing.assert_allclose((loads["end"] - loads["start"]) / many.chip.clock_mhz, turns_us)


def test_readers_are_counted_as_by_brute_force():
    random = np.random.default_rng(0)
    place, length = random.integers(0, 5, 300), random.integers(1, 80, 300)
    start = np.sort(random.integers(0, 400, 300))
    is_near = abs(start - start[:, None]) <= length[:, None] / 2
    expected = (is_near & (place == place[:, None])).sum(axis=1)
    np.testing.assert_array_equal(hot_lines.readers(place, start, length), expected)


def test_lines_are_counted_as_by_brute_force():
    accesses = np.zeros(200, ACCESS)
    accesses["rows"] = 512  # so that the rows start at each of their places in a line equally often
    for name in "offset", "length", "pitch":
        accesses[name] = np.random.default_rng(len(name) + ord(name[0])).integers(1, 3000, 200)
    starts = accesses["offset"][:, None] + accesses["pitch"][:, None] * np.arange(512)
    lines = (starts + accesses["length"][:, None] - 1) // 512 - starts // 512 + 1
    np.testing.assert_allclose(traffic.lines_touched(accesses), lines.sum(axis=1))


@pytest.mark.parametrize("is_store", [False, True])
def test_a_short_unaligned_row_costs_a_whole_line(is_store):
    aligned, unaligned = (reading(48, 16, row_bytes, is_store) for row_bytes in (64, 60))
    assert unaligned.memory_floor_us == pytest.approx(48 * 16 * 128 * 512 / 1.5e6)
    assert unaligned.cores_us > 2 * aligned.cores_us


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
        (lambda: streaming(48), "GM bandwidth"),
        (lambda: streaming(1, 1 << 20), "MTE2"),
        (lambda: streaming(1, 1 << 16, 64, 1), "latency"),
        (lambda: av.launch(published_kernels.empty, 16), "launch"),
        (lambda: doubling(blocks=16), "cold start"),
        (lambda: av.launch(chain, 1, 2, True, False), "set-up"),
        (lambda: av.launch(chain, 1, 500, True, False), "vector latency"),
        (lambda: reading(48, apart=0), "same lines"),
    ],
)
def test_explain_names_the_bound_and_accounts_for_all_the_time(launch, bound):
    why = av.explain(run := launch())
    assert next(iter(why.path_us)) == bound
    assert sum(why.path_us.values()) == pytest.approx(run.duration_us)
    assert (np.diff(run.events["end"][critical_path(run)]) >= 0).all()


def test_explain_counts_bytes_and_operations():
    why = av.explain(streaming(2, 1 << 16))
    assert why.bytes_moved["GM to UB"] == why.bytes_moved["UB to GM"] == 4 * why.flops == 4 << 16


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
