"""Agents that estimate a model from what they have seen, and plan on it: Dyna-Q and R-max."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agents.algorithms.q_learning import q_learning
from agents.core.action_selection import best
from agents.core.horizons import NEVER
from agents.core.learner import Algorithm
from agents.core.loop import Step, Values
from agents.core.machine_code import jitable
from agents.core.schedules import Schedule
from mdp_envs.options import check_float, check_int

NEXT_STATE, COUNT, OLDER = range(3)


class EmpiricalModel(NamedTuple):
    """An estimated model. Each pair's successors form a linked list, so that it stays sparse."""

    visits: NDArray[np.int64]  # (S, A)
    counts: NDArray[np.int64]  # (S, A), the visits that it remembers
    total_reward: Values  # of those
    newest: NDArray[np.int64]  # (S, A), the row of `successors` where the list starts; 0 if empty
    successors: NDArray[np.int64]  # (N, 3): NEXT_STATE, COUNT, and the row of an OLDER one
    n_successors: NDArray[np.int64]  # (1,)
    known: NDArray[np.int64]  # (S * A, 2); the first n_known[0] are the pairs to plan with
    n_known: NDArray[np.int64]  # (1,)
    max_reward: NDArray[np.float64]  # (1,), a bound on the reward of a step
    horizon: float  # a bound on the discounted number of steps
    known_after: int
    remember: int  # the most visits of a pair that it keeps
    planning_steps: int
    gamma: float
    rng: np.random.Generator
    extra: Any = None  # a named tuple of whatever else one algorithm keeps


@jitable
def record(model: EmpiricalModel, step: Step) -> None:
    """Count one transition. An ending has no successor to count."""
    s, a = step.state, step.action
    while model.counts[s, a] >= model.remember:
        forget(model, s, a)
    model.counts[s, a] += 1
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
def forget(model: EmpiricalModel, s: int, a: int) -> None:
    """Take one of a pair's visits out of the model, at random, with its share of the reward."""
    visit, row = int(model.rng.random() * model.counts[s, a]), model.newest[s, a]
    while row != 0 and visit >= model.successors[row, COUNT]:
        visit, row = visit - model.successors[row, COUNT], model.successors[row, OLDER]
    if row != 0:  # or else it was an ending
        model.successors[row, COUNT] -= 1
    model.total_reward[s, a] *= 1 - 1 / model.counts[s, a]
    model.counts[s, a] -= 1


@jitable
def back_up(Q: Values, model: EmpiricalModel, s: int, a: int) -> None:
    """Q(s, a) = R(s, a) + gamma * sum_s' P(s' | s, a) max_a' Q(s', a'), with P and R estimated."""
    if Q[s, a] == -np.inf:  # the environment has since made it illegal
        return
    future, row = 0.0, model.newest[s, a]
    while row != 0:
        future += model.successors[row, COUNT] * best(Q, model.successors[row, NEXT_STATE])
        row = model.successors[row, OLDER]
    Q[s, a] = (model.total_reward[s, a] + model.gamma * future) / model.counts[s, a]


@jitable
def plan(Q: Values, model: EmpiricalModel) -> None:
    """Back up a few known pairs, picked at random."""
    for _ in range(model.planning_steps if model.n_known[0] else 0):
        i = int(model.rng.random() * model.n_known[0])
        back_up(Q, model, model.known[i, 0], model.known[i, 1])


@jitable
def dyna_q(Q: Values, step: Step, model: EmpiricalModel) -> None:
    """Learn from the real step, add it to the model, and plan."""
    q_learning(Q, step, None)
    record(model, step)
    plan(Q, model)


@jitable
def r_max(Q: Values, step: Step, model: EmpiricalModel) -> None:
    """Leave a pair at the best value imaginable until it is known; from then on, plan with it."""
    raise_bound(Q, model, step.reward)
    record(model, step)
    if model.visits[step.state, step.action] >= model.known_after:
        back_up(Q, model, step.state, step.action)
    plan(Q, model)


@jitable
def raise_bound(Q: Values, model: EmpiricalModel, reward: float) -> None:
    """If ``reward`` exceeds the bound on rewards, raise that, and Q with it to stay optimistic."""
    if reward > model.max_reward[0]:
        for s in range(Q.shape[0]):
            for a in range(Q.shape[1]):
                Q[s, a] += (reward - model.max_reward[0]) * model.horizon
        model.max_reward[0] = reward


