"""Softmax of each row, whole or a block of columns at a time. Both calculate in float32.

A row's sum and max are stored as a whole block of equal values, ready to be a vector operand.
The rules are from hicann/asc-devkit: ``SoftMax.md`` and ``SoftmaxFlashV2.md``.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ascendviz.asc import vector
from ascendviz.asc.adv.composing import LibraryCall, batches, library_call
from ascendviz.asc.adv.rows import (
    BRCB_ROWS,
    FLOATS_PER_BLOCK,
    Rows,
    Table,
    column,
    partials_per_row,
)
from ascendviz.asc.dtypes import FLOATS, float32, int32
from ascendviz.asc.structs import Field, Struct
from ascendviz.asc.tensors import LocalTensor
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.findings import BadArgument, NotModelled
from ascendviz.tiling import round_up


class SoftmaxTiling(Struct):
    """Huawei's softmax makes this anew if it does not fit the shape, so ours does not read it."""

    src_m = Field(int32, 0)
    src_k = Field(int32, 0)
    src_size = Field(int32, 0)
    out_max_m = Field(int32, 0)
    out_max_k = Field(int32, 0)
    out_max_size = Field(int32, 0)
    split_m = Field(int32, 0)
    split_k = Field(int32, 0)
    split_size = Field(int32, 0)
    reduce_m = Field(int32, 0)
    reduce_k = Field(int32, 0)
    reduce_size = Field(int32, 0)
    range_m = Field(int32, 0)
    tail_m = Field(int32, 0)
    tail_split_size = Field(int32, 0)
    tail_reduce_size = Field(int32, 0)


def softmax(
    dst: LocalTensor,
    sum: LocalTensor | None,
    max: LocalTensor | None,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
) -> None:
    """``dst = exp(src - max) / sum``, along the last axis of `src`'s `set_shape_info`.

    Columns past the original shape are padding. `sum` and `max` get 32 bytes for each row.
    """
    with library_call("softmax", temp_buffer) as call:
        wanted = {} if sum is None or max is None else {"sum": sum, "max": max}
        _refuse_nz(call, data_format_nz)
        for batch in _batches(call, dst, src, wanted):
            row_max = batch.statistic("max", batch.x)
            row_sum = batch.exponentiate(row_max)
            batch.table.apply(vector.div, batch.out, batch.out, row_sum)
            batch.store_result()
            if sum is not None and max is not None:
                batch.store(max, row_max)
                batch.store(sum, row_sum)


def softmax_flash_v2(
    dst: LocalTensor,
    exp_sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    exp_max: LocalTensor,
    in_exp_sum: LocalTensor,
    in_max: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    is_update: bool = False,
    data_format_nz: bool = False,
) -> None:
    """One step of FlashAttention-2: ``dst = exp(src - max)``, and `exp_sum` is its sum.

    With `is_update`, `max` takes in `in_max`; ``exp_max = exp(in_max - max)`` is the factor for
    all earlier results; and ``exp_max * in_exp_sum`` is added to `exp_sum`. An extension.
    """
    with library_call("softmax_flash_v2", temp_buffer) as call:
        statistics = {"exp_sum": exp_sum, "max": max}
        if is_update:
            statistics |= {"in_exp_sum": in_exp_sum, "in_max": in_max}
        _refuse_nz(call, data_format_nz)
        for batch in _batches(call, dst, src, statistics, exp_max if is_update else None):
            row_max, blocks = batch.statistic("max", batch.x), batch.blocks
            if is_update:
                factor = batch.load("factor", in_max)
                blocks.apply(vector.max, _plain(row_max), _plain(row_max), factor)
                blocks.apply(vector.sub, factor, factor, row_max)
                blocks.apply(vector.exp, factor, factor)
            row_sum = batch.exponentiate(row_max)
            if is_update:
                earlier = batch.load("earlier", in_exp_sum)
                blocks.apply(vector.mul_add_dst, _plain(row_sum), earlier, factor)
                batch.store(exp_max, column(factor.tensor))
            batch.store_result()
            batch.store(max, row_max)
            batch.store(exp_sum, row_sum)


