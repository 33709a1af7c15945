#include "copies.h"

__global__ __vector__ void transpose(__gm__ half *x, __gm__ half *z, int32_t rows, int32_t columns,
                                     int32_t side) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    int32_t pitch = side + 16;  // an odd number of blocks, against bank conflicts
    pipe.InitBuffer(inputs, 2, side * pitch * 2);
    pipe.InitBuffer(outputs, 2, side * pitch * 2);
    // Each repeat moves one block to the right in the source, and 16 rows down in the result.
    TransDataTo5HDParams along(false, false, side / 16, pitch, 1);
    int32_t down = (rows + side - 1) / side, across = (columns + side - 1) / side;
    for (int32_t task = GetBlockIdx(); task < down * across; task += GetBlockNum()) {
        int32_t top = task / across * side, left = task % across * side;
        int32_t height = Smaller(side, rows - top), width = Smaller(side, columns - left);
        auto tile = inputs.AllocTensor<half>();
        Load(tile, x + top * columns + left, height, width, columns, pitch);
        inputs.EnQue(tile);

        tile = inputs.DeQue<half>();
        auto result = outputs.AllocTensor<half>();
        for (int32_t band = 0; band < height; band += 16) {
            LocalTensor<half> sources[16], targets[16];
            for (int32_t i = 0; i < 16; i++) {
                sources[i] = tile[(band + i) * pitch];
                targets[i] = result[i * pitch + band];
            }
            TransDataTo5HD<half>(targets, sources, along);
        }
        inputs.FreeTensor(tile);
        outputs.EnQue(result);

        result = outputs.DeQue<half>();
        Store(z + left * rows + top, result, width, height, rows, pitch);
        outputs.FreeTensor(result);
    }
}
