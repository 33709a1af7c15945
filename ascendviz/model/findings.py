"""What the checks find. One bug is one `Finding`, however many tiles and cores repeat it.

A message marks code with backticks, in pyasc's spelling. The launch's front end then spells each
marked piece in the kernel's own language.
"""

import re
import textwrap
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from ascendviz.model.record import Site
from ascendviz.model.roster import Roster

MOST_EXAMPLES = 200
Words = tuple[str, str]  # a message and a remedy


class Kind(StrEnum):
    """What sort of finding it is. Each member equals its name in lower case, such as "race"."""

    RACE = auto()
    HANG = auto()
    OUT_OF_BOUNDS = auto()
    BUFFER_OVERFLOW = auto()
    MISALIGNED = auto()
    QUEUE_MISUSE = auto()
    BAD_ARGUMENT = auto()
    STALE_CACHE = auto()
    TRUNCATED_COPY = auto()
    OVERFLOW = auto()
    CRASH = auto()
    UNPAIRED_FLAG = auto()
    DOUBLE_SET = auto()
    UNINITIALISED = auto()
    AUTO_SYNC = auto()
    OVERSIZED_TENSOR = auto()
    NO_EFFECT = auto()

    @property
    def severity(self) -> str:
        """``error``, ``warning`` or ``note``."""
        if self in (Kind.AUTO_SYNC, Kind.OVERSIZED_TENSOR, Kind.NO_EFFECT):
            return "note"
        is_warning = self in (Kind.UNPAIRED_FLAG, Kind.DOUBLE_SET, Kind.UNINITIALISED)
        return "warning" if is_warning else "error"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(repr=False)
class Finding:
    """A fault in a kernel, or a note on something harmless, such as what auto-sync repaired."""

    kind: Kind
    message: str
    remedy: str
    sites: list[Site]
    roster: Roster
    count: int = 0
    cores: set[int] = field(default_factory=set)
    #: The events of the first occurrences. A race has two each: the earlier, then the later.
    examples: list[tuple[int, ...]] = field(default_factory=list)

    @property
    def severity(self) -> str:
        """``error``, ``warning`` or ``note``."""
        return self.kind.severity

    def __repr__(self) -> str:
        times = f"{self.count:,} times, " if self.count > 1 else ""
        lines = [f"{self.severity}: {self.kind} ({times}{self.roster.names(self.cores)})"]
        lines += _paragraph(self.message)
        lines += cited(self.sites)
        if self.remedy:
            lines += _paragraph(f"Remedy: {self.remedy}")
        return "\n".join(lines)


def cited(sites: Iterable[Site]) -> list[str]:
    """Each source line once, and under a wrapper's line, the lines that called it."""
    callers: dict[Site, list[Site]] = {}
    for site in sites:
        callers.setdefault(site._replace(callers=()), []).extend(site.callers)
    lines = []
    for site, calling in callers.items():
        lines.append(f"    {site}  {site.text}")
        lines += [f"      called from {caller}  {caller.text}" for caller in dict.fromkeys(calling)]
    return lines


def _paragraph(text: str) -> list[str]:
    lines = textwrap.wrap(text, 86, break_on_hyphens=False, break_long_words=False)
    return ["  " + line for line in lines]


class Findings:
    """Collects occurrences into findings."""

    def __init__(self, sites: list[Site], roster: Roster, spell: Callable[[str], str]) -> None:
        self.all: list[Finding] = []
        self._sites, self._roster, self._spell = sites, roster, spell
        self._by_key: dict[Hashable, Finding] = {}

    def add(
        self,
        kind: Kind,
        sites: Sequence[int],
        cores: Iterable[int],
        words: Words | Callable[[], Words],
        events: tuple[int, ...] = (),
        key: Hashable = None,
        count: int = 1,
        about: Iterable[Hashable] = (),
    ) -> Finding:
        """Count an occurrence. Those with one `key` (by default, their sites) are one bug.
        So are those that are `about` one thing, such as a buffer that is too small.

        `words` may be a function, which is called for the first occurrence only.
        """
        keys = [(kind, thing) for thing in (*about, tuple(sites) if key is None else key)]
        finding = next(filter(None, map(self._by_key.get, keys)), None)
        if finding is None:
            message, remedy = map(self.spelled, words() if callable(words) else words)
            finding = Finding(Kind(kind), message, remedy, [], self._roster)
            self.all.append(finding)
        self._by_key.update(dict.fromkeys(keys, finding))
        finding.count += count
        finding.cores.update(cores)
        for site in sites:
            if self._sites[site] not in finding.sites:
                finding.sites.append(self._sites[site])
        if events and len(finding.examples) < MOST_EXAMPLES:
            finding.examples.append(events)
        return finding

    def get(self, kind: Kind, about: Hashable) -> Finding | None:
        """The finding of this kind with this key, or about this thing, if there is one."""
        return self._by_key.get((kind, about))

    def spelled(self, text: str) -> str:
        """`text`, with its code in the kernel's language."""
        return re.sub("`([^`]*)`", lambda code: self._spell(code[1]), text)


class Flaw(NamedTuple):
    """A fault of one call, after which the core can go on."""

    kind: Kind
    message: str
    remedy: str = ""
    about: tuple[Hashable, ...] = ()


class Fault(BaseException):
    """Stops a core that cannot go on. Not an Exception, so that a kernel cannot swallow it."""

    def __init__(self, kind: Kind, message: str, remedy: str = "", *about: Hashable) -> None:
        super().__init__(message)
        self.kind, self.message, self.remedy, self.about = kind, message, remedy, about


class BadArgument(Fault):
    """The commonest fault: a type, range or memory that a call does not allow."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(Kind.BAD_ARGUMENT, message, remedy)


class NotModelled(AttributeError, NotImplementedError):
    """The kernel uses a real part of Ascend C that the model does not have."""
