"""From C++ sources to a shared library, through a cache.

The steps are: preprocess; rewrite what is not C++; compile to assembly, with the hooks that
runtime/hooks.cpp receives; add the table of lines; link with the runtime.
"""

import hashlib
import json
import linecache
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from ascendviz.cpp import diagnostics, headers, lines, table
from ascendviz.cpp.kernel_types import inferred_types
from ascendviz.cpp.request import Request
from ascendviz.cpp.source import KernelSource, Source
from ascendviz.cpp.structs import Layout, read_layouts
from ascendviz.cpp.toolchain import Target, cache_folder, run_zig, this_machine, zig

PACKAGE = Path(__file__).parent
KEPT_DAYS = 30  # a build that has not been used for so long is deleted

_LANGUAGE = ["-std=c++20", "-fsigned-char", "-Xclang", "-fnative-half-arguments-and-returns"]
_CODE = [
    *["-fPIC", "-fvisibility=hidden", "-fno-omit-frame-pointer", "-fno-stack-protector"],
    "-fno-threadsafe-statics",
]
_USERS_CODE = [
    *["-O0", "-ffp-contract=off", "-fno-strict-return", "-w"],
    # Our parameter structs have wide fields, so what is narrowing on the chip cannot be told.
    "-Wno-c++11-narrowing",
    "-Wno-c++11-narrowing-const-reference",
    "-Wno-missing-template-arg-list-after-template-kw",  # CANN's older clang takes it
    # A variable that nothing has set holds the same nonsense in every run.
    "-ftrivial-auto-var-init=pattern",
    *["-ferror-limit=0", "-fno-caret-diagnostics", "-fno-show-column", "-gdwarf-4"],
    *["-gline-directives-only", "-gno-column-info", "-Xclang", "-fdump-record-layouts-canonical"],
]
_HOOKS = [
    "-fsanitize=thread,signed-integer-overflow,integer-divide-by-zero,array-bounds",
    "-fsanitize-coverage=trace-pc,bb,no-prune",
    *["-fno-sanitize-thread-atomics", "-fno-sanitize-thread-func-entry-exit"],
    *["-mllvm", "-tsan-instrument-read-before-write"],
]
# Symbols that only the C++ library has: std::, new and delete, type information, exceptions.
_LIBRARY_SYMBOL = (
    r"_Z(?:N?K?S[tsaiod]|[nd][wal]|T[VITC]N?(?:S|10__cxx))|__cxa_(?!atexit)|__gxx|__dyn"
)


@dataclass
class Build:
    """A shared library, and what Python needs to know of it."""

    library: str
    files: list[str]  #: the user's, in the order in which the table of lines numbers them
    digests: dict[str, str | None]  #: of each file that the result depends on; None if absent
    kernels: list[KernelSource]
    layouts: dict[str, Layout]
    inferred_types: dict[str, str]  #: by kernel, for those that declare none and need a cube core
    has_main: bool
    has_code_for_one_core_kind: bool  #: whether it has ``#ifdef __DAV_C220_CUBE__`` or the like


def build(request: Request) -> Build:
    """Build a library, unless the cache has one from the same sources, headers and options."""
    target = request.target or this_machine()
    record = cache_folder() / "builds" / f"{_digest(_version(), repr((request, target)))}.json"
    result = _cached(record)
    if result is None:
        with _scratch_folder() as scratch:
            result = _Builder(request, target, scratch).build()
            (scratch / "record").write_text(json.dumps(asdict(result)))
            os.replace(scratch / "record", record)
        _delete_old_builds(record.parent)
    lines.remember_sources(result.files)
    return result


def _cached(record: Path) -> Build | None:
    try:
        saved = json.loads(record.read_text())
        result = Build(**saved | {"kernels": [KernelSource(**k) for k in saved["kernels"]]})
        for path in (record, result.library):
            os.utime(path)
    except (OSError, ValueError):
        return None
    return result if result.digests == _file_digests(result.digests) else None


def _delete_old_builds(folder: Path) -> None:
    for entry in os.scandir(folder):
        try:
            if entry.stat().st_mtime < time.time() - KEPT_DAYS * 24 * 3600:
                os.remove(entry)
        except FileNotFoundError:  # another process was quicker
            continue


