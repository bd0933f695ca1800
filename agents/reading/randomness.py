"""Noticing that a function draws random numbers, however seldom they change its answer.

Asking twice is not enough: a function that explores once in a thousand calls would nearly always
pass. But it must draw on every call to decide whether to explore, and the draw can be seen.
"""

import gc
import sys
from collections.abc import Callable
from importlib import import_module
from itertools import compress
from typing import Any

import numpy as np

# The built-in functions through which Python's `random`, the operating system and torch draw.
DRAWS = {
    *("random", "getrandbits", "urandom"),
    *("rand", "rand_like", "randn", "randn_like", "randint", "randperm"),
    *("bernoulli", "multinomial", "normal", "uniform_"),
}


def draws_random_numbers(action: Callable[[], Any]) -> bool:
    """Call ``action``, and tell if it drew from a generator of Python, NumPy, Numba or torch.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> draws_random_numbers(lambda: rng.random() < 1e-9), draws_random_numbers(lambda: 4)
        (True, False)
    """
    draws = []

    def on_call(frame: Any, event: str, callee: Any) -> None:
        if event == "c_call" and callee.__name__ in DRAWS:
            draws.append(callee)

    # A profiler is not told of NumPy's draws, so those are found by the generators' states.
    generators = _numpy_generators()
    before, profiler = _states(generators), sys.getprofile()
    sys.setprofile(on_call)
    try:
        action()
    finally:
        if profiler is None or callable(profiler):
            sys.setprofile(profiler)
        else:  # cProfile's
            profiler.enable()
    return bool(draws) or _states(generators) != before


def _numpy_generators() -> list[np.random.BitGenerator]:
    """All that exist, the one behind ``np.random.rand`` among them."""
    kinds, everything = set(np.random.BitGenerator.__subclasses__()), gc.get_objects()
    return list(compress(everything, map(kinds.__contains__, map(type, everything))))


def _states(generators: list[np.random.BitGenerator]) -> list[Any]:
    states: list[Any] = [_plain(generator.state) for generator in generators]
    numba_runtime = import_module("numba._helperlib")
    for pointer in numba_runtime.rnd_get_np_state_ptr(), numba_runtime.rnd_get_py_state_ptr():
        states.append(numba_runtime.rnd_get_state(pointer))  # compiled code has its own two
    if torch := sys.modules.get("torch"):  # dropout draws without a call in DRAWS
        states.append(torch.get_rng_state().numpy().tobytes())
    return states


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [_plain(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
