"""Each kind of finding: that it is found, once, and in the learner's own terms."""

import traceback

import numpy as np
import pytest
from kernels import F32, VECIN, VECOUT, double, doubling, gm, order, run_body

import ascendviz as av
from ascendviz import asc

CASES = []
EXT, PAD = asc.DataCopyExtParams, asc.DataCopyPadExtParams
LINE = asc.CacheLine.SINGLE_CACHE_LINE


def case(kind, words, **options):
    def register(body):
        CASES.append(pytest.param(body, kind, words, options, id=f"{kind}-{words}"))

    return register


def queue(buffers=1, position=VECIN):
    rows = asc.TQue(position, 1)
    asc.TPipe().init_buffer(rows, buffers, 64)
    return rows


for kind, words, body in [
    (
        "out_of_bounds",
        "reads x[8:72] on core 0, but x has shape (64,)",
        lambda x, z, ub: asc.data_copy(ub, x[8:], 64),
    ),
    ("out_of_bounds", "x[-8:0]", lambda x, z, ub: asc.data_copy(ub, x[-8:], 8)),
    (
        "out_of_bounds",
        "ub[0:72], but the tensor ends at 64",
        lambda x, z, ub: asc.duplicate(ub, 0, 72),
    ),
    ("out_of_bounds", "ub[0:1000000]", lambda x, z, ub: asc.duplicate(ub, 0, 10**6)),
    ("out_of_bounds", "writes z[64]", lambda x, z, ub: z.set_value(64, 1)),
    ("out_of_bounds", "none of this launch's arrays", lambda x, z, ub: asc.pointer_cast(0, F32)),
    ("misaligned", "4 bytes past a 32-byte", lambda x, z, ub: asc.data_copy(ub[1:], x, 8)),
    ("truncated_copy", "only 16 elements move", lambda x, z, ub: asc.data_copy(ub, x, 20)),
    ("buffer_overflow", "32 too many", lambda x, z, ub: asc.LocalTensor(F32, VECIN, 32, 49152)),
    ("buffer_overflow", "at most 64", lambda x, z, ub: queue(65)),
    ("uninitialised", "ub[0:8]", lambda x, z, ub: asc.data_copy(z, ub, 8)),
    (
        "uninitialised",
        "reads z[0:8], which nothing has written",
        lambda x, z, ub: asc.data_copy(ub, z, 8),
    ),
    ("unpaired_flag", "V_S id 3", lambda x, z, ub: asc.set_flag(asc.HardEvent.V_S, 3)),
    ("unpaired_flag", "Atomic add is still on", lambda x, z, ub: asc.set_atomic_add(F32)),
    (
        "unpaired_flag",
        "Cross-core flag 2",
        lambda x, z, ub: asc.cross_core_set_flag(2, 0, asc.PipeID.PIPE_V),
    ),
    ("hang", "no set is left for it on MTE3", lambda x, z, ub: asc.wait_flag(asc.HardEvent.MTE3_V)),
    ("hang", "S waits", lambda x, z, ub: asc.wait_flag(asc.HardEvent.V_S)),
    ("hang", "has none", lambda x, z, ub: asc.sync_all(is_aiv_only=False)),
    ("queue_misuse", "finds rows empty", lambda x, z, ub: queue().deque(F32)),
    ("queue_misuse", "has no buffers", lambda x, z, ub: asc.TQue(VECIN, 1).alloc_tensor(F32)),
    ("queue_misuse", "given a tensor of", lambda x, z, ub: queue().enque(ub)),
    ("queue_misuse", "has no memory", lambda x, z, ub: asc.TBuf(VECIN).get(F32)),
    ("bad_argument", "count is -8", lambda x, z, ub: asc.data_copy(ub, x, -8)),
    ("bad_argument", "whole number, not 8.0", lambda x, z, ub: asc.data_copy(ub, x, 16 / 2)),
    (
        "bad_argument",
        "block_count is 4,096",
        lambda x, z, ub: asc.data_copy(ub, x, asc.DataCopyParams(4096, 1)),
    ),
    (
        "bad_argument",
        "src_stride is 65,536",
        lambda x, z, ub: asc.data_copy(ub, x, asc.DataCopyParams(1, 1, 2**16)),
    ),
    (
        "bad_argument",
        "block_len is 2,097,152",
        lambda x, z, ub: asc.data_copy_pad(z, ub, EXT(1, 2**21)),
    ),
    (
        "bad_argument",
        "not a whole number of float32",
        lambda x, z, ub: asc.data_copy_pad(z, ub, EXT(1, 6)),
    ),
    (
        "bad_argument",
        "left_padding is 9",
        lambda x, z, ub: asc.data_copy_pad(ub, x, EXT(1, 4), PAD(F32, True, 9)),
    ),
    ("bad_argument", "needs pad_params", lambda x, z, ub: asc.data_copy_pad(ub, x, EXT(1, 4))),
    (
        "bad_argument",
        "does not convert",
        lambda x, z, ub: asc.data_copy(ub.reinterpret_cast(asc.half), x, 16),
    ),
    ("bad_argument", "GlobalTensor from a GlobalTensor", lambda x, z, ub: asc.data_copy(z, x, 8)),
    ("bad_argument", "event_id is 8", lambda x, z, ub: asc.set_flag(asc.HardEvent.V_S, 8)),
    ("bad_argument", "cannot take PIPE_S", lambda x, z, ub: asc.pipe_barrier(asc.PipeID.PIPE_S)),
    ("bad_argument", "needs pipe M", lambda x, z, ub: asc.pipe_barrier(asc.PipeID.PIPE_M)),
    ("bad_argument", "only a cube core has", lambda x, z, ub: queue(1, asc.TPosition.A1)),
    (
        "bad_argument",
        "flag_id is 16",
        lambda x, z, ub: asc.cross_core_wait_flag(16, 0, asc.PipeID.PIPE_S),
    ),
    (
        "bad_argument",
        "Mode 2 joins",
        lambda x, z, ub: asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_V),
    ),
    ("bad_argument", "not int64", lambda x, z, ub: asc.set_atomic_add(asc.int64)),
    ("bad_argument", "only a start", lambda x, z, ub: ub[0:8]),
    ("bad_argument", "has no address", lambda x, z, ub: asc.data_copy(ub, asc.GlobalTensor(), 8)),
    ("bad_argument", "missing 1 required", lambda x, z, ub: asc.data_copy(ub)),
    ("bad_argument", "not a number", lambda x, z, ub: ub.set_value(0, "one")),
    ("bad_argument", "not a type such as", lambda x, z, ub: queue().alloc_tensor(np.float32)),
]:
    case(kind, words)(body)


