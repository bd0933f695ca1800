"""Upper-confidence-bound action selection (Sutton and Barto, Section 2.7), in every state."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import q_learning
from agents.core.action_selection import argmax, best, greedy_chances
from agents.core.learner import Algorithm
from agents.core.loop import Agent, Step, Values
from agents.core.machine_code import jitable
from agents.core.q_table import Rows, take
from agents.core.schedules import STEPS, Counts, DecayScales
from mdp_envs.options import check_float

MEAN_REWARD, SQUARES, SPREAD = range(3)


class Confidence(NamedTuple):
    c: float  # NaN for the default
    scale: NDArray[np.float64]  # (3,): MEAN_REWARD, a sum of SQUARES, and its largest mean, SPREAD
    bounds: Values  # (S, A), where `upper_bounds` writes
    totals: Counts


@jitable
def upper_bounds(Q: Values, visits: Counts, state: int, c: float, bounds: Values) -> None:
    """Q(s, a) + c * sqrt(ln t / N(s, a)) at visit t of the state, and inf if a is untried."""
    t = 1
    for a in range(Q.shape[1]):
        t += visits[state, a]
    log_t = math.log(t)
    for a in range(Q.shape[1]):
        n = visits[state, a]
        bounds[state, a] = Q[state, a] + c * math.sqrt(log_t / n) if n else np.inf


@jitable
def most_promising(agent: Agent, state: int, time: int, epsilon: float) -> int:
    """A legal action with the largest upper bound."""
    memory = agent.memory
    upper_bounds(agent.Q, agent.visits, state, bonus_weight(memory), memory.bounds)
    return argmax(memory.bounds, agent.mask, state, 1.0, agent.rng.random())


@jitable
def bonus_weight(memory: Confidence) -> float:
    """The given c, or else the default."""
    return max(math.sqrt(2 * memory.scale[SPREAD]), 1.0) if math.isnan(memory.c) else memory.c


@jitable
def ucb(Q: Values, step: Step, memory: Confidence) -> None:
    """Q-learning, and a measure of how far one of its targets can be from the truth.

    The reward in a target is noisy. The rest of it may be wrong by its whole size, since Q starts
    knowing nothing: an action that was last tried long ago has missed all that was learned since.
    """
    scale, n = memory.scale, memory.totals[STEPS]
    future, deviation = step.discount * best(Q, step.next_state), step.reward - scale[MEAN_REWARD]
    scale[MEAN_REWARD] += deviation / n
    scale[SQUARES] += deviation * (step.reward - scale[MEAN_REWARD]) + future**2
    scale[SPREAD] = max(scale[SPREAD], scale[SQUARES] / n)
    q_learning(Q, step, None)


@dataclass(eq=False, repr=False)
class UCB(Algorithm):
    """Q-learning that takes the action with the largest Q(s, a) + c * sqrt(ln N(s) / N(s, a)).

    On a bandit it is Sutton and Barto's method, with sample averages. In an MDP it treats each
    state as a bandit, so unlike `PSRL` it does not travel far to explore. It takes the options of
    `Learner` but ``epsilon`` and ``explore``, and one more.

    Args:
        c: The weight of the bonus, in the units of Q. By default c^2 is twice the variance of the
            rewards plus twice the mean of (gamma * V(s'))^2, at its largest so far and at least 1.

    Example:
        >>> import gymnasium as gym
        >>> bandit = gym.make("BellmanBandit-v0", means=[0, 1], noise=0)
        >>> UCB(bandit, c=2, seed=0).learn(1000).visits[0]  # the worse arm: about c**2 * ln t
        array([ 21, 979])
    """

    _: KW_ONLY
    epsilon: None = field(init=False, default=None)
    explore: None = field(init=False, default=None)
    c: float | None = None

    rule = staticmethod(ucb)
    act = staticmethod(most_promising)
    decay = DecayScales(alpha=5.0)  # the bonus assumes that Q is close to a sample average
    learned = ("scale",)

    def _new_memory(self) -> Confidence:
        c = math.nan if self.c is None else check_float("c", self.c, 0)
        return Confidence(c, np.zeros(3), np.zeros(self.Q.shape), self._totals)

    def _chances(self, rows: Rows, deterministic: bool) -> NDArray[np.float64]:
        if deterministic:
            return super()._chances(rows, deterministic)
        self._follow_options()
        Q, visits = self._table.values(rows), take(self.visits, rows, 0)
        bounds = np.zeros(Q.shape)
        for row in range(len(rows)):
            upper_bounds(Q, visits, row, bonus_weight(self.memory), bounds)
        bounds[~take(self.mask, rows, True)] = -np.inf
        return greedy_chances(bounds)
