"""`Matmul`, pyasc's ready-made matrix product, built from the calls in `cube` and from flags.

It cuts C into tiles that fit L0C, and K twice: into steps that fit L1, and those into steps that
fit L0A and L0B. Every buffer has a twin, so loading, moving and multiplying all overlap.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from ascendviz.asc import cube, dtypes
from ascendviz.asc.copies import data_copy
from ascendviz.asc.dtypes import DataType, int32, whole
from ascendviz.asc.enums import HardEvent, PipeID, TPosition
from ascendviz.asc.queues import TBuf, TPipe, get_tpipe_ptr
from ascendviz.asc.structs import Field, Struct
from ascendviz.asc.sync import pipe_barrier, set_flag, wait_flag
from ascendviz.asc.tensors import GlobalAddress, GlobalTensor, LocalTensor
from ascendviz.chip import FRACTAL_ROWS as SIDE
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import Fault, NotModelled
from ascendviz.tiling import Piece, ceil_div, round_up, tiles

__all__ = ["Matmul", "MatmulType", "TCubeTiling", "register_matmul"]

_QUANT_MODE_OF = dict(
    zip((dtypes.float32, dtypes.float16, dtypes.bfloat16), cube.QuantModes, strict=True)
)


class CubeFormat(IntEnum):
    """How a matrix lies in GM. Only plain rows are modelled."""

    ND = 0


class MatmulType(NamedTuple):
    """Where a matrix is, its type, and whether it may be given transposed."""

    position: TPosition
    format: CubeFormat
    dtype: DataType
    is_trans: bool = False


class TCubeTiling(Struct):
    """The whole matrices, this core's part of them, and the tile that one `mmad` handles.

    A base of 0 gives 128 x 256 x 64. Fields that only tune the real library are left out.
    """

    used_core_num = Field(int32, 0)
    m, n, k_a, k_b = Field(int32, 0), Field(int32, 0), Field(int32, 0), Field(int32, 0)
    single_core_m, single_core_n, single_core_k = Field(int32, 0), Field(int32, 0), Field(int32, 0)
    base_m, base_n, base_k = Field(int32, 0), Field(int32, 0), Field(int32, 0)


class _Turns:
    """Two slots that a producing pipe fills and a consuming pipe empties, in turns."""

    def __init__(self, pipe: TPipe, producer: str, consumer: str) -> None:
        self.filled, self.emptied = (
            HardEvent[f"{a}_{b}"] for a, b in [(producer, consumer), (consumer, producer)]
        )
        self.filled_id = pipe.alloc_event_id(self.filled)
        self.emptied_ids = [pipe.alloc_event_id(self.emptied) for _ in range(2)]
        self.slot = 1
        for number in self.emptied_ids:
            set_flag(self.emptied, number)  # both start empty
        pipe._on_destroy.append(self.drain)

    def take(self) -> int:
        self.slot = 1 - self.slot
        wait_flag(self.emptied, self.emptied_ids[self.slot])
        return self.slot

    def hand_over(self) -> None:
        set_flag(self.filled, self.filled_id)
        wait_flag(self.filled, self.filled_id)

    def release(self, slot: int) -> None:
        set_flag(self.emptied, self.emptied_ids[slot])

    def drain(self) -> None:
        for number in self.emptied_ids:
            wait_flag(self.emptied, number)


class _Workshop:
    """All of a cube core's L1 and L0. The Matmul objects of one kernel share it."""

    def __init__(self, core: Core, pipe: TPipe) -> None:
        def halves(position: TPosition, size: int) -> list[TBuf]:
            buffers = [TBuf(position), TBuf(position)]
            pipe._init_twins(core, buffers, f"Matmul {position.name}", size // 2)
            return buffers

        chip = core.chip
        self.a1, self.b1 = (halves(p, chip.l1_bytes // 2) for p in (TPosition.A1, TPosition.B1))
        self.a2, self.b2 = (
            halves(TPosition.A2, chip.l0a_bytes),
            halves(TPosition.B2, chip.l0b_bytes),
        )
        self.c = TBuf(TPosition.CO1)
        pipe._init_twins(core, [self.c], "Matmul CO1", chip.l0c_bytes)
        self.l1, self.l0 = _Turns(pipe, "MTE2", "MTE1"), _Turns(pipe, "MTE1", "M")
        self.l0c = _Turns(pipe, "M", "FIX")


class _Operand(NamedTuple):
    """A or B in GM. Its *outer* axis is M for A, and N for B."""

    tensor: GlobalTensor
    pitch: int
    k_is_last: bool

    def load(self, l1: LocalTensor, outer: Piece, k: Piece) -> None:
        rows, columns = (outer, k) if self.k_is_last else (k, outer)
        source = self.tensor[rows.start * self.pitch + columns.start :]
        height = round_up(rows.size, SIDE)
        if self.pitch < 2**16:
            params = cube.Nd2NzParams(1, rows.size, columns.size, 0, self.pitch, height, 1, 0)
            data_copy(l1, source, params)
            return
        params = cube.Nd2NzParams(1, 1, columns.size, 0, columns.size, height, 1, 0)
        for row in range(rows.size):  # the pitch does not fit its 16-bit field
            data_copy(l1[row * SIDE :], source[row * self.pitch :], params)


@cache
def _moves(
    outer: int, k: Piece, l1_k: int, k_is_last: bool, is_a: bool
) -> list[tuple[int, cube.LoadData2DParams]]:
    """The `load_data` calls that put part `k` of an operand in L1 into the cube's order."""
    outers, ks = ceil_div(outer, SIDE), ceil_div(k.size, SIDE)
    # How many fractals there are along each axis, and their stride in L1 and in L0.
    along_outer = outers, 1 if k_is_last else ceil_div(l1_k, SIDE), ks if is_a else 1
    along_k = ks, outers if k_is_last else 1, 1 if is_a else outers
    first = k.start // SIDE * along_k[1]
    (calls, src_step, dst_step), (repeats, stride, spacing) = sorted([along_outer, along_k])
    if (along_outer[1:], along_k[1:]) == ((1, 1), (outers, outers)):  # already in order
        calls, repeats, stride, spacing = 1, outers * ks, 1, 1
    return [
        (
            call * dst_step * SIDE * SIDE,
            cube.LoadData2DParams(
                first + call * src_step, repeats, stride, 0, spacing - 1, not k_is_last
            ),
        )
        for call in range(calls)
    ]


class Matmul:
    """C = A @ B on a cube core, for float16 or bfloat16 matrices in GM, summed in float32."""

    def __init__(self, a: MatmulType, b: MatmulType, c: MatmulType) -> None:
        if (
            any(matrix.position is not TPosition.GM for matrix in (a, b, c))
            or a.dtype not in (dtypes.float16, dtypes.bfloat16)
            or b.dtype is not a.dtype
            or c.dtype not in _QUANT_MODE_OF
        ):
            raise NotModelled(
                "Matmul is modelled only for A and B both float16 or both bfloat16, C of those "
                "types or float32, and all three in GM."
            )
        self._types = {"A": a, "B": b, "C": c}
        self._given: dict[str, tuple[GlobalTensor, bool]] = {}
        self.init(TCubeTiling())

    def init(self, tiling: TCubeTiling) -> None:
        """Take the shapes and the tile from `tiling`."""
        t: Any = tiling
        self.set_org_shape(t.m, t.n, t.k_a, t.k_b)
        self.set_single_shape(
            t.single_core_m or t.m, t.single_core_n or t.n, t.single_core_k or t.k_a
        )
        self._base = int(t.base_m or 128), int(t.base_n or 256), int(t.base_k or 64)

    def set_org_shape(
        self,
        org_m: int,
        org_n: int,
        org_ka: int,
        org_kb: int | None = None,
        org_kc: int | None = None,
    ) -> None:
        """The whole matrices' sizes, which fix their row pitches. C's is `org_kc`, or `org_n`."""
        sizes = org_m, org_n, org_ka, org_kb or org_ka, org_kc or org_n
        self._org = [whole("A size", size) for size in sizes]

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        """The sizes of the product that `iterate_all` computes."""
        self._single = [whole("A size", size) for size in (single_m, single_n, single_k)]

    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """Change some of those sizes; -1 keeps one."""
        pairs = zip((tail_m, tail_n, tail_k), self._single, strict=True)
        self.set_single_shape(*(old if new == -1 else new for new, old in pairs))

    def set_tensor_a(self, tensor: GlobalTensor, transpose: bool = False) -> None:
        """A's first element. A is stored M x K, or K x M if transposed."""
        self._given["A"] = self._checked("A", tensor, transpose), transpose

    def set_tensor_b(self, tensor: GlobalTensor, transpose: bool = False) -> None:
        """B's first element. B is stored K x N, or N x K if transposed."""
        self._given["B"] = self._checked("B", tensor, transpose), transpose

    def _checked(self, name: str, tensor: GlobalTensor, transpose: bool) -> GlobalTensor:
        declared = self._types[name]
        if not isinstance(tensor, GlobalTensor) or tensor.dtype is not declared.dtype:
            raise Fault("bad_argument", f"{name} must be a GlobalTensor of {declared.dtype}.")
        if transpose and not declared.is_trans:
            raise Fault("bad_argument", f"To transpose {name}, its MatmulType needs is_trans=True.")
        return tensor[0:]

    def disable_bias(self) -> None:
        """Add no bias, as is always so here."""

    def end(self) -> None:
        """Finish with this object. Its buffers are shared, so there is nothing to free."""

    def iterate_all(
        self,
        tensor: GlobalTensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool | None = None,
    ) -> None:
        """Issue the whole product. FIX writes it to `tensor`, or adds it if `en_atomic` is 1.

        As in CANN's `MatmulImpl`, which a cube core calls, this does not wait for FIX, and
        `en_sequential_write` changes nothing.
        """
        core = calling_core()
        if not core.is_cube or en_atomic not in (0, 1):
            raise NotModelled(
                "Matmul is modelled only on a cube core, with en_atomic 0 or 1. Use "
                "@asc.jit(matmul_cube_only=True), or call it under asc.ascend_is_aic()."
            )
        c = self._checked("C", tensor, False)
        self._check_sizes(core)
        (org_m, org_n, org_ka, org_kb, c_pitch), (m, n, _) = self._org, self._single
        (a, a_is_transposed), (b, b_is_transposed) = self._given["A"], self._given["B"]
        operands = (
            _Operand(a, org_m if a_is_transposed else org_ka, not a_is_transposed),
            _Operand(b, org_kb if b_is_transposed else org_n, bool(b_is_transposed)),
        )
        if not all((operands[0].pitch, operands[1].pitch, c_pitch)):
            message = "Matmul does not know the whole matrices' sizes, which give their pitches."
            raise Fault("bad_argument", message, "Call set_org_shape, or init with a tiling.")
        with core.as_one_call(), _adding(core, c.dtype if en_atomic else core.atomic):
            pipe = get_tpipe_ptr()
            shop = pipe._workshop = pipe._workshop or _Workshop(core, pipe)
            for rows, columns in product(tiles(m, self._base[0]), tiles(n, self._base[1])):
                target = c[rows.start * c_pitch + columns.start :]
                self._one_tile(core, shop, *operands, rows, columns, target, c_pitch)

    def _check_sizes(self, core: Core) -> None:
        if len(self._given) < 2 or not all(self._single):
            message = "Matmul needs both operands, and a shape with no 0 in it."
            raise Fault("bad_argument", message, "Call init, set_tensor_a and set_tensor_b.")
        m, n, k = self._base
        if min(self._base) < SIDE or m % SIDE or n % SIDE or k % SIDE:
            raise Fault("bad_argument", f"The base tile {self._base} must be multiples of {SIDE}.")
        chip = core.chip
        for memory, needed, capacity in [
            ("L0A", 2 * m * k * 2, chip.l0a_bytes),
            ("L0B", 2 * k * n * 2, chip.l0b_bytes),
            ("L0C", m * n * 4, chip.l0c_bytes),
        ]:
            if needed > capacity:
                message = f"A base tile of {m} x {n} x {k} needs {needed:,} bytes of {memory}, "
                raise Fault("buffer_overflow", message + f"which holds {capacity:,}.")

    def _one_tile(
        self, core: Core, shop: _Workshop, a: _Operand, b: _Operand,
        rows: Piece, columns: Piece, target: GlobalTensor, pitch: int,
    ) -> None:  # fmt: skip
        dtype, base_k, chip = a.tensor.dtype, self._base[2], core.chip
        m, n = max(rows.size, 2), columns.size  # with m = 1, mmad would not read fractals
        height, half = round_up(m, SIDE), chip.l0c_bytes // 2 // dtypes.float32.itemsize
        # A small tile takes one half of L0C, so the last tile can be written out meanwhile.
        halves = [shop.l0c.take() for _ in range(ceil_div(height * round_up(n, SIDE), half))]
        total = shop.c.get(dtypes.float32)[min(halves) * half :]
        steps_in_l1 = chip.l1_bytes // 2 // max(chip.l0a_bytes, chip.l0b_bytes)
        for step in tiles(self._single[2], steps_in_l1 * base_k):
            in_l1 = shop.l1.take()
            a1, b1 = shop.a1[in_l1].get(dtype), shop.b1[in_l1].get(dtype)
            a.load(a1, rows, step)
            b.load(b1, columns, step)
            shop.l1.hand_over()
            for part in tiles(step.size, base_k):
                in_l0 = shop.l0.take()
                a2, b2 = shop.a2[in_l0].get(dtype), shop.b2[in_l0].get(dtype)
                for offset, move in _moves(m, part, step.size, a.k_is_last, is_a=True):
                    cube.load_data(a2[offset:], a1, move)
                for offset, move in _moves(n, part, step.size, b.k_is_last, is_a=False):
                    cube.load_data(b2[offset:], b1, move)
                shop.l0.hand_over()
                is_first = step.start == part.start == 0
                sizes = cube.MmadParams(m, n, part.size, cmatrix_init_val=is_first)
                cube.mmad(total, a2, b2, sizes)
                if cube.needs_barrier(m, n):
                    pipe_barrier(PipeID.PIPE_M)
                shop.l0.release(in_l0)
            shop.l1.release(in_l1)
        shop.l0c.hand_over()
        mode = _QUANT_MODE_OF[target.dtype]
        cube.fixpipe(target, total, cube.FixpipeParamsV220(n, rows.size, height, pitch, mode))
        for slot in halves:
            shop.l0c.release(slot)


@contextmanager
def _adding(core: Core, dtype: DataType | None) -> Iterator[None]:
    before, core.atomic = core.atomic, dtype
    try:
        yield
    finally:
        core.atomic = before


def register_matmul(
    pipe: TPipe, workspace: GlobalAddress, matmul: Matmul, tiling: TCubeTiling | None = None
) -> None:
    """Make `matmul` ready for use. On a cube core it needs no workspace."""
    if tiling is not None:
        matmul.init(tiling)


def __getattr__(name: str) -> object:
    raise NotModelled(f"asc.adv.{name} is not modelled.", name=name)
