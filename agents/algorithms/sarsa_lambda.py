"""SARSA(lambda): each error also corrects the pairs that led up to it."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithms.eligibility_traces import fade, mark, no_traces
from agents.algorithms.sarsa import Sarsa
from agents.core.learner import Algorithm
from agents.core.loop import Step, Values
from agents.core.machine_code import jitable
from mdp_envs.options import check_probability


class PairTraces(NamedTuple):
    """The pair (s, a) is entry number s * A + a."""

    trace: NDArray[np.float64]  # (S * A,)
    recent: NDArray[np.int64]  # (S * A,); the first n_recent[0] are the pairs that have a trace
    n_recent: NDArray[np.int64]  # (1,)
    alphas: Values  # the step size of each pair's last visit
    gamma_lambda: float


@jitable
def sarsa_lambda(Q: Values, step: Step, memory: PairTraces) -> None:
    """Q(x) += alpha * trace(x) * (r + gamma * Q(s', a') - Q(s, a)), for each recent pair x.

    A visit sets a pair's trace to 1, and each step multiplies it by gamma * lambda.
    """
    A = Q.shape[1]
    mark(memory, step.state * A + step.action, step.time)
    memory.alphas[step.state, step.action] = step.alpha
    target = step.reward + step.discount * Q[step.next_state, step.next_action]
    error = target - Q[step.state, step.action]
    for i in range(memory.n_recent[0]):
        pair = memory.recent[i]
        s, a = divmod(pair, A)
        Q[s, a] += memory.alphas[s, a] * memory.trace[pair] * error
    fade(memory, memory.gamma_lambda)


@dataclass(eq=False, repr=False)
class SarsaLambda(Algorithm):
    """SARSA(lambda) with replacing traces. Its fixed point is SARSA's.

    It takes the options of `Learner`, and one more.

    Args:
        lambda_: The decay of traces, from 0 for SARSA to 1; by default 0.5.

    Example:
        >>> from mdp_envs import MDP
        >>> chain = MDP.from_toy_text([[[(1, 1, 0, False)]], [[(1, 2, 4, True)]], []], initial=0)
        >>> SarsaLambda(chain, lambda_=0.5).learn(episodes=1).V
        array([2., 4., 0.])
    """

    _: KW_ONLY
    lambda_: float = 0.5

    rule = staticmethod(sarsa_lambda)
    decay = Sarsa.decay
    learned = "trace", "recent", "n_recent", "alphas"

    def _new_memory(self) -> PairTraces:
        return PairTraces(
            **no_traces(self.Q.size),
            alphas=np.zeros(self.Q.shape),
            gamma_lambda=self.settings.gamma * check_probability("lambda_", self.lambda_),
        )
