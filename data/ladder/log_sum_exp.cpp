#include "online.h"

__global__ __vector__ void log_sum_exp(__gm__ float *x, __gm__ float *z, int32_t rows,
                                       int32_t columns, int32_t height, int32_t width) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TBuf<TPosition::VECCALC> space;
    pipe.InitBuffer(inputs, 2, height * width * 4);
    pipe.InitBuffer(outputs, 1, height * 32);
    pipe.InitBuffer(space, height * 104 * 4);
    Floats peak = space.Get<float>();
    Floats sums = peak[8 * height], factor = peak[16 * height], scratch = peak[24 * height];
    for (int32_t top = GetBlockIdx() * height; top < rows; top += GetBlockNum() * height) {
        int32_t count = Smaller(height, rows - top);
        Duplicate(peak, -3e38f, 8 * height);
        Duplicate(sums, 0.0f, 96 * height);  // and the scratch, since Brcb reads whole eights
        for (int32_t left = 0; left < columns; left += width) {
            int32_t across = Smaller(width, columns - left);
            Floats tile = inputs.AllocTensor<float>();
            Load(tile, x + top * columns + left, count, across, columns, width);
            inputs.EnQue(tile);

            tile = inputs.DeQue<float>();
            TakeIn(peak, sums, factor, tile, scratch, count, across, width);
            inputs.FreeTensor(tile);
        }

        Floats result = outputs.AllocTensor<float>();
        Ln(sums, sums, 8 * count);
        Add(result, peak, sums, 8 * count);
        outputs.EnQue(result);
        result = outputs.DeQue<float>();
        Store(z + top, result, count, 1, 1, 8);  // the first element of each block
        outputs.FreeTensor(result);
    }
}
