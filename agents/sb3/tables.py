"""Exact tables from a Stable-Baselines3 model, by asking its network about every state."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents import checks
from agents.core.loop import Values as Table
from agents.reading.observations import check_actions, observations, observers, offered_actions
from mdp_envs import model_of
from mdp_envs.policies import as_probabilities

CHUNK_ENTRIES = 2**22  # numbers in one batch of inputs; a state's one-hot code has S of them
OTHER_OBSERVATIONS = (
    "the model was trained on other observations than this environment shows: pass the "
    "environment with the wrappers that it was trained behind. If VecNormalize was one, load the "
    "model with it, as in PPO.load(path, env=VecNormalize.load(...))"
)


def probabilities(model: Any, env: Any, deterministic: bool) -> Table:
    """``(S, A)``: the chance that ``model.predict`` returns each action."""
    A, kinds = model_of(env).n_actions, {kind.__name__ for kind in type(model).__mro__}
    if "RecurrentPPO" in kinds:
        raise TypeError("a recurrent policy acts on the past too, so no (S, A) table describes it")
    offered = _offered(model, env) if "MaskablePPO" in kinds else None

    def masks(states: NDArray) -> dict[str, NDArray]:
        return {} if offered is None else {"action_masks": offered[states]}

    def greedy(states: NDArray, seen: NDArray) -> NDArray:
        actions, _ = model.predict(seen, deterministic=True, **masks(states))
        return as_probabilities(actions.reshape(len(states)), A)

    def sampled(states: NDArray, seen: NDArray) -> NDArray:
        chances = model.policy.get_distribution(_tensor(model, seen), **masks(states))
        return chances.distribution.probs.cpu().numpy()

    if deterministic:
        return _in_every_state(model, env, greedy)
    # A subclass with a `predict` of its own may explore in any way.
    stock = type(model).predict.__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    if stock and has_q_network(model):
        epsilon = model.exploration_rate
        return (1 - epsilon) * _in_every_state(model, env, greedy) + epsilon / A
    if stock and hasattr(model.policy, "get_distribution"):
        table = _in_every_state(model, env, sampled)
        return table / table.sum(axis=1, keepdims=True)  # it was computed in single precision
    raise checks.UnknownChances(type(model).__name__)


def q_values(model: Any, env: Any) -> Table:
    """``(S, A)``: the action values of a DQN or a QRDQN."""
    if not has_q_network(model):
        raise TypeError(f"{type(model).__name__} learns no action values")
    if has_rescaled_rewards(model):
        raise ValueError("VecNormalize rescaled this model's rewards, so its Q is in other units")

    def values(states: NDArray, seen: NDArray) -> NDArray:
        if hasattr(model.policy, "q_net"):
            return model.policy.q_net(_tensor(model, seen)).cpu().numpy()
        return model.policy.quantile_net(_tensor(model, seen)).mean(dim=1).cpu().numpy()

    return _in_every_state(model, env, values)


def has_q_network(model: Any) -> bool:
    return hasattr(model.policy, "q_net") or hasattr(model.policy, "quantile_net")


def has_rescaled_rewards(model: Any) -> bool:
    return getattr(model.get_vec_normalize_env(), "norm_reward", False)


def _offered(model: Any, env: Any) -> NDArray[np.bool_]:
    """The masks that a MaskablePPO plays with: those of an ActionMasker, or else the problem's."""
    for source in env, model.get_env():
        if (masks := offered_actions(source)) is not None:
            return masks
    return model_of(env).mask


def _in_every_state(model: Any, env: Any, ask: Callable[..., NDArray]) -> Table:
    """``ask(states, observations)`` for all states, with the model left as it was."""
    import torch

    _check_spaces(model, env)
    table, normalizer = np.empty(model_of(env).mask.shape), model.get_vec_normalize_env()
    was_training = model.policy.training
    model.policy.set_training_mode(False)
    try:
        with torch.no_grad():
            for states, seen in _batches(model, env):
                table[states] = ask(states, normalizer.normalize_obs(seen) if normalizer else seen)
    finally:
        model.policy.set_training_mode(was_training)
    return table


def _check_spaces(model: Any, env: Any) -> None:
    mdp = model_of(env)
    space = env.observation_space if observers(env) else gym.spaces.Discrete(mdp.n_states)
    if (model.observation_space, model.action_space) != (space, gym.spaces.Discrete(mdp.n_actions)):
        raise ValueError(
            f"the model maps {model.observation_space} to {model.action_space}, but this "
            f"environment has {space} and {mdp.n_actions} actions: pass the environment that it "
            "was trained on, with its FeatureObservations if it had any"
        )


def _batches(model: Any, env: Any) -> Iterator[tuple[NDArray, NDArray]]:
    """States and what ``env`` shows in them. It is an error if the model was shown other things."""
    S, trained_on = model_of(env).n_states, model.get_env()
    knows_wrappers = hasattr(trained_on, "envs")  # not after loading, nor across processes
    check_actions(trained_on if knows_wrappers else env)
    # Otherwise all that it knows is what it saw last, which some state must show.
    unmatched = []
    if not knows_wrappers and model._last_obs is not None and not model.get_vec_normalize_env():
        unmatched = list(model._last_obs)

    size = int(np.clip(CHUNK_ENTRIES // gym.spaces.flatdim(model.observation_space), 1, 4096))
    for states in np.split(np.arange(S), range(size, S, size)):
        seen = np.asarray(observations(env, states))
        if knows_wrappers and not np.array_equal(seen, observations(trained_on, states)):
            raise ValueError(OTHER_OBSERVATIONS)
        unmatched = [last for last in unmatched if not _is_among(last, seen)]
        yield states, seen
    if unmatched:
        raise ValueError(OTHER_OBSERVATIONS)


def _is_among(observation: NDArray, seen: NDArray) -> bool:
    """Up to the last digits, which may differ where features are computed on another machine."""
    close = np.isclose(seen, observation, atol=1e-6).reshape(len(seen), -1)
    return bool(close.all(axis=1).any())


def _tensor(model: Any, seen: NDArray) -> Any:
    return model.policy.obs_to_tensor(seen)[0]
