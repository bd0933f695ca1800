"""Finding the model of an environment, and refusing where that model would not be the truth."""

import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from mdp_envs.model import MDP
from mdp_envs.views import seen_through

# These limit, watch or record episodes, and leave every transition as it is.
HARMLESS = {
    gym.Wrapper,
    wrappers.Autoreset,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
}
# The same, by name: importing Stable-Baselines3 would load torch.
HARMLESS_NAMES = {
    "gymnasium.vector.vector_env.VectorWrapper",
    "gymnasium.wrappers.vector.common.RecordEpisodeStatistics",
    "gymnasium.wrappers.vector.dict_info_to_list.DictInfoToList",
    "gymnasium.wrappers.vector.rendering.HumanRendering",
    "gymnasium.wrappers.vector.rendering.RecordVideo",
    "stable_baselines3.common.monitor.Monitor",
    "stable_baselines3.common.vec_env.base_vec_env.VecEnv",
    "stable_baselines3.common.vec_env.base_vec_env.VecEnvWrapper",
    "stable_baselines3.common.vec_env.vec_check_nan.VecCheckNan",
    "stable_baselines3.common.vec_env.vec_monitor.VecMonitor",
    "stable_baselines3.common.vec_env.vec_video_recorder.VecVideoRecorder",
}

_imported: dict[int, tuple[Any, MDP]] = {}  # id(env) -> (a copy of what was read, its model)


def model_of(env: Any) -> MDP:
    """The model of one of our environments, or of any with a toy-text ``P``.

    It is the same object on every call, for as long as the environment's table and start
    distribution stay the same. A wrapper or subclass with a ``step`` or ``reset`` of its own is
    refused, unless it is known to be harmless or its class says ``preserves_model = True``.

    >>> model_of(gym.make("Taxi-v4"))
    MDP(500 states, 6 actions, gamma=1)
    """
    if isinstance(env, MDP):
        return env
    *outer, inner = _layers(env)
    for wrapper in outer:
        if changes_problem(wrapper.__class__, is_wrapper=True):
            raise ValueError(
                f"the wrapper {type(wrapper).__name__} may change the problem, so the model "
                "underneath need not describe it: call MDP.from_env(env) or, if it "
                "changes no transition or reward, give its class `preserves_model = True`"
            )
    if copies := _copies(inner):
        first, *others = map(model_of, copies)
        if not all(map(first.same_as, others)):
            raise ValueError(f"the environments in this {_name(inner)} differ: pass one of them")
        return first
    if changes_problem(inner.__class__, is_wrapper=False):
        raise ValueError(
            f"{type(inner).__name__} overrides step() or reset(), so the model that it inherits "
            "need not describe it; if it does, give the class `preserves_model = True`"
        )
    if getattr(inner, "fickle_passenger", False):
        raise ValueError(
            "with fickle_passenger=True, Taxi's step() changes the destination in a way that "
            "its table P does not show, so values computed from P would be wrong"
        )
    mdp = declared_model(inner)
    for wrapper in reversed(outer):
        if isinstance(wrapper, gym.ObservationWrapper):
            mdp = seen_through(wrapper, mdp)
    return mdp


def declared_model(env: Any) -> MDP:
    """The model that the innermost environment claims to follow, whether or not it does."""
    inner = _layers(env)[-1]
    if isinstance(mdp := getattr(inner, "mdp", None), MDP):
        return mdp
    if not isinstance(inner, gym.Env):
        raise TypeError(
            f"the vector environment {type(inner).__name__} has no `mdp`: "
            "pass a single environment, as gym.make returns it"
        )
    source = _table(inner), _start(inner), _sizes(inner)
    seen, mdp = _imported.get(id(inner), (None, None))
    if mdp is not None and _unchanged(source, seen):
        return mdp
    table, start, sizes = source
    mdp = MDP.from_toy_text(table, initial=np.frombuffer(start))
    if mdp.mask.shape != sizes:
        raise ValueError(
            f"the spaces of {_name(inner)} have {sizes[0]} states and {sizes[1]} actions, "
            f"but its table P has {mdp.n_states} and {mdp.n_actions}"
        )
    if seen is None:
        weakref.finalize(inner, _imported.pop, id(inner), None)
    _imported[id(inner)] = _snapshot(source), mdp
    return mdp


