"""Unwritten lanes may be calculated on. They may not reach GM, a reduction or the scalar unit."""

import random

import numpy as np
import pytest
from test_chip_rules import F16, F32, drain, in_gm, in_ub, launch

from ascendviz import asc

LANES = 128


def load_some(tile, x, count):
    asc.data_copy(tile, in_gm(x), count)
    drain()


SINKS = {
    "data_copy_pad": lambda t, z, n: asc.data_copy_pad(in_gm(z), t, asc.DataCopyParams(1, 4 * n)),
    "reduce_max": lambda t, z, n: asc.reduce_max(in_ub(F32, 8192), t, in_ub(F32, 9216), n),
    "get_value": lambda t, z, n: t.get_value(n - 1),
}


@pytest.mark.parametrize("values", [True, False])
@pytest.mark.parametrize("sink", SINKS)
def test_a_tail_is_reported_only_where_it_is_used(sink, values):
    def kernel(x, z, used):
        tile, half, bits = in_ub(), in_ub(F16, 1024), in_ub(asc.uint8, 2048)
        load_some(tile, x, 40)
        asc.exp(tile, tile, LANES)
        asc.compare_scalar(bits, tile, 0.0, asc.CMPMODE.GT, LANES)
        asc.select(tile, bits, tile, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, LANES)
        asc.cast(half, tile, asc.RoundMode.CAST_NONE, LANES)
        asc.cast(tile, half, asc.RoundMode.CAST_NONE, LANES)
        drain()
        SINKS[sink](tile, z, used)

    arrays = np.ones(LANES, np.float32), np.zeros(LANES, np.float32)
    assert launch(kernel, *arrays, 40, values=values).findings == []
    (finding,) = launch(kernel, *arrays, 41, values=values).findings
    assert finding.message.startswith("exp reads tile[40:128], which nothing has written")
    assert f"The leftovers there reach {sink} at" in finding.message


def random_steps(rng):
    """Calls on three tiles, and for each tile which elements hold data afterwards."""
    has_data, steps = np.zeros((3, LANES), bool), []
    for _ in range(rng.randint(1, 6)):
        dst, a, b = (rng.randrange(3) for _ in range(3))
        count, kind = rng.randint(1, LANES), rng.choice(["fill", "add", "add", "rows", "move"])
        if kind == "fill":
            steps.append(lambda t, d=dst, n=count: asc.duplicate(t[d], 1.0, n))
            has_data[dst, :count] = True
        elif kind == "add":
            steps.append(lambda t, d=dst, a=a, b=b, n=count: asc.add(t[d], t[a], t[b], n))
            has_data[dst, :count] = (has_data[a] & has_data[b])[:count]
        elif kind == "rows":
            on, strides = np.arange(LANES) % 64 < (count + 1) // 2, asc.UnaryRepeatParams()
            mask = (count + 1) // 2
            steps.append(lambda t, d=dst, a=a, m=mask, s=strides: asc.abs(t[d], t[a], m, 2, s))
            has_data[dst, on] = has_data[a, on]
        else:
            count = -(-count // 8) * 8
            steps.append(lambda t, d=dst, a=a, n=count: asc.data_copy(t[d], t[a], n))
            has_data[dst, :count] = has_data[a, :count]
    return steps, has_data


def test_marks_follow_the_data_as_a_plain_table_says():
    def kernel(steps, tile, index):
        tiles = [in_ub(F32, 1024 * n) for n in range(3)]
        for step in steps:
            step(tiles)
        tiles[tile].get_value(index)

    verdicts = []
    for seed in range(400):
        rng = random.Random(seed)
        steps, has_data = random_steps(rng)
        tile, index = rng.randrange(3), rng.randrange(LANES // 2)
        verdicts.append(not launch(kernel, steps, tile, index).findings)
        assert verdicts[-1] == has_data[tile, index], seed
    assert 40 < sum(verdicts) < 360
