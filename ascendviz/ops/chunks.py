"""What makes the references fast: work in chunks that fit a CPU's cache, shared between threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from ascendviz._support.blas import one_blas_thread
from ascendviz._support.progress import progress_bar

Chunk = TypeVar("Chunk")
ELEMENTS = 1 << 17  # in a chunk: few enough for the cache, and enough to hide Python's own time
THREADS = min(4, os.cpu_count() or 1)  # more would mostly wait for the interpreter's lock


def slices(length: int, step: int) -> list[slice]:
    """`length` items, at least one at a time."""
    return [slice(first, first + max(step, 1)) for first in range(0, length, max(step, 1))]


def for_each(work: Callable[[Chunk], Any], chunks: Iterable[Chunk]) -> None:
    """Call `work` on each chunk, in any order. As on the chip, overflow is silent."""
    chunks, quietly = list(chunks), np.errstate(over="ignore", invalid="ignore")(work)
    if len(chunks) < 2:
        for chunk in chunks:
            quietly(chunk)
        return
    with one_blas_thread(), ThreadPoolExecutor(THREADS) as pool:
        try:
            for _ in progress_bar("reference", "chunks", pool.map(quietly, chunks), len(chunks)):
                pass
        finally:
            pool.shutdown(cancel_futures=True)  # or an interrupt would wait for them all
