"""Text that a lesson computes, so that it stays true for any parameters."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Sequence
from types import FunctionType


class Prose(str):
    """Markdown, which a notebook renders."""

    __slots__ = ()

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return "<text>"


def say(*paragraphs: str) -> Prose:
    """Paragraphs of Markdown."""
    return Prose("\n\n".join(map(inspect.cleandoc, paragraphs)))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Prose:
    """A table. Whole numbers get thousands separators.

    >>> print(table(["cores", "bytes"], [[8, 4096]]))
    | cores | bytes |
    | --- | --- |
    | 8 | 4,096 |
    """

    def line(cells: Sequence[object]) -> str:
        texts = (f"{cell:,}" if type(cell) is int else str(cell) for cell in cells)
        return "| " + " | ".join(re.sub(r"([|<])", r"\\\1", text) for text in texts) + " |"

    return Prose("\n".join(map(line, [header, ["---"] * len(header), *rows])))


def source(*functions: FunctionType | type) -> Prose:
    """A listing of some functions, read from their files so that it is always up to date."""
    listing = "\n".join(textwrap.dedent(inspect.getsource(function)) for function in functions)
    return Prose(f"```python\n{listing}```")
