"""Launching, global memory, copies, and what the record promises."""

import gc
import weakref

import numpy as np
import pytest
from kernels import VECIN, double, doubling, gm, order, run_body

import ascendviz as av
from ascendviz import asc


@pytest.mark.parametrize("seed", range(30))
def test_a_padded_copy_there_and_back_is_the_plain_loop(seed):
    rng = np.random.default_rng(seed)
    dtype = [asc.int8, asc.half, asc.bfloat16, asc.int32][seed % 4]
    size, per_block = dtype.sizeof(), 32 // dtype.sizeof()
    rows, length, gm_gap, ub_gap = (
        int(rng.integers(low, high)) for low, high in [(1, 5), (1, 40), (0, 9), (0, 3)]
    )
    left, right = (rng.integers(0, 8, 2) * (seed % 3 > 0)).tolist()
    x = rng.integers(1, 100, 512).astype(dtype)
    want, at = np.zeros(1024, dtype), 0
    for row in range(rows):
        data = x[row * (length + gm_gap) :][:length]
        span = -(-(left + length + right) // per_block) * per_block
        want[at : at + span] = 7 if left or right else data[0]
        want[at + left :][:length] = data
        at += span + ub_gap * per_block

    @asc.jit
    def kernel(x, z):
        ub = asc.LocalTensor(dtype, VECIN, 0, 1024)
        asc.duplicate(ub.reinterpret_cast(asc.int16), 0, 512 * size)
        order("V_MTE2")
        bursts = asc.DataCopyExtParams(rows, length * size, gm_gap * size, ub_gap)
        asc.data_copy_pad(ub, gm(x), bursts, asc.DataCopyPadExtParams(dtype, True, left, right, 7))
        order("MTE2_MTE3")
        asc.data_copy(gm(z), ub, 1024)

    z = np.empty_like(want)
    kernel[1, None](x, z)
    np.testing.assert_array_equal(z, want)


def test_fresh_memory_is_poison():
    assert np.isnan(run_body(lambda x, z, ub: asc.data_copy(z, ub, 64)).array("z")).all()


def test_a_wait_issued_before_its_set_parks_the_work_behind_it():
    def body(x, z, ub):
        asc.wait_flag(asc.HardEvent.MTE2_MTE3)
        asc.data_copy(z, ub, 64)
        asc.data_copy(ub, x, 64)
        asc.set_flag(asc.HardEvent.MTE2_MTE3)

    run = run_body(body)
    assert (run.findings, run.array("z").tolist()) == ([], list(range(64)))


def test_overlapping_arrays_share_one_allocation():
    both = np.arange(256, dtype=np.float32)
    assert not double[2](both, both, 256).findings
    assert both[255] == 510
    shifted = av.launch(double, 2, both[:192], both[64:], 192, strict=False)
    assert {finding.kind for finding in shifted.findings} == {"race"}
    assert shifted.relaunch().array("z").tobytes() == both[64:].tobytes()


def test_more_blocks_than_cores_run_in_waves():
    one, three = (doubling(64 * blocks, blocks, chip="toy") for blocks in (4, 12))
    assert three.array("z").tolist() == list(range(2, 2 * 768 + 1, 2))
    assert three.cores_us == pytest.approx(3 * one.cores_us, rel=0.01)


def test_a_relaunch_starts_from_the_first_bytes_and_leaves_the_callers_arrays():
    x = np.ones(128, np.float32)
    run = double[2](x, x, 128)
    x[0] = 99
    again = run.relaunch()
    assert (again.array("z").tolist(), x[:2].tolist()) == ([2] * 128, [99, 2])
    assert again.events.tobytes() == run.events.tobytes()


def test_values_false_keeps_times_and_checks_and_needs_no_arrays():
    shape = av.Placeholder(1000, np.float32)
    dry = av.launch(double, 2, shape, av.Placeholder(1000, np.float32), 1000, values=False)
    assert dry.events.tobytes() == doubling().events.tobytes()
    huge = av.Placeholder(2**33, np.float32)
    assert av.launch(double, 1, shape, huge, 1001, values=False, strict=False).errors


def test_values_false_can_still_read_real_arrays():
    seen = []

    def body(x, z, ub):
        asc.data_copy(ub, x, 8)
        seen.extend([x.get_value(3), ub.get_value(5)])
        asc.muls(ub, ub, ub.get_value(1), 8)
        seen.append(repr(ub.get_value(5) * 2))

    assert not run_body(body, values=False).findings
    assert seen == [3, 5, "<not computed>"]


def test_an_event_carries_what_later_work_reads():
    run = doubling(200, blocks=1)
    events = [run.event(number) for number in range(len(run.events))]
    muls = [event for event in events if event.op.name == "muls"][-1]
    assert (muls.pipe, muls.scalar, dict(muls.op.params)["count"]) == ("V", 2, 8)
    assert muls.op.reads[0].buffer.name == "loaded"
    assert muls.site.text == "asc.muls(z_ub, x_ub, 2, count)"
    store = [event for event in events if event.gm][-1]
    assert (store.gm[0], store.gm[1].offset, store.gm[1].length) == ("z", 192 * 4, 32)
    wait = events[store.cause]
    assert wait.sync_id == f"wait_flag V_MTE3 at kernels.py:{store.site.line - 1}"
    assert events[wait.match].site.text == "doubled.enque(z_ub)"
    ready_us = muls.end_us + muls.op.latency / run.chip.clock_mhz
    assert events[wait.match].start_us == pytest.approx(ready_us)


def test_a_second_buffer_overlaps_loading_with_computing():
    one, two = (doubling(8 * 2048, 1, 2048, buffers) for buffers in (1, 2))
    assert one.overlap_us("MTE2", "V") == 0 < two.overlap_us("MTE2", "V")
    assert two.duration_us < 0.8 * one.duration_us


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (lambda x: double[0](x, x, 8), ValueError, "1 to 65,535 blocks, not 0"),
        (lambda x: double[1](x), TypeError, "Cannot launch double: missing"),
        (lambda x: double(x, x, 8), TypeError, r"double\[8\]"),
        (lambda x: double[1](x[::2], x, 8), ValueError, "x .* is not contiguous"),
        (lambda x: double[1](x.astype(float), x, 8), TypeError, "x is float64"),
        (lambda x: double[1](av.Placeholder(8, "f4"), x, 8), ValueError, "values=False"),
        (lambda x: double[1](x, x, 8, chip="A100"), ValueError, "no chip 'A100'.*910B1"),
        (lambda x: double[1](x, x, 8, outputs=[x, x.copy()]), ValueError, "not one of this launch"),
        (lambda x: double[1](x, x.copy(), 8, drop=["it"]), ValueError, "wait_flag MTE2_V at"),
        (lambda x: asc.get_block_idx(), RuntimeError, "only inside a kernel"),
    ],
)
def test_a_bad_launch_is_refused_and_changes_nothing(launch, error, message):
    x = np.ones(16, np.float32)
    with pytest.raises(error, match=message):
        launch(x)
    assert x.tolist() == [1] * 16


