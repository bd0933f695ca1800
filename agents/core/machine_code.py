"""This package's plain functions as machine code that is kept on disk, and is never stale."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from numba.extending import register_jitable

from mdp_envs import compiled_sampling, jit, sampling
from mdp_envs.jit import INLINE, compiled

F = TypeVar("F", bound=Callable)

# This package's source and the sampler, as they were imported: all that decides what is learned.
SOURCES = [*sorted(Path(__file__).parents[1].rglob("*.py"))]
SOURCES += [Path(sampling.__file__), Path(compiled_sampling.__file__), Path(jit.__file__)]
SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:16]


def jitable(function: F) -> F:
    """Leave ``function`` plain Python, but let compiled code call it. It may not make arrays."""
    return register_jitable(**INLINE)(function)


def jitable_allocating(function: F) -> F:
    """The same for a function that makes arrays, or is returned one."""
    return register_jitable(**INLINE | {"_nrt": True})(function)


def is_ours(code: Any) -> bool:
    """Whether a function or class was written in this package, whatever ``wraps`` has claimed."""
    if inspect.isfunction(code):
        return code.__globals__.get("__name__", "").startswith("agents.")
    return inspect.isclass(code) and code.__module__.startswith("agents.")


@cache
def kernel(function: Callable) -> Callable:
    """One of this package's functions, compiled."""
    return cached_on_disk(lambda *arguments: function(*arguments), function)


def cached_on_disk(function: Callable, *parts: Callable) -> Callable:
    """``function``, a closure over this package's functions ``parts``, compiled."""
    # Numba looks for edits in one file only, and finds cached code by the function's name.
    # A name that covers every source file involved makes any edit compile afresh.
    function.__qualname__ = "_".join([*(part.__name__ for part in parts), SOURCE_DIGEST])
    return compiled(function)
