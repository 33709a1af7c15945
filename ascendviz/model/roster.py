"""Who takes part in a launch.

A block is one vector core, one cube core, or a cube core with its vector cores. In the record,
vector cores come first, numbered as `get_block_idx` numbers them, and cube cores follow.

>>> mixed = Roster(blocks=2, cubes_per_block=1, vectors_per_block=2)
>>> mixed.members(block=1), mixed.name(5), mixed.names([0, 1, 2, 4])
([5, 2, 3], 'cube core 1', 'cube core 0 and vector cores 0-2')
"""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from ascendviz.chip import Chip

# How many cube cores and vector cores one block has, by the kernel's type.
CORES_PER_BLOCK = {
    "AIV_ONLY": (0, 1),
    "AIC_ONLY": (1, 0),
    "MIX_AIV_1_0": (0, 1),
    "MIX_AIC_1_0": (1, 0),
    "MIX_AIC_1_1": (1, 1),
    "MIX_AIC_1_2": (1, 2),
}
MOST_SPANS_NAMED = 8


class Roster(NamedTuple):
    """The cores of a launch."""

    blocks: int
    cubes_per_block: int = 0
    vectors_per_block: int = 1

    @property
    def vectors(self) -> range:
        """The numbers of the vector cores."""
        return range(self.blocks * self.vectors_per_block)

    @property
    def cubes(self) -> range:
        """The numbers of the cube cores."""
        first = self.blocks * self.vectors_per_block
        return range(first, first + self.blocks * self.cubes_per_block)

    @property
    def size(self) -> int:
        """How many cores there are in all."""
        return self.cubes.stop

    def members(self, block: int) -> list[int]:
        """The cores of a block, its cube core first."""
        ratio = self.vectors_per_block
        return [*self.cubes[block : block + 1], *self.vectors[block * ratio : (block + 1) * ratio]]

    def block_of(self, core: int) -> int:
        return self.cubes.index(core) if core in self.cubes else core // self.vectors_per_block

    def at_once(self, chip: Chip) -> int:
        """How many blocks the chip has room for. Any more start as these end."""
        if not self.vectors_per_block:
            return chip.cube_cores
        by_vector_cores = chip.vector_cores // self.vectors_per_block
        return min(chip.cube_cores, by_vector_cores) if self.cubes else by_vector_cores

    def name(self, core: int) -> str:
        return self.names([core])

    def names(self, cores: Iterable[int]) -> str:
        ordered = sorted(cores)
        cubes = [self.cubes.index(core) for core in ordered if core in self.cubes]
        vectors = [core for core in ordered if core in self.vectors]
        kinds = {"cube core": cubes, "vector core" if self.cubes else "core": vectors}
        return " and ".join(_spans(kind, numbers) for kind, numbers in kinds.items() if numbers)


def _spans(kind: str, numbers: list[int]) -> str:
    """Such as "cores 0-3, 7". Neighbours are the same distance from their place in the list."""
    spans = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in group)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    if len(spans) > MOST_SPANS_NAMED:
        spans[MOST_SPANS_NAMED:] = ["..."]
    noun = kind if len(numbers) == 1 else f"{kind}s"
    return f"{noun} {', '.join(spans)}"
