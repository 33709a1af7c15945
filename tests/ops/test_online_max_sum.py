import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import ascendviz as av
from ascendviz.ops import VerificationError
from ascendviz.ops import online_max_sum as op
from ascendviz.resources import read_data

UPSTREAM = read_data("vectors/online_max_sum_upstream.json")


def chip_of(blocks, **changes):
    return av.load_chip(cube_cores=blocks, vector_cores=2 * blocks, **changes)


def placeholders(case):
    return {
        "x": av.Placeholder(case["input_shape"], case["input_dtype"]),
        "weight": av.Placeholder(case["weight_shape"], case["input_dtype"]),
        "target": av.Placeholder(case["target_shape"], case["target_dtype"]),
        "start": case["vocab_start_index"],
        "end": case["vocab_end_index"],
        "return_logits": case["return_logits"],
    }


@pytest.mark.vectors
def test_the_tile_order_is_upstreams():
    cases = read_data("vectors/swizzle_seed.json")["cases"]
    assert cases
    for case in cases:
        rows, columns = case["blockDimM"], case["blockDimN"]
        order = [i * columns + j for i, j in op.tile_order(rows, columns)]
        checksum = sum(step * (tile + 1) for step, tile in enumerate(order, 1)) % 1_000_000_007
        assert checksum == case["checksum"], (rows, columns)
        assert order == case.get("order", order), (rows, columns)


@pytest.mark.vectors
def test_the_tiling_is_upstreams():
    tests = UPSTREAM["tiling_ut"]
    chip = av.load_chip(**tests["platform"])
    assert tests["accepted"]
    assert tests["rejected"]
    for case in tests["accepted"]:
        assert op.plan_for(placeholders(case), chip).as_upstream() == case["expected"], case["name"]
    for case in tests["rejected"]:
        with pytest.raises(ValueError, match="must be"):
            op.plan_for(placeholders(case), chip)


def test_the_tiling_of_upstreams_data_file():
    want = UPSTREAM["data_file_tiling"]["fields"] | {"cubeCoreNumAligned": 0}
    chip = av.load_chip(ub_bytes=want["bufSize"] + 8192)
    got = op.plan(65536, 4096, 19392, 19392, target_dtype="int64", chip=chip).as_upstream()
    assert {name: got[name] for name in want} == want


@pytest.mark.parametrize(("start", "end", "mask"), [(2, 14, [129, 255]), (0, 14, [128, 0])])
def test_the_mask_by_hand_with_its_spare_bits(start, end, mask):
    ids = np.array([0, 3, 5, 7, 9, 11, 13, 15, 1], np.int64)
    case = op.example("tiny", m=9, n=16) | {"target": ids, "start": start, "end": end}
    outputs = op.verify(**case).outputs
    assert outputs.target_mask.tolist() == mask
    assert outputs.masked_target[:8].tolist() == [0, *(ids[1:7] - start), 0]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("edges", [(0, 700), (0, 1, 257, 700)])
def test_the_reference_gives_a_float64_cross_entropy(dtype, edges):
    case = op.example(m=150, k=33, n=700, dtype=dtype)
    x, weight, target = case["x"], case["weight"], case["target"] % 700
    z = (x.astype(float) @ weight.astype(float).T).astype(np.float32).astype(dtype).astype(float)
    want = np.logaddexp.reduce(z, axis=1) - z[np.arange(150), target]
    shards = [op.reference(x, weight[a:b], target, a, b) for a, b in pairwise(edges)]
    np.testing.assert_allclose(op.cross_entropy(shards), want, atol=1e-5)
    with pytest.raises(ValueError, match="is in 2 shards"):
        op.cross_entropy([*shards, shards[-1]])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_reference_follows_the_definition(dtype):
    case = op.example(m=300, k=70, n=1100, dtype=dtype)
    del case["return_logits"]
    got, allowed = op.reference(**case), op.tolerance(**case)
    for name, want in zip(got._fields, op.definition(**case), strict=False):
        assert (abs(getattr(got, name) - want) <= allowed[name] + 1e-6).all()
        assert np.median(allowed[name] / np.maximum(abs(want), 1)) < 1e-3


def test_the_reference_does_not_hold_all_the_logits(monkeypatch):
    monkeypatch.setattr("ascendviz.ops.chunks.THREADS", 1)
    case = op.example(m=8192, k=2, n=1024, return_logits=False)
    tracemalloc.start()
    assert op.reference(**case).logits is None
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8192 * 1024 * 2 / 3


@pytest.mark.parametrize("return_logits", [False, True])
@pytest.mark.parametrize(("dtype", "ids"), [("float16", "int64"), ("bfloat16", "int32")])
def test_the_kernel_in_diagonal_order(dtype, ids, return_logits):
    case = op.example(k=20, n=530, dtype=dtype, target_dtype=ids, return_logits=return_logits)
    before = {name: np.copy(value) for name, value in case.items()}
    assert op.plan_for(case).tiles[1] == ((128, 128), (256, 256))
    op.verify(**case, chip=chip_of(3), auto_sync=False)
    assert all(np.array_equal(case[name], value) for name, value in before.items())


def test_the_kernel_on_a_whole_chip():
    assert op.verify(**op.example("awkward")).run.roster.size == 72


