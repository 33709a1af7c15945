"""What instructions that only rearrange elements share: transposes, sorts and `gather_mask`.

Each is one function that moves bytes within a core's UB. The same function moves the marks of
leftovers, so a mark always goes with its element.
"""

from collections.abc import Callable

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.decode import Decoder
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.decoder import OWN_PLACE
from ascendviz.asc.vector.walks import cover
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.core import Core
from ascendviz.model.findings import Flaw, Kind
from ascendviz.model.footprint import Footprint
from ascendviz.model.instruction import Flow, Instruction
from ascendviz.model.record import V
from ascendviz.model.timing import cost

# It takes the core's row, and that core's bytes or its marks.
Move = Callable[[int, Array], None]


class MoveDecoder(Decoder):
    """Decodes one such call. Its operands are lists of elements, of `size` bytes each."""

    def __init__(self, core: Core, name: str) -> None:
        super().__init__(core, name)
        self._placed: dict[bool, list[Footprint]] = {False: [], True: []}

    def places(
        self,
        tensor: LocalTensor,
        chosen: Array,
        size: int,
        writes: bool = False,
        align: int = BLOCK_BYTES,
    ) -> Array:
        """Declare some elements of a tensor. Returns their numbers, counted from UB's start."""
        self.require_memory("dst" if writes else "src", tensor, "UB")
        self._placed[writes] += self.declare(tensor, cover(chosen.ravel(), size), writes, align)
        return chosen + tensor.offset // size

    def forbid_overlap(self) -> None:
        if any(a.overlaps(b) for a in self._placed[True] for b in self._placed[False]):
            message = f"`{self.name}` cannot work in place, but dst overlaps a source."
            self.flaws.append(Flaw(Kind.BAD_ARGUMENT, message, OWN_PLACE))

    def done(
        self, move: Move, family: str, size_bytes: int, flow: Flow | None = None
    ) -> Instruction:
        """The instruction, which takes the time of `family` for each 256 of `size_bytes`."""
        memory = self.layout.bytes

        def work(row: int, _: None) -> None:
            move(row, memory[row])

        time = cost.vector(self.core.chip, family, size_bytes // 4, 4)
        instruction = self.finish(V, work if self.core.values else self.skip_values(), *time)
        instruction.flow = flow or move
        return instruction


def moving(targets: Array, sources: Array, size: int) -> Move:
    """The move of elements `sources` to elements `targets`."""

    def move(_: int, memory: Array) -> None:
        elements = memory.view(f"u{size}")
        elements[targets] = elements[sources]

    return move


def is_known(core: Core, places: Array, size: int) -> bool:
    """Whether the scalar unit can see these elements now, to learn how long a result will be."""
    if core.pipes[V].parked:
        core.wait_until_clear()
    return core.values or not np.any(core.ub.skipped[places * size])
