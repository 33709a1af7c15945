"""Real Ascend C++ on the model.

A kernel is compiled for this computer against our own ``kernel_operator.h``. That header holds no
instruction's logic: each call goes to the function of the same name in `ascendviz.asc`. So a C++
kernel gets the same values, findings, times and pictures as its twin in Python.
"""

from ascendviz.cpp.diagnostics import CompileError
from ascendviz.cpp.module import Kernel, Module, from_source, load
from ascendviz.cpp.toolchain import Unavailable

__all__ = ["CompileError", "Kernel", "Module", "Unavailable", "from_source", "load"]
