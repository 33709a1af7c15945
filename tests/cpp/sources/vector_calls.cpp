// The calls whose C++ form is written by hand. Each kernel works on 512 floats, in place.
#include "kernel_operator.h"
using namespace AscendC;

constexpr int SIZE = 512;

struct Tile {
    TPipe pipe;
    GlobalTensor<float> global;
    LocalTensor<float> x{TPosition::VECIN, 16384, SIZE}, z{TPosition::VECOUT, 32768, SIZE};
    LocalTensor<float> tmp{TPosition::VECCALC, 49152, SIZE};

    Tile(float *data) {
        global.SetGlobalBuffer(data);
        DataCopy(x, global, SIZE);
        Duplicate(z, 0.0f, SIZE);
        PipeBarrier<PIPE_ALL>();
    }
    ~Tile() {
        PipeBarrier<PIPE_ALL>();
        DataCopy(global, z, SIZE);
    }
};

__global__ __aicore__ void masks(__gm__ float *data) {
    Tile t(data);
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(100);
    BlockReduceMax<float, false>(t.z, t.x, 1, MASK_PLACEHOLDER, 1, 1, 8);
    SetMaskNorm();
    AscendCUtils::SetMask<float>(0, 0b101);
    Muls<float, false>(t.z[64], t.x, 2.0f, MASK_PLACEHOLDER, 1, {1, 1, 8, 8});
    ResetMask();
}

__global__ __aicore__ void summed(__gm__ float *data) {
    Tile t(data);
    SetMaskCount();
    SetVectorMask<float, MaskMode::COUNTER>(2);
    ReduceSum<float, false>(t.tmp, t.x, t.tmp, 1);
    SetMaskNorm();
    t.z.SetValue(block_idx, GetAccVal<float>());
    t.z.ReinterpretCast<uint32_t>().SetValue(1, GetAccVal());
}

__global__ __aicore__ void odd_elements(__gm__ float *data) {
    Tile t(data);
    uint64_t count = 0;
    GatherMask(t.z, t.x, 2, true, 70, {1, 1, 0, 0}, count);
    t.z.SetValue(count, -1);
}

__global__ __aicore__ void transposed(__gm__ float *data) {
    Tile t(data);
    uint64_t targets[NCHW_CONV_ADDR_LIST_SIZE], sources[NCHW_CONV_ADDR_LIST_SIZE];
    for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; i++) {
        targets[i] = (uint64_t)t.z.GetPhyAddr() + 32 * i;
        sources[i] = (uint64_t)t.x[32 * i].GetPhyAddr();
    }
    TransDataTo5HD<float>(targets, sources, {false, false, 4, 16, 1});
}

__global__ __aicore__ void sorted(__gm__ float *data) {
    Tile t(data);
    LocalTensor<float> scores, first = t.x[128], second = t.x[256];
    LocalTensor<int32_t> indices = t.x[448].ReinterpretCast<int32_t>();
    ArithProgression(indices, 0, 1, 64);
    Concat(scores, t.x, t.tmp, 4);
    Sort<float, true>(first, scores, indices.ReinterpretCast<uint32_t>(), t.tmp, 2);
    Sort32(second, t.x[64], indices.ReinterpretCast<uint32_t>(), 1);
    MrgSortSrcList<float> lists;
    lists.src1 = first;
    lists.src2 = second;
    uint16_t lengths[4] = {64, 32, 0, 0}, taken[4];
    MrgSort(t.tmp, lists, {lengths, false, 0b11, 1});
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    Extract(t.z, t.z[256].ReinterpretCast<uint32_t>(), t.tmp, (taken[0] + taken[1]) / 32);
}

__global__ __aicore__ void filled(__gm__ float *data) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE);  // another chip's type
    TPipe pipe;
    GlobalTensor<float> global;
    global.SetGlobalBuffer(data);
    InitOutput(global, 500);
    InitGlobalMemory(global[500], 12, 3.0f);
}
