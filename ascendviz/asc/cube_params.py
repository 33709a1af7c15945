"""The parameters of the cube core's instructions, and the range of each field."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from ascendviz.asc.dtypes import whole
from ascendviz.model.findings import BadArgument, NotModelled

__all__ = [
    "FixpipeParamsV220",
    "InitConstValueParams",
    "LoadData2DParams",
    "LoadData2dTransposeParams",
    "MmadParams",
    "Nd2NzParams",
    "QuantModes",
]

Params = TypeVar("Params", bound=tuple[Any, ...])


class Nd2NzParams(NamedTuple):
    """How ``data_copy`` cuts `nd_num` matrices of `n_value` x `d_value` into L1.

    A row is cut every 32 bytes, and its last piece is filled with zeros. Piece j of row i goes to
    block ``j * dst_nz_c0_stride + i * dst_nz_n_stride``. The other strides count elements:
    `src_d_value` is from one row to the next in GM.
    """

    nd_num: int
    n_value: int
    d_value: int
    src_nd_matrix_stride: int
    src_d_value: int
    dst_nz_c0_stride: int
    dst_nz_n_stride: int
    dst_nz_matrix_stride: int


class LoadData2DParams(NamedTuple):
    """Fractal ``start_index + r * src_stride`` goes to ``r * (1 + dst_gap)``, for each repeat r."""

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    sid: int = 0
    dst_gap: int = 0
    if_transpose: bool = False
    addr_mode: int = 0


class LoadData2dTransposeParams(NamedTuple):
    """Square ``start_index + r * src_stride`` is transposed, for each repeat r.

    Its first fractal goes to ``r * (1 + dst_gap)``, and its second ``1 + dst_frac_gap`` further.
    """

    start_index: int = 0
    repeat_times: int = 1
    src_stride: int = 0
    dst_gap: int = 0
    dst_frac_gap: int = 0
    addr_mode: int = 0


class InitConstValueParams(NamedTuple):
    """Runs of `block_num` blocks, with gaps. A block is 32 bytes in L1, and a fractal in L0."""

    repeat_times: int = 0
    block_num: int = 0
    dst_gap: int = 0
    init_value: float = 0


class MmadParams(NamedTuple):
    """An m x k by k x n product. It starts from zero if `cmatrix_init_val`, and else adds on.

    With `cmatrix_source` it adds on to the start of the bias table, and not to L0C.
    For the real pyasc 1.1.1, give the last three too, by keyword: otherwise it drops all six.
    """

    m: int = 0
    n: int = 0
    k: int = 0
    unit_flag: int = 0
    cmatrix_source: bool = False
    cmatrix_init_val: bool = True


class QuantModes(IntEnum):
    """How `fixpipe` converts. A mode with a V takes a scale for each column, not one for all."""

    NoQuant = 0
    F322F16 = 1
    F322BF16 = 2
    DEQF16 = 3  #: int32 to float16
    VDEQF16 = 4
    QF322B8_PRE = 5  #: float32 to 8 bits
    VQF322B8_PRE = 6
    REQ8 = 7  #: int32 to 8 bits
    VREQ8 = 8


class FixpipeParamsV220(NamedTuple):
    """`src_stride` is the product's m, rounded up to 16; `dst_stride` is the pitch in GM.

    The `nd_num` matrices are `src_nd_stride` KiB apart in L0C and `dst_nd_stride` elements in GM.
    """

    n_size: int
    m_size: int
    src_stride: int
    dst_stride: int
    quant_pre: QuantModes = QuantModes.NoQuant
    deq_scalar: int = 0
    nd_num: int = 1
    src_nd_stride: int = 0
    dst_nd_stride: int = 0
    relu_en: bool = False
    unit_flag: int = 0
    is_channel_split: bool = False


_MOST_16_BITS = 2**16 - 1
_RANGES: dict[type, dict[str, tuple[int, int]]] = {
    Nd2NzParams: {
        "nd_num": (0, 4095),
        "n_value": (0, 16_384),
        "d_value": (0, _MOST_16_BITS),
        "src_nd_matrix_stride": (0, _MOST_16_BITS),
        "src_d_value": (1, _MOST_16_BITS),
        "dst_nz_c0_stride": (1, 16_384),
        "dst_nz_n_stride": (1, 16_384),
        "dst_nz_matrix_stride": (0, _MOST_16_BITS),
    },
    LoadData2DParams: {
        "start_index": (0, _MOST_16_BITS),
        "repeat_times": (0, 255),
        "src_stride": (0, _MOST_16_BITS),
        "dst_gap": (0, _MOST_16_BITS),
    },
    LoadData2dTransposeParams: {
        "start_index": (0, _MOST_16_BITS),
        "repeat_times": (0, 255),
        "src_stride": (0, _MOST_16_BITS),
        "dst_gap": (0, _MOST_16_BITS),
        "dst_frac_gap": (0, _MOST_16_BITS),
    },
    InitConstValueParams: dict.fromkeys(["repeat_times", "block_num", "dst_gap"], (0, 32_767)),
    MmadParams: {"m": (0, 4095), "n": (0, 4095), "k": (0, 4095), "unit_flag": (0, 3)},
    FixpipeParamsV220: {
        "n_size": (0, 4095),
        "m_size": (0, 8192),
        "src_stride": (0, _MOST_16_BITS),
        "dst_stride": (1, 2**32 - 1),
        "quant_pre": (0, len(QuantModes) - 1),
        "deq_scalar": (-(2**63), 2**64 - 1),
        "nd_num": (0, _MOST_16_BITS),
        "src_nd_stride": (0, 512),
        "dst_nd_stride": (0, _MOST_16_BITS),
        "unit_flag": (0, 3),
    },
}
# A call in which one of these is 0 does nothing, and then its strides may be 0 too.
_SIZES = {"nd_num", "n_value", "d_value", "n_size", "m_size"}
# These are modelled only with their default values.
_NOT_MODELLED: dict[type, tuple[str, ...]] = {
    LoadData2DParams: ("addr_mode",),
    LoadData2dTransposeParams: ("addr_mode",),
    FixpipeParamsV220: ("is_channel_split",),
}


def checked(params: object, kind: type[Params]) -> Params:
    """`params`, with each field checked against its range and made a plain integer."""
    if not isinstance(params, kind):
        raise BadArgument(f"This call takes {kind.__name__}, not {params!r}.")
    given: Any = params
    for name in _NOT_MODELLED.get(kind, ()):
        if getattr(given, name) != given._field_defaults[name]:
            raise NotModelled(f"{kind.__name__}.{name} is not modelled.")
    if getattr(given, "sid", 0):
        raise BadArgument(
            f"`sid` is reserved, and must be 0, but it is {given.sid}.",
            "Check the order of the fields: `sid` and `dst_gap` come before `if_transpose`.",
        )
    is_empty = not all(getattr(given, name) for name in _SIZES.intersection(given._fields))
    numbers = {
        name: whole(f"`{name}`", getattr(given, name), 0 if is_empty else least, most)
        for name, (least, most) in _RANGES[kind].items()
    }
    result: Params = given._replace(**numbers)
    return result
