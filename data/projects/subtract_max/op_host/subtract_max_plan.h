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

inline Plan MakePlan(int64_t length, const platform_ascendc::PlatformAscendC &platform)
{
    constexpr int64_t BLOCK_BYTES = 32, PER_BLOCK = BLOCK_BYTES / sizeof(float);
    uint64_t ubBytes;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
    // The kernel has two buffers of one tile each. A third part of UB is left for all else.
    int64_t tile = ubBytes / 3 / BLOCK_BYTES * PER_BLOCK;

    // Another core is worth starting only if there is another tile for it.
    int64_t tiles = DivideUp(length, tile), cores = platform.GetCoreNumAiv();
    int64_t wanted = tiles < cores ? tiles : cores;
    int64_t share = DivideUp(DivideUp(length, wanted), PER_BLOCK) * PER_BLOCK;

    Plan plan;
    plan.tilingKey = tiles == 1 ? 1 : 2;
    plan.blockDim = DivideUp(length, share);  // from the rounded share, so that no core is idle
    size_t ourBytes = tiles == 1 ? 0 : plan.blockDim * BLOCK_BYTES;  // for each core's maximum
    plan.workspaceBytes = platform.GetLibApiWorkSpaceSize() + ourBytes;
    plan.data.set_length(length);
    plan.data.set_share(share);
    plan.data.set_tile(tile);
    return plan;
}
