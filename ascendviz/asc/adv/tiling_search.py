"""Choosing a Matmul tiling: one core's part of C, and the base tile. It is not Huawei's method.

The part is the smallest that the cores allow. The base tile is the largest that fits, and if it
can it divides the part, since many kernels handle no tail.
"""

import math
from dataclasses import dataclass, field
from itertools import product

from ascendviz.asc.adv.operands import SQUARE_SIDE
from ascendviz.chip import FRACTAL_ROWS, Chip
from ascendviz.tiling import ceil_div, round_down, round_up

FREE = -1
Sizes = tuple[int, int, int]  # along M, N and K
LONGEST_SIDE = 256  # of a base tile that is left free
SUM_BYTES = 4
TILES_IN_UB = 3  # a kernel that takes C into UB needs room for two tiles, and for its own work


class NoTiling(Exception):
    """No tiling meets the wishes. The message says why."""


@dataclass
class Wishes:
    """What the host has asked for."""

    chip: Chip
    cores: int = 1
    itemsize: int = 2  # of A and B
    c_itemsize_in_ub: int = 0  # 0 if C goes to GM
    has_bias: bool = False
    room: dict[str, int] = field(default_factory=dict)  # where it is less than the chip has
    single: Sizes = FREE, FREE, FREE
    least_single: Sizes = FREE, FREE, FREE
    most_single: Sizes = FREE, FREE, FREE
    alignment: Sizes = FREE, FREE, FREE
    base: Sizes = FREE, FREE, FREE
    least_base: Sizes = FREE, FREE, FREE
    most_base: Sizes = FREE, FREE, FREE


def search(shape: Sizes, wishes: Wishes, is_batch: bool) -> dict[str, int]:
    """The chosen fields of a `TCubeTiling`."""
    if min(shape) < 1 or wishes.cores < 1:
        raise NoTiling(f"The shape is {shape}, on {wishes.cores} cores; all must be at least 1.")
    single_m, single_n = _part(shape, wishes, 1 if is_batch else wishes.cores)
    single_k = wishes.single[2] if wishes.single[2] > 0 else shape[2]
    if not _is_within(single_k, wishes.least_single[2], wishes.most_single[2]):
        raise NoTiling(f"K is {single_k}, outside the range for one core, and it is never split.")
    room = wishes.chip.memories | wishes.room
    if wishes.has_bias:
        room["L1"] -= wishes.chip.bt_bytes  # the bias passes through it
    m, n, k = _base_tile((single_m, single_n, single_k), wishes, room)
    k_bytes = k * wishes.itemsize
    step_k = max(1, min(ceil_div(single_k, k), room["L1"] // 4 // (max(m, n) * k_bytes)))
    depth = step_k * (2 if 2 * (m + n) * k_bytes * step_k <= room["L1"] else 1)
    return {
        "used_core_num": math.prod(map(ceil_div, shape, (single_m, single_n, single_k))),
        "single_core_m": single_m,
        "single_core_n": single_n,
        "single_core_k": single_k,
        "base_m": m,
        "base_n": n,
        "base_k": k,
        "depth_a1": depth,
        "depth_b1": depth,
        "step_m": 1,
        "step_n": 1,
        "step_k_a": step_k,
        "step_k_b": step_k,
        "is_bias": int(wishes.has_bias),
        "db_l0a": 2 if 2 * m * k_bytes <= room["L0A"] else 1,
        "db_l0b": 2 if 2 * n * k_bytes <= room["L0B"] else 1,
        "db_l0c": 2 if 2 * m * n * SUM_BYTES <= room["L0C"] else 1,
        "share_l1_size": (m + n) * k_bytes * depth,
        "share_l0c_size": m * n * SUM_BYTES,
        "batch_m": 1,
        "batch_n": 1,
        "single_batch_m": 1,
        "single_batch_n": 1,
    }


def _is_within(size: int, least: int, most: int) -> bool:
    return least <= size and (most <= 0 or size <= most)


def _part(shape: Sizes, wishes: Wishes, cores: int) -> tuple[int, int]:
    def choices(axis: int) -> set[int]:
        size = shape[axis]
        if wishes.single[axis] > 0:
            return {wishes.single[axis]}
        unit = math.lcm(FRACTAL_ROWS, max(wishes.base[axis], 1), max(wishes.alignment[axis], 1))
        shares = (ceil_div(size, count) for count in range(1, cores + 1))
        least, most = wishes.least_single[axis], wishes.most_single[axis]
        sides = {min(size, round_up(max(share, least), unit)) for share in shares}
        return {side for side in sides if _is_within(side, min(least, size), most)}

    def cost(part: tuple[int, int]) -> tuple[int, bool, int, int]:
        """Less work, then no tail, then less to load, then longer rows."""
        m, n = part
        return m * n, bool(shape[0] % m or shape[1] % n), m + n, -n

    parts = [
        (m, n)
        for m, n in product(choices(0), choices(1))
        if ceil_div(shape[0], m) * ceil_div(shape[1], n) <= cores
    ]
    if not parts:
        raise NoTiling(f"{cores} parts of the allowed sizes cannot cover {shape[0]} x {shape[1]}.")
    return min(parts, key=cost)


def _base_tile(part: Sizes, wishes: Wishes, room: dict[str, int]) -> Sizes:
    unit = SQUARE_SIDE[wishes.itemsize]

    def choices(axis: int) -> list[int]:
        if (fixed := wishes.base[axis]) > 0:
            return [fixed] if fixed % FRACTAL_ROWS == 0 else []
        least, most = wishes.least_base[axis], wishes.most_base[axis]
        longest = max(min(round_up(part[axis], unit), LONGEST_SIDE), round_up(least, unit))
        return [side for side in range(unit, longest + 1, unit) if _is_within(side, least, most)]

    def deepest(m: int, n: int) -> int:
        """The best K for a tile: one with which L0 holds two, or else the least. 0 if none fits."""
        in_l0 = min(room["L0A"] // m, room["L0B"] // n) // wishes.itemsize
        in_l1 = room["L1"] // ((m + n) * wishes.itemsize)
        fitting = [k for k in depths if k <= min(in_l0, in_l1)]
        doubled = [k for k in fitting if k <= round_down(in_l0 // 2, FRACTAL_ROWS)]
        return max(doubled, default=min(fitting, default=0))

    def fits(m: int, n: int) -> bool:
        has_room_for_bias = not wishes.has_bias or n * SUM_BYTES <= room["BT"]
        return m * n * SUM_BYTES <= room["L0C"] and has_room_for_bias and deepest(m, n) > 0

    def merit(tile: tuple[int, int]) -> tuple[bool, float, int, int]:
        m, n = tile
        suits_ub = TILES_IN_UB * m * n * wishes.c_itemsize_in_ub <= room["UB"]
        tails = sum(round_up(part[axis], unit) % tile[axis] > 0 for axis in (0, 1))
        return suits_ub, m * n / 4**tails, -(m + n), n  # a tail is worth a quarter of the size

    depths = choices(2)
    tiles = [tile for tile in product(choices(0), choices(1)) if fits(*tile)]
    if not tiles:
        raise NoTiling(
            f"No base tile fits the chip's buffers. The fixed sides are {wishes.base}, where -1 is "
            f"free, and each must be a multiple of {FRACTAL_ROWS}."
        )
    m, n = max(tiles, key=merit)
    return m, n, deepest(m, n)
