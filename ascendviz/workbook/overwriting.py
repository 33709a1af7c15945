"""A command may replace a file that it wrote earlier, but only if nobody has changed it since.

So each output is saved with a fingerprint. A file that does not match its fingerprint, or has
none, holds someone's work, and is moved to another name.
"""

import hashlib
import itertools
from pathlib import Path

import click


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def set_aside(path: Path) -> None:
    """Rename ``a.ipynb`` to ``a.kept-1.ipynb``, or to the next free number, and say so."""
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    free = next(name for name in names if not name.exists())
    path.rename(free)
    click.echo(f"{path} may hold changes of yours, so it is now {free.name}.")


def write_page(path: Path, page: str) -> None:
    """Save an HTML page. Its fingerprint is a comment on its last line."""
    old = path.read_bytes() if path.is_file() else b""
    if old and old != _with_fingerprint(old.rpartition(b"\n")[0]):
        set_aside(path)
    path.write_bytes(_with_fingerprint(page.encode(errors="backslashreplace")))


def _with_fingerprint(page: bytes) -> bytes:
    return page + f"\n<!-- ascendviz {fingerprint(page)} -->".encode()
