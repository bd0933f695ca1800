"""Choosing an action from a table of values, or of probabilities."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from agents.core.loop import Agent
from agents.core.machine_code import jitable, jitable_allocating
from agents.core.schedules import Counts, Settings, exploration_rate, temperature
from mdp_envs.policies import evenly
from mdp_envs.sampling import draw

Mask = NDArray[np.bool_]  # (S, A), true where the action is legal


@jitable
def best(Q: NDArray, state: int, sign: float = 1.0) -> float:
    """``max_a Q(state, a)``, for use in an update rule. Compiled, it is faster than ``.max()``.

    Args:
        Q: ``(S, A)`` action values. Illegal actions are -inf, so they never count.
        state: The row.
        sign: -1 gives the min instead.

    Example:
        >>> float(best(np.array([[1.0, -np.inf, 3.0]]), 0))
        3.0
    """
    top = -np.inf
    for action in range(Q.shape[1]):
        top = max(top, sign * Q[state, action])
    return sign * top


@jitable
def greedy_value(agent: Agent, state: int) -> float:
    """V(state) = max_a Q(state, a), or the min where player 1 moves."""
    return best(agent.Q, state, agent.sign[state])


@jitable
def argmax(Q: NDArray, mask: Mask, state: int, sign: float, u: float) -> int:
    """A legal action with the largest ``sign * Q``. Among ties, ``u`` in [0, 1) picks evenly.

    With ``sign=0`` all legal actions tie, so this is a uniform choice.
    """
    top, choice, ties = -np.inf, -1, 1
    for action in range(Q.shape[1]):
        if mask[state, action]:
            value = sign * Q[state, action]
            if value > top or choice < 0:
                top, choice, ties = value, action, 1
            elif value == top:
                ties += 1
    skips = int(u * ties)  # `choice` is the first of the ties: walk on to the one that u picks
    while skips > 0:
        choice += 1
        if mask[state, choice] and sign * Q[state, choice] == top:
            skips -= 1
    return choice


@jitable
def epsilon_greedy(agent: Agent, state: int, time: int, epsilon: float, sign: float = 1.0) -> int:
    """With chance ``epsilon`` any legal action, and otherwise one that maximises ``sign * Q``."""
    explores = agent.rng.random() < epsilon
    return argmax(agent.Q, agent.mask, state, 0.0 if explores else sign, agent.rng.random())


@jitable
def boltzmann(agent: Agent, state: int, time: int, epsilon: float) -> int:
    """An action drawn in proportion to exp(Q / temperature), as the player to move sees Q."""
    Q, weights, total = agent.Q, agent.scratch, 0.0
    scale = agent.sign[state] / temperature(agent.settings, agent.totals)
    top = greedy_value(agent, state)  # taken out, so that exp cannot overflow
    for action in range(len(weights)):
        weights[action] = math.exp(scale * (Q[state, action] - top))  # 0 if it is illegal
        total += weights[action]
    return draw_action(weights, total * agent.rng.random())


@jitable_allocating
def users_exploration(agent: Agent, state: int, time: int, epsilon: float) -> int:
    """An action drawn from the weights that the user's ``explore`` gives."""
    values = agent.sign[state] * agent.Q[state]
    chances = exploration_chances(
        agent.settings.explore, values, agent.visits[state], agent.mask[state], epsilon
    )
    return draw_action(chances, agent.rng.random())


@jitable_allocating
def exploration_chances(
    explore: Callable, values: NDArray, visits: NDArray, legal: NDArray, epsilon: float
) -> NDArray[np.float64]:
    """``(A,)``: the weights of ``explore``, which sees the legal actions only, as probabilities."""
    actions = np.flatnonzero(legal)
    weights = np.asarray(explore(values[actions], visits[actions], epsilon)).ravel() * 1.0
    if len(weights) != len(actions) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError(
            "explore(values, visits, epsilon) must return a weight for each of the values: "
            "finite, not negative, and not all 0"
        )
    chances = np.zeros(len(legal))
    chances[actions] = weights / weights.sum()
    return chances


def behaviour_chances(
    values: NDArray, legal: Mask, visits: Counts, settings: Settings, totals: Counts
) -> NDArray[np.float64]:
    """``(N, A)``: the chances with which the functions above choose, in N rows of a table."""
    if not math.isnan(T := temperature(settings, totals)):
        return softmax(values / T, axis=1)
    # Rows with as many visits have the same rate, and there are few different counts.
    _, first, group = np.unique(visits.sum(axis=1), return_index=True, return_inverse=True)
    rates = np.array([exploration_rate(settings, totals, visits, i) for i in first])
    if settings.explore is not None:
        each = zip(values, visits, legal, rates[group].tolist(), strict=True)
        return np.array([exploration_chances(settings.explore, *row) for row in each])
    return epsilon_greedy_chances(values, legal, rates[group, None])


def epsilon_greedy_chances(
    values: NDArray, legal: Mask, epsilon: float | NDArray
) -> NDArray[np.float64]:
    """``(N, A)``: the chances of `epsilon_greedy`, for one rate or for ``(N, 1)``."""
    return (1 - epsilon) * greedy_chances(values) + epsilon * evenly(legal)


def greedy_chances(values: NDArray) -> NDArray[np.float64]:
    """``(N, A)``: equal chances for the largest values of each row. Illegal actions are -inf."""
    return evenly(values == values.max(axis=1, keepdims=True))


@jitable
def draw_action(chances: NDArray, u: float) -> int:
    """The action on which ``u`` falls among ``(A,)`` chances, if it is uniform below their sum."""
    action = draw(chances, 0, len(chances), u)
    while chances[action] == 0:  # rounding can carry a draw past the last real chance
        action -= 1
    return action
