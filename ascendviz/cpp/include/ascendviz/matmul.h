// Matmul and MatmulImpl: handles to the classes of ascendviz.asc.adv.
#pragma once

namespace ascendviz {

// lib/matmul_intf.h makes this true, if ASCENDC_CUBE_ONLY is defined before it.
template <class>
constexpr bool is_cube_only = false;

// The calls that both classes have.
template <class A, class B, class C, class Bias, const auto &config>
struct MatmulCalls : Handle {
    using Result = typename C::T;
    using Tiling = AscendC::TCubeTiling;

    explicit MatmulCalls(const char *python_class)
        : Handle{call<int64_t>(python_class, Type<A>(), Type<B>(), Type<C>(), Type<Bias>(),
                               AscendC::ToMatmulConfig(config))} {
        require(!(A::ibShare && B::ibShare), "both A and B shared");
    }

    void Init(const Tiling *tiling, const void * = nullptr) {
        if (tiling) call(".init", *this, Tiling(*tiling));
        else if constexpr (requires { config.cfg; }) call(".init", *this, Tiling(config));
    }
    void SetOrgShape(int64_t m, int64_t n, int64_t ka, int64_t kb = 0, int64_t kc = 0) {
        call(".set_org_shape", *this, m, n, ka, kb, kc);
    }
    void SetSingleShape(int64_t m, int64_t n, int64_t k) {
        call(".set_single_shape", *this, m, n, k);
    }
    void SetTail(int m = -1, int n = -1, int k = -1) { call(".set_tail", *this, m, n, k); }
    void SetTensorA(const auto &tensor, bool isTransposed = false) {
        call(".set_tensor_a", *this, tensor, isTransposed);
    }
    void SetTensorB(const auto &tensor, bool isTransposed = false) {
        call(".set_tensor_b", *this, tensor, isTransposed);
    }
    void SetBias(const auto &tensor) { call(".set_bias", *this, tensor); }
    void DisableBias() { call(".disable_bias", *this); }
    void ClearBias() { DisableBias(); }
    void SetQuantScalar(uint64_t scale) { call(".set_quant_scalar", *this, scale); }
    void SetQuantVector(const Global &scales) { call(".set_quant_vector", *this, scales); }
    void SetBatchNum(int64_t a, int64_t b) { call(".set_batch_num", *this, a, b); }
    void SetHF32(bool isOn = false, int32_t mode = 0) { call(".set_hf32", *this, isOn, mode); }

    // These two only tell Huawei's library which of its own buffers to use.
    void SetSubBlockIdx(uint8_t index) { sub_block = index; }
    uint8_t GetSubBlockIdx() const { return sub_block; }
    void SetLocalWorkspace(const Local &) {}

    template <bool sync = true>
    bool Iterate(bool enPartialSum = false) {
        iterations++;
        return call<bool>("._next_tile", *this, enPartialSum, sync);
    }
    template <bool sync = true>
    void IterateAll(const auto &c, int64_t enAtomic = 0, bool enSequentialWrite = false,
                    bool waitIterateAll = false, bool fakeMsg = false) {
        call(".iterate_all", *this, c, enAtomic, sync, enSequentialWrite, waitIterateAll, fakeMsg);
    }
    template <bool sync = true, bool waitIterateBatch = false>
    void IterateBatch(const auto &c, int64_t batchA, int64_t batchB, bool enSequentialWrite,
                      int64_t strideA = 0, int64_t strideB = 0, int64_t strideC = 0,
                      bool enPartialSum = false, int64_t enAtomic = 0) {
        call(".iterate_batch", *this, c, batchA, batchB, enSequentialWrite, strideA, strideB,
             strideC, enPartialSum, enAtomic, sync, waitIterateBatch);
    }
    template <bool sync = true, class Tensor>
        requires std::is_class_v<Tensor>
    void GetTensorC(const Tensor &c, int64_t enAtomic = 0, bool enSequentialWrite = false) {
        call(".get_tensor_c", *this, c, enAtomic, enSequentialWrite, sync);
    }
    template <bool sync = true>
    void GetTensorC(const Global &c, const Local &copy, int64_t enAtomic = 0,
                    bool enSequentialWrite = false) {
        call(".get_tensor_c", *this, c, enAtomic, enSequentialWrite, sync, copy);
    }
    void End() { call(".end", *this); }

private:
    uint8_t sub_block = 0;
    int64_t iterations = 0;  // so that a loop over Iterate is seen to move on
};

// What REGIST_MATMUL_OBJ leaves in its function. The server ends when these have gone.
struct Registration {
    Handle matmul;
    bool returns;  // whether this core leaves the function at once

