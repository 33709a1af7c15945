"""Who wrote which elements of an array: the facts that the core map draws."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.footprint import union_length
from ascendviz.model.run import Run


class Spans(NamedTuple):
    """Ranges of elements of a flattened array, and the core that each belongs to."""

    start: Array
    end: Array
    core: Array

    @property
    def sizes(self) -> Array:
        sizes: Array = self.end - self.start
        return sizes

    @property
    def covered(self) -> int:
        """How many elements lie in at least one range."""
        return int(union_length(self.start, self.end))


@dataclass(frozen=True)
class Writes:
    """Every write of a run to one array. A write may reach outside it."""

    name: str
    shape: tuple[int, ...]
    spans: Spans
    by_cubes: bool  #: if so, cores are numbered from the first cube core

    @classmethod
    def of(cls, run: Run, array: object) -> "Writes":
        """`array` is one of the launch's arrays, or its name."""
        region = run.launch.memory.find(array)
        access, start, end = run.writes(array)
        core = access["core"]
        by_cubes = len(core) > 0 and core.min() in run.roster.cubes
        if by_cubes:
            core = core - run.roster.cubes.start
        return cls(region.name, region.array.shape or (1,), Spans(start, end, core), by_cubes)

    @property
    def size(self) -> int:
        """How many elements the array has."""
        return math.prod(self.shape)

    @property
    def count(self) -> int:
        return len(self.spans.start)

    @cached_property
    def longest(self) -> int:
        return int(self.spans.sizes.max(initial=0))

    @cached_property
    def writers(self) -> int:
        """How many cores wrote anything."""
        return len(np.unique(self.spans.core))

    @cached_property
    def missing(self) -> int:
        """How many elements no core wrote."""
        start, end, core = self.spans
        return self.size - Spans(start.clip(0, self.size), end.clip(0, self.size), core).covered

    @cached_property
    def outside(self) -> int:
        """How many elements were written before or after the array."""
        return self.spans.covered - (self.size - self.missing)

    def gaps(self) -> tuple[Array, Array]:
        """The starts and the ends of the ranges that no core wrote."""
        order = np.argsort(self.spans.start)
        written_to = np.maximum.accumulate(np.append(0, self.spans.end[order]))
        next_start = np.append(self.spans.start[order], self.size).clip(max=self.size)
        is_gap = written_to < next_start
        return written_to[is_gap], next_start[is_gap]

    @cached_property
    def clashes(self) -> Spans:
        """The ranges that two cores wrote. Each is listed twice, once for each core."""
        order = np.argsort(self.spans.start, kind="stable")
        start, end, core = (column[order] for column in self.spans)
        # Comparing all pairs would be slow. Each write is compared with one that starts before
        # it: the one that ends last.
        ends_last_so_far = end == np.maximum.accumulate(end)
        earlier = np.maximum.accumulate(np.where(ends_last_so_far, np.arange(self.count), 0))[:-1]
        later = np.arange(1, self.count)
        is_clash = (start[later] < end[earlier]) & (core[later] != core[earlier])
        earlier, later = earlier[is_clash], later[is_clash]
        return Spans(
            start=np.tile(start[later], 2),
            end=np.tile(np.minimum(end[later], end[earlier]), 2),
            core=np.append(core[later], core[earlier]),
        )
