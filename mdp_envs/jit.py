"""The ``compiled`` decorator that every package uses. Importing this loads Numba.

Numba's disk cache notices a change only in the file that a function is written in. So a
compiled function calls compiled functions of its own file, and no others.
"""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])

# For helpers that are compiled into their callers. Without Numba's runtime (`_nrt`) they can make
# no array, and count no references, which would take seven times as long as their arithmetic.
INLINE: Any = {"forceinline": True, "error_model": "numpy", "_nrt": False}


def compiled(function: F, **options: Any) -> F:
    """Compile on first use, keep the result on disk, and run without the interpreter's lock.

    The disk only saves time: where the cache is damaged or cannot be written, the function is
    compiled afresh. ``options`` are those of ``numba.njit``.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    dispatcher = numba.njit(**options)(function)
    if is_jitted(dispatcher):  # under NUMBA_DISABLE_JIT=1 it is the plain function
        with suppress(RuntimeError, OSError):  # no folder can be written
            vars(dispatcher)["_cache"] = _OptionalCache(function)  # as cache=True would
    return dispatcher


class _Checksummed(CompileResultCacheImpl):
    """Machine code in zlib's container, whose checksum keeps damaged code from being run."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(result)), level=0)

    def rebuild(self, context: Any, data: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(data)))


class _OptionalCache(FunctionCache):
    """Numba's disk cache, in which an entry that cannot be read or written is a miss."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            self._drop_index()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:
            # The index is written first, so it may now name the code of an older source file.
            self._drop_index()

    def _drop_index(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()
