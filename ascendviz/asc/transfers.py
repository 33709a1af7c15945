"""What every instruction that touches GM has in common."""

from collections.abc import Callable

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.tensors import GlobalTensor
from ascendviz.model.core import Core
from ascendviz.model.findings import BadArgument
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Instruction, Work, do_nothing
from ascendviz.model.record import Mode, Transfer

_ATOMIC_OPERATIONS = {
    "add": (np.add, Mode.ATOMIC),
    "max": (np.maximum, Mode.ATOMIC_MAX),
    "min": (np.minimum, Mode.ATOMIC_MIN),
}


def issue_with_gm(core: Core, instruction: Instruction, place: GlobalTensor, writes: bool) -> None:
    """The place in GM is the instruction's operand, so one instruction serves every tile."""
    if not instruction.gm_span:
        core.execute(instruction)
        return
    if place.offset < place.start or place.offset + instruction.gm_span > place.end:
        place._report_overrun(core, instruction.op)
    if writes:
        place._prepare_write(core, instruction.op.name, core.values)
    core.execute(instruction, place)


def finish_store(
    decoder: Decoder,
    pipe: int,
    bytes_of: Callable[[int], Array],
    target: Footprint,
    dtype: DataType,
    time: tuple[float, float],
) -> Instruction:
    """An instruction that writes `bytes_of(row)` to GM, or combines them with it if atomics are on.

    The key under which it is kept must include ``core.registers.atomic`` and ``atomic_kind``.
    """
    atomic = decoder.core.registers.atomic
    if atomic is not None and atomic is not dtype:
        raise BadArgument(
            f"Atomic stores are set to `{atomic}`, but `{decoder.name}` stores `{dtype}`.",
            "Call `asc.set_atomic_none()` first.",
        )

    def store(row: int, place: GlobalTensor) -> None:
        place.region.write(place.offset, target, bytes_of(row))

    def combine(row: int, place: GlobalTensor) -> None:
        old = place.region.read(place.offset, target).view(dtype.dtype)
        new = operation(old, bytes_of(row).view(dtype.dtype))
        place.region.write(place.offset, target, new.view(np.uint8))

    operation, atomic_mode = _ATOMIC_OPERATIONS[decoder.core.registers.atomic_kind]
    work: Work = store if atomic is None else combine
    transfer = Transfer(Mode.WRITE if atomic is None else atomic_mode, target)
    work = work if decoder.core.values else do_nothing
    return decoder.finish(pipe, work, *time, transfer, dtype=dtype.name)
