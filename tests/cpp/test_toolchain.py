"""Other machines: building for them, and saying so where C++ cannot run."""

import subprocess
import sys
from pathlib import Path

import pytest
from cpp_sources import SOURCES

from ascendviz import cpp
from ascendviz.cpp.build import build
from ascendviz.cpp.request import Request
from ascendviz.cpp.toolchain import Target

MACH_O, ELF = b"\xcf\xfa\xed\xfe", b"\x7fELF"


@pytest.mark.parametrize(
    ("target", "magic", "machine_at", "machine"),
    [
        (Target("aarch64", "linux"), ELF, 18, 183),
        (Target("aarch64", "macos"), MACH_O, 4, 12),
        (Target("x86_64", "macos"), MACH_O, 4, 7),
    ],
)
def test_a_kernel_and_the_runtime_build_for(target, magic, machine_at, machine):
    library = Path(build(Request((str(SOURCES / "scalar.cpp"),), target=target)).library)
    content = library.read_bytes()
    assert (content[:4], content[machine_at]) == (magic, machine)
    assert b"ascendviz_lines" in content


def test_windows_is_told_that_python_still_works(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(cpp.Unavailable, match=r"use WSL\. Python kernels still work"):
        cpp.load(SOURCES / "twins.cpp")


def test_a_cache_that_cannot_be_made_is_named(monkeypatch):
    monkeypatch.setenv("ASCENDVIZ_CACHE", str(SOURCES / "twins.cpp" / "cache"))
    with pytest.raises(cpp.Unavailable, match="Set ASCENDVIZ_CACHE"):
        cpp.load(SOURCES / "twins.cpp")


def test_importing_ascendviz_loads_nothing_of_cpp():
    code = "import ascendviz, sys; sys.exit('ascendviz.cpp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
