"""The roofline, against counts made by hand."""

import numpy as np
import pytest
from cube_kernels import AT, altered, matmul, operands, tensors
from kernels import order

import ascendviz as av
from ascendviz import asc
from ascendviz.views.roofline import flops, roofline


def test_the_roofline_places_runs_by_their_own_counts():
    @asc.jit
    def squares(x):
        ub = asc.LocalTensor(asc.float32, AT.VECIN, 0, 256)
        asc.data_copy(ub, *tensors(x), 256)
        order("MTE2_V")
        asc.duplicate(ub, 1, 8)
        asc.mul(ub, ub, ub, 200)
        asc.adds(ub, ub, 1, 10, 3, asc.UnaryRepeatParams())

    m, n, k = shape = 20, 300, 70
    a, b, want = operands(shape)
    runs = {"cube": matmul[1](a, b, want.astype(np.float32), shape)}
    runs["vector"] = squares[2](np.ones(256, np.float32))
    work, moved = [2 * m * n * k, 2 * 230], [2 * a.nbytes + b.nbytes + 4 * m * n, 2048]
    assert [flops(run) for run in runs.values()] == work
    speeds = np.divide(work, [run.duration_us * 1e6 for run in runs.values()])
    axes = roofline(runs).axes[0]
    np.testing.assert_allclose(axes.lines[-1].get_data(), [np.divide(work, moved), speeds])
    assert "cube: 364 TFLOPS" in [text.get_text() for text in axes.texts]
    assert roofline(runs["vector"]).title.startswith("squares reaches")
    with pytest.raises(ValueError, match="on one chip"):
        roofline({**runs, "other": runs["cube"].relaunch(chip=av.load_chip("910B4"))})
    with pytest.raises(ValueError, match="do arithmetic"):
        roofline(altered("data_copy"))
