// What C++ can do between the calls: pointers, statics, arithmetic and loops. Much of it is wrong.
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
using namespace AscendC;

__global__ __aicore__ void raw_double(__gm__ int32_t *x, __gm__ int32_t *z, int32_t n) {
    for (int i = 0; i < n; i++) z[i] = 2 * x[i];
}

__global__ __aicore__ void raw_update(__gm__ int32_t *z) {
    z[0] += 5;
    z[1] = z[0];
}

struct Pair {
    int64_t first;
    int32_t second[2];
};

__global__ __aicore__ void copy_struct(__gm__ Pair *x, __gm__ Pair *z) {
    Pair pair = *x;
    pair.second[1] += 1;
    *z = pair;
}

__global__ __aicore__ void follow(__gm__ float **table, __gm__ float *z) { z[0] = table[1][2]; }

__global__ __aicore__ void last_of_list(GM_ADDR list, __gm__ float *z) {
    ListTensorDesc tensors(list);
    uint64_t shape[4];
    TensorDesc<float> last;
    last.SetShapeAddr(shape);
    tensors.GetDesc(last, tensors.GetSize() - 1);
    z[0] = last.GetDataPtr()[last.GetShape(0) - 1];
}

__global__ __aicore__ void raw_ub(__gm__ float *z) {
    LocalTensor<float> held(TPosition::VECCALC, 64, 8);
    __ubuf__ float *pointer = (__ubuf__ float *)held.GetPhyAddr();
    pointer[3] = 2.5f;
    z[0] = held.GetValue(3);
}

__global__ __aicore__ void poll(__gm__ int32_t *flag, __gm__ int32_t *z, bool cleans) {
    GlobalTensor<int32_t> line;
    line.SetGlobalBuffer(flag);
    while (*flag == 0) {
        if (cleans) DataCacheCleanAndInvalid<int32_t, CacheLine::SINGLE_CACHE_LINE>(line);
    }
    z[0] = *flag;
}

int32_t visits = 100;

__global__ __aicore__ void count_visits(__gm__ int32_t *z) {
    static int32_t mine = GetBlockIdx();
    visits += mine + 1;
    SyncAll();
    visits += 1;
    z[16 * GetBlockIdx()] = visits;
}

__global__ __aicore__ void convert(__gm__ half *h, __gm__ double *d, __gm__ float *wide,
                                   __gm__ half *narrow, __gm__ uint16_t *brain, int n) {
    for (int i = 0; i < n; i++) {
        wide[i] = h[i];
        narrow[i] = d[i];
        brain[i] = ToBfloat16(d[i]).bits;
    }
}

__aicore__ int32_t Forever(int32_t n) { return n < 0 ? 0 : Forever(n % 7 + 1) + 1; }

__global__ __aicore__ void go_wrong(__gm__ int32_t *z, int32_t how, int32_t n) {
    int32_t few[4] = {};
    int32_t *nowhere = nullptr, *beyond = few;
    LocalTensor<float> noMemory;
    GlobalTensor<int32_t> noAddress;
    switch (how) {
        case 0: z[0] = 100 / n; break;  // divides by zero
        case 1: z[0] = n * 70000; break;  // overflows
        case 2: z[0] = *nowhere; break;  // reads null
        case 3: *nowhere = 1; break;  // writes null
        case 4: z[0] = few[n]; break;  // indexes past the array
        case 5: for (uint32_t i = 3; i >= 0; i--) few[0] = 1; break;  // never ends
        case 6: z[0] = Forever(n); break;
        case 7: ASSERT(n > 5 && "too few"); break;  // asserts
        case 8: z[n] = 1; break;  // writes past z
        case 9: for (int i = 0; i < n; i++) beyond[i + 4096] = 0; break;  // writes Python's stack
        case 10: Abs(noMemory, noMemory, 8); break;  // has no memory
        case 11: noAddress.GetValue(0); break;  // has no address
        case 12: __builtin_trap(); break;  // traps
        case 13: while (GetBlockIdx() >= 0) {} break;  // only asks
    }
}

__global__ __aicore__ void greet(half value) {
    printf("core %ld has %.1f\n", GetBlockIdx(), value);
}

enum class Mode { PLAIN, FANCY };
struct Base {
    uint8_t flag;
};
struct Inner {
    int16_t low;
    half scale;
};
struct Nested : Base {
    int64_t total;
    Inner inner[2];
    Mode mode;
    float grid[2][2];
};

__global__ __aicore__ void read_nested(GM_ADDR tiling, __gm__ float *z) {
    GET_TILING_DATA_WITH_STRUCT(Nested, all, tiling);
    GET_TILING_DATA_MEMBER(Nested, total, total, tiling);
    float values[] = {float(all.flag),    float(total),    float(all.inner[1].low),
                      all.inner[1].scale, float(all.mode), all.grid[1][0]};
    for (int i = 0; i < 6; i++) z[i] = values[i];
}

__aicore__ inline __attribute__((always_inline)) void Load(LocalTensor<float> dst,
                                                           GlobalTensor<float> src) {
    DataCopy(dst, src, 64);  // in the wrapper
}

__global__ __aicore__ void unordered(GM_ADDR x) {
    TPipe pipe;
    TBuf<> spare, rowBuffer;
    pipe.InitBuffer(spare, 32); pipe.InitBuffer(rowBuffer, 256);
    GlobalTensor<float> xGm;
    xGm.SetGlobalBuffer((__gm__ float *)x);
    auto row = rowBuffer.Get<float>();
    Load(row, xGm);  // calls the wrapper
    Exp(row, row, 64);  // too early
}

__global__ __vector__ void elements(__gm__ int32_t *x) {
    AscendC::GlobalTensor<int32_t> gm;
    gm.SetGlobalBuffer(x);
    AscendC::printf("%s has %d\n", "x", gm(0));
    auto first = gm(0);
    gm(0) = 5;
    first += 1;
    gm(1)++;
    gm(2) = first;
    gm(3) = min(gm(0), gm(1)) + 1;
    printf("%d and %d\n", gm(0), gm(1));
}
