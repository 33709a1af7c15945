"""Filling tensors, reusing memory, and the synchronisation that pyasc inserts."""

import numpy as np
import pytest
from kernels import F32, VECIN, VECOUT, faults, gm, in_ub, order, run_body

import ascendviz as av
from ascendviz import asc

VECCALC = asc.TPosition.VECCALC


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize("size", [0, 3, 2041, 40_001])
@pytest.mark.parametrize("fill", [asc.init_output, asc.init_global_memory])
def test_filling_gm(fill, size, values):
    @asc.jit
    def kernel(z):
        asc.TPipe()
        fill(gm(z)[1:], size, 2.5)
        fill(gm(z)[size + 2 :], 1, 7)

    z = np.zeros(size + 4, "f4")
    assert not av.launch(kernel, 1, z, values=values).findings
    assert not values or z.tolist() == [0, *[2.5] * size, 0, 7, 0]


@pytest.mark.parametrize(("waits", "expected"), [(False, ["race"]), (True, [])])
def test_a_fill_uses_the_ub_that_a_later_buffer_gets(waits, expected):
    def body(x, z, _):
        pipe, buffer = asc.TPipe(), asc.TBuf(VECCALC)
        asc.init_output(z, 64)
        pipe.init_buffer(buffer, 256)
        if waits:
            order("MTE3_MTE2")
        asc.data_copy(buffer.get(F32), x, 64)

    assert faults(run_body(body)) == expected


@pytest.mark.parametrize("count", [1, 8, 9, 70, 300])
@pytest.mark.parametrize("dtype", ["f2", "f4", "i2", "i4"])
def test_arith_progression(dtype, count):
    z = np.zeros(320, dtype)
    for values in (False, True):
        body = lambda z: asc.arith_progression(z, 5, -3, count)  # noqa: E731
        assert not faults(in_ub(body, z, values=values, auto_sync=False))
    assert z[:count].tolist() == [5 - 3 * i for i in range(count)]
    assert not z[count + 32 // z.itemsize :].any()


def through(queue, x, z, calculates=False):
    tile = queue.alloc_tensor(F32)
    asc.data_copy(tile, x, 64)
    queue.enque(tile)
    tile = queue.deque(F32)
    if calculates:
        asc.abs(tile, tile, 64)
    else:
        asc.data_copy(z, tile, 64)
    queue.free_tensor(tile)


@pytest.mark.parametrize(("calculates", "expected"), [(False, []), (True, ["race"])])
def test_a_queue_at_veccalc_orders_only_a_load_and_a_store(calculates, expected):
    def body(x, z, _):
        queue = asc.TQue(VECCALC, 1)
        asc.TPipe().init_buffer(queue, 1, 256)
        through(queue, x, z, calculates)

    assert faults(run_body(body)) == expected


def test_reset_gives_back_memory_flags_and_settings():
    def body(x, z, _):
        pipe, queue = asc.TPipe(), asc.TQueBind(VECIN, VECOUT, 1)
        for part in range(9):
            pipe.init_buffer(queue, 1, 150_000)
            pipe.alloc_event_id(asc.HardEvent.MTE3_MTE2)
            through(queue, x[64 * part :], z[64 * part :])
            asc.set_mask_count()
            pipe.reset()

    assert not run_body(body, size=9 * 64).findings


def test_reset_is_no_barrier():
    def body(x, z, _):
        pipe, first, second = asc.TPipe(), asc.TBuf(VECCALC), asc.TBuf(VECCALC)
        pipe.init_buffer(first, 256)
        asc.duplicate(first.get(F32), 1, 64)
        pipe.reset()
        pipe.init_buffer(second, 256)
        asc.data_copy(second.get(F32), x, 64)

    assert faults(run_body(body)) == ["race"]


def loaded(x):
    tile = asc.LocalTensorAuto(F32, (8, 8))
    asc.data_copy(tile, x, 64)
    return tile


def automatic(x, z):
    for start in range(0, 192, 64):
        first, second = loaded(gm(x)[start:]), loaded(gm(x))
        total, result = asc.LocalTensorAuto(F32, 64), asc.LocalTensorAuto(F32, 64)
        asc.add(total, first, second, 64)
        asc.adds(result, total, first.get_value(1), 64)
        asc.data_copy(gm(z)[start:], result, 64)


def with_bare_queues(x, z):
    pipe, inputs, outputs = asc.TPipe(), asc.TQue(VECIN, 1), asc.TQue(VECOUT, 1)
    pipe.init_buffer(inputs, 1, 256)
    pipe.init_buffer(outputs, 1, 256)
    for start in range(0, 192, 64):
        tile, result = inputs.alloc_tensor(F32), outputs.alloc_tensor(F32)
        asc.data_copy(tile, gm(x)[start:], 64)
        asc.abs(result, tile, 64)
        asc.data_copy(gm(z)[start:], result, 64)
        inputs.free_tensor(tile)
        outputs.free_tensor(result)


def with_own_flags(x, z):
    tile = asc.LocalTensor(F32, VECIN, 0, 64)
    asc.data_copy(tile, gm(x), 64)
    order("MTE2_MTE3")
    asc.data_copy(gm(z), tile, 64)


def loaded_and_stored(x, z):
    asc.data_copy(gm(z), loaded(gm(x)), 64)


def test_automatic_tensors_need_no_flags():
    x, z = np.random.default_rng(0).random((2, 3, 64), np.float32)
    run = av.launch(asc.jit(automatic), 1, x, z, auto_sync=False)
    assert not run.findings
    np.testing.assert_array_equal(z, x + x[0] + x[:, 1:2])


@pytest.mark.parametrize(
    ("kernel", "insert_sync", "expected"),
    [
        (automatic, False, {"race"}),
        (with_bare_queues, None, {"race"}),
        (with_bare_queues, True, set()),
        (with_own_flags, None, set()),
        (with_own_flags, True, {"race"}),  # pyasc removes them
        (loaded_and_stored, True, {"race"}),
    ],
)
def test_insert_sync_orders_what_pyasc_orders(kernel, insert_sync, expected):
    arrays = np.ones((2, 192), "f4")
    run = av.launch(asc.jit(kernel, insert_sync=insert_sync), 1, *arrays, strict=False)
    assert set(faults(run)) == expected


def test_each_core_has_its_own_shape_label():
    seen = []

    def body(x, z, tile):
        seen.append(asc.get_shape_size(tile.get_shape_info()))
        tile.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, [4, 2 + asc.get_block_idx()])))
        seen.append(tile.get_shape_info().shape(1))

    run_body(body, blocks=2)
    assert seen == [1, 2, 1, 3]


