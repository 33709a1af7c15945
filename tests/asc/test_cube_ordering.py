"""Order along the cube's path, and between the cores of a mixed launch."""

import numpy as np
import pytest
from cube_kernels import AT, CALLS, local, on_a_cube, tensors

import ascendviz as av
from ascendviz import asc


def through_queues(a, b, c, buffers):
    """Tile after tile of 16 x 16 x 16. Each queue's calls are on lines of their own."""
    pipe, (a_gm, b_gm, c_gm) = asc.TPipe(), tensors(a, b, c)
    a1, b1, a2, b2, co1 = (asc.TQue(AT[at], 1) for at in ("A1", "B1", "A2", "B2", "CO1"))
    for queue in a1, b1, a2, b2, co1:
        pipe.init_buffer(queue, buffers, 1024)
    for at in range(0, 5 * 256, 256):
        for gm, l1, l0 in (a_gm, a1, a2), (b_gm, b1, b2):
            staged = l1.alloc_tensor(asc.half)
            asc.data_copy(staged, gm[at:], CALLS["data_copy"][1])
            l1.enque(staged)
            staged = l1.deque(asc.half)
            moved = l0.alloc_tensor(asc.half)
            asc.load_data(moved, staged, asc.LoadData2DParams(if_transpose=l0 is b2))
            l0.enque(moved)
            l1.free_tensor(staged)
        left, right = a2.deque(asc.half), b2.deque(asc.half)
        total = co1.alloc_tensor(asc.float32)
        asc.mmad(total, left, right, CALLS["mmad"][1])
        co1.enque(total)
        a2.free_tensor(left)
        b2.free_tensor(right)
        total = co1.deque(asc.float32)
        asc.fixpipe(c_gm[at:], total, CALLS["fixpipe"][1])
        co1.free_tensor(total)


@pytest.mark.parametrize("buffers", [1, 2])
def test_queues_order_the_cube_path_and_each_of_their_waits_is_needed(buffers):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 5, 16, 16)).astype(np.float16)
    c = np.empty(a.shape, np.float32)
    run = on_a_cube(through_queues, a, b, c, buffers)
    assert not run.findings
    np.testing.assert_array_equal(c, a @ b)
    waits = {p.id.split()[1]: p.id for p in run.sync_points if p.id.startswith("wait_flag")}
    assert set(waits) == {"MTE2_MTE1", "MTE1_MTE2", "MTE1_M", "M_MTE1", "M_FIX", "FIX_M"}
    for wait in waits.values():
        assert "race" in {error.kind for error in run.relaunch(drop=[wait]).errors}, wait


@pytest.mark.parametrize(
    ("m", "n", "races"), [(48, 48, True), (32, 80, False), (63, 63, True), (64, 64, False)]
)
def test_only_mmads_of_under_ten_whole_fractals_need_a_barrier(m, n, races):
    def twice():
        a, b, total = local("A2"), local("B2"), local("CO1", asc.float32)
        for first in (True, False):
            asc.mmad(total, a, b, asc.MmadParams(m, n, 16, cmatrix_init_val=first))

    errors = on_a_cube(twice, strict=False).errors
    assert ["PIPE_M barrier" in error.remedy for error in errors] == [True] * races


def test_mixed_launch_numbers_its_cores():
    seen = []

    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def who():
        numbers = asc.get_block_idx(), asc.get_sub_block_idx(), asc.get_task_ratio()
        seen.append((asc.ascend_is_aic(), *numbers, asc.get_block_num()))

    run = who[2]()
    vectors = [(False, index, index % 2, 2, 2) for index in range(4)]
    assert sorted(seen) == [*vectors, (True, 0, 0, 1, 2), (True, 1, 0, 1, 2)]
    assert "2 cube cores and 4 vector cores" in repr(run)


@pytest.mark.parametrize(("sets", "answered", "overflows"), [(15, 0, 0), (16, 0, 1), (40, 1, 0)])
@pytest.mark.parametrize("cube_sends", [True, False])
def test_a_counter_overflows_whichever_core_python_runs_first(
    sets, answered, overflows, cube_sends
):
    @asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
    def stream():
        for _ in range(sets):
            if asc.ascend_is_aic() == cube_sends:
                asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_MTE2)
                if answered:
                    asc.cross_core_wait_flag(1, 2, asc.PipeID.PIPE_S)
            else:
                asc.cross_core_wait_flag(0, 2, asc.PipeID.PIPE_S)
                if answered:
                    asc.cross_core_set_flag(1, 2, asc.PipeID.PIPE_MTE2)

    findings = av.launch(stream, 1, strict=False).findings
    assert ["overflows" in finding.message for finding in findings] == [True] * overflows
