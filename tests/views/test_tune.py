"""`tune` against launching each point by hand."""

import math
import os
import sys
import time

import numpy as np
import pytest
from kernels import doubling, order, run_body

import ascendviz as av
from ascendviz import asc
from ascendviz.views.picture import png


def doubled(tile, cores=2, buffers=2):
    return doubling(20_000, cores, tile, buffers)


def test_the_best_and_its_ties_are_those_of_launching_by_hand():
    tiles, cores = [256, 1024, 1088, 4096], [1, 4, 5]
    tuning = av.tune(doubled, tile=tiles, cores=cores)
    by_hand = {(t, c): doubled(t, c).duration_us for t in tiles for c in cores}
    assert {tuple(p.parameters.values()): p.duration_us for p in tuning.points} == by_hand
    least = min(by_hand.values())
    assert by_hand[tuple(tuning.parameters.values())] == tuning.run.duration_us == least
    close = {key for key, time in by_hand.items() if time / least - 1 <= tuning.margin}
    assert {tuple(p.parameters.values()) for p in [tuning.best, *tuning.ties]} == close
    assert len(close) < len(by_hand)


def test_a_parameter_that_changes_little_is_a_tie():
    tuning = av.tune(lambda length: doubling(length, 1, 4096), length=[40_008, 40_000, 80_000])
    assert tuning.parameters == {"length": 40_000}
    assert [point.parameters for point in tuning.ties] == [{"length": 40_008}]
    assert "A tie" in repr(tuning)


def faulty(fault):
    def body(x, z, ub):
        if fault != "unwritten":
            asc.data_copy(ub, x, 64)
        if fault == "hang":
            asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        if fault != "race":
            order("MTE2_MTE3")
        asc.data_copy(z, ub, 64)

    if fault == "refused":
        raise ValueError("The plan has no such tile.")
    assert fault != "wrong", "z differs"
    if fault in ("large", "none"):
        return doubled(65536 if fault == "large" else 64)
    return run_body(body, auto_sync=False)


def test_a_point_with_a_problem_has_its_reason_and_cannot_win():
    faults = ["large", "race", "hang", "unwritten", "refused", "wrong"]
    tuning = av.tune(faulty, fault=[*faults, "none"])
    assert [point.problem for point in tuning.points] == [
        *("does not fit", "race", "does not finish", "uninitialised", "refused", "fails its test"),
        "",
    ]
    assert all(p.reason and p.duration_us == math.inf for p in tuning.points[:-1])
    assert (tuning.parameters, tuning.ties) == ({"fault": "none"}, [])
    assert "too many" in repr(tuning)
    hopeless = av.tune(faulty, fault=faults)
    assert png(hopeless.picture())
    with pytest.raises(ValueError, match="None of 6 points can win"):
        _ = hopeless.parameters


def test_a_mistake_in_the_function_is_raised_with_its_point():
    with pytest.raises(ZeroDivisionError, match="Raised at tile=0"):
        av.tune(lambda tile: doubled(4096 // tile), tile=[1, 0, 2])
    with pytest.raises(TypeError, match="must return its launch's Run, not float"):
        av.tune(lambda tile: doubled(tile).duration_us, tile=[512, 1024])


@pytest.mark.parametrize(
    ("grid", "words"),
    [
        ({}, "Give the values"),
        ({"tile": 64}, r"such as tile=\[64\]"),
        ({"tile": "64"}, "must be a list"),
        ({"tile": []}, "no values"),
        ({"tile": range(10**12)}, "over 1,000 points"),
    ],
)
def test_a_bad_grid_is_refused(grid, words):
    with pytest.raises((TypeError, ValueError), match=words):
        av.tune(doubled, **grid)


def test_points_run_in_several_processes_where_there_are_several_cpus():
    def tell_process(turn):
        time.sleep(0.1)
        raise ValueError(os.getpid())

    processes = {point.reason for point in av.tune(tell_process, turn=range(4)).points}
    can_fork = sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1
    assert (len(processes) > 1) == can_fork


def test_a_notebooks_function_keeps_the_variables_of_its_sweep():
    notebook = {"__name__": "__main__", "doubling": doubling, "length": 9000}
    exec("def launch_one(tile): return doubling(length, 1, tile)", notebook)
    tuning = av.tune(notebook["launch_one"], tile=np.array([64, 1024]))
    notebook["length"] = 64
    assert tuning.run.duration_us == tuning.duration_us


def test_a_heat_map_has_each_time_in_its_row_and_column():
    tuning = av.tune(doubled, buffers=[1, 2], cores=[3], tile=[512, 2048, 65536])
    (axes,) = tuning.picture().axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("tile", "buffers")
    assert cells[1, 0] == f"{doubled(2048, 3, 1).duration_us:.2f}"
    assert cells[2, 1] == "does not fit"
