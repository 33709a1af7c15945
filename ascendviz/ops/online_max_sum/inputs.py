"""What the operator takes, and example inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from ascendviz.model.global_memory import Placeholder
from ascendviz.ops.arguments import Tensor, check_tensors, float_type, switch, whole_number
from ascendviz.ops.examples import check_example_size, normal_noise, preset

MOST_K = 65_534  # upstream's limit
MOST_IDS = 2**24  # the kernel compares ids in float32, which is exact up to here


@dataclass
class Inputs:
    """The arguments of `reference`. Making one checks them."""

    x: Tensor
    weight: Tensor
    target: Tensor
    start: int
    end: int
    return_logits: bool = False

    def __post_init__(self) -> None:
        x, weight, target = self.x, self.weight, self.target
        check_tensors(x=x, weight=weight, target=target)
        if len(x.shape) != 2 or weight.shape[1:] != x.shape[1:] or target.shape != x.shape[:1]:
            raise ValueError(
                f"x, weight and target must be (m, k), (n, k) and (m,), not {x.shape}, "
                f"{weight.shape} and {target.shape}."
            )
        if str(x.dtype) not in ("float16", "bfloat16") or weight.dtype != x.dtype:
            raise ValueError(
                f"x and weight must be both float16 or both bfloat16, not {x.dtype} and "
                f"{weight.dtype}."
            )
        id_type(target.dtype)
        self.m, self.k, self.n = checked_sizes(x.shape[0], x.shape[1], weight.shape[0])
        self.start, self.end = checked_ids(self.start, self.end, self.n)
        self.return_logits = bool(switch("return_logits", self.return_logits))


def checked_sizes(m: int, k: int, n: int) -> tuple[int, int, int]:
    return whole_number("m", m, 0), whole_number("k", k, 0, MOST_K), whole_number("n", n, 1)


def checked_ids(start: int, end: int, n: int) -> tuple[int, int]:
    """The range of ids of a shard of `n` words."""
    start = whole_number("start", start, 0, MOST_IDS)
    why = f"The shard has {n:,} words, and ids are exact in float32 up to {MOST_IDS:,}."
    return start, whole_number("end", end, start, min(start + n, MOST_IDS), why)


def id_type(dtype: npt.DTypeLike) -> np.dtype[Any]:
    for known in (np.dtype(np.int32), np.dtype(np.int64)):
        if dtype == (known.name if isinstance(dtype, str) else known):
            return known
    raise ValueError(f"target must be int32 or int64, not {dtype}.")


def example(
    name: str = "awkward", seed: int = 0, values: bool = True, **changes: Any
) -> dict[str, Any]:
    """Random inputs for a preset (tiny, awkward or production), or placeholders if not `values`.

    `changes` may set m, k, n, dtype, target_dtype, return_logits, and `shard`: which of the
    vocabulary's equal shards this is. The targets are drawn from it and from its neighbours.
    """
    shape = preset("online_max_sum", name, changes)
    m, k, n = checked_sizes(shape["m"], shape["k"], shape["n"])
    shard = whole_number("shard", shape["shard"], 0)
    dtype = float_type("dtype", shape["dtype"])
    x, weight = Placeholder((m, k), dtype), Placeholder((n, k), dtype)
    target = Placeholder(m, id_type(shape["target_dtype"]))
    case = {
        "x": x,
        "weight": weight,
        "target": target,
        "start": shard * n,
        "end": (shard + 1) * n,
        "return_logits": shape["return_logits"],
    }
    Inputs(**case)
    if switch("values", values):
        check_example_size(x, weight, target)
        random = np.random.default_rng(seed)
        case["x"] = normal_noise(random, x)
        case["weight"] = normal_noise(random, weight, 4 / max(k, 1) ** 0.5)  # logits of about ±4
        ids = random.integers(max(shard - 1, 0) * n, (shard + 2) * n, m)
        case["target"] = ids.astype(target.dtype)
    return case
