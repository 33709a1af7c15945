"""The strides of vector instructions."""

from typing import NamedTuple

__all__ = [
    "BinaryRepeatParams",
    "BrcbRepeatParams",
    "CopyRepeatParams",
    "GatherRepeatParams",
    "UnaryRepeatParams",
]

MOST_8_BITS, MOST_16_BITS = 255, 65_535


class UnaryRepeatParams(NamedTuple):
    """Strides for one source. Each counts 32-byte blocks, from start to start."""

    dst_blk_stride: int = 1
    src_blk_stride: int = 1
    dst_rep_stride: int = 8
    src_rep_stride: int = 8


class BinaryRepeatParams(NamedTuple):
    """Strides for two sources. Each counts 32-byte blocks, from start to start."""

    dst_blk_stride: int = 1
    src0_blk_stride: int = 1
    src1_blk_stride: int = 1
    dst_rep_stride: int = 8
    src0_rep_stride: int = 8
    src1_rep_stride: int = 8


class BrcbRepeatParams(NamedTuple):
    """The strides of `brcb`'s destination, in blocks."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8


class GatherRepeatParams(NamedTuple):
    """The strides of `gatherb`'s destination, in blocks."""

    dst_blk_stride: int = 1
    dst_rep_stride: int = 8


class CopyRepeatParams(NamedTuple):
    """Strides for `copy`, in blocks: within a repeat, then between repeats."""

    dst_stride: int = 0
    src_stride: int = 0
    dst_repeat_size: int = 0
    src_repeat_size: int = 0


# The largest block stride and repeat stride that each can hold.
MOST_STRIDES: dict[type, tuple[int, int]] = {
    UnaryRepeatParams: (MOST_16_BITS, MOST_8_BITS),
    BinaryRepeatParams: (MOST_8_BITS, MOST_8_BITS),
    BrcbRepeatParams: (MOST_16_BITS, MOST_16_BITS),
    GatherRepeatParams: (MOST_8_BITS, MOST_8_BITS),
    CopyRepeatParams: (MOST_16_BITS, 4095),
}
DENSE = 1, 8  # the strides of blocks and of repeats that lie side by side
