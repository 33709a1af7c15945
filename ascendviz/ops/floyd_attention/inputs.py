"""What the operator takes, and example inputs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascendviz.model.global_memory import Placeholder
from ascendviz.ops.arguments import Tensor, check_tensors, float_type, real_number, whole_number
from ascendviz.ops.examples import check_example_size, normal_noise, preset

DEPTHS = 32, 64, 128


class Sizes(NamedTuple):
    """Upstream's B, H, N, M, K and D. `n` counts i, `m` counts k, and `pivots` counts j."""

    batch: int
    heads: int
    n: int
    m: int
    pivots: int
    depth: int

    def checked(self) -> "Sizes":
        """These sizes, if they keep upstream's rules. Unlike upstream, we allow K = 0."""
        sizes = Sizes(
            batch=whole_number("batch (B)", self.batch, 1),
            heads=whole_number("heads (H)", self.heads, 1),
            n=_multiple("n (N)", self.n, of=16, least=16),
            m=_multiple("m (M)", self.m, of=128, least=128),
            pivots=_multiple("pivots (K)", self.pivots, of=128, least=0),
            depth=whole_number("depth (D)", self.depth, 1),
        )
        if sizes.depth not in DEPTHS:
            raise ValueError(f"depth (D) must be 32, 64 or 128, not {sizes.depth}.")
        return sizes

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each input but the mask."""
        b, h, n, m, pivots, d = self
        ik, ij, jk = (b, h, n, m, d), (b, h, n, pivots, d), (b, h, pivots, m, d)
        return {"query": ik, "key_1": ij, "value_1": ij, "key_2": jk, "value_2": jk}

    @property
    def mask_shape(self) -> tuple[int, ...]:
        """The shape of `atten_mask`. All heads share it, and so do all k."""
        return self.batch, 1, self.n, 1, self.pivots


def _multiple(name: str, size: int, of: int, least: int) -> int:
    size = whole_number(name, size, 0)
    if size < least or size % of:
        raise ValueError(f"{name} must be a multiple of {of}, from {least}, not {size}.")
    return size


@dataclass
class Inputs:
    """The arguments of `reference`. Making one checks them."""

    query: Tensor
    key_1: Tensor
    value_1: Tensor
    key_2: Tensor
    value_2: Tensor
    atten_mask: Tensor | None = None
    scale_value: float = 1.0

    def __post_init__(self) -> None:
        query, key_1 = self.query, self.key_1
        check_tensors(query=query, key_1=key_1)
        if len(query.shape) != 5 or len(key_1.shape) != 5:
            raise ValueError(
                f"query and key_1 must have 5 axes, not {query.shape} and {key_1.shape}."
            )
        dtype = float_type("The inputs", query.dtype)
        batch, heads, n, m, depth = query.shape
        self.sizes = Sizes(batch, heads, n, m, key_1.shape[3], depth).checked()
        for name, shape in self.sizes.shapes().items():
            self._check(name, shape, [dtype.name])
        if self.atten_mask is not None:
            self._check("atten_mask", self.sizes.mask_shape, ["bool", "uint8"])
        self.scale_value = real_number("scale_value", self.scale_value)

    def _check(self, name: str, shape: tuple[int, ...], types: list[str]) -> None:
        tensor = getattr(self, name)
        check_tensors(**{name: tensor})
        if tensor.shape != shape or str(tensor.dtype) not in types:
            raise ValueError(
                f"With (B, H, N, M, K, D) = {tuple(self.sizes)}, {name} must be "
                f"{' or '.join(types)} of shape {shape}, not {tensor.dtype} of "
                f"shape {tensor.shape}."
            )


def sizes_of(name: str, **changes: Any) -> Sizes:
    """The sizes of a preset, without making its inputs."""
    settings = preset("floyd_attention", name, changes)
    return Sizes(*(settings[field] for field in Sizes._fields)).checked()


def example(name: str = "awkward", seed: int = 0, **changes: Any) -> dict[str, Any]:
    """Random inputs for a preset: tiny, awkward or production.

    `changes` may set the fields of `Sizes`, dtype, and masked: the share of pivots left out, or
    False for no mask. A mask leaves the last i no pivot at all, as it would a padding node.
    """
    settings, sizes = preset("floyd_attention", name, changes), sizes_of(name, **changes)
    dtype, masked = float_type("dtype", settings["dtype"]), settings["masked"]
    if masked is not False and not 0 <= real_number("masked", masked) <= 1:
        raise ValueError(f"masked must be False, or from 0 to 1, not {masked!r}.")
    wanted = {key: Placeholder(shape, dtype) for key, shape in sizes.shapes().items()}
    check_example_size(*wanted.values())

    random = np.random.default_rng(seed)
    case: dict[str, Any] = {key: normal_noise(random, like) for key, like in wanted.items()}
    if masked is not False:
        case["atten_mask"] = random.random(sizes.mask_shape) < masked
        case["atten_mask"][:, :, -1] = True
    return case | {"scale_value": sizes.depth**-0.5}
