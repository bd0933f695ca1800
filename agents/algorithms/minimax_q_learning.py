"""Minimax Q-learning: one table plays both sides of a turn-based, zero-sum game."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import update
from agents.core.choosing import Mask, best, epsilon_greedy_as
from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from mdp_envs import MDP

Signs = NDArray[np.float64]  # (S,), +1 where player 0 moves and -1 where player 1 does


@jitable
def minimax_q_learning(Q: Table, step: Step, sign: Signs) -> None:
    """Q-learning, with a min in place of the max where player 1 moves next."""
    update(Q, step, next_value=best(Q, step.next_state, sign[step.next_state]))


@jitable
def self_play(
    Q: Table, mask: Mask, state: int, epsilon: float, rng: np.random.Generator, sign: Signs
) -> int:
    return epsilon_greedy_as(sign[state], Q, mask, state, epsilon, rng)


class MinimaxQLearning(Learner):
    """Q-learning by self-play. ``Q`` is player 0's, and tends to the minimax values."""

    rule = staticmethod(minimax_q_learning)
    act = staticmethod(self_play)
    plays_games = True

    def __init__(self, env: gym.Env | MDP, **settings: Any) -> None:
        super().__init__(env, **settings)
        self.memory = self._sign
