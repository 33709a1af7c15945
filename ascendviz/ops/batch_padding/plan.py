"""How a matrix is cut into tasks, as in Ascend/cann-var-sequence-gemm, ``batch_padding.h``.

The matrices' sizes are in GM, so a plan holds only the rules, and each core applies them.
A *row* here is a line of the source in memory: for a column-major matrix, a column.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from ascendviz.chip import BLOCK_BYTES, LIMITS, Chip, load_chip
from ascendviz.layouts import Layout, Pair, canonical
from ascendviz.ops.batch_padding.inputs import checked_pair
from ascendviz.ops.batch_padding.reference import LAYOUTS, destination
from ascendviz.tiling import Piece, round_down, round_up, tiles

ITEMSIZE = 2  # bytes in a float16
BLOCK = BLOCK_BYTES // ITEMSIZE  # elements in a 32-byte block
# Every core works out the same layouts and tasks. The cores of a chip do that at the same time, but
# the model runs them one after another, so it is worth keeping the answers.
remembered = lru_cache(maxsize=4096)


class Task(NamedTuple):
    """A rectangle of one matrix that fits in one buffer."""

    matrix: int
    rows: Piece
    columns: Piece

    @property
    def pitch(self) -> int:
        """How far apart its rows are in UB, where each must start on a block."""
        return round_up(self.columns.size, BLOCK)


@dataclass(frozen=True)
class Plan:
    """What is fixed at the launch. Sizes count elements."""

    is_column_major: bool
    direction: int  #: upstream's paddingDir: 0 aligns the rows, 1 and 2 make tiles
    slot: Pair  #: rows, and their length
    tile: Pair  #: a tile's rows, and their length
    buffer: int  #: what each of the two buffers in UB holds
    cores: int

    @property
    def leading_dimension(self) -> int:
        """How far apart a source matrix's rows are in GM."""
        return self.slot[1]

    @remembered
    def target(self, m: int, n: int) -> Layout:
        """Where the rows of an m × n matrix go."""
        shape = (n, m) if self.is_column_major else (m, n)
        layout = destination(("RowMajor", "Zz", "Nz")[self.direction], shape, self.slot, self.tile)
        if self.direction == 0:  # treat the matrix as one large tile, so `store` needs no new case
            return replace(layout, tile=(max(1, shape[0]), layout.padded[1]))
        return layout

    def rows_per_task(self, width: int) -> int:
        """How many rows fit a buffer, but at least one. Upstream leaves one tile's width free."""
        return max(1, (self.buffer - self.tile[1]) // round_up(width, BLOCK))

    def cut(self, matrix: int, rows: Piece, columns: Piece) -> list[Task]:
        """Short rows go several to a task. A row longer than a buffer takes several tasks."""
        if columns.size == 0:
            return []
        return [
            Task(matrix, band, piece)
            for band in tiles(rows.size, self.rows_per_task(columns.size), rows.start)
            for piece in tiles(columns.size, self.buffer, columns.start)
        ]

    @remembered
    def copies(self, matrix: int, target: Layout) -> list[Task]:
        """The tasks that move a matrix's valid elements."""
        return self.cut(matrix, Piece(0, target.shape[0]), Piece(0, target.shape[1]))

    @remembered
    def fills(self, matrix: int, target: Layout) -> list[Task]:
        """The tasks that zero its padding: a strip on the right, and one below."""
        rows, width = target.shape
        all_rows, all_width = target.padded
        right = self.cut(matrix, Piece(0, rows), Piece(width, all_width - width))
        below = self.cut(matrix, Piece(rows, all_rows - rows), Piece(0, all_width))
        return right + below


def plan(slot: Pair, layout: str, tile: Pair, chip: Chip | str = "910B1") -> Plan:
    """The plan for slots of (M, N), and tiles of (rows, columns). Every vector core takes part.

    >>> plan((1024, 1024), "Nz", (128, 256)).rows_per_task(1000)
    48
    """
    slot, tile, chip = checked_pair("A slot", slot), checked_pair("tile", tile), load_chip(chip)
    is_column_major, direction = LAYOUTS[canonical(layout)]
    if is_column_major:
        slot, tile = (slot[1], slot[0]), (tile[1], tile[0])
    # Half of UB, unless that could hold more rows than one copy can move.
    buffer = min(round_down(chip.ub_bytes // 2 // ITEMSIZE, BLOCK), LIMITS.bursts * BLOCK)
    if buffer == 0:
        raise ValueError(f"UB has {chip.ub_bytes} bytes; two buffers need {2 * BLOCK_BYTES}.")
    return Plan(is_column_major, direction, slot, tile, buffer, chip.vector_cores)
