"""Bank conflicts: how many cycles UB needs to serve one repeat of a vector instruction.

UB is 16 groups of 3 banks. Block b is in group ``b % 16``, and each bank spans 64 KiB. In one cycle
a group gives one block and takes one, but a bank does not do both.
"""

from functools import lru_cache

import numpy as np

from ascendviz.asc.vector.walks import Walk, elements
from ascendviz.chip import BLOCK_BYTES, LIMITS

GROUPS, BANK_SPAN_BYTES = LIMITS.bank_groups, LIMITS.bank_bytes
Place = tuple[int, Walk]  # an operand's address and its walk


def cycles_per_repeat(dst: Place, sources: tuple[Place, ...]) -> float:
    """The mean over the first repeats, after which the pattern comes round again.

    >>> row = Walk(4, lanes=64, mask=2**64 - 1, repeats=4, block_stride=1, repeat_bytes=256)
    >>> [cycles_per_repeat((65536, row), ((0, row), (second, row))) for second in (1024, 1280)]
    [2.0, 1.0]
    """
    dst, *shortened = (
        (offset, walk._replace(repeats=min(walk.repeats, GROUPS), total=_short_total(walk)))
        for offset, walk in (dst, *sources)
    )
    return _mean_cycles(dst, tuple(shortened))


def _short_total(walk: Walk) -> int | None:
    """A count matters only if it ends within the first repeat."""
    return None if walk.total is None else min(walk.total, walk.lanes)


@lru_cache(8192)
def _mean_cycles(dst: Place, sources: tuple[Place, ...]) -> float:
    repeats = dst[1].repeats
    if not (repeats and dst[1].mask):
        return 1
    written, read = _blocks(dst, repeats), [_blocks(source, repeats) for source in sources]
    total = 0
    for repeat in range(repeats):
        reading = set().union(*(blocks[repeat] for blocks in read))
        cycles = max(_busiest_group(reading), _busiest_group(written[repeat]))
        if len(sources) > 1:  # a repeat is written while the next is read
            clash = _banks(reading) & _banks(written[repeat - 1])
            cycles = max(cycles, 1 + bool(repeat and clash))
        total += cycles
    return total / repeats


def _blocks(place: Place, repeats: int) -> list[set[int]]:
    offset, walk = place
    first = np.unique(elements(walk._replace(repeats=1)) * walk.itemsize // BLOCK_BYTES).tolist()
    starts = ((offset + repeat * walk.repeat_bytes) // BLOCK_BYTES for repeat in range(repeats))
    return [{start + block for block in first} for start in starts]


def _busiest_group(blocks: set[int]) -> int:
    groups = [block % GROUPS for block in blocks]
    return max(map(groups.count, groups), default=1)


def _banks(blocks: set[int]) -> set[tuple[int, int]]:
    return {(block % GROUPS, block * BLOCK_BYTES // BANK_SPAN_BYTES) for block in blocks}
