// The library functions, and DumpTensor. They take sizes and shapes that C++ alone knows, so they
// are written here and not generated.
#pragma once

namespace ascendviz {

// A null address reaches Python as None.
inline Address no_tensor() { return nullptr; }

// Python does not know of SetSize, and must not use more of a temporary buffer than that allows.
inline AscendC::LocalTensor<uint8_t> sized(const AscendC::LocalTensor<uint8_t> &buffer) {
    return call<AscendC::LocalTensor<uint8_t>>("@first_elements", buffer, buffer.GetSize());
}

}  // namespace ascendviz

// Defines a function twice, as DEFINE(the buffer for Python, its parameter if there is one).
#define ASCENDVIZ_TEMP const LocalTensor<uint8_t> &sharedTmpBuffer,
#define ASCENDVIZ_BOTH_FORMS(DEFINE)                      \
    DEFINE(ascendviz::sized(sharedTmpBuffer), ASCENDVIZ_TEMP) \
    DEFINE(ascendviz::no_tensor())

namespace AscendC {

#define ASCENDVIZ_UNARY(Name, python)                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int64_t calCount) {       \
        ascendviz::call(python, dst, src, calCount);                                          \
    }                                                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                           \
              const LocalTensor<uint8_t> &sharedTmpBuffer, int64_t calCount) {                \
        ascendviz::call(python, dst, src, calCount, ascendviz::sized(sharedTmpBuffer));       \
    }                                                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src) {                         \
        Name(dst, src, src.GetSize());                                                        \
    }                                                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                           \
              const LocalTensor<uint8_t> &sharedTmpBuffer) {                                  \
        Name(dst, src, sharedTmpBuffer, src.GetSize());                                       \
    }
ASCENDVIZ_UNARY(Erf, "erf")
ASCENDVIZ_UNARY(Log, "log")
ASCENDVIZ_UNARY(Sigmoid, "sigmoid")
ASCENDVIZ_UNARY(Tanh, "tanh")

// `tensor` is the source whose size counts when no count is given.
#define ASCENDVIZ_POWER(Base, Exponent, tensor)                                               \
    template <class T, bool isReuseSource = false>                                            \
    void Power(const LocalTensor<T> &dst, const Base &src0, const Exponent &src1,             \
               int64_t calCount) {                                                            \
        ascendviz::call("power", dst, src0, src1, calCount);                                  \
    }                                                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Power(const LocalTensor<T> &dst, const Base &src0, const Exponent &src1,             \
               const LocalTensor<uint8_t> &sharedTmpBuffer, int64_t calCount) {               \
        ascendviz::call("power", dst, src0, src1, calCount, ascendviz::sized(sharedTmpBuffer)); \
    }                                                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Power(const LocalTensor<T> &dst, const Base &src0, const Exponent &src1) {           \
        Power(dst, src0, src1, tensor.GetSize());                                             \
    }                                                                                         \
    template <class T, bool isReuseSource = false>                                            \
    void Power(const LocalTensor<T> &dst, const Base &src0, const Exponent &src1,             \
               const LocalTensor<uint8_t> &sharedTmpBuffer) {                                 \
        Power(dst, src0, src1, sharedTmpBuffer, tensor.GetSize());                            \
    }
ASCENDVIZ_POWER(LocalTensor<T>, LocalTensor<T>, src0)
ASCENDVIZ_POWER(LocalTensor<T>, ascendviz::Scalar<T>, src0)
ASCENDVIZ_POWER(ascendviz::Scalar<T>, LocalTensor<T>, src1)

#define ASCENDVIZ_SUM(temp, ...)                                                              \
    template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool = false>      \
    void Sum(const LocalTensor<T> &dst, const LocalTensor<T> &src,                            \
             __VA_ARGS__ const SumParams &sumParams) {                                        \
        ascendviz::require(reduceDim == -1, "reduceDim other than -1");                       \
        ascendviz::call("sum", dst, src, sumParams, temp);                                    \
    }
ASCENDVIZ_BOTH_FORMS(ASCENDVIZ_SUM)

