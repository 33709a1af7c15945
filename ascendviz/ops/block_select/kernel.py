"""The kernel. For each head, it pools, scores, takes the softmax, and then selects (``radix.py``).

The compiler's auto-sync adds the barriers between vector instructions, and the flags to and from
the scalar unit. A name at the start of a docstring is upstream's, from ``bsa_vector_service.h``.
"""

from itertools import cycle
from typing import NamedTuple

from ascendviz import asc
from ascendviz.ops.arguments import LARGEST_FLOAT32
from ascendviz.ops.block_select.inputs import HEAD, TokenBlocks
from ascendviz.ops.block_select.plan import COLUMNS, SCORE_FLAGS, Plan
from ascendviz.ops.block_select.radix import Selector
from ascendviz.ops.block_select.reference import PARTIAL_SUMS
from ascendviz.ops.block_select.steps import (
    INPUT_IDS,
    begin,
    fold,
    load_for_v,
    store_from_v,
    wait_for_v,
)
from ascendviz.ops.kernel_helpers import (
    CUBE_AND_VECTORS,
    LANES,
    PER_BLOCK,
    max_of_rows,
    spread,
    sum_of_rows,
    tensor_of,
    with_row_value,
)
from ascendviz.tiling import Piece, shares, tiles

POOLED = 0  # a cross-core flag: the queries' means are in GM
FIRST_SCORED = 2  # the first of the flags that say that a chunk of scores is in GM
# A repeat is one row of the scores in UB.
BY_ROW = asc.UnaryRepeatParams(
    dst_rep_stride=COLUMNS // PER_BLOCK, src_rep_stride=COLUMNS // PER_BLOCK
)


def scored_flag(chunk_number: int) -> int:
    """The flag that says that this chunk of scores is in GM.

    A flag counts only 15 sets with no wait, and the cube can be further ahead than that. So several
    flags take turns.
    """
    return FIRST_SCORED + chunk_number % SCORE_FLAGS


class Arrays(NamedTuple):
    """What `Scorer` uses in GM. The last three are workspace, which every head uses again."""

    query: asc.GlobalTensor
    key: asc.GlobalTensor
    q_means: asc.GlobalTensor
    k_means: asc.GlobalTensor
    scores: asc.GlobalTensor  # each cube core has some whole rows of it, called its *slab*


class PoolingBuffers(NamedTuple):
    loaded: asc.LocalTensor  # two buffers of tokens, one after the other
    wide: asc.LocalTensor  # one of them in float32
    sums: asc.LocalTensor  # 16 partial sums


class SoftmaxBuffers(NamedTuple):
    scores: asc.LocalTensor  # a chunk of each row
    spread: asc.LocalTensor  # `top` or `total`, with a block for each row
    top: asc.LocalTensor  # each row's max so far
    old_top: asc.LocalTensor
    total: asc.LocalTensor  # each row's sum so far
    part: asc.LocalTensor  # the max or the sum of one strip


class Strip(NamedTuple):
    """Up to 64 columns of the scores in UB, so that each of its rows is one repeat."""

    scores: asc.LocalTensor
    lanes: int


