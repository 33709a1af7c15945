"""The exercises of 11_block_select."""

from collections.abc import Callable
from itertools import product

import numpy as np

from ascendviz._support.types import Array
from ascendviz.asc.kernel import Kernel
from ascendviz.ops import block_select as op
from ascendviz.tiling import round_up
from ascendviz.workbook.exercises.grading import Wrong, exercise, expect_equal, try_kernel

MOST_COUNTS = 24  # three for every two bits of a 16-bit key
MOST_INSTRUCTIONS = 500  # enough for a loop over repeats, but not for one over elements


@exercise
def radix_threshold(answer: Callable[[Callable[[int], int], int], int]) -> str:
    random, asked = np.random.default_rng(0), list[int]()

    def at_least(key: int) -> int:
        asked.append(key)
        if len(asked) > MOST_COUNTS:
            raise Wrong(f"you ask for more than {MOST_COUNTS} counts. Three give two bits.")
        return int((keys >= key).sum())

    # Few ties, many ties, and all keys equal at each end of the range.
    ranges = [(0, 2**16), (40_000, 40_004), (0, 1), (65_535, 2**16)]
    for (low, high), k in product(ranges, (1, 37, 100)):
        keys = random.integers(low, high, 100)
        asked.clear()
        got, want = answer(at_least, k), np.sort(keys)[-k]
        if got != want:
            raise Wrong(
                f"of 100 radix keys from {low} to {high - 1}, number {k} is {want}, not {got}."
            )
    return f"right with and without ties, in at most {MOST_COUNTS} counts."


@exercise
def share_the_ties(answer: Callable[[list[int], int], list[int]]) -> str:
    for ties in ([3, 0, 4, 2], [5], [0, 0, 7], [1] * 48):
        owners = np.repeat(np.arange(len(ties)), ties)
        for places in range(1, sum(ties) + 1):
            want = np.bincount(owners[:places], minlength=len(ties)).tolist()
            got = answer(list(ties), places)
            if not np.array_equal(got, want):
                raise Wrong(f"with ties {ties} and {places} places, it is {want}, not {got}.")
    return "the same choice as a stable sort, on 1 to 48 cores."


@exercise
def no_empty_rows(answer: Callable[[Array, float], Array]) -> str:
    random = np.random.default_rng(0)
    for shape, sparsity in product([(6, 9), (12, 5), (1, 4)], (0.05, 0.2, 0.7)):
        probabilities = random.dirichlet(np.ones(shape[1]), shape[0]).astype(np.float16)
        want = op.select(probabilities, sparsity)
        want[np.arange(shape[0]), probabilities.argmax(axis=1)] = 1
        case, hint = f"on {shape} at {sparsity}", "Give each empty row its own best key block."
        expect_equal(case, "the mask", answer(probabilities, sparsity), want, hint)
    return "every query block has a key block, and nothing else has changed."


@exercise
def count_on_the_chip(answer: Kernel) -> str:
    random = np.random.default_rng(0)
    for length, cut in (64, 40_004), (100, 40_002), (1, 50_000), (4096, 40_007), (4001, 0):
        keys = np.full(round_up(length, 64), 65_535, np.float32)  # the padding passes every cut
        keys[:length] = random.integers(40_000, 40_010, length)  # so that many equal the cut
        want = np.array([(keys[:length] >= cut).sum()], np.float32)
        case = f"with length {length:,} and cut {cut:,}"
        run = try_kernel(case, answer, 1, [keys], want, length, float(cut))
        if len(run.events) > MOST_INSTRUCTIONS:
            raise Wrong(
                f"{case}, the count is right, but it takes {len(run.events):,} instructions, and "
                f"the limit is {MOST_INSTRUCTIONS}. Let V compare many radix keys at once."
            )
    return "right with ties and with padding, and no findings."
