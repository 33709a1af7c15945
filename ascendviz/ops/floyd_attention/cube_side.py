"""The cube core's two stages. Each is two batches of matrix products, one for each leg."""

from collections.abc import Callable
from typing import NamedTuple

from ascendviz import asc
from ascendviz.ops.floyd_attention.memory import (
    PARTIAL_READY,
    SCORES_READY,
    WEIGHTS_READY,
    Arrays,
    Slot,
)
from ascendviz.ops.floyd_attention.plan import Plan, Task
from ascendviz.ops.kernel_helpers import CUBE_AND_VECTORS

B_TILE_ELEMENTS = 256 * 64  # two tiles of this size fill L0B


class Product(NamedTuple):
    """``c[i, k] = a[i, k] @ (b_1[i] + b_2[:, k])``, for every pair (i, k) of a task."""

    a: asc.GlobalTensor  # from the task's first pair on
    a_per_i: int  # elements of `a` from one i to the next
    b_1: asc.GlobalTensor  # the whole of key_1 or value_1
    b_2: asc.GlobalTensor  # and of key_2 or value_2
    transpose_b: bool
    c: asc.GlobalTensor
    inner: int  # elements in a[i, k]
    columns: int  # elements in c[i, k]


class CubeSide:
    """A cube core, which serves the tasks of two vector cores."""

    def __init__(self, gm: Arrays, plan: Plan) -> None:
        self.gm, self.plan, self.pipe = gm, plan, asc.TPipe()
        in_gm = asc.TPosition.GM, asc.CubeFormat.ND
        self.matmul = asc.adv.MatmulImpl(
            a=asc.adv.MatmulType(*in_gm, gm.query.dtype),
            b=asc.adv.MatmulType(*in_gm, gm.query.dtype, is_trans=True),
            c=asc.adv.MatmulType(*in_gm, asc.float32),
            # Rows can be more than 65,535 elements apart, which Matmul handles only if asked.
            matmul_config=asc.adv.MatmulConfig(intrinsics_check=True),
        )

    def run(self, tasks: dict[int, list[Task]], turns: int) -> None:
        """Cube1 of one task, and then Cube2 of the task before it, whose weights it waits for."""
        for step in range(turns + 1):
            if step < turns:
                self.serve(self.cube_1, tasks, step)
                asc.cross_core_set_flag(SCORES_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_FIX)
            if step >= 1:
                asc.cross_core_wait_flag(WEIGHTS_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_S)
                self.serve(self.cube_2, tasks, step - 1)
                asc.cross_core_set_flag(PARTIAL_READY, CUBE_AND_VECTORS, asc.PipeID.PIPE_FIX)

    def serve(
        self, stage: Callable[[Task, Slot], None], tasks: dict[int, list[Task]], turn: int
    ) -> None:
        """Run a stage for each vector core that has a task in this turn."""
        for core, own in tasks.items():
            if turn < len(own):
                stage(own[turn], Slot(self.gm, self.plan, core, turn))

    def cube_1(self, task: Task, slot: Slot) -> None:
        """Cube1: ``scores = query @ keys.T``. Matmul works in tiles of the three `base_` sizes."""
        gm, sizes = self.gm, self.plan.sizes
        self.matmul.init(asc.adv.TCubeTiling(base_m=64, base_n=256, base_k=64))
        product = Product(
            a=gm.query[self.plan.pair_of(task, row=0) * sizes.depth :],
            a_per_i=sizes.m * sizes.depth,
            b_1=gm.key_1,
            b_2=gm.key_2,
            transpose_b=True,
            c=slot.scores,
            inner=sizes.depth,
            columns=task.j.size,
        )
        self.both_terms(task, product)

    def cube_2(self, task: Task, slot: Slot) -> None:
        """Cube2: partial = weights @ values."""
        depth = self.plan.sizes.depth
        base_k = min(256, B_TILE_ELEMENTS // depth)  # and two tiles of 64 x 256 fill L0A
        self.matmul.init(asc.adv.TCubeTiling(base_m=64, base_n=depth, base_k=base_k))
        product = Product(
            a=slot.weights,
            a_per_i=task.k.size * task.j.size,
            b_1=self.gm.value_1,
            b_2=self.gm.value_2,
            transpose_b=False,
            c=slot.partial,
            inner=task.j.size,
            columns=depth,
        )
        self.both_terms(task, product)

    def both_terms(self, task: Task, product: Product) -> None:
        """c[i, k] = a[i, k] @ b_2[:, k], and then c[i, k] += a[i, k] @ b_1[i]."""
        _, _, n, m, pivots, depth = self.plan.sizes
        head, i, k, j = task
        a, c, inner, columns = product.a, product.c, product.inner, product.columns
        b_ij = product.b_1[((head * n + i.start) * pivots + j.start) * depth :]
        b_jk = product.b_2[((head * pivots + j.start) * m + k.start) * depth :]
        c_per_i, matmul = k.size * columns, self.matmul

        # A product for each k. Its rows are the values of i, which lie far apart.
        matmul.set_single_shape(i.size, columns, inner)
        self.set_pitches(i.size, a=product.a_per_i, b=m * depth, c=c_per_i)
        for each_k in range(k.size):
            matmul.set_tensor_a(a[each_k * inner :])
            matmul.set_tensor_b(b_jk[each_k * depth :], product.transpose_b)
            matmul.iterate_all(c[each_k * columns :])
        asc.pipe_barrier(asc.PipeID.PIPE_FIX)  # the first term must be in GM before the second adds

        # A product for each i. Its rows are the values of k, which lie side by side.
        matmul.set_single_shape(k.size, columns, inner)
        self.set_pitches(k.size, a=inner, b=depth, c=columns)
        for each_i in range(i.size):
            matmul.set_tensor_a(a[each_i * product.a_per_i :])
            matmul.set_tensor_b(b_ij[each_i * pivots * depth :], product.transpose_b)
            matmul.iterate_all(c[each_i * c_per_i :], en_atomic=1)

    def set_pitches(self, rows: int, a: int, b: int, c: int) -> None:
        """Give Matmul each matrix's pitch. It takes b's from org_n, or org_kb if transposed."""
        self.matmul.set_org_shape(org_m=rows, org_n=b, org_ka=a, org_kb=b, org_kc=c)
