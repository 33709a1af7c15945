"""The kernel. Each docstring names its counterpart in ``fused_linear_online_max_sum.h``."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import numpy as np

from ascendviz import asc
from ascendviz.ops.kernel_helpers import tensor_at
from ascendviz.ops.online_max_sum.plan import TILE_M, TILE_N, Plan
from ascendviz.tiling import Piece, round_up, shares, tiles

F32, Event, RINT = asc.float32, asc.HardEvent, asc.RoundMode.CAST_RINT
LANES = 64  # float32 elements in a repeat, and also the most rows in half a tile
TILE_READY, SLOT_FREE = 5, (6, 7)  # cross-core flags
barrier = partial(asc.pipe_barrier, asc.PipeID.PIPE_V)


class Scratch(SimpleNamespace):
    """One phase's buffers, each given as (type, elements). ``pipe.destroy()`` frees UB again."""

    def __init__(self, **wanted: tuple[asc.DataType, int]) -> None:
        self.pipe, named = asc.TPipe(), vars(self)
        for name, (dtype, count) in wanted.items():
            named[name] = asc.TBuf(asc.TPosition.VECCALC)
            self.pipe.init_buffer(named[name], count * dtype.itemsize)
            named[name] = named[name].get(dtype)


def order(event: asc.HardEvent) -> None:
    asc.set_flag(event)
    asc.wait_flag(event)


def load(dst: asc.LocalTensor, src: asc.GlobalTensor, count: int) -> None:
    burst = asc.DataCopyExtParams(1, count * dst.dtype.itemsize)
    asc.data_copy_pad(dst, src, burst, asc.DataCopyPadExtParams(dst.dtype))


def store(dst: asc.GlobalTensor, src: asc.LocalTensor, count: int) -> None:
    asc.data_copy_pad(dst, src, asc.DataCopyExtParams(1, count * src.dtype.itemsize))


def halve(rows: Piece) -> Piece:
    """This vector core's half of its block's rows. The odd core gets the longer."""
    half = rows.size // 2
    is_odd = asc.get_sub_block_idx()
    return Piece(rows.start + half, rows.size - half) if is_odd else Piece(rows.start, half)


