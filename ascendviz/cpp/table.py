"""Where Ascend C++ does not follow from Python by the rules in `ascendviz.cpp.derive`.

By those rules ``asc.data_copy_pad`` is ``DataCopyPad``, and ``block_len`` is ``blockLen``. Most of
the language needs no row here.
"""

from ascendviz.cpp import matmul_table

#: C++ names. The first is used in messages, and all can be written. ``Class.name`` is a member.
NAMES: dict[str, tuple[str, ...]] = {
    "arith_progression": ("ArithProgression", "Arange"),
    "bitwise_and": ("And",),
    "bitwise_not": ("Not",),
    "bitwise_or": ("Or",),
    "compare_scalar": ("CompareScalar", "Compares"),
    "get_task_ratio": ("GetTaskRation", "GetTaskRatio"),
    "init_global_memory": ("InitGlobalMemory", "Fill"),
    "trans_data_to_5hd": ("TransDataTo5HD",),
    "LoadData2DParams": ("LoadData2DParams", "LoadData2dParams"),
    "PipeID": ("pipe_t",),
    "QuantModes": ("QuantMode_t",),
    "SelMode": ("SELMODE",),
    "TPosition.VECCALC": ("VECCALC", "LCM"),
    "TPipe.alloc_event_id": ("AllocEventID",),
    "TPipe.fetch_event_id": ("FetchEventID",),
    "TPipe.release_event_id": ("ReleaseEventID",),
    "TQueBind.deque": ("DeQue",),
    "TQueBind.enque": ("EnQue",),
    "get_tpipe_ptr": ("GetTPipePtr",),
    "ascend_is_aic": ("ASCEND_IS_AIC",),
    "ascend_is_aiv": ("ASCEND_IS_AIV",),
    "dequant": ("AscendDequant",),
    "quant": ("AscendQuant",),
    "QuantConfig": ("AscendQuantConfig",),
    "rmsnorm": ("RmsNorm",),
    "softmax": ("SoftMax",),
    "SoftmaxTiling": ("SoftMaxTiling",),
    **matmul_table.NAMES,
    "float16": ("half",),
    "bfloat16": ("bfloat16_t",),
    "float32": ("float",),
}

#: Enumerations that are outside the namespace AscendC, and whose members need no prefix.
PLAIN_ENUMS = {"PipeID", "QuantModes", "MemDsbT"}
#: Enumerations that are outside the namespace AscendC, but whose members need their prefix.
GLOBAL_ENUMS = {"CubeFormat"}

#: Calls that can be given two element types, as in ``Cast<float, half>(...)``.
TWO_TYPES = {
    *["add_relu_cast", "axpy", "cast", "compare", "compare_scalar", "mul_add_dst", "select"],
    "sub_relu_cast",
}
#: Calls whose first template argument is the type of this operand, and not of the first.
TYPED_BY = {"compare": "src0"}
#: Operands that may be a tensor or a number.
TENSOR_OR_SCALAR = {"select.src1"}

#: The parameters of a struct's constructors, where they are not simply its fields in order. Braces
#: such as ``{1, length, 0, 0}`` choose between structs by how many values they hold.
CONSTRUCTORS: dict[str, tuple[str, ...]] = {
    "DataCopyParams": ("block_count block_len src_stride dst_stride",),
    "DataCopyExtParams": ("block_count block_len src_stride dst_stride rsv",),
    "FixpipeParamsV220": (
        "n_size m_size src_stride dst_stride relu_en",
        "n_size m_size src_stride dst_stride relu_en quant_pre deq_scalar nd_num src_nd_stride "
        "dst_nd_stride unit_flag",
    ),
}

