"""A clock says which work is certain to have finished. It has nothing to do with time.

Events are numbered in the order in which they ran. Each pipe has a clock, which holds one event
number for every pipe of its core: that pipe's work is done up to that event, before this pipe's
next instruction starts. A flag carries a clock from its set to its wait.

Here V learns that MTE2 has finished event 4:

>>> from ascendviz.model.record import MTE2
>>> at_the_set = advanced(first_clock(), MTE2, 4)
>>> merge(first_clock(), at_the_set)[MTE2]
4

Two instructions that touch the same bytes race, unless the later one's clock covers the earlier.
The last entry, at `EPOCH`, says how much is known about the other cores: see `cross_core`.
"""

from ascendviz.model.record import EPOCH, NONE

Clock = list[int]  # never changed in place, so that it can be shared


def first_clock() -> Clock:
    """The clock of a pipe that knows nothing yet."""
    return [NONE] * EPOCH + [0]


def advanced(clock: Clock, pipe: int, event: int) -> Clock:
    """`clock`, knowing also that `pipe` has finished everything up to `event`."""
    clock = clock.copy()
    clock[pipe] = event
    return clock


def merge(a: Clock, b: Clock) -> Clock:
    """All that either clock knows: the larger of each entry."""
    # Written out because every wait runs it, and a loop is three times slower.
    a0, a1, a2, a3, a4, a5, a6, a7 = a
    b0, b1, b2, b3, b4, b5, b6, b7 = b
    return [
        a0 if a0 > b0 else b0,
        a1 if a1 > b1 else b1,
        a2 if a2 > b2 else b2,
        a3 if a3 > b3 else b3,
        a4 if a4 > b4 else b4,
        a5 if a5 > b5 else b5,
        a6 if a6 > b6 else b6,
        a7 if a7 > b7 else b7,
    ]
