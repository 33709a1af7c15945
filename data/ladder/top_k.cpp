#include "copies.h"

__global__ __vector__ void top_k(__gm__ float *x, __gm__ int32_t *z, int32_t rows, int32_t columns,
                                 int32_t k, int32_t width) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TBuf<TPosition::VECCALC> space;
    pipe.InitBuffer(inputs, 2, width * 4);
    pipe.InitBuffer(outputs, 2, 64 * 4);
    pipe.InitBuffer(space, 6 * width * 4);
    auto scores = space.Get<float>();
    auto places = scores[width].ReinterpretCast<int32_t>();
    auto pairs = scores[2 * width], scratch = scores[4 * width];
    Duplicate(scores, -3e38f, width);  // what stays past the end of a row sorts last
    CreateVecIndex(places, 0, width);
    GatherMaskParams oddWords(1, (k + 31) / 32, 8, 0);  // a repeat is 32 pairs
    for (int32_t row = GetBlockIdx(); row < rows; row += GetBlockNum()) {
        auto held = inputs.AllocTensor<float>();
        Load(held, x + row * columns, 1, columns, columns, width);
        inputs.EnQue(held);

        held = inputs.DeQue<float>();
        auto result = outputs.AllocTensor<int32_t>();
        Adds(scores, held, 0.0f, columns);
        inputs.FreeTensor(held);
        Sort<float, true>(pairs, scores, places.ReinterpretCast<uint32_t>(), scratch, width / 32);
        uint64_t kept;
        GatherMask(result, pairs.ReinterpretCast<int32_t>(), 2, false, 0, oddWords, kept);
        outputs.EnQue(result);

        result = outputs.DeQue<int32_t>();
        Store(z + row * k, result, 1, k, k, 64);
        outputs.FreeTensor(result);
    }
}
