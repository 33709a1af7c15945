"""BSASelectBlockMask: the reference against float64, and the kernel against the reference."""

import math
import tracemalloc

import numpy as np
import pytest

import ascendviz as av
from ascendviz.ops import VerificationError
from ascendviz.ops import block_select as op
from ascendviz.resources import folder, read_data

UPSTREAM = read_data("vectors/block_select_upstream.json")
DTYPES = ["float16", "bfloat16"]


def random_case(seed):
    random = np.random.default_rng(seed)
    batches = random.integers(1, 4)
    return op.example(
        "tiny",
        seed,
        layout=["BNSD", "TND"][seed % 2],
        dtype=DTYPES[seed // 2 % 2],
        short_blocks=seed % 3 == 0,
        heads=random.integers(1, 3),
        q_lengths=random.integers(1, 700, batches),
        kv_lengths=random.integers(1, 1500, batches),
        block_shape=64 * random.integers(1, 6, 2),
        sparsity=random.uniform(0.02, 0.98),
    ) | {"scale": [0, 0.7, -0.2][seed // 4 % 3]}


def means_in_float64(case, name, side, size, batch, head):
    lengths, limits = case[f"{side}_lengths"], case.get(f"{side}_block_lengths")
    if case["layout"] == "TND":
        tokens = case[name][sum(lengths[:batch]) :, head]
        entry = sum(math.ceil(length / size) for length in lengths[:batch])
    else:
        tokens = case[name][batch, head]
        entry = batch * math.ceil(len(tokens) / size)
    tokens, means = tokens[: lengths[batch]].astype(float), []
    for number, start in enumerate(range(0, len(tokens), size)):
        block = tokens[start : start + size][: None if limits is None else limits[entry + number]]
        means.append(block.mean(axis=0) if len(block) else np.zeros(128))
    return np.array(means).astype(np.float16).astype(float)


def by_sorting(probabilities, sparsity):
    values = probabilities.astype(float).ravel().tolist()
    sparsity = float(np.float32(sparsity))
    drops = sparsity > 0.5 and len(values) > 1
    k = max(1, math.floor((1 - sparsity if drops else sparsity) * len(values) + 0.5))
    picked = sorted(range(len(values)), key=lambda i: (values[i] if drops else -values[i], i))[:k]
    return (np.isin(range(len(values)), picked) != drops).reshape(probabilities.shape)


def assert_selected_by_sorting(case, outputs):
    (bx, by), rest = case["block_shape"], outputs.mask.copy()
    for batch, head in np.ndindex(rest.shape[:2]):
        x, y = math.ceil(case["q_lengths"][batch] / bx), math.ceil(case["kv_lengths"][batch] / by)
        corner = np.s_[batch, head, :x, :y]
        want = by_sorting(outputs.probabilities[corner], case["sparsity"])
        np.testing.assert_array_equal(rest[corner], want)
        rest[corner] = 0
    assert not rest.any()


@pytest.mark.parametrize("seed", range(24))
def test_the_reference_agrees_with_float64(seed):
    case = random_case(seed)
    got, (bx, by) = op.reference(**case), case["block_shape"]
    for batch, head in np.ndindex(got.mask.shape[:2]):
        q = means_in_float64(case, "query", "q", bx, batch, head)
        k = means_in_float64(case, "key", "kv", by, batch, head)
        weights = np.exp(q @ k.T * (case["scale"] or 128**-0.5))
        want = np.zeros(got.mask.shape[2:])
        want[: len(q), : len(k)] = weights / weights.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(got.probabilities[batch, head], want, rtol=2e-3, atol=2**-24)
    assert_selected_by_sorting(case, got)


@pytest.mark.parametrize("sparsity", [0.3, 0.8])
def test_the_reference_follows_the_definition(sparsity):
    case = op.example("tiny", q_lengths=[300], kv_lengths=[1000], sparsity=sparsity)
    blocks = (np.split(case[n][0, 0], range(64, case[n].shape[2], 64)) for n in ("query", "key"))
    mask, probabilities = op.definition(*blocks, 128**-0.5, sparsity)
    got = op.reference(**case)
    assert av.compare(got.probabilities[0, 0], probabilities, ulps=1)
    np.testing.assert_array_equal(got.mask[0, 0], mask)


@pytest.mark.parametrize("seed", range(12))
def test_the_kernel_on_ragged_batches(seed):
    case = random_case(seed)
    before = case["query"].tobytes(), case["key"].tobytes()
    outputs = op.verify(**case, chip=["910B1", "toy", "910B4"][seed % 3]).outputs
    assert_selected_by_sorting(case, outputs)
    assert (case["query"].tobytes(), case["key"].tobytes()) == before


@pytest.mark.parametrize(
    ("chip", "x", "y", "dtype", "sparsity"),
    [
        ("910B1", 25, 600, "float16", 0.3),  # two chunks of columns, and every core
        ("toy", 35, 1030, "bfloat16", 0.8),  # chunks of rows too, and many tiles for each core
        (av.load_chip(cube_cores=1, vector_cores=2), 131, 70, "float16", 0.5),  # full row chunks
    ],
)
def test_the_kernel_on_several_chunks(chip, x, y, dtype, sparsity):
    lengths = {"q_lengths": [64 * x], "kv_lengths": [64 * y - 5]}
    case = op.example("tiny", **lengths, dtype=dtype, sparsity=sparsity)
    assert_selected_by_sorting(case, op.verify(**case, chip=chip).outputs)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("sparsity", "ones"), [(0.41, slice(0, 984)), (0.77, slice(552, None))])
def test_equal_inputs_are_chosen_by_index(dtype, sparsity, ones):
    case = op.example("tiny", q_lengths=[64 * 60], kv_lengths=[64 * 40], dtype=dtype)
    case["query"][:] = case["key"][:] = 0.1
    want = np.zeros(2400)
    want[ones] = 1
    mask = op.verify(**case | {"sparsity": sparsity}, chip="toy").outputs.mask
    np.testing.assert_array_equal(mask.ravel(), want)


@pytest.mark.parametrize("sparsity", [0.45, 0.55, 0.9])
def test_probabilities_that_underflow_tie(sparsity):
    case = op.example("tiny", q_lengths=[600, 900], kv_lengths=[2000, 1300], sparsity=sparsity)
    outputs = op.verify(**case, scale=3.0).outputs
    assert (outputs.probabilities[0, 0, :10] == 0).mean() > 0.6
    assert_selected_by_sorting(case, outputs)


@pytest.mark.parametrize(
    ("sparsity", "entries", "ones"),
    [(0.5, 4, 2), (0.25, 6, 2), (0.75, 6, 4), (0.01, 16, 1), (0.99, 16, 15), (0.9, 1, 1)],
)
def test_how_many_are_kept(sparsity, entries, ones):
    case = op.example("tiny", q_lengths=[1], kv_lengths=[64 * entries], sparsity=sparsity)
    assert op.verify(**case).outputs.mask.sum() == ones


def test_a_half_rounds_away_from_zero():
    # Both numbers of keys give a float32 probability exactly halfway between two float16s.
    for keys in (12153, 18631):
        exact = np.float32(1) / np.float32(keys)
        got = op.softmax(np.zeros((1, 1)), np.zeros((keys, 1)), 1.0)[0, 0]
        assert float(got) - float(exact) == float(exact) - float(exact.astype(np.float16)) > 0


def test_tokens_past_a_length_are_never_read_and_a_batch_may_be_empty():
    case = op.example("tiny", q_lengths=[200, 0, 70], kv_lengths=[100, 300, 129])
    case["query"][2, :, 70:] = case["key"][0, :, 100:] = np.nan
    mask = op.verify(**case).outputs.mask
    assert mask.sum(axis=(1, 2, 3)).tolist() == [2, 0, 2]


def test_key_lengths_alone_keep_the_masks_pitch():
    case = op.example("tiny", q_lengths=[256, 256], kv_lengths=[130, 384])
    assert_selected_by_sorting(case, op.verify(**case | {"q_lengths": None}).outputs)


def test_the_real_sample():
    with np.load(folder("data") / "samples/dinov2_attention.npz") as sample:
        query, key = (
            np.pad(sample[n][None, 2:3], [(0, 0)] * 3 + [(0, 64)]) for n in ("query", "key")
        )
    op.verify(query, key, block_shape=(64, 64), sparsity=0.2, scale=1 / 8, chip="toy")


@pytest.mark.parametrize(
    ("owner", "name", "broken", "says"),
    [
        (op.Selector, "add_up", lambda self, turn, counts, cores: counts, "mask"),
        (op.Scorer, "score", lambda self, rows, chunks: None, "hang"),
    ],
)
def test_verify_notices_a_broken_kernel(monkeypatch, owner, name, broken, says):
    monkeypatch.setattr(owner, name, broken)
    with pytest.raises(VerificationError, match=says):
        op.verify(**op.example("awkward"))


def test_the_reference_holds_no_copy_of_its_inputs():
    case = op.example("production", heads=1, q_lengths=[4096], kv_lengths=[65536])
    tracemalloc.start()
    op.reference(**case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < case["key"].nbytes / 4


@pytest.mark.parametrize("chip", ["910B1", "toy"])
def test_the_overlays_stay_below_the_reserved_top(chip):
    _, run = op.simulate(**op.example("tiny"), chip=chip)
    (buffer,) = run.buffers[0]
    assert buffer.start + buffer.size <= run.chip.ub_bytes - 8192


def upstream_plan(case):
    return op.plan(
        av.Placeholder(case["query_shape"], case["dtype"]),
        av.Placeholder(case["key_shape"], case["dtype"]),
        layout=case.get("layout") or case["q_input_layout"],
        block_shape=case["block_shape"],
        sparsity=case["sparsity"],
        q_lengths=case.get("actual_seq_lengths"),
        kv_lengths=case.get("actual_seq_lengths_kv"),
    )


@pytest.mark.vectors
def test_upstreams_keys_and_shapes():
    for case in UPSTREAM["tiling_ut"]["cases"]:
        assert upstream_plan(case).key == case["expected_tiling_key"]
    for case in UPSTREAM["infershape_ut"]["cases"]:
        assert list(upstream_plan(case).mask_shape) == case["expected_mask_shape"]
    for case in UPSTREAM["infershape_ut"]["rejected"]:
        with pytest.raises(ValueError, match="layout"):
            upstream_plan(case)
    documented = UPSTREAM["documented_example"]
    assert list(upstream_plan(documented).mask_shape) == documented["mask_shape"]


@pytest.mark.vectors
def test_the_kernel_at_the_shapes_of_upstreams_system_tests():
    for case in UPSTREAM["system_test_sample"]["cases"]:
        inputs = op.example(
            "awkward",
            heads=case["query_shape"][1],
            q_lengths=case["actual_seq_lengths"]
            or case["query_shape"][2:3] * case["query_shape"][0],
            kv_lengths=case["actual_seq_lengths_kv"]
            or case["key_shape"][2:3] * case["key_shape"][0],
            **{name: case[name] for name in ("layout", "dtype", "block_shape", "sparsity")},
        )
        assert op.verify(**inputs).outputs.mask.shape == upstream_plan(case).mask_shape


@pytest.mark.parametrize("function", [op.reference, op.simulate, op.verify])
@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"sparsity": 1}, "above 0 and below 1, not 1"),
        ({"scale": math.nan}, "finite"),
        ({"block_shape": (64, 96)}, r"multiples of 64, not \[64, 96\]"),
        ({"block_shape": 64}, "a list of 2"),
        ({"q_lengths": None}, "q_lengths must be a list"),
        ({"q_lengths": [300, 370]}, "add up to 370"),
        ({"q_lengths": [371, -1]}, "none negative"),
        ({"kv_block_lengths": [1, 2]}, "a list of 20"),
        ({"key": np.ones((3500, 1, 128), "bfloat16")}, r"\(2, 2\), but key has \(2, 1\)"),
        ({"key": np.ones((3500, 2, 64), "bfloat16")}, "D = 128"),
        ({"key": np.ones((3500, 2, 128), "float16")}, "bfloat16 and float16"),
        ({"key": np.full((3500, 2, 128), 1e5, "bfloat16")}, "65,504"),
    ],
)
def test_bad_input_is_refused(function, change, says):
    with pytest.raises(ValueError, match=says):
        function(**op.example("awkward") | change)
