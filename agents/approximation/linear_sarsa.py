"""Linear semi-gradient SARSA(lambda) (Sutton and Barto, Sections 10.1 and 12.7)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from agents.approximation.linear_learner import LinearLearner
from agents.approximation.weights import (
    Linear,
    add_to_trace,
    clear_trace,
    follow_trace,
    learned_in,
    output,
    outputs,
)
from agents.core.action_selection import Mask, best, epsilon_greedy, epsilon_greedy_chances
from agents.core.loop import Agent, Step, Values
from agents.core.machine_code import jitable
from agents.core.q_table import Rows
from agents.core.schedules import DecayScales, exploration_rate
from mdp_envs.options import check_probability
from mdp_envs.policies import as_probabilities


class Control(NamedTuple):
    Q: Linear
    lambda_: float


@jitable
def linear_sarsa(table: Values, step: Step, memory: Control) -> None:
    """w[:, a] += alpha * (r + gamma * Q(s', a') - Q(s, a)) * x(s), spread back by a trace."""
    Q = memory.Q
    if step.time == 0:
        clear_trace(Q)
    target = step.reward + step.discount * output(Q, step.next_state, step.next_action)
    error = target - output(Q, step.state, step.action)
    add_to_trace(Q, step.state, step.action)
    follow_trace(Q, error, decay=step.discount * memory.lambda_)


@jitable
def fill_row(agent: Agent, state: int) -> None:
    """Write the values of the actions into the table, for the choice among them."""
    outputs(agent.memory.Q, state, agent.Q[state])
    for action in range(agent.Q.shape[1]):
        if not agent.mask[state, action]:
            agent.Q[state, action] = -np.inf


@jitable
def linear_epsilon_greedy(agent: Agent, state: int, time: int, epsilon: float) -> int:
    """With chance ``epsilon`` any legal action, and otherwise one with the largest value."""
    fill_row(agent, state)
    return epsilon_greedy(agent, state, time, epsilon)


@jitable
def linear_greedy_value(agent: Agent, state: int) -> float:
    """max_a Q(state, a)"""
    fill_row(agent, state)
    return best(agent.Q, state)


@dataclass(eq=False, repr=False)
class LinearSarsa(LinearLearner):
    """Linear semi-gradient SARSA, with Q(s, a) = x(s) . w[:, a].

    With the default features it is tabular SARSA. With others, nothing guarantees a good policy,
    or that it settles on one. It takes the options of `LinearLearner`, and one more.

    Args:
        lambda_: The decay of its accumulating traces, from 0 for one-step SARSA to 1.

    Example:
        >>> import gymnasium as gym, agents, planners
        >>> from agents.approximation.coarse_coding import tile_coding
        >>> grid = gym.make("BellmanGrid-v0")
        >>> agent = LinearSarsa(grid, features=tile_coding(grid, tilings=4, tiles=2), seed=0)
        >>> planners.score(grid, agent.learn(200_000).policy).regret
        0.0
    """

    _: KW_ONLY
    lambda_: float = 0.0

    rule = staticmethod(linear_sarsa)
    act = staticmethod(linear_epsilon_greedy)
    state_value = staticmethod(linear_greedy_value)
    learned = learned_in("Q")
    decay = DecayScales(alpha=30.0, least_alpha=30.0, epsilon=50.0, on_policy=True)

    @property
    def weights(self) -> NDArray[np.float64]:
        """``(F, A)``: w."""
        return self.memory.Q.matrix

    @property  # type: ignore[misc]
    def Q(self) -> Values:
        """``(rows, A)``: X w, which cannot be edited. Illegal actions have -inf."""
        self._state_rows()  # this refuses where rows stand for nothing that a user can name
        Q = self._action_values(*self._in_rows(np.arange(len(self.mask))))
        Q.flags.writeable = False
        return Q

    @property
    def policy(self) -> NDArray:
        """``(S,)``: the greedy action in each state. Of tied ones, the first."""
        return self.probabilities().argmax(axis=1)

    def action_values(self, observations: Sequence[Any]) -> Values:
        """``(N, A)``: Q for N observations."""
        return self._action_values(*self._at(observations))

    def action_probabilities(
        self, observations: Sequence[Any], deterministic: bool = True
    ) -> NDArray[np.float64]:
        """``(N, A)``: the chance that ``predict`` returns each action, for N observations."""
        return self._choice(*self._at(observations), deterministic)

    def _chances(self, rows: Rows, deterministic: bool) -> NDArray[np.float64]:
        return self._choice(*self._in_rows(rows), deterministic)

    def _values(self, rows: Rows) -> NDArray[np.float64]:
        return self._action_values(*self._in_rows(rows)).max(axis=1)

    def _action_values(self, X: csr_array, legal: Mask) -> Values:
        return np.where(legal, X @ self.weights, -np.inf)

    def _choice(self, X: csr_array, legal: Mask, deterministic: bool) -> NDArray[np.float64]:
        Q = self._action_values(X, legal)
        if deterministic:
            return as_probabilities(Q.argmax(axis=1), Q.shape[1])
        self._follow_options()
        epsilon = exploration_rate(self.settings, self._totals, self.visits, 0)  # as in every state
        return epsilon_greedy_chances(Q, legal, epsilon)

    def _new_memory(self) -> Control:
        Q = Linear.zeros(self._feature_rows(), self.mask.shape[1], self.settings, self._totals)
        return Control(Q, check_probability("lambda_", self.lambda_))
