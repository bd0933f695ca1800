"""What an agent sees in each state: by default its number, or else features of it."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from agents.reading.features import encode_labels
from mdp_envs import model_of


class FeatureObservations(gym.ObservationWrapper, gym.utils.RecordConstructorArgs):
    """Show a feature vector in place of the state's number, so that a network can generalise.

    The model is untouched, so a policy trained on this is still scored exactly, in every state.
    ``features`` is an array with a row for each state, or a function of a state's label. By
    default the labels themselves are encoded: numbers become coordinates from 0 to 1, and the
    cells of a board or the tokens of a text become one flag for each place and symbol.

    >>> FeatureObservations(gym.make("BellmanGrid-v0")).table[7]  # row 1, column 2
    array([0.25, 0.5 ], dtype=float32)
    """

    preserves_model = True

    def __init__(
        self, env: gym.Env, features: ArrayLike | Callable[[Any], ArrayLike] | None = None
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, features=features)
        gym.ObservationWrapper.__init__(self, env)
        mdp = model_of(env)
        if observers(env):
            raise ValueError("features are of states: apply FeatureObservations before other views")
        if features is None:
            features = encode_labels(mdp)
        elif callable(features):
            features = np.array([features(label) for label in mdp.states])
        table = np.array(features, dtype=np.float32, ndmin=1)
        if len(table) != mdp.n_states or not table.size or not np.isfinite(table).all():
            raise ValueError(
                f"features must be finite numbers for each of {mdp.n_states} states; "
                f"these have the shape {table.shape}"
            )
        self.table = table[:, None] if table.ndim == 1 else table
        low, high = min(table.min(), 0), max(table.max(), 1)
        self.observation_space = gym.spaces.Box(low, high, self.table.shape[1:], np.float32)

    def observation(self, observation: int) -> NDArray[np.float32]:
        return self.table[observation].copy()


def wrappers(env: Any) -> list[gym.Wrapper]:
    """The wrappers of ``env``, from the inside out."""
    if hasattr(env, "envs"):  # the copies in a vector environment are alike, as model_of checks
        return wrappers(env.envs[0])
    return [*wrappers(env.env), env] if isinstance(env, gym.Wrapper) else []


def observers(env: Any) -> list[gym.ObservationWrapper]:
    """The wrappers of ``env`` that change what is seen."""
    return [wrapper for wrapper in wrappers(env) if isinstance(wrapper, gym.ObservationWrapper)]


def check_actions(trained_on: Any) -> None:
    """Refuse an agent whose actions were translated on their way to the problem."""
    for wrapper in wrappers(trained_on):
        if isinstance(wrapper, gym.ActionWrapper):
            raise ValueError(
                f"the agent was trained behind {type(wrapper).__name__}, so its actions are not "
                "the problem's: pass policy_of a function that translates them"
            )


def state_attribute(env: gym.Env) -> str:
    """Where the innermost environment keeps its state: ours in ``state``, Gymnasium's in ``s``."""
    return "state" if hasattr(env.unwrapped, "state") else "s"


def observations(env: Any, states: ArrayLike) -> Any:
    """What ``env`` shows in each of ``states``, as a sequence."""
    seen: Any = states
    for wrapper in observers(env):
        if type(wrapper) is FeatureObservations:  # all at once; a subclass may show something else
            seen = wrapper.table[np.asarray(seen, dtype=int)]
        else:
            seen = [wrapper.observation(observation) for observation in seen]
    return seen


def offered_actions(env: Any) -> NDArray[np.bool_] | None:
    """``(S, A)``: what ``action_masks()`` says in each state, if a wrapper of ``env`` has one."""
    maskers: list[Any] = [w for w in wrappers(env) if hasattr(w, "action_masks")]
    if not maskers:
        return None
    masker, rows = maskers[-1], []
    inner, name = masker.unwrapped, state_attribute(masker)
    current = getattr(inner, name, None)  # it may be in the middle of an episode
    try:
        for state in range(inner.observation_space.n):
            setattr(inner, name, state)
            rows.append(np.array(masker.action_masks(), dtype=bool))
    finally:
        setattr(inner, name, current)
    return np.array(rows)
