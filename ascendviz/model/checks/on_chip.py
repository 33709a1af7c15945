"""Judging two unordered accesses: what auto-sync repairs, and how a race is put into words."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ascendviz.model.footprint import name_runs
from ascendviz.model.local_memory import Patch
from ascendviz.model.record import PIPES, S, Site, V

if TYPE_CHECKING:
    from ascendviz.model.core import Core
    from ascendviz.model.pipe import Instruction, Pipe

# The earlier event, its pipe, its patch and whether it wrote; the later patch and whether it does.
Clash = tuple[int, int, Patch, bool, Patch, bool]
_FILLING = {
    "UB": "Use only the elements that were written, or fill it first with asc.duplicate.",
    "L0C": "Give a sum's first mmad cmatrix_init_val=True, and read only what mmad wrote.",
}


class Side(NamedTuple):
    """One of the two accesses of a race."""

    core: str
    pipe: int
    site: Site
    writes: bool

    def __str__(self) -> str:
        return f"{PIPES[self.pipe]} of {self.core}"


def judge(pipe: Pipe, instruction: Instruction, event: int, clashes: list[Clash]) -> None:
    """Report the clashes of one instruction, leaving out those that another one's fix cures."""
    core, record = pipe.core, pipe.record
    later = record.event(event)
    blamed_pipes, blamed_buffers = set(), set()
    for clash in sorted(clashes, key=lambda clash: -clash[0]):
        other, other_pipe, other_patch, _, patch, _ = clash
        if other_pipe in blamed_pipes or _is_echo(core, other_patch, patch):
            continue
        blamed_pipes.add(other_pipe)
        earlier = record.event(other)
        sites = int(earlier["site"]), int(later["site"])
        first = Side(core.name, other_pipe, record.sites[sites[0]], clash[3])
        second = Side(core.name, pipe.index, record.sites[sites[1]], clash[5])
        # A compiler works in program order, so it cannot repair a clash with a parked instruction.
        if core.auto_sync and is_repairable(first, second) and earlier["issued"] < later["issued"]:
            pipe.clock = pipe.clock.copy()
            pipe.clock[other_pipe] = event - 1 if other_pipe == V else other
            note_repair(core, first, second, sites)
        elif other_patch.buffer not in blamed_buffers:
            blamed_buffers.add(other_patch.buffer)
            words = partial(_describe_clash, instruction, clash, first, second)
            key = other_pipe, pipe.index, sites[0]  # one flag after that line cures them all
            core.findings.add("race", sites, [core.index], words, (other, event), key)
            if not pipe.replay:  # go on as if it were cured, so that its echoes are not reported
                pipe.clock = list(map(max, pipe.clock, core.pipes[other_pipe].clock))
                pipe.clock[other_pipe] = max(other, pipe.clock[other_pipe])


def _is_echo(core: Core, one: Patch, two: Patch) -> bool:
    """Whether a clash follows from an overrun or a misused queue, which has its own finding."""
    if one.buffer is not two.buffer:
        return one.spills or two.spills
    return bool(one.buffer.route) and core.findings.has("queue_misuse", one.buffer.family)


def is_repairable(first: Side, second: Side) -> bool:
    """Auto-sync orders V against V, and the scalar unit against anything. It does no more."""
    return first.pipe == second.pipe == V or S in (first.pipe, second.pipe)


def repair(first: Side, second: Side) -> tuple[str, str]:
    """The words of a note on what auto-sync did."""
    return f"Auto-sync added {_cure(first, second)}.", ""


def note_repair(core: Core, first: Side, second: Side, sites: tuple[int, int]) -> None:
    core.findings.add("auto_sync", sites, [core.index], partial(repair, first, second))