@pytest.mark.parametrize("seed", range(24))
def test_the_kernel_on_random_ragged_shapes(seed):
    random = np.random.default_rng(seed)
    choices = {
        "m": [0, 1, 2, 7, 16, 63, 129, 203],
        "k": [0, 1, 17, 300],
        "n": [1, 15, 256, 257, 700],
        "dtype": ["float16", "bfloat16"],
        "target_dtype": ["int32", "int64"],
        "shard": [0, 3],
        "return_logits": [False, True],
    }
    case = op.example("tiny", seed, **{k: random.choice(v).item() for k, v in choices.items()})
    case["end"] = int(random.choice([case["start"], case["end"] - 1, case["end"]]))
    chip = chip_of(int(random.integers(1, 4)), ub_bytes=int(random.choice([112, 192])) * 1024)
    op.verify(**case, chip=chip, auto_sync=False)


@pytest.mark.parametrize("k", [0, 3])
def test_targets_and_constants_in_several_passes(k):
    # The last pass is full but for three tokens: there upstream reads and writes past the end.
    case = op.example(m=61, k=k, n=9)
    plan = replace(op.plan_for(case), mask_bytes_per_pass=2, fill_length=8)
    op.verify(**case, plan=plan, auto_sync=False)


def test_ids_at_the_limit_of_float32_and_far_outside():
    end = 2**24
    ids = np.array([end - 7, end - 6, end - 1, end, end + 1, -100, 2**40 + end - 1], np.int64)
    case = op.example("tiny", m=7) | {"target": ids, "start": end - 6, "end": end}
    assert op.verify(**case).outputs.masked_target.tolist() == [0, 0, 5, 0, 0, 0, 0]


def test_logits_that_overflow():
    case = op.example("tiny", m=2, k=1, n=300)
    case["x"][:, 0], case["weight"][:256] = [300, -300], -300
    sums = op.verify(**case, chip=chip_of(1)).outputs.sum_exp
    assert np.isfinite(sums[0]), "a first tile that is all -inf adds nothing"
    assert np.isnan(sums[1])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_tolerance_catches_a_missing_rescale_in_every_row_that_needs_one(dtype):
    class Forgetful(op.MaxSum):
        def rescale(self, total, old, new, count):
            av.asc.pipe_barrier(av.asc.PipeID.PIPE_V)

    case = op.example(m=100, n=600, dtype=dtype)
    with pytest.raises(VerificationError, match=r"^sum_exp\[") as caught:
        op.verify(**case, worker=Forgetful, chip=chip_of(1))
    want, allowed = op.reference(**case), op.tolerance(**case)["sum_exp"]
    is_caught = abs(caught.value.run.array("sum_exp") - want.sum_exp) > allowed
    assert np.array_equal(is_caught, want.logits.astype(float).argmax(axis=1) >= 256)
    assert np.median(allowed / want.sum_exp) < 1e-3


def test_the_tolerance_allows_the_worst_order_of_summing():
    case = op.example(m=40, k=600, n=300)
    products = case["x"].astype(np.float32)[:, None] * case["weight"].astype(np.float32)
    z = np.sort(products).cumsum(axis=-1)[..., -1].astype(np.float16).astype(float)
    error = abs(z - op.reference(**case).logits)
    assert error.any()
    assert (error <= op.tolerance(**case)["logits"]).all()


def test_without_the_wait_between_tiles_there_is_a_race():
    class Hasty(op.MaxSum):
        def between_tiles(self):
            pass

    case = op.example(m=128, k=16, n=1024, values=False)
    _, run = op.simulate(**case, worker=Hasty, chip=chip_of(1), values=False, strict=False)
    assert {finding.kind for finding in run.findings} == {"race"}


def test_the_slot_flag_guards_only_the_low_memory_mode():
    for return_logits in (False, True):
        case = op.example(m=8, k=16, n=1024, values=False, return_logits=return_logits)
        _, run = op.simulate(**case, chip=chip_of(1), values=False)
        waits = [
            p.id
            for p in run.sync_points
            if "cross_core_wait" in p.id and p.site.function == "produce_tiles"
        ]
        assert waits
        assert bool(run.relaunch(drop=waits).errors) != return_logits


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"end": 13}, "from 6 to 12, not 13"),
        ({"start": 2**24 - 1, "end": 2**24 + 1}, "exact in float32"),
        ({"start": 1.5}, "start must be a whole number"),
        ({"target": np.zeros(5, np.int16)}, "int32 or int64, not int16"),
        ({"x": np.zeros((5, 4), np.float32)}, "not float32 and float16"),
        ({"weight": np.zeros((0, 4), np.float16)}, "n must be"),
        ({"chip": "toy"}, "Half a tile must fit"),
        ({"chip": av.load_chip(cube_cores=1)}, "not 48 for 1"),
        ({"values": False}, "verify compares values"),
    ],
)
def test_refusals(changes, says):
    with pytest.raises(ValueError, match=says):
        op.verify(**op.example("tiny") | changes)


@pytest.mark.parametrize(
    ("changes", "says"),
    [({"k": 65_535}, "to 65,534"), ({"m": 10**9}, "values=False"), ({"dtype": "int8"}, "bfloat16")],
)
def test_an_example_is_refused_before_it_is_made(changes, says):
    with pytest.raises(ValueError, match=says):
        op.example(**changes)
