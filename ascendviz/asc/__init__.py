"""The kernel language: a subset of pyasc, Huawei's Python front end for Ascend C.

Names, argument order and keywords are pyasc's, except for those in `EXTENSIONS`. Kernels run as
ordinary Python, so ``print`` and a debugger work in them.
"""

import builtins as _builtins
import importlib as _importlib
import typing as _typing
from types import ModuleType as _Module

from ascendviz.asc.copies import *
from ascendviz.asc.cube import *
from ascendviz.asc.cube_loads import *
from ascendviz.asc.cube_params import *
from ascendviz.asc.cube_stores import *
from ascendviz.asc.dtypes import *
from ascendviz.asc.enums import *
from ascendviz.asc.filling import *
from ascendviz.asc.insert_sync import *
from ascendviz.asc.kernel import Kernel as Kernel
from ascendviz.asc.kernel import jit as jit
from ascendviz.asc.matmul_enums import *
from ascendviz.asc.printing import *
from ascendviz.asc.properties import *
from ascendviz.asc.queues import *
from ascendviz.asc.scalars import *
from ascendviz.asc.settings import *
from ascendviz.asc.shapes import *
from ascendviz.asc.structs import *
from ascendviz.asc.sync import *
from ascendviz.asc.tensors import *
from ascendviz.asc.tpipe import *
from ascendviz.asc.vector import *
from ascendviz.model.findings import NotModelled as _NotModelled

if _typing.TYPE_CHECKING:
    from ascendviz.asc import adv as adv

range = static_range = _builtins.range

__all__ = [n for n, v in dict(globals()).items() if n[0] != "_" and not isinstance(v, _Module)]

#: What pyasc does not have under these names. It keeps the last four in its submodules.
EXTENSIONS = (
    "adv.DeQuantMode",
    "adv.DequantParams",
    "adv.SumParams",
    "adv.broadcast",
    "adv.dequant",
    "adv.sigmoid",
    "adv.softmax_flash_v2",
    "adv.sum",
    "adv.MatmulImpl",
    "adv.TCubeTiling.mx_type_para",
    "BatchOutMode",
    "arith_progression",
    "bfloat16",
    "create_vec_index",
    "get_acc_val",
    "init_global_memory",
    "init_output",
    "pointer_cast",
    "DataType.__init__",
    "GlobalAddress.__init__",
    "Kernel",
    "KernelType",
    "Struct",
    "Field",
    "StructField",
)


def __getattr__(name: str) -> object:
    if name == "adv":  # it loads on first use, since most kernels call no library function
        return _importlib.import_module("ascendviz.asc.adv")
    raise _NotModelled(f"asc.{name} is not modelled. The API reference lists what is.")
