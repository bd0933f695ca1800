"""Monte Carlo control: learning from whole returns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.core.learner import Algorithm
from agents.core.loop import Step, Values
from agents.core.machine_code import jitable
from agents.core.schedules import Counts, DecayScales, Settings, step_size

LONGEST_RETURN = 10_000
LOOPING_RETURN = 20  # steps. On the catalogue, 50 or more left greedy policies stuck in loops.


class Episode(NamedTuple):
    """The record of the episode so far, and how many returns each pair has had."""

    states: NDArray[np.int64]  # (T,)
    actions: NDArray[np.int64]  # (T,)
    rewards: NDArray[np.float64]  # (T,)
    first_visit: NDArray[np.int64]  # (S, A), the step of each pair's first visit in this episode
    counts: NDArray[np.int64]  # (S, A)
    settings: Settings
    totals: Counts


@jitable
def monte_carlo(Q: Values, step: Step, episode: Episode) -> None:
    """When an episode is over, Q(s, a) += alpha * (G - Q(s, a)) for the first visit of each pair.

    G is the return from then on. One that is cut short, by a time limit or by the length of the
    record, is completed with Q(s', a').
    """
    states, actions, rewards, first_visit, counts, settings, totals = episode
    T = record_step(episode, step)
    for t in range(T - 1, -1, -1):
        first_visit[states[t], actions[t]] = t
    future = step.discount * Q[step.next_state, step.next_action]
    for t in range(T - 1, -1, -1):
        s, a, G = states[t], actions[t], rewards[t] + future
        if t == first_visit[s, a]:
            counts[s, a] += 1
            Q[s, a] += step_size(settings, totals, counts[s, a]) * (G - Q[s, a])
        future = settings.gamma * G


@jitable
def record_step(episode: Any, step: Step) -> int:
    """Write down a step. Return how many there are to learn from: 0 until the episode is over.

    A record that is full counts as over, and the next step begins another.
    """
    now = step.time % len(episode.states)
    episode.states[now], episode.actions[now] = step.state, step.action
    episode.rewards[now] = step.reward
    return now + 1 if step.last or now + 1 == len(episode.states) else 0


class MonteCarlo(Algorithm):
    """On-policy, first-visit Monte Carlo control. Its fixed point is SARSA's.

    Later visits in an episode share their ending with the first. To count each as a sample would
    let one lucky episode outweigh many, and shrink the step size before much is known.
    It takes the options of `Learner`. A function ``alpha(n)`` gets the number of the return.

    Example:
        >>> from mdp_envs import MDP
        >>> chain = MDP.from_toy_text([[[(1, 1, 0, False)]], [[(1, 2, 5, True)]], []], initial=0)
        >>> MonteCarlo(chain).learn(2).V  # after one episode
        array([5., 5., 0.])
    """

    rule = staticmethod(monte_carlo)
    decay = DecayScales(alpha=10.0, epsilon=50.0, on_policy=True)  # noisy returns need averaging
    learned = "states", "actions", "rewards", "counts"

    def _new_memory(self) -> Episode:
        T = min(self.settings.episode_steps, LONGEST_RETURN)
        states, actions = np.zeros((2, T), dtype=np.int64)
        first_visit, counts = np.zeros((2, *self.Q.shape), dtype=np.int64)
        return Episode(
            states, actions, np.zeros(T), first_visit, counts, self.settings, self._totals
        )
