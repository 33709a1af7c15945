"""The parts from which `Matmul` computes a product: the cube's instructions, and flags.

It cuts C into tiles that fit L0C, and cuts K twice: into steps that fit L1, and those into parts
that fit L0A and L0B. Every buffer has two slots, so loading, moving and multiplying all overlap.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

from ascendviz.asc import cube, dtypes
from ascendviz.asc.adv.operands import Operand, decode_moves, load_row
from ascendviz.asc.copies import DataCopyParams
from ascendviz.asc.cube_loads import decode_bias_move
from ascendviz.asc.cube_params import FixpipeParamsV220, MmadParams, QuantModes
from ascendviz.asc.cube_stores import issue_fixpipe
from ascendviz.asc.decode import decoded
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.enums import TPosition
from ascendviz.asc.tensors import GlobalTensor, LocalTensor, tensor_in
from ascendviz.asc.tpipe import TPipe
from ascendviz.chip import FRACTAL_ROWS
from ascendviz.model.buffers import Buffer
from ascendviz.model.core import Core
from ascendviz.model.findings import NotModelled
from ascendviz.model.instruction import Instruction
from ascendviz.model.pipe import Flag
from ascendviz.model.record import FIX, MTE1, MTE2, M
from ascendviz.tiling import Piece, ceil_div, round_up, tiles

Pair = tuple[LocalTensor, LocalTensor]  # a part of A, and a part of B
cached_tiles = lru_cache(1024)(tiles)
ATOMIC_KINDS = {1: "add", 2: "max", 3: "min"}  # by `en_atomic`


class Cutting(NamedTuple):
    """How a product is cut: C into tiles, and K into steps and their parts."""

    tile_m: int
    tile_n: int
    step_k: int
    part_k: int
    goes_down_first: bool


class Job(NamedTuple):
    """All that one product depends on. It does not change while a cube core works on it."""

    a: Operand
    b: Operand
    m: int
    n: int
    k: int
    cutting: Cutting
    bias: GlobalTensor | None
    conversion: QuantModes
    scales: GlobalTensor | int  # one for each column of C, or one for all

    def tiles(self) -> tuple[tuple[Piece, Piece], ...]:
        """The rows and columns of each tile of C, in the order in which they are computed."""
        return _tiles_of(self.m, self.n, self.cutting)


@lru_cache(1024)
def _tiles_of(m: int, n: int, cutting: Cutting) -> tuple[tuple[Piece, Piece], ...]:
    down, across = cached_tiles(m, cutting.tile_m), cached_tiles(n, cutting.tile_n)
    if cutting.goes_down_first:
        return tuple((rows, columns) for columns in across for rows in down)
    return tuple((rows, columns) for rows in down for columns in across)


class Target(NamedTuple):
    """Where a tile of C goes."""

    first: GlobalTensor
    pitch: int
    atomic: int = 0  # as `en_atomic`


class Sum(NamedTuple):
    """A tile of C in L0C. The cube works on `m` x `n`, which may be a little larger."""

    owner: object
    tensor: LocalTensor
    halves: list[int]
    rows: Piece
    columns: Piece
    m: int
    n: int


class Slots:
    """The flags of a buffer's slots, which one pipe fills and another empties, in turns."""

    def __init__(self, core: Core, producer: int, consumer: int, count: int = 2) -> None:
        self._core, self._count = core, count
        self._filled = self._reserve(producer, consumer)
        self._emptied = [self._reserve(consumer, producer) for _ in range(count)]
        self._slot = -1
        for flag in self._emptied:
            core.set_flag(flag)  # all start empty

    def _reserve(self, source: int, target: int) -> Flag:
        flag = self._core.flags(source, target).lowest_free()
        flag.reserved = True
        return flag

    def take(self) -> int:
        """The producer waits until the next slot is empty."""
        self._slot = (self._slot + 1) % self._count
        self._core.wait_flag(self._emptied[self._slot])
        return self._slot

    def hand_over(self) -> None:
        """The consumer waits until the producer has filled it."""
        self._core.set_flag(self._filled)
        self._core.wait_flag(self._filled)

    def release(self, slot: int) -> None:
        self._core.set_flag(self._emptied[slot])

    def close(self) -> None:
        for flag in self._emptied:
            self._core.wait_flag(flag)
        for flag in (self._filled, *self._emptied):
            flag.reserved = False