class ModelBased(Algorithm):
    """What Dyna-Q and R-max share: the estimated model, which grows as it is used."""

    planning_steps: int
    learned: ClassVar[tuple[str, ...]] = (
        "counts",
        "total_reward",
        "newest",
        "successors",
        "n_successors",
        "known",
        "n_known",
        "max_reward",
    )

    def _empty_model(self, known_after: int, max_reward: float, horizon: float) -> EmpiricalModel:
        def integers(*shape: int) -> NDArray[np.int64]:
            return np.zeros(shape, dtype=np.int64)

        return EmpiricalModel(
            visits=self.visits,
            counts=integers(*self.Q.shape),
            total_reward=np.zeros(self.Q.shape),
            newest=integers(*self.Q.shape),
            successors=integers(1, 3),
            n_successors=integers(1),
            known=integers(self.Q.size, 2),
            n_known=integers(1),
            max_reward=np.array([check_float("max_reward", max_reward, 0)]),
            horizon=horizon,
            known_after=check_int("known_after", known_after),
            remember=NEVER,
            planning_steps=check_int("planning_steps", self.planning_steps, 0),
            gamma=self.settings.gamma,
            rng=self._rng,
        )

    def _restore_memory(self, learned: dict[str, NDArray]) -> None:
        learned.setdefault("counts", self.visits)  # a file of version 1 has forgotten nothing
        self._reserve(len(learned["successors"]))
        super()._restore_memory(learned)
        model = self.memory
        pairs = np.argwhere(model.visits >= model.known_after)
        if len(pairs) != model.n_known[0]:  # `known_after` has been changed
            model.known[: len(pairs)], model.n_known[0] = pairs, len(pairs)

    def _advance(self, steps: int) -> None:
        self._reserve(int(self.memory.n_successors[0]) + steps + 1)  # a step adds one at most
        super()._advance(steps)

    def _reserve(self, needed: int) -> None:
        successors = self.memory.successors
        if needed > (rows := len(successors)):
            more = np.pad(successors, [(0, max(needed - rows, rows)), (0, 0)])
            self.memory = self.memory._replace(successors=more)


@dataclass(eq=False, repr=False)
class DynaQ(ModelBased):
    """Sutton's Dyna-Q: Q-learning, and after each step some backups on an estimated model.

    The model keeps every successor's frequency and the backups are expected ones, so ``Q`` tends
    to Q* in stochastic problems too. It takes the options of `Learner`, and these.

    Args:
        planning_steps: The backups after each step.
        remember: How many visits of each pair the model keeps; by default all. Past that, a new
            one replaces an old one at random, so that the model follows a problem that changes.
            1 is Sutton and Barto's model, which takes the last outcome for certain.

    Example:
        >>> from mdp_envs import MDP
        >>> loop = MDP.from_arrays([[[1.0]]], [1.0], gamma=0.9)
        >>> DynaQ(loop, planning_steps=100, seed=0).learn(1).Q.round(1)
        array([[10.]])
    """

    _: KW_ONLY
    planning_steps: int = 5
    remember: int | None = None

    rule = staticmethod(dyna_q)

    def _new_memory(self) -> EmpiricalModel:
        model = self._empty_model(known_after=1, max_reward=0, horizon=0.0)
        if self.remember is None:
            return model
        return model._replace(remember=check_int("remember", self.remember))


@dataclass(eq=False, repr=False)
class RMax(ModelBased):
    """Brafman and Tennenholtz's R-max, which explores by optimism instead of by chance.

    Its values come from its estimated model, so it takes the options of `Learner` but ``alpha``
    and ``initial_value``, and these.

    Args:
        epsilon: As for `Learner`, but by default 0.
        known_after: A pair tried fewer times than this is assumed to pay ``max_reward`` for ever.
        max_reward: A bound on the reward of a step. It is raised if a larger one turns up.
        planning_steps: The backups after each step: value iteration, spread over time.

    Example:
        >>> from mdp_envs import MDP
        >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[0, 1]], gamma=0.5)
        >>> RMax(bandit, known_after=3, seed=0).learn(100).visits
        array([[ 3, 97]])
    """

    _: KW_ONLY
    alpha: None = field(init=False, default=None)
    epsilon: Schedule = 0.0
    initial_value: float = field(init=False, default=0.0)
    known_after: int = 20
    max_reward: float = 1.0
    planning_steps: int = 5

    rule = staticmethod(r_max)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.Q += self._table.initial_value

    def _new_memory(self) -> EmpiricalModel:
        model = self._empty_model(self.known_after, self.max_reward, self._longest_future())
        self._start_new_rows_at_bound(model)
        return model

    def _restore_memory(self, learned: dict[str, NDArray]) -> None:
        super()._restore_memory(learned)
        self._start_new_rows_at_bound(self.memory)

    def _advance(self, steps: int) -> None:
        raise_bound(self.Q, self.memory, self.max_reward)
        super()._advance(steps)
        self._start_new_rows_at_bound(self.memory)

    def _start_new_rows_at_bound(self, model: EmpiricalModel) -> None:
        """An observation that is met later begins with the best value imaginable too."""
        self._table.initial_value = model.max_reward[0] * model.horizon

    def _longest_future(self) -> float:
        """A bound on the discounted number of steps. Undiscounted, a path that repeats no state."""
        if self.settings.gamma < 1:
            return 1 / (1 - self.settings.gamma)
        if not self._table.index.grows:
            return float(len(self.Q))
        if self.settings.episode_steps == NEVER and not len(self._rows):
            raise ValueError("RMax needs a bound on the return: pass gamma < 1, or episode_steps")
        return float(len(self._rows) or self.settings.episode_steps)
