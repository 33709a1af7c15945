"""Kernels and helpers that the tests of the cube share."""

import numpy as np

import ascendviz as av
from ascendviz import asc

GM, ND = asc.TPosition.GM, asc.CubeFormat.ND
AT = asc.TPosition


def tensors(*addresses):
    made = [asc.GlobalTensor() for _ in addresses]
    for tensor, address in zip(made, addresses, strict=True):
        tensor.set_global_buffer(address)
    return made


@asc.jit(matmul_cube_only=True)
def matmul(a, b, c, shape, flips=(False, False), base=(0, 0, 0), atomic=0, config=None, form=ND):
    m, n, k = shape
    a_gm, b_gm, c_gm = tensors(a, b, c)
    types = [asc.adv.MatmulType(GM, form, x.dtype, True) for x in (a, b)]
    types.append(asc.adv.MatmulType(GM, ND, c.dtype))
    product = asc.adv.Matmul(*types, matmul_config=config)
    tiling = asc.adv.TCubeTiling(
        m=m, n=n, k_a=k, k_b=k, base_m=base[0], base_n=base[1], base_k=base[2]
    )
    asc.adv.register_matmul(asc.TPipe(), c, product, tiling)
    product.set_tensor_a(a_gm, flips[0])
    product.set_tensor_b(b_gm, flips[1])
    product.iterate_all(c_gm, atomic)
    product.end()


def operands(shape, dtype=np.float16, flips=(False, False), seed=0):
    """Small integers, so that every sum is exact in any order."""
    m, n, k = shape
    rng = np.random.default_rng(seed)
    a, b = rng.integers(-4, 5, (m, k)), rng.integers(-4, 5, (k, n))
    stored = [
        np.ascontiguousarray(x.T if flip else x).astype(dtype)
        for x, flip in zip((a, b), flips, strict=True)
    ]
    return *stored, (a @ b).astype(np.float64)


def on_a_cube(body, *arrays, strict=True):
    kernel = asc.jit(kernel_type=asc.KernelType.AIC_ONLY)(body)
    return av.launch(kernel, 1, *arrays, strict=strict)


def local(position, dtype=asc.half, size=4096):
    return asc.LocalTensor(dtype, AT[position], 65536 * (position == "B1"), size)


CALLS = {
    "data_copy": ({"dst": "A1", "src": "GM"}, asc.Nd2NzParams(1, 16, 16, 0, 16, 16, 1, 0)),
    "load_data": ({"dst": "A2", "src": "A1"}, asc.LoadData2DParams()),
    "mmad": ({"dst": "CO1", "fm": "A2", "filter": "B2"}, asc.MmadParams(16, 16, 16)),
    "fixpipe": ({"dst": "GM", "src": "CO1"}, asc.FixpipeParamsV220(16, 16, 16, 16)),
}


def altered(name, **changes):
    """Run a valid call with other fields, or with an operand's (position, type, start) changed."""
    places, params = CALLS[name]

    def call(x):
        given = []
        for role, at in places.items():
            usual = asc.float32 if name == "fixpipe" or at == "CO1" else asc.half
            at, dtype, start = changes.pop(role, (at, usual, 0))
            tensor = tensors(asc.pointer_cast(x, dtype))[0] if at == "GM" else local(at, dtype)
            given.append(tensor[start:])
        getattr(asc, name)(*given, params._replace(**changes))

    return on_a_cube(call, np.zeros(4096, np.float32), strict=False)
