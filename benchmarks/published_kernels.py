"""The kernels of data/device_timings.json, written again from their published descriptions.

Each takes the point's parameters, and a `share` of the work to do: a long one is cut short.
"""

from itertools import product

import numpy as np

import ascendviz as av
from ascendviz import asc
from ascendviz.ops.kernel_helpers import tensor_at
from ascendviz.tiling import ceil_div, round_up, tiles

AT, EVENT, HALF, FLOAT = asc.TPosition, asc.HardEvent, asc.float16, asc.float32


def order(event):
    asc.set_flag(EVENT[event], 5)
    asc.wait_flag(EVENT[event], 5)


def matrix(rows, columns, dtype=np.float16):
    return av.Placeholder((rows, columns), dtype)


def make_queue(pipe, position, buffers, size_bytes):
    queue = asc.TQue(position, 1)
    pipe.init_buffer(queue, buffers, size_bytes)
    return queue


def hand_over(queue, tensor):
    queue.enque(tensor)
    return queue.deque(tensor.dtype)


@asc.jit(auto_sync=False)
def add(x, y, z, p, elements):
    """Queues stand in for the hand-placed flags: they wait for the same things."""
    inputs, z_gm, pipe = [tensor_at(x, HALF), tensor_at(y, HALF)], tensor_at(z, HALF), asc.TPipe()
    for tensor in inputs if p["inputs_bypass_l2"] else []:
        tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    tile, positions = p["tile_elements"], (AT.VECIN, AT.VECIN, AT.VECOUT)
    *queues, out = (make_queue(pipe, at, p["buffers"], tile * 2) for at in positions)
    own = round_up(ceil_div(elements, p["cores"]), min(8192, elements))
    first = asc.get_block_idx() * own
    for start, count in tiles(max(0, min(own, elements - first)), tile, first):
        loaded = [queue.alloc_tensor(HALF) for queue in queues]
        for source, target in zip(inputs, loaded, strict=True):
            asc.data_copy(target, source[start:], count)
        a, b = map(hand_over, queues, loaded)
        total = out.alloc_tensor(HALF)
        for _ in range(p["adds_per_tile"]):
            asc.add(total, a, b, count)
        if p["scalar_loop"]:
            order("MTE2_S")
            for index in range(count):
                total.set_value(index, a.get_value(index) + b.get_value(index))
            order("S_V")
        queues[0].free_tensor(a)
        queues[1].free_tensor(b)
        asc.data_copy(z_gm[start:], hand_over(out, total), count)
        out.free_tensor(total)


def launch_add(p, share):
    elements = int(p["elements"] * share)
    return add, p["cores"], *(matrix(1, elements) for _ in "xyz"), p, elements


def _copy(source, p, share):
    (rows, columns), (height, width) = p["shape"], p["tile"]
    tensor, core, band = tensor_at(source, HALF), asc.get_block_idx(), rows // p["cores"]
    if p.get("bypass_l2"):
        tensor.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
    buffer = asc.LocalTensor(HALF, AT.A1 if p["nd2nz"] else AT.VECIN, 0, height * width)
    own = range(core * band, core * band + int(band * share), height)
    wrapped = [(core * band + row) % rows for row in range(0, rows, height)]
    across = tiles(columns, width)
    quarters = np.array_split(across, 4)
    passes = {
        "once": [(own, across)],
        "whole4": [(own, across)] * 4,
        "quarters4": [(own, quarter.tolist()) for quarter in quarters for _ in range(4)],
        "all_same": [(range(0, rows, height), across)],
        "all_staggered": [(wrapped, across)],
    }
    for down, along in passes[p["pattern"]]:
        for row, (column, size) in product(down, along):
            corner = tensor[row * columns + column :]
            if p["nd2nz"]:
                asc.data_copy(
                    buffer, corner, asc.Nd2NzParams(1, height, size, 0, columns, height, 1, 0)
                )
            else:
                bursts = asc.DataCopyExtParams(height, size * 2, (columns - size) * 2)
                asc.data_copy_pad(buffer, corner, bursts, asc.DataCopyPadExtParams(HALF))


def launch_copy(p, share):
    kind = asc.KernelType.AIC_ONLY if p["nd2nz"] else asc.KernelType.AIV_ONLY
    return asc.jit(_copy, kernel_type=kind), p["cores"], matrix(*p["shape"]), p, share