def _plain(rows: Rows) -> Rows:
    """A `column`'s blocks as ordinary rows, which can be written."""
    return rows._replace(is_column=False)


class _Batch(NamedTuple):
    """Some rows of a softmax, with their scratch space."""

    table: Table  # with the padding
    valid: int  # the number of columns without it
    first: int  # its first row
    dst: Rows
    x: Rows  # the source, in float32
    out: Rows  # the result, in float32
    scratch: dict[str, LocalTensor]

    @property
    def blocks(self) -> Table:
        return self.table._replace(width=FLOATS_PER_BLOCK)

    def statistic(self, kind: str, rows: Rows) -> Rows:
        packed, table = self.scratch["packed"], self.table._replace(width=self.valid)
        table.reduce(kind, packed, rows, self.scratch["partials"])
        return table.spread(self.scratch[kind], packed)

    def exponentiate(self, row_max: Rows) -> Rows:
        """``out = exp(x - row_max)``. Returns the sum of each row."""
        self.table.apply(vector.sub, self.out, self.x, row_max)
        self.table.apply(vector.exp, self.out, self.out)
        return self.statistic("sum", self.out)

    def load(self, name: str, tensor: LocalTensor) -> Rows:
        rows = Rows(self.scratch[name], FLOATS_PER_BLOCK)
        self.blocks.convert(rows, column(tensor).from_row(self.first))
        return rows

    def store(self, tensor: LocalTensor, statistic: Rows) -> None:
        rows = _plain(column(tensor)).from_row(self.first)
        self.table._replace(width=rows.pitch).convert(rows, statistic)

    def store_result(self) -> None:
        if self.out != self.dst:
            self.table.convert(self.dst, self.out)


def _batches(
    call: LibraryCall,
    dst: LocalTensor,
    src: LocalTensor,
    statistics: dict[str, LocalTensor],
    exp_max: LocalTensor | None = None,
) -> Iterator[_Batch]:
    factors = {} if exp_max is None else {"exp_max": exp_max}
    dtype = call.common_type(FLOATS, dst=dst, src=src, **factors)
    if statistics:
        call.common_type(list(dict.fromkeys([dtype, float32])), **statistics)
    height, width, valid = _shape(call, src)
    call.uses(height * width, dst=dst, src=src)
    call.keep_apart("dst", "src")
    for role, tensor in (statistics | factors).items():
        call.uses(height * BLOCK_BYTES // tensor.dtype.itemsize, **{role: tensor})

    def needs(rows: int) -> dict[str, int]:
        padded, earlier = round_up(rows, BRCB_ROWS), rows * FLOATS_PER_BLOCK if factors else 0
        return {
            "converted": 0 if dtype is float32 else rows * width,
            "partials": rows * partials_per_row(valid),
            "packed": padded,
            "max": padded * FLOATS_PER_BLOCK,
            "sum": padded * FLOATS_PER_BLOCK,
            "factor": earlier,
            "earlier": earlier,
        }

    size, tensors = call.scratch(height, 1, lambda rows: list(needs(rows).values()))
    scratch = dict(zip(needs(size), tensors, strict=True))
    converted = Rows(scratch["converted"], width)
    for first, rows in batches(height, size):
        table, result = Table(call, rows, width), Rows(dst, width).from_row(first)
        x = table.as_type_of(converted, Rows(src, width).from_row(first))
        out = result if dtype is float32 else converted
        yield _Batch(table, valid, first, result, x, out, scratch)


def _shape(call: LibraryCall, src: LocalTensor) -> tuple[int, int, int]:
    """The number of rows, their length, and their length without padding."""
    label = src.get_shape_info()
    if not label.lengths:
        raise BadArgument(
            f"`src` of `{call.name}` has no shape.", "Give it one with `set_shape_info`."
        )
    *outer, valid = (call.number("shape", length) for length in label.original_lengths)
    width = call.row_length("src_k", label.lengths[-1], src.dtype)
    return math.prod(outer), width, call.number("ori_src_k", valid, least=1, most=width)


def _refuse_nz(call: LibraryCall, data_format_nz: bool) -> None:
    if data_format_nz:
        raise NotModelled(f"{call.name} in the NZ format is not modelled.")
