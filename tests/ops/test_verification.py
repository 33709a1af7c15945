"""`verify_device` passes every honest device, and no wrong one, at any depth and magnitude."""

import imitated_devices as devices
import numpy as np
import pytest

from ascendviz.ops import (
    InconclusiveError,
    VerificationError,
    batch_padding,
    block_select,
    floyd_attention,
    online_max_sum,
    worker_combine,
)
from ascendviz.ops.rounding_error import sum_error
from ascendviz.ops.shell import Shell

both_types = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


@pytest.fixture(autouse=True)
def _verdicts_only(monkeypatch):
    """Saying which core stored a wrong element takes a run, and is tested with the shell."""
    monkeypatch.setattr(Shell, "_run_to_locate", lambda *_: None)


def noise(seed, dtype, magnitude, *shapes):
    random = np.random.default_rng(seed)
    return [(magnitude * random.standard_normal(s, np.float32)).astype(dtype) for s in shapes]


def swapped_rows(array):
    """The first row and another change places."""
    rows = array.reshape(-1, array.shape[-1] if array.ndim > 1 else 1).copy()
    distances = abs(rows.astype(float) - rows[0].astype(float)).sum(axis=1)
    other = np.argsort(distances)[-max(1, np.count_nonzero(distances) // 2)]  # a typical one
    rows[[0, other]] = rows[[other, 0]]
    return rows.reshape(array.shape)


def mistakes(outputs):
    """Wrong versions of some outputs."""
    yield {name: np.zeros_like(array) for name, array in outputs.items()}
    yield {name: swapped_rows(array) for name, array in outputs.items()}
    for factor in 1.05, 0.95:
        if all(array.dtype.kind != "i" for array in outputs.values()):
            yield {n: (factor * a.astype(np.float32)).astype(a.dtype) for n, a in outputs.items()}


def expect_verdicts(op, case, honest_outputs):
    for outputs in honest_outputs:
        assert all(op.verify_device(outputs, **case))
    for wrong in mistakes(outputs):
        with pytest.raises(VerificationError) as caught:
            op.verify_device(wrong, **case)
        # A sum that is 1 in almost every row can be swapped unnoticed, since it hardly changes.
        changed = {
            name
            for name, array in wrong.items()
            if not np.allclose(array.astype(float), outputs[name].astype(float), 0.045, 0)
        }
        assert changed <= set(caught.value.comparisons)


@pytest.mark.parametrize("count", [1, 2, 5, 128, 4096, 65_534])
def test_the_error_of_a_sum_covers_every_order_and_is_not_far_above_the_worst(count):
    normal, other = noise(count, "float16", 1, *[(1 + 200_000 // count, count)] * 2)
    products = normal.astype(np.float32) * other
    alike = np.broadcast_to(products[:, :1], products.shape)
    worst = 0
    for terms in products, abs(products), products**3, alike, alike * np.sign(other + 0.7):
        exact = terms.sum(axis=1, dtype=float)
        allowed = sum_error(count, exact, abs(terms).sum(axis=1, dtype=float))
        for add in devices.ORDERS:
            worst = max(worst, np.max(abs(add(terms) - exact) / (allowed + 1e-300)))
    assert worst < 1
    assert worst > 0.1 or count == 1


@both_types
@pytest.mark.parametrize("magnitude", [0.01, 1, 300])
@pytest.mark.parametrize("experts", [1, 8, 64])
def test_worker_combine(experts, magnitude, dtype):
    (tokens,) = noise(experts, dtype, magnitude, (1, 3, experts + 1, 2000))
    scales = np.random.default_rng(0).random((3, experts), np.float32)
    case = {"tokens": tokens, "expert_scales": scales}
    honest = (devices.worker_combine(add, **case) for add in devices.ORDERS)
    expect_verdicts(worker_combine, case, honest)


def test_worker_combine_notices_a_total_kept_in_16_bits():
    case = worker_combine.example("production", batch=1, dtype="float16")
    terms = case["tokens"][0] * np.append(case["expert_scales"], 1).astype(np.float16)[:, None]
    with pytest.raises(VerificationError, match="Rounding"):
        worker_combine.verify_device({"y": terms.cumsum(axis=1)[:, -1]}, **case)


@pytest.mark.parametrize("layout", batch_padding.LAYOUTS)
def test_batch_padding_adds_nothing_and_so_must_be_exact(layout):
    case = batch_padding.example("tiny", layout=layout)
    right = batch_padding.reference(**case).padded[0]
    expect_verdicts(batch_padding, case, [{"padded0": right}])
    right.view(np.int16)[0] += 1
    with pytest.raises(VerificationError):
        batch_padding.verify_device({"padded0": right}, **case)


def shard(x, weight):
    target = np.arange(len(x), dtype=np.int32) + 100
    ids = {"start": 100, "end": 100 + len(weight), "return_logits": True}
    return {"x": x, "weight": weight, "target": target} | ids


@both_types
@pytest.mark.parametrize("logit_size", [0.1, 4, 16])
@pytest.mark.parametrize("k", [16, 512, 4096])
def test_online_max_sum(k, logit_size, dtype):
    case = shard(*noise(k, dtype, (logit_size / k**0.5) ** 0.5, (12, k), (100, k)))
    honest = (devices.online_max_sum(add, **case) for add in devices.ORDERS)
    expect_verdicts(online_max_sum, case, honest)


@both_types
def test_online_max_sum_on_tensors_filled_with_one_value(dtype):
    x = np.linspace(0.05, 0.15, 40).astype(dtype)[:, None].repeat(4096, axis=1)
    case = shard(x, np.full((40, 4096), 0.01, dtype))
    for add in devices.ORDERS:
        assert all(online_max_sum.verify_device(devices.online_max_sum(add, **case), **case))


def test_a_few_logits_that_round_the_other_way_are_no_false_alarm():
    # The first logit is halfway between 32 and 32.25 in bfloat16, and the second is 32.
    x = np.zeros((300, 2), "bfloat16")
    x[:, 0], x[:3, 1] = 1, 1
    case = shard(x, np.array([[32, 0.125], [32, 0]], "bfloat16"))
    sums = online_max_sum.reference(**case).sum_exp
    sums[:3] = 1 + np.exp(-0.25)
    assert all(online_max_sum.verify_device({"sum_exp": sums}, **case))
    sums[3] = sums[0]
    with pytest.raises(VerificationError, match=r"sum_exp\[3\]"):
        online_max_sum.verify_device({"sum_exp": sums}, **case)
    x[:30, 1], sums[:30] = 1, sums[0]
    with pytest.raises(InconclusiveError, match="30 of its 300 elements are off by over 4%"):
        online_max_sum.verify_device({"sum_exp": sums}, **case)


def attention(dtype, magnitude, pivots, depth):
    shapes = floyd_attention.Sizes(1, 1, 16, 128, pivots, depth).shapes()
    tensors = noise(pivots, dtype, magnitude, *shapes.values())
    return dict(zip(shapes, tensors, strict=True)) | {"scale_value": depth**-0.5}


@both_types
@pytest.mark.parametrize(
    ("magnitude", "pivots", "depth"), [(0.1, 128, 32), (1, 256, 32), (8, 128, 128), (1, 1024, 32)]
)
def test_floyd_attention(magnitude, pivots, depth, dtype):
    case = attention(dtype, magnitude, pivots, depth)
    outputs = floyd_attention.reference(**case)._asdict()
    ends = 128 // len(devices.ORDERS)
    for number, add in enumerate(devices.ORDERS):  # each order makes one i of the same outputs
        one_i = {name: case[name][:, :, number:] for name in ("query", "key_1", "value_1")}
        for name, row in devices.floyd_row(add, **case | one_i, ends=ends).items():
            outputs[name][0, 0, number, :ends] = row
    expect_verdicts(floyd_attention, case, [outputs])


def blocks(dtype, magnitude, size, count=16):
    topics = noise(size, np.float32, magnitude, *[(1, 1, count, 128)] * 2)
    tokens = noise(size + 1, np.float32, magnitude, *[(1, 1, count * size, 128)] * 2)
    query, key = (
        (a.repeat(size, 2) + b).astype(dtype) for a, b in zip(topics, tokens, strict=True)
    )
    return {"query": query, "key": key, "block_shape": (size, size), "sparsity": 0.25}


@both_types
@pytest.mark.parametrize("magnitude", [0.3, 1, 4])
@pytest.mark.parametrize("size", [64, 448])
def test_block_select(size, magnitude, dtype):
    case = blocks(dtype, magnitude, size)
    honest = [devices.block_select(add, **case) for add in devices.ORDERS]
    for names in ["mask"], ["probabilities"], ["mask", "probabilities"]:
        given = [{name: outputs[name] for name in names} for outputs in honest]
        if len(names) == 1:
            expect_verdicts(block_select, case, given)
        else:
            assert all(all(block_select.verify_device(both, **case)) for both in given)


def test_a_mask_must_follow_the_devices_own_probabilities():
    case = block_select.example("tiny")
    case["query"][:] = 0  # so all probabilities tie
    mask, probabilities = block_select.reference(**case)
    assert all(block_select.verify_device({"mask": mask}, **case))
    other_ties = {"mask": mask[..., ::-1, ::-1]}
    with pytest.raises(InconclusiveError, match=r"Not judged: mask\. The inputs are too ill"):
        block_select.verify_device(other_ties, **case)
    for wrong in other_ties | {"probabilities": probabilities}, {"mask": np.zeros_like(mask)}:
        with pytest.raises(VerificationError, match=r"mask\[0, 0, 0, 0\] is 0"):
            block_select.verify_device(wrong, **case)


def cancelling(array, axis, size):
    """Add two large terms that cancel, so that float32 keeps little of the others."""
    moved = np.moveaxis(array, axis, 0)
    moved[0], moved[-1] = size, -size
    return array


def ill_conditioned():
    tokens = cancelling(noise(0, "bfloat16", 1, (1, 2, 9, 50))[0], 2, 2**22)
    yield worker_combine, "y", {"tokens": tokens, "expert_scales": np.ones((2, 8), np.float32)}

    x, weight = noise(0, "float16", 0.25, (8, 512), (40, 512))
    x[:, [0, -1]] = 1000
    yield online_max_sum, "sum_exp", shard(x, cancelling(weight, 1, 1000))

    case = attention("float16", 1, 128, 32)
    case["query"][..., [0, -1]] = 1000
    cancelling(case["key_1"], -1, 1000)
    cancelling(case["key_2"], -1, 1000)
    yield floyd_attention, "attention_out", case

    case = blocks("float16", 1, 64)
    case["query"][..., [0, -1]] = 1000
    cancelling(case["key"], -1, 1000)
    yield block_select, "probabilities", case


def test_ill_conditioned_inputs_are_said_to_be_so_and_nothing_passes():
    for op, name, case in ill_conditioned():
        right = getattr(op.reference(**case), name)
        with pytest.raises(InconclusiveError, match=f"Not judged: {name}. The inputs are too ill"):
            op.verify_device({name: right}, **case)
        for wrong in mistakes({name: right}):
            with pytest.raises(VerificationError):
                op.verify_device(wrong, **case)
