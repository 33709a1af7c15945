// The bugs of lesson 12, in C++. Each kernel takes (x, z, n), as the lesson's own does.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;

constexpr int TILE = 2048;

template <class T>
__aicore__ inline GlobalTensor<T> InGm(__gm__ T *address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

template <class T>
__aicore__ inline LocalTensor<T> InUb(int first, int length) {
    return LocalTensor<T>(TPosition::VECCALC, first * sizeof(T), length);
}

template <HardEvent event>
__aicore__ inline void HandOver() {
    SetFlag<event>(0);
    WaitFlag<event>(0);
}

__global__ __aicore__ void crop(__gm__ half *x, __gm__ half *z, int n) {
    auto row = InUb<half>(0, 128);
    DataCopy(row, InGm(x + GetBlockIdx() * 128), 128);
    HandOver<HardEvent::MTE2_MTE3>();
    DataCopy(InGm(z + GetBlockIdx() * n), row, n);
}

__global__ __aicore__ void drop_first(__gm__ float *x, __gm__ float *z, int n) {
    auto row = InUb<float>(0, 128);
    DataCopyPad(row, InGm(x), {1, 4 * (n + 64), 0, 0, 0}, DataCopyPadExtParams<float>());
    HandOver<HardEvent::MTE2_MTE3>();
    DataCopy(InGm(z), row[n], 64);
}

__global__ __aicore__ void add_one(__gm__ float *x, __gm__ float *z, int n) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> loaded;
    TBuf<TPosition::VECCALC> spare;
    pipe.InitBuffer(loaded, 2, 128);
    pipe.InitBuffer(spare, 1024);
    LocalTensor<float> row = loaded.AllocTensor<float>(), ones = spare.Get<float>();
    DataCopy(row, InGm(x), n);
    loaded.EnQue(row);
    row = loaded.DeQue<float>();
    Duplicate(ones, 1.0f, n);
    PipeBarrier<PIPE_V>();
    Add(ones[128], row, ones, n);
    loaded.FreeTensor(row);
    HandOver<HardEvent::V_MTE3>();
    DataCopy(InGm(z), ones[128], n);
}

__global__ __aicore__ void add_rows(__gm__ float *x, __gm__ float *z, int n) {
    int tile = min(n, 16384);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> rows[2];
    TQue<TPosition::VECOUT, 1> sums;
    for (auto &queue : rows) pipe.InitBuffer(queue, 2, 4 * tile);
    pipe.InitBuffer(sums, 2, 4 * tile);
    for (int start = 0; start < n; start += tile) {
        for (int i = 0; i < 2; i++) {
            auto part = rows[i].AllocTensor<float>();
            DataCopy(part, InGm(x + i * n)[start], tile);
            rows[i].EnQue(part);
        }
        auto a = rows[0].DeQue<float>(), b = rows[1].DeQue<float>();
        auto total = sums.AllocTensor<float>();
        Add(total, a, b, tile);
        sums.EnQue(total);
        rows[0].FreeTensor(a);
        rows[1].FreeTensor(b);
        total = sums.DeQue<float>();
        DataCopy(InGm(z)[start], total, tile);
        sums.FreeTensor(total);
    }
}

__global__ __aicore__ void row_sum(__gm__ float *x, __gm__ float *z, int n) {
    auto row = InUb<float>(0, 128), total = InUb<float>(128, 8), work = InUb<float>(136, 8);
    DataCopyPad(row, InGm(x), {1, 4 * n, 0, 0, 0}, DataCopyPadExtParams<float>());
    HandOver<HardEvent::MTE2_V>();
    ReduceSum(total, row, work, 128);
    HandOver<HardEvent::V_MTE3>();
    DataCopyPad(InGm(z), total, {1, 4, 0, 0, 0});
}

__global__ __aicore__ void row_max(__gm__ float *x, __gm__ float *z, int n) {
    auto row = InUb<float>(0, 128), best = InUb<float>(128, 8), work = InUb<float>(136, 8);
    int extra = AlignUp(n, 8) - n;
    DataCopyPad(row, InGm(x), {1, 4 * n, 0, 0, 0}, DataCopyPadExtParams<float>(true, 0, extra, 0));
    HandOver<HardEvent::MTE2_V>();
    ReduceMax(best, row, work, n + extra);
    HandOver<HardEvent::V_MTE3>();
    DataCopyPad(InGm(z), best, {1, 4, 0, 0, 0});
}

