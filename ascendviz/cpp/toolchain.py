"""The compiler, which is the clang in the ziglang wheel, and the folder where builds are kept."""

import importlib.util
import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "ASCENDVIZ_CACHE"


class Unavailable(RuntimeError):
    """C++ cannot be built on this machine."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"C++ kernels cannot run here: {reason} Python kernels still work.")


@dataclass(frozen=True)
class Target:
    """A processor and an operating system to build for."""

    processor: str  # x86_64 or aarch64
    system: str  # linux or macos

    @property
    def for_zig(self) -> str:
        # An old glibc is named, so that zig uses its own headers and none of this machine's.
        return f"{self.processor}-{'macos' if self.system == 'macos' else 'linux-gnu.2.28'}"

    @property
    def for_clang(self) -> str:
        return f"{self.processor}-{'apple-macos13' if self.system == 'macos' else 'linux-gnu'}"


def this_machine() -> Target:
    """The target that this process can load."""
    processors = {"x86_64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
    systems = {"linux": "linux", "darwin": "macos"}
    processor, system = processors.get(platform.machine()), systems.get(sys.platform)
    if processor is None or system is None:
        advice = " On Windows, use WSL." if sys.platform == "win32" else ""
        raise Unavailable(
            f"they need Linux or macOS, on x86-64 or Arm64, and this is {sys.platform} on "
            f"{platform.machine()}.{advice}"
        )
    return Target(processor, system)


@cache
def zig() -> Path:
    """The program that holds the compiler and the linker."""
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise Unavailable("the compiler is missing. Install it with `pip install ziglang`.")
    return Path(package.origin).with_name("zig")


def cache_folder() -> Path:
    """Where builds are kept. It can be deleted at any time."""
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("ascendviz")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError("it is read-only")
    except OSError as error:
        advice = f"Set {CACHE_VARIABLE} to a folder that you can write to."
        raise Unavailable(f"builds cannot be kept in {folder} ({error}). {advice}") from None
    return folder


def run_zig(*arguments: str | Path, scratch: Path) -> subprocess.CompletedProcess[str]:
    """Run one step of a build. `scratch` takes the files that zig would otherwise keep for ever."""
    caches = {"ZIG_GLOBAL_CACHE_DIR": cache_folder() / "zig", "ZIG_LOCAL_CACHE_DIR": scratch}
    return subprocess.run(
        [zig(), *arguments],
        env=os.environ | {name: str(folder) for name, folder in caches.items()} | {"NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",  # a string literal may be in any encoding
    )
