"""Everyday mistakes: each is one finding, with the right elements, lines, remedy and damage."""

import numpy as np
import pytest
from cube_kernels import local
from kernels import F32, VECIN, VECOUT, gm, order, run_body

import ascendviz as av
from ascendviz import asc
from ascendviz.asc import HardEvent, PipeID
from ascendviz.files.trace import ENDLESS, trace_of


def told(run, kind):
    assert [finding.kind for finding in run.findings] == [kind], run
    return f"{run.findings[0].message} {run.findings[0].remedy}"


def lines(run):
    return [site.text for site in run.findings[0].sites]


def add_one(x, z, bug):
    pipe, loaded, added = asc.TPipe(), asc.TQue(VECIN, 1), asc.TQue(VECOUT, 1)
    for queue in loaded, added:
        pipe.init_buffer(queue, 2, 64 if bug == "size in elements" else 256)
    count = 60 if bug == "ragged count" else 64
    for tile in range(5 if bug == "a tile too many" else 4):
        row = loaded.alloc_tensor(F32)
        asc.data_copy(row, x[64 * tile :], count)
        if bug != "no enque":
            loaded.enque(row)
        if bug not in ("no enque", "no deque"):
            loaded.deque(F32)
        result = added.alloc_tensor(F32)
        if bug == "freed early":
            loaded.free_tensor(row)
        asc.adds(result, row, 1, count)
        added.enque(result)
        added.deque(F32)
        asc.data_copy(z[64 * tile :], row if bug == "stores its input" else result, count)
        added.free_tensor(result)
        if bug != "freed early":
            loaded.free_tensor(row)
    if bug == "one left over":
        loaded.enque(loaded.alloc_tensor(F32))


@pytest.mark.parametrize(
    ("bug", "kind", "sites", "words"),
    [
        (
            "size in elements",
            "out_of_bounds",
            3,
            "loaded[0:64] (slot 0), but the tensor ends at 16",
        ),
        ("ragged count", "truncated_copy", 2, "only 56 elements move"),
        ("a tile too many", "out_of_bounds", 2, "x[256:320]"),
        ("no enque", "race", 2, "with enque and deque, or add an MTE2_V flag"),
        ("no deque", "queue_misuse", 2, "between its enque and its deque"),
        ("freed early", "queue_misuse", 1, "after free_tensor"),
        ("stores its input", "race", 2, "Its queue orders only MTE2 and V"),
        ("one left over", "unpaired_flag", 1, "A tensor is left in loaded"),
    ],
)
def test_a_mistake_with_queues(bug, kind, sites, words):
    run = run_body(lambda x, z, ub: add_one(x, z, bug), size=256)
    assert words in told(run, kind)
    assert len(lines(run)) == sites


def test_two_buffers_that_are_overrun_apart_are_two_findings():
    def body(x, z, ub):
        other = asc.LocalTensor(F32, VECIN, 1024, 8)
        asc.duplicate(ub, 0, 72)
        asc.duplicate(other, 0, 16)

    assert [finding.kind for finding in run_body(body).findings] == ["out_of_bounds"] * 2


def ping_pong(x, z, ub, primes=True):
    for slot in range(2 * primes):
        asc.set_flag(HardEvent.MTE3_MTE2, slot)
    for tile in range(4):
        slot = tile % 2
        asc.wait_flag(HardEvent.MTE3_MTE2, slot)  # it's free
        asc.data_copy(ub[8 * slot :], x[8 * tile :], 8)
        order("MTE2_V")
        asc.adds(ub[8 * slot :], ub[8 * slot :], 1, 8)
        order("V_MTE3")
        asc.data_copy(z[8 * tile :], ub[8 * slot :], 8)
        asc.set_flag(HardEvent.MTE3_MTE2, slot)
    for slot in range(2 * primes):
        asc.wait_flag(HardEvent.MTE3_MTE2, slot)  # drain


def test_an_unprimed_ping_pong_is_told_to_prime():
    run = run_body(lambda *tensors: ping_pong(*tensors, primes=False))
    assert "If MTE3_MTE2 id 0 means 'this buffer is free', prime it" in told(run, "hang")


