"""A model with an objective, and the operators that the two make. The objective is chosen here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from mdp_envs import MDP, model_of
from mdp_envs.derived.horizon import check_step_models
from mdp_envs.options import check_positive
from planners.certificate.tolerance import Tolerance
from planners.errors import Remedy, UndefinedValue, name_states
from planners.objective import Objective, objective_of
from planners.operators.arrays import EPS, Values, finite_part
from planners.operators.bellman import Operator
from planners.operators.building import legal_part, matrix_game_of, operator_of
from planners.operators.compiled import CompiledOperator
from planners.operators.soft import with_temperature

Problem = MDP | gym.Env | Sequence[MDP]  # a sequence has one model for each step

TINY = 1000  # outcomes
SMALL = 10_000  # outcomes; up to here, plain NumPy is done before a compiler would be
TEXTBOOK_STATES = 20_000  # up to here, the default is to go on until only rounding is left


@dataclass(frozen=True)
class Task:
    """What a planner is asked."""

    mdp: MDP
    objective: Objective
    steps: tuple["Task", ...] = ()  # one for each step, where the model changes over time
    form: type[Operator] = CompiledOperator
    reward_weight: float = 1.0  # at one step of a model that has `reward_weights`

    @cached_property
    def dynamics(self) -> Operator:
        """Every action that has outcomes, legal or not, with its plain reward."""
        T = operator_of(self.mdp, self.objective.gamma, self.form)
        if self.reward_weight == 1:
            return T
        R = np.where(np.isfinite(T.R), self.reward_weight * self.mdp.R, T.R)
        R_error = self.reward_weight * (T.full(T.R_error) + EPS * np.abs(self.mdp.R))
        return T.replace(R=R, R_error=R_error)

    @cached_property
    def T_all(self) -> Operator:
        """The same actions under the whole objective. A policy is evaluated on this."""
        if self.mdp.joint_actions is not None:
            return self.dynamics.replace(reduction=matrix_game_of(self.mdp, self.mdp.joint_actions))
        if self.objective.temperature > 0:
            return with_temperature(self.dynamics, self.objective.temperature, self._reference())
        return self.dynamics

    @cached_property
    def T(self) -> Operator:
        """The Bellman optimality operator: only the actions that a planner may choose."""
        reference = self.T_all.reduction.reference
        return legal_part(self.T_all, reference > 0 if reference.size else self.mdp.mask)

    def _reference(self) -> Values:
        mdp, given = self.mdp, self.objective.reference
        weights = np.where(mdp.terminal[:, None], 1.0, 1.0 if given is None else given) * mdp.mask
        if not (total := weights.sum(axis=1)).all():
            state = mdp.describe(int(total.argmin()))
            raise ValueError(f"the reference gives no weight to any legal action of {state}")
        return weights

    def at(self, step: int) -> "Task":
        """The task of one step of the horizon."""
        task = self.steps[step] if self.steps else self
        weights = task.mdp.reward_weights
        return task if weights is None else replace(task, reward_weight=float(weights[step]))

    def T_at(self, step: int) -> Operator:
        """The Bellman optimality operator of one step."""
        return self.at(step).T

    @property
    def changes_over_time(self) -> bool:
        return bool(self.steps) or self.mdp.reward_weights is not None

    @property
    def is_game(self) -> bool:
        return any(step.mdp.is_game for step in self.steps or [self])

    @property
    def terminal_values(self) -> Values:
        """``(S,)``: the values after the last step."""
        given = self.objective.terminal_values
        return np.zeros(self.mdp.n_states) if given is None else given

    def after(self, step: int, V: Values, bounds: Values) -> tuple[Values, Values]:
        """The values that follow a step, with their bounds, from those of every step."""
        if self.objective.horizon is None:
            return V[0], bounds[0]
        if step + 1 < len(V):
            return V[step + 1], bounds[step + 1]
        return self.terminal_values, np.zeros(V.shape[1])

    def shown(self, by_step: np.ndarray) -> np.ndarray:
        """An array as users see it. Results keep a step axis, of length 1 with no horizon."""
        return by_step[0] if self.objective.horizon is None else by_step

    def plain_if_small(self) -> "Task":
        """This task on the plain operator, which compiles nothing, unless that would be slow."""
        is_small = self.mdp.is_stored and len(self.mdp.table.next_state) <= SMALL
        return self.in_form(Operator) if is_small else self

    def in_form(self, form: type[Operator]) -> "Task":
        """This task on the plain or on the compiled operator."""
        steps = {id(step): step.in_form(form) for step in self.steps}
        return replace(self, form=form, steps=tuple(steps[id(step)] for step in self.steps))

    def for_policies(self) -> "Task":
        """This task in the form in which to evaluate policies.

        On a tiny model NumPy is about as quick as compiled code, unless the graph must be searched.
        """
        is_tiny = self.mdp.is_stored and len(self.mdp.table.next_state) <= TINY
        needs_graph = self.objective.gamma == 1 and self.objective.horizon is None
        return self.in_form(Operator) if is_tiny and not needs_graph else self

    def tolerance(self, tol: float | None) -> Tolerance:
        """The tolerance for a user's ``tol``."""
        if tol is not None:
            return Tolerance(check_positive("tol", tol))
        models = {step.mdp for step in self.steps} or {self.mdp}
        rewards = [
            m.table.reward if m.computed is None else m.computed.least_reward for m in models
        ]
        default = Tolerance.default(*rewards, self.objective.temperature, self.terminal_values)
        return default._replace(to_rounding=self.mdp.n_states <= TEXTBOOK_STATES)

    def legal(self, Q: Values) -> Values:
        """``Q``, with each illegal action at the infinity that its player likes least."""
        return Q if self.mdp.mask.all() else np.where(self.mdp.mask, Q, self.dynamics.forbidden)

    def start_value(self, V: Values) -> float:
        """The mean of ``V`` over the start distribution."""
        starts = self.mdp.initial > 0
        if np.inf in V[starts] and -np.inf in V[starts]:
            infinite = starts & np.isinf(V)
            cause = f"the start value is inf - inf, between {self.name(infinite)}"
            raise UndefinedValue(cause, infinite, Remedy.ONE_START)
        return float(np.sum(self.mdp.initial[starts] * V[starts]))

    def start_bound(self, V: Values, bounds: Values) -> float:
        """A proved bound on ``start_value(V)``, from one on each entry of ``V``."""
        # NumPy adds 128 terms in eight lanes, and then adds those sums in pairs.
        rounding = (np.log2(len(V)) + 26) * EPS
        return self.start_value(bounds + rounding * np.abs(finite_part(V))) * (1 + rounding)

    def name(self, states: np.ndarray) -> str:
        """Words for a set of states."""
        return name_states(self.mdp.states.__getitem__, states)

    def refuse(self, method: str, *features: str, remedy: str = "planners.solve") -> None:
        """Raise if the task has one of the ``features`` that ``method`` cannot handle."""
        present = {
            "a horizon": self.objective.horizon is not None,
            "a temperature": self.objective.temperature > 0,
            "a game": self.is_game,
            "simultaneous moves": self.mdp.joint_actions is not None,
        }
        for feature in features:
            if present[feature]:
                raise ValueError(f"{method} does not apply with {feature}: use {remedy}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Task.__annotations__}


def task_of(
    problem: Problem,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> Task:
    """Check a planner's arguments, and fill in the defaults."""
    if not isinstance(problem, list | tuple):
        mdp = problem if isinstance(problem, MDP) else model_of(problem)
        return Task(mdp, objective_of(mdp, gamma, horizon, temperature, reference, terminal_values))
    if not problem or horizon not in (None, len(problem)):
        raise ValueError(f"there are {len(problem)} models, but a horizon needs one for each step")
    distinct = {id(step): step for step in problem}
    tasks = {
        key: task_of(step, gamma, len(problem), temperature, reference, terminal_values)
        for key, step in distinct.items()
    }
    steps = tuple(tasks[id(step)] for step in problem)
    check_step_models([step.mdp for step in steps])
    if len({step.objective for step in tasks.values()}) > 1:
        raise ValueError("the steps' models differ in gamma: pass one `gamma` for them all")
    return Task(steps[0].mdp, steps[0].objective, steps)
