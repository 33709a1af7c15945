"""FusedFloydAttention, against the definition in float64 and against upstream's tilings."""

import tracemalloc
from dataclasses import replace
from itertools import product

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz import asc
from ascendviz._support.casts import round_away
from ascendviz.ops import VerificationError
from ascendviz.ops import floyd_attention as op
from ascendviz.ops.floyd_attention.reference import MASKED
from ascendviz.resources import read_data
from ascendviz.tiling import Piece, tiles

EMPTY = read_data("vectors/floyd_empty_seed.json")
UPSTREAM = read_data("vectors/floyd_upstream.json")
TYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16, "fp32": np.float32, "int8": np.int8}
ONE_BLOCK = av.load_chip(cube_cores=1, vector_cores=2)
both_types = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def by_definition(query, key_1, value_1, key_2, value_2, atten_mask=None, scale_value=1.0):
    """Each pair's own keys and values, added up before any product is taken."""
    top, total = np.empty((2, *query.shape[:4], 1))
    out = np.empty(query.shape)
    for b, h, i in np.ndindex(query.shape[:3]):
        keys = key_1[b, h, i].astype(float)[:, None] + key_2[b, h].astype(float)
        values = value_1[b, h, i].astype(float)[:, None] + value_2[b, h].astype(float)
        scores = np.einsum("kd,jkd->jk", query[b, h, i].astype(float), keys) * scale_value
        if atten_mask is not None:
            scores[atten_mask[b, 0, i, 0] != 0] = MASKED
        weights = np.exp(scores - scores.max(axis=0))
        top[b, h, i, :, 0], total[b, h, i, :, 0] = scores.max(axis=0), weights.sum(axis=0)
        out[b, h, i] = np.einsum("jk,jkd->kd", weights / weights.sum(axis=0), values)
    return top, total, out


def in_chunks(chunk, chip="910B1", **changes):
    plan = replace(op.plan(op.sizes_of("tiny", **changes), chip), chunk=chunk)
    return op.example("tiny", **changes) | {"plan": plan, "chip": chip}


def placeholders(sizes):
    return {name: av.Placeholder(shape, np.float16) for name, shape in sizes.shapes().items()}


@both_types
@pytest.mark.parametrize(
    ("changes", "scale"),
    [({}, 1.0), ({"batch": 2, "heads": 2, "masked": 0.4}, -0.3), ({"n": 48, "depth": 64}, 0.01)],
)
def test_the_reference_is_within_half_the_tolerance_of_float64(changes, scale, dtype):
    case = op.example("tiny", dtype=dtype, **changes) | {"scale_value": scale}
    got = op.reference(**case)
    for ours, exact, most in zip(got, by_definition(**case), op.tolerance(case, got), strict=True):
        assert (abs(ours.astype(float) - exact) <= most / 2).all()


@both_types
def test_the_reference_follows_the_definition(dtype):
    case = op.example("tiny", dtype=dtype, masked=0.3)
    query, key_1, value_1, key_2, value_2, mask = (a[0, 0] for a in list(case.values())[:6])
    got = op.reference(**case)
    allowed = op.tolerance(case, got)
    for i, k in product([0, 7, 15], [0, 40, 127]):  # the last i has no pivot
        keys, values = (key_1[i], key_2[:, k]), (value_1[i], value_2[:, k])
        want = op.definition(query[i, k], keys, values, mask[i, 0], case["scale_value"])
        for ours, exact, most in zip(got, want, allowed, strict=True):
            assert (abs(ours[0, 0, i, k].astype(float) - exact) <= most[0, 0, i, k]).all()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_tie_rounds_away_from_zero_and_nothing_else_moves(dtype):
    infinity = np.array(np.inf, dtype).view(np.uint16)
    steps = np.arange(infinity, dtype=np.uint16).view(dtype)
    ties = (steps[:-1].astype(float) / 2 + steps[1:].astype(float) / 2).astype(np.float32)
    for sign in 1, -1:
        assert (round_away(sign * ties, dtype) == sign * steps[1:]).all()
        assert (
            round_away(sign * np.nextafter(ties, np.float32(0)), dtype) == sign * steps[:-1]
        ).all()
    assert np.isposinf(round_away(np.array([np.inf], np.float32), dtype).astype(float))


def test_weights_are_rounded_before_the_division_and_summed_unrounded():
    case = {name: np.zeros_like(x) for name, x in op.example("tiny", dtype="bfloat16").items()}
    case["query"][..., 0], case["key_1"][..., 1:, 0], case["scale_value"] = 1, -1, 1.0
    case["value_1"][..., 1, :], case["value_1"][..., 0, :] = 1, -0.3671875  # 1 / e in bfloat16
    for got in op.reference(**case), op.simulate(**case)[0]:
        assert not got.attention_out.any()
        np.testing.assert_allclose(got.softmax_sum, 1 + 127 / np.e, rtol=128 * 2.0**-24)


