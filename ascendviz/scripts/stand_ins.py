"""Modules that stand in for pyasc's, so that a script's ``import asc`` reaches the model."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from ascendviz import asc
from ascendviz.asc import dtypes
from ascendviz.asc.enums import KernelType
from ascendviz.chip import Chip, load_chip
from ascendviz.model.core import running
from ascendviz.model.findings import NotModelled
from ascendviz.scripts.host_library import host_names

Refuse = Callable[[NotModelled], NoReturn]
PLATFORMS = (
    "Ascend910B1",
    "Ascend910B2",
    "Ascend910B2C",
    "Ascend910B3",
    "Ascend910B4",
    "Ascend910B4-1",
    "Ascend910_9362",
    "Ascend910_9372",
    "Ascend910_9381",
    "Ascend910_9382",
    "Ascend910_9391",
    "Ascend910_9392",
)
#: The model has these names in `asc` itself, but pyasc has them only in a submodule.
SUBMODULE_OF = {
    "Field": "asc.language.core.struct",
    "Struct": "asc.language.core.struct",
    "StructField": "asc.language.core.struct",
    "KernelType": "asc.runtime.config",
}
#: A launch on the model ends before it returns, so these calls have nothing to do.
IDLE_CALLS = (
    "create_stream",
    "current_stream",
    "destroy_stream",
    "reset_device",
    "set_device",
    "synchronize",
    "synchronize_device",
    "use_model",
    "use_npu",
)
IDLE_TORCH_CALLS = (
    "empty_cache",
    "manual_seed",
    "manual_seed_all",
    "set_compile_mode",
    "set_device",
    "synchronize",
)
PACKAGES = ("asc", "torch_npu")

Platform = Enum("Platform", {name.replace("-", "_"): name for name in PLATFORMS})  # type: ignore[misc]


class Backend(Enum):
    Model = "Model"
    NPU = "NPU"


class DeviceModuleType(Enum):
    RT_MODULE_TYPE_AICORE = 4
    RT_MODULE_TYPE_VECTOR_CORE = 7


class DeviceInfoType(Enum):
    INFO_TYPE_CORE_NUM = 3


class Device:
    """What a script's host code talks to. A `chosen` chip overrides the script's own choice."""

    def __init__(self, chosen: Chip | None, refuse: Refuse) -> None:
        self.chosen, self.chip, self.refuse = chosen, chosen or load_chip(), refuse
        self.backend = Backend.Model

    def set_platform(
        self, backend: Any, soc_version: Any = None, device_id: Any = None, check: bool = True
    ) -> None:
        self.backend = Backend(backend)
        if soc_version is not None and self.chosen is None:
            name = Platform(soc_version).value
            try:
                self.chip = load_chip(name)
            except ValueError:
                self.refuse(NotModelled(f"The {name} is not modelled. Choose a chip with --chip."))

    def device_info(self, module_type: Any, info_type: Any, device_id: Any = None) -> int:
        is_vector = module_type is DeviceModuleType.RT_MODULE_TYPE_VECTOR_CORE
        return self.chip.vector_cores if is_vector else self.chip.cube_cores

    def runtime(self) -> dict[str, Any]:
        """The names of ``asc.lib.runtime``."""
        return dict.fromkeys(IDLE_CALLS, lambda *_, **__: None) | {
            "current_device": lambda: 0,
            "device_count": lambda: 1,
            "is_available": lambda: True,
            "is_model": lambda: self.backend is Backend.Model,
            "current_platform": lambda: f"Ascend{self.chip.name}",
            "get_soc_version": lambda: Platform(f"Ascend{self.chip.name}"),
            "device_info": self.device_info,
            "DeviceInfoType": DeviceInfoType,
            "DeviceModuleType": DeviceModuleType,
        }

    def torch_runtime(self) -> dict[str, Any]:
        """The names of ``torch_npu.npu``, which is also ``torch.npu``."""
        stream = SimpleNamespace(npu_stream=None, synchronize=lambda: None)
        return dict.fromkeys(IDLE_TORCH_CALLS, lambda *_, **__: None) | {
            "config": SimpleNamespace(allow_internal_format=False),
            "current_device": lambda: 0,
            "current_stream": lambda device=None: stream,
            "device_count": lambda: 1,
            "get_device_name": lambda device=None: f"Ascend{self.chip.name}",
            "is_available": lambda: True,
        }


@contextmanager
def stand_ins(device: Device) -> Iterator[None]:
    """Inside, ``import asc`` reaches the model, even if the real pyasc is installed."""
    importer = Importer(device)
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        for name, module in list(sys.modules.items()):
            if type(module) is StandIn:
                del sys.modules[name]


class Importer:
    """An entry of ``sys.meta_path`` that answers for `PACKAGES` and all their modules."""

    def __init__(self, device: Device) -> None:
        self.refuse = device.refuse
        language = {name: getattr(asc, name) for name in asc.__all__}
        adv = {name: getattr(asc.adv, name) for name in asc.adv.__all__}
        config = {kind.__name__: kind for kind in (Backend, Platform, KernelType)}
        #: A module has the names of the nearest package that is listed here.
        self.names: dict[str, dict[str, Any]] = {
            "asc": {name: value for name, value in language.items() if name not in SUBMODULE_OF},
            "asc.adv": adv,
            "asc.language": language | {"KnownTypes": dtypes},
            "asc.language.adv": adv,
            "asc.lib": {},
            "asc.lib.host": host_names(lambda: device.chip),
            "asc.lib.runtime": device.runtime(),
            "asc.runtime": {},
            "asc.runtime.config": config | {"set_platform": device.set_platform},
            "asc.runtime.jit": {"jit": asc.jit, "JITFunction": asc.Kernel},
            "torch_npu": {"_autoload": lambda: None},  # torch calls it, if the real one is there
            "torch_npu.npu": device.torch_runtime(),
        }

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in PACKAGES:
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return StandIn(spec.name, self)

    def exec_module(self, module: ModuleType) -> None:
        """Give a module its names."""
        package = module.__name__
        while package not in self.names:
            package = package.rpartition(".")[0]
        vars(module).update(self.names[package], __all__=list(self.names[package]))
        if module.__name__ == "asc":
            module.__all__.append("adv")


class StandIn(ModuleType):
    """A module of pyasc, or a name that the model lacks.

    A script may import such a name or write it in an annotation. Only using it is refused.
    """

    def __init__(self, name: str, importer: Importer) -> None:
        super().__init__(name)
        self._importer = importer

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__name__}.{name}"
        if name.startswith("_"):
            raise AttributeError(name)
        if self.__name__ == "asc" and name in SUBMODULE_OF:
            raise AttributeError(f"pyasc has no {path}. Import {name} from {SUBMODULE_OF[name]}.")
        is_language = self.__name__ == "asc.language" and name in ("basic", "core", "fwk")
        if is_language or path in self._importer.names:
            __import__(path)
            return sys.modules[path]
        lacking = StandIn(path, self._importer)
        if running.get(None) is not None:  # in a kernel, to name it is to use it
            lacking._refuse()
        return lacking

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        message = f"{self.__name__} is not modelled. The API reference lists what is."
        self._importer.refuse(NotModelled(message))

    __call__ = __getitem__ = __index__ = __mro_entries__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refuse

    def __repr__(self) -> str:
        return f"<{self.__name__}, which is not modelled>"
