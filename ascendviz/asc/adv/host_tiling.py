"""The host's classes that make a `TCubeTiling`: pyasc's ``asc.lib.host``, C++'s ``matmul_tiling``.

The tiling is valid, but it is **ours and not Huawei's**: `tiling_search` chooses it.

>>> from ascendviz import asc
>>> planner, tiling = MultiCoreMatmulTiling(), asc.adv.TCubeTiling()
>>> planner.set_dim(4), planner.set_shape(512, 1024, 256), planner.get_tiling(tiling)
(0, 0, 0)
>>> tiling.used_core_num, tiling.single_core_m, tiling.single_core_n
(4, 256, 512)
"""

import warnings
from enum import IntEnum
from typing import NamedTuple

from ascendviz.asc.adv.matmul_types import TCubeTiling
from ascendviz.asc.adv.tiling_search import FREE, NoTiling, Wishes, search
from ascendviz.asc.matmul_enums import ScheduleType
from ascendviz.chip import Chip, load_chip
from ascendviz.model.findings import NotModelled
from ascendviz.tiling import ceil_div

__all__ = [
    "BatchMatmulTiling",
    "CubeFormat",
    "DataType",
    "DequantType",
    "MatmulApiTiling",
    "MatmulConfigParams",
    "MatrixMadType",
    "MatrixTraverse",
    "MultiCoreMatmulTiling",
    "ScheduleType",
    "TPosition",
]

DONE, FAILED = 0, -1  # what the calls return


class TPosition(IntEnum):
    """Where a matrix is."""

    GM = 0
    VECIN = 9
    VECOUT = 10
    VECCALC = 11
    LCM = 11


class CubeFormat(IntEnum):
    ND = 0
    NZ = 1


class DataType(IntEnum):
    DT_FLOAT = 0
    DT_FLOAT16 = 1
    DT_INT8 = 2
    DT_INT32 = 3
    DT_UINT8 = 4
    DT_BF16 = 27
    DT_BFLOAT16 = 27


class MatrixTraverse(IntEnum):
    """Whether the tiles go down C first, or across."""

    NOSET = 0
    FIRSTM = 1
    FIRSTN = 2


class MatrixMadType(IntEnum):
    NORMAL = 0
    HF32 = 1


class DequantType(IntEnum):
    SCALAR = 0
    TENSOR = 1


class MatmulConfigParams(NamedTuple):
    """What the kernel's `MatmulConfig` will be. Our tiling suits them all."""

    mm_config_type: int = 1
    enable_l1_cache_ub: bool = False
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    traverse: MatrixTraverse = MatrixTraverse.NOSET
    en_vec_nd2nz: bool = False


_ITEMSIZE = {
    "DT_FLOAT": 4,
    "DT_INT32": 4,
    "DT_FLOAT16": 2,
    "DT_BF16": 2,
    "DT_INT8": 1,
    "DT_UINT8": 1,
}


def _itemsize(data_type: DataType) -> int:
    if data_type not in list(DataType):
        raise NotModelled(f"A Matmul tiling for the data type {data_type!r} is not modelled.")
    return _ITEMSIZE[DataType(data_type).name]


