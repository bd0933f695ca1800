"""Running a compiled loop on every core.

Numba's own thread pools are unsafe either across threads or across ``fork``, and users do both.
A loop's result for a state never depends on how the states are shared out.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numba

THREADS: int = vars(numba.config)["NUMBA_NUM_THREADS"]  # by default, the cores that we may use
WORK_PER_THREAD = 120_000  # outcomes; less than this is done before another thread wakes


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS - 1, "planners")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def in_parallel(kernel: Callable[..., Any], count: int, work: int, *args: Any) -> list[Any]:
    """The results of ``kernel(*args, begin, end)`` on ranges that cover ``range(count)``."""
    threads = min(work // WORK_PER_THREAD, THREADS)
    if threads < 2:
        return [kernel(*args, 0, count)]
    mine, *others = pairwise(count * part // threads for part in range(threads + 1))
    futures = [_pool().submit(kernel, *args, *part) for part in others]
    return [kernel(*args, *mine), *(future.result() for future in futures)]
