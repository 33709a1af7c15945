"""The source of the functions that a run went through, in either language."""

import linecache
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Literal, String

from ascendviz.asc.python_front_end import PythonFrontEnd
from ascendviz.model.record import Site
from ascendviz.model.run import Run

# What a piece of a line is, by pygments' kind of token. The first that fits counts.
_STYLES = (Comment, "remark"), (String.Doc, "remark"), (Keyword, "keyword"), (Literal, "literal")


class Line(NamedTuple):
    """A line of source, without the indentation that its whole function has."""

    number: int
    pieces: list[tuple[str, str]]  # each a style, which may be empty, and its text

    @property
    def text(self) -> str:
        return "".join(text for _, text in self.pieces)


class Section(NamedTuple):
    """One function."""

    file: str
    title: str
    lines: list[Line]


def listing(run: Run, sites: Iterable[Site]) -> list[Section]:
    """The kernel, and then the functions that hold `sites`, in turn. No line is there twice."""
    language = "python" if isinstance(run.launch.front_end, PythonFrontEnd) else "cpp"
    kernel = run.launch.site
    spans: list[tuple[Site, range]] = []
    for site in dict.fromkeys([kernel, *sites]):
        same_file = [span for other, span in spans if other.file == site.file]
        if not any(site.line in span for span in same_file):
            span = _function_around(site)
            above = [other.stop for other in same_file if other.stop <= site.line]
            below = [other.start for other in same_file if other.start > site.line]
            spans.append((site, range(max([span.start, *above]), min([span.stop, *below]))))
    return [_section(site, span, language) for site, span in spans]


def _function_around(site: Site) -> range:
    """The numbers of a function's lines. Indentation tells where it ends, in both languages."""
    lines = ["", *linecache.getlines(site.file)]  # so that a line's number is its index
    alone = range(site.line, site.line + 1)
    if site.line >= len(lines):
        return alone
    name = re.compile(rf"(def|aicore\w*|__global__|void)\b.*\b{re.escape(site.function)}\s*\(")
    is_decorator = lines[site.line].lstrip().startswith("@")
    numbers = range(site.line, len(lines)) if is_decorator else range(site.line, 0, -1)
    head = next((number for number in numbers if name.search(lines[number])), None)
    if head is None:
        return alone

    last = max(head, site.line)
    for number in range(last + 1, len(lines)):
        text = lines[number].strip()
        if text and (_indent(lines[number]) > _indent(lines[head]) or text[0] in "){"):
            last = number
        elif text and text[0] != "#":
            is_closing = text[0] == "}" and _indent(lines[number]) == _indent(lines[head])
            last = number if is_closing else last
            break
    return range(min(head, site.line), last + 1)


def _indent(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def _section(site: Site, span: range, language: str) -> Section:
    texts = [linecache.getline(site.file, number).expandtabs(4).rstrip() for number in span]
    margin = min((_indent(text) for text in texts if text), default=0)
    source = "".join(f"{text[margin:]}\n" for text in texts)
    lines = [Line(number, []) for number in span]
    place = 0
    for _, token, text in get_lexer_by_name(language).get_tokens_unprocessed(source):
        style = next((style for kind, style in _STYLES if token in kind), "")
        for breaks, part in enumerate(text.split("\n")):
            if part:
                _append(lines[place + breaks].pieces, style, part)
        place += text.count("\n")
    # A notebook cell has no file, and its made-up name changes with every session.
    file = f", in {os.path.basename(site.file)}" if os.path.isfile(site.file) else ""
    return Section(site.file, site.function + file, lines)


def _append(pieces: list[tuple[str, str]], style: str, text: str) -> None:
    if pieces and pieces[-1][0] == style:
        text = pieces.pop()[1] + text
    pieces.append((style, text))
