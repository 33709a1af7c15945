"""The rows of `ascendviz.cpp.table` for Matmul. Its classes are in include/ascendviz/matmul.h."""

_SPELLINGS = {
    "TCubeTiling": {
        "m": "M",
        "n": "N",
        "k_a": "Ka",
        "k_b": "Kb",
        "share_l0c_size": "shareL0CSize",
        "step_k_a": "stepKa",
        "step_k_b": "stepKb",
        "depth_a_l1_cache_ub": "depthAL1CacheUB",
        "depth_b_l1_cache_ub": "depthBL1CacheUB",
        **{f"db_l0{matrix}": f"dbL0{matrix.upper()}" for matrix in "abc"},
        **{
            f"{matrix}_layout_info_{axis}": f"{matrix.upper()}LayoutInfo{axis.upper()}"
            for matrix, axes in {"a": "b s n g d", "b": "b s n g d", "c": "b s1 n g s2"}.items()
            for axis in axes.split()
        },
        "batch_num": "BatchNum",
    },
    "MatmulConfig": {
        "en_vec_nd2nz": "enVecND2NZ",
        "do_mte2_preload": "doMTE2Preload",
        "base_mn": "baseMN",
        "single_core_mn": "singleCoreMN",
        "do_ib_share_norm": "doIBShareNorm",
        "do_special_mdl": "doSpecialMDL",
        "enable_ub_reuse": "enableUBReuse",
        "enable_l1_cache_ub": "enableL1CacheUB",
        "is_a2b2_shared": "isA2B2Shared",
        "is_co1_shared": "isCO1Shared",
        "shared_co1_buffer_size": "sharedCO1BufferSize",
        "batch_out_mode": "bmmOutMode",
    },
}

NAMES: dict[str, tuple[str, ...]] = {
    **{
        f"{struct}.{field}": (spelling,)
        for struct, fields in _SPELLINGS.items()
        for field, spelling in fields.items()
    },
    "get_ib_share_norm_config": ("GetIBShareNormConfig",),
    "get_mdl_config": ("GetMDLConfig",),
    "get_mm_config": ("GetMMConfig",),
    "get_special_mdl_config": ("GetSpecialMDLConfig",),
    "init_const_value": ("InitConstValue", "Fill"),
    "MatmulSettings.set_hf32": ("SetHF32",),
    "register_matmul": ("REGIST_MATMUL_OBJ",),
}

#: The presets must be constexpr, and the classes take types as template arguments.
NOT_GENERATED = {
    *["Matmul", "MatmulImpl", "MatmulType", "register_matmul", "InitConstValueParams"],
    *["MatmulBatchParams", "MatmulFuncParams", "MatmulQuantParams", "MatmulShapeParams"],
    *["get_basic_config", "get_ib_share_norm_config", "get_mdl_config", "get_mm_config"],
    *["get_normal_config", "get_special_basic_config", "get_special_mdl_config", "property"],
}

_MMAD = "template <class = void, class = void, class = void, class = void> void Mmad"
_FIXPIPE = (
    "template <class = void, class = void, const FixpipeConfig &config = CFG_ROW_MAJOR> "
    "void Fixpipe"
)
DECLARATIONS: dict[str, tuple[str, ...]] = {
    "mmad": tuple(
        f"{_MMAD}(const Local &dst, const Local &fm, const Local &filter, {bias}"
        f"const MmadParams &params)"
        for bias in ("", "const Local &bias, ")
    ),
    "fixpipe": tuple(
        f"{_FIXPIPE}(const Global &dst, const Local &src, {scales}const FixpipeParamsV220 &params)"
        for scales in ("", "const Local &cbufWorkspace, ")
    ),
    "init_const_value": tuple(
        f"template <class T> void {name}(const LocalTensor<T> &dst, "
        "const InitConstValueParams<Scalar<T>> &params) "
        '{ call("init_const_value", dst, params); }'
        for name in NAMES["init_const_value"]
    ),
}
