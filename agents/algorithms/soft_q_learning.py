"""Soft Q-learning: the max of Q-learning becomes a log-sum-exp."""

import math
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp, softmax

from agents.algorithms.q_learning import update
from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from mdp_envs import MDP
from mdp_envs.checks import weights
from mdp_envs.options import check_positive


class Softness(NamedTuple):
    temperature: float
    reference: Table


@jitable
def soft_q_learning(Q: Table, step: Step, soft: Softness) -> None:
    """The next value is beta * log sum_a' ref(a' | s') * exp(Q(s', a') / beta)."""
    s, top, total = step.next_state, -np.inf, 0.0
    for a in range(Q.shape[1]):
        if soft.reference[s, a] > 0:
            top = max(top, Q[s, a])  # taken out of the sum, so that exp cannot overflow
    for a in range(Q.shape[1]):
        if soft.reference[s, a] > 0:
            total += soft.reference[s, a] * math.exp((Q[s, a] - top) / soft.temperature)
    next_value = top + soft.temperature * math.log(total) if step.discount > 0 else 0.0
    update(Q, step, next_value)


class SoftQLearning(Learner):
    """Q-learning for reward minus ``temperature`` times the KL divergence from ``reference``.

    The reference is by default the model's own, or plain entropy where it has none. ``Q`` tends
    to that of ``planners.solve(env, temperature=...)``, and ``soft_policy`` to its policy.
    """

    rule = staticmethod(soft_q_learning)

    def __init__(
        self,
        env: gym.Env | MDP,
        *,
        temperature: float = 0.001,
        reference: ArrayLike | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(env, **settings)
        if reference is None and self._model is not None:
            reference = self._model.reference
        shape = self.Q.shape
        ref = np.ones(shape) if reference is None else weights("reference", reference, shape)
        if self._model is not None:
            ref[self._model.terminal] = 1
        allowed = ((ref > 0) & self.mask).any(axis=1)
        if not allowed.all():
            raise ValueError(
                f"reference gives no weight to a legal action in state {allowed.argmin()}"
            )
        self.memory = Softness(check_positive("temperature", temperature), ref)
        self.options = self.memory._asdict()

    @property
    def soft_policy(self) -> Table:
        """``(S, A)``: pi(a | s) in proportion to ref(a | s) * exp(Q(s, a) / temperature)."""
        return softmax(self._logits(), axis=1)

    @property
    def V(self) -> NDArray[np.float64]:
        """``(S,)``: the soft value of each state."""
        return self._zero_at_the_end(self.memory.temperature * logsumexp(self._logits(), axis=1))

    def _logits(self) -> Table:
        with np.errstate(divide="ignore"):
            return self._preferences() / self.memory.temperature + np.log(self.memory.reference)
