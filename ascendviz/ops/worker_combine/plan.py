"""The host's tiling: how much of a token fits in UB, and which core takes what.

It follows Huawei's source (*upstream*): hicann/ops-transformer,
``attention_worker_combine_tiling.cpp``. Unlike upstream, it never launches a core with no work.
"""

from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, NamedTuple

import numpy.typing as npt

from ascendviz.chip import Chip, load_chip
from ascendviz.ops.arguments import float_type, switch
from ascendviz.ops.worker_combine.inputs import checked_sizes
from ascendviz.tiling import Piece, ceil_div, round_down, round_up, tiles

HELD_BACK_BYTES = 256  # the size of UB that the host is told is this much below the real size
ROW_MULTIPLE = 512  # rows in UB are padded to this many elements


class Split(IntEnum):
    """The axis along which the work must be cut to fit UB.

    BS, K and H are upstream's names for the axes of tokens, of experts and of a row's elements.
    The value is upstream's tiling key for float16.
    """

    BS = 10000  #: between tokens: all of a token's rows fit in UB together
    K = 10020  #: also between a token's rows: at least one whole row fits
    H = 10010  #: also along each row


def _upstream(name: str) -> Any:
    """A field that upstream's tiling data has too, under this name."""
    return field(metadata={"upstream": name})


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The tiling. Cores form a grid: `groups` of tokens by `slices` of the hidden axis."""

    split: Split
    dtype: str
    cores: int = _upstream("usedCoreNum")
    batch: int = _upstream("BS")
    experts: int = _upstream("K")
    hidden: int = _upstream("H")
    need_schedule: int = _upstream("needSchedule")
    groups: int = _upstream("BsSplitCoreNum")
    group_tokens: int = _upstream("mainCoreBsLoopNum")  #: in each group but the last
    last_group_tokens: int = _upstream("tailCoreBsLoopNum")
    tile: int = _upstream("HSplitFactor")  #: elements of a row that are handled at once
    slices: int = _upstream("HSplitCoreNum")
    slice_tiles: int = _upstream("mainCoreHLoopNum")  #: in each slice but the last
    last_slice_tiles: int = _upstream("tailCoreHLoopNum")
    rows_per_load: int  #: of one token, in one copy
    workspace_bytes: int = 32  #: upstream asks for it; no kernel uses it

    @property
    def key(self) -> int:
        """The tiling key, by which upstream picks a compiled kernel."""
        return self.split + 1 if self.dtype == "bfloat16" else int(self.split)

    def tokens_of(self, core: int) -> Piece:
        """The tokens that a core handles."""
        group = core // self.slices
        count = self.last_group_tokens if group == self.groups - 1 else self.group_tokens
        return Piece(group * self.group_tokens, count)

    def tiles_of(self, core: int) -> list[Piece]:
        """The tiles of the hidden axis that a core handles."""
        position = core % self.slices
        count = self.last_slice_tiles if position == self.slices - 1 else self.slice_tiles
        return tiles(self.hidden, self.tile)[position * self.slice_tiles :][:count]

    def as_upstream(self) -> dict[str, int]:
        """All 17 fields of upstream's tiling data, under its names."""
        named = {f.metadata["upstream"]: getattr(self, f.name) for f in fields(self) if f.metadata}
        # Upstream cuts only the experts' rows into loads. The shared expert's row is not counted.
        if self.split is Split.BS:
            factor, loads, left_over = self.experts, 1, self.experts
        else:
            factor = self.rows_per_load
            loads, left_over = divmod(self.experts, factor)
        is_cut = self.split is Split.H
        return named | {
            "BsSplitFactor": 1,
            "HSplitTailFactor": round_up(self.hidden, ROW_MULTIPLE) % self.tile if is_cut else 0,
            "KSplitFactor": factor,
            "KSplitTailFactor": left_over,
            "KSplitLoopNum": loads,
        }

    def __str__(self) -> str:
        return (
            f"split-{self.split.name}: {self.groups} x {self.slices} cores, tile {self.tile:,}, "
            f"{self.rows_per_load} of {self.experts + 1} rows per load"
        )