#: Python's names that get no generated C++: the headers in include/ have them, or C++ has no use
#: for them.
NOT_GENERATED = {
    *["ConstExpr", "DataType", "Field", "GlobalAddress", "Kernel", "KernelType", "Struct"],
    *["StructField", "ceildiv", "jit", "number", "pointer_cast", "range", "static_range"],
    *["broadcast", "dequant", "dump_tensor", "erf", "log", "power", "quant", "rmsnorm", "sigmoid"],
    *["softmax", "softmax_flash_v2", "sum", "tanh"],
    *matmul_table.NOT_GENERATED,
    *["ascend_is_aic", "ascend_is_aiv", "get_tpipe_ptr", "printf"],
    *["GlobalTensor.get_phy_addr", "GlobalTensor.set_global_buffer"],
    *["GlobalTensor.get_value", "GlobalTensor.set_l2_cache_hint", "GlobalTensor.set_value"],
    *["LocalTensor.get_value", "LocalTensor.set_value"],
    *["LocalTensor.get_length", "LocalTensor.get_phy_addr", "LocalTensor.get_size"],
    *["LocalTensor.reinterpret_cast", "LocalTensor.set_buffer_len", "LocalTensor.set_size"],
    *["DataFormat", "LocalTensor.get_shape_info", "LocalTensor.set_shape_info", "ShapeInfo"],
    *["LocalTensorAuto", "array", "get_shape_size", "set_vector_mask", "trans_data_to_5hd"],
    *["MrgSort4Info", "MrgSortSrcList", "concat", "get_acc_val", "get_mrg_sort_result", "mrg_sort"],
}
#: Classes that are written in include/, where they take in their generated methods.
WRITTEN_CLASSES = {"GlobalTensor", "LocalTensor", "TPipe"}

#: The template parameters of classes. They go to ``__init__`` as a call's parameters do, below.
CLASS_TEMPLATES = {
    "TQueBind": "TPosition src, TPosition dst, int32_t depth, auto = 0",
    "TQue": "TPosition pos, int32_t depth, auto = 0",
    "TBuf": "TPosition pos = TPosition::VECCALC",
}

