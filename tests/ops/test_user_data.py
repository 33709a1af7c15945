"""Users' files, as NumPy and as Ascend test programs write them, into each operator."""

import pickle
import pkgutil
from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz.files import arrays

OPERATORS = [module.name for module in pkgutil.iter_modules(av.ops.__path__) if module.ispkg]
X = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int32, ">f4"])
def test_every_way_of_saving_gives_the_same_array(dtype, order, tmp_path):
    x = np.array(X, dtype, order=order)
    np.save(tmp_path / "x.npy", x)
    np.savez_compressed(tmp_path / "x.npz", other=1, x=x)
    (tmp_path / "X.BIN").write_bytes(x.tobytes(order))
    for loaded in (
        av.load_array(tmp_path / "x.npy"),
        av.load_array(tmp_path / "x.npz", key="x"),
        av.load_array(tmp_path / "X.BIN", dtype, (2, -1, 4), order),
    ):
        assert loaded.dtype.name == x.dtype.name
        assert loaded.dtype.isnative
        assert loaded.flags.c_contiguous
        assert loaded.astype(int).tolist() == X.tolist()


def test_bfloat16_kept_as_integers(tmp_path):
    np.save(tmp_path / "x.npy", X.astype(ml_dtypes.bfloat16).view(np.uint16))
    assert av.load_array(tmp_path / "x.npy", "bfloat16").astype(int).tolist() == X.tolist()
    with pytest.raises(ValueError, match="holds uint16, and float16 is wanted"):
        av.load_array(tmp_path / "x.npy", "float16")


def test_a_dump_of_the_wrong_size_says_what_would_fit(tmp_path):
    X.astype(np.float32).tofile(path := tmp_path / "x.bin")
    with pytest.raises(ValueError, match=r"96 bytes.*takes 48.*float32 at that shape.*\(4, 3, 4\)"):
        av.load_array(path, "float16", X.shape)
    with pytest.raises(ValueError, match="cut short"):
        av.load_array(path, "float32", (5, 7))
    with pytest.raises(ValueError, match="Give its dtype and shape"):
        av.load_array(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A file was unpickled.",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([Trap()]))
    np.savez(tmp_path / "x.npz", x=np.array([Trap()]))
    (tmp_path / "plain.npy").write_bytes(pickle.dumps(Trap()))
    for name, cause in ("x.npy", "pickled"), ("x.npz", "pickled"), ("plain.npy", "not a NumPy"):
        with pytest.raises(ValueError, match=cause):
            av.load_array(tmp_path / name)


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_a_file_cut_anywhere_gets_a_message(name, tmp_path):
    (np.save if name == "x.npy" else np.savez)(path := tmp_path / name, X)
    whole = path.read_bytes()
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"x\.np. .*(damaged|cut short)"):
            av.load_array(path)


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "x.npz", x=np.zeros(100_000))
    monkeypatch.setattr(arrays, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match="the limit"):
        av.load_array(tmp_path / "x.npz")


def test_missing_and_misspelt_inputs_are_named(tmp_path):
    op = av.ops.worker_combine
    np.savez(tmp_path / "in.npz", tokens=op.example("tiny")["tokens"], need_shedule=1)
    with pytest.raises(ValueError, match="lack expert_scales and have an unknown need_shedule"):
        op.load(tmp_path / "in.npz")
    with pytest.raises(ValueError, match=r"must be some of y, .*; got out"):
        op.verify_device({"out": X}, **op.example("tiny"))


def test_plain_values_and_outputs_of_the_wrong_shape():
    given = {"slots": np.ones((1, 4, 4), np.float16), "shapes": [[2, 2]], "tile": [16, 16]}
    assert av.ops.batch_padding.load(given | {"layout": "FRACTAL_NZ"})["layout"] == "FRACTAL_NZ"
    op = av.ops.worker_combine
    assert all(op.verify_device({"next_layer_id": 8}, **op.example("tiny")))
    with pytest.raises(av.ops.VerificationError, match=r"shape \(3, 3\) and should have \(2, 4\)"):
        op.verify_device({"y": np.zeros((3, 3), np.float16)}, **op.example("tiny"))


def device_outputs(outputs):
    named = outputs._asdict()
    named |= {f"padded{b}": array for b, array in enumerate(named.pop("padded", []))}
    return {name: array for name, array in named.items() if isinstance(array, np.ndarray)}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_checks_a_devices_dumps_and_changes_no_input(name, tmp_path):
    op = getattr(av.ops, name)
    given = {key: value for key, value in op.example("tiny").items() if value is not None}
    np.savez(tmp_path / "in.npz", **given)
    case = op.load(tmp_path / "in.npz")
    for key, value in case.items():
        if isinstance(value, np.ndarray):
            case[key] = np.asfortranarray(value)
            case[key].flags.writeable = False
    outputs = device_outputs(op.verify(**case).outputs)
    for key, array in device_outputs(op.simulate(**given)[0]).items():
        assert array.tobytes() == outputs[key].tobytes()
        array.tofile(tmp_path / f"{key}.bin")
    assert {one.name for one in op.verify_device(tmp_path, **case)} == set(outputs)

    key, array = next(iter(outputs.items()))
    array.flat[-1] += 1
    array.tofile(tmp_path / f"{key}.bin")
    with pytest.raises(av.ops.VerificationError, match=r"stored at \w+\.py") as caught:
        op.verify_device(tmp_path, **case)
    assert np.flatnonzero(caught.value.comparisons[key].wrong).tolist() == [array.size - 1]


def test_a_device_may_break_ties_its_own_way_but_must_keep_the_count():
    op = av.ops.block_select
    case = op.example("tiny")
    case["query"][:] = 0
    mask = op.reference(**case).mask
    assert all(op.verify_device({"mask": mask[..., ::-1, ::-1]}, **case))
    with pytest.raises(av.ops.VerificationError):
        op.verify_device({"mask": np.zeros_like(mask)}, **case)


def test_a_probability_may_be_one_step_off_and_no_more():
    op = av.ops.block_select
    case = op.example("tiny", q_lengths=[128, 64], kv_lengths=[256, 256])
    case["query"][:] = 0  # so every probability is 1/4, below which the steps are half as long
    bits = op.reference(**case).probabilities.view(np.int16)

    def passes(place, steps):
        got = bits.copy()
        got[place] += steps
        with suppress(av.ops.VerificationError):
            return all(op.verify_device({"probabilities": got.view(np.float16)}, **case))
        return False

    assert [passes((0, 0, 0, 0), steps) for steps in (-2, -1, 1, 2)] == [False, True, True, False]
    assert not passes((1, 0, 1, 0), 1)  # outside the second batch's corner
