// Stand-ins for the vendor's CPU debugger: its launch, and its memory.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {

using ::KernelMode;

inline void *GmAlloc(size_t size) { return ascendviz::call<void *>("@allocate_zeros", size); }
inline void GmFree(void *address) { ascendviz::call("@free", address); }
inline void SetKernelMode(KernelMode mode) { ascendviz::call("@set_kernel_mode", mode); }

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) ascendviz::call("@set_tiling_key", uint64_t(key))
#define ICPU_RUN_KF(kernel, blocks, ...) \
    ascendviz::launcher(#kernel, [&](auto... given) { kernel(given...); }, blocks)(__VA_ARGS__)