def test_the_reference_holds_no_cubic_tensor(monkeypatch):
    monkeypatch.setattr("ascendviz.ops.chunks.THREADS", 1)
    case = op.example("tiny", n=128, m=256, pivots=256)
    tracemalloc.start()
    got = op.reference(**case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - sum(x.nbytes for x in got) < 128 * 256 * 256 * 4 / 3


@both_types
@pytest.mark.parametrize(
    "changes", [{}, {"m": 256, "pivots": 256, "depth": 64, "masked": 0.2}, {"pivots": 0}], ids=str
)
def test_the_kernel_agrees_and_leaves_its_inputs_alone(changes, dtype):
    case = op.example("tiny", dtype=dtype, **changes)
    before = {name: np.copy(x) for name, x in case.items()}
    op.verify(**case)
    assert all(np.array_equal(case[name], before[name]) for name in case)


@pytest.mark.parametrize(("pivots", "dtype"), [(2048, "float16"), (2176, "bfloat16")])
def test_upstreams_own_chunks(pivots, dtype):
    case = op.example("tiny", pivots=pivots, dtype=dtype, masked=0.5)
    assert op.plan_for(case).chunk == {2048: 1024, 2176: 544}[pivots]
    op.verify(**case)


@both_types
def test_masked_rows_and_masked_chunks_through_a_long_pipeline(dtype):
    case = in_chunks(256, ONE_BLOCK, pivots=384, dtype=dtype, masked=0.3)
    case["atten_mask"][0, 0, 0, 0, :256] = case["atten_mask"][0, 0, 1, 0, 256:] = True
    case["atten_mask"] = case["atten_mask"].astype(np.uint8) * 200
    top, total, out = op.verify(**case).outputs
    assert (top[0, 0, -1] == MASKED).all()
    assert (total[0, 0, -1] == 384).all()
    mean = case["value_1"][0, 0, -1].astype(float).mean(0) + case["value_2"][0, 0].astype(
        float
    ).mean(0)
    eps = float(ml_dtypes.finfo(out.dtype).eps)
    np.testing.assert_allclose(out[0, 0, -1].astype(float), mean, rtol=eps, atol=384 * 2.0**-24)


def test_batches_heads_a_tail_of_i_and_cores_with_unequal_work():
    chip = av.load_chip(cube_cores=3, vector_cores=5)
    case = op.example("tiny", batch=2, heads=2, n=48, masked=0.5)
    case["query"] = np.asfortranarray(case["query"])
    assert [share.size for share in op.plan_for(case, chip).items] == [7, 7, 6, 6, 6]
    op.verify(**case, chip=chip)


def test_a_small_ub_shortens_the_chunk():
    case = op.example("tiny", pivots=640, depth=128, masked=0.1)
    assert op.plan_for(case, "toy").chunk < 640
    op.verify(**case, chip="toy")


class ForgetsTheOutput(op.VectorSide):
    def carry_over(self, out, running, factor, depth):
        asc.add(out, out, running, self.rows * depth)


@both_types
def test_the_tolerance_catches_a_missing_rescale(dtype, monkeypatch):
    case = in_chunks(128, pivots=256, dtype=dtype)
    with pytest.raises(VerificationError, match=r"^attention_out\["):
        op.verify(**case, worker=ForgetsTheOutput)
    monkeypatch.setattr(asc, "mul_add_dst", lambda total, old, _, n: asc.add(total, total, old, n))
    with pytest.raises(VerificationError, match=r"^softmax_sum\["):
        op.verify(**case)


def test_the_vector_stages_hide_behind_the_cube():
    sizes = op.sizes_of("tiny", m=256)
    mask = av.Placeholder((1, 1, 16, 1, 128), bool)
    _, run = op.simulate(**placeholders(sizes), atten_mask=mask, chip=ONE_BLOCK, values=False)
    cube = run.active_us("MTE2", "MTE1", "M", "FIX", core=run.roster.cubes[0])
    assert run.cores_us < cube + run.active_us("MTE2", "V", "MTE3") / 2


def test_every_pair_meets_every_pivot_once_and_no_core_idles():
    random = np.random.default_rng(0)
    for _ in range(40):
        b, h, n, m, pivots = random.integers(1, [3, 4, 7, 4, 90]) * [1, 1, 16, 128, 128]
        chip = av.load_chip(str(random.choice(["910B1", "910B4", "toy"])))
        plan = op.plan((b, h, n, m, pivots, random.choice([32, 64, 128])), chip)
        met = np.zeros((b * h, n // 16, m // 32, pivots // 32), int)
        for core in range(len(plan.items)):
            for head, *pieces in plan.tasks_of(core):
                spans = zip(pieces, (16, 32, 32), strict=True)
                met[(head, *(slice(at // u, (at + size) // u) for (at, size), u in spans))] += 1
        counts = [share.size for share in plan.items]
        assert (met == 1).all()
        assert len(counts) == min(sum(counts), chip.vector_cores)
        assert max(counts) - min(counts) <= 1


def test_upstreams_doubled_share_is_right_but_idles_half_the_cores():
    plan = op.plan(op.sizes_of("tiny"), "toy")
    doubled = replace(plan, items=(*tiles(4, 2), Piece(4, 0), Piece(4, 0)))
    run = op.verify(**op.example("tiny"), plan=doubled, chip="toy").run
    assert set(run.writes("attention_out")[0]["core"]) == {0, 1}


@pytest.mark.vectors
def test_the_general_tiling_is_upstreams_but_for_the_doubled_share():
    for case in UPSTREAM["tiling_cases"] + UPSTREAM["fork_dump_cases"]:
        ours = op.plan([case["input"][letter] for letter in "BHNMKD"]).as_upstream()
        theirs = {k: v for part in case["expected"]["tiling"].values() for k, v in part.items()}
        share = -(-theirs["totalSize"] // theirs["coreNum"])
        assert ours.pop("splitFactorSize") == share
        assert theirs["splitFactorSize"] in (share, 2 * share)
        assert ours.pop("splitFactorTailSize") == theirs["totalSize"] // theirs["coreNum"]
        assert ours == {name: theirs[name] for name in ours}


@pytest.mark.vectors
def test_the_output_shapes_are_upstreams():
    for case in UPSTREAM["shape_cases"]:
        inputs = {
            name: np.zeros(shape, bool if name == "atten_mask" else np.float16)
            for name, shape in case["input"].items()
        }
        got = op.reference(**inputs)._asdict()
        assert {name: list(x.shape) for name, x in got.items()} == case["expected"]


def empty_plan_of(case):
    return op.empty_plan(case["attention"], case["softmax"], TYPES[case["dtype"]], case["cores"])


@pytest.mark.vectors
def test_the_empty_tiling_is_upstreams():
    for case in EMPTY["cases"]:
        is_empty = op.is_empty(case["query"], case["key1"], case["attention"], case["softmax"])
        if not case["empty"]:
            if is_empty:  # upstream logs an error and goes on to the general tiling
                with pytest.raises(ValueError, match=r"int8|0 cores"):
                    empty_plan_of(case)
            continue
        plan = empty_plan_of(case)
        assert is_empty
        assert plan.as_upstream() == dict(zip(EMPTY["tiling_fields"], case["tiling"], strict=True))
        assert (plan.key, plan.blocks) == (case["tilingKey"], case["blockDim"])
        assert plan.workspace_bytes == 104_857_600
        for core, expected in enumerate(case.get("attention_ranges", [])):
            assert list(plan.attention.piece(core)) == expected


@pytest.mark.vectors
def test_the_empty_kernel_fills_each_output_and_nothing_else():
    for case in (case for case in EMPTY["cases"] if case["empty"]):
        plan = empty_plan_of(case)
        for cut in plan.attention, plan.softmax:
            ends = [0, *(sum(piece) for piece in map(cut.piece, range(plan.blocks)) if piece.size)]
            assert ends[-1] == cut.size == sum(cut.piece(c).size for c in range(plan.blocks))
        if max(case["attention"], case["softmax"]) < 1 << 24:  # one is 16 GiB: its pieces must do
            outputs = [np.empty(case["softmax"], np.float32) for _ in range(2)]
            outputs.append(np.empty(case["attention"], TYPES[case["dtype"]]))
            assert not av.launch(
                op.fill_zeros, plan.blocks, *outputs, plan, outputs=outputs
            ).findings
            assert not any(output.any() for output in outputs)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"n": 24}, r"n \(N\) must be a multiple of 16, from 16, not 24"),
        ({"m": 64}, r"\(M\) must be a multiple of 128"),
        ({"pivots": 100}, r"\(K\) must be a multiple of 128"),
        ({"depth": 48}, "32, 64 or 128, not 48"),
        ({"heads": 0}, r"\(H\) must be a whole number"),
        ({"dtype": "float32"}, "float16 or bfloat16"),
        ({"masked": 2}, "masked must be False, or from 0 to 1"),
        ({"batch": 2048, "heads": 256}, "GiB"),
    ],
)
def test_a_bad_size_names_its_rule(changes, says):
    with pytest.raises(ValueError, match=says):
        op.example("tiny", **changes)


def test_every_axis_and_type_of_every_input_is_checked():
    case = op.example("tiny", masked=0.1)
    names = ["key_1", "value_1", "key_2", "value_2", "atten_mask"]
    for call, name in product((op.reference, op.simulate), names):
        wrong = [np.concatenate([case[name]] * 2, axis) for axis in range(5)]
        for array in [*wrong, case[name][0], case[name].astype(np.float32)]:
            with pytest.raises(ValueError, match=f"{name} must|value_1 must"):
                call(**case | {name: array})
    with pytest.raises(ValueError, match="scale_value"):
        op.reference(**case | {"scale_value": np.nan})
    with pytest.raises(TypeError, match="query must be a NumPy array"):
        op.reference(**case | {"query": [1.0]})
