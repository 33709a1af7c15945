"""The host's tiling, after hicann/ops-transformer, ``bsa_select_block_mask_tiling_base.cpp``."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ascendviz import asc
from ascendviz._support.torch_tensors import takes_torch_tensors
from ascendviz.chip import BLOCK_BYTES, LIMITS, Chip, load_chip
from ascendviz.ops.arguments import Tensor
from ascendviz.ops.block_select.inputs import HEAD, Inputs, TokenBlocks
from ascendviz.ops.block_select.reference import PARTIAL_SUMS
from ascendviz.tiling import Piece, round_up

COLUMNS = 512  # key blocks in a chunk of the softmax
SCORE_FLAGS = 9  # the cube announces chunks on this many cross-core flags: ids 2 to 10
COUNTERS = 8  # int32 counters that a core publishes at a time: one 32-byte block
ROUNDS = 8  # of the search in radix.py. Each finds 2 of the threshold's 16 bits.
# Upstream's tiling key is query's layout + 16 * key's, where TND is 0 and BNSD is 1.
TILING_KEYS = {"TND": 0, "BNSD": 1 + 16}

# The kernel's phases all use one buffer in UB. An *overlay* is one phase's tensors in it.
Overlay = dict[str, tuple[Piece, asc.DataType]]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All cores share one head, and then go on to the next."""

    key: int  #: the tiling key, by which upstream picks a compiled kernel
    mask_shape: tuple[int, ...]
    q: TokenBlocks
    kv: TokenBlocks
    scale: float
    sparsity: float
    cores: int  #: cube cores, each with two vector cores
    tokens_per_load: int
    rows: int  #: query blocks that a vector core takes at a time
    tile: int  #: probabilities that the selection takes at a time

    def corner(self, batch: int) -> tuple[int, int]:
        """How many query blocks and key blocks a batch has: the part of the mask that it uses."""
        return len(self.q.blocks[batch]), len(self.kv.blocks[batch])

    def overlay(self, phase: str) -> Overlay:
        """The bytes of UB, and the type, of each of a phase's tensors. Every phase starts at 0."""
        return self._overlays[phase]

    @cached_property
    def _overlays(self) -> dict[str, Overlay]:
        one_load = self.tokens_per_load * HEAD
        return {
            "pooling": _back_to_back(
                loaded=(2 * one_load, asc.float16),  # double buffered
                wide=(one_load, asc.float32),
                sums=(PARTIAL_SUMS * HEAD, asc.float32),
            ),
            "softmax": _back_to_back(
                scores=(self.rows * COLUMNS, asc.float32),
                spread=(self.rows * BLOCK_BYTES // 4, asc.float32),  # a block for each row
                top=(self.rows, asc.float32),
                old_top=(self.rows, asc.float32),
                total=(self.rows, asc.float32),
                part=(self.rows, asc.float32),
            ),
            "selection": _back_to_back(
                bits=(self.tile, asc.int16),
                keys=(self.tile, asc.float32),
                ones=(self.tile, asc.float32),
                marks=(self.tile, asc.float32),
                passed=(self.tile // 8, asc.uint8),  # a bit for each key
                total=(1, asc.float32),
                table=(2 * self.cores * COUNTERS, asc.int32),
            ),
        }

    @cached_property
    def ub_bytes(self) -> int:
        """The size of the one buffer: that of the largest phase."""
        places = [place for overlay in self._overlays.values() for place, _ in overlay.values()]
        return max(place.start + place.size for place in places)

    def __str__(self) -> str:
        return (
            f"mask {self.mask_shape}, tiling key {self.key}, {self.cores} cube and "
            f"{2 * self.cores} vector cores, {self.ub_bytes / 1024:.0f} KiB of UB"
        )


def _back_to_back(**tensors: tuple[int, asc.DataType]) -> Overlay:
    """Place tensors, each given as (elements, type), from byte 0 on."""
    overlay, start = {}, 0
    for name, (elements, dtype) in tensors.items():
        size_bytes = round_up(elements * dtype.itemsize, BLOCK_BYTES)
        overlay[name] = Piece(start, size_bytes), dtype
        start += size_bytes
    return overlay


@takes_torch_tensors
def plan(query: Tensor, key: Tensor, chip: Chip | str = "910B1", **settings: Any) -> Plan:
    """Tile a call of `reference`. A `Placeholder` may stand for `query` or `key`."""
    inputs, chip = Inputs(query, key, **settings), load_chip(chip)
    # Each flag can count a limited number of chunks that the vector cores have not yet taken.
    most = LIMITS.cross_core_count * SCORE_FLAGS * COLUMNS
    if inputs.kv.width > most:
        raise ValueError(f"The flags can count {most:,} key blocks, not {inputs.kv.width:,}.")
    for shrink in (1, 2, 4, 8):  # 1 gives upstream's sizes; the rest are for a smaller UB
        tried = Plan(
            key=TILING_KEYS[inputs.layout],
            mask_shape=inputs.mask_shape,
            q=inputs.q,
            kv=inputs.kv,
            scale=inputs.scale,
            sparsity=inputs.sparsity,
            cores=min(inputs.q.width, chip.cube_cores),
            tokens_per_load=128 // shrink,
            rows=64 // shrink,
            tile=7168 // shrink,
        )
        needed = tried.ub_bytes + LIMITS.select_scratch_bytes
        if needed <= chip.ub_bytes:
            return tried
    raise ValueError(f"UB has {chip.ub_bytes:,} bytes; the smallest plan needs {needed:,}.")
