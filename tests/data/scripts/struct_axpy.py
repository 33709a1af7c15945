"""Correct: y += alpha * x on every vector core, with a nested Struct and flags set by hand."""

import numpy as np
from asc import GlobalAddress, GlobalTensor, HardEvent, LocalTensor, TPosition, float32, jit
from asc.language import axpy, data_copy, get_block_idx, set_flag, wait_flag
from asc.lib import runtime
from asc.lib.runtime.support import DeviceInfoType, DeviceModuleType
from asc.runtime import config
from tilings import Share, Tiling


@jit(kernel_type=config.KernelType.AIV_ONLY)
def update(x: GlobalAddress, y: GlobalAddress, tiling: Tiling):
    length = tiling.share.length
    x_gm, y_gm = GlobalTensor(), GlobalTensor()
    x_gm.set_global_buffer(x + get_block_idx() * length)
    y_gm.set_global_buffer(y + get_block_idx() * length)
    x_ub = LocalTensor(float32, TPosition.VECIN, 0, 512)
    y_ub = LocalTensor(float32, TPosition.VECOUT, 2048, 512)
    data_copy(x_ub, x_gm, length)
    data_copy(y_ub, y_gm, length)
    set_flag(HardEvent.MTE2_V, 0)
    wait_flag(HardEvent.MTE2_V, 0)
    axpy(y_ub, x_ub, tiling.alpha, length)
    set_flag(HardEvent.V_MTE3, 0)
    wait_flag(HardEvent.V_MTE3, 0)
    data_copy(y_gm, y_ub, length)


config.set_platform(config.Backend.Model, config.Platform.Ascend910B4)
cores = runtime.device_info(
    DeviceModuleType.RT_MODULE_TYPE_VECTOR_CORE, DeviceInfoType.INFO_TYPE_CORE_NUM
)
x, y = np.arange(cores * 128, dtype=np.float32), np.ones(cores * 128, np.float32)
update[cores](x, y, Tiling(share=Share(length=128), alpha=0.5), opt_level=2)
assert np.array_equal(y, 1 + x / 2)
