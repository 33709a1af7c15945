"""The host's tiling, after hicann/ops-transformer, ``bsa_select_block_mask_tiling_base.cpp``."""

from dataclasses import dataclass
from typing import Any

from ascendviz import asc
from ascendviz.asc.vector.selection import RESERVED_BYTES
from ascendviz.chip import BLOCK_BYTES, Chip, load_chip
from ascendviz.ops.block_select.call import HEAD, Call, Side
from ascendviz.ops.block_select.reference import PARTIAL_SUMS
from ascendviz.tiling import Piece, round_up

COLUMNS = 512  # key blocks in a chunk of the softmax
SCORE_FLAGS = 9  # the cube announces chunks on this many flags in turn, each of which counts to 15
SLOT = 8  # int32 counters that a core publishes at a time: one 32-byte block
ROUNDS = 8  # of 2 bits each


@dataclass(frozen=True)
class Plan:
    """All cores share one head, and then go on to the next."""

    key: int  #: by which upstream picks a compiled kernel
    mask_shape: tuple[int, ...]
    q: Side
    kv: Side
    scale: float
    sparsity: float
    cores: int  #: cube cores, each with two vector cores
    tokens_per_load: int
    rows: int  #: query blocks that a vector core takes at a time
    tile: int  #: probabilities that the selection takes at a time

    def overlay(self, phase: str) -> dict[str, tuple[Piece, asc.DataType]]:
        """The bytes of UB, and the type, of each of a phase's tensors. Every phase starts at 0."""
        f16, f32, load = asc.float16, asc.float32, self.tokens_per_load * HEAD
        state = dict.fromkeys(["top", "old_top", "total", "part"], (self.rows, f32))
        tensors = {
            "pooling": {"loaded": (2 * load, f16), "wide": (load, f32),
                        "sums": (PARTIAL_SUMS * HEAD, f32)},
            "softmax": {"scores": (self.rows * COLUMNS, f32), "spread": (8 * self.rows, f32),
                        **state},
            "selection": {"bits": (self.tile, asc.int16), "keys": (self.tile, f32),
                          "ones": (self.tile, f32), "marks": (self.tile, f32),
                          "passed": (self.tile // 8, asc.uint8), "count": (1, f32),
                          "table": (2 * self.cores * SLOT, asc.int32)},
        }[phase]  # fmt: skip
        places, end = {}, 0
        for name, (elements, dtype) in tensors.items():
            places[name] = Piece(end, round_up(elements * dtype.itemsize, BLOCK_BYTES)), dtype
            end += places[name][0].size
        return places

    @property
    def ub_bytes(self) -> int:
        """The size of the one buffer: that of the largest phase."""
        phases = map(self.overlay, ["pooling", "softmax", "selection"])
        return max(sum(place) for phase in phases for place, _ in phase.values())

    def __str__(self) -> str:
        return (
            f"mask {self.mask_shape}, tiling key {self.key}, {self.cores} cube and "
            f"{2 * self.cores} vector cores, {self.ub_bytes / 1024:.0f} KiB of UB"
        )


def plan(query: Any, key: Any, chip: Chip | str = "910B1", **settings: Any) -> Plan:
    """Tile a call of `reference`. A `Placeholder` may stand for `query` or `key`."""
    call, chip = Call(query, key, **settings), load_chip(chip)
    if call.kv.width > (most := 15 * SCORE_FLAGS * COLUMNS):
        raise ValueError(f"The flags can count {most:,} key blocks, not {call.kv.width:,}.")
    fixed = 17 * (call.layout == "BNSD"), call.mask_shape, call.q, call.kv, call.scale
    cores = min(call.q.width, chip.cube_cores)
    for shrink in (1, 2, 4, 8):  # only an invented chip needs more than 1
        tried = Plan(*fixed, call.sparsity, cores, 128 // shrink, 64 // shrink, 7168 // shrink)
        if (needed := tried.ub_bytes + RESERVED_BYTES) <= chip.ub_bytes:
            return tried
    raise ValueError(f"UB has {chip.ub_bytes:,} bytes; the smallest plan needs {needed:,}.")