def _matmul(a, b, c, p, owned, base, steps):
    """C = A x B, with B stored n x k and two buffers in L1, L0A and L0B."""
    dtype, (base_m, base_n, base_k), k, pipe = a.dtype, base, p["k"], asc.TPipe()
    c_gm, size = tensor_at(c, c.dtype), a.dtype.sizeof()
    if asc.ascend_is_aiv():
        return _gelu(pipe, c_gm, p, owned[asc.get_block_idx() // 2], base)
    gm, depth = (tensor_at(a, dtype), tensor_at(b, dtype)), 32 // size
    sides = list(zip((base_m, base_n), steps, (AT.A1, AT.B1), (AT.A2, AT.B2), strict=True))
    l1 = [make_queue(pipe, at, 2, outer * step * size) for outer, step, at, _ in sides]
    l0 = [make_queue(pipe, at, 2, outer * base_k * size) for outer, _, _, at in sides]
    l0c = make_queue(pipe, AT.CO1, 1, base_m * base_n * 4)
    for corner in owned[asc.get_block_idx()]:
        shape = min(base_m, p["m"] - corner[0]), min(base_n, p["n"] - corner[1])
        total, held, moved = l0c.alloc_tensor(asc.float32), [None, None], [None, None]
        for at in range(0, k, base_k):
            for side, step in enumerate(steps):
                height = round_up(shape[side], 16)
                if at % step == 0:
                    held[side] = l1[side].alloc_tensor(dtype)
                    cut = asc.Nd2NzParams(1, shape[side], step, 0, k, height, 1, 0)
                    asc.data_copy(held[side], gm[side][corner[side] * k + at :], cut)
                    hand_over(l1[side], held[side])
                # Only the time matters here, so one move stands for those that reorder A.
                moved[side], count = l0[side].alloc_tensor(dtype), height * base_k // 16 // depth
                move = asc.LoadData2DParams(at % step // base_k * count, count, 1)
                asc.load_data(moved[side], held[side], move)
                hand_over(l0[side], moved[side])
                if (at + base_k) % step == 0:
                    l1[side].free_tensor(held[side])
            asc.mmad(total, *moved, asc.MmadParams(*shape, base_k, cmatrix_init_val=at == 0))
            asc.pipe_barrier(asc.PipeID.PIPE_M)
            l0[0].free_tensor(moved[0])
            l0[1].free_tensor(moved[1])
        mode = asc.QuantModes(c.dtype is HALF)
        out = asc.FixpipeParamsV220(shape[1], shape[0], round_up(shape[0], 16), p["n"], mode)
        asc.fixpipe(c_gm[corner[0] * p["n"] + corner[1] :], hand_over(l0c, total), out)
        l0c.free_tensor(total)
        if "vector_ops" in p:
            asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_FIX)
    return None


def gelu_steps(y, x, count):
    """Eight instructions, each of which needs the last. Only the time matters here."""
    asc.mul(y, x, x, count)
    asc.mul(y, y, x, count)
    asc.muls(y, y, 1, count)
    asc.add(y, y, x, count)
    asc.muls(y, y, 1, count)
    asc.exp(y, y, count)
    asc.adds(y, y, 1, count)
    asc.div(y, x, y, count)


def _gelu(pipe, c_gm, p, corners, base):
    rows, columns = base[0] // 2, base[1]
    loaded, done = (make_queue(pipe, at, 1, rows * columns * 4) for at in (AT.VECIN, AT.VECOUT))
    gap = (p["n"] - columns) * 4
    for row, column in corners:
        asc.cross_core_wait_flag(0, 2, asc.PipeID.PIPE_S)
        place = c_gm[(row + asc.get_sub_block_idx() * rows) * p["n"] + column :]
        x, y = loaded.alloc_tensor(asc.float32), done.alloc_tensor(asc.float32)
        bursts = asc.DataCopyExtParams(rows, columns * 4, gap, 0)
        asc.data_copy_pad(x, place, bursts, asc.DataCopyPadExtParams(asc.float32))
        hand_over(loaded, x)
        gelu_steps(y, x, rows * columns)
        loaded.free_tensor(x)
        asc.data_copy_pad(place, hand_over(done, y), bursts._replace(src_stride=0, dst_stride=gap))
        done.free_tensor(y)


def launch_matmul(p, share):
    m, n, k, cores = p["m"], p["n"], p["k"], p["cores"]
    if "l1_tile" in p:  # CATLASS deals its tiles round the cores
        base, steps = p["l0_tile"], [p["l1_tile"][2]] * 2
        corners = list(product(range(0, m, base[0]), range(0, n, base[1])))
        owned = [corners[core::cores] for core in range(cores)]
    else:
        base, (height, width) = p["base"], p["per_core"]
        steps, owned = [step * base[2] for step in p["step_k"]], [[] for _ in range(cores)]
        for number, (top, left) in enumerate(product(range(0, m, height), range(0, n, width))):
            inside = product(
                range(top, top + height, base[0]), range(left, min(n, left + width), base[1])
            )
            owned[number % cores] += inside
        owned = [corners[: round(len(corners) * share)] for corners in owned]
    kind = asc.KernelType.MIX_AIC_1_2 if "vector_ops" in p else asc.KernelType.AIC_ONLY
    arrays = matrix(m, k, p["dtype"]), matrix(n, k, p["dtype"]), matrix(m, n, p["out_dtype"])
    return asc.jit(_matmul, kernel_type=kind), cores, *arrays, p, owned, base, steps


@asc.jit
def to_nz(source, target, p):
    (rows, columns), (height, width), core = p["shape"], p["tile"], asc.get_block_idx()
    source_gm, target_gm, pipe = tensor_at(source, HALF), tensor_at(target, HALF), asc.TPipe()
    loaded, turned = (make_queue(pipe, at, 2, height * width * 2) for at in (AT.VECIN, AT.VECOUT))
    band = round_up(ceil_div(rows, 6), height)
    down = tiles(min(band, rows - core // 8 * band), height, core // 8 * band)
    for (row, count), (column, _) in product(
        down, tiles(columns // 8, width, core % 8 * columns // 8)
    ):
        x, y = loaded.alloc_tensor(HALF), turned.alloc_tensor(HALF)
        bursts = asc.DataCopyParams(count, width // 16, (columns - width) // 16)
        asc.data_copy(x, source_gm[row * columns + column :], bursts)
        strides = asc.CopyRepeatParams(p["dst_block_stride"], 1, 1, 8)
        asc.copy(y, hand_over(loaded, x), 128, count, strides)
        loaded.free_tensor(x)
        bursts = asc.DataCopyParams(8, count, height - count, rows - count)
        asc.data_copy(target_gm[column * rows + row * 16 :], hand_over(turned, y), bursts)
        turned.free_tensor(y)


def launch_to_nz(p, _):
    return to_nz, p["cores"], matrix(*p["shape"]), matrix(*p["shape"]), p


@asc.jit
def empty():
    pass


def launch_empty(p, _):
    return empty, p["cores"]


@asc.jit
def gelu(x, y, p):
    x_gm, y_gm, pipe = tensor_at(x, FLOAT), tensor_at(y, FLOAT), asc.TPipe()
    tile, own = p["tile_elements"], round_up(ceil_div(p["elements"], p["cores"]), 128)
    loaded, done = (make_queue(pipe, at, 2, tile * 4) for at in (AT.VECIN, AT.VECOUT))
    first = asc.get_block_idx() * own
    for start, count in tiles(min(own, p["elements"] - first), tile, first):
        source, result = loaded.alloc_tensor(FLOAT), done.alloc_tensor(FLOAT)
        asc.data_copy(source, x_gm[start:], count)
        gelu_steps(result, hand_over(loaded, source), count)
        loaded.free_tensor(source)
        asc.data_copy(y_gm[start:], hand_over(done, result), count)
        done.free_tensor(result)


def launch_gelu(p, _):
    return gelu, p["cores"], *(matrix(1, p["elements"], np.float32) for _ in "xy"), p


@asc.jit
def reduce_chain(p):
    source, *results = (
        asc.LocalTensor(FLOAT, AT.VECCALC, 4096 * place, p["elements"]) for place in range(4)
    )
    asc.duplicate(source, 1.0, p["elements"])
    for _ in range(p["iterations"]):
        operand, count = source, p["elements"]
        for step, result in zip(p["steps"], results, strict=False):
            mask, repeats = min(count, 64), ceil_div(count, 64)
            if step == "whole":
                asc.whole_reduce_sum(result, operand, mask, repeats, 1, 1, 8)
            else:
                asc.block_reduce_sum(result, operand, repeats, mask, 1, 1, 8)
            asc.pipe_barrier(asc.PipeID.PIPE_V)
            operand, count = result, repeats if step == "whole" else ceil_div(count, 8)


def launch_reduce_chain(p, _):
    return reduce_chain, p["cores"], p


@asc.jit
def banked_add(p):
    dst, a, b = (
        asc.LocalTensor(asc.float32, AT.VECCALC, p[n], 4096) for n in ("dst", "src0", "src1")
    )
    strides = asc.BinaryRepeatParams(1, p["src0_block_stride"], 1, 8, p["src0_repeat_stride"], 8)
    asc.add(dst, a, b, 64, 64, strides)
