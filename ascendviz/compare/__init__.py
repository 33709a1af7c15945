"""Where two arrays differ, and what pattern the differences make."""

from ascendviz.compare.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
