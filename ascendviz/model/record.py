"""The record of a run: one row for each instruction, packed as it happens.

A loop repeats the same few instructions from the same few lines, so a row holds only numbers:
its `Op` and its `Site` are kept once each, in tables.
"""

import linecache
import os
import struct
from enum import IntEnum
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.footprint import Footprint

PIPES = ("S", "V", "MTE2", "MTE3", "MTE1", "M", "FIX")
S, V, MTE2, MTE3, MTE1, M, FIX = range(len(PIPES))
VECTOR_PIPES, CUBE_PIPES = (S, MTE2, V, MTE3), (S, MTE2, MTE1, M, FIX, MTE3)  # as data flows
MEMORY_AT = {"A1": "L1", "B1": "L1", "A2": "L0A", "B2": "L0B", "CO1": "L0C"}  # the rest: UB
EPOCH = len(PIPES)  # a clock's last entry: which snapshot of the other cores it has seen
NONE = -1  # no event


class Role(IntEnum):
    """What an instruction is for."""

    WORK = 0
    SET = 1
    WAIT = 2
    BARRIER = 3


class Mode(IntEnum):
    """How an instruction touches global memory."""

    READ = 0
    WRITE = 1
    ATOMIC = 2


class Site(NamedTuple):
    """A line of a kernel's source."""

    file: str
    line: int
    function: str

    @property
    def text(self) -> str:
        """The source on that line."""
        return linecache.getline(self.file, self.line).strip()

    def __str__(self) -> str:
        # A notebook cell has no file, and its made-up name changes with every session.
        place = os.path.basename(self.file) if os.path.isfile(self.file) else self.function
        return f"{place}:{self.line}"


class Extent(NamedTuple):
    """A buffer's place in on-chip memory. A queue has one for each of its slots."""

    name: str
    position: str
    start: int
    size: int
    slot: int = 0
    slots: int = 1

    @property
    def memory(self) -> str:
        """UB, L1, L0A, L0B or L0C."""
        return MEMORY_AT.get(self.position, "UB")

    def elements(self, start: int, end: int, itemsize: int) -> str:
        """Bytes `start` to `end` of the memory, as elements of this buffer."""
        first, last = (start - self.start) // itemsize, -((self.start - end) // itemsize)
        return f"{self.name}[{first}:{last}]" + (f" (slot {self.slot})" if self.slots > 1 else "")


class Touch(NamedTuple):
    """Bytes of a buffer that an instruction reads or writes."""

    buffer: Extent
    footprint: Footprint
    itemsize: int


class Transfer(NamedTuple):
    """The shape of an access to global memory. Its address changes from event to event."""

    mode: Mode
    footprint: Footprint


class Op(NamedTuple):
    """An operation with its parameters. It holds its pipe for `busy` cycles, and its result is
    ready `latency` cycles after that."""

    name: str
    role: Role = Role.WORK
    params: tuple[tuple[str, Any], ...] = ()
    busy: float = 0
    latency: float = 0
    reads: tuple[Touch, ...] = ()
    writes: tuple[Touch, ...] = ()
    transfer: Transfer | None = None

    @property
    def size_bytes(self) -> int:
        """How much it moves or writes."""
        moved = [self.transfer] if self.transfer else self.writes or self.reads
        return sum(part.footprint.length * part.footprint.rows for part in moved)

    @property
    def can_be_dropped(self) -> bool:
        """Whether it is a synchronisation of the kernel's own, not the inside of another call."""
        is_implied = self.name in ("auto_sync", "poll") or ("id", None) in self.params
        return self.role != Role.WORK and not is_implied


# Times are in cycles. `cause` is the event that delayed this one; `match` is a wait's set.
EVENT = np.dtype(
    [(name, "<i4") for name in ("core", "pipe", "op", "site", "cause", "match")]
    + [(name, "<f8") for name in ("issued", "start", "end")]
)
pack_event = struct.Struct("<6i3d").pack
_ACCESS = [("event", "<i4"), ("region", "<i4"), ("offset", "<i8"), ("clock", "<i4", (EPOCH + 1,))]
pack_access = struct.Struct(f"<2iq{EPOCH + 1}i").pack
_TRANSFER = np.dtype([(name, "<i8") for name in ("mode", "length", "pitch", "rows")])
ACCESS = np.dtype([*_ACCESS, ("core", "<i4"), ("pipe", "<i4"), *_TRANSFER.descr])


def sync_id(op: Op, site: Site) -> str:
    """A name for a set, wait or barrier that depends only on the kernel's source."""
    return " ".join([op.name, *(str(value) for _, value in op.params[:1]), "at", str(site)])


class Record:
    """Everything that the cores did. Events are numbered in the order in which they ran."""

    def __init__(self) -> None:
        self.count = 0
        self.event_bytes = bytearray()
        self.access_bytes = bytearray()
        self.scalars: dict[int, Any] = {}  # the scalar operand of each event that has one
        self.joins: dict[int, tuple[int, ...]] = {}  # all that a wait for several things needed
        self.ops: list[Op] = []
        self.sites: list[Site] = []
        self.site_at: dict[tuple[int, int], int] = {}  # by (id of the code, offset in it)
        self.flag_helpers: dict[int, object] = {}  # the code of each, by its id
        self._codes: list[object] = []  # kept alive, so that no id is used twice
        self._numbers: dict[Op | Site, int] = {}

    def op_number(self, op: Op) -> int:
        return self._number(op, self.ops)

    def site_number(self, site: Site) -> int:
        return self._number(site, self.sites)

    def _number(self, item: Op | Site, table: list[Any]) -> int:
        number = self._numbers.setdefault(item, len(table))
        if number == len(table):
            table.append(item)
        return number

    def add_site(self, frame: FrameType) -> int:
        """Number the line that `frame` is on. Working out a line is slow, so it is done once."""
        code = frame.f_code
        self._codes.append(code)
        number = self.site_number(Site(code.co_filename, frame.f_lineno, code.co_name))
        self.site_at[id(code), frame.f_lasti] = number
        return number

    def event(self, number: int) -> np.void:
        """One event, while the record is still growing."""
        start = number * EVENT.itemsize
        row: np.void = np.frombuffer(self.event_bytes[start : start + EVENT.itemsize], EVENT)[0]
        return row

    def events(self) -> Array:
        """Every event. The record can no longer grow while this table is alive."""
        return np.frombuffer(self.event_bytes, EVENT)

    def accesses(self, since_byte: int = 0) -> Array:
        """Accesses to global memory, each with its footprint and the clock of its pipe."""
        packed = np.frombuffer(self.access_bytes[since_byte:], _ACCESS)
        events = self.events()[packed["event"]]
        used, which = np.unique(events["op"], return_inverse=True)
        transfers = [transfer for op in used if (transfer := self.ops[op].transfer)]
        shapes = np.array([(t.mode, *t.footprint[1:]) for t in transfers], _TRANSFER)[which]
        table = np.empty(len(packed), ACCESS)
        for source in (packed, events[["core", "pipe"]], shapes):
            for column in source.dtype.names or ():
                table[column] = source[column]
        return table
