#include "product.h"

constexpr int32_t READY = 0, FREE = 4;  // the first flag id of each kind; each slot has its own
constexpr int32_t SIDE = 128;           // of a square tile

__aicore__ inline void MakeTiles(__gm__ half *a, __gm__ half *b, __gm__ float *workspace, int32_t m,
                                 int32_t n, int32_t k, int32_t slots) {
    TPipe pipe;
    Product product;
    product.Init(pipe);
    int32_t block = GetBlockIdx(), blocks = GetBlockNum();
    int32_t across = (n + SIDE - 1) / SIDE, tasks = (m + SIDE - 1) / SIDE * across;
    for (int32_t task = block; task < tasks; task += blocks) {
        int32_t top = task / across * SIDE, left = task % across * SIDE;
        int32_t height = Smaller(SIDE, m - top), width = Smaller(SIDE, n - left);
        int32_t slot = task / blocks % slots;
        product.Multiply(a + top * k, b + left, height, width, k, k, n);
        if (task / blocks >= slots) CrossCoreWaitFlag(FREE + slot);  // every slot starts free
        product.WriteOut(workspace + (4 * block + slot) * SIDE * SIDE, height, width, SIDE);
        CrossCoreSetFlag<2, PIPE_FIX>(READY + slot);
    }
}

__aicore__ inline void GateTiles(__gm__ float *gate, __gm__ float *z, __gm__ float *workspace,
                                 int32_t m, int32_t n, int32_t slots) {
    constexpr int32_t HALF = SIDE * SIDE / 2;
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> outputs;
    pipe.InitBuffer(inputs, 2, 2 * HALF * 4);  // half a tile of the product, then of the gate
    pipe.InitBuffer(outputs, 2, HALF * 4);
    int32_t block = GetBlockIdx() / 2, blocks = GetBlockNum();
    int32_t skipped = GetSubBlockIdx() * SIDE / 2;  // the rows of the other vector core
    int32_t across = (n + SIDE - 1) / SIDE, tasks = (m + SIDE - 1) / SIDE * across;
    for (int32_t task = block; task < tasks; task += blocks) {
        int32_t top = task / across * SIDE + skipped, left = task % across * SIDE;
        int32_t height = Smaller(SIDE / 2, m - top), width = Smaller(SIDE, n - left);
        int32_t slot = task / blocks % slots;
        __gm__ float *mine = workspace + ((4 * block + slot) * SIDE + skipped) * SIDE;
        CrossCoreWaitFlag(READY + slot);
        if (height > 0) {
            auto both = inputs.AllocTensor<float>();
            Load(both, mine, height, width, SIDE, SIDE);
            Load(both[HALF], gate + top * n + left, height, width, n, SIDE);
            inputs.EnQue(both);

            both = inputs.DeQue<float>();
            auto result = outputs.AllocTensor<float>();
            Mul(result, both, both[HALF], height * SIDE);
            inputs.FreeTensor(both);
            outputs.EnQue(result);

            result = outputs.DeQue<float>();
            Store(z + top * n + left, result, height, width, n, SIDE);
            outputs.FreeTensor(result);
        }
        // Set only what will be waited for.
        if (task + slots * blocks < tasks) CrossCoreSetFlag<2, PIPE_MTE2>(FREE + slot);
    }
}

__global__ __mix__(1, 2) void gated_product(__gm__ half *a, __gm__ half *b, __gm__ float *gate,
                                            __gm__ float *z, __gm__ float *workspace, int32_t m,
                                            int32_t n, int32_t k, int32_t slots) {
    if ASCEND_IS_AIC {
        MakeTiles(a, b, workspace, m, n, k, slots);
    } else {
        GateTiles(gate, z, workspace, m, n, slots);
    }
}
