// The tiling data of SubtractMax: what the host tells the kernel.
#pragma once
#include "register/tilingdata_base.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(SubtractMaxTilingData)
TILING_DATA_FIELD_DEF(int64_t, length);  // elements in all
TILING_DATA_FIELD_DEF(int64_t, share);   // elements of each core but the last
TILING_DATA_FIELD_DEF(int64_t, tile);    // elements that a core holds at one time
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS(SubtractMax, SubtractMaxTilingData)
}  // namespace optiling