def test_a_draining_wait_that_is_knocked_out_leaves_its_flag_set():
    run = run_body(ping_pong)
    free, drain = (p.id for p in run.sync_points if p.id.startswith("wait_flag MTE3_MTE2"))
    assert "an MTE3_MTE2 flag" in told(run.relaunch(drop=free), "race")
    undrained = run.relaunch(drop=drain)
    assert "Add asc.wait_flag(asc.HardEvent.MTE3_MTE2, 0)" in told(undrained, "unpaired_flag")
    assert "deque" not in undrained.findings[0].remedy
    assert undrained.findings[0].count == 2


def test_a_wait_for_the_wrong_id_and_the_pipes_behind_it():
    def body(x, z, ub):
        asc.set_flag(HardEvent.MTE2_V, 0)
        asc.wait_flag(HardEvent.MTE2_V, 1)
        order("V_MTE3")

    run = run_body(body)
    assert "Also stuck: MTE3. Check the ids: MTE2_V id 0 is set" in told(run, "hang")
    trace = trace_of(run)
    endless = trace.bars["lane"][trace.bars["marks"] & ENDLESS > 0]
    assert {trace.lanes[lane][1] for lane in endless} == {"V", "MTE3"}


def test_every_core_at_a_barrier_that_never_ends_is_drawn_waiting():
    run = run_body(lambda x, z, ub: asc.get_block_idx() and asc.sync_all(), 4)
    assert (trace_of(run).bars["marks"] & ENDLESS > 0).sum() == 3


@pytest.mark.parametrize("helper", [order, asc.jit(order)])
def test_a_helpers_flags_belong_to_its_callers(helper):
    def body(x, z, ub):
        asc.data_copy(ub, x, 8)
        helper("MTE2_MTE3")
        asc.data_copy(z, ub, 8)
        asc.data_copy(ub[8:], x, 8)
        helper("MTE2_MTE3", 0)
        asc.data_copy(z[8:], ub[8:], 8)

    run = run_body(body)
    waits = [point for point in run.sync_points if point.id.startswith("wait_flag")]
    assert [wait.site.text for wait in waits] == ['helper("MTE2_MTE3")', 'helper("MTE2_MTE3", 0)']
    for wait, elements in zip(waits, ["ub[0:8]", "ub[8:16]"], strict=True):
        assert elements in told(run.relaunch(drop=wait.id), "race")


def test_a_strided_race_on_chip_names_all_its_rows():
    def body(x, z, ub):
        asc.data_copy(ub, x, asc.DataCopyParams(4, 1, 0, 1))
        asc.duplicate(ub, 0, 64)

    assert "4 pieces from ub[0:8] to ub[48:56]" in told(run_body(body), "race")


@pytest.mark.parametrize(
    ("shape", "start", "blocks", "kind", "words"),
    [
        ((4, 16), 16, 2, "race", "z[1:3, 0:5]"),
        ((64,), 16, 2, "race", "z[16:21] and z[32:37]"),
        ((4, 16), 14, 2, "race", "z[0, 14] to z[1, 2] and z[1, 14] to z[2, 2]"),
        ((4, 16), 48, 1, "out_of_bounds", "z[3:5, 0:5]"),
    ],
)
def test_strided_elements_in_gm_are_named_exactly(shape, start, blocks, kind, words):
    @asc.jit
    def store(z):
        asc.duplicate(ub := asc.LocalTensor(F32, VECIN, 0, 16), 1, 16)
        order("V_MTE3")
        asc.data_copy_pad(gm(z)[start:], ub, asc.DataCopyExtParams(2, 20, 0, 44))

    run = av.launch(store, blocks, np.zeros(shape, np.float32), strict=False)
    assert f"writes {words} " in told(run, kind)


