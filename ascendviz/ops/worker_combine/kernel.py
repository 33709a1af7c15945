"""The kernel. Upstream has one for each `Split`; they differ only in how much a load brings in,
so here one kernel serves all three. A *flag* here is an int32 in GM: 1 if a row has arrived.

A docstring starts with upstream's name for its step, in ``attention_worker_combine_split_h.h``.
"""

from ascendviz import asc
from ascendviz.chip import BLOCK_BYTES
from ascendviz.ops.kernel_helpers import order, tensor_at
from ascendviz.ops.worker_combine import context as layout
from ascendviz.ops.worker_combine.plan import Plan
from ascendviz.tiling import Piece, tiles

PIPE_V = asc.PipeID.PIPE_V


class Combine:
    """One core's share of the work."""

    def __init__(
        self,
        context: asc.GlobalAddress,
        scales: asc.GlobalAddress,
        y: asc.GlobalAddress,
        plan: Plan,
    ) -> None:
        self.plan, self.dtype, self.core = plan, y.dtype, asc.get_block_idx()
        self.rows = plan.experts + 1  # of each token. The last is the shared expert's.
        self.scales, self.y = tensor_at(scales, asc.float32), tensor_at(y, y.dtype)
        self.find_inputs(context)
        self.claim_buffers()

    def find_inputs(self, context: asc.GlobalAddress) -> None:
        """Init, first half: pick the micro-batch, and follow the context's two pointers."""
        # The context is read as words of 4 bytes, and as pointers of 8. `layout` counts bytes.
        self.words, pointers = tensor_at(context, asc.uint32), tensor_at(context, asc.uint64)
        self.micro_batch = self.words.get_value(layout.MICRO_BATCH_ID // 4)
        if self.plan.need_schedule:
            micro_batches = self.words.get_value(layout.MICRO_BATCH_NUM // 4)
            self.micro_batch = (self.micro_batch + 1) % micro_batches

        tokens = tensor_at(pointers.get_value(layout.TOKENS_ADDRESS // 8), self.dtype)
        flags = tensor_at(pointers.get_value(layout.FLAGS_ADDRESS // 8), asc.int32)
        first_row = self.micro_batch * self.plan.batch * self.rows
        self.tokens, self.flags = tokens[first_row * self.plan.hidden :], flags[first_row:]

    def claim_buffers(self) -> None:
        """Init, second half: two input buffers, two output buffers and two float32 rows."""
        tile, self.pipe = self.plan.tile, asc.TPipe()
        self.rows_in = asc.TQue(asc.TPosition.VECIN, 1)
        self.y_out = asc.TQue(asc.TPosition.VECOUT, 1)
        wide, total = asc.TBuf(asc.TPosition.VECCALC), asc.TBuf(asc.TPosition.VECCALC)
        # Sizes are in bytes: 2 for each element of a row or of y, and 4 for a float32.
        self.pipe.init_buffer(self.rows_in, 2, self.plan.rows_per_load * tile * 2)
        self.pipe.init_buffer(self.y_out, 2, tile * 2)
        self.pipe.init_buffer(wide, tile * 4)
        self.pipe.init_buffer(total, tile * 4)
        self.wide, self.total = wide.get(asc.float32), total.get(asc.float32)

    def run(self, layer_id: asc.GlobalAddress, next_layer_id: asc.GlobalAddress) -> None:
        """Process: wait for the rows, combine this core's tiles, and free the micro-batch."""
        first, count = self.plan.tokens_of(self.core)
        flags_per_buffer = self.plan.tile // 2  # a flag has 4 bytes, and a row's element has 2
        my_flags = tiles(count * self.rows, flags_per_buffer, start=first * self.rows)
        if self.plan.need_schedule:
            self.wait_for(my_flags)
        for token in range(first, first + count):
            for tile in self.plan.tiles_of(self.core):
                self.combine(token, tile)
        if self.core == 0:
            layer = tensor_at(layer_id, asc.int32).get_value(0)
            publish(tensor_at(next_layer_id, asc.int32), layer + 1)
        if self.plan.need_schedule:
            self.hand_over(my_flags)

    def combine(self, token: int, tile: Piece) -> None:
        """Process, the inner loop: one tile of one token."""
        asc.duplicate(self.total, 0.0, tile.size)
        for first, count in tiles(self.rows, self.plan.rows_per_load):
            self.load(token * self.rows + first, count, tile)
            loaded = self.rows_in.deque(self.dtype)
            for k in range(first, first + count):
                is_shared = k == self.plan.experts
                scale = None if is_shared else self.scales.get_value(token * self.plan.experts + k)
                self.add_row(loaded[(k - first) * self.plan.tile :], scale, tile.size)
            self.rows_in.free_tensor(loaded)
        self.store(token, tile)

    def load(self, first_row: int, count: int, tile: Piece) -> None:
        """CopyIn: one tile of `count` rows, in one copy with a burst for each row."""
        gap_in_gm = (self.plan.hidden - tile.size) * 2  # bytes
        gap_in_ub = (self.plan.tile - tile.size) * 2 // BLOCK_BYTES  # whole blocks
        bursts = asc.DataCopyExtParams(count, tile.size * 2, gap_in_gm, gap_in_ub)
        rows = self.rows_in.alloc_tensor(self.dtype)
        source = self.tokens[first_row * self.plan.hidden + tile.start :]
        asc.data_copy_pad(rows, source, bursts, asc.DataCopyPadExtParams(self.dtype))
        self.rows_in.enque(rows)

    def add_row(self, row: asc.LocalTensor, scale: float | None, size: int) -> None:
        """Compute: widen a row, scale it unless it is the shared expert's, and add it to total."""
        asc.cast(self.wide, row, asc.RoundMode.CAST_NONE, size)
        asc.pipe_barrier(PIPE_V)
        if scale is not None:
            asc.muls(self.wide, self.wide, scale, size)
            asc.pipe_barrier(PIPE_V)
        asc.add(self.total, self.total, self.wide, size)
        asc.pipe_barrier(PIPE_V)

    def store(self, token: int, tile: Piece) -> None:
        """ComputePost and CopyOut: round the total once, and write it to y."""
        result = self.y_out.alloc_tensor(self.dtype)
        asc.cast(result, self.total, asc.RoundMode.CAST_RINT, tile.size)
        asc.pipe_barrier(PIPE_V)  # the next tile starts by zeroing the total
        self.y_out.enque(result)
        result = self.y_out.deque(self.dtype)
        target = self.y[token * self.plan.hidden + tile.start :]
        asc.data_copy_pad(target, result, asc.DataCopyExtParams(1, tile.size * 2))
        self.y_out.free_tensor(result)

    def wait_for(self, my_flags: list[Piece]) -> None:
        """Process, the polling loop: read this core's flags again and again, until all are 1."""
        expected = sum(chunk.size for chunk in my_flags)
        while sum(map(self.sum_of_flags, my_flags)) != expected:
            pass

    def sum_of_flags(self, chunk: Piece) -> float:
        """ScanTokenInfo: add up some flags. They use a row buffer, which is not yet needed."""
        flags = self.rows_in.alloc_tensor(asc.int32)
        bursts = asc.DataCopyExtParams(1, chunk.size * 4)
        filler = asc.DataCopyPadExtParams(asc.int32)
        asc.data_copy_pad(flags, self.flags[chunk.start :], bursts, filler)
        self.rows_in.enque(flags)
        flags = self.rows_in.deque(asc.int32)
        asc.cast(self.wide, flags, asc.RoundMode.CAST_NONE, chunk.size)  # only floats can be summed
        self.rows_in.free_tensor(flags)
        asc.pipe_barrier(PIPE_V)
        asc.reduce_sum(self.wide, self.wide, self.total, chunk.size)
        arrived: float = self.wide.get_value(0)
        # V must not overwrite what S is still reading.
        order(asc.HardEvent.S_V, self.pipe.fetch_event_id(asc.HardEvent.S_V))
        return arrived

    def hand_over(self, my_flags: list[Piece]) -> None:
        """ClearTokenInfo: once every core is done, free the micro-batch and record its number."""
        asc.sync_all()
        if self.core % self.plan.slices == 0:  # of the cores that share these tokens, the first
            for chunk in my_flags:
                self.clear_flags(chunk)
        if self.core == 0:
            publish(self.words[layout.MICRO_BATCH_ID // 4 :], self.micro_batch)

    def clear_flags(self, chunk: Piece) -> None:
        """Set some flags in GM to 0, by storing an output buffer that is filled with zeros."""
        zeros = self.y_out.alloc_tensor(asc.int32)
        asc.duplicate(zeros, 0, chunk.size)
        self.y_out.enque(zeros)
        zeros = self.y_out.deque(asc.int32)
        bursts = asc.DataCopyExtParams(1, chunk.size * 4)
        asc.data_copy_pad(self.flags[chunk.start :], zeros, bursts)
        self.y_out.free_tensor(zeros)


def publish(place: asc.GlobalTensor, value: int) -> None:
    """Write one value to GM. It stays in this core's cache until its cache line is cleaned."""
    place.set_value(0, value)
    asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, place)


# sync_all needs a MIX kernel type. This one launches only vector cores.
@asc.jit(kernel_type=asc.KernelType.MIX_AIV_1_0)
def worker_combine(
    context: asc.GlobalAddress,
    expert_scales: asc.GlobalAddress,
    layer_id: asc.GlobalAddress,
    y: asc.GlobalAddress,
    next_layer_id: asc.GlobalAddress,
    plan: Plan,
    worker: type[Combine] = Combine,
) -> None:
    """The entry point. `worker` lets a lesson run a subclass that changes one step."""
    worker(context, expert_scales, y, plan).run(layer_id, next_layer_id)
