"""What a learner knows of an environment before it takes a step."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.core.wrapper_effects import layers, needs_stepping
from mdp_envs import MDP, model_of
from mdp_envs.foreign import declared_model, time_limit
from mdp_envs.wrappers import change_by

N_STARTS = 50  # if one coordinate differs in all of this many starts, it is taken as continuous
MANY_OBSERVATIONS = 5000


class ProblemInfo(NamedTuple):
    """The facts that a learner is set up by. It is set up again when they change.

    Attributes:
        env: The environment.
        model: Its exact model, through its wrappers, or None.
        inner_model: The model under all its wrappers, or None. It gives the default discount.
        layout: The model whose states the observations stand for, or None. It gives the legal
            actions, players and the reference policy. That is ``model``, or else ``inner_model``
            if no wrapper declares a change of observations or actions.
        time_limit: The steps after which it truncates an episode, or None.
        needs_stepping: Whether some part of it must see every step.
    """

    env: gym.Env
    model: MDP | None
    inner_model: MDP | None
    layout: MDP | None
    time_limit: int | None
    needs_stepping: bool

    @classmethod
    def of(cls, env: gym.Env) -> "ProblemInfo":
        """The facts about ``env`` as it is now."""
        model = _or_none(model_of, env)
        inner = model or _or_none(declared_model, env)
        layout = model or (inner if _keeps_numbering(env) else None)
        return cls(env, model, inner, layout, time_limit(env), needs_stepping(env))

    def same_as(self, other: "ProblemInfo") -> bool:
        """Whether nothing has changed. A copy of a model is no change."""
        return all(
            a.same_as(b) if isinstance(a, MDP) and isinstance(b, MDP) else a == b
            for a, b in zip(self, other, strict=True)
        )

    def require_model(self) -> None:
        """Raise an error that says why the model cannot be sampled, if it cannot."""
        if "masks" in map(change_by, layers(self.env)[1:]):
            raise ValueError("compiled=True would skip a wrapper's action_masks(): leave it out")
        try:
            self.model or model_of(self.env)
        except (TypeError, ValueError) as error:
            raise ValueError(f"compiled=True needs the environment's model: {error}") from None


def _or_none(find: Callable[[gym.Env], MDP], env: gym.Env) -> MDP | None:
    with suppress(TypeError, ValueError):
        return find(env)
    return None


def _keeps_numbering(env: gym.Env) -> bool:
    inner, *wrappers = layers(env)
    return (
        not {"observations", "actions"} & set(map(change_by, wrappers))
        and env.observation_space == inner.observation_space
        and env.action_space == inner.action_space
    )


def by_row(
    what: str, by_state: NDArray, mdp: MDP, row_of_state: NDArray, table: NDArray
) -> NDArray:
    """``table``, with the entry of each of the model's states written to its observation's row.

    Raises:
        ValueError: If two states that are not terminal look alike and differ in their entries.
    """
    table[row_of_state] = by_state
    if mdp.observations.are_state_numbers:
        return table
    live = np.flatnonzero(~mdp.terminal)
    table[row_of_state[live]] = by_state[live]  # terminal states give way
    differs = (table[row_of_state[live]] != by_state[live]).any(axis=tuple(range(1, table.ndim)))
    if differs.any():
        state = live[differs.argmax()]
        other = live[row_of_state[live] == row_of_state[state]][-1]
        raise ValueError(
            f"{mdp.describe(state)} and {mdp.describe(other)} look alike, but differ in {what}: "
            "a table has one row for both, so let the observations tell them apart"
        )
    return table


def check_finite_observations(env: gym.Env) -> None:
    """Refuse an environment whose starts are continuous, since no observation would come twice."""
    space = env.observation_space
    starts: Any = None
    if not _has_floats(space):
        return
    with suppress(Exception):  # where no copy can be reset, `learn` finds out
        twin = deepcopy(env)
        starts = [gym.spaces.flatten(space, twin.reset(seed=n)[0]) for n in range(N_STARTS)]
    if starts and np.diff(np.sort(starts, axis=0), axis=0).all(axis=0).any():
        raise _continuous(space)


def check_repeats(space: gym.Space, n_observations: int, steps: int) -> None:
    """Refuse to go on if nearly every step so far has shown new floating-point numbers."""
    if n_observations > max(MANY_OBSERVATIONS, 0.99 * steps) and _has_floats(space):
        raise _continuous(space)


def _has_floats(space: gym.Space) -> bool:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        parts = space.values() if isinstance(space, gym.spaces.Dict) else space.spaces
        return any(map(_has_floats, parts))
    return isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)


def _continuous(space: gym.Space) -> TypeError:
    return TypeError(
        f"the observations in {space} do not repeat, so a table cannot learn from them: "
        "bin them with Gymnasium's DiscretizeObservation"
    )
