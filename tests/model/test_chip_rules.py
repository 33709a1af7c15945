"""The rules of the vendor's pages: each is broken once, and kept once."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc

E, AT, PIPE, TYPE = asc.HardEvent, asc.TPosition, asc.PipeID, asc.KernelType
F16, F32 = asc.float16, asc.float32


def in_gm(address, size=None):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address, size)
    return tensor


def in_ub(dtype=F32, byte=0, count=256):
    return asc.LocalTensor(dtype, AT.VECCALC, byte, count)


def launch(body, *arguments, blocks=1, kernel_type=None, **options):
    kernel = asc.jit(body, kernel_type=kernel_type)
    return av.launch(kernel, blocks, *arguments, strict=False, **options)


def kinds(*arguments, **options):
    return [finding.kind for finding in launch(*arguments, **options).findings]


def drain():
    asc.pipe_barrier(PIPE.PIPE_ALL)


def transformed(step, x):
    """x after `step` has worked on it in UB, and the kinds of finding."""

    def kernel(x, z):
        tile = in_ub(x.dtype, 0, size)
        asc.data_copy(tile, in_gm(x), size)
        drain()
        step(tile)
        drain()
        asc.data_copy(in_gm(z), tile, size)

    size, z = x.size, np.zeros_like(x)
    return z, kinds(kernel, x, z)


@pytest.mark.parametrize(
    ("call", "inputs", "published"),
    [  # hicann/asc-devkit, the examples of Reciprocal.md and Rsqrt.md
        (asc.reciprocal, [-7.152, -7.24, 1.771, -1.339], [-0.1396, -0.1382, 0.5645, -0.748]),
        (asc.rsqrt, [0.8335, 2.2, 2.672, 2.312], [1.094, 0.676, 0.6113, 0.6562]),
    ],
)
def test_estimates_give_the_published_examples(call, inputs, published):
    z, found = transformed(lambda t: call(t, t, 16), np.tile(np.float16(inputs), 4))
    assert (z[:4].tolist(), found) == (np.float16(published).tolist(), [])


@pytest.mark.parametrize(("call", "power"), [(asc.reciprocal, -1), (asc.rsqrt, -0.5)])
def test_estimates_are_good_to_nine_bits_and_no_better(call, power):
    x = np.exp(np.random.default_rng(0).uniform(-60, 60, 4096)).astype(np.float32)
    x[:2] = 0, np.inf
    z, _ = transformed(lambda t: call(t, t, 4096), x)
    assert z[:2].tolist() == [np.inf, 0]
    assert 1e-3 < np.abs(z[2:] / x[2:].astype(float) ** power - 1).max() < 2**-8


def test_a_global_tensor_has_the_size_that_it_was_given():
    def kernel(x):
        tensors = in_gm(x), in_gm(x, 40), in_gm(x, 40)[8:], in_gm(x, 100)
        sizes.extend(tensor.get_size() for tensor in tensors)

    sizes = []
    run = launch(kernel, np.zeros(64, np.float32))
    assert (sizes, run.findings) == ([0, 40, 32, 100], [])
    (note,) = run.notes
    assert "a size of 100, but x has only 64" in note.message


@pytest.mark.parametrize(("index", "found"), [(-1, ["out_of_bounds"]), (0, []), (7, [])])
def test_a_sized_tensor_has_a_start_too(index, found):
    def kernel(x):
        in_gm(x + 16, 8).get_value(index)

    assert kinds(kernel, np.zeros(64, np.float32)) == found


def padded(params, stored=16):
    def kernel(x, z):
        tile = in_ub(F16)
        asc.data_copy_pad(tile, in_gm(x), asc.DataCopyParams(1, 20), params)
        drain()
        asc.data_copy_pad(in_gm(z), tile, asc.DataCopyParams(1, 2 * stored))

    z = np.zeros(16, np.float16)
    return z, kinds(kernel, np.ones(10, np.float16), z)


def test_the_short_form_pads_with_bits_and_the_long_form_with_a_number():
    assert padded(asc.DataCopyPadParams(True, 0, 6, 0x4000))[0][-1] == 2
    assert padded(asc.DataCopyPadExtParams(F16, True, 0, 6, 0x4000))[0][-1] == 0x4000
    assert padded(asc.DataCopyPadParams(True, 0, 6, 1.5))[1] == ["bad_argument"]


def test_padding_that_is_not_filled_is_no_data():
    unfilled = asc.DataCopyPadExtParams(F16, False, 0, 6)
    assert padded(unfilled, stored=11)[1] == ["uninitialised"]
    assert padded(unfilled, stored=10)[1] == []


@pytest.mark.parametrize(
    ("step", "found"),
    [
        (lambda t: asc.adds(t[8:], t, 1.0, 64), ["bad_argument"]),
        (lambda t: asc.adds(t, t[8:], 1.0, 64), ["bad_argument"]),
        (lambda t: asc.data_copy(t[8:], t, 64), ["bad_argument"]),
        (lambda t: asc.adds(t, t[64:], 1.0, 128), []),
        (lambda t: asc.add(t, t, t[8:], 8), []),
        (lambda t: asc.cast(t.reinterpret_cast(F16), t, asc.RoundMode.CAST_NONE, 128), []),
        (lambda t: asc.whole_reduce_sum(t, t, 64, 2, 1, 1, 8), []),
    ],
)
def test_overlap_within_a_repeat(step, found):
    assert transformed(step, np.ones(256, np.float32))[1] == found


@pytest.mark.parametrize(
    ("event", "work", "depth"),
    [
        (E.MTE2_V, lambda x: asc.duplicate(in_ub(), 1.0, 8), 64),
        (E.V_MTE2, lambda x: asc.pipe_barrier(PIPE.PIPE_MTE2), 16),
    ],
)
def test_a_pipe_queues_only_so_much_behind_a_wait(event, work, depth):
    def kernel(x, count):
        asc.wait_flag(event, 0)
        for _ in range(count):
            work(x)
        asc.set_flag(event, 0)

    assert kinds(kernel, np.zeros(8, np.float32), depth) == []
    (hang,) = launch(kernel, np.zeros(8, np.float32), depth + 1).findings
    assert f"can queue only {depth} instructions" in hang.message


@pytest.mark.parametrize(("between", "found"), [(drain, {"hang"}), (lambda: None, set())])
def test_a_second_set_holds_up_a_barrier_on_all_pipes(between, found):
    def kernel():
        for call in asc.set_flag, asc.set_flag, lambda _: between(), asc.wait_flag, asc.wait_flag:
            call(E.V_MTE2)

    assert set(kinds(kernel)) == {"double_set", *found}


def flag_among_vectors(flag):
    asc.cross_core_set_flag(flag, 0, PIPE.PIPE_MTE3)
    asc.cross_core_wait_flag(flag, 0, PIPE.PIPE_S)


@pytest.mark.parametrize("body", [lambda: asc.sync_all(), lambda: flag_among_vectors(0)])
def test_cores_can_wait_for_each_other_only_in_a_mix_type(body):
    (finding,) = launch(body, blocks=2, kernel_type=TYPE.AIV_ONLY).findings
    assert "KernelType.MIX_AIV_1_0" in finding.remedy
    assert kinds(body, blocks=2, kernel_type=TYPE.MIX_AIV_1_0) == []


@pytest.mark.parametrize("flag", range(10, 16))
@pytest.mark.parametrize(("is_aiv_only", "taken"), [(True, [14]), (False, [11, 12, 13])])
def test_sync_all_takes_its_own_flags(flag, is_aiv_only, taken):
    def kernel():
        asc.sync_all(is_aiv_only=is_aiv_only)
        flag_among_vectors(flag)

    found = kinds(kernel, blocks=2, kernel_type=TYPE.MIX_AIC_1_2)
    assert found == (["bad_argument"] if flag in taken else [])


@pytest.mark.parametrize(
    ("second_pipe", "works_between", "found"),
    [(PIPE.PIPE_V, True, ["race"]), (PIPE.PIPE_V, False, []), (PIPE.PIPE_MTE3, True, [])],
)
def test_sets_of_one_flag_on_two_pipes_have_no_order(second_pipe, works_between, found):
    def kernel():
        asc.cross_core_set_flag(0, 0, PIPE.PIPE_MTE3)
        asc.cross_core_set_flag(0, 0, second_pipe)
        asc.cross_core_wait_flag(0, 0, PIPE.PIPE_S)
        if works_between:
            asc.duplicate(in_ub(), 0.0, 8)
        asc.cross_core_wait_flag(0, 0, PIPE.PIPE_S)

    assert kinds(kernel, blocks=2) == found


@pytest.mark.parametrize("position", [AT.A1, AT.A2, AT.CO1])
def test_the_scalar_unit_reaches_only_ub(position):
    (finding,) = launch(
        lambda: asc.LocalTensor(F32, position, 0, 256).get_value(0), kernel_type=TYPE.AIC_ONLY
    ).findings
    assert "the scalar unit reaches only UB" in finding.message


@pytest.mark.parametrize(
    ("matrices", "column_stride", "row_stride", "matrix_stride", "collides"),
    [
        (1, 31, 1, 0, True),
        (1, 32, 1, 0, False),
        (1, 1, 2, 0, False),
        (1, 2, 2, 0, True),
        (2, 32, 1, 1024, False),
        (2, 32, 1, 1008, True),
    ],
)
def test_fractals_may_not_land_on_each_other(
    matrices, column_stride, row_stride, matrix_stride, collides
):
    def kernel(x):
        cut = asc.Nd2NzParams(matrices, 32, 32, 0, 32, column_stride, row_stride, matrix_stride)
        asc.data_copy(asc.LocalTensor(F16, AT.A1, 0, 4096), in_gm(x), cut)

    found = kinds(kernel, np.ones(1024, np.float16), kernel_type=TYPE.AIC_ONLY)
    assert ("bad_argument" in found) == collides


@pytest.mark.parametrize("values", [True, False])
def test_a_gathers_table_is_checked_with_and_without_values(values):
    def kernel(x, is_ordered):
        table, offsets, picked = in_ub(), in_ub(asc.uint32, 1024, 8), in_ub(F32, 2048)
        asc.duplicate(offsets, 4 * 200, 8)
        asc.data_copy(table, in_gm(x), 256)
        drain()
        asc.gather(picked, table, offsets, 0, 8)
        if is_ordered:
            drain()
        asc.data_copy(table[200:], in_gm(x), 8)

    x = np.ones(256, np.float32)
    assert [kinds(kernel, x, each, values=values) for each in (False, True)] == [["race"], []]


def test_a_mixed_kernel_needs_vector_cores_too():
    chip = av.load_chip(vector_cores=8)
    fits, too_many = (
        launch(lambda: asc.sync_all(), blocks=blocks, kernel_type=TYPE.MIX_AIC_1_2, chip=chip)
        for blocks in (4, 5)
    )
    assert fits.findings == []
    assert "The chip runs 4 of the 5 blocks at a time" in too_many.findings[0].message
    with pytest.raises(ValueError, match="needs 2 vector cores, and the chip has 1"):
        launch(drain, kernel_type=TYPE.MIX_AIC_1_2, chip=av.load_chip(vector_cores=1))


def test_an_l2_hint_holds_for_its_own_tensor():
    def kernel(x):
        cached, uncached = in_gm(x), in_gm(x)
        uncached.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
        for source in cached, cached, uncached:
            asc.data_copy(in_ub(), source[0:], 256)
            drain()

    run = launch(kernel, np.ones(256, np.float32))
    assert (run.hbm_bytes, run.l2_bytes) == (2048, 1024)


def test_a_relaunch_refuses_a_large_input_that_has_changed():
    x = np.ones(5 << 20, np.float32)
    run = launch(lambda x: in_gm(x).get_value(0), x)
    assert run.relaunch().array("x")[77] == 1
    x[77] = 2
    with pytest.raises(ValueError, match="x has changed since the launch"):
        run.relaunch()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda: asc.HardEvent.MTE2_VV, "no such name as HardEvent.MTE2_VV. Did you mean MTE2_V?"),
        (lambda: asc.data_cpy, "no such name as asc.data_cpy. Did you mean data_copy?"),
        (lambda: asc.TPipe().init_bufer, "TPipe.init_bufer. Did you mean init_buffer?"),
        (lambda: asc.MmadParams(kk=1), "MmadParams has no argument kk."),
        (lambda: asc.exp(in_ub(), in_ub(), cuont=8), "no argument cuont. Did you mean count?"),
        (lambda: asc.bitwise_and(*[in_ub(asc.int32)] * 3, 8), "reinterpret_cast(asc.uint16)"),
        (lambda: asc.duplicate(in_ub(), 0, [1, 1], 1, 1, 8), "Make the second word 0"),
    ],
)
def test_a_mistake_is_named_on_its_own_line(body, words):
    (finding,) = launch(body).findings
    assert words in f"{finding.message} {finding.remedy}"
    assert [site.line for site in finding.sites] == [body.__code__.co_firstlineno]


@pytest.mark.parametrize(
    "body",
    [
        lambda: asc.HardEvent.V_V,
        lambda: asc.set_load_data_boundary,
        lambda: asc.MmadParams(en_winograd_a=True),
    ],
)
def test_a_real_name_is_never_called_a_mistake(body):
    with pytest.raises(av.NotModelled):
        launch(body)


FLAG_ID = 0


def order_with_a_constant(event):
    asc.set_flag(event, FLAG_ID)
    asc.wait_flag(event, int(FLAG_ID))


def test_a_flag_helper_is_known_by_its_calls_and_not_by_its_names():
    def kernel():
        order_with_a_constant(E.V_MTE2)
        order_with_a_constant(E.V_MTE2)

    assert [point.site.function for point in launch(kernel).sync_points] == ["kernel"] * 4


def test_following_a_remedy_word_for_word_cures_a_race_in_a_loop():
    def kernel(x, z, cure):
        tile = in_ub()
        for start in range(0, 1024, 256):
            exec(cure)
            asc.data_copy(tile, in_gm(x)[start:], 256)
            order_with_a_constant(E.MTE2_MTE3)
            asc.data_copy(in_gm(z)[start:], tile, 256)

    arrays = np.ones(1024, np.float32), np.zeros(1024, np.float32)
    (race,) = launch(kernel, *arrays, "").findings
    place, calls = race.remedy.removesuffix(".").split(": ")
    assert place.endswith(f"directly before line {kernel.__code__.co_firstlineno + 4}")
    assert kinds(kernel, *arrays, calls.replace(" and then ", "; ")) == []


@pytest.mark.parametrize("first", ["add", "max", "min"])
@pytest.mark.parametrize("second", ["add", "max", "min"])
def test_atomic_stores_race_only_if_their_kinds_differ(first, second):
    def body(z):
        tile = in_ub()
        asc.duplicate(tile, 1, 8)
        asc.pipe_barrier(PIPE.PIPE_ALL)
        getattr(asc, f"set_atomic_{(first, second)[asc.get_block_idx()]}")(F32)
        asc.data_copy(in_gm(z), tile, 8)
        asc.set_atomic_none()

    assert kinds(body, np.zeros(8, np.float32), blocks=2) == ([] if first == second else ["race"])
