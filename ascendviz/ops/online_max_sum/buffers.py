"""Where the kernel keeps its data: its arrays in GM, and each phase's buffers in UB."""

from typing import NamedTuple

from ascendviz import asc
from ascendviz.ops.kernel_helpers import LANES, PER_BLOCK
from ascendviz.ops.online_max_sum.plan import TILE_M, TILE_N

ROWS = TILE_M // 2  # the most tokens in half a tile. A value for each fills one repeat.


class Arrays(NamedTuple):
    """The kernel's arrays in GM."""

    x: asc.GlobalTensor
    weight: asc.GlobalTensor
    target: asc.GlobalTensor
    logits_max: asc.GlobalTensor
    sum_exp: asc.GlobalTensor
    predicted: asc.GlobalTensor  # until the merge, the target's logit itself
    target_mask: asc.GlobalTensor
    masked_target: asc.GlobalTensor
    logits: asc.GlobalTensor  # in low-memory mode, only two slots for each block
    running_max: asc.GlobalTensor  # workspace: (blocks, tokens)
    running_sum: asc.GlobalTensor


class Buffers:
    """One phase's buffers. They have a `TPipe` of their own, so the next phase can reuse UB."""

    def __init__(self) -> None:
        self.pipe = asc.TPipe()

    def claim(self, name: str, dtype: asc.DataType, count: int) -> asc.LocalTensor:
        """A new tensor of `count` elements. The caller replaces the attribute `name` with it."""
        setattr(self, name, asc.TBuf(asc.TPosition.VECCALC))  # so that findings use this name
        self.pipe.init_buffer(getattr(self, name), count * dtype.itemsize)
        tensor: asc.LocalTensor = getattr(self, name).get(dtype)
        return tensor

    def free(self) -> None:
        """Wait for all pipes, and give UB back."""
        self.pipe.destroy()


class IdBuffers(Buffers):
    """For finding which of `count` ids lie in a range."""

    def __init__(self, id_type: asc.DataType, count: int) -> None:
        super().__init__()
        self.ids = self.claim("ids", id_type, count)
        self.place = self.claim("place", asc.float32, count)  # each id's place in the range
        self.inside = self.claim("inside", asc.uint8, count // 8)  # a bit: the id is in the range
        self.below = self.claim("below", asc.uint8, count // 8)  # a bit: it is before the end


class TileBuffers(IdBuffers):
    """For folding half a tile of logits into its tokens' running max and sum."""

    def __init__(self, id_type: asc.DataType, logit_type: asc.DataType) -> None:
        super().__init__(id_type, ROWS)
        self.raw = self.claim("raw", logit_type, ROWS * TILE_N)  # the logits as they are loaded
        self.z = self.claim("z", asc.float32, ROWS * TILE_N)  # and in float32

        # These have a 32-byte block for each token.
        self.quarters = self.claim("quarters", asc.float32, ROWS * PER_BLOCK)  # partial results
        self.spread = self.claim("spread", asc.float32, ROWS * PER_BLOCK)  # copies of `shift`

        # These have a value for each token.
        self.old_max = self.claim("old_max", asc.float32, ROWS)
        self.new_max = self.claim("new_max", asc.float32, ROWS)
        self.shift = self.claim("shift", asc.float32, ROWS)  # the new max, but never -inf
        self.total = self.claim("total", asc.float32, ROWS)  # the running sum
        self.tile_sum = self.claim("tile_sum", asc.float32, ROWS)
        self.picked = self.claim("picked", asc.float32, ROWS)  # the target's logit, or 0
        self.row_bytes = self.claim("row_bytes", asc.int32, ROWS)  # where its row of z starts
        self.offsets = self.claim("offsets", asc.int32, ROWS)  # where its target's logit is


class MergeBuffers(IdBuffers):
    """For joining all AI Cores' running max and sum, for one repeat of tokens."""

    def __init__(self, id_type: asc.DataType, blocks: int) -> None:
        super().__init__(id_type, LANES)
        self.maxes = self.claim("maxes", asc.float32, blocks * LANES)  #: a row for each AI Core
        self.sums = self.claim("sums", asc.float32, blocks * LANES)  #: a row for each AI Core
        self.top = self.claim("top", asc.float32, LANES)  #: each token's max over the rows
        self.total = self.claim("total", asc.float32, LANES)  #: each token's rescaled sum
        self.picked = self.claim("picked", asc.float32, LANES)
