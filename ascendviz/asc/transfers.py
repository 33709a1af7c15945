"""What every instruction that touches GM has in common."""

from collections.abc import Callable

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder, do_nothing
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.tensors import GlobalTensor
from ascendviz.model.core import Core
from ascendviz.model.findings import Fault
from ascendviz.model.footprint import Footprint
from ascendviz.model.pipe import Instruction
from ascendviz.model.record import Mode, Transfer


def issue_with_gm(core: Core, instruction: Instruction, place: GlobalTensor, writes: bool) -> None:
    """The place in GM is the instruction's operand, so one instruction serves every tile."""
    if not instruction.gm_span:
        core.execute(instruction)
        return
    if place.offset < 0 or place.offset + instruction.gm_span > place.end:
        place._check_bounds(core, instruction.op)
    if writes:
        place._prepare_write(core, instruction.op.name, core.values)
    core.execute(instruction, place)


def finish_store(
    decoder: Decoder,
    pipe: int,
    rows: Callable[[], Array],
    target: Footprint,
    dtype: DataType,
    time: tuple[float, float],
) -> Instruction:
    """An instruction that writes the bytes `rows()` to GM, or adds them if atomics are on."""
    core, atomic = decoder.core, decoder.core.atomic
    if atomic is not None and atomic is not dtype:
        message = f"Atomic adds are set to {atomic}, but {decoder.name} stores {dtype}."
        raise Fault("bad_argument", message, "Call asc.set_atomic_none() first.")

    def store(place: GlobalTensor) -> None:
        place.region.write(place.offset, target, rows())

    def add(place: GlobalTensor) -> None:
        total = place.region.read(place.offset, target).view(dtype.dtype) + rows().view(dtype.dtype)
        place.region.write(place.offset, target, total.view(np.uint8))

    work = do_nothing if not core.values else store if atomic is None else add
    transfer = Transfer(Mode.WRITE if atomic is None else Mode.ATOMIC, target)
    return decoder.finish(pipe, work, *time, transfer, dtype=dtype.name)
