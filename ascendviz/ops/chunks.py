"""What makes the references fast: work in chunks that fit a CPU's cache, shared between threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ascendviz._support.blas import one_blas_thread
from ascendviz._support.progress import progress_bar

Chunk = TypeVar("Chunk")
ELEMENTS = 1 << 17  # in a chunk: few enough for the cache, and enough to hide Python's own time
THREADS = min(4, os.cpu_count() or 1)  # more would mostly wait for the interpreter's lock


def slices(length: int, step: int) -> list[slice]:
    """Cut `length` items into slices of `step`, or of one item if `step` is 0."""
    step = max(step, 1)
    return [slice(first, first + step) for first in range(0, length, step)]


def for_each(work: Callable[[Chunk], object], chunks: Iterable[Chunk]) -> None:
    """Call `work` on each chunk, in any order. As on the chip, overflow is silent."""
    chunks = list(chunks)
    quietly = np.errstate(over="ignore", invalid="ignore")(work)  # each thread has its own setting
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
