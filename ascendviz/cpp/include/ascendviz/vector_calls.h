// Vector calls that take arrays or give several results, which no generated declaration can.
#pragma once

namespace AscendC {

// The mask register

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int64_t length) {
    ascendviz::call("set_vector_mask dtype mode", length, ascendviz::Type<T>(), mode);
}
template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
    ascendviz::call("set_vector_mask dtype mode", high, low, ascendviz::Type<T>(), mode);
}

// The library's own helpers, which kernels also call.
struct AscendCUtils {
    template <class T, bool isSetMask = true, class... Number>
    static void SetMask(Number... numbers) {
        if constexpr (isSetMask) SetVectorMask<T>(numbers...);
    }
    template <class T>
    static void SetMaskCount() { AscendC::SetMaskCount(); }
    template <class T>
    static void SetMaskNorm() { AscendC::SetMaskNorm(); }
    static void ResetMask() { AscendC::ResetMask(); }
    static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t itemBytes) { return DEFAULT_C0_SIZE / itemBytes; }
};

// With no type, it gives the bits of a float.
template <class T = int64_t>
T GetAccVal() {
    float sum = ascendviz::call<float>("get_acc_val");
    if constexpr (std::is_integral_v<T>) return __builtin_bit_cast(uint32_t, sum);
    else return sum;
}

// Transposes

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams &params) {
    ascendviz::call("trans_data_to_5hd", dstList, srcList, params);
}
template <class T>
void TransDataTo5HD(const uint64_t *dstList, const uint64_t *srcList,
                    const TransDataTo5HDParams &params) {
    ascendviz::call("@transpose_at", ascendviz::Type<T>(),
                    ascendviz::items(dstList, NCHW_CONV_ADDR_LIST_SIZE),
                    ascendviz::items(srcList, NCHW_CONV_ADDR_LIST_SIZE), params);
}
template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t> &dst, const LocalTensor<uint64_t> &src,
                    const TransDataTo5HDParams &params) {
    uint64_t dstList[NCHW_CONV_ADDR_LIST_SIZE], srcList[NCHW_CONV_ADDR_LIST_SIZE];
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; i++) {
        dstList[i] = dst.GetValue(i);
        srcList[i] = src.GetValue(i);
    }
    TransDataTo5HD<T>(dstList, srcList, params);
}

// Sorting

constexpr int32_t MRG_SORT_ELEMENT_LEN = 4;

template <class T>
struct MrgSortSrcList {
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList() = default;
    MrgSortSrcList(const LocalTensor<T> &src1, const LocalTensor<T> &src2,
                   const LocalTensor<T> &src3, const LocalTensor<T> &src4)
        : src1(src1), src2(src2), src3(src3), src4(src4) {}
    void send() const {
        ascendviz::send_record("MrgSortSrcList", ascendviz::Type<T>(), src1, src2, src3, src4);
    }
};

struct MrgSort4Info {
    int64_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
    bool ifExhaustedSuspension = false;
    int64_t validBit = 0, repeatTimes = 1;

    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t *lengths, bool suspends, int64_t validBit, int64_t repeatTimes)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspends), validBit(validBit), repeatTimes(repeatTimes) {}
    void send() const {
        ascendviz::send_record("MrgSort4Info", elementLengths, ifExhaustedSuspension, validBit,
                               repeatTimes);
    }
};

template <class T>
void MrgSort(const LocalTensor<T> &dst, MrgSortSrcList<T> src, const MrgSort4Info &params) {
    // A list that takes no part need not have any memory.
    if (!(params.validBit & 0b0100)) src.src3 = src.src1;
    if (!(params.validBit & 0b1000)) src.src4 = src.src1;
    ascendviz::call("mrg_sort", dst, src, params);
}

inline void GetMrgSortResult(uint16_t &first, uint16_t &second, uint16_t &third, uint16_t &fourth) {
    uint16_t *counts[] = {&first, &second, &third, &fourth};
    for (int i = 0; i < MRG_SORT_ELEMENT_LEN; i++)
        *counts[i] = ascendviz::call<uint16_t>("@merged_from", i);
}

template <class T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &src, const uint16_t *lengths,
             uint32_t *sortedNum, int64_t validBit, int64_t repeatTime) {
    MrgSort(dst, src, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeatTime));
    for (int i = 0; isExhaustedSuspension && i < MRG_SORT_ELEMENT_LEN; i++)
        sortedNum[i] = ascendviz::call<uint32_t>("@merged_from", i);
}

// This chip sorts the scores where they are.
template <class T>
void Concat(LocalTensor<T> &concat, const LocalTensor<T> &src, const LocalTensor<T> &, int64_t) {
    concat = src;
}

// How many elements of T hold some 8-byte pairs.
template <class T>
constexpr uint32_t GetSortLen(uint32_t pairs) {
    return pairs * (8 / sizeof(T));
}
template <class T>
constexpr uint32_t GetSortOffset(uint32_t pairs) {
    return GetSortLen<T>(pairs);
}

}  // namespace AscendC
