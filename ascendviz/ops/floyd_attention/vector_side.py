"""A vector core's two stages. They work on `plan.rows` pairs at a time, one pair in each row.

A pair's max, sum and factor are its *statistics*. Each fills a 32-byte block, as in the outputs.
The *factor* is ``exp(old max - new max)``. It corrects the results of earlier chunks of pivots
when a later chunk raises the max.
"""

from collections.abc import Callable

from ascendviz import asc
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.ops.floyd_attention.memory import (
    PARTIAL_READY,
    SCORES_READY,
    WEIGHTS_READY,
    Arrays,
    Slot,
)
from ascendviz.ops.floyd_attention.plan import Plan, Task, ub_buffers
from ascendviz.ops.floyd_attention.reference import COPIES, MASKED
from ascendviz.ops.kernel_helpers import (
    CUBE_AND_VECTORS,
    LANES,
    PER_BLOCK,
    max_of_rows,
    order,
    spread,
    sum_of_rows,
    with_row_value,
)
from ascendviz.tiling import tiles

Instruction = Callable[..., None]  # such as asc.sub


def load_through(queue: asc.TQue, source: asc.GlobalTensor, count: int) -> asc.LocalTensor:
    """Load a tensor for V to use. The caller frees it."""
    tensor = queue.alloc_tensor(source.dtype)
    asc.data_copy(tensor, source, count)
    queue.enque(tensor)
    return queue.deque(source.dtype)


def store_through(
    queue: asc.TQue, target: asc.GlobalTensor, tensor: asc.LocalTensor, count: int
) -> None:
    """Store a tensor of this queue that V has filled, and free it."""
    queue.enque(tensor)
    asc.data_copy(target, queue.deque(target.dtype), count)
    queue.free_tensor(tensor)


