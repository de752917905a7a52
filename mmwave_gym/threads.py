"""All cores for a large batch. Kernels are serial and release the GIL, so that forking is safe."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

from mmwave_gym import checks


def thread_count(threads: int | None = None) -> int:
    """The number asked for, or by default the cores that this process may use."""
    if threads is not None:
        return checks.integer("threads", threads, 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count(), "mmwave-gym")


def in_slices(
    work: Callable[[int, slice], object], count: int, slices: int, head_start: int
) -> None:
    """Call `work(number, rows)` on slices of `range(count)`, all at once.

    The caller takes the first, and `head_start` more rows than the threads that it must wake.
    """
    edges = [0, *(head_start + (count - head_start) * (p + 1) // slices for p in range(slices))]
    rows = [slice(*pair) for pair in pairwise(edges)]
    pool = _pool(os.getpid())
    others = [pool.submit(work, part, rows[part]) for part in range(1, slices)]
    try:
        work(0, rows[0])
    finally:
        for other in others:
            other.result()
