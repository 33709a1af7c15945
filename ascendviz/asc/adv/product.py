"""The parts from which `Matmul` computes a product: the cube's instructions, and flags.

It cuts C into tiles that fit L0C, and cuts K twice: into steps that fit L1, and those into steps
that fit L0A and L0B. Every buffer has two slots, so loading, moving and multiplying all overlap.
"""

from functools import lru_cache
from typing import NamedTuple

from ascendviz.asc import cube, dtypes
from ascendviz.asc.cube_params import (
    FixpipeParamsV220,
    LoadData2DParams,
    MmadParams,
    Nd2NzParams,
    QuantModes,
)
from ascendviz.asc.decode import decoded
from ascendviz.asc.dtypes import DataType
from ascendviz.asc.enums import TPosition
from ascendviz.asc.queues import TPipe
from ascendviz.asc.tensors import GlobalTensor, LocalTensor, tensor_in
from ascendviz.chip import FRACTAL_ROWS
from ascendviz.model.buffers import Buffer
from ascendviz.model.core import Core
from ascendviz.model.instruction import Instruction
from ascendviz.model.pipe import Flag
from ascendviz.model.record import FIX, MTE1, MTE2, M
from ascendviz.tiling import Piece, ceil_div, round_up, tiles

Pair = tuple[LocalTensor, LocalTensor]  # a part of A, and a part of B
cached_tiles = lru_cache(1024)(tiles)
QUANT_MODE_OF = {
    dtypes.float32: QuantModes.NoQuant,
    dtypes.float16: QuantModes.F322F16,
    dtypes.bfloat16: QuantModes.F322BF16,
}


class DoubleBuffer:
    """The flags of two slots, which one pipe fills and another empties, in turns."""

    def __init__(self, core: Core, producer: int, consumer: int) -> None:
        self._core = core
        self._filled = self._reserve(producer, consumer)
        self._emptied = [self._reserve(consumer, producer) for _ in range(2)]
        self._slot = 1
        for flag in self._emptied:
            core.set_flag(flag)  # both start empty

    def _reserve(self, source: int, target: int) -> Flag:
        flag = self._core.flags(source, target).lowest_free()
        flag.reserved = True
        return flag

    def take(self) -> int:
        """The producer waits until the next slot is empty."""
        self._slot = 1 - self._slot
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