class Scorer:
    """One core's part, cube or vector, in turning tokens into probabilities."""

    def __init__(self, plan: Plan, gm: Arrays) -> None:
        self.plan, self.gm, self.pipe = plan, gm, asc.TPipe()
        self.block = asc.get_block_idx() // asc.get_sub_block_num()
        self.slab_rows = 2 * plan.rows  # half for each vector core
        self.slab = gm.scores[self.block * self.slab_rows * plan.kv.width :]
        if asc.ascend_is_aiv():
            self.buffer = asc.TBuf(asc.TPosition.VECCALC)
            self.pipe.init_buffer(self.buffer, plan.ub_bytes)  # InitBuffers
        else:
            in_gm = asc.TPosition.GM, asc.CubeFormat.ND
            means = asc.adv.MatmulType(*in_gm, asc.float16, is_trans=True)
            self.matmul = asc.adv.MatmulImpl(means, means, asc.adv.MatmulType(*in_gm, asc.float32))
            self.matmul.init(asc.adv.TCubeTiling(base_m=128, base_n=128, base_k=HEAD))
            self.matmul.set_org_shape(plan.q.width, plan.kv.width, HEAD)

    def run(self, batch: int, head: int, out: asc.GlobalTensor) -> None:
        """One head's probabilities."""
        plan, gm = self.plan, self.gm
        self.batch, self.head = batch, head
        query_blocks, key_blocks = plan.corner(batch)
        if asc.ascend_is_aiv():
            my_keys = shares(key_blocks, 2 * plan.cores)[asc.get_block_idx()]
            self.pool(gm.key, plan.kv, my_keys, gm.k_means)
        asc.sync_all(is_aiv_only=False)  # every cube core needs all the pooled keys

        chunks = tiles(key_blocks, COLUMNS)
        first, count = shares(query_blocks, plan.cores)[self.block]
        for rows in tiles(count, self.slab_rows, start=first):
            if asc.ascend_is_aic():
                self.score(rows, chunks)
            else:
                half = shares(rows.size, 2)[asc.get_sub_block_idx()]  # within the slab
                mine = Piece(rows.start + half.start, half.size)
                self.pool(gm.query, plan.q, mine, gm.q_means)
                # The cube waits for both vector cores, so one with no rows sets the flag too.
                asc.cross_core_set_flag(POOLED, CUBE_AND_VECTORS, asc.PipeID.PIPE_MTE3)
                my_scores = self.slab[half.start * plan.kv.width :]
                self.softmax(my_scores, mine.size, chunks, out[mine.start * plan.kv.width :])
        asc.sync_all(is_aiv_only=False)  # the selection needs all the probabilities

    def pool(
        self, tokens: asc.GlobalTensor, cut: TokenBlocks, mine: Piece, means: asc.GlobalTensor
    ) -> None:
        """PoolingSingleQBlock and PoolingSingleKBlock: store the mean of each block in `mine`."""
        if mine.size == 0:
            return
        ub = PoolingBuffers(**begin("pooling", self.plan, self.buffer))
        per_load, pitch = self.plan.tokens_per_load, cut.token_step * HEAD
        both_inputs, turns = ub.loaded.reinterpret_cast(tokens.dtype), cycle(INPUT_IDS)
        for turn in INPUT_IDS:
            asc.set_flag(asc.HardEvent.V_MTE2, turn)  # both input buffers start free
        for number in range(mine.start, mine.start + mine.size):
            first_row, length = cut.blocks[self.batch][number]
            block = tokens[(first_row + self.head * cut.head_step) * HEAD :]
            asc.duplicate(ub.sums, 0.0, PARTIAL_SUMS * HEAD)
            for first, count in tiles(length, per_load):
                turn = next(turns)
                loaded, source = both_inputs[turn * per_load * HEAD :], block[first * pitch :]
                asc.wait_flag(asc.HardEvent.V_MTE2, turn)
                load_for_v(loaded, source, HEAD, rows=count, gm_pitch=pitch, ub_pitch=HEAD)
                asc.cast(ub.wide, loaded, asc.RoundMode.CAST_NONE, count * HEAD)
                asc.set_flag(asc.HardEvent.V_MTE2, turn)
                for group in tiles(count * HEAD, PARTIAL_SUMS * HEAD):
                    asc.add(ub.sums, ub.sums, ub.wide[group.start :], group.size)
            self.store_mean(ub, length, means[number * HEAD :])
        for turn in INPUT_IDS:
            asc.wait_flag(asc.HardEvent.V_MTE2, turn)  # leave no flag set

    def store_mean(self, ub: PoolingBuffers, length: int, target: asc.GlobalTensor) -> None:
        """Add up the partial sums, divide by the block's length, and round to float16."""
        fold(ub.sums, PARTIAL_SUMS, HEAD)
        # No instruction divides by a scalar, and multiplying by 1 / length would round twice.
        asc.duplicate(ub.wide, float(max(length, 1)), HEAD)
        asc.div(ub.wide, ub.sums, ub.wide, HEAD)
        mean = ub.sums.reinterpret_cast(asc.float16)
        asc.cast(mean, ub.wide, asc.RoundMode.CAST_RINT, HEAD)
        store_from_v(target, mean, HEAD)

    def score(self, rows: Piece, chunks: list[Piece]) -> None:
        """On the cube: some pooled queries times all pooled keys, with a flag for each chunk."""
        asc.cross_core_wait_flag(POOLED, CUBE_AND_VECTORS, asc.PipeID.PIPE_MTE2)
        self.matmul.set_tensor_a(self.gm.q_means[rows.start * HEAD :])
        for number, chunk in enumerate(chunks):
            self.matmul.set_tensor_b(self.gm.k_means[chunk.start * HEAD :], transpose=True)
            self.matmul.set_single_shape(rows.size, chunk.size, HEAD)
            self.matmul.iterate_all(self.slab[chunk.start :])
            asc.cross_core_set_flag(scored_flag(number), CUBE_AND_VECTORS, asc.PipeID.PIPE_FIX)

    def softmax(
        self, scores: asc.GlobalTensor, rows: int, chunks: list[Piece], out: asc.GlobalTensor
    ) -> None:
        """Two passes over the chunks: one to find each row's max and sum, and one to divide."""
        self.ub = ub = SoftmaxBuffers(**begin("softmax", self.plan, self.buffer))
        asc.duplicate(ub.top, -LARGEST_FLOAT32, self.plan.rows)
        asc.duplicate(ub.total, 0.0, self.plan.rows)
        for number, chunk in enumerate(chunks):
            asc.cross_core_wait_flag(scored_flag(number), CUBE_AND_VECTORS, asc.PipeID.PIPE_MTE2)
            if rows:
                self.first_pass(self.load_scaled(scores, rows, chunk), rows)
        if rows:
            for chunk in chunks:
                self.second_pass(self.load_scaled(scores, rows, chunk), rows, chunk, out)

    def first_pass(self, strips: list[Strip], rows: int) -> None:
        """OnlineSoftmaxFirstPassChunk: fold one chunk into `top` and `total`."""
        ub = self.ub
        asc.adds(ub.old_top, ub.top, 0.0, rows)  # a copy within UB
        for strip, lanes in strips:
            max_of_rows(ub.part, strip, lanes, rows, pitch=COLUMNS)
            asc.max(ub.top, ub.top, ub.part, rows)

        # total = total * exp(old_top - top) + sum(exp(scores - top))
        asc.sub(ub.old_top, ub.old_top, ub.top, rows)
        asc.exp(ub.old_top, ub.old_top, rows)
        asc.mul(ub.total, ub.total, ub.old_top, rows)
        self.exponentiate(strips, rows)
        for strip, lanes in strips:
            sum_of_rows(ub.part, strip, lanes, rows, pitch=COLUMNS)
            asc.add(ub.total, ub.total, ub.part, rows)

    def second_pass(
        self, strips: list[Strip], rows: int, chunk: Piece, out: asc.GlobalTensor
    ) -> None:
        """SoftmaxSecondPassAndCast: store one chunk of ``exp(scores - top) / total``."""
        ub = self.ub
        self.exponentiate(strips, rows)
        spread(ub.spread, ub.total, rows)
        # A row of float16 results takes the first half of the bytes of its own scores.
        results = ub.scores.reinterpret_cast(asc.float16)
        for i, (strip, lanes) in enumerate(strips):
            asc.div(strip, strip, ub.spread, lanes, rows, with_row_value(COLUMNS))
            asc.cast(results[i * LANES :], strip, asc.RoundMode.CAST_ROUND, lanes, rows, BY_ROW)
        pitches = {"gm_pitch": self.plan.kv.width, "ub_pitch": 2 * COLUMNS}
        store_from_v(out[chunk.start :], results, chunk.size, rows=rows, **pitches)

    def load_scaled(self, scores: asc.GlobalTensor, rows: int, chunk: Piece) -> list[Strip]:
        """Bring in one chunk of each row, and multiply it by the scale."""
        wait_for_v()
        pitches = {"gm_pitch": self.plan.kv.width, "ub_pitch": COLUMNS}
        load_for_v(self.ub.scores, scores[chunk.start :], chunk.size, rows=rows, **pitches)
        strips = [Strip(self.ub.scores[first:], lanes) for first, lanes in tiles(chunk.size, LANES)]
        for strip, lanes in strips:
            asc.muls(strip, strip, self.plan.scale, lanes, rows, BY_ROW)
        return strips

    def exponentiate(self, strips: list[Strip], rows: int) -> None:
        """``scores = exp(scores - top)``."""
        spread(self.ub.spread, self.ub.top, rows)
        for strip, lanes in strips:
            asc.sub(strip, strip, self.ub.spread, lanes, rows, with_row_value(COLUMNS))
            asc.exp(strip, strip, lanes, rows, BY_ROW)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def block_select(
    query: asc.GlobalAddress,
    key: asc.GlobalAddress,
    mask: asc.GlobalAddress,
    probabilities: asc.GlobalAddress,
    q_means: asc.GlobalAddress,
    k_means: asc.GlobalAddress,
    scores: asc.GlobalAddress,
    counters: asc.GlobalAddress,
    plan: Plan,
) -> None:
    """The entry point. The last four arrays are the workspace."""
    scorer = Scorer(plan, Arrays._make(map(tensor_of, (query, key, q_means, k_means, scores))))
    batches, heads, x, y = plan.mask_shape
    for batch in range(batches):
        rows, columns = plan.corner(batch)
        for head in range(heads):
            first = (batch * heads + head) * x * y
            its_probabilities, its_mask = tensor_of(probabilities)[first:], tensor_of(mask)[first:]
            if rows and columns:
                scorer.run(batch, head, its_probabilities)
            if asc.ascend_is_aiv():
                selector = Selector(
                    plan, scorer.buffer, its_probabilities, its_mask, tensor_of(counters)
                )
                selector.run(rows, columns)
