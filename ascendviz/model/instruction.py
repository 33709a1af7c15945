"""An instruction is a call whose arguments have been checked. Any core of a kind can issue it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascendviz._support.types import Array
from ascendviz.model.buffers import Buffer
from ascendviz.model.findings import Flaw
from ascendviz.model.footprint import Footprint
from ascendviz.model.patches import Patch
from ascendviz.model.record import Op

# It takes the core's row, and the operand that changes between issues: a scalar, or a place in GM.
Work = Callable[[int, Any], object]
# It takes the core's row and its marks of leftovers, and moves the marks as the work moves data.
Flow = Callable[[int, Array], None]


class Input(NamedTuple):
    """The bytes of a read that must hold data. The rest of its patch may be padding."""

    patch: Patch
    footprint: Footprint
    itemsize: int


@dataclass(slots=True, eq=False)
class Instruction:
    """All that the model needs to time, check and do one operation."""

    op: Op
    number: int  # of `op`, in the record
    pipe: int
    reads: tuple[Patch, ...]
    writes: tuple[Patch, ...]
    uses: tuple[tuple[Patch, bool], ...]  # each patch once, with whether it is written
    inputs: tuple[Input, ...]
    work: Work
    busy: float
    latency: float
    queue_buffers: tuple[Buffer, ...]  # its buffers that belong to a queue
    flaws: list[Flaw]  # reported at every issue
    gm_span: int  # from its first byte in GM to its last; 0 if it stays on chip
    gm_shape: tuple[int, ...]  # its mode, length, pitch and rows in GM; empty if it stays on chip
    is_linked: bool  # whether all its patches are: see `Patches.link`
    flow: Flow | None = None  # without one, reading leftovers is a finding: see `checks.leftovers`
    writes_leftovers: bool = False  # whether it leaves some of what it writes undefined
    orders_itself: bool = False  # whether the pipe's next instruction is sure to follow it
    # For reads that depend on the data: given the core's row, an instruction that declares them.
    find_reads: Callable[[int], "Instruction"] | None = None


def do_nothing(row: int, operand: object) -> None:
    """The work of an instruction that has none."""
