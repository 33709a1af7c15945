"""What the operator takes, where that puts each block's tokens, and example inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from ascendviz._support.types import Array
from ascendviz.model.global_memory import Placeholder
from ascendviz.ops.arguments import (
    Tensor,
    check_tensors,
    float_type,
    real_number,
    switch,
    whole_number,
    whole_numbers,
    word,
)
from ascendviz.ops.examples import check_example_size, preset
from ascendviz.tiling import Piece, ceil_div, tiles

HEAD = 128  # the only head size that the operator takes
BLOCK_MULTIPLE = 64  # tokens
AXES = {"BNSD": 4, "TND": 3}

Corner = tuple[int, int, slice, slice]  # batch, head, and the part of the mask that they use


class TokenBlocks(NamedTuple):
    """The blocks of the queries or of the keys, seen as one long list of rows of 128 elements."""

    width: int  #: X or Y: how many blocks the mask has room for
    head_step: int  #: rows from one head to the next
    token_step: int  #: rows from one token to the next
    blocks: list[list[Piece]]  #: for each batch and block: its first row, and tokens to average


@dataclass
class Inputs:
    """The arguments of `reference`. Making one checks them.

    `query` and `key` are BNSD, (batch, heads, tokens, 128), or TND, (all tokens, heads, 128).
    """

    query: Tensor
    key: Tensor
    layout: str = "BNSD"
    block_shape: npt.ArrayLike = (128, 128)  #: tokens in a query block and in a key block
    sparsity: float = 0.5  #: the share of the blocks that is *kept*
    scale: float = 0.0  #: 0 stands for 1 / sqrt(128)
    q_lengths: npt.ArrayLike | None = None  #: each batch's tokens, not cumulative. TND needs them.
    kv_lengths: npt.ArrayLike | None = None
    #: how many leading tokens of each block to average, in one flat list
    q_block_lengths: npt.ArrayLike | None = None
    kv_block_lengths: npt.ArrayLike | None = None

    def __post_init__(self) -> None:
        self.layout = word("layout", self.layout)
        self._check_tensors()
        self.scale = real_number("scale", self.scale) or HEAD**-0.5
        self.sparsity = real_number("sparsity", self.sparsity)
        if not 0 < np.float32(self.sparsity) < 1:
            raise ValueError(f"sparsity must be above 0 and below 1, not {self.sparsity:g}.")
        q_size, kv_size = sizes = whole_numbers("block_shape", self.block_shape, 2)
        if any(size == 0 or size % BLOCK_MULTIPLE for size in sizes):
            raise ValueError(f"Block sizes must be positive multiples of 64, not {sizes}.")

        cut = _cut_packed if self.layout == "TND" else _cut_padded
        self.q = cut("q", self.query.shape, q_size, self.q_lengths, self.q_block_lengths)
        self.kv = cut("kv", self.key.shape, kv_size, self.kv_lengths, self.kv_block_lengths)
        of_query = len(self.q.blocks), self.query.shape[1]
        of_key = len(self.kv.blocks), self.key.shape[1]
        if of_query != of_key:
            raise ValueError(f"query has (batches, heads) = {of_query}, but key has {of_key}.")
        self.mask_shape = (*of_query, self.q.width, self.kv.width)

    def _check_tensors(self) -> None:
        if self.layout not in AXES:
            raise ValueError(f"layout must be BNSD or TND, not {self.layout!r}.")
        check_tensors(query=self.query, key=self.key)
        for name, shape in (("query", self.query.shape), ("key", self.key.shape)):
            if len(shape) != AXES[self.layout] or shape[-1] != HEAD or 0 in shape:
                raise ValueError(
                    f"{name} must be {self.layout}, with D = 128 and no axis of 0, not {shape}."
                )
        types = sorted({str(self.query.dtype), str(self.key.dtype)})
        if types not in (["float16"], ["bfloat16"]):
            raise ValueError(
                f"query and key must be both float16 or both bfloat16, not {' and '.join(types)}."
            )

    def corners(self) -> Iterator[Corner]:
        """For each batch and head that has blocks, the index of its corner of the mask."""
        for batch, head in np.ndindex(self.mask_shape[:2]):
            rows, columns = len(self.q.blocks[batch]), len(self.kv.blocks[batch])
            if rows and columns:
                yield batch, head, slice(rows), slice(columns)


def _cut_padded(
    name: str,
    shape: tuple[int, ...],
    size: int,
    lengths: npt.ArrayLike | None,
    block_lengths: npt.ArrayLike | None,
) -> TokenBlocks:
    """BNSD: every batch has room for the same number of tokens, and of block lengths."""
    batches, heads, room, _ = shape
    lengths = [room] * batches if lengths is None else lengths
    lengths = whole_numbers(f"{name}_lengths", lengths, batches)
    if max(lengths) > room:
        raise ValueError(f"{name}_lengths must be at most {room} for shape {shape}; got {lengths}.")
    width = ceil_div(room, size)
    limits = _limits(name, block_lengths, batches * width, size)
    blocks = [
        _blocks(batch * heads * room, 1, length, size, limits[batch * width : (batch + 1) * width])
        for batch, length in enumerate(lengths)
    ]
    return TokenBlocks(width, head_step=room, token_step=1, blocks=blocks)


def _cut_packed(
    name: str,
    shape: tuple[int, ...],
    size: int,
    lengths: npt.ArrayLike | None,
    block_lengths: npt.ArrayLike | None,
) -> TokenBlocks:
    """TND: the batches lie end to end, and so do their block lengths."""
    tokens, heads, _ = shape
    lengths = whole_numbers(f"{name}_lengths", lengths)
    if sum(lengths) != tokens:
        raise ValueError(
            f"{name}_lengths must add up to {tokens} for shape {shape}; got {lengths}."
        )
    counts = [ceil_div(length, size) for length in lengths]
    limits = _limits(name, block_lengths, sum(counts), size)
    blocks, first_token, first_block = [], 0, 0
    for length, count in zip(lengths, counts, strict=True):
        own_limits = limits[first_block : first_block + count]
        blocks.append(_blocks(first_token * heads, heads, length, size, own_limits))
        first_token += length
        first_block += count
    return TokenBlocks(max(counts), head_step=1, token_step=heads, blocks=blocks)


def _limits(name: str, block_lengths: npt.ArrayLike | None, count: int, size: int) -> list[int]:
    if block_lengths is None:
        return [size] * count
    return whole_numbers(f"{name}_block_lengths", block_lengths, count)


def _blocks(first_row: int, step: int, length: int, size: int, limits: list[int]) -> list[Piece]:
    return [
        Piece(first_row + block.start * step, min(block.size, limit))
        for block, limit in zip(tiles(length, size), limits, strict=False)
    ]


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production. Each 64 rows share a topic.

    `changes` may set layout, heads, q_lengths, kv_lengths, block_shape, sparsity, dtype, and
    short_blocks, which gives the blocks random lengths.
    """
    case, random = preset("block_select", name, changes), np.random.default_rng(seed)
    heads = whole_number("heads", case.pop("heads"), 1)
    dtype = float_type("dtype", case.pop("dtype"))
    short_blocks = switch("short_blocks", case.pop("short_blocks"))
    is_packed = case["layout"] == "TND"
    for tensor, prefix in (("query", "q"), ("key", "kv")):
        lengths = whole_numbers(f"{prefix}_lengths", case[f"{prefix}_lengths"])
        shape = (sum(lengths), heads) if is_packed else (len(lengths), heads, max(lengths))
        case[tensor] = Placeholder((*shape, HEAD), dtype)
    check_example_size(case["query"], case["key"])
    Inputs(**case)

    q_size, kv_size = case["block_shape"]
    for tensor, prefix, size in (("query", "q", q_size), ("key", "kv", kv_size)):
        case[tensor] = _tokens_with_topics(random, case[tensor])
        if short_blocks:
            counts = [ceil_div(length, size) for length in case[f"{prefix}_lengths"]]
            count = sum(counts) if is_packed else len(counts) * max(counts)
            case[f"{prefix}_block_lengths"] = random.integers(0, size + 2, count)  # some too long
    return case


def _tokens_with_topics(random: np.random.Generator, like: Placeholder) -> Array:
    """Pure noise would pool to almost 0, and make all blocks alike."""
    tokens = np.empty(like.shape, like.dtype)
    rows = tokens.reshape(-1, HEAD)
    for start, count in tiles(len(rows), 4096):
        topics = random.standard_normal((ceil_div(count, BLOCK_MULTIPLE), HEAD), np.float32)
        noise = random.random((count, HEAD), np.float32)
        rows[start : start + count] = topics.repeat(BLOCK_MULTIPLE, axis=0)[:count] + noise - 0.5
    return tokens