#define ASCENDVIZ_RMS_NORM(temp, ...)                                                         \
    template <class T, bool isBasicBlock = false>                                             \
    void RmsNorm(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                 const LocalTensor<T> &gamma, __VA_ARGS__ ascendviz::Scalar<T> epsilon,       \
                 const RmsNormTiling &tiling) {                                               \
        ascendviz::call("rmsnorm", dst, src, gamma, epsilon, tiling, temp);                   \
    }
ASCENDVIZ_BOTH_FORMS(ASCENDVIZ_RMS_NORM)

#define ASCENDVIZ_BROADCAST(Name)                                                             \
    template <class T, int32_t dim, int32_t axis, bool isReuseSource = false>                 \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *dstShape, \
              const uint32_t *srcShape, const auto &...sharedTmpBuffer) {                     \
        ascendviz::call("broadcast", dst, src, ascendviz::items(dstShape, dim),               \
                        ascendviz::items(srcShape, dim), axis,                                \
                        ascendviz::sized(sharedTmpBuffer)...);                                \
    }
ASCENDVIZ_BROADCAST(Broadcast)
ASCENDVIZ_BROADCAST(BroadCast)

template <class T>
void DumpTensor(const LocalTensor<T> &tensor, uint32_t desc, uint32_t dumpSize,
                const ShapeInfo &shapeInfo = {}) {
    ascendviz::call("dump_tensor", tensor, desc, dumpSize, shapeInfo);
}
template <class T>
void DumpTensor(const GlobalTensor<T> &tensor, uint32_t desc, uint32_t dumpSize,
                const ShapeInfo &shapeInfo = {}) {
    ascendviz::call("dump_tensor", tensor, desc, dumpSize, shapeInfo);
}

// Softmax

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};
enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

// The model's softmax reads no tiling, so these give only the shape.
constexpr SoftMaxTiling SoftMaxTilingFunc(uint32_t, const SoftMaxShapeInfo &shape, uint32_t = 0,
                                          bool = false, bool = false) {
    return {int32_t(shape.srcM), int32_t(shape.srcK), int32_t(shape.srcM * shape.srcK)};
}
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo &shape, uint32_t, uint32_t,
                                                 uint32_t, bool = false, bool = false,
                                                 bool = false, bool = false) {
    return SoftMaxTilingFunc(0, shape);
}

}  // namespace AscendC

namespace ascendviz {

// Python's softmax takes the shape from its source's label.
template <class T>
void label_for_softmax(const AscendC::LocalTensor<T> &src, AscendC::SoftMaxShapeInfo given,
                       const AscendC::SoftmaxConfig &config) {
    require(config.mode == AscendC::SoftmaxMode::SOFTMAX_NORMAL, "SOFTMAX_OUTPUT_WITHOUT_BRC");
    if (config.oriSrcM && config.oriSrcK) {
        uint32_t padded = (config.oriSrcK * sizeof(T) + 31) / 32 * 32 / sizeof(T);
        given = {config.oriSrcM, padded, config.oriSrcM, config.oriSrcK};
    }
    uint32_t shape[] = {given.srcM, given.srcK}, original[] = {given.oriSrcM, given.oriSrcK};
    AscendC::ShapeInfo label(2, shape, 2, original, AscendC::DataFormat::ND);
    call(".set_shape_info", src, given.srcM && given.srcK ? label : src.GetShapeInfo());
}

}  // namespace ascendviz