def test_a_replay_gives_the_scalar_unit_the_stale_value():
    def body(x, z, ub):
        asc.duplicate(ub, 3, 8)
        asc.pipe_barrier(PipeID.PIPE_ALL)
        asc.duplicate(ub, 7, 8)
        z.set_value(0, ub.get_value(0))

    assert repr(av.replay(run_body(body, auto_sync=False))).endswith(
        "\n  z[0] was 7, and is now 3."
    )


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def squares(x, z, slot, tiles, bug):
    """The cube core squares each tile of x, and the vector cores copy it out of one slot."""
    if asc.ascend_is_aic():
        a1, a2, b2, total = local("A1"), local("A2"), local("B2"), local("CO1", F32)
        for tile in range(tiles):
            asc.data_copy(a1, gm(x)[256 * tile :], 256)
            order("MTE2_MTE1")
            asc.load_data(a2, a1, asc.LoadData2DParams())
            asc.load_data(b2, a1, asc.LoadData2DParams(if_transpose=True))
            order("MTE1_M")
            asc.mmad(total, a2, b2, asc.MmadParams(16, 16, 16, cmatrix_init_val=bug != "no init"))
            order("M_FIX")
            if bug == "unprimed" or (tile and bug != "never free"):
                asc.cross_core_wait_flag(1, 2, PipeID.PIPE_S)
            asc.fixpipe(gm(slot), total, asc.FixpipeParamsV220(16, 16, 16, 16))
            asc.cross_core_set_flag(0, 2, PipeID.PIPE_M if bug == "wrong pipe" else PipeID.PIPE_FIX)
            asc.pipe_barrier(PipeID.PIPE_ALL)
    elif not (bug == "one leaves" and asc.get_sub_block_idx()):
        half, mine = asc.LocalTensor(F32, VECIN, 0, 128), 128 * asc.get_sub_block_idx()
        for tile in range(tiles):
            asc.cross_core_wait_flag(0, 2, PipeID.PIPE_S)
            asc.data_copy(half, gm(slot)[mine:], 128)
            if tile + 1 < tiles and bug != "never free":
                asc.cross_core_set_flag(1, 2, PipeID.PIPE_MTE2)
            order("MTE2_MTE3")
            asc.data_copy(gm(z)[256 * tile + mine :], half, 128)
            order("MTE3_MTE2")


def squaring(bug, tiles=4):
    x = np.random.default_rng(0).integers(-4, 5, (tiles, 16, 16)).astype(np.float16)
    z, slot = np.zeros(x.shape, np.float32), np.zeros((16, 16), np.float32)
    return av.launch(squares, 1, x, z, slot, tiles, bug, strict=False)


@pytest.mark.parametrize(
    ("bug", "kind", "words"),
    [
        ("no init", "uninitialised", "cmatrix_init_val=True"),
        ("unprimed", "hang", "set it once before the loop"),
        ("one leaves", "hang", "lacks vector core 1. Give every wait its sets"),
        ("wrong pipe", "race", "needs that write, set a cross-core flag on PIPE_FIX"),
        ("never free", "race", "FIX of cube core 0 overwrites slot[0:8, 0:16]"),
        ("never free", "race", "used again, set a cross-core flag on PIPE_MTE2"),
    ],
)
def test_a_mistake_between_cube_and_vector_cores(bug, kind, words):
    assert words in told(squaring(bug), kind)


def test_a_replay_of_a_run_that_went_wrong_shows_the_right_order():
    run = squaring("never free")
    assert run.findings[0].count == 3 * 2  # each refill, for each vector core
    damage, x = av.replay(run), run.array("x")
    np.testing.assert_array_equal(damage.replayed.array("z"), x @ x)
    assert damage.changed["z"].any(axis=(1, 2)).tolist() == [True, True, True, False]


def test_a_hang_between_cores_points_at_one_core_of_each_side():
    run = squaring("unprimed")
    cores = {run.roster.name(run.event(event).core) for event in run.findings[0].examples[0]}
    assert cores == {"cube core 0", "vector core 0"}


def test_no_time_is_given_for_a_run_that_may_hang():
    assert "instructions, may not finish, " in repr(squaring("never free", 16))


def test_a_knock_outs_title_leaves_out_the_lines_comment(monkeypatch):
    def body(x, z, ub):
        asc.pipe_barrier(PipeID.PIPE_V)  # it's idle

    monkeypatch.setenv("ASCENDVIZ_STATIC", "1")
    page = av.views.knock_out(run_body(body)).html
    assert 'alt="Without asc.pipe_barrier(PipeID.PIPE_V): not needed here' in page