@case("race", "V reads ub[8:16]")
def _(x, z, ub):
    asc.data_copy(ub[8:], x, 8)
    asc.adds(ub[16:], ub[8:], 1, 8)


@case("race", "PIPE_MTE2 barrier")
def _(x, z, ub):
    asc.data_copy(ub, x, 8)
    asc.data_copy(ub, x[8:], 8)


@case("race", "MTE3_MTE2 flag")
def _(x, z, ub):
    asc.duplicate(ub, 1, 8)
    order("V_MTE3")
    asc.data_copy(z, ub, 8)
    asc.data_copy(ub[8:], z, 8)


@case("race", "MTE3 of core 1 writes z[8:16]", blocks=3)
def _(x, z, ub):
    asc.duplicate(ub, 1, 16)
    order("V_MTE3")
    asc.data_copy(z[8 * asc.get_block_idx() :], ub, 16)


@case("hang", "form a cycle")
def _(x, z, ub):
    asc.wait_flag(asc.HardEvent.V_MTE2)
    asc.wait_flag(asc.HardEvent.MTE2_V)
    asc.set_flag(asc.HardEvent.V_MTE2)
    asc.set_flag(asc.HardEvent.MTE2_V)


@case("hang", "holds cores 0, 2: it lacks core 1", blocks=3)
def _(x, z, ub):
    if asc.get_block_idx() != 1:
        asc.sync_all()


@case("hang", "Launch at most 4 blocks", blocks=5, chip="toy")
def _(x, z, ub):
    asc.sync_all()


@case("hang", "1,000 instructions", max_instructions=1000)
def _(x, z, ub):
    while True:
        order("V_MTE3")


@case("hang", "polls x[0], and nothing is left")
def _(x, z, ub):
    while x.get_value(0) == 0:
        pass


@case("double_set", "set twice")
def _(x, z, ub):
    for call in [asc.set_flag] * 2 + [asc.wait_flag] * 2:
        call(asc.HardEvent.V_MTE3)


