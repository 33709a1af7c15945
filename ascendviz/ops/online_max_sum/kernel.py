"""The kernel. Docstrings start with upstream's names, from ``fused_linear_online_max_sum.h``.

The cube core makes tiles of logits. Its two vector cores each *fold* half of a tile: they update
its tokens' *state*, a running max and sum. Each block has its own states, merged at the end.
"""

from collections.abc import Callable
from math import inf

from ascendviz import asc
from ascendviz.chip import BLOCK_BYTES
from ascendviz.ops.arguments import LARGEST_FLOAT32
from ascendviz.ops.kernel_helpers import (
    CUBE_AND_VECTORS,
    LANES,
    PER_BLOCK,
    load,
    max_of_rows,
    order,
    spread,
    store,
    sum_of_rows,
    tensor_of,
    with_row_value,
)
from ascendviz.ops.online_max_sum.buffers import (
    ROWS,
    Arrays,
    Buffers,
    IdBuffers,
    MergeBuffers,
    TileBuffers,
)
from ascendviz.ops.online_max_sum.plan import SLOTS, TILE_M, TILE_N, Plan
from ascendviz.tiling import Piece, round_up, shares, tiles

TILE_READY = 5  # a cross-core flag, with upstream's id
SLOT_FREE = 6, 7  # one for each slot
QUARTERS = TILE_N // LANES  # repeats in a row of a tile


def barrier() -> None:
    """The next vector instruction needs the result of the last."""
    asc.pipe_barrier(asc.PipeID.PIPE_V)


def halve(rows: Piece) -> Piece:
    """This vector core's half of its block's rows. The second core gets the longer half."""
    half = rows.size // 2
    if asc.get_sub_block_idx() == 0:
        return Piece(rows.start, half)
    return Piece(rows.start + half, rows.size - half)


