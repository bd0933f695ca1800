"""Telling a wrapper that only logs or shapes rewards from one that changes how the agent plays."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np

from mdp_envs.actions import actions_of, as_label
from mdp_envs.observations import observation_key

STEPS = 500


def relays_play(wrapper: gym.Wrapper) -> bool:
    """Whether a copy of ``wrapper``, in random play, hands on each action and observation as is.

    >>> lake = gym.make("FrozenLake-v1")
    >>> relays_play(gym.wrappers.NormalizeReward(lake))
    True
    >>> relays_play(gym.wrappers.StickyAction(lake, 0.25))
    False
    """
    try:
        outer = _Recorder(deepcopy(wrapper))
        inner = outer.env.env = _Recorder(outer.env.env)  # type: ignore[attr-defined]
        rng, actions = np.random.default_rng(0), actions_of(outer.action_space)
        _, info = outer.reset(seed=0)
        for _ in range(STEPS):
            legal = np.flatnonzero(info.get("action_mask", np.ones(len(actions))))
            _, _, terminated, truncated, info = outer.step(actions[rng.choice(legal)])
            if terminated or truncated:
                _, info = outer.reset()
    except Exception:  # the user's code, on a copy: if that fails, nothing is known of it
        return False
    return inner.log == outer.log


class _Recorder(gym.Wrapper):
    """Keeps each action that goes in, and each observation that comes out."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.log: list[Any] = []

    def reset(self, **options: Any) -> tuple[Any, dict]:
        observation, info = self.env.reset(**options)
        self.log.append(observation_key(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict]:
        result = self.env.step(action)
        self.log.append((as_label(action), observation_key(result[0])))
        return result
