"""How a race is put into words, and what would cure it."""

from typing import NamedTuple

from ascendviz.model.findings import Words
from ascendviz.model.record import PIPES, S, Site

HIGHEST_ID_BY_HAND = 5  # programs may pick ids 0 to 5, and usually start from 0
FlagId = int | None  # None asks the TPipe for an id, as a kernel with queues must


class Access(NamedTuple):
    """One of the two sides of a race."""

    core: str
    pipe: int
    site: Site
    writes: bool

    def __str__(self) -> str:
        return f"{PIPES[self.pipe]} of {self.core}"


def describe(elements: str, first: Access, second: Access, flag_id: FlagId) -> Words:
    """A race on `elements`. Within a core, `first` is the one that was issued first."""
    if first.core != second.core:
        return _describe_across_cores(elements, first, second)
    message = (
        f"{PIPES[second.pipe]} {'writes' if second.writes else 'reads'} {elements} at "
        f"{second.site} while {PIPES[first.pipe]} may still be "
        f"{'writing' if first.writes else 'reading'} it at {first.site}."
    )
    return message, f"Add {cure(first, second, flag_id)}."


def _describe_across_cores(elements: str, first: Access, second: Access) -> Words:
    # Which of two cores ran first is an accident, so the words must not depend on it.
    other, writer = (first, second) if second.writes else (second, first)
    message = (
        f"{writer} writes {elements} at {writer.site}, and {other} "
        f"{'also writes' if other.writes else 'reads'} it at {other.site}. Either may come first."
    )
    if other.writes:
        return message, (
            "Give each core its own elements, or order the two with a cross-core flag or "
            "`sync_all`."
        )
    return message, (
        f"If the read needs that write, {_cross_core_cure(writer, other)}. If not, give each core "
        f"its own elements."
    )


def describe_overwrite(elements: str, reader: Access, writer: Access) -> Words:
    """A race in which one core hands data to another, and refills its place too soon."""
    return (
        f"{writer} overwrites {elements} at {writer.site} while {reader} may still have to read "
        f"the last contents at {reader.site}. The reader is told when the data is ready, but the "
        f"writer is not told when its place is free.",
        f"Before the place is used again, {_cross_core_cure(reader, writer)}.",
    )


def _cross_core_cure(first: Access, second: Access) -> str:
    barrier = "put a `sync_all` between the two"
    if first.pipe == S:  # the scalar unit cannot set a cross-core flag
        return barrier
    return (
        f"set a cross-core flag on PIPE_{PIPES[first.pipe]} after {first.site} and wait for it "
        f"before {second.site}, or {barrier}"
    )


def describe_repair(first: Access, second: Access) -> Words:
    """A note on what auto-sync did."""
    one, two = first.site, second.site
    if one == two:
        place = f"between one pass of line {one.line} and the next"
    elif one.function != two.function:
        place = f"between {one} and {two}"
    elif one.line > two.line:
        place = f"between line {one.line} and the next pass of line {two.line}"
    else:
        place = f"between lines {one.line} and {two.line}"
    return f"Auto-sync added {_name_of_cure(first, second)} {place}.", ""


def cure(first: Access, second: Access, flag_id: FlagId) -> str:
    """The calls that order two accesses of one core, and where they go.

    A set with its wait right after it needs no priming, so it is right inside a loop too.
    """
    source, target = PIPES[first.pipe], PIPES[second.pipe]
    if source == target:
        calls = f"`asc.pipe_barrier(asc.PipeID.PIPE_{source})`"
    else:
        event = f"asc.HardEvent.{source}_{target}"
        flag = f"{event}, {'event_id' if flag_id is None else flag_id}"
        calls = f"`asc.set_flag({flag})` and then `asc.wait_flag({flag})`"
        if flag_id is None:
            calls = f"`event_id = asc.get_tpipe_ptr().fetch_event_id({event})`, {calls}"
    is_same_function = first.site.function == second.site.function
    line = f"line {second.site.line}" if is_same_function else second.site
    return f"{_name_of_cure(first, second)} directly before {line}: {calls}"


def _name_of_cure(first: Access, second: Access) -> str:
    source, target = PIPES[first.pipe], PIPES[second.pipe]
    if source == target:
        return f"a PIPE_{source} barrier"
    article = "an" if source[0] in "MS" else "a"
    return f"{article} {source}_{target} flag"
