"""From an address in compiled code to a line of the user's source.

Users have no ``addr2line``, and each system has its own format of debug information. But the
compiler's assembly marks each line with ``.loc`` on all of them. Each mark becomes a row of a
table that is linked into the library: the address, the file's number, and the line.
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

from ascendviz.cpp.source import unescape
from ascendviz.cpp.toolchain import Target
from ascendviz.model.record import Site

_ROW = struct.Struct("Qii")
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

    def replace(found: re.Match[str]) -> str:
        nonlocal latest, count
        if found["new"]:
            path = os.path.join(unescape(found["folder"] or ""), unescape(found["name"]))
            ours[found["new"]] = numbers.get(os.path.normpath(path), NOT_THE_USERS)
            return ""
        kept = "" if found["file"] else found[0]
        file = ours[found["file"]] if found["file"] else NOT_THE_USERS  # a function ends
        row = file, 0 if file == NOT_THE_USERS else int(found["line"])
        if row == latest or (file != NOT_THE_USERS and row[1] == 0):
            return kept
        latest, count = row, count + 1
        label = f"{_LOCAL_LABEL[target.system]}ascendviz{count}"
        return (
            f"{label}:\n.pushsection {_SECTIONS[target.system]}\n.p2align 3\n"
            f".quad {label}\n.long {row[0]}, {row[1]}\n.popsection\n{kept}"
        )

    return _DIRECTIVE.sub(replace, assembly)


class LineTable:
    """The table of a library that has been loaded."""

    def __init__(self, rows: bytes, files: Sequence[str]) -> None:
        # Where one function ends, the next may start: a user's line must come after that mark.
        self._rows = sorted(_ROW.iter_unpack(rows), key=lambda row: row[:2])
        self._addresses = [address for address, _, _ in self._rows]
        self._files = files
        self._wrappers: dict[str, bool] = {}
        self.site = functools.lru_cache(maxsize=MOST_STACKS_KEPT)(self._site)

    def _site(self, return_addresses: tuple[int, ...]) -> Site | None:
        """The innermost of the user's lines on a stack, with the lines that called it."""
        sites = []
        for address in return_addresses:
            row = bisect.bisect_right(self._addresses, address - 1) - 1  # within the call
            if row >= 0 and self._rows[row][1] != NOT_THE_USERS:
                _, file, line = self._rows[row]
                sites.append(Site(self._files[file], line, _function(self._files[file], line)))
        if not sites:
            return None
        sites = list(dict.fromkeys(sites))  # a recursion is shown once
        wrappers = len(list(itertools.takewhile(self._is_in_wrapper, sites)))
        return sites[0]._replace(callers=tuple(sites[1 : wrappers + 1]))

    def _is_in_wrapper(self, site: Site) -> bool:
        """Whether a line says too little without its caller: its function is handed the tensors
        or the event, or is called from several places."""
        head = _head(site.file, site.line)
        if head not in self._wrappers:
            call = re.compile(rf"\b{site.function}\s*(<.*>)?\s*\(")
            texts = (text for file in self._files for text in linecache.getlines(file))
            calls = sum(len(call.findall(text)) for text in texts if "aicore" not in text)
            is_handed = re.search(r"Tensor|HardEvent|pipe_t|TQue", head) is not None
            self._wrappers[head] = "__global__" not in head and (is_handed or calls > 1)
        return self._wrappers[head]


def _head(file: str, line: int) -> str:
    """The head of the function that holds a line: the nearest above that is the chip's, or main."""
    lines = linecache.getlines(file)
    for number in reversed(range(min(line, len(lines)))):
        if re.search(r"aicore|__global__|\bmain\s*\(", lines[number]):
            has_template = number > 0 and lines[number - 1].lstrip().startswith("template")
            return "".join(lines[number - has_template : number + 12]).partition("{")[0]
    return ""


def _function(file: str, line: int) -> str:
    names = re.findall(r"(\w+)\s*\(", _head(file, line))
    return next((name for name in names if not name.startswith("__")), "kernel")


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