#: Whole declarations, for calls and methods. How one reaches Python:
#:
#: - A parameter, or a template parameter, goes to Python's parameter of the same name. The type
#:   ``T`` goes to ``dtype``.
#: - One that Python lacks must keep its default, or the call is "not modelled". One with no name
#:   has no effect on this chip.
#: - ``const uint32_t shape[dim]`` is a tuple of ``dim`` numbers.
#: - ``uint64_t &count``, with no ``const``, receives what Python returns.
#: - A declaration with a body of its own is used as it stands.
DECLARATIONS: dict[str, tuple[str, ...]] = {
    "set_flag": ("template <HardEvent event> void SetFlag(int64_t eventId)",),
    "wait_flag": ("template <HardEvent event> void WaitFlag(int64_t eventId)",),
    "pipe_barrier": ("template <pipe_t pipe> void PipeBarrier()",),
    "cross_core_set_flag": (
        "template <uint8_t modeId, pipe_t pipe> void CrossCoreSetFlag(int64_t flagId)",
    ),
    "cross_core_wait_flag": (
        "template <uint8_t modeId = 0, pipe_t pipe = PIPE_S> "
        "void CrossCoreWaitFlag(int64_t flagId)",
    ),
    "sync_all": (
        "template <bool isAivOnly = true> void SyncAll()",
        "template <bool isAivOnly = true> "
        "void SyncAll(const Global &gmWorkspace, const Local &ubWorkspace, int64_t usedCores = 0)",
    ),
    "data_sync_barrier": ("template <MemDsbT arg0> void DataSyncBarrier()",),
    "data_cache_clean_and_invalid": (
        "template <class T, CacheLine entireType, DcciDst dcciDst = DcciDst::CACHELINE_OUT> "
        "void DataCacheCleanAndInvalid(const GlobalTensor<T> &dst)",
    ),
    # Each kind of bursts has its own kind of padding, so that braces can stand for either.
    "data_copy_pad": (
        "template <class T> void DataCopyPad(const LocalTensor<T> &dst, const Global &src, "
        "const DataCopyExtParams &dataCopyParams, const DataCopyPadExtParams<T> &padParams)",
        "template <class T> void DataCopyPad(const LocalTensor<T> &dst, const Global &src, "
        "const DataCopyParams &dataCopyParams, const DataCopyPadParams &padParams)",
        "template <class T> void DataCopyPad(const GlobalTensor<T> &dst, const Local &src, "
        "const DataCopyExtParams &dataCopyParams)",
        "template <class T> void DataCopyPad(const GlobalTensor<T> &dst, const Local &src, "
        "const DataCopyParams &dataCopyParams)",
    ),
    "cast_deq": (
        "template <class = void, class = void, bool isVecDeq = true, bool halfBlock = true> "
        "void CastDeq(const Local &dst, const Local &src, int64_t count)",
        "template <class = void, class = void, bool isSetMask = true, bool isVecDeq = true, "
        "bool halfBlock = true> void CastDeq(const Local &dst, const Local &src, Mask mask, "
        "int64_t repeatTimes, const UnaryRepeatParams &repeatParams)",
    ),
    "gather_mask": tuple(
        "template <class = void, class = void> "
        f"void GatherMask(const Local &dst, const Local &src0, {pattern}src1Pattern, "
        "bool reduceMode, int64_t mask, const GatherMaskParams &params, uint64_t &rsvdCnt)"
        for pattern in ("const Local &", "int64_t ")
    ),
    "set_deq_scale": (
        "void SetDeqScale(float scale)",
        "void SetDeqScale(float scale, int64_t offset, bool signMode)",
    ),
    "sort": (
        "template <class, bool isFullSort> void Sort(const Local &dst, const Local &concat, "
        "const Local &index, const Local &tmp, int64_t repeatTime)",
    ),
    "transpose": (
        "template <class = void> void Transpose(const Local &dst, const Local &src)",
        "template <class = void> void Transpose(const Local &dst, const Local &src, "
        "const Local &sharedTmpBuffer, const TransposeParamsExt &params)",
    ),
    "TQueBind.enque": (
        "template <class T> bool EnQue(const LocalTensor<T> &tensor) const",
        "template <TPosition srcUserPos, TPosition dstUserPos, class T> "
        "bool EnQue(const LocalTensor<T> &tensor) const",
    ),
    "TQueBind.deque": (
        "template <class T> LocalTensor<T> DeQue() const",
        "template <TPosition srcUserPos, TPosition dstUserPos, class T> "
        "LocalTensor<T> DeQue() const",
    ),
    **matmul_table.DECLARATIONS,
    "TBuf.get": (
        "template <class T> LocalTensor<T> Get() const",
        "template <class T> LocalTensor<T> Get(int64_t len) const",
    ),
    "TPipe.init_buffer": (
        "bool InitBuffer(const Handle &que, int64_t num, int64_t len) const",
        "bool InitBuffer(const Handle &que, int64_t num) const",
    ),
    "TPipe.fetch_event_id": (
        "TEventID FetchEventID(HardEvent event) const",
        "template <HardEvent event> TEventID FetchEventID() const",
    ),
    "TPipe.alloc_event_id": ("template <HardEvent event> TEventID AllocEventID() const",),
    "TPipe.release_event_id": ("template <HardEvent event> void ReleaseEventID(int64_t id) const",),
}

#: Headers of CANN that add nothing here to kernel_operator.h.
HEADER_ALIASES = ("kernel_tiling/kernel_tiling.h",)
#: Likewise, as a pattern. Each of these costs a build one more run of the preprocessor.
RARER_HEADERS = (
    r"(?:(?:lib|basic_api)/(?:\w+/)*)?kernel_\w+_intf\.h|lib/matmul/\w+\.h"
    r"|(?:adv_api|impl/dav_c220|utils/std)/[\w/]+\.h"
    r"|kernel_(?:common|event|log|macros|tensor|tpipe|type|utils)\.h"
)

#: Pieces of Python that messages show, and that are not a name or a call.
PHRASES = {
    "if asc.ascend_is_aic():": "if ASCEND_IS_AIC",
    "if asc.ascend_is_aiv():": "if ASCEND_IS_AIV",
}
