"""Where the matrices of a batch lie, for `iterate_batch` (IterateBatch.md)."""

from typing import NamedTuple

from ascendviz.asc.matmul_enums import LayoutMode
from ascendviz.model.findings import BadArgument, NotModelled


class Spacing(NamedTuple):
    """Elements from one row of a matrix to the next, and from one matrix to the next."""

    pitch: int
    stride: int


def spacing(
    name: str, layout: LayoutMode, tiling: dict[str, int], rows: int, columns: int
) -> Spacing:
    """For the matrix called "A", "B" or "C", which is stored as `rows` x `columns`."""
    if layout == LayoutMode.NONE:
        message = f"`iterate_batch` needs a layout in the MatmulType of {name}."
        raise BadArgument(message, "For matrices one after another, it is `asc.LayoutMode.NORMAL`.")
    has_groups = max(tiling["a_layout_info_g"], tiling["b_layout_info_g"]) > 1
    if has_groups and tiling["c_layout_info_g"] == 1:
        raise NotModelled("A batch whose products are summed along G is not modelled.")
    if layout in (LayoutMode.NORMAL, LayoutMode.BNGS1S2):
        return Spacing(columns, rows * columns)
    axes = "b", "n", "g", "s2" if name == "C" else "d"
    batch, heads, groups, width = (tiling[f"{name.lower()}_layout_info_{axis}"] for axis in axes)
    pitch = heads * groups * width * (batch if layout == LayoutMode.SBNGD else 1)
    if pitch <= 0:
        raise BadArgument(
            f"The layout of {name} is {layout.name}, and the tiling does not give its axes.",
            f"Call `set_{name.lower()}_layout` in the host's tiling.",
        )
    return Spacing(pitch, width)


def pairs(batch_a: int, batch_b: int) -> list[tuple[int, int]]:
    """Which matrix of A and of B each product takes. The smaller batch is broadcast."""
    count = max(batch_a, batch_b)
    if not batch_a * batch_b or count % min(batch_a, batch_b):
        raise BadArgument(
            f"The batches have {batch_a} and {batch_b} matrices. One number must divide the other.",
            "On a cube core, call `set_batch_num` first.",
        )
    return [(index * batch_a // count, index * batch_b // count) for index in range(count)]
