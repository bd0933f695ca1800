"""Double Q-learning: one table chooses the next action, and another says what it is worth."""

from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import update
from agents.core.choosing import Mask, argmax
from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from mdp_envs import MDP


class Halves(NamedTuple):
    tables: NDArray[np.float64]  # (2, S, A)
    mask: Mask
    rng: np.random.Generator


@jitable
def double_q_learning(Q: Table, step: Step, halves: Halves) -> None:
    """Q1(s, a) += alpha * (r + gamma * Q2(s', argmax Q1(s', .)) - Q1(s, a)), or the reverse."""
    coin = 0 if halves.rng.random() < 0.5 else 1
    chooser, judge = halves.tables[coin], halves.tables[1 - coin]
    choice = argmax(chooser, halves.mask, step.next_state, 1.0, halves.rng.random())
    update(chooser, step, next_value=judge[step.next_state, choice])
    s, a = step.state, step.action
    Q[s, a] = (chooser[s, a] + judge[s, a]) / 2


class DoubleQLearning(Learner):
    """Van Hasselt's double Q-learning, which does not mistake lucky estimates for good actions.

    ``Q`` is the mean of its two tables, and tends to Q*.
    """

    rule = staticmethod(double_q_learning)

    def __init__(self, env: gym.Env | MDP, **settings: Any) -> None:
        super().__init__(env, **settings)
        self.memory = Halves(np.stack([self.Q, self.Q]), self.mask, self._rng)

    def learn(self, steps: int) -> Self:
        tables = self.memory.tables
        if self.Q.shape == self.mask.shape:  # values assigned to Q are meant for both tables
            assigned = tables.mean(axis=0) != self.Q
            tables[:, assigned & self.mask] = self.Q[assigned & self.mask]
        return super().learn(steps)