class VectorSide:
    """A vector core."""

    def __init__(self, gm: Arrays, plan: Plan, scale: float) -> None:
        self.gm, self.plan, self.scale = gm, plan, scale
        self.rows = plan.rows
        self.statistics = plan.rows * COPIES  # elements in one statistic of all the rows
        self.claim_buffers()

    def claim_buffers(self) -> None:
        """Five queues and three scratch buffers. `ub_buffers` says what each is for."""
        self.pipe, at = asc.TPipe(), asc.TPosition
        sizes = ub_buffers(self.rows, self.plan.chunk, self.plan.sizes.depth)
        self.tile_in, self.tile_out = asc.TQue(at.VECIN), asc.TQue(at.VECOUT)
        self.stat_in, self.stat_out = asc.TQue(at.VECIN), asc.TQue(at.VECOUT)
        self.mask_in = asc.TQue(at.VECIN)
        self.scratch, self.keep, self.packed = (asc.TBuf(at.VECCALC) for _ in range(3))
        self.pipe.init_buffer(self.tile_in, *sizes.tile_in)
        self.pipe.init_buffer(self.tile_out, *sizes.tile_out)
        self.pipe.init_buffer(self.stat_in, *sizes.stat_in)
        self.pipe.init_buffer(self.stat_out, *sizes.stat_out)
        self.pipe.init_buffer(self.mask_in, *sizes.mask_in)
        self.pipe.init_buffer(self.scratch, sizes.scratch.size_bytes)
        self.pipe.init_buffer(self.keep, sizes.keep.size_bytes)
        self.pipe.init_buffer(self.packed, sizes.packed.size_bytes)
        asc.duplicate(self.packed.get(asc.float32), 0.0, 8)  # `spread` reads 8, even for 4 rows

    def run(self, tasks: list[Task], turns: int) -> None:
        """Process: Vec1 of one task, and then Vec2 of the task before it."""
        stored_then_loaded = asc.HardEvent.MTE3_MTE2
        for step in range(turns + 1):
            # This step loads the sums that the last step stored.
            order(stored_then_loaded, self.pipe.fetch_event_id(stored_then_loaded))
            if step < turns:
                asc.cross_core_wait_flag(SCORES_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_S)
                self.by_rows(self.vec_1, tasks, step)
                asc.cross_core_set_flag(WEIGHTS_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_MTE3)
            if step >= 1:
                asc.cross_core_wait_flag(PARTIAL_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_S)
                self.by_rows(self.vec_2, tasks, step - 1)

    def by_rows(
        self, stage: Callable[[Task, Slot, int], None], tasks: list[Task], turn: int
    ) -> None:
        """Run a stage on all pairs of this turn's task, if this core has one."""
        if turn < len(tasks):
            task, slot = tasks[turn], Slot(self.gm, self.plan, asc.get_block_idx(), turn)
            for row in range(0, task.i.size * task.k.size, self.rows):
                stage(task, slot, row)

    def vec_1(self, task: Task, slot: Slot, row: int) -> None:
        """Vec1: scores become weights, not yet divided by their sum."""
        width, count = task.j.size, self.rows * task.j.size
        place = self.plan.pair_of(task, row) * COPIES
        max_gm, sum_gm = self.gm.softmax_max[place:], self.gm.softmax_sum[place:]
        is_later_chunk = task.j.start > 0

        scores = load_through(self.tile_in, slot.scores[row * width :], count)
        asc.muls(scores, scores, self.scale, count)
        if self.gm.atten_mask is not None:
            self.apply_mask(self.gm.atten_mask, task, row, scores)

        top = self.reduce_rows(asc.max, max_of_rows, scores, width)
        if is_later_chunk:
            factor = self.include_earlier_max(top, max_gm)
        self.each_row(asc.sub, scores, top, width)
        asc.exp(scores, scores, count)

        total = self.reduce_rows(asc.add, sum_of_rows, scores, width)
        if is_later_chunk:
            self.include_earlier_sum(total, sum_gm, factor)
            store_through(self.stat_out, slot.factor[row * COPIES :], factor, self.statistics)
        store_through(self.stat_out, max_gm, top, self.statistics)
        store_through(self.stat_out, sum_gm, total, self.statistics)
        self.store_tile(slot.weights[row * width :], scores, count)

    def include_earlier_max(
        self, top: asc.LocalTensor, max_gm: asc.GlobalTensor
    ) -> asc.LocalTensor:
        """``top = max(top, old)``. Returns the factor, ``exp(old - top)``."""
        old = load_through(self.stat_in, max_gm, self.statistics)
        factor = self.stat_out.alloc_tensor(asc.float32)
        asc.max(top, top, old, self.statistics)
        asc.sub(factor, old, top, self.statistics)
        asc.exp(factor, factor, self.statistics)
        self.stat_in.free_tensor(old)
        return factor

    def include_earlier_sum(
        self, total: asc.LocalTensor, sum_gm: asc.GlobalTensor, factor: asc.LocalTensor
    ) -> None:
        """``total += old * factor``."""
        old = load_through(self.stat_in, sum_gm, self.statistics)
        asc.mul_add_dst(total, old, factor, self.statistics)
        self.stat_in.free_tensor(old)

    def vec_2(self, task: Task, slot: Slot, row: int) -> None:
        """Vec2: add this chunk's output to the earlier ones', and divide after the last."""
        depth, pair = self.plan.sizes.depth, self.plan.pair_of(task, row)
        count = self.rows * depth
        is_later_chunk = task.j.start > 0
        is_last_chunk = task.j.start + task.j.size == self.plan.sizes.pivots

        out = load_through(self.tile_in, slot.partial[row * depth :], count)
        if is_later_chunk:
            running = load_through(self.tile_in, slot.running[row * depth :], count)
            factor = load_through(self.stat_in, slot.factor[row * COPIES :], self.statistics)
            self.carry_over(out, running, factor, depth)
            self.tile_in.free_tensor(running)
            self.stat_in.free_tensor(factor)

        if is_last_chunk:
            sum_gm = self.gm.softmax_sum[pair * COPIES :]
            total = load_through(self.stat_in, sum_gm, self.statistics)
            self.each_row(asc.div, out, total, depth)
            self.stat_in.free_tensor(total)
            self.store_tile(self.gm.attention_out[pair * depth :], out, count)
        else:
            self.store_tile(slot.running[row * depth :], out, count)

    def carry_over(
        self, out: asc.LocalTensor, running: asc.LocalTensor, factor: asc.LocalTensor, depth: int
    ) -> None:
        """``out += running * factor``."""
        self.each_row(asc.mul, running, factor, depth)
        asc.add(out, out, running, self.rows * depth)

    def apply_mask(
        self, atten_mask: asc.GlobalTensor, task: Task, row: int, scores: asc.LocalTensor
    ) -> None:
        """Replace the scores of the pivots that are left out."""
        sizes, keep = self.plan.sizes, self.keep.get(asc.uint8)
        i, k = divmod(row, task.k.size)
        if k == 0:  # all k of one i have the same mask, so its bits are made only once
            batch = task.head // sizes.heads
            first = (batch * sizes.n + task.i.start + i) * sizes.pivots + task.j.start
            self.make_keep_bits(keep, atten_mask[first:], task.j.size)
        or_scalar = asc.SelMode.VSEL_TENSOR_SCALAR_MODE
        asc.select(scores, keep, scores, MASKED, or_scalar, self.rows * task.j.size)

    def make_keep_bits(self, keep: asc.LocalTensor, source: asc.GlobalTensor, width: int) -> None:
        """From one row of the mask's bytes, make a bit for each score: 1 where the byte is 0."""
        mask = load_through(self.mask_in, source, width)
        wide = self.scratch.get(asc.float16)  # bytes cannot be compared
        same_for_each_row = asc.UnaryRepeatParams(
            dst_rep_stride=width * asc.float16.itemsize // BLOCK_BYTES, src_rep_stride=0
        )
        exactly = asc.RoundMode.CAST_NONE
        for first, lanes in tiles(width, REPEAT_BYTES // asc.float16.itemsize):
            asc.cast(wide[first:], mask[first:], exactly, lanes, self.rows, same_for_each_row)
        self.mask_in.free_tensor(mask)
        asc.compare_scalar(keep, wide, 0.0, asc.CMPMODE.EQ, self.rows * width)

    def each_row(
        self, call: Instruction, tile: asc.LocalTensor, per_row: asc.LocalTensor, width: int
    ) -> None:
        """``tile[r] = call(tile[r], per_row[r])``, for 64 columns at a time. A repeat is a row."""
        strides = with_row_value(width)  # src1_blk_stride=0, src1_rep_stride=1
        for first, lanes in tiles(width, LANES):
            strip = tile[first:]
            call(strip, strip, per_row, lanes, self.rows, strides)

    def reduce_rows(
        self, combine: Instruction, reduce: Instruction, tile: asc.LocalTensor, width: int
    ) -> asc.LocalTensor:
        """Each row's max or sum, as a statistic. A row has more than 64 columns.

        `reduce` takes only 64 lanes. So `combine` first joins a row's groups of 64 columns, element
        by element, into one such group.
        """
        folded, packed = self.scratch.get(asc.float32), self.packed.get(asc.float32)
        so_far, pitch = tile, width
        for first, lanes in tiles(width - LANES, LANES, start=LANES):
            strides = asc.BinaryRepeatParams(
                src0_rep_stride=pitch // PER_BLOCK, src1_rep_stride=width // PER_BLOCK
            )
            combine(folded, so_far, tile[first:], lanes, self.rows, strides)
            so_far, pitch = folded, LANES
        reduce(packed, folded, LANES, self.rows, pitch=LANES)
        result = self.stat_out.alloc_tensor(asc.float32)
        spread(result, packed, self.rows)
        return result

    def store_tile(self, target: asc.GlobalTensor, tile: asc.LocalTensor, count: int) -> None:
        """Store a tile of `tile_in` in `target`'s type, and free it."""
        result = self.tile_out.alloc_tensor(target.dtype)
        if target.dtype is asc.float32:
            asc.adds(result, tile, 0.0, count)  # a copy within UB
        else:
            asc.cast(result, tile, asc.RoundMode.CAST_ROUND, count)
        self.tile_in.free_tensor(tile)
        store_through(self.tile_out, target, result, count)
