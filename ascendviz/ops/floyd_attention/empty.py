"""The empty-input path: with no pivots, each core fills a part of the outputs with 0.

The tiling is that of hicann/ops-transformer, ``fused_floyd_attention_tiling.cpp``. Upstream has no
kernel for it; ours does what ``flash_attention_score_empty_tensor.h`` does with the same fields.
"""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from ascendviz import asc
from ascendviz.chip import BLOCK_BYTES
from ascendviz.ops.kernel_helpers import order, store, tensor_of
from ascendviz.tiling import Piece, ceil_div, tiles

TILING_KEYS = {"float16": 90, "float32": 92, "bfloat16": 94}
ZERO_BYTES = 8192  # the size of the buffer of zeros


class Cut(NamedTuple):
    """How the cores share one output, in 32-byte blocks.

    The first cores, which upstream calls *former*, take one block more than the *tail* cores.
    """

    size: int  #: all sizes count elements
    formers: int
    tails: int
    former_size: int
    tail_size: int

    def piece(self, core: int) -> Piece:
        """A core's elements. They stop at the output's end; upstream's do only in attention_out."""
        start = min(core, self.formers) * self.former_size
        start += max(core - self.formers, 0) * self.tail_size
        size = self.former_size if core < self.formers else self.tail_size
        return Piece(start, max(0, min(size, self.size - start)))


def cut(size: int, itemsize: int, cores: int) -> Cut:
    """Share out `size` elements. A core that would get nothing is not counted as a tail core."""
    per_block = BLOCK_BYTES // itemsize
    each, extra = divmod(ceil_div(size, per_block), cores)
    if not extra:
        return Cut(size, formers=cores, tails=0, former_size=each * per_block, tail_size=0)
    return Cut(
        size,
        formers=extra,
        tails=cores - extra if each else 0,
        former_size=(each + 1) * per_block,
        tail_size=each * per_block,
    )


class EmptyPlan(NamedTuple):
    """The empty-input tiling. `softmax` serves both the max and the sum."""

    cores: int
    key: int
    attention: Cut
    softmax: Cut
    workspace_bytes: int = 100 << 20  #: what upstream asks for; nothing uses it

    @property
    def blocks(self) -> int:
        """How many vector cores to launch."""
        return max(cut.formers + cut.tails for cut in (self.attention, self.softmax))

    def __str__(self) -> str:
        return f"no pivots: {self.blocks} vector cores fill the outputs with zeros"

    def as_upstream(self) -> dict[str, int]:
        """All 11 fields of upstream's tiling data, under its names."""
        attention, softmax = self.attention, self.softmax
        last = attention.piece(attention.formers + attention.tails - 1)
        return {
            "coreNum": self.cores,
            "attentionOutFormerNum": attention.formers,
            "attentionOutTailNum": attention.tails,
            "attentionOutSingleCoreDataSize": attention.former_size,
            "attentionOutTailCoreDataSize": attention.tail_size,
            "attentionOutLastCoreIndex": last.start,
            "attentionOutLastCoreDataSize": last.size,
            "softmaxMaxFormerNum": softmax.formers,
            "softmaxMaxTailNum": softmax.tails,
            "softmaxMaxSingleCoreDataSize": softmax.former_size,
            "softmaxMaxTailCoreDataSize": softmax.tail_size,
        }


def is_empty(query: int, key_1: int, attention: int, softmax: int) -> bool:
    """Whether, by their counts of elements, an input is empty while an output is not."""
    return (query == 0 or key_1 == 0) and (attention > 0 or softmax > 0)


def empty_plan(
    attention: int, softmax: int, dtype: npt.DTypeLike = "float16", cores: int = 48
) -> EmptyPlan:
    """Share out `attention` elements of `dtype`, and `softmax` elements of float32."""
    if (dtype := np.dtype(dtype)).name not in TILING_KEYS:
        raise ValueError(f"The type must be one of {', '.join(TILING_KEYS)}, not {dtype}.")
    if cores < 1 or min(attention, softmax) < 0:
        raise ValueError(f"Cannot share {attention} and {softmax} elements among {cores} cores.")
    out = cut(attention, dtype.itemsize, cores) if attention else Cut(0, 0, 0, 0, 0)
    return EmptyPlan(cores, TILING_KEYS[dtype.name], out, cut(softmax, asc.float32.itemsize, cores))


@asc.jit
def fill_zeros(
    softmax_max: asc.GlobalAddress,
    softmax_sum: asc.GlobalAddress,
    attention_out: asc.GlobalAddress,
    plan: EmptyPlan,
) -> None:
    """Each core copies one buffer of zeros over its piece of each output."""
    zeros = asc.TBuf(asc.TPosition.VECCALC)
    asc.TPipe().init_buffer(zeros, ZERO_BYTES)
    asc.duplicate(zeros.get(asc.int32), 0, ZERO_BYTES // asc.int32.itemsize)  # 0 in any type
    order(asc.HardEvent.V_MTE3)
    cuts = plan.softmax, plan.softmax, plan.attention
    for output, cut in zip((softmax_max, softmax_sum, attention_out), cuts, strict=True):
        mine, target = cut.piece(asc.get_block_idx()), tensor_of(output)
        for start, size in tiles(mine.size, ZERO_BYTES // output.dtype.itemsize, mine.start):
            store(target[start:], zeros.get(output.dtype), size)