    ~Registration() { call("._leave", matmul); }
};

inline void join_all() {}

template <class Matmul, class... More>
void join_all(Matmul &matmul, const AscendC::TCubeTiling *tiling = nullptr, More &&...more) {
    matmul.Init(tiling);
    call("._join", matmul);
    join_all(more...);
}

}  // namespace ascendviz

namespace AscendC {

template <class A, class B, class C, class Bias = C, const auto &config = CFG_NORM>
struct MatmulImpl : ascendviz::MatmulCalls<A, B, C, Bias, config> {
    MatmulImpl() : MatmulImpl::MatmulCalls("MatmulImpl") {}
};

template <class A, class B, class C, class Bias = C, const auto &config = CFG_NORM>
struct Matmul : ascendviz::MatmulCalls<A, B, C, Bias, config> {
    using Result = typename C::T;
    using Matmul::MatmulCalls::GetTensorC;

    Matmul() : Matmul::MatmulCalls("Matmul") {
        if (ascendviz::is_cube_only<A>) ascendviz::call("._declare_cube_only", *this);
    }

    void WaitIterateAll() { ascendviz::call(".wait_iterate_all", *this); }
    void WaitIterateBatch() { ascendviz::call(".wait_iterate_batch", *this); }
    void AsyncGetTensorC(const ascendviz::Local &c) {
        ascendviz::call(".async_get_tensor_c", *this, c);
    }
    void WaitGetTensorC() { ascendviz::call(".wait_get_tensor_c", *this); }

    template <class T>
    void SetWorkspace(const T *address, int64_t = 0) {
        workspace.SetGlobalBuffer((Result *)address);
        ascendviz::call(".set_workspace", *this, workspace);
    }
    template <class T>
    void SetWorkspace(const GlobalTensor<T> &tensor) {
        SetWorkspace(tensor.GetPhyAddr());
    }
    template <bool sync = true>
    GlobalTensor<Result> GetTensorC(uint8_t enAtomic = 0, bool = false) {
        ascendviz::require(enAtomic == 0, "enAtomic");
        return workspace[ascendviz::call<int64_t>("._next_offset", *this) / sizeof(Result)];
    }

private:
    GlobalTensor<Result> workspace;
};

// Takes each Matmul with its tiling. The model has a workspace of its own.
template <class Matmul, class... More>
ascendviz::Registration RegisterMatmul(const void *, const void *, Matmul &first, More &&...more) {
    ascendviz::join_all(first, more...);
    return {first, ascendviz::call<bool>("._serve", first)};
}

}  // namespace AscendC

#define ASCENDVIZ_REGISTER_AS(name, ...)                       \
    const auto name = AscendC::RegisterMatmul(__VA_ARGS__); \
    if (name.returns) return
#define ASCENDVIZ_REGISTER_ON(line, ...) ASCENDVIZ_REGISTER_AS(ascendviz_matmul_##line, __VA_ARGS__)
#define ASCENDVIZ_REGISTER(line, ...) ASCENDVIZ_REGISTER_ON(line, __VA_ARGS__)
#define REGIST_MATMUL_OBJ(...) ASCENDVIZ_REGISTER(__LINE__, __VA_ARGS__)
