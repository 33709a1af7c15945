// Each C++ form of the library functions, on 8 rows of 32. `form` chooses one.
#include "kernel_operator.h"
using namespace AscendC;

constexpr SoftmaxConfig FIXED_SHAPE = {false, 8, 32};

__global__ __aicore__ void library(__gm__ float *xGm, __gm__ float *zGm, int form) {
    TPipe pipe;
    TBuf<> memory;
    pipe.InitBuffer(memory, 16384);
    LocalTensor<float> x = memory.Get<float>(), z = x[256], y = x[512], w = x[768];
    LocalTensor<float> sums = x[1024], maxes = x[1088], factors = x[1152], unset;
    LocalTensor<uint8_t> temp = x[2048].ReinterpretCast<uint8_t>();
    LocalTensor<float> guard = x[2560];  // just past the temporary buffer's new end
    temp.SetSize(2048);
    x.SetSize(256);
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer(xGm);
    out.SetGlobalBuffer(zGm);
    DataCopy(x, in, 256);
    Duplicate(z, 0.0f, 256);
    Duplicate(guard, 0.0f, 256);
    PipeBarrier<PIPE_ALL>();

    uint32_t whole[] = {8, 32}, row[] = {1, 32}, column[] = {8, 1};
    SoftMaxShapeInfo shape{8, 32, 8, 32};
    SoftMaxTiling tiling = SoftMaxFlashV2TilingFunc(shape, 4, 4, temp.GetSize());
    RmsNormTiling rms;
    rms.bLength = 2, rms.sLength = 4, rms.hLength = rms.originalHLength = 32;
    rms.reciprocalOfHLength = 1.0f / 32;
    auto bytes = w.ReinterpretCast<int8_t>();
    auto halves = y.ReinterpretCast<half>();
    auto integers = w.ReinterpretCast<int32_t>();
    switch (form) {
        case 0: Sigmoid(z, x); break;
        case 1: Tanh<float, false>(z, x, temp); break;
        case 2: Erf(z, x, temp, 256); break;
        case 3: Log(z, x, 256); break;
        case 4: Power(z, x, x); break;
        case 5: Power<float, false>(z, x, 2, temp); break;
        case 6: Power(z, 2.0f, x, temp, 256); break;
        case 7: Sum(z, x, {8, 32, 30}); break;
        case 8: BroadCast<float, 2, 0>(z, x, whole, row); break;
        case 9: Broadcast<float, 2, 1>(z, x, whole, column, temp); break;
        case 10: SoftMax<float, true, false>(z, x, temp, tiling, shape); break;
        case 11: SoftMax<float, false, false, FIXED_SHAPE>(z, x, tiling); break;
        case 12:
            x.SetShapeInfo(ShapeInfo(2, whole));
            SoftMax(y, z, maxes, x, tiling);
            break;
        case 13:
            SoftmaxFlashV2<float>(y, z, maxes, x, unset, unset, unset, tiling, shape);
            SoftmaxFlashV2<float, true>(y, z, maxes, x, factors, z, maxes, temp, tiling, shape);
            break;
        case 14: RmsNorm(z, x, x, temp, 0.5f, rms); break;
        case 15: AscendQuant(bytes, x, temp, 8.0f, 1.0f); break;
        case 16: AscendQuant(bytes, x, x, 1.0f, 32, 256); break;
        case 17: AscendQuant(bytes, x, temp, x, x); break;
        case 18:
        case 19:
            Cast(integers, x, RoundMode::CAST_FLOOR, 256);
            if (form == 18) AscendDequant(z, integers, x, temp, {8, 32, 32});
            else AscendDequant(z, integers, 0.5f, {1, 256, 256});
            break;
        default: {
            uint32_t small[] = {2, 2};
            DumpTensor(x, 7, 4, ShapeInfo(2, small));
            DumpTensor(in[1], 8, 1);
        }
    }
    if (form >= 15 && form <= 17) {
        Cast(halves, bytes, RoundMode::CAST_NONE, 256);
        Cast(z, halves, RoundMode::CAST_NONE, 256);
    }
    Add(z, z, guard, 256);
    PipeBarrier<PIPE_ALL>();
    DataCopy(out, z, 256);
}
