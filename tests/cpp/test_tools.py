"""The stepper, `line_costs` and `tune`, on a kernel in C++."""

import numpy as np
import pytest
from cpp_sources import line_of, module

import ascendviz as av
from ascendviz.workbook.exercises.clinic import CASES, examine

X, Y = np.random.default_rng(0).normal(size=(2, 1024)).astype(np.float32)


def added(tile=64, cores=2):
    tiling = {"core_length": len(X) // cores, "tile_length": tile}
    z = np.zeros_like(X)
    return module("twins").queued_add[cores](X, Y, z, tiling, tiling_key=1, outputs=[z])


@pytest.mark.parametrize("stop", [None, 40])
def test_the_stepper_shows_each_sum_at_its_line(stop):
    stepper = av.views.stepper(added(), core=1, at="operation(z", stop=stop)
    assert stepper.steps[stepper.at].site.line == line_of("twins", "operation(z")
    sums = [n for n, step in enumerate(stepper.steps) if step.event and step.event.op.name == "add"]
    assert len(sums) == (3 if stop else 8)
    for turn, number in enumerate(sums):
        part = slice(512 + 64 * turn, 576 + 64 * turn)
        assert np.array_equal(stepper.values("inX", number, turn % 2), X[part])
        assert np.array_equal(stepper.values("outZ", number, turn % 2), (X + Y)[part])
        assert stepper.values("z", number).count() == 64 * turn
    assert stepper.fragment()


def test_line_costs_lists_whole_functions_and_adds_up():
    run = added()
    costs = av.views.line_costs(run)
    assert sum(line.count for line in costs.lines) == len(run.events)
    assert costs.costliest[0].site.text.startswith("DataCopy(")
    assert "as generic kernels do" in costs.fragment()
    assert "uint32_t coreLength" not in costs.fragment()


def test_tune_finds_what_does_not_fit():
    tuning = av.tune(added, tile=[32, 256, 65536], cores=[1, 2])
    assert [point.problem for point in tuning.points] == [""] * 4 + ["does not fit"] * 2
    assert tuning.duration_us == added(**tuning.parameters).duration_us < added(32, 1).duration_us


@pytest.mark.parametrize("name", CASES)
def test_the_stepper_opens_on_a_line_of_each_finding_of_the_clinic(name):
    run = examine(name, module("clinic")[name], CASES[name].sizes[-1])
    stepper = av.views.stepper(run)
    step = stepper.steps[stepper.at]
    assert bool(step.findings) == bool(run.findings)
    assert all(step.site in finding.sites for finding in step.findings)
    assert stepper.fragment()
