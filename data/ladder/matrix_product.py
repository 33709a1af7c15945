from copies import smaller
from product import cube_queues, multiply, write_out

from ascendviz import asc
from ascendviz.tiling import ceil_div


def matrix_product_tiling(m, n, k, chip):
    tile_m, tile_n = 128, 256
    return min(chip.cube_cores, ceil_div(m, tile_m) * ceil_div(n, tile_n)), tile_m, tile_n


@asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
def matrix_product(a, b, z, m, n, k, tile_m, tile_n):
    queues, across = cube_queues(asc.TPipe()), asc.ceildiv(n, tile_n)
    for task in range(asc.get_block_idx(), asc.ceildiv(m, tile_m) * across, asc.get_block_num()):
        top, left = task // across * tile_m, task % across * tile_n
        height, width = smaller(tile_m, m - top), smaller(tile_n, n - left)
        multiply(queues, a + top * k, b + left, height, width, k, k, n)
        write_out(queues, z + top * n + left, height, width, n)