@case("queue_misuse", "no free buffer among the 2 of rows")
def _(x, z, ub):
    rows = queue(2)
    for _ in range(3):
        rows.alloc_tensor(F32)


@case("queue_misuse", "its depth is 1")
def _(x, z, ub):
    rows = queue(2)
    for _ in range(2):
        rows.enque(rows.alloc_tensor(F32))


@case("queue_misuse", "duplicate uses a tensor of rows after free_tensor")
def _(x, z, ub):
    rows = queue(1, VECOUT)
    row = rows.alloc_tensor(F32)
    rows.free_tensor(row)
    asc.duplicate(row, 0, 8)


@case("queue_misuse", "free_tensor is given a tensor of rows after free_tensor")
def _(x, z, ub):
    rows = queue()
    row = rows.alloc_tensor(F32)
    rows.free_tensor(row)
    rows.free_tensor(row)


@case("queue_misuse", "All 8 V_MTE2 flags are taken")
def _(x, z, ub):
    rows = queue(9)
    for _ in range(9):
        rows.free_tensor(rows.alloc_tensor(F32))


@case("uninitialised", "rows[8:16]")
def _(x, z, ub):  # the buffer was full once, but that was before it was allocated again
    rows = queue(1, VECOUT)
    for count in (16, 8):
        row = rows.alloc_tensor(F32)
        asc.duplicate(row, 1, count)
        rows.enque(row)
        asc.data_copy(z[count * 2 :], rows.deque(F32), 16)
        rows.free_tensor(row)


@case("uninitialised", "adds to z[0:8]", blocks=2)
def _(x, z, ub):
    asc.duplicate(ub, 1, 8)
    order("V_MTE3")
    asc.set_atomic_add(F32)
    asc.data_copy(z, ub, 8)
    asc.set_atomic_none()


@case("stale_cache", "whole 64-byte cache line", blocks=8)
def _(x, z, ub):
    z.set_value(asc.get_block_idx(), 1)


def hand_over(x, cleans, looks_early, invalidates):
    seen = None
    if asc.get_block_idx() == 1 and looks_early:
        x.get_value(1)
    if asc.get_block_idx() == 0:
        x.set_value(0, 5)
        if cleans:
            asc.data_cache_clean_and_invalid(LINE, x)
    asc.sync_all()
    if asc.get_block_idx() == 1:
        if invalidates:
            asc.data_cache_clean_and_invalid(LINE, x)
        seen = x.get_value(0)
    return seen


case("stale_cache", "may not have got", blocks=2)(lambda x, z, ub: hand_over(x, 0, 0, 1))
case("stale_cache", "Core 1 reads x[0]", blocks=2)(lambda x, z, ub: hand_over(x, 1, 1, 0))


@case("stale_cache", "fetched before the write")
def _(x, z, ub):
    x.get_value(9)
    asc.duplicate(ub, 1, 8)
    order("V_MTE3")
    asc.data_copy(x, ub, 8)
    x.get_value(0)


@case("bad_argument", "branches or indexes on a computed value", values=False)
def _(x, z, ub):
    asc.duplicate(ub, 1, 8)
    if 2 * ub.get_value(0) + 1 > 0:
        pass


@pytest.mark.parametrize(("body", "kind", "words", "options"), CASES)
def test_one_bug_is_one_finding(body, kind, words, options):
    run = run_body(body, **options)
    assert [finding.kind for finding in run.findings] == [kind], run
    (finding,) = run.findings
    assert words in f"{finding.message} {finding.remedy}"
    assert all("/tests/" in site.file for site in finding.sites)
    assert av.views.timeline(run).alt  # every finding can be drawn


def test_the_documented_hand_over_through_the_cache_is_silent():
    seen = []
    assert not run_body(lambda x, z, ub: seen.append(hand_over(x, 1, 1, 1)), 2).findings
    assert 5 in seen


def test_scalar_writes_to_one_line_really_lose_each_other():
    def body(x, z, ub):
        z.set_value(asc.get_block_idx() * step, 1)

    for step, survivors in ((1, 1), (16, 4)):
        run = run_body(body, 4)
        assert ((run.array("z") == 1).sum(), bool(run.findings)) == (survivors, step == 1)