def bytes_per_element(rows: int) -> int:
    """What UB needs for each element of a tile, if a load brings in `rows` rows."""
    loaded = 2 * rows * 2  # two buffers of `rows` rows, at 2 bytes an element
    result = 2 * 2  # two buffers of one row
    in_float32 = 2 * 4  # a widened row and the total
    return loaded + result + in_float32


def tile_limits(experts: int, chip: Chip) -> tuple[int, int]:
    """The longest tile if UB holds all of a token's rows at once, and if it holds one."""
    usable = chip.ub_bytes - HELD_BACK_BYTES

    def longest(rows: int) -> int:
        return round_down(usable // bytes_per_element(rows), ROW_MULTIPLE)

    return longest(experts + 1), longest(1)


class Trial(NamedTuple):
    """One step of the search for how many cores should share a token."""

    slices: int
    groups: int
    cores: int


def token_groups(batch: int, cores: int) -> int:
    """The fewest cores that can share the tokens, with no more for each than on `cores` cores."""
    return ceil_div(batch, ceil_div(batch, cores))


def enough_cores(cores: int) -> int:
    """Upstream stops looking for a better tiling when four fifths of the cores have work."""
    return cores * 4 // 5


def search(batch: int, tile_count: int, cores: int) -> list[Trial]:
    """Try 2, 3, ... cores for each token, until four fifths of the chip is busy."""
    trials = []
    for slices in range(2, min(tile_count, enough_cores(cores)) + 1):
        groups = token_groups(batch, cores // slices)
        trials.append(Trial(slices, groups, slices * groups))
        if slices * groups >= enough_cores(cores):
            break
    return trials


def plan(
    batch: int,
    experts: int,
    hidden: int,
    dtype: npt.DTypeLike = "float16",
    need_schedule: int = False,
    chip: Chip | str = "910B1",
) -> Plan:
    """Tile `batch` tokens, each with `experts` + 1 rows of `hidden` elements.

    >>> print(plan(54, 8, 7168))
    split-K: 27 x 1 cores, tile 7,168, 1 of 9 rows per load
    """
    batch, experts, hidden = checked_sizes(batch, experts, hidden)
    need_schedule, chip = switch("need_schedule", need_schedule), load_chip(chip)
    all_rows, one_row = tile_limits(experts, chip)
    if one_row <= 0:
        least = HELD_BACK_BYTES + bytes_per_element(1) * ROW_MULTIPLE
        raise ValueError(f"UB has {chip.ub_bytes:,} bytes; the smallest tile needs {least:,}.")
    padded = round_up(hidden, ROW_MULTIPLE)
    if padded <= all_rows:
        split, tile, rows_per_load = Split.BS, padded, experts + 1
    elif padded <= one_row:
        # Upstream counts a whole set of buffers for each row, so it loads fewer than would fit.
        split, tile, rows_per_load = Split.K, padded, min(experts, one_row // padded)
    else:
        split, tile, rows_per_load = Split.H, one_row, 1

    tile_count, groups = ceil_div(padded, tile), token_groups(batch, chip.vector_cores)
    slices = 1
    # These are upstream's values. With one slice, the kernel uses only `last_slice_tiles`.
    slice_tiles = 1 if split is Split.BS else 0
    # A small batch leaves cores idle. Then several cores may each take a slice of the same
    # tokens, but not if the kernel must wait for the tokens' flags.
    may_spread = not need_schedule and groups <= enough_cores(chip.vector_cores)
    if may_spread and (trials := search(batch, tile_count, chip.vector_cores)):
        best = max(trials, key=lambda trial: trial.cores)
        slice_tiles = ceil_div(tile_count, best.slices)
        slices = ceil_div(tile_count, slice_tiles)
        groups = trials[-1].groups  # upstream takes these from the last trial, not the best
    group_tokens = ceil_div(batch, groups)
    return Plan(
        split=split,
        dtype=float_type("dtype", dtype).name,
        cores=groups * slices,  # upstream launches best.cores, which can be more
        batch=batch,
        experts=experts,
        hidden=hidden,
        need_schedule=int(need_schedule),
        groups=groups,
        group_tokens=group_tokens,
        last_group_tokens=batch - (groups - 1) * group_tokens,
        tile=tile,
        slices=slices,
        slice_tiles=slice_tiles,
        last_slice_tiles=tile_count - (slices - 1) * slice_tiles,
        rows_per_load=rows_per_load,
    )
