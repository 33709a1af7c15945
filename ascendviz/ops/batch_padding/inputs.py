"""What the operator takes, and example inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz import layouts
from ascendviz.layouts import Pair
from ascendviz.model.global_memory import Placeholder
from ascendviz.ops.arguments import Tensor, check_tensors, whole_number, word
from ascendviz.ops.examples import check_example_size, preset

JUNK = 10_000  # what an example's slots hold outside their valid corners


@dataclass
class Inputs:
    """The arguments of `reference`. Making one checks them."""

    slots: Tensor
    shapes: npt.ArrayLike
    layout: str
    tile: Pair
    is_padding: npt.ArrayLike | None = None

    def __post_init__(self) -> None:
        slots = self.slots
        check_tensors(slots=slots)
        if len(slots.shape) != 3 or slots.dtype != np.float16:
            raise ValueError(
                f"slots must be float16 of shape (batch, M, N), not {slots.dtype} of {slots.shape}."
            )
        self.slot = checked_pair("A slot", slots.shape[1:])
        self.tile = checked_pair("tile", self.tile)
        self.layout = word("layout", self.layout)
        layouts.canonical(self.layout)  # refuses an unknown name

        #: The valid rows and columns of each matrix that is not skipped.
        self.chosen: dict[int, Pair] = {}
        for matrix, (m, n), is_chosen in zip(
            range(slots.shape[0]), self._checked_shapes(), self._checked_switches(), strict=True
        ):
            if not is_chosen:
                continue
            if not (0 <= m <= self.slot[0] and 0 <= n <= self.slot[1]):
                raise ValueError(
                    f"Matrix {matrix} is {m} x {n}, which does not fit a slot of {self.slot}."
                )
            self.chosen[matrix] = m, n

    def _checked_shapes(self) -> list[Pair]:
        shapes = np.asarray(self.shapes) if np.size(self.shapes) else np.empty((0, 2), int)
        wanted = self.slots.shape[0], 2
        if shapes.shape != wanted or shapes.dtype.kind not in "iu":
            raise ValueError(
                f"shapes must be whole numbers of shape {wanted}, not {shapes.dtype} of "
                f"{shapes.shape}."
            )
        return list(shapes.tolist())

    def _checked_switches(self) -> list[bool]:
        batch = self.slots.shape[0]
        given = np.ones(batch) if self.is_padding is None else np.asarray(self.is_padding)
        if given.shape != (batch,) or given.dtype.kind not in "biuf":
            raise ValueError(
                f"is_padding must be {batch} numbers, not {given.dtype} of {given.shape}."
            )
        if len(fractions := given[given != np.floor(given.astype(float))]):
            raise ValueError(f"is_padding must hold whole numbers, not {fractions[0]}.")
        return list(given != 0)


def checked_pair(name: str, pair: npt.ArrayLike) -> Pair:
    array = np.asarray(pair)
    if array.shape != (2,) or array.dtype.kind not in "iu" or array.min() < 1:
        raise ValueError(f"{name} must be (rows, columns), each at least 1, not {pair!r}.")
    return int(array[0]), int(array[1])


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production.

    `changes` may set slot, tile, layout, shapes (a list, or how many to draw at random) and
    is_padding. With new shapes, no matrix is skipped unless is_padding says so.
    """
    case, random = preset("batch_padding", name, changes), np.random.default_rng(seed)
    slot = checked_pair("A slot", case.pop("slot"))
    is_list = np.ndim(case["shapes"]) > 0
    batch = len(case["shapes"]) if is_list else whole_number("shapes", case["shapes"], 0)
    check_example_size(Placeholder((batch, *slot), np.float16))
    if not is_list:
        case["shapes"] = random.integers(1, slot, (batch, 2), endpoint=True).tolist()
    if changes.get("shapes") is not None:
        case["is_padding"] = changes.get("is_padding")

    slots = np.full((batch, *slot), JUNK, np.float16)
    inputs = Inputs(slots, **case)
    for matrix, (m, n) in inputs.chosen.items():
        slots[matrix, :m, :n] = random.standard_normal((m, n), np.float32)
    return case | {"slots": slots, "tile": inputs.tile}
