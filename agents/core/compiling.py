"""Turning plain functions into machine code that is kept on disk, and is never stale."""

import inspect
from collections.abc import Callable
from functools import cache
from types import CellType, FunctionType
from typing import Any, TypeVar

import numba
from numba.core.errors import NumbaError
from numba.extending import is_jitted, register_jitable

from agents.storage.fingerprints import SOURCE_DIGEST, fingerprint, module_of
from mdp_envs.jit import compiled
from mdp_envs.sampling import draw

F = TypeVar("F", bound=Callable)

# Inlined, and with no exceptions to raise, the loop needs no reference counts: far faster.
OPTIONS: Any = {"forceinline": True, "error_model": "numpy"}

_users_rules: dict[str, Callable] = {}


def jitable(function: F) -> F:
    """Leave ``function`` plain Python, but let compiled code call it."""
    return register_jitable(**OPTIONS)(function)


jitable(draw)  # mdp_envs may not import Numba, so its sampler is registered here


def is_ours(function: Callable) -> bool:
    """Whether a function or class was written in this package."""
    return module_of(function).startswith("agents.")


@cache
def kernel(function: Callable) -> Callable:
    """One of this package's functions, compiled."""
    return _cached_on_disk(lambda *arguments: function(*arguments), function)


def run_compiled(loop: Callable, rule: Callable, act: Callable, *arguments: Any) -> Any:
    """``loop(rule, act, *arguments)``, as machine code."""
    try:
        return loop_kernel(loop, compilable(rule), compilable(act))(*arguments)
    except NumbaError as error:
        raise TypeError(
            f"Numba cannot compile {rule.__name__}: keep to numbers, NumPy arrays and "
            f"plain functions, or pass compiled=False to run it as Python.\n\n{error}"
        ) from None


@cache
def loop_kernel(loop: Callable, rule: Callable, act: Callable) -> Callable:
    """``loop`` compiled with ``rule`` and ``act`` built in, as its first two arguments."""

    def specialised(*arguments: Any) -> Any:
        world, Q, visits, tally, memory, settings, rng, position, steps = arguments
        return loop(rule, act, world, Q, visits, tally, memory, settings, rng, position, steps)

    if is_ours(rule) and is_ours(act):
        return _cached_on_disk(specialised, loop, rule, act)
    return numba.njit(nogil=True)(specialised)


def _cached_on_disk(function: Callable, *parts: Callable) -> Callable:
    # Numba looks for edits only in this file, and finds cached code by the function's name.
    # A name that covers every source file involved makes any edit compile afresh.
    function.__qualname__ = "_".join([*(part.__name__ for part in parts), SOURCE_DIGEST])
    return compiled(function)


def compilable(function: Callable) -> Callable:
    """A user's plain function as a Numba one, with the plain functions that it calls.

    Indices are checked, so a slip raises ``IndexError``. Numba freezes the global values that a
    function reads; when one of them has changed, the function is compiled again.
    """
    function = function.py_func if is_jitted(function) else function
    if not inspect.isfunction(function):
        raise TypeError(
            f"only a plain function can be compiled, not {function!r}: pass compiled=False"
        )
    if is_ours(function):
        return function
    key = fingerprint(function)
    if key not in _users_rules:
        _users_rules[key] = _with_helpers(function, {})
    return _users_rules[key]


def _with_helpers(function: Any, made: dict[Callable, Callable]) -> Any:
    """A compiled copy of ``function``, in which the functions that it names are such copies too.

    The user's own functions stay as they are. ``made`` has the copies so far, for recursion.
    """
    if not inspect.isfunction(function) or is_ours(function):
        return function
    if function.__module__.partition(".")[0] in {"numpy", "numba", "random"}:
        return function  # Numba has its own versions of these
    if function not in made:
        names = dict(function.__globals__)  # the copy's globals and closure, filled in below
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, names, None, function.__defaults__, cells)
        made[function] = numba.njit(boundscheck=True)(copy)
        used = inspect.getclosurevars(function)
        names |= {name: _with_helpers(value, made) for name, value in used.globals.items()}
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            cell.cell_contents = _with_helpers(used.nonlocals[name], made)
    return made[function]
