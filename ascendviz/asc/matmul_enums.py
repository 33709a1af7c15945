"""The enumerations of `Matmul`. pyasc has them in `asc`, and not in `asc.adv`."""

from enum import IntEnum

__all__ = [
    "BatchMode",
    "BatchOutMode",
    "CubeFormat",
    "IterateMode",
    "IterateOrder",
    "LayoutMode",
    "MatmulConfigMode",
    "ScheduleType",
]


class CubeFormat(IntEnum):
    """How a matrix lies in memory. ND is plain rows; NZ is columns of fractals."""

    ND = 0
    NZ = 1


class LayoutMode(IntEnum):
    """Where the matrices of a batch lie. The letters name the axes, the outermost first."""

    NONE = 0  #: there is no batch
    NORMAL = 1  #: one after another
    BSNGD = 2  #: side by side: a matrix is S x D
    SBNGD = 3
    BNGS1S2 = 4  #: one after another


class BatchMode(IntEnum):
    """How much of a batch fits L1."""

    NONE = 0
    BATCH_LESS_THAN_L1 = 1
    BATCH_LARGE_THAN_L1 = 2
    SINGLE_LARGE_THAN_L1 = 3


class IterateMode(IntEnum):
    """Which of the `iterate` calls a kernel may make."""

    ITERATE_MODE_NORMAL = 1
    ITERATE_MODE_ALL = 2
    ITERATE_MODE_BATCH = 4
    ITERATE_MODE_N_BATCH = 8
    ITERATE_MODE_DEFAULT = 255


class IterateOrder(IntEnum):
    """The order of the tiles, for `ScheduleType.OUTER_PRODUCT`."""

    ORDER_M = 0
    ORDER_N = 1
    UNDEF = 2


class ScheduleType(IntEnum):
    """Whether the innermost loop goes along K, or along M or N."""

    INNER_PRODUCT = 0
    OUTER_PRODUCT = 1


class MatmulConfigMode(IntEnum):
    """The preset that `get_mm_config` starts from."""

    CONFIG_NORM = 1
    CONFIG_MDL = 2
    CONFIG_SPECIALMDL = 3
    CONFIG_IBSHARE = 4


class BatchOutMode(IntEnum):
    """How many results of a batch one `fixpipe` writes."""

    SINGLE_BATCH = 0
    MULTI_BATCH = 1
    DYNAMIC = 2
