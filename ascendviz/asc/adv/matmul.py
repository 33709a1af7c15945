"""`Matmul`, pyasc's ready-made matrix product. `product` has the instructions that it issues."""

from enum import IntEnum
from typing import Any, NamedTuple

from ascendviz.asc import dtypes
from ascendviz.asc.adv.product import QUANT_MODE_OF, CubeBuffers, Operand, Product, cached_tiles
from ascendviz.asc.cube_params import MmadParams
from ascendviz.asc.dtypes import DataType, int32, whole
from ascendviz.asc.enums import TPosition
from ascendviz.asc.queues import TPipe, get_tpipe_ptr
from ascendviz.asc.structs import Field, Struct
from ascendviz.asc.tensors import GlobalAddress, GlobalTensor
from ascendviz.chip import FRACTAL_ROWS as SIDE
from ascendviz.model.core import Core, calling_core
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.tiling import Piece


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


class Matmul:
    """C = A @ B on a cube core, for float16 or bfloat16 matrices in GM, summed in float32."""

    def __init__(self, a: MatmulType, b: MatmulType, c: MatmulType) -> None:
        if (
            any(matrix.position is not TPosition.GM for matrix in (a, b, c))
            or a.dtype not in (dtypes.float16, dtypes.bfloat16)
            or b.dtype is not a.dtype
            or c.dtype not in QUANT_MODE_OF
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
            raise BadArgument(f"{name} must be a GlobalTensor of {declared.dtype}.")
        if transpose and not declared.is_trans:
            raise BadArgument(f"To transpose {name}, its MatmulType needs is_trans=True.")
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

        As in CANN's `MatmulImpl`, which a cube core calls, this does not wait for FIX.
        """
        core = calling_core()
        if not core.is_cube or en_atomic not in (0, 1):
            raise NotModelled(
                "Matmul is modelled only on a cube core, with en_atomic 0 or 1. Use "
                "@asc.jit(matmul_cube_only=True), or call it under asc.ascend_is_aic()."
            )
        if en_sequential_write:
            raise NotModelled("Matmul's en_sequential_write is not modelled.")
        c = self._checked("C", tensor, False)
        self._check_sizes(core)
        (org_m, org_n, org_ka, org_kb, c_pitch), (m, n, k) = self._org, self._single
        (a, a_is_transposed), (b, b_is_transposed) = self._given["A"], self._given["B"]
        left = Operand(a, org_m if a_is_transposed else org_ka, not a_is_transposed)
        right = Operand(b, org_kb if b_is_transposed else org_n, bool(b_is_transposed))
        if not (left.pitch and right.pitch and c_pitch):
            message = "Matmul does not know the whole matrices' sizes, which give their pitches."
            raise BadArgument(message, "Call `set_org_shape`, or `init` with a tiling.")
        with core.as_one_call():
            pipe = get_tpipe_ptr()
        pipe._matmul_buffers = pipe._matmul_buffers or CubeBuffers(core, pipe)
        base_m, base_n, base_k = self._base
        product = Product(core, pipe._matmul_buffers, left, right, k, base_k)

        registers = core.registers
        atomic_before = registers.atomic
        registers.atomic = c.dtype if en_atomic else atomic_before
        for rows in cached_tiles(m, base_m):
            for columns in cached_tiles(n, base_n):
                target = c[rows.start * c_pitch + columns.start]
                self._one_tile(product, rows, columns, target, c_pitch)
        registers.atomic = atomic_before

    def _one_tile(
        self, product: Product, rows: Piece, columns: Piece, target: GlobalTensor, pitch: int
    ) -> None:
        """Compute one tile of C in L0C, and write it to `target`."""
        l1, l0, l0c = product.buffers.l1, product.buffers.l0, product.buffers.l0c
        m, n = max(rows.size, 2), columns.size  # with m = 1, mmad would not read fractals
        total, halves = product.take_l0c(m, n)

        for step in product.steps:  # as much of K as fits L1
            l1_slot = l1.take()
            in_l1 = product.load_l1(l1_slot, rows, columns, step)  # data_copy, on MTE2
            l1.hand_over()
            for part in cached_tiles(step.size, self._base[2]):  # as much as fits L0
                l0_slot = l0.take()
                in_l0 = product.move_to_l0(l0_slot, in_l1, m, n, step, part)  # load_data, on MTE1
                l0.hand_over()
                is_first = step.start == part.start == 0
                sizes = MmadParams(m, n, part.size, cmatrix_init_val=is_first)
                product.multiply(total, in_l0, sizes)  # mmad, on M
                l0.release(l0_slot)
            l1.release(l1_slot)

        l0c.hand_over()
        product.store(target, total, rows.size, n, pitch)  # fixpipe, on FIX
        for half in halves:
            l0c.release(half)

    def _check_sizes(self, core: Core) -> None:
        if len(self._given) < 2 or not all(self._single):
            message = "Matmul needs both operands, and a shape with no 0 in it."
            raise BadArgument(message, "Call `init`, `set_tensor_a` and `set_tensor_b`.")
        m, n, k = self._base
        if min(self._base) < SIDE or m % SIDE or n % SIDE or k % SIDE:
            raise BadArgument(f"The base tile {self._base} must be multiples of {SIDE}.")
        chip = core.chip
        for memory, needed, capacity in [
            ("L0A", 2 * m * k * 2, chip.l0a_bytes),
            ("L0B", 2 * k * n * 2, chip.l0b_bytes),
            ("L0C", m * n * 4, chip.l0c_bytes),
        ]:
            if needed > capacity:
                message = f"A base tile of {m} x {n} x {k} needs {needed:,} bytes of {memory}, "
                raise Fault(Kind.BUFFER_OVERFLOW, message + f"which holds {capacity:,}.")


def register_matmul(
    pipe: TPipe, workspace: GlobalAddress, matmul: Matmul, tiling: TCubeTiling | None = None
) -> None:
    """Make `matmul` ready for use. On a cube core it needs no workspace."""
    if tiling is not None:
        matmul.init(tiling)