namespace AscendC {

#define ASCENDVIZ_SOFTMAX(temp, ...)                                                          \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false,                 \
              bool isDataFormatNZ = false, const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG> \
    void SoftMax(const LocalTensor<T> &dst, const ascendviz::Local &sum,                      \
                 const ascendviz::Local &max, const LocalTensor<T> &src,                      \
                 __VA_ARGS__ const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}) { \
        ascendviz::label_for_softmax(src, shape, config);                                     \
        ascendviz::call("softmax data_format_nz", dst, sum, max, src, tiling, temp,           \
                        isDataFormatNZ);                                                      \
    }                                                                                         \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false,                 \
              const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG>                              \
    void SoftMax(const LocalTensor<T> &dst, const LocalTensor<T> &src,                        \
                 __VA_ARGS__ const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}) { \
        ascendviz::label_for_softmax(src, shape, config);                                     \
        ascendviz::call("softmax", dst, ascendviz::no_tensor(), ascendviz::no_tensor(), src,  \
                        tiling, temp);                                                        \
    }                                                                                         \
    template <class T, bool isUpdate = false, bool isReuseSource = false,                     \
              bool isBasicBlock = false, bool isDataFormatNZ = false,                         \
              const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG>                              \
    void SoftmaxFlashV2(const LocalTensor<T> &dst, const ascendviz::Local &expSum,            \
                        const ascendviz::Local &max, const LocalTensor<T> &src,               \
                        const ascendviz::Local &expMax, const ascendviz::Local &inExpSum,     \
                        const ascendviz::Local &inMax, __VA_ARGS__ const SoftMaxTiling &tiling, \
                        const SoftMaxShapeInfo &shape = {}) {                                 \
        ascendviz::label_for_softmax(src, shape, config);                                     \
        /* Without an update the last three are not used, and often have no memory. */        \
        ascendviz::call("softmax_flash_v2", dst, expSum, max, src, isUpdate ? expMax : max,   \
                        isUpdate ? inExpSum : max, isUpdate ? inMax : max, tiling, temp,      \
                        isUpdate, isDataFormatNZ);                                            \
    }
ASCENDVIZ_BOTH_FORMS(ASCENDVIZ_SOFTMAX)

// Quantisation

inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;

#define ASCENDVIZ_QUANT_HEAD(...)                                                             \
    template <class T, bool isReuseSource = false,                                            \
              const AscendQuantConfig &config = ASCEND_QUANT_DEFAULT_CFG>                     \
    void AscendQuant(const LocalTensor<int8_t> &dst, const LocalTensor<T> &src, __VA_ARGS__)
// A count of -1 stands for one that is not given.
#define ASCENDVIZ_QUANT_CALL(temp, offsets, scales)                                           \
    ascendviz::call("quant", dst, src, scale, offset, calCount < 0 ? src.GetSize() : calCount, \
                    temp, isReuseSource,                                                      \
                    AscendQuantConfig(config.calcCount, offsets, scales, config.workLocalSize))
#define ASCENDVIZ_QUANT(temp, ...)                                                            \
    ASCENDVIZ_QUANT_HEAD(__VA_ARGS__ float scale, float offset, int64_t calCount = -1) {      \
        ASCENDVIZ_QUANT_CALL(temp, 0, 0);                                                     \
    }                                                                                         \
    ASCENDVIZ_QUANT_HEAD(__VA_ARGS__ const LocalTensor<T> &scale, ascendviz::Scalar<T> offset, \
                         int64_t scaleCount = 0, int64_t calCount = -1) {                     \
        ASCENDVIZ_QUANT_CALL(temp, 0, scaleCount ? scaleCount : scale.GetSize());             \
    }                                                                                         \
    ASCENDVIZ_QUANT_HEAD(__VA_ARGS__ const LocalTensor<T> &scale, const LocalTensor<T> &offset, \
                         int64_t scaleCount = 0, int64_t offsetCount = 0,                     \
                         int64_t calCount = -1) {                                             \
        ASCENDVIZ_QUANT_CALL(temp, offsetCount ? offsetCount : offset.GetSize(),              \
                             scaleCount ? scaleCount : scale.GetSize());                      \
    }
ASCENDVIZ_BOTH_FORMS(ASCENDVIZ_QUANT)

#define ASCENDVIZ_DEQUANT_HEAD(...)                                                           \
    template <class dstT, class scaleT, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW> \
    void AscendDequant(const LocalTensor<dstT> &dst, const LocalTensor<int32_t> &src, __VA_ARGS__)
#define ASCENDVIZ_DEQUANT(temp, ...)                                                          \
    ASCENDVIZ_DEQUANT_HEAD(const LocalTensor<scaleT> &deqScale, __VA_ARGS__ DequantParams params) { \
        ascendviz::call("dequant", dst, src, deqScale, params, temp, mode);                   \
    }                                                                                         \
    ASCENDVIZ_DEQUANT_HEAD(scaleT deqScale, __VA_ARGS__ DequantParams params) {               \
        ascendviz::call("dequant", dst, src, deqScale, params, temp, mode);                   \
    }
ASCENDVIZ_BOTH_FORMS(ASCENDVIZ_DEQUANT)

}  // namespace AscendC
