"""Torch tensors as arguments, with the real torch. Run this with ``make test-torch``."""

import pytest
from check_command import check

import ascendviz as av
from ascendviz import asc
from ascendviz.scripts.outcome import Outcome
from ascendviz.scripts.session import Session

pytestmark = pytest.mark.torch


@pytest.fixture
def torch():
    import torch  # here, since the other environments collect this file too

    return torch


@asc.jit
def move(x: asc.GlobalAddress, z: asc.GlobalAddress, count: int):
    x_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    z_gm.set_global_buffer(z)
    for index in range(count):
        z_gm.set_value(index, x_gm.get_value(index))


def test_a_script_with_tensors():
    code, output = check("torch_relu.py")
    assert (code, "passed: 1 launch" in output) == (0, True), output


def test_a_script_with_a_transposed_tensor():
    code, output = check("torch_transposed.py")
    assert code == 1
    assert "x (shape (32, 16), strides (1, 32)) is not contiguous" in output
    assert "move[2](x, " in output


def test_torch_is_not_imported_for_a_script_that_does_not(tmp_path):
    text = "import asc, sys\n@asc.jit\ndef k(n): pass\nk[1](0)\nassert 'torch' not in sys.modules"
    (tmp_path / "a.py").write_text(text)
    assert check("--html", "a.html", "a.py", cwd=tmp_path)[0] == 0


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float32", "int8", "uint16", "int64"])
def test_a_slice_is_written_in_place_with_the_values_of_another_type(torch, name):
    x = torch.arange(1, 9).to(getattr(torch, name))
    whole = torch.zeros(3, 8)
    move[1](x, whole[1], 8)
    assert whole.tolist() == [[0] * 8, list(range(1, 9)), [0] * 8]
    back = torch.zeros_like(x)
    move[1](whole[1], back, 8)
    assert back.tolist() == list(range(1, 9))


def test_a_parameter_and_a_tensor_with_no_dimensions(torch):
    z = torch.tensor(0.0)
    move[1](torch.nn.Parameter(torch.tensor([2.5])), z, 1)
    assert z.item() == 2.5


@pytest.mark.parametrize("wrap", [lambda z: z, lambda z: [z]])
def test_an_output_is_poisoned(torch, wrap):
    z = torch.zeros(4)
    av.launch(move, 1, torch.ones(4), z, 3, outputs=wrap(z))
    assert z.isnan().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"device": "meta"}, "x is on meta"), ({"dtype": float}, "x is torch.float64, which")],
)
def test_a_tensor_that_the_model_cannot_take(torch, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        move[1](torch.zeros(4, **options), torch.zeros(4), 4)


@pytest.fixture
def npu(torch):
    with Session(Outcome(""), None).active():
        yield


MOVES = [
    "x.npu()",
    "x.to('npu')",
    "x.to('npu:0', torch.float32)",
    "x.to(device='npu')",
    "x.to(torch.device('npu', 0))",
    "x.to(torch.ones(1, device='npu').device)",
    "x.to(torch.ones(1).npu())",
]


@pytest.mark.parametrize("expression", MOVES)
def test_a_move_to_the_npu_copies_once(torch, npu, expression):
    host = torch.zeros(4)
    z = eval(expression, {"x": host, "torch": torch})
    before = z.cpu()
    move[1](torch.ones(4, device="npu") * 2, eval(expression, {"x": z, "torch": torch}), 4)
    assert (z.tolist(), host.tolist(), before.tolist()) == ([2] * 4, [0] * 4, [0] * 4)
    assert (z.is_npu, (z + 1)[1:].is_npu, host.copy_(z).is_npu) == (True, True, False)


def test_a_module_moves_to_the_npu(torch, npu):
    layer = torch.nn.Linear(2, 3).npu().to("npu")
    assert layer(torch.ones(2).npu()).is_npu


def test_the_device_ends_with_the_session(torch):
    with Session(Outcome(""), None).active():
        assert torch.npu.is_available()
    assert not hasattr(torch, "npu")
    with pytest.raises(RuntimeError):
        torch.zeros(1, device="npu")


def test_a_script_that_imports_torch_npu(tmp_path):
    lines = [
        "import torch, torch_npu",
        "torch.npu.set_device(0)",
        "print('sum', int(torch.ones(3, device='npu').sum()))",
        "torch_npu.npu.synchronize()",
        "torch_npu.npu_rms_norm()",
    ]
    (tmp_path / "a.py").write_text("\n".join(lines))
    code, output = check("a.py", cwd=tmp_path)
    assert (code, "sum 3" in output) == (1, True), output
    assert "torch_npu.npu_rms_norm is not modelled" in output
