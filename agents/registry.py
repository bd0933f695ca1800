"""Agents by name, with settings that learn problems of this size."""

from copy import deepcopy
from os import PathLike
from typing import Any, NamedTuple

import gymnasium as gym

from agents import checks, sb3
from agents.algorithms.double_q_learning import DoubleQLearning
from agents.algorithms.minimax_q_learning import MinimaxQLearning
from agents.algorithms.model_based import DynaQ, RMax
from agents.algorithms.monte_carlo import MonteCarlo
from agents.algorithms.q_learning import QLearning
from agents.algorithms.sarsa import ExpectedSarsa, Sarsa
from agents.algorithms.soft_q_learning import SoftQLearning
from agents.core.horizons import restart_after, training_gamma
from agents.core.learner import Learner, as_environment
from agents.language import FineTuner, fine_tuner
from agents.storage import archives
from mdp_envs import MDP, model_of
from mdp_envs.foreign import time_limit
from mdp_envs.options import chance


class Deep(NamedTuple):
    package: str
    algorithm: str
    settings: dict[str, Any]


TABULAR: dict[str, type[Learner]] = {
    "q_learning": QLearning,
    "sarsa": Sarsa,
    "expected_sarsa": ExpectedSarsa,
    "double_q": DoubleQLearning,
    "soft_q": SoftQLearning,
    "monte_carlo": MonteCarlo,
    "dyna_q": DynaQ,
    "r_max": RMax,
    "minimax_q": MinimaxQLearning,
}

# The library's own defaults suit millions of steps and small returns. DQN would renew its target
# network only every 10,000 steps, and a critic's large gradients, clipped together with the
# actor's, would leave the actor almost still.
_ACTOR_CRITIC = {"max_grad_norm": 1e6, "normalize_advantage": True, "learning_rate": 3e-3}
_PPO = _ACTOR_CRITIC | {"n_steps": 250, "batch_size": 125, "gae_lambda": 0.5, "ent_coef": 0.01}
_A2C = _ACTOR_CRITIC | {"n_steps": 50, "gae_lambda": 0.7, "ent_coef": 0.02}
_DQN = {
    "learning_rate": 2e-3,
    "batch_size": 64,
    "buffer_size": 100_000,
    "target_update_interval": 100,
    "exploration_fraction": 0.5,
}
DEEP = {
    "ppo": Deep("stable_baselines3", "PPO", _PPO),
    "a2c": Deep("stable_baselines3", "A2C", _A2C),
    "dqn": Deep("stable_baselines3", "DQN", _DQN),
    "qrdqn": Deep("sb3_contrib", "QRDQN", _DQN | {"policy_kwargs": {"n_quantiles": 20}}),
    "maskable_ppo": Deep("sb3_contrib", "MaskablePPO", _PPO),
}
NAMES = (*TABULAR, *DEEP)


def make(
    agent: str | type,
    env: gym.Env | MDP,
    *,
    seed: int | None = None,
    gamma: float | None = None,
    **settings: Any,
) -> Any:
    """A new agent, one of ``NAMES``, with the environment's discount unless ``gamma`` is given.

    A subclass of a Stable-Baselines3 algorithm gets the settings of the one that it extends.

    >>> make("sarsa", gym.make("FrozenLake-v1"))
    Sarsa(0 steps, gamma=0.99 for a problem with gamma=1, compiled)
    """
    name = name_of(agent)
    if name in TABULAR:
        return TABULAR[name](env, seed=seed, gamma=gamma, **settings)
    env = as_environment(env)
    mdp = model_of(env)
    check_fit(name, mdp)
    gamma = training_gamma(mdp) if gamma is None else chance("gamma", gamma)
    if time_limit(env) is None:
        env = gym.wrappers.TimeLimit(env, restart_after(gamma))
    package, algorithm, defaults = DEEP[name]
    if name == "maskable_ppo" and not env.has_wrapper_attr("action_masks"):
        env = _AllLegal(env)
    settings = {"policy": "MlpPolicy", "device": "cpu", **deepcopy(defaults), **settings}
    cls = getattr(sb3.library(package), algorithm) if isinstance(agent, str) else agent
    return cls(env=env, seed=seed, gamma=gamma, **settings)


def load(path: str | PathLike, env: gym.Env | MDP, **changes: Any) -> Any:
    """The tabular agent or fine-tuner saved at ``path``, on ``env``, with any changed keywords."""
    family = FineTuner if archives.kind_of(path) == fine_tuner.KIND else Learner
    return family.load(path, env, **changes)


def name_of(agent: str | type) -> str:
    """``agent`` if it is a name, or else the name of the deep agent that the class extends."""
    if isinstance(agent, str):
        return agent
    for base in agent.__mro__ if sb3.is_algorithm(agent) else ():
        for name, deep in DEEP.items():
            if base.__name__ == deep.algorithm:
                return name
    raise TypeError(
        f"there are no settings for {agent!r}: give a name, a subclass of "
        f"{', '.join(deep.algorithm for deep in DEEP.values())}, or build the agent yourself"
    )


def check_fit(name: str, mdp: MDP) -> None:
    """Refuse, before any training, an agent that does not exist or cannot work on ``mdp``."""
    if name not in NAMES:
        raise ValueError(f"there is no agent called {name!r}; there are {', '.join(NAMES)}")
    checks.takes_turns(name, mdp)
    if mdp.is_game and not (name in TABULAR and TABULAR[name].plays_games):
        raise checks.game_refusal(name)
    if name in DEEP:
        sb3.require(DEEP[name].package)
        if name != "maskable_ppo" and not mdp.defined.all():
            raise ValueError(
                f"{name} ignores action masks, and this model has no outcomes for its illegal "
                "actions: use maskable_ppo or a tabular agent"
            )


class _AllLegal(gym.Wrapper):
    """The ``action_masks`` that MaskablePPO needs, for an environment that has none."""

    def action_masks(self) -> list[bool]:
        return [True] * gym.spaces.flatdim(self.action_space)
