"""What a `Matmul` has been told: its types, tiling, shapes and operands. Together they are a `Job`.

The rules for a tiling are those of TCubeTiling_struct.md.
"""

from collections import deque
from typing import Any

from ascendviz.asc import dtypes
from ascendviz.asc.adv.matmul_config import MatmulConfig, checked_config
from ascendviz.asc.adv.matmul_types import MatmulType, TCubeTiling
from ascendviz.asc.adv.operands import MOST_PITCH, SQUARE_SIDE, Operand
from ascendviz.asc.adv.product import Cutting, Job
from ascendviz.asc.cube import ACCUMULATOR_OF
from ascendviz.asc.cube_params import QuantModes
from ascendviz.asc.cube_stores import CONVERSIONS
from ascendviz.asc.dtypes import DataType, whole
from ascendviz.asc.enums import TPosition
from ascendviz.asc.matmul_enums import CubeFormat
from ascendviz.asc.scalars import untyped
from ascendviz.asc.tensors import GlobalTensor, LocalTensor
from ascendviz.chip import BLOCK_BYTES, FRACTAL_ROWS, Chip
from ascendviz.model.findings import BadArgument, Fault, Kind, NotModelled
from ascendviz.tiling import Piece, round_down, round_up

Tensor = GlobalTensor | LocalTensor
IN_UB = TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC
BIAS_TYPES = {dtypes.float32: (dtypes.float32, dtypes.float16), dtypes.int32: (dtypes.int32,)}
# By the sum's type, C's type, whether there is a scale, and whether each column has its own.
_MODE_OF = {(dtype, dtype, False, False): QuantModes.NoQuant for dtype in BIAS_TYPES} | {
    (conversion.source, target, conversion.is_scaled, conversion.is_by_column): mode
    for mode, conversion in CONVERSIONS.items()
    for target in conversion.targets
}


