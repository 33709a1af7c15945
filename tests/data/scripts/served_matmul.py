"""A product that vector cores ask for tile by tile, with a tiling from asc.lib.host."""

import asc
import numpy as np
from asc.lib import host


@asc.jit
def tile_by_tile(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    c: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    tiling: asc.adv.TCubeTiling,
):
    tiling.share_l1_size = asc.property(asc.TOTAL_L1_SIZE)
    row = asc.get_block_idx() * tiling.single_core_m
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a + row * tiling.k_a)
    b_gm.set_global_buffer(b)
    c_gm.set_global_buffer(c + row * tiling.n)
    floats = asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, asc.float32)
    product = asc.adv.Matmul(floats, floats, floats, matmul_config=asc.adv.get_normal_config())
    asc.adv.register_matmul(asc.TPipe(), workspace, product, tiling)
    product.set_tensor_a(a_gm)
    product.set_tensor_b(b_gm)
    with product.iterate() as count:
        product.get_tensor_c(c_gm[count * tiling.base_m * tiling.n :], en_sequential_write=True)
    product.end()


planner, tiling = host.MultiCoreMatmulTiling(host.get_ascendc_platform()), asc.adv.TCubeTiling()
planner.set_a_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT, False)
planner.set_org_shape(128, 32, 24)
planner.set_fix_split(16, 32, -1)
planner.set_dim(4)
planner.get_tiling(tiling)

rng = np.random.default_rng(0)
a, b = (rng.integers(-4, 5, shape).astype(np.float32) for shape in [(128, 24), (24, 32)])
c = np.zeros((128, 32), np.float32)
tile_by_tile[tiling.used_core_num // 2](a, b, c, np.zeros(16 << 20, np.uint8), tiling)
assert (c == a @ b).all()
