"""pyasc's library calls. Each is built from the instructions of `asc`."""

from ascendviz.asc.adv.matmul import CubeFormat as CubeFormat
from ascendviz.asc.adv.matmul import Matmul, MatmulType, TCubeTiling, register_matmul
from ascendviz.asc.adv.sorting import concat, extract
from ascendviz.model.findings import NotModelled

__all__ = ["Matmul", "MatmulType", "TCubeTiling", "concat", "extract", "register_matmul"]


def __getattr__(name: str) -> object:
    raise NotModelled(f"asc.adv.{name} is not modelled.")
