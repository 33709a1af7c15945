"""Knock out each synchronisation of each shipped kernel: a finding, or the twin says it is spare.

The kernels are every operator's, and all that the lessons launch, so a new one is taken in by
itself.
"""

import pkgutil
import re
import warnings

import numpy as np
import pytest
from kernels import doubling, run_body
from lesson_cells import execute
from twin import Step, byte_set, verdict

import ascendviz as av
from ascendviz import asc
from ascendviz.asc import kernel
from ascendviz.model.simulate import simulate
from ascendviz.workbook import lessons

MOST_EVENTS = 3000  # the twin is quadratic, so each kernel is tried at a small launch
MOST_BYTES = 16 << 20
OPERATORS = [module.name for module in pkgutil.iter_modules(av.ops.__path__) if module.ispkg]


class ProductionSize(BaseException):
    """Ends a cell that launches an operator at length: `test_operators` covers that kernel."""


def steps_of(run):
    """A run as the twin's program, with each step's id. Only footprints and flags are taken."""
    program, ids = [[] for _ in range(run.roster.size)], {}
    # One bit stands for as many bytes of an array as all its accesses allow, which loses nothing.
    regions, accesses = run.launch.memory.regions, run.accesses
    bases = np.array([region.address - regions[region.allocation].address for region in regions])
    allocations = np.array([region.allocation for region in regions])[accesses["region"]]
    sizes = [accesses["offset"] + bases[accesses["region"]], accesses["length"], accesses["pitch"]]
    grains = {
        a: int(np.gcd.reduce(np.array(sizes)[:, allocations == a], None)) for a in {*allocations}
    }
    for number in np.lexsort((np.arange(len(run.events)), run.events["issued"])):
        event = run.event(number)
        op, params = event.op, dict(event.op.params)
        step = Step("work", event.pipe)
        if op.name in ("set_flag", "wait_flag"):
            step.kind, step.flag = op.name[:-5], (params["event"], params["id"])
        elif op.name.startswith("cross_core") or (
            op.name == "sync_all" and op.role.name != "BARRIER"
        ):
            step.kind, step.flag = f"cross_{op.role.name.lower()}", params.get("flag", "sync_all")
            step.flag, step.mode = (step.flag, params.get("all")), params.get("mode", 0)
            step.mode = "all" if params.get("all") else step.mode
        elif op.name == "auto_sync":
            program[event.core].append(Step("set", params["event"][:-2], "auto"))
            step.kind, step.flag = "wait", "auto"
        elif op.role.name == "BARRIER":
            is_fence = op.name == "data_sync_barrier"
            step.kind = "barrier" if event.pipe != "S" else "fence" if is_fence else "drain"
        for touches, sets in ((op.reads, step.reads), (op.writes, step.writes)):
            for touch in touches:
                sets["local"] = sets.get("local", 0) | byte_set(*touch.footprint)
        if event.gm:
            region = run.launch.memory.find(event.gm[0])
            offset, length, pitch, rows = event.gm[1]
            sizes = offset + int(bases[region.number]), length, pitch
            place = byte_set(*(size // grains[region.allocation] for size in sizes), rows)
            (step.writes if op.transfer.mode else step.reads)[f"GM {region.allocation}"] = place
            step.atomic = op.transfer.mode.name == "ATOMIC"
        if op.name == "mmad":
            step.orders_itself = (params["m"] // 16) * (params["n"] // 16) >= 10
        if op.can_be_dropped:
            ids[step] = event.sync_id
        program[event.core].append(step)
    return program, ids


def knock_out_each(run):
    # Auto-sync would put every barrier on V back, and values only take time.
    for change in ({"auto_sync": False}, {"values": False}):
        if not (changed := run.relaunch(**change)).findings:
            run = changed
    program, ids = steps_of(run)
    blocks = [run.roster.members(block) for block in range(run.blocks)] if run.roster.cubes else []
    assert verdict(program, blocks, run.launch.auto_sync) == "clean", run.name
    for point in run.sync_points:
        if not run.relaunch(drop=[point.id]).findings:
            for step, name in ids.items():
                step.dropped = name == point.id
            # Both halves of a sync_all go together, so its wait uses up no set.
            whole = point.id.startswith("sync_all")
            left = [[step for step in steps if not (whole and step.dropped)] for steps in program]
            assert verdict(left, blocks, run.launch.auto_sync) == "clean", point.id


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    op = getattr(av.ops, name)
    run = op.verify(**op.example("tiny"), chip=av.load_chip(cube_cores=2, vector_cores=4)).run
    assert run.sync_points
    knock_out_each(run)


@pytest.mark.parametrize("lesson", lessons.shipped())
def test_kernels_of_lessons(lesson, monkeypatch):
    smallest = {}

    def record(launch):
        is_own = launch.site.file.startswith(("<cell", "/ascendviz-text/"))
        if not is_own and launch.memory.size > MOST_BYTES:
            raise ProductionSize
        run = simulate(launch)
        key = launch.site, frozenset(point.id for point in run.sync_points)
        if is_own and not (run.findings or launch.drop) and len(run.events) <= MOST_EVENTS:
            smallest[key] = min(
                smallest.get(key, run), run, key=lambda r: (r.bytes_read, len(r.events))
            )
        return run

    with monkeypatch.context() as patch, warnings.catch_warnings():
        patch.setattr(kernel, "simulate", record)
        names, has_skipped = {}, False
        for number, cell in enumerate(lessons.read(lessons.find(lesson)).cells):
            if cell.cell_type == "code":
                try:
                    execute(cell.source, f"<cell {number}>", names)
                except (ProductionSize, NameError) as error:  # or it needs a skipped cell's result
                    has_skipped |= isinstance(error, ProductionSize)
                    if not has_skipped or re.search(r"asc\.jit|av\.launch|check\(", cell.source):
                        pytest.fail(f"Cell {number} cannot be skipped: {error!r}")
    for run in smallest.values():
        knock_out_each(run)


def test_every_synchronisation_of_a_queue_is_needed():
    run = doubling()
    kinds = {p.id.split()[0]: set() for p in run.sync_points}
    for point in run.sync_points:
        (finding,) = run.relaunch(drop=point.id).findings
        kinds[point.id.split()[0]].add(finding.kind)
    assert (len(run.sync_points), kinds) == (8, {"set_flag": {"hang"}, "wait_flag": {"race"}})


def test_a_replay_shows_which_elements_go_wrong():
    run = doubling(64 * 6, blocks=1)
    (wait,) = [p for p in run.sync_points if "loaded.alloc_tensor" in p.site.text]
    racy = run.relaunch(drop=wait.id)
    assert racy.array("z").tobytes() == run.array("z").tobytes()
    damage = av.replay(racy)
    # Each of the first four tiles is overwritten by the one that shares its buffer.
    assert damage.changed["z"].tolist() == [True] * 256 + [False] * 128
    assert damage.replayed.array("z")[:256].tolist() == run.array("z")[128:].tolist()
    assert "256 of the 384 elements of z change" in repr(damage)


@pytest.mark.parametrize("differ", [True, False])
def test_a_replay_between_cores_says_if_nothing_changes(differ):
    def body(x, z, ub):
        asc.duplicate(ub, asc.get_block_idx() * differ, 8)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(z, ub, 8)

    assert ("no element changes" in repr(av.replay(run_body(body, 2)))) != differ


def test_only_a_race_can_be_replayed():
    with pytest.raises(ValueError, match="Only a race"):
        av.replay(doubling())
