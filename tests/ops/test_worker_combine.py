"""AttentionWorkerCombine, against upstream's values and against float64."""

from dataclasses import fields, replace

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz.ops import worker_combine as op
from ascendviz.resources import read_data

UPSTREAM = read_data("vectors/worker_combine_upstream.json")
RECORDED = read_data("vectors/worker_combine_seed.json")["cases"]
DTYPES = {"fp16": np.dtype(np.float16), "bf16": np.dtype(ml_dtypes.bfloat16)}


def name(case):
    return case["name"]


@pytest.mark.vectors
@pytest.mark.parametrize("case", UPSTREAM["tiling_cases"], ids=name)
def test_the_tiling_is_upstreams(case):
    given, want = case["input"], case["expected"]
    chip = av.load_chip(vector_cores=UPSTREAM["vector_cores"], ub_bytes=UPSTREAM["ub_bytes"])
    dtype = ["float16", "bfloat16"][given["token_dtype"]]
    plan = op.plan(given["BS"], given["K"], given["H"], dtype, given["need_schedule"], chip)
    assert (plan.key, plan.workspace_bytes) == (want["tiling_key"], want["workspace_bytes"])
    assert plan.as_upstream() == want["tiling"]


def scrambled(stream, count):
    x = (np.arange(count, dtype=np.uint64) + 1 + 1_000_003 * stream) * 2_654_435_761 % 2**32
    x = (x ^ x >> 15) * 2_246_822_519 % 2**32
    return x ^ x >> 13


def from_hex(text, dtype):
    return (
        np.frombuffer(bytes.fromhex(text), f">u{dtype.itemsize}")
        .astype(f"u{dtype.itemsize}")
        .view(dtype)
    )


def recorded_inputs(case):
    tiling, dtype = case["tiling"], DTYPES[case["dtype"]]
    shape = case["micro_batch_num"], tiling["BS"], tiling["K"] + 1, tiling["H"]
    if "tokens_hex" in case:
        tokens = from_hex(case["tokens_hex"], dtype)
        scales = from_hex(case["scales_hex"], np.dtype(np.float32))
    else:
        bits = scrambled(2 * case["seed"], np.prod(shape))
        low, span = (0x2C00, 0x2000) if case["dtype"] == "fp16" else (0x3D80, 0x400)
        tokens = ((bits >> 31) * 0x8000 + low + bits % span).astype(np.uint16).view(dtype)
        scales = (scrambled(2 * case["seed"] + 1, tiling["BS"] * tiling["K"]) >> 8) / 2**24
    return {
        "tokens": tokens.reshape(shape),
        "expert_scales": scales.astype(np.float32).reshape(tiling["BS"], tiling["K"]),
        "layer_id": case["layer_id"],
        "micro_batch_id": case["micro_batch_id"],
        "need_schedule": tiling["needSchedule"],
        "flags": np.array(case["token_info"], np.int32).reshape(shape[:3]),
    }


@pytest.mark.vectors
@pytest.mark.parametrize("case", RECORDED, ids=name)
def test_the_kernel_equals_upstreams_on_its_own_tiling(case):
    inputs, tiling = recorded_inputs(case), case["tiling"]
    named = {f.name: tiling[f.metadata["upstream"]] for f in fields(op.Plan) if f.metadata}
    plan = op.Plan(split=op.Split.H, dtype=inputs["tokens"].dtype.name, rows_per_load=1, **named)
    arrival_us = np.zeros(inputs["flags"].shape[1:])
    for index, polls in case.get("arrivals", []):
        arrival_us.flat[index % arrival_us.size] = 0.3 * polls
    got, run = op.simulate(**inputs, plan=plan, arrival_us=arrival_us, strict=False)

    want = op.reference(**inputs)
    waiting = (inputs["flags"] + (arrival_us > 0))[want.micro_batch_id]
    groups = [waiting[first:][:count] for first, count in map(plan.tokens_of, range(plan.cores))]
    if plan.need_schedule and any(group.sum() != group.size for group in groups):
        assert case["status"] == "hang"
        assert [finding.kind for finding in run.findings] == ["hang"]
        return
    assert not run.findings  # also where upstream hangs, overflows or clears the wrong flags
    assert got.y.tobytes() == want.y.tobytes()
    np.testing.assert_array_equal(got.flags, want.flags)
    if case.get("y_hex"):
        assert got.y.tobytes() == from_hex(case["y_hex"], got.y.dtype).tobytes()
    if case["status"] == "ok":
        assert got.flags.ravel().tolist() == case["token_info_after"]
        assert got[1:3] == (case["next_layer_id"], case["micro_batch_id_after"])
        access, start, end = run.writes("y")
        for core, recorded in enumerate(case["cores"]):
            mine = access["core"] == core
            assert np.stack([start, end - start], 1)[mine].tolist() == recorded["y_writes"]


