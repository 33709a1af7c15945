#include "copies.h"

__global__ __vector__ void add(__gm__ float *x, __gm__ float *y, __gm__ float *z, int32_t length,
                               int32_t share, int32_t tile) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, 2, 2 * tile * 4);  // a tile of x, then a tile of y
    pipe.InitBuffer(outputs, 2, tile * 4);
    int32_t first = GetBlockIdx() * share, end = Smaller(first + share, length);
    for (int32_t start = first; start < end; start += tile) {
        int32_t count = Smaller(tile, end - start);
        auto both = inputs.AllocTensor<float>();
        Load(both, x + start, 1, count, count, tile);
        Load(both[tile], y + start, 1, count, count, tile);
        inputs.EnQue(both);

        both = inputs.DeQue<float>();
        auto result = outputs.AllocTensor<float>();
        Add(result, both, both[tile], count);
        inputs.FreeTensor(both);
        outputs.EnQue(result);

        result = outputs.DeQue<float>();
        Store(z + start, result, 1, count, count, tile);
        outputs.FreeTensor(result);
    }
}
