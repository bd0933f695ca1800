"""Q-learning: one short rule, which ``run`` in ``core/loop.py`` calls after every step."""

from typing import Any

from agents.core.action_selection import best
from agents.core.learner import Algorithm
from agents.core.loop import Step, Values
from agents.core.machine_code import jitable


@jitable
def q_learning(Q: Values, step: Step, memory: Any) -> None:
    """Q(s, a) += alpha * (r + gamma * max_a' Q(s', a') - Q(s, a))"""
    update(Q, step, next_value=best(Q, step.next_state))


@jitable
def update(Q: Values, step: Step, next_value: float) -> None:
    """Move Q(s, a) towards r + gamma * next_value. One-step rules differ only in that value."""
    target = step.reward + step.discount * next_value
    Q[step.state, step.action] += step.alpha * (target - Q[step.state, step.action])


class QLearning(Algorithm):
    """Watkins's Q-learning, which learns the optimal values while it explores.

    ``Q`` tends to Q* under any exploration that keeps trying every legal action in every state,
    if the step size decays as the default does and the observations tell the states apart.
    It takes the options of `Learner`.

    Example:
        >>> from mdp_envs import MDP
        >>> loop = MDP.from_arrays([[[1.0]]], [1.0], gamma=0.9)  # +1 for ever is worth 10
        >>> QLearning(loop, seed=0).learn(100_000).Q.round(1)
        array([[10.]])
    """

    rule = staticmethod(q_learning)
