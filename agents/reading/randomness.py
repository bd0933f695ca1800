"""Noticing that a function draws random numbers, however seldom they change its answer.

Asking twice is not enough: a function that explores once in a thousand calls would nearly always
pass. But it must draw on every call to decide whether to explore, and the draw can be seen.
It is harmless only if it is one uniform number, of which neither the least nor the greatest value
changes anything, as in ``random() < epsilon`` with an epsilon of 0.
"""

import gc
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The built-in functions through which Python's `random`, the operating system and torch draw.
DRAWS = {
    *("random", "getrandbits", "urandom"),
    *("rand", "rand_like", "randn", "randn_like", "randint", "randperm"),
    *("bernoulli", "multinomial", "normal", "uniform_"),
}
TWISTER_ONES = 0x12DD9BB3  # the word that the Mersenne Twister tempers into 32 ones

# NumPy's generators at the last full search, and then a new one that marks the time of that search.
_known_generators: list[np.random.BitGenerator] = []


def draws_random_numbers(action: Callable[[], Any]) -> bool:
    """Call ``action``, and tell if it drew from a generator of Python, NumPy, Numba or torch.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> draws_random_numbers(lambda: rng.random() < 1e-9), draws_random_numbers(lambda: 4)
        (True, False)
    """
    return bool(_sources_of(action))


def depends_on_chance(
    ask: Callable[[int], NDArray], states: Sequence[int], answers: Sequence[NDArray]
) -> bool:
    """Whether ``ask``, which gave ``answers`` for ``states``, might give others another time."""
    again: list[NDArray] = []
    sources = _sources_of(lambda: again.extend(map(ask, states[::-1])))
    if not np.array_equal(answers, again[::-1], equal_nan=True):
        return True
    if not sources:
        return False
    source = sources.pop()
    if sources or type(source) not in (random.Random, np.random.MT19937, np.random.PCG64):
        return True

    agreed: list[bool] = []

    def try_extremes() -> None:
        for extreme, after_one_draw in extremes:
            allowed = _plain(extreme), _plain(after_one_draw)
            for state, answer in zip(states, answers, strict=True):
                _set_state(source, extreme)
                is_same = np.array_equal(ask(state), answer, equal_nan=True)
                agreed.append(is_same and _plain(_get_state(source)) in allowed)

    own, extremes = _get_state(source), [_extreme(source, high) for high in (False, True)]
    try:
        others = _sources_of(try_extremes) - {source}
    finally:
        _set_state(source, own)
    return bool(others) or not all(agreed)


@contextmanager
def profiling(on_call: Callable[[Any, str, Any], None]) -> Iterator[None]:
    """Tell ``on_call`` of each call in this thread, and then put back any other profiler."""
    profiler = sys.getprofile()
    sys.setprofile(on_call)
    try:
        yield
    finally:
        if profiler is None or callable(profiler):
            sys.setprofile(profiler)
        else:  # cProfile's
            profiler.enable()


def _sources_of(action: Callable[[], Any]) -> set[Any]:
    """Call ``action``, and return the generators that it drew from, or else names for them."""
    sources: set[Any] = set()

    def on_call(frame: Any, event: str, callee: Any) -> None:
        if event == "c_call" and callee.__name__ in DRAWS:
            owner = getattr(callee, "__self__", None)
            sources.add(owner if isinstance(owner, random.Random) else callee.__name__)

    # A profiler is not told of NumPy's draws, so those are found by the generators' states.
    generators = _numpy_generators()
    before = _states(generators)
    with profiling(on_call):
        action()
    return sources | {key for key, state in _states(generators).items() if state != before.get(key)}


def _extreme(source: Any, high: bool) -> tuple[Any, Any]:
    """A state in which the next uniform draw is the greatest, or else 0; and the state after it."""
    words = [TWISTER_ONES * high] * 2 + np.random.MT19937(0).state["state"]["key"][2:].tolist()
    twin = type(source)(0)
    if isinstance(twin, random.Random):
        twin.setstate((twin.VERSION, (*words, 0), None))
    elif isinstance(twin, np.random.MT19937):
        twin.state = {**twin.state, "state": {"key": np.array(words, np.uint32), "pos": 0}}
    else:  # PCG64 steps, and then gives the two halves of its state, joined by xor and rotated
        twin.state = {**twin.state, "state": {**twin.state["state"], "state": (2**64 - 1) * high}}
        twin.advance(2**128 - 1)
    before = _get_state(twin)
    (twin if isinstance(twin, random.Random) else np.random.Generator(twin)).random()
    return before, _get_state(twin)


def _get_state(source: Any) -> Any:
    return source.getstate() if isinstance(source, random.Random) else source.state


def _set_state(source: Any, state: Any) -> None:
    if isinstance(source, random.Random):
        source.setstate(state)
    else:
        source.state = state


def _numpy_generators() -> list[np.random.BitGenerator]:
    """All that exist, the one behind ``np.random.rand`` among them.

    Searching every object is slow. The garbage collector moves objects out of its young generations
    all at once, so while the marker is still there, so is every generator that was made after it.
    """
    young = _generators_among(gc.get_objects(0) + gc.get_objects(1))
    if not _known_generators or _known_generators[-1] not in young:
        _known_generators.clear()
        gc.unfreeze()  # objects that `gc.freeze` has set aside are not listed
        _known_generators.extend([*_generators_among(gc.get_objects()), np.random.PCG64(0)])
    return _known_generators + young


def _generators_among(objects: list[Any]) -> list[np.random.BitGenerator]:
    kinds = set(np.random.BitGenerator.__subclasses__())
    return list(compress(objects, map(kinds.__contains__, map(type, objects))))


def _states(generators: list[np.random.BitGenerator]) -> dict[Any, Any]:
    states: dict[Any, Any] = {generator: _plain(generator.state) for generator in generators}
    numba_runtime = import_module("numba._helperlib")
    pointers = numba_runtime.rnd_get_np_state_ptr(), numba_runtime.rnd_get_py_state_ptr()
    states["numba"] = list(map(numba_runtime.rnd_get_state, pointers))  # compiled code has its own
    if torch := sys.modules.get("torch"):  # dropout draws without a call in DRAWS
        states["torch"] = torch.get_rng_state().numpy().tobytes()
    return states


def _plain(state: Any) -> Any:
    if isinstance(state, dict):
        return [_plain(part) for part in state.values()]
    return state.tobytes() if isinstance(state, np.ndarray) else state