def test_random_shapes_chips_and_types_agree_with_the_reference():
    rng, seen = np.random.default_rng(0), set()
    for seed in range(120):
        chip = av.load_chip(rng.choice(["910B1", "910B2", "910B3", "910B4"]))
        if seed % 4:
            sizes = int(rng.integers(1, 13)), 32 * int(rng.integers(264, 1500))
            chip = replace(chip, vector_cores=sizes[0], ub_bytes=sizes[1])
        case = op.example(
            "tiny",
            seed,
            batch=int(rng.integers(1, rng.choice([4, 20]))),
            experts=int(rng.choice([0, 1, 2, 5, 8])),
            hidden=int(rng.integers(1, chip.ub_bytes // rng.choice([5, 16, 40]))),
            dtype=["float16", "bfloat16"][seed % 2],
            micro_batches=int(rng.integers(1, 4)),
            need_schedule=int(rng.choice([0, 0, 1, 15])),
        )
        late = rng.uniform(-9, 3, case["tokens"].shape[1:3]).clip(0) * bool(case["need_schedule"])
        before = case["tokens"].tobytes()
        run = op.verify(**case, chip=chip, arrival_us=late, auto_sync=False).run
        plan = op.plan_for(case, chip)
        assert case["tokens"].tobytes() == before
        assert set(run.writes("y")[0]["core"]) == set(range(plan.cores))
        assert plan.cores <= chip.vector_cores
        seen.add((plan.split, plan.slices > 1))
    assert len(seen) == 4


@pytest.mark.parametrize(("dtype", "precision"), [("float16", 2**-11), ("bfloat16", 2**-8)])
def test_the_reference_is_the_formula_rounded_once(dtype, precision):
    case = op.example("awkward", dtype=dtype, need_schedule=True)
    rows = case["tokens"][0].astype(np.float64)
    exact = np.einsum("bk,bkh->bh", case["expert_scales"], rows[:, :-1]) + rows[:, -1]
    np.testing.assert_allclose(op.reference(**case).y.astype(float), exact, precision, 1e-6)


def test_production():
    case = op.example("production")
    assert (case["tokens"].shape[1:], case["tokens"].dtype.name) == ((54, 9, 7168), "bfloat16")
    assert op.verify(**case).run.blocks == 27


def test_more_flags_than_a_buffer_holds():
    op.verify(**op.example("tiny", batch=145, experts=64, hidden=8, micro_batches=1))


def test_the_search_keeps_upstreams_cut_but_launches_no_surplus():
    for batch, hidden, chip, launched, grid in [
        (17, 32_768, av.load_chip(), 34, (9, 2)),
        (2, 2048, av.load_chip(vector_cores=8, ub_bytes=8448), 6, (2, 2)),
    ]:
        plan = op.plan(batch, 2, hidden, chip=chip)
        trials = op.search(batch, -(-hidden // plan.tile), chip.vector_cores)
        assert max(trial.cores for trial in trials) == launched
        assert (plan.groups, plan.slices, plan.cores) == (*grid, grid[0] * grid[1])


def test_micro_batches_take_turns_through_the_context():
    case = op.example("tiny", micro_batches=3)
    for turn in (0, 1, 2, 0):
        got, run = op.simulate(**case)
        assert got.micro_batch_id == turn
        assert got.flags.sum(axis=(1, 2)).tolist() == [0 if m == turn else 6 for m in range(3)]
        case |= {"micro_batch_id": got.micro_batch_id, "layer_id": got.next_layer_id}
    words = run.array("context").view("<u4")
    address = run.array("context").view("<u8")[34]
    assert (words[1], words[72], case["layer_id"]) == (3, 0, 11)
    assert address == run.launch.memory.find("tokens").address
    assert address % 512 == 0


def test_a_row_that_never_arrives_is_a_hang_that_names_its_flag():
    with pytest.raises(av.KernelError, match=r"Still 0:\s+flags\[0, 1, 2\]\.") as caught:
        op.simulate(**op.example("tiny"), arrival_us=[[1, 2, 3], [0, 5, np.inf]])
    assert [finding.kind for finding in caught.value.run.findings] == ["hang"]


def test_a_very_late_row_delays_the_end_but_is_not_polled_for_all_that_time():
    run = op.verify(**op.example("tiny"), arrival_us=[[0, 0, 0], [0, 0, 1e6]]).run
    assert 1e6 < run.cores_us < 1e6 + 5
    assert len(run.events) < 500


def test_not_waiting_for_the_flags_is_a_race_that_does_damage():
    class Hasty(op.Combine):
        def wait_for(self, my_flags):
            pass

    # The row lands long before it is read, so only the ordering is wrong.
    case, early = op.example("tiny"), [[0, 0, 0], [0, 0.001, 0]]
    got, run = op.simulate(**case, arrival_us=early, worker=Hasty, strict=False)
    assert got.y.tobytes() == op.reference(**case).y.tobytes()
    assert "without having seen flags[0, 1, 1]" in run.findings[0].message
    assert av.replay(run).changed["y"].tolist() == [[False] * 4, [True] * 4]


def test_verify_fails_on_a_wrong_value():
    class Unscaled(op.Combine):
        def add_row(self, row, scale, size):
            super().add_row(row, None, size)

    with pytest.raises(av.ops.VerificationError, match=r"y\[0, 0\] is"):
        op.verify(**op.example("tiny"), worker=Unscaled)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tokens": np.zeros((2, 3, 4), np.float16)}, r"not \(2, 3, 4\)"),
        ({"tokens": np.zeros((2, 2, 3, 4), np.float32)}, "not float32"),
        ({"tokens": np.zeros((2, 2, 66, 4), np.float16)}, "at most 64 experts, not 65"),
        ({"expert_scales": np.zeros((2, 3), np.float32)}, r"shape \(2, 2\), not"),
        ({"micro_batch_id": 2}, "from 0 to 1, not 2"),
        ({"flags": np.ones((2, 2), np.int32)}, r"shape \(2, 2, 3\)"),
    ],
)
@pytest.mark.parametrize("call", [op.reference, op.simulate])
def test_bad_input_is_named(call, change, message):
    with pytest.raises(ValueError, match=message):
        call(**op.example("tiny") | change)


def test_any_memory_order_gives_the_same_answer():
    case = op.example("tiny", hidden=40)
    turned = {key: np.asfortranarray(case[key]) for key in ("tokens", "expert_scales")}
    assert op.verify(**case | turned).outputs.y.tobytes() == op.reference(**case).y.tobytes()
