"""The kernel: four stages that take turns between a cube core and its two vector cores.

Upstream (``fused_floyd_attention_s1s2_bn2gs1*.h``) has vector cores ask a matmul server for each
product; here the cube core runs its own loop, and cross-core flags join the two. Barriers between
vector instructions are left to auto-sync.
"""

from collections.abc import Callable

from ascendviz import asc
from ascendviz.ops.floyd_attention.plan import Plan, Task, ub_buffers
from ascendviz.ops.floyd_attention.reference import COPIES, MASKED
from ascendviz.ops.kernel_helpers import tensor_at
from ascendviz.tiling import tiles

SCORES_READY, WEIGHTS_READY, PARTIAL_READY = range(3)  # cross-core flags
ACROSS = 2  # their mode: between a cube core and both of its vector cores
LANES = 64  # float32s in one repeat
Global = asc.GlobalTensor
Local = asc.LocalTensor
Call = Callable[..., None]


class Side:
    """What both kinds of core know: the plan, and where things are in GM."""

    def __init__(self, addresses: dict[str, asc.GlobalAddress], plan: Plan, scale: float) -> None:
        self.plan, self.scale, self.dtype = plan, scale, addresses["query"].dtype
        self.gm = {name: tensor_at(address, address.dtype) for name, address in addresses.items()}
        self.workspace, self.pipe = addresses["workspace"], asc.TPipe()

    def slot(self, core: int, turn: int) -> dict[str, Global]:
        """The parts of a vector core's workspace that its task number `turn` uses."""
        parts = self.plan.workspace
        at, slot = core * sum(copies * size for copies, size in parts.values()), {}
        for name, (copies, size) in parts.items():
            slot[name] = self.workspace + (at + turn % copies * size)
            at += copies * size
        weights = tensor_at(slot["scores"], self.dtype)  # they overwrite scores already loaded
        return {name: tensor_at(slot[name], asc.float32) for name in parts} | {"weights": weights}

    def pair(self, task: Task, row: int = 0) -> int:
        """Which pair of the whole call a row of an item is."""
        (i, k), sizes = divmod(row, task.k.size), self.plan.sizes
        return (task.head * sizes.n + task.i.start + i) * sizes.m + task.k.start + k