__global__ __aicore__ void balance(__gm__ half *x, __gm__ float *z, int n) {
    auto entries = InUb<half>(0, 256), total = InUb<half>(256, 16), work = InUb<half>(272, 16);
    auto wide = InUb<float>(256, 256);
    DataCopy(entries, InGm(x), n);
    HandOver<HardEvent::MTE2_V>();
    ReduceSum(total, entries, work, n);
    Cast(wide, total, RoundMode::CAST_NONE, 1);
    HandOver<HardEvent::V_MTE3>();
    DataCopyPad(InGm(z), wide, {1, 4, 0, 0, 0});
}

__global__ __aicore__ void relay(__gm__ float *x, __gm__ float *z, int n) {
    for (int i = 0; i < n; i++) {
        auto held = InUb<float>(i % 2 * TILE, TILE);
        WaitFlag<HardEvent::MTE3_MTE2>(i % 2);
        DataCopy(held, InGm(x)[i * TILE], TILE);
        HandOver<HardEvent::MTE2_MTE3>();
        DataCopy(InGm(z)[i * TILE], held, TILE);
        SetFlag<HardEvent::MTE3_MTE2>(i % 2);
    }
    for (int slot = 0; slot < 2; slot++) WaitFlag<HardEvent::MTE3_MTE2>(slot);
}

__global__ __aicore__ void sum_tiles(__gm__ float *x, __gm__ float *z, int n) {
    LocalTensor<float> ping(TPosition::VECCALC, 0, TILE);
    LocalTensor<float> pong(TPosition::VECCALC, 4 * TILE, TILE);
    auto total = InUb<float>(2 * TILE, TILE);
    Duplicate(total, 0.0f, TILE);
    for (int i = 0; i < n; i++) {
        auto held = i % 2 ? pong : ping;
        DataCopy(held, InGm(x)[i * TILE], TILE);
        HandOver<HardEvent::MTE2_V>();
        PipeBarrier<PIPE_V>();
        Add(total, total, held, TILE);
    }
    HandOver<HardEvent::V_MTE3>();
    DataCopy(InGm(z), total, TILE);
}

__global__ __aicore__ void negate(__gm__ float *x, __gm__ float *z, int n) {
    auto held = InUb<float>(0, TILE);
    SetFlag<HardEvent::MTE3_MTE2>(0);
    for (int i = 0; i < n; i++) {
        WaitFlag<HardEvent::MTE3_MTE2>(0);
        DataCopy(held, InGm(x)[i * TILE], TILE);
        HandOver<HardEvent::MTE2_V>();
        Muls(held, held, -1.0f, TILE);
        HandOver<HardEvent::V_MTE3>();
        DataCopy(InGm(z)[i * TILE], held, TILE);
        SetFlag<HardEvent::MTE3_MTE2>(0);
    }
    PipeBarrier<PIPE_ALL>();
}

__global__ __aicore__ void square(__gm__ float *x, __gm__ float *z, int n) {
    for (int i = 0; i < n; i++) {
        auto held = InUb<float>(i % 2 * TILE, TILE);
        DataCopy(held, InGm(x)[i * TILE], TILE);
        PipeBarrier<PIPE_ALL>();
        Mul(held, held, held, TILE);
        PipeBarrier<PIPE_ALL>();
        DataCopy(InGm(z)[i * TILE], held, TILE);
        PipeBarrier<PIPE_ALL>();
    }
}

__global__ __aicore__ void normalise(__gm__ float *x, __gm__ float *z, int n) {
    auto row = InUb<float>(0, 128), peak = InUb<float>(128, 8), work = InUb<float>(136, 8);
    DataCopy(row, InGm(x), n);
    HandOver<HardEvent::MTE2_V>();
    ReduceMax(peak, row, work, n);
    PipeBarrier<PIPE_V>();
    Muls(row, row, 1 / peak.GetValue(0), n);
    HandOver<HardEvent::V_MTE3>();
    DataCopy(InGm(z), row, n);
}

__global__ __aicore__ void smooth(__gm__ float *x, __gm__ float *z, int n) {
    auto counts = InUb<float>(0, 64), seen = InUb<float>(64, 64);
    Duplicate(counts, 1.0f, 64);
    if (n > 0) {
        DataCopy(seen, InGm(x), n);
        HandOver<HardEvent::MTE2_V>();
        PipeBarrier<PIPE_V>();
        Add(counts, counts, seen, n);
        PipeBarrier<PIPE_V>();
    }
    Muls(counts, counts, 0.5f, 64);
    HandOver<HardEvent::V_MTE3>();
    DataCopy(InGm(z), counts, 64);
}