class MaxSum:
    """One core's share of the work. `gm` has a tensor for each of the kernel's arrays."""

    def __init__(self, plan: Plan, **arrays: asc.GlobalAddress) -> None:
        self.plan, self.core = plan, asc.get_block_idx()
        self.block = self.core // asc.get_task_ratio()
        self.gm = SimpleNamespace(**{name: tensor_at(a, a.dtype) for name, a in arrays.items()})
        self.my_tiles = plan.tiles[self.block :: plan.blocks]

    def run(self) -> None:
        """Process: four phases, with a meeting of all cores between them."""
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
        self.consume_tiles() if is_vector else self.produce_tiles()
        asc.sync_all(is_aiv_only=False)
        if is_vector:
            self.merge()

    def fill(self, dst: asc.GlobalTensor, part: Piece, value: float) -> None:
        length = self.plan.fill_length * 4 // dst.dtype.itemsize
        ub = Scratch(constants=(dst.dtype, length))
        asc.duplicate(ub.constants, value, length)
        order(Event.V_MTE3)
        for first, count in tiles(part.size, length, part.start):
            store(dst[first:], ub.constants, count)
        ub.pipe.destroy()

    def initialise(self) -> None:
        """InitOutputAndWorkspace: this block has seen no logit of any token yet."""
        state = halve(Piece(self.block * self.plan.m, self.plan.m))
        self.fill(self.gm.running_max, state, -np.inf)
        self.fill(self.gm.running_sum, state, 0.0)
        if self.block == 0:
            self.fill(self.gm.predicted, state, 0.0)

    def write_constants(self) -> None:
        """MatmulInputEmptyProcess: with k = 0, every logit is 0."""
        gm, rows = self.gm, shares(self.plan.m, self.plan.vector_cores)[self.core]
        for output, value in ((gm.logits_max, 0), (gm.sum_exp, self.plan.n), (gm.predicted, 0)):
            self.fill(output, rows, float(value))
        if self.plan.return_logits:
            self.zero_logits(rows)

    def zero_logits(self, rows: Piece) -> None:
        """MatmulInputEmptyMmOut."""
        self.fill(self.gm.logits, Piece(rows.start * self.plan.n, rows.size * self.plan.n), 0.0)

    def claim(self, ids: int, **others: tuple[asc.DataType, int]) -> Scratch:
        """Buffers for `locate` to work on `ids` ids, and a phase's other buffers."""
        bits, id_type = (asc.uint8, ids // 8), self.gm.target.dtype
        self.ub = Scratch(ids=(id_type, ids), place=(F32, ids), inside=bits, below=bits, **others)
        return self.ub

    def locate(self, count: int, first: int, end: int) -> None:
        """Set a bit of `inside` for each id from `first` up to `end`. Its `place` is id - first."""
        ub, lanes = self.ub, round_up(count, LANES)
        asc.duplicate(ub.place, 0.0, lanes)  # a comparison reads whole repeats
        barrier()
        asc.cast(ub.place, ub.ids, RINT, count)  # only floats can be compared
        barrier()
        asc.compare_scalar(ub.inside, ub.place, float(first), asc.CMPMODE.GE, lanes)
        asc.compare_scalar(ub.below, ub.place, float(end), asc.CMPMODE.LT, lanes)
        barrier()
        inside, below = (bits.reinterpret_cast(asc.uint16) for bits in (ub.inside, ub.below))
        asc.bitwise_and(inside, inside, below, lanes // 16)
        asc.adds(ub.place, ub.place, float(-first), count)
        self.keep_inside(ub.place, count)

    def keep_inside(self, values: asc.LocalTensor, count: int) -> None:
        barrier()
        asc.select(values, self.ub.inside, values, 0.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, count)
        barrier()

    def mask_targets(self) -> None:
        """TargetProcess: tokens are shared out in eights, so no two cores write one mask byte."""
        plan, per_pass = self.plan, 8 * self.plan.mask_bytes_per_pass
        mine = shares(plan.m, plan.vector_cores, unit=8)[self.core]
        ub = self.claim(round_up(per_pass, LANES))
        for first, count in tiles(mine.size, per_pass, mine.start):
            load(ub.ids, self.gm.target[first:], count)
            order(Event.MTE2_V)
            self.locate(count, plan.start, plan.end)
            bits = ub.inside.reinterpret_cast(asc.uint16)
            asc.bitwise_not(bits, bits, asc.ceildiv(count, 16))
            asc.cast(ub.ids, ub.place, RINT, count)
            order(Event.V_MTE3)
            store(self.gm.target_mask[first // 8 :], ub.inside, asc.ceildiv(count, 8))
            store(self.gm.masked_target[first:], ub.ids, count)
            order(Event.MTE3_MTE2)
        ub.pipe.destroy()

    def home_of(self, turn: int) -> tuple[asc.GlobalTensor, int]:
        """Where in GM this block's tile of that turn goes, and the pitch of its rows."""
        rows, columns = self.my_tiles[turn]
        if self.plan.return_logits:
            return self.gm.logits[rows.start * self.plan.n + columns.start :], self.plan.n
        return self.gm.logits[(2 * self.block + turn % 2) * TILE_M * TILE_N :], TILE_N

    def produce_tiles(self) -> None:
        """CVProcess on the cube core, and MMCompute."""
        gm, k = self.gm, self.plan.k
        matrix = partial(asc.adv.MatmulType, asc.TPosition.GM, asc.CubeFormat.ND, gm.x.dtype)
        asc.TPipe()  # Matmul takes its buffers from it
        matmul = asc.adv.Matmul(matrix(), matrix(is_trans=True), matrix())
        for turn, (rows, columns) in enumerate(self.my_tiles):
            if turn >= 2:
                asc.cross_core_wait_flag(SLOT_FREE[turn % 2], 2, asc.PipeID.PIPE_FIX)
            home, pitch = self.home_of(turn)
            matmul.set_org_shape(self.plan.m, pitch, k)
            matmul.set_single_shape(rows.size, columns.size, k)
            matmul.set_tensor_a(gm.x[rows.start * k :])
            matmul.set_tensor_b(gm.weight[columns.start * k :], transpose=True)
            matmul.iterate_all(home)
            asc.cross_core_set_flag(TILE_READY, 2, asc.PipeID.PIPE_FIX)

    def consume_tiles(self) -> None:
        """CVProcess on a vector core."""
        row, blocks, half_tile = (F32, LANES), (F32, 8 * LANES), LANES * TILE_N
        ub = self.claim(
            LANES, raw=(self.gm.x.dtype, half_tile), z=(F32, half_tile), quarters=blocks,
            spread=blocks, old_max=row, new_max=row, shift=row, total=row, tile_sum=row,
            picked=row, row_bytes=(asc.int32, LANES), offsets=(asc.int32, LANES),
        )  # fmt: skip
        asc.create_vec_index(ub.row_bytes, 0, LANES)
        barrier()
        asc.muls(ub.row_bytes, ub.row_bytes, 4 * TILE_N, LANES)
        asc.duplicate(ub.shift, 0.0, LANES)  # brcb reads it in eights
        for turn, (rows, columns) in enumerate(self.my_tiles):
            asc.cross_core_wait_flag(TILE_READY, 2, asc.PipeID.PIPE_MTE2)
            (home, pitch), mine = self.home_of(turn), halve(rows)
            if mine.size:
                self.fold_tile(home[(mine.start - rows.start) * pitch :], pitch, mine, columns)
                self.between_tiles()
            if turn + 2 < len(self.my_tiles):
                asc.cross_core_set_flag(SLOT_FREE[turn % 2], 2, asc.PipeID.PIPE_MTE3)
        ub.pipe.destroy()

    def between_tiles(self) -> None:
        """The next tile's loads wait for this tile's stores. Upstream has no such wait."""
        order(Event.MTE3_MTE2)

    def fold_tile(self, source: asc.GlobalTensor, pitch: int, rows: Piece, columns: Piece) -> None:
        """OnlineMaxSumProcess: fetch the rows' state, fold half a tile into it, and put it back."""
        ub, gm, count, state = self.ub, self.gm, rows.size, self.block * self.plan.m + rows.start
        load(ub.ids, gm.masked_target[rows.start :], count)
        load(ub.old_max, gm.running_max[state:], count)
        load(ub.total, gm.running_sum[state:], count)
        self.load_logits(source, pitch, count, columns.size)
        self.pick_targets(count, columns)
        self.update(count)
        order(Event.V_MTE3)
        store(gm.running_max[state:], ub.new_max, count)
        store(gm.running_sum[state:], ub.total, count)
        asc.set_atomic_add(F32)
        store(gm.predicted[rows.start :], ub.picked, count)
        asc.set_atomic_none()

    def load_logits(self, source: asc.GlobalTensor, pitch: int, count: int, width: int) -> None:
        """DataCopyCastVocabParallelLogitsOut: a narrow tile is padded with -inf, whose exp is 0."""
        ub = self.ub
        if width < TILE_N:
            asc.duplicate(ub.raw, -np.inf, count * TILE_N)
            order(Event.V_MTE2)
        bursts = asc.DataCopyExtParams(
            count, 2 * width, 2 * (pitch - width), (TILE_N - width) // 16
        )
        padding = asc.DataCopyPadExtParams(source.dtype, True, 0, -width % 16, -np.inf)
        asc.data_copy_pad(ub.raw, source, bursts, padding)
        order(Event.MTE2_V)
        asc.cast(ub.z, ub.raw, asc.RoundMode.CAST_NONE, count * TILE_N)

    def pick_targets(self, count: int, columns: Piece) -> None:
        """OnlineGetPredictedLogits: each row's target logit if this tile has it, and else 0."""
        ub = self.ub
        self.locate(count, columns.start, columns.start + columns.size)
        asc.muls(ub.place, ub.place, 4.0, count)  # gather counts bytes
        barrier()
        asc.cast(ub.offsets, ub.place, RINT, count)
        barrier()
        asc.add(ub.offsets, ub.offsets, ub.row_bytes, count)
        barrier()
        asc.gather(ub.picked, ub.z, ub.offsets.reinterpret_cast(asc.uint32), 0, count)
        self.keep_inside(ub.picked, count)

    def reduce_rows(self, reduce: Callable[..., None], dst: asc.LocalTensor, count: int) -> None:
        """A row is four repeats: reduce each quarter, and then the four results."""
        for i in range(4):
            reduce(self.ub.quarters[i:], self.ub.z[i * LANES :], LANES, count, 8, 1, 32)
        barrier()
        reduce(dst, self.ub.quarters, 4, count, 1, 1, 1)
        barrier()

    def update(self, count: int) -> None:
        """OnlineMaxCompute and OnlineSumCompute: one step of the running max and sum."""
        ub, only_value = self.ub, asc.ReduceOrder.ORDER_ONLY_VALUE
        self.reduce_rows(partial(asc.whole_reduce_max, order=only_value), ub.new_max, count)
        asc.max(ub.new_max, ub.new_max, ub.old_max, count)
        barrier()
        asc.maxs(ub.shift, ub.new_max, -3.4e38, count)  # -inf minus -inf would be NaN
        barrier()
        asc.brcb(ub.spread, ub.shift, LANES // 8, asc.BrcbRepeatParams())
        barrier()
        row_by_row = asc.BinaryRepeatParams(1, 1, 0, 32, 32, 1)
        for quarter in (ub.z[i * LANES :] for i in range(4)):
            asc.sub(quarter, quarter, ub.spread, LANES, count, row_by_row)
        barrier()
        asc.exp(ub.z, ub.z, count * TILE_N)
        barrier()
        self.reduce_rows(asc.whole_reduce_sum, ub.tile_sum, count)
        self.rescale(ub.total, ub.old_max, ub.shift, count)
        asc.add(ub.total, ub.total, ub.tile_sum, count)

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

    def merge(self) -> None:
        """AllReduceMaxSumProcess: join all blocks' states, for 64 tokens at a time."""
        plan, gm, row, table = self.plan, self.gm, (F32, LANES), (F32, self.plan.blocks * LANES)
        ub = self.claim(LANES, maxes=table, sums=table, top=row, total=row, picked=row)
        mine = shares(plan.m, plan.vector_cores)[self.core]
        # A repeat is one block's row of the table. A repeat stride of 0 stays on the result.
        into_one_row = asc.BinaryRepeatParams(1, 1, 1, 0, 8, 0)
        against_one_row = asc.BinaryRepeatParams(1, 1, 1, 8, 8, 0)
        for first, count in tiles(mine.size, LANES, mine.start):
            gaps = 4 * (plan.m - count), (LANES - count) // 8
            bursts = asc.DataCopyExtParams(plan.blocks, 4 * count, *gaps)
            for dst, src in ((ub.maxes, gm.running_max), (ub.sums, gm.running_sum)):
                asc.data_copy_pad(dst, src[first:], bursts, asc.DataCopyPadExtParams(F32))
            load(ub.picked, gm.predicted[first:], count)
            load(ub.ids, gm.target[first:], count)
            order(Event.MTE2_V)
            asc.duplicate(ub.top, -np.inf, count)
            asc.duplicate(ub.total, 0.0, count)
            self.locate(count, plan.start, plan.end)
            asc.max(ub.top, ub.maxes, ub.top, count, plan.blocks, into_one_row)
            barrier()
            asc.sub(ub.maxes, ub.maxes, ub.top, count, plan.blocks, against_one_row)
            barrier()
            asc.exp(ub.maxes, ub.maxes, count, plan.blocks, asc.UnaryRepeatParams())
            barrier()
            asc.mul(ub.sums, ub.sums, ub.maxes, count, plan.blocks, asc.BinaryRepeatParams())
            barrier()
            asc.add(ub.total, ub.sums, ub.total, count, plan.blocks, into_one_row)
            asc.sub(ub.picked, ub.picked, ub.top, count)
            self.keep_inside(ub.picked, count)
            order(Event.V_MTE3)
            store(gm.logits_max[first:], ub.top, count)
            store(gm.sum_exp[first:], ub.total, count)
            store(gm.predicted[first:], ub.picked, count)
            order(Event.MTE3_MTE2)


Address = asc.GlobalAddress


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def online_max_sum(
    x: Address, weight: Address, target: Address, logits_max: Address, sum_exp: Address,
    predicted: Address, target_mask: Address, masked_target: Address, logits: Address,
    running_max: Address, running_sum: Address, plan: Plan, worker: type[MaxSum] = MaxSum,
) -> None:  # fmt: skip
    """The entry point. In low-memory mode, `logits` is only two slots for each block."""
    arrays = {name: value for name, value in locals().items() if isinstance(value, Address)}
    worker(plan, **arrays).run()
