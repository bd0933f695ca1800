"""On-policy control: SARSA and Expected SARSA learn the values of the policy that they follow."""

import math
from dataclasses import dataclass, field
from typing import Any

from agents.algorithms.q_learning import update
from agents.core.action_selection import best
from agents.core.learner import Algorithm
from agents.core.loop import Step, Values
from agents.core.machine_code import jitable
from agents.core.schedules import DecayScales


@jitable
def sarsa(Q: Values, step: Step, memory: Any) -> None:
    """Q(s, a) += alpha * (r + gamma * Q(s', a') - Q(s, a)), where a' is really taken next."""
    update(Q, step, next_value=Q[step.next_state, step.next_action])


@jitable
def expected_sarsa(Q: Values, step: Step, memory: Any) -> None:
    """SARSA, with Q(s', a') averaged over the epsilon-greedy choice of a'."""
    total, n_legal = 0.0, 0
    for action in range(Q.shape[1]):
        if math.isfinite(Q[step.next_state, action]):
            total += Q[step.next_state, action]
            n_legal += 1
    greedy, random = best(Q, step.next_state), total / n_legal
    update(Q, step, next_value=(1 - step.epsilon) * greedy + step.epsilon * random)


class Sarsa(Algorithm):
    """SARSA. With a fixed ``epsilon``, ``Q`` tends to that of the best epsilon-greedy policy.

    It takes the options of `Learner`.

    Example:
        >>> import gymnasium as gym
        >>> agent = Sarsa(gym.make("CliffWalking-v1"), epsilon=0.1, seed=0).learn(100_000)
        >>> agent.predict(24)  # beside the cliff, it goes up to a safer path
        (0, None)
    """

    rule = staticmethod(sarsa)
    decay = DecayScales(alpha=20.0, epsilon=50.0, on_policy=True)  # exploring spoils its values


@dataclass(eq=False, repr=False)
class ExpectedSarsa(Algorithm):
    """Expected SARSA: the same fixed point as SARSA's, with less noise on the way.

    It takes the options of `Learner` but ``explore``, since its target is epsilon-greedy's mean.

    Example:
        >>> from mdp_envs import MDP
        >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[0, 2]], gamma=0.5)
        >>> ExpectedSarsa(bandit, alpha=1, epsilon=1, seed=0).learn(1000).Q.round(3)
        array([[1., 3.]])
    """

    explore: None = field(init=False, default=None)

    rule = staticmethod(expected_sarsa)
    decay = DecayScales(alpha=30.0, epsilon=50.0, on_policy=True)
