"""Reading exact tables out of Stable-Baselines3 models. Nothing here loads torch until it must."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.reading.observations import check_actions, observations, observers, offered_actions
from mdp_envs import model_of
from mdp_envs.policies import as_probabilities

CHUNK_ENTRIES = 2**22  # numbers in one batch of inputs; a state's one-hot code has S of them


def require(package: str = "stable_baselines3") -> None:
    if find_spec(package) is None:
        raise ImportError(f'deep agents need {package}, which is an extra: pip install ".[sb3]"')


def library(package: str) -> ModuleType:
    require(package)
    return import_module(package)


def is_algorithm(cls: Any) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")  # no model exists without it
    return base is not None and isinstance(cls, type) and issubclass(cls, base.BaseAlgorithm)


def is_model(agent: Any) -> bool:
    return is_algorithm(type(agent))


def has_q_values(model: Any) -> bool:
    return hasattr(model.policy, "q_net") or hasattr(model.policy, "quantile_net")


def probabilities(model: Any, env: Any, deterministic: bool) -> NDArray[np.float64]:
    """``(S, A)``: the chance that ``model.predict`` returns each action."""
    mdp, kinds = model_of(env), {kind.__name__ for kind in type(model).__mro__}
    if "RecurrentPPO" in kinds:
        raise TypeError("a recurrent policy acts on the past too, so no (S, A) table describes it")

    offered = _offered(model, env) if "MaskablePPO" in kinds else None

    def masks(states: NDArray) -> dict[str, NDArray]:
        return {} if offered is None else {"action_masks": offered[states]}

    def greedy(states: NDArray, seen: NDArray) -> NDArray:
        actions, _ = model.predict(seen, deterministic=True, **masks(states))
        return as_probabilities(actions.reshape(len(states)), mdp.n_actions)

    def sampled(states: NDArray, seen: NDArray) -> NDArray:
        chances = model.policy.get_distribution(_tensor(model, seen), **masks(states))
        return chances.distribution.probs.cpu().numpy()

    if deterministic:
        return _in_every_state(model, env, greedy)
    stock = type(model).predict.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    if stock and has_q_values(model):
        epsilon = model.exploration_rate
        return (1 - epsilon) * _in_every_state(model, env, greedy) + epsilon / mdp.n_actions
    if stock and hasattr(model.policy, "get_distribution"):
        table = _in_every_state(model, env, sampled)
        return table / table.sum(axis=1, keepdims=True)  # it was computed in single precision
    raise UnknownChances(model)


def _offered(model: Any, env: Any) -> NDArray[np.bool_]:
    """The masks that a MaskablePPO plays with: those of an ActionMasker, or else the problem's."""
    for source in env, model.get_env():
        if (masks := offered_actions(source)) is not None:
            return masks
    return model_of(env).mask


class UnknownChances(TypeError):
    """An agent does not show how it samples actions."""

    def __str__(self) -> str:
        return (
            f"the chances with which {type(self.args[0]).__name__} samples actions are unknown: "
            "use deterministic=True, or pass a function that returns them"
        )


def q_values(model: Any, env: Any) -> NDArray[np.float64]:
    """``(S, A)``: the action values of a DQN or a QRDQN."""
    if not has_q_values(model):
        raise TypeError(f"{type(model).__name__} learns no action values")
    if getattr(model.get_vec_normalize_env(), "norm_reward", False):
        raise ValueError("VecNormalize rescaled this model's rewards, so its Q is in other units")

    def values(states: NDArray, seen: NDArray) -> NDArray:
        if hasattr(model.policy, "q_net"):
            return model.policy.q_net(_tensor(model, seen)).cpu().numpy()
        return model.policy.quantile_net(_tensor(model, seen)).mean(dim=1).cpu().numpy()

    return _in_every_state(model, env, values)


def _in_every_state(model: Any, env: Any, ask: Callable[..., NDArray]) -> NDArray[np.float64]:
    """``ask(states, observations)`` for all states, in chunks, with the model left as it was."""
    import torch

    mdp, normalizer = model_of(env), model.get_vec_normalize_env()
    space = env.observation_space if observers(env) else gym.spaces.Discrete(mdp.n_states)
    if (model.observation_space, model.action_space) != (space, gym.spaces.Discrete(mdp.n_actions)):
        raise ValueError(
            f"the model maps {model.observation_space} to {model.action_space}, but this "
            f"environment has {space} and {mdp.n_actions} actions: pass the environment that it "
            "was trained on, with its FeatureObservations if it had any"
        )
    trained_on = model.get_env() if hasattr(model.get_env(), "envs") else env
    check_actions(trained_on)
    table = np.empty(mdp.mask.shape)
    size = int(np.clip(CHUNK_ENTRIES // gym.spaces.flatdim(space), 1, 4096))
    was_training = model.policy.training
    model.policy.set_training_mode(False)
    try:
        with torch.no_grad():
            for states in np.split(np.arange(mdp.n_states), range(size, mdp.n_states, size)):
                seen = np.asarray(observations(env, states))
                if not np.array_equal(seen, observations(trained_on, states)):
                    raise ValueError(
                        "the model was trained on other observations than this environment "
                        "shows: pass the environment with the wrappers that it was trained behind"
                    )
                table[states] = ask(states, normalizer.normalize_obs(seen) if normalizer else seen)
    finally:
        model.policy.set_training_mode(was_training)
    return table


def _tensor(model: Any, seen: NDArray) -> Any:
    return model.policy.obs_to_tensor(seen)[0]
