// The kernel's entry: inputs, then outputs, then the workspace, then the tiling data.
#include "subtract_max.h"

extern "C" __global__ __aicore__ void subtract_max(
    GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    // It runs only on vector cores. With MIX in its type, they may use SyncAll.
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIV_1_0);
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(1)) {
        KernelSubtractMax op;
        op.Init(x, y, data);
        op.ProcessOneTile();
    } else if (TILING_KEY_IS(2)) {
        KernelSubtractMax op;
        op.Init(x, y, data);
        op.ProcessManyTiles(GetUserWorkspace(workspace));
    }
}
