// Does the steps of a call of SubtractMax. Each argument is a length to try.
#include "acl/acl.h"
#include "op_host/subtract_max_plan.h"
#include "op_kernel/subtract_max.cpp"
#include "tikicpulib.h"

uint8_t *OnDevice(size_t bytes)
{
    void *address;
    aclrtMalloc(&address, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    return static_cast<uint8_t *>(address);
}

bool IsRight(int64_t length, aclrtStream stream)
{
    // Step 1: the tensors. The largest value of x is 0.5, in its middle.
    size_t bytes = length * sizeof(float);
    float *values;
    aclrtMallocHost((void **)&values, bytes);
    for (int64_t i = 0; i < length; i++) values[i] = 0.5f - llabs(i - length / 2);
    uint8_t *x = OnDevice(bytes), *y = OnDevice(bytes);
    aclrtMemcpy(x, bytes, values, bytes, ACL_MEMCPY_HOST_TO_DEVICE);

    // Step 3: the plan. (Step 2 has nothing to check, since x is always float.)
    Plan plan;
    MakePlan(length, *platform_ascendc::PlatformAscendCManager::GetInstance(), plan);
    printf("plan: length=%d key=%d blockDim=%u share=%d tile=%d workspace=%zu\n",
           int(length), int(plan.tilingKey), plan.blockDim, int(plan.data.get_share()),
           int(plan.data.get_tile()), plan.workspaceBytes);

    // Step 4: the workspace. The tiling data must be in GM too.
    uint8_t packed[64];
    size_t packedBytes = plan.data.GetDataSize();
    plan.data.SaveToBuffer(packed, sizeof packed);
    uint8_t *workspace = OnDevice(plan.workspaceBytes), *tiling = OnDevice(packedBytes);
    aclrtMemcpy(tiling, packedBytes, packed, packedBytes, ACL_MEMCPY_HOST_TO_DEVICE);

    // Step 5: the launch. The host continues at once, so it must wait for step 6.
    ICPU_SET_TILING_KEY(plan.tilingKey);
    subtract_max<<<plan.blockDim, nullptr, stream>>>(x, y, workspace, tiling);
    aclrtSynchronizeStream(stream);

    // Check y, and free the memory.
    aclrtMemcpy(values, bytes, y, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    int64_t wrong = 0;
    for (int64_t i = 0; i < length; i++) wrong += values[i] != -llabs(i - length / 2);
    printf("length %d: %d elements of y are wrong\n\n", int(length), int(wrong));
    aclrtFreeHost(values);
    uint8_t *allocations[] = {x, y, workspace, tiling};
    for (uint8_t *address : allocations) aclrtFree(address);
    return wrong == 0;
}

int main(int argc, char **argv)
{
    aclrtStream stream;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);
    int failures = 0;
    for (int i = 1; i < argc; i++) {
        int64_t length = atoll(argv[i]);
        if (length < 1 || length > 8000000) {  // a longer x is not exact in float
            printf("A length must be from 1 to 8000000, not %s.\n", argv[i]);
            return 1;
        }
        failures += !IsRight(length, stream);
    }
    aclrtDestroyStream(stream);
    aclFinalize();
    return failures != 0;
}
