"""Monte Carlo control: learning from whole returns."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from mdp_envs import MDP

LONGEST_RETURN = 10_000


class Episode(NamedTuple):
    states: NDArray[np.int64]
    actions: NDArray[np.int64]
    rewards: NDArray[np.float64]
    alphas: NDArray[np.float64]
    gamma: float


@jitable
def monte_carlo(Q: Table, step: Step, episode: Episode) -> None:
    """When an episode is over, Q(s, a) += alpha * (G - Q(s, a)) for each step and its return G.

    A return that is cut short, by a time limit or by the length of the record, is completed
    with Q(s', a').
    """
    now = step.time % len(episode.states)
    episode.states[now], episode.actions[now] = step.state, step.action
    episode.rewards[now], episode.alphas[now] = step.reward, step.alpha
    if not step.last and now + 1 < len(episode.states):
        return
    future = step.discount * Q[step.next_state, step.next_action]
    for t in range(now, -1, -1):
        s, a, G = episode.states[t], episode.actions[t], episode.rewards[t] + future
        Q[s, a] += episode.alphas[t] * (G - Q[s, a])
        future = episode.gamma * G


class MonteCarlo(Learner):
    """On-policy, every-visit Monte Carlo control. Its fixed point is SARSA's."""

    rule = staticmethod(monte_carlo)
    patience, curiosity, on_policy = 10.0, 50.0, True  # noisy returns leave much to average

    def __init__(self, env: gym.Env | MDP, **settings: Any) -> None:
        super().__init__(env, **settings)
        n = min(self.settings.episode_steps, LONGEST_RETURN)
        states, actions = np.zeros((2, n), dtype=np.int64)
        self.memory = Episode(states, actions, np.zeros(n), np.zeros(n), self.gamma)
