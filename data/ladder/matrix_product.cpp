#include "product.h"

__global__ __cube__ void matrix_product(__gm__ half *a, __gm__ half *b, __gm__ float *z,
                                        int32_t m, int32_t n, int32_t k, int32_t tileM,
                                        int32_t tileN) {
    TPipe pipe;
    Product product;
    product.Init(pipe);
    int32_t down = (m + tileM - 1) / tileM, across = (n + tileN - 1) / tileN;
    for (int32_t task = GetBlockIdx(); task < down * across; task += GetBlockNum()) {
        int32_t top = task / across * tileM, left = task % across * tileN;
        int32_t height = Smaller(tileM, m - top), width = Smaller(tileN, n - left);
        product.Multiply(a + top * k, b + left, height, width, k, k, n);
        product.WriteOut(z + top * n + left, height, width, n);
    }
}