class MatmulSettings:
    """The calls of `Matmul` that only set something, and issue no instruction."""

    def __init__(
        self,
        a: MatmulType,
        b: MatmulType,
        c: MatmulType,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | None = None,
        matmul_policy: int = 0,
    ) -> None:
        self._types = {"A": a, "B": b, "C": c, "The bias": bias or c}
        _check_types(self._types)
        if matmul_policy:
            raise NotModelled("A matmul_policy other than the default is not modelled.")
        self._config = checked_config(matmul_config or MatmulConfig())
        self._given: dict[str, tuple[GlobalTensor, bool]] = {}
        self._bias: GlobalTensor | None = None
        self._scales: GlobalTensor | int | None = None
        self._batches = 0, 0
        self._conversion: QuantModes | None = None  # once it has been worked out
        self._take_tiling(dict.fromkeys(TCubeTiling._fields, 0))

    def init(self, tiling: TCubeTiling) -> None:
        """Take the shapes and the base tile from `tiling`."""
        if not isinstance(tiling, TCubeTiling):
            raise BadArgument(f"A Matmul's tiling must be a TCubeTiling, not {tiling!r}.")
        self._take_tiling({name: untyped(value) for name, value in vars(tiling).items()})

    def _take_tiling(self, tiling: dict[str, int]) -> None:
        self._tiling, config = tiling, self._config
        m, n, k = tiling["m"], tiling["n"], tiling["k_a"]
        self._org = m, n, k, tiling["k_b"] or k, n
        self._single = (
            tiling["single_core_m"] or config.single_core_m or m,
            tiling["single_core_n"] or config.single_core_n or n,
            tiling["single_core_k"] or config.single_core_k or k,
        )
        self._cutting: Cutting | None = None
        self._tiles_left: deque[tuple[Piece, Piece]] | None = None  # once `iterate` has begun

    def _require(self, call: str, option: str) -> None:
        if not getattr(self._config, option):
            message = f"`{call}` is left out of this Matmul: its config has `{option}=False`."
            raise BadArgument(message)

    def set_org_shape(
        self,
        org_m: int,
        org_n: int,
        org_ka: int,
        org_kb: int | None = None,
        org_kc: int | None = None,
    ) -> None:
        """The whole matrices' sizes, which fix their row pitches. C's is `org_kc`, or `org_n`."""
        self._require("set_org_shape", "enable_set_org_shape")
        m, n, ka = _sizes(org_m, org_n, org_ka)
        self._org = m, n, ka, whole("A size", org_kb or ka), whole("A size", org_kc or n)

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        """The sizes of the product that this core computes."""
        self._single, self._tiles_left = _sizes(single_m, single_n, single_k), None

    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """Change some of those sizes; -1 keeps one."""
        self._require("set_tail", "enable_set_tail")
        pairs = zip(map(untyped, (tail_m, tail_n, tail_k)), self._single, strict=True)
        self.set_single_shape(*(old if new == -1 else new for new, old in pairs))

    def set_tensor_a(self, tensor: Tensor, transpose: bool = False) -> None:
        """A's first element. A is stored M x K, or K x M if transposed."""
        self._set_operand("A", tensor, bool(untyped(transpose)))

    def set_tensor_b(self, tensor: Tensor, transpose: bool = False) -> None:
        """B's first element. B is stored K x N, or N x K if transposed."""
        self._set_operand("B", tensor, bool(untyped(transpose)))

    def _set_operand(self, name: str, tensor: Tensor, transpose: bool) -> None:
        if transpose and not self._types[name].is_trans:
            raise BadArgument(f"To transpose {name}, its MatmulType needs `is_trans=True`.")
        self._given[name], self._tiles_left = (self._in_gm(name, tensor), transpose), None

    def set_bias(self, tensor: Tensor) -> None:
        """Add this row to every row of C. The tiling's `is_bias` must be 1."""
        self._require("set_bias", "enable_set_bias")
        bias = self._in_gm("The bias", tensor)
        allowed = BIAS_TYPES[ACCUMULATOR_OF[self._types["A"].dtype]]
        if bias.dtype not in allowed:
            listed = " or ".join(f"`{dtype}`" for dtype in allowed)
            raise BadArgument(f"The bias of this product must be {listed}, not `{bias.dtype}`.")
        self._bias = bias

    def disable_bias(self) -> None:
        """Add no bias from now on."""
        self._bias = None

    def set_quant_scalar(self, quant_scalar: int) -> None:
        """Scale all of C as it is written. The low 32 bits are those of a float32."""
        self._require("set_quant_scalar", "enable_quant_vector")
        self._scales = whole("`quant_scalar`", quant_scalar, -(2**63), 2**64 - 1)
        self._conversion = None

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """Like `set_quant_scalar`, with 64 bits for each column of C."""
        self._require("set_quant_vector", "enable_quant_vector")
        if not isinstance(quant_vector, GlobalTensor) or quant_vector.dtype is not dtypes.uint64:
            raise BadArgument("`quant_vector` must be a GlobalTensor of `uint64`.")
        self._scales, self._conversion = quant_vector[0], None

    def set_batch_num(self, batch_a: int, batch_b: int) -> None:
        """How many matrices A and B hold, for `iterate_batch` on a cube core."""
        self._batches = whole("`batch_a`", batch_a, 1), whole("`batch_b`", batch_b, 1)

    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        """Only switching this mode off is modelled."""
        if untyped(enable_hf32):
            raise NotModelled("Matmul's HF32 mode is not modelled.")

    def _check_tensor(self, name: str, tensor: Any) -> None:
        declared = self._types[name]
        if not isinstance(tensor, Tensor):
            raise NotModelled(f"{name} as a {type(tensor).__name__} is not modelled.")
        if tensor.dtype is not declared.dtype:
            message = f"{name} is `{tensor.dtype}`, but its MatmulType says `{declared.dtype}`."
            raise BadArgument(message)
        if isinstance(tensor, LocalTensor) and declared.position not in IN_UB:
            raise BadArgument(f"{name} is a LocalTensor, but its MatmulType says GM.")

    def _in_gm(self, name: str, tensor: Tensor) -> GlobalTensor:
        """One of the matrices, where a cube core can reach it."""
        if type(tensor) is GlobalTensor and tensor.dtype is self._types[name].dtype:
            return tensor[0]
        self._check_tensor(name, tensor)
        raise BadArgument(f"{name} must be in GM, since a cube core cannot reach UB.")

    def _job(self, chip: Chip, pitches: tuple[int, int] | None = None) -> Job:
        """The product as it is set now. `pitches` overrides those of A and B."""
        if len(self._given) < 2 or not all(self._single):
            message = "Matmul needs both operands, and a shape with no 0 in it."
            raise BadArgument(message, "Call `init`, `set_tensor_a` and `set_tensor_b`.")
        self._cutting = self._cutting or _checked_cutting(
            chip, self._tiling, self._config, self._types["A"].dtype
        )
        (a, a_is_transposed), (b, b_is_transposed) = self._given["A"], self._given["B"]
        org_m, org_n, org_ka, org_kb, _ = self._org
        a_pitch, b_pitch = pitches or (
            org_m if a_is_transposed else org_ka,
            org_kb if b_is_transposed else org_n,
        )
        if not (a_pitch and b_pitch and (pitches or self._org[-1])):
            message = "Matmul does not know the whole matrices' sizes, which give their pitches."
            raise BadArgument(message, "Call `set_org_shape`, or `init` with a tiling.")
        if self._bias is not None and not self._tiling["is_bias"]:
            message = "`set_bias` was called, but the tiling's `is_bias` is 0."
            raise BadArgument(message, "Enable the bias in the host's tiling.")
        left = self._operand("A", a, a_pitch, not a_is_transposed, org_m, org_ka)
        right = self._operand("B", b, b_pitch, b_is_transposed, org_n, org_kb)
        scales = 0 if self._scales is None else self._scales
        if self._conversion is None:
            self._conversion = self._mode()
        return Job(left, right, *self._single, self._cutting, self._bias, self._conversion, scales)

    def _operand(
        self, name: str, tensor: GlobalTensor, pitch: int, k_is_last: bool, outer: int, k: int
    ) -> Operand:
        if self._types[name].format:  # NZ
            rows = round_up(outer if k_is_last else k, FRACTAL_ROWS)
            return Operand(tensor, pitch, k_is_last, rows)
        if pitch > MOST_PITCH and not self._config.intrinsics_check:
            raise BadArgument(
                f"The rows of {name} are {pitch:,} elements apart, and one copy takes at most "
                f"{MOST_PITCH:,}.",
                "Give the Matmul a config with `intrinsics_check=True`.",
            )
        return Operand(tensor, pitch, k_is_last)

    def _mode(self) -> QuantModes:
        source, target = ACCUMULATOR_OF[self._types["A"].dtype], self._types["C"].dtype
        is_scaled = self._scales is not None
        mode = _MODE_OF.get((source, target, is_scaled, isinstance(self._scales, GlobalTensor)))
        if mode is None:
            message = f"A sum in `{source}` becomes `{target}` only "
            if is_scaled:
                raise BadArgument(message + "without a scale, and one is set.")
            remedy = "Call `set_quant_scalar` or `set_quant_vector`."
            raise BadArgument(message + "with a scale.", remedy)
        return mode


