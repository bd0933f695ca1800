"""Checking that an environment's real steps follow a model."""

from itertools import chain, repeat
from typing import Any

import gymnasium as gym

from mdp_envs.env import MDPEnv
from mdp_envs.foreign import declared_model
from mdp_envs.mismatches import Audit, Translation, play
from mdp_envs.model import MDP
from mdp_envs.options import check_int


def check_steps(
    env: Any,
    model: MDP | None = None,
    *,
    steps: int = 100_000,
    seed: int | None = 0,
    false_alarm: float = 1e-6,
) -> Audit:
    """Play ``env``, and name the states and actions whose outcomes disagree with a model.

    Args:
        env: A single environment. It is reset and stepped.
        model: By default the environment's own table. A model written by hand is matched by its
            ``observations`` if it has any, else by its labels if they are what ``env`` shows and
            takes, and else by its numbers. States may look alike.
        steps: How many steps to take. They head for the pairs that have been tried least.
        seed: For the first ``reset``.
        false_alarm: The most chance with which an environment that follows the model is accused.

    Returns:
        An ``Audit``, with ``ok``, ``mismatches`` and ``tries``. Printing it gives the verdict.

    Example:
        >>> lake = gym.make("FrozenLake-v1")
        >>> check_steps(lake, steps=2000).ok
        True
        >>> dry = MDP.from_toy_text(gym.make("FrozenLake-v1", is_slippery=False).unwrapped.P)
        >>> check_steps(lake, dry.replace(initial=0), steps=2000).ok
        False
    """
    steps = check_int("steps", steps, 1)
    if not 0 < false_alarm < 1:
        raise ValueError(f"false_alarm must be between 0 and 1, not {false_alarm}")
    if not isinstance(model, MDP | None):
        raise TypeError(f"model must be an MDP, not {type(model).__name__}")
    env = MDPEnv(env) if isinstance(env, MDP) else env
    mdp = declared_model(env) if model is None else model
    if not isinstance(env, gym.Env):
        raise TypeError(f"pass a single Gymnasium environment, not a {type(env).__name__}")
    if model is None and not isinstance(env.observation_space, gym.spaces.Discrete):
        env = env.unwrapped  # the table says nothing of what a wrapper makes of its states
    if model is None or isinstance(env.unwrapped, MDPEnv):
        translation = Translation.own(mdp, env.action_space)
    else:
        translation = Translation.by_label(mdp, env)
    seeds = chain([seed], repeat(None))
    return play(lambda: env.reset(seed=next(seeds)), env.step, translation, steps, false_alarm)
