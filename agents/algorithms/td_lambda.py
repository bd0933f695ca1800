"""TD(lambda) prediction: learning the values of a given policy."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithms.eligibility_traces import fade, mark, no_traces
from agents.algorithms.prediction import Predictor
from agents.algorithms.q_learning import update
from agents.core.loop import Step, Values
from agents.core.machine_code import jitable
from agents.core.schedules import Counts, Settings, step_size
from mdp_envs.options import check_probability


class Traces(NamedTuple):
    V: NDArray[np.float64]  # (S,)
    visits: NDArray[np.int64]  # (S,)
    trace: NDArray[np.float64]  # (S,)
    recent: NDArray[np.int64]  # (S,); the first n_recent[0] are the states that have a trace
    n_recent: NDArray[np.int64]  # (1,)
    lambda_: float
    policy: NDArray[np.float64]  # (S, A)
    settings: Settings
    totals: Counts


@jitable
def td_lambda(Q: Values, step: Step, memory: Traces) -> None:
    """V(x) += alpha * trace(x) * (r + gamma * V(s') - V(s)), for each recent state x.

    A visit sets a state's trace to 1, and each step multiplies it by gamma * lambda.
    """
    V, visits, trace, recent, n_recent, lambda_, _, settings, totals = memory
    mark(memory, step.state, step.time)
    visits[step.state] += 1
    update(Q, step, next_value=V[step.next_state])
    error = step.reward + step.discount * V[step.next_state] - V[step.state]
    for i in range(n_recent[0]):
        x = recent[i]
        V[x] += step_size(settings, totals, visits[x]) * trace[x] * error
    fade(memory, settings.gamma * lambda_)


@dataclass(eq=False, repr=False)
class TDLambda(Predictor):
    """TD(lambda) with replacing traces. It follows ``policy``; ``V`` and ``Q`` tend to its values.

    It takes the options of `Learner` but ``epsilon`` and ``explore``, and these.

    Args:
        policy: ``(S,)`` actions, ``(S, A)`` probabilities or a dict. It must do the same in states
            that look alike. By default every legal action is equally likely.
        lambda_: The decay of traces, from 0 for one-step TD to 1.
        gamma: By default the model's own, even where that is 1, since no policy is chosen here.

    Example:
        >>> from mdp_envs import MDP
        >>> chain = MDP.from_toy_text([[[(1, 1, 0, False)]], [[(1, 2, 4, True)]], []], initial=0)
        >>> TDLambda(chain, [0, 0, 0], lambda_=0.5, alpha=1).learn(2).V
        array([2., 4., 0.])
    """

    _: KW_ONLY
    lambda_: float = 0.5

    rule = staticmethod(td_lambda)
    learned = "V", "visits", "trace", "recent", "n_recent"

    def _new_memory(self) -> Traces:
        return Traces(
            V=self._initial_values(),
            visits=np.zeros(len(self.Q), dtype=np.int64),
            **no_traces(len(self.Q)),
            lambda_=check_probability("lambda_", self.lambda_),
            policy=self._policy_by_row(),
            settings=self.settings,
            totals=self._totals,
        )
