"""What all operators share: loading a case, checking its arguments, and reading outputs."""

import pkgutil
from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest

import ascendviz as av
from ascendviz.ops import VerificationError

OPERATORS = [module.name for module in pkgutil.iter_modules(av.ops.__path__) if module.ispkg]
X = np.arange(24).reshape(2, 3, 4)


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
    with pytest.raises(VerificationError, match=r"shape \(3, 3\) and should have \(2, 4\)"):
        op.verify_device({"y": np.zeros((3, 3), np.float16)}, **op.example("tiny"))


@pytest.mark.parametrize("name", OPERATORS)
def test_every_launch_of_a_case_gives_the_same_record(name):
    op = getattr(av.ops, name)
    chip = av.load_chip("910B1", cube_cores=2, vector_cores=4)
    runs = [op.simulate(**op.example("tiny"), chip=chip)[1] for _ in range(8)]
    assert len({run.events.tobytes() for run in runs}) == 1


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
    (tmp_path / "in.npz").unlink()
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
    with pytest.raises(VerificationError, match=r"stored at \w+\.py") as caught:
        op.verify_device(tmp_path, **case)
    assert np.flatnonzero(caught.value.comparisons[key].wrong).tolist() == [array.size - 1]


def test_a_probability_may_be_one_step_off_and_no_more():
    op = av.ops.block_select
    case = op.example("tiny", q_lengths=[128, 64], kv_lengths=[256, 256])
    case["query"][:] = 0  # so every probability is 1/4, below which the steps are half as long
    bits = op.reference(**case).probabilities.view(np.int16)

    def passes(place, steps):
        got = bits.copy()
        got[place] += steps
        with suppress(VerificationError):
            return all(op.verify_device({"probabilities": got.view(np.float16)}, **case))
        return False

    assert [passes((0, 0, 0, 0), steps) for steps in (-2, -1, 1, 2)] == [False, True, True, False]
    assert not passes((1, 0, 1, 0), 1)  # outside the second batch's corner


@pytest.mark.parametrize("name", OPERATORS)
def test_an_output_in_memory_must_have_the_devices_type(name):
    op = getattr(av.ops, name)
    case = op.example("tiny")
    for key, array in device_outputs(op.reference(**case)).items():
        for dtype in np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int64:
            if array.dtype != dtype:
                with pytest.raises(VerificationError, match=f"{key} is {np.dtype(dtype)} and"):
                    op.verify_device({key: array.astype(dtype)}, **case)


def test_outputs_in_memory_are_read_as_files_are():
    op = av.ops.worker_combine
    case = op.example("tiny", dtype="bfloat16")
    y = op.reference(**case).y
    for same in y.view(np.uint16), y.view(np.uint16).astype(">u2"), y.ravel(), y.tolist():
        assert all(op.verify_device({"y": same}, **case))
    for wrong in 8.5, np.float32(8), 8 + 2**32:
        with pytest.raises(VerificationError, match="should be int32"):
            op.verify_device({"next_layer_id": wrong}, **case)


def test_an_outputs_file_may_be_named_by_one_word(tmp_path, monkeypatch):
    op = av.ops.worker_combine
    monkeypatch.chdir(tmp_path)
    op.reference(**op.example("tiny")).y.tofile("dump")
    assert all(op.verify_device({"y": "dump"}, **op.example("tiny")))


def test_every_output_that_was_not_given_is_named():
    op = av.ops.worker_combine
    case = op.example("tiny")
    y = op.reference(**case).y
    says = "Not judged: next_layer_id, micro_batch_id, flags."
    passed = op.verify_device({"y": y, "flags": None}, **case)
    assert list(passed.not_judged) == ["next_layer_id", "micro_batch_id", "flags"]
    assert says in passed[-1].message
    with pytest.raises(VerificationError, match=says):
        op.verify_device({"y": -y}, **case)
    assert "Not judged" not in repr(op.verify_device(op.reference(**case)._asdict(), **case))


def test_a_wrong_output_is_not_hidden_by_a_right_one_in_the_folder(tmp_path):
    op = av.ops.worker_combine
    case = op.example("tiny")
    np.savez(tmp_path / "y.npz", np.zeros((2, 4), np.float16))
    np.array([8], np.int32).tofile(tmp_path / "next_layer_id.bin")
    with pytest.raises(VerificationError, match=r"y\[0, 0\] is 0"):
        op.verify_device(tmp_path, **case)


def test_a_mismatch_is_told_even_if_our_kernel_refuses_the_case():
    op = av.ops.batch_padding
    case = op.example("tiny", tile=(4, 4))
    with pytest.raises(VerificationError, match="padded0"):
        op.verify_device({"padded0": -op.reference(**case).padded[0]}, **case)


SCALARS = {
    "worker_combine": {"layer_id": 3, "micro_batch_id": 1, "need_schedule": False},
    "batch_padding": {"layout": "Zz"},
    "online_max_sum": {"start": 7, "end": 11, "return_logits": False},
    "floyd_attention": {"scale_value": 0.25},
    "block_select": {"layout": "BNSD", "sparsity": 0.75, "scale": 0.25},
}


@pytest.mark.parametrize("name", OPERATORS)
def test_a_scalar_may_be_an_array_of_one_element(name, tmp_path):
    op = getattr(av.ops, name)
    case = op.example("tiny") | SCALARS[name]
    wrapped = case | {key: np.array([value]) for key, value in SCALARS[name].items()}
    np.savez(tmp_path / "in.npz", **wrapped)
    loaded = op.load(tmp_path / "in.npz")
    for key, value in SCALARS[name].items():
        assert (type(loaded[key]), loaded[key]) == (type(value), value)
    assert all(op.verify_device(device_outputs(op.simulate(**wrapped)[0]), **case))


@pytest.mark.parametrize("name", OPERATORS)
def test_a_scalar_of_another_kind_is_refused_by_every_function(name):
    op = getattr(av.ops, name)
    others = {
        bool: ["False", "off", None, 0.5, [False, False]],
        int: ["three", None, 7.0, True, np.array([7, 7])],
        float: ["half", None, True, np.nan, 1j, np.ones(2)],
        str: [None, 0, b"Zz"],
    }
    for key, right in SCALARS[name].items():
        for value in others[type(right)]:
            case = op.example("tiny") | {key: value}
            for function in op.reference, op.simulate, op.verify:
                with pytest.raises(ValueError, match=f"^{key} must"):
                    function(**case)
            with pytest.raises(ValueError, match=f"^{key} must"):
                op.load(case)


@pytest.mark.parametrize("name", OPERATORS)
def test_no_setting_of_an_example_takes_the_word_false(name):
    op = getattr(av.ops, name)
    for key in av.resources.read_data(f"presets/{name}.json")["presets"]["tiny"]:
        with pytest.raises(ValueError, match=r"must|No layout"):
            op.example("tiny", **{key: "False"})
    with pytest.raises(ValueError, match="values must be True or False"):
        op.simulate(**op.example("tiny"), values="False")


def test_the_plans_refuse_the_word_false():
    with pytest.raises(ValueError, match="need_schedule must"):
        av.ops.worker_combine.plan(1, 1, 1, need_schedule="False")
    with pytest.raises(ValueError, match="return_logits must"):
        av.ops.online_max_sum.plan(1, 1, 1, return_logits="False")
