// Correct kernels. test_twins.py has the same ones in Python.
#include "kernel_operator.h"
using namespace AscendC;

struct AddTilingData {
    uint32_t coreLength;
    uint32_t tileLength;
};

template <class T>
class Adder {
public:
    __aicore__ inline void Init(GM_ADDR x, GM_ADDR y, GM_ADDR z, const AddTilingData &tiling) {
        tiling_ = tiling;
        int64_t start = GetBlockIdx() * tiling.coreLength;
        xGm.SetGlobalBuffer((__gm__ T *)x + start, tiling.coreLength);
        yGm.SetGlobalBuffer((__gm__ T *)y + start, tiling.coreLength);
        zGm.SetGlobalBuffer((__gm__ T *)z + start, tiling.coreLength);
        pipe.InitBuffer(inX, 2, tiling.tileLength * sizeof(T));
        pipe.InitBuffer(inY, 2, tiling.tileLength * sizeof(T));
        pipe.InitBuffer(outZ, 2, tiling.tileLength * sizeof(T));
    }

    __aicore__ inline void Process() {
        for (uint32_t start = 0; start < tiling_.coreLength; start += tiling_.tileLength) {
            CopyIn(start);
            Compute();
            CopyOut(start);
        }
    }

private:
    __aicore__ inline void CopyIn(uint32_t start) {
        LocalTensor<T> x = inX.AllocTensor<T>();
        LocalTensor<T> y = inY.AllocTensor<T>();
        DataCopy(x, xGm[start], tiling_.tileLength);
        DataCopy(y, yGm[start], tiling_.tileLength);
        inX.EnQue(x);
        inY.EnQue(y);
    }

    __aicore__ inline void Compute() {
        LocalTensor<T> x = inX.DeQue<T>();
        LocalTensor<T> y = inY.DeQue<T>();
        LocalTensor<T> z = outZ.AllocTensor<T>();
        using Tensor = const LocalTensor<T> &;
        void (*operation)(Tensor, Tensor, Tensor, const int32_t &) = Add;  // as generic kernels do
        operation(z, x, y, tiling_.tileLength);
        outZ.EnQue(z);
        inX.FreeTensor(x);
        inY.FreeTensor(y);
    }

    __aicore__ inline void CopyOut(uint32_t start) {
        LocalTensor<T> z = outZ.DeQue<T>();
        DataCopy(zGm[start], z, tiling_.tileLength);
        outZ.FreeTensor(z);
    }

    AddTilingData tiling_;
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inX, inY;
    TQue<TPosition::VECOUT, 1> outZ;
    GlobalTensor<T> xGm, yGm, zGm;
};

extern "C" __global__ __aicore__ void queued_add(GM_ADDR x, GM_ADDR y, GM_ADDR z, GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    if (TILING_KEY_IS(1)) {
        Adder<float> adder;
        adder.Init(x, y, z, tilingData);
        adder.Process();
    } else if (TILING_KEY_IS(2)) {
        Adder<half> adder;
        adder.Init(x, y, z, tilingData);
        adder.Process();
    }
}

extern "C" __global__ __aicore__ void sets_up_first(GM_ADDR z) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 32);
    Duplicate(buffer.Get<float>(), 1.0f, 8);
    if (TILING_KEY_IS(1)) {
        GlobalTensor<float> zGm;
        zGm.SetGlobalBuffer((__gm__ float*)z);
        PipeBarrier<PIPE_ALL>();
        DataCopy(zGm, buffer.Get<float>(), 8);
    }
}

template <class T>
__global__ __vector__ void add_as(GM_ADDR x, GM_ADDR y, GM_ADDR z, AddTilingData tiling) {
    Adder<T> adder;
    adder.Init(x, y, z, tiling);
    adder.Process();
}

