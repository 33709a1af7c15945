// Fills y with ones. The former cores come first, and then the tail cores.
#include "kernel_operator.h"

using namespace AscendC;

struct FillOnesTilingData {
    int64_t length;
    int64_t formerNum;
    int64_t formerSize;
    int64_t tailSize;
    int64_t tile;
};

template <typename T>
__aicore__ inline void Fill(GM_ADDR y, const FillOnesTilingData &data)
{
    int64_t core = GetBlockIdx();
    int64_t formersBefore = core < data.formerNum ? core : data.formerNum;
    int64_t tailsBefore = core - formersBefore;
    int64_t start = formersBefore * data.formerSize + tailsBefore * data.tailSize;
    int64_t end = start + (core < data.formerNum ? data.formerSize : data.tailSize);
    end = end < data.length ? end : data.length;

    GlobalTensor<T> yGm;
    yGm.SetGlobalBuffer((__gm__ T *)y);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, data.tile * sizeof(T));
    LocalTensor<T> ones = buffer.Get<T>();
    Duplicate(ones, static_cast<T>(1), data.tile);
    PipeBarrier<PIPE_ALL>();
    for (; start < end; start += data.tile) {
        int64_t count = end - start < data.tile ? end - start : data.tile;
        DataCopyExtParams size{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
        DataCopyPad(yGm[start], ones, size);
    }
}

extern "C" __global__ __aicore__ void fill_ones(
    GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(FillOnesTilingData);
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(10)) {
        Fill<half>(y, data);
    } else if (TILING_KEY_IS(20)) {
        Fill<float>(y, data);
    }
}
