"""The arithmetic on footprints, against sets of bytes."""

import itertools
import random

import numpy as np
from twin import byte_set

from ascendviz.chip import load_chip
from ascendviz.model.footprint import Footprint
from ascendviz.model.global_memory import GlobalMemory
from ascendviz.model.pieces import Cells
from ascendviz.model.record import ACCESS
from ascendviz.model.timing import traffic

SMALL = [Footprint(*each) for each in itertools.product(range(7), (1, 2, 4), (0, 1, 3, 5), (1, 3))]


def test_overlaps_agrees_with_sets_of_bytes():
    for one, two in itertools.product(SMALL, SMALL):
        assert one.overlaps(two) == bool(byte_set(*one) & byte_set(*two)), (one, two)


def test_the_cells_of_an_access_are_exactly_its_bytes():
    (region,) = regions = GlobalMemory({"x": np.zeros(32, np.uint8)}).regions
    for seed in range(100):
        footprints = random.Random(seed).choices(SMALL, k=5)
        accesses = np.zeros(len(footprints), ACCESS)
        accesses["event"] = range(len(footprints))
        for name, column in zip(Footprint._fields, np.transpose(footprints), strict=True):
            accesses[name] = column
        cells = Cells(accesses, regions)
        for number, footprint in enumerate(footprints):
            starts = np.unique(cells.pieces(accesses["event"] == number).start)
            assert cells.runs(starts) == footprint.runs(region.address)
            assert cells.sizes(starts).sum() == byte_set(*footprint).bit_count()


def test_a_read_takes_from_hbm_exactly_the_bytes_that_are_new():
    regions = GlobalMemory({"x": np.zeros(96, np.uint8)}).regions
    for seed in range(200):
        choose = random.Random(seed)
        footprints = [each.moved(choose.randrange(90)) for each in choose.choices(SMALL, k=6)]
        accesses = np.zeros(len(footprints), ACCESS)
        for name, column in zip(Footprint._fields, np.transpose(footprints), strict=True):
            accesses[name] = column
        unseen, expected = 2**96 - 1, []
        for footprint in footprints:
            expected.append((byte_set(*footprint) & unseen).bit_count())
            unseen &= ~byte_set(*footprint)
        moved = traffic.levels(load_chip(), accesses, np.arange(len(accesses)), regions)
        assert moved.hbm.tolist() == expected, seed
