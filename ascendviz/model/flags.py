"""A core's flags: eight ids for each pair of pipes, made when they are first used."""

from collections.abc import Iterator

from ascendviz.chip import LIMITS
from ascendviz.model.checks.race_words import HIGHEST_ID_BY_HAND, FlagId
from ascendviz.model.findings import Fault, Kind
from ascendviz.model.pipe import Flag, Pipe


class FlagSet:
    """The flags from one pipe to another."""

    def __init__(self, source: Pipe, target: Pipe) -> None:
        self._source, self._target = source, target
        self._numbered: list[Flag] = []
        self._private: Flag | None = None

    def __getitem__(self, number: int) -> Flag:
        while len(self._numbered) <= number:
            self._numbered.append(Flag(self._source, self._target, len(self._numbered)))
        return self._numbered[number]

    def __iter__(self) -> Iterator[Flag]:
        """Those that exist so far."""
        yield from self._numbered
        if self._private:
            yield self._private

    @property
    def private(self) -> Flag:
        """A flag with no id, for use inside a call that takes several instructions."""
        self._private = self._private or Flag(self._source, self._target, None)
        return self._private

    def lowest_free(self) -> Flag:
        """The flag that a queue, or `alloc_event_id`, takes next."""
        for flag in self._numbered:
            if not flag.reserved:
                return flag
        if len(self._numbered) < LIMITS.flag_ids:
            return self[len(self._numbered)]
        raise Fault(
            Kind.QUEUE_MISUSE,
            f"All {LIMITS.flag_ids} {self[0].event} flags are taken. Each buffer in a queue holds "
            f"one, and so does each `alloc_event_id`.",
            f"Use at most {LIMITS.flag_ids} buffers at one position, and release event ids.",
        )

    def spare_id(self, has_queues: bool) -> FlagId:
        """An id that a remedy can suggest, which nothing else is likely to hold."""
        # `fetch_event_id` does not know of a flag that was set with an id picked by hand.
        if has_queues and all(flag.reserved or not flag.balance for flag in self._numbered):
            return None
        if not self._numbered:
            return 0
        held = {flag.number for flag in self._numbered if flag.reserved or flag.balance}
        return next((n for n in range(HIGHEST_ID_BY_HAND, 0, -1) if n not in held), 0)