def _digest(*parts: str | bytes) -> str:
    encoded = (p if isinstance(p, bytes) else p.encode("utf-8", "surrogateescape") for p in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:32]


def _file_digests(paths: Iterable[str]) -> dict[str, str | None]:
    return {p: _digest(Path(p).read_bytes()) if os.path.isfile(p) else None for p in paths}


@cache
def _version() -> str:
    """Changes when the compiler, the language or this package does."""
    # The sources of asc stand for the generated headers, which take longer to make than to load.
    return _version_of(PACKAGE, PACKAGE.with_name("asc"))


def _version_of(*folders: Path) -> str:
    files = sorted(path for folder in folders for path in folder.rglob("*"))
    contents = [path.read_bytes() for path in files if path.suffix in (".py", ".h", ".cpp")]
    return _digest(f"{zig()} {zig().stat().st_size}", *contents)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A folder beside the builds, so that a finished file can be moved there in one step."""
    (cache_folder() / "builds").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder(), prefix="scratch") as folder:
        yield Path(folder)


class _Builder:
    def __init__(self, request: Request, target: Target, scratch: Path) -> None:
        self.request, self.scratch, self.target = request, scratch, target
        self.include = scratch / "include"
        shutil.copytree(PACKAGE / "include", self.include)
        for name, text in headers.generated().items():
            self.add_header(name, text)

    def zig(self, *arguments: str | Path, source: Source | None = None) -> str:
        done = run_zig(*arguments, scratch=self.scratch)
        if done.returncode or diagnostics.tests_undefined_macro(done.stderr):
            raise diagnostics.explain(done.stderr, source, self.include)
        return done.stdout

    def build(self) -> Build:
        sources = [self.preprocess(file) for file in self.request.files]
        files = sorted({file for source in sources for file in source.files})
        lines.remember_sources(files)
        digests = _file_digests(self.watched(files))
        layouts: dict[str, Layout] = {}
        units = []
        for source in sources:
            assembly, listing = self.compile(source)
            layouts |= read_layouts(listing)
            units.append(lines.with_line_table(assembly, files, self.target))
        texts = [line for file in files for line in linecache.getlines(file)]
        kernels = [kernel for source in sources for kernel in source.kernels]
        is_cube_only = any("ASCENDC_CUBE_ONLY" in line for line in [*texts, *self.request.defines])
        return Build(
            str(self.link(units)),
            files,
            digests,
            kernels,
            layouts,
            inferred_types("".join(units), [kernel.name for kernel in kernels], is_cube_only),
            has_main=any(source.mentions(r"main(?=\s*\()") for source in sources),
            has_code_for_one_core_kind=any(
                re.match(r"\s*#\s*(el)?if.*__DAV_(C220_)?(CUBE|VEC)__", line) for line in texts
            ),
        )

    def write(self, name: str, text: str) -> Path:
        (self.scratch / name).write_text(text, "utf-8", "surrogateescape")
        return self.scratch / name

    def preprocess(self, file: str) -> Source:
        request, path = self.request, Path(file)
        if request.text is not None:
            path = self.write("text.cpp", f"#line 1 {json.dumps(file)}\n{request.text}\n")
        options = [f"-D{define}" for define in request.defines]
        options += [f"-I{folder}" for folder in request.include]
        for header in (str(self.include / "ascendviz/builtins.h"), *request.preinclude):
            options += ["-include", header]
        # Preprocessing with exceptions off leaves them out of the library's headers too.
        source = self.expand(path, [*options, "-fno-exceptions"])
        return self.expand(path, options) if _has_exceptions(source) else source

    def expand(self, path: Path, options: list[str]) -> Source:
        try:
            text = self.zig(
                *["c++", "-target", self.target.for_zig, "-E", "-Wundef", *_LANGUAGE, *options],
                *["-fno-caret-diagnostics", "-fno-show-column", "-fno-sanitize=all"],
                *["-isystem", str(self.include), "-x", "c++", str(path)],
            )
        except diagnostics.CompileError as error:
            # CANN has hundreds of headers. One that is asked for is made, and holds all we have.
            lacking = re.search(rf"'({table.RARER_HEADERS})' file not found", error.output)
            if lacking is None:
                raise
            self.add_header(lacking[1], headers.EVERYTHING)
            return self.expand(path, options)
        return Source(text, ours=str(self.scratch))

    def add_header(self, name: str, text: str) -> None:
        (self.include / name).parent.mkdir(parents=True, exist_ok=True)
        (self.include / name).write_text(text)

    def watched(self, files: list[str]) -> Iterator[str]:
        """The user's files, and the places where a new file would be included instead of one."""
        yield from files
        folders = {*self.request.include, *map(os.path.dirname, files)} - {""}
        names = {
            found[1]
            for file in files
            for line in linecache.getlines(file)
            if (found := re.match(r'\s*#\s*include\s*[<"](.+?)[>"]', line))
        }
        yield from (os.path.join(folder, name) for folder in folders for name in names)

    def compile(self, source: Source) -> tuple[str, str]:
        """The assembly, and the list of the structs' layouts."""
        rewritten = self.write("rewritten.ii", source.rewritten(self.request.instances))
        listing = self.zig(
            *["clang", f"--target={self.target.for_clang}", *_LANGUAGE, *_CODE, *_USERS_CODE],
            *_HOOKS,
            "-fexceptions" if _has_exceptions(source) else "-fno-exceptions",
            *("-S", rewritten, "-o", self.scratch / "compiled.s"),
            source=source,
        )
        assembly = (self.scratch / "compiled.s").read_text("utf-8", "surrogateescape")
        # main is not hidden, so that Python can find it.
        return re.sub(r"\t\.(hidden|private_extern)\t_?main\b", "", assembly), listing

    def runtime(self) -> list[Path]:
        objects, version = [], _version_of(PACKAGE)
        for source in sorted((PACKAGE / "runtime").glob("*.cpp")):
            name = f"{source.stem}-{self.target.for_zig}-{version}.o"
            objects.append(kept := cache_folder() / "builds" / name)
            if not kept.exists():
                self.zig(
                    *["c++", "-target", self.target.for_zig, *_LANGUAGE, *_CODE, "-O2", "-g0"],
                    *["-fno-exceptions", "-fno-optimize-sibling-calls", "-fno-sanitize=all"],
                    *("-isystem", self.include, "-c", source, "-o", self.scratch / name),
                )
                os.replace(self.scratch / name, kept)
            os.utime(kept)
        return objects

    def link(self, units: list[str]) -> Path:
        objects = [self.scratch / f"{number}.o" for number in range(len(units))]
        for unit, assembled in zip(units, objects, strict=True):
            assembly = self.write("with_lines.s", unit)
            self.zig("clang", f"--target={self.target.for_clang}", "-c", assembly, "-o", assembled)
        options = ["-target", self.target.for_zig, "-shared", "-O2", "-s"]
        if self.target.system == "macos":  # Python's own functions are found when it is loaded
            options += ["-undefined", "dynamic_lookup"]
        marker = cache_folder() / "zig" / f"has-libc++-{self.target.for_zig}-{zig().stat().st_size}"
        needs_library = _needs_cpp_library("".join(units))
        if not needs_library:
            options.append("-nostdlib")
        elif not marker.exists():
            notice = "Building the C++ standard library. This takes about a minute, only once."
            print(notice, file=sys.stderr, flush=True)
        self.zig("c++", *options, *objects, *self.runtime(), "-o", self.scratch / "library")
        if needs_library:
            marker.touch()
        # A process loads each path only once, so a new content needs a new name.
        content = (self.scratch / "library").read_bytes()
        library = cache_folder() / "builds" / f"{_digest(content)}.so"
        os.replace(self.scratch / "library", library)
        return library


def _has_exceptions(source: Source) -> bool:
    return source.mentions("try|throw")


def _needs_cpp_library(assembly: str) -> bool:
    """Most kernels do not, and are spared the minute that its first use takes."""
    used = set(re.findall(rf"(?:{_LIBRARY_SYMBOL})\w*", assembly))
    return bool(used - set(re.findall(r"^_?(_Z\w+):", assembly, re.MULTILINE)))
