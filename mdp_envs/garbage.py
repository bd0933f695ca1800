"""Keeping Python's garbage collector out of work that makes millions of small, lasting objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """The collector would visit them again and again, which can take longer than the work."""
    thresholds = gc.get_threshold()
    gc.set_threshold(max(thresholds[0], 100_000))
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
