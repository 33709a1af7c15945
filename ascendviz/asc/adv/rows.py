"""Vector instructions on a table of rows, for the library functions.

A repeat covers 256 bytes of one row. So a table is cut into strips of that width, and the repeats
of one instruction go down a strip. If the rows are few or very long, they go along a row instead.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ascendviz.asc import vector
from ascendviz.asc.adv.composing import LibraryCall, batches
from ascendviz.asc.dtypes import DataType, float32
from ascendviz.asc.enums import RoundMode
from ascendviz.asc.tensors import LocalTensor
from ascendviz.asc.vector.params import MOST_8_BITS
from ascendviz.chip import BLOCK_BYTES, REPEAT_BYTES
from ascendviz.tiling import ceil_div, round_up

BRCB_ROWS = 8  # `brcb` fills this many blocks at a time
FLOATS_PER_BLOCK = BLOCK_BYTES // float32.itemsize


class Rows(NamedTuple):
    """An operand, seen as rows."""

    tensor: LocalTensor
    pitch: int  # elements from one row to the next. With 0, one row stands for all.
    is_column: bool = False  # if so, each row is one block, which stands for all its columns

    def from_row(self, row: int) -> "Rows":
        return self._replace(tensor=self.tensor[row * self.pitch])


def column(tensor: LocalTensor) -> Rows:
    """One value for each row, repeated to fill a block."""
    return Rows(tensor, BLOCK_BYTES // tensor.dtype.itemsize, is_column=True)


class _Piece(NamedTuple):
    """The part of a table that one instruction covers."""

    row: int
    first: int  # its first column
    lanes: int
    repeats: int
    goes_down: bool

    def start(self, operand: Rows) -> LocalTensor:
        return operand.tensor[self.row * operand.pitch + (0 if operand.is_column else self.first)]

    def repeat_stride(self, operand: Rows) -> int:
        along = 0 if operand.is_column else self.lanes
        elements = operand.pitch if self.goes_down else along
        return elements * operand.tensor.dtype.itemsize // BLOCK_BYTES


def _pieces(operands: list[Rows], height: int, width: int) -> Iterator[_Piece]:
    lanes = REPEAT_BYTES // max(operand.tensor.dtype.itemsize for operand in operands)
    longest = max(operand.pitch * operand.tensor.dtype.itemsize for operand in operands)
    if ceil_div(width, lanes) <= height and longest <= MOST_8_BITS * BLOCK_BYTES:
        for first, on in batches(width, lanes):
            for row, repeats in batches(height, MOST_8_BITS):
                yield _Piece(row, first, on, repeats, goes_down=True)
        return
    whole_repeats, tail = divmod(width, lanes)
    for row in range(height):
        for done, repeats in batches(whole_repeats, MOST_8_BITS):
            yield _Piece(row, done * lanes, lanes, repeats, goes_down=False)
        if tail:
            yield _Piece(row, width - tail, tail, 1, goes_down=False)


class Table(NamedTuple):
    """The shape on which some instructions work."""

    call: LibraryCall
    height: int
    width: int

    def apply(self, instruction: Callable[..., None], *arguments: Any) -> None:
        """An element-wise instruction. After its `Rows` may come a scalar or a rounding mode."""
        operands = [argument for argument in arguments if isinstance(argument, Rows)]
        others = arguments[len(operands) :]
        kind = vector.BinaryRepeatParams if len(operands) == 3 else vector.UnaryRepeatParams
        params: Any = vector.CopyRepeatParams if instruction is vector.copy else kind
        block_strides = [0 if operand.is_column else 1 for operand in operands]
        for piece in _pieces(operands, self.height, self.width):
            strides = params(*block_strides, *map(piece.repeat_stride, operands))
            starts = map(piece.start, operands)
            self.call.run(instruction, *starts, *others, piece.lanes, piece.repeats, strides)

    def convert(self, dst: Rows, src: Rows) -> None:
        """``dst = src``, rounded to the nearest if their types differ."""
        if dst.tensor.dtype is src.tensor.dtype:
            self.apply(vector.copy, dst, src)
        else:
            widens = dst.tensor.dtype.itemsize > src.tensor.dtype.itemsize
            self.apply(
                vector.cast, dst, src, RoundMode.CAST_NONE if widens else RoundMode.CAST_RINT
            )

    def as_type_of(self, scratch: Rows, src: Rows) -> Rows:
        """`src` itself, or else its conversion into `scratch`."""
        if src.tensor.dtype is scratch.tensor.dtype:
            return src
        self.convert(scratch, src)
        return scratch

    def reduce(self, kind: str, dst: LocalTensor, src: Rows, partials: LocalTensor) -> None:
        """``dst[row]`` is the "sum" or the "max" of a row: of each strip, and then of those."""
        strips, pitch = _strips(self.width, dst.dtype)
        lanes = REPEAT_BYTES // dst.dtype.itemsize
        results = Rows(dst, 1) if strips == 1 else Rows(partials, pitch)
        for piece in _pieces([src], self.height, self.width):
            first = results.tensor[piece.row * results.pitch + piece.first // lanes]
            strides = results.pitch if piece.goes_down else 1, 1, piece.repeat_stride(src)
            arguments = first, piece.start(src), piece.lanes, piece.repeats, *strides
            if kind == "sum":
                self.call.run(vector.whole_reduce_sum, *arguments)
            else:
                order = vector.ReduceOrder.ORDER_ONLY_VALUE
                self.call.run(vector.whole_reduce_max, *arguments, order)
        if strips > 1:
            self._replace(width=strips).reduce(kind, dst, results, partials[self.height * pitch])

    def spread(self, blocks: LocalTensor, values: LocalTensor) -> Rows:
        """Make a `column` of one value for each row. Both need room for a multiple of 8 rows."""
        per_block = BLOCK_BYTES // blocks.dtype.itemsize
        # 248 repeats read a whole number of blocks, so that the next batch is aligned.
        for done, repeats in batches(ceil_div(self.height, BRCB_ROWS), 248):
            row, params = done * BRCB_ROWS, vector.BrcbRepeatParams()
            self.call.run(vector.brcb, blocks[row * per_block], values[row], repeats, params)
        return column(blocks)


def _strips(width: int, dtype: DataType) -> tuple[int, int]:
    """How many strips a row has; and that number, padded to whole blocks."""
    strips = ceil_div(width * dtype.itemsize, REPEAT_BYTES)
    return strips, round_up(strips, BLOCK_BYTES // dtype.itemsize)


def partials_per_row(width: int, dtype: DataType = float32) -> int:
    """How many elements of scratch space `Table.reduce` needs for each row.

    >>> partials_per_row(64), partials_per_row(65), partials_per_row(64 * 65)
    (0, 8, 80)
    """
    strips, padded = _strips(width, dtype)
    return 0 if strips == 1 else padded + partials_per_row(strips, dtype)
