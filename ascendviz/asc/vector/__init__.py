"""The vector unit's part of the language, gathered for `asc`."""

from ascendviz.asc.vector.calls import *
from ascendviz.asc.vector.elementwise import *
from ascendviz.asc.vector.reductions import *
from ascendviz.asc.vector.selection import *

__all__ = [
    "CMPMODE", "BinaryRepeatParams", "BrcbRepeatParams", "CopyRepeatParams", "ReduceOrder",
    "SelMode", "UnaryRepeatParams", "abs", "add", "add_relu", "adds", "axpy", "bitwise_and",
    "bitwise_not", "bitwise_or", "block_reduce_max", "block_reduce_min", "block_reduce_sum", "brcb",
    "cast", "compare", "compare_scalar", "copy", "create_vec_index", "div", "duplicate", "exp",
    "fused_mul_add", "fused_mul_add_relu", "gather", "leaky_relu", "ln", "max", "maxs", "min",
    "mins", "mul", "mul_add_dst", "muls", "pair_reduce_sum", "reciprocal", "reduce_max",
    "reduce_min", "reduce_sum", "relu", "repeat_reduce_sum", "rsqrt", "select", "shift_left",
    "shift_right", "sqrt", "sub", "sub_relu", "whole_reduce_max", "whole_reduce_min",
    "whole_reduce_sum",
]  # fmt: skip
