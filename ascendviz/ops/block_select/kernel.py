"""The kernel, up to the probabilities. It leaves barriers on V, and flags with S, to auto-sync.

Docstrings name their counterparts in upstream's ``bsa_vector_service.h``.
"""

from itertools import cycle

from ascendviz import asc
from ascendviz.ops.block_select.inputs import HEAD, TokenBlocks
from ascendviz.ops.block_select.plan import COLUMNS, SCORE_FLAGS, Plan
from ascendviz.ops.block_select.radix import Selector
from ascendviz.ops.block_select.reference import PARTIAL_SUMS
from ascendviz.ops.block_select.steps import begin, fold, load, order, store
from ascendviz.ops.kernel_helpers import tensor_at
from ascendviz.tiling import Piece, ceil_div, shares, tiles

POOLED, SCORED, WITHIN_BLOCK = 0, 2, 2  # two cross-core flag ids, and their mode
LANES, PITCH = 64, COLUMNS // 8  # float32 elements in a repeat; 32-byte blocks in a row of scores
IN_PLACE = asc.UnaryRepeatParams(1, 1, PITCH, PITCH)
BY_ROW = asc.BinaryRepeatParams(1, 1, 0, PITCH, PITCH, 1)  # src1 is one block for each row


class Scorer:
    """One core's part, cube or vector, in turning tokens into probabilities."""

    def __init__(self, plan: Plan, *arrays: asc.GlobalAddress) -> None:
        tensors = (tensor_at(array, array.dtype) for array in arrays)
        self.query, self.key, self.q_means, self.k_means, scores = tensors
        self.plan, self.pipe, self.buffer = plan, asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
        self.block = asc.get_block_idx() // asc.get_sub_block_num()
        self.slab = scores[self.block * 2 * plan.rows * plan.kv.width :]
        if asc.ascend_is_aiv():
            self.pipe.init_buffer(self.buffer, plan.ub_bytes)  # InitBuffers
        else:
            gm = asc.TPosition.GM, asc.adv.CubeFormat.ND
            halves = asc.adv.MatmulType(*gm, asc.float16, is_trans=True)
            self.matmul = asc.adv.Matmul(halves, halves, asc.adv.MatmulType(*gm, asc.float32))
            self.matmul.init(asc.adv.TCubeTiling(base_m=128, base_n=128, base_k=HEAD))
            self.matmul.set_org_shape(plan.q.width, plan.kv.width, HEAD)

    def run(self, batch: int, head: int, out: asc.GlobalTensor) -> None:
        """One head's probabilities."""
        plan, self.at = self.plan, (batch, head)
        queries, keys = len(plan.q.blocks[batch]), len(plan.kv.blocks[batch])
        if asc.ascend_is_aiv():
            mine = shares(keys, 2 * plan.cores)[asc.get_block_idx()]
            self.pool(self.key, plan.kv, mine, self.k_means)
        asc.sync_all(is_aiv_only=False)
        first, count = shares(queries, plan.cores)[self.block]
        for rows in tiles(count, 2 * plan.rows, start=first):
            if asc.ascend_is_aic():
                self.score(rows, tiles(keys, COLUMNS))
                continue
            skipped, half = shares(rows.size, 2)[asc.get_sub_block_idx()]
            self.pool(self.query, plan.q, Piece(rows.start + skipped, half), self.q_means)
            asc.cross_core_set_flag(POOLED, WITHIN_BLOCK, asc.PipeID.PIPE_MTE3)  # even with no rows
            offset = skipped * plan.kv.width
            target = out[rows.start * plan.kv.width + offset :]
            self.softmax(self.slab[offset:], half, tiles(keys, COLUMNS), target)
        asc.sync_all(is_aiv_only=False)

    def pool(
        self, src: asc.GlobalTensor, side: TokenBlocks, mine: Piece, means: asc.GlobalTensor
    ) -> None:
        """PoolingSingleQBlock and PoolingSingleKBlock, for each of this core's blocks."""
        ub, (batch, head) = begin("pooling", self.plan, self.buffer), self.at
        most, slots = self.plan.tokens_per_load, cycle([0, 1])
        for slot in (0, 1):
            asc.set_flag(asc.HardEvent.V_MTE2, slot)  # both input buffers start free
        for block in range(mine.start, mine.start + mine.size):
            row, tokens = side.blocks[batch][block]
            asc.duplicate(ub.sums, 0.0, PARTIAL_SUMS * HEAD)
            for (done, count), slot in zip(tiles(tokens, most), slots, strict=False):
                loaded = ub.loaded.reinterpret_cast(src.dtype)[slot * most * HEAD :]
                start = row + head * side.head_step + done * side.token_step
                asc.wait_flag(asc.HardEvent.V_MTE2, slot)
                load(loaded, src[start * HEAD :], HEAD, count, (side.token_step - 1) * HEAD)
                asc.cast(ub.wide, loaded, asc.RoundMode.CAST_NONE, count * HEAD)
                asc.set_flag(asc.HardEvent.V_MTE2, slot)
                for group in tiles(count * HEAD, PARTIAL_SUMS * HEAD):
                    asc.add(ub.sums, ub.sums, ub.wide[group.start :], group.size)
            fold(ub.sums, PARTIAL_SUMS, HEAD)
            asc.duplicate(ub.wide, float(max(tokens, 1)), HEAD)
            asc.div(ub.wide, ub.sums, ub.wide, HEAD)
            asc.cast(ub.sums.reinterpret_cast(asc.float16), ub.wide, asc.RoundMode.CAST_RINT, HEAD)
            store(means[block * HEAD :], ub.sums, HEAD)
        for slot in (0, 1):
            asc.wait_flag(asc.HardEvent.V_MTE2, slot)

    def score(self, rows: Piece, chunks: list[Piece]) -> None:
        """On the cube: some pooled queries times all pooled keys, announced chunk by chunk."""
        asc.cross_core_wait_flag(POOLED, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
        self.matmul.set_tensor_a(self.q_means[rows.start * HEAD :])
        for j, chunk in enumerate(chunks):
            self.matmul.set_tensor_b(self.k_means[chunk.start * HEAD :], transpose=True)
            self.matmul.set_single_shape(rows.size, chunk.size, HEAD)
            self.matmul.iterate_all(self.slab[chunk.start :])
            asc.cross_core_set_flag(SCORED + j % SCORE_FLAGS, WITHIN_BLOCK, asc.PipeID.PIPE_FIX)

    def softmax(
        self, scores: asc.GlobalTensor, rows: int, chunks: list[Piece], out: asc.GlobalTensor
    ) -> None:
        """OnlineSoftmaxFirstPassChunk for each chunk, then SoftmaxSecondPassAndCast for each."""
        ub, width = begin("softmax", self.plan, self.buffer), self.plan.kv.width

        def scaled(chunk: Piece) -> list[tuple[asc.LocalTensor, int]]:
            order(asc.HardEvent.V_MTE2)
            gaps = width - chunk.size, COLUMNS - chunk.size
            load(ub.scores, scores[chunk.start :], chunk.size, rows, *gaps)
            strips = [(ub.scores[start:], lanes) for start, lanes in tiles(chunk.size, LANES)]
            for strip, lanes in strips:
                asc.muls(strip, strip, self.plan.scale, lanes, rows, IN_PLACE)
            return strips

        def exponentiate(strips: list[tuple[asc.LocalTensor, int]]) -> None:
            asc.brcb(ub.spread, ub.top, ceil_div(rows, 8), asc.BrcbRepeatParams())
            for strip, lanes in strips:
                asc.sub(strip, strip, ub.spread, lanes, rows, BY_ROW)
                asc.exp(strip, strip, lanes, rows, IN_PLACE)

        asc.duplicate(ub.top, -3.4e38, self.plan.rows)
        asc.duplicate(ub.total, 0.0, self.plan.rows)
        for j, chunk in enumerate(chunks):
            asc.cross_core_wait_flag(SCORED + j % SCORE_FLAGS, WITHIN_BLOCK, asc.PipeID.PIPE_MTE2)
            asc.adds(ub.old_top, ub.top, 0.0, rows)
            for strip, lanes in (strips := scaled(chunk)):
                only_value = asc.ReduceOrder.ORDER_ONLY_VALUE
                asc.whole_reduce_max(ub.part, strip, lanes, rows, 1, 1, PITCH, only_value)
                asc.max(ub.top, ub.top, ub.part, rows)
            asc.sub(ub.old_top, ub.old_top, ub.top, rows)
            asc.exp(ub.old_top, ub.old_top, rows)
            asc.mul(ub.total, ub.total, ub.old_top, rows)  # restate the sum for the new maximum
            exponentiate(strips)
            for strip, lanes in strips:
                asc.whole_reduce_sum(ub.part, strip, lanes, rows, 1, 1, PITCH)
                asc.add(ub.total, ub.total, ub.part, rows)
        narrow = ub.scores.reinterpret_cast(asc.float16)  # each row shrinks into its first half
        for chunk in chunks:
            exponentiate(strips := scaled(chunk))
            asc.brcb(ub.spread, ub.total, ceil_div(rows, 8), asc.BrcbRepeatParams())
            for i, (strip, lanes) in enumerate(strips):
                asc.div(strip, strip, ub.spread, lanes, rows, BY_ROW)
                asc.cast(
                    narrow[i * LANES :], strip, asc.RoundMode.CAST_ROUND, lanes, rows, IN_PLACE
                )
            gaps = width - chunk.size, 2 * COLUMNS - chunk.size
            store(out[chunk.start :], narrow, chunk.size, rows, *gaps)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def block_select(
    query: asc.GlobalAddress, key: asc.GlobalAddress,
    mask: asc.GlobalAddress, probabilities: asc.GlobalAddress,
    q_means: asc.GlobalAddress, k_means: asc.GlobalAddress,
    scores: asc.GlobalAddress, counters: asc.GlobalAddress, plan: Plan,
) -> None:  # fmt: skip
    """The entry point. The last four arrays are the workspace, which every head uses again."""
    scorer = Scorer(plan, query, key, q_means, k_means, scores)
    batches, heads, x, y = plan.mask_shape
    for number in range(batches * heads):
        batch, head = divmod(number, heads)
        out = tensor_at(probabilities, asc.float16)[number * x * y :]
        corner = len(plan.q.blocks[batch]), len(plan.kv.blocks[batch])
        if all(corner):
            scorer.run(batch, head, out)
        if asc.ascend_is_aiv():
            marks = tensor_at(mask, asc.int8)[number * x * y :]
            Selector(plan, scorer.buffer, out, marks, tensor_at(counters, asc.int32)).run(*corner)
