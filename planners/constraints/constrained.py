"""Constrained problems: the most reward within budgets on expected costs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

import mdp_envs
from mdp_envs import checks
from mdp_envs.policies import as_probabilities
from planners.constraints.occupancies import Plan, by_mixing, by_program
from planners.printing import facts, upward
from planners.proofs.optimum import RELATIVE_TOL, Optimum, Tolerance, optimum_of
from planners.proofs.undiscounted import core_of
from planners.results import NotConverged, accepted
from planners.tables.derived import follow
from planners.tables.table import EPS, ZEROS, Table, Values, largest
from planners.task import Keywords, Objective, Problem, Task, task_of

FEW_PAIRS = 1000  # for each budget; up to here, one linear program is quickest


@dataclass(frozen=True, repr=False, eq=False)
class ConstrainedSolution:
    objective: Objective
    policy: Values  # (S, A) probabilities; with a horizon, (H, S, A)
    start_value: float  # the policy's expected reward
    costs: Values  # (K,), its expected costs
    multipliers: Values  # (K,), the reward that one more unit of each budget would buy
    error_bound: float  # proved: no policy within the budgets earns this much more
    method: str

    def __repr__(self) -> str:
        return facts(
            f"ConstrainedSolution for {self.objective}",
            start_value=f"{self.start_value:.8g}",
            costs=self.costs,
            multipliers=self.multipliers,
            error_bound=upward(self.error_bound),
        )


def constrained(
    problem: Problem,
    costs: ArrayLike,
    budgets: ArrayLike,
    *,
    tol: float | None = None,
    **objective: Unpack[Keywords],
) -> ConstrainedSolution:
    """The best policy, in general randomised, whose expected costs keep within ``budgets``.

    ``costs`` is ``(S, A)`` with one budget, or ``(K, S, A)`` with K. They are discounted as the
    rewards are, from the model's start. Budgets are met to 1e-8 of their scale. The optimum also
    solves the ordinary problem with rewards R - multipliers . costs, which is what proves it.

    >>> from mdp_envs import MDP
    >>> bandit = MDP.from_arrays([[[1.0], [1.0]]], [[0, 1]], gamma=0)
    >>> constrained(bandit, costs=[[0, 4]], budgets=1).policy
    array([[0.75, 0.25]])
    """
    task = task_of(problem, **objective)
    task.refuse("constrained", "a game", "a temperature", remedy="one player at temperature 0")
    (S, A), H = task.mdp.mask.shape, task.objective.horizon
    limits = np.atleast_1d(checks.numbers("budgets", budgets))
    C = checks.numbers("costs", costs)
    C = checks.numbers("costs", C[None] if C.ndim == 2 else C, (limits.size, S, A))
    if limits.ndim > 1 or not (np.isfinite(C).all() and np.isfinite(limits).all()):
        raise ValueError("costs and budgets must be finite, with one budget for each cost")
    if not limits.size:
        raise ValueError("there are no budgets: use planners.solve")
    if H is None:
        return _solve(task, C, limits, task.tolerance(tol))

    timed = mdp_envs.with_horizon([task.at(h).mdp for h in range(H)], H)
    C = np.tile(C, (1, H + 1, 1))[:, : timed.n_states]
    found = _solve(task_of(timed, gamma=task.objective.gamma), C, limits, task.tolerance(tol))
    return replace(found, objective=task.objective, policy=found.policy[: H * S].reshape(H, S, A))


def _solve(task: Task, C: Values, limits: Values, tolerance: Tolerance) -> ConstrainedSolution:
    """The search knows only policies that finish. The proof covers all, or else it fails."""
    core, C = core_of(task.table, task.name), C * task.table.available
    endless = (core.table.live != task.table.live).any() or core.merged
    if not (pairs := np.count_nonzero(task.table.available)):
        raise ValueError("every state is terminal, so there is nothing to choose")
    searches = partial(by_program, task, C, limits), partial(by_mixing, task, C, limits, tolerance)
    failures = []
    try:
        for search in searches[::-1] if pairs > FEW_PAIRS * len(limits) else searches:
            try:
                return _proved(task, C, limits, tolerance, search())
            except NotConverged as failure:  # each fails on some problems that the other solves
                failures.append(failure)
        raise min(failures, key=lambda failure: getattr(failure.solution, "error_bound", np.inf))
    except (ValueError, NotConverged) as error:
        if not (endless or (core.repair and C.min() < 0)):
            raise
        raise ValueError(
            "at gamma=1, some play here never ends and yet might be worth choosing: "
            "use gamma below 1, or a horizon"
        ) from error


def _proved(
    task: Task, C: Values, limits: Values, tolerance: Tolerance, plan: Plan
) -> ConstrainedSolution:
    """The policy that has the plan's occupancy, and how far it may be from the optimum."""
    table, (d, multipliers, method) = task.table, plan

    def solved(table: Table) -> Optimum:
        return optimum_of(table, tolerance.tenth(), task.name)

    size = np.abs(task.mdp.R) + np.tensordot(multipliers, np.abs(C), 1)
    noise = table.full(table.noise) + (len(C) + 2) * EPS * size
    relaxed = solved(table.but(R=table.R - np.tensordot(multipliers, C, 1), noise=noise))
    times, unvisited = d.sum(axis=1, keepdims=True), as_probabilities(relaxed.policy, d.shape[1])
    policy = np.divide(d, times, out=unvisited, where=times > 0)

    earned = solved(follow(table, policy))
    spent = np.array([solved(follow(table.but(R=cost, noise=ZEROS), policy)).V for cost in C])
    value, used = task.start_value(earned.V), np.array([task.start_value(V) for V in spent])
    if not np.isfinite([value, *used]).all():
        raise NotConverged("the policy found never finishes", None)
    ceiling = task.start_value(relaxed.V) + multipliers @ limits  # by weak duality
    sizes = largest(relaxed.V) + largest(earned.V) + multipliers @ np.abs(limits)
    rounding = (len(C) + 64) * EPS * sizes  # NumPy sums in pairs
    bound = float(abs(ceiling - value) + relaxed.error_bound + earned.error_bound + rounding)
    solution = ConstrainedSolution(task.objective, policy, value, used, multipliers, bound, method)
    scales = np.maximum(np.abs(C).max(axis=(1, 2)), [largest(V) for V in spent])
    if not (used <= limits + RELATIVE_TOL * scales).all():
        raise NotConverged(f"the policy found spends {used}, over the budgets {limits}", solution)
    return accepted(solution, tolerance.required(earned.V), "the search got no closer")
