"""PyTorch users' data, with the real torch. Run this with ``make test-torch``."""

import importlib
import textwrap

import numpy as np
import pytest

import ascendviz as av

pytestmark = pytest.mark.torch
BFLOAT16 = {"dtype": "bfloat16"}
CHANGES = {
    "worker_combine": BFLOAT16,
    "batch_padding": {},
    "online_max_sum": BFLOAT16,
    "floyd_attention": BFLOAT16,
    "block_select": {},
}


@pytest.fixture
def torch():
    import torch  # here, since the other environments collect this file too

    return torch


def as_tensors(torch, named):
    """Each float tensor needs gradients, and none with two axes is contiguous."""

    def tensor(array):
        if array.dtype.kind in "biu":
            return torch.tensor(array)
        result = torch.tensor(array.astype(float)).to(getattr(torch, array.dtype.name))
        return result.transpose(0, -1).contiguous().transpose(0, -1).requires_grad_()

    return {k: tensor(v) if isinstance(v, np.ndarray) else v for k, v in named.items()}


@pytest.mark.parametrize("name", CHANGES)
def test_an_operator_takes_tensors(torch, name):
    op = importlib.import_module(f"ascendviz.ops.{name}")
    case = op.example("tiny", **CHANGES[name])
    tensors = as_tensors(torch, case)
    assert repr(op.reference(**tensors)) == repr(op.reference(**case))
    assert repr(op.simulate(**tensors)[0]) == repr(op.verify(**tensors).outputs)
    assert repr(op.load(tensors)) == repr(op.load(case))


def test_a_devices_outputs_as_tensors(torch):
    op = av.ops.worker_combine
    case = op.example("tiny", **BFLOAT16)
    y = as_tensors(torch, {"y": op.reference(**case).y})["y"]
    assert op.plan_for(as_tensors(torch, case)) == op.plan_for(case)
    op.verify_device({"y": y}, **as_tensors(torch, case))
    with pytest.raises(av.ops.VerificationError):
        op.verify_device({"y": y * 1.1}, **case)


def test_compare_counts_in_the_tensors_own_type(torch):
    got, want = torch.tensor([1.0, 1 + 2**-7], dtype=torch.bfloat16), torch.ones(2)
    assert av.compare(got, want, ulps=1)
    assert "got[1] is 1.0078125 and should be 1.0" in av.compare(got, want).message


@pytest.mark.parametrize("name", ["x.pt", "x.bin"])
@pytest.mark.parametrize("in_dictionary", [False, True])
def test_the_advice_for_a_pickle_works(torch, name, in_dictionary, tmp_path):
    x = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3).T
    torch.save({"x": x, "same": x, "n": 3} if in_dictionary else x, tmp_path / name)
    with pytest.raises(ValueError, match="pickle") as raised:
        av.ops.worker_combine.load(tmp_path)
    exec(textwrap.dedent(str(raised.value).partition("\n")[2]), {})
    assert av.compare(av.load_array(tmp_path / "x.safetensors", key="x"), x)
