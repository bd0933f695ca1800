"""What a Stable-Baselines3 model still shows of its training, when its environment is gone.

A saved model keeps no wrappers. It does keep its last observation, the observation before
``VecNormalize`` changed that, and the returns of its last hundred episodes.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from agents import sb3
from mdp_envs import MDP
from mdp_envs.observations import Observations

PRECISION = 1e-5  # networks compute in single precision, and Monitor rounds to six decimals


def saw_other_observations(model: Any, observations: Observations) -> bool:
    """Whether the model was last shown something that no state shows."""
    if model._last_obs is None:  # `load(path, env=...)` forgets it
        can_be_normalized = not isinstance(observations.space, spaces.Discrete)
        return can_be_normalized and not _is_off_policy(model) and may_have_normalized(model)
    shown = {_key(value) for value in observations.distinct}
    missing = [last for last in _unbatched(model._last_obs) if _key(last) not in shown]
    # Features that were computed on another machine may differ in their last digits.
    return not all(any(_is_close(last, x) for x in observations.distinct) for last in missing)


def may_have_normalized(model: Any) -> bool:
    """Whether a model that has no ``VecNormalize`` now may have been trained with one."""
    raw, last = model._last_original_obs, model._last_obs
    if raw is None or not _is_off_policy(model):
        return raw is not None
    if isinstance(model.observation_space, spaces.Discrete) and model._episode_num > 0:
        return False  # with it, the library fails at the end of the first episode
    # Without it, an off-policy model keeps the observation before its last there. So equal ones
    # come from VecNormalize, or from a last step that stayed where it was.
    return last is not None and all(map(_is_close, _unbatched(raw), _unbatched(last)))


def was_paid_otherwise(model: Any, mdp: MDP) -> bool:
    """Whether the model remembers a reward or a return that ``mdp`` cannot pay."""
    if mdp.reward_weights is not None or not mdp.is_stored:
        return False
    rewards = np.unique(mdp.outcomes.reward)
    if (buffer := getattr(model, "replay_buffer", None)) is not None:
        paid = np.unique(buffer.rewards[: buffer.size()])
        if not all(np.isclose(rewards, reward, PRECISION, 0).any() for reward in paid):
            return True
    episodes = [(episode["r"], episode["l"]) for episode in model.ep_info_buffer or []]
    if not episodes:
        return False
    returns, lengths = np.transpose(episodes)
    if (rewards == rewards.round()).all() and (np.abs(returns - returns.round()) > PRECISION).any():
        return True
    least, most = (sign * _best_returns(mdp, sign, int(lengths.max())) for sign in (-1, 1))
    slack, steps = PRECISION * (1 + np.abs(returns)), lengths.astype(int) - 1
    return bool(((returns < least[steps] - slack) | (returns > most[steps] + slack)).any())


def _best_returns(mdp: MDP, sign: int, steps: int) -> np.ndarray:
    """``(steps,)``: the greatest sum of ``sign * reward`` along any path of 1, 2, ... steps."""
    indptr, next_state, _, reward, terminated = mdp.outcomes
    starts = indptr[: -1 : mdp.n_actions]  # every state has an outcome
    V, best = np.zeros(mdp.n_states), np.empty(steps)
    for step in range(steps):
        V = np.maximum.reduceat(sign * reward + np.where(terminated, 0, V[next_state]), starts)
        best[step] = V.max()
    return best


def _is_off_policy(model: Any) -> bool:
    return sb3.is_a(model, "OffPolicyAlgorithm")


def _unbatched(batch: Any) -> list[Any]:
    if isinstance(batch, dict):
        return [dict(zip(batch, parts, strict=True)) for parts in zip(*batch.values(), strict=True)]
    return list(batch)


def _flat(observation: Any) -> np.ndarray:
    """Its numbers. A picture's channels come last, wherever the library had put them."""
    if isinstance(observation, dict):
        return np.concatenate([_flat(observation[key]) for key in sorted(observation)])
    array = np.asarray(observation)
    if array.ndim == 3 and array.dtype == np.uint8 and np.argmin(array.shape) == 0:
        array = array.transpose(1, 2, 0)
    return array.astype(np.float32).ravel()


def _key(observation: Any) -> bytes:
    return _flat(observation).tobytes()


def _is_close(a: Any, b: Any) -> bool:
    return bool(np.allclose(_flat(a), _flat(b), rtol=1e-6, atol=1e-6))
