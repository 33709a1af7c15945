"""The steps before and after `asc.sort`."""

from ascendviz.asc import dtypes
from ascendviz.asc.decode import Decoder
from ascendviz.asc.dtypes import FLOATS, whole
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.compaction import GatherMaskParams, gather_mask
from ascendviz.asc.vector.params import MOST_8_BITS
from ascendviz.model.core import calling_core

__all__ = ["concat", "extract"]

_FIRST_OF_TWO, _SECOND_OF_TWO, _FIRST_OF_FOUR = 1, 2, 3  # patterns of `gather_mask`


def concat(dst: LocalTensor, src: LocalTensor, tmp: LocalTensor, repeat_time: int) -> None:
    """Prepare scores for `asc.sort`. This chip moves nothing: there, `dst` stands for `src`."""
    core = calling_core()
    Decoder(core, "concat").require_types(FLOATS, dst=dst, src=src, tmp=tmp)
    whole("`repeat_time`", repeat_time, 0, MOST_8_BITS)
    core.registers.labels["concat", dst] = src


def extract(
    dst_value: LocalTensor, dst_index: LocalTensor, src: LocalTensor, repeat_time: int
) -> None:
    """Split sorted pairs into scores and uint32 indices, 32 in each repeat."""
    core = calling_core()
    dtype = Decoder(core, "extract").require_types(FLOATS, dst_value=dst_value, src=src)
    params = GatherMaskParams(1, whole("`repeat_time`", repeat_time, 0, MOST_8_BITS), 8)
    scores = _FIRST_OF_TWO if dtype is dtypes.float32 else _FIRST_OF_FOUR
    with core.as_one_call():
        gather_mask(dst_value, src, scores, False, 0, params)
        words = src.reinterpret_cast(dtypes.uint32)
        gather_mask(dst_index, words, _SECOND_OF_TWO, False, 0, params)