class CubeSide(Side):
    """A cube core, which serves the tasks of two vector cores."""

    def run(self, tasks: dict[int, list[Task]], turns: int) -> None:
        """Start on the next scores before waiting for the last ones' weights."""
        gm, nd = asc.TPosition.GM, asc.CubeFormat.ND
        types = (self.dtype, False), (self.dtype, True), (asc.float32, False)
        self.matmul = asc.adv.Matmul(*(asc.adv.MatmulType(gm, nd, *each) for each in types))
        for step in range(turns + 1):
            if step < turns:
                self.serve(self.cube_1, tasks, step)
                asc.cross_core_set_flag(SCORES_READY, ACROSS, asc.PipeID.PIPE_FIX)
            if step >= 1:
                asc.cross_core_wait_flag(WEIGHTS_READY, ACROSS, asc.PipeID.PIPE_S)
                self.serve(self.cube_2, tasks, step - 1)
                asc.cross_core_set_flag(PARTIAL_READY, ACROSS, asc.PipeID.PIPE_FIX)

    def serve(self, stage: Call, tasks: dict[int, list[Task]], turn: int) -> None:
        for core, own in tasks.items():
            if turn < len(own):
                stage(own[turn], self.slot(core, turn))

    def cube_1(self, task: Task, slot: dict[str, Global]) -> None:
        """Cube1: scores = query @ keys, transposed."""
        m, d = self.plan.sizes.m, self.plan.sizes.depth
        self.matmul.init(asc.adv.TCubeTiling(base_m=64, base_n=256, base_k=64))
        query = self.gm["query"][self.pair(task) * d :]
        self.both_terms(task, query, m * d, "key", slot["scores"], task.j.size, d)

    def cube_2(self, task: Task, slot: dict[str, Global]) -> None:
        """Cube2: partial = weights @ values."""
        d, width = self.plan.sizes.depth, task.j.size
        self.matmul.init(asc.adv.TCubeTiling(base_m=64, base_n=d, base_k=min(256, 16384 // d)))
        i_pitch = task.k.size * width
        self.both_terms(task, slot["weights"], i_pitch, "value", slot["partial"], d, width)

    def both_terms(
        self, task: Task, a: Global, i_pitch: int, b: str, c: Global, columns: int, inner: int
    ) -> None:
        """c[i, k] = a[i, k] @ (b_2[:, k] + b_1[i]), where a's rows have `inner` elements."""
        (_, _, n, m, pivots, d), (head, i, k, j), mm = self.plan.sizes, task, self.matmul
        b_ij = self.gm[f"{b}_1"][((head * n + i.start) * pivots + j.start) * d :]
        b_jk = self.gm[f"{b}_2"][((head * pivots + j.start) * m + k.start) * d :]

        mm.set_single_shape(i.size, columns, inner)
        mm.set_org_shape(i.size, m * d, i_pitch, m * d, k.size * columns)  # rows far apart
        for each_k in range(k.size):
            mm.set_tensor_a(a[each_k * inner :])
            mm.set_tensor_b(b_jk[each_k * d :], transpose=b == "key")
            mm.iterate_all(c[each_k * columns :])
        asc.pipe_barrier(asc.PipeID.PIPE_FIX)  # the first term must land before the second adds

        mm.set_single_shape(k.size, columns, inner)
        mm.set_org_shape(k.size, d, inner, d, columns)  # rows side by side
        for each_i in range(i.size):
            mm.set_tensor_a(a[each_i * i_pitch :])
            mm.set_tensor_b(b_ij[each_i * pivots * d :], transpose=b == "key")
            mm.iterate_all(c[each_i * k.size * columns :], en_atomic=1)


class VectorSide(Side):
    """A vector core. It works on `plan.rows` pairs at a time, one to a row."""

    def claim_buffers(self) -> None:
        at, self.rows = asc.TPosition, self.plan.rows
        self.tile_in, self.stat_in, self.mask_in = (asc.TQue(at.VECIN) for _ in range(3))
        self.tile_out, self.stat_out = (asc.TQue(at.VECOUT) for _ in range(2))
        self.scratch, self.keep, self.packed = (asc.TBuf(at.VECCALC) for _ in range(3))
        for name, claim in ub_buffers(self.rows, self.plan.chunk, self.plan.sizes.depth).items():
            self.pipe.init_buffer(getattr(self, name), *claim)
        asc.duplicate(self.packed.get(asc.float32), 0.0, 8)  # brcb reads 8, even for 4 rows

    def run(self, tasks: dict[int, list[Task]], turns: int) -> None:
        """Process. A core with no task for a turn still keeps step, as flags need both cores."""
        self.claim_buffers()
        core = asc.get_block_idx()
        for step in range(turns + 1):
            asc.set_flag(asc.HardEvent.MTE3_MTE2)  # this step loads what the last one stored
            asc.wait_flag(asc.HardEvent.MTE3_MTE2)
            if step < turns:
                asc.cross_core_wait_flag(SCORES_READY, ACROSS, asc.PipeID.PIPE_S)
                self.by_rows(self.vec_1, tasks[core], step)
                asc.cross_core_set_flag(WEIGHTS_READY, ACROSS, asc.PipeID.PIPE_MTE3)
            if step >= 1:
                asc.cross_core_wait_flag(PARTIAL_READY, ACROSS, asc.PipeID.PIPE_S)
                self.by_rows(self.vec_2, tasks[core], step - 1)

    def by_rows(self, stage: Call, own: list[Task], turn: int) -> None:
        slot = self.slot(asc.get_block_idx(), turn)
        for task in own[turn : turn + 1]:
            for row in range(0, task.i.size * task.k.size, self.rows):
                stage(task, slot, row)

    def vec_1(self, task: Task, slot: dict[str, Global], row: int) -> None:
        """Vec1: scores become weights, not yet divided by their sum."""
        width, count, stats = task.j.size, self.rows * task.j.size, self.rows * COPIES
        at = self.pair(task, row) * COPIES
        max_gm, sum_gm = self.gm["softmax_max"][at:], self.gm["softmax_sum"][at:]
        scores = load(self.tile_in, slot["scores"][row * width :], count)
        asc.muls(scores, scores, self.scale, count)
        if "atten_mask" in self.gm:
            self.apply_mask(task, row, scores)
        top = self.fold(asc.max, scores, width)
        if task.j.start:  # online softmax: earlier chunks shrink by exp(old max - new max)
            old, factor = load(self.stat_in, max_gm, stats), self.stat_out.alloc_tensor(asc.float32)
            asc.max(top, top, old, stats)
            asc.sub(factor, old, top, stats)
            asc.exp(factor, factor, stats)
            self.stat_in.free_tensor(old)
        self.each_row(asc.sub, scores, top, width)
        asc.exp(scores, scores, count)
        total = self.fold(asc.add, scores, width)
        if task.j.start:
            old = load(self.stat_in, sum_gm, stats)
            asc.mul_add_dst(total, old, factor, stats)
            self.stat_in.free_tensor(old)
            store(self.stat_out, slot["factor"][row * COPIES :], factor, stats)
        store(self.stat_out, max_gm, top, stats)
        store(self.stat_out, sum_gm, total, stats)
        self.finish(slot["weights"][row * width :], scores, count)

    def vec_2(self, task: Task, slot: dict[str, Global], row: int) -> None:
        """Vec2: add this chunk's output to the earlier ones', and divide after the last."""
        d, pair = self.plan.sizes.depth, self.pair(task, row)
        out = load(self.tile_in, slot["partial"][row * d :], self.rows * d)
        if task.j.start:
            running = load(self.tile_in, slot["running"][row * d :], self.rows * d)
            factor = load(self.stat_in, slot["factor"][row * COPIES :], self.rows * COPIES)
            self.carry_over(out, running, factor, d)
            self.tile_in.free_tensor(running)
            self.stat_in.free_tensor(factor)
        if task.j.start + task.j.size < self.plan.sizes.pivots:
            self.finish(slot["running"][row * d :], out, self.rows * d)
            return
        total = load(self.stat_in, self.gm["softmax_sum"][pair * COPIES :], self.rows * COPIES)
        self.each_row(asc.div, out, total, d)
        self.stat_in.free_tensor(total)
        self.finish(self.gm["attention_out"][pair * d :], out, self.rows * d)

    def carry_over(self, out: Local, running: Local, factor: Local, depth: int) -> None:
        self.each_row(asc.mul, running, factor, depth)
        asc.add(out, out, running, self.rows * depth)

    def apply_mask(self, task: Task, row: int, scores: Local) -> None:
        """All k of one i share a row of the mask, so its bits are made once for each i."""
        (_, heads, n, _, pivots, _), width = self.plan.sizes, task.j.size
        (i, k), keep, count = divmod(row, task.k.size), self.keep.get(asc.uint8), self.rows * width
        if k == 0:
            at = (task.head // heads * n + task.i.start + i) * pivots + task.j.start
            mask = load(self.mask_in, self.gm["atten_mask"][at:], width)
            wide, again = self.scratch.get(asc.half), asc.UnaryRepeatParams(1, 1, width // 16, 0)
            for at, lanes in tiles(width, 2 * LANES):
                asc.cast(wide[at:], mask[at:], asc.RoundMode.CAST_NONE, lanes, self.rows, again)
            self.mask_in.free_tensor(mask)
            asc.compare_scalar(keep, wide, 0.0, asc.CMPMODE.EQ, count)
        asc.select(scores, keep, scores, MASKED, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, count)

    def each_row(self, call: Call, tile: Local, per_row: Local, width: int) -> None:
        """tile[r] = call(tile[r], per_row[r]): a repeat is a row, and rereads that row's block."""
        strides = asc.BinaryRepeatParams(1, 1, 0, width // 8, width // 8, 1)
        for at, lanes in tiles(width, LANES):
            call(tile[at:], tile[at:], per_row, lanes, self.rows, strides)

    def fold(self, call: Call, tile: Local, width: int) -> Local:
        """Each row's max or sum, filling a block. Rows are first folded to one repeat each."""
        folded, packed = self.scratch.get(asc.float32), self.packed.get(asc.float32)
        for at, lanes in tiles(width, LANES)[1:]:
            so_far, pitch = (tile, width // 8) if at == LANES else (folded, 8)
            strides = asc.BinaryRepeatParams(1, 1, 1, 8, pitch, width // 8)
            call(folded, so_far, tile[at:], lanes, self.rows, strides)
        if call is asc.max:
            only_value = asc.ReduceOrder.ORDER_ONLY_VALUE
            asc.whole_reduce_max(packed, folded, LANES, self.rows, 1, 1, 8, only_value)
        else:
            asc.whole_reduce_sum(packed, folded, LANES, self.rows, 1, 1, 8)
        result = self.stat_out.alloc_tensor(asc.float32)
        asc.brcb(result, packed, asc.ceildiv(self.rows, 8), asc.BrcbRepeatParams())
        return result

    def finish(self, target: Global, tile: Local, count: int) -> None:
        """Store a tile in `target`'s type, and free it."""
        result = self.tile_out.alloc_tensor(target.dtype)
        if target.dtype is asc.float32:
            asc.adds(result, tile, 0.0, count)
        else:
            asc.cast(result, tile, asc.RoundMode.CAST_ROUND, count)
        self.tile_in.free_tensor(tile)
        store(self.tile_out, target, result, count)


def load(queue: asc.TQue, source: Global, count: int) -> Local:
    tensor = queue.alloc_tensor(source.dtype)
    asc.data_copy(tensor, source, count)
    queue.enque(tensor)
    return queue.deque(source.dtype)


def store(queue: asc.TQue, target: Global, tensor: Local, count: int) -> None:
    queue.enque(tensor)
    asc.data_copy(target, queue.deque(target.dtype), count)
    queue.free_tensor(tensor)


@asc.jit(kernel_type=asc.KernelType.MIX_AIC_1_2)
def floyd_attention(
    query: asc.GlobalAddress, key_1: asc.GlobalAddress, value_1: asc.GlobalAddress,
    key_2: asc.GlobalAddress, value_2: asc.GlobalAddress, atten_mask: asc.GlobalAddress | None,
    softmax_max: asc.GlobalAddress, softmax_sum: asc.GlobalAddress,
    attention_out: asc.GlobalAddress, workspace: asc.GlobalAddress,
    plan: Plan, scale: float, worker: type[VectorSide] = VectorSide,
) -> None:  # fmt: skip
    """The entry point. `worker` lets a lesson run a subclass that changes one step."""
    addresses = {name: x for name, x in locals().items() if isinstance(x, asc.GlobalAddress)}
    block = asc.get_block_idx() // asc.get_task_ratio()
    tasks = {core: plan.tasks_of(core) for core in (2 * block, 2 * block + 1)}
    side = (CubeSide if asc.ascend_is_aic() else worker)(addresses, plan, scale)
    side.run(tasks, turns=max(map(len, tasks.values())))
