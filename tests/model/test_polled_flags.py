"""A barrier made by hand from flags in GM: a right one passes, and each wrong one is a race."""

import numpy as np
import pytest
from kernels import F32, VECIN, gm, order

import ascendviz as av
from ascendviz import asc

ROW = 8  # one block of float32


@asc.jit
def pass_rows_round(rows, flags, z, fault=None, unwatched=None):
    """Each core stores a row, waits for all the flags, and then copies all the rows."""
    rows_gm, flags_gm, z_gm = gm(rows), gm(flags), gm(z)
    core, cores = asc.get_block_idx(), asc.get_block_num()
    mine, zeros = asc.LocalTensor(F32, VECIN, 0, ROW), asc.LocalTensor(F32, VECIN, 512, ROW)
    seen, all_rows = (asc.LocalTensor(F32, VECIN, at, cores * ROW) for at in (1024, 2048))
    asc.duplicate(mine, core + 1, ROW)
    asc.duplicate(zeros, 0, ROW)
    order("V_MTE3")
    if fault == "clears a flag first":
        asc.data_copy(flags_gm[(core + 1) % cores * ROW :], zeros, ROW)
    asc.data_copy(rows_gm[core * ROW :], mine, ROW)
    if fault != "flag overtakes row":
        order("MTE3_S")
    asc.data_copy(flags_gm[core * ROW :], mine, ROW)
    order("MTE3_MTE2")
    while True:
        if fault == "loads rows before flags":
            asc.data_copy(all_rows, rows_gm, cores * ROW)
        asc.data_copy(seen, flags_gm, cores * ROW)
        order("MTE2_S")
        missing = 0
        for other in range(cores):
            if other != unwatched:
                missing += seen.get_value(other * ROW) == 0
        order("S_MTE2")
        if not missing:
            break
    if fault != "loads rows before flags":
        asc.data_copy(all_rows, rows_gm, cores * ROW)
    order("MTE2_MTE3")
    asc.data_copy(z_gm[core * cores * ROW :], all_rows, cores * ROW)
    if fault == "clears its flag after" and core == 0:
        asc.data_copy(flags_gm, zeros, ROW)


def launch(cores, *faults):
    rows, flags = np.zeros((2, cores, ROW), np.float32)
    z = np.zeros((cores, cores, ROW), np.float32)
    return av.launch(pass_rows_round, cores, rows, flags, z, *faults, strict=False), z


def races_on(name, run):
    return [f for f in run.findings if f.kind == "race" and f" {name}[" in f.message]


@pytest.mark.parametrize("cores", [2, 3, 8])
def test_a_right_barrier_has_no_finding(cores):
    run, z = launch(cores)
    assert not run.findings
    assert (z == np.arange(1, cores + 1)[:, None]).all()
    assert str(av.explain(run))


@pytest.mark.parametrize("unwatched", range(4))
def test_a_flag_that_the_loop_does_not_read_orders_nothing(unwatched):
    assert races_on("rows", launch(4, None, unwatched)[0])


@pytest.mark.parametrize("cores", [2, 5])
@pytest.mark.parametrize(
    ("fault", "array"),
    [
        ("flag overtakes row", "rows"),
        ("loads rows before flags", "rows"),
        ("clears a flag first", "flags"),
        ("clears its flag after", "flags"),
    ],
)
def test_a_wrong_barrier_is_a_race(fault, array, cores):
    assert races_on(array, launch(cores, fault)[0])
