// The arithmetic of the tiling function: from a length and a chip to a launch.
#pragma once
#include "subtract_max_tiling.h"
#include "tiling/platform/platform_ascendc.h"

struct Plan {
    uint64_t tilingKey;
    uint32_t blockDim;
    size_t workspaceBytes;
    optiling::SubtractMaxTilingData data;
};

inline int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// `plan` is a reference (&), so this function fills in the caller's own variable.
inline void MakePlan(
    int64_t length, const platform_ascendc::PlatformAscendC &platform, Plan &plan)
{
    constexpr int64_t BLOCK_BYTES = 32, PER_BLOCK = BLOCK_BYTES / sizeof(float);
    uint64_t ubBytes;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
    // The kernel has two buffers of one tile each. Each takes a third of UB.
    int64_t tile = ubBytes / 3 / BLOCK_BYTES * PER_BLOCK;

    // Start another core only if there is another tile for it.
    int64_t tiles = DivideUp(length, tile), cores = platform.GetCoreNumAiv();
    int64_t wanted = tiles < cores ? tiles : cores;
    int64_t share = DivideUp(DivideUp(length, wanted), PER_BLOCK) * PER_BLOCK;

    plan.tilingKey = tiles == 1 ? 1 : 2;
    plan.blockDim = DivideUp(length, share);  // the share was rounded, so count again
    size_t ourBytes = tiles == 1 ? 0 : plan.blockDim * BLOCK_BYTES;  // for the maxima
    plan.workspaceBytes = platform.GetLibApiWorkSpaceSize() + ourBytes;
    plan.data.set_length(length);
    plan.data.set_share(share);
    plan.data.set_tile(tile);
}
