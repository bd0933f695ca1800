"""A model in an agent's own terms: what it is shown in each state, and what it calls each action.

These are ``mdp.observations`` and the actions' numbers, unless the agent was trained where the
same states and actions have other numbers. Then their labels say which is which.
"""

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from agents.reading.problems import Problem, declared, same_moves
from mdp_envs import MDP, MDPEnv
from mdp_envs.actions import actions_of, as_label
from mdp_envs.observations import Observations


class View(NamedTuple):
    """How one agent sees one model."""

    mdp: MDP
    observations: Observations  # for each state of the model
    actions: Sequence[Hashable]  # for each action of the model, what the agent answers to take it
    columns: NDArray[np.intp]  # (A,): where each action of the model is in the agent's tables

    def by_state(self, table: NDArray) -> NDArray:
        """``(S, A)``, from a table with a row for each of ``observations.distinct``."""
        return table[self.observations.ids][:, self.columns]


def numbered_view(mdp: MDP) -> View:
    """The view of an agent that acts in ``MDPEnv(mdp)``."""
    return View(mdp, mdp.observations, range(mdp.n_actions), np.arange(mdp.n_actions))


def view_from(env: gym.Env | None, problem: Problem) -> View:
    """The view of an agent that knows the environment ``env``, or else the problem's own."""
    mdp, view = problem.mdp, numbered_view(problem.mdp)
    env = problem.env if env is None else env
    if env is None:
        return view
    own = declared(env)
    if own is mdp or (own is not None and same_moves(own, mdp)):
        return view
    if isinstance(inner := env.unwrapped, MDPEnv):
        return _renumbered(view, inner.mdp)
    return _by_integer_labels(view, env)


def _renumbered(view: View, other: MDP) -> View:
    """For an agent of another model, which may list the same labels in another order."""
    mdp = view.mdp
    show_numbers = mdp.observations.are_state_numbers and other.observations.are_state_numbers
    if show_numbers and (rows := _places(mdp.states, other.states)) is not None:
        view = view._replace(observations=other.observations.take(rows))
    if (columns := _places(mdp.actions, other.actions)) is not None:
        view = view._replace(actions=columns.tolist(), columns=columns)
    return view


def _by_integer_labels(view: View, env: gym.Env) -> View:
    """For an agent of the user's own environment, which shows and takes the labels themselves."""
    mdp, shown, taken = view.mdp, env.observation_space, env.action_space
    is_relabelled = mdp.observations.are_state_numbers and mdp.states != range(mdp.n_states)
    if is_relabelled and isinstance(shown, spaces.Discrete) and (live := _integer_labels(mdp)):
        if outside := [label for label in live if label not in shown]:
            raise ValueError(f"the agent's observations, {shown}, lack state {outside[0]}")
        labels = np.full(mdp.n_states, shown.start)  # a terminal state's is never acted on
        labels[~mdp.terminal] = live
        view = view._replace(observations=Observations(shown, labels.tolist()))
    answers = [as_label(action) for action in actions_of(taken)]
    if (columns := _places(mdp.actions, answers)) is not None:
        return view._replace(actions=mdp.actions, columns=columns)
    return view._replace(actions=answers) if len(answers) == mdp.n_actions else view


def _integer_labels(mdp: MDP) -> list[Any] | None:
    """The labels of the live states, or None as soon as one is no integer."""
    labels: list[Any] = []
    for state in np.flatnonzero(~mdp.terminal):
        if not isinstance(label := mdp.states[int(state)], Integral):
            return None
        labels.append(label)
    return labels


def _places(labels: Sequence[Hashable], others: Sequence[Hashable]) -> NDArray[np.intp] | None:
    """Where each label is among ``others``, if both are the same labels."""
    if labels is others or len(labels) != len(others):
        return None
    if labels == others:  # without listing them, if they are computed on demand
        return np.arange(len(labels))
    place = {label: i for i, label in enumerate(others)}
    places = [place.get(label) for label in labels]
    return None if None in places else np.array(places)
