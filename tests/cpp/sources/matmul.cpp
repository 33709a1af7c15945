// Matmul in a mixed kernel. tests/cpp/test_matmul_twins.py has these kernels in Python.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;
using Halves = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using Floats = MatmulType<TPosition::GM, CubeFormat::ND, float>;
using FloatsInUb = MatmulType<TPosition::VECIN, CubeFormat::ND, float>;

template <class T>
__aicore__ GlobalTensor<T> InGm(__gm__ T *address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

// Each vector core takes a band of rows. It declares no type.
__global__ __aicore__ void with_relu(__gm__ half *a, __gm__ half *b, __gm__ float *bias,
                                     __gm__ float *c, TCubeTiling tiling) {
    TPipe pipe;
    Matmul<Halves, Halves, FloatsInUb, Floats, CFG_MDL> product;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &tiling);
    TQue<TPosition::VECOUT, 1> out;
    pipe.InitBuffer(out, 2, tiling.baseM * tiling.N * sizeof(float));
    int row = GetBlockIdx() * tiling.singleCoreM;
    product.SetTensorA(InGm(a)[row * tiling.Ka]);
    product.SetTensorB(InGm(b));
    product.SetBias(InGm(bias));
    for (; product.Iterate(); row += tiling.baseM) {
        auto tile = out.AllocTensor<float>();
        product.GetTensorC(tile, 0, true);
        Relu(tile, tile, tiling.baseM * tiling.N);
        out.EnQue(tile);
        tile = out.DeQue<float>();
        DataCopy(InGm(c)[row * tiling.N], tile, tiling.baseM * tiling.N);
        out.FreeTensor(tile);
    }
    product.End();
}

// Two objects: one is waited for, and the other runs ahead into a workspace.
__global__ __aicore__ void two_products(__gm__ half *a, __gm__ half *b, __gm__ float *ahead,
                                        __gm__ float *c, TCubeTiling tiling) {
    TPipe pipe;
    Matmul<Halves, Halves, Floats> first;
    Matmul<Halves, Halves, FloatsInUb> second;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), first, &tiling, second, &tiling);
    int row = GetBlockIdx() * tiling.singleCoreM, size = tiling.baseM * tiling.N;
    first.SetTensorA(InGm(a)[row * tiling.Ka]);
    first.SetTensorB(InGm(b));
    first.IterateAll<false>(InGm(c)[row * tiling.N], 0, false, true);
    second.SetWorkspace(InGm(ahead)[row * tiling.N]);
    second.SetTensorA(InGm(a)[row * tiling.Ka]);
    second.SetTensorB(InGm(b));
    second.Iterate<false>();
    first.WaitIterateAll();
    LocalTensor<float> tile(TPosition::VECIN, 0, size);
    SetAtomicAdd<float>();
    for (int done = 0; done < tiling.singleCoreM; done += tiling.baseM) {
        DataCopy(tile, second.GetTensorC<false>(), size);
        PipeBarrier<PIPE_ALL>();
        DataCopy(InGm(c)[(row + done) * tiling.N], tile, size);
        PipeBarrier<PIPE_ALL>();
    }
    SetAtomicNone();
}

__global__ __aicore__ void registers_on_the_cube(TCubeTiling tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    TPipe pipe;
    Matmul<Halves, Halves, Floats> product;
    if ASCEND_IS_AIC {
        REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &tiling);  // never returns
    }
}

constexpr MatmulShapeParams SHAPE{32, 48, 64, 16, 16, 32};
constexpr auto FIXED = GetMatmulApiTiling<Halves, Halves, Floats, Floats>(
    GetMMConfig<MatmulConfigMode::CONFIG_NORM>(SHAPE));

__global__ __aicore__ void fixed_tiling(__gm__ half *a, __gm__ half *b, __gm__ float *c) {
    TPipe pipe;
    MatmulImpl<Halves, Halves, Floats, Floats, FIXED> product;
    product.SetSubBlockIdx(0);
    product.Init(nullptr, &pipe);
    product.SetTensorA(InGm(a));
    product.SetTensorB(InGm(b));
    product.IterateAll(InGm(c));
}

template <const auto &config>
__aicore__ void Make() {
    MatmulImpl<Halves, Halves, Floats, Floats, config> product;
}

constexpr auto NORMAL = GetNormalConfig(true, false, true, BatchMode::BATCH_LARGE_THAN_L1, false);
constexpr auto MDL = GetMDLConfig(true, false, 2, false, true, false, true);
constexpr auto SPECIAL = GetSpecialMDLConfig(false, true, 1);
constexpr auto SHARED = GetIBShareNormConfig(true, false, false, BatchMode::NONE, true);
constexpr auto BASIC = GetSpecialBasicConfig(16, 32, 48, 64, 80, 96, 2, 3, true);
constexpr auto COMBINED = GetMMConfig<MatmulConfigMode::CONFIG_MDL>(
    SHAPE, MatmulQuantParams{true, false}, MatmulBatchParams{true, BatchMode::NONE, false},
    MatmulFuncParams{true, false, true, true, 2});

__global__ __aicore__ void presets() {
    Make<NORMAL>(), Make<MDL>(), Make<SPECIAL>(), Make<SHARED>(), Make<BASIC>(), Make<COMBINED>();
}

__global__ __aicore__ void filled(__gm__ float *c) {
    LocalTensor<half> left(TPosition::A2, 0, 256), right(TPosition::B2, 0, 256);
    LocalTensor<float> total(TPosition::CO1, 0, 256);
    InitConstValue(left, {1, 1, 0, 2});
    Fill(right, InitConstValueParams<half>(1, 1, 0, 3));
    PipeBarrier<PIPE_ALL>();
    Mmad(total, left, right, {16, 16, 16, 3, false, true});
    Fixpipe(InGm(c), total, {16, 16, 16, 16, false, NoQuant, 0, 1, 0, 0, 3});
}
