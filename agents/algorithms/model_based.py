"""Agents that estimate a model from what they have seen, and plan on it: Dyna-Q and R-max."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import q_learning
from agents.core.choosing import best
from agents.core.compiling import jitable
from agents.core.learner import Learner
from agents.core.loop import Step, Table
from mdp_envs import MDP
from mdp_envs.options import check_float, check_int

NEXT_STATE, COUNT, OLDER = range(3)


class Estimate(NamedTuple):
    """An estimated model. Each pair's successors form a linked list, so that it stays sparse."""

    visits: NDArray[np.int64]  # (S, A)
    total_reward: Table
    newest: NDArray[np.int64]  # (S, A), the row of `successors` where the list starts; 0 if empty
    successors: NDArray[np.int64]  # (N, 3): NEXT_STATE, COUNT, and the row of an OLDER one
    n_successors: NDArray[np.int64]  # (1,)
    known: NDArray[np.int64]  # (S * A, 2); the first n_known[0] are the pairs to plan with
    n_known: NDArray[np.int64]  # (1,)
    max_reward: NDArray[np.float64]  # (1,), a bound on the reward of a step
    horizon: float  # a bound on the discounted number of steps
    known_after: int
    planning_steps: int
    gamma: float
    rng: np.random.Generator


@jitable
def record(model: Estimate, step: Step) -> None:
    """Count one transition. An ending has no successor to count."""
    s, a = step.state, step.action
    model.total_reward[s, a] += step.reward
    if model.visits[s, a] == model.known_after:
        model.known[model.n_known[0], 0], model.known[model.n_known[0], 1] = s, a
        model.n_known[0] += 1
    if step.discount == 0:
        return
    row = model.newest[s, a]
    while row != 0 and model.successors[row, NEXT_STATE] != step.next_state:
        row = model.successors[row, OLDER]
    if row == 0:
        model.n_successors[0] += 1
        row = model.n_successors[0]
        model.successors[row, NEXT_STATE] = step.next_state
        model.successors[row, OLDER] = model.newest[s, a]
        model.newest[s, a] = row
    model.successors[row, COUNT] += 1


@jitable
def back_up(Q: Table, model: Estimate, s: int, a: int) -> None:
    """Q(s, a) = R(s, a) + gamma * sum_s' P(s' | s, a) max_a' Q(s', a'), with P and R estimated."""
    future, row = 0.0, model.newest[s, a]
    while row != 0:
        future += model.successors[row, COUNT] * best(Q, model.successors[row, NEXT_STATE])
        row = model.successors[row, OLDER]
    Q[s, a] = (model.total_reward[s, a] + model.gamma * future) / model.visits[s, a]


@jitable
def plan(Q: Table, model: Estimate) -> None:
    """Back up a few known pairs, picked at random."""
    for _ in range(model.planning_steps if model.n_known[0] else 0):
        i = int(model.rng.random() * model.n_known[0])
        back_up(Q, model, model.known[i, 0], model.known[i, 1])


@jitable
def dyna_q(Q: Table, step: Step, model: Estimate) -> None:
    """Learn from the real step, add it to the model, and plan."""
    q_learning(Q, step, None)
    record(model, step)
    plan(Q, model)


@jitable
def r_max(Q: Table, step: Step, model: Estimate) -> None:
    """Leave a pair at the best value imaginable until it is known; from then on, plan with it."""
    if step.reward > model.max_reward[0]:  # not optimistic enough: raise every hope
        for s in range(Q.shape[0]):
            for a in range(Q.shape[1]):
                Q[s, a] += (step.reward - model.max_reward[0]) * model.horizon
        model.max_reward[0] = step.reward
    record(model, step)
    if model.visits[step.state, step.action] >= model.known_after:
        back_up(Q, model, step.state, step.action)
    plan(Q, model)


class ModelBased(Learner):
    """What Dyna-Q and R-max share: the estimated model, which grows as it is used."""

    def _estimate(self, known_after: int, planning_steps: int, max_reward: float = 0) -> Estimate:
        def integers(*shape: int) -> NDArray[np.int64]:
            return np.zeros(shape, dtype=np.int64)

        return Estimate(
            visits=self.visits,
            total_reward=np.zeros(self.Q.shape),
            newest=integers(*self.Q.shape),
            successors=integers(1, 3),
            n_successors=integers(1),
            known=integers(self.Q.size, 2),
            n_known=integers(1),
            max_reward=np.array([check_float("max_reward", max_reward, 0)]),
            horizon=1 / (1 - self.gamma) if self.gamma < 1 else float(len(self.Q)),
            known_after=check_int("known_after", known_after),
            planning_steps=check_int("planning_steps", planning_steps, 0),
            gamma=self.gamma,
            rng=self._rng,
        )

    def _advance(self, steps: int) -> None:
        model = self.memory
        needed, rows = int(model.n_successors[0]) + steps + 1, len(model.successors)
        if needed > rows:  # a step adds one successor at most
            more = np.pad(model.successors, [(0, max(needed - rows, rows)), (0, 0)])
            self.memory = model._replace(successors=more)
        super()._advance(steps)


class DynaQ(ModelBased):
    """Sutton's Dyna-Q: Q-learning, and after each step ``planning_steps`` backups on its model.

    The model keeps every successor's frequency and the backups are expected ones, so ``Q`` tends
    to Q* in stochastic problems too.
    """

    rule = staticmethod(dyna_q)

    def __init__(self, env: gym.Env | MDP, *, planning_steps: int = 5, **settings: Any) -> None:
        super().__init__(env, **settings)
        self.memory = self._estimate(1, planning_steps)
        self.options = {"planning_steps": self.memory.planning_steps}


class RMax(ModelBased):
    """Brafman and Tennenholtz's R-max, which explores by optimism instead of by chance.

    A pair tried fewer than ``known_after`` times is assumed to pay ``max_reward`` for ever; that
    bound is raised if a larger reward turns up. Value iteration on the estimated model is spread
    over time, ``planning_steps`` backups a step.
    """

    rule = staticmethod(r_max)

    def __init__(
        self,
        env: gym.Env | MDP,
        *,
        known_after: int = 20,
        max_reward: float = 1.0,
        planning_steps: int = 5,
        epsilon: float = 0.0,
        **settings: Any,
    ) -> None:
        for unused in "alpha", "initial_value":
            if settings.get(unused) is not None:
                raise TypeError(f"RMax has no {unused}: its values come from its model")
        super().__init__(env, epsilon=epsilon, **settings)
        self.memory = self._estimate(known_after, planning_steps, max_reward)
        self.Q += self.memory.max_reward * self.memory.horizon
        self.options = {"known_after": int(known_after), "planning_steps": int(planning_steps)}
