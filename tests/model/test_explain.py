"""`explain` on kernels whose cores wait for one another."""

import pytest

import ascendviz as av
from ascendviz.ops import online_max_sum as op


@pytest.mark.parametrize(("k", "bound", "core"), [(2048, "MTE2", "cube"), (64, "V", "vector")])
def test_a_mixed_kernel_is_explained_on_the_core_that_is_the_bound(k, bound, core):
    case = op.example(m=128, k=k, n=6 * 256, return_logits=False, values=False)
    _, run = op.simulate(**case, chip=av.load_chip(cube_cores=1, vector_cores=2), values=False)
    why = av.explain(run)
    assert run.core_ends_us.argmax() in run.roster.vectors
    assert next(iter(why.path_us)) == max(why.busy, key=why.busy.get) == bound
    assert f"Busy, on {core} core" in repr(why)
    assert sum(why.path_us.values()) == pytest.approx(run.duration_us)
