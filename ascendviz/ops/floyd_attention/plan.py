"""The host's general tiling: blocks of pairs, chunks of pivots, and which core takes what.

It follows hicann/ops-transformer, ``fused_floyd_attention_tiling_general.cpp``, except that it
gives every core work, and shortens a chunk that the vector unit could not hold.
"""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

from ascendviz._support.words import plural
from ascendviz.asc.vector.selection import RESERVED_BYTES
from ascendviz.chip import Chip, load_chip
from ascendviz.ops.floyd_attention.inputs import Sizes
from ascendviz.ops.floyd_attention.reference import COPIES
from ascendviz.tiling import Piece, ceil_div, shares, tiles

I_BLOCK = 32
LONG = 2048  # from this many pivots on, they come in chunks; a row this long outruns a stride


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
    k_block: int
    chunk: int
    rows: int  #: how many pairs' scores UB holds at once
    items: tuple[Piece, ...]  #: for each vector core

    @property
    def blocks(self) -> int:
        """How many AI Cores to launch. Each has a cube core and two vector cores."""
        return ceil_div(len(self.items), 2)

    @property
    def workspace(self) -> dict[str, tuple[int, int]]:
        """The parts of one vector core's workspace: how many copies, of how many float32s."""
        pairs, is_cut = min(I_BLOCK, self.sizes.n) * self.k_block, self.chunk < self.sizes.pivots
        parts = {"scores": (2, pairs * self.chunk), "partial": (2, pairs * self.sizes.depth)}
        carried = {"factor": (2, pairs * COPIES), "running": (1, pairs * self.sizes.depth)}
        return parts | carried if is_cut else parts

    @property
    def workspace_per_core(self) -> int:
        """How many float32s all those parts take."""
        return sum(copies * size for copies, size in self.workspace.values())

    def tasks_of(self, core: int) -> list[Task]:
        """A vector core's tasks. Items are numbered with k fastest, then i, then the head."""
        first, count = self.items[core] if core < len(self.items) else (0, 0)
        i_blocks, k_blocks = tiles(self.sizes.n, I_BLOCK), tiles(self.sizes.m, self.k_block)
        tasks = []
        for item, j in product(range(first, first + count), tiles(self.sizes.pivots, self.chunk)):
            rest, k = divmod(item, len(k_blocks))
            head, i = divmod(rest, len(i_blocks))
            tasks.append(Task(head, i_blocks[i], k_blocks[k], j))
        return tasks

    def as_upstream(self) -> dict[str, int]:
        """The fields of upstream's tiling data that decide the work, under its names."""
        b, h, n, m, pivots, d = self.sizes
        return {
            "bSize": b * h, "n2Size": n, "s1Size": m, "s2Size": pivots, "dSize": d, "attenbSize": b,
            "n2BaseSize": I_BLOCK, "n2BaseTailSize": n % I_BLOCK or I_BLOCK,
            "n2OuterSize": ceil_div(n, I_BLOCK), "s1BaseSize": self.k_block,
            "s1OuterSize": m // self.k_block, "nRatio": self.chunk // 32,
            "s2OuterSize": ceil_div(pivots, self.chunk), "coreNum": len(self.items),
            "totalSize": sum(share.size for share in self.items),
            "splitFactorSize": self.items[0].size, "splitFactorTailSize": self.items[-1].size,
        }  # fmt: skip

    def __str__(self) -> str:
        counts = [share.size for share in self.items if share.size]
        return (
            f"{plural(sum(counts), 'item')} of {min(I_BLOCK, self.sizes.n)} x {self.k_block} "
            f"pairs, pivots in {plural(ceil_div(self.sizes.pivots, self.chunk), 'chunk')}, "
            f"{plural(len(counts), 'vector core')} at work"
        )


def ub_buffers(rows: int, chunk: int, depth: int) -> dict[str, tuple[int, ...]]:
    """What a vector core claims: a queue's (buffers, bytes of each), or a TBuf's (bytes,)."""
    per_row = max(rows, 8) * COPIES * 4  # brcb writes eight rows at a time
    return {
        "tile_in": (2, rows * chunk * 4), "tile_out": (2, rows * max(chunk * 2, depth * 4)),
        "stat_in": (2, per_row), "stat_out": (4, per_row), "mask_in": (1, chunk),
        "scratch": (rows * chunk * 2,), "keep": (ceil_div(rows * chunk, 256) * 32,),
        "packed": (per_row // COPIES,),
    }  # fmt: skip


def plan(sizes: Sizes, chip: Chip | str = "910B1") -> Plan:
    """Tile a call that has pivots."""
    sizes, chip = Sizes(*sizes).checked(), load_chip(chip)
    (b, h, n, m, pivots, depth), cores = sizes, min(chip.vector_cores, 2 * chip.cube_cores)
    if not pivots:
        raise ValueError("With no pivots there is nothing to tile: see empty_plan.")
    k_block = 32 if pivots >= LONG or b * h * n * ceil_div(m, 64) > cores else 64
    count = b * h * ceil_div(n, I_BLOCK) * (m // k_block)
    upstream = pivots if pivots < LONG else 1024 if pivots == LONG else pivots // 4
    for chunk, rows in product([upstream, 1024, 512, 256, 128], [64, 32, 16, 8, 4]):
        needed = RESERVED_BYTES + sum(map(prod, ub_buffers(rows, chunk, depth).values()))
        if chunk <= upstream and chunk < LONG and rows <= k_block and needed <= chip.ub_bytes:
            return Plan(sizes, k_block, chunk, rows, tuple(shares(count, min(count, cores))))
    raise ValueError(f"UB has {chip.ub_bytes:,} bytes; the smallest tile needs {needed:,}.")
