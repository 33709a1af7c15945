"""pyasc's library calls. Each is built from the instructions of `asc`."""

from ascendviz.asc.adv.activation import SoftmaxTiling, softmax, softmax_flash_v2
from ascendviz.asc.adv.broadcasting import broadcast
from ascendviz.asc.adv.math_functions import erf, log, power, sigmoid, tanh
from ascendviz.asc.adv.matmul import Matmul, register_matmul
from ascendviz.asc.adv.matmul_config import (
    MatmulBatchParams,
    MatmulConfig,
    MatmulFuncParams,
    MatmulQuantParams,
    MatmulShapeParams,
    get_basic_config,
    get_ib_share_norm_config,
    get_mdl_config,
    get_mm_config,
    get_normal_config,
    get_special_basic_config,
    get_special_mdl_config,
)
from ascendviz.asc.adv.matmul_impl import MatmulImpl
from ascendviz.asc.adv.matmul_types import MatmulType, TCubeTiling
from ascendviz.asc.adv.normalization import RmsNormTiling, SumParams, rmsnorm, sum
from ascendviz.asc.adv.quantization import DeQuantMode, DequantParams, QuantConfig, dequant, quant
from ascendviz.asc.adv.sorting import concat, extract
from ascendviz.model.findings import NotModelled

__all__ = ["Matmul", "MatmulType", "TCubeTiling", "concat", "extract", "register_matmul"]
__all__ += ["erf", "log", "power", "sigmoid", "tanh"]
__all__ += ["SoftmaxTiling", "softmax", "softmax_flash_v2"]
__all__ += ["RmsNormTiling", "SumParams", "broadcast", "rmsnorm", "sum"]
__all__ += ["DeQuantMode", "DequantParams", "QuantConfig", "dequant", "quant"]
__all__ += [
    "MatmulBatchParams",
    "MatmulConfig",
    "MatmulFuncParams",
    "MatmulImpl",
    "MatmulQuantParams",
    "MatmulShapeParams",
    "get_basic_config",
    "get_ib_share_norm_config",
    "get_mdl_config",
    "get_mm_config",
    "get_normal_config",
    "get_special_basic_config",
    "get_special_mdl_config",
]


def __getattr__(name: str) -> object:
    raise NotModelled(f"asc.adv.{name} is not modelled.")
