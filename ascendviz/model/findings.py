"""What the checks find. One bug is one `Finding`, however many tiles and cores repeat it."""

import textwrap
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from ascendviz.model.record import Site
from ascendviz.model.roster import Roster

ERRORS = (
    "race",
    "hang",
    "out_of_bounds",
    "buffer_overflow",
    "misaligned",
    "queue_misuse",
    "bad_argument",
    "stale_cache",
    "truncated_copy",
    "overflow",
)
WARNINGS = ("unpaired_flag", "double_set", "uninitialised")
MOST_EXAMPLES = 200
Words = tuple[str, str]
# A fault that does not stop a core: its kind, message and remedy, and then what it is about.
Flaw = tuple[str, str, str, *tuple[Hashable, ...]]


@dataclass(repr=False)
class Finding:
    """A fault in a kernel, or a note on what auto-sync repaired."""

    kind: str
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
        return "error" if self.kind in ERRORS else "warning" if self.kind in WARNINGS else "note"

    def __repr__(self) -> str:
        times = f"{self.count:,} times, " if self.count > 1 else ""
        lines = [f"{self.severity}: {self.kind} ({times}{self.roster.names(self.cores)})"]
        lines += _paragraph(self.message)
        lines += [f"    {site}  {site.text}" for site in self.sites]
        lines += _paragraph(f"Remedy: {self.remedy}") if self.remedy else []
        return "\n".join(lines)


def _paragraph(text: str) -> list[str]:
    return ["  " + line for line in textwrap.wrap(text, 86, break_on_hyphens=False)]


class Findings:
    """Collects occurrences into findings."""

    def __init__(self, sites: list[Site], roster: Roster) -> None:
        self.all: list[Finding] = []
        self._sites, self._roster = sites, roster
        self._by_key: dict[Hashable, Finding] = {}

    def add(
        self,
        kind: str,
        sites: Sequence[int],
        cores: Iterable[int],
        words: Words | Callable[[], Words],
        events: tuple[int, ...] = (),
        key: Hashable = None,
        count: int = 1,
        about: Iterable[Hashable] = (),
    ) -> None:
        """Count an occurrence. Those with one `key` (by default, their sites) are one bug.
        So are those that are `about` one thing, such as a buffer that is too small.

        `words` are the message and the remedy, or a function to call for the first one only.
        """
        keys = [(kind, thing) for thing in (*about, tuple(sites) if key is None else key)]
        finding = next(filter(None, map(self._by_key.get, keys)), None)
        if finding is None:
            message, remedy = words() if callable(words) else words
            finding = Finding(kind, message, remedy, [], self._roster)
            self.all.append(finding)
        self._by_key.update(dict.fromkeys(keys, finding))
        finding.count += count
        finding.cores.update(cores)
        for site in sites:
            if self._sites[site] not in finding.sites:
                finding.sites.append(self._sites[site])
        if events and len(finding.examples) < MOST_EXAMPLES:
            finding.examples.append(events)

    def has(self, kind: str, about: Hashable) -> bool:
        return (kind, about) in self._by_key


class Fault(BaseException):
    """Stops a core that cannot go on. Not an Exception, so that a kernel cannot swallow it."""

    def __init__(self, kind: str, message: str, remedy: str = "", *about: Hashable) -> None:
        super().__init__(message)
        self.kind, self.message, self.remedy, self.about = kind, message, remedy, about


class NotModelled(AttributeError, NotImplementedError):
    """The kernel uses a part of pyasc that the model does not have."""
