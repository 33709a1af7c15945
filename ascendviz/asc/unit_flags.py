"""The unit flag, by which `mmad` and `fixpipe` hand over L0C with no `set_flag` (UnitFlag.md).

Each 512 bytes of L0C are either empty or full. With a `unit_flag` of 2 or 3, `mmad` waits until
its bytes are empty, and `fixpipe` until they are full. With 3, each then changes their state.

The chip hands over fractal by fractal. Here a whole result is handed over at once, which orders
the same bytes but takes longer.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument, Fault, Kind
from ascendviz.model.instruction import Instruction
from ascendviz.model.pipe import Flag
from ascendviz.model.record import FIX, M, Touch

UNIT_BYTES = 512
KEEPS, CHANGES = 2, 3


@dataclass(eq=False)
class Result:
    """What one `mmad` has marked as full."""

    units: set[int]
    unread: set[int]
    filled: Flag
    emptied: Flag
    fix_has_waited: bool = False
    m_has_waited: bool = False


def _units(touch: Touch) -> set[int]:
    first, length, pitch, rows = touch.footprint
    starts = (first + row * pitch for row in range(rows))
    return {
        unit
        for start in starts
        for unit in range(start // UNIT_BYTES, (start + length - 1) // UNIT_BYTES + 1)
    }


def _check(value: int) -> None:
    if value not in (KEEPS, CHANGES):
        raise BadArgument(f"`unit_flag` is {value}; it must be 0, {KEEPS} or {CHANGES}.")


def write(core: Core, mmad: Instruction, value: int) -> None:
    """Issue an `mmad` that has a unit flag."""
    _check(value)
    results: list[Result] = core.registers.unit_flags
    units = {unit for touch in mmad.op.writes for unit in _units(touch)}
    for result in results:
        if result.units & units and not result.m_has_waited:
            core.wait_flag(result.emptied)
            result.m_has_waited = True
    results[:] = [result for result in results if result.unread or not result.m_has_waited]
    core.execute(mmad)
    if value == CHANGES and units:
        filled = Flag(core.pipes[M], core.pipes[FIX], None)
        core.set_flag(filled)
        emptied = Flag(core.pipes[FIX], core.pipes[M], None)
        results.append(Result(units, set(units), filled, emptied))


def read(core: Core, fixpipe: Instruction, value: int, issue: Callable[[], None]) -> None:
    """Issue a `fixpipe` that has a unit flag."""
    _check(value)
    touches = (touch for touch in fixpipe.op.reads if touch.buffer.memory == "L0C")
    missing = {unit for touch in touches for unit in _units(touch)}
    shares = []
    for result in core.registers.unit_flags:  # the oldest first
        if share := result.unread & missing:
            missing -= share
            shares.append((result, share))
    if missing:
        raise Fault(
            Kind.HANG,
            "This `fixpipe` has a `unit_flag`, so it waits until an `mmad` marks its source as "
            "full. No earlier `mmad` does.",
            f"Give the last `mmad` of the sum `unit_flag={CHANGES}`.",
        )
    for result, _ in shares:
        if not result.fix_has_waited:
            core.wait_flag(result.filled)
            result.fix_has_waited = True
    issue()
    for result, share in shares if value == CHANGES else ():
        # A result's last fractals are padded with rows that no `fixpipe` reads.
        result.unread -= share | {unit + 1 for unit in share if unit % 2 == 0}
        if not result.unread:
            core.set_flag(result.emptied)