def _describe_clash(
    instruction: Instruction, clash: Clash, first: Side, second: Side
) -> tuple[str, str]:
    other, patch = clash[2], clash[4]
    name = partial(patch.buffer.extent.elements, itemsize=_itemsize(instruction, patch))
    elements = name_runs(patch.footprint.shared_with(other.footprint), name)
    message, remedy = describe(elements, first, second)
    cure, route = _cure(first, second), patch.buffer.route
    if other.buffer is not patch.buffer:
        message += f" {patch.buffer.extent.name} overlaps {other.buffer.extent.name}."
        remedy = f"Move one (an address counts bytes); or, if they are meant to share, add {cure}."
    elif route == (first.pipe, second.pipe) and first.writes:
        remedy = f"Pass it on with enque and deque, or add {cure}."
    elif route and not {first.pipe, second.pipe} <= set(route):
        message += f" Its queue orders only {PIPES[route[0]]} and {PIPES[route[1]]}."
    return message, remedy


def _itemsize(instruction: Instruction, patch: Patch) -> int:
    touches = instruction.op.reads + instruction.op.writes
    return touches[(instruction.reads + instruction.writes).index(patch)].itemsize


def describe(elements: str, first: Side, second: Side) -> tuple[str, str]:
    """The message and the remedy for a race on `elements`."""
    if first.core == second.core:
        message = (
            f"{PIPES[second.pipe]} {'writes' if second.writes else 'reads'} {elements} at "
            f"{second.site} while {PIPES[first.pipe]} may still be "
            f"{'writing' if first.writes else 'reading'} it at {first.site}."
        )
        return message, f"Add {_cure(first, second)}."
    # Which of two cores ran first is an accident, so the words must not lean on it.
    other, writer = (first, second) if second.writes else (second, first)
    message = (
        f"{writer} writes {elements} at {writer.site}, and {other} "
        f"{'also writes' if other.writes else 'reads'} it at {other.site}. Either may come first."
    )
    if other.writes:
        return message, (
            "Give each core its own elements, or order the two with a cross-core flag or sync_all."
        )
    return message, (
        f"If the read needs that write, {_cross_core_cure(writer, other)}. If not, give each core "
        f"its own elements."
    )


def describe_overwrite(elements: str, reader: Side, writer: Side) -> tuple[str, str]:
    """Likewise, where one core hands data to another and refills its place too soon."""
    return (
        f"{writer} overwrites {elements} at {writer.site} while {reader} may still have to read "
        f"the last contents at {reader.site}. The reader is told when the data is ready, but the "
        f"writer is not told when its place is free.",
        f"Before the place is used again, {_cross_core_cure(reader, writer)}.",
    )


def _cross_core_cure(first: Side, second: Side) -> str:
    flag = f"set a cross-core flag on PIPE_{PIPES[first.pipe]} after {first.site}"
    flag += f" and wait for it before {second.site}, or "
    return flag * (first.pipe != S) + "put a sync_all between the two"


def _cure(first: Side, second: Side) -> str:
    source, target = PIPES[first.pipe], PIPES[second.pipe]
    article = "an" if source[0] in "MS" else "a"
    cure = f"a PIPE_{source} barrier" if source == target else f"{article} {source}_{target} flag"
    one, two = first.site, second.site
    if one == two:
        return f"{cure} between one pass of line {one.line} and the next"
    if one.function != two.function:
        return f"{cure} between {one} and {two}"
    if one.line > two.line:
        return f"{cure} after line {one.line}, and before line {two.line} in the loop's next pass"
    return f"{cure} between lines {one.line} and {two.line}"


def check_written(core: Core, instruction: Instruction, patch: Patch, event: int) -> None:
    """Warn of a read of bytes that nothing has written since their buffer was allocated."""
    missing = patch.first_unwritten(instruction.meant_bytes)
    if missing is None:
        patch.filled = event
        return
    if patch.spills or core.findings.has("truncated_copy", patch.buffer.family):
        return  # an echo of that finding
    core.findings.add(
        "uninitialised",
        [int(core.record.event(event)["site"])],
        [core.index],
        lambda: (
            f"{instruction.op.name} reads "
            f"{patch.buffer.extent.elements(*missing, _itemsize(instruction, patch))}, which "
            f"nothing has written since the buffer was allocated. It holds leftovers.",
            _FILLING.get(patch.buffer.extent.memory, "Check the sizes and strides of its load."),
        ),
        (event,),
        about=[patch.buffer.family],
    )
