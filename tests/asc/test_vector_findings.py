"""What the checker says about vector calls, and what it rightly leaves unsaid."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc
from ascendviz.asc import CMPMODE, BinaryRepeatParams, SelMode, UnaryRepeatParams
from ascendviz.model.replay import replay

UNARY, BINARY = UnaryRepeatParams(), BinaryRepeatParams()
EVEN, ODD = [0x5555_5555_5555_5555, 0], [0xAAAA_AAAA_AAAA_AAAA, 0]
TENSORS = SelMode.VSEL_TENSOR_TENSOR_MODE


def launch(body, filled=True, **options):
    """Run `body` on three float32 tensors of 1024 elements."""

    @asc.jit(auto_sync=False)
    def kernel():
        tensors = [asc.LocalTensor(asc.float32, addr=4096 * i, tile_size=1024) for i in range(3)]
        for tensor in tensors * filled:
            asc.duplicate(tensor, 0, 1024)
        barrier()
        body(*tensors)

    return av.launch(kernel, 1, strict=False, **options)


def kinds(body, **options):
    return [finding.kind for finding in launch(body, **options).findings]


def barrier():
    asc.pipe_barrier(asc.PipeID.PIPE_V)


def as_(tensor, name):
    return tensor.reinterpret_cast(getattr(asc, name))


def gather_at(byte, dst, src, offsets):
    asc.duplicate(as_(offsets, "uint32"), byte, 8)
    barrier()
    asc.gather(dst, src, as_(offsets, "uint32"), 0, 8)


def select_under_a_full_ub(x, y, z, uses_the_top=True):
    top = asc.LocalTensor(asc.float32, addr=184 * 1024, tile_size=8)
    if uses_the_top:
        asc.duplicate(top, 1.0, 8)
    asc.select(x, as_(z, "uint8"), y, y, TENSORS, 64)


# fmt: off
REFUSED = {
    "bad_argument": {
        "is 65; it must be 0 to 64": lambda x, y, z: asc.abs(x, y, 65, 1, UNARY),
        "is 256; it must be 0 to 255": lambda x, y, z: asc.abs(x, y, 1, 256, UNARY),
        "up to lane 64": lambda x, y, z: asc.abs(x, y, [1, 1], 1, UNARY),
        "has 1 word": lambda x, y, z: asc.duplicate(as_(x, "half"), 0, [1], 1, 1, 8),
        "word of mask is -1": lambda x, y, z: asc.abs(x, y, [-1, 0], 1, UNARY),
        "src_rep_stride of abs is 256":
            lambda x, y, z: asc.abs(x, y, 1, 1, UnaryRepeatParams(1, 1, 8, 256)),
        "src1_blk_stride of add is 256":
            lambda x, y, z: asc.add(x, y, z, 1, 1, BinaryRepeatParams(1, 1, 256)),
        "must be a BinaryRepeatParams": lambda x, y, z: asc.add(x, y, z, 1, 1, UNARY),
        "dst block stride of 0": lambda x, y, z: asc.duplicate(x, 0, 9, 1, 0, 8),
        "fit no form of add": lambda x, y, z: asc.add(x, y, z, 64, 2),
        "fit no form of adds": lambda x, y, z: asc.adds(x, y),
        "must be a whole number": lambda x, y, z: asc.exp(x, y, 128 / 2),
        "must be a LocalTensor": lambda x, y, z: asc.exp(x, np.zeros(8), 8),
        "is not a number": lambda x, y, z: asc.adds(x, y, z, 8),
        "of one type": lambda x, y, z: asc.add(x, y, as_(z, "half"), 8),
        "no bfloat16 form": lambda x, y, z: asc.exp(as_(x, "bfloat16"), as_(y, "bfloat16"), 8),
        "it must be 0 to 32":
            lambda x, y, z: asc.shift_left(as_(x, "int32"), as_(y, "int32"), 33, 8),
        "overwrites elements": lambda x, y, z: asc.abs(x[64:], x, 128),
        "before it has read":
            lambda x, y, z: asc.add(x, x, y, 64, 2, BinaryRepeatParams(1, 1, 1, 0, 0)),
        "dst overlaps": lambda x, y, z: asc.whole_reduce_sum(x[64:], x, 64, 2, 1, 1, 8),
        "whole repeats of 64":
            lambda x, y, z: asc.compare_scalar(as_(x, "uint8"), y, 0, CMPMODE.LT, 100),
        "no int32 form":
            lambda x, y, z: asc.compare_scalar(as_(x, "uint8"), as_(y, "int32"), 0, CMPMODE.LT, 64),
        "It takes uint8": lambda x, y, z: asc.compare(x, y, z, CMPMODE.LT, 64),
        "must be a CMPMODE": lambda x, y, z: asc.compare(as_(x, "uint8"), y, z, "<", 64),
        "cannot be 0.5": lambda x, y, z: asc.select(x, as_(z, "uint8"), y, 0.5, TENSORS, 64),
        "It takes uint32": lambda x, y, z: asc.gather(x, y, as_(z, "int32"), 0, 8),
        "cannot work in place": lambda x, y, z: asc.brcb(x, x, 1, asc.BrcbRepeatParams()),
    },
    "misaligned": {
        "4 bytes past a 32-byte": lambda x, y, z: asc.abs(x, y[1:], [256, 0], 1, UNARY),
        "past a 8-byte": lambda x, y, z: asc.whole_reduce_max(x[1:], y, 64, 1, 1, 1, 8),
        "16 bytes past": lambda x, y, z: asc.block_reduce_max(x[4:], y, 1, 64, 1, 1, 8),
        "no multiple of 4": lambda x, y, z: gather_at(6, x, y, z),
        "8 bytes past": lambda x, y, z: gather_at(0, x, y[2:], z),
        "create_vec_index": lambda x, y, z: asc.create_vec_index(x[1:], 0, 20),
    },
    "out_of_bounds": {
        "[0:1025]": lambda x, y, z: asc.abs(x, z, 1, 17, UnaryRepeatParams(1, 1, 1, 8)),
        "reads byte 4,096": lambda x, y, z: gather_at(4096, x, y, z),
        "ends at 1024": lambda x, y, z: asc.reduce_max(x, y, z[1016:], 1024),
        "reduce_sum writes": lambda x, y, z: asc.reduce_sum(x, y, z, 64, 2**31 - 1, 0),
        "block_reduce_sum reads": lambda x, y, z: asc.block_reduce_sum(x, y, 255, 64, 0, 1, 65535),
    },
    "buffer_overflow": {"as scratch": select_under_a_full_ub},
}
# fmt: on


@pytest.mark.parametrize(("kind", "words"), [(k, w) for k in REFUSED for w in REFUSED[k]])
def test_a_broken_rule_is_a_finding_at_the_callers_line(kind, words):
    finding = launch(REFUSED[kind][words], auto_sync=True).findings[0]
    assert finding.kind == kind
    assert words in finding.message
    assert finding.sites[-1].file == __file__


def test_select_allows_a_buffer_at_the_top_of_ub_that_holds_nothing():
    assert not launch(lambda *tensors: select_under_a_full_ub(*tensors, False)).findings


def test_no_count_mask_or_repeat_does_nothing():
    def body(x, y, z):
        asc.add(x, y, z, 0)
        asc.reduce_sum(x, y, z, 0)
        asc.gather(x, y, as_(z, "uint32"), 0, 0)
        asc.select(x, as_(z, "uint8"), y, y, TENSORS, 0)
        for mask, repeats in ((0, 3), ([0, 0], 3), (64, 0)):
            asc.add(x, y, z, mask, repeats, BINARY)
            asc.reduce_max(x, y, z, mask, repeats, 8)
            asc.whole_reduce_max(x, y, mask, repeats, 1, 1, 8)
            asc.block_reduce_sum(x, y, repeats, mask, 1, 1, 8)

    run = launch(body, filled=False)
    assert not run.findings
    assert not any(op.reads or op.writes for op in run.ops)


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize(("second", "found"), [(ODD, []), ([ODD[0] | 1 << 62, 0], ["race"])])
def test_interleaved_lanes_do_not_race(second, found, values):
    def body(x, y, z):
        asc.duplicate(x, 1, EVEN, 3, 2, 17)
        asc.duplicate(x, 2, second, 3, 2, 17)

    assert kinds(body, values=values) == found


@pytest.mark.parametrize(("mask", "found"), [(20, []), (21, ["uninitialised"])])
def test_gaps_and_lanes_that_are_off_are_neither_read_nor_written(mask, found):
    def body(x, y, z):
        asc.duplicate(x, 1, 20, 5, 1, 3)
        barrier()
        asc.whole_reduce_sum(y, x, mask, 5, 1, 1, 3)

    assert kinds(body, filled=False) == found


@pytest.mark.parametrize(
    ("byte", "found"), [(0, []), (32, ["uninitialised"]), (64, ["race"]), (96, ["race"])]
)
def test_gather_is_checked_on_the_bytes_that_its_offsets_name(byte, found):
    def body(x, y, z):
        asc.duplicate(as_(z, "uint32"), byte, 8)
        asc.duplicate(y, 1, 8)
        asc.duplicate(y[24:], 1, 8)
        barrier()
        asc.duplicate(y[16:], 1, 8)
        asc.gather(x, y, as_(z, "uint32"), 0, 8)
        asc.duplicate(y[24:], 2, 8)

    assert kinds(body, filled=False) == found


def test_a_parked_gather_reads_its_offsets_when_it_runs():
    @asc.jit
    def kernel(offsets: asc.GlobalAddress, seen):
        gm, x = asc.GlobalTensor(), asc.LocalTensor(asc.int32, tile_size=64)
        gm.set_global_buffer(offsets)
        asc.create_vec_index(x, 100, 16)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.gather(x[32:], x, as_(x[16:], "uint32"), 0, 8)
        asc.data_copy(as_(x[16:], "uint32"), gm, 8)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        seen.append(x.get_value(32))

    seen = []
    assert not kernel[1](np.full(8, 44, np.uint32), seen).findings
    assert seen == [111]


def test_select_needs_no_barrier_before_it():
    def body(x, y, z):
        asc.compare_scalar(as_(z, "uint8"), y, 0, CMPMODE.LT, 64)
        asc.select(x, as_(z, "uint8"), y, y, TENSORS, 64)

    assert kinds(body) == []


def test_without_values_only_the_written_lanes_are_unknown():
    seen = []

    def body(x, y, z):
        x.set_value(0, 5)
        x.set_value(1, 5)
        asc.duplicate(x, 1, ODD, 1, 1, 8)
        seen.extend(repr(x.get_value(i)) for i in (0, 1))

    launch(body, values=False, auto_sync=True)
    assert seen == ["5.0", "<not computed>"]


@pytest.mark.parametrize(
    ("body", "cycles"),  # for each repeat, from Ascend/mskpp
    [
        (lambda x, y, z: asc.add(x, y, z, 1, 10, BINARY), 2),
        (lambda x, y, z: asc.add(x, y, z, 9 * 64 + 1), 2),
        (lambda x, y, z: asc.exp(as_(x, "half"), as_(y, "half"), 1, 10, UNARY), 4),
        (lambda x, y, z: asc.brcb(x, y, 10, asc.BrcbRepeatParams()), 1),
        (lambda x, y, z: asc.gather(x, y, as_(z, "uint32"), 0, 640), 12),
        (lambda x, y, z: asc.whole_reduce_max(x, y, 64, 10, 1, 1, 8), 7),
        (lambda x, y, z: asc.block_reduce_max(x, y, 10, 64, 1, 1, 8), 1),
    ],
)
def test_a_repeat_costs_the_same_however_few_lanes_are_on(body, cycles):
    run = launch(body)
    assert run.event(-1).op.busy == run.chip.costs.vector_start_cycles + 10 * cycles


def test_a_gather_that_is_overtaken_in_a_replay_reads_the_later_table():
    @asc.jit
    def kernel(table: asc.GlobalAddress, z: asc.GlobalAddress):
        gm, x = asc.GlobalTensor(), asc.LocalTensor(asc.int32, tile_size=64)
        asc.duplicate(x, 0, 16)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.gather(x[32:], x, as_(x[8:], "uint32"), 0, 8)
        gm.set_global_buffer(table)
        asc.data_copy(x, gm, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        gm.set_global_buffer(z)
        asc.data_copy(gm, x[32:], 8)

    run = av.launch(kernel, 1, np.full(8, 7, np.int32), np.ones(8, np.int32), strict=False)
    assert [finding.kind for finding in run.findings] == ["race"]
    assert (run.array("z")[0], replay(run).replayed.array("z")[0]) == (0, 7)


def test_two_full_mask_words_mean_all_lanes_of_float32():
    def reading(count):
        def body(x, y, z):
            asc.duplicate(x, 1.0, [2**64 - 1] * 2, 1, 1, 8)
            barrier()
            asc.reduce_max(y, x, z, count)

        return kinds(body, filled=False)

    assert (reading(64), reading(65)) == ([], ["uninitialised"])
