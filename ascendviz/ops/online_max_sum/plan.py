"""The host's tiling, after hicann/ops-nn, ``fused_linear_online_max_sum_tiling.cpp``."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy.typing as npt

from ascendviz.chip import LIMITS, REPEAT_BYTES, Chip, load_chip
from ascendviz.ops.arguments import switch, whole_number
from ascendviz.ops.online_max_sum.inputs import checked_ids, checked_sizes, id_type
from ascendviz.tiling import Piece, ceil_div, round_down, round_up, tiles

TILE_M, TILE_N = 128, 256  # tokens by words. In float32, a tile fills L0C.
SLOTS = 2  # places in GM for a block's tiles, when the logits are not an output
PATCH = 8  # tiles along a side of a square that is walked diagonally
MOST_ROW_MAJOR_ROWS = 5  # upstream's rule: a grid with more rows of tiles is walked diagonally
MOST_CUBE_CORES = 64  # upstream merges all blocks' results in one repeat of 64 lanes
LEAST_UB_BYTES = 112 * 1024  # half a tile in 16 bits and in float32, and the small buffers
MOST_REPEATS = 255  # in one vector instruction. A repeat handles 256 bytes.


def tile_order(rows: int, columns: int, diagonal: bool | None = None) -> list[tuple[int, int]]:
    """Every (row, column) of a grid of tiles, in turn. By default, diagonally if over five rows.

    >>> tile_order(6, 3)[:8]
    [(0, 0), (1, 1), (2, 2), (3, 0), (4, 1), (5, 2), (0, 1), (1, 2)]
    """
    if diagonal is None:
        diagonal = rows > MOST_ROW_MAJOR_ROWS
    if not switch("diagonal", diagonal):
        return list(product(range(rows), range(columns)))
    order = []
    for (top, height), (left, width) in product(tiles(rows, PATCH), tiles(columns, PATCH)):
        # Each step goes down and right; past an edge, it continues at the opposite edge. After
        # `lap` steps it would be back at its start, so it moves to the next diagonal.
        lap = math.lcm(height, width)
        for step in range(height * width):
            order.append((top + step % height, left + (step + step // lap) % width))
    return order


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The tiling. A *block* is a cube core with its two vector cores."""

    m: int
    k: int
    n: int
    start: int
    end: int
    return_logits: bool
    blocks: int
    vector_cores: int
    buffer_bytes: int  #: how much of UB the kernel may use
    mask_bytes_per_pass: int  #: how much of `target_mask` a core makes at a time
    fill_length: int  #: how many float32 constants one copy writes
    diagonal: bool | None = None  #: forces an order of tiles

    @property
    def grid(self) -> tuple[int, int]:
        """How many rows and columns of tiles there are."""
        return ceil_div(self.m, TILE_M), ceil_div(self.n, TILE_N)

    @cached_property
    def tiles(self) -> list[tuple[Piece, Piece]]:
        """The rows and columns of each tile, in order. Blocks take them round-robin."""
        rows, columns = tiles(self.m, TILE_M), tiles(self.n, TILE_N)
        return [(rows[i], columns[j]) for i, j in tile_order(*self.grid, self.diagonal)]

    @property
    def workspace_bytes(self) -> int:
        """Each block's running max and sum and, unless the logits go out, its two slots."""
        state_bytes = 2 * self.m * 4  # two float32s for each token
        slot_bytes = 0 if self.return_logits else SLOTS * TILE_M * TILE_N * 2
        return self.blocks * (state_bytes + slot_bytes)

    def as_upstream(self) -> dict[str, float]:
        """Upstream's launch and tiling data, under its names, without the Matmul library's part."""
        mask_bytes_each, mask_bytes_left = divmod(ceil_div(self.m, 8), self.vector_cores)
        return {
            "block_dim": self.blocks,
            "tiling_key": int(self.return_logits),
            "m": self.m,
            "k": self.k,
            "n": self.n,
            "bufSize": self.buffer_bytes,
            "cubeCoreNum": self.blocks,
            "vecCoreNum": self.vector_cores,
            "batchTaksPerVecCore": mask_bytes_each,
            "batchTaksTailVecCore": mask_bytes_left,
            "targetTasksPerLoop": self.mask_bytes_per_pass,
            "vocabStartIndex": float(self.start),
            "vocabEndIndex": float(self.end),
            "initWorkspaceLength": self.fill_length,
            "cubeCoreNumAligned": 0,  # upstream never sets it
            "matmulInputEmptyFlag": int(self.k == 0),
        }

    def __str__(self) -> str:
        mode = "logits out" if self.return_logits else "low memory"
        return f"{self.grid[0]} x {self.grid[1]} tiles on {self.blocks} AI Core(s), {mode}"


def plan(
    m: int,
    k: int,
    n: int,
    start: int = 0,
    end: int | None = None,
    return_logits: bool = False,
    target_dtype: npt.DTypeLike = "int32",
    chip: Chip | str = "910B1",
) -> Plan:
    """Tile `m` tokens of `k` elements against `n` words, whose ids run from `start` up to `end`.

    >>> print(plan(8192, 4096, 19392))
    64 x 76 tiles on 24 AI Core(s), low memory
    """
    m, k, n = checked_sizes(m, k, n)
    if end is None:
        end = whole_number("start", start, 0) + n
    start, end = checked_ids(start, end, n)
    chip = load_chip(chip)
    whole_number("The chip's ub_bytes", chip.ub_bytes, LEAST_UB_BYTES, why="Half a tile must fit.")
    whole_number("The chip's cube_cores", chip.cube_cores, 1, MOST_CUBE_CORES)

    tile_count = ceil_div(m, TILE_M) * ceil_div(n, TILE_N)
    blocks = min(chip.cube_cores, max(1, tile_count))
    usable = chip.ub_bytes - LIMITS.select_scratch_bytes
    # The mask is made from the targets' ids, in passes. Upstream gives a third of UB to the ids
    # of one pass, but no more than one instruction can take.
    id_bytes = min(round_down(usable // 3, REPEAT_BYTES), MOST_REPEATS * REPEAT_BYTES)
    # The buffer of starting values takes half of UB, or a value for half of the tokens if that is
    # less. A float32 has 4 bytes, and 8 of them fill a 32-byte block.
    fill_length = min(round_down(usable // 2 // 4, 8), round_up(ceil_div(max(m, 1), 2), 8))
    return Plan(
        m=m,
        k=k,
        n=n,
        start=start,
        end=end,
        return_logits=bool(switch("return_logits", return_logits)),
        blocks=blocks,
        vector_cores=chip.vector_cores if blocks == chip.cube_cores else 2 * blocks,
        buffer_bytes=usable,
        mask_bytes_per_pass=id_bytes // id_type(target_dtype).itemsize // 8,
        fill_length=fill_length,
    )
