"""TD(lambda) prediction: learning the values of a given policy."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import update
from agents.core.action_selection import draw_action
from agents.core.learner import Algorithm
from agents.core.loop import Agent, Step, Values
from agents.core.machine_code import jitable
from agents.core.problem import by_row
from agents.core.q_table import Rows
from agents.core.schedules import Counts, DecayScales, Schedule, Settings, step_size
from agents.core.spaces import UNSEEN
from mdp_envs import MDP
from mdp_envs.options import check_probability
from mdp_envs.policies import PolicyLike, as_table, evenly

SMALLEST_TRACE = 1e-6  # less is dropped, so that a step need not touch every state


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
    if step.time == 0:  # a new episode owes nothing to the last
        for i in range(n_recent[0]):
            trace[recent[i]] = 0
        n_recent[0] = 0
    if trace[step.state] == 0:
        recent[n_recent[0]] = step.state
        n_recent[0] += 1
    trace[step.state] = 1
    visits[step.state] += 1

    update(Q, step, next_value=V[step.next_state])
    error = step.reward + step.discount * V[step.next_state] - V[step.state]
    for i in range(n_recent[0] - 1, -1, -1):
        x = recent[i]
        V[x] += step_size(settings, totals, visits[x]) * trace[x] * error
        trace[x] *= settings.gamma * lambda_
        if trace[x] < SMALLEST_TRACE:  # the last of the list takes its place
            n_recent[0] -= 1
            trace[x], recent[i] = 0, recent[n_recent[0]]


@jitable
def given_policy(agent: Agent, state: int, epsilon: float) -> int:
    """An action drawn from the policy that is being evaluated."""
    return draw_action(agent.memory.policy[state], agent.rng.random())


class TDLambda(Algorithm):
    """TD(lambda) with replacing traces. It follows ``policy``; ``V`` and ``Q`` tend to its values.

    Args:
        env: As for `Learner`, like the options that are not described here.
        policy: ``(S,)`` actions, ``(S, A)`` probabilities or a dict. It must do the same in states
            that look alike.
        lambda_: The decay of traces, from 0 for one-step TD to 1.
        gamma: By default the model's own, even where that is 1, since no policy is chosen here.

    Example:
        >>> chain = MDP.from_toy_text([[[(1, 1, 0, False)]], [[(1, 2, 4, True)]], []], initial=0)
        >>> TDLambda(chain, [0, 0, 0], lambda_=0.5, alpha=1).learn(2).V
        array([2., 4., 0.])
    """

    rule = staticmethod(td_lambda)
    act = staticmethod(given_policy)
    decay = DecayScales(alpha=10.0, on_policy=True)
    plays_games = True  # a fixed policy for both sides has values like any other
    learned = "V", "visits", "trace", "recent", "n_recent"

    def __init__(
        self,
        env: gym.Env | MDP,
        policy: PolicyLike,
        *,
        lambda_: float = 0.5,
        seed: int | None = None,
        gamma: float | None = None,
        alpha: Schedule = None,
        initial_value: float = 0.0,
        episode_steps: int | None = None,
        compiled: bool | None = None,
    ) -> None:
        self._policy: Any = policy
        self.lambda_ = lambda_
        super().__init__(
            env,
            seed=seed,
            gamma=gamma,
            alpha=alpha,
            initial_value=initial_value,
            episode_steps=episode_steps,
            compiled=compiled,
        )

    @property
    def policy(self) -> NDArray[np.float64]:
        """``(S, A)``: the policy that it was given."""
        return self._policy.copy()

    def _values(self, rows: Rows) -> NDArray[np.float64]:
        return self.memory.V[rows]

    def _chances(self, rows: Rows, deterministic: bool) -> NDArray[np.float64]:
        if (rows == UNSEEN).any():
            raise ValueError("the policy has no action for an observation that no state shows")
        return self.memory.policy[rows]

    def _options(self) -> dict[str, Any]:
        options = super()._options() | {"policy": self._policy, "lambda_": self.lambda_}
        return {name: options[name] for name in options.keys() - {"epsilon", "explore"}}

    def _new_memory(self) -> Traces:
        S = len(self.Q)
        visits, recent = np.zeros((2, S), dtype=np.int64)
        return Traces(
            V=super()._values(np.arange(S)),
            visits=visits,
            trace=np.zeros(S),
            recent=recent,
            n_recent=np.zeros(1, dtype=np.int64),
            lambda_=check_probability("lambda_", self.lambda_),
            policy=self._policy_by_row(),
            settings=self.settings,
            totals=self._totals,
        )

    def _policy_by_row(self) -> NDArray[np.float64]:
        mdp = self._problem.layout
        if mdp is None and self._table.index.grows:
            raise ValueError(
                "a policy is given by state, and this environment's states are not known: "
                "pass MDP.from_env(env)"
            )
        self._policy = policy = as_table(self._policy, mdp or self.Q.shape)
        if mdp is not None:
            policy[mdp.terminal] = evenly(mdp.mask[mdp.terminal])
            policy = by_row("the policy", policy, mdp, self._rows, evenly(self.mask))
        if (illegal := (policy > 0) & ~self.mask).any():
            s, a = np.argwhere(illegal)[0]
            raise ValueError(f"the policy takes action {a} in state {s}, where it is not legal")
        return policy

    def _default_gamma(self, mdp: MDP) -> float:
        return mdp.gamma