@pytest.mark.parametrize("invalidates", [True, False])
def test_scalar_polling_needs_to_invalidate(invalidates):
    @asc.jit
    def poll(flag, data):
        while gm(flag).get_value(0) == 0:
            if invalidates:
                asc.data_cache_clean_and_invalid(LINE, gm(flag))
        asc.data_copy(asc.LocalTensor(F32, VECIN, 0, 8), gm(data), 8)

    flag, data = np.zeros(1, np.int32), np.zeros(8, np.float32)
    arrival = av.Arrival(50, flag, data=data, payload=np.ones(8))
    run = av.launch(poll, 1, flag, data, arrivals=[arrival], strict=False)
    assert ["still holds the old value" in f.message for f in run.findings] == [True] * (
        not invalidates
    )


def test_loops_that_end_are_not_taken_for_polls():
    def body(x, z, ub):
        for _ in [0] * 50:
            x.get_value(0)
        state = {"tries": 0}
        while x.get_value(0) == 0 and state["tries"] < 50:
            state["tries"] += 1
        ub.set_value(0, 0)
        while x.get_value(0) + ub.get_value(0) < 50:
            asc.adds(ub, ub, 1, 1)

    assert not run_body(body).findings


@pytest.mark.parametrize("auto_sync", [True, False])
def test_auto_sync_repairs_only_v_and_scalar_hazards(auto_sync):
    def body(x, z, ub):
        asc.duplicate(ub, 3, 8)
        asc.adds(ub, ub, 1, 8)
        ub.set_value(8, ub.get_value(0))
        asc.data_copy_pad(z, ub[8:], EXT(1, 4))

    run = run_body(body, auto_sync=auto_sync)
    told = [f.message + f.remedy for f in (run.notes if auto_sync else run.findings)]
    assert not (run.findings if auto_sync else run.notes)
    for cure, text in zip(["PIPE_V barrier", "V_S flag", "S_MTE3 flag"], told, strict=True):
        assert cure in text
    assert run.array("z")[0] == 4


def test_a_race_is_told_once_with_its_count_lines_and_remedy():
    clean = doubling(64 * 40, blocks=4)
    (wait,) = [p for p in clean.sync_points if "loaded.alloc_tensor" in p.site.text]
    (race,) = clean.relaunch(drop=[wait.id]).findings
    assert (race.count, race.cores) == (4 * (10 - 2), {0, 1, 2, 3})
    assert "MTE2 writes loaded[0:64] (slot 0)" in race.message
    assert race.remedy == (
        f"Add a V_MTE2 flag directly before line {wait.site.line + 1}: "
        f"event_id = asc.get_tpipe_ptr().fetch_event_id(asc.HardEvent.V_MTE2), "
        f"asc.set_flag(asc.HardEvent.V_MTE2, event_id) and then "
        f"asc.wait_flag(asc.HardEvent.V_MTE2, event_id)."
    )


def test_strict_raises_with_a_traceback_that_ends_in_the_kernel():
    x = np.ones(100, np.float32)
    with pytest.raises(av.KernelError, match="out_of_bounds") as caught:
        double[1](x, np.ones(200, np.float32), 101)
    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.name, last.line[:22]) == ("double", "asc.data_copy_pad(x_ub")
    assert caught.value.run.array("z")[:100].tolist() == [2] * 100


def test_strict_shows_warnings():
    with pytest.warns(av.KernelWarning, match="unpaired_flag"):
        asc.jit(lambda: asc.set_flag(asc.HardEvent.V_S))[1]()


@pytest.mark.parametrize("error", [ZeroDivisionError, TypeError, KeyboardInterrupt])
def test_the_kernels_own_exceptions_pass_through_and_leave_the_model_usable(error):
    unwound = []

    def body(x, z, ub):
        try:
            if asc.get_block_idx() == 2:
                raise error
            asc.sync_all()
        finally:
            unwound.append(1)

    with pytest.raises(error):
        run_body(body, 3)
    assert len(unwound) == 3
    assert not doubling().findings


@pytest.mark.parametrize(
    "use", [lambda ub: asc.scatter, lambda ub: ub.to_file, lambda ub: asc.adv.digamma]
)
def test_the_rest_of_pyasc_is_named_as_not_modelled(use):
    with pytest.raises(av.NotModelled, match="is not modelled"):
        run_body(lambda x, z, ub: use(ub))
