"""Looking into a core's memories while its kernel runs, as no real kernel could."""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.core import calling_core


def peek() -> dict[str, Array]:
    """A copy of the bytes in the calling core's buffers, by position, such as ``"A1"``.

    Call it inside a kernel. Buffers at one position follow one another, in the order in which
    they were claimed. It is not an instruction, so it takes no time and is not checked for races.
    """
    memory = calling_core().ub
    held: dict[str, list[Array]] = {}
    for buffer in memory.buffers.values():
        held.setdefault(buffer.extent.position, []).append(memory.bytes[buffer.start : buffer.end])
    return {position: np.concatenate(parts) for position, parts in held.items()}
