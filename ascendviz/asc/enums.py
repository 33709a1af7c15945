"""pyasc's enumerations, with the members that the model knows."""

from enum import Enum, IntEnum

__all__ = [
    "CacheLine",
    "CacheMode",
    "CacheRwMode",
    "DcciDst",
    "HardEvent",
    "KernelType",
    "MemDsbT",
    "PipeID",
    "RoundMode",
    "TPosition",
]


class HardEvent(IntEnum):
    """A kind of flag, named for the pipe that sets it and the pipe that waits for it."""

    MTE2_MTE1 = 0
    MTE1_MTE2 = 1
    MTE1_M = 2
    M_MTE1 = 3
    MTE2_V = 4
    V_MTE2 = 5
    MTE3_V = 6
    V_MTE3 = 7
    MTE3_MTE1 = 11
    MTE1_MTE3 = 12
    MTE2_M = 14
    M_MTE2 = 15
    M_FIX = 17
    FIX_M = 18
    MTE3_MTE2 = 19
    MTE2_MTE3 = 20
    S_V = 21
    V_S = 22
    S_MTE2 = 23
    MTE2_S = 24
    S_MTE3 = 25
    MTE3_S = 26
    MTE2_FIX = 27
    FIX_MTE2 = 28
    FIX_S = 29
    M_S = 30
    FIX_MTE3 = 31
    MTE1_FIX = 32
    FIX_MTE1 = 33


class PipeID(IntEnum):
    """A pipe, or all of them."""

    PIPE_S = 0
    PIPE_V = 1
    PIPE_M = 2
    PIPE_MTE1 = 3
    PIPE_MTE2 = 4
    PIPE_MTE3 = 5
    PIPE_ALL = 6
    PIPE_FIX = 10


class TPosition(IntEnum):
    """What a buffer is for. That picks its memory, and a queue's flags."""

    GM = 0
    A1 = 1  #: the left matrix, in L1
    A2 = 2  #: the left matrix, in L0A
    B1 = 3  #: the right matrix, in L1
    B2 = 4  #: the right matrix, in L0B
    C1 = 5  #: a bias or scales, in L1
    C2 = 6  #: a bias, in the bias table
    CO1 = 7  #: the product, in L0C
    VECIN = 9
    VECOUT = 10
    VECCALC = 11


class RoundMode(IntEnum):
    """How `cast` rounds."""

    CAST_NONE = 0  #: exact if it can be, and otherwise as CAST_RINT
    CAST_RINT = 1  #: to nearest, ties to even
    CAST_FLOOR = 2
    CAST_CEIL = 3
    CAST_ROUND = 4  #: to nearest, ties away from zero
    CAST_TRUNC = 5
    CAST_ODD = 6  #: if inexact, to the neighbour whose last bit is 1


class CacheLine(IntEnum):
    """How much of the scalar unit's cache to clean."""

    SINGLE_CACHE_LINE = 0
    ENTIRE_DATA_CACHE = 1


class CacheMode(IntEnum):
    """Whether accesses to a tensor go through the L2 cache."""

    CACHE_MODE_NORMAL = 0
    CACHE_MODE_DISABLE = 1


class CacheRwMode(IntEnum):
    """Which accesses a cache hint is about."""

    READ = 1
    WRITE = 2
    RW = 3


class DcciDst(IntEnum):
    """Which memory to clean the cache to. Both mean GM."""

    CACHELINE_ALL = 0
    CACHELINE_OUT = 2


class KernelType(Enum):
    """Which cores a kernel runs on. In MIX_AIC_1_2, a block is a cube and two vector cores."""

    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7


class MemDsbT(IntEnum):
    """Which of the scalar unit's accesses `data_sync_barrier` waits for."""

    ALL = 0
    DDR = 1
