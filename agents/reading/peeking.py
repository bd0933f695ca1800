"""Noticing that a function looks at a live environment, and not only at its observation.

``model.predict(seen, action_masks=env.action_masks())`` plays well in an episode. Asked about
every state, it would use the masks of the one state that ``env`` happens to be in.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from agents.reading.agent_view import View
from agents.reading.functions import answer_in
from mdp_envs.actions import actions_of

N_OBSERVATIONS = 8
STEPS = 50
DEPTH = 3  # how many names lie between a function and an environment, at most


def check_no_peeking(function: Callable, view: View, envs: list[gym.Env | None]) -> None:
    """Refuse a function whose answers change with the state of an environment.

    That is one of ``envs``, or one that the function names. They are left as they were.
    """
    live = np.flatnonzero(~view.mdp.terminal)
    states = live[:: max(1, len(live) // N_OBSERVATIONS)].tolist()

    def answers() -> list[str] | None:
        with suppress(Exception):  # whatever the user's code makes of an emptied environment
            return [repr(answer_in(state, function, view)) for state in states]
        return None

    found = [env.unwrapped for env in [*envs, *_named_envs(function, DEPTH)] if env is not None]
    for env in {id(env): env for env in found}.values():
        usual = answers()
        with _with_attributes(env, {}):
            if answers() == usual:  # it reads nothing there, so no copy is needed
                continue
        for attributes in _random_play(env):
            with _with_attributes(env, attributes):
                if answers() not in (usual, None):
                    raise ValueError(
                        "the agent reads the present state of its environment, as through "
                        "action_masks(), so it cannot be asked about other states: let it work "
                        "from the observation alone, or pass a masked model itself"
                    )


def _named_envs(thing: Any, depth: int) -> Iterator[gym.Env]:
    """The environments among a function's variables or an object's attributes, and theirs."""
    if isinstance(thing, gym.Env):
        yield thing
    elif isinstance(thing, partial):
        for part in thing.func, *thing.args, *thing.keywords.values():
            yield from _named_envs(part, depth)
    elif depth > 0 and not inspect.ismodule(thing) and not inspect.isclass(thing):
        parts = [*getattr(thing, "__dict__", {}).values()]
        if inspect.ismethod(thing):
            parts.append(thing.__self__)
        if inspect.ismethod(thing) or inspect.isfunction(thing):
            with suppress(ValueError):  # a variable that has no value yet
                named = inspect.getclosurevars(thing)
                parts += [*named.nonlocals.values(), *named.globals.values()]
        for part in parts:
            yield from _named_envs(part, depth - 1)


def _random_play(env: gym.Env) -> Iterator[dict[str, Any]]:
    """The attributes of a copy of ``env``, after each of some random steps."""
    with suppress(Exception):  # where no copy can be played, nothing is known
        twin, rng = deepcopy(env), np.random.default_rng(0)
        vars(twin)["render_mode"] = None
        actions = actions_of(twin.action_space)
        _, info = twin.reset(seed=0)
        for _ in range(STEPS):
            yield dict(vars(twin))
            legal = np.flatnonzero(info.get("action_mask", np.ones(len(actions))))
            _, _, terminated, truncated, info = twin.step(actions[rng.choice(legal)])
            if terminated or truncated:
                _, info = twin.reset()


@contextmanager
def _with_attributes(env: gym.Env, attributes: dict[str, Any]) -> Iterator[None]:
    own, env.__dict__ = vars(env), attributes
    try:
        yield
    finally:
        env.__dict__ = own
