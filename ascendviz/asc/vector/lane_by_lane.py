"""What all element-wise instructions share: ``dst = compute(sources)``, lane by lane."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.vector.lanes import Lanes
from ascendviz.asc.vector.walks import elements
from ascendviz.model.instruction import Work

Compute = Callable[..., object]  # like a NumPy ufunc: the inputs, then any scalar, then out=


def work_for(compute: Compute, dst: Lanes, sources: list[Lanes]) -> Work:
    """The quickest way that gives the chip's result."""
    if any(dst.overtakes(src) for src in sources):
        return partial(_repeat_by_repeat, compute, dst, sources)
    is_safe = all(dst.coincides(src) or not dst.meets(src) for src in sources)
    views = _views_of_one_shape([dst, *sources]) if is_safe and not dst.meets_itself else None
    if views is None:
        return partial(_on_copies, compute, dst, sources)
    own_views: dict[int, tuple[Array, list[Array]]] = {}  # for each core that has run it

    def in_place(row: int, scalar: Any) -> None:
        if row not in own_views:
            own_views[row] = views[0][row], [view[row] for view in views[1:]]
        out, inputs = own_views[row]
        if scalar is None:
            compute(*inputs, out=out)
        else:
            compute(*inputs, scalar, out=out)

    return in_place


def _views_of_one_shape(operands: list[Lanes]) -> list[Array] | None:
    for layout in ("grid", "by_block"):
        views = [getattr(operand, layout) for operand in operands]
        if all(view is not None and view.shape == views[0].shape for view in views):
            return views
    return None


def _on_copies(compute: Compute, dst: Lanes, sources: list[Lanes], row: int, scalar: Any) -> None:
    out, scalars = dst.get(row), [] if scalar is None else [scalar]
    compute(*[src.get(row) for src in sources], *scalars, out=out)
    dst.put(row, out)


def _repeat_by_repeat(
    compute: Compute, dst: Lanes, sources: list[Lanes], row: int, scalar: Any
) -> None:
    """A later repeat reads what an earlier one wrote, so their order shows in the result."""
    lanes_on, scalars = dst.walk.mask.bit_count(), [] if scalar is None else [scalar]
    for repeat in range(dst.walk.repeats):
        part = slice(repeat * lanes_on, (repeat + 1) * lanes_on)
        out, *inputs = (each.memory[row][elements(each.walk)[part]] for each in [dst, *sources])
        compute(*inputs, *scalars, out=out)
        dst.memory[row][elements(dst.walk)[part]] = out


def pass_marks(dst: Lanes, sources: list[Lanes], _: int, marks: Array) -> None:
    """A lane's result is a leftover if any of its sources is."""
    is_marked = np.logical_or.reduce([src.are_marked(marks) for src in sources])
    if dst.meets_itself:  # a running total keeps the mark of any of its repeats
        places = elements(dst.walk)
        is_marked = np.isin(places, places[is_marked])
    dst.mark(marks, is_marked)
