#include "by_rows.h"

__global__ __vector__ void softmax(__gm__ float *x, __gm__ float *z, int32_t rows, int32_t columns,
                                   int32_t height, int32_t pitch) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TBuf<TPosition::VECCALC> space;
    pipe.InitBuffer(inputs, 2, height * pitch * 4);
    pipe.InitBuffer(outputs, 2, height * pitch * 4);
    pipe.InitBuffer(space, height * 80 * 4);
    Floats spread = space.Get<float>(), scratch = spread[8 * height];
    Duplicate(spread, 0.0f, height * 80);  // Brcb reads whole eights
    uint8_t step = pitch / 8;
    for (int32_t top = GetBlockIdx() * height; top < rows; top += GetBlockNum() * height) {
        int32_t count = Smaller(height, rows - top);
        Floats tile = inputs.AllocTensor<float>();
        Load(tile, x + top * columns, count, columns, columns, pitch);
        inputs.EnQue(tile);

        tile = inputs.DeQue<float>();
        Floats result = outputs.AllocTensor<float>();
        RowMax(spread, tile, scratch, count, columns, pitch);
        ExpOfDifference(tile, spread, count, columns, pitch);
        RowSum(spread, tile, scratch, count, columns, pitch);
        for (int32_t left = 0; left < columns; left += 64) {
            int32_t lanes = Smaller(64, columns - left);
            Div(result[left], tile[left], spread, lanes, count, {1, 1, 0, step, step, 1});
        }
        inputs.FreeTensor(tile);
        outputs.EnQue(result);

        result = outputs.DeQue<float>();
        Store(z + top * columns, result, count, columns, columns, pitch);
        outputs.FreeTensor(result);
    }
}
