"""A tape, packed for the stepper's script.

The script shows *cards*: one for each buffer, and one for each array in GM. It keeps the
memories, and applies or undoes each step's changes.
"""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from ascendviz.chip import FRACTAL_BYTES
from ascendviz.model.footprint import Footprint, Runs, joined
from ascendviz.model.record import CUBE_PIPES, PIPES, VECTOR_PIPES, Extent, Mode, Role, Touch
from ascendviz.model.region import Region
from ascendviz.model.tape import Step, Tape, gm_footprint, writes_of
from ascendviz.model.watch import ON_CHIP, Change
from ascendviz.tiling import round_down, round_up
from ascendviz.views.listing import listing
from ascendviz.views.picture import PIPE_COLOURS
from ascendviz.views.step_words import Words, address_of, buffer_name, flag_name

SMALL_ARRAY_BYTES = 8192  # such an array is shown whole
CONTEXT_BYTES = 128  # a larger one is shown in pieces of this size, around what is touched
Json = dict[str, Any]


def packed(tape: Tape, words: list[Words], heading: Json) -> str:
    """One line of JSON and then the bytes of all changes, compressed, as base64."""
    data = _Data(tape)
    steps = [data.step(*pair) for pair in zip(tape.steps, words, strict=True)]
    text = json.dumps(heading | data.fixed_parts() | {"steps": steps}, allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode() + b"\n" + data.content)).decode()


