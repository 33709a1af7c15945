"""The empty-input path: with nothing to attend to, the cores share out filling the outputs with 0.

The tiling is that of hicann/ops-transformer, ``fused_floyd_attention_tiling.cpp``. Upstream has no
kernel for it; ours does what ``flash_attention_score_empty_tensor.h`` does with the same fields.
"""

from typing import Any, NamedTuple

import numpy as np

from ascendviz import asc
from ascendviz.chip import BLOCK_BYTES
from ascendviz.ops.kernel_helpers import tensor_at
from ascendviz.tiling import Piece, ceil_div, tiles

KEYS = {"float16": 90, "float32": 92, "bfloat16": 94}
ZERO_BYTES = 8192


class Cut(NamedTuple):
    """One output in whole blocks: *former* cores take one block more than *tail* cores."""

    size: int  #: all sizes count elements
    formers: int
    tails: int
    former_size: int
    tail_size: int

    def piece(self, core: int) -> Piece:
        """A core's elements. Upstream trims only attention_out's last block; we trim any."""
        start = min(core, self.formers) * self.former_size
        start += max(core - self.formers, 0) * self.tail_size
        size = self.former_size if core < self.formers else self.tail_size
        return Piece(start, max(0, min(size, self.size - start)))


def cut(size: int, itemsize: int, cores: int) -> Cut:
    per_block = BLOCK_BYTES // itemsize
    each, extra = divmod(ceil_div(size, per_block), cores)
    if not extra:
        return Cut(size, cores, 0, each * per_block, 0)
    return Cut(size, extra, cores - extra if each else 0, (each + 1) * per_block, each * per_block)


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
        names = "FormerNum", "TailNum", "SingleCoreDataSize", "TailCoreDataSize"
        start, size = self.attention.piece(self.attention.formers + self.attention.tails - 1)
        fields = {"attentionOutLastCoreIndex": start, "attentionOutLastCoreDataSize": size}
        for output, cut in ("attentionOut", self.attention), ("softmaxMax", self.softmax):
            fields |= {output + name: value for name, value in zip(names, cut[1:], strict=True)}
        return {"coreNum": self.cores} | fields


def is_empty(query: int, key_1: int, attention: int, softmax: int) -> bool:
    """Whether, by their counts of elements, an input is empty while an output is not."""
    return not (query and key_1) and bool(attention or softmax)


def empty_plan(attention: int, softmax: int, dtype: Any = "float16", cores: int = 48) -> EmptyPlan:
    """Share out `attention` elements of `dtype`, and `softmax` elements of float32."""
    if (dtype := np.dtype(dtype)).name not in KEYS:
        raise ValueError(f"The type must be one of {', '.join(KEYS)}, not {dtype}.")
    if cores < 1 or min(attention, softmax) < 0:
        raise ValueError(f"Cannot share {attention} and {softmax} elements among {cores} cores.")
    out = cut(attention, dtype.itemsize, cores) if attention else Cut(0, 0, 0, 0, 0)
    return EmptyPlan(cores, KEYS[dtype.name], out, cut(softmax, 4, cores))


@asc.jit
def fill_zeros(
    softmax_max: asc.GlobalAddress, softmax_sum: asc.GlobalAddress,
    attention_out: asc.GlobalAddress, plan: EmptyPlan,
) -> None:  # fmt: skip
    """Each core copies one buffer of zeros over its piece of each output."""
    zeros = asc.TBuf(asc.TPosition.VECCALC)
    asc.TPipe().init_buffer(zeros, ZERO_BYTES)
    asc.duplicate(zeros.get(asc.int32), 0, ZERO_BYTES // 4)
    asc.set_flag(asc.HardEvent.V_MTE3)
    asc.wait_flag(asc.HardEvent.V_MTE3)
    cuts = plan.softmax, plan.softmax, plan.attention
    for output, cut in zip((softmax_max, softmax_sum, attention_out), cuts, strict=True):
        (first, count), dtype = cut.piece(asc.get_block_idx()), output.dtype
        for start, size in tiles(count, ZERO_BYTES // dtype.itemsize, first):
            exactly = asc.DataCopyExtParams(1, size * dtype.itemsize)
            asc.data_copy_pad(tensor_at(output, dtype)[start:], zeros.get(dtype), exactly)
