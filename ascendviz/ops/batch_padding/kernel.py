"""The kernel. It uses no queue: it sets and waits for the flags of its two buffers itself.

The buffers, *ping* and *pong*, take turns: one is loaded while the other is stored.
Upstream's kernel is one function, BatchMatrixPadding. Gm2Ub and Ub2Gm are routines that it calls.
"""

from collections.abc import Iterable
from itertools import pairwise

from ascendviz import asc
from ascendviz.layouts import Layout
from ascendviz.ops.batch_padding.plan import BLOCK, ITEMSIZE, Plan, Task
from ascendviz.ops.kernel_helpers import order, tensor_at
from ascendviz.tiling import Piece, round_down

FREE = asc.HardEvent.MTE3_MTE2  # the stores have finished with a buffer
FULL = asc.HardEvent.MTE2_MTE3  # the load has filled it


def cut_at_edges(piece: Piece, tile: int) -> list[Piece]:
    """The parts of `piece` that lie in each tile.

    >>> [tuple(part) for part in cut_at_edges(Piece(3, 7), 4)]
    [(3, 1), (4, 4), (8, 2)]
    """
    end = piece.start + piece.size
    edges = [piece.start, *range(round_down(piece.start, tile) + tile, end, tile), end]
    return [Piece(start, stop - start) for start, stop in pairwise(edges)]


class Padder:
    """One core's share of the work."""

    def __init__(self, sources: asc.GlobalAddress, results: asc.GlobalAddress, plan: Plan) -> None:
        self.plan, self.core = plan, asc.get_block_idx()
        self.sources, self.results = tensor_at(sources, asc.uint64), tensor_at(results, asc.uint64)
        pipe = asc.TPipe()
        ping, pong = asc.TBuf(asc.TPosition.VECCALC), asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(ping, plan.buffer * ITEMSIZE)
        pipe.init_buffer(pong, plan.buffer * ITEMSIZE)
        self.buffers = ping.get(asc.float16), pong.get(asc.float16)

    def read_sizes(
        self, batch: int, shapes: asc.GlobalTensor, is_padding: asc.GlobalTensor
    ) -> None:
        """Every core reads every size, because a task's number depends on all before it."""
        self.targets: dict[int, Layout] = {}
        for matrix in range(batch):
            if is_padding.get_value(matrix):
                m, n = shapes.get_value(2 * matrix), shapes.get_value(2 * matrix + 1)
                self.targets[matrix] = self.plan.target(m, n)

    def all_tasks(self) -> Iterable[Task]:
        """The tasks of the whole batch, in the order of their numbers."""
        for matrix, target in self.targets.items():
            yield from self.plan.copies(matrix, target)

    def my_tasks(self) -> list[Task]:
        """Task t belongs to core t mod the number of cores."""
        return list(self.all_tasks())[self.core :: self.plan.cores]

    def run(self) -> None:
        """Pass this core's tasks through the two buffers in turn. A flag's id is its buffer's."""
        asc.set_flag(FREE, 0)  # priming: nothing has used ping, but its first wait needs a set
        self.write_zeros(self.buffers[1])
        asc.set_flag(FREE, 1)
        for number, task in enumerate(self.my_tasks()):
            turn = number % 2
            asc.wait_flag(FREE, turn)
            self.load(task, self.buffers[turn])
            asc.set_flag(FULL, turn)
            asc.wait_flag(FULL, turn)
            self.store(task, self.buffers[turn])
            asc.set_flag(FREE, turn)
        asc.wait_flag(FREE, 0)  # draining: each buffer's last set has had no wait yet
        asc.wait_flag(FREE, 1)

    def load(self, task: Task, buffer: asc.LocalTensor) -> None:
        """Gm2Ub: one burst for each row, and zeros up to the end of its last block."""
        source = tensor_at(self.sources.get_value(task.matrix), asc.float16)
        gm_pitch, width = self.plan.leading_dimension, task.columns.size
        gap_in_gm = (gm_pitch - width) * ITEMSIZE  # bytes
        bursts = asc.DataCopyExtParams(task.rows.size, width * ITEMSIZE, gap_in_gm)
        zeros = asc.DataCopyPadExtParams(asc.float16, is_pad=True, right_padding=task.pitch - width)
        first = task.rows.start * gm_pitch + task.columns.start
        asc.data_copy_pad(buffer, source[first:], bursts, zeros)

    def store(self, task: Task, buffer: asc.LocalTensor) -> None:
        """Ub2Gm: write the task's rectangle, and nothing else, into the tiles that it covers."""
        output = tensor_at(self.results.get_value(task.matrix), asc.float16)
        target = self.targets[task.matrix]
        height, width = target.tile
        _, _, next_tile, _ = target.strides  # how far it is in GM to the tile on the right

        def copy(row: int, part: Piece, count: int, ub_step: int, gm_step: int) -> None:
            """Copy `count` bursts as wide as `part`, from `row` on. The steps count elements."""
            gap_in_ub = (ub_step - part.size) // BLOCK  # whole blocks
            gap_in_gm = (gm_step - part.size) * ITEMSIZE  # bytes
            first = (row - task.rows.start) * task.pitch + part.start - task.columns.start
            bursts = asc.DataCopyExtParams(count, part.size * ITEMSIZE, gap_in_ub, gap_in_gm)
            asc.data_copy_pad(output[target.offset(row, part.start) :], buffer[first:], bursts)

        parts = cut_at_edges(task.columns, width)
        whole = [part for part in parts if part.size == width]
        for band in cut_at_edges(task.rows, height):
            by_row = len(whole) > band.size  # whichever takes fewer copies
            if by_row:  # a copy for each row, with a burst for each whole tile
                for row in range(band.start, band.start + band.size):
                    copy(row, whole[0], len(whole), width, next_tile)
            for part in parts:  # a copy for each tile, with a burst for each row
                if not by_row or part.size < width:
                    copy(band.start, part, band.size, task.pitch, width)

    def write_zeros(self, buffer: asc.LocalTensor) -> None:
        """Zero the padding, which upstream does not. Start from the last core, the least busy."""
        fills: list[Task] = []
        for matrix, target in self.targets.items():
            fills += self.plan.fills(matrix, target)
        place_from_end = self.plan.cores - 1 - self.core
        mine = fills[place_from_end :: self.plan.cores]
        if mine:
            asc.duplicate(buffer, 0, max(task.rows.size * task.pitch for task in mine))
            order(asc.HardEvent.V_MTE3)
            for task in mine:
                self.store(task, buffer)


@asc.jit
def batch_padding(
    batch: int,
    shapes: asc.GlobalAddress,
    is_padding: asc.GlobalAddress,
    sources: asc.GlobalAddress,
    results: asc.GlobalAddress,
    plan: Plan,
    worker: type[Padder] = Padder,
) -> None:
    """The entry point. `sources` and `results` hold an address for each matrix."""
    padder = worker(sources, results, plan)
    padder.read_sizes(batch, tensor_at(shapes, asc.uint32), tensor_at(is_padding, asc.uint8))
    padder.run()
