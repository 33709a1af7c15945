"""What a core knows about the other cores.

A *snapshot* is a clock for every core of the launch. Each cross-core wait makes one, and its
number is called an *epoch*. A pipe's clock ends in the epoch that it has reached.
"""

import numpy as np

from ascendviz._support.types import Array
from ascendviz.model.record import EPOCH, NONE


class Snapshots:
    """All the snapshots of a launch. Epoch 0 knows nothing.

    Most waits learn of only one or two cores, so a snapshot holds the number of each clock, and
    shares the clocks that have not changed.
    """

    def __init__(self, cores: int) -> None:
        self._clocks = np.full((1, EPOCH + 1), NONE, np.int32)
        self._clock_numbers = np.zeros((1, cores), np.int32)  # by epoch and core
        self._clock_count = self._epoch_count = 1

    def __getitem__(self, epoch: int) -> Array:
        """A new table with a row for each core."""
        snapshot: Array = self._clocks.take(self._clock_numbers[epoch], axis=0)
        return snapshot

    def add(self, snapshot: Array, since: int) -> int:
        """Keep a snapshot that has grown from that of epoch `since`. Returns its epoch."""
        changed = np.flatnonzero((snapshot != self[since]).any(axis=1))
        first, epoch = self._clock_count, self._epoch_count
        self._clock_count += len(changed)
        self._epoch_count += 1
        self._clocks = _with_room(self._clocks, self._clock_count)
        self._clock_numbers = _with_room(self._clock_numbers, self._epoch_count)
        self._clocks[first : self._clock_count] = snapshot[changed]
        self._clock_numbers[epoch] = self._clock_numbers[since]
        self._clock_numbers[epoch, changed] = np.arange(first, self._clock_count)
        return epoch

    def known(self, epoch: Array | int, core: Array | int, pipe: Array | int) -> Array:
        """The last event of a core's pipe that is certain to have finished, in an epoch."""
        events: Array = self._clocks[self._clock_numbers[epoch, core], pipe]
        return events


def _with_room(table: Array, rows: int) -> Array:
    if rows <= len(table):
        return table
    larger = np.empty((2 * rows, table.shape[1]), table.dtype)
    larger[: len(table)] = table
    return larger
