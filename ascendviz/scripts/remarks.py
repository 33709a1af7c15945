"""What the lint reports."""

from typing import NamedTuple

from ascendviz.model.record import Site


class Remark(NamedTuple):
    """A line that works in plain Python, and would not under pyasc."""

    effect: str  #: ``rejects`` if pyasc will not compile it; ``differs`` if it silently goes wrong
    message: str
    site: Site

    def __repr__(self) -> str:
        return f"pyasc {self.effect}: {self.message}\n    {self.site}  {self.site.text}"