class MatmulApiTiling:
    """Makes the tiling for one core. In a `set_` call, -1 leaves a size free."""

    def __init__(self, arg0: Chip | None = None) -> None:
        self._wishes = Wishes(arg0 or load_chip())
        self._shape: tuple[int, int, int] | None = None
        self._fields: dict[str, int] = {}  # those that are given, and not chosen
        self._tiling = TCubeTiling()

    def set_a_type(
        self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
    ) -> int:
        self._wishes.itemsize = _itemsize(data_type)
        return DONE

    def set_b_type(
        self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False
    ) -> int:
        self._wishes.itemsize = _itemsize(data_type)
        return DONE

    def set_c_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        self._wishes.c_itemsize_in_ub = 0 if pos == TPosition.GM else _itemsize(data_type)
        return DONE

    def set_bias_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        """Any bias takes 32 bits a column in the bias table."""
        _itemsize(data_type)
        return DONE

    def enable_bias(self, is_bias_in: bool = False) -> int:
        self._wishes.has_bias = bool(is_bias_in)
        return DONE

    def set_shape(self, m: int, n: int, k: int) -> int:
        """The sizes of the product."""
        self._shape = int(m), int(n), int(k)
        return DONE

    def set_org_shape(
        self, org_m_in: int, org_n_in: int, org_ka_in: int, org_kb_in: int | None = None
    ) -> int:
        """The sizes of the whole matrices, of which the product may take a part."""
        k_b = org_ka_in if org_kb_in is None else org_kb_in
        self._fields |= {"m": org_m_in, "n": org_n_in, "k_a": org_ka_in, "k_b": k_b}
        return DONE

    def set_fix_split(
        self, base_m_in: int = FREE, base_n_in: int = FREE, base_k_in: int = FREE
    ) -> int:
        """Fix sides of the base tile."""
        self._wishes.base = base_m_in, base_n_in, base_k_in
        return DONE

    def set_split_range(
        self,
        max_base_m: int = FREE,
        max_base_n: int = FREE,
        max_base_k: int = FREE,
        min_base_m: int = FREE,
        min_base_n: int = FREE,
        min_base_k: int = FREE,
    ) -> int:
        self._wishes.most_base = max_base_m, max_base_n, max_base_k
        self._wishes.least_base = min_base_m, min_base_n, min_base_k
        return DONE

    def set_buffer_space(
        self, l1_size: int = FREE, l0_c_size: int = FREE, ub_size: int = FREE, bt_size: int = FREE
    ) -> int:
        """Limit the bytes that the tiling may count on."""
        sizes = {"L1": l1_size, "L0C": l0_c_size, "UB": ub_size, "BT": bt_size}
        self._wishes.room = {memory: size for memory, size in sizes.items() if size != FREE}
        return DONE

    def set_traverse(self, traverse: MatrixTraverse) -> int:
        self._fields["iterate_order"] = int(traverse == MatrixTraverse.FIRSTN)
        return DONE

    def set_matmul_config_params(
        self,
        mm_config_type_in: int | MatmulConfigParams = 1,
        enable_l1_cache_ub_in: bool = False,
        schedule_type_in: ScheduleType = ScheduleType.INNER_PRODUCT,
        traverse_in: MatrixTraverse = MatrixTraverse.NOSET,
        en_vec_nd2nz_in: bool = False,
    ) -> None:
        """Only the order of the tiles matters to our tiling."""
        if traverse := getattr(mm_config_type_in, "traverse", traverse_in):
            self.set_traverse(traverse)

    def set_dequant_type(self, dequant_type: DequantType) -> int:
        """Our tiling suits both kinds of scale."""
        return DONE

    def set_mad_type(self, mad_type: MatrixMadType) -> int:
        if mad_type != MatrixMadType.NORMAL:
            raise NotModelled("Matmul's HF32 mode is not modelled.")
        return DONE

    def _set_layout(self, matrix: str, axes: str, *sizes: int) -> int:
        names = (f"{matrix}_layout_info_{axis}" for axis in axes.split())
        self._fields |= zip(names, sizes, strict=True)
        return DONE

    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("a", "b s n g d", b, s, n, g, d)

    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("b", "b s n g d", b, s, n, g, d)

    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("c", "b s1 n g s2", b, s, n, g, d)

    def set_batch_num(self, batch: int) -> int:
        """A batch's matrices are not split among cores."""
        self._fields["batch_num"] = batch
        return DONE

    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        self.set_c_layout(max(batch_a, batch_b), m, 1, 1, n)
        return self.set_batch_num(max(batch_a, batch_b))

    def get_tiling(self, tiling: TCubeTiling) -> int:
        """Fill in `tiling`. If none fits, warn of the reason and return -1."""
        whole = [self._fields.get(name, 0) for name in ("m", "n", "k_a")]
        m, n, k = shape = self._shape or (whole[0], whole[1], whole[2])
        try:
            chosen = search(shape, self._wishes, is_batch=self._fields.get("batch_num", 0) > 0)
        except NoTiling as reason:
            warnings.warn(f"There is no Matmul tiling. {reason}", stacklevel=2)
            return FAILED
        self._tiling = TCubeTiling(**{"m": m, "n": n, "k_a": k, "k_b": k} | self._fields | chosen)
        vars(tiling).update(vars(self._tiling))
        return DONE

    def _chosen(self, *names: str) -> tuple[int, ...]:
        return tuple(vars(self._tiling)[name] for name in names)

    def get_base_m(self) -> int:
        return self._chosen("base_m")[0]

    def get_base_n(self) -> int:
        return self._chosen("base_n")[0]

    def get_base_k(self) -> int:
        return self._chosen("base_k")[0]


class BatchMatmulTiling(MatmulApiTiling):
    """Makes the tiling for a batch of products."""

    def get_core_num(self) -> tuple[int, ...]:
        """How many cores there are in all, along M, along N, and along the batch."""
        return 1, 1, 1, 1


class MultiCoreMatmulTiling(MatmulApiTiling):
    """Splits C among cores, along M and N. K is never split."""

    def __init__(self, arg0: Chip | None = None) -> None:
        super().__init__(arg0)
        self._wishes.cores = self._wishes.chip.vector_cores

    def set_dim(self, dim: int) -> int:
        """How many cores may call the Matmul: vector cores, in a mixed kernel."""
        self._wishes.cores = dim
        return DONE

    def set_single_shape(
        self, single_m_in: int = FREE, single_n_in: int = FREE, single_k_in: int = FREE
    ) -> int:
        """Fix sides of one core's part."""
        self._wishes.single = single_m_in, single_n_in, single_k_in
        return DONE

    def set_single_range(
        self,
        max_m: int = FREE,
        max_n: int = FREE,
        max_k: int = FREE,
        min_m: int = FREE,
        min_n: int = FREE,
        min_k: int = FREE,
    ) -> int:
        self._wishes.most_single = max_m, max_n, max_k
        self._wishes.least_single = min_m, min_n, min_k
        return DONE

    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        """Make the sides of one core's part multiples of these."""
        self._wishes.alignment = align_m, align_n, align_k
        return DONE

    def enable_multi_core_split_k(self, flag: bool) -> None:
        """This only allows K to be split, and our tiling does not need to."""

    def get_single_shape(self) -> tuple[int, ...]:
        return self._chosen("single_core_m", "single_core_n", "single_core_k")

    def get_core_num(self) -> tuple[int, ...]:
        """How many cores there are in all, along M, and along N."""
        m, n, _ = self._shape or self._chosen("m", "n", "k_a")
        cores, single_m, single_n = self._chosen("used_core_num", "single_core_m", "single_core_n")
        return (cores, ceil_div(m, single_m), ceil_div(n, single_n)) if cores else (0, 0, 0)
