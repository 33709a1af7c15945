// A whole program. Its first argument chooses a mistake to make.
#include "acl/acl.h"
#include "kernel_operator.h"
#include "register/tilingdata_base.h"
#include "tikicpulib.h"
#include "tiling/platform/platform_ascendc.h"

#include "program_lengths.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(ScaleTilingData)
TILING_DATA_FIELD_DEF(uint32_t, length);
TILING_DATA_FIELD_DEF_ARR(float, 2, factors);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Scale, ScaleTilingData)
}  // namespace optiling

template <class T>
__global__ __vector__ void scale(GM_ADDR x, GM_ADDR z, GM_ADDR tiling, bool waits) {
    GET_TILING_DATA(data, tiling);
    AscendC::GlobalTensor<T> xGm, zGm;
    xGm.SetGlobalBuffer((__gm__ T *)x + AscendC::GetBlockIdx() * data.length);
    zGm.SetGlobalBuffer((__gm__ T *)z + AscendC::GetBlockIdx() * data.length);
    AscendC::LocalTensor<T> held(AscendC::TPosition::VECCALC, 0, data.length);
    AscendC::DataCopy(held, xGm, data.length);
    if (waits) AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::Muls(held, held, data.factors[1], data.length);
    AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::DataCopy(zGm, held, data.length);
}

__global__ __aicore__ void mark(GM_ADDR unused, __gm__ int64_t *z) {
    if (TILING_KEY_IS(7)) z[8 * AscendC::GetBlockIdx()] = AscendC::GetBlockNum();
}

int main(int argc, char **argv) {
    const char *mistake = argc > 1 ? argv[1] : "";
    auto makes = [&](const char *name) { return strcmp(mistake, name) == 0; };
    uint32_t cores = platform_ascendc::PlatformAscendCManager::GetInstance()->GetCoreNumAiv();
    printf("%s has %u cores\n", aclrtGetSocName(), cores);

    ScaleTilingData tiling;
    float factors[] = {0, 3};
    tiling.set_length(CoreLength());
    tiling.set_factors(factors);
    size_t count = cores * CoreLength(), size = count * sizeof(DTYPE_X);
    DTYPE_X *host;
    uint8_t *input, *output, *onDevice, saved[64];
    aclrtStream stream;
    aclInit(nullptr);
    aclrtCreateStream(&stream);
    aclrtMallocHost((void **)&host, size);
    aclrtMalloc((void **)&input, size, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc((void **)&output, makes("short") ? size - 64 : size, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMalloc((void **)&onDevice, tiling.GetDataSize(), ACL_MEM_MALLOC_HUGE_FIRST);
    for (size_t i = 0; i < count; i++) host[i] = i % 100;
    tiling.SaveToBuffer(saved, sizeof saved);
    if (!makes("no_input")) aclrtMemcpy(input, size, host, size, ACL_MEMCPY_HOST_TO_DEVICE);
    aclrtMemcpy(onDevice, sizeof tiling, saved, sizeof tiling, ACL_MEMCPY_HOST_TO_DEVICE);

    if (makes("plain_call")) scale<DTYPE_X>(input, output, onDevice, true);
    if (makes("host_pointer")) input = (uint8_t *)host;
    scale<DTYPE_X><<<cores, nullptr,
                     stream>>>(input, output, onDevice, !makes("race"));
    aclrtSynchronizeStream(stream);
    aclrtMemcpy(host, size, output, size, ACL_MEMCPY_DEVICE_TO_HOST);  // copies back
    printf("z[7] is %g\n", float(host[7]));

    int64_t *marks = (int64_t *)AscendC::GmAlloc(128);
    ICPU_SET_TILING_KEY(makes("wrong_key") ? 8 : 7);
    ICPU_RUN_KF(mark, 2, nullptr, marks);
    mark<<<1, 0, stream>>>(NULL, marks);
    printf("marks are %d and %d\n", int(marks[0]), int(marks[8]));
    AscendC::GmFree(marks);

    if (makes("segfault")) return *(volatile int *)8;  // crashes
    if (makes("exit")) exit(3);
    if (makes("vanish")) _Exit(0);
    return makes("fail");
}
