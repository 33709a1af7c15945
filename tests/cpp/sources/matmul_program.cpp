// A cube-only product of int8 matrices, whose tiling comes from the host's classes.
#include <cstdio>

#include "kernel_operator.h"
#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
#include "tikicpulib.h"
#include "tiling/tiling_api.h"

constexpr int M = 40, N = 200, K = 70;

__global__ __aicore__ void banded(GM_ADDR a, GM_ADDR b, GM_ADDR c, TCubeTiling tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    using namespace AscendC;
    using Bytes = MatmulType<TPosition::GM, CubeFormat::ND, int8_t>;
    TPipe pipe;
    matmul::Matmul<Bytes, Bytes, MatmulType<TPosition::GM, CubeFormat::ND, int32_t>> product;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &tiling);  // vector cores leave here
    int column = GetBlockIdx() * tiling.singleCoreN;
    GlobalTensor<int8_t> aGm, bGm;
    GlobalTensor<int32_t> cGm;
    aGm.SetGlobalBuffer((__gm__ int8_t *)a);
    bGm.SetGlobalBuffer((__gm__ int8_t *)b + column);
    cGm.SetGlobalBuffer((__gm__ int32_t *)c + column);
    product.SetTail(-1, N - column < tiling.singleCoreN ? N - column : -1);
    product.SetTensorA(aGm);
    product.SetTensorB(bGm);
    product.IterateAll(cGm);
}

int main() {
    using namespace matmul_tiling;
    MultiCoreMatmulTiling planner(*platform_ascendc::PlatformAscendCManager::GetInstance());
    planner.SetAType(TPosition::GM, matmul_tiling::CubeFormat::ND, DataType::DT_INT8);
    planner.SetOrgShape(M, N, K);
    planner.SetDim(3);
    planner.SetSingleShape(M, -1, -1);
    optiling::TCubeTiling tiling;
    int32_t cores, down, across;
    if (planner.GetTiling(tiling) != 0 || planner.GetCoreNum(cores, down, across) != 0) return 2;
    std::printf("%d x %d cores of %d columns\n", down, across, tiling.get_singleCoreN());

    auto *a = (uint8_t *)AscendC::GmAlloc(M * K), *b = (uint8_t *)AscendC::GmAlloc(K * N);
    auto *c = (uint8_t *)AscendC::GmAlloc(M * N * sizeof(int32_t));
    for (int i = 0; i < M * K; i++) a[i] = i % 7;
    for (int i = 0; i < K * N; i++) b[i] = i % 11;
    banded<<<cores, nullptr, nullptr>>>(a, b, c, tiling);
    for (int i = 0; i < M * N; i++) {
        int sum = 0;
        for (int k = 0; k < K; k++) sum += a[i / N * K + k] * b[k * N + i % N];
        if (((int32_t *)c)[i] != sum) return 1;
    }
}
