"""How much evidence a guess needs. A wrong element can be right by chance, so none needs all."""

from typing import NamedTuple

LEAST_EVIDENCE = 4  # elements
MOST = 0.75  # a region counts as wrong if this share of it is
ALMOST_ALL = 0.9  # and likewise the whole output


class Guess(NamedTuple):
    pattern: str
    account: str  # a sentence, or ""
