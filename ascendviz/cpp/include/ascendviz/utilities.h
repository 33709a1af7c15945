// Constants, traits and scalar helpers of Ascend C. None of them is an instruction.
#pragma once
#include <string.h>

#define likely(condition) (condition)
#define unlikely(condition) (condition)

// The vendor's CPU debugger checks these too.
#define ASCENDVIZ_CHECK(condition, text) \
    ((condition) ? void() : ascendviz::call("@assertion_failed", static_cast<const char *>(text)))
#define ASSERT(condition) ASCENDVIZ_CHECK(condition, #condition)
#define ASCENDC_ASSERT(condition, ...) ASCENDVIZ_CHECK(condition, #condition)
#define ascendc_assert(condition, ...) ASCENDVIZ_CHECK(condition, #condition)
#ifndef assert
#define assert(condition, ...) ASCENDVIZ_CHECK(condition, #condition)
#endif
#define KERNEL_LOG(...)
#define PRINTF printf

// A framework's numbers for the element types, as in `#if ORIG_DTYPE_X == DT_FLOAT16`.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_BF16 27
#define DT_INT4 29

extern "C" {
int printf(const char *format, ...);
}

// The chip's compiler has these for scalars. A user's own, or std's, is more special and wins.
template <class A, class B>
constexpr auto min(A a, B b) {
    return b < a ? b : a;
}
template <class A, class B>
constexpr auto max(A a, B b) {
    return a < b ? b : a;
}
template <class... None>
float sqrt(float value, None...) {
    return __builtin_sqrtf(value);
}
template <class T, class... None>
constexpr T abs(T value, None...) {
    return value < 0 ? -value : value;
}

namespace AscendC {

using QuePosition = TPosition;
using TEventID = int8_t;
struct int4b_t {  // named by many kernels, in branches for other types
    int8_t bits;
};

// The only layout that Fixpipe writes here is plain rows.
enum class CO2Layout { NZ, ROW_MAJOR };
struct FixpipeConfig {
    CO2Layout format;
    bool operator==(const FixpipeConfig &) const = default;
};
constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ}, CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;  // the values of g_coreType
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t CUBE_MAX_SIZE = 256;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr uint16_t DEFAULT_DATA_COPY_NBURST = 1, DEFAULT_DATA_COPY_STRIDE = 0;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr uint8_t ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
constexpr uint8_t MAX_REPEAT_TIMES = 255;
constexpr uint32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8;
constexpr uint32_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024, TOTAL_L1_SIZE = 512 * 1024;
constexpr uint32_t TOTAL_L0A_SIZE = 64 * 1024, TOTAL_L0B_SIZE = 64 * 1024;
constexpr uint32_t TOTAL_L0C_SIZE = 128 * 1024;
constexpr uint64_t FULL_MASK = ~uint64_t(0);
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};

constexpr int64_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }

inline void Trap() { __builtin_trap(); }

template <class T>
constexpr float ToFloat(const T &value) {
    return float(value);
}
constexpr bfloat16_t ToBfloat16(float value) { return value; }
constexpr float Cast(const bfloat16_t &value) { return value; }  // the newer name of ToFloat

template <class To, class From>
To GetScalarBitcodeValue(From value) {
    To same_bits{};
    __builtin_memcpy(&same_bits, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return same_bits;
}

template <int bit>
int64_t ScalarGetCountOfValue(uint64_t value) {
    return __builtin_popcountll(bit ? value : ~value);
}
template <int bit>
int64_t ScalarGetSFFValue(uint64_t value) {
    return __builtin_ffsll(bit ? value : ~value) - 1;
}
inline int64_t ScalarCountLeadingZero(uint64_t value) { return __builtin_clzg(value, 64); }

template <class A, class B>
using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B>
using Conditional = std::conditional<condition, A, B>;
template <class T>
using PrimT = T;

template <class T, class... Allowed>
constexpr bool SupportType() {
    return (std::is_same_v<T, Allowed> || ...);
}

namespace Std {
using ::max, ::min;
using std::conditional, std::conditional_t, std::enable_if, std::enable_if_t;
using std::false_type, std::integral_constant, std::true_type;
using std::is_base_of, std::is_convertible, std::is_same, std::is_same_v;
using std::is_floating_point, std::is_integral;

template <class...>
constexpr bool always_false_v = false;
}  // namespace Std

}  // namespace AscendC
