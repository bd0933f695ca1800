"""What a planner is asked: a model, and the objective to optimise on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict, Unpack

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from mdp_envs import MDP, checks, model_of
from mdp_envs.options import check_float, check_int, check_positive, check_probability
from planners.proofs.optimum import Tolerance
from planners.tables.derived import only
from planners.tables.table import Flags, Table, Values
from planners.tables.tabulation import reward_scale, softened, table_of

Problem = MDP | gym.Env | Sequence[MDP]  # a sequence has one model for each step


class Keywords(TypedDict, total=False):
    """The objective, as every planner takes it."""

    gamma: float | None  # by default the model's
    horizon: int | None  # the number of steps; by default there is no limit
    temperature: float  # beta: the weight of entropy, or the price of KL from the reference
    reference: ArrayLike | None  # (S, A) or (A,) weights; by default the model's own, or all 1


@dataclass(frozen=True)
class Objective:
    """What is optimised. Every result prints its own, because their optima differ."""

    gamma: float
    horizon: int | None = None
    temperature: float = 0.0
    reference: Values | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        words = f"discounted reward, gamma={self.gamma:.15g}" if self.gamma < 1 else "total reward"
        words += ", gamma=1" * (self.gamma == 1)
        words += ", no time limit" if self.horizon is None else f", horizon={self.horizon}"
        if self.temperature > 0:
            term = "plus entropy" if self.reference is None else "minus KL from the reference"
            words += f", {term} at temperature={self.temperature:g}"
        return words


@dataclass(frozen=True)
class Task:
    mdp: MDP
    objective: Objective
    steps: tuple["Task", ...] = ()  # one for each step, where the model changes over time

    def at(self, step: int) -> "Task":
        return self.steps[step] if self.steps else self

    @property
    def is_game(self) -> bool:
        return any(step.mdp.is_game for step in self.steps or [self])

    @cached_property
    def plain(self) -> Table:
        """Every action that has outcomes, legal or not, with nothing added to its reward."""
        table = table_of(self.mdp, self.objective.gamma)
        if table.gamma > 0:
            return table
        nothing = {name: getattr(table, name)[:0] for name in ("successor", "probability")}
        return table.but(first=np.zeros_like(table.first), **nothing)  # not even 0 * inf

    @cached_property
    def playable(self) -> Table:
        """The same actions, under the whole objective: what a policy is evaluated on."""
        if self.objective.temperature == 0:
            return self.plain
        return softened(self.plain, self.mdp, self.objective.temperature, self.objective.reference)

    @cached_property
    def table(self) -> Table:
        """The actions that a planner may choose."""
        table, legal = self.playable, self.mdp.mask
        if table.temperature > 0:
            legal = table.reference > 0
        if legal.all():
            return table
        barred = np.flatnonzero(np.isfinite(table.R) & ~legal)
        if table.sign[barred // legal.shape[1]].any():
            return only(table, legal)
        R = table.R.copy()  # what is barred only stays in a terminal state, so it can stay in P
        R.flat[barred] = -np.inf
        return table.but(R=R)

    def legal(self, Q: Values) -> Values:
        """``Q``, with each illegal action at the infinity that its player likes least."""
        return Q if self.mdp.mask.all() else np.where(self.mdp.mask, Q, self.plain.forbidden)

    def tolerance(self, tol: float | None) -> Tolerance:
        if tol is None:
            models = {step.mdp for step in self.steps} or {self.mdp}
            return Tolerance(None, max(map(reward_scale, models)))
        return Tolerance(check_positive("tol", tol), 0.0)

    def name(self, states: Flags) -> str:
        """Words for a set of states."""
        found = np.flatnonzero(states)
        shown = ", ".join(repr(self.mdp.states[s]) for s in found[:5])
        more = f" and {len(found) - 5:,} more" * (len(found) > 5)
        return f"state{'s' * (len(found) > 1)} {shown}{more}"

    def start_value(self, V: Values) -> float:
        """The mean of ``V`` over the start distribution."""
        starts = self.mdp.initial > 0
        if np.inf in V[starts] and -np.inf in V[starts]:
            raise ValueError(
                f"the start value is inf - inf, between {self.name(starts & np.isinf(V))}: "
                "choose one with mdp.replace(initial=...)"
            )
        return float(np.sum(self.mdp.initial[starts] * V[starts]))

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
        return {"mdp": self.mdp, "objective": self.objective, "steps": self.steps}


def task_of(problem: Problem, **keywords: Unpack[Keywords]) -> Task:
    """Check a planner's arguments, and fill in the defaults."""
    if not isinstance(problem, list | tuple):
        mdp = problem if isinstance(problem, MDP) else model_of(problem)
        return Task(mdp, _objective(mdp, **keywords))
    if not problem or keywords.get("horizon") not in (None, len(problem)):
        raise ValueError(f"there are {len(problem)} models, but a horizon needs one for each step")
    keywords["horizon"] = len(problem)
    tasks = {id(step): task_of(step, **keywords) for step in {id(p): p for p in problem}.values()}
    first = tasks[id(problem[0])]
    for task in tasks.values():
        if task.mdp.mask.shape != first.mdp.mask.shape or task.objective != first.objective:
            raise ValueError(
                f"every step needs the same states, actions and gamma: {first.mdp} != {task.mdp}"
            )
        if (task.mdp.terminal != first.mdp.terminal).any():
            raise ValueError("every step needs the same terminal states")
        if task.mdp.joint_actions != first.mdp.joint_actions:
            raise ValueError("every step needs the same joint_actions")
    return Task(first.mdp, first.objective, tuple(tasks[id(step)] for step in problem))


def _objective(
    mdp: MDP,
    gamma: float | None = None,
    horizon: int | None = None,
    temperature: float = 0.0,
    reference: ArrayLike | None = None,
    **unknown: Any,
) -> Objective:
    if unknown:
        raise TypeError(
            f"unexpected keyword {next(iter(unknown))!r}; "
            "the objective's are gamma, horizon, temperature and reference"
        )
    gamma = mdp.gamma if gamma is None else check_probability("gamma", gamma)
    horizon = None if horizon is None else check_int("horizon", horizon)
    weights = mdp.reference
    if reference is not None:
        if np.shape(reference) == (mdp.n_actions,):
            reference = np.broadcast_to(reference, mdp.mask.shape)
        weights = checks.weights("reference", reference, mdp.mask.shape)
    if temperature == 0:
        return Objective(gamma, horizon)
    if mdp.joint_actions is not None:
        raise ValueError("a temperature does not apply with simultaneous moves")
    return Objective(gamma, horizon, check_float("temperature", temperature, 0), weights)