// In C++ this bug is usually written with plain pointers.
__global__ __aicore__ void tally(__gm__ int32_t *x, __gm__ int32_t *z, int n) {
    z[GetBlockIdx()] = x[GetBlockIdx()] + 1;
}

__global__ __cube__ void gram(__gm__ half *x, __gm__ float *z, int n) {
    LocalTensor<half> left(TPosition::A2, 0, 64 * 16), right(TPosition::B2, 0, 64 * 16);
    LocalTensor<float> total(TPosition::CO1, 0, 64 * 64);
    for (int i = 0; i < n; i++) {
        LocalTensor<half> held(TPosition::A1, i % 2 * 2048, 64 * 16);
        if (i >= 2) WaitFlag<HardEvent::MTE1_MTE2>(i % 2);
        DataCopy(held, InGm(x)[16 * i], Nd2NzParams(1, 64, 16, 0, 16 * n, 64, 1, 0));
        HandOver<HardEvent::MTE2_MTE1>();
        LoadData(left, held, LoadData2DParams(0, 4, 1, 0, 0, false, 0));
        LoadData(right, held, LoadData2DParams(0, 4, 1, 0, 0, false, 0));
        if (i + 2 < n) SetFlag<HardEvent::MTE1_MTE2>(i % 2);
        HandOver<HardEvent::MTE1_M>();
        Mmad(total, left, right, MmadParams(64, 64, 16, 0, false, i == 0));
    }
    HandOver<HardEvent::M_FIX>();
    Fixpipe(InGm(z), total, FixpipeParamsV220(64, 64, 64, 64, false));
}

__global__ __cube__ void gram_in_pieces(__gm__ half *x, __gm__ float *z, int n) {
    LocalTensor<half> held(TPosition::A1, 0, 64 * 64);
    LocalTensor<half> left(TPosition::A2, 0, 64 * 64), right(TPosition::B2, 0, 64 * 64);
    LocalTensor<float> total(TPosition::CO1, 0, 64 * 64);
    int rows = 64 / n;
    for (int top = 0; top < 64; top += rows)
        DataCopy(held[top * 64], InGm(x)[top * 64], Nd2NzParams(1, rows, 64, 0, 64, rows, 1, 0));
    HandOver<HardEvent::MTE2_MTE1>();
    for (int band = 0; band < 4; band++)
        LoadData(left[band * 16 * 64], held, LoadData2DParams(band, 4, 4, 0, 0, false, 0));
    LoadData(right, held, LoadData2DParams(0, 16, 1, 0, 0, false, 0));
    HandOver<HardEvent::MTE1_M>();
    Mmad(total, left, right, {64, 64, 64, 0, false, true});
    HandOver<HardEvent::M_FIX>();
    Fixpipe<float, float, CFG_ROW_MAJOR>(InGm(z), total, {64, 64, 64, 64, false});
}

__global__ __aicore__ void stream(__gm__ half *x, __gm__ float *z, __gm__ float *slots, int n) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    if ASCEND_IS_AIC {
        using Halves = MatmulType<TPosition::GM, CubeFormat::ND, half, true>;
        using Floats = MatmulType<TPosition::GM, CubeFormat::ND, float>;
        TPipe pipe;
        MatmulImpl<Halves, Halves, Floats> product;
        TCubeTiling tiling;
        tiling.M = tiling.N = tiling.Ka = tiling.Kb = 16;
        product.Init(&tiling, &pipe);
        for (int i = 0; i < n; i++) {
            product.SetTensorA(InGm(x)[256 * i], false);
            product.SetTensorB(InGm(x)[256 * i], true);
            product.IterateAll(InGm(slots)[256 * (i % 2)]);
            CrossCoreSetFlag<2, PIPE_FIX>(0);
        }
        product.End();
    } else {
        auto held = InUb<float>(0, 128);
        int part = 128 * GetSubBlockIdx();
        for (int i = 0; i < n; i++) {
            CrossCoreWaitFlag(0);
            DataCopy(held, InGm(slots)[256 * (i % 2) + part], 128);
            HandOver<HardEvent::MTE2_MTE3>();
            DataCopy(InGm(z)[256 * i + part], held, 128);
            HandOver<HardEvent::MTE3_MTE2>();
        }
    }
}