class _Data:
    def __init__(self, tape: Tape) -> None:
        self.tape, self.run = tape, tape.run
        self.content = bytearray()
        self._place_of: dict[bytes, int] = {}  # a copy repeats its source, so each is kept once
        sites = (site for step in tape.steps for site in (*step.stack.callers[::-1], step.site))
        self._sections = listing(self.run, sites)
        lines = [(part.file, line.number) for part in self._sections for line in part.lines]
        self._line_at = {place: number for number, place in enumerate(lines)}
        self._step_of = {s.number: n for n, s in enumerate(tape.steps) if s.number is not None}

        # Cards follow the data: what is only read in GM, the buffers, and then what is written.
        self._touched: dict[Region, Runs] = defaultdict(list)
        self._writes_to: dict[str, list[Change]] = defaultdict(list)  # by the buffer's name
        written = set()
        for step in tape.steps:
            for touch, change in zip(writes_of(step), step.changes, strict=False):
                self._writes_to[touch.buffer.name].append(change)
            if place := gm_footprint(step):
                region = self.run.launch.memory.find(place[0])
                self._touched[region] += place[1].runs()
                if _writes_gm(step):
                    written.add(region)
        self._cards: list[Region | Extent] = [
            *(region for region in self._touched if region not in written),
            *sorted(tape.buffers, key=lambda extent: extent.start),
            *(region for region in self._touched if region in written),
        ]
        self._card_of = {card: number for number, card in enumerate(self._cards)}

    def fixed_parts(self) -> Json:
        tape = self.tape
        at_first = tape.at_first + [
            change for region in self._touched for change in self._at_launch(region)
        ]
        pipes = CUBE_PIPES if tape.core in self.run.roster.cubes else VECTOR_PIPES
        return {
            "source": [[part.title, part.lines] for part in self._sections],
            "cards": [
                self._array(card) if isinstance(card, Region) else self._buffer(card)
                for card in self._cards
            ],
            "changes": [self._change(change) for change in at_first],
            "states": self._states(tape.states_at_first),
            "flags": self._flags_at_first(),
            "pipes": {PIPES[pipe]: PIPE_COLOURS[PIPES[pipe]] for pipe in pipes},
            "findings": [[f.kind, f.message, f.remedy] for f in self.run.findings],
        }

    def _flags_at_first(self) -> dict[str, list[int]]:
        """For each flag, how many sets and how many waits came before the first step."""
        run, counts = self.run, defaultdict[str, list[int]](lambda: [0, 0])
        earlier = np.flatnonzero(run.events["core"] == self.tape.core)[: self.tape.window.start]
        _, first, times = np.unique(run.events["op"][earlier], True, return_counts=True)
        for event, count in zip(map(run.event, earlier[first]), times.tolist(), strict=True):
            if flag := flag_name(event):
                counts[flag][event.op.role == Role.WAIT] += count
        return counts

    def _at_launch(self, region: Region) -> list[Change]:
        if region.is_output:
            return []
        runs = [(0, region.size)]
        if region.size > SMALL_ARRAY_BYTES:
            runs = joined(
                (round_down(max(start, 0), CONTEXT_BYTES), round_up(max(end, 0), CONTEXT_BYTES))
                for start, end in self._touched[region]
            )
        content, dtype = self.tape.at_launch(region), region.array.dtype
        pieces = ((start, content[None, start:end]) for start, end in runs)
        return [
            Change(region.number, Footprint(start, piece.size), piece, dtype)
            for start, piece in pieces
            if piece.size
        ]

    def _array(self, region: Region) -> Json:
        changes = [c for step in self.tape.steps for c in step.changes if c.space == region.number]
        return {
            "largest": _largest(changes),
            "name": region.name,
            "memory": "GM",
            "space": region.number,
            "start": 0,
            "size": region.size,
            "dtype": region.array.dtype.name,
            "shape": region.array.shape,
            "isOutput": region.is_output,
        }

    def _buffer(self, extent: Extent) -> Json:
        return {
            "largest": _largest(self._writes_to[extent.name]),
            "name": buffer_name(extent),
            "family": buffer_name(extent._replace(slots=1)),
            "slot": extent.slot,
            "memory": extent.memory,
            "address": address_of(self.run, extent),
            "space": ON_CHIP,
            "start": extent.start,
            "size": extent.size,
            "dtype": self.tape.first_dtype(extent).name,
            "isInQueue": extent in self.tape.in_queues,
            # L0C's fractals are 16 by 16 too, but of a type that is twice as wide.
            "fractalBytes": {"UB": 0, "L0C": 2 * FRACTAL_BYTES}.get(extent.memory, FRACTAL_BYTES),
        }

    def step(self, step: Step, words: Words) -> Json:
        known = {
            "line": self._line_at[step.site.file, step.site.line],
            "callers": [self._line_at[site.file, site.line] for site in step.stack.callers],
            "numbers": step.stack.numbers,
            "words": words,
            "changes": [self._change(change) for change in step.changes],
            "states": self._states(step.states),
            "findings": [n for n, f in enumerate(self.run.findings) if f in step.findings],
            "reads": [self._touch(touch) for touch in step.reads],
            "writes": [self._touch(touch) for touch in writes_of(step)],
        }
        event = step.event
        if event is None:
            return known
        if event.gm:
            region = self.run.launch.memory.find(event.gm[0])
            side: Any = known["writes" if _writes_gm(step) else "reads"]
            side.append([self._card_of[region], region.array.dtype.name, event.gm[1]])
        ready_us = event.end_us + event.op.latency / self.run.chip.clock_mhz
        return known | {
            "pipe": event.pipe,
            "role": event.op.role.name,
            "times": [round(time, 4) for time in (event.start_us, event.end_us, ready_us)],
            "flag": flag_name(event),
            "match": self._step_of.get(event.match, -1) if event.match is not None else -1,
        }

    def _touch(self, touch: Touch) -> list[Any]:
        return [self._card_of[touch.buffer], touch.dtype.name, touch.footprint]

    def _states(self, states: dict[Extent, Any]) -> list[tuple[int, str]]:
        return [(self._card_of[extent], state.name.lower()) for extent, state in states.items()]

    def _change(self, change: Change) -> list[Any]:
        content = change.content.tobytes()
        if content not in self._place_of:
            self._place_of[content] = len(self.content)
            self.content += content
        return [change.space, change.footprint, self._place_of[content]]


def _largest(changes: Iterable[Change]) -> float:
    """The top of a card's scale of colours."""
    largest = 0.0
    for change in changes:
        count = change.content.size // change.dtype.itemsize
        with np.errstate(invalid="ignore"):
            sizes = abs(np.frombuffer(change.content.tobytes(), change.dtype, count).astype(float))
        largest = sizes.max(initial=largest, where=np.isfinite(sizes))
    return float(largest)


def _writes_gm(step: Step) -> bool:
    transfer = step.event.op.transfer if step.event else None
    return transfer is not None and transfer.mode != Mode.READ
