"""`MatmulConfig` chooses among the forms of Huawei's `Matmul`, and its presets (MatmulConfig.md).

Most of its fields only tune that library's speed. Ours has one form, so they change nothing here.
"""

from typing import Any, NamedTuple

from ascendviz.asc.matmul_enums import (
    BatchMode,
    BatchOutMode,
    IterateMode,
    IterateOrder,
    MatmulConfigMode,
    ScheduleType,
)
from ascendviz.model.findings import BadArgument, NotModelled


class MatmulConfig(NamedTuple):
    """What is fixed about a `Matmul` when the kernel is compiled."""

    do_norm: bool = True
    do_basic_block: bool = False
    do_multi_data_load: bool = False
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0
    intrinsics_check: bool = False  #: allows rows of more than 65,535 elements
    is_n_batch: bool = False
    en_vec_nd2nz: bool = False
    do_special_basic_block: bool = False
    do_mte2_preload: int = 0
    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    step_m: int = 0
    step_n: int = 0
    base_mn: int = 0
    single_core_mn: int = 0
    en_unit_flag: bool = True
    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False
    do_ib_share_norm: bool = False
    do_special_mdl: bool = False
    enable_init: bool = True
    batch_mode: BatchMode | int = BatchMode.BATCH_LESS_THAN_L1.value
    enable_end: bool = True
    enable_get_tensor_c: bool = True
    enable_set_org_shape: bool = True
    enable_set_bias: bool = True
    enable_set_tail: bool = True
    enable_quant_vector: bool = True
    enable_set_define_data: bool = True
    iterate_mode: IterateMode | int = IterateMode.ITERATE_MODE_DEFAULT.value
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    enable_l1_cache_ub: bool = False
    intra_block_part_sum: bool = False
    iterate_order: IterateOrder = IterateOrder.UNDEF
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    enable_double_cache: int = 0
    is_bias_batch: bool = True  #: whether each product of a batch has a bias of its own
    enable_static_pad_zeros: bool = False
    is_partial_output: bool = False
    enable_mix_dual_master: bool = False
    is_a2b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False
    is_co1_shared: bool = False
    shared_co1_buffer_size: int = 64 * 1024
    batch_out_mode: BatchOutMode = BatchOutMode.SINGLE_BATCH


# These change what a product writes, or which core runs the kernel's lines.
_NOT_MODELLED = (
    "intra_block_part_sum",
    "is_partial_output",
    "enable_mix_dual_master",
    "is_enable_channel_split",
)


def checked_config(config: object) -> MatmulConfig:
    if not isinstance(config, MatmulConfig):
        raise BadArgument(f"`matmul_config` must be a MatmulConfig, not {config!r}.")
    for name in _NOT_MODELLED:
        if getattr(config, name):
            raise NotModelled(f"MatmulConfig.{name} is not modelled.")
    return config


def get_normal_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
    is_msg_reuse: bool = True,
    iterate_order: IterateOrder = IterateOrder.ORDER_M,
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT,
    en_unit_flag: bool = True,
) -> MatmulConfig:
    """The default form, which loads L1 one base tile at a time."""
    return MatmulConfig(
        intrinsics_check=intrinsics_limit,
        is_n_batch=batch_loop,
        en_vec_nd2nz=is_vec_nd2_nz,
        batch_mode=bmm_mode,
        enable_reuse=is_msg_reuse,
        iterate_order=iterate_order,
        schedule_type=schedule_type,
        en_unit_flag=en_unit_flag,
    )


def get_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_preload: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
    en_unit_flag: bool = False,
    is_msg_reuse: bool = True,
    enable_ub_reuse: bool = True,
    enable_l1_cache_ub: bool = False,
    enable_mix_dual_master: bool = False,
    enable_kdim_reorder_load: bool = False,
) -> MatmulConfig:
    """The form for large matrices (multi data load), which loads several base tiles at once."""
    return MatmulConfig(
        do_norm=False,
        do_multi_data_load=True,
        intrinsics_check=intrinsics_limit,
        is_n_batch=batch_loop,
        do_mte2_preload=do_mte2_preload,
        en_vec_nd2nz=is_vec_nd2_nz,
        is_per_tensor=is_per_tensor,
        has_anti_quant_offset=has_anti_quant_offset,
        en_unit_flag=en_unit_flag,
        enable_reuse=is_msg_reuse,
        enable_ub_reuse=enable_ub_reuse,
        enable_l1_cache_ub=enable_l1_cache_ub,
        enable_mix_dual_master=enable_mix_dual_master,
        enable_kdim_reorder_load=enable_kdim_reorder_load,
    )


