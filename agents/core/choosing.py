"""Choosing an action from a table of values, or of probabilities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from agents.core.compiling import jitable
from mdp_envs.sampling import draw

Mask = NDArray[np.bool_]  # (S, A), true where the action is legal


@jitable
def best(Q: NDArray, state: int, sign: float = 1.0) -> float:
    """max_a Q(state, a), or with ``sign=-1`` the min. Compiled, it is faster than ``.max()``."""
    top = -np.inf
    for action in range(Q.shape[1]):
        top = max(top, sign * Q[state, action])
    return sign * top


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
def epsilon_greedy(
    Q: NDArray, mask: Mask, state: int, epsilon: float, rng: np.random.Generator, memory: Any
) -> int:
    """With chance ``epsilon`` any legal action, and otherwise a best one."""
    return epsilon_greedy_as(1.0, Q, mask, state, epsilon, rng)


@jitable
def epsilon_greedy_as(
    sign: float, Q: NDArray, mask: Mask, state: int, epsilon: float, rng: np.random.Generator
) -> int:
    """The same for the player who maximises ``sign * Q``."""
    explores = rng.random() < epsilon
    return argmax(Q, mask, state, 0.0 if explores else sign, rng.random())


@jitable
def draw_action(policy: NDArray, state: int, u: float) -> int:
    """The action on which ``u``, uniform in [0, 1), falls in a table of probabilities."""
    action = draw(policy[state], 0, policy.shape[1], u)
    while policy[state, action] == 0:  # rounding can carry a draw past the last real chance
        action -= 1
    return action