@pytest.mark.parametrize(
    ("second", "expected"), [("VECOUT GM", []), ("GM VECIN", ["queue_misuse"])]
)
def test_one_buffer_through_three_pipes(second, expected):
    def body(x, z, _):
        queue, at = asc.TQueBind(VECIN, VECOUT, 1), asc.TPosition
        asc.TPipe().init_buffer(queue, 1, 256)
        for start in (0, 64):
            tile = queue.alloc_tensor(F32)
            asc.data_copy(tile, x[start:], 64)
            queue.enque(tile, at.GM, VECIN)
            asc.abs(tile, queue.deque(F32, at.GM, VECIN), 64)
            queue.enque(tile, VECOUT, at.GM)
            asc.data_copy(z[start:], queue.deque(F32, *(at[n] for n in second.split())), 64)
            queue.free_tensor(tile)

    assert faults(run_body(body, size=128)) == expected


@pytest.mark.parametrize(
    ("position", "writes", "expected"),
    [(VECOUT, False, []), (VECOUT, True, ["queue_misuse"]), (VECIN, False, ["queue_misuse"])],
)
def test_the_pipe_that_fills_a_tensor_may_read_it_after_it_is_freed(position, writes, expected):
    def body(x, z, _):
        queue, other = asc.TQue(position, 1), asc.LocalTensor(F32, VECCALC, 1024, 64)
        asc.TPipe().init_buffer(queue, 1, 256)
        tile = queue.alloc_tensor(F32)
        asc.duplicate(tile, 1, 64)
        queue.free_tensor(tile)
        asc.abs(tile if writes else other, tile, 64)

    assert faults(run_body(body)) == expected
