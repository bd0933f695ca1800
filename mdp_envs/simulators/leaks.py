"""Noticing chance that reaches a simulator past the stand-ins for its generators."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import get_ident
from typing import Any

import numpy as np

from mdp_envs.simulators.chance import Unexplorable


@contextmanager
def watching_global_generators() -> Iterator[None]:
    """Refuse a simulator that draws, past the stand-ins, from a real global generator."""
    accessors: dict[str, tuple[Any, Any]] = {
        "random": (random.getstate, random.setstate),
        "np.random": (np.random.get_state, np.random.set_state),
    }
    if torch := sys.modules.get("torch"):
        accessors["torch"] = torch.get_rng_state, torch.set_rng_state
    if numba := sys.modules.get("numba._helperlib"):  # compiled code has generators of its own
        pointers = numba.rnd_get_np_state_ptr(), numba.rnd_get_py_state_ptr()
        for name, pointer in zip(("numba's np.random", "numba's random"), pointers, strict=True):
            accessors[name] = (
                partial(numba.rnd_get_state, pointer),
                partial(numba.rnd_set_state, pointer),
            )
    before = {name: get() for name, (get, _) in accessors.items()}
    try:
        yield
    finally:
        # Whatever else went wrong then, this is its likely cause.
        moved = [
            name for name, (get, _) in accessors.items() if _bytes(get()) != _bytes(before[name])
        ]
        for name in moved:
            accessors[name][1](before[name])
        if moved:
            raise Unexplorable(
                f"it draws from the global generator of `{moved[0]}` in a way that cannot be "
                "scripted, as through a library or an import inside a function. "
                "Draw from `self.np_random`"
            )


def _bytes(state: Any) -> list[bytes]:
    parts = state if isinstance(state, tuple) else [state]
    return [np.asarray(part).tobytes() for part in parts]


@contextmanager
def noting_entropy() -> Iterator[list[int]]:
    """Yield a list that notes each time this thread asks the operating system for random bytes.

    ``secrets`` does, and so does each of NumPy's generators that is made without a seed.
    """
    requests: list[int] = []
    real, thread = os.urandom, get_ident()

    def urandom(size: int, /) -> bytes:
        if get_ident() == thread:
            requests.append(size)
        return real(size)

    os.urandom = vars(random)["_urandom"] = urandom
    try:
        yield requests
    finally:
        os.urandom = vars(random)["_urandom"] = real
