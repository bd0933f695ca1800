"""TD(lambda) prediction: learning the values of a given policy."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import update
from agents.core.choosing import Mask, draw_action
from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from agents.core.schedules import Pace, Settings, Tally, step_size
from mdp_envs import MDP
from mdp_envs.options import check_probability
from mdp_envs.policies import Policy, as_table, evenly

FADED = 1e-6  # a trace below this is dropped, so that a step need not touch every state


class Traces(NamedTuple):
    V: NDArray[np.float64]  # (S,)
    visits: NDArray[np.int64]  # (S,)
    trace: NDArray[np.float64]  # (S,)
    recent: NDArray[np.int64]  # (S,); the first n_recent[0] are the states that have a trace
    n_recent: NDArray[np.int64]  # (1,)
    lambda_: float
    policy: Table
    settings: Settings
    tally: Tally


@jitable
def td_lambda(Q: Table, step: Step, memory: Traces) -> None:
    """V(x) += alpha * trace(x) * (r + gamma * V(s') - V(s)), for each recent state x.

    A visit sets a state's trace to 1, and each step multiplies it by gamma * lambda.
    """
    V, visits, trace, recent, n_recent, lambda_, _, settings, tally = memory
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
        V[x] += step_size(settings, tally, visits[x]) * trace[x] * error
        trace[x] *= settings.gamma * lambda_
        if trace[x] < FADED:  # the last of the list takes its place
            n_recent[0] -= 1
            trace[x], recent[i] = 0, recent[n_recent[0]]


@jitable
def follow(
    Q: Table, mask: Mask, state: int, epsilon: float, rng: np.random.Generator, memory: Traces
) -> int:
    return draw_action(memory.policy, state, rng.random())


class TDLambda(Learner):
    """TD(lambda) with replacing traces. It follows ``policy``; ``V`` and ``Q`` tend to its values.

    ``policy`` is ``(S,)`` actions, ``(S, A)`` probabilities or a dict. No policy is chosen here,
    so ``gamma`` is by default the model's own, even where that is 1.
    """

    rule = staticmethod(td_lambda)
    act = staticmethod(follow)
    pace = Pace(patience=10.0, on_policy=True)
    plays_games = True  # a fixed policy for both sides has values like any other

    def __init__(
        self, env: gym.Env | MDP, policy: Policy, *, lambda_: float = 0.5, **settings: Any
    ) -> None:
        if settings.get("epsilon") is not None:
            raise TypeError("TDLambda follows its policy, and so has no epsilon")
        super().__init__(env, **settings)
        table = as_table(policy, self._model or self.Q.shape)
        if self._model is not None:
            table[self._model.terminal] = evenly(self.mask[self._model.terminal])
        if (illegal := (table > 0) & ~self.mask).any():
            s, a = np.argwhere(illegal)[0]
            raise ValueError(f"the policy takes action {a} in state {s}, where it is not legal")
        visits, recent = np.zeros((2, len(table)), dtype=np.int64)
        lambda_ = check_probability("lambda_", lambda_)
        self.options = {"policy": table, "lambda_": lambda_}
        V, trace, n_recent = super().V, np.zeros(len(table)), np.zeros(1, dtype=np.int64)
        self.memory = Traces(
            V, visits, trace, recent, n_recent, lambda_, table, self.settings, self._tally
        )

    @property
    def V(self) -> NDArray[np.float64]:
        return self.memory.V

    @property
    def policy(self) -> Table:
        """``(S, A)``: the policy that it was given."""
        return self.memory.policy.copy()

    def _chances(self, states: Any, deterministic: bool) -> Table:
        return self.memory.policy[states].copy()

    def _default_gamma(self, mdp: MDP) -> float:
        return mdp.gamma
