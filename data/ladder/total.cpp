#include "copies.h"

__global__ __vector__ void total(__gm__ float *x, __gm__ float *z, int32_t length, int32_t tile) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TBuf<TPosition::VECCALC> space;
    pipe.InitBuffer(inputs, 2, tile * 4);
    pipe.InitBuffer(outputs, 1, 32);
    pipe.InitBuffer(space, 2 * tile * 4);
    auto sums = space.Get<float>();
    Duplicate(sums, 0.0f, tile);
    for (int32_t start = GetBlockIdx() * tile; start < length; start += GetBlockNum() * tile) {
        int32_t count = Smaller(tile, length - start);
        auto held = inputs.AllocTensor<float>();
        Load(held, x + start, 1, count, count, tile);
        inputs.EnQue(held);

        held = inputs.DeQue<float>();
        Add(sums, sums, held, count);
        inputs.FreeTensor(held);
    }

    auto result = outputs.AllocTensor<float>();
    ReduceSum(result, sums, sums[tile], tile);
    outputs.EnQue(result);
    result = outputs.DeQue<float>();
    SetAtomicAdd<float>();
    Store(z, result, 1, 1, 1, 8);
    SetAtomicNone();
    outputs.FreeTensor(result);
}
