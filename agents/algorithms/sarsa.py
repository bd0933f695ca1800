"""On-policy control: SARSA and Expected SARSA learn the values of the policy that they follow."""

import math
from typing import Any

from agents.algorithms.q_learning import update
from agents.core.choosing import best
from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from agents.core.schedules import Pace


@jitable
def sarsa(Q: Table, step: Step, memory: Any) -> None:
    """Q(s, a) += alpha * (r + gamma * Q(s', a') - Q(s, a)), where a' is really taken next."""
    update(Q, step, next_value=Q[step.next_state, step.next_action])


@jitable
def expected_sarsa(Q: Table, step: Step, memory: Any) -> None:
    """SARSA, with Q(s', a') averaged over the epsilon-greedy choice of a'."""
    total, n_legal = 0.0, 0
    for action in range(Q.shape[1]):
        if math.isfinite(Q[step.next_state, action]):
            total += Q[step.next_state, action]
            n_legal += 1
    greedy, random = best(Q, step.next_state), total / n_legal
    update(Q, step, next_value=(1 - step.epsilon) * greedy + step.epsilon * random)


class Sarsa(Learner):
    """SARSA. With a fixed ``epsilon``, ``Q`` tends to that of the best epsilon-greedy policy."""

    rule = staticmethod(sarsa)
    pace = Pace(patience=20.0, curiosity=50.0, on_policy=True)  # exploring spoils its values


class ExpectedSarsa(Learner):
    """Expected SARSA: the same fixed point as SARSA's, with less noise on the way."""

    rule = staticmethod(expected_sarsa)
    pace = Pace(patience=30.0, curiosity=50.0, on_policy=True)
