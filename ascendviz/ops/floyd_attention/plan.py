"""The host's general tiling: blocks of pairs, chunks of pivots, and which core takes what.

It follows hicann/ops-transformer, ``fused_floyd_attention_tiling_general.cpp``, except that it
gives every core work, and shortens a chunk that the vector unit could not hold.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ascendviz._support.words import plural
from ascendviz.chip import BLOCK_BYTES, LIMITS, Chip, load_chip
from ascendviz.ops.floyd_attention.inputs import Sizes
from ascendviz.ops.floyd_attention.reference import COPIES
from ascendviz.tiling import Piece, ceil_div, round_up, shares, tiles

I_BLOCK = 32  # values of i in an item
# With this many pivots or more, they are always cut into chunks. A row of so many scores fills
# 256 blocks of 32 bytes, and a vector instruction's stride is at most 255 blocks.
LONG = 2048


class Task(NamedTuple):
    """One chunk of pivots j, for one *item*: a block of i by a block of k, in one head."""

    head: int  #: counted through the whole batch
    i: Piece
    k: Piece
    j: Piece


@dataclass(frozen=True)
class Plan:
    """The tiling."""

    sizes: Sizes
    k_block: int  #: values of k in an item
    chunk: int  #: pivots in a task
    rows: int  #: how many pairs' scores UB holds at once
    items: tuple[Piece, ...]  #: for each vector core: its first item's number, and how many it has

    @property
    def blocks(self) -> int:
        """How many AI Cores to launch. Each has a cube core and two vector cores."""
        return ceil_div(len(self.items), 2)

    @property
    def has_chunks(self) -> bool:
        """Whether an item takes more than one task."""
        return self.chunk < self.sizes.pivots

    @property
    def workspace(self) -> dict[str, tuple[int, int]]:
        """The parts of one vector core's workspace: how many copies, of how many float32s.

        ``kernel.py`` lists the stages, and `memory.Slot` the parts. A part that passes from one
        stage to another has two copies, because two tasks are in progress at once.
        """
        pairs = min(I_BLOCK, self.sizes.n) * self.k_block
        parts = {"scores": (2, pairs * self.chunk), "partial": (2, pairs * self.sizes.depth)}
        if self.has_chunks:
            parts |= {"factor": (2, pairs * COPIES), "running": (1, pairs * self.sizes.depth)}
        return parts

    @property
    def workspace_per_core(self) -> int:
        """How many float32s all those parts take."""
        return sum(copies * size for copies, size in self.workspace.values())

    def tasks_of(self, core: int) -> list[Task]:
        """A vector core's tasks. Items are numbered with k fastest, then i, then the head."""
        if core >= len(self.items):  # the second vector core of the last block may have none
            return []
        first, count = self.items[core]
        i_blocks, k_blocks = tiles(self.sizes.n, I_BLOCK), tiles(self.sizes.m, self.k_block)
        tasks = []
        for item, j in product(range(first, first + count), tiles(self.sizes.pivots, self.chunk)):
            rest, k = divmod(item, len(k_blocks))
            head, i = divmod(rest, len(i_blocks))
            tasks.append(Task(head, i_blocks[i], k_blocks[k], j))
        return tasks

    def pair_of(self, task: Task, row: int) -> int:
        """The number, among all the query's pairs, of a task's pair number `row`.

        Within a task, pairs are numbered with k changing fastest.
        """
        i, k = divmod(row, task.k.size)
        return (task.head * self.sizes.n + task.i.start + i) * self.sizes.m + task.k.start + k

    def as_upstream(self) -> dict[str, int]:
        """The fields of upstream's tiling data that decide the work, under its names."""
        batch, heads, n, m, pivots, depth = self.sizes
        return {
            "bSize": batch * heads,
            "n2Size": n,
            "s1Size": m,
            "s2Size": pivots,
            "dSize": depth,
            "attenbSize": batch,
            "n2BaseSize": I_BLOCK,
            "n2BaseTailSize": n % I_BLOCK or I_BLOCK,
            "n2OuterSize": ceil_div(n, I_BLOCK),
            "s1BaseSize": self.k_block,
            "s1OuterSize": m // self.k_block,
            "nRatio": self.chunk // 32,  # upstream counts pivots in units of 32
            "s2OuterSize": ceil_div(pivots, self.chunk),
            "coreNum": len(self.items),
            "totalSize": sum(share.size for share in self.items),
            "splitFactorSize": self.items[0].size,
            "splitFactorTailSize": self.items[-1].size,
        }

    def __str__(self) -> str:
        counts = [share.size for share in self.items if share.size]
        return (
            f"{plural(sum(counts), 'item')} of {min(I_BLOCK, self.sizes.n)} x {self.k_block} "
            f"pairs, pivots in {plural(ceil_div(self.sizes.pivots, self.chunk), 'chunk')}, "
            f"{plural(len(counts), 'vector core')} at work"
        )


