// Stand-ins for the host's runtime. A launch ends before it returns, so streams have no work.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

using aclError = int;
using aclrtStream = void *;
using aclrtContext = void *;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0;

enum aclrtMemMallocPolicy {
    ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY
};
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST, ACL_MEMCPY_HOST_TO_DEVICE, ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE
};
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101, ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
};
enum aclDataType {
    ACL_DT_UNDEFINED = -1, ACL_FLOAT, ACL_FLOAT16, ACL_INT8, ACL_INT32, ACL_UINT8, ACL_INT16 = 6,
    ACL_UINT16, ACL_UINT32, ACL_INT64, ACL_UINT64, ACL_DOUBLE, ACL_BOOL, ACL_BF16 = 27
};

inline aclError aclInit(const char *) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtDestroyStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline const char *aclrtGetSocName() { return ascendviz::call<const char *>("@soc_name"); }
inline const char *aclGetRecentErrMsg() { return nullptr; }

inline aclError aclrtGetDevice(int32_t *device) {
    *device = 0;
    return ACL_SUCCESS;
}
inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr attribute, int64_t *value) {
    const char *fact = attribute == ACL_DEV_ATTR_VECTOR_CORE_NUM ? "vector_cores" : "cube_cores";
    *value = ascendviz::call<int64_t>("@chip_fact", fact);
    return ACL_SUCCESS;
}
inline aclError aclrtCreateStream(aclrtStream *stream) {
    *stream = stream;  // any address but null
    return ACL_SUCCESS;
}
inline aclError aclrtCreateContext(aclrtContext *context, int32_t) {
    *context = context;
    return ACL_SUCCESS;
}

inline aclError aclrtMalloc(void **address, size_t size, aclrtMemMallocPolicy) {
    *address = ascendviz::call<void *>("@allocate", size);
    return ACL_SUCCESS;
}
inline aclError aclrtFree(void *address) {
    ascendviz::call("@free", address);
    return ACL_SUCCESS;
}
inline aclError aclrtMallocHost(void **address, size_t size) {
    *address = calloc(size, 1);
    return *address == nullptr;
}
inline aclError aclrtFreeHost(void *address) {
    free(address);
    return ACL_SUCCESS;
}

inline aclError aclrtMemcpy(void *dst, size_t dstMax, const void *src, size_t count,
                            aclrtMemcpyKind) {
    ascendviz::call("@check_copy", dst, dstMax, src, count);
    memmove(dst, src, count);
    return ACL_SUCCESS;
}
inline aclError aclrtMemset(void *dst, size_t dstMax, int32_t value, size_t count) {
    ascendviz::call("@check_copy", dst, dstMax, 0, count);
    memset(dst, value, count);
    return ACL_SUCCESS;
}
inline aclError aclrtMemcpyAsync(void *dst, size_t dstMax, const void *src, size_t count,
                                 aclrtMemcpyKind kind, aclrtStream) {
    return aclrtMemcpy(dst, dstMax, src, count, kind);
}
inline aclError aclrtMemsetAsync(void *dst, size_t dstMax, int32_t value, size_t count,
                                 aclrtStream) {
    return aclrtMemset(dst, dstMax, value, count);
}

inline float aclFloat16ToFloat(aclFloat16 bits) { return __builtin_bit_cast(half, bits); }
inline aclFloat16 aclFloatToFloat16(float value) {
    return __builtin_bit_cast(aclFloat16, half(value));
}
