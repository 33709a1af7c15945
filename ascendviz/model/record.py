"""The record of a run: one row for each instruction, packed as it happens.

A loop repeats the same few instructions from the same few lines, so a row holds only numbers:
its `Op` and its `Site` are kept once each, in tables.
"""

import linecache
import os
import struct
from array import array
from bisect import bisect_left
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.footprint import Footprint

PIPES = ("S", "V", "MTE2", "MTE3", "MTE1", "M", "FIX")
S, V, MTE2, MTE3, MTE1, M, FIX = range(len(PIPES))
VECTOR_PIPES, CUBE_PIPES = (S, MTE2, V, MTE3), (S, MTE2, MTE1, M, FIX, MTE3)  # as data flows
# Every other position is in UB. BT is the bias table.
MEMORY_AT = {"A1": "L1", "B1": "L1", "C1": "L1", "A2": "L0A", "B2": "L0B", "C2": "BT", "CO1": "L0C"}
EPOCH = len(PIPES)  # a clock's last entry: which snapshot of the other cores it has seen
NONE = -1  # no event
T = TypeVar("T")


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
    ATOMIC = 2  # an atomic add
    ATOMIC_MAX = 3
    ATOMIC_MIN = 4


class Site(NamedTuple):
    """A line of a kernel's source."""

    file: str
    line: int
    function: str
    callers: tuple["Site", ...] = ()  #: for a line in a wrapper, the lines that called it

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
        """UB, L1, L0A, L0B, L0C or BT."""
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
    dtype: np.dtype[Any]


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
    flops: int = 0  #: two for each multiply-add of the cube, one for each element of V's arithmetic

    @property
    def size_bytes(self) -> int:
        """How much it moves or writes."""
        moved = [self.transfer] if self.transfer else self.writes or self.reads
        return sum(part.footprint.length * part.footprint.rows for part in moved)

    @property
    def can_be_dropped(self) -> bool:
        """Whether it is a synchronisation of the kernel's own, not the inside of another call."""
        is_implied = self.name in ("auto_sync", "poll", "flag_in_gm") or ("id", None) in self.params
        return self.role != Role.WORK and not is_implied


# Times are in cycles. `cause` is the event that delayed this one; `match` is a wait's set.
EVENT = np.dtype(
    [(name, "<i4") for name in ("core", "pipe", "op", "site", "cause", "match")]
    + [(name, "<f8") for name in ("issued", "start", "end")]
)
pack_event = struct.Struct("<6i3d").pack
_unpack_site_and_issue = struct.Struct("<12xi8xd").unpack_from  # from one packed event
_pack_cause, _CAUSE_AT = struct.Struct("<i").pack_into, 16  # into one, at that byte
_pack_times, _START_AT = struct.Struct("<2d").pack_into, 32

# An access to GM: its footprint in an array, and the clock of its pipe at that moment.
ACCESS = np.dtype(
    [(name, "<i4") for name in ("event", "core", "region")]
    + [("pipe", "<i2"), ("mode", "i1"), ("bypasses_l2", "?")]
    + [(name, "<i8") for name in Footprint._fields]
    + [("clock", "<i4", (EPOCH + 1,))]
)
pack_access = struct.Struct(f"<3ihb?4q{EPOCH + 1}i").pack


def sync_id(op: Op, site: Site) -> str:
    """A name for a set, wait or barrier that depends only on the kernel's source."""
    place = " from ".join(map(str, (site, *site.callers)))
    return " ".join([op.name, *(str(value) for _, value in op.params[:1]), "at", place])


class Numbered(list[T]):
    """A table that holds each item once.

    >>> names = Numbered()
    >>> [names.number(name) for name in "aba"], names
    ([0, 1, 0], ['a', 'b'])
    """

    def __init__(self) -> None:
        self._numbers: dict[T, int] = {}

    def number(self, item: T) -> int:
        """The item's place in the table. A new item goes at the end."""
        number = self._numbers.setdefault(item, len(self))
        if number == len(self):
            self.append(item)
        return number


class Scalars:
    """The scalar operands of the events that have one."""

    def __init__(self) -> None:
        self.events = array("i")
        self.values: list[Any] = []

    def add(self, event: int, value: Any) -> None:
        self.events.append(event)
        self.values.append(value)

    def get(self, event: int) -> Any:
        place = bisect_left(self.events, event)
        return self.values[place] if event in self.events[place : place + 1] else None


class Record:
    """Everything that the cores did. Events are numbered in the order in which they ran."""

    def __init__(self, sites: Numbered[Site]) -> None:
        self.count = 0
        self.event_bytes = bytearray()
        self.access_bytes = bytearray()
        self.scalars = Scalars()
        self.joins: dict[int, tuple[int, ...]] = {}  # for a wait for several events, those events
        self.held_back = array("i")  # the events before which auto-sync put a barrier on V
        self.ops: Numbered[Op] = Numbered()
        self.sites = sites

    def site_and_issue(self, event: int) -> tuple[int, float]:
        """The number of an event's site, and the cycle at which it was issued."""
        site, issued = _unpack_site_and_issue(self.event_bytes, event * EVENT.itemsize)
        return site, issued

    def hold_back(self, event: int, cause: int, start: float, end: float) -> None:
        """Move an event to a later time, at which the result of `cause` is ready."""
        _pack_cause(self.event_bytes, event * EVENT.itemsize + _CAUSE_AT, cause)
        _pack_times(self.event_bytes, event * EVENT.itemsize + _START_AT, start, end)
        self.held_back.append(event)

    def site_of(self, event: int) -> int:
        return self.site_and_issue(event)[0]

    def events(self) -> Array:
        """Every event. The record cannot grow while this table is in use."""
        return np.frombuffer(self.event_bytes, EVENT)

    def accesses(self) -> Array:
        """Every access to GM. The record cannot grow while this table is in use."""
        return np.frombuffer(self.access_bytes, ACCESS)
