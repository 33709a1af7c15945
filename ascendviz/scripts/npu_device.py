"""Making torch's "npu" device the CPU, without importing torch for a program that does not."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ON_NPU = "_ascendviz_on_npu"  # an attribute of a tensor's storage, which its views share


@contextmanager
def npu_on_cpu() -> Iterator[None]:
    """Inside, torch has an "npu" device, from the moment that it is imported."""
    with ExitStack() as undo:
        if torch := sys.modules.get("torch"):
            _add_device(torch, undo)
        else:
            watcher = _AfterImport("torch", lambda torch: _add_device(torch, undo))
            sys.meta_path.insert(0, watcher)
            undo.callback(sys.meta_path.remove, watcher)
        yield


class _AfterImport:
    """An entry of ``sys.meta_path`` that calls `then` when one module has been imported."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self.name, self.then = name, then

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_tell(module: ModuleType) -> None:
                execute(module)
                self.then(module)

            spec.loader.exec_module = execute_and_tell  # type: ignore[method-assign]
        return spec


def _add_device(torch: Any, undo: ExitStack) -> None:
    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return _call(torch, function, list(args), dict(kwargs or {}))

    def to_npu(value: Any, device: Any = None, **options: Any) -> Any:
        return value.to(_npu(torch), **options)

    for owner, name, value in (
        (torch, "npu", importlib.import_module("torch_npu.npu")),
        (torch.Tensor, "npu", to_npu),
        (torch.Tensor, "is_npu", property(_is_on_npu)),
        (torch.nn.Module, "npu", to_npu),
    ):
        setattr(owner, name, value)
        undo.callback(delattr, owner, name)
    undo.enter_context(Mode())


def _npu(torch: Any) -> Any:
    """The CPU under a number, so that it can be told from the "cpu" of the program."""
    return torch.device("cpu", 0)


def _is_on_npu(tensor: Any) -> bool:
    is_dense = str(tensor.layout) == "torch.strided"  # the others have no storage
    return is_dense and hasattr(tensor.untyped_storage(), _ON_NPU)


def _call(torch: Any, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """One call of torch. A move between the host and the NPU copies, as it does on a device.

    Otherwise a kernel that works in place would change the host's tensor too. So each result
    remembers on which side it is.
    """

    def device(value: Any) -> Any:
        is_npu = isinstance(value, str) and value.partition(":")[0] == "npu"
        return _npu(torch) if is_npu else value

    if function is torch.device and args and device(args[0]) == _npu(torch):
        return _npu(torch)
    if function == torch.Tensor.device.__get__ and _is_on_npu(args[0]):
        return _npu(torch)
    if function in (torch.Tensor.to, torch._C._nn._parse_to):
        args = [device(value) for value in args]
    if kwargs.get("device") is not None:
        kwargs["device"] = device(kwargs["device"])

    given = [*args, *kwargs.values()]
    tensors = _tensors_among(torch, given)
    named = [value for value in given if isinstance(value, torch.device | str)]
    if _npu(torch) in named:
        to_npu = True
    elif function is torch.Tensor.cpu or "cpu" in map(str, named):
        to_npu = False
    else:
        to_npu = any(map(_is_on_npu, tensors))

    if function in (torch.Tensor.to, torch.Tensor.cpu) and _is_on_npu(args[0]) != to_npu:
        args[0] = args[0].clone()
        tensors = tensors[1:]
    if function is not torch._C._nn._parse_to:  # torch would copy from "cpu" to "cpu:0"
        args = ["cpu" if _is_npu_device(torch, value) else value for value in args]
    if _is_npu_device(torch, kwargs.get("device")):
        kwargs["device"] = "cpu"
    result = function(*args, **kwargs)
    if to_npu:
        for tensor in _tensors_among(torch, [result]):
            is_new = not any(tensor is old for old in tensors)  # not so in host.copy_(on_npu)
            if is_new and tensor.layout is torch.strided:
                setattr(tensor.untyped_storage(), _ON_NPU, True)
    return result


def _is_npu_device(torch: Any, value: Any) -> bool:
    return isinstance(value, torch.device) and value == _npu(torch)


def _tensors_among(torch: Any, values: list[Any]) -> list[Any]:
    """The tensors among `values`, and in the lists and tuples there."""
    groups = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [value for group in groups for value in group if isinstance(value, torch.Tensor)]