class CubeBuffers:
    """All of a cube core's L1 and L0. The `Matmul` objects of one kernel share it."""

    def __init__(self, core: Core, pipe: TPipe) -> None:
        self._core, self._pipe, chip = core, pipe, core.chip
        self.a1 = self._claim(TPosition.A1, 2, chip.l1_bytes // 2)
        self.b1 = self._claim(TPosition.B1, 2, chip.l1_bytes // 2)
        self.a2 = self._claim(TPosition.A2, 2, chip.l0a_bytes)
        self.b2 = self._claim(TPosition.B2, 2, chip.l0b_bytes)
        (self.c,) = self._claim(TPosition.CO1, 1, chip.l0c_bytes)
        self.l1 = Slots(core, MTE2, MTE1)
        self.l0 = Slots(core, MTE1, M)
        self.l0c = Slots(core, M, FIX)
        self._pairs: dict[DataType, tuple[list[Pair], list[Pair]]] = {}
        self.held: Sum | None = None  # the tile that has not been written out yet
        pipe._on_destroy += [self.drop_tile, self.l1.close, self.l0.close, self.l0c.close]

    def _claim(self, position: TPosition, slots: int, size: int) -> list[Buffer]:
        name = f"Matmul {position.name}"
        return self._pipe._place(self._core, lambda: name, position, slots, size // slots)

    def pairs(self, dtype: DataType) -> tuple[list[Pair], list[Pair]]:
        """The tensors for A and B in each slot of L1, and of L0."""
        if dtype not in self._pairs:
            in_l1, in_l0 = (
                [(_whole(a, dtype), _whole(b, dtype)) for a, b in zip(*slots, strict=True)]
                for slots in ((self.a1, self.b1), (self.a2, self.b2))
            )
            self._pairs[dtype] = in_l1, in_l0
        return self._pairs[dtype]

    @cached_property
    def bias_table(self) -> tuple[Buffer, Slots]:
        (buffer,) = self._claim(TPosition.C2, 1, self._core.chip.bt_bytes)
        slots = Slots(self._core, MTE1, M, count=1)
        self._pipe._on_destroy.append(slots.close)
        return buffer, slots

    def release_tile(self, tile: Sum) -> None:
        self.held = None
        for half in tile.halves:
            self.l0c.release(half)

    def drop_tile(self) -> None:
        """Forget a tile that nobody has fetched."""
        if self.held:
            self.l0c.hand_over()
            self.release_tile(self.held)


def _whole(buffer: Buffer, dtype: DataType, skipped_bytes: int = 0) -> LocalTensor:
    return tensor_in(buffer, dtype, buffer.start + skipped_bytes, buffer.end)


@lru_cache(1024)
def _fills_l0c(m: int, n: int, half_bytes: int) -> bool:
    """Whether a tile needs both halves."""
    size = round_up(m, FRACTAL_ROWS) * round_up(n, FRACTAL_ROWS) * dtypes.float32.itemsize
    if size > 2 * half_bytes:
        raise NotModelled(f"An 8-bit tile that is padded to {m} x {n} is not modelled.")
    return size > half_bytes


def _decode_both(
    core: Core,
    in_l0: Pair,
    in_l1: Pair,
    sizes: tuple[int, int],
    part: Piece,
    l1_k: int,
    ks_are_last: tuple[bool, bool],
) -> list[Instruction]:
    """The moves of A, and then those of B."""
    return [
        move
        for l0, l1, outer, k_is_last in zip(in_l0, in_l1, sizes, ks_are_last, strict=True)
        for move in decode_moves(core, l0, l1, outer, part, l1_k, k_is_last)
    ]


# Building these records takes as long as issuing an instruction, and a loop needs only a few.
_mmad_params = lru_cache(1024)(MmadParams)
_fixpipe_params = lru_cache(1024)(FixpipeParamsV220)


class Product:
    """The steps of one `Job` on a cube core. `MatmulImpl._one_tile` puts them in order."""

    def __init__(self, core: Core, buffers: CubeBuffers, owner: object, job: Job) -> None:
        self.core, self.buffers, self.owner, self.job = core, buffers, owner, job
        self.in_l1, self.in_l0 = buffers.pairs(job.a.tensor.dtype)
        self.sum_dtype = cube.ACCUMULATOR_OF[job.a.tensor.dtype]
        self.steps = cached_tiles(job.k, job.cutting.step_k)

    def parts_of(self, step: Piece) -> list[Piece]:
        return cached_tiles(step.size, self.job.cutting.part_k)

    def take_l0c(self, rows: Piece, columns: Piece, adds_on: bool) -> Sum:
        """Room for a tile of C; or, to add on, the tile that is there.

        A small tile takes half of L0C, so that the last tile can be written out meanwhile.
        """
        buffers = self.buffers
        if buffers.held:
            if buffers.held.owner is not self.owner:
                raise NotModelled(
                    "A product between another Matmul's iterate and its get_tensor_c is not "
                    "modelled."
                )
            if adds_on:
                return buffers.held
            buffers.drop_tile()
        m = self.job.a.padded(max(rows.size, 2))  # with m = 1, mmad would not read fractals
        n = self.job.b.padded(columns.size)
        half_bytes = self.core.chip.l0c_bytes // 2
        halves = [buffers.l0c.take()]
        if _fills_l0c(m, n, half_bytes):
            halves = sorted([*halves, buffers.l0c.take()])
        tensor = _whole(buffers.c, self.sum_dtype, halves[0] * half_bytes)
        buffers.held = Sum(self.owner, tensor, halves, rows, columns, m, n)
        return buffers.held

    def load_l1(self, slot: int, tile: Sum, step: Piece) -> Pair:
        """Load one step of K of both operands."""
        a1, b1 = self.in_l1[slot]
        self.job.a.load(self.core, a1, tile.rows, step)
        self.job.b.load(self.core, b1, tile.columns, step)
        return a1, b1

    def move_to_l0(self, slot: int, in_l1: Pair, tile: Sum, step: Piece, part: Piece) -> Pair:
        """Move one part of that step."""
        core, job, in_l0 = self.core, self.job, self.in_l0[slot]
        sizes, ks_are_last = (tile.m, tile.n), (job.a.k_is_last, job.b.k_is_last)
        for move in decoded(core, _decode_both, in_l0, in_l1, sizes, part, step.size, ks_are_last):
            core.execute(move)
        return in_l0

    def load_bias(self, tile: Sum) -> LocalTensor | None:
        """Bring the tile's part of the bias, if there is one, through L1 to the bias table."""
        if self.job.bias is None:
            return None
        core, bias, l1 = self.core, self.job.bias, self.buffers.l1
        buffer, table = self.buffers.bias_table
        slot = l1.take()
        in_l1 = _whole(self.buffers.b1[slot], bias.dtype)
        load_row(core, in_l1, bias, tile.columns)
        l1.hand_over()
        table.take()
        in_table = _whole(buffer, self.sum_dtype)
        burst = DataCopyParams(1, ceil_div(tile.n * bias.dtype.itemsize, cube.BIAS_BYTES))
        core.execute(decoded(core, decode_bias_move, in_table, in_l1, burst))
        table.hand_over()
        l1.release(slot)
        return in_table

    def multiply(
        self, tile: Sum, in_l0: Pair, k: int, is_first: bool, bias: LocalTensor | None
    ) -> None:
        """The first product of a tile starts from the bias, or from zero. The others add on."""
        bias = bias if is_first else None
        params = _mmad_params(tile.m, tile.n, k, 0, False, is_first and bias is None)
        k_is_padded = not self.job.a.k_is_last
        core = self.core
        mmad = decoded(core, cube.decode_mmad, tile.tensor, *in_l0, params, bias, k_is_padded)
        core.execute(mmad)
        if not mmad.orders_itself:
            core.barrier(M)
        if bias is not None:
            self.buffers.bias_table[1].release(0)

    def store(self, tile: Sum, target: Target) -> None:
        """Write a tile out, and free its place in L0C."""
        core, job, registers = self.core, self.job, self.core.registers
        scales = job.scales
        sizes = tile.columns.size, tile.rows.size, round_up(tile.m, FRACTAL_ROWS), target.pitch
        self.buffers.l0c.hand_over()
        before = registers.atomic, registers.atomic_kind
        if target.atomic:
            registers.atomic = target.first.dtype
            registers.atomic_kind = ATOMIC_KINDS[target.atomic]
        if isinstance(scales, int):
            params = _fixpipe_params(*sizes, job.conversion, scales)
            issue_fixpipe(core, target.first, tile.tensor, params)
        else:
            self._store_by_column(tile, target, FixpipeParamsV220(*sizes, job.conversion), scales)
        registers.atomic, registers.atomic_kind = before
        self.buffers.release_tile(tile)

    def _store_by_column(
        self, tile: Sum, target: Target, params: FixpipeParamsV220, scales: GlobalTensor
    ) -> None:
        core, l1 = self.core, self.buffers.l1
        slot = l1.take()
        in_l1 = _whole(self.buffers.b1[slot], dtypes.uint64)
        load_row(core, in_l1, scales, tile.columns)
        core.order(MTE2, FIX)
        issue_fixpipe(core, target.first, tile.tensor, params, in_l1)
        core.order(FIX, MTE1)  # which frees the slot
        l1.release(slot)
