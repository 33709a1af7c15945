"""From an address in compiled code to a line of the user's source.

Users have no ``addr2line``, and each system has its own format of debug information. But the
compiler's assembly marks each line with ``.loc`` on all of them. Each mark becomes a row of a
table that is linked into the library: the address, the file's number, the line, and the
first line of its function.
"""

import bisect
import functools
import itertools
import linecache
import os
import re
import struct
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ascendviz.cpp.source import unescape
from ascendviz.cpp.toolchain import Target
from ascendviz.model.record import Site

_ROW = struct.Struct("Qiii4x")
MOST_HEAD_LINES = 16
MOST_STACKS_KEPT = 4096
NOT_THE_USERS = -1  # as a file's number

_DIRECTIVE = re.compile(
    r'^\t\.(?:file\t(?P<new>\d+) (?:"(?P<folder>.*)" )?"(?P<name>.*)"'
    r"|loc\t(?P<file>\d+) (?P<line>\d+)|cfi_endproc).*$",
    re.MULTILINE,
)
# "R" keeps rows that nothing refers to. "?" puts a row in the group of its function, so that the
# linker drops both if another source has that function too.
_SECTIONS = {
    "linux": 'ascendviz_lines,"awR?"',
    "macos": "__DATA,ascendviz_lines,regular,live_support",
}
_LOCAL_LABEL = {"linux": ".L", "macos": "L"}


def with_line_table(assembly: str, files: Sequence[str], target: Target) -> str:
    """`assembly`, with rows in place of its ``.loc`` marks. Only `files` are the user's."""
    numbers = {os.path.normpath(file): number for number, file in enumerate(files)}
    ours: dict[str, int] = {}  # by the assembly's own numbers
    latest, count = None, 0
    opening = 0  # the first line of the function that is being read

    def replace(found: re.Match[str]) -> str:
        nonlocal latest, count, opening
        if found["new"]:
            path = os.path.join(unescape(found["folder"] or ""), unescape(found["name"]))
            ours[found["new"]] = numbers.get(os.path.normpath(path), NOT_THE_USERS)
            return ""
        kept = "" if found["file"] else found[0]
        file = ours[found["file"]] if found["file"] else NOT_THE_USERS  # a function ends
        opening = (opening or int(found["line"])) if found["file"] else 0
        row = (file, 0, 0) if file == NOT_THE_USERS else (file, int(found["line"]), opening)
        if row == latest or (file != NOT_THE_USERS and row[1] == 0):
            return kept
        latest, count = row, count + 1
        label = f"{_LOCAL_LABEL[target.system]}ascendviz{count}"
        return (
            f"{label}:\n.pushsection {_SECTIONS[target.system]}\n.p2align 3\n"
            f".quad {label}\n.long {row[0]}, {row[1]}, {row[2]}, 0\n.popsection\n{kept}"
        )

    return _DIRECTIVE.sub(replace, assembly)


class _Frame(NamedTuple):
    site: Site
    head: str  # of its function


class LineTable:
    """The table of a library that has been loaded."""

    def __init__(self, rows: bytes, files: Sequence[str]) -> None:
        # Where one function ends, the next may start: a user's line must come after that mark.
        self._rows = sorted(_ROW.iter_unpack(rows), key=lambda row: row[:2])
        self._addresses = [row[0] for row in self._rows]
        self._files = files
        self.site = functools.lru_cache(maxsize=MOST_STACKS_KEPT)(self._site)

    def _frame(self, return_address: int) -> _Frame | None:
        row = bisect.bisect_right(self._addresses, return_address - 1) - 1  # within the call
        if row < 0 or self._rows[row][1] == NOT_THE_USERS:
            return None
        _, number, line, opening = self._rows[row]
        head = _head(self._files[number], opening)
        if "(" not in head and re.search(r"\b(class|struct)\b", head):
            return None  # a constructor or destructor that the compiler wrote
        names = [name for name in re.findall(r"(\w+)\s*\(", head) if not name.startswith("__")]
        return _Frame(Site(self._files[number], line, names[0] if names else "kernel"), head)

    def _site(self, return_addresses: tuple[int, ...]) -> Site | None:
        """The innermost of the user's lines on a stack, with the lines that called a wrapper."""
        # A recursion is shown once.
        frames = list(dict.fromkeys(filter(None, map(self._frame, return_addresses))))
        if not frames:
            return None
        steps = itertools.takewhile(self._is_from_wrapper, itertools.pairwise(frames))
        return frames[0].site._replace(callers=tuple(caller.site for _, caller in steps))

    def _is_from_wrapper(self, step: tuple[_Frame, _Frame]) -> bool:
        """Whether a line says too little without its caller: its function is handed the tensors
        or the event, or is called from several places."""
        (site, head), caller = step
        if "__global__" in head:
            return False
        if re.search(r"Tensor|HardEvent|pipe_t|TQue", head):
            return True
        # A kernel's own body often makes the same call once for each tiling key.
        if "__global__" in caller.head and "Flag" not in site.text:
            return False
        call = re.compile(rf"\b{site.function}\s*(<.*>)?\s*\(")
        texts = (text for file in self._files for text in linecache.getlines(file))
        uses = (text for text in texts if site.function in text and "aicore" not in text)
        count = sum(len(call.findall(text)) for text in uses)
        return count > (1 if "aicore" in head else 2)  # else its own definition was counted


def _head(file: str, opening: int) -> str:
    """The head of the function whose body opens on a line."""
    above = linecache.getlines(file)[max(0, opening - MOST_HEAD_LINES) : opening]
    text = "".join(above[:-1]) + "".join(above[-1:]).partition("{")[0]
    code = re.sub(r"//.*|/\*(?s:.*?)\*/|^\s*#.*", "", text, flags=re.MULTILINE)
    return re.split(r"[;{}]|\*/", code)[-1]


def remember_sources(files: Collection[str]) -> None:
    """Keep the text that was compiled, for findings to quote, whatever its encoding."""
    for file in files:
        if os.path.isfile(file):
            with open(file, encoding="utf-8-sig", errors="replace") as stream:
                remember(file, stream.read())


def remember(file: str, text: str) -> None:
    """Let `file` stand for `text`, which need not be on the disk."""
    linecache.cache[file] = len(text), None, [f"{line}\n" for line in text.split("\n")], file


def remember_text(name: str, text: str) -> str:
    """A made-up path for C++ that is in no file. Another text gets another path, so that the
    findings of an earlier run still quote their own lines."""
    file = f"/ascendviz-text/{zlib.crc32(text.encode()):08x}/{name}"
    remember(file, text)
    return file
