"""`line_costs` against the run's own totals, and against adding up its events one by one."""

from collections import Counter

import numpy as np
import pytest
from kernels import doubling, order, run_body

import ascendviz as av
from ascendviz import asc
from ascendviz.ops import online_max_sum


def mixed():
    return online_max_sum.simulate(**online_max_sum.example(m=32, k=64, n=512))[1]


@pytest.fixture(scope="module", params=[doubling, lambda: doubling(400_000, 48, 4096), mixed])
def run(request):
    return request.param()


def test_the_lines_add_up_to_the_runs_totals(run):
    costs, why = av.views.line_costs(run), av.explain(run)
    assert sum(line.count for line in costs.lines) == len(run.events)
    assert sum(line.gm_bytes for line in costs.lines) == run.bytes_read + run.bytes_written
    on_path = sum(line.path_us for line in costs.lines)
    assert on_path + costs.issuing_us + run.launch_us == pytest.approx(run.duration_us)
    assert 0 < costs.issuing_us <= why.path_us["S"] + 1e-9
    assert why.lines == costs.costliest


def test_each_line_is_the_sum_of_its_events(run):
    expected, got = Counter(), Counter()
    for event in map(run.event, range(len(run.events))):
        expected[event.site, "waiting" if event.sync_id else event.pipe] += (
            event.end_us - event.start_us
        )
        expected[event.site, "bytes"] += event.op.size_bytes
    for line in av.views.line_costs(run).lines:
        for name, amount in {"waiting": line.waiting_us, "bytes": line.size_bytes}.items():
            got[line.site, name] = amount
        got.update({(line.site, pipe): time for pipe, time in line.busy_us.items()})
    assert dict(+got) == pytest.approx(dict(+expected))


def test_the_line_that_was_made_slow_is_the_costliest():
    def body(x, z, ub):
        asc.data_copy(ub, x, 64)
        order("MTE2_V")
        for _ in range(200):
            asc.sqrt(ub, ub, 64)  # </table><script>
        order("V_MTE3")
        asc.data_copy(z, ub, 64)

    run = run_body(body)
    costs = av.views.line_costs(run)
    assert costs.costliest[0].site.text.startswith("asc.sqrt")
    assert f"Costliest lines: {costs.costliest[0].site} (" in repr(av.explain(run))
    assert "asc.sqrt" in repr(costs)
    html = costs.fragment()
    assert "<script>" not in html
    assert "range(" in html  # a line that issues nothing is shown too
    assert "costs.fragment" not in html  # but not one of the function around it


def test_runs_that_hang_or_do_nothing_are_shown():
    stuck = run_body(lambda x, z, ub: asc.wait_flag(asc.HardEvent.MTE2_V, 0))
    assert "does not finish" in av.views.line_costs(stuck).fragment()
    empty = av.launch(asc.jit(lambda x: None), 1, np.zeros(8, np.float32))
    assert av.views.line_costs(empty).lines == []
    assert "the start-up" in repr(av.views.line_costs(empty))
