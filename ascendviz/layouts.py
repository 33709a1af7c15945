"""Where element (r, c) of a matrix lives in flat memory.

A layout cuts the matrix into tiles and stores each tile in one piece. Two orders settle the rest:
that of the tiles, and that of the elements inside a tile. Z goes along rows, N down columns.
Plain row-major storage (ND) is the case of 1 × 1 tiles. Sizes and offsets count elements.

>>> nz = named("Nz", (2, 3), tile=(2, 2))
>>> nz.pack(np.array([[1, 2, 3], [4, 5, 6]]))
array([1, 2, 4, 5, 3, 0, 6, 0])
>>> nz.offset(1, 2), nz.position(6), nz.size, nz.waste
(6, (1, 2), 8, 0.25)
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import numpy.typing as npt

from ascendviz.chip import BLOCK_BYTES
from ascendviz.tiling import round_up

Array = npt.NDArray[Any]
Pair = tuple[int, int]
Index = TypeVar("Index", int, npt.NDArray[np.int64])

#: Our name, then CANN's, then catlass's. In mixed case the capital is the order of the tiles.
NAMES = {
    "RowMajor": ("ND",),
    "ColumnMajor": (),
    "Zz": ("ZZ", "FRACTAL_ZZ", "zZ"),
    "Nz": ("NZ", "FRACTAL_NZ", "zN"),
    "Nn": ("nN",),
    "Zn": ("ZN", "FRACTAL_ZN", "nZ"),
}
MEMORIES = {"L1": "Nz", "L0A": "Zz", "L0B": "Zn", "L0C": "Nz"}
LONG_RUN_BYTES = 128  # a plain strided copy is quickest for runs of this length or more
BAND_BYTES = 1 << 20  # pack and unpack move this much at a time, so that it stays in the cache


@dataclass(frozen=True)
class Layout:
    """A matrix of `shape`, grown to `padded` and stored as whole tiles. `named` makes one."""

    shape: Pair
    padded: Pair
    tile: Pair
    between: str  # the order of the tiles, "Z" or "N"
    inside: str  # the order inside a tile, "z" or "n"

    def __post_init__(self) -> None:
        for field, least in ("shape", 0), ("padded", 0), ("tile", 1):
            object.__setattr__(self, field, _pair(field, getattr(self, field), least))
        if self.between not in ("Z", "N") or self.inside not in ("z", "n"):
            raise ValueError(
                f"The orders are Z or N, then z or n, not {self.between, self.inside}."
            )
        if any(p < s or p % t for s, p, t in zip(self.shape, self.padded, self.tile, strict=True)):
            problem = f"{self.shape} in whole tiles of {self.tile}"
            raise ValueError(f"A padded shape of {self.padded} cannot hold {problem}.")

    @property
    def name(self) -> str:
        """A key of `NAMES`."""
        if self.tile == (1, 1):
            return "RowMajor" if self.between == "Z" else "ColumnMajor"
        return self.between + self.inside

    @property
    def grid(self) -> Pair:
        """How many tiles there are down, and across."""
        return self.padded[0] // self.tile[0], self.padded[1] // self.tile[1]

    @property
    def size(self) -> int:
        """The length of the buffer, padding included."""
        return self.padded[0] * self.padded[1]

    @property
    def waste(self) -> float:
        """The share of the buffer that is padding."""
        return 1 - self.shape[0] * self.shape[1] / self.size if self.size else 0.0

    @property
    def transposed(self) -> "Layout":
        """The layout in which the transposed matrix has the same bytes: Nz gives Zn."""
        between, inside = "N" if self.between == "Z" else "Z", "n" if self.inside == "z" else "z"
        return Layout(self.shape[::-1], self.padded[::-1], self.tile[::-1], between, inside)

    @cached_property
    def strides(self) -> tuple[int, int, int, int]:
        """The step in memory for one tile down, one row down, one tile right, one column right."""
        (h, w), (down, across) = self.tile, self.grid
        tile_down, tile_right = (across, 1) if self.between == "Z" else (1, down)
        row, column = (w, 1) if self.inside == "z" else (1, h)
        return tile_down * h * w, row, tile_right * h * w, column

    def offset(self, row: Index, column: Index) -> Index:
        """Where (row, column) is stored. Takes arrays too, and places in the padding."""
        tile_row, i = divmod(_index("row", row, self.padded[0]), self.tile[0])
        tile_column, j = divmod(_index("column", column, self.padded[1]), self.tile[1])
        a, b, c, d = self.strides
        return tile_row * a + i * b + tile_column * c + j * d

    def position(self, offset: Index) -> tuple[Index, Index]:
        """The (row, column) stored at `offset`. It lies outside `shape` if that is padding."""
        (h, w), (down, across), (a, b, c, d) = self.tile, self.grid, self.strides
        at = _index("offset", offset, self.size)
        return at // a % down * h + at // b % h, at // c % across * w + at // d % w

    def pack(self, matrix: npt.ArrayLike, fill: float = 0) -> Array:
        """A new flat buffer that holds `matrix`, with `fill` in the padding."""
        matrix = np.asarray(matrix)
        if matrix.shape != self.shape:
            raise ValueError(f"This layout holds a matrix of {self.shape}, not {matrix.shape}.")
        if abs(matrix.strides[0]) < abs(matrix.strides[1]):  # read it in the order it is stored
            return self.transposed.pack(matrix.T, fill)
        buffer = _empty(matrix.dtype, self.size)
        (h, w), across, step = self.tile, self.grid[1], self._band(matrix.itemsize)
        if self.inside == "z" and w * matrix.itemsize >= LONG_RUN_BYTES:
            _copy_tiles(matrix, self._tiles(buffer), fill)
            return buffer
        # A band's transpose, as an index: `take` moves short runs faster than a strided copy.
        order = np.arange(h * across).reshape(h, across).T.ravel()
        runs, turned = _empty(matrix.dtype, 2, step, h * across, w)
        whole = runs.reshape(step * h, across * w)
        whole[...] = fill
        for rows, tiles in self._bands(matrix, buffer, step):
            whole[: len(rows), : self.shape[1]], whole[len(rows) :] = rows, fill
            band = runs if h == 1 else runs.take(order, 1, turned, "clip")
            tiles[...] = band[: len(tiles)].reshape(tiles.shape)
        return buffer

    def unpack(self, buffer: npt.ArrayLike) -> Array:
        """A new matrix without the padding. It is in Fortran order if the inside order is n."""
        buffer = np.asarray(buffer)
        if buffer.shape != (self.size,):
            raise ValueError(f"This layout needs a flat buffer of {self.size}, not {buffer.shape}.")
        if self.inside == "n":
            return self.transposed.unpack(buffer).T
        matrix = _empty(buffer.dtype, *self.shape)
        (h, w), across, step = self.tile, self.grid[1], self._band(buffer.itemsize)
        order = np.arange(h * across).reshape(across, h).T.ravel()
        runs, turned = _empty(buffer.dtype, 2, step, h * across, w)
        for rows, tiles in self._bands(matrix, buffer, step):
            runs[: len(tiles)].reshape(tiles.shape)[...] = tiles
            if h == 1:
                rows[...] = runs.reshape(step, across * w)[: len(rows), : self.shape[1]]
            elif rows.size == runs.size:  # no padding to cut off, so it can go straight there
                runs.take(order, 1, rows.reshape(runs.shape), "clip")
            else:
                whole = runs.take(order, 1, turned, "clip")
                rows[...] = whole.reshape(step * h, across * w)[: len(rows), : self.shape[1]]
        return matrix

    def _band(self, itemsize: int) -> int:
        size = BAND_BYTES // 8 if self.tile == (1, 1) else BAND_BYTES  # ND may have to transpose
        return max(1, size * self.grid[0] // max(1, size, self.size * itemsize))

    def _tiles(self, buffer: Array) -> Array:
        """A view of the buffer as [tile row, tile column, row, column]."""
        axes = [0, 1] if self.between == "Z" else [1, 0]
        axes += [2, 3] if self.inside == "z" else [3, 2]
        return buffer.reshape([(self.grid + self.tile)[axis] for axis in axes]).transpose(axes)

    def _bands(self, matrix: Array, buffer: Array, step: int) -> Iterator[tuple[Array, Array]]:
        """`step` rows of tiles at a time: as rows, and as tiles."""
        tiles = self._tiles(buffer)
        for at in range(0, len(tiles), step):
            yield matrix[at * self.tile[0] :][: step * self.tile[0]], tiles[at : at + step]


def canonical(name: str) -> str:
    """Our name for a layout, given ours, CANN's or catlass's. Case matters: nZ is not NZ."""
    for ours, others in NAMES.items():
        if name in (ours, *others):
            return ours
    known = "; ".join(" = ".join((ours, *others)) for ours, others in NAMES.items())
    raise ValueError(f"No layout is called {name!r}, and case matters. There are: {known}.")


def row_major(shape: Pair, pitch: int | None = None) -> Layout:
    """ND: row after row, each starting `pitch` elements after the last."""
    rows, columns = _pair("shape", shape, 0)
    return Layout(shape, (rows, columns if pitch is None else pitch), (1, 1), "Z", "z")


def column_major(shape: Pair, pitch: int | None = None) -> Layout:
    """Column after column, each starting `pitch` elements after the last."""
    rows, columns = _pair("shape", shape, 0)
    return Layout(shape, (rows if pitch is None else pitch, columns), (1, 1), "N", "n")


def named(name: str, shape: Pair, tile: Pair) -> Layout:
    """Any of the six layouts. RowMajor and ColumnMajor only round their pitch up to the tile."""
    name = canonical(name)
    rows, columns = map(round_up, _pair("shape", shape, 0), _pair("tile", tile, 1))
    if name.endswith("Major"):
        return row_major(shape, columns) if name == "RowMajor" else column_major(shape, rows)
    return Layout(shape, (rows, columns), tile, name[0], name[1])


def fractal(name: str, shape: Pair, dtype: npt.DTypeLike) -> Layout:
    """A layout with the cube's own tile. `name` is a layout's, or L1, L0A, L0B or L0C."""
    dtype = np.dtype(dtype)
    if dtype.itemsize not in (1, 2, 4):
        raise ValueError(f"The cube has no fractal for {dtype}: its types have 4 to 32 bits.")
    nibbles = dtype in (ml_dtypes.int4, ml_dtypes.uint4)  # NumPy gives each a whole byte
    c0 = 16 if name == "L0C" else 2 * BLOCK_BYTES if nibbles else BLOCK_BYTES // dtype.itemsize
    name = canonical(MEMORIES.get(name, name))
    return named(name, shape, (c0, 16) if name in ("Nn", "Zn", "ColumnMajor") else (16, c0))


def _pair(what: str, pair: Any, least: int) -> Pair:
    if np.shape(pair) != (2,) or not all(
        isinstance(n, int | np.integer) and n >= least for n in pair
    ):
        raise ValueError(f"{what} must be two whole numbers of at least {least}, not {pair!r}.")
    return int(pair[0]), int(pair[1])


def _index(what: str, index: Index, limit: int) -> Index:
    if type(index) is int and 0 <= index < limit:  # a kernel asks often, and NumPy is slow for one
        return index
    values = np.asarray(index)
    if values.dtype.kind not in "iu":
        raise TypeError(f"The {what} must be a whole number, not {values.dtype}.")
    if (outside := values[(values < 0) | (values >= limit)]).size:
        raise IndexError(f"There is no {what} {outside[0]}: this layout has {limit}, from 0.")
    return index if isinstance(index, int) else values.astype(np.int64)  # narrow types overflow


def _copy_tiles(matrix: Array, tiles: Array, fill: float) -> None:
    """Copy the whole tiles in one go, then those at the two edges, then the corner."""
    (m, n), (h, w) = matrix.shape, tiles.shape[2:]
    tiles[m // h :, :, m % h :] = tiles[m // h + 1 :] = fill
    tiles[:, n // w :, :, n % w :] = tiles[:, n // w + 1 :] = fill
    for top, down, rows in (0, m // h, h), (m // h, 1, m % h):
        for left, across, columns in (0, n // w, w), (n // w, 1, n % w):
            if rows * columns:
                part = matrix[top * h :, left * w :][: down * rows, : across * columns]
                part = part.reshape(down, rows, across, columns).swapaxes(1, 2)
                tiles[top : top + down, left : left + across, :rows, :columns] = part


def _empty(dtype: np.dtype[Any], *shape: int) -> Array:
    """An array that starts on a 64-byte cache line, which makes scattered copies faster."""
    spare = np.empty(math.prod(shape) + 64, dtype)
    return spare[-spare.ctypes.data % 64 // dtype.itemsize :][: len(spare) - 64].reshape(shape)