class Claim(NamedTuple):
    """Some buffers of one size."""

    buffers: int
    size_bytes: int


class UbBuffers(NamedTuple):
    """What a vector core claims."""

    tile_in: Claim  # scores, or a partial output
    tile_out: Claim  # weights in 16 bits, or an output
    stat_in: Claim  # a max, a sum or a factor, with a block for each row
    stat_out: Claim
    mask_in: Claim  # one row of the mask
    scratch: Claim  # that row in float16, for each pair; or 64 partial results of each row
    keep: Claim  # a bit for each score: 0 if the mask leaves it out
    packed: Claim  # a float32 for each row


def ub_buffers(rows: int, chunk: int, depth: int) -> UbBuffers:
    """The buffers for `rows` pairs at a time. A float32 is 4 bytes, and a 16-bit float is 2."""
    scores, spread_rows = rows * chunk, max(rows, 8)  # brcb writes eight rows at a time
    return UbBuffers(
        tile_in=Claim(2, scores * 4),
        tile_out=Claim(2, max(scores * 2, rows * depth * 4)),
        stat_in=Claim(2, spread_rows * BLOCK_BYTES),
        stat_out=Claim(4, spread_rows * BLOCK_BYTES),  # three are in use at once
        mask_in=Claim(1, chunk),
        scratch=Claim(1, scores * 2),
        keep=Claim(1, round_up(scores // 8, BLOCK_BYTES)),
        packed=Claim(1, spread_rows * 4),
    )


def upstream_chunk(pivots: int) -> int:
    """Upstream cuts the pivots into one, two or four chunks."""
    if pivots < LONG:
        return pivots
    return pivots // 2 if pivots == LONG else pivots // 4


def plan(sizes: Sizes, chip: Chip | str = "910B1") -> Plan:
    """Tile a call that has pivots."""
    sizes, chip = Sizes(*sizes).checked(), load_chip(chip)
    batch, heads, n, m, pivots, depth = sizes
    if not pivots:
        raise ValueError("With no pivots there is nothing to tile: see empty_plan.")
    cores = min(chip.vector_cores, 2 * chip.cube_cores)
    is_very_small = pivots < LONG and batch * heads * n * ceil_div(m, 64) <= cores  # as upstream
    k_block = 64 if is_very_small else 32  # upstream's two sizes
    item_count = batch * heads * ceil_div(n, I_BLOCK) * (m // k_block)
    items = tuple(shares(item_count, min(item_count, cores)))

    # Take the longest chunk that fits UB, and with it the most rows.
    longest = upstream_chunk(pivots)
    chunks = [size for size in (longest, 1024, 512, 256, 128) if size <= longest and size < LONG]
    row_counts = [rows for rows in (64, 32, 16, 8, 4) if rows <= k_block]
    for chunk, rows in product(chunks, row_counts):
        claims = ub_buffers(rows, chunk, depth)
        claimed = sum(claim.buffers * claim.size_bytes for claim in claims)
        needed = claimed + LIMITS.select_scratch_bytes
        if needed <= chip.ub_bytes:
            return Plan(sizes, k_block, chunk, rows, items)
    raise ValueError(f"UB has {chip.ub_bytes:,} bytes; the smallest tile needs {needed:,}.")