def test_a_read_only_array_can_be_read_but_not_written():
    x = np.frombuffer(np.ones(64, np.float32).tobytes(), np.float32)
    assert not double[1](x, np.empty(64, np.float32), 64).findings
    with pytest.raises(av.KernelError, match="z, which is read-only"):
        double[1](x.copy(), x, 64)


def test_a_dropped_run_frees_its_arrays_without_the_collector():
    gc.disable()
    try:
        x = np.ones(64, np.float32)
        gone = weakref.ref(x)
        double[1](x, np.empty_like(x), 64)
        del x
        assert gone() is None
    finally:
        gc.enable()


def test_each_core_gets_its_own_copy_of_a_struct():
    class Tiling(asc.Struct):
        count = asc.Field(asc.int32)

    seen = []

    @asc.jit
    def kernel(tiling: Tiling, step: asc.ConstExpr[int]):
        tiling.count += step
        seen.append(tiling.count)

    kernel[2](Tiling(count=1), asc.ConstExpr(2))
    assert seen == [3, 3]


def test_the_chips_have_their_published_figures():
    figures = [
        (c.vector_cores, c.clock_mhz, c.ub_bytes)
        for c in map(av.load_chip, ["910B1", "910B2", "910B3", "910B4"])
    ]
    assert figures == [
        (48, 1850, 196608),
        (48, 1800, 196608),
        (40, 1800, 196608),
        (40, 1650, 196608),
    ]
