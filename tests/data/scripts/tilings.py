"""Not a script: what `struct_axpy.py` imports from its own folder."""

from asc.language.core.dtype import KnownTypes
from asc.language.core.struct import Field, Struct, StructField


class Share(Struct):
    length = Field(dtype=KnownTypes.int32, default=0)


class Tiling(Struct, pack=8):
    share = StructField(Share)
    alpha = Field(KnownTypes.float32, default=1.0)
