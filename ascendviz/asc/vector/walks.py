"""Where the lanes of a vector instruction fall in memory.

An instruction is a number of *repeats*, each of which handles a row of *lanes*. A *mask* says which
lanes are on. Each operand has two strides: from one 32-byte block of a repeat to the next, and from
one repeat to the next. Here are three lanes of float32, in two repeats 64 bytes apart:

>>> walk = Walk(itemsize=4, lanes=64, mask=0b111, repeats=2, block_stride=1, repeat_bytes=64)
>>> elements(walk)
array([ 0,  1,  2, 16, 17, 18])
>>> footprints(walk)
(Footprint(offset=0, length=12, pitch=64, rows=2),)

A walk starts from 0 wherever its tensor lies, so all cores share what is worked out about it.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.chip import BLOCK_BYTES
from ascendviz.model.footprint import Footprint


class Walk(NamedTuple):
    """One operand's way through memory."""

    itemsize: int
    lanes: int
    mask: int  # bit i is lane i
    repeats: int
    block_stride: int
    repeat_bytes: int
    total: int | None = None  # with a count, it stops after this many elements

    @property
    def is_one_run(self) -> bool:
        """Whether it has a count and no gaps. Only counter mode has both a count and strides."""
        if self.total is None or self.block_stride != 1 or self.mask & (self.mask + 1):
            return False
        return self.total <= self.lanes or self.repeat_bytes == self.lanes * self.itemsize


def lanes_on(mask: int) -> Array:
    """The numbers of the bits that are set."""
    bits = np.unpackbits(np.frombuffer(mask.to_bytes(32, "little"), np.uint8), bitorder="little")
    return bits.nonzero()[0]


@lru_cache(512)
def elements(walk: Walk) -> Array:
    """The element under each lane that is on, repeat by repeat."""
    per_block = BLOCK_BYTES // walk.itemsize
    block, within = np.divmod(lanes_on(walk.mask), per_block)
    starts = np.arange(walk.repeats) * (walk.repeat_bytes // walk.itemsize)
    grid: Array = starts[:, None] + (block * walk.block_stride * per_block + within)
    return grid.ravel()[: walk.total]


def repeat_numbers(walk: Walk) -> Array:
    """The repeat that reaches each of `elements`."""
    return np.arange(walk.repeats).repeat(walk.mask.bit_count())[: walk.total]


@lru_cache(8192)
def footprints(walk: Walk) -> tuple[Footprint, ...]:
    """Exactly the bytes under the lanes that are on."""
    if walk.total is not None and walk.is_one_run:
        return (Footprint(0, walk.total * walk.itemsize),) if walk.total else ()
    if walk.total is not None:
        repeats, rest = divmod(walk.total, walk.mask.bit_count())
        last = cover(elements(walk)[walk.total - rest :], walk.itemsize)
        return footprints(walk._replace(repeats=repeats, total=None)) + last
    everything = cover(elements(walk), walk.itemsize)
    first = runs(elements(walk._replace(repeats=1)), walk.itemsize)
    if len(everything) <= len(first):
        return everything
    return tuple(run._replace(pitch=walk.repeat_bytes, rows=walk.repeats) for run in first)


def runs(chosen: Array, itemsize: int) -> list[Footprint]:
    """The unbroken runs of bytes that hold the `chosen` elements."""
    at = np.sort(chosen) * itemsize
    starts = at[np.diff(at, prepend=-np.inf) > itemsize].tolist()
    lasts = at[np.diff(at, append=np.inf) > itemsize].tolist()
    return [Footprint(a, b + itemsize - a) for a, b in zip(starts, lasts, strict=True)]


def cover(chosen: Array, itemsize: int) -> tuple[Footprint, ...]:
    """The same bytes, as one footprint if the runs are alike and evenly spaced."""
    found = runs(chosen, itemsize)
    steps = {(b.offset - a.offset, b.length - a.length) for a, b in pairwise(found)}
    if len(steps) == 1 and found[0].length == found[1].length:
        return (found[0]._replace(pitch=found[1].offset - found[0].offset, rows=len(found)),)
    return tuple(found)


@lru_cache(8192)
def overtakes(dst: Walk, src: Walk, distance: int) -> bool:
    """Whether a repeat writes what a later one reads, if `dst` starts `distance` bytes later."""
    unit = int(np.gcd.reduce([dst.itemsize, src.itemsize, distance]))
    written, read = (
        (elements(walk)[:, None] * walk.itemsize + np.arange(0, walk.itemsize, unit) + start)
        // unit
        for walk, start in ((dst, max(distance, 0)), (src, max(-distance, 0)))
    )
    first_write = np.full(max(written.max(), read.max()) + 1, dst.repeats)
    np.minimum.at(first_write, written.ravel(), repeat_numbers(dst).repeat(written.shape[1]))
    return bool((first_write[read] < repeat_numbers(src)[:, None]).any())


@lru_cache(8192)
def overlaps_partly(dst: Walk, src: Walk, distance: int) -> bool:
    """Whether in some repeat two walks of one type share an element, but not lane for lane.

    >>> row = Walk(4, lanes=64, mask=2**64 - 1, repeats=1, block_stride=1, repeat_bytes=256)
    >>> [overlaps_partly(row, row, distance) for distance in (0, 32, 256)]
    [False, True, False]
    """
    repeat = repeat_numbers(dst)
    written, read = elements(dst) + distance // dst.itemsize, elements(src)
    span = 2 * (abs(distance) + int(max(written.max(), read.max())) + 1)  # keeps repeats apart
    shares = np.isin(repeat * span + written, repeat * span + read)
    return bool(np.intersect1d(repeat[shares], repeat[written != read]).size)