def time_limit(env: Any) -> int | None:
    """The number of steps after which ``env`` truncates an episode, or None if it never does.

    >>> time_limit(gym.make("FrozenLake-v1")), time_limit(gym.make("CliffWalking-v1"))
    (100, None)
    """
    if isinstance(env, MDP):
        return env.horizon
    *outer, inner = _layers(env)
    limits = [layer._max_episode_steps for layer in outer if isinstance(layer, wrappers.TimeLimit)]
    if copies := _copies(inner):
        own, *others = set(map(time_limit, copies))
        if others:
            raise ValueError(f"the environments in this {_name(inner)} differ in their time limits")
    elif isinstance(inner, gym.Env):
        own = getattr(getattr(inner, "mdp", None), "horizon", None)
    elif hasattr(inner, "max_episode_steps"):  # a native vector environment truncates by itself
        own = inner.max_episode_steps
    else:
        raise TypeError(f"{_name(inner)} does not show its time limit: pass a single environment")
    return min((int(limit) for limit in [*limits, own] if limit is not None), default=None)


def _layers(env: Any) -> list[Any]:
    """The wrappers of ``env`` from the outside in, and last the environment itself."""
    if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        return [env, *_layers(env.env)]
    if isinstance(env, gym.Env | gym.vector.VectorEnv):
        return [env]
    if _is_sb3_vector(env.__class__):
        return [env, *_layers(env.venv)] if "venv" in vars(env) else [env]
    hint = f": make one with gym.make({env!r})" if isinstance(env, str) else ""
    raise TypeError(f"expected an MDP or a Gymnasium environment, not {type(env).__name__}{hint}")


def _copies(inner: Any) -> list[Any]:
    """The environments inside a ``DummyVecEnv`` of Stable-Baselines3."""
    return getattr(inner, "envs", []) if _is_sb3_vector(inner.__class__) else []


@cache
def _is_sb3_vector(kind: type) -> bool:
    return any(base.__name__ == "VecEnv" for base in kind.__mro__)


def changes_problem(kind: type, is_wrapper: bool) -> bool:
    """Whether a class of wrapper or environment may depart from the model that it has."""
    return not getattr(kind, "preserves_model", False) and _has_unknown_steps(kind, is_wrapper)


@cache
def _has_unknown_steps(kind: type, is_wrapper: bool) -> bool:
    """Whether a class steps or resets by code that its model knows nothing of."""
    authors = [
        base
        for base in kind.__mro__
        if vars(base).keys() & {"step", "step_async", "step_wait", "reset"}
        and base not in (gym.Env, gym.vector.VectorEnv)
    ]
    if is_wrapper:
        return not all(
            base in HARMLESS or f"{base.__module__}.{base.__name__}" in HARMLESS_NAMES
            for base in authors
        )
    stock = [base.__module__.startswith(("gymnasium.envs.", "mdp_envs.")) for base in authors]
    return any(stock) and not stock[0]


def _name(env: Any) -> str:
    return getattr(getattr(env, "spec", None), "id", type(env).__name__)


def _table(env: gym.Env) -> Any:
    table = getattr(env, "P", None)
    if table is None:
        raise TypeError(
            f"{_name(env)} has no transition table `P`, so its exact model is unknown: "
            "describe it with MDP.from_function, or choose an environment from `bellman list`"
        )
    return table


def _start(env: gym.Env) -> bytes:
    """The start distribution, in a form that is quick to compare."""
    for name in "initial_state_distrib", "isd":
        if (start := getattr(env, name, None)) is not None:
            return np.asarray(start, dtype=float).tobytes()
    raise ValueError(
        f"{_name(env)} does not say where episodes start: give it an `initial_state_distrib`, "
        "or call MDP.from_toy_text(env.unwrapped.P, initial=...)"
    )


def _sizes(env: gym.Env) -> tuple[int, ...]:
    sizes = []
    for name in "observation_space", "action_space":
        space = getattr(env, name, None)
        if not isinstance(space, gym.spaces.Discrete) or space.start != 0:
            raise ValueError(
                f"the {name} of {_name(env)} is {space}, but a table P needs Discrete(n), "
                "numbered from 0; for other labels, use MDP.from_function"
            )
        sizes.append(int(space.n))
    return tuple(sizes)


def _snapshot(value: Any) -> Any:
    """A copy that shares only what cannot change. Python skips shared parts when it compares."""
    if isinstance(value, int | float | bytes | str | np.generic):
        return value
    if isinstance(value, Mapping):
        return {key: _snapshot(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _snapshot(value.tolist())
    if isinstance(value, tuple):
        parts = tuple(map(_snapshot, value))
        return value if all(a is b for a, b in zip(parts, value, strict=True)) else parts
    return list(map(_snapshot, value)) if hasattr(value, "__iter__") else value


def _unchanged(source: Any, snapshot: Any) -> bool:
    with suppress(ValueError):  # arrays inside the table do not compare to one bool
        if source == snapshot:
            return True
    return _snapshot(source) == snapshot
