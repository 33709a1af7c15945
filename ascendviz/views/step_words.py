"""What a step of the stepper does, in words."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ascendviz._support.words import plural
from ascendviz.model.buffers import BufferState
from ascendviz.model.footprint import Footprint, joined, name_runs
from ascendviz.model.local_memory import UNNAMED, bases
from ascendviz.model.record import Extent, Mode, Role, Touch
from ascendviz.model.run import Event, Run
from ascendviz.model.tape import Step

_QUEUE_MOVES = {
    BufferState.HELD: "The kernel now holds {}.",
    BufferState.QUEUED: "{} joins its queue.",
    BufferState.FREE: "{} is free again.",
}


class Words(NamedTuple):
    """A step's heading, a sentence or two, and the elements that it reads and writes."""

    heading: str
    sentence: str
    reads: list[str]
    writes: list[str]


def words_for(run: Run, step: Step, claimed: set[Extent]) -> Words:
    """`claimed` holds the buffers that the core had before this step."""
    moves = _buffer_sentences(run, step, claimed)
    event = step.event
    if event is None:
        if step.findings:
            return Words("No further instruction", "", [], [])
        return Words("No instruction", " ".join(moves) or "This core issues nothing.", [], [])

    is_work = event.op.role == Role.WORK
    sentences = [_work_sentence(run, event) if is_work else _sync_sentence(run, event), *moves]
    if event.site == run.launch.site and not is_work:
        sentences.insert(0, "The kernel has returned.")
    reads, writes = _elements(step.reads), _elements(event.op.writes)
    if event.gm and event.op.transfer:
        name, footprint = event.gm
        elements = run.launch.memory.find(name).elements_in(footprint.runs())
        (reads if event.op.transfer.mode == Mode.READ else writes).append(elements)
    return Words(run.launch.front_end.spell(event.op.name), " ".join(sentences), reads, writes)


def buffer_name(extent: Extent) -> str:
    name = extent.position if extent.name == UNNAMED else extent.name
    return f"{name} (slot {extent.slot})" if extent.slots > 1 else name


def address_of(run: Run, extent: Extent) -> int:
    """Where a buffer starts in its own memory."""
    return extent.start - bases(run.chip.memories)[extent.memory]


def flag_name(event: Event) -> str | None:
    """The flag that an instruction sets or waits for."""
    params = dict(event.op.params)
    if event.op.name in ("set_flag", "wait_flag"):
        return params["event"] if params["id"] is None else f"{params['event']} {params['id']}"
    return f"cross-core {params['flag']}" if "flag" in params else None


def _work_sentence(run: Run, event: Event) -> str:
    op, pipe = event.op, event.pipe
    source = op.reads[0].buffer.memory if op.reads else "GM"
    target = op.writes[0].buffer.memory if op.writes else "GM"
    if op.transfer and pipe == "S":
        verb = "reads" if op.transfer.mode == Mode.READ else "writes"
        return f"S {verb} GM, through its own cache."
    if op.transfer and op.transfer.mode not in (Mode.READ, Mode.WRITE):
        return f"{pipe} combines {op.size_bytes:,} bytes from {source} with what GM holds."
    if op.transfer or (op.reads and op.writes and pipe.startswith("MTE")):
        return f"{pipe} copies {op.size_bytes:,} bytes from {source} to {target}."
    if pipe == "M":
        return "M multiplies a matrix in L0A by one in L0B, into L0C."
    if not (op.reads or op.writes):
        return f"{pipe} touches no buffer."
    touch = (op.writes or op.reads)[0]
    elements = plural(op.size_bytes // touch.itemsize, f"{touch.dtype.name} element")
    operand, is_number = "", np.isscalar(event.scalar)
    if is_number:
        is_whole = isinstance(event.scalar, int | np.integer)
        digits = str(event.scalar) if is_whole else f"{float(event.scalar):.7g}"
        operand = f", with the number {digits}"
    verb = "reads" if not op.writes else "computes" if op.reads else "fills"
    return f"{pipe} {verb} {elements} in {touch.buffer.memory}{operand}."


def _sync_sentence(run: Run, event: Event) -> str:
    pipe, flag = event.pipe, flag_name(event)
    waited_us = event.end_us - event.start_us
    length = f"That takes {waited_us:,.3f} µs." if waited_us else "That takes no time here."
    if event.op.role == Role.SET:
        raised = f"raises the flag {flag}" if flag else "signals the other cores"
        return f"{pipe} {raised}, once its earlier work is done."
    if flag:
        source = None if event.match is None else run.event(event.match)
        who = source.pipe if source else "another core"
        if source and source.core != event.core:
            who = run.roster.name(source.core)
        return f"{pipe} waits until {who} has raised the flag {flag}, and lowers it. {length}"
    if event.op.name == "poll":
        return f"{pipe} reads GM again and again, until it changes. {length}"
    if event.op.name == "auto_sync":
        return f"Auto-sync makes {pipe} wait for the pipe that still uses these bytes. {length}"
    if event.op.role == Role.WAIT:
        return f"{pipe} waits for the other cores. {length}"
    awaited = "all pipes have finished their" if pipe == "S" else "it has finished its earlier"
    return f"{pipe} waits until {awaited} work. {length}"


def _buffer_sentences(run: Run, step: Step, claimed: set[Extent]) -> list[str]:
    sentences = []
    for extent, state in step.states.items():
        if extent in claimed:
            sentences.append(_QUEUE_MOVES[state].format(buffer_name(extent)))
        elif extent.slot == 0:
            name = buffer_name(extent._replace(slots=1))
            size = f"{extent.slots} × {extent.size:,}" if extent.slots > 1 else f"{extent.size:,}"
            place = f"{extent.memory}, from byte {address_of(run, extent):,}"
            sentences.append(f"{name} takes {size} bytes of {place}.")
    return sentences


def _elements(touches: tuple[Touch, ...]) -> list[str]:
    """One phrase for each buffer."""
    by_buffer: dict[tuple[Extent, int], list[Footprint]] = defaultdict(list)
    for touch in touches:
        by_buffer[touch.buffer, touch.itemsize].append(touch.footprint)
    return [_phrase(*buffer, footprints) for buffer, footprints in by_buffer.items()]


def _phrase(extent: Extent, itemsize: int, footprints: list[Footprint]) -> str:
    runs = joined(run for footprint in footprints for run in footprint.runs())
    return name_runs(runs, lambda start, end: extent.elements(start, end, itemsize))
