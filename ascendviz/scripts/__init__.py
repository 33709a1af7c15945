"""Checking users' programs, and whether a kernel would work under the real pyasc."""

from ascendviz.scripts.portability import lint
from ascendviz.scripts.remarks import Remark

__all__ = ["Remark", "lint"]
