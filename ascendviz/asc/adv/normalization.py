"""The sum of each row, and RMSNorm.

The rules are from hicann/asc-devkit: ``Sum.md`` and ``RmsNorm.md``.
"""

from typing import NamedTuple

from ascendviz.asc import vector
from ascendviz.asc.adv.composing import batches, library_call
from ascendviz.asc.adv.rows import BRCB_ROWS, FLOATS_PER_BLOCK, Rows, Table, partials_per_row
from ascendviz.asc.dtypes import FLOATS, float32, int32, to_scalar
from ascendviz.asc.structs import Field, Struct
from ascendviz.asc.tensors import LocalTensor
from ascendviz.tiling import round_up


class SumParams(NamedTuple):
    """`outter` rows of `n` elements, each padded to `inner`. The spelling is Huawei's."""

    outter: int = 1
    inner: int = 0
    n: int = 0


def sum(
    dst: LocalTensor, src: LocalTensor, params: SumParams, temp_buffer: LocalTensor | None = None
) -> None:
    """``dst[row]`` is the sum of a row, added in pairs, in float16 or float32. An extension."""
    with library_call("sum", temp_buffer) as call:
        dtype = call.common_type(FLOATS, dst=dst, src=src)
        height, pitch = call.number("outter", params.outter), call.number("inner", params.inner)
        if height > 1:
            call.row_length("inner", pitch, dtype)
        width = call.number("n", params.n, least=1, most=pitch)
        call.uses(height, dst=dst)
        call.uses((height - 1) * pitch + width, src=src)
        call.keep_apart("dst", "src")
        per_row = partials_per_row(width, dtype)
        size, (partials,) = call.scratch(height, 1, lambda rows: [rows * per_row], dtype)
        for first, rows in batches(height, size):
            source = Rows(src, pitch).from_row(first)
            Table(call, rows, width).reduce("sum", dst[first], source, partials)


class RmsNormTiling(Struct):
    """Ours reads the first five fields. The others say how Huawei's cuts the rows into batches."""

    b_length = Field(int32, 0)
    s_length = Field(int32, 0)
    h_length = Field(int32, 0)
    original_h_length = Field(int32, 0)
    reciprocal_of_h_length = Field(float32, 0.0)
    main_bsh_length = Field(int32, 0)
    main_bs_length = Field(int32, 0)
    main_bs_length_align = Field(int32, 0)
    loop_round = Field(int32, 0)
    input_tail_pos = Field(int32, 0)
    tail_bsh_length = Field(int32, 0)
    tail_bs_length = Field(int32, 0)


def rmsnorm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: float,
    tiling: RmsNormTiling,
    temp_buffer: LocalTensor | None = None,
    basic_block: bool = False,
) -> None:
    """``dst = src / sqrt(mean(src ** 2) + epsilon) * gamma`` for each row, done in float32."""
    with library_call("rmsnorm", temp_buffer) as call:
        dtype = call.common_type(FLOATS, dst=dst, src=src, gamma=gamma)
        height = call.number("b_length", tiling.b_length, least=1)
        height *= call.number("s_length", tiling.s_length, least=1)
        width = call.row_length("h_length", tiling.h_length, dtype)
        valid = call.number("original_h_length", tiling.original_h_length, least=1, most=width)
        call.uses(height * width, dst=dst, src=src)
        call.uses(width, gamma=gamma)
        call.keep_apart("dst", "src")
        call.keep_apart("dst", "gamma", may_be_in_place=False)

        def needs(rows: int) -> list[int]:
            padded, converted = round_up(rows, BRCB_ROWS), 0 if dtype is float32 else width
            partials = rows * partials_per_row(valid)
            return [rows * width, converted, partials, padded, padded * FLOATS_PER_BLOCK]

        size, (scratch, wide_gamma, partials, rms, blocks) = call.scratch(height, 1, needs)
        work = Rows(scratch, width)
        weights = Table(call, 1, width).as_type_of(Rows(wide_gamma, 0), Rows(gamma, 0))
        for first, rows in batches(height, size):
            table, source = Table(call, rows, width), Rows(src, width).from_row(first)
            x = table.as_type_of(work, source)
            table.apply(vector.mul, work, x, x)
            Table(call, rows, valid).reduce("sum", rms, work, partials)
            call.run(vector.muls, rms, rms, tiling.reciprocal_of_h_length, rows)
            call.run(vector.adds, rms, rms, to_scalar(epsilon, dtype), rows)
            call.run(vector.sqrt, rms, rms, rows)
            table.apply(vector.div, work, table.as_type_of(work, source), table.spread(blocks, rms))
            table.apply(vector.mul, work, work, weights)
            table.convert(Rows(dst, width).from_row(first), work)