def get_special_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_pre_load: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
) -> MatmulConfig:
    """Like `get_mdl_config`, for a `step_n` of 2."""
    quantising = is_per_tensor, has_anti_quant_offset
    mdl = get_mdl_config(intrinsics_limit, batch_loop, do_mte2_pre_load, is_vec_nd2_nz, *quantising)
    return mdl._replace(do_multi_data_load=False, do_special_mdl=True)


def get_ib_share_norm_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
    is_double_cache: bool = False,
    en_unit_flag: bool = True,
) -> MatmulConfig:
    """The form in which a block's two vector cores can share an operand in L1."""
    normal = get_normal_config(intrinsics_limit, batch_loop, is_vec_nd2_nz, bmm_mode)
    return normal._replace(
        do_norm=False,
        do_ib_share_norm=True,
        enable_double_cache=is_double_cache,
        en_unit_flag=en_unit_flag,
    )


def get_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
) -> MatmulConfig:
    """The form with a fixed base tile, for sizes that it divides."""
    normal = get_normal_config(intrinsics_limit, batch_loop, bmm_mode=bmm_mode)
    return normal._replace(
        do_norm=False, do_basic_block=True, basic_m=basic_m, basic_n=basic_n, basic_k=basic_k
    )


def get_special_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    single_core_m: int,
    single_core_n: int,
    single_core_k: int,
    step_m: int,
    step_n: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
) -> MatmulConfig:
    """Like `get_basic_config`, and a core's part is fixed too."""
    basic = get_basic_config(basic_m, basic_n, basic_k, intrinsics_limit, batch_loop, bmm_mode)
    return basic._replace(
        do_basic_block=False,
        do_special_basic_block=True,
        single_core_m=single_core_m,
        single_core_n=single_core_n,
        single_core_k=single_core_k,
        step_m=step_m,
        step_n=step_n,
    )


class MatmulShapeParams(NamedTuple):
    """Fixed sizes, for `get_mm_config`."""

    single_core_m: int = 0
    single_core_n: int = 0
    single_core_k: int = 0
    basic_m: int = 0
    basic_n: int = 0
    basic_k: int = 0


class MatmulQuantParams(NamedTuple):
    """How an 8-bit B is scaled, for `get_mm_config`."""

    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False


class MatmulBatchParams(NamedTuple):
    """The options for batches, for `get_mm_config`."""

    is_b_batch: bool = False
    batch_mode: BatchMode | int = BatchMode.BATCH_LESS_THAN_L1.value
    is_bias_batch: bool = False


class MatmulFuncParams(NamedTuple):
    """The other options, for `get_mm_config`."""

    intrinsics_limit: bool = False
    en_vec_nd2_nz: bool = False
    enable_double_cache: bool = False
    enable_l1_cache: bool = False
    do_mte2_pre_load: int = 0
    iterate_order: IterateOrder | int = 0
    schedule_type: ScheduleType | int = 0
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    is_partial_output: bool = False
    is_a2_b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False


ConfigPart = MatmulShapeParams | MatmulQuantParams | MatmulBatchParams | MatmulFuncParams
_FIELD_OF = {
    "is_b_batch": "is_n_batch",
    "intrinsics_limit": "intrinsics_check",
    "en_vec_nd2_nz": "en_vec_nd2nz",
    "enable_l1_cache": "enable_l1_cache_ub",
    "do_mte2_pre_load": "do_mte2_preload",
    "is_a2_b2_shared": "is_a2b2_shared",
}
_PRESETS = {
    MatmulConfigMode.CONFIG_NORM: get_normal_config(),
    MatmulConfigMode.CONFIG_MDL: get_mdl_config(),
    MatmulConfigMode.CONFIG_SPECIALMDL: get_special_mdl_config(),
    MatmulConfigMode.CONFIG_IBSHARE: get_ib_share_norm_config(),
}


def get_mm_config(*args: MatmulConfigMode | ConfigPart) -> MatmulConfig:
    """The preset of a `MatmulConfigMode`, changed by any of the four kinds of parameters."""
    config = get_normal_config()
    changes: dict[str, Any] = {}
    for part in args:
        if isinstance(part, MatmulConfigMode):
            config = _PRESETS[part]
        else:
            changes |= {_FIELD_OF.get(name, name): value for name, value in part._asdict().items()}
    return config._replace(**changes)