template <class T>
__aicore__ inline GlobalTensor<T> InGm(__gm__ T *address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

template <HardEvent event>
__aicore__ inline void HandOver() {
    SetFlag<event>(EVENT_ID0);
    WaitFlag<event>(EVENT_ID0);
}

// Double buffering with flags set by hand.
__global__ __aicore__ void scale(__gm__ half *x, __gm__ half *z, int32_t tiles, half factor) {
    for (int slot = 0; slot < 2; slot++) SetFlag<HardEvent::MTE3_MTE2>(slot);
    for (int i = 0; i < tiles; i++) {
        LocalTensor<half> held(TPosition::VECCALC, i % 2 * 1024, 512);
        WaitFlag<HardEvent::MTE3_MTE2>(i % 2);
        DataCopy(held, InGm(x)[i * 512], 512);
        HandOver<HardEvent::MTE2_V>();
        Muls(held, held, factor, 512);
        HandOver<HardEvent::V_MTE3>();
        DataCopy(InGm(z)[i * 512], held, {2, 16, 0, 0});
        SetFlag<HardEvent::MTE3_MTE2>(i % 2);
    }
    for (int slot = 0; slot < 2; slot++) wait_flag(PIPE_MTE3, PIPE_MTE2, slot);
}

// Masks of both kinds, strides, a selection, a cast, and scalars.
__global__ __aicore__ void masked(__gm__ float *x, __gm__ half *z, __gm__ float *largest) {
    TPipe pipe;
    TBuf<TPosition::VECCALC> space;
    pipe.InitBuffer(space, 4096);
    auto values = space.Get<float>(256);
    auto chosen = space.GetWithOffset<uint8_t>(32, 1024);
    auto peaks = space.GetWithOffset<float>(8, 1056);
    auto narrow = space.Get<float>()[512].ReinterpretCast<half>();
    DataCopy(values, InGm(x), 256);
    HandOver<HardEvent::MTE2_V>();
    uint64_t evenLanes[2] = {0x5555555555555555, 0};
    Adds<float>(values, values, 1, evenLanes, 4, {1, 1, 8, 8});
    Mul(values, values, values, 10, 2, BinaryRepeatParams(1, 1, 1, 16, 16, 16));
    CompareScalar(chosen, values, 0.5f, CMPMODE::GT, 256);
    Select(values, chosen, values, -1.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 256);
    WholeReduceMax<float>(peaks, values, 64, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
    Cast<half, float>(narrow, values, RoundMode::CAST_RINT, 256);
    HandOver<HardEvent::V_S>();
    InGm(largest)(0) = peaks(3);
    HandOver<HardEvent::V_MTE3>();
    DataCopyPad(InGm(z), narrow, {1, 2 * 250, 0, 0, 0});
}

// The cube core multiplies. Its two vector cores each take half of the product, and clip it.
__global__ __mix__(1, 2) void clipped_gram(__gm__ half *x, __gm__ float *product, __gm__ float *z) {
    if ASCEND_IS_AIC {
        LocalTensor<half> held(TPosition::A1, 0, 256);
        LocalTensor<half> left(TPosition::A2, 0, 256), right(TPosition::B2, 0, 256);
        LocalTensor<float> total(TPosition::CO1, 0, 256);
        DataCopy(held, InGm(x)[256 * GetBlockIdx()], Nd2NzParams{1, 16, 16, 0, 16, 16, 1, 0});
        HandOver<HardEvent::MTE2_MTE1>();
        LoadData2DParams one;
        one.repeatTimes = one.srcStride = 1;
        LoadData(left, held, one);
        LoadData(right, held, one);
        HandOver<HardEvent::MTE1_M>();
        MmadParams sizes;
        sizes.m = sizes.n = sizes.k = 16;
        Mmad(total, left, right, sizes);
        HandOver<HardEvent::M_FIX>();
        Fixpipe(InGm(product)[256 * GetBlockIdx()], total, {16, 16, 16, 16, false});
        CrossCoreSetFlag<2, PIPE_FIX>(3);
    }
    if constexpr (g_coreType == AIV) {
        LocalTensor<float> held(TPosition::VECCALC, 0, 128);
        CrossCoreWaitFlag<2>(3);
        DataCopy(held, InGm(product)[128 * GetBlockIdx()], 128);
        HandOver<HardEvent::MTE2_V>();
        Relu(held, held, 128);
        HandOver<HardEvent::V_MTE3>();
        DataCopy(InGm(z)[128 * GetBlockIdx()], held, 128);
    }
}