class CubeBuffers:
    """All of a cube core's L1 and L0. The `Matmul` objects of one kernel share it."""

    def __init__(self, core: Core, pipe: TPipe) -> None:
        def claim(position: TPosition, slots: int, size: int) -> list[Buffer]:
            name = f"Matmul {position.name}"
            return pipe._place(core, lambda: name, position, slots, size // slots)

        chip = core.chip
        self.a1 = claim(TPosition.A1, 2, chip.l1_bytes // 2)
        self.b1 = claim(TPosition.B1, 2, chip.l1_bytes // 2)
        self.a2 = claim(TPosition.A2, 2, chip.l0a_bytes)
        self.b2 = claim(TPosition.B2, 2, chip.l0b_bytes)
        (self.c,) = claim(TPosition.CO1, 1, chip.l0c_bytes)
        self.l1 = DoubleBuffer(core, MTE2, MTE1)
        self.l0 = DoubleBuffer(core, MTE1, M)
        self.l0c = DoubleBuffer(core, M, FIX)
        pipe._on_destroy += [self.l1.close, self.l0.close, self.l0c.close]


def _whole(buffer: Buffer, dtype: DataType, skipped_bytes: int = 0) -> LocalTensor:
    return tensor_in(buffer, dtype, buffer.start + skipped_bytes, buffer.end)


class Operand(NamedTuple):
    """A or B in GM. Its *outer* axis is M for A, and N for B."""

    tensor: GlobalTensor
    pitch: int
    k_is_last: bool

    def load(self, core: Core, l1: LocalTensor, outer: Piece, k: Piece) -> None:
        """Cut a part of it into fractals in L1."""
        rows, columns = (outer, k) if self.k_is_last else (k, outer)
        source = self.tensor[rows.start * self.pitch + columns.start]
        if self.pitch < 2**16:
            cube.copy_nd_to_nz(core, l1, source, _cutting(rows.size, columns.size, self.pitch))
            return
        one_row = _cutting(rows.size, columns.size, columns.size)._replace(n_value=1)
        for row in range(rows.size):  # the pitch does not fit its 16-bit field
            cube.copy_nd_to_nz(core, l1[row * FRACTAL_ROWS], source[row * self.pitch], one_row)


@lru_cache(1024)
def _cutting(rows: int, columns: int, pitch: int) -> Nd2NzParams:
    return Nd2NzParams(1, rows, columns, 0, pitch, round_up(rows, FRACTAL_ROWS), 1, 0)


class _Axis(NamedTuple):
    """An axis of an operand, in fractals: how many there are, and their strides."""

    length: int
    l1_stride: int
    l0_stride: int


def _decode_moves(
    core: Core, l0: LocalTensor, l1: LocalTensor, outer: int, k: Piece, l1_k: int, k_is_last: bool
) -> list[Instruction]:
    """The `load_data` calls that put part `k` of an operand in L1 into the cube's order."""
    is_a = l0.buffer.extent.memory == "L0A"
    outers, ks = ceil_div(outer, FRACTAL_ROWS), ceil_div(k.size, FRACTAL_ROWS)
    along_outer = _Axis(outers, 1 if k_is_last else ceil_div(l1_k, FRACTAL_ROWS), ks if is_a else 1)
    along_k = _Axis(ks, outers if k_is_last else 1, 1 if is_a else outers)
    first = k.start // FRACTAL_ROWS * along_k.l1_stride
    calls, repeats = sorted([along_outer, along_k])  # one call covers the longer axis
    if along_outer == _Axis(outers, 1, 1) and along_k == _Axis(ks, outers, outers):
        calls, repeats = _Axis(1, 0, 0), _Axis(outers * ks, 1, 1)  # they are in order already
    moves = []
    for call in range(calls.length):
        params = LoadData2DParams(
            start_index=first + call * calls.l1_stride,
            repeat_times=repeats.length,
            src_stride=repeats.l1_stride,
            dst_gap=repeats.l0_stride - 1,
            if_transpose=not k_is_last,
        )
        target = l0[call * calls.l0_stride * FRACTAL_ROWS**2]
        moves.append(cube.decode_load_data(core, target, l1, params))
    return moves


class Product:
    """The steps of one call of `Matmul.iterate_all`. `Matmul._one_tile` puts them in order."""

    def __init__(
        self, core: Core, buffers: CubeBuffers, a: Operand, b: Operand, k: int, base_k: int
    ) -> None:
        self.core, self.buffers, self.a, self.b = core, buffers, a, b
        self.dtype, chip = a.tensor.dtype, core.chip
        parts_in_l1 = chip.l1_bytes // 2 // max(chip.l0a_bytes, chip.l0b_bytes)
        self.steps = cached_tiles(k, parts_in_l1 * base_k)

    def take_l0c(self, m: int, n: int) -> tuple[LocalTensor, list[int]]:
        """Room for a tile of C, and the halves of L0C that it takes.

        A small tile takes one half, so that the last tile can be written out meanwhile.
        """
        half_bytes = self.core.chip.l0c_bytes // 2
        size = round_up(m, FRACTAL_ROWS) * round_up(n, FRACTAL_ROWS) * dtypes.float32.itemsize
        halves = [self.buffers.l0c.take() for _ in range(ceil_div(size, half_bytes))]
        return _whole(self.buffers.c, dtypes.float32, min(halves) * half_bytes), halves

    def load_l1(self, slot: int, rows: Piece, columns: Piece, step: Piece) -> Pair:
        """Load one step of K of both operands."""
        a1 = _whole(self.buffers.a1[slot], self.dtype)
        b1 = _whole(self.buffers.b1[slot], self.dtype)
        self.a.load(self.core, a1, rows, step)
        self.b.load(self.core, b1, columns, step)
        return a1, b1

    def move_to_l0(self, slot: int, in_l1: Pair, m: int, n: int, step: Piece, part: Piece) -> Pair:
        """Move one part of that step."""
        core, (a1, b1) = self.core, in_l1
        a2 = _whole(self.buffers.a2[slot], self.dtype)
        b2 = _whole(self.buffers.b2[slot], self.dtype)
        for move in decoded(core, _decode_moves, a2, a1, m, part, step.size, self.a.k_is_last):
            core.execute(move)
        for move in decoded(core, _decode_moves, b2, b1, n, part, step.size, self.b.k_is_last):
            core.execute(move)
        return a2, b2

    def multiply(self, total: LocalTensor, in_l0: Pair, params: MmadParams) -> None:
        instruction = decoded(self.core, cube.decode_mmad, total, *in_l0, params)
        self.core.execute(instruction)
        if not instruction.orders_itself:
            self.core.barrier(M)

    def store(self, target: GlobalTensor, total: LocalTensor, m: int, n: int, pitch: int) -> None:
        mode = QUANT_MODE_OF[target.dtype]
        params = FixpipeParamsV220(n, m, round_up(m, FRACTAL_ROWS), pitch, mode)
        cube.issue_fixpipe(self.core, target, total, params)
