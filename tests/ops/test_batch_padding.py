"""BatchMatrixPadding, against upstream's values and against its formulas written out afresh."""

import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc
from ascendviz.model.record import Mode
from ascendviz.ops import batch_padding as op
from ascendviz.resources import read_data
from ascendviz.workbook import lessons

CASES = read_data("vectors/padding_seed.json")["cases"]
NAMES = {"row": ["RowMajor", "Zz", "Nz"], "col": ["ColumnMajor", "Nn", "Zn"]}


def formula(layout, shape, slot, tile):
    """The destination of each element, line by stored line, and the size of the output."""
    step = -1 if layout in NAMES["col"] else 1
    (rows, width), (_, pitch), (h, w) = shape[::step], slot[::step], tile[::step]
    r, c = np.indices((rows, width))
    if layout.endswith("Major"):
        pitch += -pitch % w
        return r * pitch + c, rows * pitch
    down, across = -(-rows // h), -(-width // w)
    number = r // h * across + c // w if layout in ("Zz", "Nn") else c // w * down + r // h
    return number * h * w + r % h * w + c % w, down * across * h * w


def expect_formula(case, outputs):
    assert len(outputs.padded) == len(case["shapes"])
    for slot, (m, n), chosen, got in zip(
        case["slots"], case["shapes"], case["is_padding"], outputs.padded, strict=True
    ):
        assert (got is not None) == bool(chosen)
        if chosen:
            places, size = formula(case["layout"], (m, n), slot.shape, case["tile"])
            want = np.zeros(size, np.uint16)
            corner = slot[:m, :n].view(np.uint16)
            want[places] = corner.T if case["layout"] in NAMES["col"] else corner
            np.testing.assert_array_equal(got.view(np.uint16), want)


def inputs(vector):
    case = op.example(
        slot=(vector["zeroPaddingM"], vector["zeroPaddingN"]),
        shapes=list(zip(vector["validM"], vector["validN"], strict=True)),
        is_padding=vector["isPadding"],
        layout=NAMES[vector["layout"]][vector["paddingDir"]],
        tile=(vector["L1_M0"], vector["L1_N0"]),
    )
    return case, av.load_chip(ub_bytes=vector["ub_bytes"], vector_cores=vector["cores"])


def loads(run):
    """Each load of a run: [core, matrix, buffer, source offset, rows, row length]."""
    for access in run.accesses[run.accesses["mode"] == Mode.READ]:
        event = run.event(access["event"])
        if event.pipe == "MTE2":
            name, (offset, length, _, rows) = event.gm
            buffer = ["ping", "pong"].index(event.op.writes[0].buffer.name)
            yield [event.core, int(name[4:]), buffer, offset // 2, rows, length // 2]


@pytest.mark.vectors
@pytest.mark.parametrize("vector", CASES, ids=lambda vector: vector["name"])
def test_upstreams_cases(vector):
    case, chip = inputs(vector)
    expect_formula(case, op.reference(**case))
    plan, run = op.plan_for(case, chip), None
    if plan.direction and plan.tile[1] % 16:
        with pytest.raises(ValueError, match="32-byte block"):
            op.simulate(**case, chip=chip)
    else:
        run = op.verify(**case, chip=chip, auto_sync=False).run
    if vector["status"] != "ok":
        return  # what upstream does there is its fault, not a wanted result

    tasks = []
    for matrix, (shape, want) in enumerate(zip(case["shapes"], vector["matrices"], strict=True)):
        if want is not None:
            target = plan.target(*shape)
            places = target.offset(*np.indices(target.shape)).ravel()
            assert target.size == want["out_len"]
            assert places.tolist() == want.get("dst", places.tolist())
            terms = np.arange(1, places.size + 1) * (places + 1) % 1_000_000_007
            assert terms.sum() % 1_000_000_007 == want.get("dst_checksum", 0)
            tasks += plan.copies(matrix, target)
    assert [
        [matrix, rows.start * plan.slot[1] + columns.start, rows.size, columns.size]
        for matrix, rows, columns in tasks
    ] == [[task[0], *task[2:]] for task in vector["tasks"]]
    assert [t % plan.cores for t in range(len(tasks))] == vector["task_core"]
    if run:
        dealt = zip(vector["task_core"], vector["tasks"], strict=True)
        assert sorted(loads(run)) == sorted([core, *task] for core, task in dealt)
        for core, calls in enumerate(vector.get("calls", [])):
            events = (run.event(n) for n in np.flatnonzero(run.events["core"] == core))
            ours = [e.sync_id.split()[:2] for e in events if e.sync_id]
            for event in ("MTE3_MTE2", "MTE2_MTE3"):
                for kind in ("set", "wait"):
                    count = sum(call[:2] == [kind, event] for call in calls)
                    assert sum(k == f"{kind}_flag" and event in e for k, e in ours) == count


@pytest.mark.vectors
def test_the_lessons_subclasses_fail_as_upstream_does():
    lesson = {}
    for cell in lessons.read(lessons.shipped()["06_batch_padding"]).cells:
        if "setup" in cell.metadata.get("tags", []):
            exec(cell.source, lesson)
    for vector in CASES:
        case, chip = inputs(vector)
        if vector["status"] == "zero_rows":
            _, run = op.simulate(**case, chip=chip, worker=lesson["OneLoop"], strict=False)
            dealt = zip(vector["task_core"], vector["tasks"], strict=True)
            assert sorted(loads(run)) == sorted([core, *task] for core, task in dealt)
        plan = op.plan_for(case, chip)
        origins = {
            b: m["origin"]
            for b, m in enumerate(vector.get("matrices", []))
            if "origin" in (m or {})
        }
        if origins and plan.direction and plan.tile[1] % 16 == 0:
            got, run = op.simulate(**case, chip=chip, worker=lesson["AsUpstream"], strict=False)
            for b, runs in origins.items():
                origin = np.concatenate([v + np.arange(n) * (v >= 0) for v, n in runs])
                # -1 is zero and -3 unwritten. -2, leftovers in UB, may be anything.
                want = np.append(run.array(f"slot{b}"), [np.nan, np.nan, 0])[origin]
                np.testing.assert_array_equal(got.padded[b][origin != -2], want[origin != -2])


@pytest.mark.parametrize("layout", op.LAYOUTS)
def test_random_batches_write_every_element_once(layout):
    random = np.random.default_rng(list(op.LAYOUTS).index(layout))
    step = -1 if layout in NAMES["col"] else 1
    for trial in range(30):
        slot = (int(random.integers(1, 12)), int(random.integers(1, 200)))[::step]
        width = random.integers(1, 90) if layout.endswith("Major") else 16 * random.integers(1, 6)
        case = op.example(
            seed=trial,
            slot=slot,
            shapes=random.integers(0, slot, (4, 2), endpoint=True),
            is_padding=random.random(4) < 0.8,
            layout=layout,
            tile=(random.integers(1, 6), width)[::step],
        )
        case["slots"].view(np.uint16)[:] = random.integers(0, 2**16, case["slots"].shape)
        before = case["slots"].tobytes()
        ub_bytes = int(random.choice([64, 96, 256, 352, 1024, 4096]))
        chip = av.load_chip(ub_bytes=ub_bytes, vector_cores=int(random.integers(1, 6)))
        outputs, run = op.simulate(**case, chip=chip, auto_sync=bool(trial % 2))
        expect_formula(case, outputs)
        assert (run.findings, run.notes) == ([], [])
        assert run.bytes_written == sum(y.nbytes for y in outputs.padded if y is not None)
        assert case["slots"].tobytes() == before


@pytest.mark.parametrize("layout", op.LAYOUTS)
def test_the_reference_follows_the_definition(layout):
    case = op.example("tiny", layout=layout, tile=(3, 5), shapes=[(20, 28), (7, 9), (0, 4)])
    padded = op.reference(**case).padded
    for slot, (m, n), got in zip(case["slots"], case["shapes"], padded, strict=True):
        target = op.destination(layout, (m, n), slot.shape, case["tile"])
        np.testing.assert_array_equal(got, op.definition(slot[:m, :n], target))


@pytest.mark.parametrize("auto_sync", [True, False])
@pytest.mark.parametrize("layout", op.LAYOUTS)
def test_the_awkward_preset(layout, auto_sync):
    op.verify(**op.example("awkward", layout=layout), chip="toy", auto_sync=auto_sync)


def test_the_production_batch_and_its_estimate_without_values():
    case = op.example("production")
    assert case["slots"].shape == (64, 1024, 1024)
    run = op.verify(**case).run
    case["slots"] = av.Placeholder(case["slots"].shape, np.float16)
    _, dry = op.simulate(**case, values=False)
    assert (dry.duration_us, dry.findings) == (run.duration_us, [])
    assert run.overlap_us("MTE2", "MTE3") > 0.5 * min(map(run.active_us, ["MTE2", "MTE3"]))


def test_a_large_ub_still_keeps_to_the_limit_on_bursts():
    case = op.example(slot=(9000, 1), shapes=[(9000, 1)], layout="RowMajor", tile=(1, 1))
    op.verify(**case, chip=av.load_chip(ub_bytes=1 << 20, vector_cores=1))


def test_other_names_of_a_layout_and_ignored_shapes():
    case = op.example("tiny", layout="Zn")
    want = op.reference(**case).padded[0]
    case |= {"layout": "nZ", "shapes": [(20, 28), (-1, 2**40), (5, 17)]}
    np.testing.assert_array_equal(op.verify(**case).outputs.padded[0], want)


def test_verify_rejects_unwritten_padding_and_findings():
    class NoZeros(op.Padder):
        def write_zeros(self, buffer):
            pass

    class LeavesAFlag(op.Padder):
        def run(self):
            super().run()
            asc.set_flag(asc.HardEvent.MTE3_MTE2, 0)

    for worker, says in (NoZeros, "should be 0.0"), (LeavesAFlag, "unpaired_flag"):
        with pytest.raises(av.ops.VerificationError, match=says):
            op.verify(**op.example("tiny"), worker=worker)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"shapes": [(21, 1), (1, 1), (1, 1)]}, "Matrix 0 is 21 x 1"),
        ({"shapes": [(1, 1), (1, 1), (1, -1)]}, "Matrix 2 is 1 x -1"),
        ({"shapes": [(1.5, 1)] * 3}, "whole numbers"),
        ({"shapes": [(1, 1)]}, r"shape \(3, 2\)"),
        ({"is_padding": [1]}, "3 numbers"),
        ({"is_padding": ["False"] * 3}, "3 numbers"),
        ({"is_padding": [1, np.nan, 0]}, "whole numbers, not nan"),
        ({"tile": (0, 16)}, "at least 1"),
        ({"tile": 16}, "rows, columns"),
        ({"layout": "Zx"}, "Zx"),
        ({"slots": np.zeros((3, 20, 28), np.float32)}, "float16"),
    ],
)
@pytest.mark.parametrize("call", [op.reference, op.simulate])
def test_bad_input_is_refused(call, change, says):
    with pytest.raises(ValueError, match=says):
        call(**op.example("tiny") | change)


def test_what_the_chip_cannot_do_is_refused():
    with pytest.raises(ValueError, match="multiple of 16 rows"):
        op.simulate(**op.example("tiny", layout="Nn", tile=(8, 16)))
    with pytest.raises(ValueError, match="two buffers need 64"):
        op.simulate(**op.example("tiny"), chip=av.load_chip(ub_bytes=32))
    with pytest.raises(ValueError, match="Placeholder"):
        op.example("production", shapes=10**6)
