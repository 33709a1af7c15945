"""How `Matmul` brings A and B from rows in GM, through L1, into the order that the cube wants.

The cube wants K along the rows of every fractal. An operand that has K as its last axis needs only
to be moved. The other kind is transposed on the way, in squares of one or two fractals.
"""

from functools import lru_cache
from typing import NamedTuple

from ascendviz.asc import cube, dtypes
from ascendviz.asc.copies import DataCopyParams, data_copy
from ascendviz.asc.cube_loads import decode_transposing_load
from ascendviz.asc.cube_params import LoadData2DParams, LoadData2dTransposeParams, Nd2NzParams
from ascendviz.asc.decode import decoded
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.asc.transfers import issue_with_gm
from ascendviz.chip import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS
from ascendviz.model.core import Core
from ascendviz.model.findings import NotModelled
from ascendviz.model.instruction import Instruction
from ascendviz.tiling import Piece, ceil_div, round_up, tiles

MOST_PITCH = 2**16 - 1  # that one copy can take
SQUARE_SIDE = {1: 32, 2: 16, 4: 16}  # by the size of an element


class Operand(NamedTuple):
    """A or B in GM. Its *outer* axis is M for A, and N for B."""

    tensor: GlobalTensor
    pitch: int
    k_is_last: bool
    nz_rows: int = 0  # if it is in the format NZ: the whole matrix's rows, as they are stored

    def padded(self, outer: int) -> int:
        """The length of the outer axis in L0. An 8-bit square fills two fractals along it."""
        if self.k_is_last or self.tensor.dtype.itemsize > 1:
            return outer
        return round_up(outer, SQUARE_SIDE[1])

    def load(self, core: Core, l1: LocalTensor, outer: Piece, k: Piece) -> None:
        """Cut a part of it into fractals in L1, with the two of a square next to each other."""
        rows, columns = (outer, k) if self.k_is_last else (k, outer)
        itemsize = l1.dtype.itemsize
        if self.k_is_last or itemsize < 4:
            side = FRACTAL_ROWS if self.k_is_last else SQUARE_SIDE[itemsize]
            self._cut(core, l1, rows, columns, side)
            return
        # The two fractals of a 32-bit square lie side by side.
        for band in tiles(rows.size, FRACTAL_ROWS, rows.start):
            target = l1[(band.start - rows.start) * round_up(columns.size, FRACTAL_ROWS)]
            self._cut(core, target, band, columns, FRACTAL_ROWS)

    def _cut(self, core: Core, l1: LocalTensor, rows: Piece, columns: Piece, side: int) -> None:
        """In L1, each column of fractals is padded to a multiple of `side` rows."""
        if self.nz_rows:
            self._copy_fractals(core, l1, rows, columns, side)
            return
        start = rows.start * self.pitch + columns.start
        source = self.tensor[start] if start else self.tensor
        if self.pitch <= MOST_PITCH:
            cutting = _cutting(rows.size, columns.size, self.pitch, side)
            issue_with_gm(
                core, decoded(core, cube.decode_nd_to_nz, l1, l1.dtype, cutting), source, False
            )
            return
        one_row = _cutting(rows.size, columns.size, columns.size, side)._replace(n_value=1)
        depth = BLOCK_BYTES // source.dtype.itemsize
        for row in range(rows.size):
            cube.copy_nd_to_nz(core, l1[row * depth], source[row * self.pitch], one_row)

    def _copy_fractals(
        self, core: Core, l1: LocalTensor, rows: Piece, columns: Piece, side: int
    ) -> None:
        """It is cut already. A row of a fractal is one block, and a column of them one burst."""
        depth = BLOCK_BYTES // l1.dtype.itemsize
        if columns.start % depth:
            raise NotModelled("A base tile that splits an NZ matrix's fractals is not modelled.")
        source = self.tensor[columns.start * self.nz_rows + rows.start * depth]
        gaps = self.nz_rows - rows.size, round_up(rows.size, side) - rows.size
        with core.as_one_call():
            data_copy(l1, source, DataCopyParams(ceil_div(columns.size, depth), rows.size, *gaps))


@lru_cache(1024)
def _cutting(rows: int, columns: int, pitch: int, side: int) -> Nd2NzParams:
    return Nd2NzParams(1, rows, columns, 0, pitch, round_up(rows, side), 1, 0)


def load_row(core: Core, l1: LocalTensor, row: GlobalTensor, columns: Piece) -> None:
    """Copy exactly some columns of one row into L1: a bias, or scales."""
    source, count = row[columns.start], columns.size
    if source.dtype is dtypes.uint64:  # this copy has no 64-bit form
        source.dtype, l1, count = dtypes.uint32, l1.reinterpret_cast(dtypes.uint32), 2 * count
    cube.copy_nd_to_nz(core, l1, source, _cutting(1, count, count, 1))


class _Axis(NamedTuple):
    """An axis of an operand, in fractals or squares: how many there are, and their strides."""

    length: int
    l1_stride: int
    l0_stride: int


def decode_moves(
    core: Core, l0: LocalTensor, l1: LocalTensor, outer: int, k: Piece, l1_k: int, k_is_last: bool
) -> list[Instruction]:
    """The loads that put part `k` of an operand in L1 into the cube's order."""
    itemsize = l0.dtype.itemsize
    if not k_is_last and itemsize != 2:
        return _decode_square_moves(core, l0, l1, outer, k, l1_k)
    is_a, depth = l0.buffer.extent.memory == "L0A", BLOCK_BYTES // itemsize
    outers, ks = ceil_div(outer, FRACTAL_ROWS), ceil_div(k.size, depth)
    along_outer = _Axis(outers, 1 if k_is_last else ceil_div(l1_k, FRACTAL_ROWS), ks if is_a else 1)
    along_k = _Axis(ks, outers if k_is_last else 1, 1 if is_a else outers)
    first = k.start // depth * along_k.l1_stride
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
        target = l0[call * calls.l0_stride * FRACTAL_BYTES // itemsize]
        moves.append(cube.decode_load_data(core, target, l1, params))
    return moves


def _decode_square_moves(
    core: Core, l0: LocalTensor, l1: LocalTensor, outer: int, k: Piece, l1_k: int
) -> list[Instruction]:
    """A square becomes two fractals: along the outer axis if it is 8-bit, and along K if 32-bit."""
    is_a, itemsize = l0.buffer.extent.memory == "L0A", l0.dtype.itemsize
    side = SQUARE_SIDE[itemsize]
    outers, ks = ceil_div(outer, side), ceil_div(k.size, side)
    if itemsize == 1:
        outer_step, k_step = (ks, 1) if is_a else (1, 2 * outers)  # between fractals in L0
        along_outer = _Axis(outers, ceil_div(l1_k, side), 2 * outer_step)
        along_k, second = _Axis(ks, 1, k_step), outer_step
    else:
        outer_step, k_step = (2 * ks, 1) if is_a else (1, outers)
        along_outer = _Axis(outers, 1, outer_step)
        along_k, second = _Axis(ks, outers, 2 * k_step), k_step
    first = k.start // side * along_k.l1_stride
    calls, repeats = sorted([along_outer, along_k])
    moves = []
    for call in range(calls.length):
        params = LoadData2dTransposeParams(
            start_index=first + call * calls.l1_stride,
            repeat_times=repeats.length,
            src_stride=repeats.l1_stride,
            dst_gap=repeats.l0_stride - 1,
            dst_frac_gap=second - 1,
        )
        target = l0[call * calls.l0_stride * FRACTAL_BYTES // itemsize]
        moves.append(decode_transposing_load(core, target, l1, params))
    return moves
