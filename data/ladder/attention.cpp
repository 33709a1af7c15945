#include "online.h"
#include "product.h"

// The flags: S is in GM, P is in GM, and P @ V is in GM.
constexpr int32_t SCORED = 0, WEIGHTED = 1, MIXED = 2;
// A head's size; the queries of an AI Core, and of a vector core.
constexpr int32_t HEAD = 64, BAND = 128, PART = 64;
constexpr int32_t ROOM = 65536;  // the elements of each workspace that belong to one AI Core

__aicore__ inline void CubeSide(__gm__ half *q, __gm__ half *kt, __gm__ half *v,
                                __gm__ float *floats, __gm__ half *halves, int32_t queries,
                                int32_t keys, int32_t step) {
    TPipe pipe;
    Product product;
    product.Init(pipe);
    for (int32_t top = GetBlockIdx() * BAND; top < queries; top += GetBlockNum() * BAND) {
        int32_t rows = Smaller(BAND, queries - top);
        for (int32_t left = 0; left < keys; left += step) {
            int32_t width = Smaller(step, keys - left);
            product.Multiply(q + top * HEAD, kt + left, rows, width, HEAD, HEAD, keys);
            product.WriteOut(floats, rows, width, step);
            CrossCoreSetFlag<2, PIPE_FIX>(SCORED);

            CrossCoreWaitFlag(WEIGHTED);
            product.Multiply(halves, v + left * HEAD, rows, HEAD, width, step, HEAD);
            product.WriteOut(floats + BAND * step, rows, HEAD, HEAD);
            CrossCoreSetFlag<2, PIPE_FIX>(MIXED);
        }
    }
}

__aicore__ inline void VectorSide(__gm__ float *z, __gm__ float *floats, __gm__ half *halves,
                                  int32_t queries, int32_t keys, int32_t step) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    TBuf<TPosition::VECCALC> space;
    pipe.InitBuffer(inputs, 1, PART * step * 4);
    pipe.InitBuffer(outputs, 1, PART * step * 2);
    pipe.InitBuffer(space, PART * 168 * 4);
    Floats peak = space.Get<float>(), sums = peak[8 * PART], factor = peak[16 * PART];
    Floats mixed = peak[24 * PART], scratch = peak[88 * PART];
    BinaryRepeatParams withSpread(1, 1, 0, 8, 8, 1);
    int32_t skipped = GetSubBlockIdx() * PART;  // the rows of the other vector core
    for (int32_t band = GetBlockIdx() / 2 * BAND; band < queries; band += GetBlockNum() * BAND) {
        int32_t rows = Smaller(PART, queries - band - skipped);
        Duplicate(peak, -3e38f, 8 * PART);
        Duplicate(sums, 0.0f, 160 * PART);  // and all that follows it
        for (int32_t left = 0; left < keys; left += step) {
            int32_t width = Smaller(step, keys - left);
            CrossCoreWaitFlag(SCORED);
            if (rows > 0) {
                Floats tile = inputs.AllocTensor<float>();
                Load(tile, floats + skipped * step, rows, width, step, step);
                inputs.EnQue(tile);
                tile = inputs.DeQue<float>();
                auto weights = outputs.AllocTensor<half>();
                TakeIn(peak, sums, factor, tile, scratch, rows, width, step);
                Cast(weights, tile, RoundMode::CAST_RINT, rows * step);
                inputs.FreeTensor(tile);
                outputs.EnQue(weights);
                weights = outputs.DeQue<half>();
                Store(halves + skipped * step, weights, rows, width, step, step);
                outputs.FreeTensor(weights);
            }
            CrossCoreSetFlag<2, PIPE_MTE3>(WEIGHTED);

            CrossCoreWaitFlag(MIXED);
            if (rows > 0) {
                Floats tile = inputs.AllocTensor<float>();
                Load(tile, floats + BAND * step + skipped * HEAD, rows, HEAD, HEAD, HEAD);
                inputs.EnQue(tile);
                Mul(mixed, mixed, factor, HEAD, rows, withSpread);
                tile = inputs.DeQue<float>();
                Add(mixed, mixed, tile, rows * HEAD);
                inputs.FreeTensor(tile);
            }
        }
        if (rows > 0) {
            Floats result = outputs.AllocTensor<float>();
            Div(result, mixed, sums, HEAD, rows, withSpread);
            outputs.EnQue(result);
            result = outputs.DeQue<float>();
            Store(z + (band + skipped) * HEAD, result, rows, HEAD, HEAD, HEAD);
            outputs.FreeTensor(result);
        }
    }
}

__global__ __mix__(1, 2) void attention(__gm__ half *q, __gm__ half *kt, __gm__ half *v,
                                        __gm__ float *z, __gm__ float *floats, __gm__ half *halves,
                                        int32_t queries, int32_t keys, int32_t step) {
    if ASCEND_IS_AIC {
        int32_t mine = GetBlockIdx() * ROOM;
        CubeSide(q, kt, v, floats + mine, halves + mine, queries, keys, step);
    } else {
        int32_t mine = GetBlockIdx() / 2 * ROOM;
        VectorSide(z, floats + mine, halves + mine, queries, keys, step);
    }
}
