"""What describes a product to `Matmul`: its matrices' types, and its tiling."""

from typing import NamedTuple

from ascendviz.asc.dtypes import DataType, int32
from ascendviz.asc.enums import TPosition
from ascendviz.asc.matmul_enums import CubeFormat, LayoutMode
from ascendviz.asc.structs import Field, Struct


class MatmulType(NamedTuple):
    """Where a matrix is, its type, whether it may be given transposed, and its batch's layout."""

    position: TPosition
    format: CubeFormat
    dtype: DataType
    is_trans: bool = False
    layout: LayoutMode = LayoutMode.NONE


class TCubeTiling(Struct):
    """The whole matrices, one core's part of them, and the tile that one `mmad` handles.

    The fields are those of TCubeTiling_struct.md, in its order. One that is 0 takes a default: the
    whole matrix for a core's part, and 128 x 256 x 64 for the base tile.
    """

    used_core_num = Field(int32, 0)
    m = Field(int32, 0)
    n = Field(int32, 0)
    k_a = Field(int32, 0)
    k_b = Field(int32, 0)
    single_core_m = Field(int32, 0)
    single_core_n = Field(int32, 0)
    single_core_k = Field(int32, 0)
    base_m = Field(int32, 0)
    base_n = Field(int32, 0)
    base_k = Field(int32, 0)
    depth_a1 = Field(int32, 0)  #: how many base tiles of A are in L1 at once
    depth_b1 = Field(int32, 0)
    step_m = Field(int32, 0)
    step_n = Field(int32, 0)
    is_bias = Field(int32, 0)
    trans_length = Field(int32, 0)
    iterate_order = Field(int32, 0)  #: 0 goes down C first, and 1 goes across
    share_mode = Field(int32, 0)
    share_l1_size = Field(int32, 0)
    share_l0c_size = Field(int32, 0)
    share_ub_size = Field(int32, 0)
    batch_m = Field(int32, 0)
    batch_n = Field(int32, 0)
    single_batch_m = Field(int32, 0)
    single_batch_n = Field(int32, 0)
    step_k_a = Field(int32, 0)  #: how many base tiles along K one load into L1 takes
    step_k_b = Field(int32, 0)
    depth_a_l1_cache_ub = Field(int32, 0)
    depth_b_l1_cache_ub = Field(int32, 0)
    db_l0a = Field(int32, 0)  #: 2 for double buffering, or 1
    db_l0b = Field(int32, 0)
    db_l0c = Field(int32, 0)
    a_layout_info_b = Field(int32, 0)
    a_layout_info_s = Field(int32, 0)
    a_layout_info_n = Field(int32, 0)
    a_layout_info_g = Field(int32, 0)
    a_layout_info_d = Field(int32, 0)
    b_layout_info_b = Field(int32, 0)
    b_layout_info_s = Field(int32, 0)
    b_layout_info_n = Field(int32, 0)
    b_layout_info_g = Field(int32, 0)
    b_layout_info_d = Field(int32, 0)
    c_layout_info_b = Field(int32, 0)
    c_layout_info_s1 = Field(int32, 0)
    c_layout_info_n = Field(int32, 0)
    c_layout_info_g = Field(int32, 0)
    c_layout_info_s2 = Field(int32, 0)
    batch_num = Field(int32, 0)
    mx_type_para = Field(int32, 0)
