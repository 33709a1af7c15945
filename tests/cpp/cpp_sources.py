"""The C++ that the tests share. Each file is compiled once."""

from functools import cache
from pathlib import Path

from ascendviz import cpp

SOURCES = Path(__file__).parent / "sources"


@cache
def module(name):
    return cpp.load(SOURCES / f"{name}.cpp")


def line_of(name, text):
    """The number of the one line of a source that has `text`."""
    lines = (SOURCES / f"{name}.cpp").read_text(encoding="utf-8").splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if text in line]
    return number