def _sizes(m: int, n: int, k: int) -> tuple[int, int, int]:
    return whole("A size", m), whole("A size", n), whole("A size", k)


def _check_types(types: dict[str, MatmulType]) -> None:
    for name, kind in types.items():
        if not isinstance(kind, MatmulType):
            raise BadArgument(f"{name} needs a MatmulType, not {kind!r}.")
        if kind.position not in (TPosition.GM, *IN_UB):
            raise NotModelled(f"A Matmul with a matrix at {kind.position.name} is not modelled.")
        if kind.format != CubeFormat.ND and (name not in ("A", "B") or kind.layout):
            raise NotModelled("A Matmul whose C, bias or batch has the format NZ is not modelled.")
    a, b, c = (types[name].dtype for name in "ABC")
    if a not in ACCUMULATOR_OF or b is not a:
        listed = ", ".join(map(str, ACCUMULATOR_OF))
        raise NotModelled(f"Matmul is modelled for A and B of one type, out of {listed}.")
    if not any(key[:2] == (ACCUMULATOR_OF[a], c) for key in _MODE_OF):
        raise BadArgument(f"A product of `{a}` matrices cannot be written as `{c}`.")


def _base_tile(tiling: dict[str, int], config: MatmulConfig, dtype: DataType) -> list[int]:
    base = []
    for axis, default in zip("mnk", (128, 256, 128 // dtype.itemsize), strict=True):
        given, fixed = tiling[f"base_{axis}"], getattr(config, f"basic_{axis}")
        if given and fixed and given != fixed:
            message = f"The tiling's `base_{axis}` is {given}, but the config fixes it at {fixed}."
            raise BadArgument(message)
        base.append(given or fixed or default)
    return base


def _checked_cutting(
    chip: Chip, tiling: dict[str, int], config: MatmulConfig, dtype: DataType
) -> Cutting:
    (m, n, k), size = _base_tile(tiling, config, dtype), dtype.itemsize
    k_unit = min(FRACTAL_ROWS, BLOCK_BYTES // size)
    if min(m, n, k) <= 0 or m % FRACTAL_ROWS or n % FRACTAL_ROWS or k % k_unit:
        raise BadArgument(f"The base tile {m, n, k} must be multiples of {FRACTAL_ROWS}.")
    for memory, needed in {
        "L0A": m * k * size * (tiling["db_l0a"] or 2),
        "L0B": k * n * size * (tiling["db_l0b"] or 2),
        "L0C": m * n * 4 * (tiling["db_l0c"] or 1),
        "L1": (m * tiling["depth_a1"] + n * tiling["depth_b1"]) * k * size,
        "BT": n * 4 if tiling["is_bias"] else 0,
    }.items():
        if needed > (capacity := chip.memories[memory]):
            message = f"A base tile of {m} x {n} x {k} needs {needed:,} bytes of {memory}, "
            raise Fault(Kind.BUFFER_OVERFLOW, message + f"which holds {capacity:,}.")
    order = whole("`iterate_order`", tiling["iterate_order"], 0, 1)

    # Ours always has two slots in L0, so a base tile that fills L0 is multiplied in two parts.
    side = SQUARE_SIDE[size]
    column_bytes = round_up(m, side) * size, round_up(n, side) * size
    fits_l0 = min(chip.l0a_bytes // column_bytes[0], chip.l0b_bytes // column_bytes[1]) // 2
    if fits_l0 < side:
        raise NotModelled(f"A base tile as narrow as {m} x {n} is not modelled.")
    part = max(side, round_down(min(k, fits_l0), side))
    parts = chip.l1_bytes // 2 // max(chip.l0a_bytes, chip.l0b_bytes)
    if asked := max(tiling["step_k_a"], tiling["step_k_b"]):
        parts = max(1, min(asked * k, chip.l1_bytes // 4 // max(column_bytes)) // part)
    return Cutting(m, n, parts * part, part, goes_down_first=order == 0)
