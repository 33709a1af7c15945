// The host's classes that make a TCubeTiling: handles to ascendviz.asc.adv.host_tiling.
#pragma once
#include "kernel_operator.h"
#include "tiling/platform/platform_ascendc.h"

ASCENDVIZ_BEGIN_UNWATCHED
namespace matmul_tiling {

enum class TPosition { GM = 0, VECIN = 9, VECOUT = 10, VECCALC = 11, LCM = VECCALC };
enum class CubeFormat { ND, NZ };
// Its other members are macros, and ascendviz.cpp.source mends `DataType::DT_FLOAT` afterwards.
enum class DataType { DT_BFLOAT16 = DT_BF16 };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType { NORMAL, HF32 };
enum class DequantType { SCALAR, TENSOR };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };

class MatmulApiTilingBase {
public:
    int32_t SetAType(TPosition pos, CubeFormat format, DataType type, bool isTrans = false) {
        return ask("set_a_type", pos, format, type, isTrans);
    }
    int32_t SetBType(TPosition pos, CubeFormat format, DataType type, bool isTrans = false) {
        return ask("set_b_type", pos, format, type, isTrans);
    }
    int32_t SetCType(TPosition pos, CubeFormat format, DataType type) {
        return ask("set_c_type", pos, format, type);
    }
    int32_t SetBiasType(TPosition pos, CubeFormat format, DataType type) {
        return ask("set_bias_type", pos, format, type);
    }
    int32_t EnableBias(bool isOn = false) { return ask("enable_bias", isOn); }
    int32_t SetBias(bool isOn = false) { return EnableBias(isOn); }
    int32_t SetShape(int m, int n, int k) { return ask("set_shape", m, n, k); }
    int32_t SetOrgShape(int m, int n, int k) { return ask("set_org_shape", m, n, k); }
    int32_t SetOrgShape(int m, int n, int ka, int kb) { return ask("set_org_shape", m, n, ka, kb); }
    int32_t SetFixSplit(int m = -1, int n = -1, int k = -1) { return ask("set_fix_split", m, n, k); }
    int32_t SetSplitRange(int maxM = -1, int maxN = -1, int maxK = -1, int minM = -1,
                          int minN = -1, int minK = -1) {
        return ask("set_split_range", maxM, maxN, maxK, minM, minN, minK);
    }
    int32_t SetBufferSpace(int l1 = -1, int l0c = -1, int ub = -1, int bt = -1) {
        return ask("set_buffer_space", l1, l0c, ub, bt);
    }
    int32_t SetTraverse(MatrixTraverse order) { return ask("set_traverse", order); }
    void SetMatmulConfigParams(int type = 1, bool enableL1CacheUB = false,
                               ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                               MatrixTraverse order = MatrixTraverse::NOSET,
                               bool enVecND2NZ = false) {
        ask("set_matmul_config_params", type, enableL1CacheUB, schedule, order, enVecND2NZ);
    }
    int32_t SetDequantType(DequantType type) { return ask("set_dequant_type", type); }
    int32_t SetMadType(MatrixMadType type) { return ask("set_mad_type", type); }
    int32_t SetALayout(int b, int s, int n, int g, int d) { return ask("set_a_layout", b, s, n, g, d); }
    int32_t SetBLayout(int b, int s, int n, int g, int d) { return ask("set_b_layout", b, s, n, g, d); }
    int32_t SetCLayout(int b, int s, int n, int g, int d) { return ask("set_c_layout", b, s, n, g, d); }
    int32_t SetBatchNum(int batch) { return ask("set_batch_num", batch); }
    int32_t SetBatchInfoForNormal(int batchA, int batchB, int m, int n, int k) {
        return ask("set_batch_info_for_normal", batchA, batchB, m, n, k);
    }
    int64_t GetTiling(AscendC::TCubeTiling &tiling) {
        return ascendviz::call<int64_t>("@get_matmul_tiling", number, (void *)&tiling);
    }
    int32_t GetBaseM() const { return ask("get_base_m"); }
    int32_t GetBaseN() const { return ask("get_base_n"); }
    int32_t GetBaseK() const { return ask("get_base_k"); }

protected:
    explicit MatmulApiTilingBase(const char *python_class)
        : number(ascendviz::call<int64_t>("@new_matmul_tiling", python_class)) {}

    int32_t ask(const char *method, auto... arguments) const { return item(0, method, arguments...); }

    // One of the numbers that a method returns.
    int32_t item(int index, const char *method, auto... arguments) const {
        return ascendviz::call<int32_t>("@matmul_tiling", number, index, method, arguments...);
    }

    int32_t ask_for(const char *method, auto &...results) const {
        int index = 0;
        ((results = item(index++, method)), ...);
        return 0;
    }

private:
    int64_t number;
};

struct MatmulApiTiling : MatmulApiTilingBase {
    MatmulApiTiling(const platform_ascendc::PlatformAscendC & = {})
        : MatmulApiTilingBase("MatmulApiTiling") {}
};

struct BatchMatmulTiling : MatmulApiTilingBase {
    BatchMatmulTiling(const platform_ascendc::PlatformAscendC & = {})
        : MatmulApiTilingBase("BatchMatmulTiling") {}

    int32_t GetCoreNum(int32_t &all, int32_t &m, int32_t &n, int32_t &batch) {
        return ask_for("get_core_num", all, m, n, batch);
    }
};

struct MultiCoreMatmulTiling : MatmulApiTilingBase {
    MultiCoreMatmulTiling(const platform_ascendc::PlatformAscendC & = {})
        : MatmulApiTilingBase("MultiCoreMatmulTiling") {}

    int32_t SetDim(int cores) { return ask("set_dim", cores); }
    int32_t SetSingleShape(int m = -1, int n = -1, int k = -1) {
        return ask("set_single_shape", m, n, k);
    }
    int32_t SetSingleRange(int maxM = -1, int maxN = -1, int maxK = -1, int minM = -1,
                           int minN = -1, int minK = -1) {
        return ask("set_single_range", maxM, maxN, maxK, minM, minN, minK);
    }
    int32_t SetAlignSplit(int m, int n, int k) { return ask("set_align_split", m, n, k); }
    void EnableMultiCoreSplitK(bool isOn) { ask("enable_multi_core_split_k", isOn); }
    int32_t GetSingleShape(int32_t &m, int32_t &n, int32_t &k) {
        return ask_for("get_single_shape", m, n, k);
    }
    int32_t GetCoreNum(int32_t &all, int32_t &m, int32_t &n) {
        return ask_for("get_core_num", all, m, n);
    }
};

}  // namespace matmul_tiling
ASCENDVIZ_END_UNWATCHED