class MaxSum:
    """One core's share of the work."""

    def __init__(self, plan: Plan, gm: Arrays) -> None:
        self.plan, self.gm, self.core = plan, gm, asc.get_block_idx()
        self.block = self.core // asc.get_task_ratio()
        self.my_tiles = plan.tiles[self.block :: plan.blocks]

    def run(self) -> None:
        """Process: four phases. Between two phases, every core waits for all the others."""
        is_vector = asc.ascend_is_aiv()
        if self.plan.k == 0:
            if is_vector:
                self.write_constants()
                self.mask_targets()
            return
        if is_vector:
            self.initialise()
        asc.sync_all(is_aiv_only=False)
        if is_vector:
            self.mask_targets()
        asc.sync_all(is_aiv_only=False)
        if is_vector:
            self.consume_tiles()
        else:
            self.produce_tiles()
        asc.sync_all(is_aiv_only=False)
        if is_vector:
            self.merge()

    # Phase 1: the starting values

    def initialise(self) -> None:
        """InitOutputAndWorkspace: this block has seen no logit of any token yet."""
        state = halve(Piece(self.block * self.plan.m, self.plan.m))
        self.fill(self.gm.running_max, state, -inf)
        self.fill(self.gm.running_sum, state, 0.0)
        if self.block == 0:  # `predicted` has one value for each token, like block 0's state
            self.fill(self.gm.predicted, state, 0.0)

    def fill(self, dst: asc.GlobalTensor, part: Piece, value: float) -> None:
        """Write one value to a part of an array, by storing one buffer again and again."""
        length = self.plan.fill_length * asc.float32.itemsize // dst.dtype.itemsize
        ub = Buffers()
        constants = ub.claim("constants", dst.dtype, length)
        asc.duplicate(constants, value, length)
        order(asc.HardEvent.V_MTE3)
        for first, count in tiles(part.size, length, part.start):
            store(dst[first:], constants, count)
        ub.free()

    def write_constants(self) -> None:
        """MatmulInputEmptyProcess: with k = 0, every logit is 0."""
        rows = shares(self.plan.m, self.plan.vector_cores)[self.core]
        self.fill(self.gm.logits_max, rows, 0.0)
        self.fill(self.gm.sum_exp, rows, float(self.plan.n))
        self.fill(self.gm.predicted, rows, 0.0)
        if self.plan.return_logits:
            self.zero_logits(rows)

    def zero_logits(self, rows: Piece) -> None:
        """MatmulInputEmptyMmOut: write 0 to all the logits of these tokens."""
        self.fill(self.gm.logits, Piece(rows.start * self.plan.n, rows.size * self.plan.n), 0.0)

    # Phase 2: which targets this shard has

    def mask_targets(self) -> None:
        """TargetProcess: a core takes tokens in groups of 8, so no two write one mask byte."""
        plan, gm, per_pass = self.plan, self.gm, 8 * self.plan.mask_bytes_per_pass
        mine = shares(plan.m, plan.vector_cores, unit=8)[self.core]
        if mine.size == 0:
            return
        ub = IdBuffers(gm.target.dtype, round_up(min(per_pass, mine.size), LANES))
        for first, count in tiles(mine.size, per_pass, mine.start):
            load(ub.ids, gm.target[first:], count)
            order(asc.HardEvent.MTE2_V)
            self.locate(ub, count, plan.start, plan.end)
            bits = ub.inside.reinterpret_cast(asc.uint16)
            asc.bitwise_not(bits, bits, asc.ceildiv(count, 16))  # the mask has 1 for "outside"
            asc.cast(ub.ids, ub.place, asc.RoundMode.CAST_RINT, count)
            order(asc.HardEvent.V_MTE3)
            store(gm.target_mask[first // 8 :], ub.inside, asc.ceildiv(count, 8))
            store(gm.masked_target[first:], ub.ids, count)
            order(asc.HardEvent.MTE3_MTE2)
        ub.free()

    def locate(self, ub: IdBuffers, count: int, first: int, end: int) -> None:
        """Set a bit of `inside` for each id from `first` up to `end`. Its `place` is id - first."""
        lanes = round_up(count, LANES)
        if count < lanes:  # a comparison reads whole repeats
            asc.duplicate(ub.place, 0.0, lanes)
            barrier()
        asc.cast(ub.place, ub.ids, asc.RoundMode.CAST_RINT, count)  # only floats can be compared
        barrier()
        asc.compare_scalar(ub.inside, ub.place, float(first), asc.CMPMODE.GE, lanes)
        asc.compare_scalar(ub.below, ub.place, float(end), asc.CMPMODE.LT, lanes)
        barrier()
        # The bitwise instructions take 16 bits at a time.
        inside = ub.inside.reinterpret_cast(asc.uint16)
        asc.bitwise_and(inside, inside, ub.below.reinterpret_cast(asc.uint16), lanes // 16)
        asc.adds(ub.place, ub.place, float(-first), count)
        self.keep_inside(ub, ub.place, count)

    def keep_inside(self, ub: IdBuffers, values: asc.LocalTensor, count: int) -> None:
        """Zero the values of the ids that `locate` found to be outside."""
        barrier()
        asc.select(values, ub.inside, values, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, count)
        barrier()

    # Phase 3: the tiles

    def home_of(self, turn: int) -> tuple[asc.GlobalTensor, int]:
        """Where in GM this block's tile number `turn` goes, and the pitch of its rows."""
        rows, columns = self.my_tiles[turn]
        if self.plan.return_logits:
            return self.gm.logits[rows.start * self.plan.n + columns.start :], self.plan.n
        slot = self.block * SLOTS + turn % SLOTS
        return self.gm.logits[slot * TILE_M * TILE_N :], TILE_N

    def produce_tiles(self) -> None:
        """CVProcess and MMCompute, on the cube core: write each tile to GM, and set a flag."""
        gm, k = self.gm, self.plan.k
        asc.TPipe()  # MatmulImpl takes its buffers from it
        plain = asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, gm.x.dtype)
        transposed = asc.adv.MatmulType(asc.TPosition.GM, asc.CubeFormat.ND, gm.x.dtype, True)
        matmul = asc.adv.MatmulImpl(a=plain, b=transposed, c=plain)
        for turn, (rows, columns) in enumerate(self.my_tiles):
            if turn >= SLOTS:  # each slot is free the first time
                asc.cross_core_wait_flag(
                    SLOT_FREE[turn % SLOTS], CUBE_AND_VECTORS, asc.PipeID.PIPE_FIX
                )
            home, pitch = self.home_of(turn)
            matmul.set_org_shape(self.plan.m, pitch, k)
            matmul.set_single_shape(rows.size, columns.size, k)
            matmul.set_tensor_a(gm.x[rows.start * k :])
            matmul.set_tensor_b(gm.weight[columns.start * k :], transpose=True)
            matmul.iterate_all(home)
            asc.cross_core_set_flag(TILE_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_FIX)

    def consume_tiles(self) -> None:
        """CVProcess, on a vector core: wait for each tile, fold half of it, and free its slot."""
        self.ub = ub = TileBuffers(self.gm.target.dtype, self.gm.x.dtype)
        asc.create_vec_index(ub.row_bytes, 0, ROWS)
        barrier()
        asc.muls(ub.row_bytes, ub.row_bytes, TILE_N * asc.float32.itemsize, ROWS)
        asc.duplicate(ub.shift, 0.0, ROWS)  # `spread` reads all of it, even for fewer tokens
        for turn, (rows, columns) in enumerate(self.my_tiles):
            asc.cross_core_wait_flag(TILE_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_MTE2)
            home, pitch = self.home_of(turn)
            mine = halve(rows)
            if mine.size:
                self.fold_tile(home[(mine.start - rows.start) * pitch :], pitch, mine, columns)
                self.between_tiles()
            if turn + SLOTS < len(self.my_tiles):  # only if the cube will use this slot again
                asc.cross_core_set_flag(
                    SLOT_FREE[turn % SLOTS], CUBE_AND_VECTORS, asc.PipeID.PIPE_MTE3
                )
        ub.free()

    def between_tiles(self) -> None:
        """The next tile's loads wait for this tile's stores. Upstream has no such wait."""
        order(asc.HardEvent.MTE3_MTE2)

    def fold_tile(self, source: asc.GlobalTensor, pitch: int, rows: Piece, columns: Piece) -> None:
        """OnlineMaxSumProcess: fetch the rows' state, fold half a tile into it, and put it back."""
        ub, gm, count = self.ub, self.gm, rows.size
        state = self.block * self.plan.m + rows.start
        load(ub.ids, gm.masked_target[rows.start :], count)
        load(ub.old_max, gm.running_max[state:], count)
        load(ub.total, gm.running_sum[state:], count)
        self.load_logits(source, pitch, count, columns.size)
        self.pick_targets(count, columns)
        self.update(count)
        order(asc.HardEvent.V_MTE3)
        store(gm.running_max[state:], ub.new_max, count)
        store(gm.running_sum[state:], ub.total, count)
        asc.set_atomic_add(asc.float32)  # one tile adds the target's logit, and all others add 0
        store(gm.predicted[rows.start :], ub.picked, count)
        asc.set_atomic_none()

    def load_logits(self, source: asc.GlobalTensor, pitch: int, count: int, width: int) -> None:
        """DataCopyCastVocabParallelLogitsOut: a narrow tile is padded with -inf, whose exp is 0."""
        ub, size = self.ub, source.dtype.itemsize
        if width < TILE_N:
            asc.duplicate(ub.raw, -inf, count * TILE_N)
            order(asc.HardEvent.V_MTE2)
        gap_in_gm = (pitch - width) * size  # bytes
        gap_in_ub = (TILE_N - width) * size // BLOCK_BYTES  # whole blocks
        bursts = asc.DataCopyExtParams(count, width * size, gap_in_gm, gap_in_ub)
        # A copy writes whole blocks, so it must pad each row's last block itself.
        padding = round_up(width, BLOCK_BYTES // size) - width
        filler = asc.DataCopyPadExtParams(source.dtype, True, 0, padding, padding_value=-inf)
        asc.data_copy_pad(ub.raw, source, bursts, filler)
        order(asc.HardEvent.MTE2_V)
        asc.cast(ub.z, ub.raw, asc.RoundMode.CAST_NONE, count * TILE_N)

    def pick_targets(self, count: int, columns: Piece) -> None:
        """OnlineGetPredictedLogits: each row's target logit if this tile has it, and else 0."""
        ub = self.ub
        self.locate(ub, count, columns.start, columns.start + columns.size)
        asc.muls(ub.place, ub.place, float(asc.float32.itemsize), count)  # gather counts bytes
        barrier()
        asc.cast(ub.offsets, ub.place, asc.RoundMode.CAST_RINT, count)
        barrier()
        asc.add(ub.offsets, ub.offsets, ub.row_bytes, count)
        barrier()
        asc.gather(ub.picked, ub.z, ub.offsets.reinterpret_cast(asc.uint32), 0, count)
        self.keep_inside(ub, ub.picked, count)

    def update(self, count: int) -> None:
        """OnlineMaxCompute and OnlineSumCompute: one step of the running max and sum."""
        ub = self.ub
        # new_max = max(old_max, the row's max)
        self.reduce_rows(max_of_rows, ub.new_max, count)
        asc.max(ub.new_max, ub.new_max, ub.old_max, count)
        barrier()

        # z = exp(z - new_max)
        asc.maxs(ub.shift, ub.new_max, -LARGEST_FLOAT32, count)  # -inf minus -inf would be NaN
        barrier()
        spread(ub.spread, ub.shift, ROWS)
        barrier()
        for i in range(QUARTERS):
            quarter = ub.z[i * LANES :]
            asc.sub(quarter, quarter, ub.spread, LANES, count, with_row_value(TILE_N))
        barrier()
        asc.exp(ub.z, ub.z, count * TILE_N)
        barrier()

        # total = total * exp(old_max - new_max) + the row's sum
        self.reduce_rows(sum_of_rows, ub.tile_sum, count)
        self.rescale(ub.total, ub.old_max, ub.shift, count)
        asc.add(ub.total, ub.total, ub.tile_sum, count)

    def reduce_rows(self, reduce: Callable[..., None], dst: asc.LocalTensor, count: int) -> None:
        """A row is four repeats: reduce each quarter, and then the four results."""
        ub = self.ub
        for i in range(QUARTERS):  # each row's four results go side by side, in one block
            quarter = ub.z[i * LANES :]
            reduce(ub.quarters[i:], quarter, LANES, count, pitch=TILE_N, dst_step=PER_BLOCK)
        barrier()
        reduce(dst, ub.quarters, QUARTERS, count, pitch=PER_BLOCK)
        barrier()

    def rescale(
        self, total: asc.LocalTensor, old: asc.LocalTensor, new: asc.LocalTensor, count: int
    ) -> None:
        """``total *= exp(old - new)``. It overwrites `old`."""
        asc.sub(old, old, new, count)
        barrier()
        asc.exp(old, old, count)
        barrier()
        asc.mul(total, total, old, count)
        barrier()

    # Phase 4: from the blocks' states to the outputs

    def merge(self) -> None:
        """AllReduceMaxSumProcess: join all blocks' states, for 64 tokens at a time."""
        plan, gm = self.plan, self.gm
        mine = shares(plan.m, plan.vector_cores)[self.core]
        if mine.size == 0:
            return
        ub = MergeBuffers(gm.target.dtype, plan.blocks)
        for first, count in tiles(mine.size, LANES, mine.start):
            for table, states in (ub.maxes, gm.running_max), (ub.sums, gm.running_sum):
                load(table, states[first:], count, plan.blocks, gm_pitch=plan.m, ub_pitch=LANES)
            load(ub.picked, gm.predicted[first:], count)
            load(ub.ids, gm.target[first:], count)
            order(asc.HardEvent.MTE2_V)
            self.locate(ub, count, plan.start, plan.end)
            self.join_blocks(ub, count)
            asc.sub(ub.picked, ub.picked, ub.top, count)
            self.keep_inside(ub, ub.picked, count)
            order(asc.HardEvent.V_MTE3)
            store(gm.logits_max[first:], ub.top, count)
            store(gm.sum_exp[first:], ub.total, count)
            store(gm.predicted[first:], ub.picked, count)
            order(asc.HardEvent.MTE3_MTE2)
        ub.free()

    def join_blocks(self, ub: MergeBuffers, count: int) -> None:
        """``top = max(maxes)`` and ``total = sum(sums * exp(maxes - top))``, over the blocks."""
        # A repeat is one block's row. An operand with a repeat stride of 0 stays on one row.
        into_one_row = asc.BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)
        against_one_row = asc.BinaryRepeatParams(src1_rep_stride=0)
        blocks = self.plan.blocks
        asc.duplicate(ub.top, -inf, count)
        asc.duplicate(ub.total, 0.0, count)
        barrier()
        asc.max(ub.top, ub.maxes, ub.top, count, blocks, into_one_row)
        barrier()
        asc.sub(ub.maxes, ub.maxes, ub.top, count, blocks, against_one_row)
        barrier()
        asc.exp(ub.maxes, ub.maxes, count, blocks, asc.UnaryRepeatParams())
        barrier()
        asc.mul(ub.sums, ub.sums, ub.maxes, count, blocks, asc.BinaryRepeatParams())
        barrier()
        asc.add(ub.total, ub.sums, ub.total, count, blocks, into_one_row)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def online_max_sum(
    x: asc.GlobalAddress,
    weight: asc.GlobalAddress,
    target: asc.GlobalAddress,
    logits_max: asc.GlobalAddress,
    sum_exp: asc.GlobalAddress,
    predicted: asc.GlobalAddress,
    target_mask: asc.GlobalAddress,
    masked_target: asc.GlobalAddress,
    logits: asc.GlobalAddress,
    running_max: asc.GlobalAddress,
    running_sum: asc.GlobalAddress,
    plan: Plan,
    worker: type[MaxSum] = MaxSum,
) -> None:
    """The entry point. `worker` lets a lesson run a subclass that changes one step."""
    inputs = x, weight, target
    outputs = logits_max, sum_exp, predicted, target_mask, masked_target, logits
    workspace = running_max, running_sum
    gm = Arrays._make(map(tensor_of, (*inputs, *outputs, *workspace)))
    worker(plan, gm).run()
